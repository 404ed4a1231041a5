"""The numbers of a table as a matrix, or an error that points at the cell that is wrong."""

from dataclasses import replace
from statistics import median_high

import numpy as np

from kvq_ref._types import Matrix, Vector
from kvq_ref.data._checks.cells import is_gap, is_infinite
from kvq_ref.data._checks.limits import check_size
from kvq_ref.data._checks.matrices import not_square
from kvq_ref.data._formats.triangles import from_triangle, mirror_if_triangle
from kvq_ref.data._tables.layout import Layout
from kvq_ref.data._tables.table import Row


class Grid:
    """The cells in a table's rows and in those `columns` that hold the matrix."""

    def __init__(self, layout: Layout, columns: list[int]) -> None:
        if not columns:
            raise ValueError("The file has no column of plain numbers, only names or labels.")
        self._layout = layout
        self._columns = np.array(columns)

    def matrix(self, kind: str) -> Matrix:
        """Return the matrix. A triangle without its diagonal may give one more row than it has."""
        check_size((len(self._layout.rows), len(self._columns)))
        return self._from_triangle(kind) if self._layout.step else self._from_rectangle(kind)

    def _from_rectangle(self, kind: str) -> Matrix:
        rows, width = self._layout.rows, self._layout.width
        matrix = np.empty((len(rows), len(self._columns)))
        for point, row in enumerate(rows):
            if row.width > width:
                raise self._too_long(row, width)
            matrix[point] = self._values(row, width)
        if kind != "vectors":
            mirror_if_triangle(matrix, kind)
        finite = np.isfinite(matrix)
        if not finite.all():
            raise self._bad_cell(*divmod(int(finite.argmin()), matrix.shape[1]))
        if kind != "vectors" and len(rows) != len(self._columns):
            raise not_square(*matrix.shape)
        return matrix

    def _from_triangle(self, kind: str) -> Matrix:
        width, is_lower = self._layout.width, self._layout.step > 0
        rows = [self._values(row, width) for row in self._layout.rows]
        counts = [int(np.isfinite(values).sum()) for values in rows]
        from_tip = range(len(rows))[:: self._layout.step]
        at_tip = median_high(count - far for count, far in zip(counts, from_tip, strict=True))
        if at_tip == 2 and (tip := self._layout.spare) and tip.width <= width:
            body = [tip, *self._layout.rows] if is_lower else [*self._layout.rows, tip]
            whole = replace(self._layout, rows=body, spare=None)  # Its one cell is bad: say which.
            return Grid(whole, self._columns.tolist()).matrix(kind)
        if at_tip not in (0, 1):
            raise ValueError(
                f"The rows form a triangle, but they have from {counts[0]} to {counts[-1]} "
                "numbers. The shortest must have one. If a row is lost, put it back. If a column "
                "holds names or labels, head it 'name' or 'label'."
            )
        # An upper triangle either keeps its columns, with gaps before them, or starts each row at
        # the left.
        is_padded = not is_lower and 2 * sum(np.isnan(values[0]) for values in rows) >= len(rows)
        longest = len(rows) - 1 + at_tip
        end = median_high(int(np.flatnonzero(~np.isnan(v)).max(initial=0)) + 1 for v in rows)
        pieces = []
        for point, (values, far) in enumerate(zip(rows, from_tip, strict=True)):
            start = max(end, longest) - far - at_tip if is_padded else 0
            pieces.append(self._piece(point, values, start, far + at_tip))
        return from_triangle(pieces, is_lower, kind)

    def _piece(self, point: int, values: Vector, start: int, length: int) -> Vector:
        """Return a row's part of the triangle, if the row has all of that and no more."""
        inside = np.zeros(len(values), dtype=bool)
        inside[start : start + length] = True
        lacking = np.flatnonzero(inside & ~np.isfinite(values))
        if lacking.size:
            raise self._bad_cell(point, int(lacking[0]))
        if inside.sum() < length or np.any(~inside & ~np.isnan(values)):
            raise ValueError(
                f"Row {point + 1} of the triangle (line {self._layout.rows[point].line}) has "
                f"{np.count_nonzero(~np.isnan(values))} numbers, but it should have {length}."
            )
        return values[inside]

    def _values(self, row: Row, width: int) -> Vector:
        padded = np.full(width, np.nan)
        padded[: row.width] = row.values
        return padded[self._columns]

    def _too_long(self, row: Row, width: int) -> ValueError:
        return ValueError(
            f"Line {row.line} has {row.width} cells, but most lines have {width}. Remove what is "
            "too much. If a name holds a space or the delimiter, put it in double quotes."
        )

    def _bad_cell(self, point: int, column: int) -> ValueError:
        table, row, index = self._layout.table, self._layout.rows[point], self._columns[column]
        cell = table.cells(row)[index] if index < row.width else ""
        if index >= row.width:
            fault = f"is missing: the line ends after {table.margin + row.width} cells"
        elif is_gap(cell):
            fault = f"is missing ({cell or 'blank'})"
        elif is_infinite(cell):
            fault = f"is infinite ({cell})"
        else:
            fault = f"is not a plain number: {cell[:40]!r}"
        return ValueError(
            f"The cell in row {point + 1}, column {column + 1} of the matrix (line {row.line}, "
            f"column {table.margin + index + 1} of the file) {fault}. "
            "Put a finite number there, or drop that point."
        )
