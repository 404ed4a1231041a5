"""Pick the matrix, the labels and the names among the arrays of a binary file."""

from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from kvq_ref.data._checks.limits import check_size
from kvq_ref.data._checks.matrices import as_numbers
from kvq_ref.data._checks.names import as_text
from kvq_ref.data._contents import (
    LABEL_COLUMN_OPTION,
    LABEL_WORDS,
    NAME_WORDS,
    Contents,
    Labelling,
    Request,
)
from kvq_ref.data._formats.triangles import mirror_if_triangle
from kvq_ref.data._sources.archives import Variable

Variables = dict[str, Variable]

_READABLE = ("numbers", "text", "Python objects")  # the last is refused with its own message


def binary_contents(variables: Variables, request: Request) -> Contents:
    """Read the matrix, with the labels and names that lie beside it."""
    chosen = _matrix_name(variables, request)
    check_size(variables[chosen].shape)
    matrix = as_numbers(variables[chosen].read())
    others = {name: variable for name, variable in variables.items() if name != chosen}
    column, labels = request.label_column, None
    if matrix.ndim != 2:
        return Contents(matrix)
    if column is not None and column not in others and column.isdecimal():
        if not 1 <= int(column) <= matrix.shape[1]:
            raise ValueError(
                f"There is no column {column}; they count from 1 to {matrix.shape[1]}."
            )
        labels = matrix[:, int(column) - 1].tolist()
        matrix = np.delete(matrix, int(column) - 1, axis=1)
    elif request.needs_labels and (label_name := _label_name(others, column, len(matrix))):
        labels = _read_list(others.pop(label_name))
    elif request.needs_labels and others:
        raise ValueError(
            f"No variable is a plain list of {len(matrix)} labels. The file holds "
            f"{_listing(variables)}. Add one, or use --labels FILE (labels=)."
        )
    if request.kind != "vectors":
        mirror_if_triangle(matrix, request.kind)
    return Contents(matrix, labels, _names(others, len(matrix)))


def binary_labelling(variables: Variables, column: str | None, count: int | None) -> Labelling:
    """Read the labels, with the names that lie beside them."""
    chosen = _label_name(variables, column, count)
    if chosen is None:
        raise ValueError(
            f"No array is one row or column of labels. The file holds {_listing(variables)}."
        )
    labels = _read_list(variables[chosen])
    others = {name: variable for name, variable in variables.items() if name != chosen}
    return Labelling(labels, _names(others, len(labels)))


def _matrix_name(variables: Variables, request: Request) -> str:
    if request.variable is not None:
        return _asked_for(variables, request.variable)
    if len(variables) == 1 and next(iter(variables.values())).holds in _READABLE:
        return next(iter(variables))
    matrices = [
        name
        for name, (shape, holds, _) in variables.items()
        if holds in ("numbers", "Python objects") and len(shape) == 2 and min(shape) > 1
    ]
    is_square = {name: len(set(variables[name].shape)) == 1 for name in matrices}
    fitting = [name for name in matrices if is_square[name] != (request.kind == "vectors")]
    candidates = fitting or matrices
    if len(candidates) == 1:
        return candidates[0]
    cure = (
        "Choose the matrix with --variable (variable=)."
        if candidates
        else "None is a matrix of numbers; save that as a variable of its own."
    )
    raise ValueError(f"The file holds {_listing(variables)}. {cure}")


def _label_name(variables: Variables, asked: str | None, count: int | None) -> str | None:
    if asked is not None:
        return _asked_for(variables, asked)
    lists = [name for name, variable in variables.items() if _is_list(variable)]
    named = [name for name in lists if name.lower() in LABEL_WORDS | {"c", "y"}]
    unnamed = [name for name in lists if name.lower() not in NAME_WORDS]
    fitting = [name for name in named + unnamed if prod(variables[name].shape) == count]
    candidates = [name for name in named if name in fitting] or named or fitting
    if not candidates and (len(variables) == 1 or count is None):
        candidates = unnamed
    if len(candidates) > 1:
        raise ValueError(
            f"The labels could be any of {', '.join(candidates)}. "
            f"Choose the variable with {LABEL_COLUMN_OPTION}."
        )
    return candidates[0] if candidates else None


def _names(variables: Variables, count: int) -> list[str] | None:
    for name, variable in variables.items():
        is_named = name.lower() in NAME_WORDS - {"index", "row"} or name.lower().endswith("names")
        is_of_points = not name.lower().startswith(("feature", "class", "label", "target", "var"))
        if is_named and is_of_points and _is_list(variable) and prod(variable.shape) == count:
            return [as_text(item) for item in _read_list(variable)]
    return None


def _asked_for(variables: Variables, name: str) -> str:
    if name not in variables or variables[name].holds not in _READABLE:
        raise ValueError(f"There is no array {name!r}. The file holds {_listing(variables)}.")
    return name


def _is_list(variable: Variable) -> bool:
    return variable.holds in _READABLE and 1 < prod(variable.shape) == max(variable.shape)


def _read_list(variable: Variable) -> list[Any]:
    if not _is_list(variable):
        raise ValueError(
            f"The labels must form one row or one column, but their shape is {variable.shape}."
        )
    check_size((prod(variable.shape),))
    array = variable.read()
    items = (array.toarray() if sparse.issparse(array) else array).ravel().tolist()
    return [_unwrapped(item) for item in items]


def _unwrapped(item: Any) -> Any:
    """Return what a cell of a MATLAB cell array holds; an empty one is blank."""
    while isinstance(item, np.ndarray) and item.size <= 1:
        item = item.item() if item.size else ""
    return item


def _listing(variables: Variables) -> str:
    described = (
        f"{name} ({' x '.join(map(str, shape)) or 1}, {holds})"
        for name, (shape, holds, _) in variables.items()
    )
    return ", ".join(described) or "nothing"
