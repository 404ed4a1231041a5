"""The convex relaxation of sparsity: trade the error against the L1 norm, exactly."""

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._types import Vector
from kvq_ref._validation import check_choice, check_count, check_positive
from kvq_ref.sparse import _convex
from kvq_ref.sparse._active_set import (
    Face,
    identify_support,
    polish,
    settle,
    within_budget,
    within_error,
)
from kvq_ref.sparse._approximation import EPS, Approximation
from kvq_ref.sparse._gaps import budget_gap, least_norm_bound
from kvq_ref.sparse._lasso_path import last_point_within, pieces_down_to
from kvq_ref.sparse._problem import Problem

#: Within this factor of rounding, an error bound leaves a solver no interior to work in, and the
#: polish no correlations to compare. The lasso path needs neither, and takes over.
_SOLVER_RESOLUTION = 1e3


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
        raise ValueError("exact_l1 needs exactly one limit: pass k, max_error or budget.")
    check_choice("refit", refit, (False, True))
    problem = Problem(gram, gamma, "exact_l1", hull=False)
    if k is not None:
        coef, gap = _by_count(problem, check_count("k", k))
    elif budget is not None:
        budget = check_positive("budget", budget, or_zero=True)
        coef, gap = _by_budget(problem, budget / problem.coef_unit)
    else:
        max_error = check_positive("max_error", max_error, or_zero=True)
        coef, gap = _by_error(problem, problem.scaled_error(max_error))
    return problem.result(problem.refit(coef, np.flatnonzero(coef)) if refit else coef, gap)


def _by_count(problem: Problem, k: int) -> tuple[Vector, float]:
    """The path that finds the budget is the optimum at that budget, so no solver is needed."""
    coef = last_point_within(problem, k)
    gap = budget_gap(problem.gram, problem.gamma, coef, np.abs(coef).sum())
    return coef, gap * problem.error_unit


def _by_budget(problem: Problem, budget: float) -> tuple[Vector, float]:
    if np.abs(problem.gamma).sum() <= budget:
        return problem.gamma, 0.0
    coef = np.zeros(problem.n)
    if budget > 0 and problem.error(coef) > 0:
        factor, _ = problem.factor(np.arange(problem.n))
        size = problem.length(problem.gamma)
        blurred = _convex.least_error(factor / size, problem.gamma, budget)
        if blurred is not None:
            blurred = _shrunk_to(budget, blurred)
        coef = _shrunk_to(budget, _polished(problem, within_budget(budget), blurred))
    return coef, budget_gap(problem.gram, problem.gamma, coef, budget) * problem.error_unit


def _by_error(problem: Problem, max_error: float) -> tuple[Vector, float]:
    zero = np.zeros(problem.n)
    noise = problem.error_noise(problem.gamma)
    if problem.error(zero) <= max_error:
        return zero, 0.0
    if max_error > _SOLVER_RESOLUTION * noise:
        factor, _ = problem.factor(np.arange(problem.n))
        size = problem.length(problem.gamma)
        blurred = _convex.least_norm(factor / size, problem.gamma, max_error / size**2)
        coef = _polished(problem, within_error(max_error), blurred)
        signs, duals = np.sign(coef), [problem.gamma - coef]
    else:
        pieces = pieces_down_to(problem, max_error)
        # The residual, the ideal dual point, vanishes here. The direction it came from serves.
        coef, signs, duals = pieces[-1].end, pieces[-1].signs, [p.direction for p in pieces]
    # Aim just inside the bound, so that rounding cannot carry the error past it.
    coef, _ = settle(problem, within_error(max_error - noise / 4), coef, signs)
    if np.abs(coef).sum() > np.abs(problem.gamma).sum():  # Only within rounding of an error of 0.
        coef = problem.gamma
    duals.append(problem.gamma - coef)
    bound = max(least_norm_bound(problem.gram, problem.gamma, max_error, dual) for dual in duals)
    return coef, (np.abs(coef).sum() - bound) * problem.coef_unit


def _polished(problem: Problem, face: Face, blurred: Vector | None) -> Vector:
    """Polish the solver's point. Without one, the polish has the longer way from 0."""
    start = np.zeros(problem.n) if blurred is None else identify_support(problem, blurred)
    return polish(problem, face, start)


def _shrunk_to(budget: float, coef: Vector) -> Vector:
    norm = np.abs(coef).sum()
    return coef if norm <= budget else coef * (budget / norm * (1 - 4 * EPS))
