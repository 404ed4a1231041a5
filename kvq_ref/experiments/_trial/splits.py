"""Stratified splits that depend on nothing but the seed and which points share a class."""

from typing import NamedTuple

import numpy as np

from kvq_ref._util.types import Indices, Labels

TEST_SHARE = 0.2


class Split(NamedTuple):
    """Who trains and who is tested, and the seed of whatever is trained."""

    train: Indices
    test: Indices
    seed: int


def number_classes(labels: Labels) -> tuple[Labels, Indices]:
    """Return the classes by first appearance, and each point's place among them.

    Sorting would make the results depend on how the classes are spelt.

    >>> number_classes(np.array(["b", "a", "b"]))[1].tolist()
    [0, 1, 0]
    """
    classes, first, places = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return classes[order], np.argsort(order)[places]


def draw_split(classes: Indices, seed: int, number: int) -> Split:
    """Line the points up by class, at random, and test every fifth.

    Unlike scikit-learn's splitters, this takes a class of one point, which always trains, and
    more classes than test points. No class can lose all its points to the test.

    >>> split = draw_split(np.repeat([0, 1, 2], [10, 5, 1]), seed=0, number=0)
    >>> len(split.train), len(split.test)
    (13, 3)
    """
    generator = np.random.RandomState([seed, number])  # whose stream NumPy keeps as it is
    sizes = np.bincount(classes)
    points = generator.permutation(np.flatnonzero(sizes[classes] > 1))
    if not len(points):
        raise ValueError(
            "Every point has a class of its own, so none can be tested. Check that the labels are "
            "classes, and not the points' names."
        )
    line = points[np.argsort(generator.permutation(len(sizes))[classes[points]], kind="stable")]
    count = max(round(TEST_SHARE * len(line)), 1)
    places = (np.arange(count) * len(line) + generator.randint(len(line))) // count
    test = np.sort(line[places])
    train = np.setdiff1d(np.arange(len(classes)), test)
    return Split(train, test, int(generator.randint(2**31 - 1)))
