"""The rows of a table, and its columns."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from kvq_ref.data._checks.cells import is_spreadsheet_error, is_word, to_numbers
from kvq_ref.data._checks.columns import find_column
from kvq_ref.data._checks.decimals import JOINT
from kvq_ref.data._contents import Column
from kvq_ref.data._sources.text import HEAD


class Row:
    """A line of cells, kept as one string to save memory. `filled` counts those not blank."""

    def __init__(self, line: int, cells: Sequence[str]) -> None:
        self.line, self.text, self.width = line, JOINT.join(cells), len(cells)
        self.filled = self.width - cells.count("")

    @property
    def cells(self) -> list[str]:
        return self.text.split(JOINT)

    def cell(self, index: int) -> str:
        if index == self.width - 1:
            return self.text.rpartition(JOINT)[2]
        return self.text.split(JOINT, index + 1)[index] if index < self.width else ""

    @cached_property
    def values(self) -> np.ndarray:
        return to_numbers(self.cells)

    @cached_property
    def numbers(self) -> int:
        """The count of finite numbers, and of spreadsheet errors, which stand for numbers."""
        errors = sum(map(is_spreadsheet_error, self.cells)) if "#" in self.text else 0
        return int(np.isfinite(self.values).sum()) + errors

    @cached_property
    def words(self) -> int:
        """The count of cells that are neither numbers nor gaps."""
        others = Counter(np.array(self.cells, dtype=object)[np.isnan(self.values)])
        return sum(times for cell, times in others.items() if is_word(cell))


@dataclass(frozen=True)
class Table:
    """A row for each point, and what stands around them."""

    rows: list[Row]
    #: The number of blank columns that the file has to the left.
    margin: int = 0
    #: How many more numbers each row has than the one before: 1 or -1 in a triangle, else 0.
    step: int = 0
    #: A cell for each column, and the line that they come from. Empty if there is none.
    header: list[str] = field(default_factory=list)
    header_line: int = 0
    #: A row with no number, beyond a triangle's shortest row: a point, if there is no diagonal.
    tip: Row | None = None
    #: The columns that are no part of the matrix, by their index.
    side: dict[int, Column] = field(default_factory=dict)

    @cached_property
    def width(self) -> int:
        """The number of cells in most rows, or in the longest row of a triangle."""
        widths = Counter(row.width for row in self.rows)
        return max(widths) if self.step else max(widths, key=lambda width: (widths[width], width))

    @cached_property
    def has_fractions(self) -> bool:
        return any(np.any(row.values > np.floor(row.values)) for row in self.rows[:HEAD])

    @cached_property
    def edges(self) -> dict[int, list[str]]:
        """The columns in which names and labels usually stand: the first three and the last."""
        return {i: self.cells(i) for i in sorted({*range(min(3, self.width)), self.width - 1})}

    def cells(self, index: int) -> list[str]:
        return [row.cell(index) for row in self.rows]

    def column(self, index: int, role: str = "") -> Column:
        heading, lines = self.heading(index) or "", [row.line for row in self.rows]
        place = f"column {repr(self.header[index]) if heading else self.margin + index + 1}"
        return Column(heading, place, self.cells(index), role, lines)

    def in_matrix(self, cells: list[Any]) -> list[Any]:
        """Take the side columns out of a row's cells."""
        for index in sorted(self.side, reverse=True):
            del cells[index : index + 1]
        return cells

    def heading(self, index: int) -> str | None:
        return self.header[index].lower() if index < len(self.header) else None

    def find(self, asked: str | int) -> int:
        return find_column(asked, self.header, self.width, self.margin)

    def headed(self, words: Container[str]) -> list[int]:
        return [index for index in range(self.width) if self.heading(index) in words]

    def asked_for(self, roles: Mapping[str, str | int | None]) -> dict[int, str]:
        """Return the role of each column that the user named, by its index."""
        asked = [(self.find(column), role) for role, column in roles.items() if column is not None]
        if len(dict(asked)) < len(asked):
            raise ValueError("Labels, groups and split each need a column of their own.")
        return dict(asked)

    def check_widths(self) -> None:
        for row in self.rows:
            if row.width > self.width:
                raise ValueError(
                    f"Line {row.line} has {row.width} cells, but most lines have {self.width}. "
                    "If a name or label holds a space or the delimiter, put it in double quotes."
                )
