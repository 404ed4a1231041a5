"""No code book gets below `quantisation_bound`, whatever the solver does."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import load_iris, make_blobs

from kvq_ref import NeuralGas, convex, kernels, quantisation_bound
from kvq_ref.literal import peng_wei

sizes = st.tuples(st.integers(2, 7), st.integers(1, 3))
points = arrays(float, sizes, elements=st.integers(-500, 500).map(lambda each: each / 100))
grams = st.builds(
    lambda X, kernel: kernel(X), points, st.sampled_from([kernels.Linear(), kernels.Gaussian(2.0)])
)


def error_of(gram, clusters):
    """Return the error of a partition, with a prototype at each cluster's mean."""
    D = np.add.outer(gram.diagonal(), gram.diagonal()) - 2 * gram
    same = np.equal.outer(clusters, clusters)
    return np.sum(D * same / same.sum(axis=1)) / (2 * len(gram))


def optimum(gram, m):
    partitions = itertools.product(range(m), repeat=len(gram) - 1)
    return min(error_of(gram, (0, *each)) for each in partitions)


@given(grams, st.integers(1, 3))
def test_it_never_exceeds_the_best_partition(gram, m):
    assert 0 <= quantisation_bound(gram, m) <= max(optimum(gram, m), 0)


@pytest.mark.filterwarnings("ignore:This is the weak spectral bound")
@given(grams, st.integers(2, 3), st.data())
def test_that_holds_whatever_the_solver_returns(gram, m, data):
    answer = data.draw(arrays(float, gram.shape, elements=st.floats(-3, 3) | st.floats()))
    with pytest.MonkeyPatch.context() as patch, np.errstate(over="ignore"):
        patch.setattr(convex.Program, "rough_dual", lambda *_: answer)
        assert 0 <= quantisation_bound(gram, m) <= max(optimum(gram, m), 0)


@settings(max_examples=15)
@given(arrays(float, (12, 2), elements=st.floats(-1, 1), unique=True), st.sampled_from([10, 1000]))
def test_it_is_tight_for_well_separated_clusters(offsets, distance):
    clusters = np.arange(12) % 3
    X = offsets + distance * np.array([[0, 0], [1, 0], [0, 1]])[clusters]
    expected = error_of(X @ X.T, clusters)
    assert quantisation_bound(X @ X.T, 3) == pytest.approx(expected, rel=2e-3, abs=1e-6)


@settings(max_examples=15)
@given(grams, st.sampled_from([1e-150, 1e-9, 1e9, 1e150]))
def test_it_scales_with_the_matrix(gram, scale):
    expected = quantisation_bound(gram, 2)
    assert quantisation_bound(scale * gram, 2) / scale == pytest.approx(expected, 1e-3, abs=1e-9)


@settings(max_examples=15)
@given(grams, st.integers(1, 2))
def test_it_equals_the_literal_relaxation(gram, m):
    expected = peng_wei.quantisation_bound(gram, m)
    assert quantisation_bound(gram, m) == pytest.approx(expected, rel=2e-3, abs=1e-4)


def test_iris_lies_between_the_published_bound_and_the_best_known_partition():
    X = load_iris().data
    assert 75.5 <= 150 * quantisation_bound(X @ X.T, 3) <= 78.85


def test_it_holds_for_prototypes_in_the_data_space():
    X, kernel = make_blobs(40, centers=4, random_state=0)[0], kernels.Gaussian(1.5)
    gas = NeuralGas(kernel=kernel, n_prototypes=4, solver="batch", random_state=0).fit(X)
    assert 0 < quantisation_bound(kernel(X), 4) < gas.quantisation_error(X)


def test_above_the_limit_it_is_the_variance_beyond_the_main_axes_and_says_so():
    X = np.random.default_rng(0).normal(size=(30, 5))
    with pytest.warns(UserWarning, match="spectral bound, since max_points is 29"):
        bound = quantisation_bound(X @ X.T, 3, max_points=29)
    assert bound == pytest.approx(np.linalg.eigvalsh(np.cov(X.T, bias=True))[:-2].sum())
    assert bound < quantisation_bound(X @ X.T, 3)


@pytest.mark.parametrize(
    ("gram", "m", "message"),
    [
        ([[1, 2], [2, 1]], 1, "SpectrumCorrection"),
        ([[1, 0], [0, np.nan]], 1, "NaN"),
        (np.eye(2), 0, "n_prototypes"),
    ],
)
def test_bad_input_is_named(gram, m, message):
    with pytest.raises(ValueError, match=message):
        quantisation_bound(gram, m)
