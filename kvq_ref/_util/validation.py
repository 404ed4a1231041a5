"""Checks of the user's input. Each error names the cause and the cure."""

from collections.abc import Callable, Collection
from functools import wraps
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from scipy.sparse.linalg import eigsh
from sklearn.utils import get_tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from kvq_ref._util.types import Array, Matrix

#: A matrix counts as indefinite if an eigenvalue is below −(this share of the largest). A valid
#: Gram matrix that was stored in float32, or with four decimals, stays above it.
INDEFINITE_TOLERANCE = 1e-4

#: Mirrored entries may differ by this share of the largest entry: the rounding of float32.
ASYMMETRY_TOLERANCE = 1e-6

_BLOCK_ROWS = 64

Method = TypeVar("Method", bound=Callable[..., Any])


def all_or_nothing(fit: Method) -> Method:
    """Make a method put the estimator's old attributes back if it fails or is interrupted."""

    @wraps(fit)
    def guarded(estimator: Any, *arguments: Any, **options: Any) -> Any:
        before = dict(vars(estimator))
        try:
            return fit(estimator, *arguments, **options)
        except BaseException:
            estimator.__dict__ = before
            raise

    return cast(Method, guarded)


def check_count(name: str, value: Any, minimum: int = 1) -> int:
    """Return a whole number, Python's or NumPy's, that is at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def check_positive(name: str, value: Any, *, or_zero: bool = False, at_most: float = inf) -> float:
    """Return a finite number above zero or, with `or_zero`, not below it."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)
    if not is_number or value < 0 or (value == 0 and not or_zero):
        wanted = "of at least 0" if or_zero else "above 0"
        raise ValueError(f"{name} must be a finite number {wanted}, not {value!r}.")
    if value > at_most:
        raise ValueError(f"{name} must be at most {at_most:g}, not {value!r}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a value that is not among `choices`."""
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_function(name: str, value: Any, of: str) -> None:
    """Refuse a value that cannot be called. `of` describes the arguments that it will get."""
    if not callable(value):
        raise ValueError(f"{name} must be a function of {of}, not {value!r}.")


def check_finite(name: str, values: ArrayLike) -> Array:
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


def check_rows(name: str, values: ArrayLike, width: int | None = None) -> Matrix:
    """Return a finite float64 matrix with at least one row, and `width` columns if given."""
    matrix = check_finite(name, values)
    if matrix.ndim != 2 or not matrix.size or width not in (None, matrix.shape[1]):
        columns = "" if width is None else f" of {width} columns"
        raise ValueError(f"{name} must be a matrix{columns}, but the shape is {matrix.shape}.")
    return matrix


def check_square(name: str, values: ArrayLike) -> Matrix:
    """Return a finite, square float64 matrix."""
    matrix = check_finite(name, values)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise ValueError(
            f"{name} must be a square matrix, with a row and a column for each point, "
            f"but its shape is {matrix.shape}."
        )
    return matrix


def as_matrix(name: str, table: Any, estimator: Any = None) -> Matrix:
    """Return a finite float64 matrix, and refuse anything else in scikit-learn's words."""
    is_plain = type(table) is np.ndarray and table.dtype == float and table.ndim == 2 and table.size
    if not is_plain:  # For a single row, this call would take a third of a prediction's time.
        table = check_array(table, dtype=np.float64, ensure_all_finite=False, estimator=estimator)
    return check_finite(name, table)


def read_input(estimator: Any, X: ArrayLike, first: bool = False) -> Matrix:
    """Return X as a finite float64 matrix. Record its columns if `first`, or else check them."""
    if not (first or hasattr(estimator, "n_features_in_")):
        check_is_fitted(estimator)
    array = as_matrix("X", X, estimator)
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


def refuse_diagonal(diagonal: ArrayLike | None) -> None:
    """Refuse a k(x, x) that a model with a kernel of its own would ignore."""
    if diagonal is not None:
        raise ValueError('diagonal is only for kernel="precomputed"; leave it out.')


def largest_entry(matrix: Array) -> float:
    """Return the largest absolute entry, without a copy of the matrix."""
    return float(max(matrix.max(), -matrix.min()))


def rounding(matrix: Array) -> float:
    """Return how far float32 may have moved an entry.

    Even small distances may have the rounding error of 1, if they were computed as 1 - cosine.
    """
    largest = largest_entry(matrix)
    return min(1e-6 * max(largest, 1), 1e-3 * largest)


def asymmetry(matrix: Matrix) -> float:
    """Return the largest difference of two mirrored entries, as a share of the largest entry."""
    # In blocks, since a whole difference would double the memory that training needs.
    blocks = (slice(row, row + _BLOCK_ROWS) for row in range(0, len(matrix), _BLOCK_ROWS))
    difference = max(largest_entry(matrix[rows] - matrix[:, rows].T) for rows in blocks)
    return difference / largest_entry(matrix) if difference else 0.0


def check_gram(name: str, values: ArrayLike) -> Matrix:
    """Return a finite, square, symmetric float64 matrix. It may still be indefinite."""
    matrix = check_square(name, values)
    share = asymmetry(matrix)
    if share > ASYMMETRY_TOLERANCE:
        raise ValueError(
            f"{name} is not symmetric: mirrored entries differ by up to {share:.2g} of the largest "
            "entry. Pass (S + S.T) / 2, or put SpectrumCorrection in front."
        )
    refuse_distances(name, matrix)
    return matrix


def refuse_distances(name: str, matrix: Matrix) -> None:
    """Refuse a symmetric matrix of distances, where similarities are expected."""
    if looks_like_distances(matrix):
        raise ValueError(
            f"{name} looks like distances: its diagonal is 0, and its other entries are larger. As "
            "similarities, which are expected here, it is indefinite and upside down. Put "
            "DistanceConversion() in front, before any SpectrumCorrection. If these are "
            "similarities, fill in the diagonal."
        )


def looks_like_distances(matrix: Matrix) -> bool:
    """Say whether a symmetric matrix is 0 on its diagonal, and larger between unlike points.

    After double centring, its eigenvalue of largest size is then negative. For similarities it is
    positive, even if their diagonal was left at 0, as in a graph.
    """
    largest = matrix.max()
    if len(matrix) < 3 or not max(matrix.diagonal().max(), -matrix.min()) < 1e-3 * largest:
        return False
    centred = (matrix - matrix.mean(axis=0)) / largest
    centred -= centred.mean(axis=1, keepdims=True)
    return _main_eigenvalue(centred) < 0


def check_not_distances(rows: Matrix, gram: Matrix) -> None:
    """Refuse test rows that must be distances, not similarities like `gram`."""
    if len(gram) < 3 or rows.min() < 0:
        return
    message = (
        "X looks like distances, but this model takes similarities: {}. If the model ends a "
        "pipeline, give X to the whole pipeline, or to kvq_ref.quantisation_error(pipeline, X) or "
        "kvq_ref.topographic_error(pipeline, X)."
    )
    some, own = gram[:: len(gram) // 20 + 1], gram.diagonal()
    if np.abs(some.mean(axis=1)).max() < 1e-6 * largest_entry(some) < rows.mean() / 1000:
        raise ValueError(message.format("its training rows sum to 0, and X has no negative entry"))
    is_square = rows.shape == gram.shape and not rows.diagonal().any()
    if is_square and asymmetry(rows) <= ASYMMETRY_TOLERANCE and looks_like_distances(rows):
        raise ValueError(message.format("the diagonal of X is 0"))
    # If all points are about as similar to themselves, and less so to others, that is a ceiling.
    has_ceiling = own.min() > 0.7 * own.max() and some.mean() < 0.8 * own.min()
    if has_ceiling and rows.max(axis=1).min() > 1.2 * own.max():
        raise ValueError(message.format("each row of X exceeds every training point's k(x, x)"))


def is_indefinite(gram: Matrix) -> bool:
    """Say whether a symmetric matrix has a negative eigenvalue too large to be rounding error."""
    scale = largest_entry(gram)
    if scale == 0 or len(gram) == 1:
        return bool(gram[0, 0] < 0)
    lifted = gram / scale
    lifted[np.diag_indices_from(lifted)] += INDEFINITE_TOLERANCE * abs(_main_eigenvalue(lifted))
    try:  # Cholesky's factor exists just when all eigenvalues are positive, and is cheaper.
        linalg.cholesky(lifted.T, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        return True
    return False


def require_kernel(gram: Matrix, method: str) -> None:
    """Refuse an indefinite matrix on behalf of `method`, which needs true distances."""
    if is_indefinite(gram):
        raise ValueError(
            f"{method} needs a positive semi-definite matrix, but this one is indefinite: it has "
            f"an eigenvalue below -{INDEFINITE_TOLERANCE:g} times the largest. Correct it first, "
            'with SpectrumCorrection("clip") or SpectrumCorrection("flip").'
        )


def _main_eigenvalue(matrix: Matrix) -> float:
    """Return the eigenvalue that is largest in size, to three digits."""
    start = np.random.default_rng(0).normal(size=len(matrix))
    return float(eigsh(matrix, k=1, v0=start, tol=1e-3, return_eigenvectors=False)[0])
