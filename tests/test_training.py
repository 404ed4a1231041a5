import numpy as np
import pytest
from numpy.testing import assert_allclose

from kvq_ref.rules import Response
from kvq_ref.spaces import DataSpace, FeatureSpace
from kvq_ref.training import DivergenceError, anneal, train

X = np.random.default_rng(0).normal(size=(30, 2))


def to_the_mean(distances, point, epoch):
    return Response(distances.sum(), np.ones_like(distances))


def test_a_rule_of_ones_own_trains_in_either_space():
    vectors, combinations = DataSpace(X, X[:1]), FeatureSpace(X @ X.T, np.eye(30)[:1])
    for space in vectors, combinations:
        seen = []
        costs = train(space, to_the_mean, anneal(0.1, 1e-4, 60), 0, seen.append)
        assert seen == costs.tolist()
        assert costs[-1] == pytest.approx(X.var(axis=0).sum(), rel=1e-2)
    assert_allclose(vectors.prototypes[0], X.mean(axis=0), atol=1e-2)
    assert_allclose(combinations.coef @ X, vectors.prototypes)


def test_each_epoch_shows_each_point_once():
    shown = []

    def rule(distances, point, epoch):
        shown.append((epoch, point))
        return to_the_mean(distances, point, epoch)

    train(DataSpace(X, X[:1]), rule, [0.1, 0.1], random_state=0)
    assert sorted(shown) == [(epoch, point) for epoch in range(2) for point in range(30)]
    assert shown != sorted(shown)


def test_overflow_is_an_error():
    with pytest.raises(DivergenceError, match="Lower the rate"):
        train(DataSpace(X, X[:1]), to_the_mean, [1e30])
