"""Open .npy, .npz and .mat files: shapes first, and arrays only on demand. Nothing is unpickled."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import h5py
import numpy as np
from numpy.lib import format as npy
from scipy import sparse
from scipy.io import loadmat, whosmat
from scipy.io.matlab import varmats_from_mat

_REFUSED = {
    b"\x89HDF": "an HDF5 file, but not one of MATLAB's",
    b"\x1f\x8b": "a gzip or R data file, which must be unpacked or exported",
    b"PAR1\x15": "a Parquet file",
    b"%%MatrixMarket": "a Matrix Market file",
    **{bytes([0x80, version]): "a pickle, which can run code" for version in range(2, 6)},
}
_MATLAB_NUMBERS = ("double", "single", "int", "uint", "logical", "sparse")


class Variable(NamedTuple):
    """An array in a file. `holds` is "numbers", "text", "objects" or a type that cannot be read."""

    shape: tuple[int, ...]
    holds: str
    fetch: Callable[[], Any]

    @property
    def is_array(self) -> bool:
        return self.holds in ("numbers", "text", "objects")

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
            with path.open("rb") as file:
                listed = [entry for entry in _mat_entries(file) if not entry[0].startswith("__")]
            return {n: Variable(s, _holds(c), partial(_read_mat, path, n)) for n, s, c in listed}
    return None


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


def _mat_entries(file: IO[bytes], name: str = "") -> list[tuple[str, tuple[int, ...], str]]:
    try:
        return whosmat(file)
    except TypeError:  # SciPy cannot list a string, table or category, but can step over it.
        if name:
            return [(name, (), "string, table or category: convert it with cellstr or table2array")]
        return [_mat_entries(part, known)[0] for known, part in varmats_from_mat(file)]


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
