"""Measuring the rounding of a formula whose operations are unknown: a user's reference or kernel.

The formula is run in float64, on the case and on shaken copies of it. Rounding is allowed a few
times what the shakes change. A tie widens that bound by itself, since some shake breaks it.

With u for the candidate's precision, an expanded ‖v‖² - 2vᵀw + ‖w‖² errs by about u‖v‖². Where v
and w coincide, it takes a move of √u‖v‖ to change their distance that much. So points are shaken by
√u of the longest one. A Gram matrix enters distances linearly, and is shaken far less.
"""

from collections.abc import Iterator

import numpy as np

from kvq_ref._util.arrays import Array
from kvq_ref.conformance._judges.verdict import LABELS, POINTS, Arguments, Case

#: How many shakes give a bound, and what their largest change is multiplied by.
SHAKES, MARGIN = 6, 4


def shake_share(case: Case) -> float:
    """Return √u, where u also covers the case's longest sum and the drift of a cache."""
    longest = max(max(np.shape(value), default=1) for value in case.arguments.values())
    precision = case.precision
    return (precision.operand + longest**0.5 * precision.addition + case.drift) ** 0.5


def in_float64(case: Case) -> Arguments:
    """Return a case's arguments with all arrays but the labels in float64."""
    return {
        name: case.floats(name) if isinstance(value, np.ndarray) and name not in LABELS else value
        for name, value in case.arguments.items()
    }


def shaken(case: Case) -> Iterator[Arguments]:
    """Yield ever new shaken copies of a case's arguments, the same ones in each call."""
    exact, share, generator = in_float64(case), shake_share(case), np.random.default_rng(0)
    slight = share**1.5 + 2 * case.drift  # dozens of u in float32, and thousands in float64
    points = [name for name in POINTS if name in case]
    entry = max((np.sqrt((exact[name] ** 2).mean(axis=-1).max()) for name in points), default=0)

    def moved(name: str, x: Array) -> Array:
        noise = generator.standard_normal(x.shape)
        if name in POINTS:
            new = x + share * (entry or 1) * noise
            inside = case["kernel"].domain.contains(np.atleast_2d(new)).reshape(*x.shape[:-1], 1)
            return np.where(inside, new, x * (1 - share * abs(noise)))
        if name in ("gram", "train"):
            return x + slight * abs(x).max() * (noise + noise.T)
        return x * (1 + slight * noise)  # weights keep their zeros and their signs

    others = ("gram", "train", "test", "coef", "gamma", "omega", "relevances", "distances")
    names = [*points, *(name for name in others if name in case)]
    while True:
        yield exact | {name: moved(name, exact[name]) for name in names}
