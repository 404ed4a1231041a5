"""The command `fit`: from a matrix file to a model file, and an error that can be trusted."""

import argparse
from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.preprocessing import StandardScaler

from kvq_ref._cli._arguments import keywords
from kvq_ref._cli._reading import point_names, read_dataset
from kvq_ref._cli._terminal import print_table, showing_progress, tell
from kvq_ref._util.arrays import Mask
from kvq_ref._util.files import check_replaceable
from kvq_ref._util.names import some
from kvq_ref.data import Dataset
from kvq_ref.exemplars import CrossValidation, ExemplarClassifier, ExemplarModel, load_model
from kvq_ref.experiments import Table, check_dataset, dense_model

#: A difference of this many standard errors is clear, with a one-sided confidence of 99%.
CLEAR = 2.326


def _fit(arguments: argparse.Namespace) -> int:
    out, size = arguments.out.expanduser(), arguments.exemplars
    check_replaceable(out, load_model, "model")
    dataset = check_dataset(read_dataset(arguments))
    X, y = dataset.matrix, dataset.labels
    arguments.kind = dataset.kind
    dense = dense_model(**keywords(dense_model, arguments))
    if size != "auto" and size > len(y):
        raise ValueError(f"--exemplars is {size}, but there are only {len(y)} training points.")

    # The folds are run here, and not only inside `fit`, since their errors decide whether to save.
    with showing_progress() as show:
        folds = CrossValidation(dense, X, y, dataset.groups, progress=show)
    if size == "auto":
        size = folds.size_curve().chosen
    else:
        folds.try_sizes([size])
    wrong = folds.wrong_at_chosen_size()
    neighbour_wrong = _neighbour_wrong(folds, dataset.kind, arguments.standardise)
    errors = _errors(folds, wrong, neighbour_wrong, arguments)
    _check_beats_guessing(folds, wrong, errors, arguments.balanced)

    classifier = ExemplarClassifier(dense, size).fit(X, y, dataset.groups)
    model = classifier.model_.named(dataset.names, dataset.feature_names)
    model.save(out)
    tell(f"wrote {out}")
    notes = [errors, *_weaknesses(folds, wrong, neighbour_wrong, arguments.balanced)]
    print_table(_exemplar_table(model, dataset, notes))
    return 0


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
    folds: CrossValidation, wrong: Mask, neighbour_wrong: Mask, arguments: argparse.Namespace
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
    if folds.groups.max() + 1 < len(folds.groups):
        sentences += ["Each group, and all copies of an object, stayed in one fold."]
    sentences += ["All classes count equally."] * arguments.balanced
    return " ".join(sentences)


def _check_beats_guessing(folds: CrossValidation, wrong: Mask, errors: str, balanced: bool) -> None:
    """Refuse a model that does not clearly err less than always answering the largest class."""
    # Guessing errs on whole classes, so only the scatter within each class blurs the comparison.
    classes = np.unique(folds.y, return_inverse=True)[1]
    class_errors = np.bincount(classes, wrong) / np.bincount(classes)
    error, noise = folds.error(wrong)[0], folds.error(wrong - class_errors[classes])[1]
    guess = min(folds.error(folds.y != label)[0] for label in np.unique(folds.y))
    if error + CLEAR * noise >= guess:
        rare = " If a rare class matters, give --balanced." * (guess < 1 / 3 and not balanced)
        raise ValueError(
            "Nothing was saved, since the model does not clearly beat always answering the largest "
            f"class, which errs {guess:.1%}. {errors} Check the labels and --kind, try more "
            f"--exemplars or --prototypes or another --width, or collect more objects.{rare}"
        )


def _weaknesses(
    folds: CrossValidation, wrong: Mask, neighbour_wrong: Mask, balanced: bool
) -> Iterator[str]:
    """Yield what the overall error hides, each with the flag that may do better."""
    error, classes = folds.error(wrong)[0], np.unique(folds.y[folds.weights > 0]).tolist()
    loss, noise = folds.error(1.0 * wrong - neighbour_wrong)
    if loss > CLEAR * noise:
        yield (
            "The model errs clearly more than the nearest neighbour. More --exemplars or "
            "--prototypes, or another --width, may do better."
        )
    missed = {label: wrong[(folds.y == label) & (folds.weights > 0)].mean() for label in classes}
    worst = max(missed, key=missed.__getitem__)
    is_rare = np.mean(folds.y == worst) < 1 / 2 / len(classes)
    if is_rare and missed[worst] > max(1 / 3, 2 * error) and not balanced:
        yield (
            f"The model misses {missed[worst]:.0%} of the rare class {worst!r}. With --balanced, "
            "all classes count equally."
        )


def _exemplar_table(model: ExemplarModel, dataset: Dataset, notes: list[str]) -> Table:
    names = point_names(dataset)
    if far := some([names[i] for i in model.outliers]):
        notes = [*notes, f"Far from the rest of its class, and so left out of the fit: {far}."]
    count = f"these {len(model.exemplars)} of the {model.n_points} training points"
    if model.kind == "vectors":
        title = f"The model holds {count}, and takes a new object's features."
    else:
        title = f"Measure a new object's {model.kind.replace('-', ' ')} to {count}."
    if model.names is None:
        title += " Each is called by its row, from 1."
    pairs = zip(model.exemplars, model.exemplar_labels, strict=True)
    rows = [(names[i], str(label)) for i, label in pairs]
    return Table(title, ("exemplar", "class"), [rows], notes, labels=2)
