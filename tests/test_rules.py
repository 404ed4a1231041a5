from functools import partial

import numpy as np
import pytest
from hypothesis import given
from kernel_cases import grid, numeric_gradient, untied
from numpy.testing import assert_allclose, assert_array_equal

from kvq_ref import lattices, rules

OWN = np.array([False, True, False, False, True, False])
H = lattices.neighbourhood(lattices.hexagonal(2, 3).distances, 0.8, scale_rows=True)
SUPERVISED = {
    "glvq": rules.glvq,
    "sigmoid": partial(rules.glvq, transfer=partial(rules.sigmoid, steepness=3)),
    "rslvq": partial(rules.rslvq, bandwidth=0.8),
}
RULES = {name: partial(rule, own=OWN) for name, rule in SUPERVISED.items()} | {
    "som": partial(rules.heskes_som, neighbourhood=H),
    "gas": partial(rules.neural_gas, reach=1.3),
}


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
@given(d=untied(grid(6)).map(lambda d: 1.5 * d + 1.7))
def test_gradient_is_that_of_the_cost(rule, d):
    assert_allclose(rule(d).gradient, numeric_gradient(lambda d: rule(d).cost, d), atol=1e-7)


@pytest.mark.parametrize("rule", SUPERVISED.values(), ids=SUPERVISED)
def test_many_points_at_once_equal_one_by_one(rule):
    rng = np.random.default_rng(0)
    d, own = rng.uniform(size=(9, 6)), np.array([rng.permutation(OWN) for _ in range(9)])
    singly = [rule(*point) for point in zip(d, own, strict=True)]
    assert_allclose(rule(d, own).cost, [response.cost for response in singly])
    assert_allclose(rule(d, own).gradient, [response.gradient for response in singly])


@pytest.mark.parametrize(
    "rule", [RULES["som"], RULES["gas"], partial(rules.kohonen_som, neighbourhood=H)]
)
@given(d=untied(grid(6, 6)))
def test_a_quantisers_rule_takes_many_points_too(rule, d):
    for together, singly in zip(rule(d), zip(*map(rule, d), strict=True), strict=True):
        assert_allclose(together, singly)


def test_glvq_of_a_point_on_both_prototypes():
    cost, gradient = rules.glvq(np.zeros(6), OWN)
    assert cost == 0
    assert not gradient.any()


@pytest.mark.parametrize("scale", [1e-250, 1e250])
def test_glvq_does_not_overflow(scale):
    d = np.arange(1.0, 7.0)
    assert_allclose(rules.glvq(scale * d, OWN).gradient * scale, rules.glvq(d, OWN).gradient)


def test_rslvq_is_the_papers_likelihood_ratio():
    d = np.arange(1.0, 7.0)
    density = np.exp(-d / 1.5**2)
    assert_allclose(rules.rslvq(d, OWN, 1.5).cost, -np.log(density[OWN].sum() / density.sum()))


def test_rslvq_of_a_far_misclassified_point():
    cost, gradient = rules.rslvq(np.array([-1e9, 1e9]), np.array([False, True]), 1.0)
    assert cost == 2e9
    assert_array_equal(gradient, [-1, 1])


@given(d=grid(40))
def test_rank_counts_the_nearer_prototypes(d):
    assert rules.rank(d).tolist() == [sum(d < x) + sum(d[:j] == x) for j, x in enumerate(d)]


def test_counterexample_kohonens_step_is_not_the_gradient():
    h, d = lattices.neighbourhood(lattices.chain(3).distances, 1.0), np.array([2.0, 1.0, 9.0])
    gradient = numeric_gradient(lambda d: rules.heskes_som(d, h).cost, d)
    assert np.linalg.norm(rules.kohonen_som(d, h).gradient - gradient) > 0.4
    # Nor is it a descent on its own cost, which jumps where the winner changes.
    before, after = (rules.kohonen_som(np.array([x, 1, 9]), h).cost for x in (1 - 1e-9, 1 + 1e-9))
    assert after - before > 1


@given(d=grid(5, 7))
def test_many_points_get_the_ranks_of_single_ones_also_in_a_tie(d):
    singly = [[sorted(range(7), key=row.__getitem__).index(j) for j in range(7)] for row in d]
    assert_array_equal(rules.rank(np.tile(d, (400, 1))), np.tile(singly, (400, 1)))
