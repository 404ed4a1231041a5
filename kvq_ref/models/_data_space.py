"""The estimators' side of the data space."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.utils.metaestimators import available_if

from kvq_ref._scales import ROUNDING, spread
from kvq_ref._types import Indices, Matrix
from kvq_ref.kernels import Kernel, Linear
from kvq_ref.models._base import RUNAWAY, Model, parameters, refuse_diagonal
from kvq_ref.spaces import DataSpace
from kvq_ref.training import DivergenceError

#: A point this many times farther from the median than the median point is no part of a start.
OUTLYING = 20


@parameters
class DataSpaceModel(Model):
    """Prototypes are vectors, under a kernel metric."""

    kernel: Kernel = Linear()

    def transform(self, X: ArrayLike) -> Matrix:
        """Return the squared distance of each point to each prototype."""
        return self._distances(self._read(X))

    def _trains_online(self) -> bool:
        return True

    @available_if(lambda self: self._trains_online())
    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None, classes: Any = None) -> Self:
        """Train one epoch on a batch, as the next of the `epochs` in the annealing schedule.

        The first batch gives the start and every inferred scale, so it should be typical. After
        `epochs` calls, the last rate and reach hold. A classifier needs all `classes` in the first
        call if that batch lacks some; their prototypes start when they first appear.
        """
        with self._all_or_nothing():
            if hasattr(self, "cost_history_"):
                self._check_parameters()
                points = self._read(X)
                targets = self._read_targets(points, y, classes, first=False)
            else:
                points, targets = self._begin(X, y, classes)
            self._train(points, targets, epochs=1)
        return self

    def _prepare_space(self, X: Matrix, targets: Any) -> None:
        kernel = self._check_kernel(" (a precomputed matrix is for the Kernel* models)")
        kernel.check_domain(X)
        if self.start is None:
            self.prototypes_ = self._default_start(X, targets)
        else:
            self.prototypes_ = self._part(self._read_start(X.shape[1]), X.__getitem__, len(X))
        self.kernel_ = kernel.for_data(self._mapped(X))
        self._spread = spread(self._mapped(X), self.kernel_.squared_distance)
        self._stiffness = self.kernel_.stiffness(self._mapped(X))
        self._extent = self.kernel_.extent(X)
        self._noise = ROUNDING * self._spread
        self._centre, self._radius = X[0].copy(), 0.0

    def _start_on_points(self, X: Matrix, points: Indices) -> Matrix:
        return X[points]

    def _start_in_class(self, X: Matrix, members: Indices, count: int) -> Matrix:
        """Return a class's k-means centres, without the far outliers that would strand them."""
        points = X[members]
        radii = np.linalg.norm(points - np.median(points, axis=0), axis=1)
        points = points[radii <= (OUTLYING * np.median(radii) or np.inf)]
        if count == 1:
            centres = points.mean(axis=0, keepdims=True)
        elif len(distinct := np.unique(points, axis=0)) <= count:
            centres = distinct[np.arange(count) % len(distinct)]
        else:
            centres = KMeans(count, random_state=self._generator).fit(points).cluster_centers_
        return centres.clip(points.min(axis=0), points.max(axis=0))  # rounding may leave the domain

    def _space(self, X: Matrix) -> DataSpace:
        self._widen(X)
        return DataSpace(X, self.prototypes_, self.kernel_)

    def _widen(self, X: Matrix) -> None:
        """Note how far out the data, and the start, have been so far."""
        seen = X if len(self.cost_history_) else np.vstack([X, self.prototypes_])
        self._radius = max(self._radius, np.abs(seen - self._centre).max())

    def _keep(self, space: DataSpace) -> None:
        if not np.abs(space.prototypes - self._centre).max() <= RUNAWAY * self._radius:
            raise DivergenceError
        self.prototypes_, self.kernel_ = space.prototypes.copy(), clone(space.kernel)

    def _mapped(self, X: Matrix) -> Matrix:
        return X

    def _distances(self, X: Matrix) -> Matrix:
        self.kernel_.check_domain(X)
        return self.kernel_.squared_distance(self._mapped(X), self._mapped(self.prototypes_))

    def _relative_distances(self, X: Matrix) -> Matrix:
        return self._distances(X)

    def _ranking(self, X: Matrix) -> Matrix:
        kernel = self.kernel_
        kernel.check_domain(X)
        return kernel.checked(kernel.ranking_table, self._mapped(X), self._mapped(self.prototypes_))

    def _own_distances(self, X: ArrayLike, diagonal: ArrayLike | None) -> Matrix:
        refuse_diagonal(diagonal)
        return self._distances(self._read(X))

    def _between_prototypes(self) -> Matrix:
        return self._distances(self.prototypes_)
