"""What is tuned, against plain loops over the same inner splits."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from kvq_ref import DistanceKernel, KernelRSLVQ
from kvq_ref._util.splits import draw_split, folds
from kvq_ref.experiments import tuned_svm
from kvq_ref.experiments._plan import SINGLE, Plan, Step, model_settings
from kvq_ref.experiments._trial.blocks import prepare
from kvq_ref.experiments._trial.fitting import Fits
from kvq_ref.experiments._trial.searches import Tuning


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
    settings = model_settings(prototypes_per_class=3, convex=True, epochs=3, learning_rate=0.3)
    plan = Plan("clip", (), settings, bandwidth_factors=factors, sparsity=5, from_zero=True)
    blocks, classes = prepare(data, split, plan), data.labels[split.train]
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


def test_on_distances_the_svm_has_the_width_and_cost_of_a_grid_search():
    places = np.random.default_rng(0).permutation(60)  # classes in stripes call for a narrow width
    distances, classes = abs(places[:, None] - places) ** 0.9, places // 6 % 2
    median = np.median(distances[distances > 0])
    grid = {
        "distancekernel__width": [median * factor for factor in (2, 1, 1 / 2, 1 / 4, 1 / 8)],
        "svc__C": [1, 10, 100, 1000],
    }
    search = GridSearchCV(
        make_pipeline(DistanceKernel(), SVC(kernel="precomputed")),
        grid,
        scoring=lambda model, X, y: np.sum(model.predict(X) == y),
        cv=[fold[:2] for fold in folds(classes)],
    ).fit(distances, classes)
    kernel, svm = Tuning(classes).svm_on_distances(distances, squared=False)
    assert search.best_index_ > 0
    assert [kernel.width, svm.C] == pytest.approx(list(search.best_params_.values()))


def test_knn_does_not_learn_from_a_points_own_group_that_one_neighbour_is_best():
    generator = np.random.default_rng(0)
    classes, groups = np.repeat(np.arange(60) % 2, 2), np.repeat(np.arange(60), 2)
    places = np.repeat(generator.normal(size=60), 2) + classes
    distances = abs(places[:, None] - places)
    alone, grouped = (
        Tuning(classes, groups=each).knn(distances, lambda rows: rows)[-1].n_neighbors
        for each in (None, groups)
    )
    assert alone == 1 < grouped
