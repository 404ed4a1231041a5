"""The metric and the isometry, against feature maps that share no code with the kernels."""

from itertools import product
from math import factorial, prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_cases import KERNELS, grid_points, into_domain, over
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

from kvq_ref import DistanceConversion, kernels
from kvq_ref.conformance import strategies
from kvq_ref.spaces import DataSpace, FeatureSpace


def euclidean(features):
    return ((features[:, None] - features) ** 2).sum(axis=-1)


def monomials(X, degree):
    """Every ordered product of `degree` entries, so that their inner product is (v·w)^degree."""
    choices = list(product(range(X.shape[1]), repeat=degree))
    return np.array([[prod(x[i] for i in choice) for choice in choices] for x in X], dtype=float)


def exponential_series(X, order):
    """The features x^n / √n! of exp(v·w) up to a total degree, and a bound on what is left out."""
    powers = [n for n in product(range(order + 1), repeat=X.shape[1]) if sum(n) <= order]
    features = [(X**n).prod(axis=1) / np.sqrt(float(prod(map(factorial, n)))) for n in powers]
    t = (X**2).sum(axis=1).max()
    return np.column_stack(features), t ** (order + 1) / factorial(order + 1) * np.exp(t)


@over(KERNELS)
@given(data=st.data())
def test_root_of_d_is_a_metric(kernel, data):
    X = data.draw(strategies.points(kernel))
    d = kernel.squared_distance(X, X)
    assert_allclose(d, d.T, rtol=1e-12)
    assert (d >= 0).all()
    assert (d.diagonal() == 0).all()
    root = np.sqrt(d)
    assert (root[:, None, :] <= (root[:, :, None] + root) * (1 + 1e-12)).all()


@over([kernel for kernel in KERNELS if kernel.universal])
@given(X=grid_points(2), exponent=st.integers(1, 14))
def test_universal_kernels_part_distinct_points(kernel, X, exponent):
    v, w = into_domain(kernel, X)
    near = v + 10.0**-exponent
    assert kernel.squared_distance(v, near) > 0
    assert (kernel.squared_distance(v, w) > 0) == (v != w).any()


@over(KERNELS)
@given(data=st.data())
def test_isometry_with_a_factored_gram_matrix(kernel, data):
    X = data.draw(strategies.points(kernel))
    values, vectors = np.linalg.eigh(kernel(X))
    assert values[0] >= -1e-13 * values[-1]
    features = vectors * np.sqrt(values.clip(min=0))
    assert_allclose(kernel.squared_distance(X, X), euclidean(features), atol=1e-12 * values[-1])


@given(kernel=strategies.kernels(), data=st.data())
def test_a_prototype_on_a_point_has_the_same_distances_in_both_spaces(kernel, data):
    X = data.draw(strategies.points(kernel))
    gram = kernel(X)
    vectors, combinations = DataSpace(X, X, kernel), FeatureSpace(gram, np.eye(len(X)))
    assert_allclose(combinations.all_distances(), vectors.all_distances(), atol=1e-12 * gram.max())


@given(X=strategies.points(), data=st.data())
def test_the_three_forms_of_a_combinations_distance_agree(X, data):
    """From explicit features, from similarities, and from squared distances alone."""
    coef, D = data.draw(strategies.coefficients(len(X))), euclidean(X)
    explicit = ((X[:, None] - coef @ X) ** 2).sum(axis=-1)
    rounding = 1e-13 * (X**2).sum() * np.abs(coef).sum(axis=1).max() ** 2
    assert_allclose(FeatureSpace(X @ X.T, coef).all_distances(), explicit, atol=rounding)
    assert_allclose(D @ coef.T - np.vecdot(coef @ D, coef) / 2, explicit, atol=rounding)
    centred = DistanceConversion(squared=True).fit_transform(D)
    assert_allclose(FeatureSpace(centred, coef).all_distances(), explicit, atol=rounding)


@given(X=grid_points(4), degree=st.integers(1, 4), offset=st.sampled_from([0, 0.25, 4]))
def test_isometry_with_monomials(X, degree, offset):
    features = monomials(np.column_stack([X, np.full(len(X), offset**0.5)]), degree)
    d = kernels.Polynomial(degree, offset).squared_distance(X, X)
    assert_allclose(d, euclidean(features), rtol=1e-12, atol=1e-13)


@given(X=grid_points(4), order=st.sampled_from([6, 12, 20]))
def test_isometry_with_the_exponential_series(X, order):
    X = X[:, :2]
    features, remainder = exponential_series(X, order)
    missing = kernels.Exponential().squared_distance(X, X) - euclidean(features)
    assert missing.min() >= -1e-13
    assert missing.max() <= 4 * remainder + 1e-13


@given(X=grid_points(4), order=st.sampled_from([6, 12, 20]), s=st.sampled_from([0.9, 2.0]))
def test_isometry_with_the_gaussian_series(X, order, s):
    X = X[:, :2]
    features, remainder = exponential_series(X / s, order)
    features *= np.exp(-(X**2).sum(axis=1, keepdims=True) / (2 * s**2))
    missing = kernels.Gaussian(s).squared_distance(X, X) - euclidean(features)
    assert missing.min() >= -1e-13
    assert missing.max() <= 4 * remainder + 1e-13


def test_counterexample_a_kernel_that_is_not_injective():
    v = np.array([0.3, -1.7])
    assert kernels.Polynomial(2, offset=0).squared_distance(v, -v) == 0
    assert kernels.Polynomial(2, offset=1).squared_distance(v, -v) > 1


def test_counterexample_a_midpoint_without_a_pre_image():
    def to_midpoint(w):
        gram = kernels.Gaussian(1.0)([[-1.0], [1.0], [w]])
        return FeatureSpace(gram, [[0.5, 0.5, 0.0]]).distances(2)[0]

    coarse = min(np.linspace(-6, 6, 241), key=to_midpoint)
    nearest = minimize_scalar(to_midpoint, bounds=(coarse - 0.05, coarse + 0.05))
    assert nearest.fun == pytest.approx(1.5 + np.exp(-2) / 2 - 2 * np.exp(-0.5))
    assert nearest.fun > 0.354
