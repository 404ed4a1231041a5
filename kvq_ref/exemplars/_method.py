"""The two steps of distilling: choose columns of the proximities F, and fit their weights."""

from functools import cached_property
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from kvq_ref import convex
from kvq_ref._util.arrays import Indices, Matrix, Vector
from kvq_ref.kernels.scales import ROUNDING, median_distance
from kvq_ref.sparse import Search, SearchTooLarge

SELECTIONS = ("greedy", "exchange", "group_lasso", "best_subset")

#: The limit on supports × prototypes for ``"best_subset"``. It takes under a minute.
MAX_WORK = 2 * 10**9

#: Added to the diagonal of FᵀF, just above its rounding error, so that no block of it is singular.
RIDGE = 1e-13

#: The group lasso's penalties for one size. They reach down to 4⁻¹² of the largest useful one.
TRIALS = 12

#: τ is the training points' median margin divided by this. That makes τ about RSLVQ's own σ².
SHARPNESS = 4.0

#: μ, the weight of least squares beside the cross-entropy.
ANCHOR = 1e-3

#: A smaller singular value of the normalised columns is rounding error, and is left out.
RANK_TOLERANCE = 1e-11


class Selection:
    r"""The problem of choosing `size` columns S of the proximities F that fit the scores T.

    .. math:: \min_{S, W, b}\ \|T - F_S W - \mathbf{1} b^\top\|^2

    F's diagonal is clipped first. Centring F and T removes b, and scaling each column to length 1
    removes the data's scale.

    Examples
    --------
    >>> F = np.random.default_rng(0).normal(size=(6, 6))
    >>> Selection(F, T=5 + 2 * F[:, [1]] - F[:, [4]]).choose(2, "best_subset")[0].tolist()
    [1, 4]
    """

    def __init__(self, F: Matrix, T: Matrix) -> None:
        self.F, _ = normalised(clipped(F, np.arange(len(F))))
        targets, lengths = normalised(T)
        shares = lengths / (lengths.max() or 1.0)
        self.T = targets * shares / (np.linalg.norm(shares) or 1.0)

    @cached_property
    def search(self) -> Search:
        """The same problem in terms of G = FᵀF and C = FᵀT."""
        return Search(self.F.T @ self.F, self.F.T @ self.T, np.full(len(self.F), RIDGE))

    def choose(self, size: int, method: str) -> tuple[Indices, float, float | None]:
        """Return the columns, the share of the scores' variance that they miss, and any gap.

        There are fewer than `size` columns if more would fit no better, but at least one.
        """
        gap = None
        if size == len(self.F):
            support = np.arange(size)
        elif method == "greedy":
            support = self.search.greedy(size)
        elif method == "exchange":
            support = self.search.exchange(size)
        elif method == "best_subset":
            if not can_try_all(size, len(self.F), self.T.shape[1]):
                raise SearchTooLarge(
                    f"There are too many ways to choose {size} of {len(self.F)} points to try "
                    'them all. Ask for fewer exemplars, or use method="exchange".'
                )
            support = self.search.best(size)
        else:
            support, gap = group_lasso_support(self.F, self.T, size)
        support = np.sort(support) if len(support) else np.arange(1)
        F = self.F[:, support]
        return support, float(np.sum((self.T - F @ np.linalg.lstsq(F, self.T)[0]) ** 2)), gap


def clipped(F: Matrix, points: Indices) -> Matrix:
    """Clip each point's proximity to itself into the range of the rest of its column.

    F has a row for every training point, and a column for each of `points`. No new object is as
    close to an exemplar as the exemplar itself, and that one entry can outweigh all the others.

    >>> clipped(np.array([[9.0, 2, 1], [2, 9, 3], [1, 3, 2]]), np.arange(3)).diagonal()
    array([2., 3., 2.])
    """
    result, own = F.copy(), (points, np.arange(len(points)))
    result[own] = F[points - 1, own[1]]  # any other entry of the column
    result[own] = F[own].clip(result.min(axis=0), result.max(axis=0))
    is_flat = np.ptp(result, axis=0) <= ROUNDING * np.abs(F[own])  # what is left is only rounding
    result[:, is_flat] = result[0, is_flat]
    return result


def can_try_all(size: int, n: int, m: int) -> bool:
    """Say whether best_subset stays within MAX_WORK. Above size 4, a support counts (size/4)⁶."""
    return comb(n, size) <= MAX_WORK / m / max(size / 4, 1) ** 6


def normalised(F: Matrix) -> tuple[Matrix, Vector]:
    """Return the columns centred and of length 1, and their lengths. A constant one becomes 0."""
    peaks = np.abs(F).max(axis=0).clip(min=np.finfo(float).tiny)
    columns = F / peaks  # so that no square overflows
    columns -= columns.mean(axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->j", columns, columns))  # norm would copy the matrix
    lengths[np.ptp(columns, axis=0) <= ROUNDING] = 0.0
    columns /= np.where(lengths > 0, lengths, np.inf)
    return columns, lengths * peaks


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
        W = solve_group_lasso(F, T, penalty, start=W)
        used = np.flatnonzero(W.any(axis=1))
        if len(support) <= len(used) <= size:
            support, gap = used, duality_gap(F, T, W, penalty)
        if len(used) == size:
            break
        low, high = (penalty, high) if len(used) > size else (low, penalty)
    return distinct[support], gap


def solve_group_lasso(F: Matrix, T: Matrix, penalty: float, start: Matrix) -> Matrix:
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


class Directions(NamedTuple):
    """Some principal directions U = (F − mean) V of the columns F, and the error to expect."""

    mean: Vector
    U: Matrix
    V: Matrix
    error: float


def trusted_directions(F: Matrix, T: Matrix, n: float, fewest: int = 1) -> Directions:
    r"""Return the leading principal directions of F that should fit the centred T.

    With nearly as many columns as there are distinct objects :math:`n`, least squares passes
    through every training point, and swings wildly at new ones. So the fit uses only the first
    :math:`r` left singular vectors :math:`U_r`, for the :math:`r < n/2` that minimises

    .. math:: \|T - U_r U_r^\top T\| \,/\, (1 - 2r/n)

    That is generalised cross-validation with each direction charged twice, since the columns were
    themselves chosen to fit T. There are at least `fewest` directions, if F has so many.

    >>> F = np.random.default_rng(0).normal(size=(20, 19))
    >>> T = F[:, :1] - F[:, 0].mean()
    >>> few, many = trusted_directions(F[:, :3], T, n=20), trusted_directions(F, T, n=20)
    >>> few.U.shape[1], many.U.shape[1] < 10
    (3, True)
    """
    columns, lengths = normalised(F)
    U, singular, Vt = np.linalg.svd(columns, full_matrices=False)
    U = U[:, singular > RANK_TOLERANCE]
    parts, ranks = U.T @ T, np.flatnonzero(np.arange(U.shape[1] + 1) < n / 2)
    # Summed from the far end, since taking the parts from ‖T‖² would cancel for an exact fit.
    missed = np.cumsum([np.sum((T - U @ parts) ** 2), *np.vecdot(parts, parts)[::-1]])[::-1]
    errors = np.sqrt(missed[ranks]) / (1 - 2 * ranks / n)
    r = min(max(int(errors.argmin()), fewest), U.shape[1])
    V = Vt[:r].T / singular[:r] / np.where(lengths > 0, lengths, np.inf)[:, None]
    return Directions(F.mean(axis=0), U[:, :r], V, float(errors.min()))


def fit_weights(
    directions: Directions, T: Matrix, temperature: float, importance: Vector
) -> tuple[Matrix, Vector]:
    r"""Return W, and the scores at the mean row of F, such that FW + b gives T's decisions.

    .. math:: \min_Z\ -\sum_{ij} c_i \operatorname{softmax}(T/\tau)_{ij}
              \log \operatorname{softmax}(Z)_{ij} + \frac\mu2 \|Z - T/\tau\|^2,
              \qquad \tau Z = FW + \mathbf{1} b^\top

    Least squares alone weighs all scores equally, even those too low to affect a decision. The
    cross-entropy fits the scores near each point's highest, and the second term keeps the rest
    near T. Both are least at :math:`Z = T/\tau`, so an exact fit stays exact. Each point's
    `importance` is :math:`c_i`, and W lies within the `directions` of F.

    >>> F = np.array([[0.0], [1.0], [5.0]])
    >>> T = np.hstack([F - 1, 1 - F])
    >>> W, at_mean = fit_weights(trusted_directions(F, T - [1, -1], n=3), T, 1.0, np.ones(3))
    >>> W.round(6).tolist(), at_mean.round(6).tolist()
    ([[1.0, -1.0]], [1.0, -1.0])
    """
    # In an orthonormal basis of the columns, their correlation does not slow the descent.
    basis = np.column_stack([np.full(len(T), len(T) ** -0.5), directions.U])
    P, start = importance[:, None] * softmax(T / temperature, axis=1), basis.T @ T / temperature

    def cost_and_gradient(flat: Vector) -> tuple[float, Vector]:
        change = flat.reshape(start.shape)  # ‖Z − T/τ‖² = ‖change‖² + a constant
        Z = basis @ (start + change)
        Z -= Z.max(axis=1, keepdims=True)
        log_Q = Z - np.log(np.exp(Z).sum(axis=1, keepdims=True))  # SciPy's log_softmax is slower
        gradient = basis.T @ (importance[:, None] * np.exp(log_Q) - P) + ANCHOR * change
        return float(ANCHOR / 2 * flat @ flat - np.vdot(P, log_Q)), gradient.ravel()

    options = {"ftol": 0.0, "gtol": 1e-7, "maxiter": 500}
    found = minimize(
        cost_and_gradient, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options
    )
    best = temperature * (start + found.x.reshape(start.shape))
    return directions.V @ best[1:], basis[0, 0] * best[0]


def temperature(T: Matrix, classes: Indices) -> float:
    """Return τ = median margin / SHARPNESS. A margin is the best class's lead in score."""
    rivals = np.where(classes == classes[T.argmax(axis=1), None], -np.inf, T)
    margins = T.max(axis=1) - rivals.max(axis=1)
    return median_distance(margins[np.isfinite(margins)]) / SHARPNESS
