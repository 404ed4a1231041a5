"""Read a matrix from a table, with the names and labels that stand beside it."""

from dataclasses import replace
from statistics import median_high

import numpy as np

from kvq_ref._types import Matrix
from kvq_ref.data._checks.cells import are_codes, bad_cell, is_gap, is_word, repeats, to_numbers
from kvq_ref.data._checks.decimals import check_decimals
from kvq_ref.data._checks.limits import check_size
from kvq_ref.data._checks.matrices import not_square, rounding
from kvq_ref.data._checks.names import are_automatic, check_names, positions, some
from kvq_ref.data._contents import HEADER_OPTION, Contents, Request, doubt
from kvq_ref.data._formats.triangles import from_rows, mirror_if_triangle, no_diagonal
from kvq_ref.data._sources.text import DELIMITERS, Text
from kvq_ref.data._tables.layout import find_layout, read_rows
from kvq_ref.data._tables.roles import Roles, find_roles
from kvq_ref.data._tables.table import Table


def table_contents(text: Text, request: Request) -> Contents:
    """Split the text into cells, find what its rows and columns hold, and put them together."""
    rows = read_rows(text, request)
    table = find_layout(rows, text, request)
    roles = find_roles(table, request)
    check_decimals([(r.line, r.text) for r in table.rows], text.delimiter, request, roles.side)
    _doubt_text(table, text, roles)
    matrix = (_triangle if table.step else _rectangle)(table, roles, request)
    table = _with_spare_row(table, roles, matrix, request)

    names = None if roles.names is None else table.column(roles.names)
    headings = [cell for index, cell in enumerate(table.header) if index not in roles.side]
    if request.is_square:
        names, headings = _completed(names, headings, table.step, len(matrix))
        matrix = _in_row_order(matrix, names, headings, table.step)
        if headings and not repeats(headings) and not are_automatic(headings):
            if names is None or (are_automatic(names) and positions(names, headings) is None):
                names = headings
    has_labels = request.needs_labels and roles.labels is not None
    found = {"names": roles.names, "labels": roles.labels if has_labels else None}
    unused = sorted(roles.side - set(found.values()))
    form = ("a table", "a lower triangle", "an upper triangle")[table.step]
    account = [
        form if text.sheet else f"{form} split at {DELIMITERS.get(text.delimiter, text.delimiter)}",
        f"header in line {table.header_line}" if table.header else "no header",
        *["names in the header"] * (names is headings),
        *(f"{what} in column {table.called(i)}" for what, i in found.items() if i is not None),
        *(f"left out column {table.called(index)}" for index in unused),
    ]
    labels = None if found["labels"] is None else table.labels(found["labels"])
    skipped = {row.line for row in rows} | set(text.comments)
    skipped -= {table.header_line, *(row.line for row in table.rows)}
    return Contents(matrix, account, names, labels, headings or None, sorted(skipped))


def _values(table: Table, roles: Roles) -> Matrix:
    """Return the cells of all but the side columns, with NaN for each that is no number."""
    columns = np.setdiff1d(np.arange(table.width), list(roles.side))
    if not columns.size:
        raise ValueError("The file has no column of plain numbers, only names or labels.")
    check_size(len(table.rows), len(columns))
    table.check_widths()
    values = np.empty((len(table.rows), len(columns)))
    for target, row in zip(values, table.rows, strict=True):
        cells = row.cells + [""] * (table.width - row.width)
        for index in sorted(roles.side, reverse=True):
            del cells[index : index + 1]
        target[:] = to_numbers(cells)
    return values


def _rectangle(table: Table, roles: Roles, request: Request) -> Matrix:
    matrix = _values(table, roles)
    mirror_if_triangle(matrix, request)
    for point in np.flatnonzero(~np.isfinite(matrix).all(axis=1)):
        cells = [cell for i, cell in enumerate(table.rows[point].cells) if i not in roles.side]
        for column in np.flatnonzero(~np.isfinite(matrix[point])):
            if request.kind != "block" or not is_gap("".join(cells[column : column + 1])):
                raise _bad_cell(table, roles, point, column)
    if request.is_square and matrix.shape[0] != matrix.shape[1]:
        raise not_square(*matrix.shape)
    return matrix


def _triangle(table: Table, roles: Roles, request: Request) -> Matrix:
    """Return the matrix. Without a diagonal, it may have one more row than the table."""
    values, is_lower = _values(table, roles), table.step > 0
    counts, from_tip = np.isfinite(values).sum(axis=1), np.arange(len(values))[:: table.step]
    at_tip = median_high(counts - from_tip)
    if at_tip == 2 and table.spare:  # Its one cell is bad: say which.
        return _triangle(_extended(table), roles, request)
    if at_tip not in (0, 1):
        raise ValueError(
            f"The rows form a triangle, but they have from {counts[0]} to {counts[-1]} numbers. "
            "The shortest must have one. If a row is lost, put it back. If a column holds names "
            "or labels, head it 'name' or 'label'."
        )
    # An upper triangle keeps its columns, with gaps before them, or starts each row at the left.
    is_padded = not is_lower and np.isnan(values[:, 0]).mean() >= 0.5
    end = median_high(np.flatnonzero(~np.isnan(row)).max(initial=0) + 1 for row in values)
    pieces = []
    for point, length in enumerate(from_tip + at_tip):
        start = max(end, len(values) - 1 + at_tip) - length if is_padded else 0
        pieces.append(values[point, start : start + length])
        for column in np.flatnonzero(~np.isfinite(pieces[-1])):
            raise _bad_cell(table, roles, point, start + column)
        if (found := np.count_nonzero(~np.isnan(values[point]))) != length or found > len(
            pieces[-1]
        ):
            raise ValueError(
                f"Row {point + 1} of the triangle (line {table.rows[point].line}) has {found} "
                f"numbers, but it should have {length}."
            )
    if at_tip:  # The slanted edge is the diagonal if it is mostly so: a slip on it is reported.
        edge = np.array([piece[-1 if is_lower else 0] for piece in pieces])
        is_diagonal = np.abs(edge - (request.diagonal or 0)) <= rounding(np.concatenate(pieces))
        if is_diagonal.mean() <= 0.5 and (request.kind != "similarities" or request.diagonal):
            pieces.insert(0 if is_lower else len(pieces), np.empty(0))
    return from_rows(pieces, is_lower, request)


def _bad_cell(table: Table, roles: Roles, point: int, column: int) -> ValueError:
    row, index = table.rows[point], [i for i in range(table.width) if i not in roles.side][column]
    error = bad_cell(
        f"The cell in row {point + 1}, column {column + 1} of the matrix (line {row.line}, "
        f"column {table.margin + index + 1} of the file)",
        row.cell(index),
    )
    hint = f" If that line is a header, say so with {HEADER_OPTION}."
    return error if point or table.header else ValueError(f"{error}{hint}")


def _extended(table: Table) -> Table:
    spare = [table.spare] if table.spare else []
    rows = spare + table.rows if table.step > 0 else table.rows + spare
    return replace(table, rows=rows, spare=None)


def _with_spare_row(table: Table, roles: Roles, matrix: Matrix, request: Request) -> Table:
    """Add the row without numbers that a triangle without a diagonal has. Else it is a title."""
    spare = table.spare
    if spare is None or not roles.side or max(roles.side) >= spare.width:
        return table
    if len(matrix) > len(table.rows):
        return _extended(table)
    if request.kind == "similarities" and np.ptp(matrix.diagonal()):
        lengths = [len(cell) for cell in table.column(min(roles.side))]
        hint = f" If line {spare.line} is a title and no point, start it with '# '."
        if min(lengths) - 3 <= len(spare.cell(min(roles.side))) <= max(lengths) + 3:
            raise no_diagonal(hint)
        doubt(f"Line {spare.line} was skipped. If it is a point, the diagonal is missing.{hint}")
    return table


def _completed(
    names: list[str] | None, headings: list[str], step: int, count: int
) -> tuple[list[str] | None, list[str]]:
    """Without a diagonal, one point has no row and another no column. Name each from the other."""
    if names is not None and len(names) < count:
        if not headings:
            raise ValueError(
                f"The triangle has no diagonal, so it holds {count} points, but only {len(names)} "
                f"have a name. Add a line with the {'first' if step > 0 else 'last'} point's name. "
                'If it holds similarities, use --kind similarities (kind="similarities").'
            )
        names = [headings[0], *names] if step > 0 else [*names, headings[-1]]
    if step and headings and len(headings) == count - 1:
        if names is None:
            return None, []
        headings = [*headings, names[-1]] if step > 0 else [names[0], *headings]
    if step and names and headings and not repeats(names) and not are_automatic(headings):
        if names[:-1] == headings[1:count] or names[1:] == headings[: count - 1]:
            raise no_diagonal()
    if headings and len(headings) != count:
        wrong = ValueError(f"The header names {len(headings)} points, but there are {count}.")
        raise no_diagonal() if step and len(headings) == count + 1 else wrong
    return names, headings


def _in_row_order(
    matrix: Matrix, names: list[str] | None, headings: list[str], step: int
) -> Matrix:
    """Put the columns in the order of the rows, if both have names."""
    if not names or not headings or names == headings or repeats(headings):
        return matrix
    if (order := positions(names, headings)) is not None:
        if step and order != sorted(order):
            raise ValueError("The columns of a triangle must be in the order of its rows.")
        return matrix.take(order, axis=1)
    if not are_automatic(headings) and not are_automatic(names):
        in_rows, in_header = (set(check_names(each, len(each))) for each in (names, headings))
        if in_rows & in_header:
            raise ValueError(
                "Rows and columns must name the same points, but only the rows have "
                f"{some(sorted(in_rows - in_header))}, and only the header has "
                f"{some(sorted(in_header - in_rows))}."
            )
        doubt(
            f"The header ({some(headings, 2)}) has none of the rows' names ({some(names, 2)}). "
            "The columns were taken to be in the order of the rows."
        )
    return matrix


def _doubt_text(table: Table, text: Text, roles: Roles) -> None:
    """Warn if a comment could be a point, or a delimiter a decimal comma."""
    for line, comment in text.comments.items() if 0 in roles.side else ():
        cells = text.split(f"#{comment}")
        numbers = [cell for index, cell in enumerate(cells) if index not in roles.side]
        if len(cells) == table.width and all(numbers) and not any(map(is_word, numbers)):
            doubt(
                f"Line {line} was skipped as a comment, but has the cells of a point. If it is "
                "one, take the space out of its name, or put the name in double quotes."
            )
    if text.delimiter == "," and table.width == 2 and not table.header and not text.declared:
        if (
            len(table.rows) > 2
            and are_codes(table.edges[0])
            and all(map(str.isdigit, table.edges[1]))
        ):
            doubt("Each line was split at its comma. If that is a decimal comma, use points.")
