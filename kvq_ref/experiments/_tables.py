"""The tables of `compare` and `reproduce`, and the sentences below them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from kvq_ref._util.names import some
from kvq_ref._util.tables import Table, as_text, latex, to_csv
from kvq_ref.experiments._methods import BASELINES
from kvq_ref.experiments._results import (
    DIVERGED,
    NO_KERNEL,
    NOT_ASKED,
    OUT_OF_REACH,
    OUTSIDE_HULL,
    SINGLE,
    ZERO_OPTIMUM,
    Results,
    Row,
    distinct,
    is_sparse,
    named,
    select,
)
from kvq_ref.experiments._statistics import RISK
from kvq_ref.experiments._verdict import better_baselines, verdict

NOT_COMPUTED = "not computed"

#: The methods that a summary and a figure show, of a run with more than `_FEW` methods.
_FEATURED, _FEW = ("dense", SINGLE, "omp", "distil", *BASELINES, "glvq", "matrix_glvq"), 7

#: The rows of the summary of `reproduce`.
_SMALLEST = ("dense", "nearest_exemplars at k = 1", "omp", "distil at k = 1", "distil at k = 3")

#: The first of these that was run has its exemplars shown. Convex weights are the easiest to read.
_READABLE = ("exact_hull", "greedy_hull", "best_subset", "omp", "exact_l1_refit", "exact_l1")

_REASONS = {
    OUT_OF_REACH: "An optimum is not computed where the search would try too many supports (see "
    "--max-subsets).",
    NO_KERNEL: "The matrix is indefinite, so what needs true distances is not computed. Use "
    "--correction clip or flip (SpectrumCorrection).",
    DIVERGED: "Training failed on some split, so what rests on it is not computed. Use "
    "--correction clip or flip (SpectrumCorrection), or --convex.",
    NOT_ASKED: "For an exact ratio, --methods must name its optimum: exact_hull or best_subset.",
    OUTSIDE_HULL: "Outside the hull: a negative weight was kept, so exact_hull is not its optimum.",
    ZERO_OPTIMUM: "Optimum is 0: the optimum has no error, so this method's has no ratio to it.",
}

#: A sentence for each fact about a data set's splits.
_SPLIT_NOTES = {
    "untested_classes": "no split tests the classes {}",
    "unlearned_classes": "a split tests the classes {} but trains on none of their points",
    "copies_across_splits": "{} points are tested while an equal row trains, which may be a leak",
    "points_in_paper": "the number of points differs from the paper's {}",
}

#: How each column writes a row's cell.
_COLUMNS: dict[str, Callable[[Row], str]] = {
    "correction": lambda row: row["correction"],
    "method": lambda row: row["method"],
    "k": lambda row: _number(row["k"], "d"),
    "test error %": lambda row: _with_spread(row["test_error"], row["spread"]),
    "difference": lambda row: _number(row["difference"], "+z.1f", 100),
    "interval": lambda row: _interval(row["difference_low"], row["difference_high"]),
    "rival": lambda row: row["rival"],
    "its difference": lambda row: _number(row["rival_difference"], "+z.1f", 100),
    "its interval": lambda row: _interval(row["rival_low"], row["rival_high"]),
    "exemplars": lambda row: _number(row["exemplars"], ".0f"),
    "proximities": lambda row: _number(row["proximities"], ".0f"),
    "numbers stored": lambda row: _number(row["stored"], ".0f"),
    "CPU ms": lambda row: _number(row["seconds"], ".0f", 1000),
    "non-zeros": lambda row: _number(row["nonzeros"], ".1f"),
    "approx. error": lambda row: _fixed(row["approximation_error"], 4),
    "ratio": lambda row: _ratio(row),
    "optimum": lambda row: row["optimum"] or "",
    "certified %": lambda row: _number(row["certified"], ".0f", 100),
}

_APPROXIMATION_COLUMNS = [
    *("method", "k", "non-zeros", "approx. error", "ratio", "optimum", "certified %")
]

_LEGENDS = {
    "exemplars": "Exemplars are the distinct training points in a model, which for the SVM are "
    "its support vectors.",
    "proximities": "Proximities are those that a prediction needs from a new point.",
    "numbers stored": "The numbers stored are a model's vectors, weights and bandwidth.",
    "non-zeros": "Non-zeros are those of one prototype.",
    "approx. error": "The approximation error is a prototype's mean squared distance to the dense "
    "one, over the data's variance.",
    "ratio": "Ratio divides the approximation error by the optimum's: exact_hull for convex "
    "weights, best_subset for free ones. 'At least' divides it by the best method's.",
    "certified %": "Certified test points provably keep the dense model's label.",
}


def report(results: Results, summary: bool = False) -> str:
    """Return the tables that the command line prints: all of them, or only the `summary`."""
    return "".join(map(as_text, tables(results)[: 1 if summary else None])).rstrip()


def tables(results: Results) -> list[Table]:
    """Return every table, in the order in which it is read. The first is the summary."""
    if results.command == "reproduce":
        return [*_paper_tables(results), *_full_tables(results)]
    return [_summary(results), *_rivals(results), *_full_tables(results), *_exemplars(results)]


def files(results: Results) -> dict[str, str | bytes]:
    """Return every stored file but the figures, by its name."""
    rows = [{name: row[name] for name in row if name != "paper"} for row in results]
    for flat, row in zip(rows, results, strict=True):
        for figure, cell in row.get("paper", {}).items():
            flat |= {figure: cell["ours"], f"{figure}_se": cell["standard_error"]}
            flat |= {f"{figure}_paper": cell["printed"], f"{figure}_agrees": cell["agrees"]}
    found: dict[str, str | bytes] = {"results.json": results.to_json(), "results.csv": to_csv(rows)}
    found["results.tex"] = "\n".join(map(latex, tables(results)))
    return found | ({"exemplars.csv": to_csv(results.exemplars)} if results.exemplars else {})


def equal_k_rows(results: Results) -> list[Row]:
    """Return the rows that compare the methods at equal k: in `reproduce`, those that we add."""
    if results.command == "compare":
        return results.rows
    return [row for row in results.rows if SINGLE in (row["method"], row["source"])]


def featured(results: Results) -> list[str]:
    """Name the methods that a summary and a figure show. No error plays a part in this choice."""
    methods, settings = distinct(equal_k_rows(results), "method"), results.settings
    wanted = {*_FEATURED, *settings.get("own_methods", ()), settings.get("against")}
    return methods if len(methods) <= _FEW else [name for name in methods if name in wanted]


def _table(
    results: Results, title: str, sections: Sequence[Sequence[Row]], header: Sequence[str]
) -> Table:
    """Write rows under those columns of `header` in which some cell is neither blank nor 0."""
    spread = "test_error_sd" if results.command == "compare" else "test_error_se"
    cells = [
        [{name: _COLUMNS[name](row | {"spread": row[spread]}) for name in header} for row in part]
        for part in sections
    ]
    kept = [
        at for at in header if any(line[at] not in ("", "0") for part in cells for line in part)
    ]
    lines = [[[line[name] for name in kept] for line in part] for part in cells]
    notes = _difference_note(results) if "difference" in kept else []
    return Table(title, kept, lines, notes, labels=kept.index("method") + 1)


def _error_columns(results: Results) -> list[str]:
    """Name the columns of a table of errors. For vectors, proximities cost nothing to measure."""
    cost = "numbers stored" if distinct(results.rows, "stored") else "proximities"
    return ["method", "k", "test error %", "difference", "interval", "exemplars", cost]


def _summary(results: Results) -> Table:
    """Return the `featured` rows at up to three values of k, with a verdict for each correction."""
    settings, (data,), shown = results.settings, results.datasets, featured(results)
    corrections, ks, sections, remarks = settings["corrections"], settings["k"], [], []
    several = len(corrections) > 1
    sizes = {None, ks[len(ks) // 2]} | (set() if several else {ks[0], ks[-1]})
    for correction in corrections:
        rows = select(results.rows, correction=correction)
        sections.append([row for row in rows if row["method"] in shown and row["k"] in sizes])
        text = f"{verdict(rows, settings['margin'])} {better_baselines(rows)}".strip()
        remarks += [f"({correction}) {text}" if several else text]
    title = (
        f"{data['name']}, {', '.join(corrections)}: kernel {settings['rule'].upper()} on "
        f"{data['points']} points, {_over_splits(results)}"
    )
    own_sparsifier = any(
        row["source"] for row in results if row["method"] in settings["own_methods"]
    )
    header = ["correction"] * several + _error_columns(results) + ["ratio"] * own_sparsifier
    table = _table(results, title, sections, header)
    first = {text.partition(":")[0]: text for each in results.splits for text in each["warnings"]}
    remarks += [f"A warning came from {text}" for text in first.values()]
    return table._replace(notes=[*table.notes, *_split_notes(results)], remarks=remarks)


def _full_tables(results: Results) -> Iterator[Table]:
    """Yield two tables for each data set and correction: of errors, and of approximations."""
    for place, found in groupby(
        equal_k_rows(results), lambda row: (row["dataset"], row["correction"])
    ):
        rows, where = list(found), ", ".join(place)
        title = f"{where}: test error and size, {_over_splits(results)}"
        yield _explained(results, title, rows, [*_error_columns(results), "CPU ms"], "not_computed")
        if sparse := [row for row in rows if is_sparse(row)]:
            title = f"{where}: how near the sparse prototypes come to the dense ones"
            yield _explained(results, title, sparse, _APPROXIMATION_COLUMNS, "no_ratio")


def _explained(results: Results, title: str, rows: list[Row], header: list[str], why: str) -> Table:
    """Give each k a section, and explain the columns and the reasons under the key `why`."""
    sections = groupby(rows, lambda row: row["k"])
    table = _table(results, title, [list(section) for _, section in sections], header)
    legend = [*(_LEGENDS[name] for name in table.header if name in _LEGENDS), *table.notes]
    remarks = [_REASONS[reason] for reason in distinct(rows, why)]
    return table._replace(notes=[" ".join(legend)] if legend else [], remarks=remarks)


def _rivals(results: Results) -> Iterator[Table]:
    """Yield, for vectors, the table that tests the claims of Villmann et al. one at a time."""
    rows = select(results.rows, correction=results.settings["corrections"][0])
    if rows := [row for row in rows if row["rival"]]:
        title = "What each change to GLVQ adds to the test error of its rival, in points"
        yield _table(
            results, title, [rows], ["method", "k", "rival", "its difference", "its interval"]
        )


def _exemplars(results: Results) -> Iterator[Table]:
    """Yield, for each correction, the points and weights of one method's prototypes."""

    def term(exemplar: Row) -> str:
        label = "" if exemplar["label"] == exemplar["class"] else f", of class {exemplar['label']}"
        return f"{exemplar['name']} ({weight(exemplar['weight'])}{label})"

    for correction in distinct(results.exemplars, "correction"):
        shown = shown_exemplars(select(results.exemplars, correction=correction))
        prototypes = groupby(shown, lambda each: (each["prototype"], each["class"]))
        lines = [[str(label), ", ".join(map(term, parts))] for (_, label), parts in prototypes]
        title = f"Prototypes by {named(shown[0])}, on the first split ({correction})"
        yield Table(title, ("class", "exemplars (weights)"), [lines], labels=2, prose=True)


def shown_exemplars(
    exemplars: list[Row], method: str | None = None, k: int | None = None
) -> list[Row]:
    """Pick one model's exemplars: by default the most readable method's, at the k nearest 3."""
    if method is not None:
        exemplars = select(exemplars, method=method)
    if k is None and exemplars:
        k = min(distinct(exemplars, "k"), key=lambda each: (each == 1, abs(each - 3)))
    exemplars = select(exemplars, k=k)
    methods = distinct(exemplars, "method")
    ranked = [name for name in _READABLE if name in methods] + methods
    return select(exemplars, method=ranked[0]) if ranked else []


def _difference_note(results: Results) -> list[str]:
    """Say from what the differences are measured, and what their intervals allow for."""
    settings, rows = results.settings, [r for r in equal_k_rows(results) if r["against"]]
    start = f"A difference is from the error of {rows[-1]['against']}"
    if sizes := distinct(rows, "against_k"):
        start += " at the same k" if distinct(rows, "k") else ""
        start += f" (for a row without k, at k = {max(sizes)})" if select(rows, k=None) else ""
    if not distinct(rows, "difference_low"):
        rest = "The splits differ too much in size for an interval." * (settings["splits"] > 1)
    elif results.splits[0]["train"] is None:  # results of version 2
        rest = f"The {1 - RISK:.0%} intervals of a table hold all at once (Bonferroni)."
    else:
        tested = "points" if results.datasets[0]["groups"] is None else "groups"
        also = "and for the overlap of the splits (Nadeau and Bengio)"
        if settings["splits"] == 1:
            also = "but not for how another training part would change the models"
        rest = f"Each {1 - RISK:.0%} interval stands alone. It allows for the number of {tested} "
        rest += f"tested, {also}."
    return [f"{start}, in points. {rest}".strip()]


def _split_notes(results: Results) -> Iterator[str]:
    """Yield what else a reader must know about the splits."""
    for data in results.datasets:
        for name, sentence in _SPLIT_NOTES.items():
            if value := data.get(name):
                shown = some(value) if isinstance(value, list) else value
                yield f"In {data['name']}, {sentence.format(shown)}."


def _over_splits(results: Results) -> str:
    """Say what the figures are the mean of."""
    settings, kind = results.settings, "deviation" if results.command == "compare" else "error"
    by = " by groups" if settings["protocol"] == "random" and results.datasets[0]["groups"] else ""
    text = f"mean ± standard {kind} over {settings['splits']} splits{by}"
    if settings["splits"] == 1:
        text = "the published split" if settings["protocol"] == "published" else f"1 split{by}"
    return f"{text}, classes balanced" if settings["balanced"] else text


def _paper_tables(results: Results) -> Iterator[Table]:
    """Yield the tables of `reproduce` that set our figures beside the paper's."""
    rows, missing = select(results.rows, correction="flip"), results.settings["missing"]
    smallest = [row for row in rows if named(row) in _SMALLEST and row["source"] in (None, "dense")]
    title = f"Exemplar models beside the paper's: test error in %, {_over_splits(results)}"
    table = _beside_paper(results, title, smallest)
    remarks = [f"Not found, and so not run: {', '.join(missing)}."] if missing else []
    notes = [*table.notes, *_split_notes(results)]
    yield table._replace(notes=notes, remarks=[*remarks, _agreement(results)])
    for source, title in {
        None: "The paper's Table 1: test error in %",
        "dense": "The paper's Table 2: test error in % after approximating the dense model",
        "sparse_training": "The paper's Table 2: the same after approximating the sparse model",
    }.items():
        yield _beside_paper(results, title, [r for r in select(rows, source=source) if r["paper"]])


def _beside_paper(results: Results, title: str, rows: Sequence[Row]) -> Table:
    """Give each row a line for each of its figures: ours and the paper's, under each correction."""
    corrections, sections = results.settings["corrections"], []
    for name, group in groupby(rows, lambda row: row["dataset"]):
        lines = [[name, *[""] * (2 + 2 * len(corrections))]]
        for row in group:
            step = {key: row[key] for key in ("method", "k", "source")}
            same = select(results.rows, dataset=name, **step)
            for figure in row["paper"] or ["test_error"]:
                cells = [cell for each in same for cell in _paper_cells(each, figure)]
                label = [row["method"], _number(row["k"], "d"), _number(row["proximities"], ".0f")]
                first, *rest = label if figure == "test_error" else [f"its {figure}", "", ""]
                lines.append([f"  {first}", *rest, *cells])
        sections.append(lines)
    header = ["method", "k", "needs", *(name for each in corrections for name in (each, "paper"))]
    legend = (
        "'needs' counts a prediction's proximities after flip. Ours is mean ± standard error; the "
        "paper is Hofmann & Hammer, ESANN 2013. * marks a cell that differs from the paper's, "
        "either way, by more than two standard errors of the difference."
    )
    return Table(title, header, sections, [legend])


def _paper_cells(row: Row, figure: str) -> tuple[str, str]:
    factor = 1 if figure == "nonzeros" else 100
    if not (cell := row["paper"].get(figure)):
        return _with_spread(row["test_error"], row["test_error_se"]), ""
    ours = _with_spread(cell["ours"], cell["standard_error"], factor)
    return "*" * (cell["agrees"] is False) + ours, f"{factor * cell['printed']:.2f}"


def _agreement(results: Results) -> str:
    """Say how many errors agree with the paper's, and how the method chosen in advance did."""
    cells = [row["paper"]["test_error"] for row in results.rows if row["paper"]]
    agree, differ = select(cells, agrees=True), select(cells, agrees=False)
    if not agree + differ:
        return "One split has no spread, so no cell is held against the paper's."
    lower = sum(cell["ours"] < cell["printed"] for cell in differ)
    chosen = results.settings["chosen_in_advance"]
    rows = [row for row in select(results.rows, **chosen) if row["difference"] is not None]
    near = sum(row["difference"] <= 0.02 + 1e-12 for row in rows)
    return (
        f"Of {len(agree + differ)} test errors, {len(agree)} agree with the paper's, {lower} are "
        f"lower and {len(differ) - lower} higher. With clip and flip, {named(chosen)}, chosen in "
        f"advance, is within 2 points of its dense model in {near} of {len(rows)} cases."
    )


def weight(value: float) -> str:
    """Write a weight with two decimals, unless that would make it 0.

    >>> weight(0.456), weight(-0.0004)
    ('0.46', '-0.0004')
    """
    return f"{value:.2f}" if 0.005 <= abs(value) < 1000 else f"{value:.1g}"


def _with_spread(value: float | None, spread: float | None, factor: int = 100) -> str:
    if value is None:
        return NOT_COMPUTED
    return f"{factor * value:.1f}" + ("" if spread is None else f" ± {factor * spread:.1f}")


def _interval(low: float | None, high: Any) -> str:
    return "" if low is None else f"{100 * max(low, -1):+z.1f} to {100 * min(high, 1):+z.1f}"


def _ratio(row: Row) -> str:
    if row["ratio_at_least"] is not None:
        return f"at least {_fixed(row['ratio_at_least'], 2)}"
    shown = row["no_ratio"] in (OUTSIDE_HULL, ZERO_OPTIMUM)
    return row["no_ratio"] if shown else _fixed(row["ratio"], 2)


def _number(value: float | None, form: str, factor: int = 1) -> str:
    return "" if value is None else format(factor * value, form)


def _fixed(value: float | None, digits: int) -> str:
    return _number(value, f".{digits}f" if (value or 0) < 1e4 else ".1e")
