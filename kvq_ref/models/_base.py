"""What all eight estimators share: their common parameters, and `fit`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone

from kvq_ref._prototypes import attach
from kvq_ref._util.types import Indices
from kvq_ref.models._fitting.diagnosis import advice, warn_if_poor
from kvq_ref.models._fitting.parameters import checked, one_of, parameters
from kvq_ref.models._fitting.reading import read_data
from kvq_ref.models._fitting.safeguards import applies
from kvq_ref.models._fitting.values import Data, Schedule, Start
from kvq_ref.spaces import minimise
from kvq_ref.training import DivergenceError, anneal, train, train_batch


def _check_callback(name: str, value: Any) -> None:
    if not callable(value):
        raise ValueError(f"{name} must be a function of the model, not {value!r}.")


@parameters
class Model(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A rule in a space.

    Parameters
    ----------
    epochs : int
        Passes over the data.
    learning_rate : float
        The size of the first epoch's steps: about the share of the way to a point that a prototype
        moves, whatever the scale of the data.
    rate_decay : float
        The last epoch's rate over the first's; 1 keeps it constant.
    safeguards : bool
        Depart from the paper's algorithm where it would give a poor model, as with a far outlier.
        False trains exactly as :mod:`kvq_ref.literal` does.
    callback : callable, optional
        Is called after each epoch with the model, which is then ready to predict.
    random_state : int or numpy.random.RandomState, optional
        Seeds the start and the order of the points.

    Attributes
    ----------
    kernel_ : Kernel
        A copy of `kernel`, with its bandwidth filled in.
    rates_ : ndarray of shape (epochs,)
        The formulas' ε in each epoch of online training.
    cost_history_ : ndarray
        Each epoch's mean cost, taken point by point before the step.
    departures_ : list of str
        A sentence for each safeguard that changed this fit. If there is none,
        ``safeguards=False`` gives the same model.
    """

    start: ArrayLike | None = None
    safeguards: bool = one_of(True, False)
    callback: Callable[[Any], object] | None = checked(None, _check_callback)
    random_state: Any = None

    # Fixed values, which some subclasses redeclare as parameters.
    solver = "sgd"
    batch_size = 1

    def __post_init__(self: Any) -> None:
        if self.kernel is type(self).kernel:  # the default, which all models would share
            self.kernel = clone(self.kernel, safe=False)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. For ``kernel__*`` the kernel is copied first: others may share it."""
        if any(name.startswith("kernel__") for name in params):
            params["kernel"] = clone(params.get("kernel", self.kernel), safe=False)
        return BaseEstimator.set_params(self, **params)

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on the rows of `X` and, for a classifier, their labels `y`.

        A row is a vector or, with ``kernel="precomputed"``, a point's similarities to all points.
        """
        with restored_on_error(self):
            data = read_data(self, X, y, sample_weight)
            self._train(self._start(data))
        return self

    def _train(self, start: Start, partial: bool = False) -> None:
        """Run all epochs or, if `partial`, the next. Extra epochs reuse the last one's settings."""
        data, schedule = start.data, self._schedule(start)
        if self.solver == "sgd":
            first, last = self.learning_rate, self.learning_rate * self.rate_decay
            self.rates_ = anneal(first, last, self.epochs) * schedule.full_step
        space = self._space(start, schedule)
        space.safeguards = self.safeguards
        done, epochs = min(len(self.cost_history_), self.epochs - 1), 1 if partial else self.epochs

        def rule(distances: Any, points: Any = slice(None), epoch: int = 0) -> Any:
            return schedule.rule(distances, points, done + epoch)

        def after_epoch(cost: float) -> None:
            prototypes = self._prototypes_in(space, start)
            self.cost_history_: Any = np.append(self.cost_history_, cost)
            is_last = len(self.cost_history_) >= epochs
            if is_last and not partial:
                warn_if_poor(self, start, schedule, prototypes)
                prototypes = self._finish(space, start, prototypes)
            if space.departure:
                applies(self, space.departure)
            # L-BFGS may converge early, so any of its iterations may be the last.
            if is_last or self.solver == "lbfgs" or self.callback is not None:
                attach(self, prototypes)
            if self.callback is not None:
                self.callback(self)

        try:
            if self.solver == "lbfgs":
                minimise(space, rule, epochs, after_epoch, data.weights)
            elif self.solver == "batch":
                train_batch(space, rule, epochs, after_epoch, data.weights)
            else:
                rates = self.rates_[done : done + epochs]
                train(space, rule, rates, start.random, after_epoch, data.weights, self.batch_size)
        except DivergenceError:
            raise DivergenceError(
                f"Training diverged in epoch {len(self.cost_history_) + 1}: the prototypes ran "
                f"away from the data. {advice(self)}.{self._other_cures(start)}"
            ) from None

    # The class of the rule supplies these steps:

    def _owners(self, data: Data) -> Indices:
        """Return the index of each prototype's class or, without classes, its own index."""
        raise NotImplementedError

    def _schedule(self, start: Start) -> Schedule:
        """Bind the rule to the labels and to each epoch's settings."""
        raise NotImplementedError

    def _finish(self, space: Any, start: Start, prototypes: Any) -> Any:
        """Return the prototypes to keep, given those after the last epoch."""
        return prototypes

    # The class of the space supplies these:

    def _start(self, data: Data) -> Start:
        """Place the first prototypes, and measure the scales of the data."""
        raise NotImplementedError

    def _space(self, start: Start, schedule: Schedule) -> Any:
        """Return the space to train in."""
        raise NotImplementedError

    def _prototypes_in(self, space: Any, start: Start) -> Any:
        """Return a copy of the space's prototypes. Raise `DivergenceError` if they ran away."""
        raise NotImplementedError

    def _other_cures(self, start: Start) -> str:
        """Return what may help against divergence besides a lower rate, as further sentences."""
        return ""


@contextmanager
def restored_on_error(model: Model) -> Iterator[None]:
    """Put a model's old attributes back if training fails or is interrupted."""
    before = dict(vars(model))
    try:
        yield
    except BaseException:
        model.__dict__ = before
        raise
