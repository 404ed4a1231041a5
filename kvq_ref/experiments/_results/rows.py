"""From the figures of each split to one row for each step."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kvq_ref.experiments._plan import SINGLE, SPARSIFIERS, Step
from kvq_ref.experiments._results.statistics import margin, mean, spread

Row = dict[str, Any]

#: The figures of one step on every split.
Series = Sequence[dict[str, Any]]

NOT_ASKED = "optimum not asked for"
OUTSIDE_HULL = "outside the hull"
ZERO_OPTIMUM = "optimum is 0"

#: An approximation error below this share of the variance is 0 but for rounding.
NEGLIGIBLE = 1e-9

_MEANS = ("exemplars", "proximities", "nonzeros", "approximation_error", "certified", "seconds")
DIFFERENCE = ("difference", "difference_low", "difference_high", "comparisons")
_RATIO = ("ratio", "ratio_at_least", "no_ratio")


def summarise(records: Sequence[dict[str, Any]], points: int) -> list[Row]:
    """Return the rows of one data set under one correction."""
    where = {name: records[0][name] for name in ("dataset", "correction")}
    steps, tested = by_step(records), len(records[0]["test"])
    rows = {step: where | step._asdict() | _means(series) for step, series in steps.items()}
    paired = {step: found for step in steps if (found := _differences(step, steps))}
    for step, differences in paired.items():
        rows[step] |= _interval(differences, tested / (points - tested), len(paired))
    for step, row in rows.items():
        if step.k is not None and row["approximation_error"] is not None:
            row |= _ratio(step, steps)
    return list(rows.values())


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


def _means(series: Series) -> Row:
    errors = values(series, "test_error")
    deviation, standard_error = spread(errors)
    return {
        "test_error": mean(errors),
        "test_error_sd": deviation,
        "test_error_se": standard_error,
        **dict.fromkeys(DIFFERENCE),
        **{name: mean(values(series, name)) for name in _MEANS},
        **dict.fromkeys(_RATIO),
        "not_computed": next(iter(distinct(series, "not_computed")), None),
    }


def _differences(step: Step, steps: dict[Step, Series]) -> list[float]:
    """Return by how much a step errs more than the dense model on each split, if both are known."""
    dense = Step(SINGLE if step.source == SINGLE else "dense")
    if step == dense or dense not in steps:
        return []
    own, its = values(steps[step], "test_error"), values(steps[dense], "test_error")
    return [] if None in own + its else [a - b for a, b in zip(own, its, strict=True)]


def _interval(differences: list[float], overlap: float, comparisons: int) -> Row:
    centre = float(np.mean(differences))
    if len(differences) == 1:
        return {"difference": centre}
    half = margin(differences, overlap, comparisons)
    return dict(zip(DIFFERENCE, (centre, centre - half, centre + half, comparisons), strict=True))


def _ratio(step: Step, steps: dict[Step, Series]) -> Row:
    """Set a step's mean error against its family's optimum or, failing that, the best known."""
    method = SPARSIFIERS[step.method]
    rivals = {
        other.method: values(series, "approximation_error")
        for other, series in steps.items()
        if other == step._replace(method=other.method) and _competes(series, method.optimum)
    }
    if step.method not in rivals:
        return {"no_ratio": OUTSIDE_HULL}
    if method.optimum in rivals:
        ratio = _quotient(rivals[step.method], rivals[method.optimum])
        return {"ratio": ratio, "no_ratio": ZERO_OPTIMUM if ratio is None else None}
    optimum = steps.get(step._replace(method=method.optimum))
    reason = _means(optimum)["not_computed"] if optimum else NOT_ASKED
    best = [min(errors) for errors in zip(*rivals.values(), strict=True)]
    bound = _quotient(rivals[step.method], best) if len(rivals) > 1 else None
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
