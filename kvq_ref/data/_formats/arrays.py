"""Pick the matrix, the labels and the names among the arrays of a binary file."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from kvq_ref.data._checks.columns import all_differ, find_column, is_text
from kvq_ref.data._checks.matrices import as_matrix, condensed_points, matrix_shape, mirrored
from kvq_ref.data._checks.names import as_text
from kvq_ref.data._contents import (
    LABEL_WORDS,
    NAME_WORDS,
    Column,
    Contents,
    Request,
    check_size,
    doubt,
)
from kvq_ref.data._labelling import CHOOSE, best_names, choose_labels, label_candidates
from kvq_ref.data._sources.archives import Variable

Variables = dict[str, Variable]

#: A variable such as feature_names or class_names does not name the points.
_OTHER_NAMES = ("feature", "class", "label", "target", "var", "col")


def array_contents(variables: Variables, request: Request) -> Contents:
    """Read the matrix, with the labels and names that lie beside it."""
    others = dict(variables)
    shape = (variable := others.pop(chosen := _matrix_name(variables, request))).shape
    if request.kind == "block" and len(shape) == 1:  # One object, unless one column will do.
        shape = (*shape, 1) if {1, *shape} & {*request.widths} == {1} else (1, *shape)
    is_condensed = matrix_shape(shape, request.kind, request.diagonal) != shape
    matrix = as_matrix(variable.read().reshape(shape), request.kind, request.diagonal)
    headings: list[str] = []
    for name, other in [] if request.is_square else list(others.items()):
        fits = _length(other) == len(matrix.T) and other.holds != "objects"
        if fits and (name.startswith("feature") or request.columns & set(_cells(other))):
            headings = _cells(others.pop(name))

    dropped = [
        find_column(each, headings, len(matrix.T)) for each in np.ravel(request.drop_columns)
    ]
    side, roles = [], dict(request.roles)
    for role, asked in request.roles.items():
        if asked in headings or str(asked).isdecimal():  # a column of the matrix itself
            dropped.append(index := find_column(str(roles.pop(role)), headings, len(matrix.T)))
            side.append(Column("", f"column {asked}", [*map(as_text, matrix[:, index])], role))
    side += _columns(others, roles, len(matrix))
    contents = Contents(
        mirrored(np.delete(matrix, dropped, axis=1) if dropped else matrix, request),
        [f"the {'condensed ' * is_condensed}array {chosen!r}"],
        headings=[text for index, text in enumerate(headings) if index not in dropped],
        side=side,
    )
    for c in best_names([c for c in side if not c.role and len(c.cells) == len(matrix)]):
        is_names = c.heading in NAME_WORDS or (is_text(c.cells) and all_differ(c.cells))
        if is_names and c.heading not in LABEL_WORDS and not contents.names:
            contents.names, c.role = c.cells, "names"
    contents.notes += [f"{c.role} in {c.place}" for c in side if c.role]
    if unused := {
        n: v for n, v in others.items() if repr(n) not in [c.place for c in side if c.role]
    }:
        contents.notes.append(f"left out {_listing(unused)}")
    return contents


def array_labels(variables: Variables, request: Request, count: int) -> list[Column]:
    """Read the lists of a label file. They may be longer than the `count` points, if named."""
    is_among = any(_length(variable) == count for variable in variables.values())
    columns = _columns(variables, request.roles, count if is_among else 0)
    if all(column.role != "labels" for column in columns):
        raise ValueError(f"Which are the labels? The file holds {_listing(variables)}. {CHOOSE}")
    return columns


def _columns(variables: Variables, roles: Mapping[str, Any], count: int) -> list[Column]:
    """Read each list of `count` entries, or of any length for 0, and give out the `roles`."""
    asked = {_asked_for(variables, str(n)): role for role, n in roles.items() if n is not None}
    columns = []
    for name, variable in variables.items():
        heading = {"c": "label", "y": "label"}.get(name.lower(), name.lower())
        heading = "name" if heading.endswith("names") else heading
        is_list = _length(variable) > 1 and (count in (0, _length(variable)) or heading == "label")
        is_needed = heading == "name" or ("labels" in roles and heading in LABEL_WORDS)
        if name in asked or (is_list and not (heading == "name" and name.startswith(_OTHER_NAMES))):
            try:
                columns.append(Column(heading, repr(name), _cells(variable), asked.get(name, "")))
            except ValueError as error:
                if name in asked or is_needed:
                    raise
                doubt(f"{name!r} was not read. {error}")
    if "labels" in roles:
        only = columns if len(variables) == 1 else []
        choose_labels(label_candidates(columns) or only, columns)
    return columns


def _matrix_name(variables: Variables, request: Request) -> str:
    if request.variable is not None:
        return _asked_for(variables, request.variable)
    if {"format", "shape", "data"} <= variables.keys():
        raise ValueError("This is a SciPy sparse file. Save matrix.toarray() with numpy.save.")
    shapes = {name: v.shape for name, v in variables.items() if v.holds in ("numbers", "objects")}
    matrices = [name for name, shape in shapes.items() if len(shape) == 2 and min(shape) > 1]
    fitting = [name for name in matrices if (len(set(shapes[name])) == 1) == request.is_square]
    size = max((prod(shape) for name, shape in shapes.items() if name not in matrices), default=0)
    longest = [name for name in shapes if name not in matrices and prod(shapes[name]) == size]
    # The longest list may be condensed distances, unless it has an entry for each row of a matrix.
    is_condensed = condensed_points((size,)) and all(size not in shapes[name] for name in matrices)
    candidates = fitting or (longest if is_condensed and request.is_square else matrices or longest)
    if len(candidates) == 1:
        return candidates[0]
    cure = "Choose with --variable (variable=)" if candidates else "Make it a variable of its own"
    raise ValueError(f"Which is the matrix? The file holds {_listing(variables)}. {cure}.")


def _asked_for(variables: Variables, name: str) -> str:
    if name not in variables or not variables[name].is_array:
        raise ValueError(f"There is no array {name!r}. The file holds {_listing(variables)}.")
    return name


def _length(variable: Variable) -> int:
    """Return the length of one row or column, and 0 for anything else."""
    size = prod(variable.shape)
    return size if variable.is_array and size in variable.shape else 0


def _cells(variable: Variable) -> list[str]:
    if not _length(variable):
        raise ValueError(f"The labels must form one row or one column, not {variable.shape}.")
    check_size(_length(variable))
    return [as_text(_unwrapped(item)) for item in variable.read().ravel().tolist()]


def _unwrapped(item: Any) -> Any:
    """Return what a cell of a MATLAB cell array holds; an empty one is blank."""
    while isinstance(item, np.ndarray) and item.size <= 1:
        item = item.item() if item.size else ""
    return item


def _listing(variables: Variables) -> str:
    sizes = {name: " x ".join(map(str, v.shape)) or 1 for name, v in variables.items()}
    return ", ".join(f"{n} ({sizes[n]}, {v.holds})" for n, v in variables.items()) or "nothing"
