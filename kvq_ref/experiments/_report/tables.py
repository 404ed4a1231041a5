"""Results as tables of plain text, which the terminal and LaTeX then lay out."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from kvq_ref.experiments._plan import SINGLE, SPARSIFIERS, VECTOR_METHODS
from kvq_ref.experiments._results.rows import (
    DIFFERENCE,
    NOT_ASKED,
    OUTSIDE_HULL,
    RIVAL,
    ZERO_OPTIMUM,
    Row,
    distinct,
    named,
    select,
)
from kvq_ref.experiments._results.statistics import RISK
from kvq_ref.experiments._results.stored import Results
from kvq_ref.experiments._trial.fitting import DIVERGED, NO_KERNEL, OUT_OF_REACH

NOT_COMPUTED = "not computed"

#: The first of these that was run has its exemplars shown. Convex weights are the easiest to read.
_READABLE = ("exact_hull", "greedy_hull", "best_subset", "omp", "exact_l1_refit", "exact_l1")

_REASONS = {
    OUT_OF_REACH: "An optimum is not computed where the search would try too many supports (see "
    "--max-subsets).",
    NO_KERNEL: "The matrix is indefinite, so what needs true distances is not computed. Use "
    "--correction clip or flip (SpectrumCorrection).",
    DIVERGED: "Training diverged on some split, so what rests on it is not computed. Use "
    "--correction clip or flip (SpectrumCorrection), or --convex.",
    NOT_ASKED: "For an exact ratio, --methods must name its optimum: exact_hull or best_subset.",
    OUTSIDE_HULL: "Outside hull: a negative weight was kept, so exact_hull is not its optimum.",
    ZERO_OPTIMUM: "Optimum is 0: the optimum has no error, so this method's has no ratio to it.",
}

_ERROR_LEGEND = (
    "The difference is from the dense model's error on the same splits, in points. Exemplars are "
    "the distinct training points in a model, which for the SVM are its support vectors."
)

#: What the last column of `error_header` holds.
_COST_LEGENDS = {
    "proximities": "Proximities are those that a prediction needs from a new point.",
    "numbers stored": "The numbers stored are a model's vectors, weights and bandwidth.",
}

#: What a model of `RIVALS` changes.
_CHANGES = {
    "gaussian_glvq": "a Gaussian metric",
    "matrix_glvq": "a learned matrix",
    "kernel_glvq": "prototypes in the feature space",
    "nystroem_glvq": "Nystroem's approximation",
}

_APPROXIMATION_LEGEND = (
    "Non-zeros and approximation error are means for one prototype. That error is the squared "
    "distance to the dense prototype, over the data's variance. Ratio divides it by the optimum's: "
    "exact_hull for convex weights, best_subset for free ones. Without the optimum, it is at least "
    "the ratio to the best method that was run. Certified test points provably keep the dense "
    "model's label."
)


class Table(NamedTuple):
    """Cells of text. A line separates the `sections`, and the first `labels` columns align left."""

    title: str
    header: Sequence[str]
    sections: Sequence[Sequence[Sequence[str]]]
    notes: Sequence[str] = ()
    labels: int = 1
    #: Whether the last column is running text, which may take several lines.
    prose: bool = False


def equal_k_rows(results: Results) -> list[Row]:
    """Return the rows that compare the methods at equal k: in `reproduce`, those we add."""
    if results.command == "compare":
        return results.rows
    return [row for row in results.rows if SINGLE in (row["method"], row["source"])]


def equal_k_tables(results: Results, spread: str) -> Iterator[Table]:
    """Yield two tables for each data set and correction. `spread` is "sd" or "se"."""
    rows, header = equal_k_rows(results), error_header(results)
    legend = " ".join([_ERROR_LEGEND, _COST_LEGENDS[header[-1]], *interval_note(results)])
    for place, found in groupby(rows, _place):
        group, where, last = list(found), ", ".join(place), place == _place(rows[-1])
        yield Table(
            f"{where}: test error and size, {over_splits(results, spread)}",
            (*header, "CPU ms"),
            _by_k(group, lambda row: [*error_cells(row, spread, header), _milliseconds(row)]),
            [legend, *_reasons(rows, "not_computed")] if last else [],
        )
        if sparse := [row for row in group if row["method"] in ("sparse_training", *SPARSIFIERS)]:
            yield Table(
                f"{where}: how near the sparse prototypes come to the dense ones",
                ("method", "k", "non-zeros", "approx. error", "ratio", "certified %"),
                _by_k(sparse, _approximation_cells),
                [_APPROXIMATION_LEGEND, *_reasons(rows, "no_ratio")] if last else [],
            )


def rival_tables(results: Results) -> Iterator[Table]:
    """Yield, for vectors, the table that tests the claims of Villmann et al. one at a time."""
    rows = select(results.rows, correction=results.settings["corrections"][0])
    lines = [
        [_CHANGES[row["method"]], named(row), row["rival"], *_difference_cells(row, RIVAL[1:])]
        for row in rows
        if row["rival"]
    ]
    if lines:
        title = f"{rows[0]['dataset']}: what each change to GLVQ adds to the test error, in points"
        header = ("change", "with it", "without it", "difference", "interval")
        yield Table(title, header, [lines], labels=3)


def error_header(results: Results) -> list[str]:
    """Name the columns of a table of errors. For vectors, proximities cost nothing to measure."""
    cost = "numbers stored" if distinct(results.rows, "stored") else "proximities"
    return ["method", "k", "test error %", "difference", "interval", "exemplars", cost]


def error_cells(row: Row, spread: str, header: Sequence[str]) -> list[str]:
    """Return a row's cells under `error_header`."""
    return [
        row["method"],
        _number(row["k"], "d"),
        with_spread(row["test_error"], row[f"test_error_{spread}"], digits=1),
        *_difference_cells(row, DIFFERENCE[:3]),
        whole(row["exemplars"]),
        whole(row["proximities" if "proximities" in header else "stored"]),
    ]


def interval_note(results: Results) -> list[str]:
    """Say what the intervals allow for, or why there are none."""
    settings, counts = results.settings, distinct(results.rows, "comparisons")
    if not counts:
        unlike = settings["splits"] > 1 and distinct(results.rows, "difference")
        return ["The splits differ too much in size for an interval."] if unlike else []
    if results.splits[0]["train"] is None:  # results of version 2
        return [f"The {1 - RISK:.0%} intervals of a table hold all at once (Bonferroni)."]
    tested = "points" if results.datasets[0]["groups"] is None else "groups"
    rest = (
        "and for the overlap of the splits (Nadeau and Bengio)"
        if settings["splits"] > 1
        else "but not for how another training part would change the models"
    )
    return [
        f"Each {1 - RISK:.0%} interval stands alone. It allows for the number of {tested} tested, "
        f"{rest}."
    ]


def over_splits(results: Results, spread: str) -> str:
    """Say what the figures are the mean of."""
    settings, kind = results.settings, {"sd": "deviation", "se": "error"}[spread]
    by = " by groups" if settings["protocol"] == "random" and results.datasets[0]["groups"] else ""
    text = f"mean ± standard {kind} over {settings['splits']} splits{by}"
    if settings["splits"] == 1:
        text = "the published split" if settings["protocol"] == "published" else f"1 split{by}"
    return f"{text}, classes balanced" if settings["balanced"] else text


def _difference_cells(row: Row, keys: Sequence[str]) -> list[str]:
    difference, low, high = (row[key] for key in keys)
    interval = "" if low is None else f"{100 * max(low, -1):+z.1f} to {100 * min(high, 1):+z.1f}"
    return [_number(difference, "+z.1f", 100), interval]


def _reasons(rows: Sequence[Row], name: str) -> list[str]:
    """Return a note for each reason for a missing figure that the rows give under `name`."""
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


def with_spread(value: float | None, spread: float | None, digits: int, factor: float = 100) -> str:
    """Write a mean and its spread, both multiplied by `factor`: by default, in per cent.

    >>> with_spread(0.125, 0.02, digits=1)
    '12.5 ± 2.0'
    """
    if value is None:
        return NOT_COMPUTED
    mean = f"{factor * value:.{digits}f}"
    return mean if spread is None else f"{mean} ± {factor * spread:.{digits}f}"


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
    """Give each k a section, and the models of Villmann et al. one of their own."""
    sections = groupby(rows, lambda row: row["method"] in VECTOR_METHODS or str(row["k"]))
    return [list(map(cells, section)) for _, section in sections]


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


def _number(value: float | None, form: str, factor: int = 1) -> str:
    return "" if value is None else format(factor * value, form)


def _fixed(value: float | None, digits: int) -> str:
    return _number(value, f".{digits}f" if (value or 0) < 1e4 else ".1e")
