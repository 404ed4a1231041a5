import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import kvq_ref as kvq
from kvq_ref import sparsify
from kvq_ref.kernels import Linear

X, y = make_blobs(30, n_features=5, random_state=0)
COMBINING = ["truncated_hull", "omp", "greedy_hull", "exact_l1", "exact_hull", "best_subset"]


@pytest.fixture(
    scope="module",
    params=[
        kvq.KernelGLVQ(),
        kvq.KernelRSLVQ(),
        kvq.KernelSOM(shape=(2, 2)),
        kvq.KernelNeuralGas(n_prototypes=3),
    ],
    ids=repr,
)
def dense(request):
    return request.param.set_params(kernel=Linear(), epochs=3, random_state=0).fit(X, y)


@pytest.mark.parametrize("method", COMBINING)
def test_a_sparse_model_measures_by_its_new_prototypes(dense, method):
    before = pickle.dumps(dense)
    model = sparsify(dense, method, k=np.int64(2))
    assert pickle.dumps(dense) == before
    assert type(model) is type(dense)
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
    model.set_params(epochs=1).fit(X[:10], y[:10])
    assert not hasattr(model, "approximations_")
    assert_array_equal(dense.transform(X), before)


def test_a_pipeline_stays_a_pipeline():
    similarities = -np.abs(X[:, None] - X).max(axis=-1)
    model = kvq.KernelRSLVQ(kernel="precomputed", random_state=0)
    pipeline = make_pipeline(kvq.SpectrumCorrection("flip"), model).fit(similarities, y)
    sparse = sparsify(pipeline, "exact_l1", k=3, refit=True)
    assert np.count_nonzero(sparse[-1].coef_) <= 9 < np.count_nonzero(pipeline[-1].coef_)
    assert sparse.score(similarities, y) == 1


def test_bad_input(dense):
    for arguments, message in [
        ({"method": "lasso", "k": 1}, "'omp'"),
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
