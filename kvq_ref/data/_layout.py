"""Give each line of a table its role: a point, the header, the size, a title or a note."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from statistics import median_high, median_low

import numpy as np

from kvq_ref._util.arrays import Vector
from kvq_ref._util.names import are_automatic, some
from kvq_ref.data._cells import (
    all_differ,
    is_code,
    is_discrete,
    is_number,
    is_text,
    is_word,
    to_number,
)
from kvq_ref.data._contents import LABEL_WORDS, Column, Request, heads_names
from kvq_ref.data._refusals import MAX_POINTS
from kvq_ref.data._text import JOINT, Row, Text, split

AS_TITLE = "If it is a title or a note, start it with '# '."

#: The pattern of the points' rows is taken from this many rows.
_FEW = 21

#: Fewer rows or numbers than this can show a pattern by chance.
_ENOUGH = 5


@dataclass(frozen=True)
class Table:
    """A row for each point, and the rows around them."""

    rows: list[Row]
    #: How many more numbers each row has than the one before: 1 or -1 in a triangle, else 0.
    step: int = 0
    #: The number of blank columns that the file has to the left.
    margin: int = 0
    #: A cell for each column, and the line that they come from. Empty if there is none.
    header: list[str] = field(default_factory=list)
    header_line: int = 0
    above: list[Row] = field(default_factory=list)
    below: list[Row] = field(default_factory=list)

    @cached_property
    def length(self) -> int:
        """The number of cells in most rows, with any blank ones at their end."""
        lengths = Counter(row.text.count(JOINT) + 1 for row in self.sample)
        return max(lengths, key=lambda length: (lengths[length], length))

    @cached_property
    def width(self) -> int:
        """The number of columns."""
        longest = max(row.width for row in self.rows)
        return longest if self.step else max(min(longest, self.length), len(self.header))

    @cached_property
    def sample(self) -> list[Row]:
        """A few rows from all parts of the table, by which its columns are judged."""
        return self.rows[:: len(self.rows) // 30 + 1]

    @cached_property
    def first(self) -> list[str]:
        return self.cells(0)

    @cached_property
    def has_fractions(self) -> bool:
        return any((to_number(cell) or 0) % 1 for row in self.sample for cell in row.cells)

    @property
    def tip(self) -> Row | None:
        """The row just beyond a triangle's shortest, if it has no numbers and is no header."""
        beyond = self.above[-1:] if self.step > 0 else self.below[:1]
        return next((r for r in beyond if r.line > self.header_line and not r.numbers), None)

    def cells(self, index: int) -> list[str]:
        return [row.cell(index) for row in self.rows]

    def columns(self, prefix: str = "") -> list[Column]:
        """Return the columns, as yet without their cells."""
        headings, lines = [*self.header, *[""] * self.width], [row.line for row in self.rows]
        numbers = range(self.margin + 1, self.margin + self.width + 1)
        return [Column(h, n, [], lines, prefix=prefix) for h, n in zip(headings, numbers)]  # noqa: B905

    def check_widths(self) -> None:
        for row in self.rows:
            if row.width > self.width:
                raise ValueError(
                    f"Line {row.line} has {row.width} cells, but most lines have {self.width}. "
                    "If a name or label holds a space or the delimiter, put it in double quotes. "
                    + AS_TITLE
                )


def find_points(rows: list[Row], margin: int, request: Request) -> Table:
    """Find the points: the run of rows whose counts of numbers are equal, or go up or down by 1."""
    if not any(row.numbers for row in rows):
        raise ValueError(
            f"The file holds no plain numbers. It starts with {some(rows[0].cells)}. Save numbers "
            "without units or thousands separators, and with commas, semicolons or tabs between."
        )
    words = median_low(row.words for row in islice((row for row in rows if row.numbers), _FEW))
    first = next(index for index, row in enumerate(rows) if row.numbers)
    # A first line with one whole number may be the count of the points.
    start = int(len(rows) > 2 and rows[0].text.strip(JOINT).isdecimal())
    numbered = (index for index in range(start, len(rows)) if rows[index].numbers)
    counts = {index: rows[index].numbers for index in islice(numbered, _FEW)}
    steps = np.diff(list(counts.values())).tolist()
    step = max((0, 1, -1), key=steps.count)
    if not request.is_square or steps.count(step) <= max(len(steps) / 3, steps.count(-step)):
        step = 0
    at_top = median_high([count - step * index for index, count in counts.items()] or [1])

    def is_point(index: int) -> bool:
        return _is_point(rows[index], at_top + step * index, words, step)

    start = next(filter(is_point, range(len(rows))), first)
    end = len(rows)
    while end > start + 1 and not is_point(end - 1) and not is_number(rows[end - 1].cell(0)):
        end -= 1
    if end - start > 1 and (top := stated_size(rows[start])):
        is_short = rows[start].numbers != at_top + step * start
        count, width = end - start - 1, rows[start + 1].width
        is_no_point = is_short or request.row_names or (len(top) > 1 and count > 5 and not step)
        if is_no_point and fits_size(top, count, width, step):
            start += 1
    return Table(rows[start:end], step, margin, above=rows[:start], below=rows[end:])


def _is_point(row: Row, numbers: int, words: int, step: int) -> bool:
    """Say whether a row has about the `numbers` and `words` that a point's row should have."""
    if step > 0 and (abs(row.numbers - numbers) > 1 or not row.numbers or row.width == 1 <= words):
        return False
    has_few_words = row.words <= words + max(1, row.numbers // 2)
    return has_few_words and 0 < numbers <= 2 * (row.filled - row.words)


def stated_size(row: Row) -> list[int]:
    """Return the one to three whole numbers that are all that a row holds, or else nothing."""
    parts = row.text.replace(JOINT, " ").split() if row.width < 4 else []
    return list(map(int, parts)) if len(parts) < 4 and all(map(str.isdecimal, parts)) else []


def fits_size(stated: list[int], count: int, width: int, slack: int = 0) -> bool:
    """Say whether numbers give the `count` of rows, the number of features, or both."""
    counts, widths = {count, count + abs(slack)}, {width, width - 1, width - 2}
    if len(stated) == 1:
        return stated[0] in (counts | widths) - {0}
    return any(a in counts and b in widths for a, b in (stated[:2], stated[1::-1]))


def skipped_roles(table: Table, count: int, text: Text, request: Request) -> dict[Row, str]:
    """Return the role of each row around `count` points, unless it could be data."""
    roles, forms = {}, {*map(_form, table.first)} if is_text(table.first) else set()
    for row in [*table.above, *table.below]:
        roles[row] = "note" if row.line > table.rows[0].line else "title"
        if row.text.startswith(("#", "%", "//")) and _form(row.cell(0)) not in forms:
            continue
        size, width = stated_size(row), table.width
        if size and (size[0] == count if request.is_square else fits_size(size, count, width)):
            roles[row] = "size"
        elif size and size[0] <= MAX_POINTS and row.line > table.header_line:  # else a date, say
            raise ValueError(
                f"Line {row.line} holds only {' '.join(map(str, size))}, but the table has {count} "
                "points. If it gives their count, put back what is lost or correct it. If it is a "
                f"point, fill it in. {AS_TITLE}"
            )
        # A square matrix that had lost a point would not be square.
        elif not request.is_square and _could_be_data(row, table, forms, text.delimiter):
            raise ValueError(
                f"Line {row.line} starts with {some(row.cells, 3)}, and has neither the numbers of "
                f"a point nor the place and the {table.width} cells of a header. Fill it in, or "
                f"delete it. {AS_TITLE}"
            )
    return roles


def _could_be_data(row: Row, table: Table, forms: set[str], delimiter: str) -> bool:
    """Say whether a row could be a faulty point or header. `forms` are those of the names."""
    is_sentence = row.width == 1 or (delimiter == " " and row.words)
    is_sentence = is_sentence or (": " in row.cell(0) and row.width < table.width)
    is_adjacent = row.line in (table.rows[0].line - 1, table.rows[-1].line + 1)
    is_name = _form(row.cell(0)) in forms and (row.numbers or (row.width == 1 and is_adjacent))
    if row.line > table.rows[-1].line:  # One or two words under the names could be one more.
        is_short = len(" ".join(row.cells).split()) < 3 and ":" not in row.text
        return bool(is_name or not is_sentence or (forms and is_adjacent and is_short))
    if table.header:
        return row.line > table.header_line
    is_wide = not is_sentence and row.words >= max(3, table.width / 2)
    has_label = row.width > 1 and row.cells[-1] in table.cells(row.width - 1)
    return bool(is_name or is_wide or has_label or not row.words)


def _form(name: str) -> str:
    """Return what "sample 7" and "sample 60" have in common: "a 0"."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", name))


def layouts(rows: list[Row], comments: list[Row], text: Text, request: Request) -> list[Table]:
    """Return the readings that fit the rows: one, or two if the first row could be a header."""
    body = find_points(rows, text.margin, request)
    if request.header is False:
        return [body]
    first, rest = body.rows[0], replace(body, rows=body.rows[1:])
    plain = _with_word_header(body, text, request)
    # Between spaces, those words may be a title, and the first row of numbers the real header.
    if rest.rows and (not plain.header or text.delimiter == " "):
        header = _aligned(first.cells, rest)
        corner = [""] * bool(request.row_names and first.width < rest.width)  # which R leaves out
        headed = replace(rest, header=header or corner + first.cells, header_line=first.line)
        has_size = body.above and stated_size(body.above[-1])  # which the user may call a header
        if request.header and not plain.header and not has_size:
            return [headed]
        if header and _fits_as_header(header, rest, request):
            if (request.header and has_size) or not _fits_as_point(header, rest, request):
                return [headed]
            if not plain.header:
                return [body, headed]
    return [plain if plain.header else _with_comment_header(body, comments, text.delimiter)]


def _with_word_header(body: Table, text: Text, request: Request) -> Table:
    """Take a row of words above the points as the header, if it has a cell for each column."""
    above, known = body.above, {*request.columns, *body.first * request.is_square}
    is_square = request.is_square and len(body.rows) == body.width and not body.step
    if is_square and not is_text(body.first):  # No column is left for names.
        above = [row for row in above if row.width >= body.width]
    if text.delimiter == " ":  # A sentence may have as many words, so only the nearest row counts.
        above = [row for row in above if row.words + row.numbers > 1 or body.width == 1][-1:]
        between = [row for row in body.above if above and row.line > above[0].line]
        if any(row.words and row.cell(0) not in above[0].cells for row in between):
            return body
    above = [row for row in above if known.intersection(row.cells[1:] or row.cells)] or above
    for row in above[:: -1 if request.is_square else 1]:
        is_filled = row.words + row.numbers >= max(row.width - 2, row.filled - 1)
        is_title = row.filled == 1 and row.cell(0) and body.width > 1
        if is_filled and (row.words or (body.step and row.numbers > 1)) and not is_title:
            header = _aligned(row.cells, body)
            is_sentence = text.delimiter == " " and len(header) > row.width and not row.is_quoted
            # R prints the rows of a triangle from the second.
            counts = are_automatic(body.first) or are_automatic(["1", *body.first])
            has_names = is_text(body.first) or counts or {*body.first[:-1]} <= {*header}
            if header and (has_names or not is_sentence):
                others = [each for each in body.above if each is not row]
                return replace(body, header=header, header_line=row.line, above=others)
    return body


def _with_comment_header(body: Table, comments: list[Row], delimiter: str) -> Table:
    """Take a comment just above the points as the header, if it is one as ``savetxt`` writes it."""
    for row in (row for row in comments if row.line == body.rows[0].line - 1):
        words = Row(0, JOINT.join(split(row.comment or "", delimiter)))
        is_full = words.width == body.width > 1 and all_differ(words.cells)
        if is_full and words.words > words.numbers:
            return replace(body, header=words.cells, header_line=row.line)
    return body


def _aligned(cells: list[str], body: Table) -> list[str]:
    """Return a header with each cell over its column, or nothing if it does not fit."""
    first, width = body.first, body.width
    # The longest row of a lower triangle without a diagonal is one short, like R's header.
    top_names = [row.cell(0) for row in body.above[-1:] if row.cells != cells] + first[:1]
    starts_with_name = cells[0] and cells[0] in top_names
    if body.step and len(cells) == width and starts_with_name and is_discrete(first):
        return ["", *cells]
    if width <= len(cells) <= (width + 1 if body.step else max(width, body.length)):
        return cells
    if len(cells) != width - 1:
        return []
    # One cell short: R leaves out the corner above the names, and people the labels' heading.
    if cells[0] and is_discrete(first) and (is_text(first) or all_differ(first)):
        return ["", *cells]
    return [*cells, ""] if not cells[0] or is_text(body.cells(width - 1)) else []


def _fits_as_header(cells: list[str], rest: Table, request: Request) -> bool:
    """Say whether a first row of numbers could name the columns of the `rest`."""
    words = {index: cell for index, cell in enumerate(cells) if not is_number(cell)}
    numbers = {index: cell for index, cell in enumerate(cells) if index not in words}
    # A heading is no gap, and stands once in its row and never in its own column.
    if any(cell and (not is_word(cell) or cell in rest.cells(i)) for i, cell in words.items()):
        return False
    if any(map(_is_heading, words.values())):
        return True
    names = [*numbers.values()]
    if not names or not all_differ(names):
        return False
    if rest.step and len(names) == rest.rows[0].numbers - rest.step:
        # It continues the triangle. Its 0 is the diagonal's, if the next row starts with one too.
        follows = next(x for x in map(to_number, [*rest.rows[0].cells, "0"]) if x is not None)
        return bool(_is_pandas(names) and follows)
    if request.is_square and not rest.step and len(names) == len(rest.rows) + 1:
        # The matrix is square as it stands, so a header would have a number in its corner.
        counts = _is_pandas(names) and {*rest.rows[-1].cells} != {*names}  # not points on a line
        is_whole = rest.has_fractions and all(map(str.isdecimal, names))
        return len(rest.rows) >= _ENOUGH and (counts or is_whole)
    names_rows = not cells[0] and {*names} == {*rest.first} and is_discrete(names)
    if _are_known(names, request) or (request.is_square and names_rows):
        return True
    forms = {*map(_form, rest.first)}
    is_odd_name = 0 in words and len(forms) == 1 and _form(cells[0]) not in forms
    rises = len(names) > 2 and names == sorted(names, key=lambda name: to_number(name) or 0)
    if is_odd_name and rises and not request.is_square:  # Mouse,7,14,28 above the rows m1, m2, ...
        return True
    if are_automatic(names):  # In a small table, a point may well be 1, 2, 3.
        is_tiny = max(len(rest.rows), len(names)) < _ENOUGH and names[0] == "1"
        return not cells[0] or (len(names) > 1 and (request.is_square or not is_tiny))
    if request.columns and not any(map(to_number, request.columns)):
        return False  # The model's names are words.
    return any(map(is_code, names)) or _stands_apart(numbers, rest, request.is_square)


def _fits_as_point(cells: list[str], rest: Table, request: Request) -> bool:
    """Say whether a first row that could be a header could also be a point like the `rest`."""
    names = [cell for cell in cells if is_number(cell)]
    for index, cell in enumerate(cells[:1] if rest.step else cells):
        if not is_number(cell) and not (cell and is_text(rest.cells(index))):
            return False  # a blank, or a word above numbers
    if any(map(_is_heading, cells)):
        return False
    if rest.step:
        return len(names) == rest.rows[0].numbers - rest.step and not rest.has_fractions
    if request.is_square:  # The shape will tell.
        return True
    if _are_known(names, request):  # Whole numbers may equal a few names by chance.
        is_chance = len(names) < 3 or not {*request.columns} <= {*names}
        return is_chance and all(map(str.isdecimal, names)) and not rest.has_fractions
    return not (_is_pandas(names) and (len(names) > _ENOUGH or rest.has_fractions))


def _are_known(names: list[str], request: Request) -> bool:
    """Say whether a row of new objects holds most of the names that the model knows."""
    return 2 * len({*request.columns} & {*names}) > min(len(request.columns), len(names))


def _is_pandas(names: list[str]) -> bool:
    """Say whether the names are 0, 1, 2 and so on, the header that pandas writes by default."""
    return len(names) > 1 and names[0] == "0" and are_automatic(names)


def _is_heading(cell: str) -> bool:
    return heads_names(cell) or cell.lower() in LABEL_WORDS


def _stands_apart(numbers: dict[int, str], rest: Table, is_square: bool) -> bool:
    """Say whether a row is unlike every row below it, as years, doses or wavelengths are.

    It is if it alone has a pattern, or has the fewest decimals, or is thrice as large as any.
    """
    rows = (row.cells + [""] * rest.width for row in rest.sample)
    top = np.array([to_number(cell) for cell in numbers.values()], dtype=float)
    below = np.array([[to_number(cells[i]) for i in numbers] for cells in rows], dtype=float)
    if not np.isfinite(top).all():
        return False
    below = np.nan_to_num(below, posinf=0, neginf=0)
    is_large = (max if is_square else min)(np.abs(top)) > 3 * np.abs(below).max()
    is_roundest = _decimals(top) < min(map(_decimals, below))
    if len(below) < _ENOUGH:
        return bool(is_large and not _decimals(top))
    return bool(is_large or is_roundest or _patterns(top).difference(*map(_patterns, below)))


def _decimals(values: Vector) -> int:
    """Return how many decimals the numbers need, up to three."""
    return next((digits for digits in range(3) if np.all(values.round(digits) == values)), 3)


def _patterns(values: Vector) -> set[str]:
    """Say whether numbers are "even" in their steps, are "counting", or are many and "ordered"."""
    steps, found = np.diff(values), set[str]()
    if len(steps) > 1 and steps[0] and np.allclose(steps, steps[0], atol=0):
        found |= {"even", "counting"} if abs(steps[0]) == 1 else {"even"}
    if len(steps) > _ENOUGH and abs(np.sign(steps).sum()) == len(steps):
        found.add("ordered")
    return found
