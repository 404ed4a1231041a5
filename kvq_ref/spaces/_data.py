"""The data space: a prototype is a vector, measured by a kernel metric, which may learn."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._util import check
from kvq_ref._util.arrays import Array, Indices, Matrix, Vector
from kvq_ref.kernels import BandwidthKernel, Everywhere, Exponential, Kernel, Linear
from kvq_ref.kernels.scales import squared_euclidean_from


class DataSpace:
    r"""Prototypes as vectors, under the metric of a kernel (Villmann et al. 2015).

    .. math:: w_j \leftarrow w_j - \varepsilon\, g_j \frac{\partial d(v, w_j)}{\partial w_j}

    For an array of points, `distances` gives a row for each, and `move` adds up their steps.
    If the kernel's domain has an edge, a step ends no farther out than halfway from the data to it.

    Parameters
    ----------
    X : array of shape (n, features)
        The data.
    prototypes : array of shape (m, features)
        The start. The attribute of this name is a copy, which moves.
    kernel : Kernel, optional
        The default is ``Linear()``. A missing bandwidth is inferred from `X`.

    Examples
    --------
    >>> space = DataSpace([[4.0, 0.0]], prototypes=[[0.0, 0.0]])
    >>> space.move(0, gradient=np.array([1.0]), rate=0.125)
    >>> space.prototypes
    array([[1., 0.]])
    """

    # An estimator may turn the safeguard at the domain's edge off, and asks whether it has acted.
    safeguards, departure = True, ""

    def __init__(self, X: ArrayLike, prototypes: ArrayLike, kernel: Kernel | None = None) -> None:
        kernel = Linear() if kernel is None else kernel
        self.X = check.rows("X", X)
        self.prototypes = check.rows("The prototypes", prototypes, self.X.shape[1]).copy()
        kernel.check_domain(self.X)
        kernel.check_domain(self.prototypes, "the prototypes")
        self.kernel = kernel.for_data(self.X)
        self._region = kernel.domain.around(np.vstack([self.X, self.prototypes]))

    def __len__(self) -> int:
        return len(self.X)

    def distances(self, point: Any) -> Vector:
        """Return the squared distance of a data point to each prototype."""
        if isinstance(point, np.ndarray) and point.ndim:
            return self.kernel.distance_table(self.X[point], self.prototypes)
        return self.kernel.pair_distance(self.X[point], self.prototypes)

    def all_distances(self) -> Matrix:
        """Return the squared distance of each data point to each prototype."""
        if type(self.kernel) is Linear:
            return self._euclidean(self.prototypes)
        return self.kernel.distance_table(self.X, self.prototypes)

    @cached_property
    def _euclidean(self) -> Callable[[Matrix], Matrix]:
        return squared_euclidean_from(self.X)

    def move(self, point: Any, gradient: Vector, rate: float) -> None:
        r"""Take the step above: `gradient` is :math:`g` and `rate` is :math:`\varepsilon`."""
        W = self.prototypes
        if gradient.ndim == 2:
            i, rows = gradient.nonzero()
            steps = self._steps(self.X[point[i]], W[rows], gradient[i, rows], rate)
            self.prototypes = self._kept_inside(W + (np.arange(len(W))[:, None] == rows) @ steps)
        else:
            w = W[j := moving(gradient, W)]
            W[j] = self._kept_inside(w + self._steps(self.X[point], w, gradient[j], rate))

    def _steps(self, V: Matrix, W: Matrix, g: Vector, rate: float) -> Matrix:
        """Return the step of each w, for rows that pair it with a point v and a factor g."""
        return -rate * g[:, None] * self.kernel.pair_gradient(V, W)

    def _kept_inside(self, W: Matrix) -> Matrix:
        """Move prototypes that came too near the edge of the kernel's domain back."""
        inside = self._region.project(W) if self.safeguards else W
        if inside is not W and (inside != W).any():
            self.departure = "Prototypes were kept away from the edge of the kernel's domain"
        return inside

    def settle(self, factors: Matrix) -> None:
        r"""Take the batch step, for `factors` :math:`g_{ij} \ge 0` with a row for each point.

        .. math:: w_j \leftarrow \frac{\sum_i g_{ij} c_{ij} v_i}{\sum_i g_{ij} c_{ij}}

        where :math:`c` is the kernel's ``slope_table``. This minimises
        :math:`\sum_{ij} g_{ij} d_{ij}` for `Linear`, and lowers it for the radial kernels.
        """
        slopes = self.kernel.slope_table(self.X, self.prototypes)
        pulls = factors * slopes if np.ndim(slopes) else factors
        totals = pulls.T @ np.ones((len(pulls), 1))  # a prototype that nothing pulls stays
        means = self.X[0] + pulls.T @ self._offsets / np.where(totals > 0, totals, 1)
        self.prototypes = np.where(totals > 0, means, self.prototypes)

    @cached_property
    def _offsets(self) -> Matrix:
        """The data less its first point. A mean of these loses no digit to a large constant."""
        return self.X - self.X[0]

    def with_prototype_on(self, row: int, point: int) -> Self:
        """Return a copy in which one prototype lies on a data point."""
        space = copy(self)
        space.prototypes = self.prototypes.copy()
        space.prototypes[row] = self.X[point]
        return space

    def refresh(self) -> None:
        """Do nothing, since nothing is cached."""


class AdaptiveSpace(DataSpace):
    r"""A data space that also learns a linear map :math:`\Omega` and the bandwidth :math:`s`.

    The distance is :math:`d(\Omega v, \Omega w)`. With :math:`\partial_1 d` and
    :math:`\partial_2 d` for the kernel's gradients in its two arguments, the chain rule gives

    .. math:: \frac{\partial d}{\partial w} = \Omega^T \partial_2 d, \qquad
              \frac{\partial d}{\partial \Omega} = \partial_1 d\; v^T + \partial_2 d\; w^T.

    One step moves :math:`w`, :math:`\Omega` and :math:`\log s` down their gradients, all taken at
    the old state, and then scales :math:`\Lambda = \Omega^T\Omega` to a trace of 1.

    Parameters
    ----------
    X, prototypes, kernel
        As for :class:`DataSpace`. A missing bandwidth is inferred from the mapped data.
    omega : array of shape (rank, features) or (features,), optional
        The start of :math:`\Omega`. A vector is its diagonal, the roots of the relevances, and
        stays one. Without it there is no map.
    metric_rate, bandwidth_rate : float
        The step sizes of :math:`\Omega` and :math:`\log s`, as multiples of the prototypes'.

    Examples
    --------
    Attraction makes a feature in which the point differs less relevant:

    >>> space = AdaptiveSpace([[1.0, 0.0]], [[0.0, 0.0]], omega=[0.6, 0.8], metric_rate=1.0)
    >>> space.move(0, gradient=np.array([1.0]), rate=0.25)
    >>> (space.omega**2).round(2)
    array([0.12, 0.88])
    """

    # If the columns of X were multiplied by these, the trace is taken for the data before that.
    units: Any = 1.0

    def __init__(
        self,
        X: ArrayLike,
        prototypes: ArrayLike,
        kernel: Kernel | None = None,
        *,
        omega: ArrayLike | None = None,
        metric_rate: float = 1.0,
        bandwidth_rate: float = 0.0,
    ) -> None:
        kernel = Linear() if kernel is None else kernel
        super().__init__(X, prototypes, kernel)
        self.metric_rate = check.positive("metric_rate", metric_rate, or_zero=True)
        self.bandwidth_rate = check.positive("bandwidth_rate", bandwidth_rate, or_zero=True)
        check_learnable(kernel, metric=omega is not None, bandwidth=bandwidth_rate > 0)
        self.omega: Array | None = None
        if omega is not None:
            check.rows("omega", np.atleast_2d(omega), self.X.shape[1])
            self.omega = check.finite("omega", omega).copy()
            self.kernel = kernel.for_data(mapped(self.X, self.omega))

    def distances(self, point: Any) -> Vector:
        """Return the squared distance of a data point to each prototype."""
        v, W = mapped(self.X[point], self.omega), mapped(self.prototypes, self.omega)
        return self.kernel.pair_distance(v, W) if v.ndim == 1 else self.kernel.distance_table(v, W)

    def all_distances(self) -> Matrix:
        """Return the squared distance of each data point to each prototype."""
        return self.distances(slice(None))

    def settle(self, factors: Matrix) -> None:
        """Refuse the batch step, which cannot learn a metric."""
        raise ValueError("A metric that learns has no batch step. Use train, or a DataSpace.")

    def _steps(self, V: Matrix, W: Matrix, g: Vector, rate: float) -> Matrix:
        """Also move Ω and the bandwidth."""
        in_w, in_omega, in_log_s = self._gradients(np.atleast_2d(V), W, g)
        if self.omega is not None:
            self.omega = with_trace_1(self.omega - rate * self.metric_rate * in_omega, self.units)
        if self.bandwidth_rate:
            self.kernel.bandwidth *= float(np.exp(-rate * self.bandwidth_rate * in_log_s))
        return -rate * in_w

    def _gradients(self, V: Matrix, W: Matrix, g: Vector) -> tuple[Matrix, Array, float]:
        """Differentiate ``Σ g d(v, w)`` over paired rows: in each w, in Ω and in log s."""
        kernel, omega = self.kernel, self.omega
        v, w = mapped(V, omega), mapped(W, omega)
        in_log_s = 0.0
        if self.bandwidth_rate:
            in_log_s = kernel.bandwidth * (g @ kernel.bandwidth_gradient(v, w))
        second = g[:, None] * kernel.pair_gradient(v, w)
        if omega is None:
            return second, np.empty(0), in_log_s
        first = g[:, None] * kernel.pair_gradient(w, v)
        # Written in v - w, data far from 0 loses no digit: first + second is 0 for radial kernels.
        in_omega = _outer(first, V - W, omega) + _outer(first + second, W, omega)
        return mapped(second, omega.T), in_omega, in_log_s


def mapped(X: Array, omega: Array | None) -> Array:
    """Return Ωx for each row x. A vector stands for a diagonal Ω, and None for the identity."""
    if omega is None:
        return X
    return X * omega if omega.ndim == 1 else X @ omega.T


def with_trace_1(omega: Array, units: Any = 1.0) -> Array:
    """Scale Ω so that the trace of ΩᵀΩ, the sum of its squared entries, is 1."""
    return omega / np.linalg.norm(omega * units)


def _outer(A: Matrix, B: Matrix, omega: Array) -> Array:
    """Sum the outer products of paired rows; for a diagonal Ω, only their diagonals."""
    return A.T @ B if omega.ndim == 2 else (A * B).sum(axis=0)


def check_learnable(kernel: Kernel, metric: bool, bandwidth: bool) -> None:
    """Refuse to learn what this kernel does not have."""
    name = type(kernel).__name__
    # The exponential kernel's domain only prevents an overflow, and Ω makes no vector longer.
    if metric and not (isinstance(kernel.domain, Everywhere) or isinstance(kernel, Exponential)):
        raise ValueError(
            f"{name} takes no learned metric, because its domain is only {kernel.domain}. "
            "Set metric=None, or choose a kernel that is defined for all vectors."
        )
    if bandwidth and not isinstance(kernel, BandwidthKernel):
        raise ValueError(
            f"{name} has no bandwidth to learn. Choose Gaussian, StudentT or JensenShannon."
        )


def moving(gradient: Vector, prototypes: Matrix) -> Indices | slice:
    """Select the prototypes that a step moves, or all if picking them would cost more."""
    (chosen,) = gradient.nonzero()
    return chosen if 2 * len(chosen) < len(gradient) and prototypes.size > 1000 else slice(None)
