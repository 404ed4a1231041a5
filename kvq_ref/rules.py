r"""Learning rules: from one point's squared distances to a cost and its derivative.

A rule sees :math:`d_1, \dots, d_m`, the squared distances of a point to the prototypes, and
returns its cost :math:`E` and the factors :math:`g_j = \partial E / \partial d_j`. It knows nothing
of kernels, and checks nothing. Each also takes a row for each of many points, which is how batch
training uses them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from kvq_ref._util.arrays import Array, Indices, Mask, Matrix

__all__ = [
    "Response",
    "glvq",
    "heskes_som",
    "identity",
    "kohonen_som",
    "neural_gas",
    "rank",
    "rslvq",
    "sigmoid",
    "soft_assignment",
]


class Response(NamedTuple):
    """What a rule makes of one point."""

    #: The point's cost :math:`E`.
    cost: Any
    #: :math:`g_j = \partial E / \partial d_j`. A positive factor attracts prototype :math:`j`.
    gradient: Array


def identity(mu: Array) -> tuple[Array, Any]:
    r"""Return :math:`f(\mu) = \mu` and its slope: GLVQ's plain transfer function.

    >>> identity(-0.5)
    (-0.5, 1.0)
    """
    return mu, 1.0


def sigmoid(mu: Array, steepness: float = 1.0) -> tuple[Array, Any]:
    r"""Return :math:`f(\mu) = 1 / (1 + e^{-\beta\mu})` and its slope; :math:`\beta` is `steepness`.

    >>> print(*sigmoid(0.0, steepness=8.0))
    0.5 2.0
    """
    f = expit(steepness * mu)
    return f, steepness * f * expit(-steepness * mu)


def glvq(
    distances: Array, own: Mask, transfer: Callable[[Array], tuple[Array, Any]] = identity
) -> Response:
    r"""Pull the nearest right prototype, and push the nearest wrong one (Sato and Yamada's GLVQ).

    .. math:: E = f(\mu), \quad \mu = \frac{d^+ - d^-}{d^+ + d^-}, \qquad
              g^+ = \frac{2 f' d^-}{(d^+ + d^-)^2}, \quad g^- = \frac{-2 f' d^+}{(d^+ + d^-)^2}

    where :math:`d^+` is the least distance among the prototypes of the point's `own` class,
    :math:`d^-` the least among the others, and :math:`f` is `transfer`. Ties go to the lower
    index. A point that lies on both prototypes has :math:`\mu = 0` and moves neither.

    >>> cost, gradient = glvq(np.array([1.0, 3.0, 5.0]), own=np.array([True, False, False]))
    >>> print(cost, gradient)
    -0.5 [ 0.375 -0.125  0.   ]
    """
    plus = _least(np.where(own, distances, np.inf))
    minus = _least(np.where(own, np.inf, distances))
    d_plus, d_minus = distances[plus], distances[minus]
    total = d_plus + d_minus
    total = total + (total == 0)  # makes 0/0 into 0/1
    cost, slope = transfer((d_plus - d_minus) / total)
    gradient = np.zeros(distances.shape)
    gradient[plus] = 2 * slope * (d_minus / total) / total
    gradient[minus] = -2 * slope * (d_plus / total) / total
    return Response(cost, gradient)


def rslvq(distances: Array, own: Mask, bandwidth: float) -> Response:
    r"""Raise the likelihood of the point's class (robust soft LVQ; Hofmann and Hammer 2013, §2).

    .. math:: E = -\log \frac{\sum_{j \in \text{own}} e^{-d_j/\sigma^2}}{\sum_j e^{-d_j/\sigma^2}},
              \qquad g_j = \frac{P^y_j - P_j}{\sigma^2}

    where :math:`P` is the :func:`soft_assignment` to all prototypes, :math:`P^y` that to the
    prototypes of the point's `own` class, and :math:`\sigma` is `bandwidth`.

    >>> cost, gradient = rslvq(np.array([2.0, 2.0]), own=np.array([True, False]), bandwidth=1.0)
    >>> print(cost.round(3), gradient)
    0.693 [ 0.5 -0.5]
    """
    p, log_all = soft_assignment(distances, bandwidth)
    p_own, log_own = soft_assignment(np.where(own, distances, np.inf), bandwidth)
    return Response(cost=log_all - log_own, gradient=(p_own - p) / bandwidth**2)


def heskes_som(distances: Array, neighbourhood: Matrix) -> Response:
    r"""Pull the neighbours of the unit with the least local error (Villmann et al. 2015, eq. 2.1).

    .. math:: E = \min_r \sum_j h(r, j)\, d_j, \qquad g_j = h(s, j)

    where :math:`h` is `neighbourhood` and the winner :math:`s` is the minimiser.

    >>> h = np.array([[1.0, 0.5, 0.0], [0.5, 1.0, 0.5], [0.0, 0.5, 1.0]])
    >>> print(*heskes_som(np.array([2.0, 1.0, 9.0]), h))
    2.5 [1.  0.5 0. ]
    """
    local_errors = distances @ neighbourhood.T
    *points, winner = _least(local_errors)
    return Response(cost=local_errors[*points, winner], gradient=neighbourhood[winner])


def kohonen_som(distances: Array, neighbourhood: Matrix) -> Response:
    r"""Pull the neighbours of the nearest unit, as Kohonen's original map does.

    .. math:: E = \sum_j h(s, j)\, d_j, \qquad g_j = h(s, j), \qquad s = \arg\min_j d_j

    This :math:`E` jumps where the winner changes, so the steps descend no smooth cost.

    >>> h = np.array([[1.0, 0.5, 0.0], [0.5, 1.0, 0.5], [0.0, 0.5, 1.0]])
    >>> print(*kohonen_som(np.array([2.0, 1.0, 9.0]), h))
    6.5 [0.5 1.  0.5]
    """
    pull = neighbourhood[distances.argmin(axis=-1)]
    return Response(cost=np.vecdot(pull, distances), gradient=pull)


def neural_gas(distances: Array, reach: float) -> Response:
    r"""Pull each prototype, less with each rank (Villmann et al. 2015, eq. 2.3-2.6).

    .. math:: E = \sum_j g_j d_j, \qquad g_j = e^{-k_j/\sigma}

    where :math:`k_j` is the prototype's :func:`rank` and :math:`\sigma` is `reach`.

    >>> neural_gas(np.array([4.0, 1.0, 9.0]), reach=1.0).gradient.round(3)
    array([0.368, 1.   , 0.135])
    """
    by_rank = np.exp(-np.arange(distances.shape[-1]) / reach)
    pull = by_rank[rank(distances)]
    return Response(cost=np.vecdot(pull, distances), gradient=pull)


def rank(distances: Array) -> Indices:
    """Count the prototypes that come before each one (Villmann et al. 2015, eq. 2.5).

    The winner has rank 0. Ties go by index, or prototypes that coincide would never part.

    >>> rank(np.array([4.0, 1.0, 9.0, 1.0]))
    array([2, 0, 3, 1])
    """
    m = distances.shape[-1]
    if m > 50 or distances.size < 1000 * m:
        return distances.argsort(kind="stable").argsort()
    # For many points and few prototypes, counting is several times faster than sorting.
    d, count = np.ascontiguousarray(distances.T), partial(np.sum, axis=0, dtype=np.uint8)
    return np.array([count(d[:j] <= d[j]) + count(d[j:] < d[j]) for j in range(m)]).T.astype(
        int, "C"
    )


def soft_assignment(distances: Array, bandwidth: float) -> tuple[Array, Array]:
    r"""Return the softmax :math:`P_j = e^{-d_j/\sigma^2} / Z`, and :math:`\log Z`.

    The least distance is taken out first, so that nothing overflows and :math:`Z` is never 0.

    >>> soft_assignment(np.array([1000.0, 1001.0]), bandwidth=1.0)[0].round(3)
    array([0.731, 0.269])
    """
    least = distances.min(axis=-1)
    weights = np.exp((least[..., None] - distances) / bandwidth**2)
    total = weights.sum(axis=-1)
    return weights / total[..., None], np.log(total) - least / bandwidth**2


def _least(values: Array) -> tuple[Indices, ...]:
    """Return the index into `values` of each point's least one."""
    points = map(np.arange, values.shape[:-1])  # nothing, for one point
    return *points, values.argmin(axis=-1)
