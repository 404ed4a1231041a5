"""Read a data set or new objects: hand a file to its format's reader, and check the result."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kvq_ref._util import check
from kvq_ref._util.arrays import Labels, Matrix
from kvq_ref._util.names import are_automatic, positions, some
from kvq_ref.data import _labels
from kvq_ref.data._arrays import archive_contents, listing, lists, variables
from kvq_ref.data._cells import MISSING, to_number
from kvq_ref.data._contents import LABEL_WORDS, Column, Contents, Request, heads_names
from kvq_ref.data._dataset import Dataset, check_labels
from kvq_ref.data._formats import other_format
from kvq_ref.data._matrices import KINDS, check_matrix
from kvq_ref.data._refusals import flag, refusal
from kvq_ref.data._suspects import check_features, check_relatives, check_totals, class_like
from kvq_ref.data._tables import table_contents
from kvq_ref.data._text import NOT_TEXT, Text, open_text, sheets

FilePath = str | os.PathLike[str]


def load(
    path: FilePath,
    labels: FilePath | None = None,
    kind: str = "similarities",
    *,
    variable: str | None = None,
    label_column: str | int | None = None,
    header: bool | None = None,
    row_names: bool | None = None,
    drop_columns: Sequence[str | int] = (),
    keep_columns: Sequence[str | int] = (),
    diagonal: float | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    alike_labels: str | None = None,
    group_column: str | int | None = None,
    split_column: str | int | None = None,
    require_labels: bool = True,
) -> Dataset:
    r"""Read a matrix and its labels, or raise a ValueError that names the cause and the cure.

    Parameters
    ----------
    path : path
        The matrix, perhaps with labels and names.
    labels : path, optional
        A second file, whose labels take the place of any in the first. If both files name the
        points, labels are matched by name.
    kind : {"similarities", "distances", "squared-distances", "vectors"}
        What the entries mean.
    variable, label_column, header, row_names, drop_columns, keep_columns : optional
        What picks one of several readings of the file. :doc:`/matrices` explains each.
    diagonal, decimal, encoding, alike_labels : optional
        What the file itself does not say, as :doc:`/matrices` explains.
    group_column, split_column : str or int, optional
        The columns, beside the labels, that give `Dataset.groups` and `Dataset.is_test`.
    require_labels : bool
        If False, a file without labels, or with one class, gives None as the labels.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "pets.csv")
    ...     _ = file.write_text(";Rex;Tom;class\nRex;1;0,25;dog\nTom;0,25;1;cat\n")
    ...     pets = load(file)
    >>> pets.names, pets.labels.tolist(), pets.matrix.tolist()
    (('Rex', 'Tom'), ['dog', 'cat'], [[1.0, 0.25], [0.25, 1.0]])
    """
    check.choice("kind", kind, KINDS)
    roles = {"labels": label_column, "groups": group_column, "split": split_column}
    options = variable, header, row_names, drop_columns, keep_columns, diagonal, decimal, encoding
    contents = read_files(path, labels, request := Request(kind, roles, *options))
    with opened(path):
        check_totals(contents, kind)
        _labels.choose_labels(contents.side, class_like(contents) if kind == "vectors" else [])
    with opened(labels or path):
        found = _labels.read_roles(contents.side)
    if not require_labels and len(set(found.get("labels", ()))) == 1:
        del found["labels"]
    with opened(path) as file:
        if require_labels and "labels" not in found:
            check_matrix(contents.matrix, kind)  # If it is wrong, that may be why.
            raise ValueError(
                "No labels were found. Give them in a second file with --labels FILE (labels=), "
                "or say where they are in this one with --label-column (label_column=). The file "
                f"was read as {reading_line(file, contents, kind).partition(': ')[2]}."
            )
        data = Dataset(
            file.stem,
            contents.matrix,
            found.get("labels"),
            kind,
            names=tuple(contents.names) or None,
            feature_names=contents.headings if kind == "vectors" else None,
            reading=reading_line(file, contents, kind),
            groups=found.get("groups"),
            is_test=found.get("split"),
            alike_labels=alike_labels,
        )
        known = np.zeros(len(data.matrix)) if data.labels is None else data.labels
        classes = np.unique(known, return_inverse=True)[1]
        if require_labels and data.groups is None:  # Without a split, relatives do no harm.
            check_relatives(contents, classes, kind)
        if kind == "vectors":
            check_features(contents, classes, request)
    return data


def read_matrix(path: FilePath, kind: str = "similarities", **options: Any) -> Matrix:
    """Return the matrix that :func:`load` reads with the same options. It needs no labels."""
    return load(path, kind=kind, require_labels=False, **options).matrix


def read_labels(
    path: FilePath, *, label_column: str | int | None = None, encoding: str | None = None
) -> Labels:
    """Return the labels of a label file, in the file's order. :func:`load` matches by name."""
    with opened(path) as file:
        request = Request("vectors", {"labels": label_column}, encoding=encoding)
        columns, _ = _read_label_file(file, request)
        return check_labels(_labels.read_roles(columns)["labels"])


def read_files(path: FilePath, labels: FilePath | None, request: Request) -> Contents:
    """Read a matrix file, and match the labels of a second file to its points if there is one."""
    with opened(labels or path):  # Report a mistyped name before a long read.
        pass
    with opened(path) as file:
        own = replace(request, roles={}) if labels else request
        contents = _read_matrix_file(file, own, has_label_file=labels is not None)
    columns = contents.features + contents.side
    if labels is not None:
        with opened(labels) as file:
            found, source = _read_label_file(file, request, len(contents.matrix))
            columns += found
            _labels.match_labels(contents, found, source)
    with opened(path):
        request.check_met(contents, columns)
    return contents


def _read_matrix_file(path: Path, request: Request, has_label_file: bool) -> Contents:
    """Read a file in the format that its content shows, whatever its name."""
    if (arrays := variables(path)) is not None:
        return archive_contents(arrays, request)
    book = sheets(path, request.variable)
    text = _sheet(book, request.variable) if book else open_text(path, request.encoding)
    request = replace(request, variable=None) if request.variable in book else request
    contents = other_format(text, request)
    if contents is None and request.variable is not None:
        has = f"the sheets {some(list(book))}" if book else "a single table"
        raise ValueError(f"There is nothing for --variable (variable=) to choose. It has {has}.")
    contents = contents or table_contents(text, request)
    contents.notes[0] += text.origin
    has_own = has_label_file or any(c.holds_labels or c.role == "labels" for c in contents.side)
    for name in (name for name in book if name.lower() in LABEL_WORDS and book[name] is not text):
        if not has_own and request.kind != "block":
            columns = _labels.label_table(book[name], request, len(contents.matrix))
            _labels.choose_in_label_file(columns, request)
            _labels.match_labels(contents, columns, f"sheet {name!r}")
    return contents


def _read_label_file(path: Path, request: Request, count: int = 0) -> tuple[list[Column], str]:
    """Return a label file's columns and its description. `count` is the number of points, or 0."""
    if (arrays := variables(path)) is not None:
        is_among = any(variable.length == count for variable in arrays.values())
        if not (columns := lists(arrays, request, count if is_among else 0)):
            raise ValueError(f"The labels must be one row or column, not {listing(arrays)}.")
        origin = ""
    else:
        book = sheets(path, None)
        text = _sheet(book, None, for_labels=True) if book else open_text(path, request.encoding)
        columns, origin = _labels.label_table(text, request, count), text.origin
    _labels.choose_in_label_file(columns, request)
    return columns, path.name + origin


def _sheet(book: dict[str, Text], asked: str | None, for_labels: bool = False) -> Text:
    """Return the sheet that was asked for, or else the only one that suits."""
    fitting = [name for name in book if (name.lower() in LABEL_WORDS) == for_labels] or list(book)
    # A matrix has rows of three numbers, or failing that of fewer. Labels have no such rows.
    wide, narrow = ([n for n in fitting if _has_rows(book[n], least)] for least in (3, 1))
    others = [name for name in fitting if name not in wide and book[name].length > 3]
    fitting = (others if for_labels else wide or narrow) or fitting
    if asked in book or len(fitting) == 1:  # `asked` may also be a column in a list of pairs.
        return book[asked if asked in book else fitting[0]]
    if for_labels:
        raise ValueError(f"The workbook has the sheets {some(list(book))}. Call one 'labels'.")
    readings = {flag("variable", name): f"it is {name!r}" for name in fitting}
    raise refusal("Which sheet holds the matrix?", readings)


def _has_rows(sheet: Text, numbers: int) -> bool:
    return sum(row.numbers >= numbers for row in sheet.sample) >= 3


def reading_line(path: FilePath, contents: Contents, what: str) -> str:
    """Say in one line how a file was understood, with the role of every line and column."""
    (first, *notes), lines, left_out = contents.notes, defaultdict(list), []
    for c in contents.side:
        place = f"{c.source}, {c.place}" if c.source else c.place
        if c.role in ("", "dropped", "kept"):
            left_out.append(place)
        elif not (c.source and c.role == "labels"):  # Those come with how they were matched.
            notes.append(f"{c.role} in {place}")
    notes += ["no names"] * (not contents.names)
    notes += [f"left out {' and '.join(left_out)}"] * bool(left_out)
    for line, (role, _) in sorted(contents.skipped.items()):
        lines[role].append(line)
    notes += [f"{role} in line{'s' * (len(at) > 1)} {some(at)}" for role, at in lines.items()]
    rows, columns = contents.matrix.shape
    return "; ".join([f"{Path(path).name}: {rows} x {columns} {what} from {first}", *notes])


@contextmanager
def opened(name: FilePath) -> Iterator[Path]:
    """Yield the path of a file that exists, and put that path before any error."""
    if not isinstance(name, str | os.PathLike):
        raise ValueError("Expected a path. For arrays, use Dataset(name, matrix, labels).")
    path = Path(os.path.expanduser(name))
    try:
        if not path.is_file():
            found = "a folder or a pipe, not a file" if path.exists() else "no such file"
            raise ValueError(f"There is {found}. Check the path.")
        yield path
    except OSError as error:
        raise ValueError(f"{path}: The file cannot be read ({error.strerror}).") from None
    except UnicodeError as error:
        raise ValueError(f"{path}: {NOT_TEXT} ({error})") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


class Block(NamedTuple):
    """A row for each new object, with NaN for each gap, and the names as the file has them."""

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
    labels, roles = options.pop("labels", None), {"labels": options.pop("label_column", None)}
    request = Request("block", roles, columns=frozenset(columns), widths=width, **options)
    contents = read_files(path, labels, request)
    truth = _true_classes(contents, [str(each) for each in classes])
    with opened(path):
        if _is_transposed(contents, [*columns], width):
            headings = [Column(name) for name in contents.names]
            contents.names, contents.features = contents.headings or (), headings
            contents.matrix, truth = contents.matrix.T, []
            contents.notes.append("an object in each column")
    names, reading = tuple(contents.names) or None, reading_line(path, contents, "values")
    return Block(contents.matrix, names, contents.headings, reading, tuple(truth) or None)


def _true_classes(contents: Contents, classes: list[str]) -> list[str]:
    """Return the column of labels that was asked for, or else one that mostly holds `classes`."""

    def key(cell: str) -> float | str:
        return cell.casefold() if (number := to_number(cell)) is None else number

    known = {key(name): name for name in classes} | {key(cell): "" for cell in MISSING}
    for column in sorted(contents.side, key=lambda c: (c.role != "labels", c.role == "names")):
        cells = [cell if cell in classes else known.get(key(cell), cell) for cell in column.cells]
        is_known = 2 * sum(cell in classes for cell in cells) >= sum(map(bool, cells)) > 0
        are_names = heads_names(column.heading) or (column.role and are_automatic(column.cells))
        if column.role == "labels" or (is_known and not are_names and column.role != "dropped"):
            contents.names = () if column.role == "names" else contents.names
            column.role = "labels"
            return cells
    return []


def _is_transposed(contents: Contents, wanted: list[str], widths: Collection[int]) -> bool:
    """Say whether the rows, by their names or their number, are the columns that are wanted."""
    (height, width), names, headings = contents.matrix.shape, contents.names, contents.headings
    if headings and not ({*wanted}.isdisjoint(headings) or are_automatic(headings)):
        return False
    in_rows, has_no_other_rows = bool(positions(wanted, names)), len(names) == len(wanted)
    if in_rows and not all(map(str.isdecimal, names) if are_automatic(names) else [False]):
        if headings or has_no_other_rows:
            return True
        if width in widths and width != height:
            raise ValueError(
                "The rows have the names that the model needs, so each row or each column could "
                "be an object. Add a header that names the columns."
            )
    only_height_fits = height in widths and width not in widths
    return only_height_fits and (width == 1 or (in_rows and has_no_other_rows))
