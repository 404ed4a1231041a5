"""Judging the steps of a run, with an allowance for the rounding that a correct cache gathers."""

from dataclasses import dataclass, replace

import numpy as np

from kvq_ref._types import Array
from kvq_ref.conformance._adapters import Adapter
from kvq_ref.conformance._judges.judgement import Case
from kvq_ref.conformance._trials import Reply, Trial, judge

#: Errors that have grown so many times have swamped every precision.
_MOST_GROWTH = 1e20


@dataclass
class Wear:
    """Follows one run.

    A step ``w ← (1 - a) w + a v`` multiplies the error of a cached ``‖w‖²`` by ``(1 - a)²``, and
    adds that of terms as large as ``(|1 - a| + |a|)²``. Neither exceeds 1 unless the prototype is
    repelled, or overshoots the point.
    """

    #: For each prototype, how much such steps have added to its errors, as a multiple of them.
    growth: Array | float = 0.0

    def judge(self, adapter: Adapter, case: Case, reply: Reply, age: int) -> Trial:
        """Judge the step after `age` others as a fresh one and, if that fails, allow for drift."""
        trial = judge(adapter, case, reply)
        if trial.failed and age:
            roundings = (3 * age**0.5 + age / 8) * (1 + float(np.max(self.growth)))
            trial = judge(adapter, replace(case, drift=roundings * case.precision.full.unit), reply)
        a = np.nan_to_num(trial.judgement.pulls).clip(-_MOST_GROWTH, _MOST_GROWTH)
        grown = (1 - a) ** 2 * self.growth + (abs(1 - a) + abs(a)) ** 2 - 1
        self.growth = grown.clip(0, _MOST_GROWTH)
        return replace(trial, where=age)
