"""Tables for the terminal."""

from hypothesis import given
from hypothesis import strategies as st

from kvq_ref._util.tables import WIDTH, lay_out


@given(st.data(), st.integers(1, 8), st.booleans())
def test_rows_laid_out_together_look_as_they_do_one_by_one(data, columns, rules):
    row = st.lists(st.text("a 中%\n", max_size=12), min_size=columns, max_size=columns)
    header, sections = data.draw(row), data.draw(st.lists(st.lists(row, max_size=4), max_size=3))
    one_by_one = lay_out(header, sections, 1, rules=rules, first_width=WIDTH)
    assert lay_out(header, sections, 1, rules=rules) == one_by_one
