"""Neural gas, in both spaces."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.utils.metaestimators import available_if

from kvq_ref import rules
from kvq_ref._types import Array
from kvq_ref.models._data_space import (
    DataSpaceModel,
    resume_vectors,
    start_vectors,
    train_vectors,
    trains_online,
)
from kvq_ref.models._feature_space import FeatureSpaceModel, start_expansion, train_expansion
from kvq_ref.models._fitting import Schedule, State, store
from kvq_ref.models._input import read_unlabelled
from kvq_ref.models._parameters import count, documented, parameters, positive, share
from kvq_ref.models._quantiser import Quantiser, anneal_reach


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


def gas_schedule(model: NeuralGasModel, start: State) -> Schedule:
    """Shrink the reach from a quarter of the prototypes to the winner, whose factor is 1."""
    reaches = anneal_reach(model, first=len(start.prototypes.units) / 4, last=0.01)

    def rule(distances: Array, point: Any, epoch: int) -> rules.Response:
        return rules.neural_gas(distances, reaches[epoch])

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

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Train on the vectors `X`."""
        data = read_unlabelled(self, X)
        start = start_vectors(self, data, self.n_prototypes)
        schedule = gas_schedule(self, start)
        result = train_vectors(self, data, start, schedule)
        return store(self, data, schedule, result)

    @available_if(trains_online)
    def partial_fit(self, X: ArrayLike, y: Any = None, classes: Any = None) -> Self:
        """Train the next epoch on a batch."""
        resume = hasattr(self, "prototypes_")
        data = read_unlabelled(self, X, resume=resume)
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

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Train on vectors, or their precomputed similarities."""
        data = read_unlabelled(self, X)
        start = start_expansion(self, data, self.n_prototypes)
        schedule = gas_schedule(self, start)
        result = train_expansion(self, data, start, schedule)
        return store(self, data, schedule, result)
