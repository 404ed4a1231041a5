"""How a model starts and trains prototypes that are vectors."""

from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from kvq_ref._prototypes import Vectors, prototypes_of
from kvq_ref._util.scales import ROUNDING, spread
from kvq_ref._util.types import Array, Matrix
from kvq_ref._util.validation import read_input
from kvq_ref.kernels import Everywhere, Kernel, Linear, RadialKernel
from kvq_ref.models._base import Model, restored_on_error
from kvq_ref.models._fitting.diagnosis import RUNAWAY
from kvq_ref.models._fitting.parameters import checked, parameters
from kvq_ref.models._fitting.reading import read_data, read_start
from kvq_ref.models._fitting.safeguards import without_outliers
from kvq_ref.models._fitting.values import Data, Scales, Schedule, Start
from kvq_ref.spaces import DataSpace, mapped
from kvq_ref.training import DivergenceError

#: A classifier multiplies an inferred bandwidth by this, so that even the far points of a class
#: pull its prototype. With a learned Ω it does not, since Ω brings those points nearer.
_WIDER = 3


def _check_kernel(name: str, kernel: Any) -> None:
    if not isinstance(kernel, Kernel):
        raise ValueError(
            f"{name} must be an object from kvq_ref.kernels, such as Gaussian() (a precomputed "
            f"matrix is for the Kernel* models), not {kernel!r}."
        )


@parameters
class DataSpaceModel(Model):
    """Prototypes are vectors, under a kernel metric.

    Parameters
    ----------
    kernel : Kernel
        Gives the metric. The default, ``Linear()``, is the textbook model.
    start : array of shape (m, features), optional
        The first prototypes, a classifier's in the order of `classes_`. By default a classifier
        takes each class's k-means centres, and the others take random points.

    Attributes
    ----------
    prototypes_ : ndarray of shape (m, features)
        The prototypes.
    """

    kernel: Kernel = checked(Linear(), _check_kernel)

    def transform(self, X: ArrayLike) -> Matrix:
        """Return the squared distance of each point to each prototype."""
        return prototypes_of(self).distances(read_input(self, X))

    @available_if(lambda model: model.solver == "sgd")
    def partial_fit(
        self, X: ArrayLike, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Train the next epoch on a batch. If the first lacks some `classes`, name them all."""
        resume = hasattr(self, "prototypes_")
        with restored_on_error(self):
            data = read_data(self, X, y, sample_weight, classes, resume)
            self._train(self._resume(data) if resume else self._start(data), partial=True)
        return self

    def _start(self, data: Data) -> Start:
        X, owners, omega = data.X, self._owners(data), self._first_omega(data.X)
        random, unseen = check_random_state(self.random_state), cast(Any, ())
        self.kernel.check_domain(X)
        if self.start is not None:
            W = read_start(self.start, (len(owners), X.shape[1]))
        elif data.classes is None:
            W = X[data.draw(len(owners), random, distinct=self.solver == "batch")]
        else:  # in partial_fit, a class with no point yet has X[0] as a placeholder prototype
            W, unseen = self._start_classes(X[np.zeros_like(owners)], owners, owners, data, random)

        seen = mapped(X[data.kept], omega)
        kernel = self.kernel.for_data(seen)
        inferred = isinstance(self.kernel, RadialKernel) and self.kernel.bandwidth is None
        if inferred and data.classes is not None and omega is None:
            kernel.bandwidth *= _WIDER
        typical = spread(seen, kernel.squared_distance)
        euclidean = type(kernel) is Linear and omega is None
        extent = typical if euclidean else kernel.extent(X[data.kept])
        scales = Scales(typical, ROUNDING * typical, extent, kernel.stiffness(seen))
        prototypes, box = Vectors(kernel, W, omega, owners, X.copy()), _box(X, W)
        self._for_next_batch = scales, random, box, unseen
        return Start(data, prototypes, scales, random, box)

    def _resume(self, data: Data) -> Start:
        """Take training up where it stopped, on a new batch."""
        old, (scales, random, box, unseen) = (
            cast(Vectors, prototypes_of(self)),
            self._for_next_batch,
        )
        W, unseen = self._start_classes(old.W, old.owners, unseen, data, random)
        prototypes, box = replace(old, W=W, points=data.X.copy()), _box(data.X, box)
        self._for_next_batch = scales, random, box, unseen
        return Start(data, prototypes, scales, random, box)

    def _first_omega(self, X: Matrix) -> Array | None:
        return None

    def _start_classes(
        self, W: Matrix, owners: Any, unseen: Any, data: Data, random: np.random.RandomState
    ) -> tuple[Matrix, Any]:
        """Start the `unseen` classes that occur in `data`. Return W and those still unseen."""
        W = W.copy()
        arriving = [label for label in np.unique(unseen) if data.members(label).size]
        for label in arriving:
            members = data.members(label)
            radii = np.linalg.norm(data.X[members] - np.median(data.X[members], axis=0), axis=1)
            members = without_outliers(self, members, radii)
            weights = None if data.weights is None else data.weights[members]
            W[owners == label] = _centres(data.X[members], weights, sum(owners == label), random)
        return W, np.setdiff1d(unseen, arriving)

    def _space(self, start: Start, schedule: Schedule) -> DataSpace:
        return DataSpace(start.data.X, start.prototypes.W, start.prototypes.kernel)

    def _prototypes_in(self, space: DataSpace, start: Start) -> Vectors:
        W, centre = space.prototypes.copy(), start.limits.mean(axis=0)
        radius = np.ptp(start.limits, axis=0).max() + ROUNDING * np.abs(centre).max()
        near = np.abs(W - centre).max() <= RUNAWAY * radius
        if not (near and self.kernel.domain.contains(W).all()):
            raise DivergenceError
        omega = getattr(space, "omega", None)
        return replace(start.prototypes, kernel=clone(space.kernel), W=W, omega=omega)

    def _other_cures(self, start: Start) -> str:
        if self.safeguards or isinstance(self.kernel.domain, Everywhere):
            return ""
        return " Or set safeguards=True, which keeps them within the kernel's domain."


def _centres(points: Matrix, weights: Any, count: int, random: np.random.RandomState) -> Matrix:
    """Return the k-means centres of the points of one class."""
    if count == 1:
        centres = np.average(points, axis=0, weights=weights, keepdims=True)
    elif len(different := np.unique(points, axis=0)) <= count:
        centres = different[np.arange(count) % len(different)]
    else:
        centres = KMeans(count, random_state=random).fit(points, None, weights).cluster_centers_
    return centres.clip(points.min(axis=0), points.max(axis=0))  # a mean may round out of range


def _box(*points: Matrix) -> Matrix:
    """Return the two corners of the smallest box around some rows."""
    rows = np.vstack(points)
    return np.array([rows.min(axis=0), rows.max(axis=0)])
