"""The two measurements of the oracle itself: does it miss bugs, and does it raise false alarms?"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from audit import first_sight, unseen, unseen_trainers
from audit.rewritten import implementations

from kvq_ref.conformance import Conventions, stateful
from kvq_ref.conformance._adapters import ADAPTERS
from kvq_ref.conformance._check import trials
from kvq_ref.conformance._runs.driving import Stateful, run_trials
from kvq_ref.conformance._schedule import DEFAULT_CASES, build, schedule
from kvq_ref.conformance._settings import for_adapter, read_settings
from kvq_ref.conformance._trials import attempt


class Unseen(NamedTuple):
    """A candidate that was written from the manual alone, for one dtype."""

    adapter: str
    description: str
    function: Any
    dtype: str
    settings: dict

    @classmethod
    def of(cls, adapter, description, function, settings, keeps_state):
        settings = settings | {"conventions": Conventions(**settings.get("conventions", {}))}
        function = stateful(function) if keeps_state else function
        return cls(adapter, description, function, settings.pop("dtype"), settings)

    def candidate(self):
        return self.function


UNSEEN_BUGS = [Unseen.of(*entry) for entry in unseen.BUGS + unseen_trainers.BUGS]
#: The oracle has not been changed for these. If it is, they no longer measure a first sight.
NEW_BUGS = [Unseen.of(*entry) for entry in first_sight.BUGS]
NEW_CORRECT = [Unseen.of(*entry) for entry in first_sight.CORRECT]
UNSEEN_CORRECT = [Unseen.of(*entry) for entry in unseen.CORRECT + unseen_trainers.CORRECT]


def first_catch(bug, dtype, seed):
    """Return the number of the first case, or step, of a default check that fails, or None."""
    adapter, candidate = ADAPTERS[bug.adapter], bug.candidate()
    settings = for_adapter(adapter, read_settings([adapter], dtype, **bug.settings))
    drive = run_trials if isinstance(candidate, Stateful) else trials
    run = drive(adapter, candidate, settings, seed, DEFAULT_CASES)
    return next((number for number, trial in enumerate(run, 1) if trial.failed), None)


def false_alarms(name, dtype, seed, cases, **options):
    """Give each case to one of the correct implementations, chosen at random.

    Return the count of each verdict, the worst error that passed, and the failures.
    """
    adapter, candidates = ADAPTERS[name], implementations(name, dtype)
    settings = for_adapter(adapter, read_settings([adapter], dtype, **options))
    styles = np.random.default_rng(seed).choice(list(candidates), cases)
    counts, worst, failures = Counter(), 0.0, []
    for style, (theme, choices) in zip(
        styles, schedule(adapter, settings, seed, cases), strict=True
    ):
        trial = attempt(adapter, candidates[style], settings, build(adapter, settings, choices))
        counts[trial.judgement.verdict] += 1
        if trial.failed:
            failures.append(f"{name}, {dtype}, {style}, {theme.name}: {trial.judgement.problem}")
        elif trial.judgement.verdict == "passed":
            worst = max(worst, trial.judgement.ratio)
    return counts, worst, failures
