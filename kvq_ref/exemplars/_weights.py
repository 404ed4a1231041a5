"""The weights of the chosen exemplars, fitted to the dense model's close decisions."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from kvq_ref._util.scales import median_distance
from kvq_ref._util.types import Indices, Matrix, Vector
from kvq_ref.exemplars._selection import normalised

#: τ is the training points' median margin divided by this. That makes τ about RSLVQ's own σ².
SHARPNESS = 4.0

#: μ, the weight of least squares beside the cross-entropy.
ANCHOR = 1e-3

#: A smaller singular value of the normalised columns is rounding error, and is left out.
RANK_TOLERANCE = 1e-11


def fit_weights(
    F: Matrix, T: Matrix, temperature: float, importance: Vector | None = None
) -> tuple[Matrix, Vector]:
    r"""Return W, and the scores at the mean row of F, such that FW + b gives T's decisions.

    .. math:: \min_Z\ -\sum_{ij} c_i \operatorname{softmax}(T/\tau)_{ij}
              \log \operatorname{softmax}(Z)_{ij} + \frac\mu2 \|Z - T/\tau\|^2,
              \qquad \tau Z = FW + \mathbf{1} b^\top

    Least squares alone weighs all scores equally, even those too low to affect a decision. The
    cross-entropy fits the scores near each point's highest, and the second term keeps the rest
    near T. Both are least at :math:`Z = T/\tau`, so an exact fit stays exact. Each point's
    `importance` :math:`c_i` is 1 by default.

    >>> F = np.array([[0.0], [1.0], [5.0]])
    >>> W, at_mean = fit_weights(F, np.hstack([F - 1, 1 - F]), temperature=1.0)
    >>> W.round(6).tolist(), at_mean.round(6).tolist()
    ([[1.0, -1.0]], [1.0, -1.0])
    """
    columns, lengths = normalised(F)
    # In an orthonormal basis of the columns, their correlation does not slow the descent.
    U, singular, Vt = np.linalg.svd(columns, full_matrices=False)
    rank = np.count_nonzero(singular > RANK_TOLERANCE)
    basis = np.column_stack([np.full(len(F), len(F) ** -0.5), U[:, :rank]])
    c = np.ones(len(F)) if importance is None else importance
    V = temperature * _descend(basis, T / temperature, c)
    W = (Vt[:rank].T / singular[:rank]) @ V[1:] / np.where(lengths > 0, lengths, np.inf)[:, None]
    return W, basis[0, 0] * V[0]


def temperature(T: Matrix, classes: Indices) -> float:
    """Return τ = median margin / SHARPNESS. A margin is the best class's lead in score."""
    rivals = np.where(classes == classes[T.argmax(axis=1), None], -np.inf, T)
    margins = T.max(axis=1) - rivals.max(axis=1)
    return median_distance(margins[np.isfinite(margins)]) / SHARPNESS


def _descend(basis: Matrix, goal: Matrix, c: Vector) -> Matrix:
    """Return the V for which Z = basis V has the least cost, starting from least squares."""
    P, start = c[:, None] * softmax(goal, axis=1), basis.T @ goal

    def cost_and_gradient(flat: Vector) -> tuple[float, Vector]:
        change = flat.reshape(start.shape)  # ‖Z − goal‖² = ‖change‖² + a constant
        Z = basis @ (start + change)
        Z -= Z.max(axis=1, keepdims=True)
        log_Q = Z - np.log(np.exp(Z).sum(axis=1, keepdims=True))  # SciPy's log_softmax is slower
        gradient = basis.T @ (c[:, None] * np.exp(log_Q) - P) + ANCHOR * change
        return float(ANCHOR / 2 * flat @ flat - np.vdot(P, log_Q)), gradient.ravel()

    options = {"ftol": 0.0, "gtol": 1e-7, "maxiter": 500}
    found = minimize(
        cost_and_gradient, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options
    )
    return start + found.x.reshape(start.shape)
