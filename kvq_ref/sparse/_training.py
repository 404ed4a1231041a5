"""Sparse training, with its weight found by bisection."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from kvq_ref._prototypes import require_feature_space
from kvq_ref._validation import check_count, check_positive


def sparse_training(
    model: Any, X: ArrayLike, y: ArrayLike | None, k: float, *, max_fits: int = 10
) -> Any:
    """Train with the L1 weight that leaves about k non-zeros a prototype (Hofmann and Hammer, §3).

    The search bisects the logarithm of the model's `l1`, and every fit has the same seed. It ends
    within 10% of k, or after `max_fits`. Sparsity falls with `l1` only roughly, and in jumps, so
    **k may be missed**: count the non-zeros of the result.

    Parameters
    ----------
    model : KernelGLVQ, KernelRSLVQ, KernelSOM or KernelNeuralGas
        Or a pipeline that ends in one. It gives every other setting,
        need not be fitted, and stays as it was. Prefer
        ``convex=True``, as the paper does: without it the shrink also drags prototypes towards 0.
    X, y
        As for ``model.fit``.
    k : float
        The wanted mean number of non-zero coefficients of a prototype, at least 1.
    max_fits : int
        The most models that are trained.

    Returns
    -------
    estimator
        The fitted model whose mean was nearest to k, as a ratio. Its `l1` is the weight.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kvq_ref import KernelRSLVQ
    >>> model = KernelRSLVQ(convex=True, epochs=5, random_state=0)
    >>> sparse = sparse_training(model, *load_iris(return_X_y=True), k=10)
    >>> print(8 <= np.count_nonzero(sparse.coef_) / 3 <= 12)
    True
    """
    if isinstance(model, Pipeline):
        pipeline = clone(model)
        front = pipeline[:-1]
        seen = front.fit_transform(X, y) if front.steps else X
        last = sparse_training(pipeline[-1], seen, y, k, max_fits=max_fits)
        return pipeline.set_params(steps=[*front.steps, (pipeline.steps[-1][0], last)])
    require_feature_space(model)
    check_count("max_fits", max_fits)
    if check_positive("k", k) < 1:
        raise ValueError(f"k must be at least 1, not {k!r}: a prototype needs an exemplar.")
    template = clone(model)
    if template.random_state is None:
        template.random_state = int(np.random.default_rng().integers(2**32))

    # An l1 of n takes back at once whatever a step adds; 1 / 10n shrinks next to nothing.
    n = len(np.asarray(X))
    low, high = 0.1 / n, 2.0 * n
    best, least_miss = None, np.inf
    for _ in range(max_fits):
        trial = clone(template).set_params(l1=float(np.sqrt(low * high))).fit(X, y)
        nonzeros = np.count_nonzero(trial.coef_) / len(trial.coef_)
        miss = abs(np.log(nonzeros / k))
        if miss < least_miss:
            best, least_miss = trial, miss
        if abs(nonzeros - k) <= 0.1 * k:
            break
        low, high = (trial.l1, high) if nonzeros > k else (low, trial.l1)
    return best
