"""Neural gas, in both spaces."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from kvq_ref import rules
from kvq_ref._util.types import Array, Indices
from kvq_ref.models._data_space import (
    DataSpaceModel,
    resume_vectors,
    start_vectors,
    train_vectors,
    trains_online,
)
from kvq_ref.models._feature_space import FeatureSpaceModel, start_expansion, train_expansion
from kvq_ref.models._learning import store
from kvq_ref.models._parameters import count, documented, parameters, positive, share
from kvq_ref.models._quantiser import Quantiser, anneal_reach
from kvq_ref.models._reading import read_unlabelled
from kvq_ref.models._values import Data, Schedule, State


@parameters
class NeuralGasModel(ClusterMixin, Quantiser):
    """A quantiser that trains by :func:`kvq_ref.rules.neural_gas`.

    Parameters
    ----------
    n_prototypes : int
        How many prototypes there are.
    """

    n_prototypes: int = count(8)
    epochs: int = count(30)
    learning_rate: float = positive(0.5)
    rate_decay: float = share(0.02)


def gas_schedule(model: NeuralGasModel, start: State, *, settled: bool = False) -> Schedule:
    """Shrink the reach from a quarter of the prototypes to the winner, whose factor is 1."""
    reaches = anneal_reach(model, first=len(start.prototypes.units) / 4, last=0.01)
    if settled:
        reaches[:] = reaches[-1]

    def rule(distances: Array, point: Any, epoch: int) -> rules.Response:
        return rules.neural_gas(distances, reaches[epoch] or 1e-100)  # the limit at 0

    return Schedule(rule, 1 / (2 * start.scales.stiffness), {"reaches_": reaches})


@documented
@parameters
class NeuralGas(NeuralGasModel, DataSpaceModel):
    """Neural gas: :func:`~kvq_ref.rules.neural_gas` in a :class:`~kvq_ref.spaces.DataSpace`.

    Examples
    --------
    >>> import numpy as np
    >>> model = NeuralGas(n_prototypes=2, random_state=0).fit([[0], [2], [10], [12]] * 10)
    >>> np.sort(model.prototypes_.ravel()).round()
    array([ 1., 11.])
    """

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on the vectors `X`."""
        data = read_unlabelled(self, X, sample_weight)
        start = start_vectors(self, data, self.n_prototypes)
        schedule = gas_schedule(self, start)
        result = train_vectors(self, data, start, schedule)
        schedule, result = _employ_all(self, data, schedule, result, train_vectors)
        return store(self, data, schedule, result)

    @available_if(trains_online)
    def partial_fit(
        self, X: ArrayLike, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Train the next epoch on a batch."""
        resume = hasattr(self, "prototypes_")
        data = read_unlabelled(self, X, sample_weight, resume=resume)
        start = (
            resume_vectors(self, data) if resume else start_vectors(self, data, self.n_prototypes)
        )
        schedule = gas_schedule(self, start)
        return store(self, data, schedule, train_vectors(self, data, start, schedule, epochs=1))


@documented
@parameters
class KernelNeuralGas(NeuralGasModel, FeatureSpaceModel):
    """Neural gas: :func:`~kvq_ref.rules.neural_gas` in a :class:`~kvq_ref.spaces.FeatureSpace`.

    Examples
    --------
    >>> import numpy as np
    >>> model = KernelNeuralGas(n_prototypes=2, random_state=0).fit([[0], [1], [10], [11]] * 5)
    >>> np.bincount(model.labels_)
    array([10, 10])
    """

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on vectors, or their precomputed similarities."""
        data = read_unlabelled(self, X, sample_weight)
        start = start_expansion(self, data, self.n_prototypes)
        schedule = gas_schedule(self, start)
        result = train_expansion(self, data, start, schedule)
        schedule, result = _employ_all(self, data, schedule, result, train_expansion)
        return store(self, data, schedule, result)


def _employ_all(
    model: NeuralGasModel, data: Data, schedule: Schedule, state: State, train: Callable[..., State]
) -> tuple[Schedule, State]:
    """Move the prototypes that win no point onto the points served worst, and train again.

    A heavy cluster holds on to more prototypes than it needs. But a wide final reach is meant to
    keep prototypes together, and a user's start is meant to be followed.
    """
    if schedule.attributes["reaches_"][-1] > 0.2:
        return schedule, state
    for _ in range(3 if model.start is None else 0):
        if not (idle := _idle(data, state)).size:
            return schedule, state
        prototypes = state.prototypes
        for unit in idle:
            worst = prototypes.training_distances()[data.kept].min(axis=1).argmax()
            prototypes = prototypes.moved(np.array([unit]), data.kept[[worst]])
        schedule = gas_schedule(model, state, settled=True)
        state = train(model, data, replace(state, prototypes=prototypes, costs=()), schedule)
    if (idle := _idle(data, state)).size:
        warnings.warn(
            f"The prototypes {idle.tolist()} are nearest to no training point. Take fewer "
            "prototypes, more epochs or another start.",
            ConvergenceWarning,
            stacklevel=3,
        )
    return schedule, state


def _idle(data: Data, state: State) -> Indices:
    """Return prototypes that win no point, as many as there are distinct points left for."""
    winners = state.prototypes.training_ranking()[data.kept].argmin(axis=1)
    idle = np.setdiff1d(state.prototypes.units, winners)
    if idle.size and state.prototypes.training_distances().min(axis=1).max() > state.scales.noise:
        return idle[: max(len(data.distinct(data.kept)) - len(set(winners)), 0)]
    return idle[:0]
