"""A model that stands alone: a few points, their weights, and how it measures a new object."""

import os
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.metaestimators import available_if

from kvq_ref._util import check
from kvq_ref._util.arrays import Array, Indices, Labels, Mask, Matrix, Vector, rounding
from kvq_ref._util.names import Names, as_block, by_name, by_number, names_of, take
from kvq_ref._util.pipelines import through
from kvq_ref.correction import distance_kernel, unsquared
from kvq_ref.exemplars._explanation import Explanation
from kvq_ref.exemplars._unusual import FEWEST, UsualRegion
from kvq_ref.kernels import Kernel
from kvq_ref.rules import soft_assignment
from kvq_ref.spaces import mapped

#: Each kind of input, and what one proximity is then called.
KINDS = {
    "similarities": "similarity",
    "distances": "distance",
    "squared-distances": "squared distance",
    "vectors": "kernel value",
}

SCALERS = (StandardScaler, RobustScaler, MaxAbsScaler, MinMaxScaler)


@dataclass(frozen=True, eq=False, kw_only=True)
class ExemplarModel:
    r"""A prototype model that reads only the proximities to its exemplars.

    :func:`~kvq_ref.distil` and :func:`~kvq_ref.load_model` make one. It scores prototype :math:`j`
    by

    .. math:: z_j = b_j + \sum_i (f_i - \bar f_i)\, W_{ij}

    where :math:`f_i` is the raw similarity to exemplar :math:`i`, and :math:`\bar f_i` its mean
    over the training points, or 0 if the model was not distilled. For a distance, :math:`f_i` is
    :math:`e^{-D_i/t}` if the model has a `width` :math:`t`, and otherwise :math:`-D_i^2/2`.

    A `block` has a row for each new point. It has a column for each exemplar, in the order of
    `exemplars`, or one for each training point, of which only the exemplars' are read. If both it
    and the model have names, its columns are found by name instead. A model of vectors takes the
    vectors themselves.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kvq_ref import KernelRSLVQ, distil
    >>> X, y = load_iris(return_X_y=True)
    >>> small = distil(KernelRSLVQ(random_state=0).fit(X, y), X, n_exemplars=4)
    >>> small.weights.shape, small.predict(X[[0, 50, 100]]).tolist()
    ((4, 3), [0, 1, 2])
    """

    #: Their indices in the training set, ascending.
    exemplars: Indices
    #: How many training points there were.
    n_points: int
    #: The exemplars' names, if the training points had any.
    names: Names | None = None
    #: If distilled: each exemplar's class or, for a map or a gas, its nearest prototype.
    exemplar_labels: Any = field(default=None, repr=False)
    #: ``"similarities"``, ``"distances"``, ``"squared-distances"`` or ``"vectors"``.
    kind: str
    #: The :math:`t` of the kernel on distances, if there is one.
    width: float | None = field(default=None, repr=False)
    #: If distilled: the raw proximities that give :math:`\bar f`.
    typical: Any = field(default=None, repr=False)
    #: :math:`W`, exemplars × prototypes. None is the identity: the exemplars are the prototypes.
    weights: Any = field(repr=False)
    #: :math:`b`.
    offsets: Vector = field(repr=False)
    #: Each prototype's class or, for a map or a gas, its number.
    prototype_labels: Labels = field(repr=False)
    #: False for a map, a gas or clusters.
    is_classifier: bool = field(default=True, repr=False)
    #: RSLVQ's :math:`\sigma`. It is None if the source has no probabilities.
    bandwidth: float | None = field(default=None, repr=False)
    #: Whether the ``"posterior"`` or the ``"nearest"`` prototype decides.
    decision: str = field(default="nearest", repr=False)
    #: If distilled: the share of the dense scores' variance that the exemplars' columns miss.
    residual: float | None = field(default=None, repr=False)
    #: After the group lasso: a proven bound on how far its solution's cost lay above the least.
    gap: float | None = field(default=None, repr=False)
    #: The training points that distilling left out, as they lie far from the rest of their class.
    outliers: tuple[int, ...] = field(default=(), repr=False)
    #: For vectors: the ``kernel``, the exemplars as its ``points``, and the steps in ``front``.
    measure: "KernelMeasure | None" = field(default=None, repr=False)
    #: Where the training points lay, for :meth:`unusual`.
    usual: UsualRegion | None = field(default=None, repr=False)

    @property
    def classes(self) -> Labels:
        """The classes, in the order of the columns of :meth:`predict_proba`."""
        return np.unique(self.prototype_labels)

    def scores(self, block: Any) -> Matrix:
        """Return each prototype's :math:`z`: the source's −d, up to a constant for each row."""
        return self._scores(self._proximities(self._read(block)))

    def class_scores(self, block: Any) -> Matrix:
        r"""Return each class's best :math:`z` or, for the posterior, their soft maximum.

        That is :math:`\sigma^2 \log \sum_j e^{z_j/\sigma^2}` over the class's prototypes.
        """
        scores = self.scores(block)
        return np.column_stack([self._pooled(scores, label)[1] for label in self.classes])

    def predict(self, block: Any) -> Labels:
        """Return each row's class or, for a map or a gas, its nearest prototype."""
        rows, measure = self._read(block), self.measure
        scores = self._scores(self._proximities(rows))
        # Far from all prototypes, a bounded kernel gives equal d, but its ranking still differs.
        order = measure.ranking(rows) if measure and measure.is_metric else -scores
        if self.decision == "posterior":
            posterior = self._posterior(scores)
            is_best = posterior == posterior.max(axis=1, keepdims=True)
            owners = np.searchsorted(self.classes, self.prototype_labels)
            order = np.where(is_best[:, owners], order, np.inf)
        return self.prototype_labels[order.argmin(axis=1)]

    @available_if(lambda model: model.bandwidth is not None)
    def predict_proba(self, block: Any) -> Matrix:
        """Return each class's posterior. Only a model that comes from an RSLVQ has this."""
        return self._posterior(self.scores(block))

    def unusual(self, block: Any) -> Mask:
        """Mark the rows that are unlike all training points. Do not trust their predictions.

        It notices far objects and wild entries, and mostly a wrong kind of proximity or a wrong
        unit of measurement. It seldom notices an object of a new class, or a misclassified one.
        """
        if self.usual is None:
            raise ValueError(
                "This model cannot tell an unusual object: it was not distilled, or comes from a "
                f"file of version 1 or from under {FEWEST} training points. Make one with distil."
            )
        return self.usual.distances(self._watched(block, len(self.usual.own))) > self.usual.limit

    def check_usual(self, block: Any) -> None:
        """Raise a `ValueError` with the likely cause, such as a unit, if most rows are unusual.

        A model that cannot tell an unusual object accepts every block.
        """
        if self.usual is not None:
            self.usual.check(self._watched(block, len(self.usual.own)), self.kind)

    def explain(self, row: Any) -> Explanation:
        """Say why one point gets its class and not the runner-up. `row` is one row of a block."""
        if self.typical is None:
            raise ValueError(
                "Only a distilled model explains. Make one with distil or kvq-ref fit."
            )
        block = as_block(row)
        proximities = self._proximities(self._read(block))
        class_scores = self.class_scores(block)[0]
        if len(proximities) != 1:
            raise ValueError(f"explain takes one row at a time, not {len(proximities)}.")
        if len(class_scores) < 2:
            raise ValueError(
                "This model has one prototype only, so there is no runner-up to explain."
            )
        best = np.argsort(-class_scores, kind="stable")[:2]
        label, runner_up = self.classes[best].tolist()
        margin = float(class_scores[best[0]] - class_scores[best[1]])

        scores = self._scores(proximities)
        lead = self._pooled(scores, label)[0] - self._pooled(scores, runner_up)[0]
        contributions = self._deviations(proximities)[0] * (self.weights @ lead[0])
        return Explanation(
            label=label,
            runner_up=runner_up,
            probabilities=self.predict_proba(block)[0, best] if self.bandwidth else None,
            margin=margin,
            baseline=margin - float(contributions.sum()),
            contributions=contributions,
            names=self.names or tuple(f"point {index}" for index in self.exemplars),
            classes=self.exemplar_labels.copy(),
            proximities=proximities[0].copy(),
            typical=self.typical.copy(),
            proximity_name=KINDS[self.kind],
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, as :func:`~kvq_ref.save_model` does."""
        from kvq_ref.exemplars._file import save_model  # which imports this module

        save_model(self, path)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "ExemplarModel":
        """Read a model from a file, as :func:`~kvq_ref.load_model` does."""
        from kvq_ref.exemplars._file import load_model

        return load_model(path)

    def named(self, points: Any = None, features: Any = None) -> Self:
        """Return a copy with these names of all training points and, for vectors, the features."""
        names = None if points is None else tuple(str(points[i]) for i in self.exemplars)
        features = None if features is None else tuple(map(str, features))
        measure = self.measure and replace(self.measure, features=features)
        return replace(self, names=names, measure=measure)

    def with_usual_region(self, X: Any, classes: Indices, kept: Any = slice(None)) -> Self:
        """Return a copy that knows where the `kept` rows of the training input `X` lie.

        A model that was not distilled may have thousands of exemplars, so it watches only 20.
        """
        count = len(self.exemplars) if self.typical is not None else min(len(self.exemplars), 20)
        are_prototypes = self.measure is not None and self.measure.is_metric
        watched = None if are_prototypes else self.exemplars[self._evenly_spaced(count)]
        rows, are_distances = self._watched(X, count), self.kind != "similarities"
        return replace(self, usual=UsualRegion.of(rows, watched, classes, are_distances, kept))

    def _read(self, block: Any) -> Matrix:
        """Return the vectors as the kernel sees them, or else the exemplars' columns."""
        names = self.measure.features if self.measure else self.names
        if names is None and self.typical is None:
            block = np.asarray(block)  # its source took a DataFrame's columns in their order
        if self.measure is not None:
            return self.measure.through_front(block)
        block = by_name(block, names, self.exemplars, self.n_points)
        if np.shape(block)[1:] == (self.n_points,):
            block = take(np.asarray(block), columns=self.exemplars)
        rows = check.table("The block of proximities", block)
        if rows.shape[1] != len(self.exemplars):
            raise ValueError(
                f"The block has {rows.shape[1]} columns, but needs one for each of the "
                f"{len(self.exemplars)} exemplars, or of the {self.n_points} training points."
            )
        if self.kind != "similarities":
            tolerance = rounding(rows if self.typical is None else self.typical)
            check.not_negative(rows, tolerance, "This model takes distances, never below 0.")
        return rows

    def _proximities(self, rows: Matrix) -> Matrix:
        return self.measure.proximities(rows) if self.measure else rows

    def _watched(self, block: Any, count: int) -> Matrix:
        """Return the similarities or plain distances to `count` exemplars, for `usual`.

        For vectors they are Euclidean, which unlike a kernel's distances do not saturate.
        """
        rows, columns = self._read(block), self._evenly_spaced(count)
        if self.measure is None:
            return unsquared(rows[:, columns], self.kind == "squared-distances")
        return cdist(rows, self.measure.points[columns])

    def _evenly_spaced(self, count: int) -> Indices:
        return np.arange(count) * len(self.exemplars) // count

    def _deviations(self, proximities: Matrix) -> Matrix:
        f = linear_form(proximities, self.kind, self.width)
        return f if self.typical is None else f - linear_form(self.typical, self.kind, self.width)

    def _scores(self, proximities: Matrix) -> Matrix:
        with np.errstate(over="ignore", invalid="ignore"):
            f = self._deviations(proximities)
            scores = self.offsets + (f if self.weights is None else f @ self.weights)
        if not np.isfinite(scores).all():
            raise ValueError("The scores overflow. Give proximities in the training data's unit.")
        return scores

    def _posterior(self, scores: Matrix) -> Matrix:
        assignment, _ = soft_assignment(-scores, self.bandwidth or 1.0)
        return assignment @ (self.prototype_labels[:, None] == self.classes)

    def _pooled(self, scores: Matrix, label: Any) -> tuple[Matrix, Vector]:
        """Return ∂(class score)/∂zⱼ for each prototype j, and the score of the class `label`."""
        own = np.where(self.prototype_labels == label, scores, -np.inf)
        if self.decision == "nearest" or self.bandwidth is None:
            return 1.0 * (own.argmax(axis=1)[:, None] == np.arange(own.shape[1])), own.max(axis=1)
        shares, log_total = soft_assignment(-own, self.bandwidth)
        return shares, self.bandwidth**2 * log_total


def linear_form(proximities: Array, kind: str, width: float | None = None) -> Array:
    """Return F, in which a score is linear: the similarities, −D²/2, or exp(−D/t) for a `width`.

    >>> D = np.array([2.0, 4.0])
    >>> linear_form(D, "distances"), linear_form(D, "distances", width=2.0).round(2)
    (array([-2., -8.]), array([0.37, 0.14]))
    """
    if width is not None:
        return distance_kernel(unsquared(proximities, kind == "squared-distances"), width)
    if kind == "distances":
        return -(proximities**2) / 2
    return -proximities / 2 if kind == "squared-distances" else proximities


@dataclass(frozen=True, eq=False)
class Scaling:
    """A fitted scaler, as plain numbers that a file can hold: x ↦ (x − shift) / scale."""

    shift: Vector
    scale: Vector

    @classmethod
    def of(cls, step: Any) -> Self | None:
        """Return what one of scikit-learn's four scalers does, and None for any other step."""
        if type(step) not in SCALERS or getattr(step, "clip", False):
            return None
        if type(step) is MinMaxScaler:  # in this form its least value maps to 0, and never below
            return cls(step.data_min_ - step.feature_range[0] / step.scale_, 1 / step.scale_)
        shift = np.ravel(step.inverse_transform(np.zeros((1, step.n_features_in_))))
        return cls(shift, np.ones_like(shift) if step.scale_ is None else step.scale_)

    def transform(self, X: Any) -> Matrix:
        """Scale the rows of `X`."""
        return (_vectors(X, len(self.shift)) - self.shift) / self.scale


@dataclass(frozen=True, eq=False)
class KernelMeasure:
    """How a model of vectors gets a new point's proximities: its steps in front, then its kernel.

    `points` holds the exemplars as the kernel sees them, and `features` names the raw columns.
    `omega` is a learned Ω, or its diagonal, and follows the steps. If `is_metric`, the points are
    the prototypes of a data-space model, and a proximity is −d(x, w) in place of k(x, w).
    """

    kernel: Kernel
    points: Matrix
    front: tuple[Any, ...] = ()
    features: Names | None = None
    omega: Array | None = None
    is_metric: bool = False

    @property
    def n_features(self) -> int:
        """The length of a vector after the steps in front."""
        return (self.points if self.omega is None else self.omega).shape[-1]

    def through_front(self, X: Any) -> Matrix:
        """Return raw vectors as the kernel sees them."""
        places = by_number(names_of(X, "columns") or ())
        if self.front and self.features is None and places != sorted(places):
            raise ValueError(
                "The columns are numbered out of order, and this model has no names to match them "
                "by. If they stand as in training, pass X.to_numpy(). Otherwise reorder them."
            )
        X = through(self.front, by_name(X, self.features))
        return mapped(_vectors(X, self.n_features), self.omega)

    def proximities(self, vectors: Matrix) -> Matrix:
        """Return k(x, point) or −d(x, point), for vectors as the kernel sees them."""
        if self.is_metric:
            return -self.kernel.squared_distance(vectors, self.points)
        return self.kernel(vectors, self.points)

    def ranking(self, vectors: Matrix) -> Matrix:
        """Return numbers that sort as the distances do, even where those round to their bound."""
        return self.kernel.checked(self.kernel.ranking_table, vectors, self.points)


def _vectors(X: Any, width: int) -> Matrix:
    vectors = check.table("X", X)
    if vectors.shape[1] != width:
        raise ValueError(
            f"This model takes vectors with {width} features, but X has {vectors.shape[1]} columns."
        )
    return vectors
