r"""Hofmann and Hammer (2013), "Sparse approximations for kernel learning vector quantization".

A prototype is a combination of mapped points, :math:`w_j = \sum_m \gamma_{jm} \Phi(\xi_m)`. This
file is slow on purpose: it is there to be read and copied, and checks nothing. The paper numbers
no equation, so § gives its section. What it does not state is marked "our addition".

`K` is the Gram matrix of the data, and a row of `gamma` is a prototype; `y` and `c` are their
labels. Each epoch has a step size ε in `rates`, and in `orders` the indices of the points that it
shows. Training returns new coefficients. The approximations take one row of them.

>>> x, y = np.array([0.0, 1.0, 4.0, 5.0]), np.array([0, 0, 1, 1])
>>> K, c = np.exp(-((x[:, None] - x) ** 2) / 8), np.array([0, 1])
>>> gamma = kernel_rslvq(K, y, np.full((2, 4), 0.25), c, 1.0, [0.1] * 5, [[0, 2, 1, 3]] * 5)
>>> posterior(K[3], K, gamma, c, sigma=1.0).round(1)
array([0.1, 0.9])
>>> np.flatnonzero(omp(K, gamma[1], k=1))
array([3])
"""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import cvxpy as cp
import numpy as np

Array = np.ndarray


# §2: kernel robust soft learning vector quantization


def distances(k_ii: float, k_i: Array, K: Array, gamma: Array) -> Array:
    r"""Return a point's squared distance to each prototype, from its row `k_i` of similarities.

    .. math:: \|\Phi(\xi_i) - w_j\|^2
              = k_{ii} - 2 \sum_m \gamma_{jm} k_{im} + \sum_{s,t} \gamma_{js} \gamma_{jt} k_{st}
    """
    return k_ii - 2 * gamma @ k_i + np.vecdot(gamma @ K, gamma)


def step(gamma: Array, i: int, a: Array) -> Array:
    r"""Move each prototype the share :math:`a_j` of the way to point i.

    .. math:: \gamma_j \leftarrow \gamma_j + a_j (e_i - \gamma_j)

    The gradient of :math:`d_j` in :math:`w_j` is :math:`-2(\Phi(\xi_i) - w_j)`. So a descent on a
    cost E has :math:`a_j = 2\varepsilon\, \partial E / \partial d_j`.
    """
    e_i = np.arange(gamma.shape[1]) == i
    return gamma + a[:, None] * (e_i - gamma)


def softmax(f: Array) -> Array:
    """Return exp(f), scaled to sum 1. Subtracting the largest f only prevents an overflow."""
    p = np.exp(f - f.max())
    return p / p.sum()


def kernel_rslvq(
    K: Array, y: Array, gamma: Array, c: Array, sigma: float, rates: Any, orders: Any
) -> Array:
    r"""Train kernel RSLVQ, by stochastic gradient ascent on the log likelihood ratio (§2).

    .. math:: L = \sum_i \log \frac{\sum_{c_j = y_i} e^{-d_{ij} / \sigma^2}}
                                   {\sum_j e^{-d_{ij} / \sigma^2}}
    """
    for rate, order in zip(rates, orders, strict=True):
        for i in order:
            f = -distances(K[i, i], K[i], K, gamma) / sigma**2
            P = softmax(f)  # how likely each prototype is to have made the point
            P_y = softmax(np.where(c == y[i], f, -np.inf))  # the same, given the point's class
            gamma = step(gamma, i, 2 * rate * (P_y - P) / sigma**2)
    return gamma


def posterior(k_i: Array, K: Array, gamma: Array, c: Array, sigma: float) -> Array:
    r"""Return the probability of each of the sorted classes. RSLVQ predicts the most probable.

    .. math:: p(y \mid \xi, W) \propto \sum_{c_j = y} e^{-d_j / \sigma^2}
    """
    P = softmax(-distances(0, k_i, K, gamma) / sigma**2)  # k_ii is the same for all j, and cancels
    return np.array([P[c == label].sum() for label in np.unique(c)])


def winner(k_i: Array, K: Array, gamma: Array) -> int:
    """Return the index j of the nearest prototype. "The winner takes all" predicts ``c[j]``."""
    return int(np.argmin(distances(0, k_i, K, gamma)))


def convex_kernel_rslvq(
    K: Array, y: Array, gamma: Array, c: Array, sigma: float, rates: Any, orders: Any
) -> Array:
    r"""Train kernel RSLVQ within the convex hull of the data (§2).

    .. math:: \gamma_{jm} \ge 0, \qquad \sum_m \gamma_{jm} = 1
    """
    for rate, order in zip(rates, orders, strict=True):
        for i in order:
            gamma = kernel_rslvq(K, y, gamma, c, sigma, [rate], [[i]])  # one step
            gamma = np.maximum(gamma, 0)
            gamma = gamma / gamma.sum(axis=1, keepdims=True)
    return gamma


# Our addition: the rules of Villmann, Haase and Kaden (2015), with the same step


def kernel_glvq(
    K: Array, y: Array, gamma: Array, c: Array, df: Callable, rates: Any, orders: Any
) -> Array:
    r"""Train kernel GLVQ, by descent on the cost f(μ). `df` is the derivative of f.

    .. math:: \mu = \frac{d^+ - d^-}{d^+ + d^-}, \qquad
              a^\pm = \pm 2\varepsilon\, f'(\mu) \frac{2 d^\mp}{(d^+ + d^-)^2}
    """
    for rate, order in zip(rates, orders, strict=True):
        for i in order:
            d = distances(K[i, i], K[i], K, gamma)
            plus = np.argmin(np.where(c == y[i], d, np.inf))  # the nearest of the point's class
            minus = np.argmin(np.where(c != y[i], d, np.inf))  # the nearest of another
            mu = (d[plus] - d[minus]) / (d[plus] + d[minus])
            g = np.zeros(len(gamma))
            g[plus] = df(mu) * 2 * d[minus] / (d[plus] + d[minus]) ** 2
            g[minus] = -df(mu) * 2 * d[plus] / (d[plus] + d[minus]) ** 2
            gamma = step(gamma, i, 2 * rate * g)
    return gamma


def neighbourhood(A: Array, sigma: float) -> Array:
    r"""Return :math:`h(r, j) = e^{-A_{rj} / 2\sigma^2}`, for the distances `A` on a lattice."""
    return np.exp(-A / (2 * sigma**2))


def kernel_som(K: Array, gamma: Array, A: Array, sigmas: Any, rates: Any, orders: Any) -> Array:
    r"""Train Heskes' self-organising map, with a range σ for each epoch.

    .. math:: s = \arg\min_r \sum_j h(r, j)\, d_j, \qquad a_j = 2\varepsilon\, h(s, j)
    """
    for sigma, rate, order in zip(sigmas, rates, orders, strict=True):
        h = neighbourhood(A, sigma)
        for i in order:
            s = np.argmin(h @ distances(K[i, i], K[i], K, gamma))
            gamma = step(gamma, i, 2 * rate * h[s])
    return gamma


def kernel_neural_gas(K: Array, gamma: Array, sigmas: Any, rates: Any, orders: Any) -> Array:
    r"""Train neural gas, with a range σ for each epoch.

    .. math:: k_j = \sum_l \theta(d_j - d_l), \qquad a_j = 2\varepsilon\, e^{-k_j / \sigma}
    """
    for sigma, rate, order in zip(sigmas, rates, orders, strict=True):
        for i in order:
            d = distances(K[i, i], K[i], K, gamma)
            rank = np.array([np.sum(d_j > d) for d_j in d])
            gamma = step(gamma, i, 2 * rate * np.exp(-rank / sigma))
    return gamma


# §3: approximation of the prototypes


def sparse_kernel_rslvq(
    K: Array, y: Array, gamma: Array, c: Array, sigma: float, C: float, rates: Any, orders: Any
) -> Array:
    r"""Train kernel RSLVQ in the convex hull, with a penalty that prefers few points (§3, 1).

    .. math:: L - C \sum_{jm} |\gamma_{jm}|

    The penalty's own step lowers each coefficient by :math:`\varepsilon C`, but not below 0.
    """
    for rate, order in zip(rates, orders, strict=True):
        for i in order:
            before = convex_kernel_rslvq(K, y, gamma, c, sigma, [rate], [[i]])  # one step
            gamma = np.maximum(before - rate * C, 0)
            for j in np.flatnonzero(gamma.sum(axis=1) == 0):  # the hull needs at least one point
                gamma[j, np.argmax(before[j])] = 1
            gamma = gamma / gamma.sum(axis=1, keepdims=True)
    return gamma


def k_approximation(K: Array, gamma_j: Array, k: int) -> Array:
    r"""Return the k points nearest to a prototype, which all take its place and label (§3, 2)."""
    d = [distances(K[m, m], K[m], K, gamma_j) for m in range(len(K))]
    return np.argsort(d, kind="stable")[:k]


def k_convex_hull(gamma_j: Array, k: int) -> Array:
    """Keep the k largest coefficients of a prototype, and scale them to sum 1 (§3, 3)."""
    largest = np.argsort(-gamma_j, kind="stable")[:k]
    alpha = np.zeros(len(gamma_j))
    alpha[largest] = gamma_j[largest]
    return alpha / alpha.sum()


def error(K: Array, gamma_j: Array, alpha: Array) -> float:
    r"""Return the squared distance of a prototype and its approximation.

    .. math:: e(\alpha) = \Big\|w_j - \sum_m \alpha_m \Phi(\xi_m)\Big\|^2
              \quad = (\alpha - \gamma_j)^T K (\alpha - \gamma_j)
    """
    return (alpha - gamma_j) @ K @ (alpha - gamma_j)


def least_squares(K: Array, gamma_j: Array, S: list[int]) -> Array:
    r"""Return the α of least error on the points S, from :math:`K_{SS} \alpha_S = (K\gamma)_S`."""
    alpha = np.zeros(len(K))
    alpha[S] = np.linalg.lstsq(K[np.ix_(S, S)], K[S] @ gamma_j)[0]
    return alpha


def omp(K: Array, gamma_j: Array, k: int, max_error: float = 0.0) -> Array:
    r"""Approximate a prototype by orthogonal matching pursuit (§3, 4).

    Until there are k points or the error is small enough, add the point that is best aligned with
    what is left of the prototype, and fit all weights again:

    .. math:: \arg\max_m \frac{|(K(\gamma_j - \alpha))_m|}{\sqrt{k_{mm}}}
    """
    S: list[int] = []
    alpha = np.zeros(len(K))
    for _ in range(k):
        m = int(np.argmax(np.abs(K @ (gamma_j - alpha)) / np.sqrt(np.diag(K))))
        if error(K, gamma_j, alpha) <= max_error or m in S:  # m in S: only rounding is left
            break
        S.append(m)
        alpha = least_squares(K, gamma_j, S)
    return alpha


# Our addition: the exact optima, by which those approximations are measured


def best_subset(K: Array, gamma_j: Array, k: int) -> Array:
    r"""Solve the problem that OMP approximates, by trying every set of k points.

    .. math:: \min_\alpha e(\alpha) \quad\text{subject to}\quad \|\alpha\|_0 \le k
    """
    fits = (least_squares(K, gamma_j, list(S)) for S in combinations(range(len(K)), k))
    return min(fits, key=lambda alpha: error(K, gamma_j, alpha))


def coordinates(K: Array) -> Array:
    r"""Return the mapped points as the columns of Φ, so that :math:`\Phi^T \Phi = K`."""
    eigenvalues, U = np.linalg.eigh(K)
    return (U * np.sqrt(np.maximum(eigenvalues, 0))).T


def least_error(K: Array, gamma_j: Array, budget: float) -> Array:
    r"""Minimise :math:`e(\alpha)` subject to :math:`\|\alpha\|_1 \le` `budget`."""
    alpha = cp.Variable(len(K))
    e = cp.sum_squares(coordinates(K / K.max()) @ (alpha - gamma_j))  # solvers need sizes near 1
    cp.Problem(cp.Minimize(e), [cp.norm1(alpha) <= budget]).solve(cp.CLARABEL)
    return alpha.value


def least_norm(K: Array, gamma_j: Array, max_error: float) -> Array:
    r"""Minimise :math:`\|\alpha\|_1` subject to :math:`e(\alpha) \le` `max_error`."""
    alpha = cp.Variable(len(K))
    e = cp.sum_squares(coordinates(K / K.max()) @ (alpha - gamma_j))
    cp.Problem(cp.Minimize(cp.norm1(alpha)), [e <= max_error / K.max()]).solve(cp.CLARABEL)
    return alpha.value


def nearest_in_hull(K: Array, gamma_j: Array, S: list[int]) -> Array:
    r"""Minimise :math:`e(\alpha)` over the convex hull of the points S."""
    weights = cp.Variable(len(S))
    alpha = np.eye(len(K))[:, S] @ weights
    e = cp.sum_squares(coordinates(K / K.max()) @ (alpha - gamma_j))
    cp.Problem(cp.Minimize(e), [weights >= 0, cp.sum(weights) == 1]).solve(cp.CLARABEL)
    return alpha.value


# §4: from similarities to a kernel


def clip(S: Array) -> Array:
    r"""Set the negative eigenvalues of a symmetric matrix to 0: :math:`U \max(\Lambda, 0) U^T`."""
    eigenvalues, U = np.linalg.eigh(S)
    return U @ np.diag(np.maximum(eigenvalues, 0)) @ U.T


def flip(S: Array) -> Array:
    r"""Make the negative eigenvalues of a symmetric matrix positive: :math:`U |\Lambda| U^T`."""
    eigenvalues, U = np.linalg.eigh(S)
    return U @ np.diag(np.abs(eigenvalues)) @ U.T
