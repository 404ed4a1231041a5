"""Kernels that fall with a dissimilarity over a bandwidth: the radial ones, and Jensen-Shannon."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from kvq_ref._util import check
from kvq_ref._util.arrays import Array, Matrix
from kvq_ref.kernels._base import Kernel, all_pairs
from kvq_ref.kernels._domains import Positive
from kvq_ref.kernels.scales import median_distance, sample, spread, squared_euclidean


class BandwidthKernel(Kernel):
    """A kernel with a bandwidth, which a model infers if it is missing and may learn."""

    def __init__(self, bandwidth: float | None = None) -> None:
        self.bandwidth: Any = bandwidth

    def _infer_bandwidth(self, X: Matrix) -> float:
        return spread(X, self.ranking_table)

    def for_data(self, X: Matrix) -> Self:
        kernel = clone(self)
        if kernel.bandwidth is None:
            kernel.bandwidth = self._infer_bandwidth(X)
        kernel.check_parameters()
        return kernel

    def check_parameters(self) -> None:
        if self.bandwidth is None:
            raise ValueError(
                f"This {type(self).__name__} kernel has no bandwidth yet. Give it one, as in "
                f"{type(self).__name__}(bandwidth=1.0), or use the kernel_ of a fitted model."
            )
        check.positive("The kernel's bandwidth", self.bandwidth)


class RadialKernel(BandwidthKernel):
    r"""A kernel :math:`k = \varphi(r)` of :math:`r = \|v - w\|^2 / s^2`.

    Its distance is :math:`d = 2(\varphi(0) - \varphi(r))`.
    """

    universal = True

    def _profile(self, r: Array) -> Array:
        """Return φ(r)."""
        raise NotImplementedError

    def _slope(self, r: Array) -> Array:
        """Return φ'(r)."""
        raise NotImplementedError

    def _drop(self, r: Array) -> Array:
        """Return φ(0) - φ(r), without cancellation for small r."""
        raise NotImplementedError

    def _r(self, u: Array) -> Array:
        return np.vecdot(u, u) / self.bandwidth**2

    def value(self, v: Array, w: Array) -> Array:
        return self._profile(self._r(v - w))

    def derivative(self, v: Array, w: Array) -> Array:
        u = v - w
        return (-2 / self.bandwidth**2 * self._slope(self._r(u)))[..., None] * u

    def pair_distance(self, v: Array, w: Array) -> Array:
        return 2 * self._drop(self._r(v - w))

    def pair_gradient(self, v: Array, w: Array) -> Array:
        return -2 * self.derivative(v, w)  # k(w, w) is constant

    def bandwidth_gradient(self, v: Array, w: Array) -> Array:
        r = self._r(v - w)
        return 4 * r * self._slope(r) / self.bandwidth

    def gram_table(self, X: Matrix, Y: Matrix) -> Matrix:
        table = squared_euclidean(X, Y)
        for row in table:  # in place, since the Gram matrix is the largest thing in memory
            row[:] = self._profile(row / self.bandwidth**2)
        return table

    def distance_table(self, X: Matrix, W: Matrix) -> Matrix:
        return 2 * self._drop(squared_euclidean(X, W) / self.bandwidth**2)

    def ranking_table(self, X: Matrix, W: Matrix) -> Matrix:
        return squared_euclidean(X, W)

    def slope_table(self, X: Matrix, W: Matrix) -> Matrix:
        return -2 * self._slope(squared_euclidean(X, W) / self.bandwidth**2) / self.bandwidth**2

    def stiffness(self, X: Matrix) -> float:
        return float(-2 * self._slope(np.zeros(())) / self.bandwidth**2)

    def _infer_bandwidth(self, X: Matrix) -> float:
        return float(np.sqrt(super()._infer_bandwidth(X) / 2))  # half the median distance


class Gaussian(RadialKernel):
    r"""The Gaussian kernel: universal, and defined for all vectors.

    .. math:: k(v, w) = e^{-\|v - w\|^2 / 2s^2}, \qquad
              \frac{\partial d}{\partial w} = -\frac{2k}{s^2} (v - w)

    Parameters
    ----------
    bandwidth : float, optional
        :math:`s`. If it is missing, a model takes half the median distance of two points.

    Examples
    --------
    >>> print(Gaussian(bandwidth=5.0)([0.0, 0.0], [3.0, 4.0]).round(4))
    0.6065
    """

    def _profile(self, r: Array) -> Array:
        return np.exp(-r / 2)

    def _slope(self, r: Array) -> Array:
        return -np.exp(-r / 2) / 2

    def _drop(self, r: Array) -> Array:
        return -np.expm1(-r / 2)


class StudentT(RadialKernel):
    r"""The Student-t kernel: universal, defined for all vectors, with a heavy tail.

    .. math:: k(v, w) = (b + r)^{-a}, \quad r = \frac{\|v - w\|^2}{s^2}, \qquad
              \frac{\partial d}{\partial w} = -\frac{4a}{s^2} (b + r)^{-a-1} (v - w)

    Parameters
    ----------
    bandwidth : float, optional
        :math:`s`. If it is missing, a model takes half the median distance of two points.
    a, b : float
        The exponent and the offset, both positive.

    Examples
    --------
    >>> print(StudentT(bandwidth=5.0)([0.0, 0.0], [3.0, 4.0]))
    0.5
    """

    def __init__(self, bandwidth: float | None = None, a: float = 1.0, b: float = 1.0) -> None:
        super().__init__(bandwidth)
        self.a = a
        self.b = b

    def _profile(self, r: Array) -> Array:
        return (self.b + r) ** -self.a

    def _slope(self, r: Array) -> Array:
        return -self.a * (self.b + r) ** (-self.a - 1)

    def _drop(self, r: Array) -> Array:
        return -np.expm1(-self.a * np.log1p(r / self.b)) / float(self.b) ** self.a

    def check_parameters(self) -> None:
        super().check_parameters()
        check.positive("The kernel's exponent a", self.a)
        check.positive("The kernel's offset b", self.b)


class JensenShannon(BandwidthKernel):
    r"""The Jensen-Shannon kernel, for positive vectors. Positive definite; not claimed universal.

    .. math:: k(v, w) = e^{-\mathrm{JS}(v, w) / s}, \qquad
              \frac{\partial d}{\partial w} = \frac{k}{s} \log\frac{2w}{v + w}

    where :math:`\mathrm{JS} = \frac12 \sum_i v_i \log\frac{2v_i}{v_i + w_i}
    + w_i \log\frac{2w_i}{v_i + w_i}`. The vectors need not sum to 1, and prototypes will not.

    Parameters
    ----------
    bandwidth : float, optional
        :math:`s`. If it is missing, a model takes half the median divergence of two points.

    Examples
    --------
    >>> print(JensenShannon(bandwidth=1.0)([0.9, 0.1], [0.1, 0.9]).round(4))
    0.6921
    """

    domain = Positive()

    def value(self, v: Array, w: Array) -> Array:
        return np.exp(-_divergence(v, w) / self.bandwidth)

    def derivative(self, v: Array, w: Array) -> Array:
        return -self.value(v, w)[..., None] / (2 * self.bandwidth) * _log_share(w, v)

    def pair_distance(self, v: Array, w: Array) -> Array:
        return -2 * np.expm1(-_divergence(v, w) / self.bandwidth)

    def pair_gradient(self, v: Array, w: Array) -> Array:
        return -2 * self.derivative(v, w)  # k(w, w) is constant

    def bandwidth_gradient(self, v: Array, w: Array) -> Array:
        return -2 * self.value(v, w) * _divergence(v, w) / self.bandwidth**2

    def ranking_table(self, X: Matrix, W: Matrix) -> Matrix:
        return all_pairs(_divergence, X, W)

    def stiffness(self, X: Matrix) -> float:
        """Return 2 / s times the typical ``|∂JS/∂w|² / 4 JS``, JS's curvature along its gradient.

        This sizes the steps. JS curves far more in small entries than in large ones. With its
        largest curvature, one nearly empty bin would make all steps tiny; with its mean, small
        entries would overshoot.
        """
        points = sample(X)
        squares = all_pairs(lambda v, w: (_log_share(w, v) ** 2).sum(axis=-1) / 4, points, points)
        divergences = self.ranking_table(points, points)
        curvatures = squares / (4 * np.where(divergences > 0, divergences, np.inf))
        return 2 / self.bandwidth * median_distance(curvatures)  # near v, d is 2 JS / s


def _log_share(v: Array, w: Array) -> Array:
    """Return ``log(2v / (v + w))``, accurate where v is near w and where it is far below."""
    t = (v - w) / (v + w)
    return np.where(t > -0.5, np.log1p(t.clip(min=-0.5)), np.log(2 * v / (v + w)))


def _divergence(v: Array, w: Array) -> Array:
    """Return JS(v, w). For near entries its two terms cancel, so they are joined first."""
    t = (v - w) / (v + w)
    log_v, log_w = _log_share(v, w), _log_share(w, v)
    log_product = np.log1p(-np.minimum(t**2, 0.25))  # log_v + log_w, where abs(t) < 0.5
    near = ((v - w) * (log_v - log_w) + (v + w) * log_product) / 2
    return np.where(np.abs(t) < 0.5, near, v * log_v + w * log_w).sum(axis=-1) / 2
