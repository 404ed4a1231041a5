"""One prototype and its Gram matrix, made safe to optimise on.

An *atom* is a mapped point, as a building block of the prototype. Everything that the optimisers
need to know about scale and rounding stands here.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from kvq_ref._types import Array, Indices, Matrix, Vector
from kvq_ref._validation import is_indefinite, largest_entry, require_kernel
from kvq_ref.sparse._approximation import EPS, Approximation, check_prototype, squared_error

#: Negative eigenvalues of the atoms' cosines up to this size are the rounding of float64.
_MOST_ROUNDING = 4e-12

#: A coefficient below this share of the whole is what a solve leaves of a true zero.
_NEGLIGIBLE = 1e-12


class Problem:
    """The input of a sparsifier, checked, and scaled by powers of two so that no digit changes.

    Attributes
    ----------
    gram, gamma
        The scaled input. `gram` is symmetric and, up to `rounding`, positive semi-definite.
    lengths
        The length of each atom.
    norms
        The same, to divide by: a zero atom borrows the shortest of the others.
    rounding
        The relative noise in `gram`. Added to the diagonal, it makes every support regular.
    coef_unit, error_unit
        What 1 is worth, in the caller's units, as a coefficient and as an error.
    """

    def __init__(self, gram: ArrayLike, gamma: ArrayLike, method: str, *, hull: bool) -> None:
        gram, gamma = check_prototype(gram, gamma)
        gram_unit = _power_of_two(largest_entry(gram))
        # Weights in the hull sum to 1, which fixes their unit.
        self.coef_unit = 1.0 if hull else _power_of_two(largest_entry(gamma))
        self.error_unit = gram_unit * self.coef_unit * self.coef_unit
        self.gamma = gamma / self.coef_unit
        self.n = len(gamma)
        self._given = gram / gram_unit
        self.gram = _without_noise_rows((self._given + self._given.T) / 2)
        self.rounding = _rounding(self.gram, _MOST_ROUNDING)
        if self.rounding > 2 * _MOST_ROUNDING:
            require_kernel(self.gram, method)
            self.gram = _flipped(self.gram)
            self.rounding = _rounding(self.gram, 1.0)
        self.lengths = np.sqrt(np.abs(np.diag(self.gram)))
        self.norms = _norms(self.gram)

    def scaled_error(self, error: float) -> float:
        """Convert an error from the caller's units."""
        return error / max(self.error_unit, 5e-324)

    def error(self, coef: Vector) -> float:
        """Return the error under the matrix as it was given, but at least 0."""
        return max(squared_error(self._given, self.gamma, coef), 0.0)

    def correlations(self, coef: Vector) -> Vector:
        """Return each atom's inner product with the residual: c = K(γ − α) = −∇e/2."""
        return self.gram @ (self.gamma - coef)

    def length(self, coef: Vector) -> float:
        """Return the length of a combination if nothing in it cancelled. Rounding grows with it."""
        return float(np.abs(coef) @ self.lengths)

    def correlation_noise(self, coef: Vector) -> float:
        """Return how much of a unit atom's correlation may be rounding."""
        return 2 * self.rounding * (self.length(self.gamma) + self.length(coef))

    def error_noise(self, coef: Vector) -> float:
        """Return how much of an error may be rounding."""
        return self.rounding * (self.length(self.gamma) + self.length(coef)) ** 2

    def solve(self, support: Indices, right: Array) -> Array:
        """Solve K_SS x = right, for a vector or for each row of a matrix."""
        return self.solve_block(self.gram[support[:, None], support], self.norms[support], right)

    def solve_block(self, block: Matrix, norms: Vector, right: Array) -> Array:
        """Solve with any Gram matrix of vectors that are about `norms` long."""
        regular = _cosines(block, norms) + self.rounding * np.eye(len(block))
        return np.linalg.solve(regular, (right / norms).T).T / norms

    def refit(self, coef: Vector, support: Indices) -> Vector:
        """Move `coef` to the least error on `support`, which must include its own."""
        coef = coef.copy()
        for _ in range(2):  # The second step corrects the rounding of the first.
            coef[support] += self.solve(support, self.correlations(coef)[support])
        return self.pruned(coef)

    def pruned(self, coef: Vector) -> Vector:
        """Set to 0 what is negligible both as a weight and as a part of the combination."""
        weights = np.abs(coef)
        share = np.minimum(weights.sum(), self.length(coef) / self.norms)
        return np.where(weights > _NEGLIGIBLE * share, coef, 0.0)

    def factor(self, support: Indices) -> tuple[Matrix, Indices]:
        """Return F with FᵀF = K_SS, and a largest set of independent atoms in the support."""
        cosines = _cosines(self.gram[support[:, None], support], self.norms[support])
        upper, order, rank, _ = lapack.dpstrf(cosines, tol=16 * self.rounding)
        factor = np.triu(upper)[:rank, np.argsort(order)] * self.norms[support]
        return factor, support[order[:rank] - 1]

    def result(self, coef: Vector, gap: float | None = None) -> Approximation:
        """Return `coef` in the caller's units. `gap` must be in those already."""
        gap = None if gap is None else max(float(gap), 0.0)
        return Approximation(coef * self.coef_unit, self.error(coef) * self.error_unit, gap)


def _power_of_two(size: float) -> float:
    return float(np.ldexp(0.5, np.frexp(size)[1])) if size else 1.0


def _norms(gram: Matrix) -> Vector:
    norms = np.sqrt(np.maximum(np.diag(gram), 0.0))
    return np.where(norms > 0, norms, norms[norms > 0].min(initial=1.0))


def _cosines(gram: Matrix, norms: Vector) -> Matrix:
    return gram / norms / norms[:, None]


def _without_noise_rows(gram: Matrix) -> Matrix:
    """Clear what a spectrum correction leaves of a zero row, or it gets a weight near 1e16."""
    noise = len(gram) * EPS
    short = np.flatnonzero(np.abs(np.diag(gram)) <= noise**2)
    empty = short[np.abs(gram[short]).max(axis=1) <= noise]
    gram[empty] = gram[:, empty] = 0.0
    return gram


def _rounding(gram: Matrix, most: float) -> float:
    """Return twice a small share of the diagonal that makes `gram` definite, or infinity."""
    squared_norms, lift = _norms(gram) ** 2, 4 * EPS
    while lift <= most:
        lifted = gram.copy()
        lifted[np.diag_indices_from(gram)] += lift * squared_norms
        if lapack.dpotrf(lifted.T, lower=True, overwrite_a=True, clean=False)[1] == 0:
            return 2 * lift
        lift *= 8
    return np.inf


def _flipped(gram: Matrix) -> Matrix:
    """Flip the small negative eigenvalues of a matrix that was stored with few digits.

    Left alone, they make the error unbounded below. Clipped, they would let a search put huge
    weights on noise at no cost. Flipped, they give an error that bounds the size of the given one.
    """
    norms = _norms(gram)
    if is_indefinite(_cosines(gram, norms)):
        norms = np.ones(len(gram))  # The noise is absolute (fixed decimals), not relative.
    values, vectors = np.linalg.eigh(_cosines(gram, norms))
    factor = norms[:, None] * vectors * np.sqrt(np.abs(values))
    factor[~gram.any(axis=1)] = 0.0
    return factor @ factor.T
