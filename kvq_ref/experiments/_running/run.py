"""Run the splits of an experiment in parallel, and gather their results."""

import hashlib
import json
import os
import platform
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from importlib.metadata import version
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from joblib import parallel_config
from sklearn import config_context
from threadpoolctl import threadpool_limits

from kvq_ref._util.splits import Split, number_classes
from kvq_ref._version import __version__
from kvq_ref.correction import spectrum
from kvq_ref.data import Dataset
from kvq_ref.experiments._plan import Plan
from kvq_ref.experiments._protocol import Protocol
from kvq_ref.experiments._report.export import export
from kvq_ref.experiments._results.rows import named, select, summarise
from kvq_ref.experiments._results.stored import Results
from kvq_ref.experiments._running.folder import Folder
from kvq_ref.experiments._running.workers import in_parallel
from kvq_ref.experiments._trial.blocks import prepare, similarities
from kvq_ref.experiments._trial.fitting import Fits
from kvq_ref.experiments._trial.measure import list_exemplars, measure

Record = dict[str, Any]
Progress = Callable[[int, int], object]
OnStep = Callable[[str], object]
Out = str | os.PathLike[str] | None

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "cvxpy", "joblib")


class Study(NamedTuple):
    """A data set, its splits, and what is to be done on them under each correction."""

    dataset: Dataset
    protocol: Protocol
    plans: Sequence[Plan]


@dataclass(frozen=True, eq=False)
class Task:
    """One split of one data set under one correction: what a worker runs, and a folder keeps."""

    name: str
    dataset: Dataset
    plan: Plan
    split: Split
    number: int
    on_step: OnStep | None = None


def run(
    command: str,
    settings: dict[str, Any],
    studies: Sequence[Study],
    finish: Callable[[Results], Results],
    *,
    jobs: int | None,
    out: Out,
    progress: Progress | None,
    on_step: OnStep | None,
) -> Results:
    """Carry out each study's plans on every split, `finish` the results and store them."""
    if jobs is not None and (not isinstance(jobs, Integral) or jobs == 0 or jobs < -1):
        raise ValueError(f"jobs must be at least 1, or -1 for every core, not {jobs!r}.")
    tasks = [
        Task(f"{place}-{plan.correction}-{number}", dataset, plan, split, number, on_step)
        for place, (dataset, protocol, plans) in enumerate(studies)
        for plan in plans
        for number, split in enumerate(protocol.splits)
    ]
    identity: dict[str, Any] = {"command": command, "settings": settings, "libraries": _versions()}
    identity["datasets"] = [_identify(study) for study in studies]
    with nullcontext() if out is None else Folder(out, identity).owned() as folder:
        records = _records(tasks, jobs, folder, progress or (lambda done, total: None))
        results = finish(_gather(identity, studies, records))
        if folder:
            export(results, folder.path)
    for message in _distinct_warnings(records):
        warnings.warn(message, stacklevel=3)
    return results


def run_task(task: Task) -> tuple[str, Record]:
    """Train and test every model of one split."""
    dataset, plan, (train, test, seed) = task.dataset, task.plan, task.split
    where = f"{dataset.name}, {plan.correction}, split {task.number + 1}"
    report, figures = task.on_step or (lambda text: None), []
    with _isolated(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        report(f"{where}: preparing the matrix")
        classes, blocks = number_classes(dataset.labels)[1], prepare(dataset, task.split, plan)
        groups = None if dataset.groups is None else number_classes(dataset.groups)[1][train]
        fits = Fits(blocks, classes[train], plan, seed, groups)
        said = [str(warning.message) for warning in caught]
        for place, step in enumerate(plan.steps, 1):
            report(f"{where}: step {place} of {len(plan.steps)}, {(name := named(step._asdict()))}")
            figures.append(measure(fits, step, test, classes[test]))
            said += [f"{warning.message} (Met with {name}.)" for warning in caught[len(said) :]]
    listed = plan.steps if task.number == 0 else ()
    return task.name, {
        "dataset": dataset.name,
        "correction": plan.correction,
        "split": task.number,
        "train": train.tolist(),
        "test": test.tolist(),
        "model_seed": seed,
        "width": blocks.width,
        "indefinite": blocks.indefinite,
        "figures": figures,
        "warnings": list(dict.fromkeys(said)),
        "exemplars": [each for step in listed for each in list_exemplars(fits, step, train)],
    }


@contextmanager
def _isolated() -> Iterator[None]:
    """Compute on one thread and on plain arrays, whatever the caller has set."""
    arrays = config_context(transform_output="default")
    with threadpool_limits(1), parallel_config("sequential"), arrays:
        yield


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


def _gather(identity: dict[str, Any], studies: Sequence[Study], records: list[Record]) -> Results:
    settings, described, rows, exemplars = identity["settings"], [], [], []
    for (dataset, protocol, plans), known in zip(studies, identity["datasets"], strict=True):
        described.append(known | _spectrum(dataset, plans[0]))
        for plan in plans:
            own = select(records, dataset=dataset.name, correction=plan.correction)
            for record in own:
                for figures in select(record["figures"], not_computed=None):
                    figures["test_error"] = protocol.error(record["split"], figures["wrong"])
            rows += summarise(own, protocol)
            exemplars += _with_names(own[0], dataset)
    splits = [{name: each[name] for name in each if name != "exemplars"} for each in records]
    return Results(
        identity["command"], settings, identity["libraries"], described, rows, splits, exemplars
    )


def _distinct_warnings(records: list[Record]) -> Iterable[str]:
    """Return each warning once for a data set and correction, even if its numbers or step vary."""
    first: dict[tuple[str, str], str] = {}
    for record in records:
        where = "{dataset}, {correction}".format(**record)
        for text in record["warnings"]:
            first.setdefault(
                (where, re.sub(r"[\d.]+|\(Met with .*", "", text)),
                f"{where}, on some split: {text}",
            )
    return first.values()


def _versions() -> dict[str, str]:
    own = {"kvq-ref": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


def _identify(study: Study) -> dict[str, Any]:
    """Describe an input. The hash is of its numbers, labels and groups, in any file format."""
    dataset, groups = study.dataset, study.protocol.groups
    classes, places = number_classes(dataset.labels)
    head = json.dumps([dataset.kind, dataset.matrix.shape, dataset.labels.tolist()])
    digest = hashlib.sha256(head.encode())
    for row in dataset.matrix:
        digest.update((row + 0.0).astype("<f8").tobytes())  # adding 0 turns -0.0 into 0.0
    if groups is not None:
        digest.update(groups.astype("<i8").tobytes())
    return {
        "name": dataset.name,
        "kind": dataset.kind,
        "points": len(places),
        "classes": classes.tolist(),
        "class_sizes": np.bincount(places).tolist(),
        "groups": None if groups is None else int(groups.max()) + 1,
        "sha256": digest.hexdigest(),
    }


def _spectrum(dataset: Dataset, plan: Plan) -> dict[str, Any]:
    """Describe the whole matrix. No model sees this."""
    with _isolated():
        found = spectrum(similarities(dataset, plan))
    return vars(found) | {"eigenvalues": found.eigenvalues.tolist()}


def _with_names(record: Record, dataset: Dataset) -> list[dict[str, Any]]:
    """Give a split's exemplars the user's names, and their own and their prototype's labels."""
    classes, labels = number_classes(dataset.labels)[0].tolist(), dataset.labels.tolist()
    names = dataset.names or [f"row {point + 1}" for point in range(len(labels))]
    return [
        {"dataset": dataset.name, "correction": record["correction"], **each}
        | {"class": classes[each["class"]], "name": names[each["point"]]}
        | {"label": labels[each["point"]]}
        for each in record["exemplars"]
    ]
