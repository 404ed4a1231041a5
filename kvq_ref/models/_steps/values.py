"""The values that the steps of a `fit` hand on, and the last step, which stores the result."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np

from kvq_ref._prototypes import Expansion, Vectors, attach
from kvq_ref._types import Array, Indices, Matrix, Vector
from kvq_ref.models._base import Model
from kvq_ref.rules import Response
from kvq_ref.training import anneal

M = TypeVar("M", bound=Model)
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

    def after_epoch(self, prototypes: P, cost: float) -> Self:
        """Return the state one epoch on."""
        return replace(self, prototypes=prototypes, costs=(*self.costs, cost))


def store(model: M, data: Data, schedule: Schedule, state: State) -> M:
    """Replace all that was fitted in one assignment, so no interruption leaves half a model."""
    settings = {name: value for name, value in vars(model).items() if not name.endswith("_")}
    draft: Any = object.__new__(type(model))
    draft.__dict__ = settings | data.attributes | schedule.attributes
    if model.solver == "sgd":
        draft.rates_ = schedule.rates(model)
    draft.cost_history_, draft._state = np.array(state.costs), replace(state, prototypes=None)
    attach(draft, state.prototypes)
    model.__dict__ = vars(draft)
    return model
