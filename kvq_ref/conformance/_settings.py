"""A user's settings, checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kvq_ref._util.validation import check_choice, check_count
from kvq_ref.conformance._adapters import SIZE_OF, Adapter
from kvq_ref.conformance._cases.choices import LIMIT, Recipe
from kvq_ref.conformance._cases.inputs import kind_of
from kvq_ref.conformance._cases.themes import SIZES
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._judges.judgement import Arguments, Case
from kvq_ref.conformance._judges.metrics import KERNELS, METRICS
from kvq_ref.conformance._judges.precision import PRECISIONS, Precision

#: The judges hold about ten copies of a Gram matrix.
MOST_POINTS = 10_000
_SHAPE = f"A shape is (points, prototypes, features), or a dict with some of {', '.join(SIZES)}."


@dataclass(frozen=True)
class Settings:
    """What a candidate is given, and how it is judged."""

    dtype: str = "float64"
    conventions: Conventions = field(default_factory=Conventions)
    kernels: tuple[Any, ...] = tuple(METRICS)
    shapes: tuple[Recipe, ...] = ()
    layouts: bool = False

    @property
    def precision(self) -> Precision:
        return PRECISIONS[self.dtype]

    def case(self, arguments: Arguments, **more: Any) -> Case:
        return Case(arguments, self.precision, self.conventions, **more)


def read_settings(
    dtype: Any, conventions: Any, kernels: Any = None, shapes: Any = None, layouts: Any = False
) -> Settings:
    """Check a user's settings."""
    try:
        name = np.dtype(dtype).name
    except TypeError:
        name = str(dtype).rpartition(".")[2]  # "tf32", or torch.float32
    check_choice("layouts", layouts, (False, True))
    check_choice("dtype", name, tuple(PRECISIONS))
    if conventions is not None and not isinstance(conventions, Conventions):
        raise ValueError(f"conventions must be a Conventions(...), not {conventions!r}.")
    if kernels is None:
        kernels = tuple(METRICS)
    kinds = tuple(
        map(_read_kernel, kernels if isinstance(kernels, list | tuple | set) else [kernels])
    )
    if not kinds:
        raise ValueError(
            "kernels is empty. Name those that the candidate supports, or leave it out."
        )
    if isinstance(kernels, set):
        kinds = tuple(sorted(kinds, key=repr))
    return Settings(name, conventions or Conventions(), kinds, _read_shapes(shapes), bool(layouts))


def _read_kernel(kernel: Any) -> Any:
    kernel = KERNELS.get(kernel, kernel) if isinstance(kernel, str) else kernel
    if kind_of(kernel) not in METRICS:
        raise ValueError(
            f"The oracle knows the kernels {', '.join(KERNELS)}, but not {kernel!r}. To test a "
            "kernel of your own, use check_metric and check_isometry."
        )
    if not isinstance(kernel, type):
        kernel.for_data(np.full((1, 1), 0.5))  # checks its parameters
    return kernel


def kernels_for(adapter: Adapter, settings: Settings) -> Sequence[Any]:
    """Return those of the user's kernels that an adapter can take."""
    kinds = [kernel for kernel in settings.kernels if kind_of(kernel) in adapter.kernels]
    if not kinds:
        names = ", ".join(kind.__name__ for kind in adapter.kernels)
        raise ValueError(f"{adapter.name} needs one of the kernels {names}. Add one to kernels.")
    return kinds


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


def shapes_for(adapter: Adapter, settings: Settings) -> list[Recipe]:
    """Return the sizes of the user's shapes that an adapter has."""
    shapes = [
        {name: shape[name] for name in adapter.axes & set(shape)} for shape in settings.shapes
    ]
    supervised = {"prototype_labels", "own"} & set(adapter.names)
    for shape in shapes:
        if supervised and shape.get("prototypes") == 1:
            raise ValueError(f"{adapter.name} needs two prototypes at least. Change shapes.")
        if "gram" in adapter.names and shape.get("points", 0) > MOST_POINTS:
            raise ValueError(f"A Gram matrix can have {MOST_POINTS} points at most. Change shapes.")
        if "k" in shape:
            shape.setdefault("points", 2 * shape["k"])
    return shapes
