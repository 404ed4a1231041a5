"""Values, distances and gradients, against the textbook formulas in 250-digit arithmetic."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from kernel_cases import KERNELS, grid, into_domain, numeric_gradient, over, random_points
from numpy.testing import assert_allclose

from kvq_ref import kernels


def textbook(kernel, v, w):
    p = {name: Decimal(value) for name, value in kernel.get_params().items()}
    pairs = list(zip(v, w, strict=True))
    dot, square = sum(a * b for a, b in pairs), sum((a - b) ** 2 for a, b in pairs)
    match kernel:
        case kernels.Linear():
            return dot
        case kernels.Gaussian():
            return (-square / (2 * p["bandwidth"] ** 2)).exp()
        case kernels.StudentT():
            return (p["b"] + square / p["bandwidth"] ** 2) ** -p["a"]
        case kernels.Exponential():
            return dot.exp()
        case kernels.Polynomial():
            return (p["offset"] + dot) ** p["degree"]
        case kernels.InfinitePolynomial():
            return (1 - dot) ** -p["a"]
    js = sum(a * (2 * a / (a + b)).ln() + b * (2 * b / (a + b)).ln() for a, b in pairs) / 2
    return (-js / p["bandwidth"]).exp()


def assert_exact(kernel, v, w, rtol):
    with localcontext(prec=250):
        V, W, h = [*map(Decimal, v)], [*map(Decimal, w)], Decimal("1e-45")

        def d(shift=0, axis=0):
            U = [x + shift * (i == axis) for i, x in enumerate(W)]
            return textbook(kernel, V, V) - 2 * textbook(kernel, V, U) + textbook(kernel, U, U)

        value, distance = float(textbook(kernel, V, W)), float(d())
        gradient = np.array([float((d(h, i) - d(-h, i)) / (2 * h)) for i in range(len(W))])
    assert_allclose(kernel(v, w), value, rtol=rtol)
    assert_allclose(kernel.squared_distance(v, w), distance, rtol=rtol)
    assert_allclose(kernel.distance_gradient(v, w), gradient, 0, rtol * np.abs(gradient).max())


@over(KERNELS)
@pytest.mark.parametrize("apart", [0.04, 1e-4, 1e-8, 1e-13])
def test_near_points_keep_their_digits(kernel, apart):
    rng = np.random.default_rng(0)
    for v in random_points(kernel, rng, 3):
        assert_exact(kernel, v, v + apart * rng.uniform(-1, 1, 3), rtol=1e-12)


@pytest.mark.parametrize(
    ("kernel", "v", "w"),
    [
        (kernels.Linear(), [1e9, 1e9], [1e9 + 1, 1e9]),
        (kernels.Gaussian(1.0), [1e9, 1e9], [1e9 + 1, 1e9]),
        (kernels.Gaussian(1.0), [0.0, 1.0], [15.0, 2.0]),
        (kernels.StudentT(1.0, 2, 3), [0.0, 1.0], [1e6, 2.0]),
        (kernels.Exponential(), [25.0, 1.0], [-20.0, 3.0]),
        (kernels.Exponential(), [25.0, 1.0], [25.0, 1.001]),
        (kernels.Polynomial(5, 1), [1e8, 1.0], [1e-3, 2.0]),
        (kernels.Polynomial(1, 7), [1e8, 1.0], [1e-3, 2.0]),
        (kernels.InfinitePolynomial(2), [0.999, 0.0], [-0.1, 0.2]),
        (kernels.JensenShannon(1.0), [1e-20, 1.0], [3.0, 1e-12]),
    ],
)
def test_far_points_keep_their_digits(kernel, v, w):
    assert_exact(kernel, v, w, rtol=1e-11)
    assert_exact(kernel, w, v, rtol=1e-11)


@over(KERNELS)
@given(X=grid(4, 3))
def test_distance_gradient_matches_finite_differences(kernel, X):
    v, *W = into_domain(kernel, X)
    expected = numeric_gradient(lambda W: kernel.squared_distance(v, W).sum(), W)
    assert_allclose(kernel.distance_gradient(v, W), expected, rtol=1e-6, atol=1e-7)


@over(KERNELS)
def test_the_accurate_forms_restate_the_plain_ones(kernel):
    rng = np.random.default_rng(0)
    V, W = random_points(kernel, rng, 20), random_points(kernel, rng, 20)
    assert_allclose(
        kernel.pair_distance(V, W), kernels.Kernel.pair_distance(kernel, V, W), rtol=1e-10
    )
    assert_allclose(
        kernel.pair_gradient(V, W), kernels.Kernel.pair_gradient(kernel, V, W), atol=1e-12
    )
    assert_allclose(kernel(V, W).diagonal(), kernel.value(V, W), rtol=1e-12)
    assert_allclose(
        kernel.squared_distance(V, W).diagonal(), kernel.pair_distance(V, W), rtol=1e-12
    )
