"""What all eight estimators share: validate, start, run the loop, present.

An estimator inherits from one rule's class and one space's class, which fill in the hooks below.
Parameters are dataclass fields, so that each is declared once; each field stands in only one of
those two lines of descent, or the other's default would override it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import check_random_state

from kvq_ref._types import Indices, Matrix, Vector
from kvq_ref._validation import check_count, check_finite, check_positive, read_input
from kvq_ref.kernels import Kernel
from kvq_ref.rules import Response
from kvq_ref.training import DivergenceError, anneal, train

Rule = Callable[[Vector, Any, int], Response]

#: A prototype that is this many times farther out than any data point has diverged.
RUNAWAY = 1e3


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(cls: type[Any]) -> Any:
    """Turn a class's fields into scikit-learn's keyword parameters."""
    return dataclass(cls, eq=False, repr=False, kw_only=True)


def refuse_diagonal(diagonal: ArrayLike | None) -> None:
    """Refuse a k(x, x) that a model with a kernel of its own would ignore."""
    if diagonal is not None:
        raise ValueError('diagonal is only for kernel="precomputed"; leave it out.')


@parameters
class Model(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A rule in a space."""

    start: ArrayLike | None = None
    callback: Callable[[Any], object] | None = None
    random_state: Any = None

    # The rule's hooks. Its class also has the fields epochs, learning_rate and rate_decay.

    def _read_targets(self, X: Matrix, y: Any, classes: Any, first: bool) -> Any:
        """Return the targets that the rule needs. The `first` time, set `_n_features_out`."""
        raise NotImplementedError

    def _default_start(self, X: Matrix, targets: Any) -> Matrix:
        raise NotImplementedError

    def _prepare_rule(self, X: Matrix) -> None:
        """Derive the rule's fitted settings from the data."""
        raise NotImplementedError

    def _rule(self, targets: Any) -> Rule:
        raise NotImplementedError

    def _rate_unit(self) -> Any:
        """Return the ε, for one epoch or each, that a `learning_rate` of 1 stands for."""
        raise NotImplementedError

    def _part(self, start: Matrix, place: Callable[[Indices], Matrix], n: int) -> Matrix:
        """Return a given start, with equal rows parted if the rule could never part them."""
        return start

    def _adopt(self, parents: Indices) -> None:
        """Note that after sparsifying, row i stands for what was prototype ``parents[i]``."""

    def _by_unit(self, distances: Matrix, units: Indices) -> Matrix:
        """Merge the columns of exemplars that stand for one unit, if the rule counts in units."""
        return distances

    # The space's hooks. Its class also has the field kernel.

    def _start_on_points(self, X: Matrix, points: Indices) -> Matrix:
        raise NotImplementedError

    def _start_in_class(self, X: Matrix, members: Indices, count: int) -> Matrix:
        raise NotImplementedError

    def _prepare_space(self, X: Matrix, targets: Any) -> None:
        """Set `kernel_`, the start, and four scales.

        `_spread` is a typical d, `_noise` a d that is only rounding, `_extent` a typical squared
        length of the space that prototypes move in, and `_stiffness` the most d per such length.
        """
        raise NotImplementedError

    def _space(self, X: Matrix) -> Any:
        raise NotImplementedError

    def _keep(self, space: Any) -> None:
        """Copy the space's state into the fitted attributes, unless it has diverged."""
        raise NotImplementedError

    def _ranking(self, X: Matrix) -> Matrix:
        """Return numbers that order each point's prototypes as its distances do."""
        raise NotImplementedError

    def _relative_distances(self, X: Matrix) -> Matrix:
        """Return squared distances, up to a constant for each point."""
        raise NotImplementedError

    def _own_distances(self, X: ArrayLike, diagonal: ArrayLike | None) -> Matrix:
        """Return the squared distances of unchecked input."""
        raise NotImplementedError

    def _between_prototypes(self) -> Matrix:
        raise NotImplementedError

    # What they add up to.

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Train from the start on `X`, and on the labels `y` if this is a classifier."""
        with self._all_or_nothing():
            points, targets = self._begin(X, y, classes=None)
            self._train(points, targets, self.epochs)
        return self

    def set_params(self, **params: Any) -> Self:
        """Set parameters. For ``kernel__*`` the kernel is copied first: others may share it."""
        if any(name.startswith("kernel__") for name in params):
            params["kernel"] = clone(params.get("kernel", self.kernel), safe=False)
        return super().set_params(**params)

    def _begin(self, X: ArrayLike, y: Any, classes: Any) -> tuple[Matrix, Any]:
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self._check_parameters()
        points = self._read(X, first=True)
        targets = self._read_targets(points, y, classes, first=True)
        self._generator = check_random_state(self.random_state)
        self._prepare_space(points, targets)
        self._prepare_rule(points)
        self.cost_history_ = np.empty(0)
        return points, targets

    def _train(self, X: Matrix, targets: Any, epochs: int) -> None:
        """Run the next `epochs` of the schedule. Past its end, its last values hold."""
        rates = anneal(self.learning_rate, self.learning_rate * self.rate_decay, self.epochs)
        rule = self._rule(targets)
        self.rates_ = rates * self._rate_unit()
        stages = [min(len(self.cost_history_) + t, self.epochs - 1) for t in range(epochs)]
        space = self._space(X)
        try:
            train(
                space,
                lambda distances, point, epoch: rule(distances, point, stages[epoch]),
                self.rates_[stages],
                self._generator,
                lambda cost: self._after_epoch(space, cost),
            )
        except DivergenceError:
            raise DivergenceError(
                f"Training diverged in epoch {len(self.cost_history_) + 1}: the prototypes ran "
                f"away from the data. {self._cure()}"
            ) from None

    def _after_epoch(self, space: Any, cost: float) -> None:
        self._keep(space)
        self.cost_history_ = np.append(self.cost_history_, cost)
        if self.callback is not None:
            self.callback(self)

    def _cure(self) -> str:
        return f"Lower learning_rate (now {self.learning_rate:g})."

    def _check_parameters(self) -> None:
        check_count("epochs", self.epochs)
        check_positive("learning_rate", self.learning_rate)
        if check_positive("rate_decay", self.rate_decay) > 1:
            raise ValueError("rate_decay is the last rate over the first, so it is at most 1.")
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be a function of the model, not {self.callback!r}.")

    def _check_kernel(self, alternative: str = "") -> Kernel:
        if not isinstance(self.kernel, Kernel):
            raise ValueError(
                f"kernel must be an object from kvq_ref.kernels, such as Gaussian(){alternative}, "
                f"not {self.kernel!r}."
            )
        return self.kernel

    def _read(self, X: ArrayLike, first: bool = False) -> Matrix:
        return read_input(self, X, first)

    def _read_start(self, width: int) -> Matrix:
        start = check_finite("start", np.asarray(self.start))
        if start.shape != (self._n_features_out, width):
            raise ValueError(
                f"start must have the shape {(self._n_features_out, width)}, a row for each "
                f"prototype, but it has {start.shape}."
            )
        return start.copy()

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Leave the model as it was if training fails, never half trained."""
        before = dict(vars(self))
        try:
            yield
        except Exception:
            self.__dict__ = before
            raise
