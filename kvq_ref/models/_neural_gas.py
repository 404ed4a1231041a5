"""Neural gas, in both spaces."""

from typing import Any

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning

from kvq_ref import rules
from kvq_ref._util.types import Array, Indices
from kvq_ref._util.validation import warn
from kvq_ref.models._data_space import DataSpaceModel
from kvq_ref.models._feature_space import FeatureSpaceModel
from kvq_ref.models._fitting.parameters import count, documented, parameters, positive, share
from kvq_ref.models._fitting.safeguards import applies
from kvq_ref.models._fitting.swaps import improved_by_swaps
from kvq_ref.models._fitting.values import Data, Schedule, Start
from kvq_ref.models._quantiser import Quantiser

#: With a final reach up to this, the cost is nearly that of k-means, which `_finish` then lowers.
#: A wider one means that the user wants prototypes to pull each other, so they stay as trained.
_NARROW = 0.2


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

    def _owners(self, data: Data) -> Indices:
        return np.arange(self.n_prototypes)

    def _schedule(self, start: Start) -> Schedule:
        m = len(start.prototypes.owners)
        self.reaches_ = reaches = self._anneal_reach(first=m / 4, last=0.01)

        def rule(distances: Array, point: Any, epoch: int) -> rules.Response:
            return rules.neural_gas(distances, reaches[epoch] or 1e-100)  # avoids dividing by 0

        # A rate of 1 takes the winner, whose factor is 1, all the way to the point.
        return Schedule(rule, full_step=1 / (2 * start.scales.stiffness))

    def _finish(self, space: Any, start: Start, prototypes: Any) -> Any:
        """Search for a lower quantisation error, unless the user gave the start.

        The search would undo sparse training, so a sparse gas only moves its idle prototypes.
        """
        if self.reaches_[-1] > _NARROW:
            return prototypes
        if self.safeguards and self.start is None:
            if getattr(self, "l1", 0) or getattr(self, "min_weight", 0):
                better = _with_idle_moved(start, prototypes)
            else:
                better = improved_by_swaps(self, space, start, prototypes)
            if better and applies(self, "A search after training lowered the quantisation error"):
                prototypes = better
        if (idle := _needlessly_idle(start, prototypes)).size:
            warn(
                f"The prototypes {idle.tolist()} are nearest to no training point. Take fewer "
                "prototypes, more epochs or another start.",
                ConvergenceWarning,
            )
        return prototypes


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


def _with_idle_moved(start: Start, trained: Any) -> Any:
    """Move each idle prototype onto the point farthest from all others; None if none is idle."""
    prototypes, kept = trained, start.data.kept
    for _ in trained.owners:  # a move can leave another prototype idle
        if not (idle := _needlessly_idle(start, prototypes)).size:
            break
        farthest = prototypes.training_distances()[kept].min(axis=1).argmax()
        prototypes = prototypes.moved(idle[:1], kept[[farthest]])
    return None if prototypes is trained else prototypes


def _needlessly_idle(start: Start, prototypes: Any) -> Indices:
    """Return the prototypes that win no point although there are enough distinct points."""
    data = start.data
    winners = prototypes.training_ranking()[data.kept].argmin(axis=1)
    idle = np.setdiff1d(prototypes.owners, winners)
    if idle.size and prototypes.training_distances().min(axis=1).max() > start.scales.noise:
        return idle[: max(len(data.distinct(data.kept)) - len(set(winners)), 0)]
    return idle[:0]
