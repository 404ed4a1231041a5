"""Stratified splits that keep declared groups, and the copies of an object, on one side.

scikit-learn's `StratifiedKFold` deals out whole groups, each counted as its rarest class. What is
added here lets classes be of any size, and leaves every class in every training part.
"""

import itertools
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import StratifiedKFold

from kvq_ref._util import check
from kvq_ref._util.arrays import Indices, Labels, Matrix

FOLDS = 5


class Split(NamedTuple):
    """The points that train, those that are tested, and a seed for whatever is trained."""

    train: Indices
    test: Indices
    seed: int = 0


def number_classes(labels: ArrayLike) -> tuple[Labels, Indices]:
    """Return the classes in the order of their first appearance, and each point's class number.

    >>> number_classes(["b", "a", "b"])[1].tolist()
    [0, 1, 0]
    """
    classes, first, places = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return classes[order], np.argsort(order)[places]


def keep_together(matrix: Any, pairwise: bool, groups: Any = None, labels: Any = None) -> Indices:
    """Return a group number for each point, which it shares with its copies and its given group.

    `matrix` holds square proximities if `pairwise`, and otherwise vectors. Two groups that have an
    object in common become one. If over a quarter of the points have an equal row with another of
    the `labels`, those may be different objects, and only `groups` can tell.

    >>> keep_together([[0.5], [2], [0.5], [3], [4]], False, groups=list("abcce")).tolist()
    [0, 1, 0, 0, 2]
    """
    copies = _number_distinct_rows(np.asarray(matrix, dtype=float), pairwise)
    declared, n = _number_groups(groups, len(copies)), len(copies)
    classes = copies if labels is None else number_classes(labels)[1]
    is_mixed = np.bincount(np.unique([copies, classes], axis=1)[0])[copies] > 1
    if is_mixed.mean() > 1 / 4:
        if groups is not None:
            return declared
        raise ValueError(
            f"{is_mixed.mean():.0%} of the points have an equal row of another class. Copies of an "
            "object must be tested together, but different objects with coarse features need not. "
            "Give each point's object as groups= or --group-column: a running number if all differ."
        )
    # A graph with a node for each group and for each distinct row. Each point is an edge.
    graph = coo_array((np.ones(n), (declared, n + copies)), shape=(2 * n, 2 * n))
    return number_classes(connected_components(graph, directed=False)[1][declared])[1]


def folds(labels: ArrayLike, groups: ArrayLike | None = None, seed: int = 0) -> list[Split]:
    """Return five folds for cross-validation, or as many as the largest class has groups.

    By default, each point is its own group. A group that holds a whole class is never tested.

    >>> sorted(fold.test.tolist() for fold in folds(list("ababab"), groups=list("xxyyzz")))
    [[0, 1], [2, 3], [4, 5]]
    """
    classes = number_classes(labels)[1]
    group = _number_groups(groups, len(classes))
    testable = _testable_groups(classes, group)
    if len(testable) == 1:
        return [_hold_out(testable, classes, group)]
    rarest_first = np.lexsort((classes, np.bincount(classes)[classes]))
    first = np.unique(group[rarest_first], return_index=True)[1]
    strata = classes[rarest_first[first]][testable]
    if np.bincount(strata).max() == 1:  # no two groups are alike, so there is nothing to balance
        strata[:] = 0
    splitter = StratifiedKFold(
        min(FOLDS, np.bincount(strata).max()), shuffle=True, random_state=seed
    )
    with warnings.catch_warnings():
        # It warns that a tiny class is not tested in every fold, which is as it should be.
        warnings.simplefilter("ignore", UserWarning)
        tests = [test for _, test in splitter.split(testable, strata)]
    return [_hold_out(testable[test], classes, group) for test in tests]


def draw_split(labels: ArrayLike, seed: int, number: int, groups: ArrayLike | None = None) -> Split:
    """Return the random 80/20 split with this `number`: one of five freshly shuffled folds.

    >>> split = draw_split(np.repeat([0, 1, 2], [10, 5, 1]), seed=0, number=0)
    >>> len(split.train), len(split.test)
    (13, 3)
    """
    generator = np.random.RandomState([seed, number])  # whose stream NumPy keeps as it is
    model_seed, shuffle = generator.randint(2**31 - 1, size=2).tolist()
    shuffled = folds(labels, groups, shuffle)
    # A tiny class always falls into the same folds, so the splits take the folds in turn.
    return shuffled[number % len(shuffled)]._replace(seed=model_seed)


def _number_groups(groups: ArrayLike | None, points: int) -> Indices:
    if groups is None:
        return np.arange(points)
    check.shaped("groups", groups, (points,), f"a group for each of the {points} points")
    return number_classes(groups)[1]


def _testable_groups(classes: Indices, group: Indices) -> Indices:
    """Return the groups without which every class can still be learned."""
    pair_group, pair_class = np.unique([group, classes], axis=1)
    testable = np.setdiff1d(group, pair_group[np.bincount(pair_class)[pair_class] == 1])
    if len(testable):
        return testable
    if classes.max() + 1 == len(classes):
        raise ValueError(
            "Every point has a class of its own, so none can be tested. Check that the labels are "
            "classes, and not the points' names."
        )
    raise ValueError(
        "Every group holds the whole of some class, so none can be tested. Copies of one object "
        "count as a group too. A class needs different objects in at least two groups: check that "
        "neither the groups nor the features just repeat the classes."
    )


def _hold_out(chosen: Indices, classes: Indices, group: Indices) -> Split:
    """Test the chosen groups, but keep one in training for any class that would have none."""
    tested = np.isin(group, chosen)
    while (unlearned := ~np.isin(classes, classes[~tested])).any():
        tested &= group != group[unlearned][0]
    return Split(np.flatnonzero(~tested), np.flatnonzero(tested))


def _number_distinct_rows(matrix: Matrix, pairwise: bool) -> Indices:
    """Return a number for each row, which equal rows share. Proximities may differ by rounding."""
    tolerance = 0.0
    if pairwise:  # a millionth of the usual gap between a point's own entry and its others
        tolerance = 1e-6 * float(np.median(np.abs(matrix[:100] - matrix.diagonal()[:100, None])))
    # Sorting by a random projection makes equal rows neighbours, without a copy of the matrix.
    direction = np.random.default_rng(0).uniform(-1, 1, matrix.shape[1]) / matrix.shape[1]
    order = np.argsort([row @ direction for row in matrix])
    is_new = [np.abs(matrix[a] - matrix[b]).max() > tolerance for a, b in itertools.pairwise(order)]
    return np.cumsum([0, *is_new])[np.argsort(order)]
