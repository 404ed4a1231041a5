"""One call that checks a kernel's derivative."""

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._util.validation import check_finite
from kvq_ref.kernels._base import Kernel
from kvq_ref.kernels._differences import derivative_error, points_in


def check_derivative(
    kernel: Kernel, X: ArrayLike | None = None, *, tolerance: float = 1e-6
) -> float:
    """Compare a kernel's derivative with central differences of its value.

    Parameters
    ----------
    kernel : Kernel
        The kernel to check. A missing bandwidth is inferred.
    X : array of shape (n, features), optional
        All pairs of these points are tried. The default is six points in the kernel's domain.
    tolerance : float
        The largest error that passes, as a share of the largest derivative.

    Returns
    -------
    float
        The largest error, as such a share.

    Raises
    ------
    AssertionError
        With the worst pair and both sides, if the check fails.

    Examples
    --------
    >>> from kvq_ref.kernels import StudentT
    >>> check_derivative(StudentT()) < 1e-6
    True
    """
    points = points_in(kernel.domain) if X is None else check_finite("X", X)
    if points.ndim != 2 or len(np.unique(points, axis=0)) < 2:
        raise ValueError("X must be a matrix that holds at least two different points as rows.")
    kernel.check_domain(points)
    kernel = kernel.for_data(points)
    return derivative_error(kernel, points, tolerance)
