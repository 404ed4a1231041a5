"""The checks of lesson 1."""

import numpy as np
from judge import compare, exercise, oracle

from kvq_ref import SOM, kernels
from kvq_ref.conformance import Conventions
from kvq_ref.literal import villmann

k, dk = villmann.linear()
PROTOTYPES = "the new prototypes, a row for each"


def distances(v, W):
    return np.array([villmann.distance(v, w, k) for w in W])


@exercise("X, W, reach", PROTOTYPES, ndim=2)
def gas_pass(answer):
    def right(X, W, reach):
        ranks = np.array([[np.sum(d_j > d) for d_j in d] for d in (distances(v, W) for v in X)])
        return np.array([np.average(X, axis=0, weights=g) for g in np.exp(-ranks.T / reach)])

    def case(draw):
        n, m, f = draw.count(2, 9), draw.count(2, 6), draw.count(1, 4)
        return draw.numbers(n, f), draw.numbers(m, f), draw.between(0.5, 8)

    return compare(answer, right, case)


@exercise("kernel, W, v, rate, reach", PROTOTYPES, ndim=2, keeps="W")
def neural_gas_step(answer):
    def right(kernel, W, v, rate, reach):
        return villmann.neural_gas(v[None], W, k, dk, [reach], [rate], [[0]])

    def case(draw):
        m, f = draw.count(2, 7), draw.count(1, 4)
        rate, reach = draw.between(0.02, 0.9), draw.between(0.3, 5)
        return kernels.Linear(), draw.numbers(m, f), draw.numbers(f), rate, reach

    plain = compare(answer, right, case)
    return f"{plain} {oracle(answer, 'neural_gas_step', kernels=[kernels.Linear])}"


@exercise("kernel, W, lattice_distances, v, rate, reach", PROTOTYPES, ndim=2, keeps="W")
def som_step(answer):
    def right(kernel, W, lattice_distances, v, rate, reach):
        h = villmann.neighbourhood(lattice_distances**2, reach)[villmann.winner(v, W, k)]
        return W - rate * h[:, None] * [villmann.gradient(v, w, dk) for w in W]

    def case(draw):
        m, f = draw.count(3, 8), draw.count(1, 4)
        places = np.column_stack(np.divmod(np.arange(m), draw.count(1, 3)))
        lattice = np.linalg.norm(places[:, None] - places, axis=-1)
        rate, reach = draw.between(0.02, 0.9), draw.between(0.4, 3)
        return kernels.Linear(), draw.numbers(m, f), lattice, draw.numbers(f), rate, reach

    plain, kohonen = (
        compare(answer, right, case),
        Conventions(winner="kohonen", squared_lattice=True),
    )
    return f"{plain} {oracle(answer, 'som_step', kernels=[kernels.Linear], conventions=kohonen)}"


@exercise("model, points", "a number of units", ndim=0)
def idle_units(answer):
    def right(model, points):
        winners = {villmann.winner(v, model.prototypes_, k) for v in points}
        return len(model.prototypes_) - len(winners)

    def case(draw):
        rows, columns, f = draw.count(2, 3), draw.count(2, 4), draw.count(2, 4)
        model = SOM(shape=(rows, columns), epochs=1, random_state=0)
        model.fit(draw.rng.normal(size=(15, f))).prototypes_ = draw.numbers(rows * columns, f)
        return model, draw.numbers(draw.count(2, 20), f)

    return compare(answer, right, case, "the count", count=40)
