"""Where a file has two readings, it is refused, and each flag in the message picks one."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics.pairwise import cosine_distances

from kvq_ref.data import Dataset, load, read_matrix

pytestmark = pytest.mark.filterwarnings("error")

NOISE = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2)), columns=["u", "v"])
CLASSES = list("aaaabbbbcccc")
NAMES = [f"p{i}" for i in range(12)]
SHUFFLE = np.random.default_rng(0).permutation(12)


def test_the_reading_names_every_part(written):
    matrix = written("Globins/;a;b;c/a;0;1,5;2/# checked/b;1,5;0;3/c;2;3;0")
    labels = written("sample,family/c,x/a,y/b,x", "labels.csv")
    assert load(matrix, labels, "distances").reading == (
        "file.txt: 3 x 3 distances from a table split at semicolons; header in line 2; labels in "
        "labels.csv, column 'family' from line 2, matched by the names in column 'sample'; names "
        "in column 1; title in line 1; comment in line 4"
    )
    bare = load(written("0 1 2/1 0 3/2 3 0"), written("x/y/x", "labels.csv"), "distances").reading
    assert "no header" in bare
    assert bare.endswith("matched by position; no names")


@pytest.mark.parametrize(
    "text",
    [
        "4/a/b 98.1/c 80.2 81.3/d 80.4 80.5 97.6",
        "a/b,98.1/c,80.2,81.3/d,80.4,80.5,97.6",
        "a 98.1 80.2 80.4/b 81.3 80.5/c 97.6/d",
        "a b 98.1/a c 80.2/a d 80.4/b c 81.3/b d 80.5/c d 97.6",
    ],
)
def test_similarities_need_their_diagonal(written, text):
    with pytest.raises(ValueError, match=r"diagonal is missing.*--diagonal"):
        read_matrix(written(text))
    assert read_matrix(written(text), diagonal=100)[1].tolist() == [98.1, 100, 81.3, 80.5]


@pytest.mark.parametrize("first", ["1,2,3,4,5", "0,1,2,3,4"])
def test_a_first_point_that_counts_up_is_kept(written, first):
    file = written(f"{first},a/2.5,1,7,3,3,b/4.5,5,1,1,8,a/0.5,3,3,9,2,b")
    assert load(file, kind="vectors").matrix.shape == (4, 5)


@pytest.mark.parametrize("first", ["1,2,3,4,5", "0,1,2,3,4"])
def test_a_first_row_that_could_be_either(written, first):
    file = written(f"{first}/2,1,7,3,3/4,5,1,1,8")
    with pytest.raises(ValueError, match=r"--header .* --no-header"):
        read_matrix(file, "vectors")
    assert len(read_matrix(file, "vectors", header=True)) == 2
    assert len(read_matrix(file, "vectors", header=False)) == 3


@pytest.mark.parametrize("header", ["a,sex,y", "a,sex,outcome", "x,sex,y", "# none"])
def test_text_is_not_preferred_to_numbers_as_labels(written, header):
    file = written(f"{header}/0.5,m,1/0.7,f,1/0.1,m,2/0.3,f,2")
    with pytest.raises(ValueError, match=r"labels could be in column .* or .*--label-column"):
        load(file, kind="vectors")
    data = load(file, kind="vectors", label_column=3, drop_columns=[2])
    assert (data.labels.tolist(), data.matrix.shape) == ([1, 1, 2, 2], (4, 1))


@pytest.mark.parametrize(
    ("leak", "finding"),
    [
        (np.repeat([3, 1, 2], 4), "copy of the labels"),
        (np.repeat([0.0, 0.5, 0.0], 4), "copy of the labels"),
        (np.arange(12) + 1001, "running number"),
        (np.arange(12)[::-1] * 10, "running number"),
        (SHUFFLE, "running number"),
    ],
)
def test_a_feature_that_gives_the_class_away(tmp_path, cures, leak, finding):
    NOISE.assign(code=leak, label=CLASSES).to_csv(file := tmp_path / "a.csv", index=False)
    found = cures(f"'code' .*{finding}", file, kind="vectors")
    assert found["--drop-columns code"].feature_names == ("u", "v")
    assert found["--keep-columns code"].feature_names == ("u", "v", "code")
    np.savez(tmp_path / "a.npz", X=NOISE.assign(code=leak), y=CLASSES)
    found = cures(f"Column 3 .*{finding}", tmp_path / "a.npz", kind="vectors")
    assert [len(data.matrix.T) for data in found.values()] == [2, 3]


@pytest.mark.parametrize("name", ["# 2", '"# 2"', "#2"])
def test_a_name_that_looks_like_a_comment(written, name):
    text = f"name,u,v/p,0.5,1.5/{name},0.1,0.2/q,0.7,0.3"
    assert len(read_matrix(written(text), "vectors")) == 3


@pytest.mark.parametrize("comment", ["# 0.3 0.4", "# run 2", "% 1 2"])
def test_a_comment_is_never_a_point(written, comment):
    assert len(read_matrix(written(f"0.5 1.5/{comment}/0.7 0.3/0.2 0.1"), "vectors")) == 3


def test_a_comment_among_the_points_needs_its_space(written):
    text = "0.5 1.5/#measured in 2024/0.7 0.3/0.2 0.1"
    with pytest.raises(ValueError, match=r"Line 2 .* start it with '# '"):
        read_matrix(written(text), "vectors")
    assert len(read_matrix(written(text.replace("#", "# ")), "vectors")) == 3


@pytest.mark.parametrize("delimiter", ["\t", " ", ";", "|"])
def test_a_point_that_could_group_thousands(written, delimiter):
    file = written("0 850 1.200/850 0 2.000/1.200 2.000 0".replace(" ", delimiter))
    with pytest.raises(ValueError, match=r"could mean 1\.200 or 1200.*--decimal"):
        read_matrix(file, "distances")
    assert read_matrix(file, "distances", decimal=".")[0].tolist() == [0, 850, 1.2]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("0 1.234 2.345/1.234 0 3.456/2.345 3.456 0", "distances"),
        ("100 98.123/98.123 100", "similarities"),
        ("45 1.200/31 2.000/45 3.456", "vectors"),
    ],
)
def test_three_decimals_alone_are_no_doubt(written, text, kind):
    assert read_matrix(written(text), kind)[0, 1] == float(text.split("/")[0].split()[1])


@pytest.mark.parametrize("corner", ["NaN", "NA", "-", "inf", "#REF!"])
@pytest.mark.parametrize("far", ["", "00"])
def test_a_bad_first_cell_is_no_corner(written, corner, far):
    file = written(f"{corner},5{far},7{far},9{far}/5{far},0,3,4/7{far},3,0,2/9{far},4,2,0")
    with pytest.raises(ValueError, match=r"row 1, column 1 .*--header"):
        read_matrix(file, "distances")
    assert read_matrix(file, "distances", header=True).shape == (3, 3)


def test_a_header_that_repeats_the_first_column_names_the_points(written):
    file = written(",5,7,9/5,0,3,4/7,3,0,2/9,4,2,0")
    assert load(file, kind="distances", require_labels=False).names == ("5", "7", "9")
    with pytest.raises(ValueError, match="--header"):  # The letter may be a mistyped 0.
        read_matrix(written("O" + file.read_text()), "distances")


@pytest.fixture(params=["csv", "npz"])
def named_matrix(request, tmp_path):
    path, matrix = tmp_path / f"matrix.{request.param}", (np.eye(12) + 1) / 2
    if request.param == "csv":
        pd.DataFrame(matrix, NAMES, NAMES).to_csv(path)
    else:
        np.savez(path, K=matrix, genomes=NAMES)
    return path


@pytest.mark.parametrize("labels", ["y", "families"])
def test_names_are_found_in_any_array(named_matrix, tmp_path, labels):
    arrays = {"samples": np.take(NAMES, SHUFFLE), labels: np.take(CLASSES, SHUFFLE)}
    np.savez(tmp_path / "labels.npz", **arrays)
    assert load(named_matrix, tmp_path / "labels.npz").labels.tolist() == CLASSES


def test_pickled_names_are_not_passed_over_unasked(named_matrix, tmp_path):
    np.savez(tmp_path / "labels.npz", samples=np.array(NAMES, dtype=object), y=CLASSES)
    with pytest.raises(ValueError, match=r"unpickling.*--drop-columns samples"):
        load(named_matrix, tmp_path / "labels.npz")
    data = load(named_matrix, tmp_path / "labels.npz", drop_columns="samples")
    assert data.labels.tolist() == CLASSES


def test_names_are_found_in_any_column(named_matrix, tmp_path):
    table = pd.DataFrame({"id": np.arange(12) + 500, "sample": NAMES, "label": CLASSES})
    table.iloc[SHUFFLE].to_csv(tmp_path / "labels.csv")
    assert load(named_matrix, tmp_path / "labels.csv").labels.tolist() == CLASSES


@pytest.mark.parametrize("points", [slice(None), slice(50)])
def test_cosine_distances_in_float32(points):
    X = load_iris().data[points].astype(np.float32)
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    rounded = 1 - unit @ unit.T
    rounded[0, 0] = -2 * np.finfo(np.float32).eps  # as only some processors round it
    assert rounded.min() < -1e-6 * rounded.max()
    data = Dataset("iris", rounded, np.arange(len(X)) % 2, "distances")
    np.testing.assert_allclose(data.matrix, cosine_distances(X.astype(float)), atol=5e-7)
    assert data.matrix.min() == 0


def test_a_quote_that_is_never_closed_swallows_no_point(written):
    text = '0.5,a/0.7,"b/0.1,a'
    with pytest.raises(ValueError, match="Line 2 has a quote without a partner"):
        load(written(text), kind="vectors")
    assert load(written(text.replace('"', "")), kind="vectors").labels.tolist() == list("aba")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["Müller", "BMI ½", "µm", "°C", "é"])
def test_one_accent_at_the_end_of_a_long_file(tmp_path, encoding, name):
    rows = [f"p{i},{i / 7},{'ab'[i % 2]}" for i in range(1000)] + [f"{name},0.5,a"]
    (tmp_path / "a.csv").write_text("\n".join(rows), encoding=encoding)
    assert load(tmp_path / "a.csv", kind="vectors").names[-1] == name


def test_a_total_below_vectors(written):
    file = written("name,u,v/a,0.5,1.5/b,0.7,1.1/c,0.1,0.2/Total,1.3,2.8")
    with pytest.raises(ValueError, match="'Total' seems to sum up the others"):
        load(file, kind="vectors", require_labels=False)


def test_a_header_of_days_above_named_rows_is_no_point(written, cures):
    rows = [f"m{i},{3 * i},{40 - i},{i * i % 17}" for i in range(12)]
    file = written("/".join(["Mouse,7,14,28", *rows]))
    found = cures(
        "Line 1 has two readings", file, kind="vectors", require_labels=False, keep_columns=[2, 3]
    )
    assert [len(found[flag].matrix) for flag in ("--header", "--no-header")] == [12, 13]
    unordered = written("/".join(["control,28,7,14", *rows]))
    assert len(read_matrix(unordered, "vectors", keep_columns=[2, 3])) == 13


@pytest.mark.parametrize("heading", ["Patient", "subject", "No.", "visit_id"])
def test_whole_numbers_under_the_heading_of_an_identifier_are_no_feature(tmp_path, cures, heading):
    ids = [812, 377, 1405, 377, 93, 640, 812, 55, 1405, 640, 93, 55]
    NOISE.assign(**{heading: ids}, label=CLASSES).to_csv(file := tmp_path / "a.csv", index=False)
    found = cures("looks like an identifier", file, kind="vectors")
    assert [each.matrix.shape for each in found.values()] == [(12, 2), (12, 3)]


@pytest.mark.parametrize("names", [("Mittelwert", "Stabw"), ("Averages", "SEM")])
def test_a_row_of_means_is_found_above_another_statistic(tmp_path, names):
    table = NOISE.assign(w=NOISE.u**2).set_axis(NAMES)
    summary = table.agg(["mean", "std"]).set_axis(names).round(4)
    pd.concat([table, summary]).to_csv(file := tmp_path / "a.csv")
    with pytest.raises(ValueError, match=f"{names[0]}' seems to sum up"):
        read_matrix(file, "vectors")


def test_a_list_as_python_prints_it_and_a_missing_label_make_no_classes(written, cures):
    matrix = written("/".join(f"{u},{v}" for u, v in NOISE.to_numpy()))
    listed = written(str([0] * 6 + [1] * 6), "labels.txt")
    same = cures("look alike", matrix, listed, "vectors")["--alike-labels same"]
    assert list(map(str, same.labels)) == [*"000000111111"]
    with pytest.raises(ValueError, match=r"line 3, column 1 is missing \(\.\)"):
        load(matrix, written("/".join("00.0001111.1"), "labels.txt"), "vectors")
