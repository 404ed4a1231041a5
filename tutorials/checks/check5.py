"""The checks of lesson 5."""

import numpy as np
from judge import compare, exercise, oracle

from kvq_ref.literal import hofmann_hammer as paper


@exercise(
    "gram, y, coef, prototype_labels, batch, rate, bandwidth",
    "the new weights, a row for each prototype",
    ndim=2,
)
def batch_step(answer):
    def right(K, y, gamma, c, batch, rate, sigma):
        alone = [paper.kernel_rslvq(K, y, gamma, c, sigma, [rate], [[i]]) for i in batch]
        return gamma + sum(each - gamma for each in alone)

    def case(draw):
        n, m = draw.count(3, 8), draw.count(2, 6)
        classes = draw.rng.permutation(4)[: draw.count(2, min(m, 3))]
        batch = draw.rng.permutation(n)[: draw.count(2 if draw.index < 20 else 1, n)]
        y, c = draw.labels(n, classes), draw.labels(m, classes)
        # The bandwidth does not grow with the data's scale, so some points are very far.
        rate, sigma = draw.between(0.05, 0.9), draw.between(1.2, 5)
        return draw.gram(n), y, draw.weights(m, n), c, batch, rate, sigma

    return compare(answer, right, case)


@exercise("block, rows", "a pair of matrices: the corrected block and rows", ndim=(2, 2))
def flip_spectrum(answer):
    def right(block, rows):
        S = (block + block.T) / 2
        return paper.flip(S), rows @ np.linalg.pinv(S) @ paper.flip(S)

    def case(draw):
        n = draw.count(2, 6)
        S = draw.numbers(n, n)
        block = np.triu(S) + np.triu(S, 1).T + draw.rng.integers(-2, 3, (n, n)) / 100
        return block, draw.numbers(draw.count(1, 4), n)

    plain = compare(answer, right, case, ("the block", "the rows"), count=40)
    return f"{plain} {oracle(answer, 'flip_spectrum')}"


@exercise("gram, gamma, index, a", "the new weights, one for each training point", ndim=1)
def her_step(answer):
    def right(K, gamma, i, a):
        axes = np.eye(len(K))  # d is quadratic, so central differences of any length are exact
        up, down = (paper.distances(K[i, i], K[i], K, gamma + h) for h in (axes, -axes))
        return gamma - a / 2 * (up - down) / 2

    def case(draw):
        n, a = draw.count(2, 6), draw.between(0.02, 0.8) * (-1) ** draw.index
        return draw.gram(n), draw.weights(n), int(draw.rng.integers(n)), a

    return compare(answer, right, case)


@exercise("S", "a pair of numbers: c, and the growth", ndim=(0, 0))
def shift_effect(answer):
    def right(S):
        c = -np.linalg.eigvalsh(S)[0]
        K, second = S + c * np.eye(len(S)), np.eye(len(S))[1]
        after, before = (paper.distances(M[0, 0], M[0], M, second) for M in (K, S))
        return c, after - before

    def case(draw):
        S = draw.numbers(*[draw.count(2, 7)] * 2)
        S[0, 1] = np.abs(S).max() + 1  # larger than the diagonal, which no kernel allows
        return (np.triu(S) + np.triu(S, 1).T,)

    return compare(answer, right, case, ("c", "the growth"))
