"""Set a kernel's derivative beside finite differences of its value."""

from typing import Protocol

import numpy as np

from kvq_ref._util.types import Array, Matrix, Vector
from kvq_ref.kernels._domains import Ball, Domain, Positive


class Formulas(Protocol):
    """The two methods of a kernel that are compared."""

    def value(self, v: Array, w: Array) -> Array: ...

    def derivative(self, v: Array, w: Array) -> Array: ...


def derivative_error(kernel: Formulas, points: Matrix, tolerance: float = 1e-6) -> float:
    """Return the largest relative error over all pairs of points. Above `tolerance`, raise."""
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


def _central_differences(kernel: Formulas, V: Matrix, W: Matrix, step: float) -> Matrix:
    def along(shift: Vector) -> Vector:
        return (kernel.value(V, W + shift) - kernel.value(V, W - shift)) / (2 * step)

    return np.column_stack([along(shift) for shift in step * np.eye(W.shape[1])])


def _check_broadcasting(kernel: Formulas, V: Matrix, W: Matrix) -> None:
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


def points_in(domain: Domain) -> Matrix:
    """Return six fixed points of a domain."""
    points = np.random.default_rng(0).uniform(-0.5, 0.5, size=(6, 3))
    if isinstance(domain, Positive):
        return points + 0.6 + domain.floor
    return points * min(domain.radius, 1) if isinstance(domain, Ball) else points
