r"""Villmann, Haase and Kaden (2015), "Kernelized vector quantization in gradient-descent learning".

Prototypes stay in the data space, and a kernel gives the metric. This file is slow on purpose: it
is there to be read and copied, and checks nothing. Numbers such as (2.1) are the paper's.

The rows of `V` are the data, and those of `W` the prototypes; `y` and `c` are their labels. A
kernel is two functions of two vectors: ``k(v, w)``, and its gradient in w, ``dk(v, w)``. Each
epoch has a step size ε in `rates`, and in `orders` the indices of the points that it shows.
Training returns new prototypes.

>>> V, W = np.array([[0.0], [2.0], [10.0], [12.0]]), np.array([[4.0], [5.0]])
>>> k, dk = gaussian(s=10.0)
>>> rates, orders = np.geomspace(20, 2, 30), [[0, 2, 1, 3]] * 30
>>> neural_gas(V, W, k, dk, np.geomspace(1, 0.01, 30), rates, orders).round()
array([[ 1.],
       [11.]])
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Array = np.ndarray
Fn = Callable[..., Any]


def linear() -> tuple[Fn, Fn]:
    r"""Return k and dk for :math:`k(v, w) = v^T w`, whose d is the squared Euclidean distance."""
    return (lambda v, w: v @ w), (lambda v, w: v)


def gaussian(s: float) -> tuple[Fn, Fn]:
    r"""Return k and dk for :math:`k(v, w) = e^{-\|v - w\|^2 / 2s^2}`."""

    def k(v: Array, w: Array) -> float:
        return np.exp(-(v - w) @ (v - w) / (2 * s**2))

    def dk(v: Array, w: Array) -> Array:
        return k(v, w) * (v - w) / s**2

    return k, dk


def distance(v: Array, w: Array, k: Fn) -> float:
    r"""Return the squared distance of the images of two vectors under the kernel's feature map.

    .. math:: d(v, w) = \|\Phi(v) - \Phi(w)\|^2 \quad = k(v, v) - 2 k(v, w) + k(w, w)
    """
    return k(v, v) - 2 * k(v, w) + k(w, w)


def gradient(v: Array, w: Array, dk: Fn) -> Array:
    r"""Return the gradient of the distance in w. Both arguments of k(w, w) add the same to it.

    .. math:: \frac{\partial d(v, w)}{\partial w} = 2\, \partial_2 k(w, w) - 2\, \partial_2 k(v, w)
    """
    return 2 * dk(w, w) - 2 * dk(v, w)


def neighbourhood(A: Array, sigma: float) -> Array:
    r"""Return a map's neighbourhood, from the distances `A` of its units on the lattice.

    .. math:: h_\sigma(r, r') = \exp\left(-\frac{\|r - r'\|_A}{2\sigma^2}\right)
    """
    return np.exp(-A / (2 * sigma**2))


def som(V: Array, W: Array, k: Fn, dk: Fn, A: Array, sigmas: Any, rates: Any, orders: Any) -> Array:
    r"""Train Heskes' self-organising map, with a range σ for each epoch: (2.1) and (2.2).

    .. math:: s(v) = \arg\min_r \sum_{r'} h_\sigma(r, r')\, d(v, w_{r'}), \qquad
              \Delta w_r = -\varepsilon\, h_\sigma(r, s(v)) \frac{\partial d(v, w_r)}{\partial w_r}
    """
    W = np.array(W, dtype=float)
    for sigma, rate, order in zip(sigmas, rates, orders, strict=True):
        h = neighbourhood(A, sigma)
        for v in V[order]:
            d = np.array([distance(v, w, k) for w in W])
            s = np.argmin(h @ d)  # the winner, whose local error is the point's cost in (2.1)
            for r in range(len(W)):
                W[r] -= rate * h[s, r] * gradient(v, W[r], dk)  # (2.2); h is symmetric
    return W


def neural_gas(V: Array, W: Array, k: Fn, dk: Fn, sigmas: Any, rates: Any, orders: Any) -> Array:
    r"""Train neural gas, with a range σ for each epoch: (2.3) to (2.6).

    .. math:: k_i = \sum_j \theta\big(d(v, w_i) - d(v, w_j)\big), \qquad
              \Delta w_i = -\varepsilon\, e^{-k_i / \sigma} \frac{\partial d(v, w_i)}{\partial w_i}
    """
    W = np.array(W, dtype=float)
    for sigma, rate, order in zip(sigmas, rates, orders, strict=True):
        for v in V[order]:
            d = np.array([distance(v, w, k) for w in W])
            for i in range(len(W)):
                rank = np.sum(d[i] > d)  # (2.5), with θ(0) = 0
                h = np.exp(-rank / sigma)  # (2.4)
                W[i] -= rate * h * gradient(v, W[i], dk)  # (2.6)
    return W


def winner(v: Array, W: Array, k: Fn) -> int:
    r"""Return the index s of the nearest prototype: (2.7). GLVQ predicts its label, ``c[s]``.

    .. math:: s(v) = \arg\min_j d(v, w_j)
    """
    return int(np.argmin([distance(v, w, k) for w in W]))


def glvq(
    V: Array, y: Array, W: Array, c: Array, k: Fn, dk: Fn, df: Fn, rates: Any, orders: Any
) -> Array:
    r"""Train generalised LVQ (§2.2, after Sato and Yamada), by descent on the cost f(μ).

    .. math:: \mu = \frac{d^+ - d^-}{d^+ + d^-}, \qquad
              \Delta w^\pm = \mp\varepsilon\, f'(\mu) \frac{2 d^\mp}{(d^+ + d^-)^2}
              \frac{\partial d^\pm}{\partial w^\pm}

    :math:`w^+` is the nearest prototype of the point's class, and :math:`w^-` the nearest of
    another. `df` is :math:`f'`; for the identity, pass ``lambda mu: 1``.
    """
    W = np.array(W, dtype=float)
    for rate, order in zip(rates, orders, strict=True):
        for v, label in zip(V[order], y[order], strict=True):
            d = np.array([distance(v, w, k) for w in W])
            plus = np.argmin(np.where(c == label, d, np.inf))
            minus = np.argmin(np.where(c != label, d, np.inf))
            mu = (d[plus] - d[minus]) / (d[plus] + d[minus])
            g = np.zeros(len(W))
            g[plus] = df(mu) * 2 * d[minus] / (d[plus] + d[minus]) ** 2
            g[minus] = -df(mu) * 2 * d[plus] / (d[plus] + d[minus]) ** 2
            for j in plus, minus:
                W[j] -= rate * g[j] * gradient(v, W[j], dk)
    return W


def rslvq(
    V: Array, y: Array, W: Array, c: Array, k: Fn, dk: Fn, sigma: float, rates: Any, orders: Any
) -> Array:
    r"""Train robust soft LVQ (§2.2, after Seo and Obermayer), by ascent on log p(y | v).

    .. math:: \Delta w_j = -\varepsilon\, \frac{P^y_j - P_j}{\sigma^2}
              \frac{\partial d(v, w_j)}{\partial w_j}

    :math:`P_j \propto e^{-d(v, w_j)/\sigma^2}` sums to 1 over all prototypes, and :math:`P^y_j`
    over those of the point's class.
    """
    W = np.array(W, dtype=float)
    for rate, order in zip(rates, orders, strict=True):
        for v, label in zip(V[order], y[order], strict=True):
            d = np.array([distance(v, w, k) for w in W])
            P = softmax(-d / sigma**2)
            P_y = softmax(np.where(c == label, -d / sigma**2, -np.inf))
            for j in range(len(W)):
                W[j] -= rate * (P_y[j] - P[j]) / sigma**2 * gradient(v, W[j], dk)
    return W


def posterior(v: Array, W: Array, c: Array, k: Fn, sigma: float) -> Array:
    r"""Return RSLVQ's probability of each of the sorted classes. It predicts the most probable.

    .. math:: p(y \mid v) = \sum_{c_j = y} P_j
    """
    P = softmax(-np.array([distance(v, w, k) for w in W]) / sigma**2)
    return np.array([P[c == label].sum() for label in np.unique(c)])


def softmax(f: Array) -> Array:
    """Return exp(f), scaled to sum 1. Subtracting the largest f only prevents an overflow."""
    p = np.exp(f - f.max())
    return p / p.sum()
