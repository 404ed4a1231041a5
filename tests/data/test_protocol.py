"""Groups and a published split stand beside the labels, and the labels may be absent."""

import pytest

from kvq_ref.data import load

pytestmark = pytest.mark.filterwarnings("error")

MATRIX = ",a,b,c,d/a,0,1,2,3/b,1,0,4,5/c,2,4,0,6/d,3,5,6,0"
COLUMNS = {"group_column": "patient", "split_column": "part"}


def test_columns_of_a_label_file_follow_the_names(written):
    text = "name,patient,label,part/d,q,y,test/a,p,x,train/c,q,x,train/b,p,y,Test"
    data = load(written(MATRIX), written(text, "labels.csv"), "distances", **COLUMNS)
    assert (data.labels.tolist(), data.groups.tolist()) == (list("xyxy"), list("ppqq"))
    assert data.is_test.tolist() == [False, True, False, True]


def test_columns_of_a_table_of_vectors_are_no_features(written):
    text = "u,patient,label,part/0.5,7,x,train/0.1,7,y,test/0.7,9,x,train/0.2,9,y,test"
    data = load(written(text), kind="vectors", **COLUMNS)
    assert (data.feature_names, data.groups.tolist()) == (("u",), [7, 7, 9, 9])
    assert data.is_test.tolist() == [False, True, False, True]


def test_labels_may_be_absent(written):
    data = load(written(MATRIX), kind="distances", require_labels=False)
    assert (data.labels, data.names) == (None, tuple("abcd"))
    with pytest.raises(ValueError, match="No labels were found"):
        load(written(MATRIX), kind="distances")
