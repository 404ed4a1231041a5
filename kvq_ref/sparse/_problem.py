"""What a sparsifier takes, what it returns, and how its error is measured.

An *atom* is a mapped point, as a building block of the prototype. Everything that the optimisers
need to know about scale and rounding stands in `Problem`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import dsymv
from scipy.linalg.lapack import dgetrf, dgetrs
from scipy.optimize import nnls

from kvq_ref._gram import checked, coordinates, divisors, power_of_two
from kvq_ref._util.arrays import EPS, Indices, Matrix, Vector, largest_entry

#: A coefficient below this share of ‖α‖₁ may be the rounding error of a 0; see `Problem.pruned`.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True, eq=False)
class Approximation:
    """A sparse stand-in for one prototype. Neither it nor its arrays can be changed.

    Attributes
    ----------
    coef : ndarray of shape (n,)
        The weight of each point. It is exactly 0 outside the support.
    support : ndarray of int
        The points with a weight, in ascending order.
    error : float
        The squared distance to the prototype; see `approximation_error`.
    gap : float or None
        For an exact method, a proven bound on how far its objective lies above the optimum, up to
        the rounding of float64. Each method says what its objective is. None for the others.
    """

    coef: Vector
    support: Indices = field(init=False)
    error: float
    gap: float | None = None

    def __post_init__(self) -> None:
        coef = np.asarray(self.coef, dtype=np.float64) + 0.0  # A copy, and without any -0.0.
        for name, array in (("coef", coef), ("support", np.flatnonzero(coef))):
            array.setflags(write=False)
            object.__setattr__(self, name, array)

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickled arrays come back writable, unless they pass through the constructor.
        return type(self), (self.coef, self.error, self.gap)


def approximation_error(gram: ArrayLike, gamma: ArrayLike, coef: ArrayLike) -> float:
    r"""Return the squared distance in feature space between a prototype and its stand-in.

    .. math:: e(\alpha) = \Big\|\sum_i (\alpha_i - \gamma_i)\,\Phi(x_i)\Big\|^2
              \quad = (\alpha - \gamma)^\top K (\alpha - \gamma)

    Parameters
    ----------
    gram : array-like of shape (n, n)
        The Gram matrix :math:`K`.
    gamma : array-like of shape (n,)
        The prototype's coefficients :math:`\gamma`.
    coef : array-like of shape (n,)
        The stand-in's coefficients :math:`\alpha`.

    Returns
    -------
    float
        The error. It is negative only if `gram` is indefinite.

    Examples
    --------
    >>> approximation_error([[1, 0], [0, 1]], [0.5, 0.5], [1, 0])
    0.5
    """
    known = checked(gram)
    gram, gamma = known.matrix, known.coefficients("gamma", gamma)
    coef = known.coefficients("coef", coef)
    error = squared_error(gram, gamma, coef)
    if error >= 0:
        return error
    rounding = len(gram) * EPS * squared_error(np.abs(gram), 0 * gamma, np.abs(coef - gamma))
    return error if error < -rounding else 0.0


def squared_error(gram: Matrix, gamma: Vector, coef: Vector) -> float:
    """Return the formula of `approximation_error`, for input that has been checked."""
    shift = coef - gamma
    return float(shift @ dsymv(1.0, gram.T, shift))  # K is symmetric, so it reads only half of it.


class Problem:
    """The input of a sparsifier, checked, and scaled by powers of two so that no digit changes.

    Attributes
    ----------
    gram, gamma
        The scaled input. `gram` is symmetric and, up to `rounding`, positive semi-definite.
    hull
        Whether the weights must be positive and sum to 1.
    products
        Kγ: each atom's inner product with the prototype.
    lengths
        The length of each atom.
    norms
        `lengths`, with each 0 replaced by the least positive length, so that one can divide by it.
    rounding
        The relative noise in `gram`. Added to the diagonal, it makes every block K_SS invertible.
    coef_scale, error_scale
        The factors that convert a scaled coefficient, and a scaled error, back to the caller's.
    """

    def __init__(self, gram: ArrayLike, gamma: ArrayLike, method: str, *, hull: bool) -> None:
        known = checked(gram)
        gamma = known.coefficients("gamma", gamma)
        self._given, (self.gram, self.rounding) = known.scaled, known.kernel(method)
        # Weights in the hull sum to 1, so they cannot be scaled.
        self.coef_scale = 1.0 if hull else power_of_two(largest_entry(gamma))
        self.error_scale = known.scale * self.coef_scale * self.coef_scale
        self.gamma = gamma / self.coef_scale
        self.n, self.hull, self.products = len(gamma), hull, dsymv(1.0, self.gram.T, self.gamma)
        self.lengths = np.sqrt(np.abs(np.diag(self.gram)))
        self.norms = divisors(self.gram)

    def scaled_error(self, error: float) -> float:
        """Convert an error from the caller's scale to that of `gram` and `gamma`."""
        return error / max(self.error_scale, 5e-324)

    def error(self, coef: Vector) -> float:
        """Return the error under the matrix as it was given, but at least 0."""
        if self.gram is not self._given:  # It was repaired.
            return max(squared_error(self._given, self.gamma, coef), 0.0)
        return max(self.kernel_error(coef), 0.0)

    def kernel_error(self, coef: Vector) -> float:
        """Return the error under `gram`, as (γ − α)ᵀc. For a sparse α that reads few rows of K."""
        return float((self.gamma - coef) @ self.correlations(coef))

    def correlations(self, coef: Vector) -> Vector:
        """Return each atom's inner product with the residual: c = K(γ − α) = −∇e/2."""
        return self.products - self.times(coef)

    def times(self, coef: Vector) -> Vector:
        """Return Kα, from only those rows of K that have a weight."""
        (support,) = (coef != 0).nonzero()
        return coef[support] @ self.gram[support] if 4 * len(support) < self.n else self.gram @ coef

    def length(self, coef: Vector) -> float:
        """Return Σ |αᵢ| √Kᵢᵢ. It bounds the combination's length, and rounding grows with it."""
        return float(np.abs(coef) @ self.lengths)

    def correlation_noise(self, coef: Vector) -> float:
        """Bound the rounding error in the correlation of an atom of length 1."""
        return 2 * self.rounding * (self.length(self.gamma) + self.length(coef))

    def excess(self, coef: Vector, signs: Vector | float) -> Vector:
        """Return each signed correlation sᵢcᵢ, minus the least on the support, minus rounding.

        At a convex problem's optimum, sᵢcᵢ is equal across the support, and no larger outside it.
        So an atom with a positive excess would lower the error.
        """
        correlations, used = signs * self.correlations(coef), np.flatnonzero(coef)
        noise = self.correlation_noise(coef) * self.norms
        return correlations - noise - min((correlations + noise)[used], default=0.0)

    def error_noise(self, coef: Vector) -> float:
        """Bound the rounding error in e(α)."""
        return self.rounding * (self.length(self.gamma) + self.length(coef)) ** 2

    def solve(self, support: Indices, right: Vector) -> Vector:
        """Return the x with K_SS x_S = right_S that is 0 outside the support."""
        x = np.zeros(self.n)
        x[support] = self._solver(support)(right[support])
        return x

    def refit(self, coef: Vector, support: Indices) -> Vector:
        """Move `coef` to the least error on `support`, which must include its own."""
        solve, block, coef = (
            self._solver(support),
            self.gram[support[:, None], support],
            coef.copy(),
        )
        for _ in range(2):  # The second step corrects the rounding of the first.
            coef[support] += solve(self.products[support] - block @ coef[support])
        return self.pruned(coef)

    def _solver(self, support: Indices) -> Callable[[Vector], Vector]:
        """Factorise K_SS for several solves. It is scaled, and lifted by `rounding`."""
        norms = self.norms[support]
        block = self.gram[support[:, None], support] / norms / norms[:, None]
        block.flat[:: len(block) + 1] += self.rounding
        lu, pivots, _ = dgetrf(block) if len(block) else (block, None, 0)
        return lambda right: dgetrs(lu, pivots, right / norms)[0] / norms if len(lu) else right

    def pruned(self, coef: Vector) -> Vector:
        """Set αᵢ to 0 if |αᵢ| is negligible beside ‖α‖₁, and |αᵢ| √Kᵢᵢ beside `length`."""
        weights = np.abs(coef)
        share = np.minimum(weights.sum(), self.length(coef) / self.norms)
        return np.where(weights > _NEGLIGIBLE * share, coef, 0.0)

    def on_simplex(self, support: Indices) -> Vector:
        """Return the best convex weights on a support."""
        coef = np.zeros(self.n)
        coef[support] = nearest_mixture(*coordinates(self.gram, self.gamma, support))
        return self.pruned(coef)

    def result(self, coef: Vector, gap: float | None = None) -> Approximation:
        """Return `coef` and its error at the caller's scale. `gap` must be at that already."""
        gap = None if gap is None else max(float(gap), 0.0)
        error = max(squared_error(self._given, self.gamma, coef), 0.0)  # to its last digit
        return Approximation(coef * self.coef_scale, error * self.error_scale, gap)


def tangent_gap(gram: Matrix, gamma: Vector, coef: Vector, budget: float | None = None) -> float:
    r"""Bound how far the error lies above its least value on the simplex, or within a `budget`.

    The error is convex, so it lies above its tangent, and the tangent is lowest at a corner
    :math:`v`. That is a unit vector or, for :math:`\|\alpha\|_1 \le B`, one times :math:`\pm B`.
    With :math:`c = K(\gamma - \alpha)`, and since no error is negative,

    .. math:: e(\alpha) - e^* \le \min\{2 (\max_v v^\top c - \alpha^\top c),\ e(\alpha)\}

    >>> tangent_gap(np.eye(2), np.array([2.0, 2.0]), np.array([1.0, 0.0]))
    2.0
    >>> tangent_gap(np.eye(2), np.array([-3.0, 1.0]), np.array([-1.0, 0.0]), budget=1.0)
    0.0
    """
    c = gram @ (gamma - coef)
    at_corner = c.max() if budget is None else budget * np.abs(c).max()
    return min(float(2 * (at_corner - coef @ c)), squared_error(gram, gamma, coef))


def nearest_mixture(corners: Matrix, target: Vector) -> Vector:
    """Return the convex weights that bring the columns of `corners` nearest to `target`.

    Up to a factor, they are the non-negative least-squares fit of (0, c) by the columns
    (corner − target, c), for any c > 0 (Lawson & Hanson 1974, ch. 23). That has exact zeros.
    """
    offsets = corners - target[:, None]
    c = np.linalg.norm(offsets, axis=0).min() or 1.0
    lifted = np.vstack([offsets / c, np.ones(offsets.shape[1])])
    weights, _ = nnls(lifted, np.append(0 * target, 1.0), maxiter=100 * offsets.shape[1])
    return weights / weights.sum()
