"""Every kernel, points in its domain, and finite differences."""

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from kvq_ref import kernels

KERNELS = [
    kernels.Linear(),
    kernels.Gaussian(0.7),
    kernels.StudentT(0.7, a=1.5, b=2),
    kernels.Exponential(),
    kernels.Polynomial(3, 0.5),
    kernels.InfinitePolynomial(1.5),
    kernels.JensenShannon(0.3),
]
WITH_METRIC = KERNELS[:5]
WITH_BANDWIDTH = [kernel for kernel in KERNELS if hasattr(kernel, "bandwidth")]

seeds = st.integers(0, 2**32 - 1)


def over(chosen):
    return pytest.mark.parametrize("kernel", chosen, ids=lambda kernel: type(kernel).__name__)


def into_domain(kernel, X):
    """Map points of the cube [-1, 1]^p, p <= 4, into the kernel's domain."""
    if isinstance(kernel.domain, kernels.Positive):
        return X + 1.05
    return 0.45 * X if isinstance(kernel, kernels.InfinitePolynomial) else X


def grid_points(rows):
    """Points on a coarse grid, so that duplicates and ties are common."""
    shapes = st.tuples(st.just(rows), st.integers(1, 4))
    return arrays(int, shapes, elements=st.integers(-8, 8)).map(lambda X: X / 8)


def grid(*shape):
    """Eighths between -1 and 1."""
    return arrays(int, shape, elements=st.integers(-8, 8), fill=st.nothing()).map(lambda X: X / 8)


def untied(strategy):
    """Add a fixed irregular ripple, for properties that hold only where no winner is tied."""
    return strategy.map(lambda X: X + np.sin(np.arange(X.size) ** 2 + 1).reshape(X.shape) / 50)


def random_points(kernel, rng, rows, features=3):
    return into_domain(kernel, rng.uniform(-1, 1, size=(rows, features)))


def numeric_gradient(function, x, step=1e-6):
    x = np.array(x, dtype=float)
    shifts = step * np.eye(x.size).reshape(-1, *x.shape)
    slopes = [(function(x + shift) - function(x - shift)) / (2 * step) for shift in shifts]
    return np.reshape(slopes, x.shape)
