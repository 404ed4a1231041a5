"""The researcher's own splits, groups and class weights."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.metrics import balanced_accuracy_score

from kvq_ref.data import Dataset
from kvq_ref.experiments import compare, tables
from kvq_ref.experiments._protocol import read_protocol

QUICK = {"methods": ["dense", "omp"], "k": 1}
GROUPS = np.arange(30) // 2


def parts(results):
    return [(record["train"], record["test"]) for record in results.splits]


@pytest.mark.parametrize(
    ("splitter", "groups"),
    [
        (ms.StratifiedKFold(3, shuffle=True, random_state=0), None),
        (ms.ShuffleSplit(2, train_size=0.5, test_size=0.2, random_state=0), None),
        (ms.GroupKFold(3), GROUPS),
        (ms.PredefinedSplit([-1, -1, 0] * 10), None),
    ],
)
def test_a_splitter_its_pairs_and_their_masks_give_the_same(blobs, timeless, splitter, groups):
    data = blobs(groups=groups)
    pairs = list(splitter.split(data.matrix, data.labels, groups))
    results = compare(data, splits=splitter, **QUICK)
    assert parts(results) == [(train.tolist(), test.tolist()) for train, test in pairs]
    assert results[1]["difference_low"] < results[1]["difference"] < results[1]["difference_high"]
    assert timeless(vars(compare(data, splits=iter(pairs), **QUICK))) == timeless(vars(results))
    masks = [[np.isin(np.arange(30), part) for part in pair] for pair in pairs]
    assert parts(compare(data, splits=masks, **QUICK)) == [
        (sorted(train), sorted(test)) for train, test in parts(results)
    ]


def test_a_published_split_is_the_default_and_gets_an_interval_from_its_points(blobs):
    data = blobs(is_test=np.arange(30) % 3 == 0)
    results = compare(data, **QUICK)
    assert [test for _, test in parts(results)] == [list(range(0, 30, 3))]
    summary = tables(results)[0]
    assert summary.title.endswith("the published split")
    assert "number of points tested, but not" in summary.notes[-1]
    assert len(compare(data, splits=2, **QUICK).splits) == 2


def test_splits_of_unlike_sizes_get_no_interval(blobs):
    data = blobs(labels=np.arange(30) % 2)
    results = compare(data, splits=ms.TimeSeriesSplit(4), **QUICK)
    assert results[1]["difference"] is not None
    assert results[1]["difference_low"] is results[1]["loss_bound"] is None
    (verdict,), (note,) = tables(results)[0].remarks, tables(results)[0].notes
    assert "cannot tell" in verdict
    assert "differ too much in size" in note


def test_copies_in_one_group_are_no_further_evidence(blobs):
    data, copies = blobs(), np.repeat(np.arange(30), 4)
    copied = Dataset(
        "copies", data.matrix[np.ix_(copies, copies)], data.labels[copies], groups=copies
    )
    plain, grouped = (read_protocol(each, 8, seed=0) for each in (data, copied))
    assert (grouped.independent, grouped.overlap) == (plain.independent, plain.overlap)
    assert read_protocol(replace(copied, groups=None), 8, seed=0).independent == plain.independent


def test_given_splits_that_part_copies_say_so(blobs):
    data, copies = blobs(kind="vectors"), np.tile(np.arange(30), 2)
    copied = Dataset("twice", data.matrix[copies], data.labels[copies], "vectors")
    results = compare(copied, methods="knn", splits=[(range(53), range(53, 60))])
    assert "7 points are tested while an equal row trains" in tables(results)[0].notes[-1]


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_split_that_parts_a_group_is_refused_and_the_cures_work(blobs):
    parted = blobs(groups=GROUPS, is_test=np.arange(30) % 10 == 0)
    for splits in None, [(~parted.is_test, parted.is_test)], ms.KFold(2):
        with pytest.raises(ValueError, match=r"has the group \d+ on both sides"):
            compare(parted, splits=splits, **QUICK)
    for splits in 2, ms.GroupKFold(2):
        assert len(compare(parted, splits=splits, **QUICK).splits) == 2


def test_splits_that_lack_a_class_say_so(blobs):
    results = compare(blobs(), splits=ms.KFold(3), methods=["dense", "distil", "knn", "svm"], k=1)
    assert [row["test_error"] for row in results] == [1] * 4
    assert "tests the classes 0, 1, 2 but trains on none" in tables(results)[0].notes[-1]


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        ("8", "splits must be a whole number"),
        ([], "must yield 1 to"),
        ((np.arange(20), np.arange(20, 30)), r"such as \[\(train, test\)\]"),
        ([(range(25), [30])], "from 0 to 29"),
        ([(range(25), [-1])], "from 0 to 29"),
        ([(range(25), [])], "from 0 to 29"),
        ([(range(25), [27.0])], "from 0 to 29"),
        ([(range(25), [26]), (range(25), [24, 25])], "Split 2 tests .* one that it also trains on"),
        ([(range(5), [25])], "one class only"),
        (ms.GroupKFold(2), "needs groups"),
        (ms.KFold, r"such as KFold\(\)"),
        (ms.LeavePOut(9), "must yield 1 to 10,000"),
    ],
)
def test_bad_splits_are_refused(blobs, splits, message):
    with pytest.raises(ValueError, match=message):
        compare(blobs(), splits=splits, **QUICK)


def test_a_folder_is_not_resumed_with_other_splits_or_groups(blobs, tmp_path):
    compare(
        blobs(), splits=ms.ShuffleSplit(1, test_size=0.5, random_state=0), out=tmp_path, **QUICK
    )
    with pytest.raises(ValueError, match="differs in: splits_sha256"):
        compare(
            blobs(), splits=ms.ShuffleSplit(1, test_size=0.5, random_state=1), out=tmp_path, **QUICK
        )
    compare(blobs(groups=GROUPS), splits=1, out=tmp_path / "groups", **QUICK)
    with pytest.raises(ValueError, match="differs in: the data"):
        compare(blobs(groups=np.arange(30) % 15), splits=1, out=tmp_path / "groups", **QUICK)


@pytest.mark.parametrize("splitter", [ms.StratifiedKFold(2), ms.LeaveOneOut()])
def test_the_balanced_error_is_scikit_learns_even_if_a_split_lacks_a_class(blobs, splitter):
    data = blobs((20, 6, 4))
    protocol = read_protocol(data, splitter, seed=0, balanced=True)
    wrong = np.random.default_rng(0).random(30) < 0.4
    errors = [
        protocol.error(n, test[wrong[test]]) for n, (_, test, _) in enumerate(protocol.splits)
    ]
    accuracy = balanced_accuracy_score(data.labels, (data.labels + wrong) % 3)
    assert np.mean(errors) == pytest.approx(1 - accuracy)
    assert protocol.independent == 3 * 4


def test_balanced_models_find_more_of_a_rare_class():
    labels = np.repeat([0, 1], [135, 15])
    X = np.random.default_rng(0).normal(size=(150, 2)) + labels[:, None]
    data, methods = Dataset("rare", X, labels, "vectors"), ["dense", "distil", "knn", "svm", "glvq"]
    options = {"methods": methods, "k": 3, "splits": ms.StratifiedKFold(3)}
    missed = []
    for balanced in False, True:
        splits = compare(data, balanced=balanced, **options).splits
        missed.append([[labels[each["wrong"]].sum() for each in s["figures"]] for s in splits])
    plain, balanced = np.sum(missed, axis=1)
    assert (balanced < plain).all()
