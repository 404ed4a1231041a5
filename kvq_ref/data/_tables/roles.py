"""Tell the columns of a table apart: names, labels and numbers."""

import numpy as np

from kvq_ref.data._checks.cells import is_word, is_zero_padded
from kvq_ref.data._checks.columns import all_differ, could_be_labels, is_discrete, is_text, repeats
from kvq_ref.data._checks.names import are_automatic, positions
from kvq_ref.data._contents import FEWEST_TO_DOUBT, LABEL_WORDS, NAME_WORDS, Column, Request, doubt
from kvq_ref.data._labelling import best_names, choose_labels, label_candidates
from kvq_ref.data._tables.table import Table

Side = dict[int, Column]  # the columns that are no part of the matrix, by their index


def side_columns(table: Table, request: Request) -> Side:
    """Return the columns that are no part of the matrix, each with its role."""
    asked = table.asked_for(request.roles)
    blank = [i for i, cell in enumerate(table.header) if not cell and not any(table.cells(i))]
    dropped = {*map(table.find, np.ravel(request.drop_columns)), *([] if table.step else blank)}
    found = _not_in_matrix(table, request, {*asked, *dropped})
    side = {index: table.column(index, asked.get(index, "")) for index in sorted(found)}
    kept = {index: c for index, c in side.items() if c.role or index not in dropped}
    # Names with a few duplicates are reported later. Further right, such a column may be labels.
    could_name = [
        c
        for i, c in kept.items()
        if not c.role and c.heading not in LABEL_WORDS and (i or request.row_names is not False)
        if c.heading in NAME_WORDS or (all_differ(c.cells) if i > 1 else not repeats(c.cells))
    ]
    for names in [side[0]] if request.row_names else best_names(could_name)[:1]:
        names.role = "names"
    if request.kind == "vectors":
        _label_vectors(table, kept, [i for i in range(table.width) if i not in side], request)
    elif "labels" in request.roles:
        choose_labels(label_candidates([*kept.values()]), [*kept.values()])
    return side


def _not_in_matrix(table: Table, request: Request, given: set[int]) -> set[int]:
    """Add to the `given` columns those that their text, their heading or the shape sets apart."""
    # Each column takes a pass over the rows, so only a dozen of the first row's words are tried.
    words = [index for index, cell in enumerate(table.rows[0].cells) if is_word(cell)][:12]
    found = given | {index for index in {*table.edges, *words} if is_text(table.cells(index))}
    found |= _headed(table, NAME_WORDS, request)
    if request.roles.get("labels") is None:
        found |= _headed(table, LABEL_WORDS | {"y"} if request.is_square else LABEL_WORDS, request)
    if 0 not in found and _holds_names(table, len(found), request):
        found.add(0)
    rest = [index for index in range(table.width) if index not in found]
    if request.is_square and not table.step and len(rest) == len(table.rows) + 1:
        ends = {index for index in (rest[0], rest[-1]) if could_be_labels(table.cells(index))}
        return found | ends if len(ends) == 1 and table.has_fractions else found
    return found


def _headed(table: Table, words: frozenset[str], request: Request) -> set[int]:
    """Return the columns that have one of `words` as their heading, and cells to match."""
    if request.is_square and not table.step and table.width <= len(table.rows):
        return set()  # Every column is needed for the matrix, so such a heading is a point's name.
    points = set(table.edges[0]) if request.is_square else request.columns
    columns = {i: table.cells(i) for i in table.headed(words) if table.header[i] not in points}
    return {
        index
        for index, cells in columns.items()
        if is_discrete(cells) or (repeats(cells) and not request.is_square)
        if not (words == NAME_WORDS and repeats(cells) and not is_text(cells))
    }


def _holds_names(table: Table, others: int, request: Request) -> bool:
    """Say whether a first column of numbers names the rows, beside `others` side columns."""
    first, surplus = table.edges[0], table.width - others - len(table.rows)
    if request.row_names is not None or not is_discrete(first):
        return bool(request.row_names)
    if table.heading(0) == "" or not all_differ(first):
        return table.heading(0) == ""
    if request.is_square:
        # Among whole numbers, one column too many may also mean that a row was lost.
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


def _label_vectors(table: Table, side: Side, rest: list[int], request: Request) -> None:
    """Choose the labels among the `side` columns, knowing that the `rest` may hold them too."""
    candidates, rivals = label_candidates([*side.values()]), []
    if "labels" in request.roles and candidates and rest:
        at = next(index for index, column in side.items() if column is candidates[0])
        is_coordinate = table.headed({"x"}) and at > rest[-1]
        called_y = {index for index in table.headed({"y"}) if index in rest and not is_coordinate}
        for index in sorted(called_y | {rest[0], rest[-1]}):
            if candidates[0].role or not could_be_labels((feature := table.column(index)).cells):
                continue
            is_unheaded = candidates[0].heading not in LABEL_WORDS
            if is_unheaded and (index in called_y or rest[0] < at < rest[-1]):
                candidates.append(feature)  # Labels usually stand first or last, so we must ask.
            elif table.has_fractions and candidates[0].heading != "target":
                rivals.append(feature)
    if "labels" in request.roles:
        choose_labels(candidates, [*side.values(), *rivals])
    for index, c in side.items():
        is_unused = not c.role or (c.role == "names" and index > min(rest, default=index))
        is_expected = c.heading in LABEL_WORDS | NAME_WORDS or are_automatic(c.cells)
        if is_unused and not is_expected and c not in candidates[:1]:
            doubt(f"Column {table.margin + index + 1} holds text, so it is not a feature.")
