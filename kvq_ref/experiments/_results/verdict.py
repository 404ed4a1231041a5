"""Which small models are shown to lose at most a margin against the dense one."""

from collections.abc import Sequence
from dataclasses import replace

from kvq_ref.experiments._plan import VECTOR_METHODS, Step
from kvq_ref.experiments._protocol import Protocol
from kvq_ref.experiments._results.rows import Row, Series, by_step, distinct, find, select, values
from kvq_ref.experiments._results.statistics import RISK, loss_bound
from kvq_ref.experiments._results.stored import Results


def with_verdicts(results: Results, protocol: Protocol, margin: float) -> Results:
    """Judge each correction's rows. The `margin` is in percentage points."""
    rows = []
    for correction in results.settings["corrections"]:
        steps = by_step(select(results.splits, correction=correction))
        rows += judge(select(results.rows, correction=correction), steps, protocol, margin / 100)
    return replace(results, settings=results.settings | {"margin": margin}, rows=rows)


def judge(
    rows: Sequence[Row], steps: dict[Step, Series], protocol: Protocol, margin: float
) -> list[Row]:
    """Return the rows, with a `loss_bound` and `within_margin` for each of the `candidates`.

    One method's values of k are tested from the largest down, until one fails. A wrong claim can
    then arise only if the largest k whose true loss exceeds the margin passes. That is one test,
    so the risk need not be divided among the values of k (a fixed-sequence test).
    Several methods share the risk equally (Bonferroni).
    """
    judged = [dict(row) for row in rows]
    tested = candidates(judged)
    methods = distinct(tested, "method")
    for method in methods:
        passing = True
        for row in sorted(select(tested, method=method), key=lambda row: -(row["k"] or 0)):
            step = Step(method, row["k"], row["source"])
            own, dense = values(steps[step], "wrong"), values(steps[Step("dense")], "wrong")
            if (bound := loss_bound(own, dense, protocol, RISK / len(methods))) is not None:
                passing = passing and bound <= margin
                row |= {"loss_bound": bound, "within_margin": passing}
    return judged


def candidates(rows: Sequence[Row]) -> list[Row]:
    """Return the rows that a verdict tests, smallest first. Their test errors play no part.

    Only models smaller than the dense one count. Of these, take the rows of `distil`, which alone
    needs few proximities after any correction. If there are none, take all the sparse models.
    """
    dense = find(rows, method="dense")
    if dense is None or dense["exemplars"] is None:
        return []
    smaller = [
        row
        for row in rows
        if (row["k"] or row["source"])
        and row["method"] not in VECTOR_METHODS
        and row["exemplars"] is not None
        and size(row) < size(dense)
    ]
    return sorted(select(smaller, method="distil") or smaller, key=size)


def size(row: Row) -> tuple[int, int]:
    """Order models by the proximities that they need, and then by their exemplars."""
    return round(row["proximities"]), round(row["exemplars"])
