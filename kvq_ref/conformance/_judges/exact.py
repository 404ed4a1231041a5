"""Judges of the exact sparsifiers: feasible, and no worse than a feasible point of our own.

The optimum need not be unique, so coefficients are never compared. If our point missed the
optimum, that could hide a fault, but could not raise a false alarm.
"""

from itertools import combinations

import numpy as np
from scipy.optimize import brentq

from kvq_ref._types import Matrix, Vector
from kvq_ref.conformance._judges.judgement import PASSED, Answer, Case, Judgement
from kvq_ref.conformance._judges.sparse_problem import SparseProblem, refused, too_many


def best_subset(case: Case, answer: Answer) -> Judgement:
    problem, k = SparseProblem(case), case["k"]
    best = _least(problem, _fits(problem, k, affine=False))
    if answer is None:
        return refused(best)
    slack = problem.error_noise(best) + problem.error_noise(answer[0])
    return _objective(problem, answer[0], best, slack, too_many(np.count_nonzero(answer[0]), k))


def exact_hull(case: Case, answer: Answer) -> Judgement:
    problem, k = SparseProblem(case), case["k"]
    best = problem.on_hull(range(problem.n))
    if np.count_nonzero(best) > k:
        # The optimum lies inside a face of the hull, where it is the best affine fit.
        fits = np.vstack([_fits(problem, size, affine=True) for size in range(1, k + 1)])
        best = _least(problem, fits[(fits.min(axis=1) >= 0) & (abs(fits.sum(axis=1) - 1) < 1e-9)])
    if answer is None:
        return refused(best)
    infeasible = problem.off_hull(answer[0]) or too_many(len(problem.support(answer[0])), k)
    return _objective(problem, answer[0], best, problem.solver_slack(best), infeasible)


def exact_l1_budget(case: Case, answer: Answer) -> Judgement:
    problem, budget = SparseProblem(case), case["budget"]
    best = problem.in_l1_ball(budget)
    if answer is None:
        return refused(best)
    norm = abs(answer[0]).sum()
    over = norm > budget + problem.tolerance * (budget + problem.mass)
    infeasible = f"Its L1 norm is {norm:.10g}, above the budget." if over else ""
    return _objective(problem, answer[0], best, problem.solver_slack(best), infeasible)


def exact_l1_error(case: Case, answer: Answer) -> Judgement:
    """The least error falls as the budget grows, so at the least norm it just meets the limit."""
    problem, limit = SparseProblem(case), case["max_error"]
    if answer is None:
        return refused(_shortest(problem, limit))
    alpha = answer[0]
    slack = problem.solver_slack(problem.gamma)
    error, norm = problem.error(alpha), abs(alpha).sum()
    if error > limit + slack:
        text = f"Its error is {error:.10g}, above max_error."
        return refused(_shortest(problem, limit), text, (error - limit) / slack)
    if norm <= problem.n * problem.tolerance * problem.mass:
        return Judgement(PASSED, 0.0, (np.zeros(problem.n),))
    rival = problem.in_l1_ball(min(norm, 2 * problem.mass))
    ratio = max(limit - problem.error(rival), error - limit) / slack
    if ratio <= 1:
        return problem.within(ratio, slack, rival)
    best = _shortest(problem, limit)
    return refused(best, f"Its L1 norm is {norm:.10g}, but {abs(best).sum():.10g} will do.", ratio)


def _shortest(problem: SparseProblem, limit: float) -> Vector:
    def excess(share: float) -> float:
        return problem.error(problem.in_l1_ball(share * problem.mass)) - limit

    return problem.in_l1_ball(0 if excess(0) <= 0 else brentq(excess, 0, 1) * problem.mass)


def _objective(
    problem: SparseProblem, alpha: Vector, best: Vector, slack: float, infeasible: str
) -> Judgement:
    if infeasible:
        return refused(best, infeasible)
    error, least = problem.error(alpha), problem.error(best)
    if error - least <= slack:
        return problem.within((error - least) / slack, slack, best)
    text = f"Its error is {error:.10g}, but {least:.10g} can be reached."
    return refused(best, text, (error - least) / slack)


def _fits(problem: SparseProblem, size: int, affine: bool) -> Matrix:
    """Return the least-squares fit on each support of a size. `affine` ones sum to 1."""
    supports = np.array(list(combinations(range(problem.n), size)))
    systems = problem.gram[supports[:, :, None], supports[:, None, :]] / problem.largest
    sides = problem.target[supports] / problem.largest
    if affine:  # a Lagrange multiplier joins the unknowns
        systems = np.pad(systems, ((0, 0), (0, 1), (0, 1)), constant_values=1)
        systems[:, -1, -1] = 0
        sides = np.pad(sides, ((0, 0), (0, 1)), constant_values=1)
    weights = (np.linalg.pinv(systems, rtol=1e-12, hermitian=True) @ sides[..., None])[..., 0]
    fits = np.zeros((len(supports), problem.n))
    np.put_along_axis(fits, supports, weights[:, :size], axis=1)
    return fits


def _least(problem: SparseProblem, fits: Matrix) -> Vector:
    """Choose the fit that is surely best. One with huge weights may only exploit rounding."""
    errors = np.vecdot((fits - problem.gamma) @ problem.gram, fits - problem.gamma)
    noise = problem.rounding * problem.largest * (problem.mass + abs(fits).sum(axis=1)) ** 2
    return fits[(errors + noise).argmin()]
