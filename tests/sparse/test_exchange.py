from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sparse_cases import awkward, generic, tie_free

from kvq_ref import KernelRSLVQ, sparse
from kvq_ref.conformance import strategies

FAMILIES = {
    False: (sparse.best_subset, sparse.omp),
    True: (sparse.exact_hull, sparse.greedy_hull),
}
both = pytest.mark.parametrize("hull", [False, True])


@both
@given(case=awkward(most_points=12), k=st.integers(1, 5))
def test_exchange_lies_between_the_optimum_and_the_greedy_method(hull, case, k):
    best, greedy = (method(case.gram, case.gamma, k) for method in FAMILIES[hull])
    result = sparse.exchange(case.gram, case.gamma, k, hull=hull)
    assert best.error - case.hull_slack <= result.error <= greedy.error
    if hull:
        assert result.coef.min() >= 0
        assert result.coef.sum() == pytest.approx(1, abs=1e-12)


def mean_ratios(problems, hull):
    """Return the errors of exchange and of the greedy method at k = 3, over the optimum's."""
    ratios = []
    for gram, gamma in problems:
        best, greedy = (method(gram, gamma, 3).error for method in FAMILIES[hull])
        ratios.append([sparse.exchange(gram, gamma, 3, hull).error / best, greedy / best])
    return np.mean(ratios, axis=0)


@both
def test_on_trained_prototypes_it_is_within_a_percent_of_the_optimum(hull):
    X, y = (part[:200] for part in load_digits(return_X_y=True))
    model = KernelRSLVQ(epochs=3, random_state=0).fit(X, y)
    exchanged, greedy = mean_ratios(product([model.kernel_(X)], model.coef_), hull)
    assert exchanged < 1.01 < greedy


@pytest.mark.parametrize(("hull", "most"), [(False, 1.01), (True, 1.05)])
def test_in_the_middle_of_a_random_cloud_it_still_comes_close(hull, most):
    cases = [generic(seed, n=60, features=12) for seed in range(10)]
    problems = [(case.gram, abs(case.gamma) / abs(case.gamma).sum()) for case in cases]
    exchanged, greedy = mean_ratios(problems, hull)
    assert exchanged < most < 1.2 < greedy


@settings(max_examples=20)
@given(tie_free(), strategies.coefficients(12, m=(2, 3)), st.integers(1, 4))
def test_the_search_for_several_targets_equals_least_squares_on_the_vectors(case, weights, size):
    atoms, targets = case.points.T, case.points.T @ (weights + case.gamma).T
    search = sparse.Search(atoms.T @ atoms, atoms.T @ targets, ridge=np.full(12, 1e-12))

    def error(support):
        return np.linalg.lstsq(atoms[:, list(support)], targets)[1].sum()

    greedy = []
    for _ in range(size):
        greedy.append(min(set(range(12)) - {*greedy}, key=lambda j: error([*greedy, j])))
    assert search.greedy(size).tolist() == greedy
    assert search.gain(greedy) == pytest.approx(np.sum(targets**2) - error(greedy))

    local = {*search.exchange(size, greedy)}
    swaps = [local - {i} | {j} for i, j in product(local, set(range(12)) - local)]
    assert error(local) <= min(error(greedy), *map(error, swaps)) + 1e-9
    assert tuple(search.best(size)) == min(combinations(range(12), size), key=error)


def test_the_search_leaves_out_a_duplicate():
    atoms = np.array([[1.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 0.0]])
    search = sparse.Search(atoms @ atoms.T, atoms @ [[3.0], [1.0]], ridge=np.full(4, 1e-12))
    assert search.greedy(4).tolist() == search.exchange(4).tolist() == [0, 2]
