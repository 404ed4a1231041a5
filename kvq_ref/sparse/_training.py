"""Sparse training, with the search for its weight."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from kvq_ref._prototypes import require_feature_space
from kvq_ref._util import check
from kvq_ref._util.pipelines import final_step, steps_of, with_final_step
from kvq_ref.training import anneal

#: The default `min_weight`: a weight below this share of its prototype's largest is dropped.
_MIN_WEIGHT = 0.05

#: Measured: a prototype keeps about _FLOOR + 1 / (l1 · Σ of the epochs' learning rates) weights.
_FLOOR = 0.7


def sparse_training(
    model: Any, X: ArrayLike, y: ArrayLike | None, k: float, *, max_fits: int = 6, epochs: int = 4
) -> Any:
    """Train with the L1 weight that leaves about k non-zeros a prototype (Hofmann and Hammer, §3).

    Each step adds a little weight to one point, which the shrink takes away again over the next
    steps. So only weights of at least 5% of a prototype's largest count, and the rest are dropped.

    The search fits the model with one seed and a changing `l1`. It ends within 10% of k, or after
    `max_fits`. Sparsity falls with `l1` only roughly, and in jumps, so **k may be missed**: count
    the non-zeros of the result.

    Parameters
    ----------
    model : estimator
        A feature-space model, or a pipeline that ends in one. It gives every other setting, need
        not be fitted, and stays as it was. Prefer ``convex=True``, as the paper does: without it
        the shrink also drags prototypes towards 0.
    X, y
        As for ``model.fit``.
    k : float
        The wanted mean number of non-zero coefficients of a prototype, at least 1.
    max_fits : int
        The most models that are trained.
    epochs : int
        The most epochs of each. For a small k, more give no better model. For dozens of
        non-zeros they may.

    Returns
    -------
    estimator
        The fitted model whose mean was nearest to k, as a ratio. Its `l1` is the weight, and
        fitting its clone gives the same model.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kvq_ref import KernelRSLVQ
    >>> model = KernelRSLVQ(convex=True, random_state=0)
    >>> sparse = sparse_training(model, *load_iris(return_X_y=True), k=10)
    >>> print(8 <= np.count_nonzero(sparse.coef_) / 3 <= 12)
    True
    """
    require_feature_space(model)
    check.count("max_fits", max_fits)
    if check.positive("k", k) < 1:
        raise ValueError(f"k must be at least 1, not {k!r}: a prototype needs an exemplar.")
    last = final_step(model)
    settings = last.get_params(deep=False) | {
        "epochs": min(check.count("epochs", last.epochs), check.count("epochs", epochs)),
        "min_weight": last.min_weight or _MIN_WEIGHT,
    }
    if last.random_state is None:
        settings["random_state"] = int(np.random.default_rng().integers(2**32))
    pipeline = with_final_step(model, last)  # a copy of the steps in front
    for step in steps_of(pipeline)[:-1]:
        X = step.fit_transform(X, y)
    return with_final_step(pipeline, _search(type(last)(**settings), X, y, k, max_fits))


def _search(template: Any, X: Any, y: Any, k: float, max_fits: int) -> Any:
    """Return the fit nearest to k non-zeros. Scale `l1` by about non-zeros / k, or else bisect."""
    rate = check.positive("learning_rate", template.learning_rate)
    decay = check.positive("rate_decay", template.rate_decay)
    l1 = 1 / (k - _FLOOR) / anneal(rate, rate * decay, template.epochs).sum()
    low, high, best, least_miss = 0.0, np.inf, None, np.inf
    for fits in range(1, max_fits + 1):
        trial = clone(template).set_params(l1=float(l1)).fit(X, y)
        nonzeros = np.count_nonzero(trial.coef_) / len(trial.coef_)
        if (miss := abs(np.log(nonzeros / k))) < least_miss:
            best, least_miss = trial, miss
        if abs(nonzeros - k) <= 0.1 * k:
            break
        low, high = (l1, high) if nonzeros > k else (low, l1)
        l1 *= ((nonzeros - _FLOOR) / (k - _FLOOR)) ** min(fits, 3)  # larger steps in later fits
        if not low < l1 < high:
            l1 = np.sqrt(low * high)
    return best
