"""Each safeguard does what the manual says, tells of it, and can be turned off."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import grid, untied
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.base import clone
from sklearn.datasets import load_iris

import kvq_ref as kvq
from kvq_ref import kernels, models
from kvq_ref.literal import hofmann_hammer as hh
from kvq_ref.training import DivergenceError

pytestmark = pytest.mark.filterwarnings("error")

X, y = (part[::3] for part in load_iris(return_X_y=True))
STRAY = np.vstack([X[:-1], X[-1] - 100])  # beyond the other classes
LINEAR = kernels.Linear()
MODELS = [each for each in vars(models).values() if isinstance(each, type)]


def fit(model, X, y, **settings):
    model = clone(model).set_params(**{"epochs": 2, "random_state": 0, **settings}).fit(X, y)
    return model, model.coef_ if hasattr(model, "coef_") else model.prototypes_


@pytest.mark.parametrize(
    ("model", "points", "departure"),
    [
        (kvq.GLVQ(), STRAY, "The start ignored"),
        (kvq.KernelGLVQ(kernel=LINEAR), STRAY, "The start ignored"),
        (kvq.RSLVQ(start=X[::20], learning_rate=1e-3), STRAY, "weighed down (row 49)"),
        (kvq.RSLVQ(prototypes_per_class=[2, 1, 1], start=X[[0, 0, 20, 40]]), X, "moved apart"),
        (kvq.KernelGLVQ(kernel=LINEAR), X + 1e4, "origin was moved"),
        (kvq.KernelRSLVQ(l1=1e4), X, "kept its last coefficient"),
        (kvq.GLVQ(kernel=kernels.Exponential()), X / 9, None),
        (kvq.RSLVQ(start=X[::20]), np.vstack([X[:-1], X[-1] + 100]), None),  # it pulls nothing
        (kvq.NeuralGas(), X, "A search after training"),
        (kvq.KernelNeuralGas(solver="batch"), X, "A search after training"),
        (kvq.SOM(shape=(2, 3), final_reach=0.4), X, "scaled to sum 1"),
        (kvq.SOM(shape=(2, 2), scale_rows=True, final_reach=0.4), X, None),
        (kvq.SOM(shape=(3, 3), scale_rows=True), X + 99 * np.c_[y == 0], "were split"),
        (kvq.SOM(shape=(2, 2), scale_rows=True), STRAY, "own after training (row 49)"),
        (kvq.GLVQ(metric="matrix"), X * [1e3, 1, 1, 1], "principal axes"),
        (
            kvq.KernelSOM(
                shape=4, kernel=LINEAR, solver="batch", scale_rows=False, final_reach=0.4
            ),
            STRAY,
            "Far points",
        ),
    ],
)
def test_a_safeguard_says_that_it_acted_and_can_be_turned_off(model, points, departure):
    (on, guarded), (off, plain) = (fit(model, points, y, safeguards=s) for s in (True, False))
    assert [departure in sentence for sentence in on.departures_] == [True] * bool(departure)
    assert off.departures_ == []
    assert np.array_equal(guarded, plain) == (departure is None)


@pytest.mark.parametrize(
    "model",
    [
        kvq.RSLVQ(start=X[::20]),
        kvq.RSLVQ(start=X[::20], solver="lbfgs"),
        kvq.KernelRSLVQ(kernel=LINEAR, start=np.eye(50)[::20]),
    ],
)
def test_a_stray_point_wrecks_rslvq_unless_it_is_weighed_down(model):
    with pytest.raises(DivergenceError, match=r"made the model worse.*safeguards=True"):
        fit(model, STRAY, y, safeguards=False)
    guarded, _ = fit(model, STRAY, y)
    assert guarded.departures_ == ["Points far from their class were weighed down (row 49)."]
    assert guarded.score(X, y) > 0.8


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=12)
@given(points=untied(grid(12, 2)), far=st.sampled_from([0, 0, 10, 1e3]), shift=st.booleans())
def test_without_a_departure_the_safeguards_changed_nothing(model, points, far, shift):
    points = points + 1e4 * shift + far * np.eye(12, 2)[:, :1]
    size = {"shape": 3, "scale_rows": False} if "SOM" in model.__name__ else {}
    on, guarded = fit(model(kernel=LINEAR, **size), points, np.arange(12) % 2)
    if not on.departures_:
        assert_array_equal(guarded, fit(on, points, np.arange(12) % 2, safeguards=False)[1])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("solver", ["sgd", "lbfgs"])
def test_the_edge_of_a_domain_holds_only_with_safeguards(solver, seed):
    """Two classes on either side of the origin drive their prototypes apart, towards the edge."""
    points, labels = (X[y < 2] - X[y < 2].mean(axis=0)) / 8, y[y < 2]
    model = kvq.RSLVQ(kernel=kernels.InfinitePolynomial(), bandwidth=3, learning_rate=1)
    settings = {"solver": solver, "epochs": 30, "random_state": seed}
    on, W = fit(model, points, labels, **settings)
    assert on.departures_ == ["Prototypes were kept away from the edge of the kernel's domain."]
    assert np.linalg.norm(W, axis=1).max() <= (1 + np.linalg.norm(points, axis=1).max()) / 2 + 1e-9
    if solver == "sgd":
        with pytest.raises(DivergenceError, match="safeguards=True"):
            fit(model, points, labels, **settings, safeguards=False)
    else:  # its line search backs away from the edge
        assert not np.allclose(W, fit(model, points, labels, **settings, safeguards=False)[1])


def test_a_far_point_takes_the_literal_step_with_the_documented_weight():
    K, gamma, c = STRAY @ STRAY.T, np.eye(50)[::20], np.arange(3)
    model, ours = fit(kvq.KernelRSLVQ(kernel="precomputed", start=gamma), K, y, epochs=1)
    spread = np.median(pdist(STRAY, "sqeuclidean")) / 2
    weights = (
        np.minimum(25 * spread / ((STRAY - STRAY[20 * y]) ** 2).sum(axis=1).clip(1e-9), 1) ** 2
    )
    order = np.random.RandomState(0).permutation(50)
    rates = model.rates_[0] * weights[order]
    literal = hh.kernel_rslvq(K, y, gamma, c, model.bandwidth_, rates, order[:, None])
    assert_allclose(ours, literal, atol=1e-12)


def test_a_far_points_cost_has_the_documented_weight():
    """Two classes start at 0 and 1. A point of the first at 100 is d = 100² from its start."""
    points, labels = np.array([0, 1] * 6 + [100])[:, None], [0, 1] * 6 + [0]  # the spread is 0.5
    model = kvq.RSLVQ(start=[[0], [1]], bandwidth=1.0, learning_rate=1e-15, epochs=1)
    cost = 12 * np.log1p(np.exp(-1)) + (25 * 0.5 / 100**2) ** 2 * (100**2 - 99**2)
    assert model.fit(points, labels).cost_history_[0] == pytest.approx(cost / 13, rel=1e-9)


def test_departures_are_told_once_and_forgotten_by_the_next_fit():
    model = kvq.RSLVQ(start=X[::20])
    for _ in range(3):
        model.partial_fit(STRAY, y)
    assert model.departures_ == ["Points far from their class were weighed down (row 49)."]
    assert model.fit(X, y).departures_ == []


@pytest.mark.parametrize("model", [kvq.SOM, kvq.KernelSOM])
@pytest.mark.parametrize("solver", ["sgd", "batch"])
@pytest.mark.parametrize("far", [100, 1e6])
def test_far_points_get_units_of_their_own_and_leave_the_map_alone(model, solver, far):
    som = model(kernel=LINEAR, shape=(4, 4), solver=solver)
    points = np.vstack([X, X[:3] + far, X[:2] - far])
    (guarded, _), (clean, _) = (fit(som, each, None, epochs=10) for each in (points, X))
    units = guarded.labels_
    assert len({*units[50:53]}) == len({*units[53:]}) == 1 < len({*units[50:]})
    assert not {*units[:50]} & {*units[50:]}
    assert guarded.quantisation_error(points) < 1.2 * clean.quantisation_error(X)
    assert guarded.unplaced_.size == 0


def test_far_points_for_which_no_unit_is_left_are_named():
    som, _ = fit(kvq.SOM(shape=(2, 2)), np.vstack([X, X[0] + 2e3, X[0] - 1e3]), None)
    assert som.unplaced_.tolist() == [51]
    assert (
        som.departures_[-1] == "Far points were left out, and have no unit of their own (row 51)."
    )


@pytest.mark.parametrize("kernel", [kernels.Gaussian(), kernels.StudentT()])
@pytest.mark.parametrize(
    ("model", "factor"),
    [(kvq.GLVQ(), 3), (kvq.RSLVQ(), 3), (kvq.KernelGLVQ(), 1), (kvq.NeuralGas(), 1)],
)
def test_the_default_bandwidths_are_the_documented_ones(model, factor, kernel):
    fitted, _ = fit(model, X, y, kernel=kernel, epochs=1)
    assert fitted.kernel_.bandwidth == pytest.approx(factor * np.median(pdist(X)) / 2)


def test_the_default_rates_are_the_documented_ones():
    S, c = np.median(pdist(X, "sqeuclidean")) / 2, 1 / 4**2
    d = cdist(X, X[::20], "sqeuclidean")
    plus, minus = d[np.arange(50), y], np.where(np.eye(3)[y], np.inf, d).min(axis=1)
    factors = 2 * np.maximum(plus, minus) / (plus + minus) ** 2
    g = max(np.median(factors[y == label]) for label in range(3))
    for model, full_step in [
        (kvq.NeuralGas(kernel=kernels.Gaussian(4.0)), 1 / (2 * c)),
        (kvq.SOM(kernel=kernels.Gaussian(4.0), shape=2, scale_rows=False), 1 / (2 * c)),
        (kvq.RSLVQ(kernel=kernels.Gaussian(4.0), bandwidth=3.0), 3**2 / (2 * c)),
        (kvq.KernelRSLVQ(kernel=LINEAR), S / 5 / 2),
        (kvq.KernelGLVQ(kernel=LINEAR, start=np.eye(50)[::20]), 1 / (2 * g)),
    ]:
        fitted, _ = fit(model, X, y, epochs=3, learning_rate=0.04, rate_decay=0.25)
        assert_allclose(fitted.rates_, np.array([0.04, 0.02, 0.01]) * full_step)
