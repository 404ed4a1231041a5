"""The checks of lesson 4."""

import numpy as np
from judge import compare, exercise, expect, oracle, shown

from kvq_ref import kernels
from kvq_ref.literal import villmann


def slope(function):
    """Differentiate a function of one number at 0, by central differences."""
    return (function(1e-5) - function(-1e-5)) / 2e-5


def gaussian_distance(s, v, w):
    return villmann.distance(v, w, villmann.gaussian(s)[0])


def pair_and_bandwidth(draw):
    """Draw two points, and a bandwidth at which they still feel each other."""
    v, w = draw.numbers(2, draw.count(2, 5))
    return v, w, float(f"{(np.linalg.norm(v - w) + 0.1) * draw.between(0.4, 2):.2g}")


@exercise("kernel, relevances, v, w", "a vector with an entry for each feature", ndim=1)
def relevance_gradient(answer):
    def right(kernel, relevances, v, w):
        def distance(weights):
            return gaussian_distance(kernel.bandwidth, np.sqrt(weights) * v, np.sqrt(weights) * w)

        axes = np.eye(len(v))
        return np.array([slope(lambda h, e=e: distance(relevances + h * e)) for e in axes])

    def case(draw):
        v, w, s = pair_and_bandwidth(draw)
        return kernels.Gaussian(s), draw.between(0.05, 1, len(v)), v, w

    plain = compare(answer, right, case, count=40)
    return f"{plain} {oracle(answer, 'relevance_gradient', kernels=[kernels.Gaussian])}"


@exercise("kernel, v, W", "an array with a row for each prototype", ndim=2)
def distance_gradient(answer):
    def right(kernel, v, W):
        def dk(v, w):
            return kernel.degree * (kernel.offset + v @ w) ** (kernel.degree - 1) * v

        return np.array([villmann.gradient(v, w, dk) for w in W])

    def case(draw):
        kernel, f = kernels.Polynomial(draw.count(2, 4), draw.between(0.2, 4)), draw.count(1, 4)
        return kernel, draw.numbers(f), draw.numbers(draw.count(2, 5), f)

    plain = compare(answer, right, case, count=40)
    return f"{plain} {oracle(answer, 'distance_gradient', kernels=[kernels.Polynomial])}"


@exercise("", "a pair of points, each with two coordinates", ndim=(1, 1))
def predicted_ends(answer):
    guesses, ends = answer(), []
    spoilt = np.random.default_rng(0).normal(size=(100, 2))
    spoilt[90:, 0] += 30
    for start, guess in zip([[15, 0], [28, 0]], guesses, strict=True):
        run = [1.0] * 8, np.geomspace(0.2, 0.02, 8), [np.arange(100)] * 8
        ends.append(villmann.neural_gas(spoilt, [start], *villmann.gaussian(1.0), *run)[0])
        expect(guess, ends[-1].round(), f"the end from {start}", 0, 0.75)
    return "The runs end at {} and {}.".format(*(shown(end.round(1)) for end in ends))


@exercise("s, v, w", "one number", ndim=0)
def bandwidth_gradient(answer):
    def right(s, v, w):
        return slope(lambda h: gaussian_distance(s * (1 + h), v, w)) / s

    def case(draw):
        v, w, s = pair_and_bandwidth(draw)
        return s, v, w

    return compare(answer, right, case, "the derivative")
