"""NumPy's and MATLAB's files. Shapes are read first and arrays on demand. Nothing is unpickled."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.lib import format as npy
from scipy import sparse
from scipy.io import loadmat, whosmat
from scipy.io.matlab import varmats_from_mat

from kvq_ref.data import _matrices
from kvq_ref.data._cells import all_differ, as_text, is_text
from kvq_ref.data._contents import (
    LABEL_WORDS,
    Column,
    Contents,
    Request,
    array_contents,
    heads_names,
)
from kvq_ref.data._refusals import check_size, flag, refusal

_REFUSED = {
    b"\x89HDF": "an HDF5 file, but not one of MATLAB's",
    b"\x1f\x8b": "a gzip or R data file, which must be unpacked or exported",
    b"PAR1\x15": "a Parquet file",
    b"%%MatrixMarket": "a Matrix Market file",
    **{bytes([0x80, version]): "a pickle, which can run code" for version in range(2, 6)},
}
_MATLAB_NUMBERS = ("double", "single", "int", "uint", "logical", "sparse")
_OPAQUE = "string, table or category: convert it with cellstr or table2array"

#: A variable such as feature_names or class_names does not name the points.
_OTHER_NAMES = ("feature", "class", "label", "target", "var", "col")


class Variable(NamedTuple):
    """An array in a file. `holds` is "numbers", "text", "objects" or a type that cannot be read."""

    shape: tuple[int, ...]
    holds: str
    fetch: Callable[[], Any]

    @property
    def is_array(self) -> bool:
        return self.holds in ("numbers", "text", "objects")

    @property
    def length(self) -> int:
        """The length of one row or column, and 0 for anything else."""
        size = prod(self.shape)
        return size if self.is_array and size in self.shape else 0

    def cells(self) -> list[str]:
        if not self.length:
            raise ValueError(f"The labels must form one row or one column, not {self.shape}.")
        check_size(self.length)
        return [as_text(_unwrapped(item)) for item in self.read().ravel().tolist()]

    def read(self) -> Any:
        if self.holds == "objects":
            raise ValueError(
                "An array holds Python objects. Reading those means unpickling, which can run "
                "code. Save it as array.astype(float), or array.astype(str) for labels and names."
            )
        with damage_reported():
            array = self.fetch()
        return array.toarray() if sparse.issparse(array) else array


def variables(path: Path) -> dict[str, Variable] | None:
    """List the arrays in a binary file, or return None for any other. The first bytes decide."""
    with path.open("rb") as file:
        start = file.read(128)
    for what in (what for signature, what in _REFUSED.items() if start.startswith(signature)):
        raise ValueError(f"This is {what}. Save the matrix as CSV, .npy, .npz or .mat.")
    with damage_reported():
        if start.startswith(npy.MAGIC_PREFIX):
            return {path.stem: _npy_variable(path)}
        if start.startswith(b"PK\x03\x04"):
            members = [each for each in zipfile.Path(path).iterdir() if each.suffix == ".npy"]
            return {member.stem: _npy_variable(member) for member in members} or None
        if start.startswith(b"MATLAB 7."):
            nodes = h5py.File(path).items()  # It closes with the last of its nodes.
            return {name: _hdf5_variable(node) for name, node in nodes if name[0] != "#"}
        # Version 4 has no signature, and save -ascii also writes files that end in .mat.
        if start.startswith(b"MATLAB 5.0") or (path.suffix.lower() == ".mat" and b"\0" in start):
            return _mat_variables(path, not start.startswith(b"MATLAB"))
    return None


def archive_contents(variables: dict[str, Variable], request: Request) -> Contents:
    """Read the matrix, with the labels and names that lie beside it."""
    others = dict(variables)
    shape = (variable := others.pop(chosen := _matrix_name(variables, request))).shape
    if request.kind == "block" and len(shape) == 1:  # One object, unless one column will do.
        shape = (*shape, 1) if {1, *shape} & {*request.widths} == {1} else (1, *shape)
    is_condensed = _matrices.matrix_shape(shape, request.kind, request.diagonal) != shape
    matrix = _matrices.as_matrix(variable.read().reshape(shape), request.kind, request.diagonal)
    headings: list[str] = []
    for name, other in [] if request.is_square else list(others.items()):
        fits = other.length == len(matrix.T) and other.holds != "objects"
        if fits and (name.startswith("feature") or {*request.columns} & {*other.cells()}):
            headings = others.pop(name).cells()
    side = lists(others, request, len(matrix))
    note = f"the {'condensed ' * is_condensed}array {chosen!r}"
    contents = array_contents(matrix, headings, side, request, note)
    if request.is_square:
        _matrices.fill_triangle(contents.matrix)
        _matrices.fill_diagonal(contents.matrix, request.kind, request.diagonal)
    free = [c for c in side if not (c.role or c.holds_labels or c.heading.lower() in LABEL_WORDS)]
    named = [c for c in free if heads_names(c.heading) or c.heading.lower().endswith("names")]
    for column in named or [c for c in free if is_text(c.cells) and all_differ(c.cells)]:
        if not contents.names and len(column.cells) == len(matrix):
            contents.names, column.role = column.cells, "names"
    if unused := {n: v for n, v in others.items() if n not in [c.heading for c in side]}:
        contents.notes.append(f"left out {listing(unused)}")
    return contents


def lists(variables: dict[str, Variable], request: Request, count: int) -> list[Column]:
    """Read each variable that has `count` entries, or any number for 0, as a column."""
    asked, columns = [*map(str, request.roles.values())], []
    dropped = [name for name, role in request.marks if role == "dropped"]
    for name, variable in variables.items():
        is_labels = name.lower() in ("c", "y", "label", "labels", "class", "classes")
        is_list = variable.length > 1 and (count in (0, variable.length) or is_labels)
        if name in asked or (
            is_list and not (name.endswith("names") and name.startswith(_OTHER_NAMES))
        ):
            try:
                cells = [""] * variable.length if name in dropped else variable.cells()
            except ValueError as error:
                cure = f"Or leave it out with {flag('drop_columns', name)}."
                raise ValueError(f"{name!r} cannot be read. {error} {cure}") from None
            columns.append(Column(name, 0, cells, holds_labels=is_labels))
    return columns


def listing(variables: dict[str, Variable]) -> str:
    """Return the variables' names, shapes and types, for a message."""
    sizes = {name: " x ".join(map(str, v.shape)) or 1 for name, v in variables.items()}
    return ", ".join(f"{n} ({sizes[n]}, {v.holds})" for n, v in variables.items()) or "nothing"


def _matrix_name(variables: dict[str, Variable], request: Request) -> str:
    """Return the variable that was asked for, or else the only one whose shape suits the kind."""
    if (asked := request.variable) is not None:
        if asked not in variables or not variables[asked].is_array:
            raise ValueError(f"There is no array {asked!r}. The file holds {listing(variables)}.")
        return asked
    if {"format", "shape", "data"} <= variables.keys():
        raise ValueError(
            "This is a SciPy sparse file. If each entry that it leaves out is truly 0, save "
            "matrix.toarray() with numpy.save. Distances to near neighbours only will not do: "
            "compute those of all pairs."
        )
    shapes = {name: v.shape for name, v in variables.items() if v.holds in ("numbers", "objects")}
    matrices = [name for name, shape in shapes.items() if len(shape) == 2 and min(shape) > 1]
    fitting = [name for name in matrices if (len(set(shapes[name])) == 1) == request.is_square]
    size = max((prod(shape) for name, shape in shapes.items() if name not in matrices), default=0)
    longest = [name for name in shapes if name not in matrices and prod(shapes[name]) == size]
    # The longest list may be condensed distances, unless it has an entry for each row of a matrix.
    is_condensed = _matrices.condensed_points((size,)) and all(
        size not in shapes[name] for name in matrices
    )
    candidates = fitting or (longest if is_condensed and request.is_square else matrices or longest)
    if len(candidates) == 1:
        return candidates[0]
    question = f"Which is the matrix? The file holds {listing(variables)}."
    if not candidates:
        raise ValueError(f"{question} Make it a variable of its own.")
    raise refusal(question, {flag("variable", name): f"it is {name}" for name in candidates[:8]})


def _unwrapped(item: Any) -> Any:
    """Return what a cell of a MATLAB cell array holds; an empty one is blank."""
    while isinstance(item, np.ndarray) and item.size <= 1:
        item = item.item() if item.size else ""
    return item


@contextmanager
def damage_reported() -> Iterator[None]:
    """Turn whatever a library raises for a damaged file into one ValueError."""
    try:
        yield
    except Warning:  # Under `-W error`, a library's warning is raised. It is no sign of damage.
        raise
    except Exception as error:
        raise ValueError(f"The file is damaged, or no matrix ({error}). Save it again.") from None


def _npy_variable(path: Any) -> Variable:
    def fetch() -> Any:
        with path.open("rb") as file:
            return npy.read_array(file, allow_pickle=False)

    with path.open("rb") as file:
        is_first = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    holds = "numbers" if dtype.kind in "biufc" else "text" if dtype.kind in "US" else str(dtype)
    return Variable(shape, "objects" if dtype.hasobject else holds, fetch)


def _mat_variables(path: Path, is_version_4: bool) -> dict[str, Variable]:
    """List each variable alone: SciPy cannot list a string or a table, which it calls "None"."""
    found = {}
    with path.open("rb") as file:
        for name, part in [("", file)] if is_version_4 else varmats_from_mat(file):
            if name == "None":
                found["a variable"] = Variable((), _OPAQUE, list)
            for each, shape, matlab_class in [] if name == "None" else whosmat(part):
                found[each] = Variable(shape, _holds(matlab_class), partial(_read_mat, path, each))
    return {name: variable for name, variable in found.items() if not name.startswith("__")}


def _holds(matlab_class: str) -> str:
    other = "text" if matlab_class in ("char", "cell") else matlab_class
    return "numbers" if matlab_class.startswith(_MATLAB_NUMBERS) else other


def _read_mat(path: Path, name: str) -> Any:
    return loadmat(str(path), appendmat=False, variable_names=[name], spmatrix=False)[name]


def _hdf5_variable(node: Any) -> Variable:
    """Read a variable of MATLAB v7.3, which is transposed, and holds letters as their codes."""
    matlab_class = np.asarray(node.attrs.get("MATLAB_class", "unknown")).astype(str).item()
    is_char = matlab_class == "char"
    shape = (0,) if "MATLAB_empty" in node.attrs else getattr(node, "shape", ())[::-1]
    if "MATLAB_sparse" in node.attrs:
        shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)

    def fetch() -> Any:
        if "MATLAB_sparse" in node.attrs:
            parts = (np.array(node.get(part, [])) for part in ("data", "ir", "jc"))
            return sparse.csc_array(tuple(parts), shape)  # An all-zero one has only "jc".
        array: Any = node[()].T if all(shape) else np.empty(0)
        if matlab_class == "cell":
            return np.frompyfunc(lambda cell: _hdf5_variable(node.file[cell]).fetch(), 1, 1)(array)
        return np.array(["".join(map(chr, row)) for row in array]) if is_char else array

    return Variable(shape[:1] if is_char else shape, _holds(matlab_class), fetch)
