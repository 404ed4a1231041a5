"""Tell the columns of a table apart: names, labels and numbers."""

import warnings
from typing import NamedTuple

from kvq_ref.data._checks.cells import is_word, is_zero_padded
from kvq_ref.data._checks.names import are_automatic, is_counting, positions
from kvq_ref.data._contents import LABEL_WORDS, NAME_WORDS, Request
from kvq_ref.data._tables.columns import (
    all_differ,
    are_codes,
    find_column,
    is_text,
    repeats,
    several_label_columns,
)
from kvq_ref.data._tables.layout import Layout

#: The columns that are not part of the matrix, with their cells.
Side = dict[int, list[str]]

#: Each takes a pass over the file. Any further one is reported as cells that are no numbers.
_MOST_TEXT_COLUMNS = 12

#: In fewer rows, a column counts up or has no two equal cells too easily by chance.
_FEWEST_TO_DOUBT = 5


class Roles(NamedTuple):
    """The indices of the columns that are not part of the matrix, and what two of them hold."""

    side: list[int]
    names: int | None
    labels: int | None


def find_roles(layout: Layout, request: Request) -> Roles:
    """Go by what the user said, then by the header, then by what the cells look like."""
    edges = {index: layout.column(index) for index in layout.edge_columns}
    inner = {
        index: layout.column(index)
        for index in layout.columns_without_numbers()[:_MOST_TEXT_COLUMNS]
    }
    side = {index: cells for index, cells in (edges | inner).items() if is_text(cells)}
    if layout.heading(0) == "" and are_codes(edges[0]):
        side[0] = edges[0]
    is_square = request.kind != "vectors"
    if request.label_column is None:
        labelled = _headed(layout, LABEL_WORDS | {"y"} if is_square else LABEL_WORDS, is_square)
    else:
        asked = find_column(request.label_column, layout.header, layout.width, layout.table.margin)
        labelled = {asked: layout.column(asked)}
    side |= labelled | _headed(layout, NAME_WORDS, is_square)
    if is_square:
        side |= _surplus_columns(layout, edges, side)
    elif 0 not in side and _numbers_the_rows(layout, edges[0]):
        side[0] = edges[0]

    names = _name_column(layout, {i: cells for i, cells in side.items() if i not in labelled})
    candidates = sorted(labelled) or [
        index
        for index, cells in sorted(side.items())
        if index != names and layout.heading(index) not in NAME_WORDS and not all_differ(cells)
    ]
    if len(candidates) > 1 and request.needs_labels:
        raise several_label_columns(candidates, layout.header)
    roles = Roles(sorted(side), names, candidates[0] if candidates else None)
    if not is_square:
        _doubt_unused(layout, side, roles)
        _doubt_features(layout, edges, side)
    return roles


def _headed(layout: Layout, words: frozenset[str], is_square: bool) -> Side:
    """Return the columns that have one of `words` as their heading."""
    if is_square and not layout.step and layout.width <= len(layout.rows):
        return {}  # No column is spare, so such a heading is a point's name.
    headed = (index for index in range(layout.width) if layout.heading(index) in words)
    columns = {index: layout.column(index) for index in headed}
    points = set(layout.column(0)) if is_square else set()
    return {
        index: cells
        for index, cells in columns.items()
        if layout.header[index] not in points
        and (are_codes(cells) or (repeats(cells) and not is_square))
        and not (words == NAME_WORDS and repeats(cells) and not is_text(cells))
    }


def _surplus_columns(layout: Layout, edges: Side, side: Side) -> Side:
    """Return columns of whole numbers that keep a matrix from being square.

    Among fractions they stand out. In a matrix of whole numbers they could as well belong to it,
    with a row lost, so there the first column needs more to show that it holds names.
    """
    found: Side = {}
    surplus = layout.width - len(layout.rows) - len(side)
    first, stands_out = edges[0], layout.has_fractions()
    if 0 not in side and are_codes(first) and all_differ(first):
        in_header = bool(layout.header) and positions(first, layout.header) is not None
        is_marked = is_counting(first) or any(is_word(c) or is_zero_padded(c) for c in first)
        if layout.step:
            is_names = in_header or (is_counting(first) and stands_out and len(first) > 2)
        else:
            is_names = surplus > 0 and (in_header or is_marked or stands_out)
        if is_names:
            found[0] = first
    inner = [index for index in edges if index not in side and index not in found]
    if inner and not layout.step and stands_out and surplus - len(found) == 1:
        ends = [i for i in {inner[0], inner[-1]} if are_codes(edges[i]) and repeats(edges[i])]
        if len(ends) == 1:
            found[ends[0]] = edges[ends[0]]
    return found


def _numbers_the_rows(layout: Layout, first: list[str]) -> bool:
    if layout.width == 1 or len(first) < _FEWEST_TO_DOUBT or not is_counting(first):
        return False
    warnings.warn(
        "The first column counts up, so it was read as row numbers and not as a feature. "
        "If it is a feature, move it to another column.",
        stacklevel=2,
    )
    return True


def _name_column(layout: Layout, side: Side) -> int | None:
    """Prefer real names to row numbers, and then a heading that says so."""
    candidates = [
        index
        for index, cells in sorted(side.items())
        if layout.heading(index) in NAME_WORDS
        or (all_differ(cells) if index > 1 else not repeats(cells))
    ]
    return min(
        candidates,
        key=lambda index: (are_automatic(side[index]), layout.heading(index) not in NAME_WORDS),
        default=None,
    )


def _doubt_unused(layout: Layout, side: Side, roles: Roles) -> None:
    for index, cells in side.items():
        is_named = layout.heading(index) in LABEL_WORDS | NAME_WORDS
        if index not in (roles.names, roles.labels) and not is_named and not are_automatic(cells):
            warnings.warn(
                f"Column {layout.table.margin + index + 1} holds text such as {cells[0]!r}, "
                "so it is no feature and was left out.",
                stacklevel=2,
            )


def _doubt_features(layout: Layout, edges: Side, side: Side) -> None:
    """Warn of columns of whole numbers that may not be features. Nothing in the file can tell."""
    has_one_comma = layout.table.delimiter == "," and layout.width == 2 and not layout.header
    if has_one_comma and are_codes(edges[0]) and all(map(str.isdigit, edges[1])):
        warnings.warn(
            "Each line was split in two at its comma. If that is a decimal comma, save the file "
            "with decimal points.",
            stacklevel=2,
        )
    could_be_names = 0 not in side and are_codes(edges[0]) and all_differ(edges[0])
    if could_be_names and len(layout.rows) >= _FEWEST_TO_DOUBT and layout.has_fractions():
        warnings.warn(
            "The first column has a different whole number for each point, and was read as a "
            "feature. If it names the points, head it 'id'.",
            stacklevel=2,
        )
