"""Kernels that the oracle does not know, and clumsy but correct code for each."""

import numpy as np
from audit.rewritten import variant
from audit.textbook import euclid

from kvq_ref import kernels


class Radial(kernels.Kernel):
    """k = profile(r) and dk/dw = slope(r) (v - w), where r = |v - w|² / scale²."""

    def __init__(self, scale=1.0):
        self.scale = scale

    def value(self, v, w):
        return self.profile(np.vecdot(v - w, v - w) / self.scale**2)

    def derivative(self, v, w):
        return self.slope(np.vecdot(v - w, v - w) / self.scale**2)[..., None] * (v - w)

    def table(self, X, W):
        return self.profile(np.maximum(euclid(X, W), 0) / self.scale**2)

    def gradients(self, v, W):
        slopes = self.slope(np.maximum(euclid(v[None], W), 0).T / self.scale**2)
        return 2 * (slopes * W - slopes * v)


class Cauchy(Radial):
    def profile(self, r):
        return 1 / (1 + r)

    def slope(self, r):
        return 2 / (1 + r) ** 2 / self.scale**2


class Matern(Radial):
    def profile(self, r):
        return (1 + np.sqrt(r)) * np.exp(-np.sqrt(r))

    def slope(self, r):
        return np.exp(-np.sqrt(r)) / self.scale**2


class Logarithmic(Radial):
    """It is 0 at v = w, and loses digits inside the logarithm."""

    def profile(self, r):
        return -np.log(1 + r)

    def slope(self, r):
        return 2 / (1 + r) / self.scale**2


class Laplacian(kernels.Kernel):
    """It has a kink wherever v and w share a coordinate."""

    def value(self, v, w):
        return np.exp(-abs(v - w).sum(axis=-1))

    def derivative(self, v, w):
        return self.value(v, w)[..., None] * np.sign(v - w)


class Cosh(kernels.Kernel):
    def value(self, v, w):
        return np.cosh(np.vecdot(v, w))

    def derivative(self, v, w):
        return np.sinh(np.vecdot(v, w))[..., None] * v


class Hellinger(kernels.Kernel):
    domain = kernels.Positive()

    def value(self, v, w):
        return np.sqrt(v * w).sum(axis=-1)

    def derivative(self, v, w):
        return np.sqrt(v / w) / 2


class Weighted(kernels.Kernel):
    def __init__(self, weights):
        self.weights = weights

    def value(self, v, w):
        return np.exp(-((v - w) ** 2) @ self.weights)

    def derivative(self, v, w):
        return 2 * self.value(v, w)[..., None] * self.weights * (v - w)


KERNELS = [Cauchy(3.0), Matern(0.5), Logarithmic(), Laplacian(), Cosh(), Hellinger()]


def written_for(kernel):
    """Return the textbook's adapters for such a kernel, in the inputs' dtype."""
    if isinstance(kernel, Radial):
        return variant(gram=Radial.table, distance_gradient=Radial.gradients)
    return variant(
        gram=lambda kernel, X, W: kernel.value(X[:, None], W),
        distance_gradient=lambda k, v, W: 2 * k.derivative(W, W) - 2 * k.derivative(v, W),
    )
