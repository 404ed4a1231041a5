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

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._gram import check_prototype, coordinates, require_kernel
from kvq_ref._util import check
from kvq_ref._util.arrays import Array, Indices, Matrix, Vector
from kvq_ref.convex._solving import Program, SolverFailed, run_solver

if TYPE_CHECKING:
    import cvxpy as cp

__all__ = [
    "Program",
    "SolverFailed",
    "group_lasso",
    "least_error",
    "least_norm",
    "nearest_in_hull",
    "working_set",
]

Point = TypeVar("Point")


def nearest_in_hull(gram: ArrayLike, gamma: ArrayLike, atoms: Indices | None = None) -> Program:
    r"""State the projection of a prototype onto the convex hull of the points.

    .. math:: \min_\alpha\ e(\alpha) \quad\text{subject to}\quad
              \alpha \ge 0,\quad \textstyle\sum_i \alpha_i = 1
    """
    import cvxpy as cp

    A, w = _vectors(gram, gamma, atoms)
    alpha = cp.Variable(A.shape[1], name="alpha")
    error = _squared_distance(A, alpha, w, budget=1.0)
    return Program(cp.Problem(cp.Minimize(error), [alpha >= 0, cp.sum(alpha) == 1]), alpha)


def least_error(
    gram: ArrayLike, gamma: ArrayLike, budget: float, atoms: Indices | None = None
) -> Program:
    r"""State the best approximation within a `budget` :math:`B` of absolute weight.

    .. math:: \min_\alpha\ e(\alpha) \quad\text{subject to}\quad \|\alpha\|_1 \le B

    >>> least_error(np.eye(3), [3.0, -2.0, 0.5], budget=2.0).solve().round(6).tolist()
    [1.5, -0.5, 0.0]
    """
    import cvxpy as cp

    budget = check.positive("budget", budget, or_zero=True)
    A, w = _vectors(gram, gamma, atoms)
    alpha = cp.Variable(A.shape[1], name="alpha")
    error = _squared_distance(A, alpha, w, budget)
    return Program(cp.Problem(cp.Minimize(error), [cp.norm1(alpha) <= budget]), alpha)


def least_norm(
    gram: ArrayLike, gamma: ArrayLike, max_error: float, atoms: Indices | None = None
) -> Program:
    r"""State the least absolute weight that keeps the error within `max_error`, :math:`E`.

    .. math:: \min_\alpha\ \|\alpha\|_1 \quad\text{subject to}\quad e(\alpha) \le E

    >>> least_norm(np.eye(2), [3.0, 0.5], max_error=1.25).solve().round(6).tolist()
    [2.0, 0.0]
    """
    import cvxpy as cp

    radius = np.sqrt(check.positive("max_error", max_error, or_zero=True))
    A, w = _vectors(gram, gamma, atoms)
    alpha, unit = cp.Variable(A.shape[1], name="alpha"), _spacing(A)
    near = unit * cp.norm2(A / unit @ alpha - w / unit) <= radius
    return Program(cp.Problem(cp.Minimize(cp.norm1(alpha)), [near]), alpha)


def group_lasso(columns: ArrayLike, targets: ArrayLike, penalty: float) -> Program:
    r"""State the fit of several `targets` :math:`T` by a few shared `columns` of :math:`F`.

    .. math:: \min_W\ \tfrac12 \|T - FW\|^2 + \lambda \sum_i \|W_{i\cdot}\|_2

    The `penalty` :math:`\lambda` sets whole rows of :math:`W` to 0, and so drops columns.

    >>> group_lasso(np.eye(2), [[3.0, 4.0], [0.3, 0.4]], penalty=1.0).solve().round(6).tolist()
    [[2.4, 3.2], [0.0, 0.0]]
    """
    import cvxpy as cp

    F, T = check.rows("columns", columns), check.rows("targets", targets)
    penalty = check.positive("penalty", penalty, or_zero=True)
    if len(F) != len(T):
        raise ValueError(f"columns has {len(F)} rows and targets {len(T)}; they need the same.")
    F, T = _triangular(F, T)
    W = cp.Variable((F.shape[1], T.shape[1]), name="W")
    cost = _squared_distance(F, W, T) / 2 + penalty * cp.sum(cp.norm(W, 2, axis=1))
    return Program(cp.Problem(cp.Minimize(cost)), W)


def _squared_distance(A: Matrix, x: cp.Variable, w: Array, budget: float = np.inf) -> cp.Expression:
    """State ‖Ax − w‖², with a vector inside the norm that is about as large as x.

    So the norm is taken in units of the columns' `_spacing`. And if no x within the `budget` gets
    near w, it is taken from the shorter v = share · w:

        ‖Ax − w‖² = ‖Ax − v‖² − 2 (w − v)ᵀAx + ‖w‖² − ‖v‖²
    """
    import cvxpy as cp

    unit, longest, length = _spacing(A), np.linalg.norm(A, axis=0).max(), np.linalg.norm(w)
    share = budget * longest / length if longest and 0 < budget * longest < length / 2 else 1.0
    near = unit**2 * cp.sum_squares(A / unit @ x - share * w / unit)
    return near if share == 1 else near - 2 * (1 - share) * (w @ A) @ x + (1 - share**2) * length**2


def _vectors(gram: ArrayLike, gamma: ArrayLike, atoms: Indices | None) -> tuple[Matrix, Vector]:
    """Check the input, and return the A and w for which e(α) = ‖Aα − w‖²."""
    gram, gamma = check_prototype(gram, gamma)
    atoms = np.arange(len(gram)) if atoms is None else np.asarray(atoms)
    if not atoms.size:
        raise ValueError("atoms is empty. Pass the index of at least one point, or None for all.")
    require_kernel(gram[np.ix_(atoms, atoms)], "A convex problem")
    return _triangular(*coordinates(gram, gamma, atoms))


def _triangular(A: Matrix, w: Array) -> tuple[Matrix, Array]:
    """Rotate A and w, which keeps ‖Ax − w‖, until the i-th longest column fills only i rows.

    That leaves few rows, and a very long column no longer drowns the others in each of them.
    """
    order = np.argsort(-np.linalg.norm(A, axis=0))
    R, v = np.hsplit(np.linalg.qr(np.column_stack([A[:, order], w]), mode="r"), [len(order)])
    return R[:, order.argsort()], v.reshape(len(R), *w.shape[1:])


def _spacing(A: Matrix) -> float:
    """Return the usual distance of a column from the columns' middle, or else their length."""
    spacing = np.median(np.linalg.norm(A - np.median(A, axis=1, keepdims=True), axis=0))
    lengths = np.linalg.norm(A, axis=0)
    return float(spacing if spacing > 1e-7 * np.median(lengths) else lengths.max() or 1.0)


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
