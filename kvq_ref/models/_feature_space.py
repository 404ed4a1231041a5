"""The estimators' side of the feature space."""

from copy import copy
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags

from kvq_ref._scales import ROUNDING, gram_spread
from kvq_ref._types import Indices, Matrix, Vector
from kvq_ref._validation import (
    check_choice,
    check_finite,
    check_gram,
    check_positive,
    is_indefinite,
    largest_entry,
    require_kernel,
)
from kvq_ref.kernels import Gaussian, Kernel
from kvq_ref.models._base import RUNAWAY, Model, parameters, refuse_diagonal
from kvq_ref.spaces import FeatureSpace, feature_distances
from kvq_ref.training import DivergenceError


@parameters
class FeatureSpaceModel(Model):
    """Prototypes are combinations of mapped training points."""

    kernel: Kernel | str = Gaussian()
    convex: bool = False
    l1: float = 0.0

    _bears_indefinite = False

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Train on vectors or, with ``kernel="precomputed"``, on their square matrix.

        `y` holds the labels, if this is a classifier. The model keeps the Gram matrix, which
        :func:`~kvq_ref.sparsify` needs.
        """
        return super().fit(X, y)

    def transform(self, X: ArrayLike, diagonal: ArrayLike | None = None) -> Matrix:
        """Return the squared distance of each point to each prototype.

        With ``kernel="precomputed"``, `diagonal` gives each point's k(x, x), which a test × train
        block lacks. After a correction, :meth:`kvq_ref.SpectrumCorrection.diagonal` computes it.
        """
        return self._own_distances(X, diagonal)

    def _own_distances(self, X: ArrayLike, diagonal: ArrayLike | None) -> Matrix:
        return self._by_unit(self._distances(self._read(X), diagonal), self._units)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        return tags

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("convex", self.convex, (False, True))
        check_positive("l1", self.l1, or_zero=True)

    def _prepare_space(self, X: Matrix, targets: Any) -> None:
        if self._precomputed:
            self.kernel_: Any = "precomputed"
            gram = check_gram("The precomputed matrix", X)
        else:
            kernel = self._check_kernel(' or "precomputed"')
            kernel.check_domain(X)
            self.kernel_, self._points = kernel.for_data(X), X.copy()
            gram = self.kernel_(X)
        if not self._bears_indefinite:
            require_kernel(gram, type(self).__name__)
        self._spread = self._extent = gram_spread(gram)
        self._stiffness = 1.0
        self._noise = ROUNDING * (self._spread + np.median(np.abs(gram.diagonal())))
        self._gram = gram + gram.T  # our own copy, with the rounding's asymmetry gone
        self._gram /= 2
        if self.start is None:
            self.coef_ = self._default_start(X, targets)
        else:
            start = self._read_start(len(X))
            self.coef_ = self._part(start, lambda points: self._start_on_points(X, points), len(X))
        self._units = np.arange(len(self.coef_))
        self._diameter = _diameter(self._gram, self.coef_)
        self._parent_coef: Matrix | None = None

    def _start_on_points(self, X: Matrix, points: Indices) -> Matrix:
        return (points[:, None] == np.arange(len(X))).astype(float)

    def _start_in_class(self, X: Matrix, members: Indices, count: int) -> Matrix:
        """Return random convex weights on a class."""
        coef = np.zeros((count, len(X)))
        coef[:, members] = self._generator.dirichlet(np.ones(len(members)), size=count)
        return coef

    def _space(self, X: Matrix) -> FeatureSpace:
        # In the first epoch, εC = learning_rate × l1 / n.
        weight = self.l1 / len(X) * self.learning_rate / self.rates_[0]
        return FeatureSpace(self._gram, self.coef_, convex=self.convex, l1=weight)

    def _keep(self, space: FeatureSpace) -> None:
        # With an indefinite matrix, prototypes can also run towards ever more negative distances.
        distances = feature_distances(self._gram.diagonal(), space._H.T, space._q)
        lowest = -2 * self._diameter - self._noise
        if distances.min() < lowest or distances.max() > RUNAWAY**2 * self._diameter + self._noise:
            raise DivergenceError
        self.coef_, self._norms = space.coef.copy(), space._q.copy()

    def _cure(self) -> str:
        if is_indefinite(self._gram):
            return (
                "The matrix is indefinite, so distances can fall without bound. Put "
                'SpectrumCorrection("clip") or ("flip") in front, or set convex=True.'
            )
        return f"{super()._cure()} With convex=True they cannot leave it."

    def _with_coef(self, coef: Matrix, parents: Indices) -> Self:
        """Return a fitted copy whose row i of `coef_` stands for our row ``parents[i]``."""
        model = copy(self)
        for name, value in vars(self).items():
            if name in ("kernel", "kernel_") or name.endswith("_"):
                setattr(model, name, clone(value, safe=False))
        model.coef_, model._units = coef, self._units[parents]
        model._parents, model._parent_coef = parents, self.coef_
        model._norms = np.vecdot(coef @ self._gram, coef)
        model._adopt(parents)
        return model

    def _products(self, X: Matrix) -> Matrix:
        """Return Σᵢ γⱼᵢ k(x, xᵢ). A sparse model evaluates the kernel at its exemplars only."""
        if self._precomputed:
            return X @ self.coef_.T
        self.kernel_.check_domain(X)
        used = self.coef_.any(axis=0)
        if not used.any():
            return np.zeros((len(X), len(self.coef_)))
        return self.kernel_(X, self._points[used]) @ self.coef_[:, used].T

    def _distances(self, X: Matrix, diagonal: ArrayLike | None) -> Matrix:
        """Return the squared distance to each row of `coef_`."""
        products, own = self._products(X), self._diagonal(X, diagonal)
        distances = feature_distances(own, products, self._norms)
        noise = 1e-9 * (np.abs(own)[:, None] + np.abs(self._norms))
        return np.where((distances < 0) & (distances >= -noise), 0, distances)

    def _diagonal(self, X: Matrix, diagonal: ArrayLike | None) -> Vector:
        if not self._precomputed:
            refuse_diagonal(diagonal)
            return self.kernel_.value(X, X)
        if diagonal is None:
            if X.shape == self._gram.shape and _same_matrix(X, self._gram):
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

    def _relative_distances(self, X: Matrix) -> Matrix:
        return feature_distances(0.0, self._products(X), self._norms)

    def _ranking(self, X: Matrix) -> Matrix:
        return self._by_unit(self._relative_distances(X), self._units)

    def _between_prototypes(self) -> Matrix:
        """Return the distances of the units; one that has several exemplars is their mean."""
        share = self._units == np.arange(self._n_features_out)[:, None]
        coef = share @ self.coef_ / share.sum(axis=1, keepdims=True)
        products = coef @ self._gram @ coef.T
        return feature_distances(products.diagonal(), products, products.diagonal()).clip(min=0)


def _diameter(gram: Matrix, start: Matrix) -> float:
    """Return the largest squared distance, in size, from a point to a point, a start or 0."""
    norms, products = gram.diagonal(), start @ gram
    to_points = (feature_distances(norms[i], row, norms) for i, row in enumerate(gram))
    to_starts = feature_distances(norms, products.T, np.vecdot(products, start))
    return max(map(largest_entry, chain(to_points, [to_starts, norms])))


def _same_matrix(X: Matrix, gram: Matrix) -> bool:
    tolerance = 1e-6 * largest_entry(gram)
    return all(np.abs(row - own).max() <= tolerance for row, own in zip(X, gram, strict=True))
