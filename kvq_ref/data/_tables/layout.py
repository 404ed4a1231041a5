"""Tell the rows of a table apart: titles, the header, the body and notes below it."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from statistics import median_high, median_low

import numpy as np

from kvq_ref.data._checks.cells import is_whole, is_word, is_zero_padded, to_number
from kvq_ref.data._checks.columns import all_differ, is_counting, is_discrete, is_text, some
from kvq_ref.data._checks.names import positions
from kvq_ref.data._contents import LABEL_WORDS, MAX_POINTS, NAME_WORDS, Request, check_size, doubt
from kvq_ref.data._sources.text import HEAD, Text, split
from kvq_ref.data._tables.blocks import without_closing_delimiters
from kvq_ref.data._tables.table import Row, Table


def read_rows(text: Text, request: Request) -> list[Row]:
    """Return the rows. Refuse a table that is too large before all of it is split."""
    records = text.records(trim=request.kind != "block")
    rows = (Row(line, cells) for line, cells in records if any(cells))
    head = list(islice(rows, 10))
    # A square matrix shows its size in one row. Twenty columns are allowed for names and notes.
    check_size(max((row.width for row in head), default=0) - 20 if request.is_square else 0)
    head += islice(rows, HEAD - len(head))
    if len(head) == HEAD and text.length * max(head[-1].width, MAX_POINTS) > MAX_POINTS**2:
        with warnings.catch_warnings(action="ignore"):
            top = find_layout(head, text, request)
        # Count the other rows without splitting them: a line with two numbers is a point.
        rest = islice((line for at, line in text.lines() if at > head[-1].line), 2 * MAX_POINTS)
        has_numbers = [bool(re.search(r'\d["\s,;|]+[-+.]?\d', line)) for line in rest]
        count = max(len(top.rows) + sum(has_numbers), len(has_numbers) - HEAD)
        side = sum(is_discrete(top.edges[index]) for index in (0, top.width - 1))
        check_size(count, count if request.is_square else head[-1].numbers - side)
    head += rows
    return without_closing_delimiters(head, request) if head and request.kind == "block" else head


def find_layout(rows: list[Row], text: Text, request: Request) -> Table:
    """Find the body, which has a row for each point, and the header above it."""
    if not any(row.numbers for row in rows[:HEAD]):
        raise ValueError(
            f"The file holds no plain numbers. It starts with {some(text.sample[0])}. Save numbers "
            "without units or thousands separators, and with commas, semicolons or tabs between."
        )
    if request.is_square and text.delimiter == " ":
        _refuse_printout(rows)
    rows, start, end, step = _find_body(rows, request.is_square)
    body = Table(rows[start:end], text.margin, step)
    table = body if request.header is False else _with_header(body, rows[:start], text, request)
    above = [row for row in rows[:start] if row.line > table.header_line]
    for row in [] if table.header else above:
        if row.words >= max(20 if text.delimiter == " " else 3, body.width * 0.6):
            doubt(f"Line {row.line} looks like a header of {row.width} cells, but was skipped.")
    if step:
        beyond = above[-1:] if step > 0 else rows[end : end + 1]
        return replace(table, tip=next((row for row in beyond if row.numbers <= 1), None))
    # Below a header, or without words, a row with too few numbers is a faulty point and no title.
    faulty = [row for row in above if (table.header or not row.words) and not request.is_square]
    return replace(table, rows=faulty + table.rows)


def _refuse_printout(rows: list[Row]) -> None:
    """Refuse a table whose last row comes early, before a new header and the first rows again."""
    names = [row.cell(0) for row in rows]
    end = names.index(names[-1])
    starts_again = end > 3 and names[end + 2 : end + 5] == names[1:4] and all_differ(names[1:end])
    if starts_again and rows[end + 1].width < rows[end].width:
        raise ValueError(
            f"The rows start again below line {rows[end + 1].line}, as when R prints a wide matrix "
            "in parts. Save it whole, such as with write.csv(as.matrix(d), 'd.csv')."
        )


def _find_body(rows: list[Row], is_square: bool) -> tuple[list[Row], int, int, int]:
    """Return the rows without comments such as #note, the body's start and end, and its step."""
    first = next(index for index, row in enumerate(rows) if row.numbers)
    # A row that starts with # is a point named #1 if it looks like the others, and else a note.
    words = median_low(row.words for row in rows[:HEAD] if row.numbers)
    marked = {row for row in rows[first:] if row.text.startswith(("#", "%", "//")) and row.words}
    rows = [row for row in rows if row not in marked or (row.numbers and row.words <= words + 1)]
    # Each row of a triangle has one number more, or one fewer, than the row above it.
    counts = {index: row.numbers for index, row in enumerate(rows[:HEAD]) if row.numbers}
    steps = np.diff(list(counts.values())).tolist()
    step = max((0, 1, -1), key=steps.count)
    if not is_square or steps.count(step) <= max(len(steps) / 3, steps.count(-step)):
        step = 0
    # The body starts at the first row with about as many numbers as that pattern predicts.
    at_top = median_high(count - step * index for index, count in counts.items())
    in_body = (_is_point(row, at_top + step * index, words, step) for index, row in enumerate(rows))
    start = next((index for index, found in enumerate(in_body) if found), first)
    end = len(rows)
    # A note below a square matrix does no harm: a lost row would leave it not square.
    while not ((last := rows[end - 1]).numbers or (not step and _is_point(last, at_top, words, 0))):
        could_be_name = " " not in last.text and (words or rows[start].width == 1)
        if not is_square and (could_be_name or not last.width == last.words == 1):
            break
        end -= 1
    return rows, start, end, step


def _is_point(row: Row, numbers: int, words: int, step: int) -> bool:
    """Say whether a row has about the `numbers` and `words` that a point's row should have."""
    if step > 0 and (abs(row.numbers - numbers) > 1 or not row.numbers or row.width == 1 <= words):
        return False
    has_few_words = row.words <= words + max(1, row.numbers // 2)
    return has_few_words and 0 < numbers <= 2 * (row.filled - row.words)


def _with_header(body: Table, above: list[Row], text: Text, request: Request) -> Table:
    """Look for the header above the body, then in its first row, and then in a comment."""
    is_square = request.is_square and len(body.rows) == body.width and not body.step
    if is_square and not is_text(body.edges[0]):
        above = [row for row in above if row.width >= body.width]
    above = [row for row in above if request.columns.intersection(row.cells)] or above
    table, (first, *others) = _with_word_header(body, above, text), body.rows
    rest = replace(body, rows=others)
    # Between spaces, those words may be a title, and the body's first row the real header.
    last = body.rows[-1]
    may_be_header = request.is_square or (first.words, first.width) != (last.words, last.width)
    if others and (not table.header or (text.delimiter == " " and may_be_header)):
        header = _aligned(first.cells, rest)
        is_header, is_sure = _is_numeric_header(first, rest, request) if header else (False, True)
        if not is_sure and request.header is None:
            doubt(
                f"Line {first.line} was read as a {'header' if is_header else 'point'}, but a "
                "header and a point look alike here. Say which with --header or --no-header."
            )
        if is_header or (request.header and not table.header):
            return replace(rest, header=header or first.cells, header_line=first.line)
    comment = Row(first.line - 1, split(text.comments.get(first.line - 1, ""), text.delimiter))
    fits = comment.width == body.width > 1 and comment.numbers <= body.width / 2
    if fits and not table.header and all_differ(comment.cells):  # as NumPy's savetxt writes it
        return replace(body, header=comment.cells, header_line=comment.line)
    return table


def _with_word_header(body: Table, above: list[Row], text: Text) -> Table:
    """Take a fitting row of words as the header. Between spaces a title may fit, so go upwards."""
    by_spaces, first = text.delimiter == " ", body.edges[0]
    for index, row in list(enumerate(above))[:: -1 if by_spaces else 1]:
        is_filled = row.words + row.numbers >= max(row.width - 2, row.filled - 1)
        is_title = row.filled == 1 and row.cell(0) and body.width > 1
        if is_filled and (row.words or body.step) and not is_title:
            header = _aligned(row.cells, body, above[index + 1 :])
            is_sentence = by_spaces and len(header) > row.width and '"' not in text.head[index]
            counts = is_counting(first) or is_counting(["1", *first])  # R prints a dist from row 2.
            has_names = is_text(first) or counts or _names_rows(header, first)
            # A line further up is a statement, as in NEXUS, unless it lists just the rows' names.
            between = [each.cell(0) for each in above[index + 1 :] if each.words]
            is_statement = by_spaces and between and not {*row.cells[1:]} <= {*between, *first}
            if header and (has_names or not is_sentence) and not is_statement:
                return replace(body, header=header, header_line=row.line)
    return body


def _aligned(cells: list[str], body: Table, between: Sequence[Row] = ()) -> list[str]:
    """Return a header with each cell over its column, or nothing if it does not fit."""
    first = body.edges[0]
    if body.step and cells[0] and is_discrete(first) and len(cells) == body.width:
        # The longest row of a lower triangle without a diagonal is one short, like R's header.
        names = [row.cell(0) for row in between] + first
        if positions(cells[:1], names[:1]) is not None:
            return ["", *cells]
    if len(cells) == body.width or (body.step and len(cells) == body.width + 1):
        return cells
    if len(cells) != body.width - 1:
        return []
    # One cell short: R leaves out the corner above the names, and people the labels' heading.
    if cells[0] and is_discrete(first) and (is_text(first) or all_differ(first)):
        return ["", *cells]
    return [*cells, ""] if not cells[0] or is_text(body.edges[body.width - 1]) else []


def _is_numeric_header(row: Row, rest: Table, request: Request) -> tuple[bool, bool]:
    """Say whether the first row of numbers names the columns, and whether that is sure."""
    cells, first = row.cells, rest.edges[0]
    below = {cell for column in rest.edges.values() for cell in column}
    has_heading = {c.lower() for c in cells if c not in below} & (LABEL_WORDS | NAME_WORDS)
    # A word such as "label", or an empty corner above the names, leaves no doubt.
    if has_heading or (not cells[0] and all(first) and (is_text(first) or is_counting(first))):
        return True, True
    numbers = [cell for cell in cells if to_number(cell) is not None]
    counts = len(numbers) > 1 and is_counting(numbers) and all(map(str.isdigit, numbers))
    are_ids = all_differ(cells) and all(map(is_whole, numbers))
    # Whole numbers above fractions, or codes such as 007, are unlike the data below them.
    unlike_data = are_ids and (rest.has_fractions or any(map(is_zero_padded, cells)))
    if request.is_square:
        return _is_square_header(row, rest, counts, unlike_data)
    has_corner, known = not cells[0] or row.width < rest.width, request.columns
    if known and numbers and all_differ(numbers) and (known >= {*numbers} or known <= {*cells}):
        return True, unlike_data or has_corner or row.words > rest.rows[0].words
    if are_ids and 2 * len(known & {*cells}) >= max(3, min(len(known), len(cells))):
        return unlike_data, unlike_data  # Most are wanted names; one may be mistyped.
    if not counts or has_corner or any(is_word(cell) and cell in below for cell in cells):
        return counts and has_corner, True
    # The row counts up. It is pandas' header 0, 1, 2, or a point that has these values by chance.
    is_pandas = numbers[0] == "0" and rest.has_fractions
    is_chance = len(numbers) < 3 or (len(numbers) < 5 and numbers[0] != "0" and not unlike_data)
    return is_pandas or len(numbers) > 4, is_pandas or is_chance


def _is_square_header(row: Row, rest: Table, counts: bool, unlike_data: bool) -> tuple[bool, bool]:
    """Answer as `_is_numeric_header` does. `counts` says that the row reads 0, 1, 2 or 1, 2, 3."""
    start, names_rows = int(np.isfinite(row.values).argmax()), _names_rows(row.cells, rest.edges[0])
    if rest.step:
        fits = row.numbers == rest.rows[0].numbers - rest.step
        return (not fits and (counts or names_rows)) or (unlike_data and row.numbers > 3), True
    if counts and is_counting([row.cell(start), *rest.cells(start)]):
        return False, True  # The distances of points on a line count up, and so does their column.
    # Numbers that neither count up nor name the rows are a header only if the rest is square.
    if not counts and not (names_rows and (start or row.width < rest.width)):
        text_columns = sum(map(is_text, rest.edges.values()))
        return unlike_data and len(rest.rows) == rest.width - text_columns, True
    # The row repeats the first column, as a header does, and as a symmetric matrix does too.
    if not start or row.width < rest.width or is_text(rest.edges[0]):
        return True, True
    if row.cell(0) and not is_word(row.cell(0)):
        return unlike_data, not unlike_data
    return True, counts or np.nanmax(row.values) > 3 * np.nanmax([0, *rest.rows[-1].values[1:]])


def _names_rows(header: list[str], column: list[str]) -> bool:
    """Say whether a column could hold the rows' names, and the header has each of them."""
    return all_differ(column) and is_discrete(column) and set(column) <= set(header)
