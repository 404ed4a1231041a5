"""Run a schedule in a space, with the solver that a model names."""

from collections.abc import Callable
from typing import Any

from kvq_ref.models._base import Model
from kvq_ref.models._steps.diagnosis import warn_if_worse
from kvq_ref.models._steps.values import Data, P, Schedule, State, store
from kvq_ref.spaces import minimise
from kvq_ref.training import DivergenceError, train, train_batch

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
    done, state = len(start.costs), start
    stages = [min(done + epoch, model.epochs - 1) for epoch in range(epochs or model.epochs)]

    def rule(distances: Any, points: Any = slice(None), epoch: int = 0) -> Any:
        return schedule.rule(distances, points, stages[epoch])

    def after_epoch(cost: float) -> None:
        nonlocal state
        state = state.after_epoch(prototypes_in_space(), cost)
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
        warn_if_worse(model, data, schedule, start, state)
    return state


def _call_back(model: Any, data: Data, schedule: Schedule, state: State) -> None:
    """Lend the model an epoch's state: a callback may reach it by its own name, too."""
    own = vars(model)
    try:
        model.callback(store(model, data, schedule, state))
    finally:
        model.__dict__ = own
