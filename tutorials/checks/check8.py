"""The checks of lesson 8."""

import check3
import numpy as np
from judge import compare, draws, exercise, expect, shown


@exercise(
    "distances", "a pair: the cost, and an array with a factor for each prototype", ndim=(0, 1)
)
def fuzzy_c_means(answer):
    def right(distances):
        cost = 1 / np.sum(1 / distances)
        return cost, (cost / distances) ** 2

    def case(draw):
        return (draw.between(0.1, 9, draw.count(2, 7)) * draw.scale,)

    plain = compare(answer, right, case, ("the cost", "the factors"))
    for draw in draws(20):
        (distances,) = case(draw)
        tiny = 10.0 ** -(10 + 2 * draw.index) * distances
        for got, wanted, what in zip(answer(tiny), right(tiny), ["cost", "factors"], strict=True):
            expect(got, wanted, f"the {what}, in these tiny units,", floor=0)

        distances[draw.rng.integers(len(distances), size=1 + draw.index % 2)] = 0
        cost, factors = answer(distances)
        expect(cost, 0, "the cost, for a point on a prototype,")
        on = distances == 0  # They may share the point in any way.
        if factors.shape != on.shape or (factors[~on] > 1e-9).any() or not _sums_to_1(factors[on]):
            expect(factors, (on / on.sum()) ** 2, "the factors, for a point on a prototype,")
    return f"{plain} It also bears tiny units, and a point on a prototype."


def _sums_to_1(factors):
    return np.isclose(np.sqrt(factors).sum(), 1)


@exercise("kernel, X, W", "a row for each point and a column for each prototype", ndim=2)
def mended(answer):
    return check3.squared_distance.__wrapped__(answer)


@exercise("", "an array with a row for each point", ndim=2)
def lawbreakers(answer):
    X = answer().astype(np.float32)
    distances = (X**2).sum(axis=1)[:, None] - 2 * X @ X.T + (X**2).sum(axis=1)
    assert X.size, "The array holds no point."
    assert np.isfinite(distances).all(), "These points overflow float32. Take smaller ones."
    least = shown(distances.min(), 3)
    assert distances.min() < 0, f"In float32, the least distance among these points is {least}."
    return f"In float32, these points have a squared distance of {least}."
