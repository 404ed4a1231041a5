"""The first step of a fit: check the parameters, and read the input."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from kvq_ref._util.pipelines import attached_diagonal
from kvq_ref._util.types import Indices, Labels, Matrix, Vector
from kvq_ref._util.validation import check_count, check_finite, read_input, warn
from kvq_ref.models._fitting.parameters import check_parameters
from kvq_ref.models._fitting.values import Data


def read_data(
    model: Any, X: ArrayLike, y: Any, sample_weight: Any, classes: Any = None, resume: bool = False
) -> Data:
    """Return the checked input. Unless it is to `resume`, the model forgets its earlier fit."""
    check_parameters(model)
    if not resume:
        for name in [name for name in vars(model) if name.endswith("_")]:
            delattr(model, name)
        model.cost_history_, model.departures_ = np.empty(0), []
    points = read_input(model, X, first=not resume)
    data = Data(points, read_weights(sample_weight, len(points)))
    if is_classifier(model):
        data = _with_labels(model, data, y, classes)
        model.classes_ = data.classes
        if not resume and len(data.distinct(data.kept)) == 1 < len(data.kept):
            warn(
                "Every feature is constant, so nothing tells the classes apart and the predictions "
                "mean nothing. Check that X holds the right columns."
            )
    return data


def _with_labels(model: Any, data: Data, y: Any, classes: Any) -> Data:
    """Add the labels and class weights. `classes` may include some that only later batches have."""
    labels = _read_labels(y, len(data.X), type(model).__name__)
    weights = _with_class_weights(data.weights, labels, model.class_weight)
    seen = labels if weights is None else labels[weights > 0]
    known = getattr(model, "classes_", np.unique(seen if classes is None else classes))
    if len(known) < 2:
        which = "" if data.weights is None else " with a sample_weight above 0"
        raise ValueError(
            f"The labels{which} hold one class only, {known.tolist()[0]!r}; a classifier needs two "
            "or more. For data without classes, use neural gas or a SOM."
        )
    if classes is not None and not np.array_equal(np.unique(classes), known):
        raise ValueError(f"classes must stay {known}, as in the first call.")
    if (unknown := np.setdiff1d(seen, known)).size:
        raise ValueError(
            f"The labels {unknown} are not among the classes {known}. "
            "Name every class in classes= on the first call of partial_fit."
        )
    targets = np.where(np.isin(labels, known), np.searchsorted(known, labels), -1)
    return Data(data.X, weights, known, targets)


def read_weights(sample_weight: Any, n: int) -> Vector | None:
    """Read a weight for each of n points, scaled so that the largest is 1."""
    if sample_weight is None:
        return None
    weights = check_finite("sample_weight", np.asarray(sample_weight))
    if weights.shape not in ((), (n,)) or weights.min() < 0 or not weights.any():
        raise ValueError(
            f"sample_weight must hold a weight for each of the {n} points, none negative and not "
            f"all zero, but it is {weights} of the shape {weights.shape}."
        )
    return np.broadcast_to(weights / weights.max(), n)


def read_counts(counts: Any, classes: list[Any]) -> Indices:
    """Read `prototypes_per_class`, and return the index of each prototype's class."""
    each = counts
    if isinstance(counts, Mapping):
        each = [counts[label] for label in classes] if set(counts) == set(classes) else []
    elif np.ndim(counts) == 0:
        each = [counts] * len(classes)
    if len(each) != len(classes):
        raise ValueError(
            "prototypes_per_class must be one number, or a list or dict with one for each of the "
            f"classes {classes}, not {counts!r}."
        )
    return np.arange(len(classes)).repeat([check_count("prototypes_per_class", n) for n in each])


def read_diagonal(model: Any, X: ArrayLike, diagonal: ArrayLike | None) -> ArrayLike | None:
    """Return the given k(x, x) of new points or else, in a pipeline, that of the step before."""
    return attached_diagonal(X) if diagonal is None and model.kernel_ == "precomputed" else diagonal


def read_start(start: ArrayLike, shape: tuple[int, int]) -> Matrix:
    """Read the user's first prototypes."""
    rows = check_finite("start", np.asarray(start))
    if rows.shape != shape:
        raise ValueError(
            f"start must have the shape {shape}, a row for each prototype, but it has {rows.shape}."
        )
    return rows


def _with_class_weights(weights: Vector | None, labels: Labels, class_weight: Any) -> Vector | None:
    """Multiply each point's weight by that of its class."""
    if class_weight is None:
        return weights
    weights = np.ones(len(labels)) if weights is None else weights
    classes, targets = np.unique(labels, return_inverse=True)
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(targets, weights)
        factors = 1 / np.where(totals > 0, totals, 1)
    elif isinstance(class_weight, Mapping) and all(0 <= w < np.inf for w in class_weight.values()):
        factors = compute_class_weight(dict(class_weight), classes=classes, y=labels)
    else:
        raise ValueError(
            'class_weight must be "balanced", or a dict from labels to weights of at least 0, not '
            f"{class_weight!r}."
        )
    return read_weights(weights * factors[targets], len(labels))


def _read_labels(y: Any, n: int, model: str) -> Labels:
    if y is None:
        raise ValueError(f"{model} requires y to be passed, but the target y is None.")
    labels = column_or_1d(check_array(y, dtype=None, ensure_2d=False, input_name="y"), warn=True)
    if len(labels) != n:
        raise ValueError(f"There are {len(labels)} labels for {n} points; give one for each point.")
    try:
        check_classification_targets(labels)
    except TypeError:
        raise ValueError("The labels must be all text or all numbers, with none missing.") from None
    return labels
