"""The commands `cluster` and `map`: fit neural gas or a SOM to a file, without its labels."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

from kvq_ref._cli._models import add_kernel_options, front
from kvq_ref._cli._reading import add_reading_options, read_dataset
from kvq_ref._cli._terminal import print_table, tell
from kvq_ref._prototypes import prototypes_of
from kvq_ref._util.files import check_writable, parse_json, write_whole
from kvq_ref._util.types import Indices, Matrix
from kvq_ref._util.validation import check_count
from kvq_ref.bound import MAX_POINTS, quantisation_bound
from kvq_ref.data import Dataset
from kvq_ref.experiments import Table, to_csv
from kvq_ref.models import SOM, KernelNeuralGas, KernelSOM, NeuralGas

#: What follows the command's name in each file that it writes.
_ENDINGS = ".json", "-points.csv", "-representatives.csv", ".png", ".pdf"


def add_commands(subparsers: Any) -> None:
    """Add both commands. Each sets `run`, which returns the exit status."""
    summary = "find clusters by neural gas, and prove how far from the best they can be"
    parser = subparsers.add_parser("cluster", help=summary, description=summary)
    add = parser.add_argument
    add("--clusters", required=True, type=int, metavar="M", help="how many")
    limit = f"the most points that get the strong bound (default: {MAX_POINTS})"
    add("--max-points", type=int, default=MAX_POINTS, metavar="N", help=limit)
    _add_shared(parser)
    parser.set_defaults(run=_cluster)

    summary = "arrange the points on a self-organising map"
    parser = subparsers.add_parser("map", help=summary, description=summary)
    shape = "the map's size (default: a square with about five points a unit, at most 10 by 10)"
    parser.add_argument("--shape", nargs=2, type=int, metavar=("ROWS", "COLUMNS"), help=shape)
    _add_shared(parser)
    parser.set_defaults(run=_map)


def _add_shared(parser: Any) -> None:
    add, corrections = parser.add_argument, ("clip", "flip", "shift", "square")
    add("matrix", metavar="MATRIX", help="similarities, distances or vectors; labels are optional")
    add_reading_options(parser)
    add_kernel_options(parser, width="linear")
    add("--correction", choices=corrections, default="clip", help="(default: clip)")
    add("--seed", type=int, default=0, metavar="N", help="of the training (default: 0)")
    add("--out", type=Path, metavar="DIR", help="store the assignments and a figure here")
    add("--json", action="store_true", help="print JSON in place of the table")


def _cluster(arguments: argparse.Namespace) -> int:
    m = check_count("--clusters", arguments.clusters)
    check_count("--max-points", arguments.max_points, minimum=0)
    dataset, X, space = _read(arguments, "cluster")
    if m > (distinct := len(np.unique(dataset.matrix, axis=0))):
        raise ValueError(f"--clusters is {m}, but only {distinct} points differ. Take fewer.")
    is_vectors = dataset.kind == "vectors"
    gas = NeuralGas() if is_vectors else KernelNeuralGas(kernel="precomputed")
    gas.set_params(n_prototypes=m, solver="batch", random_state=arguments.seed).fit(X)
    found, rows = _assign(gas, dataset, "cluster")

    gram = X @ X.T if is_vectors else X
    bound = quantisation_bound(gram, m, arguments.max_points)
    error = found["quantisation_error"]
    found |= {"bound": bound, "gap": max(1 - bound / error, 0.0) if m < distinct and error else 0.0}
    verdict = (
        f"The quantisation error is {error:.4g}, {space}. No {m} prototypes can get below the "
        f"bound {bound:.4g}, so the gap to the best is at most {found['gap']:.1%} of this error."
    )
    if arguments.out is not None:
        from kvq_ref.plotting import save_clusters  # matplotlib is slow to load

        stem = _store(arguments.out, "cluster", found, rows, dataset)
        save_clusters(stem, gram, gas.labels_, _representatives(gas), _names(dataset))
    return _report(arguments, found, rows, f"{m} clusters of {len(X)} points", verdict)


def _map(arguments: argparse.Namespace) -> int:
    shape = [check_count("--shape", each) for each in arguments.shape or ()]
    dataset, X, space = _read(arguments, "map")
    shape = shape or 2 * [int(np.clip(round(np.sqrt(len(X) / 5)), 2, 10))]
    som = SOM() if dataset.kind == "vectors" else KernelSOM(kernel="precomputed")
    som.set_params(shape=tuple(shape), solver="batch", neighbourhood="gaussian")
    som.set_params(random_state=arguments.seed).fit(X)
    found, rows = _assign(som, dataset, "unit")

    found |= {"topographic_error": som.topographic_error(X), "shape": shape}
    rows = [
        {"unit": j, "row": j // shape[1], "column": j % shape[1]} | r for j, r in enumerate(rows)
    ]
    verdict = (
        f"The quantisation error is {found['quantisation_error']:.4g}, {space}. The topographic "
        f"error is {found['topographic_error']:.1%}: for that share of the points, the two "
        "nearest units do not lie side by side."
    )
    if arguments.out is not None:
        from kvq_ref.plotting import save_map

        stem = _store(arguments.out, "map", found, rows, dataset)
        save_map(stem, som, X, dataset.labels, _names(dataset))
    title = f"A map of {shape[0]} by {shape[1]} units for {len(X)} points, without its empty units"
    return _report(arguments, found, [row for row in rows if row["points"]], title, verdict)


def _read(arguments: argparse.Namespace, command: str) -> tuple[Dataset, Matrix, str]:
    """Return the data, its centred vectors or its Gram matrix, and a phrase for the error."""
    check_count("--seed", arguments.seed, minimum=0)
    if arguments.out is not None:
        _check_folder(arguments.out.expanduser(), command)
    dataset = read_dataset(arguments, require_labels=False)
    X, kind = dataset.matrix, dataset.kind
    width = arguments.width or ("linear" if kind.endswith("distances") else None)
    steps = front(kind, width, arguments.correction, arguments.standardise)
    for step in steps:
        X = step.fit_transform(X)
    if kind == "vectors":
        where = "between the " + "standardised " * arguments.standardise + "vectors"
        return dataset, X - X.mean(axis=0), f"a mean squared distance {where}"
    kernel = f" under exp(-D/{steps[0].width_:.4g})" if hasattr(steps[0], "width_") else ""
    return dataset, X, f"a mean squared distance{kernel} after {arguments.correction}"


def _assign(model: Any, dataset: Dataset, part: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return what both commands put in their JSON, and a table's row for each cluster or unit."""
    names, nearest, winners = _names(dataset), _representatives(model), model.labels_
    rows = []
    for j, point in enumerate(nearest):
        row = {part: j, "representative": names[point], "points": int(np.sum(winners == j))}
        if dataset.labels is not None and row["points"]:
            classes, counts = np.unique(dataset.labels[winners == j], return_counts=True)
            row |= {"largest class": str(classes[counts.argmax()]), "of it": int(counts.max())}
        rows.append(row)
    found = {
        "quantisation_error": float(_distances(model).min(axis=1).mean()),
        "names": list(names),
        "assignments": winners.tolist(),
        "representatives": [names[point] for point in nearest],
        "departures": list(model.departures_),
    }
    return found, rows


def _distances(model: Any) -> Matrix:
    return prototypes_of(model).training_distances().clip(min=0)


def _representatives(model: Any) -> Indices:
    """Return each prototype's nearest point, among those that it wins if it wins any."""
    d = _distances(model)
    wins = model.labels_[:, None] == np.arange(d.shape[1])
    return np.where(wins | ~wins.any(axis=0), d, np.inf).argmin(axis=0)


def _names(dataset: Dataset) -> tuple[str, ...]:
    return dataset.names or tuple(str(row + 1) for row in range(len(dataset.matrix)))


def _document(found: dict[str, Any]) -> str:
    return json.dumps({"format": "kvq-ref assignments", "version": 1, **found}, indent=2) + "\n"


def _check_folder(folder: Path, command: str) -> None:
    """Refuse a folder in which a file would be replaced that the command did not write."""
    files = [folder / f"{command}{ending}" for ending in _ENDINGS]
    try:
        is_ours = parse_json(files[0].read_bytes())["format"] == "kvq-ref assignments"
    except (OSError, ValueError, LookupError, TypeError):
        is_ours = False
    for file in files:
        if file.is_dir() or (file.exists() and not is_ours):
            raise ValueError(f"{file} exists, and kvq-ref did not write it. Give another --out.")
    check_writable(next(each for each in files[0].absolute().parents if each.exists()) / command)


def _store(
    out: Path, command: str, found: dict[str, Any], rows: list[dict[str, Any]], dataset: Dataset
) -> Path:
    """Write every file but the figure, and return the figure's path without its suffix."""
    stem = out.expanduser() / command
    stem.parent.mkdir(parents=True, exist_ok=True)
    points = [
        {"name": name}
        | ({} if dataset.labels is None else {"class": dataset.labels[i].item()})
        | {key: rows[j][key] for key in ("cluster", "unit", "row", "column") if key in rows[j]}
        for i, (name, j) in enumerate(zip(found["names"], found["assignments"], strict=True))
    ]
    write_whole(f"{stem}.json", _document(found))  # first: `_check_folder` looks for this file
    write_whole(f"{stem}-points.csv", to_csv(points))
    write_whole(f"{stem}-representatives.csv", to_csv(rows))
    return stem


def _report(
    arguments: argparse.Namespace,
    found: dict[str, Any],
    rows: list[dict[str, Any]],
    title: str,
    verdict: str,
) -> int:
    if arguments.out is not None:
        tell(f"the assignments and a figure are in {arguments.out}")
    if arguments.json:
        print(_document(found), end="")
    else:
        header = list(dict.fromkeys(name for row in rows for name in row))
        cells = [[str(row.get(name, "")) for name in header] for row in rows]
        left = header.index("representative") + 1
        print_table(Table(title, header, [cells], [verdict], labels=left))
    return 0
