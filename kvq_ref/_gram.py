"""Gram matrices: whether a matrix is one, and that matrix free of rounding faults, or as vectors.

Checking or factorising a matrix is slow, and `sparsify` hands the same one to a sparsifier for each
prototype. So `checked` recognises the `matrix` of a `Gram`, and such work is done only once.
"""

from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack
from scipy.sparse.linalg import eigsh

from kvq_ref._util import check
from kvq_ref._util.arrays import EPS, EPS32, Indices, Matrix, Vector, asymmetry, largest_entry

#: A matrix counts as indefinite if an eigenvalue is below −(this share of the largest). A valid
#: Gram matrix that was stored in float32, or with four decimals, stays above it.
INDEFINITE_TOLERANCE = 1e-4

#: Beyond this, the square of a length no longer fits into a float64.
_LONGEST = 1e150

#: In the matrix K_ij / √(K_ii K_jj), negative eigenvalues up to this size count as rounding.
_MOST_ROUNDING = 4e-12


def check_gram(name: str, values: ArrayLike) -> Matrix:
    """Return a finite, square, symmetric float64 matrix. It may still be indefinite."""
    matrix = check.symmetric(
        name, values, "Pass (S + S.T) / 2, or put SpectrumCorrection in front."
    )
    refuse_distances(name, matrix)
    return matrix


def refuse_distances(name: str, matrix: Matrix) -> None:
    """Refuse a symmetric matrix of distances, where similarities are expected."""
    if looks_like_distances(matrix):
        raise ValueError(
            f"{name} looks like distances: its diagonal is 0, and its other entries are larger. As "
            "similarities, which are expected here, it is indefinite and upside down. Put "
            "DistanceConversion() in front, before any SpectrumCorrection. If these are "
            "similarities, fill in the diagonal."
        )


def looks_like_distances(matrix: Matrix) -> bool:
    """Say whether a symmetric matrix is 0 on its diagonal, and larger between unlike points.

    After double centring, its eigenvalue of largest size is then negative. For similarities it is
    positive, even if their diagonal was left at 0, as in a graph.
    """
    largest = matrix.max()
    if len(matrix) < 3 or not max(matrix.diagonal().max(), -matrix.min()) < 1e-3 * largest:
        return False
    centred = (matrix - matrix.mean(axis=0)) / largest
    centred -= centred.mean(axis=1, keepdims=True)
    return _main_eigenvalue(centred) < 0


def check_not_distances(rows: Matrix, gram: Matrix) -> None:
    """Refuse test rows that must be distances, not similarities like `gram`."""
    if len(gram) < 3 or rows.min() < 0:
        return
    message = (
        "X looks like distances, but this model takes similarities: {}. If the model ends a "
        "pipeline, give X to the whole pipeline, or to kvq_ref.quantisation_error(pipeline, X) or "
        "kvq_ref.topographic_error(pipeline, X)."
    )
    some, own = gram[:: len(gram) // 20 + 1], gram.diagonal()
    if np.abs(some.mean(axis=1)).max() < 1e-6 * largest_entry(some) < rows.mean() / 1000:
        raise ValueError(message.format("its training rows sum to 0, and X has no negative entry"))
    is_square = rows.shape == gram.shape and not rows.diagonal().any()
    if is_square and asymmetry(rows) <= EPS32 and looks_like_distances(rows):
        raise ValueError(message.format("the diagonal of X is 0"))
    # If all points are about as similar to themselves, and less so to others, that is a ceiling.
    has_ceiling = own.min() > 0.7 * own.max() and some.mean() < 0.8 * own.min()
    if has_ceiling and rows.max(axis=1).min() > 1.2 * own.max():
        raise ValueError(message.format("each row of X exceeds every training point's k(x, x)"))


def is_indefinite(gram: Matrix) -> bool:
    """Say whether a symmetric matrix has a negative eigenvalue too large to be rounding error."""
    scale = largest_entry(gram)
    if scale == 0 or len(gram) == 1:
        return bool(gram[0, 0] < 0)
    scaled = gram / scale
    return not _is_definite(scaled, lift=INDEFINITE_TOLERANCE * abs(_main_eigenvalue(scaled)))


def require_kernel(gram: Matrix, method: str) -> None:
    """Refuse an indefinite matrix on behalf of `method`, which needs true distances."""
    if is_indefinite(gram):
        raise ValueError(
            f"{method} needs a positive semi-definite matrix, but this one is indefinite: it has "
            f"an eigenvalue below -{INDEFINITE_TOLERANCE:g} times the largest. Correct it first, "
            'with SpectrumCorrection("clip") or SpectrumCorrection("flip").'
        )


class Gram:
    """A finite, symmetric matrix K, and what has been worked out about it so far.

    Attributes
    ----------
    matrix, largest
        A read-only view of K, and its largest absolute entry.
    scale, scaled
        A power of two, and K divided by it. No digit changes, and no product of entries overflows.
    """

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.largest = matrix.view(), largest_entry(matrix)
        self.matrix.setflags(write=False)
        self.scale = power_of_two(self.largest)
        self.scaled = matrix if self.scale == 1 else matrix / self.scale
        self._kernel: tuple[Matrix, float] | None = None
        _KNOWN[id(self.matrix)] = self

    def coefficients(self, name: str, values: ArrayLike) -> Vector:
        """Return a finite weight for each point."""
        vector, n = check.finite(name, values), len(self.matrix)
        if vector.shape != (n,):
            raise ValueError(
                f"{name} must hold one coefficient for each of the {n} rows of gram, but its "
                f"shape is {vector.shape}. Pass one prototype at a time, such as model.coef_[0]."
            )
        if n * largest_entry(vector) * max(self.largest**0.5, 1.0) > _LONGEST:
            raise ValueError(
                f"gram and {name} are so large that a squared distance could overflow. "
                "Scale them down."
            )
        return vector

    def kernel(self, method: str) -> tuple[Matrix, float]:
        """Return `scaled` made positive semi-definite, and its `_rounding`, or refuse `method`."""
        if self._kernel is None:
            kernel = _without_noise_rows(self.scaled, self.largest / self.scale)
            rounding = _rounding(kernel, _MOST_ROUNDING)
            if rounding == np.inf:  # It was stored with few digits, or is no kernel at all.
                require_kernel(kernel, method)
                vectors = _factor(kernel, divisors(kernel))
                kernel = vectors.T @ vectors
                rounding = _rounding(kernel, 1.0)
            self._kernel = kernel, rounding
        return self._kernel


#: Each living `Gram`, by the identity of its read-only `matrix`.
_KNOWN: WeakValueDictionary[int, Gram] = WeakValueDictionary()


def checked(gram: ArrayLike) -> Gram:
    """Check a user's matrix and remove the asymmetry of rounding, unless that has been done."""
    if known := _KNOWN.get(id(gram)):
        return known
    half = check_gram("gram", gram) / 2
    return Gram(half + half.T)


def check_prototype(gram: ArrayLike, gamma: ArrayLike) -> tuple[Matrix, Vector]:
    """Return a symmetric matrix and one prototype's coefficients, both as float64."""
    known = checked(gram)
    return known.matrix, known.coefficients("gamma", gamma)


def coordinates(gram: Matrix, gamma: Vector, atoms: Indices) -> tuple[Matrix, Vector]:
    r"""Return some mapped points as the columns of :math:`A`, and the prototype as :math:`w`.

    .. math:: A^\top A = K_{SS}, \qquad A^\top w = (K\gamma)_S,
              \qquad e(\alpha) = \|A\alpha_S - w\|^2

    Only the block of the `atoms` :math:`S` is factorised, with the prototype as one more point.

    >>> A, w = coordinates(np.diag([1.0, 4.0]), np.ones(2), atoms=np.array([0]))
    >>> print(round(np.sum((A @ [1.0] - w) ** 2), 9))
    4.0
    """
    inner, norms = gram @ gamma, divisors(gram)
    block, edge = gram[np.ix_(atoms, atoms)], inner[atoms]
    joint = np.block([[block, edge[:, None]], [edge, inner @ gamma]])
    # Scale w by Σ|γᵢ|‖Φ(xᵢ)‖: its rounding error grows with that sum, even if cancelling makes ‖w‖
    # much smaller.
    vectors = _factor(joint, np.append(norms[atoms], np.abs(gamma) @ norms or 1.0))
    return vectors[:, :-1], vectors[:, -1]


def divisors(gram: Matrix) -> Vector:
    """Return the lengths √Kᵢᵢ, with each 0 replaced by the least positive one (or else by 1)."""
    norms = np.sqrt(np.maximum(np.diag(gram), 0.0))
    return np.where(norms > 0, norms, norms[norms > 0].min() if norms.any() else 1.0)


def power_of_two(size: float) -> float:
    """Return a power of two near `size`. For ordinary sizes that is 1, which saves a division."""
    return 1.0 if not size or 1e-9 < size < 1e9 else float(np.ldexp(0.5, np.frexp(size)[1]))


def _factor(gram: Matrix, norms: Vector) -> Matrix:
    """Return F with FᵀF = K, where `norms` holds the rough lengths of F's columns.

    K is divided by the norms before it is factorised, so that short columns stay accurate.
    A matrix stored with few digits has small negative eigenvalues, which make the error e(α)
    unbounded below. Their absolute values are used: if they were set to 0, a search could put huge
    weights along their eigenvectors without changing e(α).
    """
    values, vectors = np.linalg.eigh(gram / norms / norms[:, None])
    if values[0] < -INDEFINITE_TOLERANCE * values[-1]:
        # K was rounded to fixed decimals, and dividing by small norms magnified that error.
        norms = np.ones(len(gram))
        values, vectors = np.linalg.eigh(gram)
    kept = np.abs(values) >= 4 * EPS * values[-1]
    return (vectors[:, kept] * np.sqrt(np.abs(values[kept]))).T * norms * gram.any(axis=0)


def _without_noise_rows(gram: Matrix, largest: float) -> Matrix:
    """Return the matrix with 0 in each row and column that holds only rounding error.

    A spectrum correction turns a zero row into such a row, whose atom would get a weight near 1e16.
    """
    noise = len(gram) * EPS
    is_noise = np.abs(np.diag(gram)) <= noise**2 * largest
    is_noise[is_noise] = np.abs(gram[is_noise]).max(axis=1) <= noise * largest
    return np.where(is_noise | is_noise[:, None], 0.0, gram) if is_noise.any() else gram


def _rounding(gram: Matrix, most: float) -> float:
    """Return 2t for a small t ≤ `most` that makes K + t · diag(K) definite, or else infinity."""
    # A large singular matrix needs about this first t, and a failed try costs nearly a whole one.
    squared_norms, lift = divisors(gram) ** 2, max(4, len(gram) / 4) * EPS
    while lift <= most:
        if _is_definite(gram.copy(), lift * squared_norms):
            return 2 * lift
        lift *= 8
    return np.inf


def _main_eigenvalue(matrix: Matrix) -> float:
    """Return the eigenvalue that is largest in size, to three digits."""
    start = np.random.default_rng(0).normal(size=len(matrix))
    return float(eigsh(matrix, k=1, v0=start, tol=1e-3, return_eigenvectors=False)[0])


def _is_definite(matrix: Matrix, lift: Vector | float) -> bool:
    """Add `lift` to the diagonal, and say whether all eigenvalues are then positive.

    Just then Cholesky's factor exists, which is cheaper than they are. It overwrites the matrix.
    """
    matrix[np.diag_indices_from(matrix)] += lift
    return lapack.dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)[1] == 0
