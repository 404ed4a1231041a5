"""Read a data set from one or two files, or a block of new objects."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from kvq_ref._util.types import Labels, Mask, Matrix
from kvq_ref._util.validation import check_choice
from kvq_ref.data._checks.labels import check_labels, match_labels, refuse_names
from kvq_ref.data._checks.matrices import KINDS, check_matrix, doubt_features
from kvq_ref.data._checks.names import are_automatic
from kvq_ref.data._contents import Contents, Request
from kvq_ref.data._dataset import Dataset
from kvq_ref.data._reading import FilePath, account, opened, read_contents, read_labelling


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
    diagonal: float | None = None,
    decimal: str | None = None,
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
    variable, label_column, header, row_names, drop_columns, diagonal, decimal : optional
        What settles a doubt about the file. :doc:`/matrices` explains each, and the formats.
    group_column, split_column : str or int, optional
        The columns, beside the labels, that give `Dataset.groups` and `Dataset.is_test`.
    require_labels : bool
        If False, a file without labels gives a data set whose labels are None.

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
    check_choice("kind", kind, KINDS)
    request = Request(kind, variable, None, header, row_names, drop_columns, diagonal, decimal)
    with opened(path if labels is None else labels):  # A mistyped name should not have to wait.
        pass

    def read(column: str | int | None) -> Contents:
        asked = request
        if labels is None:
            others = {label_column, group_column, split_column} - {column, None}
            dropped = [*np.ravel(drop_columns), *others]
            asked = request._replace(label_column=column, drop_columns=dropped, needs_labels=True)
        with opened(path) as file:
            contents = read_contents(file, asked)
        if labels is not None:
            with opened(labels) as label_file:
                labelling = read_labelling(label_file, column, len(contents.matrix))
                match_labels(contents, labelling, label_file.name)
        return contents

    contents, checked = read(label_column), None
    groups: Any = None if group_column is None else read(group_column).labels
    is_test = None if split_column is None else _in_test_part(read(split_column).labels or [])
    with opened(path) as file:
        if contents.labels is not None:
            refuse_names((checked := check_labels(contents.labels)).tolist())
        elif require_labels:
            check_matrix(contents.matrix, kind)  # If it is wrong, that may be why.
            raise ValueError(
                "No labels were found. Give them in a second file with --labels FILE (labels=), "
                "or say where they are in this one with --label-column (label_column=)."
            )
        features = _real(contents.columns) if kind == "vectors" else None
        rest = _real(contents.names), None, features, account(file, contents, kind), groups, is_test
        data = Dataset(file.stem, contents.matrix, checked, kind, *rest)
    if kind == "vectors" and checked is not None:
        doubt_features(data.matrix, features, data.labels)
    return data


def _in_test_part(cells: Sequence[Any]) -> Mask:
    if not all(re.fullmatch("train(ing)?|test(ing)?", str(cell).lower()) for cell in cells):
        raise ValueError("The split column must say train or test for each point.")
    return np.array([str(cell).lower().startswith("test") for cell in cells])


def read_matrix(
    path: FilePath,
    kind: str = "similarities",
    *,
    variable: str | None = None,
    label_column: str | int | None = None,
    **options: Any,
) -> Matrix:
    """Return the matrix that :func:`load` would read with the same options. It needs no labels."""
    check_choice("kind", kind, KINDS)
    with opened(path) as file:
        contents = read_contents(file, Request(kind, variable, label_column, **options))
        return check_matrix(contents.matrix, kind)


def read_labels(path: FilePath, *, label_column: str | int | None = None) -> Labels:
    """Return the labels of a label file, in the file's order. :func:`load` matches by name."""
    with opened(path) as file:
        return check_labels(read_labelling(file, label_column, None).labels)


class Block(NamedTuple):
    """A row for each new object, with NaN for each gap, and how the file was understood."""

    values: Matrix
    row_names: tuple[str, ...] | None
    column_names: tuple[str, ...] | None
    reading: str


def load_block(
    path: FilePath, columns: Collection[str] = (), width: Collection[int] = (), **options: Any
) -> Block:
    """Read new objects: their proximities to training points, or their features.

    `columns` holds the names of the columns that matter, and `width` each number of columns
    that will do. They tell a header or row names from numbers. The options are :func:`load`'s.
    """
    request = Request("block", columns=frozenset(columns), widths=width, **options)
    with opened(path) as file:
        contents = read_contents(file, request)
    headings, reading = _real(contents.columns, columns), account(file, contents, "values")
    return Block(contents.matrix, _real(contents.names), headings, reading)


def _real(names: Sequence[str] | None, known: Collection[str] = ()) -> tuple[str, ...] | None:
    """Return the names, unless they only number the rows or columns."""
    return None if not names or (are_automatic(names) and {*names} - {*known}) else tuple(names)
