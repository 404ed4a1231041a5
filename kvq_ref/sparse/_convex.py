"""The three convex problems, as cvxpy states them. No other module imports cvxpy.

Each takes a factor F of the Gram matrix, K = FᵀF, so that e(α) = ‖F(α − γ)‖². Each returns the
solver's point, which has no exact zeros, or None if the solver does not reach an optimum.
cvxpy takes seconds to load, so it is imported on first use.
"""

import warnings
from typing import Any

import numpy as np

from kvq_ref._types import Matrix, Vector


def nearest_in_hull(factor: Matrix, gamma: Vector) -> Vector | None:
    """Minimise e(α) subject to α ≥ 0 and Σα = 1."""
    import cvxpy as cp

    alpha = cp.Variable(len(gamma))
    error = cp.sum_squares(factor @ (alpha - gamma))
    return _solve(cp.Problem(cp.Minimize(error), [alpha >= 0, cp.sum(alpha) == 1]), alpha)


def least_error(factor: Matrix, gamma: Vector, budget: float) -> Vector | None:
    """Minimise e(α) subject to ‖α‖₁ ≤ budget."""
    import cvxpy as cp

    alpha = cp.Variable(len(gamma))
    error = cp.sum_squares(factor @ (alpha - gamma))
    return _solve(cp.Problem(cp.Minimize(error), [cp.norm1(alpha) <= budget]), alpha)


def least_norm(factor: Matrix, gamma: Vector, max_error: float) -> Vector | None:
    """Minimise ‖α‖₁ subject to e(α) ≤ max_error."""
    import cvxpy as cp

    alpha = cp.Variable(len(gamma))
    distance = cp.norm2(factor @ (alpha - gamma))
    return _solve(cp.Problem(cp.Minimize(cp.norm1(alpha)), [distance <= np.sqrt(max_error)]), alpha)


def _solve(problem: Any, alpha: Any) -> Vector | None:
    import cvxpy as cp

    with warnings.catch_warnings():
        # The point is polished and certified afterwards, so an inaccurate one will do.
        warnings.filterwarnings("ignore", message="Solution may be inaccurate")
        try:
            problem.solve(solver=cp.CLARABEL)
        except cp.SolverError:
            return None
    return alpha.value if problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE) else None
