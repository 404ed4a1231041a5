"""Read from the digits of some numbers how finely they were stored."""

import numpy as np
from numpy.typing import ArrayLike

#: At most this many entries, evenly spaced, are examined.
_SAMPLE = 4096


def rounding_of(values: ArrayLike) -> float:
    """Return by how much the largest of these numbers may have been rounded.

    It sees a short float type, also after a cast to float64, and a short decimal form. Whole
    numbers, and numbers of a single digit, count as exact unless a float type forces them to be so.

    >>> round(rounding_of([1.0, 0.1234, 0.0056]), 9), rounding_of([3.0, 141.0, 27.0])
    (5e-05, 0.0)
    >>> 1e-7 < rounding_of(np.float32([np.pi, np.e]).astype(float)) < 1e-5
    True
    """
    sizes = np.abs(np.asarray(values, dtype=float)).ravel()
    sizes = sizes[sizes > 1e-290]  # Below that, the place of a last digit underflows.
    if not sizes.size:
        return 0.0
    largest, sizes = sizes.max(), sizes[:: sizes.size // _SAMPLE + 1]
    with np.errstate(over="ignore"):
        kind = next(t for t in (np.float16, np.float32, float) if (sizes.astype(t) == sizes).all())
    eps, decade = float(np.finfo(kind).eps), np.ceil(np.log10(sizes))

    def have(digits: int, some: slice) -> bool:
        place, x = 10 ** (decade[some] - digits), sizes[some]
        return bool((np.abs(x - place * np.round(x / place)) <= 2 * eps * x).all())

    # Most counts of digits already fail on the first few numbers, which are quick to try.
    digits = next((n for n in range(1, 17) if have(n, slice(32)) and have(n, slice(None))), 17)
    place = 10 ** (decade - digits)
    whole = place.max() <= 1 and (sizes % 1 == 0).all() and largest < 1 / eps
    return 0.0 if whole or digits == 1 else float(place.max() / 2 + eps * largest)
