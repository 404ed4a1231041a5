"""Read new objects for a trained model, which knows the columns and the classes to expect."""

from collections.abc import Collection
from itertools import compress
from typing import Any, NamedTuple

from kvq_ref._util.numbering import number_order
from kvq_ref._util.types import Matrix
from kvq_ref.data._checks.cells import MISSING, to_number
from kvq_ref.data._checks.columns import is_counting
from kvq_ref.data._checks.matrices import summary_rows
from kvq_ref.data._checks.names import are_automatic, number_in, positions
from kvq_ref.data._contents import NAME_WORDS, Contents, Request, doubt
from kvq_ref.data._reading import FilePath, read_files, reading_line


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
    **options: Any,
) -> Block:
    """Read new objects: their proximities to training points, or their features.

    `columns` holds the names of the columns that matter, `width` each number of columns that will
    do, and `classes` the model's classes. The other arguments are those of :func:`load`.
    """
    labels, column = options.pop("labels", None), options.pop("label_column", None)
    roles = {} if labels is None and column is None else {"labels": column}
    request = Request("block", roles, columns=frozenset(columns), widths=width, **options)
    contents = read_files(path, labels, request)
    truth = _true_classes(contents, [str(each) for each in classes])
    if _is_transposed(contents, [*columns], width):
        contents.matrix, truth = contents.matrix.T, []
        contents.names, contents.headings = contents.headings, contents.names
        contents.notes.append("an object in each column")
    headings = _match_columns(contents, [*columns])
    outcome = "Such rows were left out. If one is an object, give it another name or place."
    is_object = ~summary_rows(contents.matrix, contents.names, outcome)
    contents.matrix = contents.matrix[is_object]
    contents.names = list(compress(contents.names, is_object))
    names = tuple(contents.names) if contents.has_names else None
    reading, labels = reading_line(path, contents, "values"), tuple(compress(truth, is_object))
    return Block(contents.matrix, names, tuple(headings) or None, reading, labels or None)


def _match_columns(contents: Contents, wanted: list[str]) -> list[str]:
    """Sort numbered columns. Return the header in the model's spelling, unless it says nothing."""
    headings = list(contents.headings)
    if order := number_order(headings):
        contents.matrix, headings = contents.matrix[:, order], [headings[i] for i in order]
    numbers = [] if order else [*map(number_in, headings)]  # R calls column 17 X17 or V17.
    if places := positions(wanted, headings) or positions(wanted, numbers):
        spelling = dict(zip(places, wanted, strict=True))
        return [spelling.get(place, heading) for place, heading in enumerate(headings)]
    is_unrelated = are_automatic(wanted) and set(wanted).isdisjoint(headings)
    return [] if are_automatic(headings) or is_unrelated else headings


def _true_classes(contents: Contents, classes: list[str]) -> list[str]:
    """Return the column of labels that was asked for, or else one that mostly holds `classes`."""

    def key(cell: str) -> float | str:
        return cell.casefold() if (number := to_number(cell)) is None else number

    known = {key(name): name for name in classes} | dict.fromkeys(MISSING, "")
    for column in sorted(contents.side, key=lambda c: (c.role != "labels", c.role == "names")):
        cells = [cell if cell in classes else known.get(key(cell), cell) for cell in column.cells]
        is_known = 2 * sum(cell in classes for cell in cells) >= sum(map(bool, cells)) > 0
        are_names = column.heading in NAME_WORDS or (column.role and are_automatic(column.cells))
        if column.role == "labels" or (is_known and not are_names):
            contents.names = () if column.cells == contents.names else contents.names
            stale = (f"left out {column.place}", f"names in {column.place}")
            note = f"labels in {column.place}"
            contents.notes = [note if each in stale else each for each in contents.notes]
            return cells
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
