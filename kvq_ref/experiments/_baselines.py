"""The baselines, k-NN and the SVM. Each tunes itself on five folds of its training part."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import euclidean_distances
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from kvq_ref._splits import folds, number_classes
from kvq_ref._util.arrays import Indices, Labels, Matrix, largest_entry
from kvq_ref.correction import WIDTHS, distance_kernel, unsquared
from kvq_ref.kernels.scales import median_distance

NEIGHBOURS = (1, 3, 5, 7, 9, 11, 15, 31)
SVM_COSTS: Sequence[float] = (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)

#: The t of the Gaussian kernel exp(−D²/t), as multiples of the median D². The widest is nearly
#: linear, which suits features that differ only a little between the classes, as spectra do.
GAUSSIAN_WIDTHS = (64, 16, 4, 1, 1 / 4, 1 / 16)


def search(
    estimator: Any, grid: dict[str, Any], X: Matrix, y: Labels, cv: Any, balanced: bool
) -> GridSearchCV:
    """Find the setting with the fewest mistakes; in a tie, the first. Nothing is refitted.

    If `balanced`, a mistake counts as 1 over the size of its class.
    """
    classes, sizes = np.unique(y, return_counts=True)
    weights = np.round(1e6 / sizes) if balanced else np.ones(len(sizes))  # whole, so ties are exact

    def score(model: Any, rows: Matrix, truth: Labels) -> float:
        return -weights[np.searchsorted(classes, truth[model.predict(rows) != truth])].sum()

    searcher = GridSearchCV(estimator, grid, scoring=score, cv=cv, refit=False, error_score="raise")
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return searcher.fit(X, y)


def inner_folds(y: Labels, groups: Indices | None) -> list[tuple[Indices, Indices]]:
    """Return folds of whole groups. If no group can be held out, the points test themselves."""
    try:
        return [(fold.train, fold.test) for fold in folds(y, groups)]
    except ValueError:
        return [(np.arange(len(y)), np.arange(len(y)))]


class _Baseline(ClassifierMixin, BaseEstimator):
    """A classifier of scikit-learn's, on a matrix that is computed from input of this `kind`.

    Attributes
    ----------
    best_estimator_
        That classifier, fitted with the best setting.
    tuned_
        Its number of neighbours, or its C.
    """

    def __init__(self, kind: str = "similarities", balanced: bool = False) -> None:
        self.kind, self.balanced = kind, balanced

    def fit(self, X: Matrix, y: Labels, groups: Indices | None = None) -> Self:
        """Tune, and then train on all points."""
        self.classes_, numbers = number_classes(y)  # so that their spelling breaks no tie
        self.X_ = X
        self.best_estimator_, self.tuned_ = self._tune(X, numbers, inner_folds(y, groups))
        self.best_estimator_.fit(self._matrix(X), numbers)
        return self

    def predict(self, X: Matrix) -> Labels:
        """Return the class of each row."""
        return self.classes_[self.best_estimator_.predict(self._matrix(X))]

    def _distances(self, X: Matrix) -> Matrix:
        """Return the distances to the training points: for vectors, the squared ones."""
        if self.kind == "vectors":
            centre = self.X_.mean(axis=0)  # far from 0, rounding would swamp the distances
            return euclidean_distances(X - centre, self.X_ - centre, squared=True)
        return unsquared(X.clip(min=0), self.kind == "squared-distances")

    def _tune(self, X: Matrix, y: Indices, cv: list[Any]) -> tuple[Any, float]:
        raise NotImplementedError

    def _matrix(self, X: Matrix) -> Matrix:
        raise NotImplementedError


class TunedNeighbours(_Baseline):
    """k-NN. Of similarities, it takes the nearest points in the feature space."""

    def _tune(self, X: Matrix, y: Indices, cv: list[Any]) -> tuple[Any, float]:
        knn = (_BalancedVotes if self.balanced else KNeighborsClassifier)(metric="precomputed")
        counts = [count for count in NEIGHBOURS if all(count <= len(train) for train, _ in cv)]
        found = search(knn, {"n_neighbors": counts}, self._matrix(X), y, cv, self.balanced)
        return knn.set_params(**found.best_params_), knn.n_neighbors

    def _matrix(self, X: Matrix) -> Matrix:
        if self.kind != "similarities":
            return self._distances(X)
        order = self.X_.diagonal() - 2 * X  # the squared distance but for k(x, x)
        return order - order.min(axis=1, keepdims=True)


class MostSimilar(TunedNeighbours):
    """k-NN in which the most similar points vote, as in Chen et al. (2009)."""

    def _matrix(self, X: Matrix) -> Matrix:
        return X.max(axis=1, keepdims=True) - X


class _BalancedVotes(KNeighborsClassifier):
    """k-NN in which a neighbour's vote is 1 over the size of its class."""

    def fit(self, X: Matrix, y: Indices) -> Any:
        self.class_sizes_ = np.unique(y, return_counts=True)[1]
        return super().fit(X, y)

    def predict(self, X: Matrix) -> Indices:
        return self.classes_[(self.predict_proba(X) / self.class_sizes_).argmax(axis=1)]


class TunedSVM(_Baseline):
    """An SVM with the best C and, for distances and vectors, the best `width_` of its kernel.

    >>> svm = TunedSVM().fit(np.kron(np.eye(2), np.full((5, 5), 7.0)), ["a"] * 5 + ["b"] * 5)
    >>> svm.predict(np.array([[0] * 5 + [7] * 5])).tolist()
    ['b']
    """

    def _tune(self, X: Matrix, y: Indices, cv: list[Any]) -> tuple[Any, float]:
        svm = SVC(kernel="precomputed", class_weight="balanced" if self.balanced else None)
        if self.kind == "similarities":  # which are divided by their largest entry
            widths, costs = [largest_entry(X) or 1.0], SVM_COSTS
        else:  # a large width acts like a small C
            median, costs = median_distance(self._distances(X)), SVM_COSTS[2:]
            widths = [
                each * median for each in (GAUSSIAN_WIDTHS if self.kind == "vectors" else WIDTHS)
            ]
        searches = []
        for width in widths:
            self.width_ = width
            searches.append(search(svm, {"C": costs}, self._matrix(X), y, cv, self.balanced))
        best = int(np.argmax([each.best_score_ for each in searches]))
        self.width_ = widths[best]
        return svm.set_params(**searches[best].best_params_), svm.C

    def _matrix(self, X: Matrix) -> Matrix:
        if self.kind == "similarities":
            return X / self.width_
        return distance_kernel(self._distances(X), self.width_)
