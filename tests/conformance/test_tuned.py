"""Shapes, layouts, sigmoids, and the groups of a report."""

import json

import numpy as np
import pytest
from audit import textbook, tuned
from audit.planted import BUGS
from audit.rewritten import variant

from kvq_ref import kernels, rules
from kvq_ref.conformance import Conventions, check, check_case


def test_the_user_s_shapes_hold_even_while_a_failure_is_shrunk():
    seen = set()

    def wrong(kernel, X, W):
        seen.add((*X.shape, len(W)))
        return textbook.squared_distance(kernel, X, W) + 1

    shapes = [(3, 1, 5), {"n": 20, "prototypes": 17, "features": 2, "k": 4}]
    assert check(squared_distance=wrong, shapes=shapes, cases=20).failures
    assert seen == {(3, 5, 1), (20, 2, 17)}


def test_large_shapes_get_fewer_cases():
    result = check(winner=tuned.winner, kernels="Linear", shapes=(100, 100, 100))["winner"]
    assert result.passed + result.undecidable == 30


@pytest.mark.parametrize("bug", [bug for bug in BUGS if "layouts" in bug.settings])
def test_layouts_are_tried_only_on_request(bug):
    assert check(**{bug.adapter: bug.candidate()}, cases=20).passed
    assert check(**{bug.adapter: getattr(tuned, bug.adapter)}, layouts=True, cases=20).passed
    (failure,) = check(**{bug.adapter: bug.candidate()}, layouts=True, cases=20).failures
    assert "but not with plain copies" in failure.hints[0]
    with pytest.raises(AssertionError, match=failure.kind):
        exec(failure.snippet.replace("candidate = ", "_ = "), {"candidate": bug.candidate()})


@pytest.mark.parametrize("name", ["glvq_step", "glvq_loss", "convex_glvq_step", "matrix_glvq_step"])
def test_a_sigmoid_is_hinted_at_and_then_accepted(name):
    candidate = {name: variant(tuned, transfer=lambda mu: rules.sigmoid(mu, 10.0))[name]}
    hint = check(**candidate, cases=12).failures[0].hints[0]
    assert "Every case passes with Conventions(transfer='sigmoid')" in hint
    for dtype in "float64", "float32":
        assert check(
            **candidate, conventions=Conventions(transfer="sigmoid"), dtype=dtype, cases=40
        )
    other = Conventions(transfer="sigmoid", steepness=9)
    assert check(**candidate, conventions=other, cases=4).failures


def test_a_known_epsilon_does_not_hide_another_fault():
    sloppy = variant(edit=lambda text: text.replace("+ d[minus]\n", "+ d[minus] + 1e-12\n"))

    def step(kernel, W, *rest):
        new = sloppy["glvq_step"](kernel, W, *rest)
        return np.where(np.arange(len(W))[:, None] < 64, new, W)

    report = check(glvq_step=step, kernels="Linear", cases=100)
    result = report["glvq_step"]
    assert {"small scale", "many prototypes"} <= {f.kind for f in (result.failure, *result.others)}
    assert "also failed (many prototypes)" in str(report)
    assert 0 < result.kinds["small scale"][0] <= result.kinds["small scale"][1]
    assert json.loads(report.to_json())["results"]["glvq_step"]["others"]


def test_a_gas_may_make_each_ranks_factor_from_the_last():
    def step(kernel, W, v, rate, reach):
        ranks = ((v - W) ** 2).sum(axis=1).argsort().argsort()
        return W + 2 * rate * (np.exp(-1 / reach) ** ranks)[:, None] * (v - W)

    case = {"kernel": kernels.Linear(), "W": np.linspace(0, 1e-3, 2000)[:, None], "v": [1.0]}
    assert check_case("neural_gas_step", step, case | {"rate": 0.1, "reach": 990.0}).passed


def test_glvq_may_divide_first_where_that_overflows_float16():
    def step(kernel, W, prototype_labels, v, label, rate):
        u = (v - W).astype(np.float16)
        plus, minus = (u * u).sum(axis=1)
        with np.errstate(over="ignore"):
            return W + 2 * rate * (2 / (plus + minus) ** 2 * np.array([minus, -plus]))[:, None] * u

    def verdict(scale):
        case = {"kernel": kernels.Linear(), "W": [[scale], [-scale / 2]], "v": [0.0], "label": 0}
        case |= {"prototype_labels": np.array([0, 1]), "rate": 0.1 * scale**2}
        return check_case("glvq_step", step, case, dtype="float16")

    assert verdict(1.0).passed
    assert verdict(1 / 16)["glvq_step"].undecidable
