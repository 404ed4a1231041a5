"""Read a table: give each column its role, and make a matrix of those that hold numbers."""

import re
from dataclasses import replace
from itertools import islice

import numpy as np

from kvq_ref._util.arrays import Matrix, Vector, rounding
from kvq_ref._util.names import are_automatic, numbers_in, positions
from kvq_ref.data import _matrices
from kvq_ref.data._cells import (
    GAPS,
    all_differ,
    are_quantities,
    could_be_labels,
    is_code,
    is_discrete,
    is_text,
    is_word,
    repeats,
)
from kvq_ref.data._contents import LABEL_WORDS, Column, Contents, Request, heads_names
from kvq_ref.data._dataset import only_in
from kvq_ref.data._layout import AS_TITLE, Table, layouts, skipped_roles
from kvq_ref.data._refusals import MAX_POINTS, check_size, flag, refusal
from kvq_ref.data._text import DELIMITERS, HEAD, JOINT, BadCell, Row, Text, parse


def table_contents(text: Text, request: Request) -> Contents:
    """List the readings that fit a table, and take the only one."""
    _check_length(text, request)
    text = _with_delimiter(text, request)
    rows, comments = text.rows()
    if request.is_square and text.delimiter == " ":
        _check_one_part(rows)
    readings = [(each, _columns(each, request)) for each in layouts(rows, comments, text, request)]
    if request.is_square:
        readings = [each for each in readings if _surplus(*each) == 0] or readings[:1]
    if len(readings) > 1:
        meanings = {"--header (header=True)": "it names the columns"}
        meanings["--no-header (header=False)"] = "it is a point"
        raise refusal(f"Line {readings[1][0].header_line} has two readings.", meanings)
    table, columns = readings[0]
    if request.kind == "block":
        _check_objects(table, columns, comments, request)

    side, features = [c for c in columns if c.cells], [c for c in columns if not c.cells]
    indices = [column.number - table.margin - 1 for column in features]
    if not indices:
        raise ValueError("The file has no column of plain numbers, only names or labels.")
    check_size(len(table.rows), len(indices))
    table.check_widths()
    if request.diagonal is not None and not table.step and len(indices) == len(table.rows):
        for row, index in zip(table.rows, indices, strict=True):  # It may hold marks, such as ID.
            row.text = JOINT.join("0" if i == index else c for i, c in enumerate(row.cells))
    try:
        values = parse(table.rows, indices, text, request)
        matrix = (triangle if table.step else _rectangle)(values, table, indices, request)
    except BadCell as error:
        raise _bad_cell(error, table, indices, request) from None
    if len(matrix) > len(table.rows):
        table = with_tip(table, side)
    roles = skipped_roles(table, len(matrix), text, request)

    form = ("a table", "a lower triangle", "an upper triangle")[table.step]
    split_at = f" split at {DELIMITERS.get(text.delimiter, text.delimiter)}"
    header = f"header in line {table.header_line}" if table.header else "no header"
    contents = Contents(matrix, [form + split_at * ("sheet" not in text.origin), header])
    contents.side, contents.features = [c for c in side if c.heading or any(c.cells)], features
    contents.names = next((column.cells for column in side if column.role == "names"), ())
    roles |= {row: "comment" for row in comments if row.width and row.line != table.header_line}
    contents.skipped = {row.line: (role, " ".join(row.cells)) for row, role in roles.items()}
    if request.is_square:
        extra = table.header[table.width :]
        _match_header(contents, [*(contents.headings or ()), *extra], table.step, request)
    return contents


def _check_length(text: Text, request: Request) -> None:
    """Refuse a table that is too large before all of it is split."""
    if request.is_square:  # Its size shows in one row. Twenty cells are allowed for the rest.
        check_size(max(row.width for row in islice(text.all_rows(), 10)) - 20)
    if text.length > MAX_POINTS:
        lines = (line for _, line in islice(text.lines(), 2 * MAX_POINTS))
        has_numbers = [bool(re.search(r'\d["\s,;|]+[-+.]?\d', line)) for line in lines]
        check_size(max(sum(has_numbers) - 2, len(has_numbers) - HEAD))


def _check_one_part(rows: list[Row]) -> None:
    """Refuse a matrix that R printed in parts, in each of which the row names recur."""
    names = [row.cell(0) for row in rows]
    last, numbers = names[-5:], numbers_in(names[-5:]) or [0, 0]
    if all_differ(last) and (is_text(last) or {*np.diff(numbers)} == {1}):
        for end in (end for end in range(5, len(rows) - 5) if names[end - 5 : end] == last):
            if rows[end - 1].numbers and rows[end - 1].width != rows[-1].width:
                raise ValueError(
                    f"The row names start again below line {rows[end - 1].line}, as when R prints "
                    "a wide matrix in parts. Save it with write.csv(as.matrix(d), file)."
                )


def _with_delimiter(text: Text, request: Request) -> Text:
    """Tell a single column with decimal commas from two columns, and gaps from a margin."""
    first = text.sample[0]
    if not first.words and next(text.lines())[1].count(text.delimiter) + 1 in request.widths:
        return replace(text, has_margin=False)
    lines = text.head[bool(first.words) :]
    found = [re.fullmatch(r"-?\d+(?:,(\d+))?", line) for line in lines]
    decimals = [match[1] for match in found if match and match[1]]
    if text.declared or not decimals or not all(found) or (first.words and first.width > 1):
        return text
    # A program writes a fixed number of decimals, or else leaves out the zeros at their end.
    is_one_column = len({*map(len, decimals)}) == 1 or all(each[-1] != "0" for each in decimals)
    is_two_columns = len(decimals) == len(lines) and not any(map(is_code, decimals))
    is_two_columns &= len(lines) <= 2 or not request.is_square
    if request.decimal or not is_two_columns:
        return text if request.decimal == "." else replace(text, declared=";")
    if is_one_column and len(lines) > 2 and not request.widths:
        meanings = {",": "it is one number", ".": "it is two whole numbers"}
        flags = {flag("decimal", mark): meaning for mark, meaning in meanings.items()}
        raise refusal(f"A line such as {lines[-1]} has two readings.", flags)
    return text


def _columns(table: Table, request: Request) -> list[Column]:
    """Return the columns. Those that are no part of the matrix get their cells, and any role."""
    columns = table.columns()
    request.assign(columns)
    if request.row_names:
        columns[0].role = "names"
    suspects = {0, table.width - 1}.union(*(row.others for row in table.sample[:5]))
    for index, column in enumerate(columns):
        if column.role != "kept" and _is_aside(table, index, column, index in suspects, request):
            column.cells = table.cells(index)
    is_open = not columns[0].cells and columns[0].role != "kept" and request.row_names is None
    if is_open and _holds_names(table, columns, request):
        columns[0].cells = table.first
    if request.is_square and not table.step and _surplus(table, columns) == 1:
        numeric = [index for index, column in enumerate(columns) if not column.cells]
        ends = [i for i in {numeric[0], numeric[-1]} if could_be_labels(table.cells(i))]
        if len(ends) == 1 and table.has_fractions:
            columns[ends[0]].cells = table.cells(ends[0])

    # Names with a few duplicates are reported later. Further right, such a column may be labels.
    could_name = [
        c
        for i, c in enumerate(columns)
        if any(c.cells) and not c.role and c.heading.lower() not in LABEL_WORDS
        if (i or request.row_names is None) and not c.holds_labels
        if all_differ(c.cells) or (not repeats(c.cells) and (i < 2 or heads_names(c.heading)))
    ]
    if could_name and not request.row_names:
        best_names(could_name)[0].role = "names"
    return columns


def best_names(columns: list[Column]) -> list[Column]:
    """Sort columns: real names before row numbers, and then those with a heading such as "id"."""
    return sorted(
        columns, key=lambda c: (are_automatic(c.cells, in_order=False), not heads_names(c.heading))
    )


def _surplus(table: Table, columns: list[Column]) -> int:
    """Return how many more columns of numbers there are than a square matrix needs."""
    return 0 if table.step else sum(not column.cells for column in columns) - len(table.rows)


def _is_aside(table: Table, index: int, column: Column, has_words: bool, request: Request) -> bool:
    """Say whether a column's role, heading or text keeps it out of the matrix."""
    heading = column.heading.lower()
    is_label = heading in LABEL_WORDS or (heading == "y" and request.is_square)
    if column.role or not (has_words or is_label or heads_names(column.heading)):
        return bool(column.role)
    cells = [row.cell(index) for row in table.sample]
    cells = cells if any(cells) else table.cells(index)  # A column of notes is mostly blank.
    if is_text(cells):  # In a square matrix, the shape shows that "10mg" is no entry.
        if request.is_square or len({*cells}) <= 5 < len(cells) or not are_quantities(cells):
            return True
    elif not heading and not any(cells) and not table.step:
        is_needed = request.kind == "block" and not table.header  # It is a gap.
        return not is_needed and not any(table.cells(index))
    if column.heading in (table.first if request.is_square else request.columns):
        return False  # That heading is a point's name.
    if request.is_square and not table.step and table.width <= len(table.rows):
        return False
    if heads_names(column.heading):
        return is_discrete(cells) and (is_text(cells) or not repeats(table.cells(index)))
    is_label &= "labels" not in request.roles or column.holds_labels
    return is_label and (is_discrete(cells) or (repeats(cells) and not request.is_square))


def _holds_names(table: Table, columns: list[Column], request: Request) -> bool:
    """Say whether a first column of numbers names the rows, by its heading or by the shape."""
    first, heading = table.first, columns[0].heading
    if table.header and not heading:
        return is_discrete(first) or (all_differ(first) and not table.step)
    if not (is_discrete(first) and all_differ(first)) or request.kind == "vectors":
        return False
    if request.kind == "block":
        width = sum(not column.cells for column in columns)
        is_one_too_many = width not in request.widths and width - 1 in request.widths
        is_known = width > 1 and {*first} == {*request.columns}  # an object in each column
        return heading not in request.columns and (is_one_too_many or is_known)
    in_header = bool(table.header) and positions(first, table.header) is not None
    if table.step:  # Without the diagonal, the first point may have no row.
        counts = are_automatic(first) or are_automatic(["1", *first])
        return in_header or (counts and table.has_fractions and len(first) > 2)
    # Among whole numbers, one column too many may also mean that a row was lost.
    is_marked = are_automatic(first) or any(is_word(cell) or is_code(cell) for cell in first)
    return _surplus(table, columns) > 0 and (in_header or is_marked or table.has_fractions)


def _check_objects(
    table: Table, columns: list[Column], blanks: list[Row], request: Request
) -> None:
    """Refuse what would shift the columns of new objects, or renumber them."""
    header = table.header
    lines = range(table.header_line or table.rows[0].line, table.rows[-1].line)
    if all(column.role != "names" for column in columns):
        for row in (row for row in blanks if not row.width and row.line in lines):
            raise ValueError(
                f"The object in line {row.line} is blank, and skipping it would renumber the "
                "others. Fill it in, delete the line, or name the objects in a first column."
            )
    is_short = header and header[0] and table.length == len(header) + 1 and not columns[-1].cells
    is_placed = header and (header[-1] in request.columns or heads_names(header[0]))
    if is_short and not is_placed and is_discrete(table.first):
        raise ValueError(
            "The rows end with a delimiter, so the header could start above the first column "
            "or the second. If the first names the rows, head it 'name'. Otherwise delete the "
            "delimiter at the end of each row."
        )


def _rectangle(values: Matrix, table: Table, indices: list[int], request: Request) -> Matrix:
    """Return the matrix, or refuse its first bad cell. Only new objects may have gaps."""
    if request.is_square:
        _matrices.fill_triangle(values)
        _matrices.fill_diagonal(values, request.kind, request.diagonal)
    is_bad = np.isinf(values) if request.kind == "block" else ~np.isfinite(values)
    if is_bad.any():
        point, column = divmod(int(is_bad.argmax()), len(indices))
        raise BadCell(table.rows[point], indices[column])
    if request.is_square:
        _matrices.check_square(values)
    # Without a header, blank cells at the end of the rows count if the model needs that many.
    gaps = table.length - table.width
    is_too_narrow = len(indices) not in request.widths and len(indices) + gaps in request.widths
    if is_too_narrow and not table.header:
        return np.pad(values, [(0, 0), (0, gaps)], constant_values=np.nan)
    return values


def _bad_cell(error: BadCell, table: Table, indices: list[int], request: Request) -> ValueError:
    """Say where a bad cell is, and which flag helps if its row or column holds no numbers."""
    point, number = table.rows.index(error.row), table.margin + error.index + 1
    cells, hint = table.cells(error.index), ""
    if sum(is_word(cell) or cell in GAPS for cell in cells) > len(cells) / 2:
        roles = [flag("drop_columns", str(number)), flag("label_column", str(number))]
        roles += ["--row-names (row_names=)"] * (error.index == 0)
        hint = f" If that column is no measurement, use {' or '.join(roles)}."
    elif not point and not table.header:
        is_wide = error.row.width >= table.width - 1 and not error.row.text.endswith(JOINT)
        hint = " If that line is a header, use --header (header=)." if is_wide else f" {AS_TITLE}"
    elif error.row.text.startswith(("#", "%", "//")) and not error.index:
        hint = f" {AS_TITLE}"
    elif request.is_square and indices.index(error.index) == point and not table.step:
        hint = " To replace the whole diagonal, use --diagonal (diagonal=)."
    elif request.kind == "block":
        hint = f" If the model does not need that column, use {flag('drop_columns', str(number))}."
    return ValueError(
        f"The cell in row {point + 1}, column {indices.index(error.index) + 1} of the matrix (line "
        f"{error.row.line}, column {number} of the file) is {error.fault}{hint}"
    )


def _match_header(contents: Contents, headings: list[str], step: int, request: Request) -> None:
    """Name the points of a square matrix, and put its columns in the order of its rows."""
    names, count, contents.features = list(contents.names), len(contents.matrix), []
    # Without a diagonal, one point has no row and another no column. Name each from the other.
    if names and headings and len(names) < count:
        names = [headings[0], *names] if step > 0 else [*names, headings[-1]]
    if step and len(headings) == count - 1:
        whole = [*headings, *names[-1:]] if step > 0 else [*names[:1], *headings]
        headings = whole if names else []
    if names and len(names) < count:
        raise ValueError(
            f"The triangle has no diagonal, so it holds {count} points, but one has no name. "
            "Add a line for it. If the triangle holds similarities, use --kind similarities."
        )
    are_real = bool(headings) and not repeats(headings) and not are_automatic(headings)
    is_shifted = names and are_real and (names[:-1] == headings[1:] or names[1:] == headings[:-1])
    if step and is_shifted:
        raise ValueError(_matrices.NO_DIAGONAL)
    if headings and len(headings) != count:
        raise ValueError(
            f"The header names {len(headings)} points, but there are {count}. Put back any lost "
            "row. For a triangle without its diagonal, use --kind distances or --diagonal."
        )
    if names and (order := positions(names, headings)):
        if order != sorted(order):
            if step or request.diagonal is not None:
                what = (
                    "The columns of a triangle" if step else "With --diagonal, a matrix's columns"
                )
                raise ValueError(f"{what} must be in the order of its rows. Reorder them.")
            contents.matrix = contents.matrix.take(order, axis=1)
    elif headings and all_differ(headings) and (not names or (are_real and are_automatic(names))):
        names = headings
        contents.notes.append("names in the header")
    elif are_real and {*names} & {*headings}:
        raise ValueError(
            "Rows and columns should name the same points, but only the rows have "
            f"{only_in(names, headings)}, and only the header has {only_in(headings, names)}."
        )
    elif are_real:  # In another order, the matrix would fail the check of its symmetry.
        contents.notes.append("columns in the order of the rows")
    contents.names = names


def triangle(values: Matrix, table: Table, indices: list[int], request: Request) -> Matrix:
    """Return the matrix. If the triangle has no diagonal, that has one more row than it."""
    is_filled, is_lower = np.isfinite(values), table.step > 0
    ranks = np.arange(len(values))[:: table.step]
    lengths = ranks + np.clip(int(np.median(is_filled.sum(axis=1) - ranks) + 0.5), 0, 2)
    if lengths.min() == 2:  # The shortest row's only number is missing.
        where = f"in line {table.tip.line} " if table.tip else ""
        raise ValueError(f"The triangle's shortest row {where}is missing a plain number. Add it.")
    pieces: list[Vector] = []
    for row, numbers, filled, length in zip(table.rows, values, is_filled, lengths, strict=True):
        places = np.flatnonzero(filled)
        for gap in places[np.flatnonzero(np.diff(places) > 1)] + 1:
            raise BadCell(row, indices[gap])
        if len(places) != length:
            raise ValueError(
                f"Row {len(pieces) + 1} of the triangle (line {row.line}) has {len(places)} "
                f"numbers, but it should have {length}. Put back what is missing. If a column "
                "holds names or labels, head it 'name' or 'label'."
            )
        pieces.append(numbers[places])
    pieces = [piece for piece in pieces if len(piece)]
    matrix = np.full((len(pieces), len(pieces)), np.nan)
    for point, piece in enumerate(pieces):
        start = 0 if is_lower else len(pieces) - len(piece)
        matrix[point, start : start + len(piece)] = piece
    _matrices.fill_triangle(matrix)
    if lengths.min() == 0 or not _edge_is_diagonal(matrix, table, request):
        half = np.where(np.tri(len(matrix), dtype=bool), matrix, np.nan)
        matrix = np.pad(half, [(1, 0), (0, 1)], constant_values=np.nan)
        _matrices.fill_triangle(matrix)
    _matrices.fill_diagonal(matrix, request.kind, request.diagonal)
    return matrix


def _edge_is_diagonal(matrix: Matrix, table: Table, request: Request) -> bool:
    """Say whether a triangle ends in its diagonal, or has left that out. Refuse if both fit."""
    edge, stands_out = matrix.diagonal(), _matrices.has_diagonal(matrix)
    # A name without numbers belongs to a triangle without a diagonal, though it may be a title.
    has_tip = table.tip and is_text(table.first) and table.tip.words <= table.rows[0].words
    zero = max(rounding(matrix), 1e-3 * np.median(np.abs(matrix)))
    if any(np.mean(abs(edge - own) <= zero) > 1 / 2 for own in (0, request.diagonal or 0)):
        return True
    if request.kind == "similarities" and request.diagonal is None:
        if stands_out or not (has_tip or _matrices.share_above_diagonal(matrix) > 0.1):
            return True
        raise ValueError(
            f"{_matrices.NO_DIAGONAL} If the triangle has one, save the square matrix."
        )
    if stands_out and not (has_tip and request.kind == "similarities"):
        raise ValueError(
            f"The triangle's edge looks like the diagonal of {len(matrix)} points' similarities. "
            "If it is, use --kind similarities (kind=) without --diagonal. If it holds the pairs "
            f"of {len(matrix) + 1} points, add their diagonal to the file."
        )
    return False


def with_tip(table: Table, side: list[Column]) -> Table:
    """Give the side columns the cells of the point that a triangle has no numbers for."""
    tip, indices = table.tip, [column.number - table.margin - 1 for column in side]
    if not tip or not all(map(tip.cell, indices)) or (tip.words and not side):
        return table
    rows = sorted([tip, *table.rows], key=lambda row: row.line)
    above, below = ([row for row in each if row is not tip] for each in (table.above, table.below))
    for column, index in zip(side, indices, strict=True):
        column.cells, column.lines = [row.cell(index) for row in rows], [row.line for row in rows]
    return replace(table, rows=rows, above=above, below=below)
