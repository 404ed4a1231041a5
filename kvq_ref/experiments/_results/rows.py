"""From the figures of each split to one row for each step."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kvq_ref.sparse import METHODS as SPARSIFIERS

Row = dict[str, Any]

NOT_ASKED = "optimum not asked for"
OUTSIDE_HULL = "outside the hull"
ZERO_OPTIMUM = "optimum is 0"

#: An approximation error below this share of the variance is 0 but for rounding.
NEGLIGIBLE = 1e-9

_IDENTITY = ("method", "k", "source")
_MEANS = ("nonzeros", "approximation_error", "certified", "seconds")


def summarise(records: Sequence[dict[str, Any]]) -> list[Row]:
    """Return the rows of one data set under one correction."""
    where = {name: records[0][name] for name in ("dataset", "correction")}
    steps = list(zip(*(record["figures"] for record in records), strict=True))
    rows = [where | _row(figures) for figures in steps]
    for row, figures in zip(rows, steps, strict=True):
        if row["approximation_error"] is not None and row["k"] is not None:
            best = SPARSIFIERS[row["method"]].optimum
            optimum = find(rows, method=best, k=row["k"], source=row["source"])
            signed = min(each["least_weight"] for each in figures) < 0
            row["ratio"], row["no_ratio"] = _ratio(row, optimum, signed)
    return rows


def select(rows: Sequence[Row], **wanted: Any) -> list[Row]:
    """Return the rows that have these values."""
    return [row for row in rows if all(row[name] == value for name, value in wanted.items())]


def find(rows: Sequence[Row], **wanted: Any) -> Row | None:
    """Return the first row that has these values, if any does."""
    return next(iter(select(rows, **wanted)), None)


def distinct(rows: Sequence[Row], name: str) -> list[Any]:
    """Return the values under a key, in their order and without None."""
    return list(dict.fromkeys(row[name] for row in rows if row[name] is not None))


def mean(values: Sequence[float | None]) -> float | None:
    """Return the mean, unless a value is missing: that of the survivors would flatter."""
    return None if None in values else float(np.mean(np.array(values)))


def spread(values: Sequence[float | None]) -> tuple[float | None, float | None]:
    """Return the standard deviation over the splits, and the standard error of their mean."""
    if None in values or len(values) < 2:
        return None, None
    deviation = float(np.std(np.array(values), ddof=1))
    return deviation, deviation / len(values) ** 0.5


def _row(figures: Sequence[dict[str, Any]]) -> Row:
    errors = [each["test_error"] for each in figures]
    deviation, standard_error = spread(errors)
    return {
        **{name: figures[0][name] for name in _IDENTITY},
        "test_error": mean(errors),
        "test_error_sd": deviation,
        "test_error_se": standard_error,
        **{name: mean([each[name] for each in figures]) for name in _MEANS},
        "ratio": None,
        "no_ratio": None,
        "not_computed": next(iter(distinct(figures, "not_computed")), None),
    }


def _ratio(row: Row, optimum: Row | None, signed: bool) -> tuple[float | None, str | None]:
    """Return the mean error over that of the family's optimum, or why there is no such ratio."""
    if signed and SPARSIFIERS[row["method"]].family.name == "hull":
        return None, OUTSIDE_HULL
    if optimum is None:
        return None, NOT_ASKED
    if optimum["not_computed"]:
        return None, optimum["not_computed"]
    error, least = row["approximation_error"], optimum["approximation_error"]
    if least <= NEGLIGIBLE:
        return (1.0, None) if error <= NEGLIGIBLE else (None, ZERO_OPTIMUM)
    return error / least, None
