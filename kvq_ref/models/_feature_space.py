"""How a model starts and trains prototypes that are combinations of mapped points."""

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

from kvq_ref._prototypes import Expansion, by_owner, one_hot, prototypes_of
from kvq_ref._util.scales import ROUNDING, distances_from, gram_spread
from kvq_ref._util.types import Indices, Matrix
from kvq_ref._util.validation import (
    check_gram,
    check_positive,
    is_indefinite,
    largest_entry,
    read_input,
    require_kernel,
    warn,
)
from kvq_ref.kernels import CentredLinear, Gaussian, Kernel, Linear, feature_kernel
from kvq_ref.models._base import Model
from kvq_ref.models._fitting.diagnosis import RUNAWAY
from kvq_ref.models._fitting.parameters import checked, not_negative, one_of, parameters
from kvq_ref.models._fitting.reading import read_diagonal, read_start
from kvq_ref.models._fitting.safeguards import applies, without_outliers
from kvq_ref.models._fitting.values import Data, Scales, Schedule, Start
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
        The weight of sparse training: the step for one point shrinks each coefficient by `l1` / n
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
    _takes_indefinite = False

    def transform(self, X: ArrayLike, diagonal: ArrayLike | None = None) -> Matrix:
        """Return the squared distance of each point to each prototype.

        With ``kernel="precomputed"``, `diagonal` gives each point's k(x, x), which a test × train
        block lacks. A pipeline of distances supplies it by itself. For similarities,
        :meth:`kvq_ref.SpectrumCorrection.diagonal` adapts it to a correction.
        """
        prototypes = prototypes_of(self)
        distances = prototypes.distances(read_input(self, X), read_diagonal(self, X, diagonal))
        return distances if is_classifier(self) else by_owner(distances, prototypes.owners)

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

    def _start(self, data: Data) -> Start:
        X, owners, random = data.X, self._owners(data), check_random_state(self.random_state)
        kernel = None if _is_precomputed(self.kernel) else feature_kernel(self.kernel, X[data.kept])
        centred = "The linear kernel's origin was moved to the data, to save digits"
        if isinstance(kernel, CentredLinear) and not applies(self, centred):
            kernel = Linear()
        gram = check_gram("The kernel's matrix", X if kernel is None else kernel(X))
        gram = gram + gram.T  # our own copy, without the rounding's asymmetry
        gram /= 2
        if not self._takes_indefinite:
            require_kernel(gram, type(self).__name__)
        scales = _scales(gram, data.kept)

        if self.start is not None:
            coef = read_start(self.start, (len(owners), len(X)))
        elif data.classes is None:
            coef = one_hot(data.draw(len(owners), random, distinct=self.solver == "batch"), len(X))
        else:
            coef = self._convex_weights(data, owners, gram, scales.noise, random)
        points = None if kernel is None else X.copy()
        prototypes = Expansion(gram, coef, owners, kernel, points, data.targets)
        return Start(data, prototypes, scales, random, _diameter(prototypes))

    def _convex_weights(
        self, data: Data, owners: Indices, gram: Matrix, noise: float, random: np.random.RandomState
    ) -> Matrix:
        """Draw for each prototype random convex weights on the points of its class."""
        coef = np.zeros((len(owners), len(gram)))
        for label in np.unique(owners):
            rows, members = owners == label, data.members(label)
            mean = np.bincount(members, minlength=len(gram)) / len(members)
            nearest_to_mean = members[(gram.diagonal() - 2 * (gram @ mean))[members].argmin()]
            d = distances_from(nearest_to_mean, gram)[members]
            members = without_outliers(self, members, np.sqrt(d * (d > noise)))
            coef[np.ix_(rows, members)] = random.dirichlet(np.ones(len(members)), size=rows.sum())
        if data.weights is not None:
            coef *= data.weights / (coef @ data.weights)[:, None]
        return coef

    def _space(self, start: Start, schedule: Schedule) -> FeatureSpace:
        if self.l1 and self.solver == "batch":
            raise ValueError(
                'l1 shrinks each online step. Set solver="sgd", or sparsify afterwards.'
            )
        first, n = start.prototypes, len(start.data.X)
        C = self.l1 and self.l1 / n * self.learning_rate / self.rates_[0]  # εC = rate × l1 / n
        return FeatureSpace(first.gram, first.coef, convex=self.convex, l1=C)

    def _prototypes_in(self, space: FeatureSpace, start: Start) -> Expansion:
        # With an indefinite matrix, d can also diverge towards -∞.
        d, diameter, noise = space.all_distances(), start.limits, start.scales.noise
        if d.min() < -2 * diameter - noise or d.max() > RUNAWAY**2 * diameter + noise:
            raise DivergenceError
        return replace(start.prototypes, coef=space.pruned(self.min_weight))

    def _other_cures(self, start: Start) -> str:
        if not is_indefinite(start.prototypes.gram):
            return ""
        return (
            " This matrix is indefinite, though, so distances can fall without bound at any rate. "
            'Put SpectrumCorrection("clip") or ("flip") in front, or set convex=True.'
        )


def _is_precomputed(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


def _scales(gram: Matrix, points: Indices) -> Scales:
    """Measure the scales on `points`, and warn if their distances are near rounding error."""
    typical, size = gram_spread(gram, points), np.median(np.abs(gram.diagonal()[points]))
    if 0 < distances_from(points[0], gram).max() < 1000 * ROUNDING * size:
        warn(
            "The similarities are so large beside their differences that rounding swamps the "
            "distances. Centre the data before the kernel sees it, or narrow the bandwidth.",
            LinAlgWarning,
        )
    return Scales(typical, ROUNDING * (typical + size), extent=typical, stiffness=1.0)


def _diameter(start: Expansion) -> float:
    """Return the largest |d| from a data point to another, to a prototype or to the origin."""
    blocks = np.array_split(np.arange(len(start.gram)), len(start.gram) // 64 + 1)  # saves memory
    others = start.training_distances(), start.gram.diagonal()
    return max(map(largest_entry, chain(map(start.distances_to, blocks), others)))
