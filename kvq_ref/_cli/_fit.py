"""The command `fit`: from a matrix file to a model file, and an error that can be trusted."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from kvq_ref._cli._models import add_classifier_options, add_kernel_options, front
from kvq_ref._cli._predict import exemplar_names
from kvq_ref._cli._progress import showing_progress
from kvq_ref._cli._reading import add_reading_options, read_dataset
from kvq_ref._cli._terminal import print_table, tell
from kvq_ref._util.files import check_writable
from kvq_ref._util.splits import warn_of_duplicates
from kvq_ref._util.types import Mask
from kvq_ref._util.validation import check_count
from kvq_ref.data import Dataset
from kvq_ref.exemplars import CrossValidation, ExemplarModel, check_size, distil
from kvq_ref.experiments import CORRECTIONS, Table, check_dataset
from kvq_ref.models import KernelGLVQ, KernelRSLVQ

#: A difference of this many standard errors is clear, with a one-sided confidence of 95%.
CLEAR = 1.645


def add_commands(subparsers: Any) -> None:
    """Add the command. It sets `run`, which returns the exit status."""
    summary = "make a small model that needs only a few exemplars, and save it"
    fit = subparsers.add_parser("fit", help=summary, description=summary)
    fit.add_argument("matrix", metavar="MATRIX", help="similarities, distances or vectors")
    add_reading_options(fit, groups=True)
    add_kernel_options(fit)
    fit.add_argument(
        "--correction",
        choices=CORRECTIONS,
        default="clip",
        metavar="NAME",
        help=f"{', '.join(CORRECTIONS)} (default: clip); vectors need none",
    )
    add_classifier_options(fit)
    fit.add_argument(
        "--exemplars",
        type=_size,
        default="auto",
        metavar="N",
        help="how many in all (default: auto, the fewest that do as well as the dense model)",
    )
    fit.add_argument("--out", required=True, type=Path, metavar="MODEL", help="the file to write")
    fit.set_defaults(run=_fit)


def _size(text: str) -> int | str:
    if text != "auto" and not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"give a whole number above 0, or auto, not {text!r}")
    return text if text == "auto" else int(text)


def _fit(arguments: argparse.Namespace) -> int:
    out, size = arguments.out.expanduser(), arguments.exemplars
    _check_destination(out)
    dataset = check_dataset(read_dataset(arguments))
    X, y, dense = dataset.matrix, dataset.labels, _dense_model(dataset.kind, arguments)
    if size != "auto":
        check_size(size, len(y), "--exemplars")

    with showing_progress() as show:
        folds = CrossValidation(dense, X, y, dataset.groups, progress=show)
    warn_of_duplicates(X, folds.pairwise, folds.splits, dataset.names)
    if size == "auto":
        size = folds.size_curve().chosen
    else:
        folds.try_sizes([size])
    wrong = folds.wrong_at_chosen_size()
    neighbour_wrong = _neighbour_wrong(folds, dataset.kind, arguments.standardise)

    model = distil(dense.fit(X, y), X, size, names=dataset.names or range(1, len(y) + 1))
    if dataset.names is None:  # The row numbers were passed as names only for distil's warnings.
        model = replace(model, names=None)
    if model.measure is not None:
        model = replace(model, measure=replace(model.measure, features=dataset.feature_names))
    model.save(out)
    tell(f"wrote {out}")
    print_table(_exemplar_table(model, _errors(folds, wrong, neighbour_wrong, arguments, dataset)))
    for doubt in _doubts(folds, wrong, neighbour_wrong, arguments.balanced):
        tell(f"warning: {doubt}")
    return 0


def _check_destination(out: Path) -> None:
    """Refuse now what would fail after the training, or would destroy another kind of file."""
    if not out.parent.is_dir():
        raise ValueError(f"--out is in the folder {out.parent}, which does not exist. Make it.")
    check_writable(out)
    if out.is_dir() or (out.exists() and out.stat().st_size):
        try:
            ExemplarModel.load(out)
        except (ValueError, OSError):
            raise ValueError(
                f"{out} exists, and is no model file that may be replaced. Give --out another name."
            ) from None


def _dense_model(kind: str, arguments: argparse.Namespace) -> Pipeline:
    count = 1 if arguments.prototypes is None else arguments.prototypes
    model = (KernelGLVQ if arguments.rule == "glvq" else KernelRSLVQ)(
        prototypes_per_class=check_count("--prototypes", count),
        class_weight="balanced" if arguments.balanced else None,
        # "linear" stands for the model of the paper, which takes one point a step.
        batch_size=1 if arguments.width == "linear" else 16,
        random_state=0,
    )
    if kind != "vectors":
        model.set_params(kernel="precomputed")
    steps = front(kind, arguments.width, arguments.correction, arguments.standardise)
    return make_pipeline(*steps, model)


def _neighbour_wrong(folds: CrossValidation, kind: str, standardise: bool) -> Mask:
    """Mark the points whose nearest neighbour in their fold's training part has another class."""
    wrong = np.zeros(len(folds.y), dtype=bool)
    for split in folds.splits:
        X, rows = folds.blocks(split)
        if kind == "vectors":
            scaler = StandardScaler(with_std=standardise).fit(X)
            rows = cdist(scaler.transform(rows), scaler.transform(X))
        elif kind == "similarities":
            rows = X.diagonal() - 2 * rows  # the squared distance, less the test point's k(x, x)
        wrong[split.test] = folds.y[split.train][rows.argmin(axis=1)] != folds.y[split.test]
    return wrong


def _errors(
    folds: CrossValidation,
    wrong: Mask,
    neighbour_wrong: Mask,
    arguments: argparse.Namespace,
    dataset: Dataset,
) -> str:
    small, dense, neighbour = (
        "{:.1%} ± {:.1%}".format(*folds.error(each))
        for each in (wrong, folds.dense_wrong, neighbour_wrong)
    )
    sentences = [
        f"The cross-validated error, with its standard error, is {small}. The dense model's is "
        f"{dense}, and the nearest neighbour's {neighbour}. The exemplars were chosen afresh in "
        f"each of {len(folds.splits)} folds, without its test points"
        + ", and their number by the errors in the other folds" * (arguments.exemplars == "auto")
        + "."
    ]
    sentences += ["Each group stayed in one fold."] * (dataset.groups is not None)
    sentences += ["All classes count equally."] * arguments.balanced
    return " ".join(sentences)


def _doubts(
    folds: CrossValidation, wrong: Mask, neighbour_wrong: Mask, balanced: bool
) -> Iterator[str]:
    """Yield each reason not to use the model."""
    error, noise = folds.error(wrong)
    classes = np.unique(folds.y[folds.weights > 0]).tolist()
    guess = min(folds.error(folds.y != label)[0] for label in classes)
    if error + CLEAR * noise >= guess:
        yield (
            f"The model errs {error:.1%}, which does not clearly beat always answering the largest "
            f"class ({guess:.1%}). Check the labels and --kind, or collect more objects."
        )
    loss, noise = folds.error(1.0 * wrong - neighbour_wrong)
    if loss > CLEAR * noise:
        yield (
            f"The model errs {error:.1%}, clearly more than the nearest neighbour "
            f"({error - loss:.1%}). Try more --exemplars or --prototypes, or another --width."
        )
    missed = {label: wrong[(folds.y == label) & (folds.weights > 0)].mean() for label in classes}
    worst = max(missed, key=missed.__getitem__)
    is_rare = np.mean(folds.y == worst) < 1 / 2 / len(classes)
    if is_rare and missed[worst] > max(1 / 3, 2 * error) and not balanced:
        yield (
            f"The model misses {missed[worst]:.0%} of the rare class {worst!r}. With --balanced, "
            "all classes count equally."
        )


def _exemplar_table(model: ExemplarModel, errors: str) -> Table:
    count = f"these {len(model.exemplars)} of the {model.n_points} training points"
    if model.kind == "vectors":
        title = f"The model holds {count}, and takes a new object's features."
    else:
        title = f"Measure a new object's {model.kind.replace('-', ' ')} to {count}."
    if model.names is None:
        title += " Each is called by its row, from 1."
    rows = list(zip(exemplar_names(model), map(str, model.exemplar_labels), strict=True))
    return Table(title, ("exemplar", "class"), [rows], [errors], labels=2)
