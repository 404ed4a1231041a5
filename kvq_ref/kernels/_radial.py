"""Kernels that depend on the Euclidean distance alone."""

import numpy as np

from kvq_ref._util.scales import spread, squared_euclidean
from kvq_ref._util.types import Array, Matrix
from kvq_ref._util.validation import check_positive
from kvq_ref.kernels._base import BandwidthKernel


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
        return float(np.sqrt(spread(X, squared_euclidean) / 2))  # half the median distance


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
        check_positive("The kernel's exponent a", self.a)
        check_positive("The kernel's offset b", self.b)
