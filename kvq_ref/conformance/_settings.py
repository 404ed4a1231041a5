"""What the user passes, checked once: a case, a record, and the settings of a check.

An array keeps its dtype, since code may go wrong in uint8 and be right in float64. Only one that
has more digits than the check's `dtype` is converted, and the report then says so.
"""

import copy
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np

from kvq_ref._util import check
from kvq_ref._util.arrays import Matrix
from kvq_ref.conformance._adapters import AXES, SIZE_OF, Adapter
from kvq_ref.conformance._draws import LIMIT, MANY, Recipe
from kvq_ref.conformance._judges.bounded import PRECISIONS
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._judges.metrics import KERNELS, METRICS, is_own, kind_of
from kvq_ref.conformance._judges.verdict import LABELS, POINTS, Arguments
from kvq_ref.conformance._kernels import check_kernel
from kvq_ref.conformance._trials import Data, Job
from kvq_ref.kernels import Gaussian, Kernel, Linear

#: The judges hold about ten copies of a Gram matrix.
MOST_POINTS = 10_000
_SHAPE = f"A shape is (points, prototypes, features), or a dict with some of {', '.join(MANY)}."


def read_jobs(
    adapters: list[Adapter],
    dtype: Any = None,
    conventions: Any = None,
    reference: Any = None,
    kernels: Any = None,
    shapes: Any = None,
    fixed: Any = None,
    data: Any = None,
    only_data: Any = False,
    layouts: Any = False,
    seed: Any = 0,
    cases: Any = None,
) -> list[Job]:
    """Check the settings of `check`. Without a `dtype`, it is that of the user's arrays."""
    try:
        name = np.dtype(dtype).name
    except TypeError:
        name = str(dtype).rpartition(".")[2]  # "tf32", or torch.float32
    check.choice("layouts", layouts, (False, True))
    check.choice("only_data", only_data, (False, True) if data is not None else (False,))
    check.choice("dtype", name, tuple(PRECISIONS))
    if conventions is not None and not isinstance(conventions, Conventions):
        raise ValueError(f"conventions must be a Conventions(...), not {conventions!r}.")
    given, stored = _read_fixed(fixed, adapters), PRECISIONS[name].dtype
    kinds = read_kernels(given.pop("kernel", kernels))
    arrays = values = {key: _read_value(key, value, stored) for key, value in given.items()}
    points = None
    if data is not None:
        labelled = isinstance(data, tuple | list) and len(data) == 2 and np.ndim(data[0]) == 2
        given["data"], labels = data if labelled else (data, None)
        points = _read_data(given["data"], labels, stored, adapters)
        arrays = values | {"data": points.X}

    jobs = []
    for adapter, own in zip(adapters, _read_references(reference, adapters), strict=True):
        job = Job(
            adapter,
            _narrowest(arrays) if dtype is None else name,
            conventions or Conventions(),
            own,
            bool(layouts),
            check.count("seed", seed, minimum=0),
            None if cases is None else check.count("cases", cases),
            kinds,
            _read_shapes(shapes),
            {key: value for key, value in values.items() if key in adapter.names},
            notes=conversions(given, arrays),
        )
        if points is not None and _takes_data(adapter) and "gram" not in job.fixed:
            job = replace(job, on_data=_fitted(job, points))
        elif points is not None:
            job = replace(job, notes=(*job.notes, f"{adapter.name} does not use data."))
        jobs.append(job.on_data if only_data and job.on_data else _fitted(job, None))
    return jobs


def _fitted(job: Job, data: Data | None) -> Job:
    """Keep the kernels and the sizes that fit a job's adapter, its fixed arguments and `data`."""
    adapter, fixed = job.adapter, job.fixed
    sizes = {SIZE_OF[axis]: size for axis, size in _sizes_of(fixed).items()}
    sizes |= {"k": fixed["k"]} if "k" in fixed else {}
    if data and "kernel" in adapter.names:
        sizes = _merged(sizes, {"features": data.X.shape[1]}, "data")
    shapes = tuple(_shape_for(adapter, shape, sizes) for shape in job.shapes)
    for shape in shapes or [sizes]:
        _check_sizes(adapter, shape, fixed, data)

    points = [np.atleast_2d(fixed[name]) for name in POINTS if name in fixed]
    kernels, outside = _kernels_for(adapter, job.kernels, points + ([data.X] if data else []))
    notes = [f"Your points lie outside the domain of {outside}, so no such case has them."]
    for kernel in kernels if "kernel" in adapter.names else ():
        for features in {shape.get("features") for shape in shapes or [sizes]}:
            check_kernel(adapter, kernel, features)

    if points and not data:
        around = _around(np.vstack(points, dtype=float), [kernel.domain for kernel in kernels])
        data = Data(around.astype(job.precision.dtype))
    elif data and {"X", "v"} & set(fixed):
        data = Data(data.X)  # its labels are not those of the fixed points
    job = replace(job, notes=(*job.notes, *notes * bool(outside)))
    return replace(job, kernels=kernels, shapes=shapes, sizes=sizes, source=data)


def _read_references(reference: Any, adapters: list[Adapter]) -> list[Any]:
    """Return each adapter's reference, or None."""
    names = [adapter.name for adapter in adapters]
    if reference is not None and not isinstance(reference, Mapping):
        if len(names) > 1:
            raise ValueError(
                f"Say which adapter the reference is for, as in reference={{{names[0]!r}: slow}}."
            )
        reference = {names[0]: reference}
    for name, function in (reference or {}).items():
        if name not in names:
            raise ValueError(
                f"reference names {name!r}, but what is checked is {', '.join(names)}."
            )
        if not callable(function):
            signature = adapters[names.index(name)].signature
            raise ValueError(f"reference must be a plain function of ({signature}), with no state.")
    return [(reference or {}).get(name) for name in names]


def read_kernels(kernels: Any) -> tuple[Any, ...]:
    """Return built-in kernels as classes or instances, and the user's own as instances."""
    if kernels is None:
        return ()
    several = isinstance(kernels, list | tuple | set)
    kinds = tuple(map(_read_kernel, kernels if several else [kernels]))
    if not kinds:
        raise ValueError(
            "kernels is empty. Name those that the candidate supports, or leave it out."
        )
    return tuple(sorted(kinds, key=repr)) if isinstance(kernels, set) else kinds


def _read_kernel(kernel: Any) -> Any:
    kernel = KERNELS.get(kernel, kernel) if isinstance(kernel, str) else kernel
    kind = kind_of(kernel)
    if not issubclass(kind, Kernel) or kind.value is Kernel.value:
        raise ValueError(
            f"The oracle knows the kernels {', '.join(KERNELS)}, but not {kernel!r}. One of your "
            "own must be a subclass of kvq_ref.kernels.Kernel that defines value(v, w)."
        )
    if is_own(kernel):
        try:
            return kernel() if kernel is kind else kernel
        except TypeError as error:
            raise ValueError(f"Pass an instance of {kind.__name__}: {error}") from None
    if kernel is not kind:
        kernel.for_data(np.full((1, 1), 0.5))  # checks its parameters
    return kernel


def _kernels_for(
    adapter: Adapter, named: tuple[Any, ...], points: list[np.ndarray]
) -> tuple[tuple[Any, ...], str]:
    """Return the kernels for an adapter's cases, and the names of those that `points` rule out."""
    default = tuple(METRICS) if "kernel" in adapter.names else (Linear, Gaussian)
    taken = [kernel for kernel in named or default if adapter.takes(kernel)]
    if not taken:
        names = ", ".join(kind.__name__ for kind in adapter.kernels)
        raise ValueError(f"{adapter.name} needs one of the kernels {names}. Pass one of those.")
    inside = [all(_fits(kernel, X) for X in points) for kernel in taken]
    outside = [kernel for kernel, fits in zip(taken, inside, strict=True) if not fits]
    names = " and ".join(kind_of(kernel).__name__ for kernel in outside)
    if not any(inside):
        raise ValueError(f"Your points lie outside the domain of {names}. {outside[0].domain.cure}")
    return tuple(kernel for kernel, fits in zip(taken, inside, strict=True) if fits), names


def _fits(kernel: Kernel | type[Kernel], X: np.ndarray) -> bool:
    """Say whether all rows lie in a kernel's domain."""
    parts = np.array_split(X, 1 + X.size // 2**20)
    return all(kernel.domain.contains(part.astype(float)).all() for part in parts)


def _around(points: Matrix, domains: list[Any], count: int = 1100) -> Matrix:
    """Make up points that are spread as some given ones are, and lie in the same `domains`."""
    generator = np.random.default_rng(0)
    spread = points.std(axis=0) if np.ptp(points, axis=0).any() else abs(points).mean() or 1.0
    centres = points[generator.integers(len(points), size=count)]
    noise = spread * generator.normal(size=centres.shape)
    for domain in domains:
        while (outside := ~domain.contains(centres + 2 * noise)).any():
            noise[outside] /= 2
    return centres + noise


def _read_fixed(fixed: Any, adapters: list[Adapter]) -> dict[str, Any]:
    """Return the fixed arguments, each of which some adapter must take."""
    if fixed is not None and not isinstance(fixed, Mapping):
        raise ValueError(f'fixed must be a dict of arguments, as in {{"k": 3}}, not {fixed!r}.')
    names = list(dict.fromkeys(name for adapter in adapters for name in adapter.names))
    for name in set(fixed or ()) - set(names):
        close = get_close_matches(str(name), names, n=1)
        raise ValueError(
            f"fixed names {name!r}, but the arguments of what is checked are {', '.join(names)}."
            + (f" Did you mean {close[0]}?" if close else "")
        )
    return dict(fixed or {})


def _takes_data(adapter: Adapter) -> bool:
    return bool({"kernel", "gram"} & set(adapter.names))


def _read_data(points: Any, labels: Any, dtype: str, adapters: list[Adapter]) -> Data:
    if not any(map(_takes_data, adapters)):
        raise ValueError("None of these adapters takes points. Pass their arguments as fixed.")
    X = _read_array("data", points, dtype)
    if X.ndim != 2 or not X.size:
        raise ValueError(
            "data must be a matrix with a row for each point, or a pair (X, labels), but its "
            f"shape is {X.shape}. Flatten images with X.reshape(len(X), -1)."
        )
    y = None if labels is None else _read_value("labels", labels, dtype)
    if y is not None and (y.shape != (len(X),) or y.dtype == object or (y != y).any()):
        raise ValueError(
            f"data needs a number or a text as the label of each of its {len(X)} points, and none "
            f"may be missing. The labels have the shape {y.shape} and the dtype {y.dtype}."
        )
    return Data(np.ascontiguousarray(X), y)


def _read_shapes(shapes: Any) -> tuple[Recipe, ...]:
    """Return the sizes of each shape by name. One shape need not stand in a list."""
    if shapes is None:
        return ()
    if not isinstance(shapes, Mapping | list | tuple) or not shapes:
        raise ValueError(f"shapes must be a list of shapes, not {shapes!r}. {_SHAPE}")
    single = isinstance(shapes, Mapping) or np.isscalar(shapes[0])
    return tuple(map(_read_shape, [shapes] if single else shapes))


def _read_shape(shape: Any) -> Recipe:
    if isinstance(shape, list | tuple) and len(shape) == 3:
        shape = dict(zip("nmf", shape, strict=True))
    if not isinstance(shape, Mapping) or not shape or not set(shape) <= {*MANY, *SIZE_OF}:
        raise ValueError(f"shapes holds {shape!r}. {_SHAPE}")
    sizes = {
        SIZE_OF.get(name) or name: check.count(f"{name} in shapes", n) for name, n in shape.items()
    }
    if max(sizes.values()) > LIMIT or sizes.get("k", 0) > sizes.get("points", LIMIT):
        raise ValueError(
            f"In the shape {shape!r}, k can be at most points, and no size above {LIMIT}."
        )
    return sizes


def _shape_for(adapter: Adapter, shape: Recipe, sizes: Recipe) -> Recipe:
    """Return the sizes of a shape that an adapter has, together with those that are settled."""
    shape = _merged(sizes, {name: shape[name] for name in shape if name in adapter.most}, "shapes")
    return {"points": 2 * shape["k"]} | shape if "k" in shape else shape


def _merged(sizes: Recipe, more: Recipe, origin: str) -> Recipe:
    for name in set(sizes) & set(more):
        if sizes[name] != more[name]:
            raise ValueError(
                f"{origin} gives {more[name]} {name}, but the arrays that you passed have "
                f"{sizes[name]}. Make them agree."
            )
    return sizes | more


def _check_sizes(adapter: Adapter, shape: Recipe, fixed: Arguments, data: Data | None) -> None:
    """Refuse sizes and labels for which no case can be made."""
    fewest = max(fixed.get("index", 0) + 1, shape.get("k", 0))
    if shape.get("points", fewest) < fewest:
        raise ValueError(f"This index or k needs {fewest} points at least. Change shapes.")
    if "gram" in adapter.names and shape.get("points", fewest) > MOST_POINTS:
        raise ValueError(f"A Gram matrix can have {MOST_POINTS} points at most. Ask for fewer.")
    if not {"prototype_labels", "own"} & set(adapter.names):
        return
    classes, y = fixed.get("prototype_labels"), None if data is None else data.y
    needed = max(2, len(np.unique(fixed.get("labels", []))))
    if shape.get("prototypes", needed) < needed or (classes is not None and len(set(classes)) < 2):
        raise ValueError(
            f"{adapter.name} needs two prototypes at least, of two classes, and one for each label."
        )
    if classes is not None and y is not None and not np.isin(y, classes).any():
        raise ValueError("No label in data is among the fixed prototype_labels.")


def read_arguments(adapter: Adapter, given: Mapping[str, Any], dtype: str) -> Arguments:
    """Return checked copies of all of an adapter's arguments, in order."""
    if not isinstance(given, Mapping) or set(given) != set(adapter.names):
        got = ", ".join(map(str, given)) if isinstance(given, Mapping) else repr(given)
        raise ValueError(f"{adapter.name} takes, by name, {adapter.signature}; but it got {got}.")
    arguments = {name: _read_value(name, given[name], dtype) for name in adapter.names}
    _sizes_of(arguments)
    if "kernel" in arguments:
        ((kernel,), _) = _kernels_for(adapter, (arguments["kernel"],), [])
        for name in set(POINTS) & set(arguments):
            kernel.check_domain(np.atleast_2d(arguments[name]).astype(float), name)
    return arguments


def for_case(job: Job, arguments: Arguments, dtype: Any) -> Job:
    """Check the kernel of a case of the user's. Without a `dtype`, the job takes the case's."""
    if "kernel" in arguments:
        check_kernel(job.adapter, arguments["kernel"], _sizes_of(arguments)["f"])
    return job if dtype is not None else replace(job, dtype=_narrowest(arguments))


def _read_value(name: str, value: Any, dtype: str) -> Any:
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
        return _read_array(name, value, dtype)
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    if name in ("index", "k"):
        return check.count(name, number, minimum=int(name == "k"))
    return check.positive(name, number, or_zero=name in ("rate", "metric_rate", "l1"))


def _read_array(name: str, value: Any, dtype: str) -> np.ndarray:
    finite = value
    if name == "lattice_distances":  # units that no path joins are infinitely far apart
        finite = np.where(np.asarray(value) == np.inf, 0, value)
    check.finite(name, finite)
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


def _narrowest(values: Mapping[str, Any]) -> str:
    """Return the least precise floating-point type among some arrays, or float64."""
    types = {x.dtype.name for x in values.values() if isinstance(x, np.ndarray)}
    return next((name for name in ("float16", "float32") if name in types), "float64")


def _sizes_of(arguments: Arguments) -> dict[str, int]:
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
