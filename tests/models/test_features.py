import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_wine, make_blobs, make_moons
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import kvq_ref as kvq
from kvq_ref import kernels

X, y = make_blobs(60, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)


@pytest.mark.parametrize(
    "model",
    [
        kvq.GLVQ(kernel=kernels.Gaussian(), metric="matrix", learn_bandwidth=True),
        kvq.RSLVQ(),
        kvq.SOM(shape=(2, 3)),
        kvq.NeuralGas(safeguards=False),  # only fit searches afterwards
    ],
)
def test_partial_fits_walk_the_schedule_of_fit(model):
    whole = model.set_params(epochs=4, random_state=0).fit(X, y)
    parts = clone(model)
    for _ in range(4):
        parts.partial_fit(X, y)
    assert_allclose(parts.prototypes_, whole.prototypes_)
    assert_allclose(parts.cost_history_, whole.cost_history_)
    assert len(parts.partial_fit(X[:1], y[:1]).cost_history_) == 5


@pytest.mark.parametrize("model", [kvq.GLVQ, kvq.RSLVQ])
def test_classes_may_arrive_one_by_one(model):
    model = model(random_state=0)
    for label in 2, 0, 1:
        model.partial_fit(X[y == label], y[y == label], classes=[0, 1, 2])
    assert model.score(X, y) > 0.95
    with pytest.raises(ValueError, match="classes="):
        model.partial_fit(X[:1], [7])


@pytest.mark.parametrize("model", [kvq.GLVQ(), kvq.RSLVQ(solver="lbfgs"), kvq.KernelSOM()])
def test_the_callback_sees_each_epoch(model):
    seen = []
    model.set_params(epochs=3, callback=lambda model: seen.append(model.transform(X))).fit(X, y)
    assert len(seen) == len(model.cost_history_) == 3
    assert not np.allclose(seen[0], seen[-1])
    assert_array_equal(seen[-1], model.transform(X))


def test_a_given_start_and_the_data_are_left_alone():
    start, gram = np.eye(60)[:8], X @ X.T
    model = kvq.KernelNeuralGas(kernel="precomputed", start=start, epochs=1).fit(gram)
    assert_array_equal(start, np.eye(60)[:8])
    assert_array_equal(gram, X @ X.T)
    before = kvq.sparsify(model, "omp", k=1).coef_
    gram[:] = 0
    assert_array_equal(kvq.sparsify(model, "omp", k=1).coef_, before)


def test_posterior_and_nearest_prototype_can_differ():
    model = kvq.RSLVQ(prototypes_per_class=[1, 2], start=[[0], [1], [1.1]], bandwidth=3.0)
    model.set_params(learning_rate=1e-9).fit([[0], [1]], ["one", "two"])
    assert model.predict([[0.4]]) == ["two"]
    assert model.set_params(decision="nearest").predict([[0.4]]) == ["one"]


@pytest.mark.parametrize("model", [kvq.GLVQ, kvq.RSLVQ])
@pytest.mark.parametrize("solver", ["sgd", "lbfgs"])
@pytest.mark.parametrize("metric", ["relevance", "matrix"])
def test_a_metric_finds_the_feature_that_matters(model, solver, metric):
    points = np.random.default_rng(0).normal(size=(150, 4))
    fitted = model(metric=metric, solver=solver, random_state=0).fit(points, points[:, 2] > 0)
    assert fitted.relevances_.sum() == pytest.approx(1)
    assert fitted.relevances_[2] > 0.6
    u = points[0] - fitted.prototypes_
    assert_allclose(fitted.transform(points[:1])[0], np.vecdot(u @ fitted.relevance_matrix_, u))


def test_a_limited_rank_projects_without_loss():
    points, labels = load_wine(return_X_y=True)
    points = scale(points)
    model = kvq.GLVQ(metric="matrix", rank=2, epochs=5, random_state=0).fit(points, labels)
    assert model.omega_.shape == (2, 13)
    assert model.score(points, labels) > 0.97
    assert_allclose(pdist(model.project(points)), pdist(points @ model.omega_.T))


@pytest.mark.parametrize("solver", ["sgd", "lbfgs"])
def test_a_learned_bandwidth_lowers_the_cost(solver):
    model = kvq.GLVQ(kernel=kernels.Gaussian(1.0), solver=solver, random_state=0)
    fixed = model.fit(X, y).cost_history_[-1]
    model.set_params(learn_bandwidth=True).fit(X, y)
    assert model.cost_history_[-1] < fixed
    assert model.kernel_.bandwidth > model.kernel.bandwidth == 1.0


def test_the_measures_of_a_hexagonal_map():
    som = kvq.SOM(shape=(11, 7), lattice="hexagonal", epochs=3, random_state=0).fit(X)
    W = som.prototypes_.reshape(11, 7, 2)

    def neighbours(row, column):
        slant = 1 if row % 2 else -1
        steps = [(0, -1), (0, 1), (-1, 0), (1, 0), (-1, slant), (1, slant)]
        cells = [(row + down, column + right) for down, right in steps]
        return [cell for cell in cells if 0 <= cell[0] < 11 and 0 <= cell[1] < 7]

    heights = [
        np.mean([np.linalg.norm(W[unit] - W[other]) for other in neighbours(*unit)])
        for unit in np.ndindex(11, 7)
    ]
    assert_allclose(som.u_matrix(), np.reshape(heights, (11, 7)))
    d = ((X[:, None] - som.prototypes_) ** 2).sum(axis=-1)
    torn = [divmod(b, 7) not in neighbours(*divmod(a, 7)) for a, b in d.argsort(axis=1)[:, :2]]
    assert 0 < som.topographic_error(X) == np.mean(torn)
    assert_allclose(som.quantisation_error(X), d.min(axis=1).mean())


@pytest.mark.parametrize("winner", ["heskes", "kohonen"])
def test_a_ring_closes_round_a_circle(winner):
    angles, step = np.linspace(0, 2 * np.pi, 100), np.roll(np.eye(10), 1, axis=1)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    som = kvq.SOM(lattice=step + step.T, winner=winner, random_state=0).fit(circle)
    assert som.topographic_error(circle) == 0
    assert som.u_matrix().shape == (10,)


@pytest.mark.parametrize("model", [kvq.KernelGLVQ, kvq.KernelRSLVQ])
def test_default_kernel_classifiers_keep_up_with_an_svm(model):
    moons = make_moons(200, noise=0.15, random_state=0)
    ours, svm = (cross_val_score(m, *moons, cv=3).mean() for m in (model(random_state=0), SVC()))
    assert ours > svm - 0.03


def test_default_quantisers_on_the_digits():
    digits = load_digits().data
    assert len(set(kvq.SOM(random_state=0).fit(digits).predict(digits))) >= 85
    gas = kvq.NeuralGas(n_prototypes=10, random_state=0).fit(digits)
    k_means = KMeans(10, n_init=10, random_state=0).fit(digits).inertia_ / len(digits)
    assert gas.quantisation_error(digits) < 1.03 * k_means


def test_jensen_shannon_glvq_improves_on_its_start_with_features_of_unequal_size():
    points, labels = load_wine(return_X_y=True)
    model = kvq.GLVQ(kernel=kernels.JensenShannon(), epochs=8, random_state=0)
    trained = model.fit(points, labels).score(points, labels)
    assert trained > model.set_params(learning_rate=1e-12).fit(points, labels).score(points, labels)
