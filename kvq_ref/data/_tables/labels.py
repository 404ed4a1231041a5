"""Read labels, and perhaps names, from a text file of their own."""

import re
import warnings
from collections import Counter
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from kvq_ref.data._checks.cells import is_word, to_number
from kvq_ref.data._checks.labels import check_labels, refuse_names
from kvq_ref.data._checks.limits import check_size
from kvq_ref.data._checks.names import are_automatic
from kvq_ref.data._contents import LABEL_WORDS, NAME_WORDS, Labelling
from kvq_ref.data._sources.delimiters import DELIMITERS, SPACES, declared_delimiter, split
from kvq_ref.data._sources.text import check_line_count, read_lines
from kvq_ref.data._tables.columns import (
    all_differ,
    are_codes,
    check_label_cell,
    find_column,
    repeats,
    several_label_columns,
)

#: What R, MATLAB and people call a column of labels, beside the usual words.
_HEADINGS = LABEL_WORDS | NAME_WORDS | {"x", "y", "v1", "var1"}

_WHOLE_WITH_COMMA = re.compile(r"\s*-?[0-9]+,0+\s*")
_NO_DELIMITER = "\x1f"  # No line has it, so each is one cell.
_MOST_TITLES = 10


class _Record(NamedTuple):
    line: int
    cells: list[str]


def text_labelling(path: Path, column: str | None, count: int | None) -> Labelling:
    """Read a column or row of labels. `count`, the number of points, helps to find a header."""
    records = _records(path, count)
    widths = Counter(len(record.cells) for record in records)
    width = max(widths, key=lambda width: (widths[width], width))
    if len(records) <= 4 and max(widths) > len(records) + 1:
        width = max(widths)
        records = _transposed(_without_titles(records, width), width)
        width = len(records[0].cells)
    records = _padded(_without_titles(records, width), width)
    check_size((len(records) - 1,))
    above = _header_rows([record.cells for record in records], column, count)
    header, records = records[above - 1].cells if above else [], records[above:]
    columns = [[record.cells[index] for record in records] for index in range(width)]
    chosen = (
        _label_column(columns, header) if column is None else find_column(column, header, width)
    )
    labels = check_labels(
        [check_label_cell(row[chosen], line, chosen) for line, row in records]
    ).tolist()
    refuse_names(labels)
    if not header and len(labels) > 3 and labels.count(labels[0]) == 1:
        warnings.warn(
            f"Line {records[0].line} of {path.name} was read as a label, the only one of class "
            f"{labels[0]!r}. If it is a header, change it to 'label'.",
            stacklevel=2,
        )
    return Labelling(labels, _names(columns, header, chosen))


def _records(path: Path, count: int | None) -> list[_Record]:
    check_line_count(path)
    lines = [line for line in read_lines(path) if not line.is_comment]
    declared = declared_delimiter(lines[0].text) if lines else None
    lines = lines[1:] if declared else lines
    if not lines:
        raise ValueError("The file is empty, or holds only comments.")
    delimiter = declared or _delimiter([line.text for line in lines], count)
    records = [_Record(line.number, split(line.text, delimiter) or [""]) for line in lines]
    while all(len(cells) > 1 and not cells[0] for _, cells in records):
        records = [_Record(line, cells[1:]) for line, cells in records]
    return records


def _delimiter(texts: list[str], count: int | None) -> str:
    """Return the delimiter that most lines have. Spaces are one only if they seem to part names."""
    if sum(bool(_WHOLE_WITH_COMMA.fullmatch(text)) for text in texts) >= max(2, len(texts) - 1):
        return _NO_DELIMITER
    for delimiter in DELIMITERS:
        if delimiter == SPACES and repeats(texts):
            break
        has_it = [
            len(split(text, delimiter)) > 1 or (delimiter != SPACES and text.endswith(delimiter))
            for text in texts
        ]
        is_one_row = len(texts) <= 4 and has_it[-1] and len(texts) != count
        if 2 * sum(has_it) > len(texts) or is_one_row:
            return delimiter
    return _NO_DELIMITER


def _without_titles(records: list[_Record], width: int) -> list[_Record]:
    """Drop the lines above a table of several columns, and give R's short header its corner."""
    start = next(index for index, record in enumerate(records) if len(record.cells) == width)
    if not start:
        return records
    line, above = records[start - 1]
    first_column = [record.cells[0] for record in records[start:]]
    is_heading = len(above) > 1 or above[0].lower() in _HEADINGS
    if len(above) == width - 1 and above[0] and is_heading and all_differ(first_column):
        has_own_header = any(cell.lower() in _HEADINGS for cell in records[start].cells[:1])
        if not has_own_header and first_column[0]:
            return [_Record(line, ["", *above]), *records[start:]]
    return records[start:]


def _padded(records: list[_Record], width: int) -> list[_Record]:
    for line, cells in records:
        if len(cells) > width:
            raise ValueError(
                f"Line {line} has {len(cells)} cells, but most lines have {width}. If a name or "
                "label holds a space or the delimiter, put it in double quotes."
            )
    return [_Record(line, cells + [""] * (width - len(cells))) for line, cells in records]


def _transposed(records: list[_Record], width: int) -> list[_Record]:
    columns = zip(*(cells for _, cells in _padded(records, width)), strict=True)
    return [_Record(records[-1].line, list(cells)) for cells in columns]


def _header_rows(rows: list[list[str]], column: str | None, count: int | None) -> int:
    """Return how many rows stand above the labels: titles, if there is one column, and a header.

    A row with a cell that recurs further down is a label. Any other goes if it looks like a
    heading, or if just as many labels as points are then left.
    """
    columns = list(zip(*rows, strict=True))
    is_numeric = [
        2 * sum(to_number(c) is not None for c in cells) > len(cells) for cells in columns
    ]
    above = 0
    for seen, cells in enumerate(rows[:-2][:_MOST_TITLES], start=1):
        if len(cells) > 1 and cells[0].lower() in NAME_WORDS | {""}:
            return seen
        if above and not any(cells):  # A spreadsheet's blank row, below a title.
            above = seen
            continue
        if any(others.count(cell) > 1 for cell, others in zip(cells, columns, strict=True)):
            break
        headings = LABEL_WORDS if len(rows) == count else _HEADINGS
        if any(cell.lower() in headings or (cell == column and is_word(cell)) for cell in cells):
            return seen
        if len(rows) - seen == count and (any(map(is_word, cells)) or cells[0] == "0"):
            return seen
        if len(rows) != count and any(map(is_word, compress(cells, is_numeric))):
            above = seen
    return above


def _label_column(columns: list[list[str]], header: list[str]) -> int:
    if len(columns) == 1:
        return 0
    headed = [index for index, cell in enumerate(header) if cell.lower() in LABEL_WORDS]
    recurring = [index for index, cells in enumerate(columns) if repeats(cells)]
    candidates = headed or recurring or ([1] if len(columns) == 2 else list(range(len(columns))))
    if len(candidates) > 1:
        raise several_label_columns(candidates, header)
    return candidates[0]


def _names(columns: list[list[str]], header: list[str], labels: int) -> list[str] | None:
    """Prefer real names to row numbers, and then a heading that says so."""
    headed = {index for index, cell in enumerate(header) if cell.lower() in NAME_WORDS}
    candidates = [
        index
        for index, cells in enumerate(columns)
        if index != labels and (index in headed or (are_codes(cells) and not repeats(cells)))
    ]
    if not candidates:
        return None
    return columns[min(candidates, key=lambda i: (are_automatic(columns[i]), i not in headed))]
