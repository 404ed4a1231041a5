import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import lars_path
from sklearn.pipeline import make_pipeline

import kvq_ref as kvq
from kvq_ref import _gram, convex, sparsify
from kvq_ref.kernels import Linear
from kvq_ref.sparse import METHODS, omp

X, y = make_blobs(30, n_features=5, random_state=0)
COMBINING = [name for name in METHODS if name not in ("nearest_exemplars", "whole_hull")]


def pull_nearest_own(distances, own):
    nearest = np.where(own, distances, np.inf).argmin()
    return distances[nearest], 1.0 * (np.arange(len(own)) == nearest)


@pytest.fixture(
    scope="module",
    params=[
        kvq.KernelGLVQ(),
        kvq.KernelRSLVQ(),
        kvq.KernelLVQ(rule=pull_nearest_own),
        kvq.KernelSOM(shape=(2, 2)),
        kvq.KernelNeuralGas(n_prototypes=3),
    ],
    ids=lambda model: type(model).__name__,
)
def dense(request):
    return request.param.set_params(kernel=Linear(), epochs=3, random_state=0).fit(X, y)


@pytest.mark.parametrize("method", COMBINING)
def test_a_sparse_model_measures_by_its_new_prototypes(dense, method):
    before = pickle.dumps(dense)
    model = sparsify(dense, method, k=np.int64(2))
    assert pickle.dumps(dense) == before
    assert type(model.model_) is type(dense)
    assert np.count_nonzero(model.coef_, axis=1).max() <= 2
    distances = Linear().squared_distance(X + 1, model.coef_ @ X)
    assert_allclose(model.transform(X + 1), distances, atol=1e-9)
    labels = getattr(model, "prototype_labels_", np.arange(4))
    assert_array_equal(model.predict(X + 1), labels[distances.argmin(axis=1)])
    moves = (((model.coef_ - dense.coef_) @ X) ** 2).sum(axis=1)
    assert_allclose([row.error for row in model.approximations_], moves, atol=1e-9)


@pytest.mark.parametrize("k", [1, 3, 99])
def test_exemplars_become_prototypes_with_their_parents_label(dense, k):
    model = sparsify(dense, "nearest_exemplars", k=k)
    nearest = dense.transform(X).argsort(axis=0)[:k].T
    assert_array_equal(model.coef_, np.eye(30)[nearest.ravel()])
    if hasattr(dense, "classes_"):
        assert_array_equal(model.prototype_labels_, dense.prototype_labels_.repeat(min(k, 30)))
    else:
        assert_allclose(
            model.transform(X), Linear().squared_distance(X, X)[:, nearest].min(axis=2), atol=1e-9
        )
    if hasattr(dense, "labels_"):
        assert_array_equal(model.labels_, model.predict(X))
    if hasattr(dense, "lattice_"):
        assert model.u_matrix().shape == (2, 2)


def test_the_two_models_are_independent(dense):
    before = dense.transform(X)
    model = sparsify(dense, "omp", max_error=1.0)
    model.coef_[0] *= 2
    model.dense_.coef_[0] *= 2
    model.set_params(estimator__epochs=1).fit(X[:10], y[:10])
    assert dense.epochs == 3
    assert_array_equal(dense.transform(X), before)


def test_a_pipeline_stays_a_pipeline():
    similarities = -np.abs(X[:, None] - X).max(axis=-1)
    model = kvq.KernelRSLVQ(kernel="precomputed", random_state=0)
    pipeline = make_pipeline(kvq.SpectrumCorrection("flip"), model).fit(similarities, y)
    sparse = sparsify(pipeline, "exact_l1", k=3, refit=True)
    assert np.count_nonzero(sparse[-1].coef_) <= 9 < np.count_nonzero(pipeline[-1].coef_)
    assert sparse.score(similarities, y) == 1


def test_approximations_do_not_outlive_the_coefficients(dense):
    model = sparsify(dense, "omp", k=2)
    assert_array_equal(
        [row.coef for row in pickle.loads(pickle.dumps(model)).approximations_], model.coef_
    )
    model.coef_[0] *= 2
    assert not hasattr(model, "approximations_")
    assert not hasattr(dense, "approximations_")


@pytest.mark.parametrize("form", ["approximation", "weights"])
def test_a_function_gets_the_options_and_may_return_plain_weights(dense, form):
    def own(gram, gamma, k, spare=0):
        result = omp(gram, gamma, k + spare)
        return result if form == "approximation" else result.coef.tolist()

    model, expected = sparsify(dense, own, k=1, spare=1), sparsify(dense, "omp", k=2)
    assert_array_equal(pickle.loads(pickle.dumps(model.model_)).coef_, expected.coef_)
    assert model.approximations_[0].error == pytest.approx(expected.approximations_[0].error)


def test_a_function_may_return_several_rows(dense):
    def own(gram, gamma, k):
        return np.eye(len(gram))[kvq.sparse.nearest_exemplars(gram, gamma, k)]

    model, expected = sparsify(dense, own, 2), sparsify(dense, "nearest_exemplars", 2)
    assert_array_equal(model.coef_, expected.coef_)
    assert_array_equal(model.predict(X), expected.predict(X))


def test_a_function_may_return_an_unsolved_program(dense):
    stated = sparsify(dense, convex.least_error, budget=0.3)
    assert_allclose(stated.coef_, sparsify(dense, "exact_l1", budget=0.3).coef_, atol=1e-6)


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e6])
def test_a_researcher_keeps_each_prototype_to_its_own_class(scale):
    X, y = make_blobs(30, n_features=40, cluster_std=30, random_state=0)
    names = np.array(["b", "c", "a"])[y]
    dense = kvq.KernelGLVQ(kernel=Linear(), random_state=0).fit(scale * X, names)

    def own_class(gram, gamma, label):
        program = convex.least_error(gram, gamma, budget=0.5)
        return program.solve(program.variable[names != label] == 0)

    foreign = names != dense.prototype_labels_[:, None]
    assert sparsify(dense, "exact_l1", budget=0.5).coef_[foreign].any()
    model = sparsify(dense, own_class)
    assert not model.coef_[foreign].any()
    for coef, gamma, own in zip(model.coef_, dense.coef_, ~foreign, strict=True):
        corners = lars_path(X[own].T, gamma @ X, method="lasso")[2]
        expected = [np.interp(0.5, np.abs(corners).sum(axis=0), row) for row in corners]
        assert_allclose(coef[own], expected, atol=1e-6)
        assert_array_equal(coef[own] != 0, np.abs(expected) > 1e-12)


@pytest.mark.parametrize(
    "method", ["omp", "exchange_hull", lambda *given, k: omp(*given, k), "own"]
)
def test_the_matrix_is_checked_once(dense, monkeypatch, method):
    calls, fresh = [], pickle.loads(pickle.dumps(dense))
    for name in "check_gram", "_rounding", "require_kernel":
        work = getattr(_gram, name)
        monkeypatch.setattr(_gram, name, lambda *a, work=work: calls.append(work) or work(*a))
    for k in 1, 2:
        sparsify(fresh, convex.nearest_in_hull) if method == "own" else sparsify(fresh, method, k)
    assert len(calls) == (method != "own")  # A program checks only the block of its atoms.


def test_bad_input(dense):
    for arguments, message in [
        ({"method": "lasso", "k": 1}, "'omp'"),
        ({"method": lambda gram, gamma: gamma[:3]}, "result must hold one coefficient for each"),
        ({"method": lambda gram, gamma: gamma * np.nan}, "result holds NaN"),
        ({"method": lambda gram, gamma: gamma, "k": 1}, "gram, gamma: .*'k'"),
        ({"method": "omp", "k": 0}, "at least 1"),
        ({"method": "best_subset"}, "missing .*'k'"),
        ({"method": "omp", "budget": 1}, "k, max_error"),
        ({"method": "best_subset", "k": 3, "max_subsets": 10}, "max_subsets"),
    ]:
        with pytest.raises(ValueError, match=message):
            sparsify(dense, **arguments)
    with pytest.raises(NotFittedError):
        sparsify(type(dense)(), "omp", k=1)
    with pytest.raises(ValueError, match="feature-space"):
        sparsify(kvq.GLVQ(), "omp", k=1)


def test_a_function_may_write_into_gamma_and_is_told_the_name_of_its_limit():
    def largest(gram, gamma, k):
        gamma[np.argsort(-abs(gamma))[k:]] = 0
        return gamma

    model = kvq.KernelRSLVQ(epochs=1, random_state=0).fit(X, y)
    assert np.count_nonzero(sparsify(model, largest, 2).coef_, axis=1).tolist() == [2, 2, 2]
    assert np.count_nonzero(model.coef_) > 6
    with pytest.raises(ValueError, match="Call the number of points k"):
        sparsify(model, lambda gram, gamma, n: largest(gram, gamma, n), 2)
