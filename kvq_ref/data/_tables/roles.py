"""Tell the columns of a table apart: names, labels and numbers."""

import numpy as np

from kvq_ref.data._checks.cells import is_word, is_zero_padded
from kvq_ref.data._checks.columns import all_differ, are_codes, could_be_labels, is_text, repeats
from kvq_ref.data._checks.names import are_automatic, positions
from kvq_ref.data._contents import FEWEST_TO_DOUBT, LABEL_WORDS, NAME_WORDS, Column, Request, doubt
from kvq_ref.data._labelling import best_names, choose_labels, label_candidates
from kvq_ref.data._tables.table import Table


def side_columns(table: Table, request: Request) -> dict[int, Column]:
    """Return the columns that are no part of the matrix, by their index, each with its role."""
    asked = table.asked_for(request.roles)
    blank = [i for i, cell in enumerate(table.header) if not cell and not any(table.cells(i))]
    dropped = {*map(table.find, np.ravel(request.drop_columns)), *([] if table.step else blank)}
    # Each inner column takes a pass over the rows, so past a dozen their words are bad cells.
    words = [index for index, cell in enumerate(table.rows[0].cells) if is_word(cell)][:12]
    found = {*asked, *dropped, *(i for i in {*table.edges, *words} if is_text(table.cells(i)))}
    found |= _headed(table, NAME_WORDS, request)
    if "labels" not in asked.values():
        found |= _headed(table, LABEL_WORDS | {"y"} if request.is_square else LABEL_WORDS, request)
    if 0 not in found and _holds_names(table, len(found), request):
        found.add(0)
    inner = [index for index in range(table.width) if index not in found]
    ends = [index for index in inner[:1] + inner[-1:] if could_be_labels(table.cells(index))]
    is_one_too_many = request.is_square and not table.step and len(inner) == len(table.rows) + 1
    if is_one_too_many and table.has_fractions and len(ends) == 1:
        found.add(ends[0])

    side = {i: table.column(i, asked.get(i, "")) for i in sorted(found)}
    free = {index: c for index, c in side.items() if c.role or index not in dropped}
    could_name = [
        c
        for i, c in free.items()
        if not c.role and c.heading not in LABEL_WORDS and (i or request.row_names is not False)
        if c.heading in NAME_WORDS or (all_differ(c.cells) if i > 1 else not repeats(c.cells))
    ]
    for names in [side[0]] if request.row_names else best_names(could_name)[:1]:
        names.role = "names"
    candidates = label_candidates([*free.values()])
    if "labels" in request.roles:
        rivals = []
        for index, c in side.items() if request.kind == "vectors" and inner else ():
            if candidates == [c] and not c.role and c.heading not in LABEL_WORDS:
                rivals = _equal_rivals(table, inner, index)
        features = [table.column(i) for i in ends if table.has_fractions and i not in side]
        choose_labels(candidates + rivals, [*free.values(), *features * (not request.is_square)])
    for index, c in free.items() if request.kind == "vectors" else ():
        is_unused = not c.role or (c.role == "names" and [index] > inner[:1])
        is_expected = c.heading in LABEL_WORDS | NAME_WORDS or are_automatic(c.cells)
        if is_unused and not is_expected and c not in candidates[:1]:
            doubt(f"Column {table.margin + index + 1} holds text, so it is not a feature.")
    return side


def _headed(table: Table, words: frozenset[str], request: Request) -> set[int]:
    """Return the columns that have one of `words` as their heading, and cells to match."""
    if request.is_square and not table.step and table.width <= len(table.rows):
        return set()  # Every column is needed for the matrix, so such a heading is a point's name.
    points = set(table.edges[0]) if request.is_square else request.columns
    columns = {i: table.cells(i) for i in table.headed(words) if table.header[i] not in points}
    return {
        index
        for index, cells in columns.items()
        if are_codes(cells) or (repeats(cells) and not request.is_square)
        if not (words == NAME_WORDS and repeats(cells) and not is_text(cells))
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
        if table.step:  # Without the diagonal, the first point may have no row.
            counts = are_automatic(first) or are_automatic(["1", *first])
            return in_header or (counts and table.has_fractions and len(first) > 2)
        is_marked = are_automatic(first) or any(is_word(c) or is_zero_padded(c) for c in first)
        return surplus > 0 and (in_header or is_marked or table.has_fractions)
    if request.kind == "block":
        width, is_known = table.width - others, set(table.header[:1]) & request.columns
        is_one_too_many = width not in request.widths and width - 1 in request.widths
        return not is_known and (is_one_too_many or (width > 1 and set(first) == request.columns))
    if table.width == 1 or len(first) < FEWEST_TO_DOUBT:
        return False
    if (is_numbering := are_automatic(first)) or table.has_fractions:
        doubt(
            f"The first column was read as {'row numbers' if is_numbering else 'a feature'}. If it "
            "names the points, use --row-names (row_names=), and otherwise --no-row-names."
        )
    return is_numbering


def _equal_rivals(table: Table, features: list[int], text: int) -> list[Column]:
    """Return the features that could be the labels just as well as the column of `text`."""
    is_coordinate = table.headed({"x"}) and text > features[-1]
    rivals = {index for index in table.headed({"y"}) if index in features and not is_coordinate}
    if features[0] < text < features[-1]:  # Labels usually stand first or last.
        rivals |= {features[0], features[-1]}
    return [table.column(index) for index in rivals if could_be_labels(table.cells(index))]
