"""Greedy approximations: add the most promising atom, refit, and repeat."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._util import check
from kvq_ref._util.arrays import Indices, Vector
from kvq_ref.sparse._heuristics import nearest_first
from kvq_ref.sparse._problem import Approximation, Problem


def omp(
    gram: ArrayLike, gamma: ArrayLike, k: int | None = None, max_error: float | None = None
) -> Approximation:
    r"""Approximate a prototype by orthogonal matching pursuit (Hofmann & Hammer 2013, §3).

    From :math:`\alpha = 0`, each step adds the point that is best aligned with the residual, and
    refits all weights on the support :math:`S`:

    .. math:: S \leftarrow S \cup \Big\{\arg\max_i
              \frac{|(K(\gamma - \alpha))_i|}{\sqrt{K_{ii}}}\Big\},
              \qquad \alpha_S \leftarrow K_{SS}^{-1} (K\gamma)_S

    It stops at the first limit that it meets, or when only rounding is left of the error.

    Parameters
    ----------
    gram : array-like of shape (n, n)
        The positive semi-definite Gram matrix :math:`K`.
    gamma : array-like of shape (n,)
        The prototype's coefficients :math:`\gamma`.
    k : int, optional
        The most points to use.
    max_error : float, optional
        The squared error that is good enough. Give this, `k`, or both.

    Returns
    -------
    Approximation
        Its weights may have either sign. `best_subset` gives the optimum that it aims at.

    Examples
    --------
    >>> result = omp(np.eye(3), [0.5, -2.0, 1.0], k=2)
    >>> result.coef.round(6).tolist(), result.error
    ([0.0, -2.0, 1.0], 0.25)
    """
    return _run(Problem(gram, gamma, "omp", hull=False), k, max_error)


def greedy_hull(
    gram: ArrayLike, gamma: ArrayLike, k: int | None = None, max_error: float | None = None
) -> Approximation:
    r"""Approximate a prototype by a convex combination, with fully corrective Frank–Wolfe.

    From the nearest exemplar, each step adds the point towards which the error :math:`e` falls
    fastest, and solves again on the simplex :math:`\Delta_S` over the support :math:`S`:

    .. math:: S \leftarrow S \cup \{\arg\min_i (K(\alpha - \gamma))_i\},
              \qquad \alpha \leftarrow \arg\min_{\alpha \in \Delta_S} e(\alpha)

    A point whose weight falls to 0 leaves the support, and no longer counts towards `k`. The
    parameters are those of `omp`.

    Returns
    -------
    Approximation
        Its weights are positive and sum to 1. `exact_hull` gives the optimum that it aims at.

    Raises
    ------
    ValueError
        If `max_error` is the only limit, and no point of the hull is within it.

    Examples
    --------
    >>> greedy_hull(np.eye(3), [0.5, 0.2, 0.3], k=2).coef.round(6).tolist()
    [0.6, 0.0, 0.4]
    """
    return _run(Problem(gram, gamma, "greedy_hull", hull=True), k, max_error)


def _run(problem: Problem, k: int | None, max_error: float | None) -> Approximation:
    """Check the limits, and follow the greedy method up to the first of them."""
    if k is None and max_error is None:
        raise ValueError("A greedy method needs to know when to stop: pass k, max_error or both.")
    bound = 0.0 if max_error is None else check.positive("max_error", max_error, or_zero=True)
    bound = problem.scaled_error(bound)
    coef = greedy(problem, np.inf if k is None else check.count("k", k), bound)
    result = problem.result(coef)
    if k is None and problem.scaled_error(result.error) > bound + 4 * problem.error_noise(coef):
        raise ValueError(
            f"max_error={max_error:g} is out of reach: no further point brings the error below "
            f"{result.error:g}. Raise max_error, or also pass k for the nearest result."
        )
    return result


def greedy(
    problem: Problem, k: float, max_error: float = 0.0, among: Indices | None = None
) -> Vector:
    """Take steps until k atoms are in use, the error is small enough, or it no longer falls."""
    best, least, previous = np.zeros(problem.n), np.inf, np.inf
    for coef in _hull_steps(problem) if problem.hull else _omp_steps(problem, among):
        if (error := problem.kernel_error(coef)) >= previous:
            break
        # Steps lower the error under `problem.gram`, which may be a repaired copy of a rounded
        # matrix. Keep the iterate with the least error under the caller's matrix.
        if (as_given := problem.error(coef)) < least:
            best, least = coef, as_given
        if np.count_nonzero(coef) >= k or least <= max_error:
            break
        previous = error
    return best


def _omp_steps(problem: Problem, among: Indices | None) -> Iterator[Vector]:
    """Yield `omp`'s iterates `among` some atoms or all, while one is aligned with the residual."""
    coef, atoms = np.zeros(problem.n), np.arange(problem.n) if among is None else among
    while True:
        yield coef
        alignment = (np.abs(problem.correlations(coef)) / problem.norms)[atoms]
        if alignment.max() <= problem.correlation_noise(coef):
            return
        coef = problem.refit(coef, np.union1d(np.flatnonzero(coef), atoms[alignment.argmax()]))


def _hull_steps(problem: Problem) -> Iterator[Vector]:
    """Yield the iterates of `greedy_hull`, while the error falls towards some atom."""
    coef = np.zeros(problem.n)
    coef[nearest_first(problem.gram, problem.gamma)[0]] = 1.0
    while True:
        yield coef
        steepest = problem.correlations(coef).argmax()
        if problem.excess(coef, 1.0)[steepest] <= 0:
            return
        coef = problem.on_simplex(np.union1d(np.flatnonzero(coef), steepest))
