"""What each kind of matrix must look like."""

import re
from collections.abc import Sequence
from math import isqrt, prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial.distance import squareform

from kvq_ref._util.types import Labels, Mask, Matrix, Vector
from kvq_ref._util.validation import ASYMMETRY_TOLERANCE, asymmetry, largest_entry, rounding
from kvq_ref.data._contents import FEWEST_TO_DOUBT, Request, check_size, doubt

#: What the entries of a matrix can mean.
KINDS = ("similarities", "distances", "squared-distances", "vectors")

_SUMMARY = re.compile(r"(grand |sub-?)?(totals?|sum|mean|average|median):?", re.IGNORECASE)


def check_matrix(values: ArrayLike, kind: str) -> Matrix:
    """Return a C-contiguous float64 matrix that fits `kind`. The input is never written to."""
    matrix = as_matrix(values, kind)
    if not (finite := np.isfinite(matrix)).all():
        row, column = divmod(finite.argmin(), matrix.shape[1])
        cause = "missing (NaN)" if np.isnan(matrix[row, column]) else "infinite"
        raise ValueError(
            f"The entry in row {row + 1}, column {column + 1} (counted from 1) is {cause}. "
            "Fill it in, or drop that point."
        )
    if kind != "vectors":
        return (_similarities if kind == "similarities" else _distances)(check_square(matrix))
    if matrix.shape[0] == matrix.shape[1] > 2 and asymmetry(matrix) <= ASYMMETRY_TOLERANCE:
        doubt("The vectors form a symmetric matrix. If it holds proximities, use --kind (kind=).")
    return matrix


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
        _doubt_condensed(matrix.ravel(), shape[0], diagonal or 0)
        np.fill_diagonal(matrix := squareform(matrix.ravel()), diagonal or 0)
    return matrix


def _doubt_condensed(flat: Vector, count: int, diagonal: float) -> None:
    """Warn if the first entry recurs just where the diagonal of a flattened matrix would."""
    same, row_ends, side = flat == flat[0], np.arange(1, count).cumsum() - 1, isqrt(len(flat))
    is_square = side**2 == len(flat) and same[:: side + 1].all()
    is_no_chance = flat[0] == diagonal or (count > 4 and same.sum() < count)
    if is_no_chance and (is_square or same[row_ends].all() or same[::-1][row_ends].all()):
        doubt(
            f"The vector was read as the pairs of {count} points, but it seems to hold the "
            "diagonal of a smaller matrix. If so, leave that out, or save a line for each row."
        )


def matrix_shape(shape: tuple[int, ...], kind: str, diagonal: float | None) -> tuple[int, ...]:
    """Return the shape that an array will have as a matrix, if that is within the limit."""
    is_flat, count = kind in KINDS[:3] and 1 < prod(shape) == max(shape), condensed_points(shape)
    if is_flat and count and (kind != "similarities" or diagonal is not None):
        shape = (count, count)
    elif is_flat or len(shape) != 2 or not prod(shape):
        cure = f"For the condensed distances of {count} points, use --kind distances (kind=)."
        cure = cure if count else "Condensed distances would have n (n - 1) / 2 entries."
        raise ValueError(f"The matrix must have rows and columns, but its shape is {shape}. {cure}")
    check_size(*shape)
    return shape


def condensed_points(shape: tuple[int, ...]) -> int | None:
    """Return n, if this is one row or column of n (n - 1) / 2 entries, as ``pdist`` gives."""
    count = isqrt(2 * prod(shape)) + 1
    return count if 1 < prod(shape) == max(shape) == count * (count - 1) // 2 else None


def no_diagonal(hint: str = "") -> ValueError:
    """Return the error for similarities that lack their diagonal."""
    return ValueError(
        "The diagonal is missing, and similarities need it. Give each point's similarity to "
        "itself, such as 100 for percent identity, with --diagonal (diagonal=). If the matrix "
        f'holds distances, use --kind distances (kind="distances").{hint}'
    )


def mirrored(matrix: Matrix, request: Request) -> Matrix:
    """Fill, in place, a side of the diagonal that is all NaN or inf, and such a diagonal."""
    if not request.is_square or matrix.shape[0] != matrix.shape[1]:
        return matrix
    for side in (matrix, matrix.T):
        if not any(np.isfinite(row[:point]).any() for point, row in enumerate(side)):
            for point, row in enumerate(side):
                row[:point] = side[:point, point]
    if not np.isfinite(matrix.diagonal()).any():
        if request.kind == "similarities" and request.diagonal is None:
            raise no_diagonal()
        np.fill_diagonal(matrix, request.diagonal or 0)
    return matrix


def check_square(matrix: Matrix) -> Matrix:
    """Refuse proximities with other than one column for each row."""
    if len(matrix) != len(matrix.T):
        raise ValueError(
            f"The matrix must be square, but it has {len(matrix)} rows and {len(matrix.T)} columns "
            "of numbers. If each row is a vector of features, use --kind vectors (kind=). If a "
            "column holds the labels, name it with --label-column (label_column=)."
        )
    return matrix


def doubt_features(matrix: Matrix, names: Sequence[str] | None, labels: Labels | None) -> None:
    """Warn of a feature that gives the class away: a running number, or a copy of the labels."""
    labels = np.zeros(len(matrix)) if labels is None else labels
    _, first, classes = np.unique(labels, return_index=True, return_inverse=True)
    gaps = np.diff(np.sort(matrix, axis=0), axis=0)
    is_sorted = np.abs(np.sign(np.diff(matrix, axis=0)).mean(axis=0)) == 1
    is_id = gaps.all(axis=0) & ~(matrix % 1).any(axis=0) & (is_sorted | ((gaps == 1).mean(0) > 0.8))
    is_copy = (matrix == matrix[first[classes]]).all(axis=0) & gaps.any(axis=0)
    if len(matrix) < FEWEST_TO_DOUBT:  # Then only 1, 2, 3 beside fractions is suspicious.
        is_id &= is_sorted & (gaps == 1).all(axis=0) & (len(matrix) > 2) & (matrix % 1).any()
        is_copy[:] = False
    for index in np.flatnonzero(is_id | is_copy)[:3]:
        what = "a running number" if is_id[index] else "a copy of the labels"
        doubt(
            f"Feature {repr(names[index]) if names else index + 1} looks like {what}, and may give "
            "the class away. If it is no measurement, use --drop-columns (drop_columns=)."
        )


def summary_rows(matrix: Matrix, names: Sequence[str], outcome: str) -> Mask:
    """Find, and warn of, rows called Total or the like, and a last row that is the others' sum."""
    names = names or [str(row + 1) for row in range(len(matrix))]
    found = np.array([bool(_SUMMARY.fullmatch(name)) for name in names])
    if len(matrix) > 3 and np.count_nonzero(matrix[-1]) > 1:
        found[-1] |= np.allclose(matrix[-1], matrix[:-1].sum(axis=0), rtol=1e-4, atol=0)
    if found.any():
        doubt(f"It seems that row {names[int(found.argmax())]!r} sums up the others. {outcome}")
    return found


def _similarities(matrix: Matrix) -> Matrix:
    """Refuse or doubt similarities that look like distances, and make them symmetric."""
    zero = 1e-3 * largest_entry(matrix)  # A smaller self-similarity counts as zero.
    if len(matrix) > 1 and largest_entry(matrix.diagonal()) < zero and matrix.min() > -zero:
        raise ValueError(
            "The matrix looks like distances: its diagonal is zero and no entry is negative. Use "
            '--kind distances or --kind squared-distances (kind="distances"). If it does hold '
            "similarities, put each point's similarity to itself on the diagonal."
        )
    matrix = _symmetrised(matrix)
    half = matrix.diagonal() / 2 + rounding(matrix)
    share = np.mean([np.mean(row > own + half) for row, own in zip(matrix, half, strict=True)])
    if share > 1 / 4:
        doubt(
            f"In {share:.0%} of the pairs, the points are more similar to each other than to "
            'themselves. If the matrix holds distances, use --kind distances (kind="distances").'
        )
    return matrix


def _distances(matrix: Matrix) -> Matrix:
    """Ask for a zero diagonal and no negative entry, up to rounding, and make them symmetric."""
    zero, diagonal = rounding(matrix), np.abs(matrix.diagonal())
    for rule, is_broken, (row, column) in (
        ("to itself must be 0", diagonal.max() > zero, [np.argmax(diagonal > zero)] * 2),
        ("cannot be negative", matrix.min() < -zero, divmod(matrix.argmin(), len(matrix))),
    ):
        if is_broken:
            raise ValueError(
                f"A point's distance {rule}, but row {row + 1}, column {column + 1} holds "
                f"{matrix[row, column]:g}. For similarities, use --kind similarities (kind=)."
            )
    if diagonal.any() or matrix.min() < 0:
        np.fill_diagonal(matrix := np.maximum(matrix, 0), 0)
    return _symmetrised(matrix)


def _symmetrised(matrix: Matrix) -> Matrix:
    """Return (S + Sᵀ) / 2, or the mirrored triangle if the other is all zero."""
    if not (gap := (share := asymmetry(matrix)) * largest_entry(matrix)):
        return matrix
    total = np.add(matrix, matrix.T, order="C")
    is_filled = (any(row[:i].any() for i, row in enumerate(side)) for side in (matrix, matrix.T))
    if gap > rounding(matrix) and not all(is_filled):
        doubt("One triangle of the matrix is all zero, so it was filled in from the other.")
        np.fill_diagonal(total, matrix.diagonal())
        return total
    if gap > rounding(matrix):
        doubt(
            f"The matrix is not symmetric: mirrored entries differ by up to {gap:.3g}, which is "
            f"{100 * share:.3g}% of the largest entry. Each pair was replaced by its mean."
        )
    return np.divide(total, 2, out=total)
