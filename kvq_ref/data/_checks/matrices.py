"""What each kind of matrix must look like."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from kvq_ref._types import Matrix
from kvq_ref._validation import ASYMMETRY_TOLERANCE, asymmetry, largest_entry
from kvq_ref.data._checks.limits import check_size

#: What the entries of a matrix can mean.
KINDS = ("similarities", "distances", "squared-distances", "vectors")

#: A distance this close to 0, as a share of the largest, is 0 but for the rounding of float32.
_ZERO_TOLERANCE = 1e-6

#: No point is this much less similar to itself than the most similar pair.
_HOLLOW_DIAGONAL = 1e-3


def check_matrix(values: ArrayLike, kind: str) -> Matrix:
    """Return a C-contiguous float64 matrix that fits `kind`. The input is never written to."""
    matrix = as_numbers(values)
    _check_shape(matrix, kind)
    _check_finite(matrix)
    if kind == "vectors":
        _doubt_vectors(matrix)
        return matrix
    if kind == "similarities":
        _check_similarities(matrix)
        matrix = _symmetrised(matrix)
        _doubt_similarities(matrix)
        return matrix
    return _symmetrised(_checked_distances(matrix))


def as_numbers(values: ArrayLike) -> Matrix:
    """Return a dense float64 array, with NaN for whatever is masked."""
    try:
        array = values if sparse.issparse(values) else np.asanyarray(values)
    except ValueError:
        raise ValueError("The rows of the matrix must all have the same length.") from None
    return _converted(array)


def _converted(array: Any) -> Matrix:
    check_size(array.shape)
    if array.dtype.kind == "c":
        raise ValueError("The matrix holds complex numbers; pass real ones.")
    try:
        numbers = (array.toarray() if sparse.issparse(array) else array).astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The matrix must hold numbers only ({error}).") from None
    return np.asarray(np.ma.filled(numbers, np.nan), order="C")


def _check_shape(matrix: Matrix, kind: str) -> None:
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(
            f"The matrix must have rows and columns, but its shape is {matrix.shape}. "
            "If it is the output of pdist, pass it through squareform first."
        )
    if kind != "vectors" and matrix.shape[0] != matrix.shape[1]:
        raise not_square(*matrix.shape)


def not_square(rows: int, columns: int) -> ValueError:
    """Return the error for a matrix of pairs with other than one column for each row."""
    return ValueError(
        f"The matrix must be square, but it has {rows} rows and {columns} columns of numbers. "
        'If each row is a vector of features, use --kind vectors (kind="vectors"). If a column '
        "holds the labels, name it with --label-column (label_column=)."
    )


def _check_finite(matrix: Matrix) -> None:
    finite = np.isfinite(matrix)
    if not finite.all():
        row, column = np.unravel_index(finite.argmin(), matrix.shape)
        cause = "missing (NaN)" if np.isnan(matrix[row, column]) else "infinite"
        raise ValueError(
            f"The entry in row {row + 1}, column {column + 1} (counted from 1) is {cause}. "
            "Fill it in, or drop that point."
        )


def _check_similarities(matrix: Matrix) -> None:
    zero = _HOLLOW_DIAGONAL * largest_entry(matrix)
    if len(matrix) > 1 and largest_entry(matrix.diagonal()) < zero and matrix.min() > -zero:
        raise ValueError(
            "The matrix looks like distances: its diagonal is zero and no entry is negative. Use "
            '--kind distances or --kind squared-distances (kind="distances"). If it does hold '
            "similarities, put each point's similarity to itself on the diagonal."
        )


def _doubt_similarities(matrix: Matrix) -> None:
    """Warn if many pairs have a negative squared distance, s(x,x) + s(y,y) - 2 s(x,y)."""
    half = matrix.diagonal() / 2 + _ZERO_TOLERANCE * largest_entry(matrix)
    negative = sum(
        np.count_nonzero(row > own + half) for row, own in zip(matrix, half, strict=True)
    )
    if negative > matrix.size / 4:
        warnings.warn(
            f"In {negative / matrix.size:.0%} of the pairs, the points are more similar to each "
            "other than to themselves. If the matrix holds distances, use --kind distances "
            '(kind="distances").',
            stacklevel=2,
        )


def _doubt_vectors(matrix: Matrix) -> None:
    if matrix.shape[0] == matrix.shape[1] > 2 and asymmetry(matrix) <= ASYMMETRY_TOLERANCE:
        warnings.warn(
            "The vectors form a symmetric matrix. If it holds similarities or distances, use "
            "--kind similarities or --kind distances (kind=).",
            stacklevel=2,
        )


def _checked_distances(matrix: Matrix) -> Matrix:
    zero = _ZERO_TOLERANCE * largest_entry(matrix)
    diagonal = np.abs(matrix.diagonal())
    other_kind = 'If the matrix holds similarities, use --kind similarities (kind="similarities").'
    if diagonal.max() > zero:
        point = int(np.argmax(diagonal > zero))
        raise ValueError(
            f"A point's distance to itself must be 0, but row {point + 1}, column {point + 1} "
            f"holds {matrix[point, point]:g}. {other_kind}"
        )
    if matrix.min() < -zero:
        row, column = np.unravel_index(matrix.argmin(), matrix.shape)
        raise ValueError(
            f"A distance cannot be negative, but row {row + 1}, column {column + 1} holds "
            f"{matrix[row, column]:g}. {other_kind}"
        )
    if diagonal.any() or matrix.min() < 0:
        matrix = np.maximum(matrix, 0)
        np.fill_diagonal(matrix, 0)
    return matrix


def _symmetrised(matrix: Matrix) -> Matrix:
    share = asymmetry(matrix)
    if share == 0:
        return matrix
    if share > ASYMMETRY_TOLERANCE and _is_triangular(matrix):
        warnings.warn(
            "One triangle of the matrix is all zero, so it was filled in from the other.",
            stacklevel=2,
        )
        mirrored = np.add(matrix, matrix.T, order="C")
        np.fill_diagonal(mirrored, matrix.diagonal())
        return mirrored
    if share > ASYMMETRY_TOLERANCE:
        warnings.warn(
            "The matrix is not symmetric: mirrored entries differ by up to "
            f"{share * largest_entry(matrix):.3g}, which is {100 * share:.3g}% of the largest "
            "entry. Each pair was replaced by its mean.",
            stacklevel=2,
        )
    mean = np.add(matrix, matrix.T, order="C")
    mean /= 2
    return mean


def _is_triangular(matrix: Matrix) -> bool:
    """Say whether one side of the diagonal is all zero, as ``tril`` and ``triu`` leave it."""
    return any(
        not any(row[:point].any() for point, row in enumerate(side)) for side in (matrix, matrix.T)
    )
