import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import kvq_ref as kvq

ESTIMATORS = [
    kvq.GLVQ(),
    kvq.RSLVQ(),
    kvq.SOM(),
    kvq.NeuralGas(),
    kvq.KernelGLVQ(),
    kvq.KernelRSLVQ(),
    kvq.KernelSOM(),
    kvq.KernelNeuralGas(),
    kvq.GLVQ(kernel=kvq.kernels.Gaussian(), metric="matrix", learn_bandwidth=True, solver="lbfgs"),
    kvq.RSLVQ(metric="relevance", epochs=3),
    kvq.KernelRSLVQ(kernel="precomputed", convex=True, epochs=3),
    kvq.SpectrumCorrection(),
    kvq.DistanceConversion(),
]


def expected_failures(estimator):
    if getattr(estimator, "kernel", None) != "precomputed":
        return {}
    reason = "transform needs each test point's k(x, x) as diagonal=, which this check cannot pass"
    checks = "fit_idempotent", "methods_sample_order_invariance", "methods_subset_invariance"
    return {f"check_{name}": reason for name in checks}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_contract(estimator, check):
    check(estimator)


def test_a_search_over_the_bandwidth_leaves_the_default_kernel_alone():
    X, y = load_iris(return_X_y=True)
    model = kvq.KernelRSLVQ(epochs=2, random_state=0)
    search = GridSearchCV(model, {"kernel__bandwidth": [1e-3, 1.0]}, cv=2).fit(X, y)
    assert search.best_estimator_.kernel_.bandwidth == 1.0
    model.set_params(kernel__bandwidth=5.0)
    assert kvq.KernelRSLVQ().kernel.bandwidth is None


@pytest.mark.parametrize("model", [kvq.GLVQ, kvq.SOM, kvq.KernelRSLVQ, kvq.KernelNeuralGas])
def test_data_frames_in_and_out(model):
    frame, y = load_iris(return_X_y=True, as_frame=True)
    fitted = model(epochs=1, random_state=0).set_output(transform="pandas").fit(frame, y)
    distances = fitted.transform(frame)
    assert isinstance(distances, pd.DataFrame)
    assert isinstance(fitted.predict(frame), np.ndarray)
    assert_allclose(distances, model(epochs=1, random_state=0).fit_transform(frame.to_numpy(), y))
