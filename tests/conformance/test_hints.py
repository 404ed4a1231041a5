"""A report points at the cause, and says nothing where it cannot."""

import weakref

import numpy as np
import pytest
from audit import textbook, tuned

from kvq_ref.conformance import Conventions, check, check_case, stateful

LINEAR = {"kernels": "Linear", "cases": 60}


@pytest.mark.parametrize("key", [id, lambda W: W.ctypes.data], ids=["id", "pointer"])
def test_a_cache_that_is_keyed_by_an_address_fails_often_and_is_named(key):
    lengths = {}

    def distances(kernel, X, W):
        known = lengths.setdefault((key(W), W.shape), (W * W).sum(axis=1))
        return (X * X).sum(axis=1)[:, None] - 2 * X @ W.T + known

    report = check(squared_distance=distances, **LINEAR)
    assert report["squared_distance"].failed > 15
    assert "depends on earlier calls" in report.failures[0].hints[0]


@pytest.mark.parametrize("hold", [lambda W: lambda: W, weakref.ref], ids=["strong", "weak"])
def test_a_cache_that_holds_its_array_is_right(hold):
    held = {}

    def distances(kernel, X, W):
        if id(W) not in held or held[id(W)][0]() is not W:
            held[id(W)] = hold(W), (W * W).sum(axis=1)
        return (X * X).sum(axis=1)[:, None] - 2 * X @ W.T + held[id(W)][1]

    check(squared_distance=distances, **LINEAR).raise_for_failures()


def test_two_live_trainers_must_not_share_a_buffer():
    class Shared(tuned.CachedGas):
        def __init__(self, kernel, W):
            super().__init__(kernel, W)
            Shared.buffer = self.W

        def step(self, *arguments):
            self.W = Shared.buffer
            return super().step(*arguments)

    (failure,) = check(neural_gas_step=stateful(Shared, steps=5), **LINEAR).failures
    assert "a second trainer" in failure.hints[0]
    assert check_case("neural_gas_step", stateful(Shared), failure.inputs).failures


@pytest.mark.parametrize(
    ("dtype", "slip"), [("float64", 0.03), ("float32", 3e-3), ("float64", 1e-7)]
)
def test_a_smooth_error_is_not_put_down_to_rounding(dtype, slip):
    def distances(kernel, X, W):
        return textbook.squared_distance(kernel, X, W) + slip * (W * W).sum(axis=1)

    report = check(squared_distance=distances, dtype=dtype, **LINEAR)
    assert "dtype=" not in " ".join(report.failures[0].hints)
    assert "by kind of input" not in str(report)
    assert "other adapters" not in str(report)


def test_no_kind_of_input_is_blamed_when_plain_cases_fail():
    def forward_selection(K, gamma, k):
        def fit(support):
            alpha = np.zeros_like(gamma)
            alpha[support] = np.linalg.lstsq(K[support][:, support], K[support] @ gamma)[0]
            return alpha

        support = []
        for _ in range(k):
            larger = ([*support, j] for j in range(len(K)) if j not in support)
            support = min(larger, key=lambda S: textbook.error(K, gamma, fit(S)))
        return fit(support)

    result = check(omp=forward_selection, shapes={"points": 6}, cases=60)["omp"]
    assert [failure.hints for failure in (result.failure, *result.others) if failure.hints] == []


def test_a_convention_that_explains_nearly_all_failures_is_named():
    def step(kernel, W, lattice, v, rate, reach):
        h = np.exp(-(lattice**2) / (2 * reach**2))[((v - W) ** 2).sum(axis=1).argmin()]
        return W + rate * (h * (np.arange(len(W)) < 16))[:, None] * (v - W)

    hint = check(som_step=step, **LINEAR).failures[0].hints[0]
    assert hint.startswith(f"With {Conventions.kohonen()!r}, ")
    assert "Conventions.kohonen()" in hint


def test_a_nan_is_blamed_on_the_softmax_only_if_a_wider_bandwidth_cures_it():
    report = check(rslvq_step=lambda kernel, W, *_: W * np.nan, kernels="Linear", cases=3)
    assert report.failures[0].hints == ()


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("batch_som_step", "som_pass"),
        ("batch_neural_gas", "neural_gas_pass"),
        ("glvq_stpe", "glvq_step"),
        ("squared_distances", "squared_distance"),
        ("posterior", "rslvq_posterior"),
        ("lvq1_step", None),
        ("grlvq_step", None),
    ],
)
def test_only_the_same_method_is_suggested_for_a_wrong_name(name, meant):
    with pytest.raises(ValueError, match="no adapter named") as raised:
        check(**{name: print})
    assert str(raised.value).partition("Did you mean ")[2] == (f"{meant}?" if meant else "")
