"""The command `predict`: from a model file and a file of new objects to their classes."""

import argparse
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kvq_ref._cli._reading import add_block_options, read_block
from kvq_ref._cli._terminal import print_table, tell
from kvq_ref._util.types import Labels, Mask, Matrix
from kvq_ref.data import KINDS, Block
from kvq_ref.exemplars import CANNOT_TELL, ExemplarModel, Explanation, locate
from kvq_ref.experiments import Table


def add_commands(subparsers: Any) -> None:
    """Add the command. It sets `run`, which returns the exit status."""
    summary = "classify new objects with a saved model"
    predict = subparsers.add_parser("predict", help=summary, description=summary)
    predict.add_argument("model", type=Path, metavar="MODEL", help="what kvq-ref fit wrote")
    predict.add_argument("file", metavar="FILE", help="a row an object, a column an exemplar")
    predict.add_argument("--explain", action="store_true", help="say why each gets its class")
    predict.add_argument("--json", action="store_true", help="print JSON in place of tables")
    predict.add_argument("--kind", choices=KINDS, metavar="KIND", help="must be the model's")
    add_block_options(predict)
    predict.set_defaults(run=_predict)


def exemplar_names(model: ExemplarModel) -> tuple[str, ...]:
    """Return the exemplars' names or, without any, their rows in the training file."""
    return model.names or tuple(str(index + 1) for index in model.exemplars)


class _Objects(NamedTuple):
    """The new objects' names, what the model reads of each, and their true classes, if given."""

    names: list[str]
    values: Matrix
    truth: tuple[str, ...] | None


def _predict(arguments: argparse.Namespace) -> int:
    model = ExemplarModel.load(arguments.model.expanduser())
    if arguments.kind not in (None, model.kind):
        raise ValueError(
            f"--kind is {arguments.kind}, but this model takes {model.kind}. Give it those, or fit "
            f"a model to {arguments.kind}."
        )
    objects = _read_objects(arguments, model)
    model = replace(model, names=exemplar_names(model))
    labels = model.predict(objects.values)
    unusual = None if model.usual is None else model.unusual(objects.values)
    report = _print_json if arguments.json else _print_tables
    report(model, objects, labels, unusual, arguments.explain)
    if unusual is None:
        tell(CANNOT_TELL)
    elif unusual.sum() > min(len(unusual) / 2, 3 + len(unusual) / 5):  # far more than by chance
        tell(
            f"warning: Unlike all training points: {unusual.sum()} of {len(unusual)} objects. Do "
            f"not trust their classes. {model.likely_mistake(objects.values)}"
        )
    return 0


def _read_objects(arguments: argparse.Namespace, model: ExemplarModel) -> _Objects:
    measure = model.measure
    wanted = measure.features if measure else exemplar_names(model)
    widths = measure.points.shape[1:] if measure else (len(model.exemplars), model.n_points)
    block = read_block(arguments, arguments.file, wanted, widths, model.classes.tolist())
    by_row = "" if measure or model.names else " An exemplar is called by its row, from 1."
    try:
        values = block.values[:, _columns(model, block, wanted, widths)]
    except ValueError as error:
        raise ValueError(f"{arguments.file}: {error}{by_row}") from None
    if by_row and sorted(values[0]) == model.exemplars.tolist():
        tell(f"warning: The first object looks like a header that counts from 0.{by_row}")
    names = list(block.row_names or map(str, range(1, len(values) + 1)))
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise ValueError(
            f"{arguments.file}: The object {names[row]!r} has no finite value for "
            f"{repr(wanted[column]) if wanted else f'feature {column + 1}'}. Fill it in, or delete "
            "its row."
        )
    return _Objects(names, values, block.labels if any(block.labels or ()) else None)


def _columns(
    model: ExemplarModel, block: Block, wanted: tuple[str, ...] | None, widths: tuple[int, ...]
) -> list[int]:
    """Find the model's columns by name or, failing names, by their number."""
    width = block.values.shape[1]
    # A model without names calls its exemplars by their row numbers. If the file has a column for
    # every training point, such a model ignores the header and takes the columns by position.
    whole = model.measure is None and width == model.n_points
    if wanted and block.column_names and not (whole and model.names is None):
        return locate(wanted, block.column_names)
    if width not in widths:
        needed = f"{widths[0]} features" if model.measure else f"{widths[0]} exemplars"
        listed = f": {', '.join(map(repr, wanted))}" if wanted else ""
        raise ValueError(
            f"There are {width} columns, and no names to match them by. The model needs a column "
            f"for each of its {needed}{listed}."
            + " If each column is an object, transpose the file."
            * (len(block.values) in widths)
        )
    if model.names and not block.column_names:
        tell("the columns have no names, so they are taken in order")
    return model.exemplars.tolist() if whole else list(range(width))


def _print_tables(
    model: ExemplarModel, objects: _Objects, labels: Labels, unusual: Mask | None, explain: bool
) -> None:
    columns, notes = {"object": objects.names, "class": list(map(str, labels))}, []
    if objects.truth:
        columns["true class"] = list(objects.truth)
    left = len(columns)
    if hasattr(model, "predict_proba"):
        chosen = model.predict_proba(objects.values)[labels[:, None] == model.classes]
        columns["probability"] = [f"{each:.1%}" for each in chosen]
    if unusual is not None and unusual.any():
        columns["note"] = ["unusual" * bool(each) for each in unusual]
        notes = ["An unusual object is unlike all training points, so its class is a guess."]
    rows = list(zip(*columns.values(), strict=True))
    print_table(Table("The predicted classes", list(columns), [rows], notes, labels=left))
    if explain:
        for name, why in zip(objects.names, map(model.explain, objects.values), strict=True):
            header, *terms, total = why.cells()
            print_table(Table(f"Object {name}: {why.verdict}", header, [terms, [total]], labels=2))
    if objects.truth:
        counts, wrong, known = _confusion(model, objects.truth, labels)
        title = (
            f"The error is {wrong / known:.1%}: {wrong} of the {known} objects with a known class. "
            "Below, a row is a true class, and a column a predicted one."
        )
        rows = [(true, *map(str, row)) for true, row in counts.items()]
        print_table(Table(title, ["true class", *map(str, model.classes)], [rows], labels=1))


def _print_json(
    model: ExemplarModel, objects: _Objects, labels: Labels, unusual: Mask | None, explain: bool
) -> None:
    columns = {"name": objects.names, "class": labels.tolist()}
    columns["unusual"] = [None] * len(labels) if unusual is None else unusual.tolist()
    if hasattr(model, "predict_proba"):
        columns["probabilities"] = model.predict_proba(objects.values).tolist()
    if explain:
        columns["explanation"] = [_as_json(model.explain(row)) for row in objects.values]
    document = {"version": 1, "classes": model.classes.tolist(), "objects": _records(columns)}
    if objects.truth:
        counts, wrong, known = _confusion(model, objects.truth, labels)
        document |= {"error": wrong / known, "confusion": counts}
    print(json.dumps(document, indent=2))


def _confusion(
    model: ExemplarModel, truth: tuple[str, ...], labels: Labels
) -> tuple[dict[str, list[int]], int, int]:
    """Return the confusion matrix by true class, and the numbers of errors and labelled rows."""
    pairs = Counter((true, str(label)) for true, label in zip(truth, labels, strict=True) if true)
    classes = list(map(str, model.classes))
    rows = dict.fromkeys([*classes, *filter(None, truth)])  # also those that the model lacks
    counts = {true: [pairs[true, label] for label in classes] for true in rows}
    return counts, pairs.total() - sum(pairs[label, label] for label in classes), pairs.total()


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
