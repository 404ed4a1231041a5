"""The convex way to choose exemplars. cvxpy solves it, and we check the result."""

import numpy as np

from kvq_ref import convex
from kvq_ref._util.types import Indices, Matrix, Vector

#: How many penalties are tried for one size. They reach down to 4⁻¹² of the largest useful one.
TRIALS = 12


def group_lasso_support(F: Matrix, T: Matrix, size: int) -> tuple[Indices, float]:
    """Return the largest support of at most `size` columns that a penalty gives, and its gap.

    The penalty λ falls until the support is large enough, and is then bisected. The size need not
    be monotone in λ, so the best trial is kept, and not the last.
    """
    # Of equal columns only one takes part, since the solver would share a weight among them all.
    distinct = np.sort(np.unique(F, axis=1, return_index=True)[1])
    F, W = F[:, distinct], np.zeros((len(distinct), T.shape[1]))
    low, high = 0.0, float(correlations(F, T, W).max())  # from this penalty on, W = 0 is optimal
    support, gap = np.empty(0, dtype=np.intp), 0.0
    for _ in range(TRIALS if high else 0):
        penalty = float(np.sqrt(low * high)) or high / 4
        W = solve(F, T, penalty, start=W)
        used = np.flatnonzero(W.any(axis=1))
        if len(support) <= len(used) <= size:
            support, gap = used, duality_gap(F, T, W, penalty)
        if len(used) == size:
            break
        low, high = (penalty, high) if len(used) > size else (low, penalty)
    return distinct[support], gap


def solve(F: Matrix, T: Matrix, penalty: float, start: Matrix) -> Matrix:
    """Return the optimal W, trying first the columns that `start` uses. Each must have length 1."""

    def on(atoms: Indices) -> Matrix:
        W = np.zeros_like(start)
        W[atoms] = convex.group_lasso(F[:, atoms], T, penalty).interior_point()
        # The solver gives no exact zeros. Set a row to 0 if that is optimal with the rest fixed.
        W[np.linalg.norm(W + F.T @ (T - F @ W), axis=1) <= penalty] = 0.0
        return W

    first = np.append(np.flatnonzero(start.any(axis=1)), correlations(F, T, start).argmax())
    return convex.working_set(on, lambda W: correlations(F, T, W) - penalty * (1 + 1e-6), first)


def correlations(F: Matrix, T: Matrix, W: Matrix) -> Vector:
    r"""Return :math:`\|C_{i\cdot}\|` for :math:`C = F^\top (T - FW)`: at the optimum, at most λ."""
    return np.linalg.norm(F.T @ (T - F @ W), axis=1)


def duality_gap(F: Matrix, T: Matrix, W: Matrix, penalty: float) -> float:
    r"""Bound how far the cost of any W lies above the group lasso's least, without a solver.

    .. math:: \tfrac12 \|R\|^2 + \lambda \sum_i \|W_{i\cdot}\|
              - \left(\langle \Theta, T\rangle - \tfrac12 \|\Theta\|^2\right)

    where :math:`R = T - FW`, and :math:`\Theta` is :math:`R` scaled down until no row of
    :math:`F^\top \Theta` is longer than :math:`\lambda`. The bracket is the dual's value, which no
    cost falls below.

    >>> F, T = np.eye(1), np.array([[3.0, 4.0]])
    >>> [round(duality_gap(F, T, share * T, penalty=1.0), 6) for share in (0.0, 0.8)]
    [8.0, 0.0]
    """
    R = T - F @ W
    theta = R * penalty / max(correlations(F, T, W).max(), penalty)
    cost = np.vdot(R, R) / 2 + penalty * np.linalg.norm(W, axis=1).sum()
    return max(float(cost - np.vdot(theta, T - theta / 2)), 0.0)
