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

_EXPORT = "Save the matrix as CSV, .npy, .npz or .mat."
_REFUSED = {
    b"\x89HDF": f"This is an HDF5 file, but not one of MATLAB's. {_EXPORT}",
    b"\x1f\x8b": f"This is a gzip or R data file. Unpack it, or export it. {_EXPORT}",
    b"PAR1\x15": f"This is a Parquet file, which cannot be read. {_EXPORT}",
    b"%%MatrixMarket": f"This is a Matrix Market file, which cannot be read. {_EXPORT}",
    **{
        bytes([0x80, protocol]): f"This is a pickle. Reading one can run code. {_EXPORT}"
        for protocol in range(2, 6)
    },
}
_MATLAB_NUMBERS = ("double", "single", "int", "uint", "logical", "sparse")


class Variable(NamedTuple):
    """An array in a file. `holds` is "numbers", "text", or a type that cannot be read."""

    shape: tuple[int, ...]
    holds: str
    read: Callable[[], Any]


def variables(path: Path) -> dict[str, Variable] | None:
    """List the arrays in a binary file, or return None for any other. The first bytes decide."""
    with path.open("rb") as file:
        start = file.read(128)
    for signature, message in _REFUSED.items():
        if start.startswith(signature):
            raise ValueError(message)
    if start.startswith(npy.MAGIC_PREFIX):
        with damage_reported(), path.open("rb") as file:
            return {path.stem: _npy_variable(file, partial(_read_npy, path))}
    if start.startswith(b"PK\x03\x04"):
        return _npz_variables(path)
    if start.startswith(b"MATLAB 7.3"):
        return _hdf5_variables(path)
    # Version 4 has no signature, and save -ascii also writes files that end in .mat.
    if start.startswith(b"MATLAB 5.0") or (path.suffix.lower() == ".mat" and b"\0" in start):
        return _mat_variables(path)
    return None


@contextmanager
def damage_reported() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The libraries raise a dozen types for a damaged file.
        raise ValueError(
            f"The file is damaged, or holds something other than plain arrays ({error}). "
            "Save it again."
        ) from None


def _npy_variable(file: IO[bytes], read: Callable[[], Any]) -> Variable:
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        return Variable(shape, "Python objects", _refuse_pickle)
    holds = "numbers" if dtype.kind in "biufc" else "text" if dtype.kind in "US" else str(dtype)
    return Variable(shape, holds, read)


def _refuse_pickle() -> None:
    raise ValueError(
        "An array holds Python objects. Reading those means unpickling, which can run code. "
        "Save it as array.astype(float), or array.astype(str) for labels and names."
    )


def _read_npy(path: Path) -> Any:
    with damage_reported():
        return np.load(path, allow_pickle=False)


def _npz_variables(path: Path) -> dict[str, Variable] | None:
    found = {}
    with damage_reported(), zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    found[member[:-4]] = _npy_variable(file, partial(_read_npz, path, member))
    if {"format", "shape", "data"} <= found.keys():
        raise ValueError("This is a SciPy sparse file. Save matrix.toarray() with numpy.save.")
    return found or None


def _read_npz(path: Path, member: str) -> Any:
    with damage_reported(), np.load(path, allow_pickle=False) as archive:
        return archive[member]


def _mat_variables(path: Path) -> dict[str, Variable]:
    with damage_reported(), path.open("rb") as file:
        try:
            listed = whosmat(file)
        except TypeError:  # SciPy cannot list a string, table or category, but can step over it.
            listed = [_mat_entry(name, part) for name, part in varmats_from_mat(file)]
    return {
        name: Variable(shape, _mat_holds(matlab_class), partial(_read_mat, path, name))
        for name, shape, matlab_class in listed
        if not name.startswith("__")  # MATLAB's own workspace
    }


def _mat_entry(name: str, part: IO[bytes]) -> tuple[str, tuple[int, ...], str]:
    try:
        return whosmat(part)[0]
    except TypeError:
        known = "an object" if name == "None" else name  # SciPy before 1.18 finds no name for these
        return known, (), "string, table or category: convert it with cellstr or table2array"


def _mat_holds(matlab_class: str) -> str:
    if matlab_class in ("char", "cell"):
        return "text"
    return "numbers" if matlab_class.startswith(_MATLAB_NUMBERS) else matlab_class


def _read_mat(path: Path, name: str) -> Any:
    with damage_reported(), path.open("rb") as file:
        return loadmat(file, variable_names=[name], spmatrix=False)[name]


def _hdf5_variables(path: Path) -> dict[str, Variable]:
    with damage_reported(), h5py.File(path) as file:
        return {
            name: Variable(*_hdf5_entry(node), partial(_read_hdf5, path, name))
            for name, node in file.items()
            if not name.startswith("#")  # what cells and objects refer to
        }


def _hdf5_entry(node: Any) -> tuple[tuple[int, ...], str]:
    """Return the shape and type. MATLAB v7.3 stores transposes, and a letter in each column."""
    matlab_class = np.asarray(node.attrs.get("MATLAB_class", "unknown")).astype(str).item()
    if "MATLAB_sparse" in node.attrs:
        return (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1), "numbers"
    shape = () if "MATLAB_empty" in node.attrs else getattr(node, "shape", ())[::-1]
    return shape[:1] if matlab_class == "char" else shape, _mat_holds(matlab_class)


def _read_hdf5(path: Path, name: str) -> Any:
    with damage_reported(), h5py.File(path) as file:
        return _hdf5_array(file[name])


def _hdf5_array(node: Any) -> Any:
    shape, holds = _hdf5_entry(node)
    if "MATLAB_sparse" in node.attrs:
        return sparse.csc_array(tuple(node[part][()] for part in ("data", "ir", "jc")), shape)
    array = node[()].T if shape else np.empty(0)
    if array.dtype == object:
        return np.frompyfunc(lambda cell: _hdf5_array(node.file[cell]), 1, 1)(array)
    if holds == "text":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
    return array
