"""Read a data set from one or two files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kvq_ref._types import Labels, Matrix
from kvq_ref._validation import check_choice
from kvq_ref.data._checks.labels import check_labels, refuse_names
from kvq_ref.data._checks.matrices import KINDS, check_matrix
from kvq_ref.data._checks.names import are_automatic
from kvq_ref.data._contents import LABEL_COLUMN_OPTION, Contents, Labelling, Request
from kvq_ref.data._dataset import Dataset
from kvq_ref.data._formats.arrays import binary_contents, binary_labelling
from kvq_ref.data._matching import match_labels
from kvq_ref.data._sources.archives import variables
from kvq_ref.data._tables.labels import text_labelling
from kvq_ref.data._tables.matrix import text_contents

FilePath = str | os.PathLike[str]


def load(
    path: FilePath,
    labels: FilePath | None = None,
    kind: str = "similarities",
    *,
    variable: str | None = None,
    label_column: str | int | None = None,
) -> Dataset:
    r"""Read a matrix and its labels from .npy, .npz, .mat or delimited text.

    Parameters
    ----------
    path : path
        The matrix, perhaps with labels and names.
    labels : path, optional
        A second file, whose labels take the place of any in the first. If both files name the
        points, labels are matched by name.
    kind : {"similarities", "distances", "squared-distances", "vectors"}
        What the entries mean.
    variable : str, optional
        The matrix's name, in an .npz or .mat file that holds several.
    label_column : str or int, optional
        Where the labels are, if their file leaves a doubt: a column's header, its number counted
        from 1, or a variable of an .npz or .mat file.

    Raises
    ------
    ValueError
        If a file is missing, unreadable, ambiguous or too large.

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
    column = _column_text(label_column)
    request = Request(kind, variable, column if labels is None else None, labels is None)
    if labels is not None:
        with _reading(labels):  # A mistyped name should not wait for a large matrix.
            pass
    with _reading(path) as file:
        contents = _contents(file, request)
    if labels is not None:
        with _reading(labels) as label_file:
            contents = match_labels(contents, _labelling(label_file, column, len(contents.matrix)))
    with _reading(path) as file:
        if contents.labels is None:
            check_matrix(contents.matrix, kind)  # If it is wrong, that may be why.
            raise ValueError(
                "No labels were found. Give them in a second file with --labels FILE (labels=), "
                f"or say where they are in this one with {LABEL_COLUMN_OPTION}."
            )
        names = None if not contents.names or are_automatic(contents.names) else contents.names
        checked = check_labels(contents.labels)
        refuse_names(checked.tolist())
        return Dataset(file.stem, contents.matrix, checked, kind, tuple(names) if names else None)


def read_matrix(
    path: FilePath,
    kind: str = "similarities",
    *,
    variable: str | None = None,
    label_column: str | int | None = None,
) -> Matrix:
    """Return the matrix that :func:`load` would read, from a file that needs no labels."""
    with _reading(path) as file:
        request = Request(kind, variable, _column_text(label_column), needs_labels=False)
        return check_matrix(_contents(file, request).matrix, kind)


def read_labels(path: FilePath, *, label_column: str | int | None = None) -> Labels:
    """Return the labels of a label file, in the file's order. :func:`load` matches by name."""
    with _reading(path) as file:
        return check_labels(_labelling(file, _column_text(label_column), None).labels)


def _column_text(column: str | int | None) -> str | None:
    return None if column is None else str(column)


def _contents(path: Path, request: Request) -> Contents:
    check_choice("kind", request.kind, KINDS)
    arrays = variables(path)
    if arrays is not None:
        return binary_contents(arrays, request)
    if request.variable is not None:
        raise ValueError("This is a text file, but --variable (variable=) is for .mat and .npz.")
    return text_contents(path, request)


def _labelling(path: Path, column: str | None, count: int | None) -> Labelling:
    arrays = variables(path)
    if arrays is None:
        return text_labelling(path, column, count)
    return binary_labelling(arrays, column, count)


@contextmanager
def _reading(name: FilePath) -> Iterator[Path]:
    """Yield the path of a file that exists, and put its name before any error."""
    if not isinstance(name, str | os.PathLike):
        raise ValueError(
            f"Expected the path of a file, not {type(name).__name__}. "
            "For arrays, use Dataset(name, matrix, labels)."
        )
    path = Path(os.path.expanduser(name))
    try:
        if not path.is_file():
            found = "a folder or a pipe, not a file" if path.exists() else "no such file"
            raise ValueError(f"There is {found}. Check the path.")
        yield path
    except OSError as error:
        raise ValueError(f"{path}: The file cannot be read ({error.strerror}).") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
