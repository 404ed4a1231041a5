"""The feature space: a prototype is a combination of mapped points."""

from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._gram import check_gram
from kvq_ref._util import check
from kvq_ref._util.arrays import Array, Indices, Matrix, Vector
from kvq_ref.kernels.scales import ROUNDING
from kvq_ref.spaces._data import moving


def feature_distances(diagonal: Array | float, products: Array, norms: Vector) -> Array:
    r"""Return squared distances to prototypes in the feature space (Hofmann and Hammer 2013, §2).

    .. math:: d(x, w_j) = k(x, x) - 2 \sum_i \gamma_{ji}\, k(x, x_i) + \gamma_j^T K \gamma_j

    The arguments are these three terms, without the factor 2: `diagonal` has an entry for each
    point, `products` a row for each point, and `norms` an entry for each prototype.

    >>> gram, coef = np.eye(2), np.array([[0.5, 0.5]])
    >>> feature_distances(gram.diagonal(), gram @ coef.T, np.vecdot(coef @ gram, coef))
    array([[0.5],
           [0.5]])
    """
    return np.asarray(diagonal)[..., None] - 2 * products + norms


class FeatureSpace:
    r"""Prototypes :math:`w_j = \sum_i \gamma_{ji} \Phi(x_i)`, known only through a Gram matrix.

    The gradient step on :math:`w_j` for point :math:`i`, written in coefficients, is

    .. math:: \gamma_j \leftarrow (1 - a_j)\, \gamma_j + a_j e_i, \qquad a_j = 2 \varepsilon g_j.

    It costs :math:`O(n)` a prototype, since :math:`H_j = K\gamma_j` and
    :math:`q_j = \gamma_j^T K \gamma_j` are kept up to date beside :math:`\gamma_j`. For an array
    of points, `distances` gives a row for each, and `move` adds up their steps.

    Parameters
    ----------
    gram : array of shape (n, n)
        :math:`K`, symmetric.
    coef : array of shape (m, n)
        The start. The attribute of this name is a copy, which moves.
    convex : bool
        Clip :math:`\gamma_j` at 0 and scale it to sum 1 after each step.
    l1 : float
        The weight :math:`C` of sparse training: each step also shrinks every coefficient by
        :math:`\varepsilon C`. That costs :math:`O(n)` for each point that is in use.

    Examples
    --------
    >>> space = FeatureSpace(np.eye(2), coef=[[1.0, 0.0]])
    >>> space.move(1, gradient=np.array([1.0]), rate=0.125)
    >>> print(space.coef, space.distances(1))
    [[0.75 0.25]] [1.125]
    """

    # An estimator may turn the safeguard of `_shrink` off, and asks whether it has acted.
    safeguards, departure = True, ""
    _H: Matrix

    def __init__(
        self, gram: ArrayLike, coef: ArrayLike, *, convex: bool = False, l1: float = 0.0
    ) -> None:
        self.gram = check_gram("The Gram matrix", gram)
        self.coef = check.rows("The coefficients", coef, len(self.gram)).copy()
        self.convex = convex
        self.l1 = check.positive("l1", l1, or_zero=True)
        if convex and (self.coef.min() < 0 or not np.allclose(self.coef.sum(axis=1), 1)):
            raise ValueError("With convex=True, each row of the start must be ≥ 0 and sum to 1.")
        self.refresh()

    def __len__(self) -> int:
        return len(self.gram)

    def distances(self, point: Any) -> Vector:
        """Return the squared distance of a data point to each prototype."""
        return feature_distances(self.gram[point, point], self._H[:, point].T, self._q)

    def all_distances(self) -> Matrix:
        """Return the squared distance of each data point to each prototype."""
        return feature_distances(self.gram.diagonal(), self._H.T, self._q)

    def move(self, point: Any, gradient: Vector, rate: float) -> None:
        r"""Take the step above: `gradient` is :math:`g` and `rate` is :math:`\varepsilon`."""
        if gradient.ndim == 2:
            self._step_for_batch(point, 2 * rate * gradient)
        else:
            self._step(point, 2 * rate * gradient)
        if self.l1:
            self._shrink(rate * self.l1 * np.size(point))

    def _step(self, i: int, shares: Vector) -> None:
        j = moving(shares, self.coef)
        K, gamma, H, q, a = self.gram, self.coef, self._H, self._q, shares[j]
        entry = (1 - a) * gamma[j, i] + a  # set on its own, so that a clipped one is exactly 0
        if self.convex:
            a, entry = _within_hull(a, gamma[j, i], entry)
        q[j] = (1 - a) ** 2 * q[j] + 2 * a * (1 - a) * H[j, i] + a**2 * K[i, i]
        H[j] += a[:, None] * (K[i] - H[j])
        gamma[j] *= (1 - a)[:, None]
        gamma[j, i] = entry

    def _step_for_batch(self, points: Indices, a: Matrix) -> None:
        """Set γⱼ to (1 - Σᵢ aᵢⱼ) γⱼ + Σᵢ aᵢⱼ eᵢ, where `a` has a row for each of the points."""
        K, gamma, H, rest = self.gram, self.coef, self._H, 1 - a.sum(axis=0)[:, None]
        gamma *= rest
        np.add.at(gamma.T, points, a)  # a point with a large weight may come twice
        H *= rest
        H += a.T @ K.take(points, axis=0)
        if self.convex:
            clipped = np.flatnonzero(gamma.min(axis=0) < 0)
            H -= gamma[:, clipped].clip(max=0) @ K[clipped]
            gamma[:, clipped] = gamma[:, clipped].clip(min=0)
            totals = gamma.sum(axis=1, keepdims=True)
            gamma /= totals
            H /= totals
        self._q = np.vecdot(H, gamma)

    def _shrink(self, threshold: float) -> None:
        """Move every coefficient towards 0. A prototype that would lose all keeps its largest."""
        old, self.coef = self.coef, self.coef - self.coef.clip(-threshold, threshold)
        if self.convex or self.safeguards:  # the convex hull has no prototype without a point
            for j in np.flatnonzero(~self.coef.any(axis=1)):
                largest = np.abs(old[j]).argmax()
                self.coef[j, largest] = old[j, largest]
                if not self.convex:
                    self.departure = "A prototype kept its last coefficient against the L1 penalty"
        self.refresh()

    def settle(self, factors: Matrix) -> None:
        r"""Take the batch step, for `factors` :math:`g_{ij} \ge 0` with a row for each point.

        .. math:: \gamma_{ji} \leftarrow g_{ij} \Big/ \sum_l g_{lj}

        This minimises :math:`\sum_{ij} g_{ij} d_{ij}`.
        """
        totals, old = factors.T @ np.ones((len(factors), 1)), self.coef
        self.coef = np.divide(factors.T, totals, out=old.copy(), where=totals > 0)  # or it stays
        # Late in training few points change their winner, and the rest of γ is only rescaled.
        scale = (self.coef.max(axis=1) / old.max(axis=1).clip(min=1 / len(self)))[:, None]
        change = self.coef - scale * old
        points = _in_use(np.abs(change) > ROUNDING * self.coef)
        self._H = scale * self._H + change[:, points] @ self.gram[points]
        self._q = np.vecdot(self._H, self.coef)

    def with_prototype_on(self, row: int, point: int) -> Self:
        """Return a copy in which one prototype lies on a data point."""
        space = copy(self)
        space.coef, space._H, space._q = self.coef.copy(), self._H.copy(), self._q.copy()
        space._step(point, shares=1.0 * (np.arange(len(self.coef)) == row))
        return space

    def refresh(self) -> None:
        """Recompute the cached products from the coefficients."""
        if self.convex:
            self.coef /= self.coef.sum(axis=1, keepdims=True)
        used = _in_use(self.coef) if self.l1 else slice(None)
        self._H = self.coef[:, used] @ self.gram[used]
        self._q = np.vecdot(self._H, self.coef)

    def pruned(self, share: float) -> Matrix:
        """Return the coefficients, with 0 for those below a share of their row's largest."""
        if not share:
            return self.coef.copy()
        sizes = np.abs(self.coef)
        coef = np.where(sizes >= share * sizes.max(axis=1, keepdims=True), self.coef, 0.0)
        return coef / coef.sum(axis=1, keepdims=True) if self.convex else coef


def _within_hull(a: Vector, old: Vector, new: Vector) -> tuple[Vector, Vector]:
    """Return the step, and the point's weight, that clipping and rescaling amount to.

    Repulsion can turn only the point's own weight negative. Clipping that is the same as a
    shorter step, which stops where the weight is 0. An attraction above 1 stops on the point.
    """
    shortened = np.divide(old, old - 1, out=a.clip(max=1), where=new < 0)
    return shortened, np.where(a > 1, 1, new.clip(min=0))


def _in_use(coef: Matrix) -> Indices | slice:
    """Return the points with a weight or, if they are many, all: picking them would cost more."""
    used = np.flatnonzero(coef.any(axis=0))
    return used if 3 * len(used) < coef.shape[1] else slice(None)
