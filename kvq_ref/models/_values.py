"""The values that the steps of a `fit` hand to each other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from kvq_ref._prototypes import Expansion, Vectors
from kvq_ref._util.types import Array, Indices, Matrix, Vector
from kvq_ref.models._base import Model
from kvq_ref.rules import Response
from kvq_ref.training import anneal

P = TypeVar("P", Vectors, Expansion)


@dataclass(frozen=True)
class Data:
    """The checked input of a fit."""

    X: Matrix
    #: The fitted attributes that describe it, such as `n_features_in_`.
    attributes: dict[str, Any]
    #: Each point's weight, or None if they all count alike.
    weights: Vector | None
    #: For a classifier: the sorted classes, and the index of each point's. A class without
    #: any weight is left out, and its points have the index -1.
    classes: Any = None
    targets: Any = None

    @property
    def kept(self) -> Indices:
        """The points that have a weight. The others play no part in training."""
        return np.arange(len(self.X)) if self.weights is None else np.flatnonzero(self.weights)

    def members(self, label: int) -> Indices:
        """Return the kept points of one class."""
        return self.kept[self.targets[self.kept] == label]

    def distinct(self, points: Indices) -> Indices:
        """Drop the points that repeat an earlier one. Sorting whole rows of a matrix is slow."""
        fingerprints = np.vecdot(self.X, np.sin(np.arange(1, self.X.shape[1] + 1)))[points]
        return points[np.sort(np.unique(fingerprints, return_index=True)[1])]

    def draw(self, count: int, random: np.random.RandomState, distinct: bool) -> Indices:
        """Draw points to start on. A batch map that starts on copies of one stays collapsed."""
        points = random.permutation(self.kept)
        return np.resize(self.distinct(points) if distinct else points, count)


@dataclass(frozen=True)
class Scales:
    """Typical sizes of the data, from which every default with a unit follows."""

    #: A typical squared distance d.
    spread: float
    #: A d that is only rounding.
    noise: float
    #: A typical squared length in the space that the prototypes move in.
    extent: float
    #: The most d per such squared length.
    stiffness: float


@dataclass(frozen=True)
class Schedule:
    """What a rule brings to training."""

    #: ``rule(distances, point, epoch)``, as :func:`kvq_ref.training.train` takes it.
    rule: Callable[[Array, Any, int], Response]
    #: The ε that a `learning_rate` of 1 stands for, in all epochs or in each.
    rate_unit: Any
    #: The fitted attributes that describe it, such as `bandwidth_`.
    attributes: dict[str, Any] = field(default_factory=dict)

    def rates(self, model: Model) -> Vector:
        """Return the ε of each epoch."""
        first, last = model.learning_rate, model.learning_rate * model.rate_decay
        return anneal(first, last, model.epochs) * self.rate_unit


@dataclass(frozen=True)
class State(Generic[P]):
    """Where training stands."""

    prototypes: P
    scales: Scales
    random: np.random.RandomState
    costs: tuple[float, ...] = ()
    #: For `partial_fit`: the classes that have shown no point yet, and the corners of all points.
    waiting: Any = ()
    box: Any = None
