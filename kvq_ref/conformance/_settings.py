"""A user's settings, checked once, and what they leave for each adapter."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

import numpy as np

from kvq_ref._util.validation import check_choice, check_count
from kvq_ref.conformance import _arguments
from kvq_ref.conformance._adapters import SIZE_OF, Adapter
from kvq_ref.conformance._cases import user_points
from kvq_ref.conformance._cases.choices import LIMIT, Recipe
from kvq_ref.conformance._cases.inputs import is_own, kind_of
from kvq_ref.conformance._cases.request import Data
from kvq_ref.conformance._cases.themes import SIZES
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._judges.judgement import Arguments, Case
from kvq_ref.conformance._judges.metrics import KERNELS, METRICS
from kvq_ref.conformance._judges.precision import PRECISIONS, Precision
from kvq_ref.kernels import Gaussian, Kernel, Linear

#: The judges hold about ten copies of a Gram matrix.
MOST_POINTS = 10_000
_SHAPE = f"A shape is (points, prototypes, features), or a dict with some of {', '.join(SIZES)}."


@dataclass(frozen=True)
class Settings:
    """What a candidate is given, and how it is judged. The fields are `check`'s arguments."""

    dtype: str = "float64"
    conventions: Conventions = field(default_factory=Conventions)
    #: Empty unless the user names some.
    kernels: tuple[Any, ...] = ()
    shapes: tuple[Recipe, ...] = ()
    layouts: bool = False
    fixed: Arguments = field(default_factory=dict)
    data: Data | None = None
    #: What a report must say, since the cases are not quite what the user gave.
    notes: tuple[str, ...] = ()
    #: For one adapter: the sizes that `fixed` and `data` settle, and where its points come from.
    sizes: Recipe = field(default_factory=dict)
    source: Data | None = None

    @property
    def precision(self) -> Precision:
        return PRECISIONS[self.dtype]

    def case(self, arguments: Arguments, **more: Any) -> Case:
        return Case(arguments, self.precision, self.conventions, **more)


def read_settings(
    adapters: list[Adapter],
    dtype: Any,
    conventions: Any = None,
    kernels: Any = None,
    shapes: Any = None,
    layouts: Any = False,
    fixed: Any = None,
    data: Any = None,
) -> Settings:
    """Check a user's settings for some adapters. Without a `dtype`, it is that of their arrays."""
    try:
        name = np.dtype(dtype).name
    except TypeError:
        name = str(dtype).rpartition(".")[2]  # "tf32", or torch.float32
    check_choice("layouts", layouts, (False, True))
    check_choice("dtype", name, tuple(PRECISIONS))
    if conventions is not None and not isinstance(conventions, Conventions):
        raise ValueError(f"conventions must be a Conventions(...), not {conventions!r}.")
    given = _named(fixed, adapters)
    kinds = read_kernels(given.pop("kernel", kernels))
    values = {
        key: _arguments.read_value(key, x, PRECISIONS[name].dtype) for key, x in given.items()
    }
    arrays, points = values, None
    if data is not None:
        labelled = isinstance(data, tuple | list) and len(data) == 2 and np.ndim(data[0]) == 2
        given["data"], labels = data if labelled else (data, None)
        points = _read_data(given["data"], labels, PRECISIONS[name].dtype, adapters)
        arrays = values | {"data": points.X}
    return Settings(
        _arguments.narrowest(arrays) if dtype is None else name,
        conventions or Conventions(),
        kinds,
        _read_shapes(shapes),
        bool(layouts),
        values,
        points,
        _arguments.conversions(given, arrays),
    )


def for_adapter(adapter: Adapter, settings: Settings) -> Settings:
    """Keep those of the user's kernels, shapes, fixed arguments and data that an adapter takes."""
    fixed = {name: value for name, value in settings.fixed.items() if name in adapter.names}
    data = settings.data if _takes_data(adapter) and "gram" not in fixed else None
    notes = [f"{adapter.name} does not use data."] * (data is not settings.data)
    sizes = {SIZE_OF[axis]: size for axis, size in _arguments.sizes_of(fixed).items()}
    sizes |= {"k": fixed["k"]} if "k" in fixed else {}
    if data and "kernel" in adapter.names:
        sizes = _merged(sizes, {"features": data.X.shape[1]}, "data")
    shapes = tuple(_shape_for(adapter, shape, sizes) for shape in settings.shapes)
    for shape in shapes or [sizes]:
        _check_sizes(adapter, shape, fixed, data)

    points = [np.atleast_2d(fixed[name]) for name in _arguments.POINTS if name in fixed]
    kernels, outside = _kernels_for(adapter, settings.kernels, points + ([data.X] if data else []))
    if outside:
        notes.append(f"Your points lie outside the domain of {outside}, which had no cases.")
    features = {shape.get("features") for shape in shapes or [sizes]}
    for kernel in kernels if "kernel" in adapter.names else ():
        for count in features:
            _arguments.check_own_kernel(adapter, kernel, count)

    source = data
    if points and not data:
        around = user_points.around(np.vstack(points, dtype=float), [k.domain for k in kernels])
        source = Data(around.astype(settings.precision.dtype))
    elif data and {"X", "v"} & set(fixed):
        source = Data(data.X)  # its labels are not those of the fixed points
    kept: dict[str, Any] = {"kernels": kernels, "shapes": shapes, "fixed": fixed, "data": data}
    return replace(settings, **kept, notes=(*settings.notes, *notes), sizes=sizes, source=source)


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
        raise ValueError(f"{_arguments.needed_kernels(adapter)}. Add one to kernels.")
    inside = [all(user_points.fits(kernel, X) for X in points) for kernel in taken]
    outside = [kernel for kernel, fits in zip(taken, inside, strict=True) if not fits]
    names = " and ".join(kind_of(kernel).__name__ for kernel in outside)
    if not any(inside):
        raise ValueError(f"Your points lie outside the domain of {names}. {outside[0].domain.cure}")
    return tuple(kernel for kernel, fits in zip(taken, inside, strict=True) if fits), names


def _named(fixed: Any, adapters: list[Adapter]) -> dict[str, Any]:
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
    X = _arguments.read_array("data", points, dtype)
    if X.ndim != 2 or not X.size:
        raise ValueError(
            "data must be a matrix with a row for each point, or a pair (X, labels), but its "
            f"shape is {X.shape}. Flatten images with X.reshape(len(X), -1)."
        )
    y = None if labels is None else _arguments.read_value("labels", labels, dtype)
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
    if not isinstance(shape, Mapping) or not shape or not set(shape) <= {*SIZES, *SIZE_OF}:
        raise ValueError(f"shapes holds {shape!r}. {_SHAPE}")
    sizes = {
        SIZE_OF.get(name) or name: check_count(f"{name} in shapes", n) for name, n in shape.items()
    }
    if max(sizes.values()) > LIMIT or sizes.get("k", 0) > sizes.get("points", LIMIT):
        raise ValueError(
            f"In the shape {shape!r}, k can be at most points, and no size above {LIMIT}."
        )
    return sizes


def _shape_for(adapter: Adapter, shape: Recipe, sizes: Recipe) -> Recipe:
    """Return the sizes of a shape that an adapter has, together with those that are settled."""
    shape = _merged(sizes, {name: shape[name] for name in adapter.axes & set(shape)}, "shapes")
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
