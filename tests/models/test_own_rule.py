"""A rule of the user's own is an estimator like ours, whatever the scale of its cost."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.datasets import load_iris, make_blobs

import kvq_ref as kvq
from kvq_ref import kernels, rules
from kvq_ref.models import LVQ, KernelLVQ
from kvq_ref.training import DivergenceError

pytestmark = pytest.mark.filterwarnings("error")

X, y = load_iris(return_X_y=True)
both_spaces = pytest.mark.parametrize("model", [LVQ, KernelLVQ])


def of_margin(loss):
    """Make a rule of a function from (d⁺, d⁻) to the cost and its two derivatives."""

    def rule(distances, own):
        assert distances.shape == own.shape == (len(own),)
        assert distances.min() > 0
        plus, minus = (np.where(mask, distances, np.inf).argmin() for mask in (own, ~own))
        gradient = [0.0] * len(own)
        cost, gradient[plus], gradient[minus] = loss(distances[plus], distances[minus])
        return cost, gradient

    return rule


RULES = {
    "perceptron": of_margin(lambda p, m: (p - m, 1, -1) if p > m else (0, 0, 0)),
    "hinge": of_margin(lambda p, m: (0.1 + p - m, 1, -1) if 0.1 + p > m else (0, 0, 0)),
    "logistic": of_margin(
        lambda p, m: (np.logaddexp(0, 9 * (p - m)), g := 9 * expit(9 * (p - m)), -g)
    ),
    "log ratio": of_margin(lambda p, m: (np.log1p(p / m), 1 / (p + m), 1 / (p + m) - 1 / m)),
    "medians": of_margin(lambda p, m: (np.sqrt(p), 0.5 / np.sqrt(p), 0)),
}


@pytest.mark.parametrize(("model", "twin"), [(LVQ, kvq.GLVQ), (KernelLVQ, kvq.KernelGLVQ)])
@pytest.mark.parametrize("batch_size", [1, 8])
def test_with_glvqs_rule_it_is_glvq(model, twin, batch_size):
    shared = {"epochs": 3, "prototypes_per_class": 2, "batch_size": batch_size, "random_state": 0}
    ours, theirs = model(rule=rules.glvq, **shared), twin(transfer="identity", **shared)
    assert_allclose(ours.fit(X, y).transform(X), theirs.fit(X, y).transform(X), atol=1e-10)


@both_spaces
@pytest.mark.parametrize("name", RULES)
def test_common_costs_train_untuned_even_with_a_point_on_its_prototype(model, name):
    points, labels = np.vstack([X, [9, 9, 0, 0]]), np.r_[y, 3]
    fitted = model(rule=RULES[name], epochs=8, random_state=0).fit(points, labels)
    assert fitted.score(points, labels) > (0.88 if name == "medians" else 0.92)
    assert fitted.cost_history_[-1] <= fitted.cost_history_[0]


@pytest.mark.parametrize(
    "model",
    [
        KernelLVQ(),
        LVQ(),
        LVQ(kernel=kernels.Gaussian(), metric="matrix", learn_bandwidth=True),
        LVQ(metric="relevance", solver="lbfgs"),
    ],
)
@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_the_scale_of_the_cost_changes_nothing(model, factor):
    def scaled(distances, own):
        return [factor * part for part in rules.glvq(distances, own)]

    model.set_params(epochs=3, random_state=0)
    plain = model.set_params(rule=rules.glvq).fit(X, y).transform(X)
    assert_allclose(model.set_params(rule=scaled).fit(X, y).transform(X), plain, atol=1e-7)


@both_spaces
def test_a_gradient_with_the_wrong_sign_is_refused(model):
    backwards = model(rule=lambda distances, own: (distances @ own, -1.0 * own), random_state=0)
    with pytest.raises(DivergenceError, match="a positive gradient attracts"):
        backwards.fit(*make_blobs(60, random_state=0))


def test_it_goes_wherever_our_classifiers_do(tmp_path):
    dense = KernelLVQ(rule=rules.glvq, epochs=5, random_state=0).fit(X, y)
    assert kvq.sparsify(dense, "omp", k=5).score(X, y) > 0.9
    assert_array_equal(pickle.loads(pickle.dumps(dense)).predict(X), dense.predict(X))
    for model in dense.set_params(rule=RULES["hinge"]), LVQ(rule=RULES["hinge"]):
        kvq.save_model(model.fit(X, y), tmp_path / "model.json")
        assert_array_equal(kvq.load_model(tmp_path / "model.json").predict(X), model.predict(X))


@both_spaces
def test_a_cost_whose_gradient_vanishes_at_the_border_trains(model):
    def squared_hinge(distances, own):
        right, wrong = (np.where(side, distances, np.inf).argmin() for side in (own, ~own))
        excess, gradient = max(distances[right] - distances[wrong], 0), np.zeros(len(own))
        gradient[[right, wrong]] = 2 * excess, -2 * excess
        return excess**2, gradient

    assert model(rule=squared_hinge, random_state=0).fit(X, y).score(X, y) > 0.9
