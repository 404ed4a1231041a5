"""Run the splits of an experiment in parallel, and gather their results."""

import hashlib
import json
import os
import platform
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from importlib.metadata import version
from numbers import Integral
from typing import Any

import numpy as np
from joblib import parallel_config
from threadpoolctl import threadpool_limits

from kvq_ref._util.splits import draw_split, number_classes
from kvq_ref._util.validation import check_count
from kvq_ref._version import __version__
from kvq_ref.correction import spectrum
from kvq_ref.data import Dataset
from kvq_ref.experiments._plan import Plan
from kvq_ref.experiments._report.export import export
from kvq_ref.experiments._results.rows import select, summarise
from kvq_ref.experiments._results.stored import Results
from kvq_ref.experiments._running.folder import Folder
from kvq_ref.experiments._running.workers import in_parallel
from kvq_ref.experiments._trial.blocks import prepare, similarities
from kvq_ref.experiments._trial.fitting import Fits
from kvq_ref.experiments._trial.measure import list_exemplars, measure

Record = dict[str, Any]
Progress = Callable[[int, int], object]
Out = str | os.PathLike[str] | None

MAX_SPLITS = 10_000

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "cvxpy", "joblib")


@dataclass(frozen=True, eq=False)
class Task:
    """One split of one data set under one correction: the unit of parallel work and of resuming."""

    name: str
    dataset: Dataset
    plan: Plan
    seed: int
    number: int


def check_splits(splits: int, seed: int) -> dict[str, int]:
    """Return the settings that every experiment has."""
    if check_count("splits", splits) > MAX_SPLITS:
        raise ValueError(f"splits must be at most {MAX_SPLITS:,}, not {splits}.")
    if check_count("seed", seed, minimum=0) >= 2**32:
        raise ValueError(f"seed must be below 2**32, not {seed}.")
    return {"splits": int(splits), "seed": int(seed)}


def run(
    command: str,
    settings: dict[str, Any],
    plans: Sequence[tuple[Dataset, Sequence[Plan]]],
    jobs: int | None,
    out: Out,
    progress: Progress | None,
    finish: Callable[[Results], Results] = lambda results: results,
) -> Results:
    """Carry out each data set's plans on every split, `finish` the results and store them."""
    if jobs is not None and (not isinstance(jobs, Integral) or jobs == 0 or jobs < -1):
        raise ValueError(f"jobs must be at least 1, or -1 for every core, not {jobs!r}.")
    tasks = [
        Task(f"{place}-{plan.correction}-{number}", dataset, plan, settings["seed"], number)
        for place, (dataset, its_plans) in enumerate(plans)
        for plan in its_plans
        for number in range(settings["splits"])
    ]
    datasets = [dataset for dataset, _ in plans]
    identity: dict[str, Any] = {"command": command, "settings": settings, "libraries": _versions()}
    identity["datasets"] = [_identify(dataset) for dataset in datasets]
    with nullcontext() if out is None else Folder(out, identity).owned() as folder:
        records = _records(tasks, jobs, folder, progress or (lambda done, total: None))
        results = finish(_gather(identity, datasets, records))
        if folder:
            export(results, folder.path)
    for message in _distinct_warnings(records):
        warnings.warn(message, stacklevel=3)
    return results


def run_task(task: Task) -> tuple[str, Record]:
    """Run one split on one thread, which makes its last digits the same wherever it runs."""
    dataset, plan = task.dataset, task.plan
    with (
        threadpool_limits(1),
        parallel_config("sequential"),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", UserWarning)
        _, classes = number_classes(dataset.labels)
        split = draw_split(classes, task.seed, task.number)
        blocks = prepare(dataset, split, plan.correction, plan.from_zero)
        fits = Fits(blocks, classes[split.train], plan, split.seed)
        figures = [measure(fits, step, classes[split.test]) for step in plan.steps]
    listed = plan.steps if task.number == 0 else ()
    return task.name, {
        "dataset": dataset.name,
        "correction": plan.correction,
        "split": task.number,
        "test": split.test.tolist(),
        "model_seed": split.seed,
        "indefinite": blocks.indefinite,
        "figures": figures,
        "warnings": list(dict.fromkeys(str(warning.message) for warning in caught)),
        "exemplars": [each for step in listed for each in list_exemplars(fits, step, split.train)],
    }


def _records(
    tasks: Sequence[Task], jobs: int | None, folder: Folder | None, progress: Progress
) -> list[Record]:
    recalled = {task.name: folder.recall(task.name) for task in tasks} if folder else {}
    done = {name: record for name, record in recalled.items() if record is not None}
    progress(len(done), len(tasks))
    waiting = [task for task in tasks if task.name not in done]
    with in_parallel(run_task, waiting, jobs) as finished:
        for name, record in finished:
            if folder:
                folder.keep(name, record)
            done[name] = record
            progress(len(done), len(tasks))
    return [done[task.name] for task in tasks]


def _gather(identity: dict[str, Any], datasets: list[Dataset], records: list[Record]) -> Results:
    settings, described, rows, exemplars = identity["settings"], [], [], []
    for dataset, known in zip(datasets, identity["datasets"], strict=True):
        described.append(known | _spectrum(dataset))
        for correction in settings["corrections"]:
            group = select(records, dataset=dataset.name, correction=correction)
            rows += summarise(group, known["points"])
            exemplars += _named(group[0], dataset)
    splits = [{name: each[name] for name in each if name != "exemplars"} for each in records]
    return Results(
        identity["command"], settings, identity["libraries"], described, rows, splits, exemplars
    )


def _distinct_warnings(records: list[Record]) -> Iterable[str]:
    """Of a table's warnings that differ only in their numbers, keep the first, and say whose."""
    first: dict[tuple[str, str], str] = {}
    for record in records:
        where = "{dataset}, {correction}".format(**record)
        for text in record["warnings"]:
            first.setdefault(
                (where, re.sub(r"[\d.]+", "", text)), f"{where}, on some split: {text}"
            )
    return first.values()


def _versions() -> dict[str, str]:
    own = {"kvq-ref": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


def _identify(dataset: Dataset) -> dict[str, Any]:
    """Describe an input. The hash is of its numbers and labels, whatever the file's form."""
    classes, places = number_classes(dataset.labels)
    draw_split(places, 0, 0)  # refuses labels that leave nothing to test
    head = json.dumps([dataset.kind, dataset.matrix.shape, dataset.labels.tolist()])
    digest = hashlib.sha256(head.encode())
    for row in dataset.matrix:
        digest.update((row + 0.0).astype("<f8").tobytes())  # adding 0 turns -0.0 into 0.0
    return {
        "name": dataset.name,
        "kind": dataset.kind,
        "points": len(places),
        "classes": classes.tolist(),
        "class_sizes": np.bincount(places).tolist(),
        "sha256": digest.hexdigest(),
    }


def _spectrum(dataset: Dataset) -> dict[str, Any]:
    """Describe the whole matrix. No model sees this."""
    with threadpool_limits(1):
        found = spectrum(similarities(dataset))
    return vars(found) | {"eigenvalues": found.eigenvalues.tolist()}


def _named(record: Record, dataset: Dataset) -> list[dict[str, Any]]:
    """Give a split's exemplars the user's names, and their own and their prototype's labels."""
    classes, labels = number_classes(dataset.labels)[0].tolist(), dataset.labels.tolist()
    names = dataset.names or [f"row {point + 1}" for point in range(len(labels))]
    return [
        {"dataset": dataset.name, "correction": record["correction"], **each}
        | {"class": classes[each["class"]], "name": names[each["point"]]}
        | {"label": labels[each["point"]]}
        for each in record["exemplars"]
    ]
