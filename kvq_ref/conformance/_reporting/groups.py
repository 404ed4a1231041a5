"""Sorting failures by their kind of input, so that one fault does not hide another."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from kvq_ref.conformance._trials import ERRATIC, Trial, decidable, least_clear_error

#: The most counterexamples for one adapter.
MOST_GROUPS = 4


def counterexamples(
    trials: Sequence[Trial],
    shrunk: Callable[[Trial, float], Trial] = lambda trial, relative_error: trial,
) -> list[Trial]:
    """Return a small failure for each group.

    What is still special about a shrunk failure is what its fault needs. Every failure which has
    that too is put down to the same fault, and the next example comes from the rest.
    """
    left = [trial for trial in trials if trial.failed]
    found: dict[frozenset[str], Trial] = {}
    for _ in range(MOST_GROUPS):
        if not left:
            break
        relative_error = least_clear_error(left)
        clear = [trial for trial in left if trial.relative_error >= relative_error]
        # Once the fault is mended, the counterexample should pass.
        smallest = sorted(clear, key=_size)[:10]
        seed = next((t for t in smallest if decidable(t.adapter, t.case)), smallest[0])
        example = shrunk(seed, relative_error)
        found.setdefault(example.kinds, example)
        if example.cause == ERRATIC:  # which cases fail is then a matter of chance
            break
        if example.kinds:
            left = [trial for trial in left if not example.kinds <= trial.kinds]
        else:  # a fault that needs nothing may show anywhere, but not much more often in one theme
            tried, failed = (Counter(trial.theme for trial in group) for group in (trials, clear))
            usual = len(clear) / len(trials)
            left = [t for t in clear if t.kinds and failed[t.theme] > 2 * usual * tried[t.theme]]
    return list(found.values())


def _size(trial: Trial) -> tuple[int, int, bool]:
    entries = sum(map(np.size, trial.case.arguments.values()))
    return len(trial.kinds), entries, trial.theme != "plain"
