"""Robust soft learning vector quantisation, in both spaces."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref import rules
from kvq_ref._prototypes import by_owner, own_prototypes, prototypes_of
from kvq_ref._util.types import Array, Labels, Matrix, Vector
from kvq_ref._util.validation import check_choice, read_input, warn
from kvq_ref.models._classifier import Classifier, lead_over_the_rest
from kvq_ref.models._feature_space import FeatureSpaceModel
from kvq_ref.models._fitting.parameters import documented, one_of, parameters, positive
from kvq_ref.models._fitting.safeguards import applies
from kvq_ref.models._fitting.values import Data, Schedule, Start
from kvq_ref.models._metric import MetricModel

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
        return assignment @ own_prototypes(prototypes.owners).T

    def predict(self, X: ArrayLike) -> Labels:
        """Return the most probable class or, with ``decision="nearest"``, the nearest one's."""
        check_choice("decision", self.decision, _DECISIONS)  # it may change after fit
        prototypes = prototypes_of(self)
        ranking = prototypes.ranking(read_input(self, X))
        if self.decision == "posterior":
            # Far from all prototypes, a bounded kernel gives equal d and so tied posteriors. Of the
            # tied classes, take the one with the nearest prototype.
            posterior = self.predict_proba(X)
            best = posterior == posterior.max(axis=1, keepdims=True)
            ranking = np.where(best[:, prototypes.owners], ranking, np.inf)
        return self.classes_[prototypes.owners[ranking.argmin(axis=1)]]

    def decision_function(self, X: ArrayLike) -> Array:
        """Return the log odds of each class's posterior; of two classes, only the second's.

        With ``decision="nearest"`` it is that of :class:`~kvq_ref.GLVQ`.
        """
        margins = Classifier.decision_function(self, X)
        if self.decision == "nearest":
            return margins
        prototypes = prototypes_of(self)
        d = prototypes.relative_distances(read_input(self, X))
        own = own_prototypes(prototypes.owners)
        logs = np.column_stack([rules.soft_assignment(d[:, j], self.bandwidth_)[1] for j in own])
        odds = lead_over_the_rest(logs, np.logaddexp)
        # Change the last bit in favour of the nearest class, so that ties break as in predict.
        return np.nextafter(odds, odds + np.sign(margins))

    def _start(self, data: Data) -> Start:
        start = super()._start(data)
        self.bandwidth_ = float(self.bandwidth or np.sqrt(start.scales.spread / 5))
        return start if self.start is None else _part_equal_prototypes(self, start)

    def _schedule(self, start: Start) -> Schedule:
        own, labels = own_prototypes(start.prototypes.owners), start.data.targets
        sigma, trust = self.bandwidth_, _trust(start)
        far, departure = np.flatnonzero(trust < 1), "Points far from their class were weighed down"

        def rule(distances: Array, point: Any, epoch: int) -> rules.Response:
            cost, gradient = response = rules.rslvq(distances, own[labels[point]], sigma)
            if far.size and gradient[trust[point] < 1].any() and applies(self, departure, far):
                return rules.Response(trust[point] * cost, trust[point, None] * gradient)
            return response

        # ∂cost/∂d is a difference of probabilities divided by σ², so ε ∝ σ² cancels that.
        return Schedule(rule, full_step=sigma**2 / (2 * start.scales.stiffness))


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


@documented
@parameters
class KernelRSLVQ(RSLVQModel, FeatureSpaceModel):
    """Kernel RSLVQ: :func:`~kvq_ref.rules.rslvq` in a :class:`~kvq_ref.spaces.FeatureSpace`.

    With ``safeguards=False``, this is the model of Hofmann and Hammer (2013). By default it also
    weighs far outliers down, and `departures_` then says so. It alone accepts an indefinite matrix,
    since a softmax is defined for negative d too; without ``convex=True`` it may then diverge.

    Examples
    --------
    >>> similarities = [[3, 2, 0, 0], [2, 3, 1, 0], [0, 1, 3, 2], [0, 0, 2, 3]]
    >>> model = KernelRSLVQ(kernel="precomputed", random_state=0).fit(similarities, [0, 0, 1, 1])
    >>> model.predict([[0, 1, 2, 2]])
    array([1])
    """

    _takes_indefinite = True


def _trust(start: Start) -> Vector:
    """Return each point's weight min(1, limit / d)², for d to its class's nearest first prototype.

    This rule pulls in proportion to the distance, so one stray point could outweigh all others.
    """
    data = start.data
    to_classes = by_owner(start.prototypes.training_distances(), start.prototypes.owners)
    trust = np.ones(len(data.X))
    for label in np.unique(data.targets[data.kept]):
        members = data.members(label)
        d = to_classes[members, label]
        limit = _OUTLYING * max(start.scales.spread, np.median(d))
        trust[members] = (limit / d.clip(min=limit)) ** 2
    return trust


def _part_equal_prototypes(model: RSLVQModel, start: Start) -> Start:
    """Move apart a class's prototypes that start equal, since RSLVQ would keep them equal."""
    labelled = np.column_stack([start.prototypes.owners, start.prototypes.rows])
    firsts = np.unique(labelled, axis=0, return_index=True)[1]
    copies = np.setdiff1d(np.arange(len(labelled)), firsts)
    if not (copies.size and applies(model, "Prototypes that started together were moved apart")):
        return start
    warn(
        f"The prototypes {copies.tolist()} start on another one of their class, and RSLVQ would "
        "never part them. Each was moved up to 10% of the way to a random point."
    )
    points = start.random.randint(len(start.data.X), size=len(copies))
    shares = start.random.uniform(0.05, 0.1, size=(len(copies), 1))
    return replace(start, prototypes=start.prototypes.moved(copies, points, shares))
