"""How a model starts and trains prototypes that are combinations of mapped points."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils import Tags, check_random_state

from kvq_ref._prototypes import Expansion, by_unit, one_hot, prototypes_of
from kvq_ref._scales import ROUNDING, gram_spread
from kvq_ref._types import Indices, Matrix
from kvq_ref._validation import check_gram, is_indefinite, largest_entry, read_input, require_kernel
from kvq_ref.kernels import Gaussian, Kernel
from kvq_ref.models._base import Model
from kvq_ref.models._fitting import Data, Scales, Schedule, State
from kvq_ref.models._input import read_start, read_units
from kvq_ref.models._learning import RUNAWAY, learn
from kvq_ref.models._parameters import one_of, parameters, positive
from kvq_ref.spaces import FeatureSpace, feature_distances
from kvq_ref.training import DivergenceError


@parameters
class FeatureSpaceModel(Model):
    """Prototypes are combinations of mapped training points.

    Parameters
    ----------
    kernel : Kernel or "precomputed"
        With ``"precomputed"``, `fit` takes the square matrix of **similarities** of the training
        points, and the other methods the test × train block. Distances need a
        :class:`~kvq_ref.DistanceConversion` in front.
    convex : bool
        Keep the coefficients non-negative and their sum 1.
    l1 : float
        The weight of sparse training, without unit: a step shrinks each coefficient by `l1` / n
        times the annealed `learning_rate`. :func:`kvq_ref.sparse.sparse_training` finds it.
    start : array of shape (m, n), optional
        The first coefficients, a classifier's in the order of `classes_`. By default a classifier
        takes random convex weights on each class, and the others take random points.

    Attributes
    ----------
    coef_ : ndarray of shape (m, n)
        Each prototype's coefficients γ on the training points.
    """

    kernel: Kernel | str = Gaussian()
    convex: bool = one_of(False, True)
    l1: float = positive(0.0)

    _prototype_type = Expansion

    def transform(self, X: ArrayLike, diagonal: ArrayLike | None = None) -> Matrix:
        """Return the squared distance of each point to each prototype.

        With ``kernel="precomputed"``, `diagonal` gives each point's k(x, x), which a test × train
        block lacks. After a correction, :meth:`kvq_ref.SpectrumCorrection.diagonal` computes it.
        """
        prototypes = prototypes_of(self)
        distances = prototypes.distances(read_input(self, X), diagonal)
        return distances if is_classifier(self) else by_unit(distances, prototypes.units)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = _is_precomputed(self.kernel)
        return tags


def start_expansion(
    model: FeatureSpaceModel, data: Data, counts: Any, *, may_be_indefinite: bool = False
) -> State[Expansion]:
    """Build the Gram matrix, take the scales from it, and draw the first coefficients."""
    X, units, random = data.X, read_units(data, counts), check_random_state(model.random_state)
    kernel = _kernel_for(model.kernel, X)
    gram = check_gram("The precomputed matrix", X) if kernel is None else kernel(X)
    if not may_be_indefinite:
        require_kernel(gram, type(model).__name__)
    typical = gram_spread(gram)
    noise = ROUNDING * (typical + np.median(np.abs(gram.diagonal())))
    gram = gram + gram.T  # our own copy, with the rounding's asymmetry gone
    gram /= 2

    if model.start is not None:
        coef = read_start(model.start, (len(units), len(X)))
    elif data.classes is None:
        coef = one_hot(np.resize(random.permutation(len(X)), len(units)), len(X))
    else:
        coef = _convex_weights(units, data, random)
    points = None if kernel is None else X.copy()
    prototypes = Expansion(gram, coef, units, kernel, points, data.targets)
    return State(prototypes, Scales(typical, noise, extent=typical, stiffness=1.0), random)


def train_expansion(
    model: FeatureSpaceModel, data: Data, start: State[Expansion], schedule: Schedule
) -> State[Expansion]:
    """Train in a `FeatureSpace`."""
    first, noise = start.prototypes, start.scales.noise
    # In the first epoch, εC = learning_rate × l1 / n.
    l1 = model.l1 / len(data.X) * model.learning_rate / schedule.rates(model)[0]
    space = FeatureSpace(first.gram, first.coef, convex=model.convex, l1=l1)
    diameter = _diameter(first)

    def prototypes_in_space() -> Expansion:
        # With an indefinite matrix, prototypes can also run towards ever more negative distances.
        d = space.all_distances()
        if d.min() < -2 * diameter - noise or d.max() > RUNAWAY**2 * diameter + noise:
            raise DivergenceError
        return replace(first, coef=space.coef)

    try:
        return learn(model, data, start, schedule, space, prototypes_in_space)
    except DivergenceError as error:
        if not is_indefinite(first.gram):
            raise
        raise DivergenceError(
            f"{error} But the likelier cause is that the matrix is indefinite, so distances can "
            'fall without bound. Put SpectrumCorrection("clip") or ("flip") in front, or set '
            "convex=True."
        ) from None


def _is_precomputed(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


def _kernel_for(kernel: Any, X: Matrix) -> Kernel | None:
    """Return the kernel with what it infers from the data, or None for a precomputed matrix."""
    if _is_precomputed(kernel):
        return None
    if not isinstance(kernel, Kernel):
        raise ValueError(
            'kernel must be an object from kvq_ref.kernels, such as Gaussian() or "precomputed", '
            f"not {kernel!r}."
        )
    kernel.check_domain(X)
    return kernel.for_data(X)


def _convex_weights(units: Indices, data: Data, random: np.random.RandomState) -> Matrix:
    """Draw random convex weights for each prototype, on the points of its class."""
    coef = np.zeros((len(units), len(data.X)))
    for label in np.unique(units):
        rows, members = units == label, data.targets == label
        coef[np.ix_(rows, members)] = random.dirichlet(np.ones(members.sum()), size=rows.sum())
    return coef


def _diameter(start: Expansion) -> float:
    """Return the largest squared distance, in size, from a point to a point, a start or 0."""
    norms = start.gram.diagonal()
    to_points = (feature_distances(norms[i], row, norms) for i, row in enumerate(start.gram))
    return max(map(largest_entry, chain(to_points, [start.training_ranking(), norms])))
