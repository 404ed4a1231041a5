"""A fit is good, or says that it is not. Any other warning is an error here."""

import warnings
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_cases import grid_points
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import LinAlgWarning
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import recall_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

import kvq_ref as kvq
from kvq_ref import kernels, sparse

pytestmark = pytest.mark.filterwarnings("error")

DATA_SPACE = [kvq.GLVQ, kvq.RSLVQ, kvq.SOM, kvq.NeuralGas]
FEATURE_SPACE = [kvq.KernelGLVQ, kvq.KernelRSLVQ, kvq.KernelSOM, kvq.KernelNeuralGas]
CLASSIFIERS = [*DATA_SPACE[:2], *FEATURE_SPACE[:2]]

IRIS, SPECIES = load_iris(return_X_y=True)
X, y = make_blobs(60, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)


def small(model, **options):
    size = {"shape": (2, 3)} if "SOM" in model.__name__ else {}
    return model(**{"random_state": 0, **size, **options})


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "chebyshev"])
def test_distances_are_not_taken_for_similarities(metric):
    D = cdist(IRIS, IRIS, metric).astype(np.float32)
    models = [small(model, kernel="precomputed", convex=True) for model in FEATURE_SPACE]
    for model in models:
        with pytest.raises(ValueError, match="DistanceConversion"):
            model.fit(D, SPECIES)
    for method in sparse.omp, sparse.truncated_hull, sparse.nearest_exemplars:
        with pytest.raises(ValueError, match="DistanceConversion"):
            method(D, np.full(150, 1 / 150), 3)
    for function in kvq.SpectrumCorrection().fit, kvq.correction.spectrum:
        with pytest.warns(UserWarning, match="DistanceConversion"):
            function(D)
    cured = make_pipeline(kvq.DistanceConversion(), kvq.SpectrumCorrection(), models[1])
    assert cured.fit(D, SPECIES).score(D, SPECIES) > 0.9


def test_similarities_without_a_diagonal_are_not_taken_for_distances():
    graph = kneighbors_graph(IRIS, 10).toarray()
    for S in graph + graph.T, kernels.Gaussian(1.0)(IRIS) - np.eye(150):
        model = small(kvq.KernelRSLVQ, kernel="precomputed", epochs=3)
        assert (
            make_pipeline(kvq.SpectrumCorrection(), model).fit(S, SPECIES).score(S, SPECIES) > 0.9
        )


@pytest.mark.parametrize("model", DATA_SPACE + FEATURE_SPACE)
@pytest.mark.parametrize("offset", [1e4, 1e8])
def test_an_offset_changes_no_distance(model, offset):
    points = IRIS + np.random.default_rng(0).normal(size=IRIS.shape) / 100  # without ties
    near, far = (
        small(model, kernel=kernels.Linear(), epochs=3).fit(Z, SPECIES).transform(Z)
        for Z in (points, points + offset)
    )
    assert_allclose(far, near, atol=1e-4)


@pytest.mark.parametrize("model", FEATURE_SPACE)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_matrix_that_rounding_has_swamped_says_so(model):
    with pytest.warns(LinAlgWarning, match="Centre the data"):
        small(model, kernel="precomputed", convex=True, epochs=1).fit(
            kernels.Linear()(IRIS + 1e8), SPECIES
        )


@pytest.mark.parametrize(
    ("model", "options"),
    [
        *((model, {}) for model in CLASSIFIERS),
        (kvq.RSLVQ, {"solver": "lbfgs"}),
        (kvq.RSLVQ, {"metric": "matrix", "prototypes_per_class": 2}),
    ],
)
@pytest.mark.parametrize("far", [20, 30, 50, 100, 1e4, 1e8])
@pytest.mark.parametrize("direction", [[1, 1], [1, 0], [-1, -1]])
def test_an_outlier_does_no_harm_at_any_distance(model, options, far, direction):
    points, labels = np.vstack([X, far * np.array(direction)]), np.r_[y, 0]
    fitted = small(model, kernel=kernels.Linear(), **options).fit(points, labels)
    assert fitted.score(X, y) >= 0.95


@pytest.mark.parametrize("model", [kvq.GLVQ, kvq.KernelGLVQ])
def test_a_rate_is_reported_just_when_it_does_harm(model):
    outcomes = set()
    for rate, seed in product([0.05, 0.5, 2, 5], range(3)):
        points, labels = make_blobs(60, random_state=seed)
        with warnings.catch_warnings(record=True, action="always") as caught:
            fitted = small(model, learning_rate=rate).fit(points, labels)
        start = small(model, learning_rate=1e-9, epochs=1).fit(points, labels)
        loss = start.score(points, labels) - fitted.score(points, labels)
        outcomes.add((loss > 0.13, any("made the model worse" in str(w.message) for w in caught)))
    assert outcomes == {(False, False), (True, True)}


@pytest.mark.parametrize("model", [kvq.NeuralGas, kvq.KernelNeuralGas])
def test_a_quantiser_that_overshoots_says_so(model):
    with pytest.warns(ConvergenceWarning) as caught:
        small(model, learning_rate=1.9, rate_decay=1).fit(make_blobs(60, random_state=0)[0])
    assert "made the model worse" in str(caught[0].message)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("model", [kvq.NeuralGas, kvq.KernelNeuralGas])
@pytest.mark.parametrize("solver", ["sgd", "batch"])
@pytest.mark.parametrize("counts", [[80, 10, 10], [90, 5, 5, 5, 5]])
@pytest.mark.parametrize("seed", range(3))
def test_a_heavy_cluster_holds_no_idle_prototype(model, solver, counts, seed):
    points = np.repeat([0.0, 10, 11, 12, 30][: len(counts)], counts)[:, None]
    gas = model(n_prototypes=len(counts), solver=solver, random_state=seed).fit(points)
    assert len(set(gas.labels_)) == len(counts)
    assert gas.quantisation_error(points) < 1e-12
    assert len(gas.cost_history_) == gas.epochs


def test_a_given_start_is_followed_and_an_idle_prototype_named():
    points = np.repeat([[0.0], [10.0], [11.0]], [80, 10, 10], axis=0)
    with pytest.warns(ConvergenceWarning, match=r"prototypes \[\d\] are nearest to no"):
        kvq.NeuralGas(n_prototypes=3, start=[[0], [0], [10]], random_state=0).fit(points)


@pytest.mark.parametrize("load", [load_breast_cancer, load_digits])
def test_gaussian_glvq_keeps_up_with_the_linear_one(load):
    points, labels = load(return_X_y=True)
    linear, gaussian = (
        cross_val_score(small(kvq.GLVQ, kernel=kernel), scale(points[:900]), labels[:900], cv=3)
        for kernel in (kernels.Linear(), kernels.Gaussian())
    )
    assert gaussian.mean() > linear.mean() - 0.01


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_balanced_weights_find_a_rare_class(model):
    points, benign = load_breast_cancer(return_X_y=True)
    train, test, known, truth = train_test_split(scale(points), benign, random_state=0)
    kept = known.astype(bool) | (np.cumsum(known == 0) <= 20)
    plain, balanced = (
        recall_score(truth, fitted.fit(train[kept], known[kept]).predict(test), pos_label=0)
        for fitted in (small(model), small(model, class_weight="balanced"))
    )
    assert balanced > plain
    assert balanced >= 0.7 or model is kvq.KernelRSLVQ  # it separates the training points anyway


@given(W=grid_points(6), order=st.permutations(range(6)), data=st.data())
def test_no_figure_depends_on_how_the_units_are_numbered(W, order, data):
    points = data.draw(grid_points(5).map(lambda Z: np.resize(Z, (5, W.shape[1]))))
    edges, figures = kvq.lattices.rectangular(2, 3).neighbours, []
    for units in np.arange(6), np.array(order):
        som = kvq.SOM(lattice=edges[np.ix_(units, units)], solver="batch", epochs=1).fit(points)
        som.prototypes_ = W[units]
        heights = som.u_matrix()[units.argsort()]
        figures.append([som.topographic_error(points), som.quantisation_error(points), *heights])
    assert_allclose(*figures)


@pytest.mark.parametrize("model", [kvq.SOM, kvq.KernelSOM])
def test_a_collapsed_map_is_as_torn_as_chance_makes_it(model):
    som = small(model, epochs=1).fit(X)
    rows = som.prototypes_ if model is kvq.SOM else som.coef_
    rows[:] = rows[0]
    assert som.topographic_error(X) == pytest.approx(1 - 7 / 15)  # 7 edges among 15 pairs
    assert_array_equal(som.u_matrix().round(6), 0)
