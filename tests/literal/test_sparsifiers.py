"""Each sparsifier and correction gives what its literal form does."""

from functools import partial
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import grid, untied
from literal_cases import for_most_draws, is_tie, runs
from numpy.testing import assert_allclose

import kvq_ref as kvq
from kvq_ref import sparse
from kvq_ref.literal import hofmann_hammer as hh


@st.composite
def prototypes(draw, n=6):
    """Draw a Gram matrix of full rank, and a prototype whose coefficients sum to 1."""
    points = draw(untied(grid(n, n))) + 4 * np.eye(n) * draw(st.floats(1, 2))
    points[:, :2] += 3 * draw(grid(n, 2))  # so that the points are far from orthogonal
    gamma = draw(untied(grid(n)))
    return points @ points.T, gamma + (1 - gamma.sum()) / n


def equal(ours, literal, atol=1e-9, unless=()):
    """Compare two results. They may differ only if some of the numbers in `unless` tie."""
    if not np.allclose(ours, literal, rtol=0, atol=atol) and any(map(is_tie, unless)):
        return "tie"
    assert_allclose(ours, literal, rtol=0, atol=atol)
    return "equal"


def k_approximation(K, gamma, k):
    d = [hh.distances(K[i, i], K[i], K, gamma) for i in range(len(K))]
    return equal(sparse.nearest_exemplars(K, gamma, k), hh.k_approximation(K, gamma, k), unless=[d])


def k_convex_hull(K, gamma, k):
    ours = sparse.truncated_hull(K, gamma, k).coef
    return equal(ours, hh.k_convex_hull(gamma, k), unless=[gamma])


def omp(K, gamma, k, max_error=0.0):
    residuals = (K @ (gamma - hh.omp(K, gamma, size)) for size in range(k))
    alignments = (np.sort(np.abs(r) / np.sqrt(K.diagonal()))[-2:] for r in residuals)
    ours = sparse.omp(K, gamma, k, max_error=max_error or None).coef
    return equal(ours, hh.omp(K, gamma, k, max_error), unless=alignments)


def omp_to_a_quality(K, gamma, k):
    return omp(K, gamma, len(K) - 1, max_error=gamma @ K @ gamma / (1 + k) ** 2)


def best_subset(K, gamma, k):
    errors = (hh.error(K, gamma, hh.least_squares(K, gamma, S)) for S in subsets(K, k))
    ours = sparse.best_subset(K, gamma, k).coef
    return equal(ours, hh.best_subset(K, gamma, k), unless=[sorted(errors)[:2]])


def subsets(K, k):
    return map(list, combinations(range(len(K)), k))


def exchange_refits_its_points(K, gamma, k):
    ours = sparse.exchange(K, gamma, k).coef
    return equal(ours, hh.least_squares(K, gamma, list(np.flatnonzero(ours))))


@pytest.mark.parametrize(
    "compare",
    [
        k_approximation,
        k_convex_hull,
        omp,
        omp_to_a_quality,
        best_subset,
        exchange_refits_its_points,
    ],
)
def test_a_sparsifier_equals_its_literal_one(compare):
    for_most_draws(lambda data: compare(*data.draw(prototypes()), data.draw(st.integers(1, 4))))


# An interior-point solver gets the optimum's value to eight digits, and so its place to four.
solved = partial(equal, atol=1e-3)


def least_error(K, gamma, share):
    budget = share * np.abs(gamma).sum()
    return solved(sparse.exact_l1(K, gamma, budget=budget).coef, hh.least_error(K, gamma, budget))


def least_norm(K, gamma, share):
    e = share * gamma @ K @ gamma
    return solved(sparse.exact_l1(K, gamma, max_error=e).coef, hh.least_norm(K, gamma, e))


def whole_hull(K, gamma, _):
    return solved(sparse.exact_hull(K, gamma).coef, hh.nearest_in_hull(K, gamma, [*range(len(K))]))


def hull_of_two_points(K, gamma, _):
    least = min(hh.error(K, gamma, hh.nearest_in_hull(K, gamma, S)) for S in subsets(K, 2))
    return equal(hh.error(K, gamma, sparse.exact_hull(K, gamma, 2).coef), least, 1e-7 * K.max())


def greedy_hull_refits_its_points(K, gamma, _):
    ours = sparse.greedy_hull(K, gamma, 3).coef
    return solved(ours, hh.nearest_in_hull(K, gamma, list(np.flatnonzero(ours))))


@pytest.mark.parametrize(
    "compare",
    [least_error, least_norm, whole_hull, hull_of_two_points, greedy_hull_refits_its_points],
)
def test_an_exact_optimum_is_that_of_the_literal_program(compare):
    shares = st.floats(0.05, 0.95)
    for_most_draws(lambda data: compare(*data.draw(prototypes()), data.draw(shares)), 0.2)


@settings(max_examples=5)
@given(run=runs())
def test_sparse_training_is_the_literal_one_without_its_smallest_weights(run):
    template = kvq.KernelRSLVQ(kernel="precomputed", convex=True, safeguards=False, start=run.gamma)
    template.set_params(prototypes_per_class=np.bincount(run.c), **run.settings)
    model = sparse.sparse_training(template, run.K, run.y, k=2)
    C = model.learning_rate * model.l1 / len(run.y) / model.rates_[0]
    gamma = hh.sparse_kernel_rslvq(
        run.K, run.y, run.gamma, run.c, model.bandwidth_, C, model.rates_, run.orders
    )
    gamma[gamma < 0.05 * gamma.max(axis=1, keepdims=True)] = 0
    assert_allclose(model.coef_, gamma / gamma.sum(axis=1, keepdims=True), atol=1e-8)


@pytest.mark.parametrize("method", ["clip", "flip"])
@given(S=grid(5, 5).map(lambda S: S + S.T + np.eye(5) / 16))
def test_a_correction_equals_its_literal_one(method, S):
    ours = kvq.SpectrumCorrection(method).fit_transform(S)
    assert_allclose(ours, getattr(hh, method)(S), atol=1e-12)
