"""The commands `cluster` and `map`: group the points of a file, without their labels."""

import argparse
import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kvq_ref._cli._reading import point_names, read_dataset
from kvq_ref._cli._terminal import print_table, show_step, showing_progress, tell
from kvq_ref._prototypes import prototypes_of
from kvq_ref._util import check
from kvq_ref._util.arrays import Indices, Matrix, largest_entry
from kvq_ref._util.files import check_writable, parse_json, write_together
from kvq_ref._util.tables import Table, to_csv
from kvq_ref.bound import exact_clusters, squared_distances
from kvq_ref.correction import DistanceConversion, SpectrumCorrection
from kvq_ref.data import Dataset
from kvq_ref.exemplars import ExemplarModel, as_exemplar_model, nearest_mean_model, to_json
from kvq_ref.experiments import front
from kvq_ref.kernels.scales import squared_euclidean
from kvq_ref.models import SOM, KernelSOM

Rows = list[dict[str, Any]]

#: What follows the command's name in each file of its results.
_ENDINGS = ".json", "-points.csv", "-representatives.csv", "-model.json", ".png", ".pdf"
_RECORD = "kvq-ref-checksums.json"

#: A map is refused if a distance is this many times a detour. Squared distances reach only 2.
_DETOURS = 5

#: Or if it is this many times that of near points: its square would leave theirs too few digits.
_RANGE = 1e5


def _cluster(arguments: argparse.Namespace) -> int:
    """Find clusters in the file's own distances, and prove a bound on their error."""
    m, limit = arguments.clusters, check.count("--max-points", arguments.max_points, minimum=0)
    dataset, steps = _read(arguments, "cluster")
    if m > (distinct := len(np.unique(dataset.matrix, axis=0))):
        raise ValueError(f"--clusters is {m}, but only {distinct} points differ. Take fewer.")
    D = _squares(dataset, steps)
    with showing_progress():
        best = exact_clusters(
            D,
            m,
            squared=True,
            max_points=limit,
            random_state=arguments.seed,
            progress=lambda so_far: show_step(str(so_far)),
        )
    rows = _rows(dataset, best.labels, best.representatives, [{"cluster": j} for j in range(m)])
    found = _document(dataset, best.error, best.labels, rows, departures=[])
    found |= {"bound": best.bound, "gap": best.gap, "stopped": best.stopped}
    gap = np.ceil(1e4 * best.gap) / 1e4  # "At most" must survive the rounding.
    verdict = (
        f"{_error_in_words(best.error, dataset, steps)} No {m} clusters can get below the bound "
        f"{best.bound:.4g}, so the gap to the best is at most {gap:.2%} of this error."
    )
    if best.stopped in ("max_points", "solver"):
        cause = "the solver failed" if best.stopped == "solver" else f"--max-points is {limit}"
        verdict += f" The bound is weak, since {cause}: the true gap may be far smaller."
    if arguments.out is not None:
        from kvq_ref.plotting import cluster_files  # matplotlib is slow to load

        members = best.labels == np.arange(m)[:, None]
        model = nearest_mean_model(steps, dataset.matrix, members / members.sum(axis=1)[:, None])
        stem = arguments.out.expanduser() / "cluster"
        figure = cluster_files(stem, D, best.labels, best.representatives, found["names"])
        _store(stem, dataset, found, rows, model, figure)
    return _report(arguments, found, rows, f"{m} clusters of {len(D)} points", verdict)


def _map(arguments: argparse.Namespace) -> int:
    """Train a self-organising map in batches, and say which unit each point lands on."""
    if arguments.reach is not None:
        check.positive("--reach", arguments.reach, or_zero=True)
    dataset, steps = _read(arguments, "map")
    n, is_vectors = len(dataset.matrix), dataset.kind == "vectors"
    shape = arguments.shape or 2 * [int(np.clip(round(np.sqrt(n / 5)), 2, 10))]
    som = SOM() if is_vectors else KernelSOM(kernel="precomputed")
    som.set_params(shape=tuple(shape), solver="batch", neighbourhood="gaussian")
    som.set_params(winner="kohonen")  # Heskes' winner leaves distinct groups on one unit.
    som.set_params(final_reach=arguments.reach, random_state=arguments.seed)
    if is_vectors:
        pipeline = make_pipeline(*steps, som).fit(dataset.matrix)
    else:  # Training needs a kernel. The error is still that of the given distances.
        _refuse_wild_entry(D := _squares(dataset, steps), dataset)
        clip = [] if arguments.correction else [SpectrumCorrection("clip")]
        pipeline = make_pipeline(*steps, *clip, som).fit(dataset.matrix)

    X, units = pipeline[:-1].transform(dataset.matrix), som.labels_
    if is_vectors:
        error = som.quantisation_error(X)
    else:
        means = som.coef_ @ D
        to_units = means - np.vecdot(means, som.coef_)[:, None] / 2
        error = float(to_units[units, np.arange(n)].mean())

    d = prototypes_of(som).training_distances()
    units[som.unplaced_] = -1
    wins = units[:, None] == np.arange(d.shape[1])
    nearest = np.where(wins | ~wins.any(axis=0), d, np.inf).argmin(axis=0)
    places = [
        {"unit": j, "row": j // shape[1], "column": j % shape[1]} for j in range(len(nearest))
    ]
    rows = _rows(dataset, units, nearest, places)
    found, X = _document(dataset, error, units, rows, som.departures_), X[units >= 0]
    found |= {"topographic_error": som.topographic_error(X), "shape": shape}
    verdict = (
        f"{_error_in_words(error, dataset, steps)} The topographic error is "
        f"{found['topographic_error']:.1%}: for that share of the points, the two nearest units do "
        "not lie side by side."
    )
    if unplaced := [found["names"][i] for i in som.unplaced_]:
        verdict += f" Not placed, since they lie far from every unit: {', '.join(unplaced)}."
    if arguments.out is not None:
        from kvq_ref.plotting import map_files

        stem, names = arguments.out.expanduser() / "map", np.array(found["names"])[units >= 0]
        labels = None if dataset.labels is None else dataset.labels[units >= 0]
        model = as_exemplar_model(pipeline, dataset.matrix)
        _store(stem, dataset, found, rows, model, map_files(stem, som, X, labels, names))
    title = f"A map of {shape[0]} by {shape[1]} units for {n} points, without its empty units"
    return _report(arguments, found, [row for row in rows if row["points"]], title, verdict)


def _read(arguments: argparse.Namespace, command: str) -> tuple[Dataset, list[Any]]:
    """Return the data, and the unfitted steps that turn it into vectors or similarities."""
    dataset = read_dataset(arguments, require_labels=False)
    if (largest := largest_entry(dataset.matrix)) > 1e150:
        raise ValueError(f"The entry {largest:.3g} is too large to square. Put one below 1e150.")
    if arguments.out is not None:
        _checked_record(arguments.out.expanduser() / command, dataset)
    width = arguments.width or ("linear" if dataset.kind.endswith("distances") else None)
    steps = front(dataset.kind, width, arguments.correction or "raw")
    if dataset.kind == "vectors":
        return dataset, [StandardScaler(with_std=arguments.standardise)]
    return dataset, steps if arguments.correction else steps[:-1]


def _squares(dataset: Dataset, steps: list[Any]) -> Matrix:
    """Fit the steps, and return the squared distances of the points after them."""
    X = make_pipeline(*steps, "passthrough").fit_transform(dataset.matrix)
    if dataset.kind == "vectors":
        return squared_euclidean(X, X)
    if steps and isinstance(steps[-1], DistanceConversion):  # Undoing it would only lose digits.
        return dataset.matrix if steps[-1].squared else dataset.matrix**2
    return squared_distances(X)


def _refuse_wild_entry(squares: Matrix, dataset: Dataset) -> None:
    """Refuse a matrix in which a huge entry, such as a code for "unknown", would shape the map."""
    D, points = np.sqrt(np.abs(squares)), np.arange(len(squares))
    if not D.any():
        return
    farthest = D.argmax(axis=1)
    near = np.median(np.quantile(np.where(D > 0, D, D.max()), 0.1, axis=1, method="lower"))
    detours = np.maximum((D + D[farthest]).min(axis=1), near)
    excess = D[points, farthest] / np.minimum(_DETOURS * detours, _RANGE * near)
    if excess.max() > 1:
        i, names = excess.argmax(), point_names(dataset)
        cure = f", or give --width {3 * near:.2g}, which makes all large distances alike"
        raise ValueError(
            f"The entry {dataset.matrix[i, farthest[i]]:.10g}, between {names[i]} and "
            f"{names[farthest[i]]}, is out of all proportion to the others, and would wreck the "
            f"map. Correct it{cure if dataset.kind != 'similarities' else ''}."
        )


def _error_in_words(error: float, dataset: Dataset, steps: list[Any]) -> str:
    """Return the sentence that states the error, and the distances in which it is measured."""
    if dataset.kind == "vectors":
        where = "between the " + "standardised " * steps[0].with_std + "vectors"
    else:
        where = f"by the given {dataset.kind.replace('-', ' ')}"
        where += "".join(f" under exp(-D/{s.width_:.4g})" for s in steps if hasattr(s, "width_"))
        where += "".join(f" after {s.method}" for s in steps if hasattr(s, "method"))
    negative = " It is below 0, since the similarities are no kernel." * (error < 0)
    return f"The quantisation error is {error:.4g}, a mean squared distance {where}.{negative}"


def _rows(dataset: Dataset, assigned: Indices, representatives: Indices, places: Rows) -> Rows:
    """Return a table's row for each cluster or unit. It begins with its entry of `places`."""
    rows, names = [], point_names(dataset)
    for j, point in enumerate(representatives):
        row = places[j] | {"representative": names[point], "points": int(np.sum(assigned == j))}
        if dataset.labels is not None and row["points"]:
            classes, counts = np.unique(dataset.labels[assigned == j], return_counts=True)
            row |= {"largest class": str(classes[counts.argmax()]), "of it": int(counts.max())}
        rows.append(row)
    return rows


def _document(
    dataset: Dataset, error: float, assigned: Indices, rows: Rows, departures: list[str]
) -> dict[str, Any]:
    """Return what both commands put in their JSON. A point that is not placed has None."""
    return {
        "format": "kvq-ref assignments",
        "version": 1,
        "quantisation_error": error,
        "names": list(point_names(dataset)),
        "assignments": [None if j < 0 else j for j in assigned.tolist()],
        "representatives": [row["representative"] for row in rows],
        "departures": list(departures),
    }


def _checked_record(stem: Path, dataset: Dataset) -> dict[str, Any]:
    """Return the folder's checksums, of its data and of its files, if nothing there would be lost.

    A file is replaced only if one of the two commands wrote it from this data, and it is as it was.
    """
    folder, described = stem.parent, repr((dataset.kind, dataset.matrix.shape, dataset.names))
    check_writable(next(each for each in stem.absolute().parents if each.exists()) / stem.name)
    data = sha256(described.encode() + dataset.matrix.tobytes()).hexdigest()
    try:
        record = parse_json((folder / _RECORD).read_bytes())
        files = {name: sum_ for name, sum_ in record["files"].items() if (folder / name).exists()}
        is_other = files and record["data"] != data
    except FileNotFoundError:
        files, is_other = {}, False
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise ValueError(f"kvq-ref did not write {folder / _RECORD}. Give another --out.") from None
    if is_other:
        raise ValueError(f"{folder} holds the results of other data. Give another --out.")
    for file in filter(Path.exists, (Path(f"{stem}{ending}") for ending in _ENDINGS)):
        if file.is_dir() or sha256(file.read_bytes()).hexdigest() != files.get(file.name):
            raise ValueError(
                f"{file} would be lost: it was changed, or this release did not write it. Move "
                "it, or give another --out."
            )
    return {"data": data, "files": files}


def _store(
    stem: Path,
    dataset: Dataset,
    found: dict[str, Any],
    rows: Rows,
    model: ExemplarModel,
    figure: dict[Path, bytes],
) -> None:
    """Write all the files of one run, or none."""
    places = [key for key in ("cluster", "unit", "row", "column") if key in rows[0]]
    points = [
        {"name": name}
        | ({} if dataset.labels is None else {"class": dataset.labels[i].item()})
        | {key: "" if j is None else rows[j][key] for key in places}
        for i, (name, j) in enumerate(zip(found["names"], found["assignments"], strict=True))
    ]
    files = figure | {
        Path(f"{stem}.json"): f"{json.dumps(found, indent=2)}\n".encode(),
        Path(f"{stem}-points.csv"): to_csv(points),
        Path(f"{stem}-representatives.csv"): to_csv(rows),
        Path(f"{stem}-model.json"): to_json(model.named(dataset.names, dataset.feature_names)),
    }
    record = _checked_record(stem, dataset)  # Again: a file may have come in the meantime.
    record["files"] |= {file.name: sha256(content).hexdigest() for file, content in files.items()}
    stem.parent.mkdir(parents=True, exist_ok=True)
    write_together({**files, stem.with_name(_RECORD): json.dumps(record, indent=2)})
    tell(f"the assignments, a model and a figure are in {stem.parent}")


def _report(
    arguments: argparse.Namespace, found: dict[str, Any], rows: Rows, title: str, verdict: str
) -> int:
    if arguments.json:
        print(json.dumps(found, indent=2))
    else:
        header = list(dict.fromkeys(name for row in rows for name in row))
        cells = [[str(row.get(name, "")) for name in header] for row in rows]
        left = header.index("representative") + 1
        print_table(Table(title, header, [cells], [verdict], labels=left))
    return 0
