"""Run an experiment's splits: in parallel, and in a folder from which a stopped run goes on."""

import gzip
import hashlib
import json
import os
import platform
import signal
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from importlib.metadata import version
from numbers import Integral
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from filelock import FileLock, Timeout
from joblib.parallel import get_active_backend
from sklearn import config_context
from threadpoolctl import threadpool_limits

from kvq_ref._splits import number_classes
from kvq_ref._util.files import write_together, write_whole
from kvq_ref._util.signals import handling
from kvq_ref._version import __version__
from kvq_ref.correction import spectrum
from kvq_ref.data import Dataset
from kvq_ref.experiments._protocol import facts_of_splits
from kvq_ref.experiments._results import VERSION, Results, Row, named, select
from kvq_ref.experiments._statistics import summarise
from kvq_ref.experiments._tables import files
from kvq_ref.experiments._trial import Plan, Trial, fit_front, labels_of
from kvq_ref.kernels import Gaussian

Progress = Callable[[int, int], object]
OnStep = Callable[[str], object]
Out = str | os.PathLike[str] | None

#: The stems of the figures that the command line adds.
FIGURE_NAMES = ("spectrum", "errors", "proximities", "exemplars")

#: The file that says which experiment a folder is for, and the folder of its finished splits.
_CLAIM, _CACHE = "experiment.json", "splits"

_OUTPUTS = (
    *("results.json", "results.csv", "results.tex", "exemplars.csv"),
    *(f"{figure}.{suffix}" for figure in FIGURE_NAMES for suffix in ("png", "pdf")),
)


def run(
    command: str,
    settings: dict[str, Any],
    plans: Sequence[Plan],
    finish: Callable[[Results], None],
    jobs: int | None,
    out: Out,
    progress: Progress | None,
    on_step: OnStep | None,
) -> Results:
    """Carry out each plan on all its splits, let `finish` add to the results, and store them."""
    if jobs is not None and (not isinstance(jobs, Integral) or jobs == 0 or jobs < -1):
        raise ValueError(f"jobs must be at least 1, or -1 for every core, not {jobs!r}.")
    inputs = {plan.dataset.name: plan for plan in plans}.values()  # a plan for each data set
    datasets = [_identify(plan.dataset) for plan in inputs]
    libraries = {"kvq-ref": __version__, "python": platform.python_version()}
    libraries |= {
        name: version(name) for name in ("numpy", "scipy", "scikit-learn", "cvxpy", "joblib")
    }
    identity = {"settings": settings, "libraries": libraries, "datasets": datasets}
    with nullcontext() if out is None else _claimed(out, identity) as folder:
        store = folder and _stored_at(folder, identity)
        records = _records(plans, jobs, store, progress or (lambda done, total: None), on_step)
        results = Results(command, dict(settings), libraries, [], [], records, [])
        for known, plan in zip(datasets, inputs, strict=True):
            facts = facts_of_splits(plan.dataset, plan.protocol.splits)
            results.datasets.append(known | facts | _spectrum(plan))
        for plan in plans:
            own = select(records, dataset=plan.dataset.name, correction=plan.correction)
            results.exemplars.extend(_exemplars(own[0], plan.dataset))
            for record in own:
                _tidy(record, plan)
            results.rows.extend(summarise(own, plan.methods, plan.protocol))
        finish(results)
        if folder:
            write_together({folder / name: content for name, content in files(results).items()})
    return results


def run_split(plan: Plan, number: int, kept: Row | None, on_step: OnStep | None) -> Row:
    """Train and test the methods of one split. Of a `kept` record, only the user's run again."""
    where = f"{plan.dataset.name}, {plan.correction}, split {number + 1}"
    split, report = plan.protocol.splits[number], on_step or (lambda text: None)
    figures = kept["figures"] if kept else [{}] * len(plan.methods)
    with _isolated():
        report(f"{where}: preparing the matrix")
        trial = Trial(plan, split)
        for place, method in enumerate(plan.methods):
            if method.own or not kept:
                report(f"{where}: step {place + 1} of {len(figures)}, {named(method.step)}")
                try:
                    figures[place] = trial.measure(method)
                except Exception as error:
                    error.add_note(f"This came from {named(method.step)}, on {where}.")
                    raise
                if number or not method.listed:  # only the first split's exemplars are listed
                    figures[place].pop("listing", None)
    return {
        "dataset": plan.dataset.name,
        "correction": plan.correction,
        "split": number,
        "train": split.train.tolist(),
        "test": split.test.tolist(),
        "model_seed": split.seed,
        "width": getattr(trial.front[0], "width_", None) if trial.front else None,
        "indefinite": trial.indefinite,
        "figures": figures,
    }


@contextmanager
def _isolated() -> Iterator[None]:
    """Compute on one thread and on plain arrays, whatever the caller has set."""
    plain = config_context(transform_output="default", enable_metadata_routing=False)
    with threadpool_limits(1), joblib.parallel_config("sequential"), plain:
        yield


def _records(
    plans: Sequence[Plan], jobs: int | None, store: Path | None, progress: Progress, on_step: Any
) -> list[Row]:
    """Return a record of every split, from the `store` of finished ones or from joblib's workers.

    Only this process reads and writes the store, so that workers on other machines need no files.
    """
    records, calls, file_of = {}, [], dict[tuple, str]()
    for plan in plans:
        for number in range(len(plan.protocol.splits)):
            key = plan.dataset.name, plan.correction, number
            file_of[key] = f"{len(file_of)}.json.gz"
            records[key] = _recalled(store / file_of[key]) if store else None
            # No hash could tell that a function of the user's, or anything it calls, is unchanged.
            if records[key] is None or any(method.own for method in plan.methods):
                calls.append(joblib.delayed(run_split)(plan, number, records[key], on_step))
    progress(len(records) - len(calls), len(records))
    streams = get_active_backend()[0].supports_return_generator
    parallel = joblib.Parallel(
        jobs if len(calls) >= joblib.effective_n_jobs(jobs) else max(len(calls), 1),
        return_as="generator_unordered" if streams else "list",
        batch_size=1,
        max_nbytes=None,
    )
    with warnings.catch_warnings(), ExitStack() as stack:
        warnings.filterwarnings("ignore", r"\d+ tasks", UserWarning, "joblib")  # ... were cancelled
        # Workers that start in here ignore Ctrl-C for good, so that none prints a traceback.
        with handling(signal.SIG_IGN, *[signal.SIGINT] * streams):
            finished = stack.enter_context(closing(parallel(calls))) if streams else parallel(calls)
        for done, record in enumerate(finished, len(records) - len(calls) + 1):
            key = record["dataset"], record["correction"], record["split"]
            records[key] = record
            if store:
                write_whole(store / file_of[key], gzip.compress(json.dumps(record).encode()))
            progress(done, len(records))
    return list(records.values())  # type: ignore[arg-type]


def _stored_at(folder: Path, identity: dict[str, Any]) -> Path:
    """Return the folder for this experiment's finished splits.

    Its name hashes our source code too, which a developer may change without a new version.
    """
    sources = map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py")))
    store = folder / _CACHE / joblib.hash([json.dumps(identity), *sources])
    store.mkdir(parents=True, exist_ok=True)
    return store


def _recalled(file: Path) -> Row | None:
    """Return a split's record, unless it is missing or gzip's check sum finds it damaged."""
    with suppress(OSError, EOFError, ValueError, zlib.error):
        return json.loads(gzip.decompress(file.read_bytes()))
    return None


@contextmanager
def _claimed(out: Any, identity: dict[str, Any]) -> Iterator[Path]:
    """Lock a folder and mark it as this experiment's, or refuse it. A killed run loses its lock."""
    if not isinstance(out, str | os.PathLike) or out == "":
        raise ValueError(f"--out (out=) must name a folder, not {out!r}.")
    folder, claim = Path(out).expanduser(), json.dumps({"version": VERSION, **identity}, indent=1)
    with ExitStack() as stack:
        try:
            # Look before locking too, so that a refused folder gets no lock file.
            if not (cause := _obstacle(folder, json.loads(claim))):
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(folder / ".kvq-ref.lock", timeout=0))
                if not (cause := _obstacle(folder, json.loads(claim))):
                    write_whole(folder / _CLAIM, claim)
        except Timeout:
            cause = "is in use by another run, which has not ended"
        except OSError as error:
            cause = f"cannot be written ({error.strerror})"
        if cause:
            raise ValueError(f"{folder} {cause}. Give --out (out=) another folder.")
        yield folder


def _obstacle(folder: Path, new: dict[str, Any]) -> str | None:
    """Say why a folder cannot take the results of the experiment `new`, if it cannot."""
    if folder.exists() and not folder.is_dir():
        return "is a file, not a folder"
    taken = [name for name in _OUTPUTS if os.path.lexists(folder / name)]
    if folders := [name for name in taken if (folder / name).is_dir()]:
        return f"holds a folder {folders[0]}, where a file is to go"
    if not os.path.lexists(folder / _CLAIM):
        taken += [_CACHE] * os.path.lexists(folder / _CACHE)
        return f"already holds {', '.join(taken)}, which would be overwritten" if taken else None
    try:
        old = json.loads((folder / _CLAIM).read_bytes())
        if old["version"] != VERSION:
            return "holds a run of another version of kvq-ref, which load_results can open"
        changed = ["the data"] if old["datasets"] != new["datasets"] else []
        for part, form in ("settings", "{}"), ("libraries", "the version of {}"):
            changed += [form.format(at) for at in new[part] if old[part].get(at) != new[part][at]]
    except (ValueError, LookupError, TypeError, AttributeError):
        return f"holds an {_CLAIM} that kvq-ref did not write"
    if changed and (taken or any((folder / _CACHE).rglob("*.json.gz"))):
        return f"holds another experiment, which differs in: {', '.join(changed)}"
    return None


def _identify(dataset: Dataset) -> dict[str, Any]:
    """Describe an input. The hash is of its numbers, labels and groups, in any file format."""
    classes, places = number_classes(dataset.labels)
    head = json.dumps([dataset.kind, dataset.matrix.shape, dataset.labels.tolist()])
    digest = hashlib.sha256(head.encode())
    for row in dataset.matrix:
        digest.update((row + 0.0).astype("<f8").tobytes())  # adding 0 turns -0.0 into 0.0
    if dataset.groups is not None:
        digest.update(number_classes(dataset.groups)[1].astype("<i8").tobytes())
    return {
        "name": dataset.name,
        "kind": dataset.kind,
        "points": len(places),
        "classes": classes.tolist(),
        "class_sizes": np.bincount(places).tolist(),
        "groups": None if dataset.groups is None else len(np.unique(dataset.groups)),
        "sha256": digest.hexdigest(),
    }


def _spectrum(plan: Plan) -> dict[str, Any]:
    """Describe the similarities of all the points, before their correction. No model sees this."""
    dataset, vectors = plan.dataset, plan.dataset.kind == "vectors"
    with _isolated():
        steps = plan.front if vectors else plan.front[:-1]
        X = fit_front(steps, dataset.matrix, labels_of(dataset), plan.protocol.groups)[1]
        matrix = Gaussian().for_data(X)(X) if vectors else X
        found = spectrum(matrix / (np.abs(matrix).max() or 1.0))
    return vars(found) | {"eigenvalues": found.eigenvalues.tolist()}


def _exemplars(record: Row, dataset: Dataset) -> list[Row]:
    """List a split's exemplars, with the user's names and labels."""
    labels = dataset.labels.tolist()
    names = dataset.names or [f"row {point + 1}" for point in range(len(labels))]
    return [
        {name: record[name] for name in ("dataset", "correction")}
        | {name: figures[name] for name in ("method", "k", "source")}
        | each
        | {"class": labels[each["class"]], "name": names[each["point"]]}
        | {"label": labels[each["point"]]}
        for figures in record["figures"]
        for each in figures.pop("listing", ())
    ]


def _tidy(record: Row, plan: Plan) -> None:
    """Turn each method's mistakes into its test error, and gather the methods' warnings."""
    for figures in select(record["figures"], not_computed=None):
        figures["test_error"] = plan.protocol.error(record["split"], figures["wrong"])
    said = [text for figures in record["figures"] for text in figures.pop("warnings")]
    record["warnings"] = list(dict.fromkeys(said))
