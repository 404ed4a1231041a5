"""How many exemplars are enough, by cross-validation inside the training data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from kvq_ref._util.types import Indices, Labels, Mask, Vector
from kvq_ref.exemplars._distil import Source, kind_of
from kvq_ref.exemplars._tables import take
from kvq_ref.sparse import SearchTooLarge

FOLDS = 5


@dataclass(frozen=True, eq=False)
class SizeCurve:
    """Cross-validated errors against the size. :func:`kvq_ref.plotting.size_curve` draws it."""

    #: The numbers of exemplars that were tried, ascending.
    sizes: Indices
    #: The share of held-out points that each size got wrong.
    errors: Vector
    #: The same for the dense model.
    dense_error: float
    #: That of the dense error :math:`p`: :math:`\sqrt{p (1 - p) / n}` for :math:`n` test points.
    standard_error: float
    #: The smallest size within one standard error of the dense model.
    chosen: int


def size_curve(estimator: Any, X: Any, y: Labels, method: str) -> SizeCurve:
    """Try growing sizes, up to twice the first that is good enough. Each fold is fitted once."""
    parts, dense_wrong = [], []
    for X_train, y_train, X_test, y_test in folds(X, y, kind_of(estimator) != "vectors"):
        dense = clone(estimator).fit(X_train, y_train)
        dense_wrong.extend(dense.predict(X_test) != y_test)
        parts.append((Source(dense, X_train), X_test, y_test))
    dense_error, standard_error = error_rate(dense_wrong)

    errors, chosen = {}, None
    for size in _growing(min(len(source.F) for source, _, _ in parts)):
        if chosen and size > 2 * chosen:
            break
        try:
            errors[size] = np.concatenate([_wrong(*part, size, method) for part in parts]).mean()
        except SearchTooLarge:
            if not chosen:
                raise
            break
        if not chosen and errors[size] <= dense_error + standard_error:
            chosen = size
    curve = np.array(list(errors)), np.array(list(errors.values()))
    return SizeCurve(*curve, dense_error, standard_error, chosen or len(y))


def folds(X: Any, y: Labels, pairwise: bool) -> Iterator[tuple[Any, Labels, Any, Labels]]:
    """Yield each fold's training input and labels, and its test input and labels.

    Each class is dealt out to the folds like cards. Unlike scikit-learn's folds, these take
    classes of any size: one with a single point always trains, so no fold lacks a class.

    >>> y = np.array(list("aabbbc"))
    >>> [test.tolist() for *_, test in folds(np.eye(6), y, pairwise=True)]
    [['a'], ['a'], ['b'], ['b'], ['b']]
    """
    _, firsts, classes, counts = np.unique(y, True, True, True)
    line = np.argsort(firsts[classes], kind="stable")  # by first appearance, not by spelling
    line = line[counts[classes[line]] > 1]
    if not len(line):
        raise ValueError(
            "Every point has a class of its own, so none can be held out. Check that the labels "
            "are classes, and not the points' names."
        )
    for fold in range(min(FOLDS, len(line))):
        test = np.sort(line[fold::FOLDS])
        train = np.setdiff1d(np.arange(len(y)), test)
        columns = train if pairwise else slice(None)
        yield take(X, train, columns), y[train], take(X, test, columns), y[test]


def error_rate(wrong: Sequence[bool]) -> tuple[float, float]:
    """Return the share of mistakes, and its standard error."""
    error = float(np.mean(wrong))
    return error, float(np.sqrt(error * (1 - error) / len(wrong)))


def _wrong(source: Source, X_test: Any, y_test: Labels, size: int, method: str) -> Mask:
    small = source.distil(size, method)
    block = X_test if small.kind == "vectors" else take(X_test, columns=small.exemplars)
    return small.predict(block) != y_test


def _growing(most: int) -> Iterator[int]:
    """Yield 1, 2, 3 and so on, in steps of about a fifth, and `most` last."""
    size = 1
    while size < most:
        yield size
        size += max(size // 5, 1)
    yield most
