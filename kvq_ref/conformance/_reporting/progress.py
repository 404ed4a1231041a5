"""A sign of life from a check that takes long."""

import sys
import time
from collections.abc import Iterable, Iterator

from kvq_ref.conformance._trials import Trial

#: The seconds between two lines. Most checks end before the first.
PATIENCE = 15.0


def with_progress(trials: Iterable[Trial], noun: str) -> Iterator[Trial]:
    """Pass the trials on, and now and then say on standard error how far they have come."""
    due = time.monotonic() + PATIENCE
    for number, trial in enumerate(trials, 1):
        if time.monotonic() > due:
            print(f"kvq-ref: {trial.adapter.name} is at {number} {noun}.", file=sys.stderr)
            due = time.monotonic() + PATIENCE
        yield trial
