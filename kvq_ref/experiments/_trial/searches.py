"""What is tuned, always inside the training part: k-NN, the SVM and RSLVQ's bandwidth."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from kvq_ref._types import Indices, Matrix
from kvq_ref._validation import largest_entry
from kvq_ref.experiments._trial.blocks import Blocks
from kvq_ref.experiments._trial.splits import draw_split

NEIGHBOURS = (1, 3, 5, 7, 9, 11, 15, 31)
SVM_COSTS = (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)

#: The splits of the training part on which the SVM's C, and the bandwidth, are chosen.
SVM_SPLITS, BANDWIDTH_SPLITS = 10, 5


def knn(blocks: Blocks, by_similarity: bool) -> tuple[Indices, int]:
    """Return the test labels, and the number of neighbours with the least leave-one-out error."""

    def remoteness(rows: Matrix) -> Matrix:
        # A constant for each row, such as k(x, x), does not change the order of its neighbours.
        order = -rows if by_similarity else blocks.gram.diagonal() - 2 * rows
        return order - order.min(axis=1, keepdims=True)

    def fitted(count: int) -> KNeighborsClassifier:
        return KNeighborsClassifier(count, metric="precomputed", n_jobs=1).fit(own, blocks.classes)

    own = remoteness(blocks.gram)
    counts = [count for count in NEIGHBOURS if count < len(own)]
    # Without an argument, predict leaves each training point out of its own neighbours.
    best = min(counts, key=lambda count: np.sum(fitted(count).predict(None) != blocks.classes))
    return fitted(best).predict(remoteness(blocks.test_rows)), best


def tuned_svm(
    gram: Matrix, labels: ArrayLike, seed: int = 0, costs: Sequence[float] = SVM_COSTS
) -> Pipeline:
    """Fit an SVM with the C that errs least, once the matrix is scaled to a largest entry of 1.

    >>> svm = tuned_svm(np.kron(np.eye(2), np.full((5, 5), 7.0)), ["a"] * 5 + ["b"] * 5)
    >>> svm.predict([[0] * 5 + [7] * 5]).tolist()
    ['b']
    """
    scaler = FunctionTransformer(partial(_divided, by=largest_entry(gram) or 1.0))
    gram, svm = scaler.fit_transform(gram), SVC(kernel="precomputed")
    classes = np.unique(labels, return_inverse=True)[1]
    svm.C = _best(svm, "C", costs, gram, classes, seed, SVM_SPLITS)
    return make_pipeline(scaler, svm.fit(gram, labels))


def tune_bandwidth(model: Any, blocks: Blocks, factors: Sequence[float]) -> tuple[float, float]:
    """Return the factor on RSLVQ's default σ² that errs least, and its σ."""
    gram, classes = blocks.gram, blocks.classes
    default = clone(model).set_params(epochs=1).fit(gram, classes).bandwidth_
    grid = [default * factor**0.5 for factor in factors]
    best = _best(model, "bandwidth", grid, gram, classes, model.random_state, BANDWIDTH_SPLITS)
    return factors[grid.index(best)], best


def _best(
    model: Any,
    name: str,
    grid: Sequence[float],
    gram: Matrix,
    classes: Indices,
    seed: int,
    splits: int,
) -> float:
    """Return the value of a parameter that errs least on inner splits; of equals, the first."""
    if len(grid) == 1 or np.bincount(classes).max() == 1:
        return grid[0]
    search = GridSearchCV(
        model,
        {name: grid},
        scoring=make_scorer(accuracy_score, normalize=False),  # counts, so that ties are exact
        cv=[draw_split(classes, seed, number)[:2] for number in range(splits)],
        refit=False,
        error_score="raise",
        n_jobs=1,
    )
    return search.fit(gram, classes).best_params_[name]


def _divided(rows: ArrayLike, by: float) -> Matrix:
    return np.asarray(rows) / by
