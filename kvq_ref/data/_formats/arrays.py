"""Pick the matrix, the labels and the names among the arrays of a binary file."""

from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from kvq_ref.data._checks.cells import all_differ, are_codes, is_text
from kvq_ref.data._checks.limits import check_size
from kvq_ref.data._checks.matrices import as_matrix, condensed_points, matrix_shape
from kvq_ref.data._checks.names import as_text, find_column
from kvq_ref.data._contents import (
    LABEL_COLUMN_OPTION,
    LABEL_WORDS,
    NAME_WORDS,
    Contents,
    Labelling,
    Request,
    doubt,
)
from kvq_ref.data._formats.triangles import mirror_if_triangle
from kvq_ref.data._sources.archives import Variable

Variables = dict[str, Variable]

_READABLE = ("numbers", "text", "Python objects")  # the last is refused with its own message
_NOT_OF_POINTS = ("feature", "class", "label", "target", "var", "index")


def array_contents(variables: Variables, request: Request) -> Contents:
    """Read the matrix, with the labels and names that lie beside it."""
    others = dict(variables)
    shape, _, read = others.pop(chosen := _matrix_name(variables, request))
    if is_flat := request.kind == "block" and len(shape) == 1:
        shape = (
            (1, *shape) if shape[0] in request.widths or 1 not in request.widths else (*shape, 1)
        )
    is_condensed = matrix_shape(shape, request.kind, request.diagonal) != shape
    matrix = as_matrix(read().reshape(shape) if is_flat else read(), request.kind, request.diagonal)
    contents = Contents(matrix, [f"the {'condensed ' * is_condensed}array {chosen!r}"])

    for place, names in _keys(others, matrix.shape[1], of_points=False).items():
        if not request.is_square and (request.columns & set(names) or "'feature" in place):
            contents.columns, others = names, {n: v for n, v in others.items() if repr(n) != place}
    side = [find_column(c, contents.columns or [], len(matrix.T)) for c in request.drop_columns]
    asked = None if request.label_column is None else str(request.label_column)
    if asked is not None and asked not in others and asked.isdecimal():
        side.append(find_column(asked, [], matrix.shape[1]))
        contents.labels = matrix[:, side[-1]].tolist()
        contents.account.append(f"labels in column {asked}")
    elif request.needs_labels and (label_name := _label_name(others, asked, len(matrix))):
        contents.labels = _read_list(others.pop(label_name))
        contents.account.append(f"labels in {label_name!r}")
    elif request.needs_labels and others:
        raise ValueError(
            f"No variable is a plain list of {len(matrix)} labels. The file holds "
            f"{_listing(variables)}. Add one, or use --labels FILE (labels=)."
        )
    if side:
        contents.matrix = np.delete(matrix, side, axis=1)
        contents.columns = np.delete(contents.columns, side).tolist() if contents.columns else None
    mirror_if_triangle(contents.matrix, request)
    for place, names in _keys(others, len(matrix)).items():
        if contents.names is None and (_says_names(place[1:-1]) or is_text(names)):
            contents.names = names
            contents.account.append(f"names in {place}")
    return contents


def array_labelling(variables: Variables, column: str | None, count: int | None) -> Labelling:
    """Read the labels, with the names that lie beside them."""
    chosen = _label_name(variables, column, count) or _label_name(variables, None, None)
    if chosen is None:
        raise ValueError(
            f"No array is one row or column of labels. The file holds {_listing(variables)}."
        )
    others = dict(variables)
    labels = _read_list(others.pop(chosen))
    return Labelling(labels, repr(chosen), _keys(others, len(labels)))


def _matrix_name(variables: Variables, request: Request) -> str:
    if request.variable is not None:
        return _asked_for(variables, request.variable)
    if len(variables) == 1 and next(iter(variables.values())).holds in _READABLE:
        return next(iter(variables))
    shapes = {n: v.shape for n, v in variables.items() if v.holds in ("numbers", "Python objects")}
    matrices = [name for name, shape in shapes.items() if len(shape) == 2 and min(shape) > 1]
    fitting = [name for name in matrices if (len(set(shapes[name])) == 1) == request.is_square]
    longest = max((prod(shapes[name]) for name in shapes if name not in matrices), default=0)
    flat = [name for name in shapes if name not in matrices and prod(shapes[name]) == longest]
    condensed = [name for name in flat if request.is_square and condensed_points(shapes[name])]
    if request.kind == "block":
        candidates = matrices or flat
    else:  # Beside a matrix with a row for each entry, a list is one of labels.
        condensed = [] if any(longest in shapes[name] for name in matrices) else condensed
        candidates = fitting or condensed or matrices
    if len(candidates) == 1:
        return candidates[0]
    cure = "None is a matrix of numbers; save that as a variable of its own."
    cure = "Choose the matrix with --variable (variable=)." if candidates else cure
    raise ValueError(f"The file holds {_listing(variables)}. {cure}")


def _label_name(variables: Variables, asked: str | None, count: int | None) -> str | None:
    if asked is not None:
        return _asked_for(variables, asked)
    lists = [n for n, v in variables.items() if _is_list(v) and n.lower() not in NAME_WORDS]
    named = [name for name in lists if name.lower() in LABEL_WORDS | {"c", "y"}]
    fitting = [name for name in lists if count in (None, prod(variables[name].shape))]
    candidates = [name for name in named if name in fitting] or named or fitting
    if len(candidates) > 1:
        candidates = [n for n in candidates if not all_differ(_texts(variables[n]))] or candidates
    if len(candidates) > 1:
        raise ValueError(
            f"The labels could be any of {', '.join(candidates)}. "
            f"Choose the variable with {LABEL_COLUMN_OPTION}."
        )
    return candidates[0] if candidates else None


def _keys(variables: Variables, count: int, of_points: bool = True) -> dict[str, list[str]]:
    """Return each list that could name `count` things, and first those called names."""
    found = {}
    for name in sorted(variables, key=_says_names, reverse=True):
        shape, holds, _ = variables[name]
        if holds not in _READABLE or not prod(shape) == max(shape, default=0) == count:
            continue
        if of_points and name.lower().startswith(_NOT_OF_POINTS):
            continue
        if holds == "Python objects" and not (of_points and _says_names(name)):
            if of_points and not found:
                doubt(f"{name!r} is pickled, and was not read. Save names as array.astype(str).")
        elif (texts := _texts(variables[name])) and (
            _says_names(name) or (all_differ(texts) and are_codes(texts))
        ):
            found[repr(name)] = texts
    return found


def _says_names(name: str) -> bool:
    return name.lower() in NAME_WORDS - {"row"} or name.lower().endswith("names")


def _asked_for(variables: Variables, name: str) -> str:
    if name not in variables or variables[name].holds not in _READABLE:
        raise ValueError(f"There is no array {name!r}. The file holds {_listing(variables)}.")
    return name


def _is_list(variable: Variable) -> bool:
    return variable.holds in _READABLE and 1 < prod(variable.shape) == max(variable.shape)


def _texts(variable: Variable) -> list[str]:
    return [as_text(item) for item in _read_list(variable)]


def _read_list(variable: Variable) -> list[Any]:
    if prod(variable.shape) != max(variable.shape, default=0):
        raise ValueError(
            f"The labels must form one row or one column, but their shape is {variable.shape}."
        )
    check_size(prod(variable.shape))
    array = variable.read()
    items = (array.toarray() if sparse.issparse(array) else array).ravel().tolist()
    return [_unwrapped(item) for item in items]


def _unwrapped(item: Any) -> Any:
    """Return what a cell of a MATLAB cell array holds; an empty one is blank."""
    while isinstance(item, np.ndarray) and item.size <= 1:
        item = item.item() if item.size else ""
    return item


def _listing(variables: Variables) -> str:
    sizes = {name: " x ".join(map(str, v.shape)) or 1 for name, v in variables.items()}
    return ", ".join(f"{n} ({sizes[n]}, {v.holds})" for n, v in variables.items()) or "nothing"
