import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from kvq_ref.experiments._trial.splits import draw_split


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
