"""Judging the steps of a run, with an allowance for the rounding that a correct cache gathers."""

from dataclasses import dataclass, replace

import numpy as np

from kvq_ref._util.types import Array
from kvq_ref.conformance._adapters import Adapter
from kvq_ref.conformance._judges.judgement import Case
from kvq_ref.conformance._trials import Reply, Trial, judge

#: A drift of so many roundings leaves no digit in any precision. It only prevents an overflow.
_MOST = 1e20


@dataclass
class CacheDrift:
    """Follows how far a correct cache may have drifted from the prototypes in one run.

    After t steps that is ``3√t + t/8`` roundings, and more after steps that magnify errors.

    A step ``w ← (1 - a) w + a v`` multiplies the error of a cached ``‖w‖²`` by ``(1 - a)²``, and
    adds that of terms as large as ``(|1 - a| + |a|)²``. Neither exceeds 1 unless the prototype is
    repelled, or overshoots the point.
    """

    #: For each prototype, how many roundings such steps have added to the usual drift.
    excess: Array | float = 0.0

    def judge(self, adapter: Adapter, case: Case, reply: Reply, age: int) -> Trial:
        """Judge the step after `age` others as a fresh one and, if that fails, allow for drift."""
        trial, usual = judge(adapter, case, reply), 3 * age**0.5 + age / 8
        if trial.failed and age:
            drift = (usual + float(np.max(self.excess))) * case.precision.full.roundoff
            trial = judge(adapter, replace(case, drift=drift), reply)
        a = np.nan_to_num(trial.judgement.pulls).clip(-_MOST, _MOST)
        total = (1 - a) ** 2 * (usual + self.excess) + 3 * ((abs(1 - a) + abs(a)) ** 2 - 1)
        self.excess = (total - usual).clip(0, _MOST)
        return replace(trial, where=age)
