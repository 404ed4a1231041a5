"""From the figures of each split to one row for each step."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kvq_ref.experiments._plan import RIVALS, SINGLE, SPARSIFIERS, Step
from kvq_ref.experiments._protocol import Protocol
from kvq_ref.experiments._results.statistics import RISK, loss_bound, mean, spread

Row = dict[str, Any]

#: The figures of one step on every split.
Series = Sequence[dict[str, Any]]

NOT_ASKED = "optimum not asked for"
OUTSIDE_HULL = "outside the hull"
ZERO_OPTIMUM = "optimum is 0"

#: An approximation error below this share of the variance is 0 but for rounding.
NEGLIGIBLE = 1e-9

_SIZES = ("exemplars", "proximities", "stored", "nonzeros")
_MEANS = (*_SIZES, "approximation_error", "certified", "seconds")
DIFFERENCE = ("difference", "difference_low", "difference_high", "comparisons")
RIVAL = ("rival", "rival_difference", "rival_low", "rival_high")
VERDICT = ("loss_bound", "within_margin")
_RATIO = ("ratio", "ratio_at_least", "no_ratio")


def summarise(records: Sequence[dict[str, Any]], protocol: Protocol) -> list[Row]:
    """Return the rows of one data set under one correction."""
    where = {name: records[0][name] for name in ("dataset", "correction")}
    steps, rows = by_step(records), []
    for step, series in steps.items():
        row = where | step._asdict() | _means(series)
        dense = Step(SINGLE if step.source == SINGLE else "dense")
        if step != dense and (found := _difference(series, steps.get(dense), protocol)):
            row |= zip(DIFFERENCE, (*found, None if found[1] is None else 1), strict=True)
        rival = RIVALS.get(step.method, "")
        if found := _difference(series, steps.get(Step(rival)), protocol):
            row |= zip(RIVAL, (rival, *found), strict=True)
        if step.k is not None and row["approximation_error"] is not None:
            row |= _ratio(step, steps)
        rows.append(row)
    return rows


def by_step(records: Sequence[dict[str, Any]]) -> dict[Step, Series]:
    """Turn the figures of every step on each split into those of each step on every split."""
    each = zip(*(record["figures"] for record in records), strict=True)
    return {Step(*(series[0][name] for name in Step._fields)): series for series in each}


def values(series: Series, name: str) -> list[Any]:
    """Return one figure of every split."""
    return [figures[name] for figures in series]


def select(rows: Sequence[Row], **wanted: Any) -> list[Row]:
    """Return the rows that have these values."""
    return [row for row in rows if all(row[name] == value for name, value in wanted.items())]


def find(rows: Sequence[Row], **wanted: Any) -> Row | None:
    """Return the first row that has these values, if any does."""
    return next(iter(select(rows, **wanted)), None)


def distinct(rows: Sequence[Row], name: str) -> list[Any]:
    """Return the values under a key, in their order and without None."""
    return list(dict.fromkeys(row[name] for row in rows if row[name] is not None))


def named(row: Row) -> str:
    """Return what a sentence calls a row, such as "omp at k = 3"."""
    return row["method"] if row["k"] is None else f"{row['method']} at k = {row['k']}"


def _means(series: Series) -> Row:
    errors = values(series, "test_error")
    deviation, standard_error = spread(errors)
    return {
        "test_error": mean(errors),
        "test_error_sd": deviation,
        "test_error_se": standard_error,
        **dict.fromkeys((*DIFFERENCE, *VERDICT, *RIVAL)),
        **{name: mean(values(series, name)) for name in _MEANS},
        **dict.fromkeys(_RATIO),
        "not_computed": next(iter(distinct(series, "not_computed")), None),
    }


def _difference(own: Series, other: Series | None, protocol: Protocol) -> tuple[Any, ...]:
    """Return by how much one step errs more than another, and the two ends of that interval."""
    if other is None or None in values([*own, *other], "wrong"):
        return ()
    ours, its = values(own, "wrong"), values(other, "wrong")
    centre = np.mean(np.subtract(values(own, "test_error"), values(other, "test_error")))
    gain, loss = (loss_bound(a, b, protocol, RISK / 2) for a, b in [(its, ours), (ours, its)])
    return float(centre), None if gain is None else -gain, loss


def _ratio(step: Step, steps: dict[Step, Series]) -> Row:
    """Divide a step's approximation error by that of the exact method at the same k.

    If that was not computed, divide by the least error of any method: a lower bound of the ratio.
    """
    method = SPARSIFIERS[step.method]
    errors = {
        other.method: values(series, "approximation_error")
        for other, series in steps.items()
        if other == step._replace(method=other.method) and _competes(series, method.optimum)
    }
    if step.method not in errors:
        return {"no_ratio": OUTSIDE_HULL}
    if method.optimum in errors:
        ratio = _quotient(errors[step.method], errors[method.optimum])
        return {"ratio": ratio, "no_ratio": ZERO_OPTIMUM if ratio is None else None}
    optimum = steps.get(step._replace(method=method.optimum))
    reason = _means(optimum)["not_computed"] if optimum else NOT_ASKED
    best = [min(on_split) for on_split in zip(*errors.values(), strict=True)]
    bound = _quotient(errors[step.method], best) if len(errors) > 1 else None
    return {"ratio_at_least": bound, "no_ratio": reason}


def _competes(series: Series, optimum: str) -> bool:
    """Say whether a step has an error on every split, with weights that this optimum allows."""
    if None in values(series, "approximation_error"):
        return False
    if SPARSIFIERS[optimum].family.name == "free":
        return True
    convex = min(values(series, "least_weight")) >= 0
    return convex and SPARSIFIERS[series[0]["method"]].optimum == optimum


def _quotient(errors: list[float], least: list[float]) -> float | None:
    error, floor = float(np.mean(errors)), float(np.mean(least))
    if floor <= NEGLIGIBLE:
        return 1.0 if error <= NEGLIGIBLE else None
    return error / floor
