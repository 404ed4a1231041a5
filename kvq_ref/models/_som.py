"""The self-organising map, in both spaces."""

from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from kvq_ref import lattices, rules
from kvq_ref._prototypes import by_unit, prototypes_of
from kvq_ref._util.types import Array, Matrix
from kvq_ref._util.validation import read_input
from kvq_ref.lattices import Lattice, read_lattice
from kvq_ref.models._data_space import (
    DataSpaceModel,
    resume_vectors,
    start_vectors,
    train_vectors,
    trains_online,
)
from kvq_ref.models._feature_space import FeatureSpaceModel, start_expansion, train_expansion
from kvq_ref.models._learning import store
from kvq_ref.models._parameters import count, documented, one_of, parameters, positive, share
from kvq_ref.models._quantiser import Quantiser, anneal_reach
from kvq_ref.models._reading import read_unlabelled
from kvq_ref.models._values import Schedule, State


@parameters
class SOMModel(Quantiser):
    """A quantiser that trains by :func:`kvq_ref.rules.heskes_som`.

    Parameters
    ----------
    shape : (int, int) or int
        Rows and columns, or the length of a chain. At most 10,000 units.
    lattice : {"rectangular", "hexagonal", "chain"}, adjacency matrix or Lattice
        The last two bring their own shape; see :mod:`kvq_ref.lattices`.
    neighbourhood : {"exponential", "gaussian"}
        The pull falls with the distance on the lattice, as the paper prints it, or with its
        square, as in most other packages. The Gaussian tears the map less.
    winner : {"heskes", "kohonen"}
        The unit with the least local error, or the nearest one.
    scale_rows : bool
        Scale each unit's neighbourhood to sum 1. False is the form that the paper prints.

    Attributes
    ----------
    lattice_ : Lattice
        The units' distances, neighbours and positions.
    """

    shape: Any = (10, 10)
    lattice: Any = "rectangular"
    neighbourhood: str = one_of("exponential", "gaussian")
    winner: str = one_of("heskes", "kohonen")
    scale_rows: bool = one_of(True, False)
    epochs: int = count(20)
    learning_rate: float = positive(0.3)
    rate_decay: float = share(0.05)

    def topographic_error(self, X: ArrayLike) -> float:
        """Return the share of points whose two nearest units share no edge of the lattice.

        Where units tie, a point counts by the share of such pairs among all that it could take.
        So the way in which the units are numbered plays no part.
        """
        prototypes = prototypes_of(self)
        d = by_unit(prototypes.ranking(read_input(self, X)), prototypes.units)
        if len(self.lattice_) == 1:
            return 0.0
        least = np.partition(d, 1, axis=1)[:, :2]
        first, second = (d <= (limit + 1e-12 * np.abs(limit))[:, None] for limit in least.T)
        pairs = first.sum(axis=1) * (second.sum(axis=1) - 1)
        return float(np.mean(1 - np.vecdot(1.0 * first @ self.lattice_.neighbours, second) / pairs))

    def u_matrix(self) -> Array:
        r"""Return each unit's mean distance :math:`\sqrt d` to its neighbours, in the map's shape.

        High values mark the borders of clusters. A unit without neighbours has 0.
        """
        lengths, neighbours = np.sqrt(prototypes_of(self).between_units()), self.lattice_.neighbours
        total = (lengths * neighbours).sum(axis=1)
        return (total / neighbours.sum(axis=1).clip(min=1)).reshape(self.lattice_.shape)


def som_schedule(model: SOMModel, lattice: Lattice, start: State) -> Schedule:
    """Shrink the neighbourhood h. Each epoch's ε is sized for the strongest pull in its h."""
    apart = lattice.distances[np.isfinite(lattice.distances) & (lattice.distances > 0)]
    width, edge = (apart.max(), apart.min()) if apart.size else (1, 1)
    if model.neighbourhood == "gaussian":  # σ is a length on the lattice
        distances, first, last = lattice.distances**2, width / 4, 0.75 * edge
    else:  # 2σ² is one: at first a quarter of the map's width, at last a third of an edge
        distances, first, last = lattice.distances, np.sqrt(width / 8), np.sqrt(edge / 6)
    reaches = anneal_reach(model, first, last)
    som = rules.heskes_som if model.winner == "heskes" else rules.kohonen_som

    @lru_cache(maxsize=1)
    def h(epoch: int) -> Matrix:
        return lattices.neighbourhood(distances, reaches[epoch], model.scale_rows)

    strongest = np.array([h(epoch).max() for epoch in range(model.epochs)])
    rate_unit = 1 / (2 * start.scales.stiffness * strongest)
    attributes = {"lattice_": lattice, "reaches_": reaches}
    return Schedule(lambda d, _, epoch: som(d, h(epoch)), rate_unit, attributes)


@documented
@parameters
class SOM(SOMModel, DataSpaceModel):
    """Heskes' map: :func:`~kvq_ref.rules.heskes_som` in a :class:`~kvq_ref.spaces.DataSpace`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(0, 1, 100)[:, None]
    >>> SOM(shape=5, lattice="chain", random_state=0).fit(X).topographic_error(X)
    0.0
    """

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on the vectors `X`."""
        data = read_unlabelled(self, X, sample_weight)
        lattice = read_lattice(self.lattice, self.shape)
        start = start_vectors(self, data, len(lattice))
        schedule = som_schedule(self, lattice, start)
        result = train_vectors(self, data, start, schedule)
        return store(self, data, schedule, result)

    @available_if(trains_online)
    def partial_fit(
        self, X: ArrayLike, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Train the next epoch on a batch."""
        resume = hasattr(self, "prototypes_")
        data = read_unlabelled(self, X, sample_weight, resume=resume)
        lattice = self.lattice_ if resume else read_lattice(self.lattice, self.shape)
        start = resume_vectors(self, data) if resume else start_vectors(self, data, len(lattice))
        schedule = som_schedule(self, lattice, start)
        return store(self, data, schedule, train_vectors(self, data, start, schedule, epochs=1))


@documented
@parameters
class KernelSOM(SOMModel, FeatureSpaceModel):
    """Kernel SOM: :func:`~kvq_ref.rules.heskes_som` in a :class:`~kvq_ref.spaces.FeatureSpace`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(size=(60, 2))
    >>> model = KernelSOM(shape=(3, 4), random_state=0).fit(X)
    >>> model.coef_.shape, model.u_matrix().shape
    ((12, 60), (3, 4))
    """

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on vectors, or their precomputed similarities."""
        data = read_unlabelled(self, X, sample_weight)
        lattice = read_lattice(self.lattice, self.shape)
        start = start_expansion(self, data, len(lattice))
        schedule = som_schedule(self, lattice, start)
        result = train_expansion(self, data, start, schedule)
        return store(self, data, schedule, result)
