"""Complete a symmetric matrix of which one triangle is given."""

import numpy as np

from kvq_ref._types import Matrix


def mirror_if_triangle(matrix: Matrix, kind: str) -> None:
    """Fill, in place, a side of the diagonal that is all NaN from the other side."""
    if matrix.shape[0] != matrix.shape[1]:
        return
    for side in (matrix, matrix.T):
        if all(np.isnan(row[:point]).all() for point, row in enumerate(side)):
            for point, row in enumerate(side):
                row[:point] = side[:point, point]
            break
    if np.isnan(matrix.diagonal()).all():
        if kind == "similarities":
            raise ValueError(
                "The diagonal is missing. Similarities need it. If the matrix holds distances, "
                'use --kind distances (kind="distances").'
            )
        np.fill_diagonal(matrix, 0)
