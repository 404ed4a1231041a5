"""Tell the user when training has not helped, and what would."""

from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kvq_ref._util.validation import warn
from kvq_ref.models._fitting.values import Schedule, Start

#: A prototype that is this many times farther out than any data point has diverged.
RUNAWAY = 1e3


def advice(model: Any) -> str:
    """Name the parameters that make the steps too long."""
    others = ["l1"] * bool(getattr(model, "l1", 0)) + ["batch_size"] * (model.batch_size > 1)
    return " or ".join([f"Lower learning_rate (now {model.learning_rate:g})", *others])


def warn_if_poor(model: Any, start: Start, schedule: Schedule, trained: Any) -> None:
    """Warn if online training has left the model clearly worse than it started."""
    data, both = start.data, (start.prototypes, trained)
    if model.solver != "sgd" or len(data.distinct(data.kept)) == 1:
        return
    if data.classes is None:
        last = model.epochs - 1
        losses = [schedule.rule(p.training_distances(), slice(None), last).cost for p in both]
    else:
        losses = [p.owners[p.training_ranking().argmin(axis=1)] != data.targets for p in both]
    before, after = np.average(losses, axis=1, weights=data.weights)
    if data.classes is None:
        what, margin = "mean cost", 0.5 * (before + start.scales.spread)
    else:
        what, margin = "error rate", max(0.1, len(data.kept) ** -0.5)  # two standard errors or more
    if after > before + margin:
        warn(
            f"Training made the model worse: its {what} on the training points rose from "
            f"{before:.3g} to {after:.3g}. {advice(model)}, or scale the features.",
            ConvergenceWarning,
        )
