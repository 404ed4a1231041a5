"""What is tuned, always inside the training part: k-NN, the SVM and RSLVQ's bandwidth."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from kvq_ref._util.splits import draw_split
from kvq_ref._util.types import Indices, Matrix
from kvq_ref._util.validation import largest_entry

NEIGHBOURS = (1, 3, 5, 7, 9, 11, 15, 31)
SVM_COSTS = (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)

#: The splits of the training part on which the SVM's C, and the bandwidth, are chosen.
SVM_SPLITS, BANDWIDTH_SPLITS = 10, 5


def tuned_knn(gram: Matrix, classes: Indices, by_similarity: bool) -> Pipeline:
    """Fit k-NN with the number of neighbours that has the least leave-one-out error."""

    def remoteness(rows: Matrix) -> Matrix:
        # A constant for each row, such as k(x, x), does not change the order of its neighbours.
        order = -rows if by_similarity else gram.diagonal() - 2 * rows
        return order - order.min(axis=1, keepdims=True)

    own = remoteness(gram)
    fitted = (
        KNeighborsClassifier(count, metric="precomputed").fit(own, classes)
        for count in NEIGHBOURS
        if count < len(gram)
    )
    # Without an argument, predict leaves each training point out of its own neighbours.
    best = min(fitted, key=lambda knn: np.sum(knn.predict(None) != classes))
    return make_pipeline(FunctionTransformer(remoteness), best)


def tuned_svm(gram: Matrix, labels: ArrayLike, seed: int = 0) -> Pipeline:
    """Fit an SVM with the C that errs least, once the matrix is scaled to a largest entry of 1.

    >>> svm = tuned_svm(np.kron(np.eye(2), np.full((5, 5), 7.0)), ["a"] * 5 + ["b"] * 5)
    >>> svm.predict([[0] * 5 + [7] * 5]).tolist()
    ['b']
    """
    scale, classes = largest_entry(gram) or 1.0, np.unique(labels, return_inverse=True)[1]
    svm = SVC(kernel="precomputed", random_state=seed)
    svm.C = _best(svm, "C", SVM_COSTS, gram / scale, classes, SVM_SPLITS)
    scaler = FunctionTransformer(lambda rows: np.divide(rows, scale))
    return make_pipeline(scaler, svm).fit(gram, labels)


def tuned_bandwidth(
    model: Any, gram: Matrix, classes: Indices, factors: Sequence[float]
) -> tuple[float, float]:
    """Return the factor on RSLVQ's default σ² that errs least, and its σ."""
    default = clone(model).set_params(epochs=1).fit(gram, classes).bandwidth_
    grid = [default * factor**0.5 for factor in factors]
    best = _best(model, "bandwidth", grid, gram, classes, BANDWIDTH_SPLITS)
    return factors[grid.index(best)], best


def _best(
    model: Any, name: str, grid: Sequence[float], gram: Matrix, classes: Indices, splits: int
) -> float:
    """Return the value of a parameter that errs least on inner splits; of equals, the first."""
    if np.bincount(classes).max() == 1:
        return grid[0]
    search = GridSearchCV(
        model,
        {name: grid},
        scoring=lambda fitted, X, y: np.sum(fitted.predict(X) == y),  # counts tie exactly
        cv=[draw_split(classes, model.random_state, number)[:2] for number in range(splits)],
        refit=False,
        error_score="raise",
    )
    return search.fit(gram, classes).best_params_[name]
