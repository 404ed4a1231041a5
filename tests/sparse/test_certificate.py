import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import seeds
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline

import kvq_ref as kvq
from kvq_ref.kernels import Linear
from kvq_ref.sparse import certify, sparsify


@pytest.mark.parametrize(
    "model",
    [
        kvq.KernelGLVQ(prototypes_per_class=2),
        kvq.KernelRSLVQ(prototypes_per_class=2, decision="nearest"),
        kvq.KernelSOM(shape=3),
        kvq.KernelNeuralGas(n_prototypes=3),
    ],
    ids=repr,
)
@settings(max_examples=25)
@given(
    seed=seeds,
    method=st.sampled_from(["nearest_exemplars", "truncated_hull", "omp", "greedy_hull"]),
    k=st.integers(1, 6),
)
def test_no_certified_point_changes_its_label(model, seed, method, k):
    X, y = make_blobs(224, cluster_std=2, random_state=seed)
    y[:2] = 0, 1
    dense = model.set_params(epochs=2, random_state=seed).fit(X[:24], y[:24])
    sparse = sparsify(dense, method, k=k)
    certified = certify(dense, sparse, X)
    assert_array_equal(sparse.predict(X)[certified], dense.predict(X)[certified])


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_the_certificate_equals_the_inequality_on_explicit_vectors(scale):
    X, y = make_blobs(300, n_features=3, cluster_std=4, random_state=0)
    X *= scale
    dense = kvq.KernelGLVQ(kernel=Linear(), epochs=2, random_state=0).fit(X[:30], y[:30])
    sparse = sparsify(dense, "greedy_hull", k=1)
    W, moves = dense.coef_ @ X[:30], np.linalg.norm((sparse.coef_ - dense.coef_) @ X[:30], axis=1)
    expected = [
        all(d[r] - d.min() > moves[r] + moves[d.argmin()] for r in range(3) if r != d.argmin())
        for d in cdist(X, W)
    ]
    assert 0.1 < np.mean(expected) < 0.9
    assert (sparse.predict(X) != dense.predict(X)).any()
    assert_array_equal(certify(dense, sparse, X), expected)


def test_a_pipeline_brings_its_diagonal():
    X, y = make_blobs(90, cluster_std=2, random_state=0)
    D = cdist(X, X[:40], "chebyshev")
    model = kvq.KernelGLVQ(kernel="precomputed", epochs=2, random_state=0)
    dense = make_pipeline(kvq.DistanceConversion(), kvq.SpectrumCorrection(), model)
    sparse = sparsify(dense.fit(D[:40], y[:40]), "omp", k=3)
    certified = certify(dense, sparse, D)
    assert certified.any()
    assert_array_equal(sparse.predict(D)[certified], dense.predict(D)[certified])
    with pytest.raises(ValueError, match="diagonal="):
        certify(model, sparse[-1], dense[:-1].transform(D))
    with pytest.raises(ValueError, match="negative"):
        certify(dense, sparse, D, diagonal=np.zeros(90))
    with pytest.raises(ValueError, match="in that order"):
        certify(sparse, dense, D)
