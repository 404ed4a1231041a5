"""Check a kernel's derivative against finite differences of its value."""

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._util import check
from kvq_ref._util.arrays import Matrix, Vector
from kvq_ref.kernels._base import Kernel
from kvq_ref.kernels._domains import Ball, Domain, Positive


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
    points = _points_in(kernel.domain) if X is None else check.finite("X", X)
    if points.ndim != 2 or len(np.unique(points, axis=0)) < 2:
        raise ValueError("X must be a matrix that holds at least two different points as rows.")
    kernel.check_domain(points)
    kernel = kernel.for_data(points)
    V, W = np.repeat(points, len(points), axis=0), np.tile(points, (len(points), 1))
    _check_broadcasting(kernel, V, W)
    analytic = kernel.derivative(V, W)

    # No one step suits every scale, so each entry is judged by the step that suits it best.
    steps = np.ptp(points, axis=0).max() * np.logspace(-2, -8, 7)
    with np.errstate(all="ignore"):  # a long step may leave the domain
        numeric = np.array([_central_differences(kernel, V, W, step) for step in steps])
        best = np.nan_to_num(np.abs(numeric - analytic), nan=np.inf).argmin(axis=0)
    numeric = np.take_along_axis(numeric, best[None], axis=0)[0]
    errors = np.abs(analytic - numeric).max(axis=1) / (np.abs(numeric).max() or 1.0)
    worst = errors.argmax()
    if not errors[worst] <= tolerance:
        raise AssertionError(
            f"The derivative of {kernel!r} in w is off by {errors[worst]:.2g} (relative) at\n"
            f"  v = {V[worst]}\n  w = {W[worst]}\n"
            f"  derivative(v, w):   {analytic[worst]}\n  finite differences: {numeric[worst]}"
        )
    return float(errors[worst])


def _central_differences(kernel: Kernel, V: Matrix, W: Matrix, step: float) -> Matrix:
    def along(shift: Vector) -> Vector:
        return (kernel.value(V, W + shift) - kernel.value(V, W - shift)) / (2 * step)

    return np.column_stack([along(shift) for shift in step * np.eye(W.shape[1])])


def _check_broadcasting(kernel: Kernel, V: Matrix, W: Matrix) -> None:
    for formula in kernel.value, kernel.derivative:
        for v, w in (V, W), (V[0], W), (V, W[0]):
            singly = np.array(
                [formula(*pair) for pair in zip(*np.broadcast_arrays(v, w), strict=True)]
            )
            try:
                np.testing.assert_allclose(
                    formula(v, w), singly, 1e-9, 1e-12 * np.abs(singly).max()
                )
            except (AssertionError, ValueError) as error:
                raise AssertionError(
                    f"{type(kernel).__name__}.{formula.__name__} must work pair by pair on arrays "
                    "whose last axis holds the features: write np.vecdot(v, w) for v @ w, sum with "
                    "axis=-1, and multiply a vector by value[..., None]."
                ) from error


def _points_in(domain: Domain) -> Matrix:
    """Return six fixed points of a domain."""
    points = np.random.default_rng(0).uniform(-0.5, 0.5, size=(6, 3))
    if isinstance(domain, Positive):
        return points + 0.6 + domain.floor
    return points * min(domain.radius, 1) if isinstance(domain, Ball) else points
