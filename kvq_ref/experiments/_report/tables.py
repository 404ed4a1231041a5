"""Results as tables of plain text, which the terminal and LaTeX then lay out."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from kvq_ref.experiments._plan import SINGLE
from kvq_ref.experiments._results.rows import (
    NOT_ASKED,
    OUTSIDE_HULL,
    ZERO_OPTIMUM,
    Row,
    distinct,
    select,
)
from kvq_ref.experiments._results.stored import Results
from kvq_ref.experiments._trial.measure import DIVERGED, NO_KERNEL, OUT_OF_REACH

NOT_COMPUTED = "not computed"

#: Whose exemplars are shown, if several methods were run: convex weights read best.
_READABLE = ("exact_hull", "greedy_hull", "best_subset", "omp", "exact_l1_refit", "exact_l1")

_REASONS = {
    OUT_OF_REACH: "An optimum, or a ratio to it, is not computed where the search would try too "
    "many supports (see --max-subsets).",
    NO_KERNEL: "The matrix is indefinite, so what needs true distances is not computed. Use "
    "--correction clip or flip (SpectrumCorrection).",
    DIVERGED: "Training diverged on some split, so what rests on it is not computed. Use "
    "--correction clip or flip (SpectrumCorrection), or --convex.",
    NOT_ASKED: "A ratio is not computed unless --methods names its optimum: exact_hull or "
    "best_subset.",
    OUTSIDE_HULL: "Outside hull: a negative weight was kept, so exact_hull is no yardstick.",
    ZERO_OPTIMUM: "Optimum is 0: it is exact, and this method is not.",
}

_LEGEND = (
    "Non-zeros and approximation error are means for one prototype. That error is the squared "
    "distance to the dense prototype, over the data's variance. Ratio divides it by the optimum's: "
    "exact_hull for convex weights, best_subset for free ones. Certified test points provably keep "
    "the dense model's label."
)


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
    """Yield a table for each data set and correction. `spread` is "sd" or "se"."""
    rows = equal_k_rows(results)
    groups = [list(group) for _, group in groupby(rows, _place)]
    splits = counted(results.settings["splits"], "split")
    kind = {"sd": "standard deviation", "se": "standard error"}[spread]
    header = ("method", "k", "test error %", "non-zeros", "approx. error", "ratio", "certified %")
    for group in groups:
        sections = [
            [_cells(row, spread) for row in section]
            for _, section in groupby(group, lambda row: row["k"])
        ]
        how = f"mean ± {kind} over {splits}" if results.settings["splits"] > 1 else splits
        title = "{}, {}: ".format(*_place(group[0])) + how
        notes = [_LEGEND, *_reasons(rows)] if group is groups[-1] else []
        yield Table(title, (*header, "CPU ms"), sections, notes)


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


def counted(count: int, noun: str) -> str:
    """Write a count with its noun."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _term(exemplar: dict[str, Any]) -> str:
    """Write an exemplar's name and weight, and its class if that is not the prototype's."""
    foreign = "" if exemplar["label"] == exemplar["class"] else f", of class {exemplar['label']}"
    return f"{exemplar['name']} ({weight(exemplar['weight'])}{foreign})"


def _place(row: Row) -> tuple[str, str]:
    return row["dataset"], row["correction"]


def _cells(row: Row, spread: str) -> list[str]:
    no_ratio = {None: "", OUTSIDE_HULL: "outside hull", ZERO_OPTIMUM: ZERO_OPTIMUM}
    return [
        row["method"],
        _number(row["k"], "d"),
        with_spread(row["test_error"], row[f"test_error_{spread}"], digits=1),
        _number(row["nonzeros"], ".1f"),
        _fixed(row["approximation_error"], 4),
        _fixed(row["ratio"], 2) or no_ratio.get(row["no_ratio"], NOT_COMPUTED),
        _number(row["certified"], ".0f", unit=100),
        _number(row["seconds"], ".0f", unit=1000),
    ]


def _number(value: float | None, form: str, unit: int = 1) -> str:
    return "" if value is None else format(unit * value, form)


def _fixed(value: float | None, digits: int) -> str:
    return _number(value, f".{digits}f" if (value or 0) < 1e4 else ".1e")


def _reasons(rows: Sequence[Row]) -> list[str]:
    found = distinct(rows, "not_computed") + distinct(rows, "no_ratio")
    return [note for reason, note in _REASONS.items() if reason in found]
