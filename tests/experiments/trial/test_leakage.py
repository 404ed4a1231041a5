"""Nothing from a test split reaches scaling, correction, tuning or training."""

import numpy as np
import pytest

from kvq_ref._util.splits import draw_split
from kvq_ref.data import KINDS, Dataset
from kvq_ref.experiments import CORRECTIONS, compare
from kvq_ref.experiments._reproduce import _plan
from kvq_ref.experiments._trial.blocks import prepare
from kvq_ref.experiments._trial.fitting import Fits
from kvq_ref.experiments._trial.measure import measure

ON_TEST_POINTS = ("test_error", "wrong", "certified", "seconds")


def tampered(data, test):
    """Move the test points' entries far outside the range of all others."""
    matrix = data.matrix.copy()
    noise = np.random.default_rng(1).uniform(-50, 50, matrix.shape) * np.abs(matrix).max()
    if data.kind == "vectors":
        matrix[test] = noise[test]
        return matrix
    noise = noise + noise.T if data.kind == "similarities" else np.abs(noise + noise.T)
    np.fill_diagonal(noise, matrix.diagonal())
    matrix[test], matrix[:, test] = noise[test], noise[:, test]
    return matrix


def weights(model):
    return model.coef_ if hasattr(model, "coef_") else model.weights


def learned(figures):
    return [{name: each[name] for name in each if name not in ON_TEST_POINTS} for each in figures]


@pytest.mark.filterwarnings("ignore:.*more similar to each other")
@pytest.mark.parametrize("kind", KINDS)
def test_compare_learns_the_same_whatever_the_test_rows_hold(blobs, kind):
    data = blobs(kind=kind)
    methods = ["dense", "truncated_hull", "omp", "distil", "knn"]
    methods += ["svm"] * (kind == "distances")
    options = {"corrections": CORRECTIONS, "methods": methods, "k": 24, "splits": 1}
    before = compare(data, **options)
    matrix = tampered(data, before.splits[0]["test"])
    after = compare(Dataset("blobs", matrix, data.labels, kind), **options)
    assert after.exemplars == before.exemplars  # at k = n, they are the dense model's too
    for old, new in zip(before.splits, after.splits, strict=True):
        assert learned(new["figures"]) == learned(old["figures"])
    assert [row["test_error"] for row in after] != [row["test_error"] for row in before]


@pytest.mark.filterwarnings("ignore:.*more similar to each other")
@pytest.mark.parametrize("correction", ["raw", "flip"])
def test_reproduce_fits_the_same_models_whatever_the_test_rows_and_labels(blobs, correction):
    data, plan = blobs((15, 15)), _plan("AuralSonar", correction)
    split = draw_split(data.labels, seed=0, number=0)
    wrong = data.labels.copy()
    wrong[split.test] = 1 - wrong[split.test]
    steps = [step for step in plan.steps if step.k != 10 or step.method == "omp"]
    figures, coefs = [], []
    for matrix, labels in (data.matrix, data.labels), (tampered(data, split.test), wrong):
        blocks = prepare(Dataset("blobs", matrix, labels), split, plan)
        fits = Fits(blocks, labels[split.train], plan, split.seed)
        figures.append([measure(fits, step, split.test, labels[split.test]) for step in steps])
        coefs.append([weights(fits[step].model).tolist() for step in steps[2:]])
    assert coefs[0] == coefs[1]
    assert all(each["tuned"] for each in figures[0][:4])  # neighbours, C, bandwidth and l1
    assert learned(figures[0]) == learned(figures[1])
    assert [each["wrong"] for each in figures[0]] != [each["wrong"] for each in figures[1]]
