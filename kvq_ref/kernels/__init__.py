r"""Kernels, and the metrics that they induce.

A kernel :math:`k(v, w) = \langle\Phi(v), \Phi(w)\rangle` measures the squared distance

.. math:: d(v, w) = \|\Phi(v) - \Phi(w)\|^2 \quad = k(v, v) - 2 k(v, w) + k(w, w).

>>> from kvq_ref import kernels
>>> kernel = kernels.Gaussian(bandwidth=1.0)
>>> kernel.squared_distance([[0.0], [100.0]], [[1.0]]).round(3)
array([[0.787],
       [2.   ]])
"""

from kvq_ref.kernels._adapters import CentredLinear, FromFunction, feature_kernel
from kvq_ref.kernels._bandwidth import (
    BandwidthKernel,
    Gaussian,
    JensenShannon,
    RadialKernel,
    StudentT,
)
from kvq_ref.kernels._base import Kernel
from kvq_ref.kernels._check import check_derivative
from kvq_ref.kernels._domains import Ball, Everywhere, Positive
from kvq_ref.kernels._inner_product import Exponential, InfinitePolynomial, Linear, Polynomial

__all__ = [
    "Ball",
    "Everywhere",
    "Exponential",
    "Gaussian",
    "InfinitePolynomial",
    "JensenShannon",
    "Kernel",
    "Linear",
    "Polynomial",
    "Positive",
    "StudentT",
    "check_derivative",
]
