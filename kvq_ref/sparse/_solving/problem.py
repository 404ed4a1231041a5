"""One prototype and its Gram matrix, made safe to optimise on.

An *atom* is a mapped point, as a building block of the prototype. Everything that the optimisers
need to know about scale and rounding stands here.
"""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from kvq_ref._util.coordinates import cosines, divisors, factor
from kvq_ref._util.gram import check_prototype, once
from kvq_ref._util.types import Indices, Matrix, Vector
from kvq_ref._util.validation import largest_entry, require_kernel
from kvq_ref.sparse._approximation import EPS, Approximation, squared_error

#: In the matrix K_ij / √(K_ii K_jj), negative eigenvalues up to this size count as rounding.
_MOST_ROUNDING = 4e-12

#: A coefficient below this share of ‖α‖₁ may be the rounding error of a 0; see `pruned`.
_NEGLIGIBLE = 1e-12

#: From this n on, `correlations` caches Kγ and reads only the support's rows of K, to save time.
_MANY_POINTS = 500


class Problem:
    """The input of a sparsifier, checked, and scaled by powers of two so that no digit changes.

    Attributes
    ----------
    gram, gamma
        The scaled input. `gram` is symmetric and, up to `rounding`, positive semi-definite.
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
        gram, gamma = check_prototype(gram, gamma)
        gram_scale, self._given, self.gram, self.rounding = _prepared(gram, method)
        # Weights in the hull sum to 1, so they cannot be scaled.
        self.coef_scale = 1.0 if hull else _power_of_two(largest_entry(gamma))
        self.error_scale = gram_scale * self.coef_scale * self.coef_scale
        self.gamma = gamma / self.coef_scale
        self.n = len(gamma)
        self.lengths = np.sqrt(np.abs(np.diag(self.gram)))
        self.norms = divisors(self.gram)

    def scaled_error(self, error: float) -> float:
        """Convert an error from the caller's scale to that of `gram` and `gamma`."""
        return error / max(self.error_scale, 5e-324)

    def error(self, coef: Vector) -> float:
        """Return the error under the matrix as it was given, but at least 0."""
        return max(squared_error(self._given, self.gamma, coef), 0.0)

    def correlations(self, coef: Vector) -> Vector:
        """Return each atom's inner product with the residual: c = K(γ − α) = −∇e/2."""
        if self.n < _MANY_POINTS:
            return self.gram @ (self.gamma - coef)
        return self._products - self.times(coef)

    def times(self, coef: Vector) -> Vector:
        """Return Kα, from only those rows of K that have a weight."""
        support = np.flatnonzero(coef)
        return coef[support] @ self.gram[support] if 4 * len(support) < self.n else self.gram @ coef

    @cached_property
    def _products(self) -> Vector:
        return self.gram @ self.gamma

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
        norms, x = self.norms[support], np.zeros(self.n)
        block = cosines(self.gram[support[:, None], support], norms)
        regular = block + self.rounding * np.eye(len(block))
        x[support] = np.linalg.solve(regular, right[support] / norms) / norms
        return x

    def refit(self, coef: Vector, support: Indices) -> Vector:
        """Move `coef` to the least error on `support`, which must include its own."""
        for _ in range(2):  # The second step corrects the rounding of the first.
            coef = coef + self.solve(support, self.correlations(coef))
        return self.pruned(coef)

    def pruned(self, coef: Vector, negligible: float = _NEGLIGIBLE) -> Vector:
        """Set αᵢ to 0 if |αᵢ| is negligible beside ‖α‖₁, and |αᵢ| √Kᵢᵢ beside `length`."""
        weights = np.abs(coef)
        share = np.minimum(weights.sum(), self.length(coef) / self.norms)
        return np.where(weights > negligible * share, coef, 0.0)

    def result(self, coef: Vector, gap: float | None = None) -> Approximation:
        """Return `coef` and its error at the caller's scale. `gap` must be at that already."""
        gap = None if gap is None else max(float(gap), 0.0)
        return Approximation(coef * self.coef_scale, self.error(coef) * self.error_scale, gap)


@once
def _prepared(gram: Matrix, method: str) -> tuple[float, Matrix, Matrix, float]:
    """Return a scale s, K / s, K / s made positive semi-definite, and the latter's `_rounding`."""
    scale = _power_of_two(largest_entry(gram))
    given = gram / scale
    kernel = _without_noise_rows((given + given.T) / 2)
    rounding = _rounding(kernel, _MOST_ROUNDING)
    if rounding > 2 * _MOST_ROUNDING:  # It was stored with few digits, or is no kernel at all.
        require_kernel(kernel, method)
        vectors = factor(kernel, divisors(kernel))
        kernel = vectors.T @ vectors
        rounding = _rounding(kernel, 1.0)
    return scale, given, kernel, rounding


def _power_of_two(size: float) -> float:
    return float(np.ldexp(0.5, np.frexp(size)[1])) if size else 1.0


def _without_noise_rows(gram: Matrix) -> Matrix:
    """Set to 0 each row and column that holds only rounding error.

    A spectrum correction turns a zero row into such a row, whose atom would get a weight near 1e16.
    """
    noise = len(gram) * EPS
    short = np.flatnonzero(np.abs(np.diag(gram)) <= noise**2)
    empty = short[np.abs(gram[short]).max(axis=1) <= noise]
    gram[empty] = gram[:, empty] = 0.0
    return gram


def _rounding(gram: Matrix, most: float) -> float:
    """Return 2t for a small t ≤ `most` that makes K + t · diag(K) definite, or else infinity."""
    squared_norms, lift = divisors(gram) ** 2, 4 * EPS
    while lift <= most:
        lifted = gram.copy()
        lifted[np.diag_indices_from(gram)] += lift * squared_norms
        if lapack.dpotrf(lifted.T, lower=True, overwrite_a=True, clean=False)[1] == 0:
            return 2 * lift
        lift *= 8
    return np.inf
