"""The floating-point formats, and what rounding may cost in each."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kvq_ref._util.types import Array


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
