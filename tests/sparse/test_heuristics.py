import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sparse_cases import awkward

from kvq_ref import sparse

counts = st.integers(1, 10)


@given(awkward(), counts)
def test_nearest_exemplars_are_nearest_under_the_feature_map(case, k):
    distances = np.sum((case.points - case.gamma @ case.points) ** 2, axis=1)
    nearest = sparse.nearest_exemplars(case.gram, case.gamma, k)
    assert len(set(nearest)) == min(k, len(distances))
    assert distances[nearest] == pytest.approx(np.sort(distances)[:k], abs=case.slack)


def test_ties_go_to_the_lower_index():
    gamma = np.full(40, 1 / 40)
    assert sparse.nearest_exemplars(np.eye(40), gamma, 3).tolist() == [0, 1, 2]
    assert sparse.truncated_hull(np.eye(40), gamma, 3).support.tolist() == [0, 1, 2]


def test_truncated_hull_ranks_by_signed_value():
    gamma = [2.0, -3.0, 1.5, 0.5]
    assert sparse.truncated_hull(np.eye(4), gamma, 3).coef.tolist() == [0.5, 0, 0.375, 0.125]
    assert sparse.truncated_hull(np.eye(4), gamma, 4).coef.tolist() == gamma


@pytest.mark.parametrize("gamma", [[0, 0, 0], [1, -1, -2], [0.1 + 0.2, -0.3, -1]])
def test_truncated_hull_refuses_weights_that_sum_to_zero(gamma):
    with pytest.raises(ValueError, match=r"sum to 0.*greedy_hull"):
        sparse.truncated_hull(np.eye(3), gamma, 2)


def test_heuristics_take_an_indefinite_matrix():
    gram, gamma = [[1.0, 3.0], [3.0, 1.0]], [0.75, 0.25]
    assert sparse.nearest_exemplars(gram, gamma, 1).tolist() == [1]
    assert sparse.truncated_hull(gram, gamma, 1).error == -0.25
