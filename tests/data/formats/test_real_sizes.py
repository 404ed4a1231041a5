"""Files whose form only shows at a real size, or in a late row."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from kvq_ref.data import load, read_matrix

X = np.random.default_rng(0).normal(size=(120, 3)).round(3)
D, CLASSES = cdist(X, X).round(4), np.resize(["ill", "very mild"], 120)


@pytest.mark.parametrize("n", [6, 12, 120])
def test_megas_numbered_triangle(written, n):
    marks = [f"[{i + 1:{len(str(n))}d}]" for i in range(n)]
    lines = ["#mega", f"!Format DataType=Distance DataFormat=LowerLeft NTaxa={n};"]
    lines += [f"{mark} #seq_{i}x" for i, mark in enumerate(marks)]
    lines += [f"[  {' '.join(f'{i + 1:6d}' for i in range(n))} ]"]
    lines += [f"{mark}  {' '.join(f'{d:.4f}' for d in D[i, :i])}" for i, mark in enumerate(marks)]
    labels = "/".join(f"seq_{i}x,{CLASSES[i]}" for i in reversed(range(n)))
    data = load(written("/".join(lines)), written(labels, "labels.csv"), "distances")
    assert_array_equal(data.matrix, D[:n, :n])
    assert_array_equal(data.labels, CLASSES[:n])


def test_arff_whose_first_row_needs_no_quotes(written):
    head = "@relation x/@attribute a real/@attribute b real/@attribute c {ill,'very mild'}/@data"
    rows = [f"{a},{b},{label}" for (a, b, _), label in zip(X, CLASSES, strict=True)]
    text = "/".join(rows).replace("very mild", "'very mild'")
    assert_array_equal(load(written(f"{head}/{text}"), kind="vectors").labels, CLASSES)


def test_a_melted_matrix_as_r_writes_it(written):
    pairs = [f"{9 * j + i + 1} s{i} s{j} {D[i, j]}" for j in range(9) for i in range(9)]
    file = written("/".join(["Var1 Var2 value", *pairs]))
    assert_array_equal(read_matrix(file, "distances"), D[:9, :9])


def test_row_names_say_that_a_short_header_lacks_its_corner(tmp_path):
    names = [f"10317.{37 * i + 1001:09d}" for i in range(9)]
    pd.DataFrame(D[:9, :9], names, names).to_csv(file := tmp_path / "a.csv", index_label=False)
    data = load(file, kind="distances", header=True, row_names=True, require_labels=False)
    assert data.names == tuple(names)
    assert_array_equal(data.matrix, D[:9, :9])


@pytest.mark.parametrize("noted", [(3, 17), (0, 5, 10)])
def test_a_few_notes_are_neither_a_feature_nor_the_labels(tmp_path, noted):
    table = pd.DataFrame(X, columns=[*"abc"]).assign(
        notes=["redone" * (i in noted) for i in range(120)]
    )
    table.to_csv(file := tmp_path / "a.csv", index=False)
    data = load(file, kind="vectors", require_labels=False)
    assert_array_equal(data.matrix, X)
    assert data.labels is None


@pytest.mark.parametrize("mark", ["ID", "X", "*"])
def test_a_diagonal_of_marks_is_replaced_by_the_given_one(tmp_path, mark):
    names, S = [f"seq {i}" for i in range(9)], np.exp(-D[:9, :9]).round(3)
    pd.DataFrame(np.where(np.eye(9), mark, S), names, names).to_csv(file := tmp_path / "a.csv")
    with pytest.raises(ValueError, match="use --diagonal"):
        read_matrix(file)
    assert_array_equal(read_matrix(file, diagonal=1), S)


def test_a_given_diagonal_overwrites_no_entry_of_reordered_columns(written):
    with pytest.raises(ValueError, match="in the order of its rows"):
        read_matrix(written(",b,a,c/a,0.5,1,0.2/b,1,0.5,0.3/c,0.3,0.2,1"), diagonal=1)
