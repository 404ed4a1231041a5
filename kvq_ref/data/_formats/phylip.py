"""PHYLIP: the number of points, then a table whose rows may wrap and whose names have no quotes."""

import io
import re
from functools import partial

from kvq_ref.data._checks.cells import is_word
from kvq_ref.data._checks.columns import all_differ
from kvq_ref.data._contents import Contents, Request, check_size, doubt
from kvq_ref.data._sources.text import Text
from kvq_ref.data._tables.matrix import table_contents


def phylip_contents(text: Text, request: Request) -> Contents | None:
    """Read a table below the number of its points, or return None for any other file."""
    (line, top), head = next(text.lines()), "\n".join(text.head[1:])
    if not re.fullmatch(r"\s*[1-9][0-9]*\s*", top) or not head:
        return None
    count, first, decimals = int(top), head.split()[0], _fixed_decimals(head)
    # In "3 / 1 / 2 0.5 / 3 0.2 0.7", whole numbers name the rows of a triangle.
    is_numbered = re.match(r"\s*\d+\s*\n\d+\s+\d*\.", head) and not re.search(r"\n\d*\.", head)
    has_names = is_word(first) or (first.isdigit() and (decimals or is_numbered))
    is_table = _has_header(text, count) or not (is_numbered or text.delimiter in " \t")
    if has_names and not is_table:
        check_size(count, count)
        # With tabs and a line for each point, the cells are already told apart.
        may_wrap = is_numbered or text.delimiter == " " or sum(1 for _ in text.lines()) > count + 1
        if may_wrap and '"' not in head:
            text = Text(partial(io.StringIO, _as_table(text, decimals)), "\t")
            request = request._replace(row_names=True)
    contents = table_contents(text, request)
    if line in contents.skipped:  # Else it was the first row of a triangle, such as 100.
        if count != len(contents.matrix):
            finding = f"The first line gives {count} points, but {len(contents.matrix)} rows follow"
            if is_table or not has_names:  # PHYLIP has neither commas nor a header, and has names.
                doubt(f"{finding}. It was skipped as a title: check that no row is lost.")
                return contents
            raise ValueError(f"{finding}. Put back what is lost, or correct or delete that line.")
        del contents.skipped[line]
        contents.notes[0] = f"PHYLIP, {contents.notes[0].partition(' split')[0]}"
    return contents


def _has_header(text: Text, count: int) -> bool:
    """Say whether the line below the count names the columns, and is no name with spaces."""
    _, top, *rows = text.sample
    names, words = [row[0] for row in rows if row], sum(map(is_word, top))
    lists_names = len(names) > 2 and all_differ(names) and words > 2 and {*names} <= {*top}
    return lists_names or (words >= count and (count > 3 or len(rows) == count))


def _fixed_decimals(head: str) -> int:
    """Return the decimals of the numbers if all have the same, as most programs write, or 0."""
    lengths = {len(digits) for digits in re.findall(r"\s-?\d+\.(\d+)(?=\s)", head)}
    return lengths.pop() if len(lengths) == 1 and not re.search(r"\s\d+\.\d+ +\d+\s", head) else 0


def _as_table(text: Text, decimals: int) -> str:
    """Put each row on one line, with tabs between its cells. Every line keeps its number."""
    # Among numbers with fixed decimals, a whole one is part of a name, as in "strain 12".
    number = r"(-?\d*\.\d+(e.\d+)?|nan|NA)(?!\S)" if decimals else r"-?[\d.]+(e.\d+)?(?!\S)"
    # Strict PHYLIP pads a name to ten letters, so two spaces end it, also after "strain 12".
    padded_name = r"(?=.{8,9}  )\D\S*( [^\s.]+)*(?=  )"
    # Any other name ends with the line, at a tab, or before the first number.
    ends = ["$", r"\t", rf"\s{number}"]
    if decimals:  # After all ten letters, the number needs no space: "Salmonella0.1234".
        ends.append(rf"(?<=^.{{9}}\S)\d\.\d{{{decimals}}}\b")
    name = re.compile(rf"{padded_name}|.+?(?={'|'.join(ends)})", re.IGNORECASE)
    (top, _), *lines = text.lines()
    rows = {(start := top): ["Number of points"]}
    for line, row in lines:
        # A line starts a row with a word or an unindented whole number. Else it continues one.
        if re.match(r"\d+(\s|$)", row) or not re.match(number, row := row.strip(), re.IGNORECASE):
            rows[start := line] = [next(name.finditer(row))[0]]
            row = row.removeprefix(rows[line][0])
        rows[start] += row.split()
    return "\n".join("\t".join(rows.get(line, [])) for line in range(1, start + 1))
