"""Arithmetic that carries a bound on its own rounding error.

A formula that is written in :class:`Bounded` numbers is evaluated in float64. Beside each value
it keeps the furthest that the same formula can stray in the candidate's precision, whatever the
order of its sums. The rules are those of interval arithmetic, so they hold for large errors too.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._types import Array, Mask


@dataclass(frozen=True)
class Precision:
    """A floating-point format."""

    name: str
    #: What one operation may cost, relative to its result: twice the machine epsilon. Correct
    #: rounding costs a quarter of that in the candidate, and at most another quarter here.
    unit: float
    #: Below this a result may be flushed to 0.
    tiny: float
    #: Above this it overflows.
    huge: float

    def given(self, values: ArrayLike) -> "Bounded":
        """Admit an input. It may be rounded once, say by a change of units."""
        value = np.asarray(values, dtype=np.float64)
        return Bounded(value, self.unit * np.abs(value), self)


PRECISIONS = {
    info.dtype.name: Precision(
        info.dtype.name, 2 * float(info.eps), float(info.tiny), float(info.max)
    )
    for info in (np.finfo(np.float64), np.finfo(np.float32))
}


class Bounded:
    """An array of values, each with a bound on its error. Plain numbers count as exact.

    >>> x = PRECISIONS["float32"].given([1.0, 1000.0])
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
    def T(self) -> "Bounded":
        return Bounded(self.value.T, self.error.T, self.precision)

    def __getitem__(self, index: Any) -> "Bounded":
        return Bounded(self.value[index], self.error[index], self.precision)

    def __neg__(self) -> "Bounded":
        return Bounded(-self.value, self.error, self.precision)

    def __add__(self, other: Any) -> "Bounded":
        y, dy = _parts(other)
        value = self.value + y
        return Bounded(value, self.error + dy + self.precision.unit * abs(value), self.precision)

    def __sub__(self, other: Any) -> "Bounded":
        y, dy = _parts(other)
        value = self.value - y
        return Bounded(value, self.error + dy + self.precision.unit * abs(value), self.precision)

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
        x, y = abs(self.value), abs(other.value)
        terms = self.value.shape[-1]
        error = self.error @ (y + other.error) + x @ (other.error + terms * self.precision.unit * y)
        return self._rounded(self.value @ other.value, error + terms * self.precision.tiny, 0)

    def __pow__(self, power: float) -> "Bounded":
        """Raise to a whole power from 0 upwards, or a positive number to any power."""
        size = abs(self.value)
        if power >= 0:
            error = (size + self.error) ** power - size**power
        else:
            error = np.maximum(size - self.error, 0) ** power - size**power
        # A library may take exp(power * log(x)).
        units = 2 + abs(power * np.log(size + self.precision.tiny))
        return self._rounded(self.value**power, error, units)

    def exp(self) -> "Bounded":
        value = np.exp(self.value)
        return self._rounded(value, np.exp(self.high) - value, 2)

    def log(self) -> "Bounded":
        return self._rounded(np.log(self.value), -np.log1p(-self.error / self.value), 2)

    def sqrt(self) -> "Bounded":
        value = np.sqrt(self.value)
        return self._rounded(value, self.error / value)

    def sum(self, axis: int = -1) -> "Bounded":
        """Add in any order: each term may be rounded as often as there are terms."""
        rounding = self.value.shape[axis] * self.precision.unit * abs(self.value)
        return Bounded(self.value.sum(axis), (self.error + rounding).sum(axis), self.precision)

    def clip(self, low: Any = None, high: Any = None) -> "Bounded":
        return Bounded(np.clip(self.value, low, high), self.error, self.precision)

    def widened(self, error: Any) -> "Bounded":
        return Bounded(self.value, self.error + error, self.precision)

    def may_be_least(self, among: Any = True) -> Mask:
        """Mark, along the last axis, the entries that rounding could make the least."""
        least = np.where(among, self.high, np.inf).min(axis=-1, keepdims=True)
        return among & ~(self.low > least)

    def _rounded(self, value: Array, error: Array, units: Any = 1) -> "Bounded":
        precision, size = self.precision, abs(value)
        error = error + (units * precision.unit * size + precision.tiny)
        return Bounded(value, np.where(size + error < precision.huge, error, np.inf), precision)


def _parts(x: Any) -> tuple[Any, Any]:
    return (x.value, x.error) if isinstance(x, Bounded) else (x, 0.0)
