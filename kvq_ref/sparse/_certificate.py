"""The margin certificate: which labels sparsification provably cannot change."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from kvq_ref._gram import INDEFINITE_TOLERANCE
from kvq_ref._prototypes import Expansion, expansion_of
from kvq_ref._util import check
from kvq_ref._util.arrays import EPS, Mask, Matrix
from kvq_ref._util.pipelines import final_step, steps_of
from kvq_ref.correction import DistanceConversion, SpectrumCorrection
from kvq_ref.sparse._sparsify import gram_of

#: `rounding_of` examines at most this many entries, evenly spaced.
_SAMPLE = 4096


def certify(model: Any, sparse_model: Any, X: ArrayLike, diagonal: ArrayLike | None = None) -> Mask:
    r"""Mark the points whose label sparsification provably leaves alone.

    By the triangle inequality, a prototype that moves by :math:`\sqrt{e_j}` changes each
    :math:`\sqrt{d_j}` by at most that. So a point keeps its label :math:`c` if

    .. math:: \min_{j:\, c_j = c} \left(\sqrt{d_j} + \sqrt{e_j}\right)
              \quad < \min_{j:\, c_j \ne c} \left(\sqrt{d_j} - \sqrt{e_j}\right).

    Without classes, the label is the prototype's index. If the model decides by RSLVQ's
    posterior, these bounds must settle that too. A point that is not marked may well keep its
    label.

    The proof needs a positive semi-definite kernel, which a rounded matrix is only nearly. So each
    :math:`d_j` and :math:`e_j` is widened by what the input's digits leave open, and a point whose
    similarities break the triangle inequality by more than that is not marked.

    Parameters
    ----------
    model, sparse_model
        A fitted feature-space model, or a pipeline that ends in one, and what
        :func:`~kvq_ref.sparsify` made of it.
    X : array
        As for ``model.predict``.
    diagonal : array of shape (points,), optional
        Each point's k(x, x), for ``kernel="precomputed"``. A pipeline takes it from the
        correction before its last step.

    Examples
    --------
    >>> from kvq_ref import KernelGLVQ, kernels, sparsify
    >>> X, y = [[0.0], [1.0], [9.0], [10.0]], [0, 0, 1, 1]
    >>> dense = KernelGLVQ(kernel=kernels.Linear(), random_state=0).fit(X, y)
    >>> certify(dense, sparsify(dense, "greedy_hull", k=1), [[2.0], [5.0], [8.0]])
    array([ True, False,  True])
    """
    dense, sparse, last = expansion_of(model), expansion_of(sparse_model), final_step(sparse_model)
    if not (
        sparse.parent_coef is not None
        and np.array_equal(sparse.parent_coef, dense.coef)
        and np.array_equal(sparse.owners, dense.owners[sparse.parents])
        and (sparse.gram is dense.gram or np.array_equal(sparse.gram, dense.gram))
    ):
        raise ValueError("sparse_model must be what sparsify made of model, in that order.")
    gram_of(dense).kernel("The margin certificate")
    X, diagonal, rounding = _through_front(model, X, diagonal)
    X = check.input_of(last, X)
    before, after = dense.distances(X, diagonal)[:, sparse.parents], sparse.distances(X, diagonal)
    if dense.kernel is None:  # Otherwise we computed every similarity ourselves, in float64.
        given = dense.gram, X, [] if diagonal is None else diagonal
        rounding = max(rounding, *map(rounding_of, given))

    at_least, at_most = _bounds(dense, sparse, before, rounding)
    owners = sparse.owners
    label = owners[before.argmin(axis=1)]
    own = owners == label[:, None]
    safe = np.where(own, at_most, np.inf).min(axis=1) < np.where(own, np.inf, at_least).min(axis=1)
    if getattr(last, "decision", None) == "posterior":
        worst = np.where(own, at_most, at_least) / last.bandwidth_**2
        totals = [logsumexp(-worst[:, owners == c], axis=1) for c in np.unique(owners)]
        safe &= np.argmax(totals, axis=0) == label  # the class with the largest Σ exp(−d/σ²)
    return safe & ((at_least <= after) & (after <= at_most)).all(axis=1)


def _bounds(
    dense: Expansion, sparse: Expansion, d: Matrix, rounding: float
) -> tuple[Matrix, Matrix]:
    """Bound the sparse distances by (√d ∓ √e)², widened for similarities off by `rounding`."""
    gram, size, gamma = dense.gram, gram_of(dense).largest, dense.coef[sparse.parents]
    shifts = sparse.coef - gamma
    entry = rounding + len(gram) * EPS * (size + np.abs(d))
    # If each similarity is off by `entry`, d = k(x, x) − 2γᵀk + γᵀKγ is off by (1 + ‖γ‖₁)² as much.
    before, after = (entry * (1 + np.abs(coef).sum(axis=1)) ** 2 for coef in (gamma, sparse.coef))
    if (d + before < -INDEFINITE_TOLERANCE * size).any(axis=1).mean() > 1 / 2:
        raise ValueError(
            "Most points have a negative squared distance, so diagonal does not fit the matrix. "
            "After a correction, take it from SpectrumCorrection.diagonal."
        )
    e = np.abs(np.vecdot(shifts @ gram, shifts)) + entry * np.abs(shifts).sum(axis=1) ** 2
    nearest = np.sqrt((d - before).clip(min=0)) - np.sqrt(e)
    farthest = np.sqrt((d + before).clip(min=0)) + np.sqrt(e)
    return nearest.clip(min=0) ** 2 - after, farthest**2 + after


def _through_front(model: Any, X: Any, diagonal: Any) -> tuple[Any, Any, float]:
    """Return the input of a pipeline's last step, its k(x, x), and a bound on its rounding error.

    That error comes from rounded distances, and no longer shows in the digits after conversion.
    """
    front, rounding = steps_of(model)[:-1], 0.0
    for step in front:
        if step is front[-1] and diagonal is None and hasattr(step, "diagonal"):
            # After a spectrum correction, this is the k(x, x) of the point's projection onto the
            # training points' span. It has the same label, and obeys the triangle inequality.
            diagonal = step.diagonal(X)
        X, given = step.transform(X), X
        if isinstance(step, DistanceConversion):  # A similarity sums four terms ±d²/2.
            rounding = 2 * rounding_of(given) * (1 if step.squared else 2 * np.asarray(given).max())
        elif isinstance(step, SpectrumCorrection) and step.method in ("clip", "flip", "square"):
            rounding = 0.0  # Their output is positive semi-definite even for rounded input.
    return X, diagonal, rounding


def rounding_of(values: ArrayLike) -> float:
    """Return by how much the largest of these numbers may have been rounded.

    It sees a short float type, also after a cast to float64, and a short decimal form. Whole
    numbers, and numbers of a single digit, count as exact unless a float type forces them to be so.

    >>> round(rounding_of([1.0, 0.1234, 0.0056]), 9), rounding_of([3.0, 141.0, 27.0])
    (5e-05, 0.0)
    >>> 1e-7 < rounding_of(np.float32([np.pi, np.e]).astype(float)) < 1e-5
    True
    """
    sizes = np.abs(np.asarray(values, dtype=float)).ravel()
    sizes = sizes[sizes > 1e-290]  # Below that, the place of a last digit underflows.
    if not sizes.size:
        return 0.0
    largest, sizes = sizes.max(), sizes[:: sizes.size // _SAMPLE + 1]
    with np.errstate(over="ignore"):
        kind = next(t for t in (np.float16, np.float32, float) if (sizes.astype(t) == sizes).all())
    eps, decade = float(np.finfo(kind).eps), np.ceil(np.log10(sizes))

    def have(digits: int, some: slice) -> bool:
        place, x = 10 ** (decade[some] - digits), sizes[some]
        return bool((np.abs(x - place * np.round(x / place)) <= 2 * eps * x).all())

    # Most counts of digits already fail on the first few numbers, which are quick to try.
    digits = next((n for n in range(1, 17) if have(n, slice(32)) and have(n, slice(None))), 17)
    place = 10 ** (decade - digits)
    whole = place.max() <= 1 and (sizes % 1 == 0).all() and largest < 1 / eps
    return 0.0 if whole or digits == 1 else float(place.max() / 2 + eps * largest)
