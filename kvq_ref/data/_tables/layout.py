"""Tell the rows of a table apart: titles, the header, the body and notes below it."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high, median_low

import numpy as np

from kvq_ref.data._checks.cells import is_whole, is_zero_padded, to_number
from kvq_ref.data._checks.names import is_counting, positions, some
from kvq_ref.data._contents import LABEL_WORDS, NAME_WORDS
from kvq_ref.data._sources.delimiters import SPACES
from kvq_ref.data._tables.columns import all_differ, are_codes, is_text
from kvq_ref.data._tables.table import LEADING_COLUMNS, Row, Table


@dataclass(frozen=True)
class Layout:
    """The body of a table, which has a row for each point, and what surrounds it."""

    table: Table
    rows: list[Row]
    #: How many more numbers each row has than the one before: 1 or -1 in a triangle, else 0.
    step: int
    #: The header, with a blank corner added if it was one cell short. Empty if there is none.
    header: list[str]
    #: A row with no number, next to the tip of a triangle: a point, if there is no diagonal.
    spare: Row | None = None

    @property
    def width(self) -> int:
        widths = Counter(row.width for row in self.rows)
        return max(widths) if self.step else max(widths, key=lambda width: (widths[width], width))

    @property
    def edge_columns(self) -> list[int]:
        return sorted({*range(min(LEADING_COLUMNS, self.width)), self.width - 1})

    def columns_without_numbers(self) -> list[int]:
        has_number = np.zeros(max(row.width for row in self.rows), dtype=bool)
        for row in self.rows:
            has_number[: row.width] |= ~np.isnan(row.values)
        return np.flatnonzero(~has_number[: self.width]).tolist()

    def column(self, index: int) -> list[str]:
        return self.table.column(self.rows, index)

    def heading(self, index: int) -> str | None:
        return self.header[index].lower() if index < len(self.header) else None

    def has_fractions(self) -> bool:
        return any(np.any(row.values > np.floor(row.values)) for row in self.rows)


def find_layout(table: Table, is_square: bool) -> Layout:
    """Find the body of a table by its numbers, and the header by its width."""
    rows = _without_inner_comments(table.rows)
    with_numbers = [index for index, row in enumerate(rows) if row.numbers]
    if not with_numbers:
        raise ValueError(
            f"The file holds no plain numbers. Line {rows[-1].line if rows else 1} has "
            f"{some(table.cells(rows[-1]) if rows else [])}. Save numbers without units "
            "or thousands separators, with commas, semicolons, tabs or spaces between them."
        )
    step = _step([rows[index].numbers for index in with_numbers]) if is_square else 0
    at_top = median_high(rows[index].numbers - step * index for index in with_numbers)
    words = median_low(rows[index].words for index in with_numbers)
    in_body = (_is_data(row, at_top + step * index, words, step) for index, row in enumerate(rows))
    start = next((index for index, found in enumerate(in_body) if found), with_numbers[0])
    # A note below a square matrix does no harm: a lost row would leave it not square.
    end = with_numbers[-1] + 1 if is_square else _end_of_vectors(rows, with_numbers[-1], words)
    body = Layout(table, rows[start:end], step, [])

    header, above = _header_above(body, rows[:start])
    # Split at spaces, what passed as the header may be a title above one that has numbers.
    is_odd = is_square or rows[start].words != words or rows[start].width != body.width
    if len(body.rows) > 1 and (not header or (table.delimiter == SPACES and is_odd)):
        rest = Layout(table, body.rows[1:], step, [])
        fits_pattern = rows[start].numbers == at_top + step * start
        if _is_numeric_header(table.cells(rows[start]), rest, is_square, fits_pattern):
            header, above, body = _aligned(table.cells(rows[start]), rest), [], rest
    if not header:
        header = _commented_header(body)
        _doubt_titles(body, above)
    if step:
        beside_tip = above[-1:] if step > 0 else rows[end : end + 1]
        spare = next((row for row in beside_tip if row.numbers <= 1), None)
        return Layout(table, body.rows, step, header, spare)
    # Under a header, or with numbers only, a poor row is a faulty point and not a title.
    faulty = [row for row in above if (header or not row.words) and not is_square]
    return Layout(table, faulty + body.rows, step, header)


def _without_inner_comments(rows: list[Row]) -> list[Row]:
    """Drop comments such as #note. Above the numbers they pass as titles, or are the header."""
    first = next((index for index, row in enumerate(rows) if row.numbers), len(rows))
    return rows[:first] + [
        row for row in rows[first:] if row.numbers or not row.edges[0].startswith(("#", "%", "//"))
    ]


def _step(counts: list[int]) -> int:
    """Return the usual change from one count to the next, if it is 1 or -1, or else 0."""
    steps = np.diff(counts).tolist()
    usual = max((0, 1, -1), key=steps.count)
    is_clear = steps.count(usual) > max(len(steps) / 3, steps.count(-usual))
    return usual if is_clear else 0


def _is_data(row: Row, numbers: int, words: int, step: int) -> bool:
    """Say whether a row is near enough the usual count of numbers and words to be a point."""
    if step > 0 and not numbers - 1 <= row.numbers <= numbers + 1:
        return False
    return (
        0 < numbers <= 2 * (row.numbers + row.gaps)
        and row.words <= words + max(1, row.numbers // 2)
        and not (step > 0 and (not row.numbers or (row.width == 1 and words)))
    )


def _end_of_vectors(rows: list[Row], last_with_numbers: int, words: int) -> int:
    """Return where the body ends. A lone cell below it is a note, unless it could be a name."""
    end = len(rows)
    while end > last_with_numbers + 1 and rows[end - 1].width == rows[end - 1].words == 1:
        if (words or rows[last_with_numbers].width == 1) and " " not in rows[end - 1].edges[0]:
            break
        end -= 1
    return end


def _header_above(body: Layout, above: list[Row]) -> tuple[list[str], list[Row]]:
    """Return the header among the rows above the body, and the rows after it."""
    # Split at spaces, any title can have the right width. Then the nearest row is the header.
    nearest_first = body.table.delimiter == SPACES
    for index in sorted(range(len(above)), reverse=nearest_first):
        row = above[index]
        is_filled = row.width - row.words - row.numbers <= 2 and (row.words or body.step)
        if is_filled and row.gaps <= 1 and (row.width > 1 or body.width == 1):
            header = _aligned(body.table.cells(row), body, above[index + 1 :])
            if header and not (nearest_first and _is_sentence(row, header, body)):
                return header, above[index + 1 :]
    return [], above


def _is_sentence(row: Row, header: list[str], body: Layout) -> bool:
    """Say whether a header's only claim is to be a word short, above a column of numbers."""
    first = body.column(0)
    is_plain = is_text(first) or is_counting(first) or _names_rows(header, first)
    return len(header) > row.width and not row.has_quotes and not is_plain


def _aligned(cells: list[str], body: Layout, between: Sequence[Row] = ()) -> list[str]:
    """Return a header with each cell over its column, or nothing if it does not fit."""
    first = body.column(0)
    if body.step and cells[0] and are_codes(first) and len(cells) == body.width:
        # The longest row of a lower triangle without a diagonal is one short, like R's header.
        names = [row.edges[0] for row in between] + first
        if positions(cells[:1], names[:1]) is not None:
            return ["", *cells]
    if len(cells) == body.width or (body.step and len(cells) == body.width + 1):
        return cells
    if len(cells) == body.width - 1:
        if cells[0] and are_codes(first) and (is_text(first) or all_differ(first)):
            return ["", *cells]
        if not cells[0] or is_text(body.column(body.width - 1)):
            return [*cells, ""]
    return []


def _is_numeric_header(cells: list[str], rest: Layout, is_square: bool, fits_pattern: bool) -> bool:
    """Say whether the first row of numbers names the columns, as pandas' 0, 1, 2 does."""
    if not _aligned(cells, rest):
        return False
    below = {cell for row in rest.rows for cell in row.edges.values()}
    headings = {cell.lower() for cell in cells if cell not in below}
    if headings & (LABEL_WORDS | NAME_WORDS):
        return True
    first = rest.column(0)
    has_corner = not cells[0] or len(cells) < rest.width
    if not cells[0] and all(first) and (is_text(first) or is_counting(first)):
        return True
    numbered = [index for index, cell in enumerate(cells) if to_number(cell) is not None]
    numbers = [cells[index] for index in numbered]
    counts = len(numbers) > 1 and is_counting(numbers) and all(map(str.isdigit, numbers))
    if not is_square:
        if has_corner or len(numbers) > 4:
            return counts
        has_label = any(cell in below for cell in cells if cell not in numbers)
        return counts and numbers[0] == "0" and rest.has_fractions() and not has_label
    are_ids = all_differ(cells) and all(map(is_whole, numbers))
    stand_out = are_ids and (rest.has_fractions() or any(map(is_zero_padded, cells)))
    if rest.step:
        is_marked = not fits_pattern and (counts or _names_rows(cells, first))
        return is_marked or (stand_out and len(numbers) > 3)
    if counts:  # The distances of points on a line count up too, but then so does their column.
        return not is_counting([numbers[0], *rest.column(numbered[0])])
    if (has_corner or 0 not in numbered) and _names_rows(cells, first):
        return True
    text_columns = sum(is_text(rest.column(index)) for index in rest.edge_columns)
    return stand_out and len(rest.rows) == rest.width - text_columns


def _names_rows(cells: list[str], first_column: list[str]) -> bool:
    return all_differ(first_column) and are_codes(first_column) and set(first_column) <= set(cells)


def _commented_header(body: Layout) -> list[str]:
    """Return the header that ``numpy.savetxt`` wrote as a comment, if there is one."""
    cells = body.table.comment_above(body.rows[0])
    is_data = sum(to_number(cell) is not None for cell in cells) > len(cells) / 2
    fits = len(cells) == body.width > 1 and all_differ(cells)
    return cells if fits and not is_data else []


def _doubt_titles(body: Layout, titles: list[Row]) -> None:
    shortest = 20 if body.table.delimiter == SPACES else 3
    for row in titles:
        if row.words >= max(shortest, body.width * 0.6):
            warnings.warn(
                f"Line {row.line} looks like a header, but has {row.width} cells for {body.width} "
                "columns. It was skipped as a title.",
                stacklevel=2,
            )
