"""The end of every fit: run the schedule in a space, judge the result, and store it."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kvq_ref._prototypes import attach
from kvq_ref.models._base import Model
from kvq_ref.models._values import Data, P, Schedule, State
from kvq_ref.spaces import minimise
from kvq_ref.training import DivergenceError, train, train_batch

M = TypeVar("M", bound=Model)

#: A prototype that is this many times farther out than any data point has diverged.
RUNAWAY = 1e3


def learn(
    model: Model,
    data: Data,
    start: State[P],
    schedule: Schedule,
    space: Any,
    prototypes_in_space: Callable[[], P],
    epochs: int | None = None,
) -> State[P]:
    """Run the schedule or, with `epochs`, its next few. Past its end, its last values hold."""
    state: State[P] = start
    done = len(start.costs)
    stages = [min(done + epoch, model.epochs - 1) for epoch in range(epochs or model.epochs)]

    def rule(distances: Any, points: Any = slice(None), epoch: int = 0) -> Any:
        return schedule.rule(distances, points, stages[epoch])

    def after_epoch(cost: float) -> None:
        nonlocal state
        state = replace(state, prototypes=prototypes_in_space(), costs=(*state.costs, cost))
        if model.callback is not None:
            _call_back(model, data, schedule, state)

    try:
        if model.solver == "lbfgs":
            minimise(space, rule, len(stages), after_epoch, data.weights)
        elif model.solver == "batch":
            train_batch(space, rule, len(stages), after_epoch, data.weights)
        else:
            rates = schedule.rates(model)[stages]
            train(space, rule, rates, start.random, after_epoch, data.weights)
    except DivergenceError:
        raise DivergenceError(
            f"Training diverged in epoch {len(state.costs) + 1}: the prototypes ran away from "
            f"the data. Lower learning_rate (now {model.learning_rate:g})."
        ) from None
    if model.solver == "sgd" and epochs is None:  # one batch may well be worse off
        _warn_if_worse(model, data, schedule, start, state)
    return state


def store(model: M, data: Data, schedule: Schedule, state: State) -> M:
    """Replace all that was fitted in one assignment, so no interruption leaves half a model."""
    settings = {name: value for name, value in vars(model).items() if not name.endswith("_")}
    draft: Any = object.__new__(type(model))
    draft.__dict__ = settings | data.attributes | schedule.attributes
    if model.solver == "sgd":
        draft.rates_ = schedule.rates(model)
    draft.cost_history_, draft._state = np.array(state.costs), replace(state, prototypes=None)
    attach(draft, state.prototypes)
    model.__dict__ = vars(draft)
    return model


def _call_back(model: Any, data: Data, schedule: Schedule, state: State) -> None:
    """Lend the model an epoch's state: a callback may reach it by its own name, too."""
    own = vars(model)
    try:
        model.callback(store(model, data, schedule, state))
    finally:
        model.__dict__ = own


def _warn_if_worse(model: Model, data: Data, schedule: Schedule, start: State, end: State) -> None:
    """Warn if online training has left the model clearly worse than it started."""
    both = start.prototypes, end.prototypes
    if data.classes is None:
        last = model.epochs - 1
        losses = [schedule.rule(p.training_distances(), slice(None), last).cost for p in both]
    else:
        losses = [p.units[p.training_ranking().argmin(axis=1)] != data.targets for p in both]
    before, after = np.average(losses, axis=1, weights=data.weights)
    if data.classes is None:
        what, margin = "mean cost", 0.5 * (before + start.scales.spread)
    else:
        what, margin = "error rate", max(0.1, len(data.kept) ** -0.5)  # two standard errors or more
    if after > before + margin:
        warnings.warn(
            f"Training made the model worse: its {what} on the training points rose from "
            f"{before:.3g} to {after:.3g}. Lower learning_rate (now {model.learning_rate:g})"
            f"{' or l1' if getattr(model, 'l1', 0) else ''}, or scale the features.",
            ConvergenceWarning,
            stacklevel=5,
        )
