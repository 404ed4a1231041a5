"""k-NN and the SVM. What is tuned is tuned inside the training part."""

from collections.abc import Sequence

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from kvq_ref._types import Indices, Matrix
from kvq_ref._validation import largest_entry
from kvq_ref.experiments._blocks import Blocks
from kvq_ref.experiments._splits import draw_split

NEIGHBOURS = (1, 3, 5, 7, 9, 11, 15, 31)
INNER_SPLITS = 10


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


def svm(blocks: Blocks, costs: Sequence[float], seed: int) -> tuple[Indices, float]:
    """Return the test labels, and the C among `costs` that errs least on inner splits."""
    scale = largest_entry(blocks.gram) or 1.0
    gram, classes = blocks.gram / scale, blocks.classes

    def fitted(cost: float, points: Indices) -> SVC:
        return SVC(C=cost, kernel="precomputed").fit(gram[np.ix_(points, points)], classes[points])

    def mistakes(cost: float) -> int:
        inner = (draw_split(classes, seed, number) for number in range(INNER_SPLITS))
        return sum(
            np.sum(fitted(cost, train).predict(gram[np.ix_(test, train)]) != classes[test])
            for train, test, _ in inner
        )

    can_tune = len(costs) > 1 and np.bincount(classes).max() > 1
    best = min(costs, key=mistakes) if can_tune else costs[0]
    return fitted(best, np.arange(len(gram))).predict(blocks.test_rows / scale), best
