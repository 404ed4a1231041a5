"""Turn a solver's approximate point, with no exact zeros, into the optimum on its support."""

import numpy as np
from scipy.optimize import nnls

from kvq_ref._util.coordinates import embed
from kvq_ref._util.types import Indices, Matrix, Vector
from kvq_ref.sparse._approximation import EPS, squared_error
from kvq_ref.sparse._solving.problem import Problem

#: A solver's weight below this share of ‖α‖₁ may be an inexact 0; see `Problem.pruned`.
_BLUR = 1e-10


def clear_weights(problem: Problem, atoms: Indices, blurred: Vector) -> Vector:
    """Return n weights: the solver's (`blurred`) on `atoms`, with tiny ones and all others 0."""
    coef = np.zeros(problem.n)
    coef[atoms] = blurred
    return problem.pruned(coef, _BLUR)


def on_simplex(problem: Problem, support: Indices) -> Vector:
    """Return the best convex weights on a support."""
    coef = np.zeros(problem.n)
    coef[support] = _nearest_mixture(*embed(problem.gram, problem.gamma, support))
    return problem.pruned(coef)


def at_budget(problem: Problem, signed: Vector, budget: float) -> Vector:
    """Return the best weights with the signs of `signed` and ‖α‖₁ ≤ budget.

    Their combinations form the convex hull of the origin and of each atom times sign · budget.
    """
    support, coef = np.flatnonzero(signed), np.zeros(problem.n)
    atoms, prototype = embed(problem.gram, problem.gamma, support)
    reach = budget * np.sign(signed[support])
    corners = np.column_stack([atoms * reach, 0 * prototype])
    coef[support] = reach * _nearest_mixture(corners, prototype)[:-1]
    while np.abs(coef).sum() > budget:  # by rounding
        coef *= 1 - 4 * EPS
    return problem.pruned(coef)


def at_error(problem: Problem, coef: Vector, max_error: float) -> Vector:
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


def _nearest_mixture(corners: Matrix, target: Vector) -> Vector:
    """Return the convex weights that bring the columns of `corners` nearest to `target`.

    Up to a factor, they are the non-negative least-squares fit of (0, c) by the columns
    (corner − target, c), for any c > 0 (Lawson & Hanson 1974, ch. 23). That has exact zeros.
    """
    offsets = corners - target[:, None]
    c = np.linalg.norm(offsets, axis=0).min() or 1.0
    lifted = np.vstack([offsets / c, np.ones(offsets.shape[1])])
    weights, _ = nnls(lifted, np.append(0 * target, 1.0), maxiter=100 * offsets.shape[1])
    return weights / weights.sum()
