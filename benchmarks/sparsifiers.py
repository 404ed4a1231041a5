"""Time each sparsifier's shortcut against the plain way to the same result.

    python benchmarks/sparsifiers.py

It takes about two minutes. The exit status is 1 if a claim does not hold.
"""

import sys
import time
import warnings

import cvxpy as cp
import numpy as np
from _timing import best_time, verdict
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedShuffleSplit
from threadpoolctl import threadpool_limits

from kvq_ref import DistanceConversion, KernelRSLVQ, SpectrumCorrection, sparse, sparsify
from kvq_ref.data import digits


def working_set(gram: np.ndarray, gamma: np.ndarray) -> bool:
    """Race `exact_l1` against cvxpy on all points, at the budget that gives 20 of them."""
    budget = np.abs(sparse.exact_l1(gram, gamma, k=20).coef).sum()
    ours = best_time(lambda: sparse.exact_l1(gram, gamma, budget=budget))
    alpha = cp.Variable(len(gamma))
    error = cp.sum_squares(np.linalg.cholesky(gram).T @ (alpha - gamma))
    whole = cp.Problem(cp.Minimize(error), [cp.norm1(alpha) <= budget])
    theirs = best_time(lambda: whole.solve(cp.CLARABEL), repeats=1)
    same = np.isclose(sparse.exact_l1(gram, gamma, budget=budget).error, whole.value, rtol=1e-6)
    claim = f"exact_l1 {ours:.2f} s, the whole problem {theirs:.1f} s: {theirs / ours:.0f} times"
    return verdict(claim, same and theirs > 20 * ours)


def one_check(model: KernelRSLVQ, gram: np.ndarray) -> bool:
    """Race `sparsify` against a loop that checks and factorises the matrix for each prototype."""
    ours = best_time(lambda: sparsify(model, "omp", k=10))
    theirs = best_time(lambda: [sparse.omp(gram, gamma, 10) for gamma in model.coef_], repeats=1)
    claim = f"sparsify {ours:.2f} s, omp one by one {theirs:.2f} s: {theirs / ours:.1f} times"
    return verdict(claim, ours < theirs)


def exchange(splits: list[tuple], hull: bool) -> bool:
    """Set `exchange` and the greedy method beside the optimum, at k = 3."""
    greedy, exact = (
        (sparse.greedy_hull, sparse.exact_hull) if hull else (sparse.omp, sparse.best_subset)
    )
    rows = []
    for model, gram, labels, *_ in splits:
        for gamma in clone(model).set_params(convex=False).fit(gram, labels).coef_:
            start = time.process_time()
            error = sparse.exchange(gram, gamma, 3, hull).error
            seconds, best = time.process_time() - start, exact(gram, gamma, 3).error
            rows.append([error / best, greedy(gram, gamma, 3).error / best, seconds])
    ratio, greedy_ratio, seconds = np.mean(rows, axis=0)
    claim = f"exchange(hull={hull}) {ratio:.4f} times the optimum in {seconds * 1e3:.0f} ms"
    return verdict(f"{claim}; {greedy.__name__} {greedy_ratio:.2f} times", ratio < 1.01)


def bisect(model: KernelRSLVQ, gram: np.ndarray, labels: np.ndarray, k: int) -> KernelRSLVQ:
    """Bisect over up to ten full fits, and count every weight."""
    low, high, fits = 0.1 / len(gram), 2.0 * len(gram), []
    for _ in range(10):
        fit = clone(model).set_params(l1=np.sqrt(low * high)).fit(gram, labels)
        count = np.count_nonzero(fit.coef_) / len(fit.coef_)
        fits.append((abs(np.log(count / k)), fit))
        if abs(count - k) <= 0.1 * k:
            break
        low, high = (fit.l1, high) if count > k else (low, fit.l1)
    return min(fits, key=lambda pair: pair[0])[1]


def training(splits: list[tuple], k: int) -> bool:
    """Race `sparse_training` against a plain bisection, and test both."""
    seconds, errors = [], []
    for search in sparse.sparse_training, bisect:
        start = time.process_time()
        scores = [search(model, gram, y, k).score(*test) for model, gram, y, *test in splits]
        seconds.append((time.process_time() - start) / len(splits))
        errors.append(1 - np.mean(scores))
    claim = "k = {}: sparse_training {:.2f} s, bisection {:.2f} s; test errors {:.1%} and {:.1%}"
    return verdict(claim.format(k, *seconds, *errors), seconds[1] > 5 * seconds[0])


def digit_splits(count: int) -> list[tuple]:
    """Return an unfitted model, the training kernel, its labels, the test block and its labels."""
    data, splits = digits(), []
    labels, splitter = (
        np.asarray(data.labels),
        StratifiedShuffleSplit(count, test_size=0.2, random_state=0),
    )
    for seed, (train, test) in enumerate(splitter.split(data.matrix, labels)):
        gram, block = data.matrix[np.ix_(train, train)], data.matrix[np.ix_(test, train)]
        for step in DistanceConversion(), SpectrumCorrection():
            gram, block = step.fit_transform(gram), step.transform(block)
        model = KernelRSLVQ(kernel="precomputed", convex=True, random_state=seed)
        splits.append((model, gram, labels[train], block, labels[test]))
    return splits


def main() -> int:
    X, y = load_digits(return_X_y=True)
    model = KernelRSLVQ(epochs=5, random_state=0).fit(X, y)
    gram, splits = model.kernel_(X), digit_splits(10)
    met = [working_set(gram, model.coef_[0]), one_check(model, gram)]
    met += [exchange(splits[:3], hull) for hull in (False, True)]
    met += [training(splits, k) for k in (3, 10)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        sys.exit(main())
