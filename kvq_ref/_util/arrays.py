"""Names for the arrays that the formulas pass around, and how large and exact their entries are."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[Any]


EPS = float(np.finfo(np.float64).eps)

#: Two entries count as equal within this share of the largest one: a few roundings of float32.
EPS32 = 1e-6

_BLOCK_ROWS = 64


def largest_entry(matrix: Array) -> float:
    """Return the largest absolute entry, without a copy of the matrix."""
    return float(max(matrix.max(), -matrix.min()))


def rounding(matrix: Array) -> float:
    """Return how far float32 may have moved an entry.

    Even small distances may have the rounding error of 1, if they were computed as 1 - cosine.
    """
    largest = largest_entry(matrix)
    return min(EPS32 * max(largest, 1), 1e-3 * largest)


def asymmetry(matrix: Matrix) -> float:
    """Return the largest difference of two mirrored entries, as a share of the largest entry."""
    # In blocks, since a whole difference would double the memory that training needs.
    blocks = (slice(row, row + _BLOCK_ROWS) for row in range(0, len(matrix), _BLOCK_ROWS))
    difference = max(largest_entry(matrix[rows] - matrix[:, rows].T) for rows in blocks)
    return difference / largest_entry(matrix) if difference else 0.0
