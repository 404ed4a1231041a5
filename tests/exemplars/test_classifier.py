"""`ExemplarClassifier` as a scikit-learn estimator, and its choice of a size."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from exemplar_cases import DISTANCES, FLOWERS, LABELS, NAMES, fitted, of_distances
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from kvq_ref import ExemplarClassifier, KernelGLVQ, KernelNeuralGas, KernelRSLVQ, data, distil


@parametrize_with_checks(
    [
        ExemplarClassifier(KernelGLVQ(epochs=1)),
        ExemplarClassifier(of_distances(epochs=1), n_exemplars=4),
    ],
    expected_failed_checks=lambda estimator: (
        {"check_decision_proba_consistency": "this check passes vectors, not a matrix"}
        if estimator.metric
        else {}
    ),
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [KernelGLVQ, KernelRSLVQ])
@pytest.mark.parametrize("classes", [2, 3])
def test_with_all_points_the_decision_function_is_the_dense_models(model, classes):
    X, y = np.random.default_rng(0).normal(size=(18, 4)), np.arange(18) % classes
    gram, dense = X @ X.T, model(kernel="precomputed", epochs=2, random_state=0)
    small = ExemplarClassifier(dense, n_exemplars=18).fit(gram, y)
    assert np.allclose(small.decision_function(gram), dense.fit(gram, y).decision_function(gram))


def test_it_is_distil_after_a_fit_and_keeps_no_dense_model():
    classifier = ExemplarClassifier(of_distances(), 5, "greedy").fit(DISTANCES, LABELS)
    small = distil(fitted(), DISTANCES, 5, "greedy")
    assert np.array_equal(classifier.model_.weights, small.weights)
    assert classifier.explain(DISTANCES[3]).margin == (
        small.explain(DISTANCES[3, small.exemplars]).margin
    )
    assert len(pickle.dumps(classifier)) < DISTANCES.nbytes / 5


def test_auto_takes_the_smallest_size_within_one_standard_error():
    D, y = data.digits().matrix[:150:3, :150:3], data.digits().labels[:150:3]

    def error(model):  # the classes are in blocks, so dealing them out gives these folds
        folds = PredefinedSplit(np.arange(len(y)) % 5)
        return np.mean(cross_val_predict(model, D, y, cv=folds) != y)

    classifier = ExemplarClassifier(of_distances()).fit(D, y)
    curve, dense = classifier.size_curve_, error(of_distances())
    errors = [error(ExemplarClassifier(of_distances(), size)) for size in curve.sizes]
    assert (curve.dense_error, curve.errors.tolist()) == (dense, errors)
    enough = curve.sizes[errors <= dense + np.sqrt(dense * (1 - dense) / len(y))]
    assert 1 < enough[0] == curve.chosen == len(classifier.exemplars_) < curve.sizes[-1]


def test_auto_takes_classes_of_one_or_two_points():
    labels = np.array(["alone", "pair", "pair", *LABELS[3:]])
    assert len(ExemplarClassifier().fit(FLOWERS, labels).classes_) == 5
    with pytest.raises(ValueError, match="Every point has a class of its own"):
        ExemplarClassifier().fit(FLOWERS[:3], [0, 1, 2])


@pytest.mark.parametrize(
    "settings", [{}, {"transform_output": "pandas", "enable_metadata_routing": True}]
)
def test_it_takes_frames_and_is_searched_under_any_global_settings(settings):
    frame = pd.DataFrame(DISTANCES, index=NAMES, columns=NAMES)
    with sklearn.config_context(**settings):
        classifier = ExemplarClassifier(of_distances()).fit(frame, pd.Series(LABELS, index=NAMES))
        unmeasured = frame[list(classifier.model_.names)].reindex(columns=NAMES)
        assert classifier.score(unmeasured, LABELS) > 0.85

        grid = {"n_exemplars": [2, 4], "estimator__spectrumcorrection__method": ["flip"]}
        search = GridSearchCV(ExemplarClassifier(of_distances()), grid, cv=2, error_score="raise")
        assert search.fit(DISTANCES, LABELS).best_score_ > 0.85
        assert len(search.best_estimator_.exemplars_) == search.best_params_["n_exemplars"]
        scaled = make_pipeline(StandardScaler(), ExemplarClassifier(n_exemplars=4))
        assert scaled.fit(FLOWERS, LABELS).score(FLOWERS, LABELS) > 0.85


def test_columns_that_are_named_by_numbers_are_not_silently_mixed_up():
    frame = pd.DataFrame(DISTANCES, columns=range(100, 150))
    classifier = ExemplarClassifier(of_distances(), 3).fit(frame, LABELS)
    assert classifier.score(frame, LABELS) == classifier.score(pd.DataFrame(DISTANCES), LABELS)
    with pytest.raises(ValueError, match="No column is named"):
        classifier.predict(frame.iloc[:, ::-1])


def test_more_exemplars_than_points_keep_all_with_a_warning():
    with pytest.warns(UserWarning, match="all 50 points are kept"):
        assert len(ExemplarClassifier(n_exemplars=51).fit(FLOWERS, LABELS).exemplars_) == 50


def test_the_default_estimators_parameters_can_be_set_without_changing_the_default():
    assert ExemplarClassifier().set_params(estimator__epochs=2).estimator.epochs == 2
    assert ExemplarClassifier().estimator is None


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_exemplars": "many"}, 'unless it is "auto"'),
        ({"method": "omp"}, "method must be one of"),
        ({"estimator": KernelNeuralGas()}, "For a map or a gas, call distil"),
    ],
)
def test_bad_parameters_are_refused_and_leave_the_old_model(parameters, message):
    classifier = ExemplarClassifier(KernelRSLVQ(epochs=1), 3).fit(FLOWERS, LABELS)
    before = classifier.model_
    with pytest.raises(ValueError, match=message):
        classifier.set_params(**parameters).fit(FLOWERS[:, :2], LABELS)
    assert (classifier.model_, classifier.n_features_in_) == (before, 4)
