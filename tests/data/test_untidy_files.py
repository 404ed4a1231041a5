"""Files with odd encodings, titles and columns are read right, or the doubt is named."""

import zipfile

import pytest

from kvq_ref.data import load, read_labels, read_matrix

pytestmark = pytest.mark.filterwarnings("error")

DISTANCES = [[0, 1, 2], [1, 0, 3], [2, 3, 0]]
FILLER = b"plain label\n" * 7000  # more than the sample that shows the encoding


@pytest.mark.parametrize("between", [b"", FILLER], ids=["near", "far"])
@pytest.mark.parametrize(("first", "second"), [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_mixed_encodings_are_refused(tmp_path, first, second, between):
    (tmp_path / "y").write_bytes("Müller\n".encode(first) + between + "Zoë\n".encode(second))
    with pytest.raises(ValueError, match="Save all as UTF-8"):
        read_labels(tmp_path / "y")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
def test_one_late_accent(tmp_path, encoding):
    (tmp_path / "y").write_text(FILLER.decode() + "Zoë\n", encoding=encoding)
    assert read_labels(tmp_path / "y")[-1] == "Zoë"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["a\nb", "a\nb\n", "1\n2\n1\n", "1\r\n2\r\n1\r\n2\r\n"])
def test_small_utf16_without_its_mark(tmp_path, encoding, text):
    (tmp_path / "y").write_bytes(text.encode(encoding))
    assert read_labels(tmp_path / "y").astype(str).tolist() == text.split()


@pytest.mark.parametrize("mark", [",", ";", "\t", " "])
@pytest.mark.parametrize("title", ['"My distances', 'Distances, run 3 of the "new globins', "3"])
@pytest.mark.parametrize(
    "table",
    [
        "0,1,2/1,0,3/2,3,0",
        "a,b,c/0,1,2/1,0,3/2,3,0",
        "a,0,1,2/b,1,0,3/c,2,3,0",
        ",a,b,c/a,0,1,2/b,1,0,3/c,2,3,0",
        '"a","b","c"/"a",0,1,2/"b",1,0,3/"c",2,3,0',
    ],
)
def test_an_open_quote_or_a_count_above_a_table(written, title, table, mark):
    file = written(f"{title}/{table.replace(',', mark)}")
    assert read_matrix(file, "distances").tolist() == DISTANCES


@pytest.mark.parametrize("table", ["a,0,1,2/b,1,0,3/c,2,3,0", "a b c/a 0 1 2/b 1 0 3/c 2 3 0"])
def test_a_number_as_the_title_of_what_is_not_phylip(written, table):
    with pytest.warns(UserWarning, match="skipped as a title"):
        assert read_matrix(written(f"20240131/{table}"), "distances").tolist() == DISTANCES


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("u,kind,site/0.5,1,m/0.7,1,f/0.1,2,m/0.3,2,f", "'kind' could be them too"),
        ("nr,u,label/1,0.5,a/2,0.7,a/3,0.1,b/4,0.3,b", "'nr' looks like a running number"),
    ],
)
def test_a_feature_that_may_give_the_class_away(written, text, doubt):
    with pytest.warns(UserWarning, match=doubt):
        load(written(text), kind="vectors")


def test_a_large_workbook_is_refused_by_its_stated_range(tmp_path):
    with zipfile.ZipFile(tmp_path / "large.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", '<dimension ref="A1:AZ20000"/>' + " " * 2**21)
    with pytest.raises(ValueError, match="the limit is"):
        read_matrix(tmp_path / "large.xlsx", "vectors")


@pytest.mark.parametrize(
    "text",
    [
        "E coli 10\tE coli 11\t1/E coli 10\tE coli 12\t2/E coli 11\tE coli 12\t3",
        "3/a/b\t1.0/c\t2.0/  3.0",
    ],
    ids=["pairs whose names end in numbers", "one wrapped row"],
)
def test_tabs_beside_spaces(written, text):
    assert read_matrix(written(text), "distances").tolist() == DISTANCES
