"""The rows of a table, and its columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from kvq_ref.data._checks.cells import MISSING, is_word, to_numbers
from kvq_ref.data._checks.columns import find_column
from kvq_ref.data._checks.decimals import JOINT
from kvq_ref.data._checks.labels import check_labels, refuse_names
from kvq_ref.data._checks.names import are_automatic
from kvq_ref.data._contents import NAME_WORDS, doubt
from kvq_ref.data._sources.text import HEAD


class Row:
    """A line of cells. They are parsed only when they are needed."""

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

    @property
    def numbers(self) -> int:
        return int(np.isfinite(self.values).sum())

    @cached_property
    def words(self) -> int:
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
    #: A row with no number, next to the tip of a triangle: a point, if there is no diagonal.
    spare: Row | None = None
    #: The columns that are not part of the matrix, and what two of them hold.
    side: frozenset[int] = frozenset()
    name_column: int | None = None
    label_column: int | None = None

    @cached_property
    def width(self) -> int:
        widths = Counter(row.width for row in self.rows)
        return max(widths) if self.step else max(widths, key=lambda width: (widths[width], width))

    @cached_property
    def has_fractions(self) -> bool:
        return any(np.any(row.values > np.floor(row.values)) for row in self.rows[:HEAD])

    @cached_property
    def edges(self) -> dict[int, list[str]]:
        """The columns in which names and labels usually stand: the first three and the last."""
        return {i: self.column(i) for i in sorted({*range(min(3, self.width)), self.width - 1})}

    def column(self, index: int) -> list[str]:
        return [row.cell(index) for row in self.rows]

    def inner(self, cells: list[Any]) -> list[Any]:
        """Take the side columns out of a row's cells."""
        for index in sorted(self.side, reverse=True):
            del cells[index : index + 1]
        return cells

    def heading(self, index: int) -> str | None:
        return self.header[index].lower() if index < len(self.header) else None

    def find(self, asked: str | int) -> int:
        return find_column(asked, self.header, self.width, self.margin)

    def called(self, index: int) -> str:
        """Return a column's heading or number, for a message."""
        return repr(self.header[index]) if self.heading(index) else str(self.margin + index + 1)

    def best_names(self, columns: dict[int, list[str]]) -> list[int]:
        """Sort columns: real names before row numbers in any order, then a heading that says so."""
        numbering = {i: are_automatic(sorted(sorted(columns[i]), key=len)) for i in columns}
        return sorted(columns, key=lambda i: (numbering[i], self.heading(i) not in NAME_WORDS, i))

    def only_label_column(self, candidates: Sequence[int]) -> int:
        if len(candidates) > 1:
            raise ValueError(
                f"The labels could be in column {' or '.join(map(self.called, candidates[:8]))}. "
                "Choose one with --label-column (label_column=)."
            )
        return candidates[0]

    def labels(self, index: int) -> list[str]:
        """Return a column as labels, unless one is missing or they look like names."""
        cells = self.column(index)
        for row, cell in zip(self.rows, cells, strict=True):
            if cell.lower() in MISSING:
                raise ValueError(
                    f"The label in line {row.line}, column {self.margin + index + 1} is missing "
                    f"({cell or 'blank'}). Fill it in, rename that class, or drop that point."
                )
        refuse_names(labels := check_labels(cells).tolist())
        if not self.header and len(cells) > 3 and labels.count(labels[0]) == 1:
            doubt(
                f"The label in line {self.rows[0].line} is the only one of class {cells[0]!r}. "
                "If that line is a header, change the cell to 'label'."
            )
        return cells

    def check_widths(self) -> None:
        for row in self.rows:
            if row.width > self.width:
                raise ValueError(
                    f"Line {row.line} has {row.width} cells, but most lines have {self.width}. "
                    "If a name or label holds a space or the delimiter, put it in double quotes."
                )
