"""Blocks of new objects, whose columns are some of the training points."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kvq_ref.data import load_block

pytestmark = pytest.mark.filterwarnings("error")

KNOWN, NAN = ["a", "b", "c", "d", "101", "205"], np.nan


@pytest.mark.parametrize(
    ("text", "values", "rows", "columns"),
    [
        ("0.5,0.7", [[0.5, 0.7]], "", ""),
        ("0.5/0.7", [[0.5], [0.7]], "", ""),
        ("x 0.5 0.7", [[0.5, 0.7]], "x", ""),
        ("17,0.5,0.7/23,0.1,0.2", [[0.5, 0.7], [0.1, 0.2]], "17 23", ""),
        ("0.5,0.7,/0.1,0.2,", [[0.5, 0.7], [0.1, 0.2]], "", ""),
        (",0.5,,NaN,0.7,", [[NAN, 0.5, NAN, NAN, 0.7, NAN]], "", ""),
        ("c,a/3,4", [[3, 4]], "", "c a"),
        ("c/3", [[3]], "", "c"),
        ("205/0.5", [[0.5]], "", "205"),
        ("205,101/0.5,0.7", [[0.5, 0.7]], "", "205 101"),
        (",205,101/7,3,4", [[3, 4]], "7", "205 101"),
        ("sample,205,a/7,0.5,0.7", [[0.5, 0.7]], "7", "205 a"),
        ("New/;a;b;c/x;;0,5;/y;NA;0,7;", [[NAN, 0.5, NAN], [NAN, 0.7, NAN]], "x y", "a b c"),
        ('"a" "b"/"x" 0.5 0.7', [[0.5, 0.7]], "x", "a b"),
        (",0,1/0,0.5,0.7", [[0.5, 0.7]], "", ""),
        ("name,a,b,label/x,0.5,0.7,1", [[0.5, 0.7]], "x", "a b"),
        ("a x 0.5/b x 0.7/a y 0.1", [[0.5, 0.7], [0.1, NAN]], "x y", "a b"),
        ("x\ta\t0.5\t20", [[0.5]], "x", "a"),
        ("1 0:? 1:0.5 2:0.7", [[0.5, 0.7]], "", ""),
    ],
)
def test_text(written, text, values, rows, columns):
    block = load_block(written(text), KNOWN, width=(2, 6))
    assert_array_equal(block.values, values, strict=False)
    assert block.values.shape == np.shape(values)
    assert block.row_names == (tuple(rows.split()) or None)
    assert block.column_names == (tuple(columns.split()) or None)


def test_numeric_names_of_which_only_some_are_known(written):
    block = load_block(written("1000,993,986/0.5,0.7,0.1"), ["993"], (1, 3))
    assert (block.column_names, block.values.shape) == (("1000", "993", "986"), (1, 3))
    block = load_block(written("a x 0.5/b x 0.7/a y 0.1/b y 0.2"), ["b"], (1, 2))
    assert block[1:3] == (("x", "y"), ("a", "b"))


def test_arrays(tmp_path):
    np.save(tmp_path / "row.npy", [0.5, NAN])
    assert_array_equal(load_block(tmp_path / "row.npy", width=(2,)).values, [[0.5, NAN]])
    assert load_block(tmp_path / "row.npy", width=(1,)).values.shape == (2, 1)
    np.savez(tmp_path / "a.npz", D=np.eye(2), names=["x", "y"], exemplars=["c", "a"])
    assert load_block(tmp_path / "a.npz", KNOWN)[1:3] == (("x", "y"), ("c", "a"))


@pytest.mark.parametrize("cell", ["0.5x", "inf"])
def test_a_bad_cell_is_no_gap(written, cell):
    with pytest.raises(ValueError, match="row 2, column 2"):
        load_block(written(f"a,b/0.5,0.7/0.1,{cell}/0.3,0.2"), KNOWN)


@pytest.mark.parametrize("header_end", ["", ","])
@pytest.mark.parametrize("ends", [("", ","), (",", ","), (",,,", ",,,")])
@pytest.mark.parametrize("table", ["a,b{}/3,4{}/5,6{}", "name,a,b{}/7,3,4{}/8,5,6{}"])
@pytest.mark.parametrize("corner", ["name,", ",", ""])
def test_closing_delimiters_shift_no_column(written, table, corner, ends, header_end):
    names = table if corner == "name," else table.replace("/7,", "/x,").replace("/8,", "/y,")
    block = load_block(
        written(names.replace("name,", corner).format(header_end, *ends)), KNOWN, width=(2, 60)
    )
    assert (block.column_names, block.values.tolist()) == (("a", "b"), [[3, 4], [5, 6]])


@pytest.mark.parametrize("text", ["a,b,z/7,3,4,/8,5,6,", "y,a,b,z/x,2,3,4,", "7,3,4,,,,"])
def test_a_blank_last_column_beside_what_may_be_names_is_doubted(written, text):
    with pytest.warns(UserWarning, match="names the rows"):
        load_block(written(text), ["a", "b"], width=(2, 6))


def test_a_header_of_numbers_with_one_slip_is_no_object(written):
    known = ["113", "105", "17"]
    block = load_block(written("113,105,199/0.5,2,3"), known, (3, 200))
    assert (block.column_names, len(block.values)) == (("113", "105", "199"), 1)
    with pytest.warns(UserWarning, match="--header"):
        load_block(written("113,105,199/5,2,3"), known, (3, 200))
