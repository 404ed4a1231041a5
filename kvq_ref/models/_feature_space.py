"""How a model starts and trains prototypes that are combinations of mapped points."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import LinAlgWarning
from sklearn.base import is_classifier
from sklearn.utils import Tags, check_random_state

from kvq_ref._prototypes import Expansion, by_unit, one_hot, prototypes_of
from kvq_ref._util.scales import ROUNDING, distances_from, gram_spread, inliers
from kvq_ref._util.types import Indices, Matrix
from kvq_ref._util.validation import (
    check_gram,
    check_positive,
    is_indefinite,
    largest_entry,
    read_input,
    require_kernel,
)
from kvq_ref.kernels import Gaussian, Kernel, feature_kernel
from kvq_ref.models._base import Model
from kvq_ref.models._learning import RUNAWAY, learn
from kvq_ref.models._parameters import checked, not_negative, one_of, parameters
from kvq_ref.models._reading import read_start, read_units
from kvq_ref.models._values import Data, Scales, Schedule, State
from kvq_ref.spaces import FeatureSpace
from kvq_ref.training import DivergenceError


@parameters
class FeatureSpaceModel(Model):
    """Prototypes are combinations of mapped training points.

    Parameters
    ----------
    kernel : Kernel, "precomputed", str or callable
        With ``"precomputed"``, `fit` takes the square matrix of **similarities** of the training
        points, and the other methods the test × train block. Distances need a
        :class:`~kvq_ref.DistanceConversion` in front. ``"rbf"`` is ``Gaussian()``; scikit-learn's
        other names, and a function of two matrices or of two vectors, work too.
    convex : bool
        Keep the coefficients non-negative and their sum 1.
    l1 : float
        The weight of sparse training, without unit: a step shrinks each coefficient by `l1` / n
        times the annealed `learning_rate`. :func:`kvq_ref.sparse.sparse_training` finds it.
    min_weight : float
        After training, drop each coefficient below this share of its prototype's largest.
    start : array of shape (m, n), optional
        The first coefficients, a classifier's in the order of `classes_`. By default a classifier
        takes random convex weights on each class, and the others take random points.

    Attributes
    ----------
    coef_ : ndarray of shape (m, n)
        Each prototype's coefficients γ on the training points.
    """

    kernel: Kernel | str | Callable[..., Any] = Gaussian()
    convex: bool = one_of(False, True)
    l1: float = not_negative(0.0)
    min_weight: float = checked(0.0, partial(check_positive, or_zero=True, at_most=1))

    _prototype_type = Expansion

    def transform(self, X: ArrayLike, diagonal: ArrayLike | None = None) -> Matrix:
        """Return the squared distance of each point to each prototype.

        With ``kernel="precomputed"``, `diagonal` gives each point's k(x, x), which a test × train
        block lacks. After a correction, :meth:`kvq_ref.SpectrumCorrection.diagonal` computes it.
        """
        prototypes = prototypes_of(self)
        distances = prototypes.distances(read_input(self, X), diagonal)
        return distances if is_classifier(self) else by_unit(distances, prototypes.units)

    @property
    def approximations_(self) -> tuple[Any, ...]:
        """After :func:`~kvq_ref.sparsify`, the approximation behind each row of `coef_`."""
        stored: Any = vars(self).get("_prototypes")
        if not (stored and stored.approximations and prototypes_of(self) is stored):
            raise AttributeError("Only a model as sparsify returned it has approximations_.")
        return self._prototypes.approximations

    def __sklearn_clone__(self) -> Any:
        # Fitting the plain clone of a sparsified model would silently give a dense one.
        twin = Model.__sklearn_clone__(self)
        for wrap in getattr(vars(self).get("_prototypes"), "wrappers", ()):
            twin = wrap(twin)
        return twin

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = _is_precomputed(self.kernel)
        return tags


def start_expansion(
    model: FeatureSpaceModel, data: Data, counts: Any, *, may_be_indefinite: bool = False
) -> State[Expansion]:
    """Build the Gram matrix, take the scales from it, and draw the first coefficients."""
    X, units, random = data.X, read_units(data, counts), check_random_state(model.random_state)
    kernel = None if _is_precomputed(model.kernel) else feature_kernel(model.kernel, X[data.kept])
    gram = check_gram("The kernel's matrix", X if kernel is None else kernel(X))
    gram = gram + gram.T  # our own copy, without the rounding's asymmetry
    gram /= 2
    if not may_be_indefinite:
        require_kernel(gram, type(model).__name__)
    scales = _scales(gram, data.kept)

    if model.start is not None:
        coef = read_start(model.start, (len(units), len(X)))
    elif data.classes is None:
        coef = one_hot(data.draw(len(units), random, distinct=model.solver == "batch"), len(X))
    else:
        coef = _convex_weights(data, units, gram, scales.noise, random)
    points = None if kernel is None else X.copy()
    prototypes = Expansion(gram, coef, units, kernel, points, data.targets)
    return State(prototypes, scales, random)


def train_expansion(
    model: FeatureSpaceModel, data: Data, start: State[Expansion], schedule: Schedule
) -> State[Expansion]:
    """Train in a `FeatureSpace`."""
    first, noise = start.prototypes, start.scales.noise
    if model.l1 and model.solver == "batch":
        raise ValueError('l1 shrinks each online step. Set solver="sgd", or sparsify afterwards.')
    # In the first epoch, εC = learning_rate × l1 / n.
    l1 = model.l1 / len(data.X) * model.learning_rate / schedule.rates(model)[0]
    space = FeatureSpace(first.gram, first.coef, convex=model.convex, l1=l1)
    diameter = _diameter(first)

    def prototypes_in_space() -> Expansion:
        # With an indefinite matrix, prototypes can also run towards ever more negative distances.
        d = space.all_distances()
        if d.min() < -2 * diameter - noise or d.max() > RUNAWAY**2 * diameter + noise:
            raise DivergenceError
        return replace(first, coef=space.pruned(model.min_weight))

    try:
        return learn(model, data, start, schedule, space, prototypes_in_space)
    except DivergenceError as error:
        if not is_indefinite(first.gram):
            raise
        raise DivergenceError(
            f"{error} This matrix is indefinite, though, so distances can fall without bound at "
            'any rate. Put SpectrumCorrection("clip") or ("flip") in front, or set convex=True.'
        ) from None


def _is_precomputed(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


def _scales(gram: Matrix, points: Indices) -> Scales:
    """Take the scales from some of the points, and warn if rounding has swamped them."""
    typical, size = gram_spread(gram, points), np.median(np.abs(gram.diagonal()[points]))
    if 0 < distances_from(points[0], gram).max() < 1000 * ROUNDING * size:
        warnings.warn(
            "The similarities are so large beside their differences that rounding swamps the "
            "distances. Centre the data before the kernel sees it, or narrow the bandwidth.",
            LinAlgWarning,
            stacklevel=4,
        )
    return Scales(typical, ROUNDING * (typical + size), extent=typical, stiffness=1.0)


def _convex_weights(
    data: Data, units: Indices, gram: Matrix, noise: float, random: np.random.RandomState
) -> Matrix:
    """Draw random convex weights for each prototype, on its class but for far outliers."""
    coef = np.zeros((len(units), len(gram)))
    for label in np.unique(units):
        rows, members = units == label, data.members(label)
        mean = np.bincount(members, minlength=len(gram)) / len(members)
        middle = members[(gram.diagonal() - 2 * (gram @ mean))[members].argmin()]  # nearest to it
        d = distances_from(middle, gram)[members]
        members = members[inliers(np.sqrt(d * (d > noise)))]
        coef[np.ix_(rows, members)] = random.dirichlet(np.ones(len(members)), size=rows.sum())
    if data.weights is not None:
        coef *= data.weights / (coef @ data.weights)[:, None]
    return coef


def _diameter(start: Expansion) -> float:
    """Return the largest squared distance, in size, from a point to a point, a start or 0."""
    to_points = (distances_from(point, start.gram) for point in range(len(start.gram)))
    others = start.training_distances(), start.gram.diagonal()
    return max(map(largest_entry, chain(to_points, others)))
