import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris

from kvq_ref import KernelNeuralGas, KernelRSLVQ
from kvq_ref.sparse import sparse_training

X, y = load_iris(return_X_y=True)


@pytest.mark.parametrize("k", [1, 5, 20])
@pytest.mark.parametrize(
    "model", [KernelRSLVQ(), KernelRSLVQ(convex=True), KernelNeuralGas(n_prototypes=3)], ids=repr
)
def test_bisection_comes_near_the_wanted_sparsity(model, k):
    sparse = sparse_training(model.set_params(epochs=3, random_state=0), X, y, k)
    assert np.count_nonzero(sparse.coef_) / 3 == pytest.approx(k, rel=0.35)
    assert model.l1 == 0
    assert not hasattr(model, "coef_")


def test_the_result_can_be_trained_again_even_without_a_seed():
    sparse = sparse_training(KernelRSLVQ(epochs=1), X, y, 5, max_fits=2)
    assert_array_equal(clone(sparse).fit(X, y).coef_, sparse.coef_)


def test_k_below_one_is_refused():
    with pytest.raises(ValueError, match="at least 1"):
        sparse_training(KernelRSLVQ(), X, y, 0.5)
