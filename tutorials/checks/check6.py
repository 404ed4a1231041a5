"""The checks of lesson 6."""

import numpy as np
from judge import compare, exercise, expect, shown

from kvq_ref.literal import hofmann_hammer as paper

WEIGHTS = "a vector with a weight for each of the n points"


@exercise("gram, gamma, k", WEIGHTS, ndim=1)
def matching_pursuit(answer):
    def right(K, gamma, k):
        alpha = np.zeros(len(K))
        for _ in range(k):
            alpha += paper.omp(K, gamma - alpha, 1)  # one step of OMP has nothing to refit
        return alpha

    def case(draw):
        n = draw.count(3, 7)
        return draw.gram(n), draw.weights(n), draw.count(1, 9)

    return compare(answer, right, case)


@exercise("", "a pair: three numbers, and their three weights", ndim=(1, 1))
def counterexample(answer):
    x, gamma = answer()
    assert len(x) == len(gamma) == 3, f"Return three of each, not {shown(x)} and {shown(gamma)}."
    assert (gamma >= 0).all(), f"No weight may be below 0, but they are {shown(gamma)}."
    expect(gamma.sum(), 1, "the weights' sum", 1e-6)
    prototype, kept = (gamma @ x).round(9), paper.k_convex_hull(gamma, 1) @ x
    assert np.isclose(x, prototype).any(), (
        f"The prototype {shown(prototype)} is none of {shown(x)}."
    )
    error = (kept - prototype) ** 2
    assert error > 99.999, (
        f"Of {shown(x)}, truncation keeps {shown(kept)}, and its error is only {shown(error)}."
    )
    return f"The prototype is {shown(prototype)}, yet truncation keeps {shown(kept)}."


@exercise("gamma, k", WEIGHTS, ndim=1)
def orthogonal_omp(answer):
    def right(gamma, k):
        return paper.omp(np.eye(len(gamma)), gamma, k)

    def case(draw):
        n = draw.count(3, 9)
        return draw.weights(n) * draw.scale, draw.count(1, n)

    return compare(answer, right, case)


@exercise("gram, coef", "an error for each prototype", ndim=1)
def truncation_errors(answer):
    def right(K, coef):
        return np.array([paper.error(K, gamma, paper.k_convex_hull(gamma, 3)) for gamma in coef])

    def case(draw):
        n, m = draw.count(4, 8), draw.count(2, 4)
        coef = draw.weights(m, n)
        coef[:, :3] = abs(coef[:, :3]) + 0.01  # so that the three largest are positive
        return draw.gram(n), draw.rng.permuted(coef, axis=1)

    return compare(answer, right, case, "the errors")
