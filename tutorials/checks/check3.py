"""The checks of lesson 3."""

import numpy as np
from judge import compare, draws, exercise, expect, oracle, shown

from kvq_ref import kernels
from kvq_ref.literal import villmann


@exercise("kernel, X, W", "a row for each point and a column for each prototype", ndim=2)
def squared_distance(answer):
    def right(kernel, X, W):
        return np.array([[villmann.distance(v, w, kernel.value) for w in W] for v in X])

    def case(draw):
        s, f = draw.between(1, 6) * draw.scale, draw.count(1, 4)
        some = kernels.Linear(), kernels.Gaussian(s), kernels.Polynomial(2), kernels.StudentT(s)
        X, W = draw.numbers(draw.count(2, 6), f), draw.numbers(draw.count(2, 5), f)
        return some[draw.index % 4], X, W

    return f"{compare(answer, right, case, count=40)} {oracle(answer, 'squared_distance')}"


@exercise("X", "an array with a row of features for each point", ndim=2)
def features(answer):
    for draw in draws(40):
        X = draw.numbers(draw.count(2, 9), 2)
        mapped = answer(X)
        assert len(mapped) == len(X), f"{len(X)} points need as many rows, not {len(mapped)}."
        expect(mapped @ mapped.T, (1 + X @ X.T) ** 2, "the Gram matrix of the features", 1e-6)
        apart = np.vstack([answer(X[:1]), answer(X[1:])]) @ mapped.T
        assert np.allclose(apart, mapped @ mapped.T), (
            "A point's features must not depend on the other rows of X, but here they do."
        )
    return "These features have the kernel's inner products, in 40 varied cases."


@exercise("", "a pair: three numbers, and three eigenvalues", ndim=(1, 1))
def broken_triangle(answer):
    numbers, eigenvalues = answer()
    assert len(numbers) == 3, f"Return three numbers, not {len(numbers)}."
    similar = 1.0 * (abs(numbers[:, None] - numbers) <= 1 + 1e-12)
    sides = np.sqrt(2 - 2 * similar[[0, 0, 1], [1, 2, 2]])
    assert 2 * sides.max() > sides.sum(), (
        f"For {shown(numbers)}, the values of √d are {shown(sides, 3)}: the inequality holds."
    )
    expect(np.sort(eigenvalues), np.linalg.eigvalsh(similar), "the sorted eigenvalues", 0, 0.01)
    return "The inequality breaks, and an eigenvalue is negative."


@exercise("s", "a pair of numbers: w and the squared distance", ndim=(0, 0))
def nearest_to_midpoint(answer):
    line, left, right = np.linspace(0, 1.5, 301)[:, None], -np.ones(1), np.ones(1)
    for draw in draws(25):
        s = draw.between(0.15, 4)
        k, _ = villmann.gaussian(s)
        gaps = [k(w, w) - k(w, left) - k(w, right) + (1 + k(left, right)) / 2 for w in line]
        w, distance = answer(s)
        expect(abs(w), line[np.argmin(gaps), 0], "|w|", 0, 0.02)
        expect(distance, min(gaps), "the squared distance", 0, 0.01)
    return "A wide kernel puts w in the middle, and a narrow one on one of the two points."
