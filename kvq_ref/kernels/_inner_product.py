"""Kernels of the inner product, k = f(v·w).

For near points the three terms of d cancel: at a distance of 1e-8 no digit is left. So each
kernel here restates d and its gradient exactly, in terms of the difference u = v - w.
"""

import numpy as np

from kvq_ref._util import check
from kvq_ref._util.arrays import Array, Matrix
from kvq_ref.kernels._base import Kernel
from kvq_ref.kernels._domains import Ball
from kvq_ref.kernels.scales import squared_euclidean


class InnerProductKernel(Kernel):
    """A kernel :math:`k = f(v^T w)`."""

    def _f(self, t: Array) -> Array:
        raise NotImplementedError

    def _slope(self, t: Array) -> Array:
        """Return f'(t)."""
        raise NotImplementedError

    def _slope_change(self, t: Array, step: Array) -> Array:
        """Return f'(t + step) - f'(t), without cancellation for a small step."""
        raise NotImplementedError

    def value(self, v: Array, w: Array) -> Array:
        return self._f(np.vecdot(v, w))

    def derivative(self, v: Array, w: Array) -> Array:
        return self._slope(np.vecdot(v, w))[..., None] * v

    def pair_gradient(self, v: Array, w: Array) -> Array:
        """Return ``2 f'(w·w) w - 2 f'(v·w) v``, with v written as w + u."""
        u = v - w
        change = self._slope_change(np.vecdot(w, w), np.vecdot(u, w))
        return -2 * (self._slope(np.vecdot(v, w))[..., None] * u + change[..., None] * w)

    def gram_table(self, X: Matrix, Y: Matrix) -> Matrix:
        table = X @ Y.T
        for row in table:  # in place, since the Gram matrix is the largest thing in memory
            row[:] = self._f(row)
        return table


class Linear(Kernel):
    r"""The linear kernel, whose metric is Euclid's. Defined for all vectors; not universal.

    .. math:: k(v, w) = v^T w, \qquad d = \|v - w\|^2, \qquad
              \frac{\partial d}{\partial w} = -2 (v - w)

    Examples
    --------
    >>> Linear().squared_distance([[0.0, 0.0]], [[3.0, 4.0]])
    array([[25.]])
    """

    def value(self, v: Array, w: Array) -> Array:
        return np.vecdot(v, w)

    def derivative(self, v: Array, w: Array) -> Array:
        return v + np.zeros_like(w)

    def pair_distance(self, v: Array, w: Array) -> Array:
        u = v - w
        return np.vecdot(u, u)

    def pair_gradient(self, v: Array, w: Array) -> Array:
        gradient = v - w
        gradient *= -2  # in place, since training spends its time here
        return gradient

    def gram_table(self, X: Matrix, Y: Matrix) -> Matrix:
        return X @ Y.T

    def distance_table(self, X: Matrix, W: Matrix) -> Matrix:
        return squared_euclidean(X, W)

    def slope_table(self, X: Matrix, W: Matrix) -> float:
        return 1.0

    def stiffness(self, X: Matrix) -> float:
        return 1.0


class Polynomial(InnerProductKernel):
    r"""The polynomial kernel. Defined for all vectors; not universal.

    .. math:: k(v, w) = (c + v^T w)^p, \qquad \frac{\partial d}{\partial w}
              = 2p \left[(c + w^T w)^{p-1} w - (c + v^T w)^{p-1} v\right]

    Parameters
    ----------
    degree : int
        :math:`p \ge 1`.
    offset : float
        :math:`c \ge 0`. With 0 and an even degree, :math:`v` and :math:`-v` are one point.

    Examples
    --------
    >>> print(Polynomial(degree=2, offset=1.0)([1.0, 2.0], [3.0, 0.0]))
    16.0
    """

    def __init__(self, degree: int = 2, offset: float = 1.0) -> None:
        self.degree = degree
        self.offset = offset

    def _f(self, t: Array) -> Array:
        return (self.offset + t) ** self.degree

    def _slope(self, t: Array) -> Array:
        return self.degree * (self.offset + t) ** (self.degree - 1)

    def _slope_change(self, t: Array, step: Array) -> Array:
        x = self.offset + t
        secant, _ = _divided_differences(self.degree - 1, x + step, x, x)
        return self.degree * secant * step

    def pair_distance(self, v: Array, w: Array) -> Array:
        """Return ``f(vv) - 2 f(vw) + f(ww)`` from Newton's form of f at these three points."""
        u = v - w
        vv, vw, ww = (self.offset + np.vecdot(*pair) for pair in ((v, v), (v, w), (w, w)))
        first, second = _divided_differences(self.degree, vv, vw, ww)
        d = first * np.vecdot(u, u) + second * np.vecdot(u, v + w) * np.vecdot(u, w)
        return np.maximum(d, 0)

    def check_parameters(self) -> None:
        check.count("The kernel's degree", self.degree)
        check.positive("The kernel's offset", self.offset, or_zero=True)


class Exponential(InnerProductKernel):
    r"""The exponential kernel: universal. Float64 holds it for norms below 26.

    .. math:: k(v, w) = e^{v^T w}, \qquad
              \frac{\partial d}{\partial w} = 2 \left[k(w, w)\, w - k(v, w)\, v\right]

    It has no bandwidth, so the scale of the data matters: norms near 1 suit it.

    Examples
    --------
    >>> print(Exponential()([1.0, 2.0], [1.0, 0.0]).round(4))
    2.7183
    """

    universal = True
    domain = Ball(26.0)

    def _f(self, t: Array) -> Array:
        return np.exp(t)

    def _slope(self, t: Array) -> Array:
        return np.exp(t)

    def _slope_change(self, t: Array, step: Array) -> Array:
        return np.exp(t) * np.expm1(step)

    def pair_distance(self, v: Array, w: Array) -> Array:
        u = v - w
        return _law_of_cosines(
            lengths=np.exp((np.vecdot(v, v) + np.vecdot(w, w)) / 2),
            log_ratio=np.vecdot(u, v + w) / 2,
            log_cosine=-np.vecdot(u, u) / 2,
        )


class InfinitePolynomial(InnerProductKernel):
    r"""The infinite polynomial kernel: universal, and defined in the open unit ball.

    .. math:: k(v, w) = (1 - v^T w)^{-a}, \qquad \frac{\partial d}{\partial w}
              = 2a \left[(1 - w^T w)^{-a-1} w - (1 - v^T w)^{-a-1} v\right]

    Parameters
    ----------
    a : float
        The exponent, positive.

    Examples
    --------
    >>> print(InfinitePolynomial(a=2.0)([0.5, 0.5], [0.5, 0.5]))
    4.0
    """

    universal = True
    domain = Ball(1.0)

    def __init__(self, a: float = 1.0) -> None:
        self.a = a

    def _f(self, t: Array) -> Array:
        return (1 - t) ** -self.a

    def _slope(self, t: Array) -> Array:
        return self.a * (1 - t) ** (-self.a - 1)

    def _slope_change(self, t: Array, step: Array) -> Array:
        return self._slope(t) * np.expm1((-self.a - 1) * np.log1p(-step / (1 - t)))

    def pair_distance(self, v: Array, w: Array) -> Array:
        u = v - w
        room_v, room_w = 1 - np.vecdot(v, v), 1 - np.vecdot(w, w)
        excess = np.vecdot(u, w) ** 2 + room_w * np.vecdot(u, u)  # (1 - v·w)² - room_v room_w
        room_change = np.abs(np.vecdot(u, v + w))
        return _law_of_cosines(
            lengths=(room_v * room_w) ** (-self.a / 2),
            log_ratio=self.a / 2 * np.log1p(room_change / np.minimum(room_v, room_w)),
            log_cosine=-self.a / 2 * np.log1p(excess / (room_v * room_w)),
        )

    def check_parameters(self) -> None:
        check.positive("The kernel's exponent a", self.a)


def _law_of_cosines(lengths: Array, log_ratio: Array, log_cosine: Array) -> Array:
    """Return ``(A - B)² + 2AB(1 - cos)`` from ``AB``, ``log(A/B)`` and ``log cos``.

    A and B are the lengths of Φ(v) and Φ(w). Both terms are positive, so nothing cancels.
    """
    return lengths * (4 * np.sinh(log_ratio / 2) ** 2 - 2 * np.expm1(log_cosine))


def _divided_differences(degree: int, x: Array, y: Array, z: Array) -> tuple[Array, Array]:
    """Return ``f[x, y]`` and ``f[x, y, z]`` for ``f(t) = t**degree``, without dividing."""
    first = second = np.zeros_like(x + y + z)
    for power in range(degree):
        first, second = x * first + y**power, z * second + first
    return first, second
