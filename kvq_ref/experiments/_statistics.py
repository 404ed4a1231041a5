"""From the figures of each split to a row for each method: means, intervals and ratios."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from kvq_ref._util.arrays import Vector
from kvq_ref.experiments._protocol import Protocol
from kvq_ref.experiments._results import NOT_ASKED, OUTSIDE_HULL, ROW, ZERO_OPTIMUM, Row, select
from kvq_ref.experiments._trial import Method

#: The chance that one interval misses the truth, and also that one verdict is wrong.
RISK = 0.05

#: An approximation error below this share of the variance is 0 but for rounding.
NEGLIGIBLE = 1e-9

#: The points that a model misclassified, on each split.
Mistakes = Sequence[Sequence[int]]

_MEANS = ("exemplars", "proximities", "stored", "nonzeros", "approximation_error", "certified")


def series(records: Sequence[Row], row: Row, name: str) -> list:
    """Return one figure of a row's method, on each of the splits in `records`."""
    step = {key: row[key] for key in ("method", "k", "source")}
    return [select(record["figures"], **step)[0][name] for record in records]


def summarise(records: Sequence[Row], methods: Sequence[Method], protocol: Protocol) -> list[Row]:
    """Return the rows of one data set under one correction, still without a verdict."""
    rows, place = [], {name: records[0][name] for name in ("dataset", "correction")}
    for method in methods:
        row = dict.fromkeys(ROW) | place | method.step
        for name in "test_error", *_MEANS, "seconds":
            row[name] = mean(series(records, row, name))
        row["test_error_sd"], row["test_error_se"] = spread(series(records, row, "test_error"))
        row["not_computed"] = next(filter(None, series(records, row, "not_computed")), None)
        rows.append(row)
    for method, row in zip(methods, rows, strict=True):
        if other := _counterpart(row, method.against, rows):
            row |= {"against": other["method"], "against_k": other["k"]}
            keys = "difference", "difference_low", "difference_high"
            row |= zip(keys, _difference(row, other, records, protocol), strict=True)
        if other := _counterpart(row, method.rival, rows):
            keys = "rival_difference", "rival_low", "rival_high"
            row |= zip(keys, _difference(row, other, records, protocol), strict=True)
            row["rival"] = method.rival
        if method.k is not None and row["approximation_error"] is not None:
            row |= _ratio(row, method.optima, rows, records)
    return [row for method, row in zip(methods, rows, strict=True) if method.listed]


def _counterpart(row: Row, method: str | None, rows: Sequence[Row]) -> Row | None:
    """Return a method's row at the same k or else at its largest, if both rows were computed."""
    others = select(rows, method=method)
    if not others or method == row["method"]:
        return None
    other = (select(others, k=row["k"]) or others)[-1]
    return None if row["not_computed"] or other["not_computed"] else other


def _difference(row: Row, other: Row, records: Sequence[Row], protocol: Protocol) -> tuple:
    """Return by how much one row errs more than another, and the two ends of that interval."""
    ours, its = series(records, row, "wrong"), series(records, other, "wrong")
    gain, loss = (loss_bound(a, b, protocol, RISK / 2) for a, b in [(its, ours), (ours, its)])
    return row["test_error"] - other["test_error"], None if gain is None else -gain, loss


def _ratio(row: Row, optima: Sequence[str], rows: Sequence[Row], records: Sequence[Row]) -> Row:
    """Divide a row's approximation error by that of an exact method at the same k.

    If that was not computed, divide by the least error of any method with weights that it allows.
    This gives a lower bound of the ratio.
    """

    def allows(optimum: str, other: Row) -> bool:
        return optimum != "exact_hull" or all(series(records, other, "convex"))

    peers = select(rows, k=row["k"], source=row["source"])
    if not (allowed := [name for name in optima if allows(name, row)]):
        return {"no_ratio": OUTSIDE_HULL}
    name = next((name for name in allowed if select(peers, method=name)), allowed[0])
    exact, error = select(peers, method=name), row["approximation_error"]
    if exact and exact[0]["approximation_error"] is not None:
        ratio = _quotient(error, exact[0]["approximation_error"])
        reason = ZERO_OPTIMUM if ratio is None else None
        return {"optimum": name, "ratio": ratio, "no_ratio": reason}
    errors = [
        series(records, other, "approximation_error")
        for other in peers
        if other["approximation_error"] is not None and allows(name, other)
    ]
    bound = _quotient(error, float(np.min(errors, axis=0).mean())) if len(errors) > 1 else None
    reason = exact[0]["not_computed"] if exact else NOT_ASKED
    return {"optimum": name, "ratio_at_least": bound, "no_ratio": reason}


def _quotient(error: float, least: float) -> float | None:
    if least <= NEGLIGIBLE:
        return 1.0 if error <= NEGLIGIBLE else None
    return error / least


def mean(values: Sequence[float | None]) -> float | None:
    """Return the mean, or None if a value is missing: to skip failed splits would bias it."""
    return None if None in values else float(np.mean(np.array(values)))


def spread(values: Sequence[float | None]) -> tuple[float | None, float | None]:
    """Return the standard deviation over the splits, and the standard error of their mean."""
    if None in values or len(values) < 2:
        return None, None
    deviation = float(np.std(np.array(values), ddof=1))
    return deviation, deviation / len(values) ** 0.5


def loss_bound(own: Mistakes, other: Mistakes, protocol: Protocol, risk: float) -> float | None:
    """Return an upper bound, at confidence 1 − `risk`, of `own`'s error rate minus `other`'s.

    It is the mean difference plus the larger of two allowances. `split_allowance` measures how the
    difference varies between splits, and is 0 if it happens not to. `point_allowance` grows as
    fewer points are tested. Neither holds for splits of very different sizes, which give None.
    """
    if protocol.overlap is None:
        return None
    lost, gained = np.transpose(
        [
            (protocol.error(number, set(a) - set(b)), protocol.error(number, set(b) - set(a)))
            for number, (a, b) in enumerate(zip(own, other, strict=True))
        ]
    )
    allowance = point_allowance(lost.mean(), gained.mean(), protocol.independent, risk)
    if len(lost) > 1:
        allowance = max(allowance, split_allowance(lost - gained, protocol.overlap, risk))
    return min(float(np.mean(lost - gained)) + allowance, 1.0)


def split_allowance(differences: Vector, overlap: float, risk: float) -> float:
    r"""Return how far the true difference may lie above the splits' mean (Nadeau and Bengio 2003).

    .. math:: t_{J-1}(1 - \alpha)\, s \sqrt{\frac1J + \frac{n_2}{n_1}}

    :math:`s` is the deviation over the :math:`J` splits, and :math:`\alpha` the `risk`. The splits
    share their points, so are not independent. The term `overlap`, :math:`n_2` test points over
    :math:`n_1` training points, keeps the result from falling to 0 as :math:`J` grows.

    >>> round(split_allowance([0.0, 0.01, 0.02, 0.05], overlap=1 / 4, risk=0.025), 4)
    0.0486
    """
    splits = len(differences)
    quantile = special.stdtrit(splits - 1, 1 - risk)
    return float(quantile * np.std(differences, ddof=1) * np.sqrt(1 / splits + overlap))


def point_allowance(lost: float, gained: float, points: int, risk: float) -> float:
    r"""Return how far the true difference may lie above `lost` − `gained`, on independent points.

    Only our model gets the share :math:`p` = `lost` of the points wrong, and only the other the
    share :math:`q` = `gained`. With Clopper and Pearson's exact limits, :math:`p` may truly be
    :math:`a` higher and :math:`q` may be :math:`b` lower. These add like the deviations of two
    shares that exclude each other:

    .. math:: \sqrt{a^2 + b^2 + 2ab \sqrt{\frac{pq}{(1 - p)(1 - q)}}}

    If the models never disagree, this is about 3 over the number of points:

    >>> round(point_allowance(0.0, 0.0, points=100, risk=0.05), 4)
    0.0295
    """
    a, b = _exact_rise(lost, points, risk), _exact_rise(1 - gained, points, risk)
    odds = lost * gained / ((1 - lost) * (1 - gained)) if lost and gained else 0.0
    return float(np.sqrt(a**2 + b**2 + 2 * a * b * np.sqrt(odds)))


def _exact_rise(share: float, points: int, risk: float) -> float:
    """Return how far Clopper and Pearson's upper limit of a binomial share lies above it."""
    count = share * points
    return special.betaincinv(count + 1, points - count, 1 - risk) - share if share < 1 else 0.0
