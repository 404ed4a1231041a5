"""Whatever takes a model takes a pipeline that ends in one."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import kvq_ref as kvq
from kvq_ref import plotting, sparse

X, y = make_blobs(40, random_state=0)
X = X * [100, 1] + 50
MODELS = [
    kvq.GLVQ(metric="relevance"),
    kvq.RSLVQ(),
    kvq.SOM(shape=(2, 2)),
    kvq.NeuralGas(n_prototypes=3),
    kvq.KernelGLVQ(),
    kvq.KernelRSLVQ(),
    kvq.KernelSOM(shape=(2, 2)),
    kvq.KernelNeuralGas(n_prototypes=3),
]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def nested(model):
    model.set_params(epochs=2, random_state=0)
    return make_pipeline("passthrough", StandardScaler(), make_pipeline(model))


@pytest.mark.parametrize("model", MODELS)
def test_regions_show_prototypes_in_the_units_of_the_data(model):
    pipeline = nested(model).fit(X, y)
    if hasattr(model, "coef_"):
        pipeline = kvq.sparsify(pipeline, "greedy_hull", k=1)
        expected = X[pipeline[-1][-1].coef_.argmax(axis=1)]
    else:
        expected = model.prototypes_ * X.std(axis=0) + X.mean(axis=0)
    large = [c for c in plotting.decision_regions(pipeline, X).collections if c.get_sizes() > 100]
    assert_allclose(np.vstack([dots.get_offsets() for dots in large]), expected)
    assert_array_equal(plotting.cost_curve(pipeline).lines[0].get_ydata(), model.cost_history_)


@pytest.mark.parametrize("model", MODELS[2::4])
def test_the_plots_of_a_map(model):
    pipeline = nested(model).fit(X)
    cells = plotting.u_matrix(pipeline).collections[0]
    assert_array_equal(cells.get_array(), model.u_matrix().ravel())
    hits = plotting.hit_map(pipeline, X).collections[0].get_array()
    assert_array_equal(hits, np.bincount(model.labels_, minlength=4))
    if isinstance(model, kvq.SOM):
        assert_allclose(plotting.map_over_data(pipeline, X).collections[0].get_offsets(), scale(X))


def test_relevances_keep_the_names_of_the_columns():
    pipeline = nested(MODELS[0]).fit(pd.DataFrame(X, columns=["a", "b"]), y)
    assert [text.get_text() for text in plotting.relevances(pipeline).get_yticklabels()] == [*"ab"]


@pytest.mark.parametrize("model", MODELS[4:])
def test_sparse_training_and_the_certificate(model):
    pipeline = nested(model)
    trained = sparse.sparse_training(pipeline, X, y, k=5, max_fits=2)
    bare = sparse.sparse_training(model, scale(X), y, k=5, max_fits=2)
    assert_allclose(trained.transform(X), bare.transform(scale(X)), atol=1e-9)
    small = kvq.sparsify(pipeline.fit(X, y), "omp", k=4)
    certified = sparse.certify(model, small[-1][-1], scale(X))
    assert certified.any()
    assert_array_equal(sparse.certify(pipeline, small, X), certified)
