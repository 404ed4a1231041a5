"""The ways in which the same array can lie in memory."""

import copy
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


def laid_out(values: Iterable[Any], layout: str = "") -> list[Any]:
    """Copy a call's arguments. Without a `layout`, the arrays keep theirs."""
    ways = cycle(LAYOUTS.get(layout, [np.copy]))
    return [next(ways)(x) if isinstance(x, np.ndarray) else copy.copy(x) for x in values]
