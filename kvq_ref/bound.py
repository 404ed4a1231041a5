"""A number below which the quantisation error of no code book can get."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import ward
from scipy.spatial.distance import squareform

from kvq_ref import convex
from kvq_ref._util.types import Matrix
from kvq_ref._util.validation import check_count, check_gram, largest_entry, require_kernel

#: The most points for which the semidefinite program is solved by default. Its time grows as n³.
MAX_POINTS = 400

_EPS = float(np.finfo(np.float64).eps)


def quantisation_bound(gram: ArrayLike, n_prototypes: int, max_points: int = MAX_POINTS) -> float:
    """Return a proven lower bound on the quantisation error of any `n_prototypes` prototypes.

    The error is the mean squared distance, in the feature space, from a point to its nearest
    prototype. The bound holds for the data space too, whose prototypes are mapped vectors. It is
    usually within a few per cent of the optimum, and equal to it for well-separated clusters.

    A solver estimates the dual of :func:`kvq_ref.convex.relaxed_partition`, and `dual_bound` turns
    any such estimate into a proof. So a bad solver can make the bound weak, but never wrong.

    Parameters
    ----------
    gram : array-like of shape (n, n)
        The positive semi-definite Gram matrix. For Euclidean vectors, that is ``X @ X.T``.
    n_prototypes : int
        The size of the code book.
    max_points : int, default 400
        With more points, no solver runs. The result is then the spectral bound, which is quick and
        much weaker, and a warning says so.

    Examples
    --------
    The best two prototypes for 0, 1 and 10 are 0.5 and 10, with the error (¼ + ¼ + 0) / 3.

    >>> x = np.array([0.0, 1.0, 10.0])
    >>> round(quantisation_bound(np.outer(x, x), n_prototypes=2), 4)
    0.1667
    """
    gram, m = check_gram("gram", gram), check_count("n_prototypes", n_prototypes)
    max_points = check_count("max_points", max_points, minimum=0)
    require_kernel(gram, "quantisation_bound")
    n, scale = len(gram), largest_entry(gram)
    if m >= n or not scale:
        return 0.0
    distances = _squared_distances(gram / scale)
    bound = dual_bound(distances, m, np.zeros((n, n)))
    if m > 1 and n > max_points:  # For one prototype, the spectral bound is the optimum.
        _warn_of_spectral_bound(f"max_points is {max_points}, and there are {n} points")
    elif m > 1:
        bound = max(bound, _semidefinite_bound(distances, m))
    return max(bound, 0.0) * scale


def dual_bound(distances: Matrix, n_prototypes: int, multipliers: Matrix) -> float:
    r"""Bound the quantisation error :math:`Q` from below, by any symmetric matrix :math:`N \ge 0`.

    With the squared `distances` :math:`D`, a partition :math:`Z` has the error
    :math:`nQ = \frac12\langle D, Z\rangle \ge -\langle M, Z\rangle`, where :math:`M = N - D/2`.
    :math:`Z` projects onto the vector of ones and :math:`m - 1` directions orthogonal to it, so

    .. math:: nQ \ge -\tfrac1n 1^\top M 1 - \sum_{i < m} \max(\lambda_i, 0)

    where :math:`\lambda_1 \ge \lambda_2 \ge \dots` are the eigenvalues of :math:`M` after its rows
    and columns are centred. :math:`N = 0` gives the spectral bound.

    >>> round(dual_bound(np.array([[0.0, 4.0], [4.0, 0.0]]), 1, np.zeros((2, 2))), 9)
    1.0
    """
    n, M = len(distances), multipliers - distances / 2
    centred = M - M.mean(axis=0) - M.mean(axis=1, keepdims=True) + M.mean()
    largest = np.linalg.eigvalsh(centred)[::-1][: n_prototypes - 1]
    rounding = n_prototypes * n * _EPS * np.linalg.norm(M)  # bounds the sum's rounding error
    return float(-M.sum() / n - largest.clip(min=0).sum() - rounding) / n


def _squared_distances(gram: Matrix) -> Matrix:
    """Return K_ii − 2 K_ij + K_jj, rounded down, since smaller distances keep a bound true."""
    lengths = np.add.outer(gram.diagonal(), gram.diagonal())
    distances = lengths - (gram + gram.T) - 4 * _EPS * np.abs(lengths)
    np.fill_diagonal(distances, 0.0)
    return distances


def _semidefinite_bound(distances: Matrix, m: int) -> float:
    """Return the `dual_bound` of the multipliers that a solver finds.

    The solver is accurate to a few digits, so large distances between clusters would hide the small
    ones within them. The distances are therefore capped and scaled, by the error of Ward's method.
    """
    n = len(distances)
    heights = ward(np.sqrt(squareform(distances).clip(min=0)))[: n - m, 2]
    total = float(heights @ heights) / 2  # n times Ward's error
    if not total:
        return 0.0
    # Two points with a squared distance above 2 · total share no cluster of a better partition.
    capped, scale = np.minimum(distances, 4 * total), 2 * total / n**1.5
    program = convex.relaxed_partition(-capped / scale / 2, m)
    estimate = n * program.rough_dual(program.problem.constraints[0])  # the multipliers of Z ≥ 0
    if not np.isfinite(estimate).all():
        _warn_of_spectral_bound("the solver failed", stacklevel=4)
        return 0.0
    multipliers = estimate.clip(0, n * capped.max() / scale)  # larger ones could only overflow
    return scale * dual_bound(capped / scale, m, (multipliers + multipliers.T) / 2)


def _warn_of_spectral_bound(reason: str, stacklevel: int = 3) -> None:
    warnings.warn(
        f"This is the weak spectral bound, since {reason}. It holds, but the best code book may "
        "lie far above it.",
        stacklevel=stacklevel,
    )
