"""A fit is good, or says that it is not."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kvq_ref.models._base import Model
from kvq_ref.models._steps.values import Data, Schedule, State


def warn_if_worse(model: Model, data: Data, schedule: Schedule, start: State, end: State) -> None:
    """Warn if online training has left the model clearly worse than it started."""
    if data.classes is None:
        what, (before, after) = "mean cost", (_cost(data, schedule, model, s) for s in (start, end))
        margin = 0.5 * (before + start.scales.spread)
    else:
        what, (before, after) = "error rate", (_error_rate(data, state) for state in (start, end))
        margin = max(0.1, len(data.kept) ** -0.5)  # two standard errors, at the least
    if after > before + margin:
        warnings.warn(
            f"Training made the model worse: its {what} on the training points rose from "
            f"{before:.3g} to {after:.3g}. Lower learning_rate (now {model.learning_rate:g})"
            f"{' or l1' if getattr(model, 'l1', 0) else ''}, or scale the features.",
            ConvergenceWarning,
            stacklevel=5,
        )


def _error_rate(data: Data, state: State) -> float:
    nearest = state.prototypes.training_ranking().argmin(axis=1)
    return float(np.average(state.prototypes.units[nearest] != data.targets, weights=data.weights))


def _cost(data: Data, schedule: Schedule, model: Model, state: State) -> float:
    """Return a quantiser's mean cost at its final reach."""
    response = schedule.rule(state.prototypes.training_distances(), slice(None), model.epochs - 1)
    return float(np.average(response.cost, weights=data.weights))
