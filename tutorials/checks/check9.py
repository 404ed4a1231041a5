"""The checks of lesson 9."""

import cvxpy as cp
import numpy as np
from judge import compare, draws, exercise, expect


def columns_and_targets(draw, rows, columns, targets):
    """Draw an F whose columns are alike and of unequal lengths, as proximities are, and a T."""
    alike = draw.numbers(rows, columns) + draw.numbers(rows, 1)
    return (alike * draw.between(0.3, 4, columns)).round(1) + 0, draw.numbers(rows, targets)


@exercise("F, T, size", "a list of `size` column numbers", ndim=1)
def greedy(answer):
    def right(F, T, size):
        chosen, rest = [], F
        for _ in range(size):  # The chosen columns are projected out of the others.
            lengths = np.linalg.norm(rest, axis=0).clip(min=1e-6)
            chosen.append(np.linalg.norm(T.T @ rest / lengths, axis=0).argmax())
            direction = rest[:, chosen[-1]] / lengths[chosen[-1]]
            rest = rest - np.outer(direction, direction @ rest)
        return np.array(chosen)

    def case(draw):
        columns = draw.count(3, 8)
        size = draw.count(2 if draw.index < 20 else 1, min(columns, 5))
        return *columns_and_targets(draw, size + draw.count(1, 5), columns, draw.count(2, 4)), size

    return compare(answer, right, case, "the list")


@exercise("F, T", "one number", ndim=0)
def largest_penalty(answer):
    def right(F, T):
        return max(np.linalg.norm(column @ T) for column in F.T)

    def case(draw):
        return columns_and_targets(draw, draw.count(2, 7), draw.count(2, 6), draw.count(2, 4))

    return compare(answer, right, case, "λ")


@exercise("F, T, own, penalty", "the matrix W, with a row for each column of F", ndim=2)
def loyal_weights(answer):
    for draw in draws(16):
        m = draw.count(2, 4)
        own = draw.labels(draw.count(m + 1, 7), range(m))
        F = draw.numbers(draw.count(3, 8), len(own))
        T = draw.numbers(len(F), m)
        penalty = float(f"{np.linalg.norm(F.T @ T, axis=1).max() * draw.between(0.03, 0.3):.2g}")
        signs, W = 2 * np.eye(m)[own] - 1, cp.Variable((len(own), m))
        cost = cp.sum_squares(T - F @ W) / 2 + penalty * cp.sum(cp.norm(W, 2, axis=1))
        found = answer(F, T, own, penalty)
        least = cp.Problem(cp.Minimize(cost), [cp.multiply(signs, W) >= 0]).solve(cp.CLARABEL)
        best = W.value.round(5)
        # The best W need not be unique, so it is judged by its signs and its cost.
        if found.shape == best.shape and (signs * found).min() > -1e-3:
            W.value = found
            if cost.value <= 1.0003 * least:
                continue
        expect(found.round(5), best, "W", 0)
    return "It found the optimum under the rule in 16 varied cases."


@exercise("W, b, distances, i", "one distance", ndim=0)
def tipping_point(answer):
    def right(W, b, distances, i):
        def scores(value):
            return b - np.where(np.arange(len(W)) == i, value, distances) ** 2 / 2 @ W

        winner, runner_up = np.argsort(-scores(distances[i]))[:2]
        at_0, at_1 = (scores(value)[winner] - scores(value)[runner_up] for value in (0, 1))
        return np.sqrt(at_0 / (at_0 - at_1))  # The margin is linear in the square.

    def case(draw):
        while True:
            s, m = draw.count(2, 5), draw.count(2, 5)
            W, b = draw.numbers(s, m), draw.numbers(m)
            arguments = W, b, draw.between(0.3, 4, s), int(draw.rng.integers(s))
            if 0.1 < right(*arguments) < 20:
                return arguments

    return compare(answer, right, case, "the distance")
