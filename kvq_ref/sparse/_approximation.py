"""What a sparsifier takes, what it returns, and how its error is measured."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._util.gram import check_coefficients, check_prototype
from kvq_ref._util.types import Indices, Matrix, Vector

EPS = float(np.finfo(np.float64).eps)


@dataclass(frozen=True, eq=False)
class Approximation:
    """A sparse stand-in for one prototype. Neither it nor its arrays can be changed.

    Attributes
    ----------
    coef : ndarray of shape (n,)
        The weight of each point. It is exactly 0 outside the support.
    support : ndarray of int
        The points with a weight, in ascending order.
    error : float
        The squared distance to the prototype; see `approximation_error`.
    gap : float or None
        For an exact method, a proven bound on how far its objective lies above the optimum, up to
        the rounding of float64. Each method says what its objective is. None for the others.
    """

    coef: Vector
    support: Indices = field(init=False)
    error: float
    gap: float | None = None

    def __post_init__(self) -> None:
        coef = np.asarray(self.coef, dtype=np.float64) + 0.0  # A copy, and without any -0.0.
        for name, array in (("coef", coef), ("support", np.flatnonzero(coef))):
            array.setflags(write=False)
            object.__setattr__(self, name, array)

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickled arrays come back writable, unless they pass through the constructor.
        return type(self), (self.coef, self.error, self.gap)


def approximation_error(gram: ArrayLike, gamma: ArrayLike, coef: ArrayLike) -> float:
    r"""Return the squared distance in feature space between a prototype and its stand-in.

    .. math:: e(\alpha) = \Big\|\sum_i (\alpha_i - \gamma_i)\,\Phi(x_i)\Big\|^2
              \quad = (\alpha - \gamma)^\top K (\alpha - \gamma)

    Parameters
    ----------
    gram : array-like of shape (n, n)
        The Gram matrix :math:`K`.
    gamma : array-like of shape (n,)
        The prototype's coefficients :math:`\gamma`.
    coef : array-like of shape (n,)
        The stand-in's coefficients :math:`\alpha`.

    Returns
    -------
    float
        The error. It is negative only if `gram` is indefinite.

    Examples
    --------
    >>> approximation_error([[1, 0], [0, 1]], [0.5, 0.5], [1, 0])
    0.5
    """
    gram, gamma = check_prototype(gram, gamma)
    coef = check_coefficients("coef", coef, gram)
    error = squared_error(gram, gamma, coef)
    if error >= 0:
        return error
    rounding = len(gram) * EPS * squared_error(np.abs(gram), 0 * gamma, np.abs(coef - gamma))
    return error if error < -rounding else 0.0


def squared_error(gram: Matrix, gamma: Vector, coef: Vector) -> float:
    """Return the formula of `approximation_error`, for input that has been checked."""
    return float((coef - gamma) @ gram @ (coef - gamma))
