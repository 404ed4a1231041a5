"""A text file as rows of numbers, with just enough of its text kept to tell its layout."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

from kvq_ref._types import Vector
from kvq_ref.data._checks.cells import is_word, to_number
from kvq_ref.data._checks.limits import MAX_POINTS, too_large
from kvq_ref.data._sources.delimiters import declared_delimiter, matrix_delimiter, split
from kvq_ref.data._sources.text import Line, check_line_count, read_lines

#: Names and labels are looked for in this many columns on the left, and in the last one.
LEADING_COLUMNS = 3

_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 1000
_PLAIN_CHARACTERS = b"0123456789.eE+- "
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


@dataclass(frozen=True, eq=False)
class Row:
    """A line of cells. `values` is NaN where a cell is no number; `edges` keeps the outer cells."""

    line: int
    values: Vector
    edges: dict[int, str]
    numbers: int
    words: int
    gaps: int  # NA, Inf and the like, but not blanks
    decimals: dict[str, str]  # a number for each decimal mark in the row
    has_quotes: bool

    @property
    def width(self) -> int:
        return len(self.values)


class Table:
    """The rows of a file, without its comments. Other text is read again if it is needed."""

    def __init__(self, path: Path, max_width: int) -> None:
        self._path = path
        head = (line for line in read_lines(path) if not line.is_comment)
        sample = [line.text[:_SAMPLE_CHARACTERS] for line in islice(head, _SAMPLE_LINES)]
        if not sample:
            raise ValueError("The file is empty, or holds only comments.")
        self.delimiter = declared_delimiter(sample[0]) or matrix_delimiter(sample)
        #: The number of blank columns to the left of the table.
        self.margin = min(map(self._leading_blanks, sample))
        self.rows = list(self._parse(max_width))

    def cells(self, row: Row) -> list[str]:
        """Return all the text of a row."""
        return next(self._cells(line) for line in read_lines(self._path) if line.number == row.line)

    def column(self, rows: Sequence[Row], index: int) -> list[str]:
        """Return the text of a column, blank where a row is too short."""
        if all(index in row.edges or index >= row.width for row in rows):
            return [row.edges.get(index, "") for row in rows]
        wanted = {row.line for row in rows}
        lines = (line for line in read_lines(self._path) if line.number in wanted)
        return ["".join(self._cells(line)[index : index + 1]) for line in lines]

    def comment_above(self, row: Row) -> list[str]:
        """Return the cells of a comment just above a row, where NumPy writes a header."""
        above = list(takewhile(lambda line: line.number < row.line, read_lines(self._path)))
        return self._cells(above[-1]) if above and above[-1].is_comment else []

    def _leading_blanks(self, text: str) -> int:
        return len(list(takewhile(lambda cell: not cell, split(text, self.delimiter))))

    def _cells(self, line: Line) -> list[str]:
        cells = split(line.text, self.delimiter)
        return cells if any(cells[: self.margin]) else cells[self.margin :]

    def _parse(self, max_width: int) -> Iterator[Row]:
        total = 0
        for line in read_lines(self._path):
            if line.is_comment or declared_delimiter(line.text):
                continue
            cells = self._cells(line)
            if len(cells) > max_width + 2 * LEADING_COLUMNS:
                raise too_large(f"Line {line.number} has {len(cells):,} cells")
            if not total:  # The first line has passed, and it usually shows the size.
                check_line_count(self._path)
            total += len(cells)
            if total > (MAX_POINTS + 2 * LEADING_COLUMNS) ** 2:
                raise too_large(f"By line {line.number} the file has {total:,} cells")
            if cells:
                yield _row(line, cells)


def _row(line: Line, cells: list[str]) -> Row:
    outer = (cells[:LEADING_COLUMNS], cells[LEADING_COLUMNS:-1], cells[LEADING_COLUMNS:][-1:])
    values = np.concatenate([_values(part) for part in outer])
    finite = np.isfinite(values)
    others = [cells[index] for index in np.flatnonzero(~finite).tolist() if cells[index]]
    words = sum(times for cell, times in Counter(others).items() if is_word(cell))
    edges = dict(enumerate(outer[0])) | {len(cells) - 1: cells[-1]}
    return Row(
        line=line.number,
        values=values,
        edges=edges,
        numbers=int(finite.sum()),
        words=words,
        gaps=len(others) - words,
        decimals=_decimals(cells, values),
        has_quotes='"' in line.text,
    )


def _values(cells: list[str]) -> Vector:
    """Return each cell's number, or NaN."""
    joined = " ".join(cells)
    if "N" in joined or "n" in joined:  # Half of a padded triangle: too many for the slow way.
        cells = ["" if cell in ("NA", "NaN", "nan") else cell for cell in cells]
        joined = " ".join(cells)
    # Python's float is fast and rounds correctly, but it also takes 1_000 and other scripts.
    if not joined.encode().translate(None, _PLAIN_CHARACTERS + b","):
        plain = [cell.replace(",", ".") for cell in cells] if "," in joined else cells
        with suppress(ValueError):
            return np.array([float(cell or "nan") for cell in plain], dtype=np.float64)
    return np.array([to_number(cell) for cell in cells], dtype=np.float64)


def _decimals(cells: list[str], values: Vector) -> dict[str, str]:
    """Return a number with each decimal mark; if there is one, not one like 1,234."""
    found: dict[str, str] = {}
    joined = "".join(cells)
    for mark in (mark for mark in ".," if mark in joined):
        for index, cell in enumerate(cells):
            if mark in cell and not np.isnan(values[index]):
                found[mark] = cell
                if not _THOUSANDS.fullmatch(cell):
                    break
    return found


def check_decimal_marks(rows: Sequence[Row], delimiter: str) -> None:
    """Refuse numbers in which a point or a comma might group thousands."""
    examples = {
        mark: [(row.decimals[mark], row.line) for row in rows if mark in row.decimals]
        for mark in ".,"
    }
    cure = "Save the numbers with one kind of decimal mark and no thousands separators."
    if examples["."] and examples[","]:
        (point, point_line), (comma, comma_line) = examples["."][0], examples[","][0]
        raise ValueError(
            f"Line {point_line} has {point} with a point, but line {comma_line} has {comma} with "
            f"a comma. {cure}"
        )
    # Semicolons go with decimal commas, and every other delimiter with decimal points.
    unusual = examples["." if delimiter == ";" else ","]
    if unusual and all(_THOUSANDS.fullmatch(cell) for cell, _ in unusual):
        cell, line = unusual[0]
        raise ValueError(
            f"{cell} in line {line} could mean {cell.replace(',', '.')} or "
            f"{re.sub('[.,]', '', cell)}, and no other number in the file settles it. "
            "Save the numbers with commas between them, decimal points and no thousands separators."
        )
