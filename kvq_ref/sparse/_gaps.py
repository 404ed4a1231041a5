"""Bounds on the distance to the optimum. They hold at any point, however it was found."""

import numpy as np

from kvq_ref._util.types import Matrix, Vector
from kvq_ref.sparse._approximation import squared_error


def hull_gap(gram: Matrix, gamma: Vector, coef: Vector) -> float:
    r"""Bound how far the error lies above its least value on the simplex.

    The error is convex, so it lies above its tangent, and the tangent is lowest at a corner. With
    :math:`c = K(\gamma - \alpha)`, and since no error is negative,

    .. math:: e(\alpha) - e^* \le \min\{2 (\max_i c_i - \alpha^\top c),\ e(\alpha)\}

    Examples
    --------
    >>> hull_gap(np.eye(2), np.array([2.0, 2.0]), np.array([1.0, 0.0]))
    2.0
    """
    correlations = gram @ (gamma - coef)
    fall = 2 * (correlations.max() - coef @ correlations)
    return min(float(fall), squared_error(gram, gamma, coef))


def budget_gap(gram: Matrix, gamma: Vector, coef: Vector, budget: float) -> float:
    r"""Bound how far the error lies above its least value with :math:`\|\alpha\|_1 \le B`.

    As `hull_gap`, with the corners :math:`\pm B` times a unit vector:

    .. math:: e(\alpha) - e^* \le \min\{2 (B \|c\|_\infty - \alpha^\top c),\ e(\alpha)\}

    Examples
    --------
    >>> budget_gap(np.eye(2), np.array([-3.0, 1.0]), np.array([-1.0, 0.0]), budget=1.0)
    0.0
    """
    correlations = gram @ (gamma - coef)
    fall = 2 * (budget * np.abs(correlations).max() - coef @ correlations)
    return min(float(fall), squared_error(gram, gamma, coef))


def least_norm_bound(gram: Matrix, gamma: Vector, max_error: float, dual: Vector) -> float:
    r"""Bound from below the L1 norm of every :math:`\beta` with :math:`e(\beta) \le E`.

    For any vector :math:`y`, the inequalities of Hölder and of Cauchy and Schwarz give

    .. math:: \|\beta\|_1 \|Ky\|_\infty \ge y^\top K \beta
              \ge y^\top K \gamma - \sqrt{E\, y^\top K y}

    The bound is tight if :math:`y` is the optimum's residual :math:`\gamma - \alpha`.

    Examples
    --------
    >>> least_norm_bound(np.eye(2), np.array([3.0, 0.0]), 1.0, dual=np.array([1.0, 0.0]))
    2.0
    """
    image = gram @ dual
    reach = image @ gamma - np.sqrt(max_error * max(float(image @ dual), 0.0))
    return float(reach / np.abs(image).max()) if reach > 0 else 0.0
