"""Tell the columns of a table apart: names, labels and numbers."""

from typing import NamedTuple

import numpy as np

from kvq_ref.data._checks.cells import (
    all_differ,
    are_codes,
    is_counting,
    is_text,
    is_word,
    is_zero_padded,
    repeats,
)
from kvq_ref.data._checks.matrices import FEWEST_TO_DOUBT
from kvq_ref.data._checks.names import are_automatic, positions
from kvq_ref.data._contents import LABEL_COLUMN_OPTION, LABEL_WORDS, NAME_WORDS, Request, doubt
from kvq_ref.data._sources.text import HEAD
from kvq_ref.data._tables.table import Table

#: The columns that are not part of the matrix, with their cells.
Side = dict[int, list[str]]

#: Each takes a pass over the rows. Any further one is reported as cells that are no numbers.
_MOST_TEXT_COLUMNS = 12

_ROW_NAMES = "Say which with --row-names or --no-row-names (row_names=)."


class Roles(NamedTuple):
    """The indices of the columns that are not part of the matrix, and what two of them hold."""

    side: set[int]
    names: int | None
    labels: int | None


def find_roles(table: Table, request: Request) -> Roles:
    """Go by what the user said, then by the header, then by what the cells look like."""
    dropped = {table.find(column) for column in request.drop_columns}
    dropped |= {i for i, cell in enumerate(table.header) if not cell and _is_blank(table, i)}
    side = _text_columns(table) | {index: table.column(index) for index in dropped}
    if request.label_column is None:
        words = LABEL_WORDS | {"y"} if request.is_square else LABEL_WORDS
        labelled = _headed(table, words, request)
    else:
        labelled = {(asked := table.find(request.label_column)): table.column(asked)}
    side |= labelled | _headed(table, NAME_WORDS, request)
    if 0 not in side and _holds_names(table, len(side), request):
        side[0] = table.edges[0]
    side |= _surplus_labels(table, side) if request.is_square else {}

    free = {index: cells for index, cells in sorted(side.items()) if index not in dropped}
    could_name = {
        index: cells
        for index, cells in free.items()
        if index not in labelled and (index or request.row_names is not False)
        if table.heading(index) in NAME_WORDS
        or (all_differ(cells) if index > 1 else not repeats(cells))
    }
    names = 0 if request.row_names else next(iter(table.best_names(could_name)), None)
    candidates = [index for index in free if index in labelled] or [
        index
        for index, cells in free.items()
        if index != names and table.heading(index) not in NAME_WORDS and not all_differ(cells)
    ]
    if candidates and request.needs_labels:
        rivals = [] if labelled or request.is_square else _rivals(table, side, candidates[0])
        table.only_label_column(sorted(candidates + rivals))
    roles = Roles(set(side), names, candidates[0] if candidates else None)
    for index in free.keys() - {roles.names, roles.labels} if request.kind == "vectors" else ():
        if table.heading(index) not in LABEL_WORDS | NAME_WORDS and not are_automatic(side[index]):
            doubt(
                f"Column {table.margin + index + 1} holds text such as {side[index][0]!r}, "
                "so it is no feature and was left out."
            )
    return roles


def _is_blank(table: Table, index: int) -> bool:
    return not table.step and not any(row.cell(index) for row in table.rows)


def _text_columns(table: Table) -> Side:
    has_number = np.zeros(max(row.width for row in table.rows), dtype=bool)
    for row in table.rows[:HEAD]:
        has_number[: row.width] |= ~np.isnan(row.values)
    top = table.rows[0].cells
    inner = [index for index, cell in enumerate(top) if not has_number[index] and is_word(cell)]
    columns = table.edges | {index: table.column(index) for index in inner[:_MOST_TEXT_COLUMNS]}
    return {index: cells for index, cells in columns.items() if is_text(cells)}


def _headed(table: Table, words: frozenset[str], request: Request) -> Side:
    """Return the columns that have one of `words` as their heading."""
    if request.is_square and not table.step and table.width <= len(table.rows):
        return {}  # No column is spare, so such a heading is a point's name.
    columns = {i: table.column(i) for i in range(table.width) if table.heading(i) in words}
    points = set(table.edges[0]) if request.is_square else request.columns
    return {
        index: cells
        for index, cells in columns.items()
        if table.header[index] not in points
        and (are_codes(cells) or (repeats(cells) and not request.is_square))
        and not (words == NAME_WORDS and repeats(cells) and not is_text(cells))
    }


def _holds_names(table: Table, others: int, request: Request) -> bool:
    """Say whether a first column of numbers names the rows, beside `others` side columns."""
    first, surplus = table.edges[0], table.width - others - len(table.rows)
    if request.row_names is not None or not are_codes(first):
        return bool(request.row_names)
    if table.heading(0) == "" or not all_differ(first):
        return table.heading(0) == ""
    if request.is_square:
        # Among whole numbers it could as well belong to the matrix, with a row lost.
        in_header = bool(table.header) and positions(first, table.header) is not None
        if table.step:
            return in_header or (is_counting(first) and table.has_fractions and len(first) > 2)
        is_marked = is_counting(first) or any(is_word(c) or is_zero_padded(c) for c in first)
        return surplus > 0 and (in_header or is_marked or table.has_fractions)
    if request.columns & set(table.header):
        return table.header[0] not in request.columns
    if request.widths:
        return (
            table.width - others not in request.widths
            and table.width - others - 1 in request.widths
        )
    if table.width == 1 or len(first) < FEWEST_TO_DOUBT:
        return False
    if is_counting(first):
        doubt(f"The first column was read as row numbers, but could be a feature. {_ROW_NAMES}")
    elif table.has_fractions:
        doubt(
            "The first column has a different whole number for each point, and was read as a "
            "feature. If it names the points, use --row-names (row_names=True)."
        )
    return is_counting(first)


def _surplus_labels(table: Table, side: Side) -> Side:
    """Return the one outer column of whole numbers that keeps fractions from forming a square."""
    inner = [index for index in table.edges if index not in side]
    if table.step or not table.has_fractions or table.width - len(side) != len(table.rows) + 1:
        return {}
    ends = {i: table.edges[i] for i in inner[:1] + inner[-1:] if _could_label(table.edges[i])}
    return ends if len(ends) == 1 else {}


def _rivals(table: Table, side: Side, text: int) -> list[int]:
    """Return columns of whole numbers with as good a claim to be the labels as one of `text`."""
    inner = [index for index in range(table.width) if index not in side]
    is_last, headings = text > max(inner, default=0), [cell.lower() for cell in table.header]
    if "y" in headings and not (is_last and "x" in headings):
        called_y = headings.index("y")
        if called_y not in side and _could_label(table.column(called_y)):
            return [called_y]
    for index in inner[:1] if is_last else inner[-1:] + inner[:1]:
        if (table.has_fractions or inner[0] < text < inner[-1]) and _could_label(
            table.column(index)
        ):
            if inner[0] < text < inner[-1]:
                return [index]
            doubt(
                f"Column {table.called(text)} was read as the labels, and {table.called(index)} "
                f"as a feature, but it could be the labels. Choose with {LABEL_COLUMN_OPTION}."
            )
            break
    return []


def _could_label(cells: list[str]) -> bool:
    return are_codes(cells) and repeats(cells) and len(set(cells)) > 1
