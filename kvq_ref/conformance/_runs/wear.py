"""Judging the steps of a run, with an allowance for the rounding that a correct cache gathers."""

from dataclasses import dataclass, replace

import numpy as np

from kvq_ref._util.types import Array
from kvq_ref.conformance._adapters import Adapter
from kvq_ref.conformance._judges.judgement import Case
from kvq_ref.conformance._trials import Reply, Trial, judge

#: So many roundings swamp every precision.
_SWAMPED = 1e20


@dataclass
class Wear:
    """Follows one run.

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
            drift = (usual + float(np.max(self.excess))) * case.precision.full.unit
            trial = judge(adapter, replace(case, drift=drift), reply)
        a = np.nan_to_num(trial.judgement.pulls).clip(-_SWAMPED, _SWAMPED)
        total = (1 - a) ** 2 * (usual + self.excess) + 3 * ((abs(1 - a) + abs(a)) ** 2 - 1)
        self.excess = (total - usual).clip(0, _SWAMPED)
        return replace(trial, where=age)
