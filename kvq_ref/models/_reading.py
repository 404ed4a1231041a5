"""The first step of a fit: check the parameters and read the input, leaving the model as it is."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from kvq_ref._util.types import Indices, Labels, Matrix, Vector
from kvq_ref._util.validation import check_count, check_finite, read_input
from kvq_ref.models._base import Model
from kvq_ref.models._parameters import check_parameters
from kvq_ref.models._values import Data


def read_unlabelled(
    model: Model, X: ArrayLike, sample_weight: Any, *, resume: bool = False
) -> Data:
    """Read the points. To `resume`, they must have the features that the model knows."""
    check_parameters(model)
    probe = copy(model)  # scikit-learn notes the features on the estimator that it is given
    points = read_input(probe, X, first=not resume)
    features = {"n_features_in_", "feature_names_in_"} & set(vars(probe))
    attributes = {name: getattr(probe, name) for name in features}
    return Data(points, attributes, read_weights(sample_weight, len(points)))


def read_labelled(
    model: Model,
    X: ArrayLike,
    y: Any,
    sample_weight: Any,
    classes: Any = None,
    *,
    resume: bool = False,
) -> Data:
    """Read the points and their labels. `classes` may name some that are yet to come."""
    data = read_unlabelled(model, X, sample_weight, resume=resume)
    labels = _read_labels(y, len(data.X), type(model).__name__)
    weights = _with_class_weights(data.weights, labels, model.class_weight)
    seen = labels if weights is None else labels[weights > 0]
    known = model.classes_ if resume else np.unique(seen if classes is None else classes)
    if len(known) < 2:
        which = "" if sample_weight is None else " with a sample_weight above 0"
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
    return Data(data.X, data.attributes | {"classes_": known}, weights, known, targets)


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


def read_units(data: Data, counts: Any) -> Indices:
    """Return each prototype's class, from the counts for each; without classes, its index."""
    if data.classes is None:
        return np.arange(counts)
    classes, each = data.classes.tolist(), counts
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
