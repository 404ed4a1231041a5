import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import (
    KERNELS,
    WITH_BANDWIDTH,
    WITH_METRIC,
    grid,
    into_domain,
    numeric_gradient,
    over,
    random_points,
)
from numpy.testing import assert_allclose
from sklearn.base import clone

from kvq_ref import kernels, rules
from kvq_ref.spaces import AdaptiveSpace, DataSpace
from kvq_ref.spaces._lbfgs import Objective

RATE = 1e-4
every_state = given(points=grid(5, 3), g=grid(4))


@over(KERNELS)
@every_state
def test_prototypes_step_down_the_gradient(kernel, points, g):
    X, W = np.split(into_domain(kernel, points), [1])
    space = DataSpace(X, W, kernel)
    space.move(0, g, RATE)
    gradient = numeric_gradient(lambda W: kernel.squared_distance(X[0], W) @ g, W)
    assert_allclose((W - space.prototypes) / RATE, gradient, rtol=1e-6, atol=1e-6)


@over(WITH_METRIC)
@pytest.mark.parametrize("shape", [(3,), (2, 3), (3, 3)], ids=["relevance", "rank2", "matrix"])
@settings(max_examples=15)
@given(points=grid(5, 3), g=grid(4), data=st.data())
def test_the_metric_steps_down_the_gradient(kernel, shape, points, g, data):
    X, W = np.split(points, [1])
    omega = data.draw(grid(*shape).filter(np.any))
    omega /= np.linalg.norm(omega)

    def cost(W, omega):
        matrix = np.diag(omega) if omega.ndim == 1 else omega
        return kernel.squared_distance(matrix @ X[0], W @ matrix.T) @ g

    space = AdaptiveSpace(X, W, kernel, omega=omega, metric_rate=3.0)
    assert_allclose(space.distances(0) @ g, cost(W, omega))
    space.move(0, g, 0.01)
    expected = omega - 0.03 * numeric_gradient(lambda omega: cost(W, omega), omega)
    assert_allclose(space.omega, expected / np.linalg.norm(expected), atol=1e-8)
    expected = W - 0.01 * numeric_gradient(lambda W: cost(W, omega), W)
    assert_allclose(space.prototypes, expected, atol=1e-8)


@over(WITH_BANDWIDTH)
@every_state
def test_the_bandwidth_steps_down_the_gradient(kernel, points, g):
    X, W = np.split(into_domain(kernel, points), [1])

    def cost(log_s):
        return clone(kernel).set_params(bandwidth=np.exp(log_s)).squared_distance(X[0], W) @ g

    space, log_s = AdaptiveSpace(X, W, kernel, bandwidth_rate=1.0), np.log(kernel.bandwidth)
    space.move(0, g, 0.01)
    assert_allclose(np.log(space.kernel.bandwidth), log_s - 0.01 * numeric_gradient(cost, log_s))


@pytest.mark.parametrize("omega", [[0.6, 0.8], [[0.6, 0.0], [0.48, 0.64]]])
@given(points=grid(7, 2), g=grid(3, 4))
def test_a_batch_steps_down_the_sum_of_its_gradients(omega, points, g):
    (X, W), omega, batch = np.split(points, [3]), np.array(omega), np.array([2, 0, 2])

    def table(W, omega, log_s):
        matrix = np.diag(omega) if omega.ndim == 1 else omega
        return kernels.Gaussian(np.exp(log_s)).squared_distance(X[batch] @ matrix.T, W @ matrix.T)

    def stepped(position, start=(W, omega, 0.0)):
        def cost(value):
            return np.vdot(g, table(*start[:position], value, *start[position + 1 :]))

        return start[position] - 0.01 * numeric_gradient(cost, start[position])

    space = AdaptiveSpace(X, W, kernels.Gaussian(1.0), omega=omega, bandwidth_rate=1.0)
    assert_allclose(space.distances(batch), table(W, omega, 0.0), atol=1e-14)
    space.move(batch, g, 0.01)
    assert_allclose(space.prototypes, stepped(0), atol=1e-8)
    assert_allclose(space.omega, stepped(1) / np.linalg.norm(stepped(1)), atol=1e-8)
    assert_allclose(np.log(space.kernel.bandwidth), stepped(2), atol=1e-8)


@over([kernels.InfinitePolynomial(), kernels.JensenShannon(1.0), kernels.Exponential()])
def test_a_hard_push_stays_inside_the_domain(kernel):
    X, W = np.split(random_points(kernel, np.random.default_rng(0), 5), [1])
    space = DataSpace(X, W, kernel)
    for _ in range(5):
        space.move(0, -np.ones(4), rate=1e3)
        assert kernel.domain.contains(space.prototypes).all()


@over(KERNELS)
@pytest.mark.parametrize("shape", [(3,), (2, 3)])
def test_the_full_batch_gradient_is_that_of_its_cost(kernel, shape):
    rng = np.random.default_rng(0)
    X, W = random_points(kernel, rng, 12), random_points(kernel, rng, 4)
    own = rng.integers(2, size=(12, 1)) == np.arange(4) % 2
    omega = rng.normal(size=shape) if kernel in WITH_METRIC else None
    space = AdaptiveSpace(X, W, kernel, omega=omega, bandwidth_rate=int(kernel in WITH_BANDWIDTH))
    objective = Objective(space, lambda d: rules.rslvq(d, own, 2.0))
    x = objective.start + 0.1
    x[0] = -3  # outside the two bounded domains
    assert_allclose(objective(x)[1], numeric_gradient(lambda x: objective(x)[0], x), 1e-6, 1e-7)
