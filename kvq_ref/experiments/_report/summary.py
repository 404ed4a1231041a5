"""What a comparison found, on one screen."""

from collections.abc import Iterator, Sequence
from math import ceil

from kvq_ref.experiments._plan import BASELINES, VECTOR_METHODS
from kvq_ref.experiments._report.tables import (
    Table,
    error_cells,
    error_header,
    interval_note,
    over_splits,
)
from kvq_ref.experiments._results.rows import Row, distinct, find, named, select
from kvq_ref.experiments._results.statistics import RISK
from kvq_ref.experiments._results.stored import Results
from kvq_ref.experiments._results.verdict import candidates, size


def summary(results: Results) -> Table:
    """Return the rows that matter most, with a verdict for each correction as the notes."""
    settings, (data,) = results.settings, results.datasets
    corrections, header = settings["corrections"], error_header(results)
    several, sections, notes = len(corrections) > 1, [], []
    for correction in corrections:
        rows = select(results.rows, correction=correction)
        label = [correction] if several else []
        sections.append([label + error_cells(row, "sd", header) for row in _shown(rows, several)])
        text = " ".join([_verdict(rows, settings["margin"]), *_better_baselines(rows)])
        notes.append(f"({correction}) {text}" if several else text)
    title = (
        f"{data['name']}, {', '.join(corrections)}: kernel {settings['rule'].upper()} on "
        f"{data['points']} points, {over_splits(results, 'sd')}"
    )
    notes += interval_note(results)
    return Table(title, ["correction"] * several + header, sections, notes, 1 + several)


def _shown(rows: Sequence[Row], briefly: bool) -> list[Row]:
    """Pick the dense model, the baselines and the verdict's model.

    Unless `briefly`, add distil at three values of k, with the best other method at each. For
    vectors, the models of Villmann et al. take the place of those other methods.
    """
    ks, second_paper = distinct(rows, "k"), [r for r in rows if r["method"] in VECTOR_METHODS]
    picked = [row for row in rows if row["method"] in ("dense", *BASELINES)]
    picked.append(_named_by_verdict(rows) or {})
    if not briefly or not candidates(rows):
        picked += [row for row in second_paper if row["k"] in (None, *ks[-1:])]
        for k in {*ks[:1], *ks[len(ks) // 2 :][:1], *ks[-1:]}:
            others = [row for row in select(rows, k=k) if row["method"] != "distil"]
            picked += select(rows, method="distil", k=k)
            picked += [] if second_paper else sorted(others, key=_error)[:1]
    return [row for row in rows if row in picked] or list(rows)


def _named_by_verdict(rows: Sequence[Row]) -> Row | None:
    """Return the smallest model within the margin or, failing that, the one that came nearest."""
    if within := select(rows, within_margin=True):
        return min(within, key=lambda row: (size(row), row["loss_bound"]))
    failed = select(rows, within_margin=False)
    return min(failed, key=lambda row: (row["loss_bound"], size(row)), default=None)


def _verdict(rows: Sequence[Row], margin: float | None) -> str:
    dense, row = find(rows, method="dense"), _named_by_verdict(rows)
    if dense is None:
        return "To test the methods against the dense model, add dense to --methods."
    if dense["not_computed"]:
        return f"The dense model was not computed ({dense['not_computed']}), so nothing is tested."
    if margin is None:
        return "Results of an earlier version hold too little for a verdict. Run compare again."
    if not candidates(rows):
        return "No sparse model here is smaller than the dense one."
    if row is None:
        return "Without an interval, these data cannot tell whether a smaller model is as good."
    claim = f"at most {margin:g} point{'s' * (margin != 1)} against the dense one"
    needs = (
        f"needs {row['proximities']:.0f} of {dense['proximities']:.0f} proximities"
        if row["stored"] is None
        else f"stores {row['stored']:.0f} numbers in place of {dense['stored']:.0f}"
    )
    methods = len(distinct(candidates(rows), "method"))
    corrected = f", corrected for {methods} methods," if methods > 1 else ""
    facts = (
        f"With {row['exemplars']:.0f} exemplars, it {needs} and errs {_error(row):.1%} against "
        f"{_error(dense):.1%}. The one-sided {1 - RISK:.0%} bound of its loss{corrected} is "
        f"{_points(row['loss_bound'])} points"
    )
    if row["within_margin"]:
        return f"The smallest model shown to lose {claim} is {named(row)}. {facts}."
    if row["loss_bound"] <= margin / 100:
        facts += ", but that does not count, since a larger k failed the test"
    elif row["difference_low"] > margin / 100:
        facts += ", and it is shown to lose more than the margin. Try a larger -k"
    tested = "any method" if methods > 1 else row["method"]
    return (
        f"These data cannot tell whether some size of {tested} loses {claim}. The nearest is "
        f"{named(row)}. {facts}."
    )


def _better_baselines(rows: Sequence[Row]) -> Iterator[str]:
    """Yield a sentence on the baselines that err less than the dense model, if any does."""
    better = [
        row for row in rows if row["method"] in BASELINES and (row["difference"] or 0) < -5e-4
    ]
    if not better:
        return
    shown = [row["method"] for row in better if (row["difference_high"] or 0) < 0]
    errors = " and ".join(f"{row['method']} ({_error(row):.1%})" for row in better)
    evidence = f"For {' and '.join(shown)}, that is significant" if shown else "That may be chance"
    yield f"The dense model is beaten by {errors}. {evidence}."


def _points(bound: float) -> str:
    """Write a bound in points, rounded up, so that one above the margin never looks within it.

    >>> _points(0.0301), _points(0.03)
    ('3.1', '3.0')
    """
    return f"{ceil(round(1000 * bound, 6)) / 10:z.1f}"


def _error(row: Row) -> float:
    return float("inf") if row["test_error"] is None else row["test_error"]
