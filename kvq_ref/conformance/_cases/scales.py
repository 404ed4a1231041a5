"""How far the twists may go in each precision, and numbers that print well."""

from typing import NamedTuple

import numpy as np

from kvq_ref._util.arrays import Array
from kvq_ref.conformance._draws import Draw


class Range(NamedTuple):
    """How far the twists may go in one precision. The first of several is no twist."""

    #: The least and the greatest scale, at which a squared distance's square still fits the format.
    scales: tuple[float, float]
    #: What a far point is multiplied by, and what is added to all points for an offset.
    far: tuple[int, ...]
    offset: int
    #: A point's distance in a kernel's tail, in bandwidths: out to where 1 - k rounds to 1.
    tails: tuple[float, ...]
    #: How far a point that nearly touches a prototype is from it.
    nudge: float
    #: The most features of a small case. With more, no distance is small beside the lengths.
    features: int = 4
    #: The longest point for the exponential kernel.
    radii: tuple[float, ...] = (2.0, 3.5)
    #: The longest point, before a change of scale, if the format's range is short.
    longest: float | None = None
    #: A radial kernel's typical bandwidth, over the root of the number of features.
    width: float = 3.0
    #: What the points are scaled by. Near the origin, their distances lose few digits.
    closeness: tuple[float, ...] = (1.0,)
    #: The share of the way to the point that the strongest pull covers.
    step_shares: tuple[float, ...] = (0.2, 0.5, 0.05)
    #: What the coefficients of a faint prototype are multiplied by.
    faint: float = 1e-13
    #: How many times RSLVQ's σ² may be smaller than a typical distance.
    sharpness: tuple[float, ...] = (1, 30, 150, 1e5)
    #: The length of each point over that of the one before, in a wide spectrum.
    steep: float = 0.1
    #: By what share a close rival is nearer: more than rounding, but less than a coarser format's.
    lead: float = 1e-4

    def scale(self, draw: Draw) -> float:
        """Choose 1 or, as a twist, one of the `scales`."""
        small, large = self.scales
        return small if draw.twist("small scale") else draw.twist("large scale", (1.0, large))


_COARSE = Range(
    scales=(1e-6, 1e6),
    far=(1, 3, 6, 12),
    offset=2,
    tails=(0, 1.5, 2, 2.5, 3),
    nudge=0.5,
    features=12,
    radii=(1.0, 1.5),
    width=1.8,
    closeness=(0.25, 0.5, 0.125, 1.0),
    step_shares=(0.8, 0.5),
    sharpness=(1, 30, 150),
    steep=0.5,
    lead=0.1,
)
RANGES = {
    "float64": Range(
        (1e-9, 1e9), (1, 6, 40, 3000), 1000, (0, 3.5, 5, 6.3, 7.6), 1e-4,
        faint=1e-20, lead=1e-8, sharpness=(1, 30, 1000, 1e10),
    ),
    "float32": Range((1e-6, 1e6), (1, 6, 20, 60), 8, (0, 2.5, 3, 3.7, 4.4), 1 / 8),
    "tf32": _COARSE,
    "float16": _COARSE._replace(scales=(0.3, 2.0), longest=2.0, faint=0.03),
    "bfloat16": _COARSE,
}  # fmt: skip


def round_number(value: float) -> float:
    """Keep one significant digit, for the sake of those who work a case by hand."""
    return float(f"{value:.1g}")


def shrinkage(size: float, most: float | None) -> float:
    """Return the power of 2 that brings a size down to `most`, if there is such a limit."""
    return 2.0 ** -np.ceil(np.log2(max(size, most) / most)) if most else 1.0


def decimal(values: Array) -> Array:
    """Drop the digits that scaling leaves behind, as in 3 * 1e-9, so that cases print well."""
    size = 10.0 ** (14 - np.ceil(np.log10(abs(values).max() or 1)))
    return np.round(values * size) / size
