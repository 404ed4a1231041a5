"""Rerun the experiments of Hofmann and Hammer, and add exemplar models and exact optima."""

import os
from dataclasses import replace
from typing import Any

from kvq_ref._util.validation import check_count
from kvq_ref.experiments._paper import printed
from kvq_ref.experiments._paper.benchmarks import find_benchmarks
from kvq_ref.experiments._plan import (
    DISTILLED,
    SINGLE,
    SPARSIFIERS,
    Plan,
    Step,
    model_settings,
    steps_at_equal_k,
)
from kvq_ref.experiments._protocol import read_protocol
from kvq_ref.experiments._results.rows import Row, by_step, select, values
from kvq_ref.experiments._results.statistics import mean, spread
from kvq_ref.experiments._results.stored import Results
from kvq_ref.experiments._running.run import OnStep, Out, Progress, Study, run
from kvq_ref.experiments._trial.searches import SVM_COSTS

_K = (1, 3, 10)
_BANDWIDTH_FACTORS = (1.0, 0.25, 4.0)
_OMP_ERROR = 0.01
#: The method that was chosen, before any result was seen, to be compared with the dense model.
_CHOSEN = Step("omp", 10, "dense")

#: The steps that we add to the paper's. They need a kernel, so "raw" skips them.
_EXTENSION = (
    _CHOSEN,
    *steps_at_equal_k(SINGLE, {SINGLE, *SPARSIFIERS, "distil"} - {"nearest_exemplars"}, _K),
)


def reproduce(
    data: str | os.PathLike[str],
    *,
    splits: int = printed.SPLITS,
    seed: int = 0,
    jobs: int | None = None,
    out: Out = None,
    progress: Progress | None = None,
    on_step: OnStep | None = None,
) -> Results:
    """Rerun Tables 1 and 2 of Hofmann and Hammer (2013), and add exemplar models and optima.

    The models train by the paper's algorithm, with ``safeguards=False``.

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
    check_count("splits", splits)
    datasets = find_benchmarks(data)
    found = [dataset.name for dataset in datasets]
    studies = [
        Study(
            dataset,
            read_protocol(dataset, splits, seed),
            [_plan(dataset.name, correction) for correction in printed.CORRECTIONS],
        )
        for dataset in datasets
    ]
    settings = {
        **studies[0].protocol.settings(),
        "seed": int(seed),
        "corrections": list(printed.CORRECTIONS),
        "k": list(_K),
        "missing": [name for name in printed.BENCHMARKS if name not in found],
        "models": {name: _model(name) for name in found},
        SINGLE: model_settings(safeguards=False),
        "svm_costs": list(SVM_COSTS),
        "bandwidth_factors": list(_BANDWIDTH_FACTORS),
        "omp_error": _OMP_ERROR,
        "chosen_in_advance": {"method": _CHOSEN.method, "k": _CHOSEN.k},
    }
    return run(
        "reproduce",
        settings,
        studies,
        _with_paper,
        jobs=jobs,
        out=out,
        progress=progress,
        on_step=on_step,
    )


def _with_paper(results: Results) -> Results:
    rows = [row | {"paper": _beside_paper(row, results)} for row in results.rows]
    return replace(results, rows=rows, exemplars=[])


def _model(benchmark: str) -> dict[str, Any]:
    count = printed.BENCHMARKS[benchmark].prototypes_per_class
    return model_settings(prototypes_per_class=count, convex=True, safeguards=False)


def _plan(benchmark: str, correction: str) -> Plan:
    extension = () if correction == "raw" else _EXTENSION
    return Plan(
        correction,
        printed.TABLE_1 + printed.TABLE_2 + DISTILLED + extension,
        _model(benchmark),
        bandwidth_factors=_BANDWIDTH_FACTORS,
        knn_by_similarity=True,
        from_zero=True,
        sparsity=printed.sparsity(benchmark, correction)[0],
        omp_error=_OMP_ERROR,
    )


def _beside_paper(row: Row, results: Results) -> dict[str, Any]:
    """Return, for each figure of this row that the paper prints, theirs and ours."""
    dataset, correction = row["dataset"], row["correction"]
    step, theirs = Step(row["method"], row["k"], row["source"]), printed.errors(dataset, correction)
    if step not in theirs:
        return {}
    steps = by_step(select(results.splits, dataset=dataset, correction=correction))
    cells = {"test_error": confront(values(steps[step], "test_error"), theirs[step], 5e-5)}
    if step.method == "sparse_training":
        nonzeros, loss = printed.sparsity(dataset, correction)
        sparse, dense = values(steps[step], "nonzeros"), values(steps[Step("dense")], "nonzeros")
        losses = [a and b and 1 - a / b for a, b in zip(sparse, dense, strict=True)]
        cells["nonzeros"] = confront(sparse, nonzeros, 5e-3)
        cells["density_loss"] = confront(losses, loss, 5e-5)
    return cells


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
        allowed = 2 * deviation * (1 / len(found) + 1 / printed.SPLITS) ** 0.5 + rounding
        agrees = bool(abs(ours - figure) <= allowed)
    return {"printed": figure, "ours": ours, "standard_error": standard_error, "agrees": agrees}
