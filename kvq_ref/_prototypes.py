"""Fitted prototypes as an immutable value: `Vectors` or an `Expansion`, with the same methods.

Users may assign or edit `coef_`, `prototypes_` and the like. So every result starts from
`prototypes_of`, which builds that value from the attributes as they are now.

A prototype's owner is its class, or its unit in a map or a gas. An owner may have several rows.
"""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import check_is_fitted

from kvq_ref._gram import check_not_distances
from kvq_ref._util import check
from kvq_ref._util.arrays import EPS32, Array, Indices, Mask, Matrix, Vector, largest_entry
from kvq_ref._util.pipelines import final_step, with_final_step
from kvq_ref.kernels import Kernel
from kvq_ref.spaces import feature_distances, mapped


@dataclass(frozen=True, eq=False)
class Vectors:
    """Prototypes that are vectors, at the distances d(Ωx, Ωw) of a kernel.

    Attributes
    ----------
    kernel, W, omega
        A row of `W` is a prototype. `omega` is Ω, or its diagonal, or None for the identity.
    owners
        The class that each row stands for or, without classes, its own index.
    points
        The training points. A fitted classifier does not keep them.
    """

    kernel: Kernel
    W: Matrix
    omega: Array | None
    owners: Indices
    points: Any

    def distances(self, X: Matrix, diagonal: ArrayLike | None = None) -> Matrix:
        """Return the squared distance of each point to each row."""
        _refuse_diagonal(diagonal)
        return self.kernel.squared_distance(*self._mapped(X))

    # RSLVQ needs distances only up to a constant for each point. Here they are exact.
    relative_distances = distances

    def ranking(self, X: Matrix) -> Matrix:
        """Return numbers that sort as the distances do, even where those round to their bound."""
        return self.kernel.checked(self.kernel.ranking_table, *self._mapped(X))

    def training_distances(self) -> Matrix:
        """Return the `distances` of the training points."""
        return self.distances(self.points)

    def training_ranking(self) -> Matrix:
        """Return the `ranking` of the training points."""
        return self.ranking(self.points)

    def distances_to(self, points: Indices) -> Matrix:
        """Return the squared distance of each training point to each one indexed by `points`."""
        return replace(self, W=self.points[points]).training_distances()

    def between_owners(self) -> Matrix:
        """Return the squared distance of each pair of prototypes."""
        return self.distances(self.W)

    def moved(self, rows: Indices, points: Indices, share: Array | float = 1.0) -> Self:
        """Return a copy with w ← w + share · (x − w), for each of `rows` and its point x."""
        W = self.W.copy()
        W[rows] += share * (self.points[points] - W[rows])
        return replace(self, W=W)

    def _mapped(self, X: Matrix) -> tuple[Matrix, Matrix]:
        self.kernel.check_domain(X)
        return mapped(X, self.omega), mapped(self.W, self.omega)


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
    approximations
        After `sparsify`: its result for each row.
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

    def __post_init__(self) -> None:
        object.__setattr__(self, "coef", self.coef.copy())
        self.coef.setflags(write=False)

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

    def training_distances(self) -> Matrix:
        """Return the squared distances of the training points."""
        return feature_distances(self.gram.diagonal(), self.gram @ self.coef.T, self.norms)

    ranking, training_ranking = relative_distances, training_distances

    def estimated_diagonal(self, X: Matrix) -> Vector:
        """Estimate k(x, x) for precomputed rows. It is exact for training points.

        A row gives k(x, x) less the d to the nearest training point. For that d we take its mean
        among the training points. A normalised kernel, like the Gaussian, needs no estimate.
        """
        own, tolerance = self.gram.diagonal(), EPS32 * largest_entry(self.gram)
        if np.ptp(own) <= tolerance < abs(self.gram.mean()):  # a centred matrix is not normalised
            return np.full(len(X), own.mean())
        others = self.distances_to(np.arange(len(own)))
        np.fill_diagonal(others, np.inf)
        nearest = (2 * X - own).argmax(axis=1)
        is_new = np.abs(X - self.gram[nearest]).max(axis=1) > tolerance
        return (2 * X - own).max(axis=1) + is_new * others.min(axis=1).mean()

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
        points, weights = self._support
        # Only X is checked. The exemplars were at the fit, and are most of a call's numbers.
        return self.kernel.checked(lambda X, _: self.kernel.gram_table(X, points), X, X) @ weights

    @cached_property
    def _support(self) -> tuple[Matrix, Matrix]:
        """The exemplars' vectors, and a row of weights for each."""
        return self.points[self.exemplars], self.coef.T[self.exemplars]

    def _diagonal(self, X: Matrix, diagonal: ArrayLike | None) -> Vector:
        if self.kernel is not None:
            _refuse_diagonal(diagonal)
            return self.kernel.value(X, X)
        if diagonal is None:
            if self._is_training_matrix(X):
                return X.diagonal()
            raise ValueError(
                "Distances need each test point's k(x, x), which a test × train block lacks. Pass "
                "them as diagonal=. For a pipeline of distances, use pipeline[-1].transform("
                "pipeline[:-1].transform(X), kvq_ref.correction.self_similarities(pipeline, X)), "
                "or kvq_ref.quantisation_error(pipeline, X)."
            )
        each = f"one k(x, x) for each of the {len(X)} test points"
        return check.shaped("diagonal", check.finite("diagonal", diagonal), (len(X),), each)

    def _is_training_matrix(self, X: Matrix) -> bool:
        tolerance = EPS32 * largest_entry(self.gram)
        return X.shape == self.gram.shape and all(
            np.abs(row - own).max() <= tolerance for row, own in zip(X, self.gram, strict=True)
        )


Prototypes = Vectors | Expansion


def prototypes_of(model: Any) -> Prototypes:
    """Return the prototypes of a fitted model, or of a pipeline that ends in one."""
    model = final_step(model)
    match stored := getattr(model, "_prototypes", None):
        case Vectors():
            W = check.rows("prototypes_", model.prototypes_, model.n_features_in_)
            owners = _owners(model, len(W)) if hasattr(model, "classes_") else np.arange(len(W))
            return replace(stored, kernel=model.kernel_, W=W, owners=owners)
        case Expansion():
            coef = check.rows("coef_", model.coef_, len(stored.gram))
            owners = _owners(model, len(coef))
            if stored.kernel is not None and stored.kernel != model.kernel_:
                stored = replace(stored, kernel=model.kernel_, gram=model.kernel_(stored.points))
            unchanged = np.array_equal(coef, stored.coef) and np.array_equal(owners, stored.owners)
            return stored if unchanged else replace(stored, coef=coef, owners=owners)
    check_is_fitted(model)
    raise ValueError(f"{type(model).__name__} has no prototypes: use one of kvq_ref's models.")


def expansion_of(model: Any) -> Expansion:
    """Return the prototypes of a fitted feature-space model, or of a pipeline that ends in one."""
    require_feature_space(model)
    return cast(Expansion, prototypes_of(model))


def require_feature_space(model: Any) -> None:
    """Refuse a model or pipeline, fitted or not, whose prototypes are no `Expansion`."""
    model = final_step(model)
    if not getattr(model, "_in_feature_space", False):
        raise ValueError(
            f"{type(model).__name__} has no coefficients on training points. Use a feature-space "
            "model: KernelGLVQ, KernelRSLVQ, KernelLVQ, KernelSOM or KernelNeuralGas."
        )


def attach(model: Any, prototypes: Prototypes) -> None:
    """Give an estimator these prototypes, and the public attributes that describe them."""
    model.kernel_ = "precomputed" if prototypes.kernel is None else clone(prototypes.kernel)
    if is_classifier(model):
        model.prototype_labels_ = model.classes_[prototypes.owners]
    if isinstance(prototypes, Expansion):
        model.coef_, model._prototypes = prototypes.coef.copy(), prototypes
        if not is_classifier(model):
            model.prototype_units_ = prototypes.owners.copy()
    else:
        points = None if is_classifier(model) else prototypes.points  # only labels_ needs them
        model.prototypes_ = prototypes.W.copy()
        model._prototypes = replace(prototypes, points=points)


def with_prototypes(model: Any, prototypes: Prototypes) -> Any:
    """Return an independent copy of a fitted model or pipeline, with other prototypes."""
    twin = copy(final_step(model))
    for name, value in list(vars(twin).items()):
        if name == "kernel" or name.endswith("_"):
            setattr(twin, name, clone(value, safe=False))
    attach(twin, prototypes)
    return with_final_step(model, twin)


def _owners(model: Any, rows: int) -> Indices:
    """Return each row's class index or unit, from `prototype_labels_` or `prototype_units_`."""
    classes = getattr(model, "classes_", None)
    name = "prototype_units_" if classes is None else "prototype_labels_"
    labels = np.asarray(getattr(model, name))
    known = np.arange(labels.max() + 1) if classes is None else classes
    matches = labels[:, None] == known
    if len(labels) != rows or not (matches.any(axis=1).all() and matches.any(axis=0).all()):
        raise ValueError(
            f"The model has {rows} prototypes, so {name} must name one of {known} for each, and "
            f"leave none out, but it is {labels}. Assign it too."
        )
    return matches.argmax(axis=1)


def by_owner(distances: Matrix, owners: Indices) -> Matrix:
    """Merge the columns of each owner: a point is as near to it as to the nearest of its rows.

    >>> by_owner(np.array([[3.0, 1.0, 2.0]]), owners=np.array([0, 0, 1]))
    array([[1., 2.]])
    """
    order = owners.argsort(kind="stable")
    firsts = np.searchsorted(owners[order], np.arange(owners.max() + 1))
    return np.minimum.reduceat(distances[:, order], firsts, axis=1)


def own_prototypes(owners: Indices) -> Mask:
    """Return a row for each class that marks its prototypes."""
    return np.unique(owners)[:, None] == owners


def one_hot(points: Indices, n: int) -> Matrix:
    """Return the coefficients of prototypes that lie on these of the n training points."""
    return (points[:, None] == np.arange(n)).astype(float)


def _refuse_diagonal(diagonal: ArrayLike | None) -> None:
    """Refuse a k(x, x) that a model with a kernel of its own would ignore."""
    if diagonal is not None:
        raise ValueError('diagonal is only for kernel="precomputed"; leave it out.')
