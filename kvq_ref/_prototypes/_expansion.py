"""Prototypes in the feature space."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._util.types import Array, Indices, Matrix, Vector
from kvq_ref._util.validation import (
    ASYMMETRY_TOLERANCE,
    check_finite,
    check_not_distances,
    largest_entry,
    refuse_diagonal,
)
from kvq_ref.spaces import feature_distances


@dataclass(frozen=True, eq=False)
class Expansion:
    """Prototypes that are combinations of mapped training points, wⱼ = Σᵢ γⱼᵢ Φ(xᵢ).

    Its `coef` is a read-only copy, so the cached `norms` cannot go out of date.

    Attributes
    ----------
    gram, coef
        K, and a row γⱼ for each prototype.
    owners
        The class or unit that each row stands for.
    kernel, points
        The kernel and the training points. Both are None for a precomputed `gram`; a new point is
        then its row of similarities to the training points.
    point_classes
        For a classifier, the index of each training point's class.
    parents, parent_coef
        After `with_coef`: row i approximates ``parent_coef[parents[i]]``.
    approximations, wrappers
        After `sparsify`: its result for each row, and the functions that turn an unfitted dense
        model into one that would sparsify itself in the same way.
    """

    gram: Matrix
    coef: Matrix
    owners: Indices
    kernel: Any = None
    points: Any = None
    point_classes: Any = None
    parents: Indices | None = None
    parent_coef: Matrix | None = None
    approximations: tuple[Any, ...] = ()
    wrappers: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "coef", self.coef.copy())
        self.coef.setflags(write=False)

    @property
    def rows(self) -> Matrix:
        """A row of numbers for each prototype."""
        return self.coef

    @property
    def exemplars(self) -> Indices:
        """The training points on which some prototype has a weight."""
        return np.flatnonzero(self.coef.any(axis=0))

    @cached_property
    def norms(self) -> Vector:
        """Each prototype's squared length, γᵀKγ."""
        return np.vecdot(self.coef @ self.gram, self.coef)

    def with_coef(self, coef: Matrix, parents: Indices) -> Self:
        """Return a copy with `coef`, whose row i approximates ``self.coef[parents[i]]``."""
        owners = self.owners[parents]
        return replace(self, coef=coef, owners=owners, parents=parents, parent_coef=self.coef)

    def distances(self, X: Matrix, diagonal: ArrayLike | None = None) -> Matrix:
        """Return the squared distance of each point to each row. `diagonal` is its k(x, x)."""
        products, own = self._products(X), self._diagonal(X, diagonal)
        distances = feature_distances(own, products, self.norms)
        noise = 1e-9 * (np.abs(own)[:, None] + np.abs(self.norms))
        return np.where((distances < 0) & (distances >= -noise), 0, distances)

    def relative_distances(self, X: Matrix) -> Matrix:
        """Return the squared distances, less each point's k(x, x)."""
        return feature_distances(0.0, self._products(X), self.norms)

    def ranking(self, X: Matrix) -> Matrix:
        """Return numbers that sort each point's prototypes as the distances do."""
        return self.relative_distances(X)

    def training_distances(self) -> Matrix:
        """Return the squared distances of the training points."""
        return feature_distances(self.gram.diagonal(), self.gram @ self.coef.T, self.norms)

    training_ranking = training_distances

    def spanned_diagonal(self, X: Matrix) -> Vector:
        """Return tK⁺tᵀ for each precomputed row t: ‖Φ(x)‖² after projecting onto span{Φ(xᵢ)}."""
        if self._is_training_matrix(X):
            return X.diagonal()
        values, vectors = np.linalg.eigh(self.gram)
        noise = max(len(values) * np.finfo(float).eps * values[-1], -2 * values[0])
        return ((X @ vectors[:, values > noise]) ** 2 / values[values > noise]).sum(axis=1)

    def distances_to(self, points: Indices) -> Matrix:
        """Return the squared distance of each training point to each one indexed by `points`."""
        diagonal = self.gram.diagonal()
        return feature_distances(diagonal, self.gram[points].T, diagonal[points])

    def between_owners(self) -> Matrix:
        """Return the squared distance of each pair of owners, each at the mean of its rows."""
        share = self.owners == np.unique(self.owners)[:, None]
        coef = share @ self.coef / share.sum(axis=1, keepdims=True)
        products = coef @ self.gram @ coef.T
        return feature_distances(products.diagonal(), products, products.diagonal()).clip(min=0)

    def moved(self, rows: Indices, points: Indices, share: Array | float = 1.0) -> Self:
        """Return a copy with w ← w + share · (Φ(x) − w), for each of `rows` and its point x."""
        coef = self.coef.copy()
        coef[rows] += share * (one_hot(points, len(self.gram)) - coef[rows])
        return replace(self, coef=coef)

    def _products(self, X: Matrix) -> Matrix:
        """Return Σᵢ γⱼᵢ k(x, xᵢ). The kernel is evaluated at the exemplars only."""
        if self.kernel is None:
            check_not_distances(X, self.gram)
            return X @ self.coef.T
        self.kernel.check_domain(X)
        used = self.exemplars
        if not used.size:
            return np.zeros((len(X), len(self.coef)))
        return self.kernel(X, self.points[used]) @ self.coef[:, used].T

    def _diagonal(self, X: Matrix, diagonal: ArrayLike | None) -> Vector:
        if self.kernel is not None:
            refuse_diagonal(diagonal)
            return self.kernel.value(X, X)
        if diagonal is None:
            if self._is_training_matrix(X):
                return X.diagonal()
            raise ValueError(
                "Distances need each test point's k(x, x), which a test × train block lacks. Pass "
                "them as diagonal=; after a correction, SpectrumCorrection.diagonal gives them."
            )
        values = check_finite("diagonal", diagonal)
        if values.shape != (len(X),):
            raise ValueError(
                f"diagonal must hold one k(x, x) for each of the {len(X)} test points, but its "
                f"shape is {values.shape}."
            )
        return values

    def _is_training_matrix(self, X: Matrix) -> bool:
        tolerance = ASYMMETRY_TOLERANCE * largest_entry(self.gram)
        return X.shape == self.gram.shape and all(
            np.abs(row - own).max() <= tolerance for row, own in zip(X, self.gram, strict=True)
        )


def one_hot(points: Indices, n: int) -> Matrix:
    """Return the coefficients of prototypes that lie on these of the n training points."""
    return (points[:, None] == np.arange(n)).astype(float)
