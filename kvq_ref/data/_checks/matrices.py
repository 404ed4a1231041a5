"""What each kind of matrix must look like."""

from collections.abc import Sequence
from math import isqrt, prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial.distance import squareform

from kvq_ref._types import Labels, Matrix
from kvq_ref._validation import ASYMMETRY_TOLERANCE, asymmetry, largest_entry
from kvq_ref.data._checks.cells import repeats
from kvq_ref.data._checks.limits import check_size
from kvq_ref.data._contents import doubt

#: What the entries of a matrix can mean.
KINDS = ("similarities", "distances", "squared-distances", "vectors")

#: No point is this much less similar to itself than the most similar pair.
_HOLLOW_DIAGONAL = 1e-3

#: In fewer rows, a column counts up or has no two equal cells too easily by chance.
FEWEST_TO_DOUBT = 5


def check_matrix(values: ArrayLike, kind: str) -> Matrix:
    """Return a C-contiguous float64 matrix that fits `kind`. The input is never written to."""
    matrix = as_matrix(values, kind)
    if kind != "vectors" and matrix.shape[0] != matrix.shape[1]:
        raise not_square(*matrix.shape)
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


def as_matrix(values: ArrayLike, kind: str, diagonal: float | None = None) -> Matrix:
    """Return a dense float64 matrix, with NaN for whatever is masked."""
    try:
        array: Any = values if sparse.issparse(values) else np.asanyarray(values)
    except ValueError:
        raise ValueError("The rows of the matrix must all have the same length.") from None
    shape = matrix_shape(array.shape, kind, diagonal)
    if array.dtype.kind == "c":
        raise ValueError("The matrix holds complex numbers; pass real ones.")
    try:
        numbers = (array.toarray() if sparse.issparse(array) else array).astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The matrix must hold numbers only ({error}).") from None
    matrix = np.asarray(np.ma.filled(numbers, np.nan), order="C")
    if shape != matrix.shape:
        matrix = squareform(matrix.ravel())
        np.fill_diagonal(matrix, diagonal or 0)
    return matrix


def matrix_shape(shape: tuple[int, ...], kind: str, diagonal: float | None) -> tuple[int, ...]:
    """Return the shape that an array will have as a matrix, if that is within the limit."""
    is_flat = kind in KINDS[:3] and 1 < prod(shape) == max(shape)
    count = condensed_points(shape)
    if is_flat and count and (kind != "similarities" or diagonal is not None):
        shape = (count, count)
    elif is_flat or len(shape) != 2 or not prod(shape):
        cure = f"For the condensed distances of {count} points, use --kind distances (kind=)."
        raise ValueError(
            f"The matrix must have rows and columns, but its shape is {shape}. "
            + (cure if count else "Condensed distances would have n (n - 1) / 2 entries.")
        )
    check_size(*shape)
    return shape


def condensed_points(shape: tuple[int, ...]) -> int | None:
    """Return n, if this is one row or column of n (n - 1) / 2 entries, as ``pdist`` gives."""
    count = isqrt(2 * prod(shape)) + 1
    return count if 1 < prod(shape) == max(shape) == count * (count - 1) // 2 else None


def rounding(matrix: Matrix) -> float:
    """Return the error that float32 explains. Distances such as 1 - cosine inherit that of 1."""
    largest = largest_entry(matrix)
    return min(1e-6 * max(largest, 1), 1e-3 * largest)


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
    half = matrix.diagonal() / 2 + rounding(matrix)
    negative = sum(
        np.count_nonzero(row > own + half) for row, own in zip(matrix, half, strict=True)
    )
    if negative > matrix.size / 4:
        doubt(
            f"In {negative / matrix.size:.0%} of the pairs, the points are more similar to each "
            "other than to themselves. If the matrix holds distances, use --kind distances "
            '(kind="distances").'
        )


def _doubt_vectors(matrix: Matrix) -> None:
    if matrix.shape[0] == matrix.shape[1] > 2 and asymmetry(matrix) <= ASYMMETRY_TOLERANCE:
        doubt(
            "The vectors form a symmetric matrix. If it holds similarities or distances, use "
            "--kind similarities or --kind distances (kind=)."
        )


def doubt_features(matrix: Matrix, names: Sequence[str] | None, labels: Labels) -> None:
    """Warn of a feature that gives the class away: a copy of the labels, or a running number."""
    gaps = np.diff(np.sort(matrix, axis=0), axis=0)
    suspects = {}
    if len(matrix) >= FEWEST_TO_DOUBT:
        is_sorted = np.abs(np.sign(np.diff(matrix, axis=0)).mean(axis=0)) == 1
        is_id = gaps.all(axis=0) & ~(matrix % 1).any(axis=0)
        suspects["is a running number"] = is_id & (is_sorted | ((gaps == 1).mean(axis=0) > 0.8))
    if len(matrix) >= FEWEST_TO_DOUBT and repeats(labels.tolist()):
        _, first, classes = np.unique(labels, return_index=True, return_inverse=True)
        is_copy = (matrix == matrix[first[classes]]).all(axis=0) & gaps.any(axis=0)
        suspects["has one value for each class, like a copy of the labels"] = is_copy
    for finding, found in suspects.items():
        for index in np.flatnonzero(found)[:3]:
            doubt(
                f"Feature {repr(names[index]) if names else index + 1} {finding}, and may give "
                "the class away. If it is no measurement, use --drop-columns (drop_columns=)."
            )


def _checked_distances(matrix: Matrix) -> Matrix:
    zero = rounding(matrix)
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
    gap = share * largest_entry(matrix)
    if share == 0:
        return matrix
    if gap > rounding(matrix) and _is_triangular(matrix):
        doubt("One triangle of the matrix is all zero, so it was filled in from the other.")
        mirrored = np.add(matrix, matrix.T, order="C")
        np.fill_diagonal(mirrored, matrix.diagonal())
        return mirrored
    if gap > rounding(matrix):
        doubt(
            f"The matrix is not symmetric: mirrored entries differ by up to {gap:.3g}, which is "
            f"{100 * share:.3g}% of the largest entry. Each pair was replaced by its mean."
        )
    mean = np.add(matrix, matrix.T, order="C")
    mean /= 2
    return mean


def _is_triangular(matrix: Matrix) -> bool:
    """Say whether one side of the diagonal is all zero, as ``tril`` and ``triu`` leave it."""
    return any(
        not any(row[:point].any() for point, row in enumerate(side)) for side in (matrix, matrix.T)
    )
