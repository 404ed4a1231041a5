import pytest
from sklearn.model_selection import GridSearchCV

from kvq_ref import KernelRSLVQ
from kvq_ref.experiments._plan import SINGLE, Plan, Step, model_settings
from kvq_ref.experiments._trial.blocks import prepare
from kvq_ref.experiments._trial.measure import Trial
from kvq_ref.experiments._trial.splits import draw_split


def test_the_bandwidth_is_that_of_a_grid_search_and_sparse_training_shares_it(blobs):
    # Classes that are mixed up, so that the bandwidth matters.
    data, factors = blobs((20, 20, 20), labels=[0, 1] * 30), (1e-4, 1.0, 4.0)
    split = draw_split(data.labels, seed=0, number=0)
    blocks = prepare(data.matrix, data.kind, data.labels, split, "clip", from_zero=True)
    settings = model_settings(prototypes_per_class=3, convex=True, epochs=3, learning_rate=0.3)
    trial = Trial(blocks, split, Plan("clip", (), settings, bandwidth_factors=factors, sparsity=5))

    model = KernelRSLVQ(**settings, random_state=split.seed).fit(blocks.gram, blocks.classes)
    grid = {"bandwidth": [model.bandwidth_ * factor**0.5 for factor in factors]}
    inner = [draw_split(blocks.classes, split.seed, number)[:2] for number in range(5)]
    search = GridSearchCV(model, grid, cv=inner).fit(blocks.gram, blocks.classes)

    assert len(set(search.cv_results_["mean_test_score"])) > 1
    assert trial.measure(Step("dense"))["tuned"] == factors[search.best_index_]
    assert trial.model(Step("dense")).coef_ == pytest.approx(search.best_estimator_.coef_)
    assert trial.model(Step("sparse_training")).bandwidth_ == search.best_params_["bandwidth"]
    assert trial.model(Step(SINGLE)).bandwidth is None
