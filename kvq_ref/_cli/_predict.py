"""The command `predict`: from a model file and a file of new objects to their classes."""

import argparse
import json
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kvq_ref._cli._arguments import keywords
from kvq_ref._cli._terminal import print_table, tell
from kvq_ref._util.arrays import Labels, Mask, Matrix
from kvq_ref._util.names import find_columns, some
from kvq_ref._util.tables import Table
from kvq_ref.data import Block, load, load_block
from kvq_ref.exemplars import ExemplarModel, Explanation, load_model


def _exemplar_names(model: ExemplarModel) -> tuple[str, ...]:
    """Return the exemplars' names or, without any, their rows in the training file."""
    return model.names or tuple(str(index + 1) for index in model.exemplars)


class _Answers(NamedTuple):
    """What is printed of each new object. None stands for what is not known or not asked for."""

    names: list[str]
    labels: Labels
    truth: tuple[str, ...] | None
    probabilities: Matrix | None
    unusual: Mask | None
    explanations: list[Explanation] | None


def _predict(arguments: argparse.Namespace) -> int:
    model = load_model(arguments.model.expanduser())
    if arguments.kind not in (None, model.kind):
        raise ValueError(
            f"--kind is {arguments.kind}, but this model takes {model.kind}. Give it those, or fit "
            f"a model to {arguments.kind}."
        )
    measure = model.measure
    wanted = measure.features if measure else _exemplar_names(model)
    widths = (measure.n_features,) if measure else (len(model.exemplars), model.n_points)
    classes = model.classes.tolist() if model.is_classifier else []
    options = {name: value for name, value in keywords(load, arguments).items() if name != "kind"}
    block = load_block(arguments.file, wanted or (), widths, classes, **options)
    tell(block.reading)
    names = list(block.row_names or map(str, range(1, len(block.values) + 1)))
    try:
        values = block.values[:, _columns(model, block, wanted, widths)]
        _check_objects(arguments, model, values, names, wanted)
        labels = model.predict(values)
        _check_usual(arguments, model, values)
    except ValueError as error:
        raise ValueError(f"{arguments.file}: {error}") from None

    model = replace(model, names=_exemplar_names(model))
    answers = _Answers(
        names,
        labels,
        truth=block.labels if model.is_classifier and any(block.labels or ()) else None,
        probabilities=model.predict_proba(values) if hasattr(model, "predict_proba") else None,
        unusual=None if model.usual is None else model.unusual(values),
        explanations=list(map(model.explain, values)) if arguments.explain else None,
    )
    (_print_json if arguments.json else _print_tables)(model, answers)
    return 0


def _columns(
    model: ExemplarModel, block: Block, wanted: tuple[str, ...] | None, widths: tuple[int, ...]
) -> list[int]:
    """Find the model's columns by name or, failing names, by their place."""
    headings, width = block.column_names, block.values.shape[1]
    if headings and not model.measure:
        return find_columns(headings, model.names, model.exemplars, model.n_points)
    if headings and (wanted or width in widths):
        return find_columns(headings, wanted)
    if width not in widths:
        needed = f"{widths[0]} {'features' if model.measure else 'exemplars'}"
        listed = f": {some(wanted, 30)}" if wanted else ""
        cure = "Leave out any other with --drop-columns."
        if len(block.values) in widths:
            cure += " If each column is an object, transpose the file."
        raise ValueError(
            f"There are {width} columns, and no names to match them by. The model needs a column "
            f"for each of its {needed}{listed}. {cure}"
        )
    return list(range(width)) if width == widths[0] else model.exemplars.tolist()


def _check_objects(
    arguments: argparse.Namespace,
    model: ExemplarModel,
    values: Matrix,
    names: list[str],
    wanted: tuple[str, ...] | None,
) -> None:
    """Refuse a gap in a column that the model reads, and a header that was read as an object."""
    for row, column in np.argwhere(~np.isfinite(values)):
        what = repr(wanted[column]) if wanted else f"feature {column + 1}"
        raise ValueError(
            f"The object {names[row]!r} has no finite value for {what}. Fill it in, or delete its "
            "row."
        )
    is_unnamed = not (model.measure or model.names) and arguments.header is None
    if is_unnamed and sorted(values[0]) == model.exemplars.tolist():
        raise ValueError(
            "The first row holds the exemplars' indices. With --header, it names the columns. "
            "With --no-header, it is an object."
        )


def _check_usual(arguments: argparse.Namespace, model: ExemplarModel, values: Matrix) -> None:
    try:
        if not arguments.allow_unusual:
            model.check_usual(values)
    except ValueError as error:
        raise ValueError(f"{error} If the numbers are right, use --allow-unusual.") from None


def _print_tables(model: ExemplarModel, answers: _Answers) -> None:
    names, labels, truth, probabilities, unusual, explanations = answers
    what = "class" if model.is_classifier else "prototype"
    columns, notes = {"object": names, what: list(map(str, labels))}, []
    if truth:
        columns["true class"] = list(truth)
    left = len(columns)
    if probabilities is not None:
        chosen = probabilities[labels[:, None] == model.classes]
        columns["probability"] = [f"{each:.1%}" for each in chosen]
    if unusual is None:
        notes = ["This model cannot tell an unusual object."]
    elif unusual.any():
        columns["note"] = ["unusual" * bool(each) for each in unusual]
        notes = [f"An unusual object is unlike all training points, so its {what} is a guess."]
    rows = list(zip(*columns.values(), strict=True))
    title = "The predicted classes" if model.is_classifier else "The nearest prototypes"
    print_table(Table(title, list(columns), [rows], notes, labels=left))
    for name, why in zip(names, explanations or (), strict=False):
        header, *terms, total = why.cells()
        print_table(Table(f"Object {name}: {why.verdict}", header, [terms, [total]], labels=2))
    if truth:
        counts, wrong, known = _confusion(model, truth, labels)
        title = (
            f"The error is {wrong / known:.1%}: {wrong} of the {known} objects with a known class. "
            "Below, a row is a true class, and a column a predicted one."
        )
        rows = [(true, *map(str, row)) for true, row in counts.items()]
        print_table(Table(title, ["true class", *map(str, model.classes)], [rows], labels=1))


def _print_json(model: ExemplarModel, answers: _Answers) -> None:
    names, labels, truth, probabilities, unusual, explanations = answers
    columns = {"name": names, "class": labels.tolist()}
    columns["unusual"] = [None] * len(labels) if unusual is None else unusual.tolist()
    if probabilities is not None:
        columns["probabilities"] = probabilities.tolist()
    if explanations:
        columns["explanation"] = list(map(_as_json, explanations))
    document = {"version": 1, "classes": model.classes.tolist(), "objects": _records(columns)}
    if truth:
        counts, wrong, known = _confusion(model, truth, labels)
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
