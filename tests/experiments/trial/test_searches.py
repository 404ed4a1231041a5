"""What is tuned, against plain loops over the same inner splits."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.svm import SVC

from kvq_ref import KernelRSLVQ
from kvq_ref._util.splits import draw_split
from kvq_ref.experiments import tuned_svm
from kvq_ref.experiments._plan import SINGLE, Plan, Step, model_settings
from kvq_ref.experiments._trial.blocks import prepare
from kvq_ref.experiments._trial.fitting import Fits


def mistakes(model, gram, classes, seed, splits):
    count = 0
    for number in range(splits):
        train, test, _ = draw_split(classes, seed, number)
        fitted = clone(model).fit(gram[np.ix_(train, train)], classes[train])
        count += np.sum(fitted.predict(gram[np.ix_(test, train)]) != classes[test])
    return count


def test_the_bandwidth_errs_least_on_inner_splits_and_sparse_training_shares_it(blobs):
    # Classes that are mixed up, so that the bandwidth matters.
    data, factors = blobs((20, 20, 20), labels=[0, 1] * 30), (1e-4, 1.0, 4.0)
    split = draw_split(data.labels, seed=0, number=0)
    blocks, classes = prepare(data, split, "clip", from_zero=True), data.labels[split.train]
    settings = model_settings(prototypes_per_class=3, convex=True, epochs=3, learning_rate=0.3)
    plan = Plan("clip", (), settings, bandwidth_factors=factors, sparsity=5)
    fits = Fits(blocks, classes, plan, split.seed)

    default = KernelRSLVQ(**settings, random_state=split.seed).fit(blocks.gram, classes)
    grid = [clone(default).set_params(bandwidth=default.bandwidth_ * f**0.5) for f in factors]
    counts = [mistakes(model, blocks.gram, classes, split.seed, 5) for model in grid]
    best = grid[np.argmin(counts)].fit(blocks.gram, classes)

    assert len(set(counts)) > 1
    assert fits.bandwidth[0] == factors[np.argmin(counts)]
    assert fits[Step("dense")].model.coef_ == pytest.approx(best.coef_)
    assert fits[Step("sparse_training")].model.bandwidth_ == best.bandwidth_
    assert fits[Step(SINGLE)].model.bandwidth is None


def test_the_svm_finds_the_large_cost_that_an_outlier_calls_for(blobs):
    data = blobs((25, 15), "vectors")
    points = np.vstack([data.matrix[:-1], 40 * data.matrix[-1]])
    gram, costs = points @ points.T, [0.01, 0.1, 1, 10, 100, 1000]
    machines = [SVC(C=cost, kernel="precomputed") for cost in costs]
    counts = [mistakes(svm, gram / gram.max(), data.labels, 7, 10) for svm in machines]
    assert min(counts) < counts[costs.index(1)]
    assert costs[np.argmin(counts)] == tuned_svm(gram, data.labels, seed=7)[-1].C
