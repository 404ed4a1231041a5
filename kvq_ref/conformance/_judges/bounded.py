"""The floating-point formats, and arithmetic that carries a bound on its own rounding error.

A formula that is written in :class:`Bounded` numbers is evaluated in float64. Beside each value
it keeps the furthest that the same formula can stray in the candidate's precision, whatever the
order of its sums. The rules are those of interval arithmetic, so they hold for large errors too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._util.arrays import Array, Mask

#: A result, or a move, below this share of the numbers that it is computed from counts as 0.
NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Precision:
    """A floating-point format. A "cost" is a rounding error, relative to the rounded number."""

    name: str
    #: The relative error that one operation may have: a small multiple of the unit roundoff.
    roundoff: float
    #: The same for an input, or an operand of a matrix product, as it is read.
    operand: float
    #: The same for each addition within a sum.
    addition: float
    #: Below this a result may underflow to 0.
    tiny: float
    #: Above this a result overflows, and above `largest` an input does.
    huge: float
    largest: float
    #: A pass needs a bound below this share of the result.
    widest_bound: float = 0.1

    @property
    def dtype(self) -> str:
        """The type of a case's arrays, and of the candidate's sums."""
        return "float64" if self.name == "float64" else "float32"

    @cached_property
    def full(self) -> "Precision":
        """The precision of what is not done in a narrow format: a solver, or a cache."""
        return PRECISIONS[self.dtype]

    def of_sum(self, terms: Array) -> Any:
        """Return what a sum along the last axis may cost, as a share of the sum of all sizes.

        At worst each of the n additions errs the same way. In float32 that would hide a float16
        product at a few hundred terms, so there ``3ν + n/8`` additions count, with ν from
        `alike`. The first part is five standard deviations or more of independent roundings. The
        second covers a tensor core, which truncates after every few terms. So this bound is likely
        and not certain, and with several thousand terms it hides a float16 product again.
        """
        count = terms.shape[-1]
        if self.name != "float32" or count <= 16:
            return count * self.addition
        return np.minimum(3 * alike(abs(terms)) + count / 8, count) * self.addition


def alike(terms: Array) -> Array:
    """Return ν, the root of the number of pairs of terms whose rounding errors do not cancel.

    Two terms are alike if they differ by less than the sum's last digit. So this is √n where
    all differ, and n where all are equal, or are so small that the sum swallows them.

    >>> alike(np.array([[1.0, 2.0, 3.0, 4.0], [0.1, 0.1, 0.1, 0.1], [1e9, 1.0, 2.0, 0.0]]))
    array([2.        , 4.        , 2.23606798])
    """
    digit = 2.0**-22 * terms.sum(axis=-1, keepdims=True)
    cells = np.sort(np.ceil(terms / np.where(digit > 0, digit, 1)).astype(np.float32), axis=-1)
    places = np.arange(cells.shape[-1], dtype=np.int32)
    opens = np.diff(cells, axis=-1, prepend=np.float32(-1)) != 0
    earlier = places - np.maximum.accumulate(opens * places, axis=-1)
    return np.sqrt(((2 * earlier + 1) * (cells > 0)).sum(axis=-1))  # adding 0 is exact


def _standard(dtype: str, addition: float) -> Precision:
    """Allow four roundings an operation, since a candidate may write it in several."""
    info = np.finfo(dtype)
    roundoff, huge = 2 * float(info.eps), float(info.max)
    return Precision(dtype, roundoff, roundoff, addition, float(info.tiny), huge, huge)


# In float64 the judges' own sums are no better than the candidate's.
_DOUBLE, _SINGLE = _standard("float64", 2.0**-51), _standard("float32", 2.0**-24)
# Tensor cores truncate as they add, and TF32 may truncate its operands too.
_MIXED = replace(_SINGLE, addition=2.0**-23, widest_bound=0.25)

#: From the finest to the coarsest.
PRECISIONS = {
    precision.name: precision
    for precision in (
        _DOUBLE,
        _SINGLE,
        replace(_MIXED, name="tf32", operand=2.0**-10),
        replace(
            _MIXED,
            name="float16",
            roundoff=2.0**-11,
            operand=2.0**-11,
            tiny=2.0**-24,
            largest=65504.0,
        ),
        replace(_MIXED, name="bfloat16", roundoff=2.0**-8, operand=2.0**-8, widest_bound=1 / 3),
    )
}


class Bounded:
    """An array of values, each with a bound on its error. Plain numbers count as exact.

    >>> x = given([1.0, 1000.0], PRECISIONS["float32"])
    >>> ((x + 1) - x).error.round(4)
    array([0.    , 0.0007])
    """

    __slots__ = ("error", "precision", "value")
    __array_ufunc__ = None  # so that `array * bounded` comes here

    def __init__(self, value: Array, error: Array, precision: Precision) -> None:
        self.value, self.error, self.precision = value, error, precision

    @property
    def low(self) -> Array:
        return self.value - self.error

    @property
    def high(self) -> Array:
        return self.value + self.error

    @property
    def T(self) -> Self:
        return type(self)(self.value.T, self.error.T, self.precision)

    @property
    def bound(self) -> Array:
        """The bound by which an answer is judged. It is infinite where the formula is undefined."""
        defined = np.isfinite(self.error) & np.isfinite(self.value)
        # In another order of its factors, a product may underflow on the way. So no entry is held
        # to more than the precision of the widest bound, which is about eps² of its size.
        widest = np.where(defined, self.error, 0).max()
        floor = self.precision.full.roundoff * widest + self.precision.tiny
        return np.where(defined, self.error + floor, np.inf)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.value[index], self.error[index], self.precision)

    def __neg__(self) -> "Bounded":
        return Bounded(-self.value, self.error, self.precision)

    def __add__(self, other: Any) -> "Bounded":
        y, dy = _parts(other)
        total = Bounded(self.value + y, self.error + dy, self.precision)
        return total.widened(self.precision.roundoff * abs(total.value))

    def __sub__(self, other: Any) -> "Bounded":
        return self + -other

    def __rsub__(self, other: Any) -> "Bounded":
        return -self + other

    def __mul__(self, other: Any) -> "Bounded":
        if isinstance(other, int) and other in (1, 2):  # exact in binary
            return Bounded(other * self.value, other * self.error, self.precision)
        y, dy = _parts(other)
        return self._rounded(self.value * y, self.error * (abs(y) + dy) + abs(self.value) * dy)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> "Bounded":
        y, dy = _parts(other)
        value = self.value / y
        return self._rounded(value, (self.error + abs(value) * dy) / np.maximum(abs(y) - dy, 0))

    def __matmul__(self, other: "Bounded") -> "Bounded":
        rows, columns = (self.precision.of_sum(x * x) for x in (self.value, other.value.T))
        return self._product(np.matmul, other, np.maximum.outer(rows, columns))

    def dot(self, other: "Bounded") -> "Bounded":
        """Take inner products along the last axis. The other axes broadcast."""
        left, right = (self.precision.of_sum(x * x) for x in (self.value, other.value))
        return self._product(np.vecdot, other, np.maximum(left, right))

    def __pow__(self, power: float) -> "Bounded":
        """Raise to a whole power from 0 upwards, or a positive number to any power."""
        size = abs(self.value)
        if power >= 0:
            error = (size + self.error) ** power - size**power
        else:
            error = np.maximum(size - self.error, 0) ** power - size**power
        # A library may take exp(power * log(x)).
        more = 1 + abs(power * np.log(size + self.precision.tiny))
        return self._rounded(self.value**power, error, more)

    def exp(self) -> "Bounded":
        value = np.exp(self.value)
        return self._rounded(value, np.exp(self.high) - value, 1)

    def log(self) -> "Bounded":
        return self._rounded(np.log(self.value), -np.log1p(-self.error / self.value), 1)

    def sqrt(self) -> "Bounded":
        value = np.sqrt(self.value)
        return self._rounded(value, self.error / value)

    def sum(self, axis: int = -1) -> "Bounded":
        """Add in any order."""
        cost = self.precision.of_sum(np.moveaxis(self.value, axis, -1))
        error = self.error.sum(axis) + cost * abs(self.value).sum(axis)
        return self._rounded(self.value.sum(axis), error)

    def clip(self, low: Any = None, high: Any = None) -> "Bounded":
        return Bounded(np.clip(self.value, low, high), self.error, self.precision)

    def widened(self, error: Any) -> "Bounded":
        """Allow a further `error`."""
        return Bounded(self.value, self.error + error, self.precision)

    def where(self, mask: Any) -> "Bounded":
        """Put an exact 0 outside the mask."""
        return Bounded(np.where(mask, self.value, 0), np.where(mask, self.error, 0), self.precision)

    def may_be_least(self, among: Any = True) -> Mask:
        """Mark, along the last axis, the entries that rounding could make the least."""
        least = np.where(among, self.high, np.inf).min(axis=-1, keepdims=True)
        return among & ~(self.low > least)

    def is_blurred(self) -> bool:
        """Say whether, in most rows, the values differ but rounding hides which is the least."""
        spread, size = np.ptp(self.value, axis=-1), abs(self.value).max(axis=-1)
        highest = np.where(self.may_be_least(), self.value, -np.inf).max(axis=-1)
        is_hidden = highest - self.value.min(axis=-1) > self.precision.widest_bound * spread
        return bool(np.mean(is_hidden & (spread > NEGLIGIBLE * size)) > 0.5)

    def _operand(self) -> "Bounded":
        """Round for a matrix product. Only in TF32 does that cost more than an operation did."""
        return self.widened((self.precision.operand - self.precision.roundoff) * abs(self.value))

    def _product(self, times: Callable[..., Array], other: "Bounded", cost: Any) -> "Bounded":
        """Sum products. `cost` is that of the sum, taken from whichever factor has the higher."""
        a, b = self._operand(), other._operand()
        x, y = abs(a.value), abs(b.value)
        error = times(a.error, y + b.error) + times(x, b.error) + cost * times(x, y)
        return self._rounded(times(a.value, b.value), error + x.shape[-1] * self.precision.tiny)

    def _rounded(self, value: Array, error: Array, more: Any = 0) -> "Bounded":
        """Add a result's own rounding, and `more` full-precision ones inside a function as exp."""
        precision, size = self.precision, abs(value)
        error = error + (
            (precision.roundoff + more * precision.full.roundoff) * size + precision.tiny
        )
        return Bounded(value, np.where(size + error < precision.huge, error, np.inf), precision)


class _Given(Bounded):
    """An input, whose error already covers its rounding for a product."""

    __slots__ = ()

    def _operand(self) -> Bounded:
        return self


def given(values: ArrayLike, precision: Precision) -> Bounded:
    """Bound an input. It may be rounded once: to a narrow format, or when it is rescaled."""
    value = np.asarray(values, dtype=np.float64)
    size = abs(value)
    error = np.maximum(precision.operand * size, np.minimum(size, precision.tiny))
    return _Given(value, np.where(size <= precision.largest, error, np.inf), precision)


def joined(parts: Sequence[Bounded]) -> Bounded:
    """Concatenate along the first axis."""
    value, error = (np.concatenate(x) for x in zip(*map(_parts, parts), strict=True))
    return Bounded(value, error, parts[0].precision)


def _parts(x: Any) -> tuple[Any, Any]:
    return (x.value, x.error) if isinstance(x, Bounded) else (x, 0.0)
