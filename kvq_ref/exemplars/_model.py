"""The small model: a few exemplars, their weights, and nothing of the training set's size."""

import os
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from kvq_ref._util.types import Indices, Labels, Mask, Matrix, Vector
from kvq_ref.exemplars import _storage
from kvq_ref.exemplars._explanation import Explanation
from kvq_ref.exemplars._proximities import KINDS, KernelMeasure, linear_form, unsquared
from kvq_ref.exemplars._tables import Names, as_block, by_name, numbers
from kvq_ref.exemplars._unusual import CANNOT_TELL, UsualRegion, likely_mistake
from kvq_ref.rules import soft_assignment


@dataclass(frozen=True, eq=False, kw_only=True)
class ExemplarModel:
    r"""A prototype model that reads only the proximities to its exemplars.

    :func:`~kvq_ref.distil` and :meth:`load` make one. It scores each prototype :math:`j` by

    .. math:: z_j = b_j + \sum_i (f_i - \bar f_i)\, W_{ij}

    where :math:`f_i` is the raw similarity to exemplar :math:`i`, and :math:`\bar f_i` its mean
    over the training points. For a distance, :math:`f_i` is :math:`e^{-D_i/t}` if the model has a
    `width` :math:`t`, and otherwise :math:`-D_i^2/2`.

    A `block` has a row for each new point, and a column for each exemplar, in the order of
    `exemplars`. If both it and the model have names, its columns are found by name instead, and
    others are ignored. Names that only number the columns, such as ``X2, X1``, are matched by
    their numbers. A model of vectors takes the vectors themselves.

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
    names: Names | None
    #: Each exemplar's class or, for a map or a gas, its nearest prototype in the dense model.
    exemplar_labels: Labels = field(repr=False)
    #: ``"similarities"``, ``"distances"``, ``"squared-distances"`` or ``"vectors"``.
    kind: str
    #: The :math:`t` of the kernel on distances, if there is one.
    width: float | None = field(default=None, repr=False)
    #: The raw proximities that give :math:`\bar f`.
    typical: Vector = field(repr=False)
    #: :math:`W`, exemplars × prototypes.
    weights: Matrix = field(repr=False)
    #: :math:`b`.
    offsets: Vector = field(repr=False)
    #: Each prototype's class or, for a map or a gas, its number.
    prototype_labels: Labels = field(repr=False)
    #: RSLVQ's :math:`\sigma`. It is None if the source has no probabilities.
    bandwidth: float | None = field(repr=False)
    #: Whether the ``"posterior"`` or the ``"nearest"`` prototype decides.
    decision: str = field(repr=False)
    #: What the search minimised: the share of the dense scores' variance that these columns miss.
    residual: float = field(repr=False)
    #: After the group lasso: a proven bound on how far its solution's cost lay above the least.
    gap: float | None = field(repr=False)
    #: For vectors: the ``kernel``, the exemplars as its ``points``, and the steps in ``front``.
    measure: KernelMeasure | None = field(repr=False)
    #: Where the training points lay, for :meth:`unusual`.
    usual: UsualRegion | None = field(default=None, repr=False)

    @property
    def classes(self) -> Labels:
        """The classes, in the order of the columns of :meth:`predict_proba`."""
        return np.unique(self.prototype_labels)

    def scores(self, block: Any) -> Matrix:
        """Return each prototype's :math:`z`: about the dense model's −d, less each row's mean."""
        return self._scores(self._proximities(block))

    def class_scores(self, block: Any) -> Matrix:
        r"""Return each class's best :math:`z` or, for the posterior, their soft maximum.

        That is :math:`\sigma^2 \log \sum_j e^{z_j/\sigma^2}` over the class's prototypes.
        """
        scores = self.scores(block)
        return np.column_stack([self._pooled(scores, label)[1] for label in self.classes])

    def predict(self, block: Any) -> Labels:
        """Return the class with the highest score."""
        return self.classes[self.class_scores(block).argmax(axis=1)]

    def _has_probabilities(self) -> bool:
        return self.bandwidth is not None

    @available_if(_has_probabilities)
    def predict_proba(self, block: Any) -> Matrix:
        """Return each class's posterior. Only a model distilled from `KernelRSLVQ` has this."""
        assignment, _ = soft_assignment(-self.scores(block), self.bandwidth or 1.0)
        return assignment @ (self.prototype_labels[:, None] == self.classes)

    def unusual(self, block: Any) -> Mask:
        """Mark the rows that are unlike all training points. Do not trust their predictions.

        It notices far objects and wild entries, and mostly a wrong kind of proximity or a wrong
        unit of measurement. It seldom notices an object of a new class, or a misclassified one.
        A model from a file of version 1, or from under ten points, raises a `ValueError`.
        """
        if self.usual is None:
            raise ValueError(CANNOT_TELL)
        return self.usual.distances(self._region_input(block)) > self.usual.limit

    def likely_mistake(self, block: Any) -> str:
        """Say what was probably done wrong, for a block most of whose rows are unusual."""
        if self.usual is None:
            raise ValueError(CANNOT_TELL)
        return likely_mistake(self.usual, self._region_input(block), self.kind)

    def explain(self, row: Any) -> Explanation:
        """Say why one point gets its class and not the runner-up. `row` is one row of a block."""
        block = as_block(row)
        proximities, class_scores = self._proximities(block), self.class_scores(block)[0]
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
        """Write the model as JSON, whole or not at all."""
        _storage.write(path, vars(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what :meth:`save` wrote. A damaged or newer file raises a `ValueError`."""
        return cls(**_storage.read(path))

    def _region_input(self, block: Any) -> Matrix:
        """Return the rows that `usual` describes: similarities, or plain distances."""
        if self.measure is None:
            return unsquared(self._proximities(block), self.kind)
        return self.measure.euclidean(self.measure.through_front(block))

    def _proximities(self, block: Any) -> Matrix:
        if self.measure is not None:
            return self.measure(block)
        columns = by_name(block, self.names, self.exemplars)
        proximities = numbers("The block of proximities", columns)
        if proximities.shape[1] != len(self.exemplars):
            raise ValueError(
                f"The block has {proximities.shape[1]} columns, but needs one for each of the "
                f"{len(self.exemplars)} exemplars. From a test × train block, take the columns "
                "[:, model.exemplars]."
            )
        if self.kind != "similarities" and (proximities < -1e-6 * self.typical).any():
            raise ValueError("Negative values in data: this model takes distances, never below 0.")
        return proximities

    def _deviations(self, proximities: Matrix) -> Matrix:
        f, mean = (linear_form(each, self.kind, self.width) for each in (proximities, self.typical))
        return f - mean

    def _scores(self, proximities: Matrix) -> Matrix:
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self.offsets + self._deviations(proximities) @ self.weights
        if not np.isfinite(scores).all():
            raise ValueError("The scores overflow. Give proximities in the training data's unit.")
        return scores

    def _pooled(self, scores: Matrix, label: Any) -> tuple[Matrix, Vector]:
        """Return ∂(class score)/∂zⱼ for each prototype j, and the score of the class `label`."""
        own = np.where(self.prototype_labels == label, scores, -np.inf)
        if self.decision == "nearest" or self.bandwidth is None:
            return 1.0 * (own.argmax(axis=1)[:, None] == np.arange(own.shape[1])), own.max(axis=1)
        shares, log_total = soft_assignment(-own, self.bandwidth)
        return shares, self.bandwidth**2 * log_total
