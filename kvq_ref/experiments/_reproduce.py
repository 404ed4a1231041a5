"""Rerun the experiments of Hofmann and Hammer, and add exemplar models and exact optima."""

import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import clone

from kvq_ref._util import check
from kvq_ref._util.arrays import Matrix
from kvq_ref.correction import SpectrumCorrection
from kvq_ref.data import Dataset, load
from kvq_ref.experiments._baselines import SVM_COSTS, MostSimilar, TunedSVM, inner_folds, search
from kvq_ref.experiments._methods import (
    at_equal_k,
    classifier,
    distilled,
    named_sparsifier,
    train_sparsely,
)
from kvq_ref.experiments._protocol import Protocol, read_protocol
from kvq_ref.experiments._results import SINGLE, Results, Row, select
from kvq_ref.experiments._run import OnStep, Out, Progress, run
from kvq_ref.experiments._statistics import mean, series, spread
from kvq_ref.experiments._trial import Fitted, Method, Plan, Trial, variance
from kvq_ref.models import KernelRSLVQ
from kvq_ref.sparse import omp, sparsify

#: Each benchmark's number of points in the paper, and our number of prototypes a class.
BENCHMARKS = {
    "Amazon47": (204, 2),
    "AuralSonar": (100, 5),
    "FaceRec": (945, 1),
    "Patrol": (241, 3),
    "Protein": (213, 5),
    "Voting": (435, 10),
}

_SPLITS, _CORRECTIONS, _K = 20, ("raw", "clip", "flip"), (1, 3, 10)

#: The multiples of RSLVQ's default σ² to choose from.
_BANDWIDTH_FACTORS = (1.0, 0.25, 4.0)

#: The error at which OMP stops in Table 2, as a share of the variance.
_OMP_ERROR = 0.01

_SUFFIXES = (".mat", ".npz", ".npy", ".csv", ".tsv", ".txt")
_OTHER_SPELLINGS = {"Amazon47": "amazon", "AuralSonar": "aurasonar"}


def reproduce(
    data: str | os.PathLike[str],
    *,
    splits: int = _SPLITS,
    seed: int = 0,
    jobs: int | None = None,
    out: Out = None,
    progress: Progress | None = None,
    on_step: OnStep | None = None,
) -> Results:
    """Rerun Tables 1 and 2 of Hofmann and Hammer (2013), and add exemplar models and optima.

    The models train by the paper's algorithm, with ``safeguards=False``. As in the paper, the
    splits may part the copies of an object.

    Parameters
    ----------
    data : path
        A folder with any of Amazon47, AuralSonar, FaceRec, Patrol, Protein and Voting, in files
        named so. Labels are in the same file, or in one such as ``Protein_labels.txt``.
    splits : int
        How many random 80/20 splits there are.
    seed, jobs, out, progress, on_step
        As for :func:`compare`.

    Returns
    -------
    Results
        A row's ``"paper"`` sets each figure that the paper prints beside ours.
        ``settings["missing"]`` names the benchmarks that were not found.
    """
    check.count("splits", splits)
    datasets, plans = find_benchmarks(data), []
    for dataset in datasets:
        protocol = read_protocol(dataset, splits, seed, part_copies=True)
        plans += [plan_for(dataset, protocol, correction) for correction in _CORRECTIONS]
    names = [dataset.name for dataset in datasets]
    settings = {
        **plans[0].protocol.settings(),
        "seed": int(seed),
        "corrections": list(_CORRECTIONS),
        "k": list(_K),
        "missing": [name for name in BENCHMARKS if name not in names],
        "models": {name: _model(name).get_params() for name in names},
        SINGLE: _model(None).get_params(),
        "svm_costs": list(SVM_COSTS),
        "bandwidth_factors": list(_BANDWIDTH_FACTORS),
        "omp_error": _OMP_ERROR,
        "chosen_in_advance": {"method": "omp", "k": 10},
    }
    return run("reproduce", settings, plans, _add_paper, jobs, out, progress, on_step)


def plan_for(benchmark: Dataset, protocol: Protocol, correction: str) -> Plan:
    """Return what runs on each split of a benchmark."""
    front, methods = [SpectrumCorrection(correction)], _methods(benchmark.name, correction)
    return Plan(benchmark, protocol, correction, front, methods, _onto_unit_range)


def _model(benchmark: str | None) -> KernelRSLVQ:
    """Return the paper's model or, without a benchmark, one unconstrained prototype a class."""
    model = KernelRSLVQ(kernel="precomputed", decision="nearest", safeguards=False, batch_size=1)
    if benchmark is None:
        return model
    return model.set_params(prototypes_per_class=BENCHMARKS[benchmark][1], convex=True)


def _methods(benchmark: str, correction: str) -> list[Method]:
    """Return the rows of Tables 1 and 2, and then those that we add."""
    model = _model(benchmark)
    dense = Method("dense", partial(_tune_bandwidth, model))
    (nonzeros,) = select(printed(), dataset=benchmark, figure="nonzeros")
    sparse = Method("sparse_training", partial(_train_sparsely, dense, nonzeros[correction]))
    methods = [
        classifier("knn", MostSimilar(), raw=False),
        classifier("svm", TunedSVM(), raw=False),
        dense,
        sparse,
    ]
    for source in dense, sparse:
        for name in "nearest_exemplars", "truncated_hull":
            methods += [named_sparsifier(name, k, source) for k in (1, 10)]
        methods.append(Method("omp", partial(_omp, source), None, source, optima=("best_subset",)))
    methods += [distilled(1, dense), distilled(3, dense)]
    if correction == "raw":  # the rest needs a kernel
        return methods
    single = classifier(SINGLE, _model(None), raw=False)
    small = [each for each in at_equal_k(single, _K) if each.name != "nearest_exemplars"]
    small = [each._replace(against=SINGLE) for each in sorted(small, key=lambda each: each.k or 0)]
    return [*methods, named_sparsifier("omp", 10, dense), single, *small]


def _onto_unit_range(block: Matrix, rows: Matrix) -> tuple[Matrix, Matrix]:
    """Map the training block onto [0, 1], and the test rows alike."""
    least, span = block.min(), (block.max() - block.min()) or 1.0
    return (block - least) / span, (rows - least) / span


def _tune_bandwidth(model: KernelRSLVQ, trial: Trial) -> Fitted:
    model = clone(model).set_params(random_state=trial.seed)
    default = clone(model).set_params(epochs=1).fit(trial.X, trial.y).bandwidth_
    grid = {"bandwidth": [default * factor**0.5 for factor in _BANDWIDTH_FACTORS]}
    found = search(model, grid, trial.X, trial.y, inner_folds(trial.y, None), balanced=False)
    model.set_params(**found.best_params_).fit(trial.X, trial.y)
    return Fitted(model, trial.rows, trial.front, _BANDWIDTH_FACTORS[found.best_index_])


def _train_sparsely(dense: Method, nonzeros: float, trial: Trial) -> Fitted:
    """Train with the dense model's bandwidth. For dozens of non-zeros, all its epochs help."""
    model = trial.model(dense)
    return train_sparsely(model, nonzeros, trial, epochs=model.epochs)


def _omp(source: Method, trial: Trial) -> Fitted:
    """Run OMP to a given error. If the matrix is indefinite, run it on a clipped copy."""
    model = trial.model(source)
    if trial.indefinite:
        kernel = SpectrumCorrection("clip").fit_transform(trial.X)
        error = _OMP_ERROR * variance(kernel)
        small = sparsify(model, lambda _, gamma: omp(kernel, gamma, max_error=error))
    else:
        small = sparsify(model, "omp", max_error=_OMP_ERROR * variance(trial.X))
    return Fitted(small, trial.rows, trial.front)


def printed() -> list[Row]:
    """Return the paper's figures as it prints them, with a key for each correction.

    >>> select(printed(), dataset="Protein", method="dense")[0]["flip"]
    1.4
    """
    table = pd.read_csv(
        Path(__file__).with_name("hofmann_hammer.csv"), comment="#", dtype={"k": "Int64"}
    )
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _add_paper(results: Results) -> None:
    """Give each row the figures that the paper prints for it, with ours beside them."""
    results.exemplars.clear()
    for data in results.datasets:
        if data["points"] != (points := BENCHMARKS[data["name"]][0]):
            data["points_in_paper"] = points
    figures = printed()
    for row in results.rows:
        records = select(results.splits, dataset=row["dataset"], correction=row["correction"])
        row["paper"] = {}
        same = {key: row[key] for key in ("dataset", "method", "k", "source")}
        for theirs in select(figures, **same):
            name, unit = theirs["figure"], 1 if theirs["figure"] == "nonzeros" else 100
            ours = series(records, row, "nonzeros" if name == "density_loss" else name)
            if name == "density_loss":
                dense = series(records, row | {"method": "dense"}, "nonzeros")
                ours = [a and b and 1 - a / b for a, b in zip(ours, dense, strict=True)]
            figure = round(theirs[row["correction"]] / unit, 4)
            row["paper"][name] = confront(ours, figure, rounding=0.005 / unit)


def confront(found: list[float | None], figure: float, rounding: float) -> dict[str, Any]:
    r"""Say whether our mean lies within two standard errors of the difference from the paper's.

    .. math:: |\bar x - p| \le 2 s \sqrt{1/N + 1/20}

    Our deviation :math:`s` over :math:`N` splits stands in for that over the paper's 20. The
    `rounding` of the printed figure :math:`p` is allowed on top.

    >>> confront([0.10, 0.12], figure=0.14, rounding=0.0)["agrees"]
    False
    """
    ours, (deviation, standard_error), agrees = mean(found), spread(found), None
    if ours is not None and deviation is not None:
        allowed = 2 * deviation * (1 / len(found) + 1 / _SPLITS) ** 0.5 + rounding
        agrees = bool(abs(ours - figure) <= allowed)
    return {"printed": figure, "ours": ours, "standard_error": standard_error, "agrees": agrees}


def find_benchmarks(folder: str | os.PathLike[str]) -> list[Dataset]:
    """Read the benchmarks that are there, under the paper's names."""
    if not isinstance(folder, str | os.PathLike):
        raise ValueError(f"data must be the path of a folder, not {type(folder).__name__}.")
    try:
        files = sorted(file for file in Path(folder).expanduser().iterdir() if file.is_file())
    except OSError as error:
        raise ValueError(
            f"{folder} cannot be read as a folder ({error.strerror}). Give --data (data=) the "
            "folder that holds the benchmarks."
        ) from None
    datasets = []
    for name in BENCHMARKS:
        stems = {name.lower(), _OTHER_SPELLINGS.get(name, name.lower())}
        if matrix := _file(files, stems):
            labels = _file(files, {f"{stem}labels" for stem in stems})
            datasets.append(replace(load(matrix, labels), name=name))
    if not datasets:
        raise ValueError(
            f"{folder} holds none of the benchmarks {', '.join(BENCHMARKS)}. Name each file after "
            "its benchmark, such as Protein.mat. For other data, use kvq-ref compare."
        )
    return datasets


def _file(files: list[Path], stems: set[str]) -> Path | None:
    """Return the file with one of these stems, case and punctuation aside."""
    matches = [
        file
        for file in files
        if file.suffix.lower() in _SUFFIXES
        and not file.name.startswith(".")  # such as the ._Protein.mat that macOS adds
        and re.sub(r"[\W_]", "", file.stem.lower()) in stems
    ]
    if len(matches) > 1:
        raise ValueError(
            f"{matches[0]} and {matches[1]} name one benchmark. Move one of them away."
        )
    return matches[0] if matches else None
