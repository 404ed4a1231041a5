"""The commands `fit` and `predict`: from a matrix file to a model file, and on to new objects."""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from kvq_ref._cli._progress import showing_progress
from kvq_ref._cli._reading import add_block_options, add_reading_options, read_block, read_dataset
from kvq_ref._cli._terminal import print_table, tell
from kvq_ref._util.types import Matrix
from kvq_ref.correction import DistanceConversion, SpectrumCorrection
from kvq_ref.data import Block, Dataset
from kvq_ref.exemplars import (
    ExemplarClassifier,
    ExemplarModel,
    Explanation,
    check_size,
    error_rate,
    folds,
    locate,
)
from kvq_ref.experiments import CORRECTIONS, Table
from kvq_ref.models import KernelRSLVQ


def add_commands(subparsers: Any) -> None:
    """Add both commands. Each sets `run`, which returns the exit status."""
    summary = "make a small model that needs only a few exemplars, and save it"
    fit = subparsers.add_parser("fit", help=summary, description=summary)
    fit.add_argument("matrix", metavar="MATRIX", help="similarities, distances or vectors")
    add_reading_options(fit)
    fit.add_argument(
        "--correction",
        choices=CORRECTIONS,
        default="clip",
        metavar="NAME",
        help=f"{', '.join(CORRECTIONS)} (default: clip); vectors need none",
    )
    fit.add_argument(
        "--exemplars",
        type=_size,
        default="auto",
        metavar="N",
        help="how many in all (default: auto, the fewest that do as well as the dense model)",
    )
    fit.add_argument("--out", required=True, type=Path, metavar="MODEL", help="the file to write")
    fit.set_defaults(run=_fit)

    summary = "classify new objects with a saved model"
    predict = subparsers.add_parser("predict", help=summary, description=summary)
    predict.add_argument("model", type=Path, metavar="MODEL", help="what kvq-ref fit wrote")
    predict.add_argument("file", metavar="FILE", help="a row an object, a column an exemplar")
    predict.add_argument("--explain", action="store_true", help="say why each gets its class")
    predict.add_argument("--json", action="store_true", help="print JSON in place of tables")
    add_block_options(predict)
    predict.set_defaults(run=_predict)


def _size(text: str) -> int | str:
    if text != "auto" and not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"give a whole number above 0, or auto, not {text!r}")
    return text if text == "auto" else int(text)


def _fit(arguments: argparse.Namespace) -> int:
    out, size = arguments.out.expanduser(), arguments.exemplars
    _check_destination(out)
    dataset = read_dataset(arguments)
    if size != "auto":
        check_size(size, len(dataset.labels), "--exemplars")
    classifier = ExemplarClassifier(_dense_model(dataset.kind, arguments.correction), size)
    errors = _cross_validated(classifier, dataset)

    model = classifier.fit(dataset.matrix, dataset.labels).model_
    if dataset.names is not None:
        model = replace(model, names=tuple(dataset.names[i] for i in model.exemplars))
    if model.measure is not None:
        model = replace(model, measure=replace(model.measure, features=dataset.feature_names))
    model.save(out)
    tell(f"wrote {out}")
    print_table(_exemplar_table(model, errors))
    return 0


def _check_destination(out: Path) -> None:
    """Refuse now what would fail after the training, or would destroy another kind of file."""
    if not out.parent.is_dir():
        raise ValueError(f"--out is in the folder {out.parent}, which does not exist. Make it.")
    if out.is_dir() or (out.exists() and out.stat().st_size):
        try:
            ExemplarModel.load(out)
        except (ValueError, OSError):
            raise ValueError(
                f"{out} exists, and is no model file that may be replaced. Give --out another name."
            ) from None


def _dense_model(kind: str, correction: str) -> Any:
    if kind == "vectors":
        return KernelRSLVQ(random_state=0)  # whose Gaussian kernel needs no correction
    steps = [SpectrumCorrection(correction), KernelRSLVQ(kernel="precomputed", random_state=0)]
    if kind != "similarities":
        steps.insert(0, DistanceConversion(squared=kind == "squared-distances"))
    return make_pipeline(*steps)


def _cross_validated(classifier: ExemplarClassifier, dataset: Dataset) -> str:
    """Say how often held-out points are misclassified. Each fold repeats every choice."""
    parts = list(folds(dataset.matrix, dataset.labels, pairwise=dataset.kind != "vectors"))
    small, dense, auto = [], [], classifier.n_exemplars == "auto"
    with showing_progress() as show:
        show(0, len(parts))
        for done, (X, y, X_test, y_test) in enumerate(parts, start=1):
            twin = clone(classifier)
            twin.n_exemplars = "auto" if auto else min(twin.n_exemplars, len(y))
            small.extend(twin.fit(X, y).predict(X_test) != y_test)
            dense.extend(clone(twin.estimator).fit(X, y).predict(X_test) != y_test)
            show(done, len(parts))
    rate = "{:.1%} ± {:.1%}".format
    choices = "The exemplars and their number" if auto else "The exemplars"
    return (
        f"The cross-validated error, with its standard error, is {rate(*error_rate(small))}. The "
        f"dense model's is {rate(*error_rate(dense))}. {choices} were chosen afresh in each "
        f"of {len(parts)} folds, without its test points."
    )


def _exemplar_table(model: ExemplarModel, errors: str) -> Table:
    count = f"these {len(model.exemplars)} of the {model.n_points} training points"
    if model.kind == "vectors":
        title = f"The model holds {count}, and takes a new object's features."
    else:
        title = f"Measure a new object's {model.kind.replace('-', ' ')} to {count}."
    if model.names is None:
        title += " Each is called by its row, from 1."
    rows = list(zip(_names(model), map(str, model.exemplar_labels), strict=True))
    return Table(title, ("exemplar", "class"), [rows], [errors], labels=2)


def _names(model: ExemplarModel) -> tuple[str, ...]:
    return model.names or tuple(str(index + 1) for index in model.exemplars)


def _predict(arguments: argparse.Namespace) -> int:
    model = ExemplarModel.load(arguments.model.expanduser())
    objects, block = _read_objects(arguments, model)
    report = _print_json if arguments.json else _print_tables
    report(replace(model, names=_names(model)), objects, block, arguments.explain)
    return 0


def _read_objects(arguments: argparse.Namespace, model: ExemplarModel) -> tuple[list[str], Matrix]:
    """Return the new objects' names, and what the model reads of each."""
    measure = model.measure
    wanted = measure.features if measure else _names(model)
    widths = measure.points.shape[1:] if measure else (len(model.exemplars), model.n_points)
    block = read_block(arguments, arguments.file, wanted, widths)
    by_row = "" if measure or model.names else " An exemplar is called by its row, from 1."
    try:
        values = block.values[:, _columns(model, block, wanted, widths)]
    except ValueError as error:
        raise ValueError(f"{arguments.file}: {error}{by_row}") from None
    if by_row and sorted(values[0]) == model.exemplars.tolist():
        tell(f"warning: The first object looks like a header that counts from 0.{by_row}")
    objects = list(block.row_names or map(str, range(1, len(values) + 1)))
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise ValueError(
            f"{arguments.file}: The object {objects[row]!r} has no finite value for "
            f"{repr(wanted[column]) if wanted else f'feature {column + 1}'}. Fill it in."
        )
    return objects, values


def _columns(
    model: ExemplarModel, block: Block, wanted: tuple[str, ...] | None, widths: tuple[int, ...]
) -> list[int]:
    """Find the model's columns by name or, failing names, by their number."""
    width = block.values.shape[1]
    # Row numbers stand in for names, but a header over all training points need not use them.
    whole = model.measure is None and width == model.n_points
    if wanted and block.column_names and not (whole and model.names is None):
        return locate(wanted, block.column_names)
    if width not in widths:
        needed = f"{widths[0]} features" if model.measure else f"{widths[0]} exemplars"
        listed = f": {', '.join(map(repr, wanted))}" if wanted else ""
        raise ValueError(
            f"There are {width} columns, and no names to match them by. The model needs a column "
            f"for each of its {needed}{listed}."
        )
    if model.names and not block.column_names:
        tell("the columns have no names, so they are taken in order")
    return model.exemplars.tolist() if whole else list(range(width))


def _print_tables(model: ExemplarModel, objects: list[str], block: Matrix, explain: bool) -> None:
    labels = model.predict(block)
    columns = {"object": objects, "class": list(map(str, labels))}
    if hasattr(model, "predict_proba"):
        chosen = model.predict_proba(block)[labels[:, None] == model.classes]
        columns["probability"] = [f"{each:.1%}" for each in chosen]
    rows = list(zip(*columns.values(), strict=True))
    print_table(Table("The predicted classes", list(columns), [rows], labels=2))
    if explain:
        for name, why in zip(objects, map(model.explain, block), strict=True):
            header, *terms, total = why.cells()
            print_table(Table(f"Object {name}: {why.verdict}", header, [terms, [total]], labels=2))


def _print_json(model: ExemplarModel, objects: list[str], block: Matrix, explain: bool) -> None:
    columns = {"name": objects, "class": model.predict(block).tolist()}
    if hasattr(model, "predict_proba"):
        columns["probabilities"] = model.predict_proba(block).tolist()
    if explain:
        columns["explanation"] = [_as_json(model.explain(row)) for row in block]
    document = {"version": 1, "classes": model.classes.tolist(), "objects": _records(columns)}
    print(json.dumps(document, indent=2))


def _as_json(why: Explanation) -> dict[str, Any]:
    columns = {
        "name": why.names,
        "class": why.classes.tolist(),
        "proximity": why.proximities,
        "typical": why.typical,
        "contribution": why.contributions,
    }
    sums = {"runner_up": why.runner_up, "margin": why.margin, "baseline": why.baseline}
    return {**sums, "exemplars": _records(columns)}


def _records(columns: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
