"""PHYLIP: the number of points, then a table whose rows may wrap and whose names have no quotes."""

import io
import re
from functools import partial

from kvq_ref.data._checks.cells import is_word
from kvq_ref.data._contents import Contents, Request, check_size
from kvq_ref.data._sources.text import Text
from kvq_ref.data._tables.matrix import table_contents


def phylip_contents(text: Text, request: Request) -> Contents | None:
    """Read a table below the number of its points, or return None for any other file."""
    (line, top), head = next(text.lines()), "\n".join(text.head[1:])
    if not re.fullmatch(r"\s*[1-9][0-9]*\s*", top) or not head:
        return None
    count, first, decimals = int(top), head.split()[0], _fixed_decimals(head)
    # A lone whole number is a name if the rows below it start with whole numbers too.
    is_tip = re.match(r"\s*\d+\s*\n\d+\s+\d*\.", head) and not re.search(r"\n\d*\.", head)
    if is_word(first) or (first.isdigit() and (decimals or is_tip)):
        check_size(count, count)
        may_wrap = is_tip or text.delimiter in (" \t" if text.length > count + 3 else " ")
        if may_wrap and '"' not in head and sum(map(is_word, text.sample[1])) < max(count, 4):
            text = Text(partial(io.StringIO, _as_table(text, decimals)), "\t")
            request = request._replace(row_names=True)
    contents = table_contents(text, request)
    if line in contents.skipped:  # Else it is the tip of a triangle, such as 100.
        if count != len(contents.matrix):
            raise ValueError(
                f"The first line gives {count} points, but {len(contents.matrix)} rows follow. "
                "Correct it, or put back what is lost. If it is a title, delete it."
            )
        contents.skipped.remove(line)
        contents.account[0] = f"PHYLIP, {contents.account[0].partition(' split')[0]}"
    return contents


def _fixed_decimals(head: str) -> int:
    """Return the decimals of the numbers if all have the same, as most programs write, or 0."""
    lengths = {len(digits) for digits in re.findall(r"\s-?\d+\.(\d+)(?=\s)", head)}
    return lengths.pop() if len(lengths) == 1 and not re.search(r"\s\d+\.\d+ +\d+\s", head) else 0


def _as_table(text: Text, decimals: int) -> str:
    """Put each row on one line, with tabs between its cells. Every line keeps its number."""
    # Among numbers with fixed decimals, a whole one is part of a name, as in "strain 12".
    number = r"(-?\d*\.\d+(e.\d+)?|nan|NA)(?!\S)" if decimals else r"-?[\d.]+(e.\d+)?(?!\S)"
    # Strict PHYLIP pads a name to ten letters. After a name of ten, a number needs no space.
    padded = r"(?=.{8,9}  )\D\S*( [^\s.]+)*(?=  )"
    touching = rf"|(?<=^.{{9}}\S)\d\.\d{{{decimals}}}\b" * bool(decimals)
    name = re.compile(rf"{padded}|.+?(?=$|\t|\s{number}{touching})", re.IGNORECASE)
    (top, _), *lines = text.lines()
    rows = {(start := top): ["Number of points"]}
    for line, row in lines:
        if re.match(r"\d+(\s|$)", row) or not re.match(number, row := row.strip(), re.IGNORECASE):
            rows[start := line] = [next(name.finditer(row))[0]]
            row = row.removeprefix(rows[line][0])
        rows[start] += row.split()
    return "\n".join("\t".join(rows.get(line, [])) for line in range(1, start + 1))
