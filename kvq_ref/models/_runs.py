"""One run of training in either space: its data, its first prototypes, and the data's scales.

Whatever departs from a paper acts only if ``model.safeguards`` is set, and then leaves a `note`.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self, cast

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import RidgeCV
from sklearn.utils import check_random_state, get_tags

from kvq_ref import spaces
from kvq_ref._gram import check_gram, require_kernel
from kvq_ref._prototypes import Expansion, Vectors, one_hot, own_prototypes, prototypes_of
from kvq_ref._util import check
from kvq_ref._util.arrays import Array, Indices, Mask, Matrix, Vector, largest_entry
from kvq_ref._util.names import some
from kvq_ref.kernels import CentredLinear, Everywhere, Kernel, Linear, RadialKernel, feature_kernel
from kvq_ref.kernels.scales import OUTLYING_RADIUS, ROUNDING, gram_spread, spread
from kvq_ref.training import DivergenceError

#: A prototype that is this many times farther out than any data point has diverged.
_RUNAWAY = 1e3

#: A classifier multiplies an inferred bandwidth by this, so that even the far points of a class
#: pull its prototype. With a learned Ω it does not, since Ω brings those points nearer.
_WIDER = 3

#: An axis is shrunk if its sum of squares is about this many times that of the noise, or more.
_ABOVE_NOISE = 100


@dataclass(frozen=True)
class Data:
    """The checked input of a fit."""

    X: Matrix
    #: Each point's weight, or None if they all count alike.
    weights: Vector | None
    #: For a classifier, the index of each point's class; -1 if that class has no weight at all.
    targets: Any = None
    #: Whether this is one batch of `partial_fit`, and so only a part of the data.
    is_partial: bool = False

    @cached_property
    def kept(self) -> Indices:
        """The points that have a weight. The others play no part in training."""
        return np.arange(len(self.X)) if self.weights is None else np.flatnonzero(self.weights)

    @cached_property
    def shares(self) -> Vector:
        """Each point's share of the whole weight."""
        weights = np.ones(len(self.X)) if self.weights is None else self.weights
        return weights / weights.sum()

    @cached_property
    def classes(self) -> Indices:
        """The classes in the order of their first points, so that their names change no draw."""
        return np.array(list(dict.fromkeys(self.targets[self.kept].tolist())))

    def members(self, label: int) -> Indices:
        """Return the kept points of one class."""
        return self.kept[self.targets[self.kept] == label]

    def distinct(self, points: Indices, at_most: int) -> Indices:
        """Return the first of `points` that repeat no earlier one."""
        found: dict[bytes, int] = {}
        for point in points:
            found.setdefault((self.X[point] + 0.0).tobytes(), point)  # + 0.0 turns -0.0 into 0.0
            if len(found) == at_most:
                break
        return np.array(list(found.values()))


class Run:
    """What training needs to know besides the rule.

    Each space has a subclass with two methods. `space` returns the space to train in.
    `prototypes_in` copies the prototypes out of it, or raises `DivergenceError` if they ran away.
    """

    data: Data
    random: np.random.RandomState
    #: The prototypes at the start: `Vectors` or an `Expansion`.
    first: Any
    #: Half the median squared distance d of two points.
    spread: float
    #: A d below this is only rounding error.
    noise: float
    #: The factor c in d ≈ c ‖v - w‖², or its largest value on the data.
    stiffness = 1.0
    #: How many times shorter the first Ω makes a prototype's step.
    damping = 1
    #: The size of a user's cost, as a multiple of GLVQ's.
    cost_unit = 1.0
    #: The ε that ``learning_rate=1`` stands for, if the rule measures it. `partial_fit` reuses it.
    full_step: float | None = None
    space: Callable[..., Any]
    prototypes_in: Callable[..., Any]

    @property
    def own(self) -> Mask:
        """A row for each point, which marks the prototypes of its class."""
        return own_prototypes(self.first.owners)[self.data.targets]

    def _drawn_points(self, model: Any, count: int) -> Indices:
        """Draw a quantiser's start. In batch training, equal prototypes might never part."""
        points = self.random.permutation(self.data.kept)
        points = self.data.distinct(points, count) if model.solver == "batch" else points
        return np.resize(points, count)


class DataSpaceRun(Run):
    """A run whose prototypes are vectors."""

    def __init__(self, model: Any, data: Data, owners: Indices) -> None:
        if not isinstance(model.kernel, Kernel):
            raise ValueError(
                "kernel must be an object from kvq_ref.kernels, such as Gaussian() (a precomputed "
                f"matrix is for the Kernel* models), not {model.kernel!r}."
            )
        spaces.check_learnable(model.kernel, model.metric is not None, model.learn_bandwidth)
        model.kernel.check_domain(X := data.X)
        self.data, self.random = data, check_random_state(model.random_state)
        #: Training sees each x as ``axes @ x``. None stands for the identity.
        self.axes = _levelling(model, data)
        #: The classes that no batch has shown yet. Their prototypes wait on the first point.
        self.unseen = owners[:0]
        if model.start is not None:
            W = _read_start(model.start, (len(owners), X.shape[1]))
        elif data.targets is None:
            W = X[self._drawn_points(model, len(owners))]
        else:
            self.unseen = np.unique(owners)
            W = self._with_classes_started(model, X[np.zeros_like(owners)], owners)

        omega: Any = _first_omega(model, data, self.axes)
        #: Ω starts at I / √features, which makes its gradient this many times longer.
        self.metric_gain = np.sqrt(X.shape[1])
        if self.axes is not None:
            self.axes *= np.linalg.norm(self._levelled_map(omega))  # a trace of 1 there too
            # The shrunk axes are few, so steps along them add up, and might overshoot.
            centred = X[data.kept] - X[data.kept].mean(axis=0)
            gain = np.linalg.norm(centred @ self.axes.T, 2) / np.linalg.norm(centred @ omega.T)
            self.metric_gain = max(self.metric_gain, 2 * gain**2)
        elif omega is not None:
            self.damping = len(omega)
        seen = spaces.mapped(X[data.kept], omega)
        kernel = model.kernel.for_data(seen)
        inferred = isinstance(model.kernel, RadialKernel) and model.kernel.bandwidth is None
        if inferred and data.targets is not None and omega is None:
            kernel.bandwidth *= _WIDER
        self.first = Vectors(kernel, W, omega, owners, X.copy())
        self.spread, self.stiffness = spread(seen, kernel.squared_distance), kernel.stiffness(seen)
        self.noise = ROUNDING * self.spread
        #: The two corners of a box around the start and all points so far.
        self.box = _box(X, W)

    def resumed(self, model: Any, data: Data) -> Self:
        """Return the run that takes the model's training up again, on a new batch."""
        run, now = copy(self), cast(Vectors, prototypes_of(model))
        run.data, run.box = data, _box(data.X, self.box)
        W = run._with_classes_started(model, now.W, now.owners) if self.unseen.size else now.W
        run.first = replace(now, W=W, points=data.X.copy())
        return run

    def _with_classes_started(self, model: Any, W: Matrix, owners: Indices) -> Matrix:
        """Put the prototypes of each class that appears for the first time on its centres."""
        W, data = W.copy(), self.data
        for label in [label for label in data.classes if label in self.unseen]:
            members, rows = _inliers(model, data, label), owners == label
            weights = None if data.weights is None else data.weights[members]
            points = spaces.mapped(data.X[members], self.axes)
            W[rows] = self._unlevelled(_centres(points, weights, rows.sum(), self.random))
            self.unseen, self.full_step = self.unseen[self.unseen != label], None
        return W

    def space(self, model: Any, full_step: Any) -> spaces.DataSpace:
        X, first, axes = self.data.X, self.first, self.axes
        if first.omega is None and not model.learn_bandwidth and model.solver != "lbfgs":
            space = spaces.DataSpace(X, first.W, first.kernel)
        else:
            # ε grows with the data's scale, and falls with the cost's. Ω and the log of the
            # bandwidth need steps that do neither.
            relative = model.metric_rate / (full_step * self.cost_unit)
            space = spaces.AdaptiveSpace(
                spaces.mapped(X, axes),
                spaces.mapped(first.W, axes),
                first.kernel,
                omega=self._levelled_map(first.omega),
                metric_rate=relative / self.metric_gain,
                bandwidth_rate=relative * model.learn_bandwidth,
            )
            space.units = 1.0 if axes is None else np.linalg.norm(axes, axis=1)
        space.safeguards = model.safeguards
        return space

    def prototypes_in(self, space: spaces.DataSpace) -> Vectors:
        W, centre = self._unlevelled(space.prototypes.copy()), self.box.mean(axis=0)
        radius = np.ptp(self.box, axis=0).max() + ROUNDING * np.abs(centre).max()
        near = np.abs(W - centre).max() <= _RUNAWAY * radius
        if not (near and space.kernel.domain.contains(W).all()):
            raise DivergenceError
        omega: Any = getattr(space, "omega", None)
        omega = omega if self.axes is None else omega @ self.axes
        return replace(self.first, kernel=copy(space.kernel), W=W, omega=omega)

    def _levelled_map(self, omega: Any) -> Any:
        """Return the Ω that does to ``mapped(x, axes)`` what `omega` does to x."""
        return omega if self.axes is None else omega @ self.axes.T / np.vecdot(self.axes, self.axes)

    def _unlevelled(self, W: Matrix) -> Matrix:
        """Undo ``mapped(W, axes)``. The rows of `axes` are orthogonal."""
        return W if self.axes is None else W / np.vecdot(self.axes, self.axes) @ self.axes


class FeatureSpaceRun(Run):
    """A run whose prototypes are combinations of mapped training points."""

    def __init__(self, model: Any, data: Data, owners: Indices) -> None:
        if model.l1 and model.solver == "batch":
            raise ValueError(
                'l1 shrinks each online step. Set solver="sgd", or sparsify afterwards.'
            )
        self.data, self.random = data, check_random_state(model.random_state)
        self.min_weight, X = model.min_weight, data.X
        kernel, gram = _kernel_and_gram(model, data)
        self.spread, size = gram_spread(gram, data.kept), np.median(abs(gram.diagonal()[data.kept]))
        self.noise = ROUNDING * (self.spread + size)
        points, coef = None if kernel is None else X.copy(), np.zeros((len(owners), len(X)))
        self.first = Expansion(gram, coef, owners, kernel, points, data.targets)
        is_flat = largest_entry(self.first.distances_to(data.kept[:1])) < 1000 * ROUNDING * size
        if is_flat and len(data.distinct(data.kept, at_most=2)) > 1:
            raise ValueError(
                "The similarities are so large beside their differences that rounding swamps the "
                "distances. Centre the data before the kernel sees it, or narrow the bandwidth."
            )

        if model.start is not None:
            coef = _read_start(model.start, (len(owners), len(X)))
        elif data.targets is None:
            coef = one_hot(self._drawn_points(model, len(owners)), len(X))
        else:
            coef = self._convex_weights(model, owners, gram)
        self.first = replace(self.first, coef=coef)
        #: The largest |d| from a data point to another, to a first prototype or to the origin.
        self.diameter = _diameter(self.first)

    def _convex_weights(self, model: Any, owners: Indices, gram: Matrix) -> Matrix:
        """Draw for each prototype random convex weights on the points of its class."""
        coef, weights = np.zeros((len(owners), len(gram))), self.data.weights
        for label in self.data.classes:
            rows, members = owners == label, self.data.members(label)
            mean = np.bincount(members, minlength=len(gram)) / len(members)
            nearest_to_mean = members[(gram.diagonal() - 2 * (gram @ mean))[members].argmin()]
            d = abs(self.first.distances_to(nearest_to_mean[None])[members, 0])
            members = _without_outliers(model, members, np.sqrt(d * (d > self.noise)))
            coef[np.ix_(rows, members)] = self.random.dirichlet(np.ones(len(members)), rows.sum())
        return coef if weights is None else coef * weights / (coef @ weights)[:, None]

    def space(self, model: Any, full_step: Any) -> spaces.FeatureSpace:
        first = self.first
        C = model.l1 / len(first.gram) / np.ravel(full_step)[0]  # so εC = learning_rate × l1 / n
        space = spaces.FeatureSpace(first.gram, first.coef, convex=model.convex, l1=C)
        space.safeguards = model.safeguards
        return space

    def prototypes_in(self, space: spaces.FeatureSpace) -> Expansion:
        d = space.all_distances()  # with an indefinite matrix, d can also diverge towards -∞
        low, high = -2 * self.diameter - self.noise, _RUNAWAY**2 * self.diameter + self.noise
        if d.min() < low or d.max() > high:
            raise DivergenceError
        return replace(self.first, coef=space.pruned(self.min_weight))


def note(model: Any, departure: str, rows: Any = ()) -> None:
    """Add a sentence to the model's `departures_`, once, with the first `rows` that it concerns."""
    if not any(told.startswith(departure) for told in model.departures_):
        which = f" (row{'s' * (len(rows) > 1)} {some(rows.tolist())})" if len(rows) else ""
        model.departures_ = [*model.departures_, f"{departure}{which}."]


def read_weights(sample_weight: Any, n: int) -> Vector | None:
    """Read a weight for each of n points, scaled so that the largest is 1."""
    if sample_weight is None:
        return None
    weights = check.finite("sample_weight", np.asarray(sample_weight))
    if weights.shape not in ((), (n,)) or weights.min() < 0 or not weights.any():
        raise ValueError(
            f"sample_weight must hold a weight for each of the {n} points, none negative and not "
            f"all zero, but it is {weights} of the shape {weights.shape}."
        )
    return np.broadcast_to(weights / weights.max(), n)


def _read_start(start: Any, shape: tuple[int, int]) -> Matrix:
    holds = f"a row for each prototype, in the shape {shape}"
    return check.finite("start", check.shaped("start", start, shape, holds))


def _without_outliers(model: Any, members: Indices, radii: Vector) -> Indices:
    """Return a class's `members` without outliers. `radii` are their distances to its centre."""
    far = radii > (OUTLYING_RADIUS * np.median(radii) or np.inf)
    if not (model.safeguards and far.any()):
        return members
    note(model, "The start ignored points that lie far from their class")
    return members[~far]


def _inliers(model: Any, data: Data, label: int) -> Indices:
    """Return the points of a class of vectors, without outliers."""
    points = data.X[members := data.members(label)]
    radii = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return _without_outliers(model, members, radii)


def _centres(points: Matrix, weights: Any, count: int, random: np.random.RandomState) -> Matrix:
    """Return the k-means centres of the points of one class."""
    if count == 1:
        centres = np.average(points, axis=0, weights=weights, keepdims=True)
    elif len(different := np.unique(points, axis=0)) <= count:
        centres = different[np.arange(count) % len(different)]
    else:
        centres = KMeans(count, random_state=random).fit(points, None, weights).cluster_centers_
    return centres.clip(points.min(axis=0), points.max(axis=0))  # a mean may round out of range


def _levelling(model: Any, data: Data) -> Matrix | None:
    r"""Return the axes along which a matrix Ω should learn, or None if the data's own will do.

    Spectra, say, are a large common baseline and a small peak that tells the classes apart. Steps
    on Ω never get past the baseline, so each principal axis :math:`u` is shrunk:

    .. math:: u \big/ \sqrt{\lambda + 100 \rho}

    where :math:`\lambda` is the sum of squares along it, within the classes. :math:`\rho` is the
    penalty with which ridge regression best predicts the labels, so axes below it hold only noise.
    """
    is_free = isinstance(model.kernel.domain, Everywhere)
    if not (model.safeguards and model.metric == "matrix" and is_free and len(data.kept) > 2):
        return None
    classes = [data.X[_inliers(model, data, c)] for c in data.classes]
    within = np.vstack([points - points.mean(axis=0) for points in classes])
    # A few rows of Ω never leave the span of the points. With many genes, that is far smaller.
    stays = model.rank and model.rank < len(data.X) and model.start is None and not data.is_partial
    span = np.linalg.qr(data.X.T).Q if stays else np.eye(within.shape[1])
    squares, U = np.linalg.eigh((within @ span).T @ (within @ span))
    if squares[-1] <= 0:
        return None
    labels = np.eye(len(classes)).repeat([len(points) for points in classes], axis=0)
    ridge = RidgeCV(np.logspace(-12, 0, 25)).fit(np.vstack(classes) / np.sqrt(squares[-1]), labels)
    sizes = squares.clip(min=0) / squares[-1] + _ABOVE_NOISE * ridge.alpha_
    if sizes[-1] <= 2 * sizes[0]:
        return None
    note(model, "The metric was learned with the data's largest principal axes shrunk")
    return (span @ U).T / np.sqrt(sizes * np.mean(1 / sizes))[:, None]


def _first_omega(model: Any, data: Data, axes: Matrix | None) -> Array | None:
    """Return the identity or, for a limited rank, the leading principal directions.

    Both are taken along `axes`, and expressed in the data's own coordinates. Those axes are all
    about equally long, so the classes are first drawn apart, which puts their differences first.
    """
    X, features = data.X, data.X.shape[1]
    if model.rank is not None and model.metric != "matrix":
        raise ValueError('rank limits a learned matrix: set metric="matrix", or leave it out.')
    if model.metric is None:
        return None
    if model.rank is None:
        omega = np.ones(features) if model.metric == "relevance" else np.eye(features)
    elif model.rank <= features:
        X = X[data.kept]
        if axes is not None:
            for own in data.targets[data.kept] == data.classes[:, None]:
                X[own] += 10 * X[own].mean(axis=0)
        centred = spaces.mapped(X - X.mean(axis=0), axes)
        omega = np.linalg.svd(centred, full_matrices=model.rank > len(X)).Vh[: model.rank]
    else:
        raise ValueError(f"rank must be at most the number of features, n_features={features}.")
    return spaces.with_trace_1(omega if axes is None else omega @ axes)


def _box(*points: Matrix) -> Matrix:
    """Return the two corners of the smallest box around some rows."""
    rows = np.vstack(points)
    return np.array([rows.min(axis=0), rows.max(axis=0)])


def _kernel_and_gram(model: Any, data: Data) -> tuple[Kernel | None, Matrix]:
    """Return the fitted kernel, or None if X is its matrix, and our own copy of that matrix."""
    X, is_precomputed = data.X, get_tags(model).input_tags.pairwise
    kernel = None if is_precomputed else feature_kernel(model.kernel, X[data.kept])
    if isinstance(kernel, CentredLinear):
        if model.safeguards:
            note(model, "The linear kernel's origin was moved to the data, to save digits")
        else:
            kernel = Linear()
    gram = check_gram("The kernel's matrix", X if kernel is None else kernel(X))
    gram = gram + gram.T  # without the rounding's asymmetry
    gram /= 2
    if not (model._takes_indefinite or (kernel is not None and kernel.universal)):
        require_kernel(gram, type(model).__name__)
    return kernel, gram


def _diameter(first: Expansion) -> float:
    blocks = np.array_split(np.arange(len(first.gram)), len(first.gram) // 64 + 1)  # saves memory
    others = first.training_distances(), first.gram.diagonal()
    return max(map(largest_entry, chain(map(first.distances_to, blocks), others)))
