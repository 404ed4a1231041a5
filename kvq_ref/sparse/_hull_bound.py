"""A number below which no convex combination of k points can get, for any k."""

from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._gram import check_prototype, require_kernel
from kvq_ref._util import check
from kvq_ref._util.arrays import EPS, Matrix, Vector, largest_entry
from kvq_ref.sparse._exact import exact_hull, exchange

#: The solver stops after so many rounds, or once the gap, or the bound's change over three rounds,
#: is below this share of the best known error.
_ROUNDS, _TOLERANCE = 10, 1e-3


def hull_bound(gram: ArrayLike, gamma: ArrayLike, k: int, max_points: int = 500) -> float:
    r"""Return a proven lower bound on the error of `exact_hull`, for a k that it cannot reach.

    .. math:: \text{bound} \le (\alpha - \gamma)^\top K (\alpha - \gamma) \quad\text{whenever}\quad
              \alpha \ge 0,\quad \textstyle\sum_i \alpha_i = 1,\quad \|\alpha\|_0 \le k

    So the optimum lies between this and the error of ``exchange(hull=True)``. A solver works on a
    semidefinite relaxation, and its multipliers are turned into a proof, rounding included. A bad
    solver can make the bound weak, but never wrong. At worst it is the error of the projection onto
    the whole hull, which may be 0: that happens where k points fit almost exactly.

    Parameters
    ----------
    gram, gamma, k
        As for `best_subset`.
    max_points : int, default 500
        A larger matrix is refused. 200 points take several seconds, and 400 up to two minutes. Up
        to k = 3, `exact_hull` is far quicker, and gives the optimum itself.

    Examples
    --------
    No two corners of a triangle come nearer to its centre than the middle of an edge.

    >>> round(hull_bound(np.eye(3), [1 / 3, 1 / 3, 1 / 3], k=2), 3)
    0.167
    """
    from kvq_ref.relaxations import hull_estimates

    K, gamma = check_prototype(gram, gamma)
    n, k = len(K), min(check.count("k", k), len(K))
    if n > check.count("max_points", max_points):
        raise ValueError(
            f"gram has {n} points, but max_points is {max_points}, since the time grows as n³. "
            "Raise it, or take the weaker bound exact_hull(gram, gamma).error."
        )
    require_kernel(K, "hull_bound")

    # On the simplex, the error is αᵀGα, where G is the Gram matrix as seen from the prototype.
    c, size = K @ gamma, np.abs(K) @ np.abs(gamma)
    G = K - np.add.outer(c, c) + gamma @ c
    noise = 4 * n * EPS * (largest_entry(K) + 2 * size.max() + size @ np.abs(gamma))  # in G
    scale = np.ldexp(0.5, np.frexp(largest_entry(G))[1])  # A power of two changes no digit.
    G, known = G / scale, exchange(K, gamma, k, hull=True).error / scale

    floor, bounds = _tangent_bound(G, k, exact_hull(K, gamma).coef), []
    if k < n and known - floor > _TOLERANCE * known + EPS:
        unit = k * (known - floor)  # The solver then works on the gap alone, with numbers near 1.
        for N, d, u, lam in islice(hull_estimates((G - floor) / unit, k), _ROUNDS):
            bounds.append(_dual_bound(G, k, unit * N, unit * d, unit * u, floor + unit * lam))
            change = np.ptp(bounds[-3:]) if len(bounds) >= 3 else np.inf
            if min(known - bounds[-1], change) <= _TOLERANCE * known:
                break
    return max(float(scale * max([floor, *bounds]) - noise), 0.0)


def _tangent_bound(G: Matrix, k: int, alpha: Vector) -> float:
    r"""Bound the error of k convex weights from below, by the error's tangent at `alpha`.

    On the simplex, the tangent is at least :math:`2 \min_i (G\alpha)_i - \alpha^\top G\alpha`. That
    goes through `_dual_bound`, so it holds even if rounding has made :math:`G` indefinite.

    >>> round(_tangent_bound(np.eye(2), 2, np.array([0.5, 0.5])), 9)
    0.5
    """
    slopes, zeros = G @ alpha, np.zeros(len(G))
    excess, tangent = slopes - slopes.min(), 2 * slopes.min() - alpha @ slopes
    return max(_dual_bound(G, k, np.add.outer(excess, excess), zeros, zeros, tangent), 0.0)


def _dual_bound(G: Matrix, k: int, N: Matrix, d: Vector, u: Vector, lam: float) -> float:
    r"""Bound :math:`\alpha^\top G \alpha` from below, by any symmetric N ≥ 0 and any d, u and λ.

    Let :math:`P = G - N - \operatorname{diag} d + u1^\top + 1u^\top - \lambda 11^\top`, and let
    :math:`\mu` be the least eigenvalue of :math:`P_{ij} / s_i s_j`, for any :math:`s > 0`. Adding
    :math:`\mu s_i^2` to each :math:`d_i` makes P positive semi-definite. Then, on the simplex,

    .. math:: \alpha^\top G \alpha \ge \lambda + \sum_i (d_i \alpha_i^2 - 2 u_i \alpha_i)

    At most k terms are not 0, and none is below its minimum over :math:`0 \le \alpha_i \le 1`.

    >>> round(_dual_bound(np.eye(3), 2, np.zeros((3, 3)), np.ones(3), np.ones(3) / 2, 1.0), 9)
    0.5
    """
    s = np.sqrt(np.abs(G.diagonal()) + abs(lam) + EPS)  # A far point pays for its own inaccuracy.
    terms = [each / np.outer(s, s) for each in (G, -N, -np.diag(d), np.add.outer(u, u), -lam)]
    noise = 8 * len(G) * EPS * np.linalg.norm(sum(map(np.abs, terms)))  # of the eigenvalue
    d = d + (np.linalg.eigvalsh(sum(terms))[0] - noise) * s**2
    best = np.divide(np.minimum(u.clip(min=0), d), d, out=np.ones(len(d)), where=d > 0)
    least = np.sort(np.minimum(d * best**2 - 2 * u * best, 0.0))[:k].sum()
    return float(lam + least - 8 * k * EPS * (abs(lam) - least))  # rounded down
