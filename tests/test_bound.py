"""The clusters are good, and no partition gets below their bound, whatever the solver does."""

import ctypes
import itertools
import os
import signal
import sys
import time
from fractions import Fraction

import numpy as np
import pytest
import scs
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_blobs

from kvq_ref import NeuralGas, exact_clusters, kernels, quantisation_bound, relaxations
from kvq_ref.bound import squared_distances

SCALES = st.sampled_from([1e-150, 1e-9, 1.0, 1e9, 1e140])
IRIS = squareform(pdist(load_iris().data))
lies = arrays(float, 37, elements=st.floats(-3, 3)) | arrays(
    float, 37, elements=st.floats()
)  # NaN too


@st.composite
def squares(draw, least=0):
    """Draw symmetric numbers with a diagonal of 0: ties, zeros, and some that are huge."""
    n = draw(st.integers(3, 6))
    entries = st.integers(least, 9) | st.floats(least, 9) | st.just(2147483647)
    return squareform(draw(arrays(float, n * (n - 1) // 2, elements=entries, fill=st.nothing())))


def partitions(n, m):
    every = ((0, *rest) for rest in itertools.product(range(m), repeat=n - 1))
    return [np.array(labels) for labels in every if len(set(labels)) == m]


def exactly(matrix):
    return np.vectorize(Fraction)(matrix)


def error_of(D, labels):
    clusters = [labels == each for each in set(labels)]
    return sum(D[np.ix_(c, c)].sum() / (2 * int(c.sum())) for c in clusters) / len(D)


def assert_right(found, D, m):
    """Compare with all partitions, in exact arithmetic."""
    assert sorted(set(found.labels)) == list(range(m))
    noise = 1e-12 * float(max(-D.min(), 0)) + 1e-320
    assert found.error == pytest.approx(float(error_of(D, found.labels)), rel=1e-12, abs=noise)
    assert found.bound <= float(min(error_of(D, each) for each in partitions(len(D), m)))


@settings(max_examples=40)
@given(squares(), SCALES, st.integers(1, 3), st.sampled_from([0, 400]))
def test_the_bound_holds_for_any_distances(distances, scale, m, max_points):
    found = exact_clusters(scale * distances, m, max_points=max_points, tolerance=0, max_rounds=3)
    assert_right(found, exactly(scale * distances) ** 2, m)


@settings(max_examples=25)
@given(squares(least=-3), SCALES, st.integers(1, 3))
def test_and_for_squares_below_zero(D, scale, m):
    assert_right(exact_clusters(scale * D, m, squared=True), exactly(scale * D), m)


@settings(max_examples=30)
@given(squares(), st.integers(2, 3), st.sampled_from([1e-6, 1e-2, 1.0]), lies)
def test_and_whatever_the_solver_returns(D, m, size, lies):
    solve, lies = scs.solve, size * lies

    def lying(problem, *arguments, **options):
        answer = solve({key: problem[key] for key in "Abc"}, *arguments, **options)
        return answer | {v: answer[v] + np.resize(lies, len(answer[v])) for v in "xy"}

    with pytest.MonkeyPatch.context() as patch, np.errstate(all="ignore"):
        patch.setattr(scs, "solve", lying)
        found = exact_clusters(D, m, squared=True, tolerance=0, max_rounds=2)
    assert_right(found, exactly(D), m)


@settings(max_examples=25)
@given(arrays(float, (6, 6), elements=st.floats(0, 1)))
def test_a_cut_separates_the_solution_from_every_partition(Z):
    A = relaxations._cut_matrix(relaxations._violated_cuts(Z + Z.T), 6)
    assert np.all(A @ (Z + Z.T).ravel() < 0)
    same = np.array([np.equal.outer(each, each) for m in (1, 2, 3) for each in partitions(6, m)])
    assert np.all(A @ (same / same.sum(axis=2, keepdims=True)).reshape(-1, 36).T > -1e-15)


def test_iris_ends_at_its_published_optimum():
    seen = []
    found = exact_clusters(IRIS, 3, progress=seen.append)
    assert 150 * found.error == pytest.approx(78.8514, abs=1e-4)
    assert 0 < found.gap == pytest.approx(1 - found.bound / found.error)
    assert found.gap < 1e-3
    assert [each.stopped for each in seen] == [None] * found.rounds + ["tolerance"]
    assert str(found).startswith(f"round {found.rounds}: error 0.525676, bound 0.525")
    X = load_iris().data
    means = np.array([X[found.labels == each].mean(axis=0) for each in range(3)])
    nearest = ((X - means[:, None]) ** 2).sum(axis=2).argmin(axis=1)
    assert found.representatives.tolist() == nearest.tolist()


def blobs(n, m):
    labels = np.arange(n) * m // n
    X = np.random.default_rng(0).normal(size=(n, m)) + 9 * np.eye(m)[labels]
    return X, squareform(pdist(X)), labels


@pytest.mark.parametrize("huge", [999, 2147483647, 1e100, 1e300, np.finfo(float).max])
@pytest.mark.parametrize("max_points", [0, 400])
def test_huge_distances_spoil_neither_the_clusters_nor_the_error(max_points, huge):
    _, wild, thirds = blobs(60, 3)
    wild[0, 30] = wild[30, 0] = huge
    _, islands, quarters = blobs(60, 4)
    islands[:30, 30:] = islands[30:, :30] = huge
    for distances, labels in (wild, thirds), (islands, quarters):
        found = exact_clusters(distances, labels.max() + 1, max_points=max_points)
        assert found.labels.tolist() == labels.tolist()
        within = np.where(np.equal.outer(labels, labels), distances, 0)
        assert found.error == pytest.approx(error_of(within**2, labels), rel=1e-12)
        assert found.gap < 1e-3 or not max_points


def test_a_huge_distance_within_a_blob_splits_that_pair_and_is_proven_to():
    _, distances, _ = blobs(60, 3)
    distances[0, 1] = distances[1, 0] = 2147483647
    found = exact_clusters(distances, 3)
    assert sorted(np.bincount(found.labels)) == [19, 20, 21]
    assert found.gap < 1e-3


def test_distances_that_no_vectors_have_are_taken_as_they_are():
    distances = 1 - np.corrcoef(blobs(40, 4)[0])
    found = exact_clusters(distances, 3)
    assert found.error == pytest.approx(error_of(distances**2, found.labels))
    assert found.gap < 1e-3


def test_equal_points_leave_no_cluster_empty():
    found = exact_clusters(squareform(pdist([[0], [0], [0], [1], [1]])), 4)
    assert (len(set(found.labels)), found.error, found.bound, found.gap) == (4, 0, 0, 0)


def test_above_the_limit_the_clusters_are_good_and_the_bound_is_called_weak():
    X = np.random.default_rng(0).normal(size=(120, 30))
    found = exact_clusters(squareform(pdist(X)), 5, max_points=119)
    assert (found.stopped, found.rounds) == ("max_points", 0)
    assert found.error <= KMeans(5, n_init=10, random_state=0).fit(X).inertia_ / 120
    assert found.bound >= 0.999 * np.linalg.eigvalsh(np.cov(X.T, bias=True))[:-4].sum()


def test_it_says_why_it_stopped():
    assert exact_clusters(IRIS[::5, ::5], 4, max_rounds=1).stopped == "max_rounds"
    assert exact_clusters(IRIS[::9, ::9], 4, tolerance=0).stopped == "stalled"


def test_a_failed_solver_is_a_fact_and_ctrl_c_is_not(monkeypatch):
    solve, report = scs.solve, {"status_val": scs.FAILED, "status": "failure"}

    def failing(*arguments, **options):
        answer = solve(*arguments, **options)
        return answer | {"info": answer["info"] | report}

    monkeypatch.setattr(scs, "solve", failing)
    assert exact_clusters(IRIS[::9, ::9], 4).stopped == "solver"
    report = {"status_val": scs.SIGINT, "status": "interrupted"}
    with pytest.raises(KeyboardInterrupt):
        exact_clusters(IRIS[::9, ::9], 4)


@pytest.mark.skipif(sys.platform == "win32", reason="A process cannot send itself Ctrl-C there.")
def test_ctrl_c_is_not_lost_while_the_solver_sets_up(monkeypatch):
    solve = scs.solve

    def interrupted(*arguments, **options):
        ctypes.CDLL(None).signal(signal.SIGINT, ctypes.c_void_p(1))  # SIG_IGN, as if in SCS
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.5)  # The signal arrives before the real SCS starts.
        return solve(*arguments, **options)

    monkeypatch.setattr(scs, "solve", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        exact_clusters(IRIS[::9, ::9], 4, max_rounds=1)
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(
    ("distances", "m", "message"),
    [
        ([[0, 1], [2, 0]], 1, "not symmetric"),
        ([[1, 0.5], [0.5, 1]], 1, "diagonal.*squared_distances"),
        ([[0, -1], [-1, 0]], 1, r"row 1, column 2 \(counted from 1\) holds -1"),
        (squareform([-1, 5, 2147483647]), 1, r"row 1, column 2 \(counted from 1\) holds -1"),
        ([[0, np.inf], [np.inf, 0]], 1, "infinity"),
        ([[0, 1e200], [1e200, 0]], 1, "overflows"),
        ([1, 2, 3], 1, "squareform"),
        ([[0, 1], [1, 0]], 3, "only 2 points"),
    ],
)
def test_bad_distances_are_named(distances, m, message):
    with pytest.raises(ValueError, match=message):
        exact_clusters(distances, m)


@settings(max_examples=25)
@given(arrays(float, (5, 2), elements=st.floats(-5, 5)), SCALES, st.integers(1, 6))
def test_the_quantisation_bound_is_close_below_the_best_partition(X, scale, m):
    K = exactly(gram := scale * kernels.Gaussian(2.0)(X))
    D = np.add.outer(K.diagonal(), K.diagonal()) - K - K.T
    best = max(float(min(error_of(D, each) for each in partitions(5, min(m, 5)))), 0)
    assert 0.9 * best - 1e-12 * scale <= quantisation_bound(gram, m) <= best


def test_it_holds_for_prototypes_in_the_data_space():
    X, kernel = make_blobs(40, centers=4, random_state=0)[0], kernels.Gaussian(1.5)
    gas = NeuralGas(kernel=kernel, n_prototypes=4, solver="batch", random_state=0).fit(X)
    assert 0 < quantisation_bound(kernel(X), 4) < gas.quantisation_error(X)


def test_similarities_give_the_distances_of_their_vectors():
    X = load_iris().data
    np.testing.assert_allclose(squared_distances(X @ X.T), IRIS**2, atol=1e-12)


@pytest.mark.parametrize(
    ("gram", "m", "message"),
    [
        ([[1, 2], [2, 1]], 1, "SpectrumCorrection"),
        ([[1, 0], [0, np.nan]], 1, "NaN"),
        (np.eye(2), 0, "n_prototypes"),
    ],
)
def test_a_bad_gram_matrix_is_named(gram, m, message):
    with pytest.raises(ValueError, match=message):
        quantisation_bound(gram, m)


def test_conjugate_gradients_close_the_gap_too(monkeypatch):
    distances = squareform(pdist(np.random.default_rng(0).normal(size=(40, 2))))
    direct = exact_clusters(distances, 4)
    monkeypatch.setattr("kvq_ref.relaxations._MANY_CUTS", 0)
    found = exact_clusters(distances, 4)
    assert (found.stopped, found.rounds > 1) == ("tolerance", True)
    assert found.bound <= direct.error <= found.bound * 1.001
