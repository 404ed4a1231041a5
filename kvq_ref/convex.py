r"""Each convex problem, stated once in cvxpy. Add constraints of your own, and solve it.

The first three choose weights :math:`\alpha` to stand in for a prototype's :math:`\gamma`, with
the error :math:`e(\alpha) = (\alpha - \gamma)^\top K (\alpha - \gamma)`. They take :math:`K` as
`gram`, which must be positive semi-definite. With `atoms`, an array of indices, only those points
get a weight, and the variable has one entry for each of them.

>>> hull = nearest_in_hull(np.eye(3), [0.8, 0.6, -0.4])
>>> hull.solve().round(6).tolist()
[0.6, 0.4, 0.0]
>>> hull.solve(hull.variable <= 0.5).round(6).tolist()
[0.5, 0.5, 0.0]

cvxpy takes a second to load, so each function imports it on first use.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._util.coordinates import coordinates
from kvq_ref._util.types import Array, Indices, Matrix, Vector
from kvq_ref._util.validation import check_count, check_gram, check_positive, check_rows

if TYPE_CHECKING:
    import cvxpy as cp

__all__ = [
    "Program",
    "SolverFailed",
    "coordinates",
    "group_lasso",
    "least_error",
    "least_norm",
    "nearest_in_hull",
    "relaxed_partition",
    "working_set",
]

Point = TypeVar("Point")

#: The first is at the edge of float64, so that small weights stand clear of blurred zeros. If the
#: solver breaks down on its way there, it gets the next.
_TOLERANCES = (1e-12, 1e-7)


def nearest_in_hull(gram: ArrayLike, gamma: ArrayLike, atoms: Indices | None = None) -> Program:
    r"""State the projection of a prototype onto the convex hull of the points.

    .. math:: \min_\alpha\ e(\alpha) \quad\text{subject to}\quad
              \alpha \ge 0,\quad \textstyle\sum_i \alpha_i = 1
    """
    import cvxpy as cp

    A, w = coordinates(gram, gamma, atoms)
    alpha = cp.Variable(A.shape[1])
    problem = cp.Problem(cp.Minimize(_error(A, w, alpha)), [alpha >= 0, cp.sum(alpha) == 1])
    return Program(problem, alpha, _error_unit(A, w))


def least_error(
    gram: ArrayLike, gamma: ArrayLike, budget: float, atoms: Indices | None = None
) -> Program:
    r"""State the best approximation within a `budget` :math:`B` of absolute weight.

    .. math:: \min_\alpha\ e(\alpha) \quad\text{subject to}\quad \|\alpha\|_1 \le B

    >>> least_error(np.eye(3), [3.0, -2.0, 0.5], budget=2.0).solve().round(6).tolist()
    [1.5, -0.5, 0.0]
    """
    import cvxpy as cp

    budget = check_positive("budget", budget, or_zero=True)
    A, w = coordinates(gram, gamma, atoms)
    alpha = cp.Variable(A.shape[1])
    problem = cp.Problem(cp.Minimize(_error(A, w, alpha)), [cp.norm1(alpha) <= budget])
    return Program(problem, alpha, _error_unit(A, w))


def least_norm(
    gram: ArrayLike, gamma: ArrayLike, max_error: float, atoms: Indices | None = None
) -> Program:
    r"""State the least absolute weight that keeps the error within `max_error`, :math:`E`.

    .. math:: \min_\alpha\ \|\alpha\|_1 \quad\text{subject to}\quad e(\alpha) \le E

    >>> least_norm(np.eye(2), [3.0, 0.5], max_error=1.25).solve().round(6).tolist()
    [2.0, 0.0]
    """
    import cvxpy as cp

    radius = np.sqrt(check_positive("max_error", max_error, or_zero=True))
    A, w = coordinates(gram, gamma, atoms)
    alpha = cp.Variable(A.shape[1])
    unit = np.sqrt(radius * np.linalg.norm(w)) or np.linalg.norm(w) or 1.0  # between both sides
    near = cp.norm2((A @ alpha - w) / unit) <= radius / unit
    return Program(cp.Problem(cp.Minimize(cp.norm1(alpha)), [near]), alpha)


def group_lasso(columns: ArrayLike, targets: ArrayLike, penalty: float) -> Program:
    r"""State the fit of several `targets` :math:`T` by a few shared `columns` of :math:`F`.

    .. math:: \min_W\ \tfrac12 \|T - FW\|^2 + \lambda \sum_i \|W_{i\cdot}\|_2

    The `penalty` :math:`\lambda` sets whole rows of :math:`W` to 0, and so drops columns.

    >>> group_lasso(np.eye(2), [[3.0, 4.0], [0.3, 0.4]], penalty=1.0).solve().round(6).tolist()
    [[2.4, 3.2], [0.0, 0.0]]
    """
    import cvxpy as cp

    F, T = check_rows("columns", columns), check_rows("targets", targets)
    penalty = check_positive("penalty", penalty, or_zero=True)
    if len(F) != len(T):
        raise ValueError(f"columns has {len(F)} rows and targets {len(T)}; they need the same.")
    W = cp.Variable((F.shape[1], T.shape[1]))
    misfit = sum(_error(F, target, W[:, j]) for j, target in enumerate(T.T))
    cost = misfit / 2 + penalty * cp.sum(cp.norm(W, 2, axis=1))
    return Program(cp.Problem(cp.Minimize(cost)), W, unit=float(np.sum(T**2)) or 1.0)


def relaxed_partition(gram: ArrayLike, n_clusters: int) -> Program:
    r"""State Peng and Wei's (2007) relaxation of the best partition into :math:`m` clusters.

    .. math:: \min_Z\ \tfrac1n (\operatorname{tr} K - \langle K, Z\rangle) \quad\text{subject to}
              \quad Z \ge 0,\quad Z \succeq 0,\quad Z1 = 1,\quad \operatorname{tr} Z = m

    A partition has :math:`Z_{ij} = 1/|C|` where two points share the cluster :math:`C`, and 0
    elsewhere. That meets the constraints, and its objective is its quantisation error. So no
    partition lies below this optimum, which :func:`~kvq_ref.quantisation_bound` proves.

    >>> x = np.array([0.0, 1.0, 10.0])
    >>> relaxed_partition(np.outer(x, x), n_clusters=2).solve().round(4).tolist()
    [[0.5, 0.5, 0.0], [0.5, 0.5, 0.0], [0.0, 0.0, 1.0]]
    """
    import cvxpy as cp

    K, m = check_gram("gram", gram), check_count("n_clusters", n_clusters)
    Z = cp.Variable(K.shape, symmetric=True)
    error = (np.trace(K) - cp.sum(cp.multiply(K, Z))) / len(K)
    like_a_partition = [Z >= 0, Z >> 0, cp.sum(Z, axis=1) == 1, cp.trace(Z) == m]
    return Program(cp.Problem(cp.Minimize(error), like_a_partition), Z, np.abs(K).mean() or 1.0)


def _error(A: Matrix, w: Vector, alpha: cp.Expression) -> cp.Expression:
    """Return ‖Aα − w‖², multiplied out: the solver then needs no variable for each coordinate."""
    import cvxpy as cp

    return cp.quad_form(alpha, cp.psd_wrap(A.T @ A)) - 2 * (w @ A) @ alpha + w @ w


def _error_unit(A: Matrix, w: Vector) -> float:
    """Return about how much the error changes when one weight does."""
    return float(np.abs(w @ A).max() + (A**2).sum(axis=0).min()) or 1.0


class SolverFailed(ValueError):
    """The solver found no optimum: the constraints contradict each other, or it gave up."""


@dataclass(frozen=True)
class Program:
    """A cvxpy problem that is not yet solved, and its variable."""

    #: The objective and its constraints, in the units of the input.
    problem: cp.Problem
    #: The weights to be found, on which further constraints can be put.
    variable: cp.Variable
    #: The objective's usual size. The solver's tolerances are absolute, so we divide by it.
    unit: float = 1.0

    def solve(self, *constraints: cp.Constraint) -> Array:
        """Return the variable's optimal value, with exact zeros, under any further `constraints`.

        It solves twice. The second time, the entries that came out next to 0 are held at 0.
        """
        point = self.interior_point(*constraints)
        least = self.problem.objective.value
        zero = np.abs(point) < 1e-6 * np.abs(point).max(initial=1e-3)
        with suppress(SolverFailed):  # The constraints may need those small entries.
            sparse = self.interior_point(*constraints, self.variable[zero] == 0)
            if self.problem.objective.value <= least + 1e-9 * self.unit:
                return np.where(zero, 0.0, sparse)
        return point

    def interior_point(self, *constraints: cp.Constraint) -> Array:
        """Return the optimum as the solver gives it: from inside the set, with no exact 0."""
        import cvxpy as cp

        objective = self.problem.objective / self.unit
        problem = cp.Problem(objective, [*self.problem.constraints, *constraints])
        for limit in _TOLERANCES:
            with suppress(cp.SolverError), warnings.catch_warnings():
                warnings.filterwarnings("ignore", message="Solution may be inaccurate")
                problem.solve(cp.CLARABEL, tol_gap_abs=limit, tol_gap_rel=limit, tol_feas=limit)
            if problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
                return self.variable.value.copy()
        raise SolverFailed(
            f"cvxpy found no optimum: its status is {problem.status or cp.SOLVER_ERROR!r}. Check "
            "that some weights meet all the constraints at once."
        )

    def rough_dual(self, constraint: cp.Constraint) -> Array:
        """Estimate a constraint's multipliers to a few digits, unchecked: NaN if that fails.

        It takes at most 800 cheap steps of SCS, and so reaches sizes that `solve` cannot.
        """
        import cvxpy as cp

        with suppress(cp.SolverError), warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="Solution may be inaccurate")
            self.problem.solve(cp.SCS, eps=1e-4, max_iters=800)
        found = constraint.dual_value
        return np.full(constraint.shape, np.nan) if found is None else np.asarray(found)


def working_set(
    solve: Callable[[Indices], Point], excess: Callable[[Point], Vector], start: Indices
) -> Point:
    """Solve a problem with a sparse optimum on a few of its atoms, and check it on all.

    The optimum over any set that holds its support is the optimum over all atoms. So solve on a
    small set, add the atoms that would improve the result most, and repeat until there are none.

    Parameters
    ----------
    solve : callable
        From an array of indices to the optimum over those atoms.
    excess : callable
        From that optimum to a number for every atom: positive if the atom would improve it.
    start : ndarray of int
        The first set. It at most doubles in a round.
    """
    atoms = np.unique(start)
    while True:
        point = solve(atoms)
        violation = excess(point)
        wanted = np.setdiff1d(np.flatnonzero(violation > 0), atoms)
        if not len(wanted):
            return point
        worst = wanted[np.argsort(-violation[wanted], kind="stable")]
        atoms = np.union1d(atoms, worst[: max(len(atoms), 1)])
