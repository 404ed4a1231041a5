"""What each kind of matrix must look like, whatever file it comes from."""

from math import isqrt, prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial.distance import squareform

from kvq_ref._util import check
from kvq_ref._util.arrays import Matrix, Vector, asymmetry, largest_entry, rounding
from kvq_ref.data._refusals import check_size

#: What the entries of a matrix can mean.
KINDS = ("similarities", "distances", "squared-distances", "vectors")

NO_DIAGONAL = (
    "The diagonal is missing, and similarities need it. Give each point's similarity to itself, "
    "such as 100 for percent identity, with --diagonal (diagonal=). If the matrix holds "
    "distances, use --kind distances (kind=)."
)


def check_matrix(values: ArrayLike, kind: str) -> tuple[Matrix, list[str]]:
    """Return a C-contiguous float64 matrix that fits `kind`, and what was done to make it so.

    The input is never written to.
    """
    matrix = as_matrix(values, kind)
    if not (finite := np.isfinite(matrix)).all():
        row, column = divmod(finite.argmin(), matrix.shape[1])
        cause = "missing (NaN)" if np.isnan(matrix[row, column]) else "infinite"
        raise ValueError(
            f"The entry in row {row + 1}, column {column + 1} (counted from 1) is {cause}. "
            "Fill it in, or drop that point."
        )
    if kind == "vectors":
        return matrix, []
    check_square(matrix)
    if kind == "similarities":
        return _symmetrised(_similarities(matrix), kind)
    return _symmetrised(_distances(matrix, kind), kind)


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
        _check_condensed(matrix.ravel(), shape[0])
        np.fill_diagonal(matrix := squareform(matrix.ravel()), diagonal or 0)
    return matrix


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


def _check_condensed(flat: Vector, count: int) -> None:
    """Refuse a vector that also fits as a triangle with its diagonal, or as a whole matrix."""
    readings = []
    for order in (flat, flat[::-1]):  # An upper triangle is a lower one backwards.
        readings.append(lower := np.full((count - 1, count - 1), np.nan))
        lower[np.tri(count - 1, dtype=bool)] = order
    if (side := isqrt(len(flat))) ** 2 == len(flat):
        readings.append(flat.reshape(side, side))
    for matrix in filter(has_diagonal, readings):
        raise ValueError(
            f"The vector could hold the pairs of {count} points, or a matrix of {len(matrix)} "
            "points with its diagonal. Save the square matrix. A condensed vector has no diagonal."
        )


def has_diagonal(matrix: Matrix) -> bool:
    """Say whether a diagonal stands out as a true one does, whatever the matrix holds elsewhere.

    It does if it is zero, or if the points are most similar to themselves and that is no chance.
    """
    diagonal, others = matrix.diagonal(), matrix[np.tri(len(matrix), k=-1, dtype=bool)]
    if not others.size or np.ptp(diagonal) == 0 == np.ptp([*diagonal[:1], *others[:1000]]):
        return False
    if largest_entry(diagonal) <= 1e-3 * np.median(np.abs(others)):
        return bool(np.median(np.abs(others)))
    is_no_chance = len(matrix) > 5 or (np.ptp(diagonal) <= rounding(diagonal) and len(matrix) > 2)
    return bool(is_no_chance and share_above_diagonal(matrix) <= 0.02)


def share_above_diagonal(matrix: Matrix) -> float:
    """Return the share of pairs i > j with Sᵢⱼ > (Sᵢᵢ + Sⱼⱼ) / 2. In a kernel, there are none."""
    half = matrix.diagonal() / 2 + rounding(matrix.diagonal())
    count = sum(np.count_nonzero(row[:i] > half[i] + half[:i]) for i, row in enumerate(matrix))
    return count / max(len(matrix) * (len(matrix) - 1) / 2, 1)


def fill_triangle(matrix: Matrix) -> None:
    """Fill in, from the other, a side of a square matrix's diagonal that is all NaN or inf."""
    for side in (matrix, matrix.T) if len(matrix) == len(matrix.T) else ():
        if not any(np.isfinite(row[:point]).any() for point, row in enumerate(side)):
            for point, row in enumerate(side):
                row[:point] = side[:point, point]


def fill_diagonal(matrix: Matrix, kind: str, diagonal: float | None) -> None:
    """Set the `diagonal` that the user gave. Distances that lack theirs get zeros."""
    if len(matrix) == len(matrix.T):
        is_missing = not np.isfinite(matrix.diagonal()).any()
        if is_missing and diagonal is None and kind == "similarities":
            raise ValueError(NO_DIAGONAL)
        if is_missing or diagonal is not None:
            np.fill_diagonal(matrix, diagonal or 0)


def check_square(matrix: Matrix) -> None:
    """Refuse proximities with other than one column for each row."""
    if len(matrix) != len(matrix.T):
        raise ValueError(
            f"The matrix must be square, but it has {len(matrix)} rows and {len(matrix.T)} columns "
            "of numbers. If each row is a vector of features, use --kind vectors (kind=). If a row "
            "or column of numbers holds names or labels, use --header, --row-names or "
            "--label-column (label_column=)."
        )


def _similarities(matrix: Matrix) -> Matrix:
    """Refuse similarities that look like distances."""
    zero = 1e-3 * largest_entry(matrix)  # A smaller self-similarity counts as zero.
    is_zero = len(matrix) > 1 and largest_entry(matrix.diagonal()) < zero and matrix.min() > -zero
    if is_zero or (len(matrix) > 2 and share_above_diagonal(matrix) > 0.9):
        raise ValueError(
            "The matrix looks like distances: the points are less similar to themselves than to "
            "each other. Use --kind distances or --kind squared-distances (kind=). If it does "
            "hold similarities, give each point's own with --diagonal (diagonal=)."
        )
    return matrix


def _distances(matrix: Matrix, kind: str) -> Matrix:
    """Ask for a zero diagonal and no negative entry, up to rounding."""
    cure = "For similarities, use --kind similarities (kind=)."
    if matrix.diagonal().any():
        is_rounding = share_above_diagonal(matrix) >= 1 / 2
        zero = "If that is rounding, set it to 0, as --diagonal 0 (diagonal=) does."
        check.zero_diagonal(matrix, kind != "distances", zero if is_rounding else cure)
    check.not_negative(matrix, rounding(matrix), f"Correct it. {cure}")
    if matrix.diagonal().any() or matrix.min() < 0:
        np.fill_diagonal(matrix := np.maximum(matrix, 0), 0)
    return matrix


def _symmetrised(matrix: Matrix, kind: str) -> tuple[Matrix, list[str]]:
    """Return (S + Sᵀ) / 2, or the mirrored triangle if the other is all zero, and say which."""
    gap, notes = asymmetry(matrix) * largest_entry(matrix), []
    is_filled = (any(row[:i].any() for i, row in enumerate(side)) for side in (matrix, matrix.T))
    if gap > rounding(matrix) and not all(is_filled):
        diagonal, gap = matrix.diagonal(), 0
        np.fill_diagonal(matrix := np.add(matrix, matrix.T, order="C"), diagonal)
        notes = ["an all-zero triangle filled in from the other"]
    if kind != "similarities":
        _check_zeros(matrix)
    if gap > rounding(matrix):
        _check_triangles(matrix)
        notes = [f"mirrored entries averaged, which differed by up to {gap:.3g}"]
    return np.add(matrix / 2, matrix.T / 2, order="C") if gap else matrix, notes


def _check_zeros(D: Matrix) -> None:
    """Refuse zeros that stand for unknown distances, as they do in a graph of nearest neighbours.

    Two points that truly lie at distance 0 have about the same distances to all others.
    """
    false_zeros = []
    for i, row in enumerate(D):
        zeros = np.flatnonzero(row == 0)
        if len(zeros) > 1:
            j = zeros[zeros != i][len(zeros) // 2 - 1]
            false_zeros += [(i + 1, j + 1)] * bool(np.abs(row - D[j]).max() > row.max() / 2)
    # In 1 − A, for the adjacency A of a graph, the zeros are meant.
    if 2 * len(false_zeros) > len(D) > 4 and np.mean(D.max() == D) < 1 / 2:
        raise ValueError(
            "Many distances are 0 between points that are not alike, such as points {} and {}. If "
            "only near neighbours were stored, compute the distances of all pairs. If they are "
            "truly 0, add a tiny number such as 1e-9 to each.".format(*false_zeros[0])
        )


def _check_triangles(matrix: Matrix) -> None:
    """Refuse triangles that differ by over a tenth, and are unrelated or on different scales."""
    some = matrix[:: (step := len(matrix) // 1000 + 1), ::step] / largest_entry(matrix)
    upper, lower = (side[np.triu_indices(len(some), 1)] for side in (some, some.T))
    both, difference = np.concatenate([upper, lower]), np.mean((upper - lower) ** 2)
    is_unrelated = difference > 0.8 * 2 * both.var()  # as if their correlation were below 0.2
    is_shifted = np.mean(upper - lower) ** 2 > difference / 2
    is_large = difference > (0.1 if len(some) > 3 else 0.5) ** 2 * np.mean(both**2)
    if is_large and (is_unrelated or is_shifted):
        raise ValueError(
            "The two triangles of the matrix hold different things. Blank the one that you do "
            "not want, or set it to 0. If you do want their mean, save (S + S.T) / 2. If each "
            "row is a vector of features, use --kind vectors (kind=)."
        )
