"""The convex relaxation of sparsity: trade the error against the L1 norm, exactly."""

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref import convex
from kvq_ref._util.types import Indices, Vector
from kvq_ref._util.validation import check_choice, check_count, check_positive
from kvq_ref.sparse._approximation import Approximation
from kvq_ref.sparse._gaps import budget_gap, least_norm_bound
from kvq_ref.sparse._solving.lasso_path import first_point_with_error, last_point_within
from kvq_ref.sparse._solving.polish import at_budget, at_error, clear_weights
from kvq_ref.sparse._solving.problem import Problem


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
    gram : array-like of shape (n, n)
        The positive semi-definite Gram matrix :math:`K`.
    gamma : array-like of shape (n,)
        The prototype's coefficients :math:`\gamma`.
    k : int, optional
        Solve the second form, with the budget at which the lasso path is first about to pass k
        points. Points that tie enter the path together, so the result may have fewer, or none.
    max_error : float, optional
        The bound :math:`E` of the first form. It can always be met, since `gamma` has error 0.
        The time grows steeply with the number of points in the result: under a second for 100,
        some seconds for 500, and minutes for 2,000. A warning tells you when they pass 500.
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
    check_choice("refit", refit, (False, True))
    problem = Problem(gram, gamma, "exact_l1", hull=False)
    if k is not None:
        coef, gap = _by_count(problem, check_count("k", k))
    elif budget is not None:
        budget = check_positive("budget", budget, or_zero=True)
        coef, gap = _by_budget(problem, budget / problem.coef_scale)
    else:
        max_error = check_positive("max_error", max_error, or_zero=True)
        coef, gap = _by_error(problem, problem.scaled_error(max_error))
    return problem.result(problem.refit(coef, np.flatnonzero(coef)) if refit else coef, gap)


def _by_count(problem: Problem, k: int) -> tuple[Vector, float]:
    """Return α and its gap, at the budget where the lasso path is about to exceed k atoms."""
    corner = last_point_within(problem, k)
    budget = np.abs(corner).sum()
    coef = _least_error(problem, budget, np.flatnonzero(corner))
    return coef, budget_gap(problem.gram, problem.gamma, coef, budget) * problem.error_scale


def _by_budget(problem: Problem, budget: float) -> tuple[Vector, float]:
    if np.abs(problem.gamma).sum() <= budget:
        return problem.gamma, 0.0
    most_aligned = np.argsort(-np.abs(problem.gram @ problem.gamma), kind="stable")[:32]
    coef = _within_budget(problem, budget, most_aligned)
    return coef, budget_gap(problem.gram, problem.gamma, coef, budget) * problem.error_scale


def _by_error(problem: Problem, max_error: float) -> tuple[Vector, float]:
    gram, gamma, noise = problem.gram, problem.gamma, problem.error_noise(problem.gamma)
    if problem.error(0 * gamma) <= max_error:
        return 0 * gamma, 0.0
    # The budget is ‖α‖₁ where the lasso path reaches the error. Stop at 4 · noise at the latest:
    # below that, rounding would decide which atoms enter.
    start = first_point_with_error(problem, max(max_error, 4 * noise))
    near = _within_budget(problem, np.abs(start).sum(), np.flatnonzero(start))
    # Aim just inside the bound, so that rounding cannot carry the error past it.
    coef = at_error(problem, near, max_error - noise / 4)
    if np.abs(coef).sum() > np.abs(gamma).sum():  # This happens only if max_error is about 0.
        coef = gamma
    # The residual γ − α gives the tightest bound. If it is 0, use the path's direction K_SS⁻¹s.
    duals = gamma - coef, problem.solve(np.flatnonzero(near), np.sign(near))
    least = max(least_norm_bound(gram, gamma, max_error, dual) for dual in duals)
    return coef, (np.abs(coef).sum() - least) * problem.coef_scale


def _within_budget(problem: Problem, budget: float, start: Indices) -> Vector:
    """Solve on all atoms, by a working set that begins with `start`."""
    return convex.working_set(
        solve=lambda atoms: _least_error(problem, budget, atoms),
        excess=lambda coef: problem.excess(coef, np.sign(problem.correlations(coef))),
        start=start,
    )


def _least_error(problem: Problem, budget: float, atoms: Indices) -> Vector:
    """Solve on some atoms. The solver's variable is α / budget, so that its L1 norm is ≤ 1."""
    if not budget:
        return np.zeros(problem.n)
    gamma = problem.gamma / max(budget, 1e-30)  # Below that, the shares no longer change.
    shares = convex.least_error(problem.gram, gamma, 1.0, atoms).interior_point()
    return at_budget(problem, clear_weights(problem, atoms, shares), budget)
