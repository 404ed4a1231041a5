"""The ways in which the same array can lie in memory."""

import copy
import sys
import weakref
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import numpy as np


def _within(array: np.ndarray, step: int) -> np.ndarray:
    """Return a copy that is a view into a wider array. What lies between its entries is junk."""
    width, junk = step * array.shape[-1], np.nan if array.dtype.kind == "f" else 1
    view = np.full((*array.shape[:-1], width + 3), junk, array.dtype)[..., 1 : width + 1 : step]
    view[...] = array
    return view


_FORTRAN, _STRIDED, _PADDED, _PLAIN = (
    lambda array: np.array(array, order="F"),
    lambda array: _within(array, 2),
    lambda array: _within(array, 1),
    np.copy,
)
#: A call's arrays take turns with the functions of its layout.
LAYOUTS = {
    "Fortran order": (_FORTRAN,),
    "strided arrays": (_STRIDED,),
    "padded rows": (_PADDED,),
    "mixed layouts": (_PLAIN, _FORTRAN, _STRIDED),
}


class Memory:
    """Passes each case in the arrays of earlier ones, as an allocator may by chance.

    So a cache that is keyed by an array's address goes stale in many cases, and not in a rare one.
    An array to which the candidate still holds a reference, even a weak one, is never used again.
    """

    def __init__(self) -> None:
        self._arrays: dict[Any, np.ndarray] = {"held by nobody": np.empty(0)}

    def copy(self, place: int, array: np.ndarray) -> np.ndarray:
        """Copy the argument at a `place` of the call."""
        if array.size > 10_000:
            return np.copy(array)
        key, arrays = (place, array.shape, array.dtype, array.flags.c_contiguous), self._arrays
        if not (
            key in arrays
            and sys.getrefcount(arrays[key]) == sys.getrefcount(arrays["held by nobody"])
            and not weakref.getweakrefcount(arrays[key])
            and arrays[key].flags.writeable
            and arrays[key].shape == array.shape
        ):
            arrays[key] = np.empty_like(array)
        arrays[key][...] = array
        return arrays[key]


def laid_out(values: Iterable[Any], layout: str = "", memory: Memory | None = None) -> list[Any]:
    """Copy a call's arguments. Without a `layout`, the arrays keep theirs."""
    ways, copies = cycle(LAYOUTS.get(layout, [np.copy])), []
    for place, value in enumerate(values):
        if not isinstance(value, np.ndarray):
            copies.append(copy.copy(value))
        else:
            copies.append(memory.copy(place, value) if memory else next(ways)(value))
    return copies
