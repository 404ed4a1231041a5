"""Judges of the exact sparsifiers: feasible, and no worse than a feasible point of our own.

The optimum need not be unique, so coefficients are never compared. If our point missed the
optimum, that could hide a fault, but could not raise a false alarm.
"""

from itertools import combinations
from math import comb

import numpy as np
from scipy.optimize import brentq

from kvq_ref._util.types import Indices, Vector
from kvq_ref.conformance._judges.judgement import PASSED, TOO_WIDE, Answer, Case, Judgement
from kvq_ref.conformance._judges.sparse.problem import SparseProblem, failed, too_many

#: The most entries in the systems of all the supports that are tried.
MOST_ENTRIES = 3_000_000
UNSEARCHED = "there are too many supports to try them all, and none of those tried is better"


def best_subset(case: Case, answer: Answer) -> Judgement:
    problem, k = SparseProblem(case), case["k"]
    atoms = _affordable(problem, k, answer)
    best = _best_fit(problem, atoms, k, hull=False)[1]
    if answer is None:
        return failed(best)
    slack = problem.error_noise(best) + problem.error_noise(answer[0])
    excess = too_many(np.count_nonzero(answer[0]), k)
    verdict = _objective(problem, answer[0], best, slack, excess)
    return verdict.undecidable_if(UNSEARCHED, len(atoms) < problem.n)


def exact_hull(case: Case, answer: Answer) -> Judgement:
    problem, k = SparseProblem(case), case["k"]
    best, searched = problem.on_hull(range(problem.n)), True
    if np.count_nonzero(best) > k:
        # The optimum lies inside a face of the hull, where it is the best affine fit.
        atoms = _affordable(problem, k, answer)
        sizes = [size for size in range(1, k + 1) if _affords(len(atoms), size)]
        searched = (len(atoms), len(sizes)) == (problem.n, k)
        fits = (_best_fit(problem, atoms, size, hull=True) for size in sizes)
        best = min(fits, key=lambda fit: fit[0])[1]
    if answer is None:
        return failed(best)
    infeasible = problem.off_hull(answer[0]) or too_many(len(problem.support(answer[0])), k)
    slack = problem.solver_slack(best)
    verdict = _objective(problem, answer[0], best, slack, infeasible, hull=True)
    return verdict.undecidable_if(UNSEARCHED, not searched)


def exact_l1_budget(case: Case, answer: Answer) -> Judgement:
    problem, budget = SparseProblem(case), case["budget"]
    best = problem.in_l1_ball(budget)
    if answer is None:
        return failed(best)
    norm = abs(answer[0]).sum()
    over = norm > budget + problem.tolerance * (budget + problem.mass)
    infeasible = f"Its L1 norm is {norm:.10g}, above the budget." if over else ""
    return _objective(problem, answer[0], best, problem.solver_slack(best), infeasible)


def exact_l1_error(case: Case, answer: Answer) -> Judgement:
    """The least error falls as the budget grows, so at the least norm it just meets the limit."""
    problem, limit = SparseProblem(case), case["max_error"]
    if answer is None:
        return failed(_shortest(problem, limit))
    alpha = answer[0]
    slack = problem.solver_slack(problem.gamma)
    error, norm = problem.error(alpha), abs(alpha).sum()
    if error > limit + slack:
        text = f"Its error is {error:.10g}, above max_error."
        return failed(_shortest(problem, limit), text, (error - limit) / slack)
    rival = problem.in_l1_ball(min(norm, 2 * problem.mass))
    ratio = max(limit - problem.error(rival), error - limit) / slack
    if norm <= problem.sum_tolerance * problem.mass and problem.length <= limit + slack:
        ratio, rival = 0.0, np.zeros(problem.n)
    if ratio <= 1:
        # Otherwise γ itself, or 0, would do as well.
        margin = min(limit, abs(problem.length - limit) or limit)
        passed = Judgement(PASSED, max(ratio, 0.0), (rival,))
        return passed.undecidable_if(TOO_WIDE, slack > problem.precision.widest_bound * margin)
    best = _shortest(problem, limit)
    return failed(best, f"Its L1 norm is {norm:.10g}, but {abs(best).sum():.10g} will do.", ratio)


def _shortest(problem: SparseProblem, limit: float) -> Vector:
    def excess(share: float) -> float:
        return problem.error(problem.in_l1_ball(share * problem.mass)) - limit

    return problem.in_l1_ball(0 if excess(0) <= 0 else brentq(excess, 0, 1) * problem.mass)


def _objective(
    problem: SparseProblem,
    alpha: Vector,
    best: Vector,
    slack: float,
    infeasible: str,
    hull: bool = False,
) -> Judgement:
    if infeasible:
        return failed(best, infeasible)
    error, least = problem.error(alpha), problem.error(best)
    if error - least <= slack:
        return problem.within((error - least) / slack, slack, best, hull)
    text = f"Its error is {error:.10g}, but {least:.10g} can be reached."
    return failed(best, text, (error - least) / slack)


def _affords(atoms: int, size: int) -> bool:
    return comb(atoms, size) * size**2 <= MOST_ENTRIES


def _affordable(problem: SparseProblem, k: int, answer: Answer) -> Indices:
    """Return all atoms or, if that search is too long, the answer's and the best to swap in."""
    alpha = np.zeros(problem.n) if answer is None else answer[0]
    count = next((n for n in range(problem.n, k, -1) if _affords(n, k)), k)
    scores = abs(problem.correlations(alpha)) / np.sqrt(problem.gram.diagonal())
    return np.sort(np.lexsort((scores, abs(alpha)))[-count:])


def _best_fit(
    problem: SparseProblem, atoms: Indices, size: int, hull: bool
) -> tuple[float, Vector]:
    """Fit each support of a size by least squares, and return the least error with its fit.

    A fit with huge weights may only exploit rounding, so its error is taken at its greatest.
    """
    supports = np.array(list(combinations(atoms, size)))
    blocks, targets = (
        problem.gram[supports[:, :, None], supports[:, None]],
        problem.target[supports],
    )
    systems, sides = blocks / problem.largest, targets / problem.largest
    if hull:  # a Lagrange multiplier makes the weights sum to 1
        systems = np.pad(systems, ((0, 0), (0, 1), (0, 1)), constant_values=1)
        systems[:, -1, -1] = 0
        sides = np.pad(sides, ((0, 0), (0, 1)), constant_values=1)
    weights = (np.linalg.pinv(systems, rtol=1e-12, hermitian=True) @ sides[..., None])[:, :size, 0]
    errors = np.vecdot(weights, np.vecdot(blocks, weights[:, None]) - 2 * targets)
    errors += problem.spread * problem.largest * abs(weights).sum(axis=1) ** 2
    if hull:
        errors[(weights.min(axis=1) < 0) | (abs(weights.sum(axis=1) - 1) > 1e-9)] = np.inf
    best, alpha = errors.argmin(), np.zeros(problem.n)
    alpha[supports[best]] = weights[best]
    return errors[best], alpha
