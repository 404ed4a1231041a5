"""Any fitted model as an `ExemplarModel`, and that as versioned JSON. See docs/saving.md."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from kvq_ref import kernels
from kvq_ref._prototypes import Vectors, prototypes_of
from kvq_ref._util import check
from kvq_ref._util.arrays import Array, Matrix, Vector
from kvq_ref._util.files import parse_json, write_whole
from kvq_ref._util.names import Names
from kvq_ref._util.pipelines import ignoring_missing_names, steps_of, through
from kvq_ref.correction import DistanceConversion, DistanceKernel, SpectrumCorrection
from kvq_ref.exemplars._classifier import ExemplarClassifier
from kvq_ref.exemplars._distil import how_it_decides, kind_of
from kvq_ref.exemplars._model import (
    KINDS,
    SCALERS,
    ExemplarModel,
    KernelMeasure,
    Scaling,
    linear_form,
)
from kvq_ref.exemplars._unusual import UsualRegion
from kvq_ref.spaces import mapped

FORMAT, VERSION = "kvq-ref exemplar model", 3

LABEL_TYPES = str, int, float, bool

#: The kernels that a file may name. Nothing else in it is ever imported or run.
_KERNELS = {
    name: kind
    for name, kind in vars(kernels).items()
    if isinstance(kind, type) and issubclass(kind, kernels.Kernel)
}


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model as JSON, whole or not at all.

    `model` is any of our estimators, also a sparsified one, or an :class:`ExemplarModel`. It may
    end a pipeline of :doc:`our steps or scikit-learn's scalers </saving>`. What a file cannot hold,
    such as a kernel of your own, raises a `ValueError`.

    >>> import tempfile
    >>> from kvq_ref import GLVQ
    >>> model = GLVQ(random_state=0).fit([[0], [1], [4], [5]], ["low", "low", "high", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(model, f"{folder}/model.json")
    ...     load_model(f"{folder}/model.json").predict([[0.5], [4.5]]).tolist()
    ['low', 'high']
    """
    write_whole(path, to_json(model))


def to_json(model: Any) -> bytes:
    """Return the content of a model's file, with a line for each field."""
    document = {"format": FORMAT, "version": VERSION, **vars(as_exemplar_model(model))}
    lines = (
        f'  "{key}": {json.dumps(value, default=_plain, ensure_ascii=False, allow_nan=False)}'
        for key, value in document.items()
    )
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    try:
        _model(json.loads(text))  # never write a file that would not open
    except ValueError as error:
        raise _unsavable(f"in a file {error}") from None
    return text.encode(errors="backslashreplace")


def load_model(path: str | os.PathLike[str]) -> ExemplarModel:
    """Read a model file. It runs no code, and a damaged or newer one raises a `ValueError`.

    The result's `predict` takes what that of the saved model took, and gives the same answers.
    """
    again = "Copy it again, or make it anew with kvq-ref fit or save_model."
    try:
        document = parse_json(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged, or no model file. {error} {again}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'{path} is no model file: it lacks "format": "{FORMAT}". {again}')
    try:
        if (version := check.count("version", document["version"])) <= VERSION:
            return _model(_upgraded(document, version))
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks {error}. {again}") from None
    except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
        raise ValueError(f"{path} is damaged: {str(error).rstrip('.')}. {again}") from None
    raise ValueError(
        f"{path} has version {version} of the model format, but this kvq-ref reads up to version "
        f"{VERSION}. Upgrade kvq-ref."
    )


def as_exemplar_model(model: Any, X: Any = None) -> ExemplarModel:
    """Return the `ExemplarModel` that predicts as a fitted model or pipeline does.

    Given the raw training input `X`, it can also tell an unusual object.
    """
    *front, last = steps = steps_of(model)
    if isinstance(last, ExemplarModel):
        return _behind(front, last)
    if not getattr(getattr(last, "predict", None), "__module__", "").startswith("kvq_ref."):
        raise _unsavable(f"{type(last).__name__} does not predict as one of our estimators does")
    for step in steps:
        check_is_fitted(step)
    small = last.model_ if isinstance(last, ExemplarClassifier) else _of_prototypes(last)
    if front or not isinstance(last, ExemplarClassifier):
        small, columns = _behind(front, small), getattr(steps[0], "feature_names_in_", None)
        small = small.named(features=columns) if small.measure else small.named(points=columns)
    return small if X is None else small.with_usual_region(X, np.zeros(len(X), dtype=int))


def nearest_mean_model(front: Sequence[Any], X: Any, gamma: Matrix) -> ExemplarModel:
    """Return the model of the prototypes Σᵢ γⱼᵢ xᵢ, where the xᵢ are X after the steps in `front`.

    X holds vectors if the steps are scalers, and otherwise proximities, which need be no kernel.

    >>> D = np.abs(np.subtract.outer([0.0, 2, 9], [0.0, 2, 9]))
    >>> gamma = np.array([[0.5, 0.5, 0], [0, 0, 1]])
    >>> model = nearest_mean_model([DistanceConversion().fit(D)], D, gamma)
    >>> model.predict([[4.9, 2.9, 4.1], [5.1, 3.1, 3.9]]).tolist()
    [0, 1]
    """
    seen, kind = check.table("X", X), "similarities"
    if [type(step) for step in front] == [DistanceConversion]:
        # Centring changes no distance to a mean, and its rounding would swamp the small ones.
        kind, front = kind_of(front[0]), []
        seen = linear_form(seen, kind)
    seen = np.asarray(through(front, seen))
    decides = {"prototype_labels": np.arange(len(gamma)), "is_classifier": False}
    if any(isinstance(step, SCALERS) for step in front):
        small = _of_vectors(kernels.Linear(), gamma @ seen, None, **decides)
    else:
        small = _on_used_points(2 * gamma.T, -np.vecdot(gamma @ seen, gamma), **decides)
        small = replace(small, kind=kind)
    return _behind(front, small).with_usual_region(X, np.zeros(len(X), dtype=int))


def _of_prototypes(estimator: Any) -> ExemplarModel:
    """Return the model of one estimator. In the feature space, −d is 2γᵀk − γᵀKγ − k(x, x)."""
    prototypes = prototypes_of(estimator)
    decides = how_it_decides(estimator, prototypes.owners)
    if isinstance(prototypes, Vectors):
        return _of_vectors(prototypes.kernel, prototypes.W, prototypes.omega, **decides)
    small = _on_used_points(2 * prototypes.coef.T, -prototypes.norms, **decides)
    if prototypes.kernel is None:
        return small
    measure = KernelMeasure(clone(prototypes.kernel), prototypes.points[small.exemplars])
    return replace(small, kind="vectors", measure=measure)


def _of_vectors(kernel: Any, W: Matrix, omega: Array | None, **decides: Any) -> ExemplarModel:
    """Return a data-space model. Its exemplars are its prototypes, and each score is one −d."""
    measure = KernelMeasure(clone(kernel), mapped(W, omega), omega=omega, is_metric=True)
    scores: dict[str, Any] = {"weights": None, "offsets": np.zeros(len(W)), "measure": measure}
    return ExemplarModel(
        exemplars=np.arange(len(W)), n_points=len(W), kind="vectors", **scores, **decides
    )


def _on_used_points(W: Matrix, b: Vector, **fields: Any) -> ExemplarModel:
    """Return the model with the scores sW + b, for the similarities s to all training points."""
    used = np.flatnonzero(W.any(axis=1)) if W.any() else np.arange(1)
    return ExemplarModel(
        exemplars=used, n_points=len(W), kind="similarities", weights=W[used], offsets=b, **fields
    )


@ignoring_missing_names()
def _behind(front: Sequence[Any], small: ExemplarModel) -> ExemplarModel:
    """Return the model that takes the input of the fitted steps in `front` of `small`.

    A correction and double centring are affine maps, so they become part of W and b.
    """
    for step in reversed(front):
        if small.measure and (scaling := Scaling.of(step)):
            measure = replace(small.measure, front=(scaling, *small.measure.front))
            small = replace(small, measure=measure)
            continue
        is_ours = type(step) in (SpectrumCorrection, DistanceConversion, DistanceKernel)
        if not is_ours or small.kind != "similarities":
            raise _unsavable(f"{step!r} stands in front of a model of {small.kind}")
        W, zeros = np.zeros((small.n_points, len(small.offsets))), np.zeros((1, small.n_points))
        W[small.exemplars], b = small.weights, small.scores(zeros)[0]
        if isinstance(step, SpectrumCorrection):
            W = np.asarray(step.transform(W.T)).T  # it multiplies each row by a symmetric matrix
        elif isinstance(step, DistanceConversion):
            W, b = W - W.mean(axis=0), b + np.asarray(step.transform(zeros))[0] @ W
        kept = ("prototype_labels", "is_classifier", "bandwidth", "decision")
        small = _on_used_points(W, b, **{name: getattr(small, name) for name in kept})
        if not isinstance(step, SpectrumCorrection):
            kind = "squared-distances" if step.squared else "distances"
            small = replace(small, kind=kind, width=getattr(step, "width_", None))
    return small


def _unsavable(cause: str) -> ValueError:
    return ValueError(
        f"This model cannot be saved as JSON, since {cause}. A file holds one of our estimators, "
        "with labels that are text or numbers and a kernel of kvq_ref.kernels. In front of vectors "
        "may stand scikit-learn's four scalers without clip=True, and in front of a precomputed "
        "kernel our own steps. Of a search, save best_estimator_. Otherwise pickle the model."
    )


def _plain(value: Any) -> Any:
    """Convert a value that `json` cannot write into a list, dict or scalar, or refuse it."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "mM":
        return value.tolist()
    if isinstance(value, KernelMeasure | Scaling | UsualRegion):
        return vars(value)
    if type(value) in _KERNELS.values():
        return {"name": type(value).__name__, "parameters": value.get_params()}
    raise _unsavable(f"it holds {value!r}")


def _upgraded(document: dict[str, Any], version: int) -> dict[str, Any]:
    """Add the keys that an earlier version of the format lacks."""
    if version < 2:
        document |= {"width": None, "usual": None}
    if version < 3:
        document |= {"is_classifier": True, "outliers": []}
        if document["measure"] is not None:
            document["measure"] |= {"omega": None, "is_metric": False}
    return document


def _model(document: dict[str, Any]) -> ExemplarModel:
    """Return the model of a document, whose values are each checked against the others."""

    def optional(key: str, read: Any, *shape: int) -> Any:
        return None if document[key] is None else read(document, key, *shape)

    kind, decision = document["kind"], document["decision"]
    check.choice("kind", kind, KINDS)
    check.choice("decision", decision, ("posterior", "nearest"))
    check.choice("is_classifier", document["is_classifier"], (True, False))
    s, m = len(document["exemplars"]), len(document["offsets"])
    n, exemplars = check.count("n_points", document["n_points"]), _labels(document, "exemplars", s)
    is_metric = kind == "vectors" and document["measure"]["is_metric"]
    if is_metric != (document["weights"] is None) or (is_metric and s != m):
        raise ValueError("weights is null just if the exemplars are the prototypes")
    if exemplars.dtype.kind != "i" or (np.diff([-1, *exemplars, n]) <= 0).any():
        raise ValueError(f"exemplars must be ascending indices below {n}")
    if (kind == "vectors") == (document["measure"] is None):
        raise ValueError("a model of vectors needs a measure, and no other model has one")
    if document["width"] is not None and not kind.endswith("distances"):
        raise ValueError("only a model of distances has a width")
    if decision == "posterior" and document["bandwidth"] is None:
        raise ValueError("a posterior needs a bandwidth")
    if len({document[key] is None for key in ("typical", "exemplar_labels", "residual")}) > 1:
        raise ValueError("a distilled model has typical, exemplar_labels and residual")
    return ExemplarModel(
        exemplars=exemplars,
        n_points=n,
        names=_names(document, "names", s),
        exemplar_labels=optional("exemplar_labels", _labels, s),
        kind=kind,
        width=optional("width", _number),
        typical=optional("typical", _array, s),
        weights=optional("weights", _array, s, m),
        offsets=_array(document, "offsets", m),
        prototype_labels=_labels(document, "prototype_labels", m),
        is_classifier=document["is_classifier"],
        bandwidth=optional("bandwidth", _number),
        decision=decision,
        residual=optional("residual", _number),
        gap=optional("gap", _number),
        outliers=tuple(check.count("An outlier", i, minimum=0) for i in document["outliers"]),
        measure=_measure(document["measure"], s) if kind == "vectors" else None,
        usual=None if document["usual"] is None else _usual(document["usual"], s),
    )


def _usual(document: dict[str, Any], s: int) -> UsualRegion:
    own = _array(document, "own", None)
    nearest = _array(document, "nearest", min(len(own), s))
    scale = None if document["scale"] is None else _number(document, "scale")
    size = len(own) if scale is None else len(own) + 2
    means = _array(document, "means", None, size)
    whitening = _array(document, "whitening", size, size)
    return UsualRegion(own, nearest, scale, means, whitening, _number(document, "limit"))


def _measure(document: dict[str, Any], s: int) -> KernelMeasure:
    name, points = document["kernel"]["name"], _array(document, "points", s, None)
    check.choice("The kernel's name", name, _KERNELS)
    kernel, width = _KERNELS[name](**document["kernel"]["parameters"]), points.shape[1]
    if kernel.get_params().keys() != document["kernel"]["parameters"].keys():
        raise ValueError(f"the kernel needs the parameters {list(kernel.get_params())}")
    kernel(points, points[:1])  # which checks its parameters, and that the points lie in its domain
    check.choice("is_metric", document["is_metric"], (True, False))
    if (omega := document["omega"]) is not None:
        omega = _array(document, "omega", *((width,) if np.ndim(omega) == 1 else (width, None)))
        width = omega.shape[-1]
    front = tuple(
        Scaling(_array(step, "shift", width), _array(step, "scale", width))
        for step in document["front"]
    )
    if not all(step.scale.all() for step in front):
        raise ValueError("a scale is 0")
    features = _names(document, "features", width)
    return KernelMeasure(kernel, points, front, features, omega, document["is_metric"])


def _number(document: dict[str, Any], key: str) -> float:
    return check.positive(key, document[key], or_zero=key in ("residual", "gap"))


def _array(document: dict[str, Any], key: str, *shape: int | None) -> Array:
    """Return finite numbers of this shape, where None stands for any length."""
    array = check.finite(key, document[key])
    fits = (wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True))
    if array.ndim != len(shape) or not array.size or not all(fits):
        raise ValueError(f"the shape of {key}, {array.shape}, does not fit the rest")
    return array


def _labels(document: dict[str, Any], key: str, length: int, types: Any = LABEL_TYPES) -> Any:
    """Return an array of this length, whose entries all have one and the same of these types."""
    values = document[key]
    found = {*map(type, values)} if isinstance(values, list) and len(values) == length else set()
    if len(found) != 1 or not found <= {*types} or np.array(values).tolist() != values:
        kinds = " or ".join(kind.__name__ for kind in types)
        raise ValueError(f"{key} must be a list of {length} values, all of the type {kinds}")
    return check.finite(key, values) if float in found else np.array(values)


def _names(document: dict[str, Any], key: str, length: int) -> Names | None:
    return None if document[key] is None else tuple(_labels(document, key, length, [str]).tolist())
