import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import euclidean_distances

from kvq_ref._util.splits import Split, draw_split, folds, warn_of_duplicates


@given(st.lists(st.integers(1, 40), min_size=2, max_size=12), st.integers(0, 2**32 - 1))
def test_a_split_is_a_stratified_partition_that_trains_on_every_class(sizes, seed):
    sizes = np.array(sizes)
    assume(sizes.max() > 1)
    classes = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
    train, test, _ = draw_split(classes, seed, 3)
    assert sorted([*train, *test]) == list(range(len(classes)))
    assert set(classes[train]) == set(classes)
    testable = np.where(sizes > 1, sizes, 0)
    assert len(test) == max(round(testable.sum() / 5), 1)
    fair = testable * len(test) / testable.sum()
    assert np.abs(np.bincount(classes[test], minlength=len(sizes)) - fair).max() < 1


def test_every_point_is_tested_equally_often():
    classes = np.repeat([0, 1, 2], [13, 5, 2])
    tested = np.concatenate([draw_split(classes, 0, number).test for number in range(1000)])
    assert np.bincount(tested) / 1000 == pytest.approx(0.2, abs=0.05)


def test_seeds_do_not_share_splits():
    classes = np.repeat([0, 1], 50)
    tests = {tuple(draw_split(classes, a, b).test) for a in range(5) for b in range(5)}
    assert len(tests) == 25


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 11)), min_size=2, max_size=60))
def test_groups_stay_together_and_every_class_trains(points):
    labels, groups = np.array(points).T
    classes = np.unique(labels, return_inverse=True)[1]
    if all(set(classes[groups != group]) != set(classes) for group in groups):
        with pytest.raises(ValueError, match="Every group holds the whole of some class"):
            folds(classes, groups)
        return
    for train, test, _ in [draw_split(classes, 0, 0, groups), *folds(classes, groups)]:
        assert sorted([*train, *test]) == list(range(len(classes)))
        assert len(test)
        assert not set(groups[train]) & set(groups[test])
        assert set(classes[train]) == set(classes)


def test_groups_are_stratified_by_their_rarest_class():
    groups, classes = np.repeat(np.arange(25), 4), np.zeros(100, int)
    classes[:20:4] = 1
    for split in [*folds(classes, groups), *(draw_split(classes, 0, n, groups) for n in range(9))]:
        assert np.bincount(classes[split.test]).tolist() == [19, 1]


@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
def test_duplicates_are_found_only_across_a_split(scale):
    X = scale * np.random.default_rng(0).normal(size=(30, 40))
    X[0] *= 1e5  # an outlier makes no others look equal
    X[17] = X[4]
    apart, together = Split(np.arange(10), np.arange(10, 30)), Split(np.arange(20), [20, 21])
    for matrix in X, euclidean_distances(X), X @ X.T:
        warn_of_duplicates(matrix, matrix is not X, [together])
        with pytest.warns(UserWarning, match="row 5 and row 18. That concerns 1 of the 30"):
            warn_of_duplicates(matrix, matrix is not X, [together, apart])
