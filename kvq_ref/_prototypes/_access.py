"""Get an estimator's prototypes as a `Vectors` or an `Expansion`, and give it new ones.

Users may assign or edit `coef_`, `prototypes_` and the like. So every result starts from
`prototypes_of`, which builds that object from the attributes as they are now.
"""

from copy import copy
from dataclasses import replace
from typing import Any, cast

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import check_is_fitted

from kvq_ref._prototypes._expansion import Expansion
from kvq_ref._prototypes._vectors import Vectors
from kvq_ref._util.pipelines import final_step, with_final_step
from kvq_ref._util.types import Indices
from kvq_ref._util.validation import check_rows

Prototypes = Vectors | Expansion


def prototypes_of(model: Any) -> Prototypes:
    """Return the prototypes of a fitted model, or of a pipeline that ends in one."""
    model = final_step(model)
    check_is_fitted(model)
    match stored := getattr(model, "_prototypes", None):
        case Vectors():
            W = check_rows("prototypes_", model.prototypes_, model.n_features_in_)
            owners = _owners(model, len(W)) if is_classifier(model) else np.arange(len(W))
            return replace(stored, kernel=model.kernel_, W=W, owners=owners)
        case Expansion():
            coef = check_rows("coef_", model.coef_, len(stored.gram))
            owners = _owners(model, len(coef))
            if stored.kernel is not None and stored.kernel != model.kernel_:
                stored = replace(stored, kernel=model.kernel_, gram=model.kernel_(stored.points))
            unchanged = np.array_equal(coef, stored.coef) and np.array_equal(owners, stored.owners)
            return stored if unchanged else replace(stored, coef=coef, owners=owners)
    raise ValueError(f"{type(model).__name__} has no prototypes: use one of kvq_ref's models.")


def expansion_of(model: Any) -> Expansion:
    """Return the prototypes of a fitted feature-space model, or of a pipeline that ends in one."""
    require_feature_space(model)
    return cast(Expansion, prototypes_of(model))


def require_feature_space(model: Any) -> None:
    """Refuse a model or pipeline, fitted or not, whose prototypes are no `Expansion`."""
    model = final_step(model)
    if getattr(model, "_prototype_type", None) is not Expansion:
        raise ValueError(
            f"{type(model).__name__} has no coefficients on training points. Use a feature-space "
            "model: KernelGLVQ, KernelRSLVQ, KernelSOM or KernelNeuralGas. A Sparsified has its "
            "own in model_."
        )


def attach(model: Any, prototypes: Prototypes) -> None:
    """Give an estimator these prototypes, and the public attributes that describe them."""
    model.kernel_ = "precomputed" if prototypes.kernel is None else clone(prototypes.kernel)
    if is_classifier(model):
        model.prototype_labels_ = model.classes_[prototypes.owners]
    if isinstance(prototypes, Expansion):
        model.coef_, model._prototypes = prototypes.coef.copy(), prototypes
        if not is_classifier(model):
            model.prototype_units_ = prototypes.owners.copy()
    else:
        points = None if is_classifier(model) else prototypes.points  # only labels_ needs them
        model.prototypes_ = prototypes.W.copy()
        model._prototypes = replace(prototypes, points=points)


def with_prototypes(model: Any, prototypes: Prototypes) -> Any:
    """Return an independent copy of a fitted model or pipeline, with other prototypes."""
    twin = copy(final_step(model))
    for name, value in list(vars(twin).items()):
        if name == "kernel" or name.endswith("_"):
            setattr(twin, name, clone(value, safe=False))
    attach(twin, prototypes)
    return with_final_step(model, twin)


def _owners(model: Any, rows: int) -> Indices:
    """Return each row's class index or unit, from `prototype_labels_` or `prototype_units_`."""
    name = "prototype_labels_" if is_classifier(model) else "prototype_units_"
    labels = np.asarray(getattr(model, name))
    known = model.classes_ if is_classifier(model) else np.arange(labels.max() + 1)
    matches = labels[:, None] == known
    if len(labels) != rows or not (matches.any(axis=1).all() and matches.any(axis=0).all()):
        raise ValueError(
            f"The model has {rows} prototypes, so {name} must name one of {known} for each, and "
            f"leave none out, but it is {labels}. Assign it too."
        )
    return matches.argmax(axis=1)
