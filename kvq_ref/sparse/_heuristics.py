"""The two rules of thumb of Hofmann & Hammer. They optimise nothing, and need no kernel."""

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._gram import check_prototype
from kvq_ref._util import check
from kvq_ref._util.arrays import EPS, Indices, Matrix, Vector
from kvq_ref.sparse._problem import Approximation, approximation_error


def nearest_exemplars(gram: ArrayLike, gamma: ArrayLike, k: int) -> Indices:
    r"""Find the k points nearest to a prototype: Hofmann & Hammer's K-approximation (2013, §3).

    .. math:: d_i = K_{ii} - 2 (K\gamma)_i + \gamma^\top K \gamma

    Parameters
    ----------
    gram : array-like of shape (n, n)
        The symmetric matrix :math:`K`. It may be indefinite.
    gamma : array-like of shape (n,)
        The prototype's coefficients :math:`\gamma`.
    k : int
        How many points to name. Above n, it names all.

    Returns
    -------
    ndarray of int
        Their indices, nearest first. Of points equally near, the lower index comes first.

    Examples
    --------
    >>> x = np.array([0.0, 1.0, 4.0])
    >>> nearest_exemplars(np.outer(x, x), [0.25, 0.0, 0.75], k=2).tolist()
    [2, 1]
    """
    gram, gamma = check_prototype(gram, gamma)
    return nearest_first(gram, gamma)[: check.count("k", k)]


def nearest_first(gram: Matrix, gamma: Vector) -> Indices:
    """Order the points by their squared distance to the prototype, without the constant γᵀKγ."""
    return np.argsort(np.diag(gram) - 2 * (gram @ gamma), kind="stable")


def truncated_hull(gram: ArrayLike, gamma: ArrayLike, k: int) -> Approximation:
    r"""Keep the k largest coefficients: Hofmann & Hammer's K-convex hull (2013, §3).

    .. math:: \alpha_i = \gamma_i \Big/ \sum_{j \in S} \gamma_j \quad\text{for } i \in S,
              \qquad \alpha_i = 0 \quad\text{otherwise}

    :math:`S` holds the k largest by signed value, not by magnitude, with ties to the lower index.
    So the result leaves the convex hull only if `gamma` has fewer than k entries of at least 0.

    The parameters are those of `nearest_exemplars`. `gram` is used only for the error, which may be
    negative if it is indefinite.

    Returns
    -------
    Approximation
        Its coefficients sum to 1.

    Raises
    ------
    ValueError
        If the kept coefficients sum to 0. That cannot happen if `gamma` sums to 1.

    Examples
    --------
    >>> truncated_hull(np.eye(4), [1.5, -1.25, 0.5, 0.25], k=2).coef.tolist()
    [0.75, 0.0, 0.25, 0.0]
    """
    gram, gamma = check_prototype(gram, gamma)
    kept = np.argsort(-gamma, kind="stable")[: check.count("k", k)]
    total = gamma[kept].sum()
    if abs(total) <= len(kept) * EPS * np.abs(gamma[kept]).sum():
        raise ValueError(
            f"The {len(kept)} largest coefficients of gamma sum to 0, so they cannot be scaled to "
            "sum to 1. Use greedy_hull, which takes any gamma."
        )
    coef = np.zeros_like(gamma)
    coef[kept] = gamma[kept] / total
    return Approximation(coef, approximation_error(gram, gamma, coef))
