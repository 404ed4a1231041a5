"""Checks of the user's input. Each error names the cause and the cure."""

from collections.abc import Collection
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import get_tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from kvq_ref._util.arrays import EPS32, Array, Matrix, asymmetry, largest_entry, rounding


def count(name: str, value: Any, minimum: int = 1) -> int:
    """Return a whole number, Python's or NumPy's, that is at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def positive(name: str, value: Any, *, or_zero: bool = False, at_most: float = inf) -> float:
    """Return a finite number above zero or, with `or_zero`, not below it."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)
    if not is_number or value < 0 or (value == 0 and not or_zero):
        wanted = "of at least 0" if or_zero else "above 0"
        raise ValueError(f"{name} must be a finite number {wanted}, not {value!r}.")
    if value > at_most:
        raise ValueError(f"{name} must be at most {at_most:g}, not {value!r}.")
    return float(value)


def choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a value that is not among `choices`."""
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def function(name: str, value: Any, of: str) -> None:
    """Refuse a value that cannot be called. `of` describes the arguments that it will get."""
    if not callable(value):
        raise ValueError(f"{name} must be a function of {of}, not {value!r}.")


def finite(name: str, values: ArrayLike) -> Array:
    """Return `values` as float64, or say where the first NaN or infinity is."""
    if np.iscomplexobj(values):
        raise ValueError(f"{name} holds complex numbers; pass real ones.")
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a dense array of numbers ({error}).") from None
    if not np.isfinite(array).all():
        index = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        cause = "NaN" if np.isnan(array[index]) else "infinity"
        raise ValueError(
            f"{name} holds {cause} at index {index}; every entry must be finite. "
            "Fill it in, or drop that point."
        )
    return array


def shaped(name: str, values: ArrayLike, shape: tuple[int, ...], holds: str) -> np.ndarray:
    """Return an array of this shape, in any dtype. `holds` says what belongs into it."""
    if (array := np.asarray(values)).shape != shape:
        raise ValueError(f"{name} must hold {holds}, but its shape is {array.shape}.")
    return array


def rows(name: str, values: ArrayLike, width: int | None = None) -> Matrix:
    """Return a finite float64 matrix with at least one row, and `width` columns if given."""
    matrix = finite(name, values)
    if matrix.ndim != 2 or not matrix.size or width not in (None, matrix.shape[1]):
        columns = "" if width is None else f" of {width} columns"
        raise ValueError(f"{name} must be a matrix{columns}, but the shape is {matrix.shape}.")
    return matrix


def square(name: str, values: ArrayLike) -> Matrix:
    """Return a finite, square float64 matrix."""
    matrix = finite(name, values)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        cure = " If it comes from pdist, pass scipy.spatial.distance.squareform(D)."
        raise ValueError(
            f"{name} must be a square matrix, with a row and a column for each point, "
            f"but its shape is {matrix.shape}.{cure * (matrix.ndim == 1)}"
        )
    return matrix


def table(name: str, values: Any, estimator: Any = None) -> Matrix:
    """Return a finite float64 matrix, and refuse anything else in scikit-learn's words."""
    is_plain = type(values) is np.ndarray and values.dtype == float and values.ndim == 2
    if not (is_plain and values.size):  # This call would take a third of one row's prediction.
        values = check_array(values, dtype=np.float64, ensure_all_finite=False, estimator=estimator)
    return finite(name, values)


def input_of(estimator: Any, X: ArrayLike, first: bool = False) -> Matrix:
    """Return X as a finite float64 matrix. Record its columns if `first`, or else check them."""
    if not (first or hasattr(estimator, "n_features_in_")):
        check_is_fitted(estimator)
    array = table("X", X, estimator)
    try:
        validate_data(estimator, X, reset=first, skip_check_array=True)
    except ValueError as error:
        if "features, but" not in str(error) or not get_tags(estimator).input_tags.pairwise:
            raise
        raise ValueError(
            f"{error} A test block needs a row for each test point, and a column for each of the "
            f"{estimator.n_features_in_} training points."
        ) from None
    return array


def symmetric(name: str, values: ArrayLike, cure: str) -> Matrix:
    """Return a finite float64 matrix that is symmetric, but for rounding."""
    if (share := asymmetry(matrix := square(name, values))) > EPS32:
        raise ValueError(
            f"{name} is not symmetric: mirrored entries differ by up to {share:.2g} of the largest "
            f"entry. {cure}"
        )
    return matrix


def zero_diagonal(distances: Matrix, squared: bool, cure: str) -> None:
    """Refuse distances in which a point is not at 0 from itself, but for rounding."""
    # Distances are often computed as √(D²), which turns an error of 1e-6 in D² into 1e-3.
    tolerance = rounding(distances) if squared else 1e-3 * largest_entry(distances)
    for i in np.flatnonzero(np.abs(distances.diagonal()) > tolerance):
        raise ValueError(
            f"A point's distance to itself must be 0, but the diagonal is not: row {i + 1}, column "
            f"{i + 1} holds {distances[i, i]:g}. {cure}"
        )


def not_negative(distances: Matrix, tolerance: float, cure: str) -> None:
    """Refuse a distance below 0. The first words are those that scikit-learn expects."""
    if distances.min() < -tolerance:
        row, column = divmod(distances.argmin(), distances.shape[1])
        raise ValueError(
            f"Negative values in data: a distance cannot be negative, but row {row + 1}, column "
            f"{column + 1} (counted from 1) holds {distances[row, column]:g}. {cure}"
        )
