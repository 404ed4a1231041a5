"""Pick the matrix, the labels and the names among the arrays of a binary file."""

from math import prod
from typing import Any

import numpy as np

from kvq_ref.data._checks.columns import all_differ, are_codes, find_column, is_text
from kvq_ref.data._checks.labels import Labelling
from kvq_ref.data._checks.matrices import as_matrix, condensed_points, matrix_shape
from kvq_ref.data._checks.names import as_text
from kvq_ref.data._contents import LABEL_WORDS, NAME_WORDS, Contents, Request, check_size, doubt
from kvq_ref.data._formats.triangles import mirrored
from kvq_ref.data._sources.archives import Variable

Variables = dict[str, Variable]

_READABLE = ("numbers", "text", "objects")  # the last is refused with its own message


def array_contents(variables: Variables, request: Request) -> Contents:
    """Read the matrix, with the labels and names that lie beside it."""
    others = dict(variables)
    shape = (variable := others.pop(chosen := _matrix_name(variables, request))).shape
    if request.kind == "block" and len(shape) == 1:  # One object, unless one column will do.
        shape = (*shape, 1) if {1, *shape} & {*request.widths} == {1} else (1, *shape)
    is_condensed = matrix_shape(shape, request.kind, request.diagonal) != shape
    matrix = as_matrix(variable.read().reshape(shape), request.kind, request.diagonal)
    contents = Contents(matrix, [f"the {'condensed ' * is_condensed}array {chosen!r}"])
    for name, texts in {} if request.is_square else _keys(others, len(matrix.T), False).items():
        if request.columns & set(texts) or name.startswith("feature"):
            contents.columns, _ = texts, others.pop(name)

    dropped = np.ravel(request.drop_columns)
    side = [find_column(column, contents.columns or [], len(matrix.T)) for column in dropped]
    asked = None if request.label_column is None else str(request.label_column)
    if asked is not None and asked not in others and asked.isdecimal():
        side.append(find_column(asked, [], len(matrix.T)))
        contents.labels = matrix[:, side[-1]].tolist()
        contents.account.append(f"labels in column {asked}")
    elif request.needs_labels and others:
        contents.labels = _read_list(others.pop(name := _label_name(others, asked, len(matrix))))
        contents.account.append(f"labels in {name!r}")
    contents.matrix = mirrored(np.delete(matrix, side, axis=1) if side else matrix, request)
    contents.columns = [text for i, text in enumerate(contents.columns or []) if i not in side]
    for name, texts in _keys(others, len(matrix)).items():
        if contents.names is None and (_says_names(name) or is_text(texts)):
            contents.names = texts
            contents.account.append(f"names in {name!r}")
    return contents


def array_labelling(variables: Variables, column: str | None, count: int | None) -> Labelling:
    """Read the labels, with the names that lie beside them. There may be more than `count`."""
    is_among = any(prod(variable.shape) == count for variable in variables.values())
    others, chosen = dict(variables), _label_name(variables, column, count if is_among else None)
    labels = _read_list(others.pop(chosen))
    keys = {repr(name): texts for name, texts in _keys(others, len(labels)).items()}
    return Labelling(labels, repr(chosen), keys)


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
    # Beside a matrix with a row for each of its entries, a list is one of labels.
    is_condensed = condensed_points((size,)) and all(size not in shapes[name] for name in matrices)
    candidates = fitting or (longest if is_condensed and request.is_square else matrices or longest)
    if len(candidates) == 1:
        return candidates[0]
    cure = "Choose with --variable (variable=)" if candidates else "Make it a variable of its own"
    raise ValueError(f"Which is the matrix? The file holds {_listing(variables)}. {cure}.")


def _label_name(variables: Variables, asked: str | None, count: int | None) -> str:
    if asked is not None:
        return _asked_for(variables, asked)
    lists = [name for name, v in variables.items() if _length(v) > 1 and not _says_names(name)]
    named = [name for name in lists if name.lower() in LABEL_WORDS | {"c", "y"}]
    fitting = [name for name in lists if count in (None, _length(variables[name]))]
    candidates = [name for name in named if name in fitting] or named or fitting
    candidates = [n for n in candidates if not all_differ(_texts(variables[n]))] or candidates
    if len(candidates) == 1:
        return candidates[0]
    cure = f"Choose among {', '.join(candidates)} with --label-column (label_column=)"
    raise ValueError(
        f"Which variable is the plain list of {count or 'the'} labels? The file holds "
        f"{_listing(variables)}. {cure if candidates else 'Add one, or use --labels (labels=)'}."
    )


def _keys(variables: Variables, count: int, of_points: bool = True) -> dict[str, list[str]]:
    """Return each list that could name `count` things, and first those that are called names."""
    found: dict[str, list[str]] = {}
    others = ("feature", "class", "label", "target", "var", "index", "row") if of_points else ()
    for name in sorted(variables, key=_says_names, reverse=True):
        if _length(variables[name]) != count or name.lower().startswith(others):
            continue
        if variables[name].holds != "objects" or (of_points and _says_names(name)):
            texts = _texts(variables[name])
            if _says_names(name) or (all_differ(texts) and are_codes(texts)):
                found[name] = texts
        elif of_points and not found:
            doubt(f"{name!r} is pickled, and was not read. Save names as array.astype(str).")
    return found


def _says_names(name: str) -> bool:
    return name.lower() in NAME_WORDS or name.lower().endswith("names")


def _asked_for(variables: Variables, name: str) -> str:
    if name not in variables or variables[name].holds not in _READABLE:
        raise ValueError(f"There is no array {name!r}. The file holds {_listing(variables)}.")
    return name


def _length(variable: Variable) -> int:
    """Return the length of one row or column, and 0 for anything else."""
    size = prod(variable.shape)
    return size if variable.holds in _READABLE and size in variable.shape else 0


def _texts(variable: Variable) -> list[str]:
    return [as_text(item) for item in _read_list(variable)]


def _read_list(variable: Variable) -> list[Any]:
    if not _length(variable):
        raise ValueError(f"The labels must form one row or one column, not {variable.shape}.")
    check_size(_length(variable))
    return [_unwrapped(item) for item in variable.read().ravel().tolist()]


def _unwrapped(item: Any) -> Any:
    """Return what a cell of a MATLAB cell array holds; an empty one is blank."""
    while isinstance(item, np.ndarray) and item.size <= 1:
        item = item.item() if item.size else ""
    return item


def _listing(variables: Variables) -> str:
    sizes = {name: " x ".join(map(str, v.shape)) or 1 for name, v in variables.items()}
    return ", ".join(f"{n} ({sizes[n]}, {v.holds})" for n, v in variables.items()) or "nothing"
