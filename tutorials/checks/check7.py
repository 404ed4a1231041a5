"""The checks of lesson 7."""

import numpy as np
from judge import compare, draws, exercise, expect, oracle, shown

from kvq_ref import sparse
from kvq_ref.literal import hofmann_hammer as paper


@exercise(
    "gram, gamma, max_error", "a vector with a weight for each point, such as alpha.value", ndim=1
)
def least_l1(answer):
    for draw in draws(24):
        n = draw.count(2, 6)
        K, gamma = draw.gram(n, singular=False), draw.weights(n) * draw.between(0.3, 9)
        gamma = gamma if draw.index % 4 else -abs(gamma)
        limit = float(f"{gamma @ K @ gamma * draw.between(0.03, 0.8):.2g}")
        alpha, best = answer(K, gamma, limit), paper.least_norm(K, gamma, limit)
        # The best weights need not be unique, so they are judged by what they achieve.
        if (
            alpha.shape != best.shape
            or paper.error(K, gamma, alpha) > 1.003 * limit
            or abs(alpha).sum() > 1.003 * abs(best).sum()
        ):
            expect(alpha.round(6), best.round(6), "α", 0)
    return f"It found the optimum in 24 varied cases. {oracle(answer, 'exact_l1_error')}"


@exercise("gram, gamma, alpha, budget", "one number, the gap", ndim=0)
def l1_gap(answer):
    for draw in draws(30):
        n = draw.count(2, 5)
        K, gamma, budget = draw.gram(n), draw.numbers(n), draw.between(0.1, 8)
        best, corners = (
            paper.least_error(K, gamma, budget),
            budget * np.kron([[1], [-1]], np.eye(n)),
        )
        inside = draw.rng.dirichlet(np.full(2 * n, 0.3), size=6) @ corners
        slack = 1e-6 * (1 + (abs(gamma).sum() + budget) ** 2 * K.max())
        for alpha in *corners, 0 * gamma, *inside, *(best + (inside - best) / 20), best:
            alpha = np.trunc(alpha * 1e6) / 1e6 + 0
            gap, c = answer(K, gamma, alpha, budget), K @ (gamma - alpha)
            excess = paper.error(K, gamma, alpha) - paper.error(K, gamma, best)
            fall = 2 * ((corners - alpha) @ c).max()  # of the tangent, to its lowest corner
            assert gap >= excess - slack, (
                f"This is no bound. You return {shown(gap.round(6))}, but the error is"
                f" {shown(excess.round(6))} above the least."
            )
            assert gap <= fall + slack, (
                f"This bound is needlessly large. You return {shown(gap.round(6))}, but within the"
                f" budget the tangent falls by only {shown(fall.round(6))}."
            )
    return "The gap is a bound, near the optimum and far from it, and closes at the optimum."


@exercise("", "a pair: a Gram matrix, and a weight for each of its points", ndim=(2, 1))
def my_trap(answer):
    K, gamma = answer()
    n = len(gamma)
    assert K.shape == (n, n), f"{n} weights need a matrix of the shape {n, n}, not {K.shape}."
    assert n > 3, "With no more than three points, OMP can take them all."
    assert n <= 200, f"{n} points have too many triples to try. Use at most 200."
    assert np.allclose(K, K.T), f"A Gram matrix is symmetric, and this one is not:\n{shown(K)}"
    values = np.linalg.eigvalsh(K)
    assert values[0] >= -1e-9 * values[-1], f"The eigenvalue {shown(values[0], 3)} is negative."
    best, greedy = sparse.best_subset(K, gamma, k=3), sparse.omp(K, gamma, k=3)
    assert best.error <= 1e-9 * (gamma @ K @ gamma), (
        f"Even the best three points have an error of {shown(best.error, 3)}, and not 0."
    )
    takes = f"OMP takes the points {shown(greedy.support)}"
    assert greedy.error > 0.01, f"{takes}, and its error is only {shown(round(greedy.error, 6))}."
    return f"{takes} and errs by {shown(greedy.error, 3)}. The best are {shown(best.support)}."


@exercise("gram, gamma, C", "a vector with a weight for each point", ndim=1)
def penalised_hull(answer):
    def right(K, gamma, C):
        return paper.nearest_in_hull(K, gamma, list(range(len(K)))).round(5)

    def case(draw):
        n = draw.count(3, 6)
        return draw.gram(n, singular=False), draw.weights(n), draw.between(0.05, 50)

    return compare(answer, right, case, "the weights", count=16, tolerance=3e-3)
