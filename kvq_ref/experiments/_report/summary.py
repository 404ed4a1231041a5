"""What a comparison found, on one screen."""

from collections.abc import Sequence

from kvq_ref.experiments._report.tables import ERROR_HEADER, Table, error_cells, over_splits
from kvq_ref.experiments._results.rows import Row, distinct, find, select
from kvq_ref.experiments._results.statistics import CONFIDENCE
from kvq_ref.experiments._results.stored import Results

#: A test error this far above the dense model's still counts as near it.
NEAR = 0.02

_LIMITS = (
    "An interval above 0 shows that a model is worse. One that reaches 0 does not show that it is "
    "as good: few points or splits make it wide, and only its upper end limits the loss. The "
    f"{CONFIDENCE:.0%} intervals allow for overlapping splits (Nadeau and Bengio) and all {{}} "
    "(Bonferroni)."
)


def summary(results: Results) -> Table:
    """Return the rows that matter most, with a verdict for each correction as the notes."""
    corrections, (data,) = results.settings["corrections"], results.datasets
    several, sections, notes = len(corrections) > 1, [], []
    for correction in corrections:
        rows = select(results.rows, correction=correction)
        label = [correction] if several else []
        sections.append([label + error_cells(row, "sd") for row in _shown(rows, several)])
        notes.append(f"({correction}) {_verdict(rows)}" if several else _verdict(rows))
    if counts := distinct(results.rows, "comparisons"):
        notes.append(_LIMITS.format("comparisons" if several else f"{counts[0]} comparisons"))
    title = (
        f"{data['name']}, {', '.join(corrections)}: kernel {results.settings['rule'].upper()} on "
        f"{data['points']} points, {over_splits(results, 'sd')}"
    )
    return Table(title, ["correction"] * several + [*ERROR_HEADER], sections, notes, 1 + several)


def is_near(row: Row) -> bool:
    """Say whether a row errs at most `NEAR` more than the dense model, rounding aside."""
    return row["difference"] is not None and row["difference"] <= NEAR + 1e-12


def _is_not_worse(row: Row) -> bool:
    return row["difference_low"] is not None and row["difference_low"] <= 1e-12


def _size(row: Row) -> tuple[int, int]:
    return round(row["proximities"]), round(row["exemplars"])


def _smaller_than_dense(rows: Sequence[Row]) -> list[Row]:
    """Return those rows, by the proximities that they need, then their exemplars and error."""
    dense = find(rows, method="dense")
    if dense is None or dense["exemplars"] is None:
        return []
    smaller = [row for row in rows if row["exemplars"] is not None and _size(row) < _size(dense)]
    return sorted(smaller, key=lambda row: (_size(row), row["test_error"]))


def _shown(rows: Sequence[Row], briefly: bool) -> list[Row]:
    """Pick the baselines, the verdict's rows and, for three k, distil and the best other method."""
    smaller, ks = _smaller_than_dense(rows), distinct(rows, "k")
    picked = [row for row in rows if row["method"] in ("dense", "svm")]
    picked += [next(filter(test, smaller), {}) for test in (_is_not_worse, is_near)]
    if not briefly or not smaller:
        picked += select(rows, method="knn")
        for k in {*ks[:1], *ks[len(ks) // 2 :][:1], *ks[-1:]}:
            others = [row for row in select(rows, k=k) if row["method"] != "distil"]
            picked += select(rows, method="distil", k=k) + sorted(others, key=_error)[:1]
    return [row for row in rows if row in picked] or list(rows)


def _verdict(rows: Sequence[Row]) -> str:
    dense, smaller = find(rows, method="dense"), _smaller_than_dense(rows)
    if dense is None:
        return "To test the methods against the dense model, add dense to --methods."
    if dense["not_computed"]:
        return f"The dense model was not computed ({dense['not_computed']}), so nothing is tested."
    if not smaller:
        return "No model here is smaller than the dense one."
    chosen, near = (next(filter(test, smaller), None) for test in (_is_not_worse, is_near))
    if dense["test_error_sd"] is None:
        text = "One split allows no test of significance: use more --splits."
    elif chosen is None:
        text = "Every smaller model is significantly worse than the dense one."
    else:
        loss = 100 * min(chosen["difference_high"], 1)
        text = (
            f"The smallest model not significantly worse than the dense one is {_named(chosen)}. "
            f"With {chosen['exemplars']:.0f} exemplars, it needs {chosen['proximities']:.0f} of "
            f"{dense['proximities']:.0f} proximities and errs {_error(chosen):.1%} against "
            f"{_error(dense):.1%}"
            + (f", but may be up to {loss:.1f} points worse." if loss >= 0.05 else ".")
        )
    if near is None or near is chosen:
        return text
    return f"{text} The smallest within {100 * NEAR:g} points on average is {_named(near)}."


def _error(row: Row) -> float:
    return float("inf") if row["test_error"] is None else row["test_error"]


def _named(row: Row) -> str:
    return row["method"] if row["k"] is None else f"{row['method']} at k = {row['k']}"
