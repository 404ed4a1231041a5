"""Read new objects for a trained model, which knows the columns and the classes to expect."""

import re
from collections.abc import Collection
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from kvq_ref._util.numbering import number_order
from kvq_ref._util.types import Mask, Matrix
from kvq_ref.data._checks.cells import MISSING, is_word, to_number
from kvq_ref.data._checks.columns import is_counting, some
from kvq_ref.data._checks.names import are_automatic, number_in, positions
from kvq_ref.data._contents import LABEL_WORDS, NAME_WORDS, Column, Contents, Request, doubt
from kvq_ref.data._reading import FilePath, read_files, reading_line

_SUMMARY = re.compile(r"(grand |sub-?)?(totals?|sum|mean|average|median):?", re.IGNORECASE)


class Block(NamedTuple):
    """A row for each new object, with NaN for each gap, and how the file was understood."""

    values: Matrix
    row_names: tuple[str, ...] | None
    column_names: tuple[str, ...] | None
    reading: str
    labels: tuple[str, ...] | None = None  # the true classes, with "" for one that is not known


def load_block(
    path: FilePath,
    columns: Collection[str] = (),
    width: Collection[int] = (),
    classes: Collection[Any] = (),
    labels: FilePath | None = None,
    label_column: str | int | None = None,
    **options: Any,
) -> Block:
    """Read new objects: their proximities to training points, or their features.

    `columns` holds the names of the columns that matter, `width` each number of columns that will
    do, and `classes` the model's classes. The other arguments are those of :func:`load`.
    """
    roles = {} if labels is None and label_column is None else {"labels": label_column}
    request = Request("block", roles, columns=frozenset(columns), widths=width, **options)
    contents = read_files(path, labels, request)
    truth = _true_classes(contents, [str(each) for each in classes])
    if _is_transposed(contents, [*columns], width):
        contents.matrix, truth = contents.matrix.T, []
        contents.names, contents.headings = contents.headings, contents.names
        contents.notes.append("an object in each column")
    is_object = ~_are_summaries(contents)
    contents.matrix = contents.matrix[is_object]
    names, truth = (tuple(compress(each, is_object)) for each in (contents.names, truth))
    headings = _match_columns(contents, [*columns])
    reading = reading_line(path, contents, "values")
    names = () if are_automatic(names) else names
    return Block(contents.matrix, names or None, headings, reading, truth or None)


def _match_columns(contents: Contents, wanted: list[str]) -> tuple[str, ...] | None:
    """Sort numbered columns. Return the header in the model's spelling, unless it says nothing."""
    headings = list(contents.headings)
    if order := number_order(headings):
        contents.matrix, headings = contents.matrix[:, order], [headings[i] for i in order]
    numbers = [*map(number_in, headings)] if not order else []
    places = positions(wanted, headings) or positions(wanted, numbers)  # R writes X17 or V17.
    for name, place in zip(wanted, places or [], strict=False):
        headings[place] = name
    is_unrelated = are_automatic(wanted) and set(wanted).isdisjoint(headings)
    return (
        tuple(headings) or None if places or not (are_automatic(headings) or is_unrelated) else None
    )


def _true_classes(contents: Contents, classes: list[str]) -> list[str]:
    """Return the column of labels that was asked for, or else one that mostly holds `classes`."""
    by_number = {to_number(name): name for name in classes if not is_word(name)}

    def spelt(cell: str) -> str:
        other = "" if cell.lower() in MISSING else by_number.get(to_number(cell), cell)
        return cell if cell in classes else other

    def holds_classes(column: Column) -> bool:
        cells = [cell for cell in map(spelt, column.cells) if cell]
        could = column.heading in LABEL_WORDS or not (column.role and are_automatic(column.cells))
        is_known = 2 * sum(cell in classes for cell in cells) >= len(cells) > 0
        return could and is_known and column.heading not in NAME_WORDS

    asked = [column for column in contents.side if column.role == "labels"]
    for column in asked or filter(holds_classes, contents.side):
        contents.names = () if column.cells == contents.names else contents.names
        contents.notes += [] if asked else [f"true classes in {column.place}"]
        return list(map(spelt, column.cells))
    return []


def _is_transposed(contents: Contents, wanted: list[str], widths: Collection[int]) -> bool:
    """Say whether the rows, by their names or their number, are the columns that are wanted."""
    (height, width), names, headings = contents.matrix.shape, contents.names, contents.headings
    if not (set(wanted).isdisjoint(headings) or is_counting(headings)):
        return False
    in_rows, has_no_other_rows = bool(positions(wanted, names)), len(names) == len(wanted)
    if in_rows and not is_counting(names):
        if headings or has_no_other_rows:
            return True
        if width in widths:
            doubt("The rows have the training points' names. If each column is an object, name it.")
    only_height_fits = height in widths and width not in widths
    return only_height_fits and (width == 1 or (in_rows and has_no_other_rows))


def _are_summaries(contents: Contents) -> Mask:
    """Find the rows that are called Total or the like, and a last one that is the others' sum."""
    matrix, names = contents.matrix, contents.names or range(1, len(contents.matrix) + 1)
    found = np.array([bool(_SUMMARY.fullmatch(str(name))) for name in names])
    if len(matrix) > 3 and np.count_nonzero(matrix[-1]) > 1:
        found[-1] |= np.allclose(matrix[-1], matrix[:-1].sum(axis=0), rtol=1e-4, atol=0)
    if found.any():
        doubt(
            f"Row {some([*compress(names, found)])} sums up the others, and was left out. If it is "
            "an object, give it another name or place."
        )
    return found
