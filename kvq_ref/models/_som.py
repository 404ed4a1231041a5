"""The self-organising map, in both spaces."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref import lattices, rules
from kvq_ref._prototypes import by_owner, prototypes_of
from kvq_ref._util.types import Array, Indices, Matrix
from kvq_ref._util.validation import read_input, warn
from kvq_ref.lattices import read_lattice
from kvq_ref.models._data_space import DataSpaceModel
from kvq_ref.models._feature_space import FeatureSpaceModel
from kvq_ref.models._fitting.parameters import (
    count,
    documented,
    one_of,
    parameters,
    positive,
    share,
)
from kvq_ref.models._fitting.safeguards import OUTLYING_RADIUS, applies, which
from kvq_ref.models._fitting.values import Data, Schedule, Start
from kvq_ref.models._quantiser import Quantiser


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

        Where units tie, a point's error is the mean over all choices of its two nearest units.
        So the way in which the units are numbered plays no part.
        """
        prototypes = prototypes_of(self)
        d = by_owner(prototypes.ranking(read_input(self, X)), prototypes.owners)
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
        lengths, neighbours = (
            np.sqrt(prototypes_of(self).between_owners()),
            self.lattice_.neighbours,
        )
        total = (lengths * neighbours).sum(axis=1)
        return (total / neighbours.sum(axis=1).clip(min=1)).reshape(self.lattice_.shape)

    def _owners(self, data: Data) -> Indices:
        return np.arange(len(self.lattice_))

    def _start(self, data: Data) -> Start:
        self.lattice_ = read_lattice(self.lattice, self.shape)
        start = super()._start(data)
        far = _far_points(start)
        if not far.size:
            return start
        problem = f"Some points{which(far)} lie so far out that they would take most of the map"
        if not applies(self, "Points far from all others were left out of training", far):
            warn(f"{problem}. Drop them, or take a bounded kernel such as Gaussian().")
            return start
        warn(f"{problem}, so training leaves them out. They still count in the map's errors.")
        weights = np.ones(len(data.X)) if data.weights is None else data.weights.copy()
        weights[far] = 0
        return super()._start(replace(data, weights=weights))

    def _schedule(self, start: Start) -> Schedule:
        distances = self.lattice_.distances
        apart = distances[np.isfinite(distances) & (distances > 0)]
        width, edge = (apart.max(), apart.min()) if apart.size else (1, 1)
        if self.neighbourhood == "gaussian":  # σ is a length on the lattice
            distances, first, last = distances**2, width / 4, 0.75 * edge
        else:  # 2σ² is a length: at first a quarter of the map's width, at last a third of an edge
            first, last = np.sqrt(width / 8), np.sqrt(edge / 6)
        self.reaches_ = reaches = self._anneal_reach(first, last)
        som = rules.heskes_som if self.winner == "heskes" else rules.kohonen_som

        @lru_cache(maxsize=1)
        def h(epoch: int) -> Matrix:
            return lattices.neighbourhood(distances, reaches[epoch], self.scale_rows)

        # A rate of 1 takes the unit with the largest h all the way to the point.
        strongest = np.array([h(epoch).max() for epoch in range(self.epochs)])
        full_step = 1 / (2 * start.scales.stiffness * strongest)
        return Schedule(lambda d, _, epoch: som(d, h(epoch)), full_step)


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


def _far_points(start: Start) -> Indices:
    """Return the points that lie far from the rest, or none if over a tenth of all points do."""
    kept = start.data.kept
    to_some = start.prototypes.distances_to(kept[:: len(kept) // 9 + 1])[kept]
    median_pair = 2 * start.scales.spread
    far = kept[np.median(to_some, axis=1) > OUTLYING_RADIUS**2 * median_pair]
    return far if len(far) <= len(kept) / 10 else far[:0]
