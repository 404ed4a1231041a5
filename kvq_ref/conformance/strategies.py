"""Hypothesis strategies for property tests of your own.

Values are small whole numbers times a scale, so they shrink to cases that can be worked by hand,
and ties and duplicates are common. A size is a number, or a pair of the least and the greatest.

>>> from hypothesis import given, settings
>>> from kvq_ref.conformance import check_metric, strategies
>>> from kvq_ref.kernels import Gaussian
>>> @settings(database=None, deadline=None)
... @given(strategies.points())
... def test_metric(X):
...     check_metric(Gaussian(1.0), X)
>>> test_metric()
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from kvq_ref import lattices as _lattices
from kvq_ref._util import check
from kvq_ref._util.arrays import Matrix
from kvq_ref.conformance._adapters import ADAPTERS, adapter_named
from kvq_ref.conformance._cases import calls, matrices, scales
from kvq_ref.conformance._cases.points import kernel_and_points
from kvq_ref.conformance._draws import Draw, Recipe, grid
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._settings import read_jobs
from kvq_ref.conformance._trials import decidable
from kvq_ref.kernels import Ball, Exponential, Kernel, Positive

__all__ = ["arguments", "coefficients", "gram_matrices", "kernels", "lattices", "points"]

Size: TypeAlias = int | tuple[int, int]
#: Hypothesis cannot hold more entries of an array than about this, so it draws their seed.
_MOST_ENTRIES = 1000


class _Drawn(Draw):
    """Choices that Hypothesis makes, so that the oracle's own builders serve here too."""

    def __init__(self, draw: st.DrawFn, sizes: Recipe | None = None) -> None:
        super().__init__(sizes=sizes, chance=0.15)
        self.draw = draw

    def _draw(self, low: int, high: int, shape: tuple[int, ...]) -> Any:
        whole = st.integers(low, high)
        if np.prod(shape) > _MOST_ENTRIES:
            return np.random.default_rng(self.draw(st.integers(0, 2**32))).integers(
                low, high + 1, shape
            )
        return self.draw(arrays(int, shape, elements=whole, fill=st.nothing()) if shape else whole)

    def sample(self, name: str, axis: str, rows: int) -> Any:
        return self.table(name, (axis,), 0, rows - 1).astype(int)

    def _coin(self, chance: float) -> bool:
        return self.draw(st.sampled_from([False] * round(1 / chance) + [True])) if chance else False


def _range(name: str, size: Size) -> tuple[int, int]:
    low, high = size if isinstance(size, tuple) else (size, size)
    return check.count(name, low), check.count(name, high, minimum=low)


def arguments(
    adapter: str,
    *,
    dtype: Any = None,
    conventions: Conventions | None = None,
    kernels: Any = None,
    shapes: Any = None,
    fixed: Mapping[str, Any] | None = None,
) -> st.SearchStrategy[dict[str, Any]]:
    """Draw the arguments of an adapter, by name and in order, for ``check_case``.

    The settings are those of :func:`~kvq_ref.conformance.check`. A draw on which the right
    answer would be undecidable is discarded.

    >>> from hypothesis import given, settings
    >>> from kvq_ref import sparse
    >>> from kvq_ref.conformance import check_case
    >>> @settings(database=None, deadline=None, max_examples=10)
    ... @given(arguments("omp"))
    ... def test_omp(case):
    ...     check_case("omp", sparse.omp, case).raise_for_failures()
    >>> test_omp()
    """
    (job,) = read_jobs([adapter_named(adapter)], dtype, conventions, None, kernels, shapes, fixed)
    sizes = st.sampled_from(job.shapes or [job.sizes])

    @st.composite
    def drawn(draw: st.DrawFn) -> dict[str, Any]:
        return calls.build(job, _Drawn(draw, draw(sizes)))

    return drawn().filter(lambda drawn: decidable(job.adapter, job.case(drawn)))


@st.composite
def points(
    draw: st.DrawFn, kernel: Kernel | None = None, n: Size = (1, 6), features: Size = (1, 4)
) -> Matrix:
    """Draw `n` points as rows, inside the domain of the `kernel` if one is given."""
    choices = _Drawn(draw)
    choices.number("points", *_range("n", n))
    choices.number("features", *_range("features", features))
    X = grid(choices, "X", ("points", "features"))
    scale = choices.pick("scale", (*[1.0] * 8, 0.1, 10.0, 1e-3, 1e3))
    domain = getattr(kernel, "domain", None)
    if isinstance(domain, Positive):
        return domain.floor + scale * (abs(X) + 1)
    if isinstance(domain, Ball):
        radius = 3.0 if isinstance(kernel, Exponential) else 0.9 * domain.radius
        return X * min(scale, radius / max(np.linalg.norm(X, axis=1).max(), 1))
    return scale * X


@st.composite
def kernels(draw: st.DrawFn, kinds: Sequence[type[Kernel]] | None = None) -> Kernel:
    """Draw a built-in kernel, of one of the `kinds` if they are given, with all parameters set."""
    (job,) = read_jobs([ADAPTERS["squared_distance"]], kernels=kinds)
    choices, one = _Drawn(draw), np.ones((1, 1))
    choices.chance = 0  # the plain scale suits `points`
    return kernel_and_points(choices, job, one, one)[0]


@st.composite
def gram_matrices(draw: st.DrawFn, n: Size = (1, 6)) -> Matrix:
    """Draw a positive semi-definite matrix: singular at times, with duplicates, at any scale."""
    return matrices.gram_matrix(_Drawn(draw), scales.RANGES["float64"], _range("n", n))


@st.composite
def coefficients(draw: st.DrawFn, n: int, m: Size = (1, 4), convex: bool = False) -> Matrix:
    """Draw `m` rows of `n` weights that sum to 1. Unless `convex`, some may be negative."""
    choices = _Drawn(draw)
    choices.number("prototypes", *_range("m", m))
    choices.number("points", *_range("n", n))
    return matrices.coefficients(choices, convex)


def lattices(side: Size = (1, 4)) -> st.SearchStrategy[_lattices.Lattice]:
    """Draw a chain, or a rectangular or hexagonal lattice, with so many units along a `side`."""
    sides = st.integers(*_range("side", side))
    return st.one_of(
        st.builds(_lattices.chain, sides),
        st.builds(_lattices.rectangular, sides, sides),
        st.builds(_lattices.hexagonal, sides, sides),
    )
