import numpy as np
import pytest
from kernel_cases import KERNELS, over, random_points
from numpy.testing import assert_allclose
from sklearn.datasets import make_moons
from sklearn.kernel_approximation import Nystroem
from sklearn.svm import SVC

from kvq_ref import GLVQ, KernelRSLVQ, NeuralGas, kernels


class Multiquadric(kernels.Kernel):
    def value(self, v, w):
        return (1 + np.vecdot(v - w, v - w)) ** -0.5

    def derivative(self, v, w):
        return self.value(v, w)[..., None] ** 3 * (v - w)


@over([*KERNELS, Multiquadric(), kernels.Gaussian()])
def test_check_derivative_passes_right_ones(kernel):
    assert kernels.check_derivative(kernel) < 1e-8


@pytest.mark.parametrize("factor", [-1, 2, 1.0001, np.nan])
def test_check_derivative_shows_both_sides_of_a_wrong_one(factor):
    class Wrong(Multiquadric):
        def derivative(self, v, w):
            return factor * super().derivative(v, w)

    with pytest.raises(AssertionError, match="finite differences"):
        kernels.check_derivative(Wrong())


def test_check_derivative_names_a_formula_that_does_not_broadcast():
    class OnePair(Multiquadric):
        def value(self, v, w):
            return (1 + np.sum((v - w) ** 2)) ** -0.5

    with pytest.raises(AssertionError, match="pair by pair"):
        kernels.check_derivative(OnePair())


def test_a_users_kernel_trains_in_both_spaces():
    X, y = make_moons(100, noise=0.05, random_state=0)
    for model in GLVQ(prototypes_per_class=4, metric="matrix"), KernelRSLVQ():
        assert model.set_params(kernel=Multiquadric(), random_state=0).fit(X, y).score(X, y) > 0.95
    gas = NeuralGas(kernel=Multiquadric(), random_state=0).fit(X)
    assert gas.quantisation_error(X) < 0.1


def test_scikit_learn_accepts_a_kernel():
    X, y = make_moons(40, noise=0.2, random_state=0)
    kernel = kernels.Gaussian(0.5)
    ours, theirs = SVC(kernel=kernel).fit(X, y), SVC(gamma=2.0).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-8)
    features = Nystroem(kernel=kernel, n_components=40).fit_transform(X)
    assert_allclose(features @ features.T, kernel(X), atol=1e-6)


@over(KERNELS)
def test_shapes(kernel):
    X = random_points(kernel, np.random.default_rng(0), 5)
    assert isinstance(kernel(X[0], X[1]), float)
    assert kernel(X, X[:2]).shape == kernel.squared_distance(X, X[:2]).shape == (5, 2)
    assert kernel.distance_gradient(X[0], X[:2]).shape == (2, 3)


@pytest.mark.parametrize(
    ("kernel", "X", "message"),
    [
        (kernels.Gaussian(), [[1.0]], "no bandwidth"),
        (kernels.Gaussian(-1), [[1.0]], "bandwidth must be"),
        (kernels.StudentT(1, b=0), [[1.0]], "offset b"),
        (kernels.Polynomial(1.5), [[1.0]], "degree"),
        (kernels.Polynomial(2, -1), [[1.0]], "offset"),
        (kernels.Polynomial(9), [[1e80]], "overflows"),
        (kernels.Linear(), [[np.nan]], "NaN"),
        (kernels.Linear(), [[1.0, 2.0]], "number of features"),
        (kernels.Exponential(), [[30.0]], "Scale the data down"),
        (kernels.InfinitePolynomial(), [[0.2], [1.0]], "Row 1 .* open ball"),
        (kernels.JensenShannon(1), [[0.0]], "positive.*pseudo-count"),
    ],
)
def test_bad_input(kernel, X, message):
    for call in kernel, kernel.squared_distance:
        with pytest.raises(ValueError, match=message):
            call(X, [[0.5]])


def squared(kernel, with_derivative):
    """Return a subclass's kernel k², and the same kernel written on the bare base class."""

    class Squared(type(kernel)):
        def value(self, v, w):
            return super().value(v, w) ** 2

    class Whole(Squared):
        def derivative(self, v, w):
            return 2 * kernel.value(v, w)[..., None] * super().derivative(v, w)

    class Bare(kernels.Kernel):
        domain = kernel.domain

        def value(self, v, w):
            return kernel.value(v, w) ** 2

        def derivative(self, v, w):
            return 2 * kernel.value(v, w)[..., None] * kernel.derivative(v, w)

    return (Whole if with_derivative else Squared)(**kernel.get_params()), Bare()


@over(KERNELS)
@pytest.mark.parametrize("model", [NeuralGas, KernelRSLVQ])
def test_a_subclass_that_overrides_value_keeps_nothing_of_its_parents_kernel(kernel, model):
    X, y = random_points(kernel, np.random.default_rng(0), 20), np.arange(20) % 2
    subclass, bare = (
        model(kernel=k, epochs=2, random_state=0).fit(X, y) for k in squared(kernel, True)
    )
    assert_allclose(subclass.transform(X), bare.transform(X), rtol=1e-9, atol=1e-12)
    assert_allclose(subclass.predict(X), bare.predict(X))


@over(KERNELS)
def test_an_inherited_derivative_that_no_longer_fits_is_refused(kernel):
    X = random_points(kernel, np.random.default_rng(0), 20)
    subclass, bare = squared(kernel, False)
    assert_allclose(subclass.squared_distance(X, X), bare.squared_distance(X, X))
    for call in NeuralGas(kernel=subclass).fit, lambda X: subclass.distance_gradient(X[0], X):
        with pytest.raises(ValueError, match="Define derivative"):
            call(X)


def test_an_inherited_derivative_that_still_fits_is_used():
    class Lifted(kernels.Gaussian):
        def value(self, v, w):
            return super().value(v, w) + 1

    v, W = [0.0, 1.0], [[1.0, 1.0], [0.5, 0.0]]
    assert_allclose(Lifted(1).distance_gradient(v, W), kernels.Gaussian(1).distance_gradient(v, W))
