"""The exact sparsifiers, which the greedy methods aim at, and the exchange search that comes close.

`best_subset` and `exact_hull` try every support. `exact_l1` solves the convex relaxation, which
trades the error against the L1 norm.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from math import comb

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._gram import coordinates
from kvq_ref._util import check
from kvq_ref._util.arrays import EPS, Indices, Matrix, Vector
from kvq_ref.convex import working_set
from kvq_ref.sparse._greedy import greedy
from kvq_ref.sparse._heuristics import nearest_first
from kvq_ref.sparse._problem import (
    Approximation,
    Problem,
    nearest_mixture,
    squared_error,
    tangent_gap,
)
from kvq_ref.sparse._search import Search

#: `exchange` starts afresh this many times, divided by k: each start takes about k steps.
_EFFORT = 240

#: A limit far above any true path's. It only stops tied atoms from cycling because of rounding.
_PIECES_PER_ATOM = 50


class SearchTooLarge(ValueError):
    """A search would try more than `max_subsets` supports. It is refused before it starts."""


def exchange(gram: ArrayLike, gamma: ArrayLike, k: int, hull: bool = False) -> Approximation:
    """Approximate a prototype by k points, and swap one for another while that lowers the error.

    The search starts from the greedy method's points, and again from each of the 240 / k best
    single points. It uses no random numbers. It is never worse than the greedy method and is
    usually close to the optimum, but it proves nothing.

    Parameters
    ----------
    gram, gamma, k
        As for `best_subset`.
    hull : bool, default False
        If False, the weights are free, and the error lies between those of `best_subset` and
        `omp`. If True, they are positive and sum to 1, and it lies between those of `exact_hull`
        and `greedy_hull`.

    Examples
    --------
    OMP starts with the third point, and can never let it go.

    >>> from kvq_ref.sparse import omp
    >>> gram, gamma = [[1, 0, 1], [0, 1, 1], [1, 1, 2.25]], [1.1, 1.0, 0.1]
    >>> omp(gram, gamma, k=2).support.tolist(), exchange(gram, gamma, k=2).support.tolist()
    ([0, 2], [0, 1])
    """
    k = check.count("k", k)
    check.choice("hull", hull, (False, True))
    problem = Problem(gram, gamma, "exchange", hull=hull)
    return problem.result(_exchanged(problem, k, restarts=_EFFORT // k if k > 1 else 0))


def best_subset(
    gram: ArrayLike, gamma: ArrayLike, k: int, max_subsets: int = 200_000_000
) -> Approximation:
    r"""Find the best approximation by k points, with free weights: the optimum for `omp`.

    .. math:: \min_\alpha\ (\alpha - \gamma)^\top K (\alpha - \gamma)
              \quad\text{subject to}\quad \|\alpha\|_0 \le k

    It tries all :math:`\binom{n}{k}` supports. On a support :math:`S`, with :math:`h = K\gamma`,
    the least error is :math:`\gamma^\top h - h_S^\top K_{SS}^{-1} h_S`.

    Parameters
    ----------
    gram : array-like of shape (n, n)
        The positive semi-definite Gram matrix :math:`K`.
    gamma : array-like of shape (n,)
        The prototype's coefficients :math:`\gamma`.
    k : int
        The most points to use. If `gamma` has no more than that, it is its own optimum.
    max_subsets : int, default 200_000_000
        The most supports to try.

    Returns
    -------
    Approximation
        Its `gap` is the excess of its error over the least that any support can reach.

    Raises
    ------
    SearchTooLarge
        If there are more than `max_subsets` supports.

    Examples
    --------
    The third point is the best single one, which misleads a greedy method.

    >>> points = np.array([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [1.0, 1.0, 0.5]])
    >>> best_subset(points @ points.T, [1.0, 1.0, 0.1], k=2).support.tolist()
    [0, 1]
    """
    k = check.count("k", k)
    problem = Problem(gram, gamma, "best_subset", hull=False)
    _check_search(problem.n, [min(k, problem.n)], max_subsets, "omp")
    if np.count_nonzero(problem.gamma) <= k:
        return problem.result(problem.gamma, 0.0)
    return _best_of_all(problem, k)


def exact_hull(
    gram: ArrayLike, gamma: ArrayLike, k: int | None = None, max_subsets: int = 200_000_000
) -> Approximation:
    r"""Find the best convex combination, of at most k points: the optimum for `greedy_hull`.

    .. math:: \min_\alpha\ (\alpha - \gamma)^\top K (\alpha - \gamma) \quad\text{subject to}\quad
              \alpha \ge 0,\quad \textstyle\sum_i \alpha_i = 1,\quad \|\alpha\|_0 \le k

    Without k, or with k ≥ n, the problem is convex. Otherwise it tries all supports of up to k
    points. With :math:`G` the Gram matrix of the points as seen from the prototype, the best
    weights on a support :math:`S` are proportional to :math:`G_{SS}^{-1} 1`, and their error is
    :math:`1 / 1^\top G_{SS}^{-1} 1`. If one is negative, a smaller support holds the optimum.

    The parameters, and `SearchTooLarge`, are those of `best_subset`. A `gamma` that meets
    the constraints is its own optimum.

    Returns
    -------
    Approximation
        Its `gap` bounds the excess of its error over the optimum.

    Examples
    --------
    >>> exact_hull(np.eye(3), [0.8, 0.6, -0.4]).coef.round(6).tolist()
    [0.6, 0.4, 0.0]
    >>> exact_hull(np.eye(3), [0.8, 0.6, -0.4], k=1).coef.tolist()
    [1.0, 0.0, 0.0]
    """
    problem = Problem(gram, gamma, "exact_hull", hull=True)
    k = problem.n if k is None else check.count("k", k)
    _check_search(problem.n, range(1, k + 1) if k < problem.n else [], max_subsets, "greedy_hull")
    gamma = problem.gamma
    is_convex = gamma.min() >= 0 and abs(gamma.sum() - 1) <= problem.n * EPS
    if is_convex and np.count_nonzero(gamma) <= k:
        return problem.result(gamma, 0.0)
    if k < problem.n:
        return _best_of_all(problem, k)
    start = nearest_first(problem.gram, gamma)[:1]
    coef = working_set(problem.on_simplex, lambda coef: problem.excess(coef, 1.0), start)
    return problem.result(coef, tangent_gap(problem.gram, gamma, coef) * problem.error_scale)


def _exchanged(problem: Problem, k: int, restarts: int = 0) -> Vector:
    """Return the weights that `exchange` finds."""
    coef = greedy(problem, k)
    if _gap_if_unbeatable(problem, coef) is not None:
        return coef
    support = _search(problem).exchange(k, np.flatnonzero(coef), restarts)
    return min(coef, _best_weights(problem, support), key=problem.error)


def _best_of_all(problem: Problem, k: int) -> Approximation:
    """Try all supports against the result of `_exchanged`."""
    coef = _exchanged(problem, k)
    if (gap := _gap_if_unbeatable(problem, coef)) is None:
        search, least = _search(problem), problem.error(coef)
        whole = float(problem.gamma @ problem.products)
        for size in range(2, k + 1) if problem.hull else [k]:  # No one corner beats `coef`.
            support, gain = search.beat(1 / least if problem.hull else whole - least, size)
            if support is not None:
                least = 1 / gain if problem.hull else whole - gain
                coef = min(coef, _best_weights(problem, support), key=problem.error)
        gap = problem.error(coef) - least
    return problem.result(coef, gap * problem.error_scale)


def _gap_if_unbeatable(problem: Problem, coef: Vector) -> float | None:
    """Return the gap of `coef` if it is optimal up to rounding, and otherwise None."""
    gap = problem.error(coef)
    if problem.hull:
        gap = min(gap, tangent_gap(problem.gram, problem.gamma, coef))
    return gap if gap <= problem.error_noise(coef if problem.hull else 0 * coef) else None


def _search(problem: Problem) -> Search:
    """Return a search in which a support's error is γᵀKγ − gain or, in the hull, 1 / gain."""
    inner = problem.products
    if not problem.hull:
        return Search(problem.gram, inner[:, None], problem.rounding * problem.norms**2)
    G = problem.gram - inner - inner[:, None] + problem.gamma @ inner  # as in `exact_hull`
    ridge = problem.rounding * (problem.norms + problem.length(problem.gamma)) ** 2
    return Search(G, np.ones((problem.n, 1)), ridge, positive=True)


def _best_weights(problem: Problem, support: Indices) -> Vector:
    """Return the best weights on a support. For free ones, OMP skips the redundant atoms."""
    return problem.on_simplex(support) if problem.hull else greedy(problem, np.inf, among=support)


def _check_search(n: int, sizes: Iterable[int], max_subsets: int, greedy: str) -> None:
    """Refuse a search over too many supports, and name the `greedy` method as a way out."""
    max_subsets, count = check.count("max_subsets", max_subsets), 0
    for size in sizes:
        count += comb(n, size)
        if count > max_subsets:
            raise SearchTooLarge(
                f"The search among {n} points would try at least {min(count, 10**18):,} supports, "
                f"but max_subsets is {max_subsets:,}. Lower k, raise max_subsets, or use {greedy}."
            )


def exact_l1(
    gram: ArrayLike,
    gamma: ArrayLike,
    k: int | None = None,
    max_error: float | None = None,
    budget: float | None = None,
    refit: bool = False,
) -> Approximation:
    r"""Solve the L1 relaxation of sparse approximation, in one of its two forms.

    .. math:: \min_\alpha \|\alpha\|_1 \ \text{ subject to } e(\alpha) \le E
              \qquad\text{or}\qquad
              \min_\alpha e(\alpha) \ \text{ subject to } \|\alpha\|_1 \le B

    where :math:`e(\alpha) = (\alpha - \gamma)^\top K (\alpha - \gamma)`. Give exactly one of `k`,
    `max_error` and `budget`.

    Parameters
    ----------
    gram, gamma
        As for `omp`.
    k : int, optional
        Solve the second form, with the budget at which the lasso path is first about to pass k
        points. Points that tie enter the path together, so the result may have fewer, or none.
    max_error : float, optional
        The bound :math:`E` of the first form. It can always be met, since `gamma` has error 0.
        The time grows steeply with the number of points in the result: under a second for 100,
        some seconds for 500, and minutes for 2,000.
    budget : float, optional
        The bound :math:`B` of the second form.
    refit : bool, default False
        Keep only the optimum's support, and give it the weights of least error. This undoes the
        shrinking, and so gives up the budget.

    Returns
    -------
    Approximation
        Its `gap` bounds the excess of the L1 norm for `max_error`, and of the error for `k` and
        `budget`. With `refit`, it is the gap of the point that chose the support.

    Examples
    --------
    >>> gram, gamma = np.eye(3), [3.0, -2.0, 0.5]
    >>> exact_l1(gram, gamma, budget=2.0).coef.round(6).tolist()
    [1.5, -0.5, 0.0]
    >>> exact_l1(gram, gamma, k=2).coef.round(6).tolist()
    [2.5, -1.5, 0.0]
    >>> exact_l1(gram, gamma, k=2, refit=True).coef.round(6).tolist()
    [3.0, -2.0, 0.0]
    """
    if sum(limit is not None for limit in (k, max_error, budget)) != 1:
        raise ValueError(
            "exact_l1 needs exactly one limit: pass k, max_error or budget. For one of the last "
            "two, give Sparsified k=None."
        )
    check.choice("refit", refit, (False, True))
    problem = Problem(gram, gamma, "exact_l1", hull=False)
    if k is not None:
        coef, gap = _by_count(problem, check.count("k", k))
    elif budget is not None:
        budget = check.positive("budget", budget, or_zero=True)
        coef, gap = _by_budget(problem, budget / problem.coef_scale)
    else:
        max_error = check.positive("max_error", max_error, or_zero=True)
        coef, gap = _by_error(problem, problem.scaled_error(max_error))
    return problem.result(problem.refit(coef, np.flatnonzero(coef)) if refit else coef, gap)


def _by_count(problem: Problem, k: int) -> tuple[Vector, float]:
    """Return α and its gap, at the budget where the lasso path is about to exceed k atoms."""
    corner = np.zeros(problem.n)
    for start, end in pairwise(_corners(problem)):
        if np.count_nonzero(np.abs(start) + np.abs(end)) > k:
            break
        corner = end
    budget, support = np.abs(corner).sum(), np.flatnonzero(corner)
    coef = _at_budget(problem, support, np.sign(corner[support]), budget) if budget else corner
    return coef, tangent_gap(problem.gram, problem.gamma, coef, budget) * problem.error_scale


def _by_budget(problem: Problem, budget: float) -> tuple[Vector, float]:
    """Return α and its gap. In the working set, i stands for +atom i, and n + i for −atom i."""
    if np.abs(problem.gamma).sum() <= budget:
        return problem.gamma, 0.0

    def solve(signed: Indices) -> Vector:
        return _at_budget(problem, signed % problem.n, np.where(signed < problem.n, 1, -1), budget)

    def excess(coef: Vector) -> Vector:
        signs = np.sign(problem.correlations(coef))
        return (problem.excess(coef, signs) * [signs > 0, signs < 0]).ravel()

    most_aligned = np.argmax([problem.products, -problem.products])
    coef = working_set(solve, excess, np.array([most_aligned]))
    return coef, tangent_gap(problem.gram, problem.gamma, coef, budget) * problem.error_scale


def _by_error(problem: Problem, max_error: float) -> tuple[Vector, float]:
    """Return α and its gap, where the error along the lasso path has fallen to `max_error`."""
    gram, gamma, noise = problem.gram, problem.gamma, problem.error_noise(problem.gamma)
    if problem.error(0 * gamma) <= max_error:
        return 0 * gamma, 0.0
    # Stop at 4 · noise at the latest: below that, rounding would decide which atoms enter.
    for start, end in pairwise(_corners(problem)):
        near = (start + end) / 2
        if problem.kernel_error(end) <= max(max_error, 4 * noise):
            break
    # Aim just inside the bound, so that rounding cannot carry the error past it.
    coef = _at_error(problem, near, max_error - noise / 4)
    if np.abs(coef).sum() > np.abs(gamma).sum():  # This happens only if max_error is about 0.
        coef = gamma
    # The residual γ − α gives the tightest bound. If it is 0, use the path's direction K_SS⁻¹s.
    duals = gamma - coef, problem.solve(np.flatnonzero(near), np.sign(near))
    least = max(least_norm_bound(gram, gamma, max_error, dual) for dual in duals)
    return coef, (np.abs(coef).sum() - least) * problem.coef_scale


def _at_budget(problem: Problem, atoms: Indices, signs: Vector, budget: float) -> Vector:
    """Return the best weights on some atoms, with these signs and ‖α‖₁ ≤ budget.

    Their combinations form the convex hull of the origin and of each atom times sign · budget.
    """
    points, prototype = coordinates(problem.gram, problem.gamma, atoms)
    corners = np.column_stack([points * signs * budget, 0 * prototype])
    coef = np.zeros(problem.n)  # An atom may come twice, with each sign.
    np.add.at(coef, atoms, signs * budget * nearest_mixture(corners, prototype)[:-1])
    while np.abs(coef).sum() > budget:  # by rounding
        coef *= 1 - 4 * EPS
    return problem.pruned(coef)


def _at_error(problem: Problem, coef: Vector, max_error: float) -> Vector:
    """Move an L1 optimum along the lasso path until its error is `max_error`, or falls no further.

    With signs s, the path is α = K_SS⁻¹((Kγ)_S − λs), and its error is e(λ = 0) + λ² sᵀK_SS⁻¹s.
    """
    while coef.any():
        support, signs = np.flatnonzero(coef), np.sign(coef)
        free, slope = problem.refit(coef, support), problem.solve(support, signs)
        room = max(max_error - squared_error(problem.gram, problem.gamma, free), 0.0)
        moved = problem.pruned(free - np.sqrt(room / (signs @ slope)) * slope)
        crossing = np.flatnonzero(signs * moved < 0)
        if not len(crossing):
            return moved
        # The weight that passes 0 first leaves the support there.
        first = crossing[np.argmax(np.abs(moved[crossing] / coef[crossing]))]
        coef = coef + coef[first] / (coef[first] - moved[first]) * (moved - coef)
        coef[first] = 0.0
    return coef


def least_norm_bound(gram: Matrix, gamma: Vector, max_error: float, dual: Vector) -> float:
    r"""Bound from below the L1 norm of every :math:`\beta` with :math:`e(\beta) \le E`.

    For any vector :math:`y`, the inequalities of Hölder and of Cauchy and Schwarz give

    .. math:: \|\beta\|_1 \|Ky\|_\infty \ge y^\top K \beta
              \ge y^\top K \gamma - \sqrt{E\, y^\top K y}

    The bound is tight if :math:`y` is the optimum's residual :math:`\gamma - \alpha`.

    Examples
    --------
    >>> least_norm_bound(np.eye(2), np.array([3.0, 0.0]), 1.0, dual=np.array([1.0, 0.0]))
    2.0
    """
    image = gram @ dual
    reach = image @ gamma - np.sqrt(max_error * max(float(image @ dual), 0.0))
    return float(reach / np.abs(image).max()) if reach > 0 else 0.0


def _corners(problem: Problem) -> Iterator[Vector]:
    """Yield 0, and the end of each piece of the *lasso path*: the optimum as the budget grows.

    On each linear piece the support's correlations all have the size λ, which falls. A piece ends
    where another atom's correlation reaches λ, or a weight reaches 0. Tied atoms enter one by one,
    in pieces of length 0. The size of the support is not monotone, so a bisection could miss the
    first time that it passes k. scikit-learn's `lars_path_gram` does not serve: its tolerances are
    absolute, and duplicate points throw it off the path.
    """
    coef, signs = np.zeros(problem.n), np.zeros(problem.n)
    level = np.abs(problem.products).max()
    yield coef
    for _ in range(_PIECES_PER_ATOM * problem.n):
        support = np.flatnonzero(signs)
        direction = problem.solve(support, signs)
        free = problem.refit(coef + level * direction, support)  # The piece's end at λ = 0.
        # How far λ falls before each atom enters as positive, enters as negative, or leaves.
        falls, shrinks = np.full((problem.n, 3), np.inf), signs * direction < 0
        falls[:, :2] = _fall_to_enter(problem, coef, direction, free, level).T
        falls[support, :2] = np.inf
        falls[shrinks, 2] = np.abs(coef[shrinks] / direction[shrinks])
        atom, event = divmod(int(falls.argmin()), 3)
        fall = min(falls[atom, event], level)
        coef = coef + fall * direction
        yield problem.pruned(coef)
        if fall == level:
            return
        level -= fall
        signs[atom], coef[atom] = (1.0, -1.0, 0.0)[event], 0.0


def _fall_to_enter(
    problem: Problem, coef: Vector, direction: Vector, free: Vector, level: float
) -> Vector:
    """Return how far λ falls before each correlation meets +λ (first row) or −λ (second)."""
    sides = np.array([[1.0], [-1.0]])
    correlations = sides * problem.correlations(coef)
    rates = sides * problem.times(direction)
    noise = problem.correlation_noise(free) * problem.norms
    # An atom in the support's span, such as a duplicate, has no correlation left at λ = 0.
    meets = (sides * problem.correlations(free) > noise) & (rates < 1)
    room = np.where(level - correlations > noise, level - correlations, 0.0)
    return np.divide(room, 1 - rates, out=np.full(room.shape, np.inf), where=meets)
