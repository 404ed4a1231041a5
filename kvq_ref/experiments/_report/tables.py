"""Results as tables of plain text, which the terminal and LaTeX then lay out."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from kvq_ref.experiments._plan import SINGLE, SPARSIFIERS
from kvq_ref.experiments._results.rows import (
    NOT_ASKED,
    OUTSIDE_HULL,
    ZERO_OPTIMUM,
    Row,
    distinct,
    select,
)
from kvq_ref.experiments._results.statistics import CONFIDENCE
from kvq_ref.experiments._results.stored import Results
from kvq_ref.experiments._trial.fitting import DIVERGED, NO_KERNEL, OUT_OF_REACH

NOT_COMPUTED = "not computed"

#: Whose exemplars are shown, if several methods were run: convex weights read best.
_READABLE = ("exact_hull", "greedy_hull", "best_subset", "omp", "exact_l1_refit", "exact_l1")

_REASONS = {
    OUT_OF_REACH: "An optimum is not computed where the search would try too many supports (see "
    "--max-subsets).",
    NO_KERNEL: "The matrix is indefinite, so what needs true distances is not computed. Use "
    "--correction clip or flip (SpectrumCorrection).",
    DIVERGED: "Training diverged on some split, so what rests on it is not computed. Use "
    "--correction clip or flip (SpectrumCorrection), or --convex.",
    NOT_ASKED: "For an exact ratio, --methods must name its optimum: exact_hull or best_subset.",
    OUTSIDE_HULL: "Outside hull: a negative weight was kept, so exact_hull is no yardstick.",
    ZERO_OPTIMUM: "Optimum is 0: it is exact, and this method is not.",
}

_ERROR_LEGEND = (
    "The difference is from the dense model's error on the same splits, in points. Its "
    f"{CONFIDENCE:.0%} interval allows for overlapping splits and for the number of comparisons. "
    "Exemplars are the distinct training points in a model, which for the SVM are its support "
    "vectors. Proximities are those that a prediction needs from a new point."
)

_APPROXIMATION_LEGEND = (
    "Non-zeros and approximation error are means for one prototype. That error is the squared "
    "distance to the dense prototype, over the data's variance. Ratio divides it by the optimum's: "
    "exact_hull for convex weights, best_subset for free ones. Without the optimum, it is at least "
    "the ratio to the best method that was run. Certified test points provably keep the dense "
    "model's label."
)

ERROR_HEADER = ("method", "k", "test error %", "difference", "interval", "exemplars", "proximities")


class Table(NamedTuple):
    """Cells of text. Rules part the `sections`, and the first `labels` columns align left."""

    title: str
    header: Sequence[str]
    sections: Sequence[Sequence[Sequence[str]]]
    notes: Sequence[str] = ()
    labels: int = 1
    #: Whether the last column is running text, which may take several lines.
    prose: bool = False


def equal_k_rows(results: Results) -> list[Row]:
    """Return the rows that compare the methods at equal k: in `reproduce`, the extension."""
    if results.command == "compare":
        return results.rows
    return [row for row in results.rows if SINGLE in (row["method"], row["source"])]


def equal_k_tables(results: Results, spread: str) -> Iterator[Table]:
    """Yield two tables for each data set and correction. `spread` is "sd" or "se"."""
    rows = equal_k_rows(results)
    for place, found in groupby(rows, _place):
        group, where, last = list(found), ", ".join(place), place == _place(rows[-1])
        yield Table(
            f"{where}: test error and size, {over_splits(results, spread)}",
            (*ERROR_HEADER, "CPU ms"),
            _by_k(group, lambda row: [*error_cells(row, spread), _milliseconds(row)]),
            [_ERROR_LEGEND, *_reasons(rows, "not_computed")] if last else [],
        )
        if sparse := [row for row in group if row["method"] in ("sparse_training", *SPARSIFIERS)]:
            yield Table(
                f"{where}: how near the sparse prototypes come to the dense ones",
                ("method", "k", "non-zeros", "approx. error", "ratio", "certified %"),
                _by_k(sparse, _approximation_cells),
                [_APPROXIMATION_LEGEND, *_reasons(rows, "no_ratio")] if last else [],
            )


def error_cells(row: Row, spread: str) -> list[str]:
    """Return a row's cells under `ERROR_HEADER`."""
    low, high = row["difference_low"], row["difference_high"]
    return [
        row["method"],
        _number(row["k"], "d"),
        with_spread(row["test_error"], row[f"test_error_{spread}"], digits=1),
        _number(row["difference"], "+z.1f", 100),
        "" if low is None else f"{100 * max(low, -1):+z.1f} to {100 * min(high, 1):+z.1f}",
        whole(row["exemplars"]),
        whole(row["proximities"]),
    ]


def over_splits(results: Results, spread: str) -> str:
    """Say what the figures are the mean of."""
    splits, kind = results.settings["splits"], {"sd": "deviation", "se": "error"}[spread]
    return f"mean ± standard {kind} over {splits} splits" if splits > 1 else "1 split"


def _reasons(rows: Sequence[Row], name: str) -> list[str]:
    """Explain the gaps that the rows record under a key."""
    return [note for reason, note in _REASONS.items() if reason in distinct(rows, name)]


def exemplar_tables(results: Results) -> Iterator[Table]:
    """Yield, for each correction, the points and weights of one method's prototypes."""
    for correction in distinct(results.exemplars, "correction"):
        shown = shown_exemplars(select(results.exemplars, correction=correction))
        lines = []
        for _, group in groupby(shown, lambda each: each["prototype"]):
            parts = list(group)
            lines.append([str(parts[0]["class"]), ", ".join(map(_term, parts))])
        title = "Prototypes by {method} at k = {k}, on the first split ({correction})"
        header = ("class", "exemplars (weights)")
        yield Table(title.format(**shown[0]), header, [lines], labels=2, prose=True)


def shown_exemplars(
    exemplars: Sequence[dict[str, Any]], method: str | None = None, k: int | None = None
) -> list[dict[str, Any]]:
    """Pick one model's exemplars: by default the most readable method's, at the k nearest 3."""
    if method is not None:
        exemplars = select(exemplars, method=method)
    if k is None and exemplars:
        k = min(distinct(exemplars, "k"), key=lambda each: (each == 1, abs(each - 3)))
    exemplars = select(exemplars, k=k)
    methods = distinct(exemplars, "method")
    ranked = [name for name in _READABLE if name in methods] + methods
    return select(exemplars, method=ranked[0]) if ranked else []


def weight(value: float) -> str:
    """Write a weight with two decimals, unless that would make it 0.

    >>> weight(0.456), weight(-0.0004)
    ('0.46', '-0.0004')
    """
    return f"{value:.2f}" if 0.005 <= abs(value) < 1000 else f"{value:.1g}"


def with_spread(value: float | None, spread: float | None, digits: int, unit: float = 100) -> str:
    """Write a mean and its spread, in per cent unless `unit` is 1.

    >>> with_spread(0.125, 0.02, digits=1)
    '12.5 ± 2.0'
    """
    if value is None:
        return NOT_COMPUTED
    mean = f"{unit * value:.{digits}f}"
    return mean if spread is None else f"{mean} ± {unit * spread:.{digits}f}"


def whole(value: float | None) -> str:
    """Write a mean count as a whole number."""
    return _number(value, ".0f")


def _term(exemplar: dict[str, Any]) -> str:
    """Write an exemplar's name and weight, and its class if that is not the prototype's."""
    foreign = "" if exemplar["label"] == exemplar["class"] else f", of class {exemplar['label']}"
    return f"{exemplar['name']} ({weight(exemplar['weight'])}{foreign})"


def _place(row: Row) -> tuple[str, str]:
    return row["dataset"], row["correction"]


def _by_k(rows: Sequence[Row], cells: Callable[[Row], list[str]]) -> list[list[list[str]]]:
    return [list(map(cells, section)) for _, section in groupby(rows, lambda row: row["k"])]


def _approximation_cells(row: Row) -> list[str]:
    no_ratio = {None: "", OUTSIDE_HULL: "outside hull", ZERO_OPTIMUM: ZERO_OPTIMUM}
    ratio = _fixed(row["ratio"], 2) or no_ratio.get(row["no_ratio"], NOT_COMPUTED)
    if row["ratio_at_least"] is not None:
        ratio = f"at least {_fixed(row['ratio_at_least'], 2)}"
    return [
        row["method"],
        _number(row["k"], "d"),
        _number(row["nonzeros"], ".1f") or NOT_COMPUTED,
        _fixed(row["approximation_error"], 4),
        ratio,
        _number(row["certified"], ".0f", 100),
    ]


def _milliseconds(row: Row) -> str:
    return _number(row["seconds"], ".0f", 1000)


def _number(value: float | None, form: str, unit: int = 1) -> str:
    return "" if value is None else format(unit * value, form)


def _fixed(value: float | None, digits: int) -> str:
    return _number(value, f".{digits}f" if (value or 0) < 1e4 else ".1e")
