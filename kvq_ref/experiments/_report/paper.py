"""The tables of `reproduce`, which set our figures beside the paper's."""

from collections.abc import Iterator, Sequence
from typing import Any

from kvq_ref.experiments._paper import printed
from kvq_ref.experiments._plan import DISTILLED, SINGLE, Step
from kvq_ref.experiments._report.tables import (
    Table,
    equal_k_tables,
    over_splits,
    whole,
    with_spread,
)
from kvq_ref.experiments._results.rows import Row, distinct, select
from kvq_ref.experiments._results.stored import Results
from kvq_ref.experiments._trial.searches import BANDWIDTH_SPLITS, NEIGHBOURS, SVM_SPLITS

#: A mean test error this far above the dense model's still counts as near it.
_NEAR = 0.02

_SIDE_BY_SIDE = tuple(name for each in printed.CORRECTIONS for name in (each, "paper"))

_BESIDE_DISTIL = (
    Step("dense"),
    Step("nearest_exemplars", 1, "dense"),
    Step("omp", None, "dense"),
    *DISTILLED,
)

_LEGEND = (
    f"Ours is mean ± standard error; the paper is {printed.CREDIT}. * marks a cell that differs "
    "from the paper's, either way, by more than two standard errors of the difference."
)


def paper_tables(results: Results) -> list[Table]:
    """Return every table, in the order in which it is read."""
    return [
        _exemplar_models(results),
        _spectra(results),
        _table_1(results),
        _table_2(results),
        *equal_k_tables(results, "se"),
        _choices(results.settings),
    ]


def _exemplar_models(results: Results) -> Table:
    """Set the exemplar models beside the paper's smallest ones, and say what agrees."""
    sections = []
    for name in distinct(results.rows, "dataset"):
        lines = []
        for step in _BESIDE_DISTIL:
            rows = select(results.rows, dataset=name, **step._asdict())
            if len(rows) == len(printed.CORRECTIONS):
                label = step.method + (f" {step.k}" if step.k else "")
                cells = _cells(results, name, step, "test_error", digits=1)
                lines.append([name, label, whole(rows[-1]["proximities"]), *cells])
        sections.append(lines)
    missing = results.settings["missing"]
    notes = [
        "A number after a method is its k. 'needs' counts a prediction's proximities after flip. "
        "distil approximates the dense model, with k shared exemplars for each prototype.",
        _LEGEND,
        *([f"Not found, and so not run: {', '.join(missing)}."] if missing else []),
        f"{_agreement(results)} {_chosen_method(results)}",
    ]
    title = f"Exemplar models beside the paper's: test error in %, {over_splits(results, 'se')}"
    return Table(title, ("data", "method", "needs", *_SIDE_BY_SIDE), _name_once(sections), notes, 2)


def _spectra(results: Results) -> Table:
    header = ("data", "points", "classes", "least / largest", "negative mass %", "effective rank")
    lines = [
        [
            data["name"],
            str(data["points"]),
            str(len(data["classes"])),
            f"{data['eigenvalues'][-1] / (max(map(abs, data['eigenvalues'])) or 1):.4f}",
            f"{100 * data['negative_mass']:.1f}",
            f"{data['effective_rank']:.1f}",
        ]
        for data in results.datasets
    ]
    return Table(
        "The paper's Figure 1, in numbers: the eigenvalues of each whole matrix", header, [lines]
    )


def _table_1(results: Results) -> Table:
    lines = [(step.method, step, "test_error") for step in printed.TABLE_1]
    lines += [("its non-zeros", printed.TABLE_1[-1], "nonzeros")]
    lines += [("its density loss", printed.TABLE_1[-1], "density_loss")]
    sections = [
        [[name, label, *_cells(results, name, step, figure)] for label, step, figure in lines]
        for name in distinct(results.rows, "dataset")
    ]
    title = "The paper's Table 1: test error in %"
    return Table(
        title, ("data", "method", *_SIDE_BY_SIDE), _name_once(sections), [_LEGEND], labels=2
    )


def _table_2(results: Results) -> Table:
    sections = []
    for name in distinct(results.rows, "dataset"):
        for source in "dense", "sparse_training":
            lines = [
                [f"  {step.method}", str(step.k or ""), *_cells(results, name, step, "test_error")]
                for step in printed.TABLE_2
                if step.source == source
            ]
            omp = [
                _row(results, name, how, Step("omp", None, source)) for how in printed.CORRECTIONS
            ]
            used = [cell for row in omp for cell in (with_spread(row["nonzeros"], None, 1, 1), "")]
            heading = [f"{name}, {source.partition('_')[0]}", *[""] * 7]
            sections.append([heading, *lines, ["  its non-zeros", "", *used]])
    title = "The paper's Table 2: test error in % after approximating the dense and sparse models"
    return Table(title, ("method", "k", *_SIDE_BY_SIDE), sections, [_LEGEND])


def _name_once(sections: list[list[list[str]]]) -> list[list[list[str]]]:
    """Leave the first column blank after each section's first line."""
    return [[first, *(["", *line[1:]] for line in rest)] for first, *rest in sections]


def _row(results: Results, dataset: str, correction: str, step: Step) -> Row:
    return select(results.rows, dataset=dataset, correction=correction, **step._asdict())[0]


def _cells(
    results: Results, dataset: str, step: Step, figure: str, digits: int = 2
) -> Iterator[str]:
    """Yield our figure and the paper's for each correction."""
    factor = 1 if figure == "nonzeros" else 100
    for correction in printed.CORRECTIONS:
        row = _row(results, dataset, correction, step)
        if cell := row["paper"].get(figure):
            mark = "*" if cell["agrees"] is False else ""
            yield mark + with_spread(cell["ours"], cell["standard_error"], digits, factor)
            yield f"{factor * cell['printed']:.{digits}f}"
        else:
            yield from (with_spread(row[figure], row[f"{figure}_se"], digits), "")


def _choices(settings: dict[str, Any]) -> Table:
    models = settings["models"]
    model = next(iter(models.values()))
    counts = ", ".join(f"{name} {each['prototypes_per_class']}" for name, each in models.items())
    choices = {
        "splits": f"{settings['splits']} random stratified 80/20 splits, seed {settings['seed']}.",
        "scaling": "The training block is mapped onto [0, 1]. It alone fixes that map and the "
        "correction, which are then applied to the test rows.",
        "prototypes": f"For each class: {counts}.",
        "training": f"Convex coefficients, {model['epochs']} epochs and a first rate of "
        f"{model['learning_rate']:g}, without safeguards. The nearest prototype decides.",
        "bandwidth": "The factor on the default squared bandwidth, out of "
        f"{_listed(settings['bandwidth_factors'])}, is chosen on {BANDWIDTH_SPLITS} splits of the "
        "training part. Sparse training takes the dense model's.",
        "sparse_training": "The search aims at the non-zeros that the paper prints, to within 10%, "
        "so that line is no independent check. Weights below 5% of a prototype's largest are "
        "dropped. The loss of density is relative to the dense model's non-zeros.",
        "omp": f"In Table 2 it stops at a squared error of {settings['omp_error']:.0%} of the "
        "variance. On an indefinite raw matrix, the clipped one chooses the weights.",
        SINGLE: "The tables at equal k approximate a plainer model: one unconstrained "
        "prototype a class, so that k counts all of a class's exemplars.",
        "knn": f"The most similar points vote. Their number, out of {_listed(NEIGHBOURS)}, is "
        "chosen by leave-one-out in the training part.",
        "svm": f"C, out of {_listed(settings['svm_costs'])}, is chosen on {SVM_SPLITS} splits of "
        "the training part.",
    }
    title = "Our choices, where the paper states none"
    return Table(title, ("setting", "choice"), [list(choices.items())], labels=2, prose=True)


def _listed(values: Sequence[float]) -> str:
    return ", ".join(f"{value:g}" for value in values)


def _agreement(results: Results) -> str:
    cells = [row["paper"]["test_error"] for row in results.rows if row["paper"]]
    judged = [cell for cell in cells if cell["agrees"] is not None]
    if not judged:
        return "One split has no spread, so no cell is held against the paper's."
    differing = [cell for cell in judged if not cell["agrees"]]
    lower = sum(cell["ours"] < cell["printed"] for cell in differing)
    dense = [row["paper"]["test_error"] for row in _after_correction(results, method="dense")]
    few = " So few splits make this a rough guide." if results.settings["splits"] < 10 else ""
    held = sum(bool(cell["agrees"]) or _is_lower(cell) for cell in dense)
    return (
        f"Of {len(judged)} test errors, {len(judged) - len(differing)} agree with the paper's, "
        f"{lower} are lower and {len(differing) - lower} higher. With clip and flip, the dense "
        f"model agrees or is lower in {held} of {len(dense)} cells.{few}"
    )


def _is_lower(cell: dict[str, Any]) -> bool:
    return cell["ours"] is not None and cell["ours"] < cell["printed"]


def _chosen_method(results: Results) -> str:
    chosen = results.settings["chosen_in_advance"]

    def count(source: str) -> str:
        rows = _after_correction(results, source=source, **chosen)
        near = [each <= _NEAR + 1e-12 for row in rows if (each := row["difference"]) is not None]
        return f"{source} in {sum(near)} of {len(rows)}"

    return (
        f"With clip and flip, {chosen['method']} at k = {chosen['k']}, chosen in advance, "
        f"is within {100 * _NEAR:g} points of {count('dense')} cells, and of {count(SINGLE)}."
    )


def _after_correction(results: Results, **wanted: Any) -> list[Row]:
    return [row for row in select(results.rows, **wanted) if row["correction"] != "raw"]
