"""A fit is good, or raises. Any warning is an error here."""

import tracemalloc
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_cases import grid_points
from minisom import MiniSom
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine, make_blobs
from sklearn.metrics import recall_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

import kvq_ref as kvq
from kvq_ref import kernels, sparse
from kvq_ref.training import DivergenceError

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
        with pytest.raises(ValueError, match="DistanceConversion"):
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
def test_a_matrix_that_rounding_has_swamped_is_refused(model):
    with pytest.raises(ValueError, match="Centre the data"):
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
def test_a_rate_is_refused_just_when_it_does_harm(model):
    outcomes = set()
    for rate, seed in product([0.05, 0.5, 2, 5, 20], range(3)):
        points, labels = make_blobs(90, random_state=seed)
        scores = []
        first = small(model, learning_rate=1e-9, epochs=1).fit(points, labels).score(points, labels)
        fitted = small(model, learning_rate=rate, rate_decay=1)
        try:
            scores.append(fitted.fit(points, labels).score(points, labels))
        except DivergenceError as error:
            outcomes.add(str(error)[:29])
            assert not hasattr(fitted, "classes_")
        assert all(score > first - 0.15 for score in scores)
        assert scores or rate > 0.05
    assert "Training made the model worse" in outcomes


@pytest.mark.parametrize("model", [kvq.NeuralGas, kvq.KernelNeuralGas])
def test_a_quantiser_that_overshoots_is_refused(model):
    gas = small(model, learning_rate=1.9, rate_decay=1, safeguards=False)
    with pytest.raises(DivergenceError, match=r"made the model worse.*Lower learning_rate"):
        gas.fit(make_blobs(60, random_state=0)[0])


@pytest.mark.parametrize("model", CLASSIFIERS)
@pytest.mark.parametrize(("n", "features"), [(12, 1), (12, 50), (150, 2), (150, 100)])
@pytest.mark.parametrize("rare", [0.15, 0.3, 0.5])
def test_labels_that_are_noise_are_no_failure(model, n, features, rare):
    points, labels = np.random.default_rng(0).normal(size=(n, features)), np.arange(n) < rare * n
    assert small(model, batch_size=16).fit(points, labels).classes_.tolist() == [False, True]


@pytest.mark.parametrize(
    "model",
    [
        *map(small, CLASSIFIERS),
        small(kvq.GLVQ, metric="matrix"),
        small(kvq.KernelGLVQ, kernel="linear"),
    ],
)
@pytest.mark.parametrize(
    "centres", [[0, 4, 100, 104], [0, 4, 1e4, 1e4 + 4], range(0, 40, 4), [0, 4, 100, 200, 300]]
)
def test_near_classes_set_the_scale(model, centres):
    labels = np.arange(200) % len(centres)
    points = np.random.default_rng(0).normal(size=(200, 2)) + np.c_[centres][labels] * [1, 0]
    best = np.abs(points[:, :1] - centres).argmin(axis=1)
    assert model.fit(points, labels).score(points, labels) >= np.mean(best == labels) - 0.02


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_the_names_of_the_classes_change_nothing(model):
    names, model = np.array(["c", "a", "b"]), small(model, prototypes_per_class=2, epochs=2)
    numbered, named = (
        model.fit(IRIS, labels).transform(IRIS) for labels in (SPECIES, names[SPECIES])
    )
    assert_allclose(np.sort(numbered), np.sort(named))


def spectra(n, seed):
    """A large common baseline, and a small peak by which the best rule errs 2.3%."""
    normal = np.random.default_rng(seed).standard_normal
    t, y = np.linspace(0, 1, 80), np.arange(n) % 2
    peak = 0.02 * (y + 0.25 * normal(n))[:, None] * np.exp(-(((t - 0.4) / 0.08) ** 2))
    return normal((n, 1)) + 0.3 * normal((n, 1)) * t + peak + 0.001 * normal((n, 80)), y


@pytest.mark.parametrize("model", DATA_SPACE[:2])
@pytest.mark.parametrize(
    "options", [{}, {"kernel": kernels.Gaussian()}, {"rank": 2}, {"solver": "lbfgs"}]
)
def test_a_learned_matrix_finds_the_peak_of_spectra(model, options):
    fitted = small(model, metric="matrix", **options).fit(*spectra(150, seed=0))
    points, labels = spectra(1000, seed=1)
    assert fitted.score(points, labels) >= 0.94
    assert np.trace(fitted.relevance_matrix_) == pytest.approx(1)
    u = points[0] - fitted.prototypes_
    if "kernel" not in options:
        assert_allclose(fitted.transform(points[:1])[0], np.vecdot(u @ fitted.relevance_matrix_, u))


@pytest.mark.parametrize("neighbourhood", ["exponential", "gaussian"])
@pytest.mark.parametrize("solver", ["sgd", "batch"])
def test_a_small_map_fits_about_as_closely_as_minisoms(neighbourhood, solver):
    points, peer = scale(load_wine().data), MiniSom(6, 6, 13, sigma=1.5, random_seed=0)
    peer.random_weights_init(points)
    peer.train(points, 20 * len(points), random_order=True)
    error = cdist(points, peer.get_weights().reshape(36, 13), "sqeuclidean").min(axis=1).mean()
    som = small(kvq.SOM, shape=(6, 6), neighbourhood=neighbourhood, solver=solver).fit(points)
    assert som.quantisation_error(points) < 1.15 * error


@pytest.mark.parametrize("model", [kvq.SOM, kvq.KernelSOM])
@pytest.mark.parametrize("options", [{}, {"solver": "batch", "neighbourhood": "gaussian"}])
@pytest.mark.parametrize(
    "centres",
    [
        [[0, 0], [10, 0], [100, 0], [110, 0]],
        [[0, 0, 0], [9, 0, 0], [0, 0, 1e4], [0, 9, 1e4]],
        np.random.default_rng(1).uniform(-5, 5, size=(7, 200)),
    ],
    ids=["a row", "islands", "tissues"],
)
def test_separate_clusters_share_no_unit(model, options, centres):
    points, clusters = make_blobs(105, centers=centres, random_state=1)
    units = small(model, kernel=kernels.Linear(), shape=(5, 5), **options).fit_predict(points)
    assert len(set(zip(units, clusters, strict=True))) == len(set(units))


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


def test_a_given_start_is_followed_even_if_a_prototype_stays_idle():
    points = np.repeat([[0.0], [10.0], [11.0]], [80, 10, 10], axis=0)
    gas = kvq.NeuralGas(n_prototypes=3, start=[[0], [0], [10]], random_state=0).fit(points)
    assert (len(set(gas.labels_)), gas.departures_) == (2, [])


@pytest.mark.parametrize("load", [load_breast_cancer, load_digits])
def test_gaussian_glvq_keeps_up_with_the_linear_one(load):
    points, labels = load(return_X_y=True)
    linear, gaussian = (
        cross_val_score(small(kvq.GLVQ, kernel=kernel, batch_size=16), scale(points), labels, cv=3)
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
        for fitted in (small(model, class_weight=w, batch_size=16) for w in (None, "balanced"))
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


def test_a_low_rank_metric_for_many_genes_forms_no_matrix_of_all_pairs_of_genes():
    X, y = np.random.default_rng(0).normal(size=(120, 3000)), np.resize([0, 0, 1, 1], 120)
    X[y == 1, :200] += 1
    tracemalloc.start()
    model = kvq.GLVQ(metric="matrix", rank=2, epochs=5, random_state=0).fit(X[::2], y[::2])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000**2 / 2
    assert model.omega_.shape == (2, 3000)
    assert model.score(X[1::2], y[1::2]) > 0.9
