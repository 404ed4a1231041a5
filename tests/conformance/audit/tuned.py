"""Adapters as an author of fast code would write them: in tiles, in batches, and with caches.

Tied winners share their gradient, as under autograd. Bugs are planted by editing this source.
"""

import numpy as np
from audit import textbook

TILE = 32


def tiles(size):
    return [slice(first, first + TILE) for first in range(0, size, TILE)]


def products(X, W):
    result = np.zeros((len(X), len(W)), X.dtype)
    for rows in tiles(len(X)):
        for features in tiles(X.shape[1]):
            result[rows] += X[rows, features] @ W[:, features].T
    return result


def distances_and_slopes(kernel, X, W):
    """Return d, and the c with ∂d/∂w = 2c (w - x), for the kernels that have such a c."""
    squared = (X * X).sum(axis=1)[:, None] - 2 * products(X, W) + (W * W).sum(axis=1)
    squared = np.maximum(squared, 0)
    if textbook.kind(kernel) == "Linear":
        return squared, 1
    if textbook.kind(kernel) == "Gaussian":
        k = np.exp(squared * (-0.5 / kernel.bandwidth**2))
        return 2 - 2 * k, k / kernel.bandwidth**2
    if textbook.kind(kernel) == "StudentT":
        base = kernel.b + squared / kernel.bandwidth**2
        slope = 2 * kernel.a / kernel.bandwidth**2 * base ** (-kernel.a - 1)
        return 2 * (kernel.b**-kernel.a - base**-kernel.a), slope
    return textbook.squared_distance(kernel, X, W), None


def squared_distance(kernel, X, W):
    return distances_and_slopes(kernel, X, W)[0]


def winner(kernel, X, W):
    return squared_distance(kernel, X, W).argmin(axis=1)


def least(values):
    """Return each row's minimum, and its gradient."""
    minimum = values.min(axis=1, keepdims=True)
    ties = (values == minimum).astype(values.dtype)
    return minimum, ties / np.maximum(ties.sum(axis=1, keepdims=True), 1)


def transfer(mu):
    return mu, 1


def glvq(d, own):
    (plus, pulled), (minus, pushed) = (least(np.where(side, d, np.inf)) for side in (own, ~own))
    total = plus + minus
    cost, slope = transfer((plus - minus) / total)
    return cost, 2 * slope * (pulled * minus - pushed * plus) / total / total


def log_softmax(z):
    top = z.max(axis=1, keepdims=True)
    weights = np.exp(z - top)
    sums = weights.sum(axis=1, keepdims=True)
    return top + np.log(sums), weights / sums


def rslvq(d, own, bandwidth):
    z = d * (-1 / bandwidth**2)
    (log_all, p), (log_own, p_own) = log_softmax(z), log_softmax(np.where(own, z, -np.inf))
    return log_all - log_own, (p_own - p) / bandwidth**2


def som(d, lattice_distances, reach):
    h = np.exp(lattice_distances * (-0.5 / reach**2))
    cost, winners = least(d @ h.T)
    return cost, winners @ h


def neural_gas(d, reach):
    pulls = np.exp(np.arange(d.shape[1], dtype=d.dtype) / -reach)
    g = np.empty_like(d)
    np.put_along_axis(g, d.argsort(axis=1), pulls[None], axis=1)
    return g * d, g


def loss(kernel, W, X, rule, *rest):
    d, slopes = distances_and_slopes(kernel, X, W)
    costs, g = rule(d, *rest)
    if slopes is None:
        return costs.sum(), textbook.loss_gradient(kernel, W, X, g)
    pulls = g * slopes
    return costs.sum(), 2 * (pulls.sum(axis=0)[:, None] * W - products(pulls.T, X.T))


def glvq_loss(kernel, W, classes, X, labels):
    return loss(kernel, W, X, glvq, labels[:, None] == classes)


def rslvq_loss(kernel, W, classes, X, labels, bandwidth):
    return loss(kernel, W, X, rslvq, labels[:, None] == classes, bandwidth)


def som_loss(kernel, W, lattice_distances, X, reach):
    return loss(kernel, W, X, som, lattice_distances, reach)


def neural_gas_loss(kernel, W, X, reach):
    return loss(kernel, W, X, neural_gas, reach)


def batch_glvq_step(kernel, W, classes, X, labels, rate):
    return W - rate * glvq_loss(kernel, W, classes, X, labels)[1]


def batch_rslvq_step(kernel, W, classes, X, labels, rate, bandwidth):
    return W - rate * rslvq_loss(kernel, W, classes, X, labels, bandwidth)[1]


def glvq_step(kernel, W, classes, v, label, rate):
    return batch_glvq_step(kernel, W, classes, v[None], np.array([label]), rate)


def som_step(kernel, W, lattice_distances, v, rate, reach):
    return W - rate * som_loss(kernel, W, lattice_distances, v[None], reach)[1]


def batch_pass(kernel, W, X, rule, *rest):
    d, slopes = distances_and_slopes(kernel, X, W)
    weights = rule(d, *rest)[1] * slopes
    totals = weights.sum(axis=0)[:, None]
    return np.where(totals > 0, products(weights.T, X.T) / totals, W)


def som_pass(kernel, W, lattice_distances, X, reach):
    return batch_pass(kernel, W, X, som, lattice_distances, reach)


def neural_gas_pass(kernel, W, X, reach):
    return batch_pass(kernel, W, X, neural_gas, reach)


def feature_distance(K, coef):
    H = products(coef, K)
    return K.diagonal()[:, None] - 2 * H.T + (H * coef).sum(axis=1)


def kernel_som_pass(K, coef, lattice_distances, reach):
    return textbook.shares(coef, som(feature_distance(K, coef), lattice_distances, reach)[1])


def kernel_glvq_step(K, coef, classes, index, label, rate):
    g = glvq(feature_distance(K, coef)[[index]], classes == label)[1]
    return textbook.mix(K, coef, index, rate, g[0])


def convex_glvq_step(*arguments):
    return textbook.to_hull(kernel_glvq_step(*arguments))


def matrix_glvq_step(kernel, W, omega, classes, v, label, rate, metric_rate):
    mapped, point = W @ omega.T, omega @ v
    g = glvq(squared_distance(kernel, point[None], mapped), classes == label)[1][0]
    new = W - rate * g[:, None] * (textbook.distance_gradient(kernel, point, mapped) @ omega)
    change = sum(g[j] * textbook.matrix_gradient(kernel, omega, v, W[j]) for j in g.nonzero()[0])
    moved = omega - metric_rate * change
    return new, moved / np.sqrt((moved * moved).sum())


def batch_omp(K, coef, k):
    """Orthogonalise the chosen atoms one by one, for all signals at once."""
    targets, norms, signals = products(coef, K), np.sqrt(K.diagonal()), np.arange(len(coef))
    residuals, basis = targets.copy(), np.zeros((len(coef), k, len(K)), K.dtype)
    chosen, going = np.zeros(coef.shape, dtype=bool), np.ones(len(coef), dtype=bool)
    eps = np.finfo(K.dtype).eps
    noise = 8 * eps * (abs(coef) @ abs(K)).max(axis=1)
    for size in range(k):
        atoms = np.where(chosen, -1, abs(residuals) / norms).argmax(axis=1)
        column = K[atoms] - np.einsum("sk,skn->sn", basis[signals, :, atoms], basis)
        pivots, gains = column[signals, atoms], residuals[signals, atoms]
        going &= (abs(gains) > noise) & (pivots > 16 * eps * K[atoms, atoms])
        chosen[signals[going], atoms[going]] = True
        basis[going, size] = (column / np.sqrt(abs(pivots))[:, None])[going]
        residuals[going] -= (column * (gains / pivots)[:, None])[going]
    alpha = np.zeros_like(coef)
    for row, S, target in zip(alpha, chosen, targets, strict=True):
        row[S] = np.linalg.solve(K[S][:, S], target[S])
    return alpha


def omp(K, gamma, k):
    return batch_omp(K, gamma[None], k)[0]


class CachedRSLVQ:
    """Keeps H = γK and q = γKγ up to date, and refreshes both now and then."""

    REFRESH = 1000

    def __init__(self, K, coef, classes):
        self.K, self.coef, self.classes, self.count = K, coef, classes, 0
        self.refresh()

    def refresh(self):
        self.H = self.coef @ self.K
        self.q = (self.H * self.coef).sum(axis=1)

    def step(self, i, label, rate, bandwidth):
        K, H = self.K, self.H
        d = K[i, i] - 2 * H[:, i] + self.q
        a = 2 * rate * rslvq(d[None], self.classes == label, bandwidth)[1][0]
        self.q = (1 - a) ** 2 * self.q + 2 * a * (1 - a) * H[:, i] + a**2 * K[i, i]
        H += a[:, None] * (K[i] - H)
        self.coef *= (1 - a)[:, None]
        self.coef[:, i] += a
        self.count += 1
        if self.count % self.REFRESH == 0:
            self.refresh()
        return self.coef


class CachedGas:
    """Keeps the prototypes' squared lengths up to date, and the table of pulls. Linear only."""

    def __init__(self, kernel, W):
        self.W, self.lengths, self.reach = W, (W * W).sum(axis=1), None

    def step(self, v, rate, reach):
        if reach != self.reach:
            self.reach, self.table = reach, np.exp(np.arange(len(self.W), dtype=v.dtype) / -reach)
        along = self.W @ v
        a = 2 * rate * self.table[(self.lengths - 2 * along).argsort().argsort()]
        self.lengths = (1 - a) ** 2 * self.lengths + 2 * a * (1 - a) * along + a**2 * (v @ v)
        self.W += a[:, None] * (v - self.W)
        return self.W
