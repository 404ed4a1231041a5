"""The values that the steps of a `fit` hand to each other."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kvq_ref._util.types import Array, Indices, Matrix, Vector
from kvq_ref.rules import Response


@dataclass(frozen=True)
class Data:
    """The checked input of a fit."""

    X: Matrix
    #: Each point's weight, or None if they all count alike.
    weights: Vector | None
    #: For a classifier: the sorted classes, and the index of each point's class among them. A
    #: class without any weight is left out, and its points have the index -1.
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
        """Drop the points that repeat an earlier one."""
        # Sorting whole rows is slow, so each is first reduced to one number.
        fingerprints = np.vecdot(self.X, np.sin(np.arange(1, self.X.shape[1] + 1)))[points]
        return points[np.sort(np.unique(fingerprints, return_index=True)[1])]

    def draw(self, count: int, random: np.random.RandomState, distinct: bool) -> Indices:
        """Draw first prototypes. In batch training, equal ones may stay equal: set `distinct`."""
        points = random.permutation(self.kept)
        return np.resize(self.distinct(points) if distinct else points, count)


@dataclass(frozen=True)
class Scales:
    """Typical sizes of the data. The defaults follow from them, so that they suit any scale."""

    #: Half the median squared distance d of two points.
    spread: float
    #: A d below this is only rounding error.
    noise: float
    #: Like `spread`, but in the coordinates in which prototypes move, such as ‖v - w‖² for vectors.
    extent: float
    #: The factor c in d ≈ c ‖v - w‖², or its largest value on the data. It is 1 for `Linear`.
    stiffness: float


@dataclass(frozen=True)
class Start:
    """What training starts from."""

    data: Data
    #: `Vectors` in the data space, and an `Expansion` in the feature space.
    prototypes: Any
    scales: Scales
    random: np.random.RandomState
    #: Training has diverged if it goes far beyond this. In the data space: the two corners of a box
    #: around all points so far. In the feature space: their largest squared distance.
    limits: Any


class Schedule(NamedTuple):
    """What a rule brings to training."""

    #: ``rule(distances, point, epoch)``, as :func:`kvq_ref.training.train` takes it.
    rule: Callable[[Array, Any, int], Response]
    #: The step size ε that a `learning_rate` of 1 stands for: one number, or one for each epoch.
    full_step: Any
