"""The checks of lesson 2."""

import numpy as np
from judge import compare, exercise

from kvq_ref import RSLVQ, kernels
from kvq_ref.literal import villmann

k, dk = villmann.linear()


@exercise(
    "kernel, W, prototype_labels, v, label, rate",
    "the new prototypes, a row for each",
    ndim=2,
    keeps="W",
)
def log_glvq_step(answer):
    def slope(mu):
        """Differentiate log(d⁺/d⁻), which is log((1 + μ)/(1 − μ))."""
        return 2 / (1 - mu**2)

    def right(kernel, W, c, v, label, rate):
        return villmann.glvq(v[None], np.array([label]), W, c, k, dk, slope, [rate], [[0]])

    def case(draw):
        m, f = draw.count(2, 8), draw.count(1, 4)
        c = draw.labels(m, draw.rng.permutation(5)[: draw.count(2, min(m, 4))])
        W, v = draw.numbers(m, f), draw.numbers(f) + 0.05  # on no prototype
        return kernels.Linear(), W, c, v, int(draw.rng.choice(c)), draw.between(0.05, 0.9)

    return compare(answer, right, case)


@exercise(
    "distances, own",
    "a pair: the cost, and an array with a factor for each prototype",
    ndim=(0, 1),
)
def hinge(answer):
    def cost(distances, own):
        margin = (np.sqrt(distances[~own].min()) - np.sqrt(distances[own].min())) / 2
        return max(0, 1 / 4 - margin)

    def right(distances, own):
        nudges = 1e-10 * np.diag(distances)  # so that they cross no kink
        rises = [cost(distances + h, own) - cost(distances - h, own) for h in nudges]
        return cost(distances, own), np.sign(rises) / (4 * np.sqrt(distances))

    def case(draw):
        m = draw.count(2, 7)
        return draw.between(0.1, 6, m) * draw.scale, draw.labels(m, [True, False])

    return compare(answer, right, case, ("the cost", "the factors"))


@exercise("model", "a pair: the vector a and the number b", ndim=(1, 0))
def as_logistic(answer):
    def right(model):
        def log_odds(v):
            d_0, d_1 = (villmann.distance(v, w, k) for w in model.prototypes_)
            return (d_0 - d_1) / model.bandwidth_**2

        axes = np.eye(model.n_features_in_)
        b = log_odds(0 * axes[0])
        return np.array([log_odds(v) - b for v in axes]), b

    def case(draw):
        f = draw.count(2, 4)
        model = RSLVQ(bandwidth=draw.between(1.2, 5) * draw.scale, epochs=1, random_state=0)
        model.fit(draw.rng.normal(size=(6, f)), [0, 1] * 3).prototypes_ = draw.numbers(2, f)
        return (model,)

    return compare(answer, right, case, ("a", "b"), count=30)
