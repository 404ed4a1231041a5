"""Read a matrix from a table, with the names and labels that stand beside it."""

import re
from dataclasses import replace
from statistics import median_high

import numpy as np

from kvq_ref._util.types import Matrix
from kvq_ref._util.validation import rounding
from kvq_ref.data._checks.cells import bad_cell, is_gap, is_word, to_numbers
from kvq_ref.data._checks.columns import repeats
from kvq_ref.data._checks.decimals import check_decimals
from kvq_ref.data._checks.matrices import check_square, mirrored, no_diagonal
from kvq_ref.data._checks.names import are_automatic, only_in, positions
from kvq_ref.data._contents import Contents, Request, check_size, doubt
from kvq_ref.data._sources.text import DELIMITERS, Text, split
from kvq_ref.data._tables.layout import find_layout, read_rows
from kvq_ref.data._tables.roles import side_columns
from kvq_ref.data._tables.table import Table


def table_contents(text: Text, request: Request) -> Contents:
    """Split the text into cells, find what its rows and columns hold, and put them together."""
    # New objects may have gaps: blank columns at the left count if they make the width right.
    has_no_words, (_, first) = not any(map(is_word, text.sample[0])), next(text.lines())
    if has_no_words and first.count(text.delimiter) + 1 in request.widths:
        text = replace(text, has_margin=False)
    table = find_layout(rows := read_rows(text, request), text, request)
    table = replace(table, side=side_columns(table, request))
    check_decimals([(r.line, r.text) for r in table.rows], text.delimiter, request, table.side)
    _check_skipped(table, text, request)
    matrix = (_triangle if table.step else _rectangle)(table, request)
    if table.tip and table.side and max(table.side) < table.tip.width:
        table = _with_tip(table) if len(matrix) > len(table.rows) else table
        _doubt_diagonal(table, matrix)

    side = {index: table.column(index, column.role) for index, column in table.side.items()}
    names = next((column.cells for column in side.values() if column.role == "names"), [])
    headings = table.in_matrix(list(table.header))
    if request.is_square and headings:
        names, matrix = _match_header(names, headings, matrix, table.step)
    elif names and len(names) < len(matrix):
        raise ValueError(
            f"The triangle has no diagonal, so it holds {len(matrix)} points, but one has no name. "
            "Add a line for it. If the triangle holds similarities, use --kind similarities."
        )
    form = ("a table", "a lower triangle", "an upper triangle")[table.step]
    split_at = f" split at {DELIMITERS.get(text.delimiter, text.delimiter)}"
    notes = [
        form + split_at * ("sheet" not in text.origin),
        f"header in line {table.header_line}" if table.header else "no header",
        *["names in the header"] * (names is headings),
        *(f"{c.role + ' in' if c.role else 'left out'} {c.place}" for c in side.values()),
    ]
    skipped = text.comments | {row.line: " ".join(row.cells) for row in {*rows} - {*table.rows}}
    skipped.pop(table.header_line, None)
    return Contents(matrix, notes, names, headings, skipped, [*side.values()])


def _values(table: Table) -> Matrix:
    """Return the cells of all but the side columns, with NaN for each that is no number."""
    if not (width := table.width - len(table.side.keys() & range(table.width))):
        raise ValueError("The file has no column of plain numbers, only names or labels.")
    check_size(len(table.rows), width)
    table.check_widths()
    values = np.full((len(table.rows), width), np.nan)
    for target, row in zip(values, table.rows, strict=True):
        cells = table.in_matrix(row.cells)
        target[: len(cells)] = to_numbers(cells)
    return values


def _rectangle(table: Table, request: Request) -> Matrix:
    """Return the matrix, or refuse its first bad cell. Only new objects may have gaps."""
    matrix = mirrored(_values(table), request)
    for point in np.flatnonzero(~np.isfinite(matrix).all(axis=1)).tolist():
        cells = dict(enumerate(table.in_matrix(table.rows[point].cells)))
        for column in np.flatnonzero(~np.isfinite(matrix[point])).tolist():
            if request.kind != "block" or not is_gap(cells.get(column, "")):
                raise _bad_cell(table, point, column)
    return check_square(matrix) if request.is_square else matrix


def _triangle(table: Table, request: Request) -> Matrix:
    """Return the matrix. Without a diagonal, it may have one more row than the table."""
    values, is_lower = _values(table), table.step > 0
    counts, rank = np.isfinite(values).sum(axis=1), np.arange(len(values))[:: table.step]
    shortest = median_high(counts - rank)  # how many numbers the shortest row should have
    if shortest == 2 and table.tip:  # That is a row whose only number is bad.
        return _triangle(_with_tip(table), request)
    # An upper triangle keeps its columns, with gaps before them, or starts each row at the left.
    is_padded = not is_lower and np.isfinite(values[:, 0]).mean() <= 0.5
    end = median_high(np.flatnonzero(np.isfinite(row)).max(initial=0) + 1 for row in values)
    pieces = []
    for point, length in enumerate(rank + np.clip(shortest, 0, 1)):
        start = max(end, len(values) - 1 + shortest) - length if is_padded else 0
        pieces.append(values[point, start : start + length])
        for column in np.flatnonzero(~np.isfinite(pieces[-1])).tolist():
            raise _bad_cell(table, point, start + column)
        if not counts[point] == len(pieces[-1]) == length:
            raise ValueError(
                f"Row {point + 1} of the triangle (line {table.rows[point].line}) has "
                f"{counts[point]} numbers, but it should have {length}. If a row is lost, put it "
                "back. If a column holds names or labels, head it 'name' or 'label'."
            )
    if shortest and (request.kind != "similarities" or request.diagonal):
        # If most rows do not end in the diagonal's value, the file has left the diagonal out.
        edge = np.array([piece[-1 if is_lower else 0] for piece in pieces])
        if np.mean(abs(edge - (request.diagonal or 0)) <= max(map(rounding, pieces))) <= 0.5:
            pieces.insert(0 if is_lower else len(pieces), np.empty(0))
    matrix = np.full((len(pieces), len(pieces)), np.nan)
    for row, piece in zip(matrix, pieces, strict=True):
        row[slice(len(piece)) if is_lower else slice(len(row) - len(piece), None)] = piece
    return mirrored(matrix, request)


def _bad_cell(table: Table, point: int, column: int) -> ValueError:
    row, index = table.rows[point], table.in_matrix(list(range(table.width)))[column]
    place = f"line {row.line}, column {table.margin + index + 1} of the file"
    place = f"The cell in row {point + 1}, column {column + 1} of the matrix ({place})"
    hint = "" if point or table.header else " If that line is a header, use --header (header=)."
    return ValueError(f"{bad_cell(place, row.cell(index))}{hint}")


def _with_tip(table: Table) -> Table:
    rows = [table.tip, *table.rows] if table.step > 0 else [*table.rows, table.tip]
    return replace(table, rows=[row for row in rows if row], tip=None)


def _doubt_diagonal(table: Table, matrix: Matrix) -> None:
    """An uneven diagonal below a name without numbers is no diagonal, unless that is a title."""
    if table.tip and np.ptp(matrix.diagonal()) > rounding(matrix):
        lengths = [len(cell) for cell in table.cells(min(table.side))]
        hint = f" If line {table.tip.line} is a title and no point, start it with '# '."
        if min(lengths) - 3 <= len(table.tip.cell(min(table.side))) <= max(lengths) + 3:
            raise no_diagonal(hint)
        doubt(f"A line without numbers was skipped, but the diagonal may be missing.{hint}")


def _match_header(
    names: list[str], headings: list[str], matrix: Matrix, step: int
) -> tuple[list[str], Matrix]:
    """Return the points' names, and the matrix with its columns in the order of its rows."""
    # Without a diagonal, one point has no row and another no column. Name each from the other.
    if names and len(names) < len(matrix):
        names = [headings[0], *names] if step > 0 else [*names, headings[-1]]
    if step and len(headings) == len(matrix) - 1:
        if not names:
            return [], matrix
        headings = [*headings, names[-1]] if step > 0 else [names[0], *headings]
    are_real = not repeats(headings) and not are_automatic(headings)
    is_shifted = names and are_real and (names[:-1] == headings[1:] or names[1:] == headings[:-1])
    if step and (is_shifted or len(headings) == len(matrix) + 1):
        raise no_diagonal()
    if len(headings) != len(matrix):
        raise ValueError(f"The header names {len(headings)} points, but there are {len(matrix)}.")
    if names and (order := positions(names, headings)):
        if step and order != sorted(order):
            raise ValueError("The columns of a triangle must be in the order of its rows.")
        return names, matrix if order == sorted(order) else matrix.take(order, axis=1)
    if not are_real or not names or are_automatic(names):
        return headings if are_real else names, matrix
    finding = (
        "Rows and columns should name the same points, but only the rows have "
        f"{only_in(names, headings)}, and only the header has {only_in(headings, names)}."
    )
    if set(names) & set(headings):
        raise ValueError(finding)
    doubt(f"{finding} The columns were taken to be in the order of the rows.")
    return names, matrix


def _check_skipped(table: Table, text: Text, request: Request) -> None:
    """Make sure that no comment or blank row was a point, and no delimiter a decimal comma."""
    body = range(table.header_line or table.rows[0].line, table.rows[-1].line)
    are_numbered = request.kind == "block" and all(c.role != "names" for c in table.side.values())
    for line, comment in text.comments.items():
        if are_numbered and line in body and not comment:
            raise ValueError(
                f"The object in line {line} is blank, and skipping it would renumber the others. "
                "Fill it in, delete the line, or name the objects in a first column."
            )
        cells = split(f"#{comment}", text.delimiter) if 0 in table.side else []
        if len(cells) == table.width and np.isfinite(to_numbers(table.in_matrix(cells))).all():
            doubt(f"Line {line} was skipped as a comment. If it is a point, quote its name.")
    is_split = text.delimiter == "," and table.width == 2 and not (table.header or text.declared)
    if is_split and table.rows[2:] and all(re.fullmatch(r"-?\d+\W\d+", r.text) for r in table.rows):
        doubt("Each line was split at its comma. If that is a decimal comma, use points.")
