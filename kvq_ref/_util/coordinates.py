"""From inner products back to vectors, which is what solvers take."""

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._util.gram import check_coefficients, check_prototype, once
from kvq_ref._util.types import Indices, Matrix, Vector
from kvq_ref._util.validation import INDEFINITE_TOLERANCE, check_gram, check_square, require_kernel


def coordinates(
    gram: ArrayLike, gamma: ArrayLike, atoms: Indices | None = None
) -> tuple[Matrix, Vector]:
    r"""Return the mapped points as the columns of :math:`A`, and the prototype as :math:`w`.

    .. math:: A^\top A = K, \qquad w = A\gamma, \qquad e(\alpha) = \|A\alpha - w\|^2

    With `atoms`, an array of indices, :math:`A` has only their columns, and only their block of
    :math:`K` is factorised and checked.

    >>> A, w = coordinates([[1.0, 0.0], [0.0, 4.0]], [1.0, 1.0])
    >>> print(round(np.sum((A @ [1.0, 0.0] - w) ** 2), 9))
    4.0
    """
    if atoms is None:
        gram, gamma = check_prototype(gram, gamma)
        A = _factor_of_kernel(gram).copy()
        return A, A @ gamma
    gram = check_square("gram", gram)
    require_kernel(check_gram("gram", gram[np.ix_(atoms, atoms)]), "A convex problem")
    return embed(gram, check_coefficients("gamma", gamma, gram), atoms)


@once
def _factor_of_kernel(gram: Matrix) -> Matrix:
    require_kernel(gram, "A convex problem")
    return factor(gram, divisors(gram))


def embed(gram: Matrix, gamma: Vector, atoms: Indices) -> tuple[Matrix, Vector]:
    """Return the `coordinates` of some atoms and the prototype, for input that has been checked."""
    inner, norms = gram @ gamma, divisors(gram)
    block, edge = gram[np.ix_(atoms, atoms)], inner[atoms]
    joint = np.block([[block, edge[:, None]], [edge, inner @ gamma]])
    # Scale w by Σ|γᵢ|‖Φ(xᵢ)‖: its rounding error grows with that sum, even if cancelling makes ‖w‖
    # much smaller.
    vectors = factor(joint, np.append(norms[atoms], np.abs(gamma) @ norms or 1.0))
    return vectors[:, :-1], vectors[:, -1]


def factor(gram: Matrix, norms: Vector) -> Matrix:
    """Return F with FᵀF = K, where `norms` holds the rough lengths of F's columns.

    K is divided by the norms before it is factorised, so that short columns stay accurate.
    A matrix stored with few digits has small negative eigenvalues, which make the error e(α)
    unbounded below. Their absolute values are used: if they were set to 0, a search could put huge
    weights along their eigenvectors without changing e(α).
    """
    values, vectors = np.linalg.eigh(cosines(gram, norms))
    if values[0] < -INDEFINITE_TOLERANCE * values[-1]:
        # K was rounded to fixed decimals, and dividing by small norms magnified that error.
        norms = np.ones(len(gram))
        values, vectors = np.linalg.eigh(gram)
    kept = np.abs(values) >= 4 * np.finfo(float).eps * values[-1]
    return (vectors[:, kept] * np.sqrt(np.abs(values[kept]))).T * norms * gram.any(axis=0)


def divisors(gram: Matrix) -> Vector:
    """Return the lengths √Kᵢᵢ, with each 0 replaced by the least positive one (or else by 1)."""
    norms = np.sqrt(np.maximum(np.diag(gram), 0.0))
    return np.where(norms > 0, norms, norms[norms > 0].min() if norms.any() else 1.0)


def cosines(gram: Matrix, norms: Vector) -> Matrix:
    """Return the Gram matrix of the points, each divided by its norm."""
    return gram / norms / norms[:, None]
