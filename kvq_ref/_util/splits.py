"""Stratified splits in which groups stay together, and a check for copies on both sides.

The groups are sorted by class, and every fifth is tested. By default, each point is its own group.
Unlike scikit-learn's splitters, these take classes of any size, leave every class in the training
part, and do not depend on how classes or groups are spelt.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._util.types import Indices, Labels, Matrix
from kvq_ref._util.validation import warn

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


def draw_split(classes: Indices, seed: int, number: int, groups: ArrayLike | None = None) -> Split:
    """Return the random 80/20 split with this `number`, for classes that are numbered from 0.

    >>> split = draw_split(np.repeat([0, 1, 2], [10, 5, 1]), seed=0, number=0)
    >>> len(split.train), len(split.test)
    (13, 3)
    """
    generator = np.random.RandomState([seed, number])  # whose stream NumPy keeps as it is
    grouping = _Grouping(classes, groups)
    line = generator.permutation(grouping.testable)
    class_order = generator.permutation(classes.max() + 1)
    line = line[np.argsort(class_order[grouping.stratum[line]], kind="stable")]
    count = max(round(len(line) / FOLDS), 1)
    places = (np.arange(count) * len(line) + generator.randint(len(line))) // count
    return grouping.hold_out(line[places])._replace(seed=int(generator.randint(2**31 - 1)))


def folds(labels: ArrayLike, groups: ArrayLike | None = None) -> list[Split]:
    """Return up to five folds for cross-validation. Nothing in them is random.

    >>> [fold.test.tolist() for fold in folds(list("aabbbc"))]
    [[0], [1], [2], [3], [4]]
    >>> [fold.test.tolist() for fold in folds(list("ababab"), groups=list("xxyyzz"))]
    [[0, 1], [2, 3], [4, 5]]
    """
    grouping = _Grouping(number_classes(labels)[1], groups)
    line, sizes = grouping.testable, np.bincount(grouping.group)
    line = line[np.lexsort((-sizes[line], grouping.stratum[line]))]  # by class, largest first
    return [grouping.hold_out(line[fold::FOLDS]) for fold in range(min(FOLDS, len(line)))]


class _Grouping:
    """Each point's `group`, each group's `stratum` (its rarest class), and the `testable` groups.

    A group that holds a whole class is not testable, since that class could not be learned.
    """

    def __init__(self, classes: Indices, groups: ArrayLike | None) -> None:
        if groups is not None and np.shape(groups) != classes.shape:
            raise ValueError(
                f"groups must name a group for each of the {len(classes)} points, but its shape "
                f"is {np.shape(groups)}."
            )
        self.classes = classes
        self.group = np.arange(len(classes)) if groups is None else number_classes(groups)[1]
        rarest_first = np.lexsort((classes, np.bincount(classes)[classes]))
        _, first = np.unique(self.group[rarest_first], return_index=True)
        self.stratum = classes[rarest_first[first]]

        pair_group, pair_class = np.unique([self.group, classes], axis=1)
        hold_a_class = pair_group[np.bincount(pair_class)[pair_class] == 1]
        self.testable = np.setdiff1d(self.group, hold_a_class)
        if not len(self.testable):
            raise ValueError(
                "Every point has a class of its own, so none can be tested. Check that the labels "
                "are classes, and not the points' names."
                if groups is None
                else "Every group holds the whole of some class, so none can be tested. Check that "
                "the groups are not the classes: a class needs points in at least two groups."
            )

    def hold_out(self, chosen: Indices) -> Split:
        """Test the chosen groups, but keep one in training for any class that would have none."""
        tested = np.isin(self.group, chosen)
        while (unlearned := ~np.isin(self.classes, self.classes[~tested])).any():
            tested &= self.group != self.group[unlearned][0]
        return Split(np.flatnonzero(~tested), np.flatnonzero(tested))


def warn_of_duplicates(
    matrix: Matrix, pairwise: bool, splits: Iterable[Split], names: Sequence[str] | None = None
) -> None:
    """Warn if a tested object has a copy in the training part of the same split."""
    original = _number_distinct_rows(matrix, pairwise)
    pairs: dict[int, int] = {}
    for train, test, _ in splits:
        trained = dict(zip(original[train], train, strict=True))
        pairs |= {point: trained[original[point]] for point in test if original[point] in trained}
    if pairs:
        one, other = (names[i] if names else f"row {i + 1}" for i in sorted(min(pairs.items())))
        warn(
            f"Duplicates lie on both sides of a split, such as {one} and {other}. That concerns "
            f"{len(pairs)} of the {len(matrix)} objects, and can make the test error too low. "
            "Unless new objects will repeat these too, remove the copies, or put them in one group "
            "(--group-column)."
        )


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
