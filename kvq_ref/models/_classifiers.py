"""The estimators' side of the supervised rules."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from kvq_ref import rules
from kvq_ref._types import Array, Indices, Labels, Matrix
from kvq_ref._validation import check_choice, check_count, check_positive
from kvq_ref.models._base import Model, Rule, parameters


@parameters
class Classifier(ClassifierMixin, Model):
    """Each prototype carries a class."""

    prototypes_per_class: Any = 1
    epochs: int = 20
    learning_rate: float = 0.05
    rate_decay: float = 0.01

    def predict(self, X: ArrayLike) -> Labels:
        """Return the label of each point's nearest prototype."""
        nearest = self._ranking(self._read(X)).argmin(axis=1)
        return self.prototype_labels_[nearest]

    def _read_targets(self, X: Matrix, y: Any, classes: Any, first: bool) -> Indices:
        labels = _read_labels(y, len(X), type(self).__name__)
        if first:
            self._set_classes(np.unique(labels if classes is None else classes))
            self._waiting = np.full(len(self.classes_), self.start is None)
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes must stay {self.classes_}, as in the first call.")
        unknown = np.setdiff1d(labels, self.classes_)
        if unknown.size:
            raise ValueError(
                f"The labels {unknown} are not among the classes {self.classes_}. "
                "Name every class in classes= on the first call of partial_fit."
            )
        targets = np.searchsorted(self.classes_, labels)
        if not first and self._waiting[targets].any():
            self.prototypes_: Matrix = self._place(self.prototypes_.copy(), X, targets)
        return targets

    def _set_classes(self, classes: Labels) -> None:
        if len(classes) < 2:
            raise ValueError(
                f"The labels hold one class only, {classes.tolist()[0]!r}; a classifier needs two "
                "or more. For data without classes, use neural gas or a SOM."
            )
        self.classes_ = classes
        self._set_prototype_classes(np.repeat(np.arange(len(classes)), self._counts()))

    def _set_prototype_classes(self, indices: Indices) -> None:
        self._prototype_classes, self._n_features_out = indices, len(indices)
        self.prototype_labels_ = self.classes_[indices]

    def _counts(self) -> list[int]:
        counts, classes = self.prototypes_per_class, self.classes_.tolist()
        if isinstance(counts, Mapping):
            counts = [counts[label] for label in classes] if set(counts) == set(classes) else []
        elif np.ndim(counts) == 0:
            counts = [counts] * len(classes)
        if len(counts) != len(classes):
            raise ValueError(
                "prototypes_per_class must be one number, or a list or dict with one for each of "
                f"the classes {classes}, not {self.prototypes_per_class!r}."
            )
        return [check_count("prototypes_per_class", count) for count in counts]

    def _default_start(self, X: Matrix, targets: Indices) -> Matrix:
        # A class that the first batch of partial_fit lacks waits on one of the batch's points.
        start = self._start_on_points(X, np.zeros_like(self._prototype_classes))
        return self._place(start, X, targets)

    def _place(self, start: Matrix, X: Matrix, targets: Indices) -> Matrix:
        """Start the prototypes of each class that appears for the first time."""
        arriving = np.unique(targets[self._waiting[targets]])
        for label in arriving:
            rows = self._prototype_classes == label
            start[rows] = self._start_in_class(X, np.flatnonzero(targets == label), rows.sum())
        self._waiting = self._waiting & ~np.isin(np.arange(len(self.classes_)), arriving)
        return start

    def _own_prototypes(self) -> Any:
        """Return a row for each class that marks its prototypes."""
        return np.arange(len(self.classes_))[:, None] == self._prototype_classes

    def _adopt(self, parents: Indices) -> None:
        self._set_prototype_classes(self._prototype_classes[parents])


@parameters
class GLVQModel(Classifier):
    """A classifier that trains by :func:`kvq_ref.rules.glvq`."""

    transfer: str = "sigmoid"
    steepness: float = 10.0

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("transfer", self.transfer, ("identity", "sigmoid"))
        check_positive("steepness", self.steepness)

    def _prepare_rule(self, X: Matrix) -> None:
        pass

    def _rule(self, targets: Indices) -> Rule:
        own = self._own_prototypes()
        sigmoid = partial(rules.sigmoid, steepness=self.steepness)
        transfer = sigmoid if self.transfer == "sigmoid" else rules.identity

        def respond(distances: Array, point: Any, epoch: int) -> rules.Response:
            # μ is a ratio, so it would magnify the rounding noise of distances that are really 0.
            return rules.glvq(distances * (distances > self._noise), own[targets[point]], transfer)

        return respond

    def _rate_unit(self) -> float:
        return self._extent  # μ has no unit, so its gradient has that of 1 / length


@parameters
class RSLVQModel(Classifier):
    """A classifier that trains by :func:`kvq_ref.rules.rslvq`."""

    bandwidth: float | None = None
    decision: str = "posterior"

    def predict_proba(self, X: ArrayLike) -> Matrix:
        """Return each class's posterior: the sum of the soft assignments to its prototypes."""
        return self._posterior(self._read(X))

    def predict(self, X: ArrayLike) -> Labels:
        """Return the most probable class or, with ``decision="nearest"``, the nearest one's."""
        if self._nearest_decides():
            return super().predict(X)
        points = self._read(X)
        posterior = self._posterior(points)
        # Far from all prototypes a bounded distance rounds to its limit, so nearness breaks ties.
        best = (posterior == posterior.max(axis=1, keepdims=True))[:, self._prototype_classes]
        return self.prototype_labels_[np.where(best, self._ranking(points), np.inf).argmin(axis=1)]

    def _nearest_decides(self) -> bool:
        check_choice("decision", self.decision, ("posterior", "nearest"))  # it may change after fit
        return self.decision == "nearest"

    def _posterior(self, X: Matrix) -> Matrix:
        assignment, _ = rules.soft_assignment(self._relative_distances(X), self.bandwidth_)
        return assignment @ self._own_prototypes().T

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._nearest_decides()
        if self.bandwidth is not None:
            check_positive("bandwidth", self.bandwidth)

    def _prepare_rule(self, X: Matrix) -> None:
        self.bandwidth_ = float(self.bandwidth or np.sqrt(self._spread / 5))

    def _rule(self, targets: Indices) -> Rule:
        own, bandwidth = self._own_prototypes(), self.bandwidth_
        return lambda distances, point, _: rules.rslvq(distances, own[targets[point]], bandwidth)

    def _rate_unit(self) -> float:
        return self.bandwidth_**2 / (2 * self._stiffness)

    def _part(self, start: Matrix, place: Callable[[Indices], Matrix], n: int) -> Matrix:
        labelled = np.column_stack([self._prototype_classes, start])
        firsts = np.unique(labelled, axis=0, return_index=True)[1]
        copies = np.setdiff1d(np.arange(len(start)), firsts)
        if copies.size:
            warnings.warn(
                f"The prototypes {copies.tolist()} start on another one of their class, and RSLVQ "
                "would never part them. Each was moved up to 10% of the way to a random point.",
                stacklevel=2,
            )
            goals = place(self._generator.randint(n, size=len(copies)))
            shares = self._generator.uniform(0.05, 0.1, size=(len(copies), 1))
            start[copies] += shares * (goals - start[copies])
        return start


def _read_labels(y: Any, n: int, model: str) -> Labels:
    if y is None:
        raise ValueError(f"{model} requires y to be passed, but the target y is None.")
    labels = column_or_1d(check_array(y, dtype=None, ensure_2d=False, input_name="y"), warn=True)
    if len(labels) != n:
        raise ValueError(f"There are {len(labels)} labels for {n} points; give one for each point.")
    try:
        check_classification_targets(labels)
    except TypeError:
        raise ValueError("The labels must be all text or all numbers, with none missing.") from None
    return labels
