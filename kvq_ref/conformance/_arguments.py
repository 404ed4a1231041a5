"""Checks of arguments that the oracle did not make itself: a user's case, a record, a file.

An array keeps its dtype, since code may go wrong in uint8 and be right in float64. Only one that
has more digits than the check's `dtype` is converted, and the report then says so.
"""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from kvq_ref._util.validation import check_count, check_finite, check_positive
from kvq_ref.conformance._adapters import AXES, Adapter
from kvq_ref.conformance._cases.inputs import is_own
from kvq_ref.conformance._cases.own_kernels import check_kernel
from kvq_ref.conformance._judges.judgement import Arguments
from kvq_ref.kernels import Kernel

POINTS = ("X", "W", "v", "w")
LABELS = ("prototype_labels", "labels", "own")


def read_arguments(adapter: Adapter, given: Mapping[str, Any], dtype: str) -> Arguments:
    """Return checked copies of all of an adapter's arguments, in order."""
    if not isinstance(given, Mapping) or set(given) != set(adapter.names):
        got = ", ".join(map(str, given)) if isinstance(given, Mapping) else repr(given)
        raise ValueError(f"{adapter.name} takes, by name, {adapter.signature}; but it got {got}.")
    arguments = {name: read_value(name, given[name], dtype) for name in adapter.names}
    sizes_of(arguments)
    if "kernel" in arguments:
        kernel = arguments["kernel"]
        if not adapter.takes(kernel):
            raise ValueError(f"{needed_kernels(adapter)}, not {kernel!r}.")
        for name in set(POINTS) & set(arguments):
            kernel.check_domain(np.atleast_2d(arguments[name]).astype(float), name)
    return arguments


def needed_kernels(adapter: Adapter) -> str:
    names = ", ".join(kind.__name__ for kind in adapter.kernels)
    return f"{adapter.name} needs one of the kernels {names}"


def check_own_kernel(adapter: Adapter, kernel: Any, features: int | None) -> None:
    """Refuse a kernel of the user's that lacks what an adapter needs, or has a wrong derivative."""
    if is_own(kernel):
        derivative = adapter.trains or adapter.name.endswith(("_gradient", "_loss"))
        check_kernel(kernel, features, derivative, radial=adapter.name.endswith("_pass"))


def check_kernel_of(adapter: Adapter, arguments: Arguments) -> None:
    """Do the same for the kernel among a case's arguments, if it has one."""
    if "kernel" in arguments:
        check_own_kernel(adapter, arguments["kernel"], sizes_of(arguments)["f"])


def read_value(name: str, value: Any, dtype: str) -> Any:
    """Return a checked copy of one argument. Numbers without a dtype of their own get `dtype`."""
    if name == "kernel":
        if not isinstance(value, Kernel):
            raise ValueError(f"kernel must be an instance of a Kernel, not {value!r}.")
        value.check_parameters()
        return copy.deepcopy(value)
    if name == "label":
        return np.asarray(value).item()
    if name in LABELS:
        labels = np.array(value)
        return np.array(labels.tolist()) if labels.dtype == object else labels
    if name in AXES:
        return read_array(name, value, dtype)
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    if name in ("index", "k"):
        return check_count(name, number, minimum=int(name == "k"))
    return check_positive(name, number, or_zero=name in ("rate", "metric_rate", "l1"))


def read_array(name: str, value: Any, dtype: str) -> np.ndarray:
    finite = value
    if name == "lattice_distances":  # units that no path joins are infinitely far apart
        finite = np.where(np.asarray(value) == np.inf, 0, value)
    check_finite(name, finite)
    array = np.asarray(value)
    whole = array.dtype.kind in "iub" and name != "distances"  # which the judge must vary a little
    narrow = array.dtype.kind == "f" and array.itemsize <= np.dtype(dtype).itemsize
    return array.astype(array.dtype if hasattr(value, "__array__") and (whole or narrow) else dtype)


def conversions(given: Mapping[str, Any], read: Mapping[str, Any]) -> tuple[str, ...]:
    """Return a sentence for each of the `given` arrays that has another dtype now."""
    return tuple(
        f"{name} was converted from {old} to {read[name].dtype}, the dtype of this check."
        for name, value in given.items()
        if name in read and isinstance(read[name], np.ndarray) and name not in LABELS
        if hasattr(value, "__array__") and (old := np.asarray(value).dtype) != read[name].dtype
    )


def narrowest(values: Mapping[str, Any]) -> str:
    """Return the least precise floating-point type among some arrays, or float64."""
    types = {x.dtype.name for x in values.values() if isinstance(x, np.ndarray)}
    return next((name for name in ("float16", "float32") if name in types), "float64")


def sizes_of(arguments: Arguments) -> dict[str, int]:
    """Return the length of each axis of some arguments, which must fit each other."""
    sizes: dict[str, int] = {}
    arrays = {name: value for name, value in arguments.items() if name in AXES}
    for name, array in arrays.items():
        fits = array.ndim == len(AXES[name]) and array.size
        pairs = zip(AXES[name], array.shape, strict=False)
        if not fits or any(sizes.setdefault(axis, size) != size for axis, size in pairs):
            shapes = (f"{n} is {a.shape} for ({', '.join(AXES[n])})" for n, a in arrays.items())
            raise ValueError(f"The shape of {name} does not fit: {'; '.join(shapes)}.")
    for name, most in ("index", sizes.get("n", np.inf) - 1), ("k", sizes.get("n", np.inf)):
        if arguments.get(name, most) > most:
            raise ValueError(f"{name} can be at most {most} here, not {arguments[name]}.")
    classes = arguments.get("prototype_labels")
    labels = arguments.get("labels", [arguments["label"]] if "label" in arguments else [])
    for label in np.unique(labels) if classes is not None else ():
        if len(set(classes == label)) < 2:
            raise ValueError(f"There must be a prototype with the label {label}, and one without.")
    return sizes
