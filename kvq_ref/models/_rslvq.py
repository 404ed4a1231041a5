"""Robust soft learning vector quantisation, in both spaces."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from kvq_ref import rules
from kvq_ref._prototypes import by_unit, own_prototypes, prototypes_of
from kvq_ref._util.types import Array, Labels, Matrix, Vector
from kvq_ref._util.validation import check_choice, read_input
from kvq_ref.models._classifier import Classifier, lead_over_the_rest
from kvq_ref.models._data_space import resume_vectors, trains_online
from kvq_ref.models._feature_space import FeatureSpaceModel, start_expansion, train_expansion
from kvq_ref.models._learning import store
from kvq_ref.models._metric import MetricModel, start_with_metric, train_with_metric
from kvq_ref.models._parameters import documented, one_of, parameters, positive
from kvq_ref.models._reading import read_labelled
from kvq_ref.models._values import Data, P, Schedule, State

_DECISIONS = "posterior", "nearest"

#: A point is an outlier beyond this many typical squared distances from its class's start.
_OUTLYING = 25


@parameters
class RSLVQModel(Classifier):
    """A classifier that trains by :func:`kvq_ref.rules.rslvq`.

    Parameters
    ----------
    bandwidth : float, optional
        The softmax's σ. By default σ² is a tenth of the median squared distance of two points.
    decision : {"posterior", "nearest"}
        Whether `predict` takes the most probable class, or the nearest prototype's.

    Attributes
    ----------
    bandwidth_ : float
        The σ that was used.
    """

    bandwidth: float | None = positive(None)
    decision: str = one_of(*_DECISIONS)

    def predict_proba(self, X: ArrayLike) -> Matrix:
        """Return each class's posterior: the sum of the soft assignments to its prototypes."""
        prototypes = prototypes_of(self)
        distances = prototypes.relative_distances(read_input(self, X))
        assignment, _ = rules.soft_assignment(distances, self.bandwidth_)
        return assignment @ own_prototypes(prototypes.units).T

    def predict(self, X: ArrayLike) -> Labels:
        """Return the most probable class or, with ``decision="nearest"``, the nearest one's."""
        check_choice("decision", self.decision, _DECISIONS)  # it may change after fit
        prototypes = prototypes_of(self)
        ranking = prototypes.ranking(read_input(self, X))
        if self.decision == "posterior":
            # Far from all prototypes a bounded distance rounds to its limit: nearness breaks ties.
            posterior = self.predict_proba(X)
            best = posterior == posterior.max(axis=1, keepdims=True)
            ranking = np.where(best[:, prototypes.units], ranking, np.inf)
        return self.classes_[prototypes.units[ranking.argmin(axis=1)]]

    def decision_function(self, X: ArrayLike) -> Array:
        """Return the log odds of each class's posterior; of two classes, only the second's.

        With ``decision="nearest"`` it is that of :class:`~kvq_ref.GLVQ`.
        """
        margins = Classifier.decision_function(self, X)
        if self.decision == "nearest":
            return margins
        prototypes = prototypes_of(self)
        d = prototypes.relative_distances(read_input(self, X))
        own = own_prototypes(prototypes.units)
        logs = np.column_stack([rules.soft_assignment(d[:, j], self.bandwidth_)[1] for j in own])
        odds = lead_over_the_rest(logs, np.logaddexp)
        return np.nextafter(odds, odds + np.sign(margins))  # nearness breaks ties, as in predict


def rslvq_schedule(data: Data, start: State, bandwidth: float | None) -> Schedule:
    """Bind the rule to the labels and σ. Its factors are shares over σ², so ε has the unit σ²."""
    own, trust = own_prototypes(start.prototypes.units), _trust(data, start)
    sigma = float(bandwidth or np.sqrt(start.scales.spread / 5))

    def rule(distances: Array, point: Any, epoch: int) -> rules.Response:
        cost, gradient = rules.rslvq(distances, own[data.targets[point]], sigma)
        return rules.Response(trust[point] * cost, trust[point, None] * gradient)

    return Schedule(rule, sigma**2 / (2 * start.scales.stiffness), {"bandwidth_": sigma})


@documented
@parameters
class RSLVQ(RSLVQModel, MetricModel):
    """Robust soft LVQ: :func:`~kvq_ref.rules.rslvq` in a :class:`~kvq_ref.spaces.DataSpace`.

    Examples
    --------
    >>> model = RSLVQ(random_state=0).fit([[0], [1], [4], [5]], ["low", "low", "high", "high"])
    >>> model.predict([[0.5], [4.5]]).tolist()
    ['low', 'high']
    """

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on the vectors `X` and their labels `y`."""
        data = read_labelled(self, X, y, sample_weight)
        start = _part_twins(self, start_with_metric(self, data), data)
        schedule = rslvq_schedule(data, start, self.bandwidth)
        result = train_with_metric(self, data, start, schedule)
        return store(self, data, schedule, result)

    @available_if(trains_online)
    def partial_fit(
        self, X: ArrayLike, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Train the next epoch on a batch. If the first lacks some `classes`, name them all."""
        resume = hasattr(self, "prototypes_")
        data = read_labelled(self, X, y, sample_weight, classes, resume=resume)
        if resume:
            start = resume_vectors(self, data)
        else:
            start = _part_twins(self, start_with_metric(self, data), data)
        schedule = rslvq_schedule(data, start, self.bandwidth_ if resume else self.bandwidth)
        return store(self, data, schedule, train_with_metric(self, data, start, schedule, epochs=1))


@documented
@parameters
class KernelRSLVQ(RSLVQModel, FeatureSpaceModel):
    """Kernel RSLVQ: :func:`~kvq_ref.rules.rslvq` in a :class:`~kvq_ref.spaces.FeatureSpace`.

    This is the model of Hofmann and Hammer (2013). It alone accepts an indefinite matrix, since
    a softmax bears negative distances; without ``convex=True`` it may then diverge.

    Examples
    --------
    >>> similarities = [[3, 2, 0, 0], [2, 3, 1, 0], [0, 1, 3, 2], [0, 0, 2, 3]]
    >>> model = KernelRSLVQ(kernel="precomputed", random_state=0).fit(similarities, [0, 0, 1, 1])
    >>> model.predict([[0, 1, 2, 2]])
    array([1])
    """

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on vectors, or their precomputed similarities, and their labels `y`."""
        data = read_labelled(self, X, y, sample_weight)
        start = start_expansion(self, data, self.prototypes_per_class, may_be_indefinite=True)
        start = _part_twins(self, start, data)
        schedule = rslvq_schedule(data, start, self.bandwidth)
        result = train_expansion(self, data, start, schedule)
        return store(self, data, schedule, result)


def _trust(data: Data, start: State) -> Vector:
    """Return a weight for each point: 1, but less for an outlier, the farther out it lies.

    This rule pulls in proportion to the distance, so one stray point could outweigh all others.
    """
    to_classes = by_unit(start.prototypes.training_distances(), start.prototypes.units)
    trust = np.ones(len(data.X))
    for label in np.unique(data.targets[data.kept]):
        members = data.members(label)
        d = to_classes[members, label]
        limit = _OUTLYING * max(start.scales.spread, np.median(d))
        trust[members] = (limit / d.clip(min=limit)) ** 2
    return trust


def _part_twins(model: RSLVQModel, start: State[P], data: Data) -> State[P]:
    """Part the equal prototypes of a class in a user's start. This rule would move them as one."""
    if model.start is None:
        return start
    labelled = np.column_stack([start.prototypes.units, start.prototypes.rows])
    firsts = np.unique(labelled, axis=0, return_index=True)[1]
    twins = np.setdiff1d(np.arange(len(labelled)), firsts)
    if not twins.size:
        return start
    warnings.warn(
        f"The prototypes {twins.tolist()} start on another one of their class, and RSLVQ would "
        "never part them. Each was moved up to 10% of the way to a random point.",
        stacklevel=3,
    )
    points = start.random.randint(len(data.X), size=len(twins))
    shares = start.random.uniform(0.05, 0.1, size=(len(twins), 1))
    return replace(start, prototypes=start.prototypes.moved(twins, points, shares))
