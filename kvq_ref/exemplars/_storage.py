"""The model file: a small model's fields as versioned JSON. docs/exemplars.md describes it."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from kvq_ref import kernels
from kvq_ref._util.files import parse_json, write_whole
from kvq_ref._util.types import Array, Labels
from kvq_ref._util.validation import check_choice, check_count, check_finite, check_positive
from kvq_ref.exemplars._proximities import KINDS, KernelMeasure, Scaling
from kvq_ref.exemplars._tables import Names
from kvq_ref.exemplars._unusual import UsualRegion

FORMAT, VERSION = "kvq-ref exemplar model", 2

#: The keys that version 1 lacks.
_ADDED_IN_2 = {"width": None, "usual": None}

#: The kernels that a file may name. Nothing else in it is ever imported or run.
_KERNELS = {
    kind.__name__: kind
    for kind in (
        kernels.CentredLinear,
        kernels.Exponential,
        kernels.FromFunction,
        kernels.Gaussian,
        kernels.InfinitePolynomial,
        kernels.JensenShannon,
        kernels.Linear,
        kernels.Polynomial,
        kernels.StudentT,
    )
}


def write(path: str | os.PathLike[str], fields: dict[str, Any]) -> None:
    """Write a model's fields, one a line."""
    document = {"format": FORMAT, "version": VERSION, **fields}
    lines = (
        f'  "{key}": {json.dumps(value, default=_plain, ensure_ascii=False, allow_nan=False)}'
        for key, value in document.items()
    )
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    write_whole(path, text.encode(errors="backslashreplace"))


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return a model's fields, each checked against the others."""
    again = "Copy it again, or make it anew with kvq-ref fit or ExemplarModel.save."
    try:
        document = parse_json(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged, or no model file. {error} {again}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'{path} is no model file: it lacks "format": "{FORMAT}". {again}')
    try:
        if (version := check_count("version", document["version"])) <= VERSION:
            return _fields(document | _ADDED_IN_2 if version == 1 else document)
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks {error}. {again}") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{path} is damaged: {str(error).rstrip('.')}. {again}") from None
    raise ValueError(
        f"{path} has version {version} of the model format, but this kvq-ref reads up to version "
        f"{VERSION}. Upgrade kvq-ref."
    )


def _plain(value: Any) -> Any:
    """Convert a value that `json` cannot write into a list, dict or scalar, or refuse it."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "mM":
        return value.tolist()
    if isinstance(value, KernelMeasure | Scaling | UsualRegion):
        return vars(value)
    if type(value) in _KERNELS.values():
        return {"name": type(value).__name__, "parameters": value.get_params()}
    raise ValueError(
        f"This model cannot be saved as JSON, since it holds {value!r}. A file holds labels that "
        "are text or numbers, the kernels of kvq_ref.kernels, and scikit-learn's four scalers "
        "without clip=True. Use those, or pickle the model."
    )


def _fields(document: dict[str, Any]) -> dict[str, Any]:
    kind, decision = document["kind"], document["decision"]
    check_choice("kind", kind, KINDS)
    check_choice("decision", decision, ("posterior", "nearest"))
    weights, n = (
        _array(document, "weights", None, None),
        check_count("n_points", document["n_points"]),
    )
    s, m = weights.shape
    exemplars = np.array(_list(document, "exemplars", s, int), dtype=np.intp)
    if exemplars[0] < 0 or exemplars[-1] >= n or (np.diff(exemplars) <= 0).any():
        raise ValueError(f"exemplars must be ascending indices below {n}")
    if (kind == "vectors") == (document["measure"] is None):
        raise ValueError("a model of vectors needs a measure, and no other model has one")
    width, bandwidth, gap, usual = (document[key] for key in ("width", "bandwidth", "gap", "usual"))
    if width is not None and not kind.endswith("distances"):
        raise ValueError("only a model of distances has a width")
    if bandwidth is not None or decision == "posterior":
        bandwidth = check_positive("bandwidth", bandwidth)
    return {
        "exemplars": exemplars,
        "n_points": n,
        "names": _names(document, "names", s),
        "exemplar_labels": _labels(document, "exemplar_labels", s),
        "kind": kind,
        "width": None if width is None else check_positive("width", width),
        "typical": _array(document, "typical", s),
        "weights": weights,
        "offsets": _array(document, "offsets", m),
        "prototype_labels": _labels(document, "prototype_labels", m),
        "bandwidth": bandwidth,
        "decision": decision,
        "residual": check_positive("residual", document["residual"], or_zero=True),
        "gap": None if gap is None else check_positive("gap", gap, or_zero=True),
        "measure": _measure(document["measure"], s) if kind == "vectors" else None,
        "usual": None if usual is None else _usual(usual, s),
    }


def _usual(document: dict[str, Any], s: int) -> UsualRegion:
    own, nearest = _array(document, "own", s), _array(document, "nearest", s)
    scale = None if document["scale"] is None else check_positive("scale", document["scale"])
    size = s if scale is None else s + 2
    means = _array(document, "means", None, size)
    whitening, limit = _array(document, "whitening", size, size), document["limit"]
    return UsualRegion(own, nearest, scale, means, whitening, check_positive("limit", limit))


def _measure(document: dict[str, Any], s: int) -> KernelMeasure:
    name, points = document["kernel"]["name"], _array(document, "points", s, None)
    check_choice("The kernel's name", name, _KERNELS)
    kernel, width = _KERNELS[name](**document["kernel"]["parameters"]), points.shape[1]
    if kernel.get_params().keys() != document["kernel"]["parameters"].keys():
        raise ValueError(f"the kernel needs the parameters {list(kernel.get_params())}")
    kernel(points)  # which checks its parameters, and that the points lie in its domain
    front = tuple(
        Scaling(_array(step, "shift", width), _array(step, "scale", width))
        for step in document["front"]
    )
    if not all(step.scale.all() for step in front):
        raise ValueError("a scale is 0")
    return KernelMeasure(kernel, points, front, _names(document, "features", width))


def _array(document: dict[str, Any], key: str, *shape: int | None) -> Array:
    """Return finite numbers of this shape, where None stands for any length."""
    array = check_finite(key, document[key])
    fits = (wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True))
    if array.ndim != len(shape) or not array.size or not all(fits):
        raise ValueError(f"the shape of {key}, {array.shape}, does not fit the rest")
    return array


def _list(document: dict[str, Any], key: str, length: int, *types: type) -> list[Any]:
    """Return a list of this length, whose entries all have one and the same of these types."""
    values = document[key]
    found = {*map(type, values)} if isinstance(values, list) and len(values) == length else set()
    if len(found) != 1 or not found <= {*types}:
        kinds = " or ".join(kind.__name__ for kind in types)
        raise ValueError(f"{key} must be a list of {length} values, all of the type {kinds}")
    return values


def _labels(document: dict[str, Any], key: str, length: int) -> Labels:
    labels = np.array(_list(document, key, length, str, int, float, bool))
    return check_finite(key, labels) if labels.dtype == float else labels


def _names(document: dict[str, Any], key: str, length: int) -> Names | None:
    return None if document[key] is None else tuple(_list(document, key, length, str))
