"""Tell the columns of a table apart: names, labels and numbers."""

from dataclasses import replace

import numpy as np

from kvq_ref.data._checks.cells import is_word, is_zero_padded
from kvq_ref.data._checks.columns import all_differ, are_codes, is_counting, is_text, repeats
from kvq_ref.data._checks.names import are_automatic, positions
from kvq_ref.data._contents import FEWEST_TO_DOUBT, LABEL_WORDS, NAME_WORDS, Request, doubt
from kvq_ref.data._tables.table import Table

Side = dict[int, list[str]]  # the columns that are not part of the matrix, with their cells


def find_roles(table: Table, request: Request) -> Table:
    """Go by what the user said, then by the header, then by what the cells look like."""
    blank = [i for i, cell in enumerate(table.header) if not cell and not any(table.column(i))]
    dropped = {*map(table.find, np.ravel(request.drop_columns)), *([] if table.step else blank)}
    # Each inner column takes a pass over the rows, so past a dozen their words are bad cells.
    words = [index for index, cell in enumerate(table.rows[0].cells) if is_word(cell)][:12]
    columns = table.edges | {index: table.column(index) for index in {*words, *dropped}}
    side = {index: cells for index, cells in columns.items() if index in dropped or is_text(cells)}
    labelled = _headed(table, LABEL_WORDS | {"y"} if request.is_square else LABEL_WORDS, request)
    if request.label_column is not None:
        labelled = {(asked := table.find(request.label_column)): table.column(asked)}
    side |= labelled | _headed(table, NAME_WORDS, request)
    if 0 not in side and _holds_names(table, len(side), request):
        side[0] = table.edges[0]
    inner = [index for index in range(table.width) if index not in side]
    ends = [index for index in inner[:1] + inner[-1:] if _could_label(table.column(index))]
    has_spare_column = request.is_square and not table.step and len(inner) == len(table.rows) + 1
    if has_spare_column and table.has_fractions and len(ends) == 1:
        side[ends[0]] = table.column(ends[0])

    free = {index: cells for index, cells in sorted(side.items()) if index not in dropped}
    could_name = {
        i: cells
        for i, cells in free.items()
        if i not in labelled and (i or request.row_names is not False)
        if table.heading(i) in NAME_WORDS or (all_differ(cells) if i > 1 else not repeats(cells))
    }
    names = 0 if request.row_names else next(iter(table.best_names(could_name)), None)
    others = [i for i in free if i != names and table.heading(i) not in NAME_WORDS]
    candidates = sorted(labelled) or [index for index in others if not all_differ(side[index])]
    if candidates and request.needs_labels and request.kind == "vectors" and inner and not labelled:
        candidates += _rival(table, inner, candidates[0])
    labels = table.only_label_column(candidates) if candidates and request.needs_labels else None
    for index in set(others) - set(candidates[:1]) if request.kind == "vectors" else ():
        if table.heading(index) not in LABEL_WORDS and not are_automatic(side[index]):
            doubt(f"Column {table.margin + index + 1} holds text, so it was left out.")
    return replace(table, side=frozenset(side), name_column=names, label_column=labels)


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
    if request.kind == "block":
        width, is_known = table.width - others, set(table.header[:1]) & request.columns
        return not is_known and width not in request.widths and width - 1 in request.widths
    if table.width == 1 or len(first) < FEWEST_TO_DOUBT:
        return False
    if (is_numbering := is_counting(first)) or table.has_fractions:
        doubt(
            f"The first column was read as {'row numbers' if is_numbering else 'a feature'}. If it "
            "names the points, use --row-names (row_names=), and otherwise --no-row-names."
        )
    return is_numbering


def _rival(table: Table, features: list[int], text: int) -> list[int]:
    """Return a feature with as good a claim to be the labels as `text`. Warn of a weaker one."""
    headings, is_inside = [cell.lower() for cell in table.header], features[0] < text < features[-1]
    is_coordinate = "x" in headings and text > features[-1]
    called_y = [index for index in features if table.heading(index) == "y" and not is_coordinate]
    for index in dict.fromkeys([*called_y, features[-1], features[0]]):
        if (could := _could_label(table.column(index))) and (is_inside or index in called_y):
            return [index]
        if could and table.has_fractions:
            doubt(
                f"Column {table.called(text)} was read as the labels, but {table.called(index)} "
                "could be them too. Choose one with --label-column (label_column=)."
            )
    return []


def _could_label(cells: list[str]) -> bool:
    return are_codes(cells) and repeats(cells) and len(set(cells)) > 1
