"""Read a matrix from delimited text, with the names and labels that stand beside it."""

import warnings
from pathlib import Path

from kvq_ref._types import Matrix
from kvq_ref.data._checks.labels import refuse_names
from kvq_ref.data._checks.limits import MAX_POINTS
from kvq_ref.data._checks.names import are_automatic, check_names, positions, some
from kvq_ref.data._contents import Contents, Request
from kvq_ref.data._formats.triangles import no_diagonal
from kvq_ref.data._tables.columns import check_label_cell, repeats
from kvq_ref.data._tables.grid import Grid
from kvq_ref.data._tables.layout import Layout, find_layout
from kvq_ref.data._tables.roles import Roles, find_roles
from kvq_ref.data._tables.table import Row, Table, check_decimal_marks


def text_contents(path: Path, request: Request) -> Contents:
    """Split the file into cells, find what its rows and columns hold, and put them together."""
    is_square = request.kind != "vectors"
    table = Table(path, max_width=MAX_POINTS if is_square else MAX_POINTS**2)
    layout = find_layout(table, is_square)
    check_decimal_marks(layout.rows, table.delimiter)
    roles = find_roles(layout, request)
    columns = [index for index in range(layout.width) if index not in roles.side]
    matrix = Grid(layout, columns).matrix(request.kind)

    rows = _with_spare_row(layout, roles, len(matrix), request.kind)
    names = None if roles.names is None else table.column(rows, roles.names)
    if is_square:
        headings = [cell for index, cell in enumerate(layout.header) if index not in roles.side]
        names, headings = _completed(names, headings, layout, len(matrix))
        matrix = _in_row_order(matrix, names, headings, is_triangle=bool(layout.step))
        names = _better_names(names, headings)
    if roles.labels is None or not request.needs_labels:
        return Contents(matrix, None, names)
    return Contents(matrix, _labels(layout, rows, roles.labels), names)


def _with_spare_row(layout: Layout, roles: Roles, count: int, kind: str) -> list[Row]:
    """Return the rows, with the one that has no numbers in a triangle without a diagonal."""
    spare = layout.spare
    if spare is None or not roles.side or not all(index < spare.width for index in roles.side):
        return layout.rows
    if count > len(layout.rows):
        return [spare, *layout.rows] if layout.step > 0 else [*layout.rows, spare]
    if kind == "similarities" and roles.labels is not None:
        (label,) = layout.table.column([spare], roles.labels)
        if label in layout.column(roles.labels):
            raise no_diagonal()
    return layout.rows


def _completed(
    names: list[str] | None, headings: list[str], layout: Layout, count: int
) -> tuple[list[str] | None, list[str]]:
    """Without a diagonal, one point has no row and another no column. Name each from the other."""
    is_lower = layout.step > 0
    if names is not None and len(names) < count:
        if not headings:
            raise ValueError(
                f"The triangle has no diagonal, so it holds {count} points, but only {len(names)} "
                f"have a name. Add a line with the {'first' if is_lower else 'last'} point's name. "
                'If it holds similarities, use --kind similarities (kind="similarities").'
            )
        names = [headings[0], *names] if is_lower else [*names, headings[-1]]
    if headings and len(headings) == count - 1 and layout.step:
        if names is None:
            return None, []
        headings = [*headings, names[-1]] if is_lower else [names[0], *headings]
    if layout.step and names and headings:
        shifted = names[:-1] == headings[1:count] or names[1:] == headings[: count - 1]
        if shifted and not repeats(names) and not are_automatic(headings):
            raise no_diagonal()
    if headings and len(headings) != count:
        if len(headings) == count + 1 and layout.step:
            raise no_diagonal()
        raise ValueError(f"The header names {len(headings)} points, but there are {count}.")
    return names, headings


def _in_row_order(
    matrix: Matrix, names: list[str] | None, headings: list[str], is_triangle: bool
) -> Matrix:
    """Put the columns in the order of the rows, if both have names."""
    if not names or not headings or names == headings or repeats(headings):
        return matrix
    order = positions(names, headings)
    if order is None:
        _check_unrelated(names, headings)
    if order is None or order == sorted(order):
        return matrix
    if is_triangle:
        raise ValueError("The columns of a triangle must be in the order of its rows. Sort them.")
    return matrix.take(order, axis=1)


def _check_unrelated(names: list[str], headings: list[str]) -> None:
    """Accept rows and columns whose names differ only if no match can have been meant."""
    if are_automatic(headings) or are_automatic(names):
        return
    check_names(names, len(names))
    check_names(headings, len(headings))
    only_rows = sorted(set(names) - set(headings))
    if len(only_rows) < len(names):
        raise ValueError(
            f"Rows and columns must name the same points, but only the rows have {some(only_rows)}"
            f", and only the header has {some(sorted(set(headings) - set(names)))}."
        )
    warnings.warn(
        f"The header ({some(headings, 2)}) has none of the rows' names ({some(names, 2)}). "
        "The columns were taken to be in the order of the rows.",
        stacklevel=2,
    )


def _better_names(names: list[str] | None, headings: list[str]) -> list[str] | None:
    if headings and not repeats(headings) and not are_automatic(headings):
        renumbered = names is not None and positions(names, headings) is not None
        if names is None or (are_automatic(names) and not renumbered):
            return headings
    return names


def _labels(layout: Layout, rows: list[Row], column: int) -> list[str]:
    cells, in_file = layout.table.column(rows, column), layout.table.margin + column
    refuse_names(cells)
    if not layout.header and cells.count(cells[0]) == 1 and len(cells) > 3:
        warnings.warn(
            f"Line {rows[0].line} was read as a point, the only one of class {cells[0]!r}. "
            "If it is a header, change that cell to 'label'.",
            stacklevel=2,
        )
    return [check_label_cell(c, row.line, in_file) for c, row in zip(cells, rows, strict=True)]
