import numpy as np
import pytest
from audit import textbook
from sklearn.datasets import load_iris

import kvq_ref
from kvq_ref import kernels, spaces
from kvq_ref.conformance import Conventions, replay

X, Y = (part[::5] for part in load_iris(return_X_y=True))
FIXED = {
    "kernel": kernels.Gaussian(2.0),
    "prototype_labels": np.array(["b", "a", "c"]),
    "rate": 0.1,
}
STEPS = [{"v": v, "label": "bac"[y]} for v, y in zip(X, Y, strict=True)]


def run(dtype="float64", faults=()):
    states = [(X[[0, 10, 20]] + 0.5).astype(dtype)]
    for index, step in enumerate(STEPS):
        arguments = FIXED | step | {"v": step["v"].astype(dtype)}
        arguments["rate"] *= 1.001 if index in faults else 1
        states.append(textbook.glvq_step(W=states[-1], **arguments))
    return states


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_correct_run_passes(dtype):
    report = replay("glvq_step", iter(run(dtype)), iter(STEPS), **FIXED)
    assert report.dtype == dtype  # that of the states
    assert report["glvq_step"].passed == len(STEPS)


def test_the_first_wrong_step_is_named():
    report = replay("glvq_step", run(faults=(17, 25)), STEPS, **FIXED)
    assert (report.failures[0].where, report["glvq_step"].failed) == (17, 2)
    assert "failed at step 17" in str(report)
    with pytest.raises(AssertionError, match="glvq_step failed"):
        exec(report.failures[0].snippet, {})


def test_a_run_that_turns_to_nan_fails_there():
    states = run()
    states[8:] = [np.full_like(state, np.nan) for state in states[8:]]
    result = replay("glvq_step", states, STEPS, **FIXED)["glvq_step"]
    assert (result.failure.where, result.passed, len(result.missing)) == (7, 7, len(STEPS) - 8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"adapter": "omp"}, "no training step"),
        ({"steps": STEPS[1:]}, "one state more"),
        ({"states": run()[1:]}, "one state more"),
        ({"states": run()[:1] * 31}, "Record copies"),
        ({"states": [], "steps": []}, "nothing to replay"),
        ({"reach": 1.0}, "Step 0: glvq_step takes"),
        ({"prototype_labels": ["a", "b"]}, "does not fit"),
        ({"prototype_labels": [0, 1, 2]}, "with the label b"),
        ({"kernel": kernels.Gaussian()}, "no bandwidth"),
    ],
)
def test_a_bad_record_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        replay(**{"adapter": "glvq_step", "states": run(), "steps": STEPS} | FIXED | change)


def test_a_run_that_decides_nothing_is_an_error():
    on_both = {"v": np.zeros(4), "label": "a"}
    with pytest.raises(ValueError, match="Nothing was decided"):
        replay("glvq_step", np.zeros((2, 3, 4)), [on_both], **FIXED)


GAUSSIAN, PLAIN = (
    {"kernel": kernels.Gaussian()},
    {"transfer": "identity", "prototypes_per_class": 2},
)
MODELS = {
    "glvq_step": kvq_ref.GLVQ(**GAUSSIAN, **PLAIN),
    "rslvq_step": kvq_ref.RSLVQ(kernel=kernels.StudentT()),
    "som_step": kvq_ref.SOM(**GAUSSIAN, shape=(2, 3)),
    "neural_gas_step": kvq_ref.NeuralGas(kernel=kernels.JensenShannon()),
    "matrix_glvq_step": kvq_ref.GLVQ(**GAUSSIAN, **PLAIN, metric="matrix"),
    "kernel_glvq_step": kvq_ref.KernelGLVQ(**PLAIN, convex=False),
    "kernel_rslvq_step": kvq_ref.KernelRSLVQ(convex=False),
    "kernel_som_step": kvq_ref.KernelSOM(shape=(2, 3)),
    "kernel_neural_gas_step": kvq_ref.KernelNeuralGas(),
    "convex_glvq_step": kvq_ref.KernelGLVQ(**PLAIN, convex=True),
    "convex_rslvq_step": kvq_ref.KernelRSLVQ(convex=True),
}


def state_of(space):
    if isinstance(space, spaces.AdaptiveSpace):
        return space.prototypes.copy(), space.omega.copy()
    return (space.coef if hasattr(space, "coef") else space.prototypes).copy()


@pytest.mark.parametrize("name", MODELS)
def test_every_step_of_our_estimators_passes(name, monkeypatch):
    """This covers what one step from a fresh state cannot: the cached products."""
    states, moves = [], []
    for kind in spaces.DataSpace, spaces.FeatureSpace:

        def move(space, point, gradient, rate, move=kind.move):
            states.extend([] if states else [state_of(space)])
            move(space, point, gradient, rate)
            states.append(state_of(space))
            moves.append((space, point, rate))

        monkeypatch.setattr(kind, "move", move)
    # The search that ends the fit of a gas takes steps of k-means, not of the gas.
    monkeypatch.setattr("kvq_ref.models._search.improved_by_swaps", lambda *_: None)
    model = MODELS[name].set_params(epochs=3, random_state=0).fit(X, Y)

    def arguments(count, space, point, rate):
        known = {"rate": rate}
        if hasattr(space, "gram"):
            known |= {"gram": space.gram, "index": point}
        else:
            known |= {"kernel": model.kernel_, "v": X[point]}
        if "lvq" in name:
            known |= {"prototype_labels": model.prototype_labels_, "label": Y[point]}
        else:
            known["reach"] = model.reaches_[count // len(X)]
        if "rslvq" in name:
            known["bandwidth"] = model.bandwidth_
        if "som" in name:
            known["lattice_distances"] = model.lattice_.distances
        if "matrix" in name:
            known["metric_rate"] = rate * space.metric_rate
        return known

    steps = [arguments(count, *move) for count, move in enumerate(moves)]
    report = replay(name, states, steps, conventions=Conventions(scale_rows=True))
    report.raise_for_failures()
    assert len(steps) == 3 * len(X)
    assert report[name].undecidable < 0.05 * len(steps)
