"""Typical distances in a data set, from which the scale-dependent defaults are computed."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from kvq_ref._util.arrays import Indices, Matrix

#: Medians over pairs are taken on at most this many points.
SAMPLE_SIZE = 512

#: A point is an outlier if it lies this many times farther out than is typical.
OUTLYING_RADIUS = 20

#: A squared distance below this share of the terms that it came from is rounding noise.
ROUNDING = 1e-14


def squared_euclidean(X: Matrix, W: Matrix) -> Matrix:
    """Sum squared differences; the expanded ``|x|² - 2x·w + |w|²`` cancels for near points."""
    return cdist(X, W, "sqeuclidean")


def squared_euclidean_from(X: Matrix) -> Callable[[Matrix], Matrix]:
    """Return ``squared_euclidean(X, ·)`` as one matrix product, which is several times faster.

    Rows in which the product would lose over six digits are recomputed by `squared_euclidean`.
    """
    centre = X.mean(axis=0)
    norms = np.vecdot(X - centre, X - centre)
    left = np.column_stack([X - centre, norms, np.ones(len(X))])

    def to(W: Matrix) -> Matrix:
        U = W - centre
        table = left @ np.column_stack([-2 * U, np.ones(len(U)), np.vecdot(U, U)]).T
        near = np.unique(np.flatnonzero(table < 1e-6 * norms[:, None]) // len(W))
        table[near] = squared_euclidean(X[near], W)
        return table

    return to


def sample(X: Matrix) -> Matrix:
    """Return evenly spaced rows of the sorted data, so that their order plays no part."""
    return X[np.lexsort(X.T)[:: _stride(len(X))]]


def median_distance(distances: Matrix) -> float:
    """Return the median of the distances that are not 0, or 1 if all points coincide.

    A median, so that an outlier changes nothing; without zeros, so that duplicates do not either.
    """
    apart = np.abs(distances[distances != 0])
    return float(np.median(apart)) if apart.size else 1.0


def spread(X: Matrix, distance: Callable[[Matrix, Matrix], Matrix]) -> float:
    """Return half the median squared distance of two points: a robust total variance."""
    points = sample(X)
    return median_distance(distance(points, points)) / 2


def gram_spread(gram: Matrix, points: Indices) -> float:
    """Return the :func:`spread` of some of the points behind a Gram matrix."""
    chosen = points[np.argsort(gram.sum(axis=1)[points])[:: _stride(len(points))]]
    norms = np.add.outer(gram[chosen, chosen], gram[chosen, chosen])
    distances = norms - 2 * gram[np.ix_(chosen, chosen)]
    distances[np.abs(distances) <= ROUNDING * np.abs(norms)] = 0  # duplicates, but for rounding
    return median_distance(distances) / 2


def _stride(n: int) -> int:
    return -(-n // SAMPLE_SIZE)
