"""Complete a symmetric matrix of which one triangle is given."""

import numpy as np

from kvq_ref._types import Matrix, Vector

#: A diagonal of distances may miss 0 by this share of the largest one and still be recognised.
_NEAR_ZERO = 1e-6


def no_diagonal() -> ValueError:
    """Return the error for similarities that lack their diagonal."""
    return ValueError(
        "The diagonal is missing, and similarities need it. If the matrix holds distances, use "
        '--kind distances (kind="distances").'
    )


def mirror_if_triangle(matrix: Matrix, kind: str) -> None:
    """Fill, in place, a side of the diagonal that is all NaN, and a NaN diagonal of distances."""
    if matrix.shape[0] != matrix.shape[1]:
        return
    for side in (matrix, matrix.T):
        if all(np.isnan(row[:point]).all() for point, row in enumerate(side)):
            for point, row in enumerate(side):
                row[:point] = side[:point, point]
            break
    if np.isnan(matrix.diagonal()).all():
        if kind == "similarities":
            raise no_diagonal()
        np.fill_diagonal(matrix, 0)


def from_triangle(rows: list[Vector], is_lower: bool, kind: str) -> Matrix:
    """Return the matrix whose lower or upper triangle has these rows.

    Distances may lack their diagonal. Then the row at the tip is empty, or was left out.
    """
    if kind != "similarities" and all(map(len, rows)) and not _has_zero_edge(rows, is_lower):
        rows = [np.empty(0), *rows] if is_lower else [*rows, np.empty(0)]
    matrix = np.full((len(rows), len(rows)), np.nan)
    for target, row in zip(matrix, rows, strict=True):
        start = 0 if is_lower else len(rows) - len(row)
        target[start : start + len(row)] = row
    mirror_if_triangle(matrix, kind)
    return matrix


def _has_zero_edge(rows: list[Vector], is_lower: bool) -> bool:
    """Say whether the slanted edge is mostly 0. Not all, so that a slip on it is reported."""
    edge = np.abs([row[-1 if is_lower else 0] for row in rows])
    return bool(np.mean(edge <= _NEAR_ZERO * max(np.abs(row).max() for row in rows)) > 0.5)
