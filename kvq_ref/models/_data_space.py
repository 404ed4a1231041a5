"""How a model starts and trains prototypes that are vectors."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.utils import check_random_state

from kvq_ref._prototypes import Vectors, prototypes_of
from kvq_ref._util.scales import ROUNDING, inliers, spread
from kvq_ref._util.types import Array, Indices, Matrix
from kvq_ref._util.validation import read_input
from kvq_ref.kernels import Kernel, Linear, RadialKernel
from kvq_ref.models._base import Model
from kvq_ref.models._learning import RUNAWAY, learn
from kvq_ref.models._parameters import checked, parameters
from kvq_ref.models._reading import read_start, read_units
from kvq_ref.models._values import Data, Scales, Schedule, State
from kvq_ref.spaces import DataSpace, mapped
from kvq_ref.training import DivergenceError

#: One vector must feel the pull of its whole class. So a classifier widens an inferred bandwidth
#: by this factor, unless it learns an Ω, which draws each class together.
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


def trains_online(model: Model) -> bool:
    """Say whether a model offers `partial_fit`."""
    return model.solver == "sgd"


def start_vectors(
    model: DataSpaceModel, data: Data, counts: Any, omega: Array | None = None
) -> State[Vectors]:
    """Place the first prototypes, and take the kernel's bandwidth and the scales from the data."""
    X, units, random = data.X, read_units(data, counts), check_random_state(model.random_state)
    model.kernel.check_domain(X)
    waiting: Any = ()
    if model.start is not None:
        W = read_start(model.start, (len(units), X.shape[1]))
    elif data.classes is None:
        W = X[data.draw(len(units), random, distinct=model.solver == "batch")]
    else:  # a class that the first batch of partial_fit lacks waits on the batch's first point
        W, waiting = _place_classes(X[np.zeros_like(units)], units, units, data, random)

    seen = mapped(X[data.kept], omega)
    kernel = model.kernel.for_data(seen)
    inferred = isinstance(model.kernel, RadialKernel) and model.kernel.bandwidth is None
    if inferred and data.classes is not None and omega is None:
        kernel.bandwidth *= _WIDER
    typical = spread(seen, kernel.squared_distance)
    extent = typical if type(kernel) is Linear and omega is None else kernel.extent(X[data.kept])
    scales = Scales(typical, ROUNDING * typical, extent, kernel.stiffness(seen))
    prototypes = Vectors(kernel, W, omega, units, X.copy())
    return State(prototypes, scales, random, waiting=waiting, box=_box(X, W))


def resume_vectors(model: DataSpaceModel, data: Data) -> State[Vectors]:
    """Take training up where it stopped, on a new batch."""
    old, state = cast(Vectors, prototypes_of(model)), model._state
    W, waiting = _place_classes(old.W, old.units, state.waiting, data, state.random)
    prototypes = replace(old, W=W, points=data.X.copy())
    costs, box = tuple(model.cost_history_), _box(data.X, state.box)
    return replace(state, prototypes=prototypes, costs=costs, waiting=waiting, box=box)


def train_vectors(
    model: DataSpaceModel,
    data: Data,
    start: State[Vectors],
    schedule: Schedule,
    epochs: int | None = None,
    space: DataSpace | None = None,
) -> State[Vectors]:
    """Train in a `DataSpace`, or in the one that is given."""
    first = start.prototypes
    space = space or DataSpace(data.X, first.W, first.kernel)
    centre = start.box.mean(axis=0)
    radius = np.ptp(start.box, axis=0).max() + ROUNDING * np.abs(centre).max()

    def prototypes_in_space() -> Vectors:
        if not np.abs(space.prototypes - centre).max() <= RUNAWAY * radius:
            raise DivergenceError
        omega = getattr(space, "omega", None)
        return replace(first, kernel=clone(space.kernel), W=space.prototypes.copy(), omega=omega)

    return learn(model, data, start, schedule, space, prototypes_in_space, epochs)


def _place_classes(
    W: Matrix, units: Indices, waiting: Any, data: Data, random: np.random.RandomState
) -> tuple[Matrix, Any]:
    """Start the prototypes of each waiting class that has points. Return those that wait on."""
    W = W.copy()
    arriving = [label for label in np.unique(waiting) if data.members(label).size]
    for label in arriving:
        W[units == label] = _centres(data, label, sum(units == label), random)
    return W, np.setdiff1d(waiting, arriving)


def _centres(data: Data, label: int, count: int, random: np.random.RandomState) -> Matrix:
    """Return the k-means centres of a class, without the outliers that would strand them."""
    members = data.members(label)
    middle = np.median(data.X[members], axis=0)
    members = members[inliers(np.linalg.norm(data.X[members] - middle, axis=1))]
    points, weights = data.X[members], None if data.weights is None else data.weights[members]
    if count == 1:
        centres = np.average(points, axis=0, weights=weights, keepdims=True)
    elif len(different := np.unique(points, axis=0)) <= count:
        centres = different[np.arange(count) % len(different)]
    else:
        centres = KMeans(count, random_state=random).fit(points, None, weights).cluster_centers_
    return centres.clip(points.min(axis=0), points.max(axis=0))  # rounding may leave the domain


def _box(*points: Matrix) -> Matrix:
    """Return the two corners of the smallest box around some rows."""
    rows = np.vstack(points)
    return np.array([rows.min(axis=0), rows.max(axis=0)])
