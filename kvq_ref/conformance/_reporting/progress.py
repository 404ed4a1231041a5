"""A sign of life from a check that takes long."""

import sys
import time
from collections.abc import Iterable, Iterator

import numpy as np

from kvq_ref.conformance._trials import Trial

#: The seconds between two lines. Most checks end before the first.
PATIENCE = 15.0


def with_progress(trials: Iterable[Trial], noun: str) -> Iterator[Trial]:
    """Pass the trials on, and now and then say on standard error how far they have come."""
    due, shapes = time.monotonic() + PATIENCE, set()
    for number, trial in enumerate(trials, 1):
        shapes.add(tuple(map(np.shape, trial.case.arguments.values())))
        if time.monotonic() > due:
            line = f"kvq-ref: {trial.adapter.name} is at {number} {noun}."
            if len(shapes) > 10 and not trial.choices.sizes:
                line += f" If it compiles anew for each of {len(shapes)} shapes, pass shapes."
            print(line, file=sys.stderr)
            due = time.monotonic() + PATIENCE
        yield trial
