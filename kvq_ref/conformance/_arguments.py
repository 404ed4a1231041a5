"""Checks of arguments that the oracle did not make itself: a user's case, a record, a file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kvq_ref._util.validation import check_count, check_finite, check_positive
from kvq_ref.conformance._adapters import AXES, Adapter
from kvq_ref.conformance._judges.judgement import Arguments
from kvq_ref.conformance._settings import Settings

_LABELS = ("prototype_labels", "labels", "own")


def read_arguments(adapter: Adapter, given: Mapping[str, Any], settings: Settings) -> Arguments:
    """Return an adapter's arguments in order, as copies in the type that the settings ask for."""
    dtype = settings.precision.dtype
    if not isinstance(given, Mapping) or set(given) != set(adapter.names):
        got = ", ".join(map(str, given)) if isinstance(given, Mapping) else repr(given)
        raise ValueError(f"{adapter.name} takes, by name, {adapter.signature}; but it got {got}.")
    arguments = {name: _read(adapter, name, given[name], dtype) for name in adapter.names}
    sizes = _sizes(arguments)
    for name, most in ("index", sizes.get("n", 0) - 1), ("k", sizes.get("n", 0)):
        if arguments.get(name, most) > most:
            raise ValueError(f"{name} can be at most {most} here, not {arguments[name]}.")
    if "prototype_labels" in arguments:
        for label in arguments.get("labels", [arguments.get("label")]):
            if len(set(arguments["prototype_labels"] == label)) < 2:
                raise ValueError(
                    f"There must be a prototype with the label {label}, and one without."
                )
    for name in {"X", "W", "v", "w"} & set(arguments):
        arguments["kernel"].check_domain(np.atleast_2d(arguments[name]), name)
    return arguments


def _read(adapter: Adapter, name: str, value: Any, dtype: str) -> Any:
    if name == "kernel":
        if type(value) not in adapter.kernels:
            known = ", ".join(kind.__name__ for kind in adapter.kernels)
            raise ValueError(f"kernel must be an instance of one of {known}, not {value!r}.")
        value.check_parameters()
        return type(value)(**value.get_params())
    if name == "label":
        return np.asarray(value).item()
    if name in _LABELS:
        return np.asarray(value).copy()
    if name == "lattice_distances":  # units that no path joins are infinitely far apart
        check_finite(name, np.where(np.asarray(value) == np.inf, 0, value))
        return np.asarray(value).astype(dtype)
    if name in AXES:
        return check_finite(name, value).astype(dtype)
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    if name in ("index", "k"):
        return check_count(name, number, minimum=int(name == "k"))
    return check_positive(name, number, or_zero=name in ("rate", "metric_rate", "l1"))


def _sizes(arguments: Arguments) -> dict[str, int]:
    """Return the length of each axis, on which all arrays must agree."""
    sizes: dict[str, int] = {}
    arrays = {name: value for name, value in arguments.items() if name in AXES}
    for name, array in arrays.items():
        fits = array.ndim == len(AXES[name]) and array.size
        pairs = zip(AXES[name], array.shape, strict=False)
        if not fits or any(sizes.setdefault(axis, size) != size for axis, size in pairs):
            shapes = (f"{n} is {a.shape} for ({', '.join(AXES[n])})" for n, a in arrays.items())
            raise ValueError(f"The shape of {name} does not fit: {'; '.join(shapes)}.")
    return sizes
