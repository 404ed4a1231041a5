"""Read labels, and perhaps names, from a table of their own."""

import re
from dataclasses import replace
from itertools import compress, islice, zip_longest

from kvq_ref.data._checks.cells import is_word, to_number
from kvq_ref.data._checks.columns import all_differ, repeats
from kvq_ref.data._contents import LABEL_WORDS, MAX_POINTS, NAME_WORDS, Column, Request, check_size
from kvq_ref.data._labelling import choose_labels, label_candidates
from kvq_ref.data._sources.text import DELIMITERS, HEAD, Text, split
from kvq_ref.data._tables.table import Row, Table

#: What R, MATLAB and people call a column of labels, beside the usual words.
_HEADINGS = LABEL_WORDS | NAME_WORDS | {"x", "y", "v1", "var1"}

_WHOLE_WITH_COMMA = re.compile(r"\s*-?[0-9]+,0+\s*")
_NO_DELIMITER = "\x1e"  # No line has it, so each is one cell.


def table_labels(text: Text, request: Request, count: int) -> list[Column]:
    """Read a column or row of labels. `count`, the number of points, helps to find a header."""
    lines = [line for _, line in islice(text.lines(), MAX_POINTS + HEAD)] or text.head
    check_size(len(lines) - HEAD + 1)
    text = replace(text, declared=text.declared or _delimiter(lines, count))
    rows = [Row(line, cells or [""]) for line, cells in text.records()]
    if len(rows) <= 4 and (longest := max(row.width for row in rows)) > len(rows) + 1:
        across = zip_longest(*(row.cells for row in _without_titles(rows, longest)), fillvalue="")
        rows = [Row(rows[-1].line, cells) for cells in across]
    table = Table(_without_titles(rows, Table(rows).width), text.margin)
    table.check_widths()
    if above := _header_rows(table, set(request.roles.values()), count):
        table = replace(table, rows=table.rows[above:], header=table.rows[above - 1].cells)
    check_size(len(table.rows))

    asked = table.asked_for(request.roles)
    columns = [table.column(index, asked.get(index, "")) for index in range(table.width)]
    free = [column for column in columns if not column.role]
    likely = [c for c in columns if c.role or c.heading in LABEL_WORDS or repeats(c.cells)]
    choose_labels(label_candidates(likely) or (free[-1:] if len(free) < 3 else free), columns)
    return columns


def _delimiter(lines: list[str], count: int) -> str:
    """Return the delimiter that most lines have. Spaces are one only if they seem to part names."""
    if sum(bool(_WHOLE_WITH_COMMA.fullmatch(line)) for line in lines) >= max(2, len(lines) - 1):
        return _NO_DELIMITER
    for mark in DELIMITERS:
        has_it = [len(split(line, mark)) > 1 or line[-1] == mark != " " for line in lines]
        is_one_row = len(lines) <= 4 and has_it[-1] and len(lines) != count
        if (2 * sum(has_it) > len(lines) or is_one_row) and not (mark == " " and repeats(lines)):
            return mark
    return _NO_DELIMITER


def _without_titles(rows: list[Row], width: int) -> list[Row]:
    """Drop the lines above a table of several columns, and give R's short header its corner."""
    start = next(index for index, row in enumerate(rows) if row.width == width)
    above, first = rows[start - 1].cells, [row.cell(0) for row in rows[start:]]
    is_short_header = start and len(above) == width - 1 and above[0] and all_differ(first)
    is_heading = len(above) > 1 or above[0].lower() in _HEADINGS
    if is_short_header and is_heading and first[0].lower() not in _HEADINGS | {""}:
        return [Row(rows[start - 1].line, ["", *above]), *rows[start:]]
    return rows[start:]


def _header_rows(table: Table, asked: set[str | int | None], count: int) -> int:
    """Return how many rows stand above the labels: titles, if there is one column, and a header.

    A row with a cell that recurs further down is a label. Any other goes if it looks like a
    heading, or if just as many labels as points are then left.
    """
    columns, length = [table.cells(index) for index in range(table.width)], len(table.rows)
    is_numeric = [2 * sum(to_number(c) is not None for c in cells) > length for cells in columns]
    above = 0
    for seen, row in enumerate(table.rows[:-2][:10], start=1):
        cells = row.cells
        if len(cells) > 1 and cells[0].lower() in NAME_WORDS | {""}:
            return seen
        if above and not row.text:  # A spreadsheet's blank row, below a title.
            above = seen
            continue
        if any(others.count(cell) > 1 for cell, others in zip(cells, columns, strict=False)):
            break
        headings = LABEL_WORDS if length == count else _HEADINGS
        if any(cell.lower() in headings or (cell in asked and is_word(cell)) for cell in cells):
            return seen
        if length - seen == count and (row.words or cells[0] == "0"):
            return seen
        if length != count and any(map(is_word, compress(cells, is_numeric))):
            above = seen
    return above
