"""The margin certificate: which labels sparsification provably cannot change."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._pipelines import final_step, steps_of
from kvq_ref._prototypes import expansion_of
from kvq_ref._types import Indices, Mask, Matrix
from kvq_ref._validation import INDEFINITE_TOLERANCE, largest_entry, read_input, require_kernel


def certify(model: Any, sparse_model: Any, X: ArrayLike, diagonal: ArrayLike | None = None) -> Mask:
    r"""Mark the points whose nearest-prototype label sparsification provably leaves alone.

    By the triangle inequality, a prototype that moves by :math:`\sqrt{e_j}` changes each
    :math:`\sqrt{d_j}` by at most that. So a point keeps its label :math:`c` if

    .. math:: \min_{j:\, c_j = c} \left(\sqrt{d_j} + \sqrt{e_j}\right)
              < \min_{j:\, c_j \ne c} \left(\sqrt{d_j} - \sqrt{e_j}\right).

    Without classes, the label is the prototype's index. The proof needs a positive semi-definite
    kernel, and does not cover RSLVQ's posterior where a class has several prototypes. A point
    that is not marked may well keep its label too.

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
    dense, sparse = expansion_of(model), expansion_of(sparse_model)
    if sparse.parent_coef is None or not np.array_equal(sparse.parent_coef, dense.coef):
        raise ValueError("sparse_model must be what sparsify made of model, in that order.")
    gram, parents = dense.gram, sparse.parents
    require_kernel(gram, "The margin certificate")

    shifts = sparse.coef - dense.coef[parents]
    errors = np.vecdot(shifts @ gram, shifts)
    X, diagonal = _through_front(model, X, diagonal)
    distances = dense.distances(read_input(final_step(model), X), diagonal)[:, parents]
    weight = 1 + np.abs(shifts).sum(axis=1) + np.abs(dense.coef[parents]).sum(axis=1)
    size = largest_entry(gram) * weight**2  # bounds every term in d and e
    if (distances < -INDEFINITE_TOLERANCE * largest_entry(gram)).any():
        raise ValueError(
            "Some squared distances are negative, so diagonal does not fit the matrix. After a "
            "correction, take it from SpectrumCorrection.diagonal."
        )
    noise = len(gram) * np.finfo(float).eps * (size + np.abs(distances))
    return _margin_holds(distances, noise, np.sqrt(np.abs(errors) + noise), sparse.units)


def _margin_holds(distances: Matrix, noise: Matrix, moves: Matrix, labels: Indices) -> Mask:
    """Test the inequality of `certify`, with each distance's rounding `noise` against us."""
    own = labels == labels[distances.argmin(axis=1), None]
    at_most = np.sqrt((distances + noise).clip(min=0)) + moves
    at_least = np.sqrt((distances - noise).clip(min=0)) - moves
    return np.where(own, at_most, np.inf).min(axis=1) < np.where(own, np.inf, at_least).min(axis=1)


def _through_front(model: Any, X: Any, diagonal: Any) -> tuple[Any, Any]:
    """Return what the pipeline's last step sees, and the diagonal that goes with it."""
    front = steps_of(model)[:-1]
    for step in front:
        if step is front[-1] and diagonal is None and hasattr(step, "diagonal"):
            diagonal = step.diagonal(X)
        X = step.transform(X)
    return X, diagonal
