"""Read a matrix, its labels, or both."""

from collections.abc import Sequence
from typing import Any

from kvq_ref._util.types import Labels, Matrix
from kvq_ref._util.validation import check_choice
from kvq_ref.data._checks.matrices import KINDS, check_matrix, doubt_features, summary_rows
from kvq_ref.data._contents import Request
from kvq_ref.data._dataset import Dataset, check_labels
from kvq_ref.data._labelling import filled, in_test_part, plausible_labels
from kvq_ref.data._reading import FilePath, opened, read_files, read_label_file, reading_line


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
    encoding: str | None = None,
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
    variable, label_column, header, row_names, drop_columns, diagonal, decimal, encoding : optional
        What settles a doubt about the file. :doc:`/matrices` explains each, and the formats.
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
    check_choice("kind", kind, KINDS)
    roles = {"labels": label_column, "groups": group_column, "split": split_column}
    options = variable, header, row_names, drop_columns, diagonal, decimal, encoding
    contents = read_files(path, labels, Request(kind, roles, *options))
    readers = {"labels": plausible_labels, "groups": filled, "split": in_test_part}
    with opened(labels or path):
        found: Any = {c.role: readers[c.role](c) for c in contents.side if c.role in readers}
        if any(column is not None and role not in found for role, column in roles.items()):
            raise ValueError("This format has no columns to name. Use a label file (--labels).")
    if not require_labels and len(set(found.get("labels", ()))) == 1:
        del found["labels"]
    with opened(path) as file:
        if require_labels and "labels" not in found:
            check_matrix(contents.matrix, kind)  # If it is wrong, that may be why.
            raise ValueError(
                "No labels were found. Give them in a second file with --labels FILE (labels=), "
                "or say where they are in this one with --label-column (label_column=). The file "
                f"was read as {'; '.join(contents.notes)}."
            )
        data = Dataset(
            file.stem,
            contents.matrix,
            found.get("labels"),
            kind,
            names=tuple(contents.names) if contents.has_names else None,
            feature_names=tuple(contents.headings) or None if kind == "vectors" else None,
            reading=reading_line(file, contents, kind),
            groups=found.get("groups"),
            is_test=found.get("split"),
        )
    if kind == "vectors":
        doubt_features(data.matrix, data.feature_names, data.labels)
        summary_rows(data.matrix, contents.names, "If it is no point, delete it.")
    return data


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
    roles = {} if label_column is None else {"labels": label_column}
    contents = read_files(path, None, Request(kind, roles, variable, **options))
    with opened(path):
        return check_matrix(contents.matrix, kind)


def read_labels(
    path: FilePath, *, label_column: str | int | None = None, encoding: str | None = None
) -> Labels:
    """Return the labels of a label file, in the file's order. :func:`load` matches by name."""
    with opened(path) as file:
        columns, _ = read_label_file(file, Request("", {"labels": label_column}, encoding=encoding))
        return check_labels(next(plausible_labels(c) for c in columns if c.role == "labels"))
