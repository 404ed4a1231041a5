"""Kernels that a feature-space model makes for itself, from its `kernel` parameter."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels

from kvq_ref._util.arrays import Array, Matrix
from kvq_ref.kernels._bandwidth import Gaussian
from kvq_ref.kernels._base import Kernel
from kvq_ref.kernels._inner_product import Linear
from kvq_ref.kernels.scales import spread, squared_euclidean

#: Data is far from the origin if its median's squared norm is this many times its spread. Distances
#: computed from such inner products lose six digits.
_FAR = 1e6


class FromFunction(Kernel):
    """A kernel of scikit-learn, by name, or a function of two matrices or of two vectors."""

    def __init__(self, function: str | Callable[..., Any]) -> None:
        self.function = function

    def value(self, v: Array, w: Array) -> Array:
        pair = np.vectorize(
            lambda v, w: self.gram_table(v[None], w[None]).item(), signature="(d),(d)->()"
        )
        return pair(v, w)

    def gram_table(self, X: Matrix, Y: Matrix) -> Matrix:
        if callable(self.function) and _takes_matrices(self.function, X[:1]):
            return np.array(self.function(X, Y), dtype=float)
        return pairwise_kernels(X, Y, metric=self.function)


class CentredLinear(Kernel):
    """The linear kernel around another `origin`. Its distances are those of `Linear`."""

    def __init__(self, origin: list[float]) -> None:
        self.origin = origin

    def value(self, v: Array, w: Array) -> Array:
        return np.vecdot(v - self.origin, w - self.origin)

    def gram_table(self, X: Matrix, Y: Matrix) -> Matrix:
        return (X - self.origin) @ (Y - self.origin).T


def feature_kernel(kernel: Any, X: Matrix) -> Kernel:
    """Return the kernel that a model's parameter stands for, fitted to the training points."""
    if isinstance(kernel, str) and kernel in kernel_metrics():
        kernel = {"rbf": Gaussian(), "linear": Linear()}.get(kernel, FromFunction(kernel))
    elif not callable(kernel) or isinstance(kernel, type):
        raise ValueError(
            'kernel must be an object from kvq_ref.kernels, such as Gaussian(), "precomputed", a '
            f"function, or one of scikit-learn's names {sorted(kernel_metrics())}, not {kernel!r}."
        )
    elif not isinstance(kernel, Kernel):
        kernel = FromFunction(kernel)
    if type(kernel) is Linear:
        origin = np.median(X, axis=0)
        if origin @ origin > _FAR * spread(X, squared_euclidean):
            kernel = CentredLinear(origin.tolist())
    kernel.check_domain(X)
    return kernel.for_data(X)


def _takes_matrices(function: Callable[..., Any], row: Matrix) -> bool:
    """Say whether a function takes two matrices, as for `SVC`, and not two vectors.

    It is tried on matrices of such unequal shapes that a formula for vectors fails on them.
    """
    rows = row.repeat(row.size + 1, axis=0)
    try:
        return np.shape(function(row, rows)) == (1, len(rows))
    except (TypeError, ValueError, IndexError):
        return False
