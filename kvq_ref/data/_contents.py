"""What the readers are asked for, how much they may read, and what they hand back."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from kvq_ref._util.types import Matrix
from kvq_ref.data._checks.names import are_automatic

#: The most points that a data set may have. Their matrix takes 800 MB.
MAX_POINTS = 10_000

#: With fewer rows than this, a column may count up or have no two equal cells by mere chance.
FEWEST_TO_DOUBT = 5

#: Headings of columns, variables and sheets, in lower case, that say what they hold.
LABEL_WORDS = frozenset({"label", "labels", "class", "classes", "target", "group", "category"})
NAME_WORDS = frozenset({"name", "names", "id", "ids", "index", "item", "row", "unnamed: 0"})
NAME_WORDS |= {"sample-id", "sampleid", "#sampleid"}  # QIIME's


class Request(NamedTuple):
    """The options of `load`. The kind "block", `columns` and `widths` are those of `load_block`."""

    kind: str
    #: The column to read as "labels", "groups" or "split". For labels, None means "find it".
    roles: Mapping[str, str | int | None]
    variable: str | None = None
    header: bool | None = None
    row_names: bool | None = None
    drop_columns: Sequence[str | int] = ()
    diagonal: float | None = None
    decimal: str | None = None
    encoding: str | None = None
    columns: frozenset[str] = frozenset()
    widths: Collection[int] = ()

    @property
    def is_square(self) -> bool:
        return self.kind not in ("vectors", "block")


@dataclass(eq=False)
class Column:
    """A cell for each point that is no part of the matrix: a table's column, or a variable."""

    heading: str  # in lower case
    place: str  # for messages, such as "column 'family'"
    cells: list[str]
    role: str = ""  # "names", or one of `Request.roles`, once that is known
    lines: Sequence[int] = ()  # the line of each cell, in a table


@dataclass
class Contents:
    """What a matrix file holds, not yet checked."""

    matrix: Matrix
    notes: list[str]  # the parts of the line that says how the file was read
    names: Sequence[str] = ()
    headings: Sequence[str] = ()
    skipped: dict[int, str] = field(default_factory=dict)  # the text of each line, by its number
    side: list[Column] = field(default_factory=list)
    is_ordered: bool = True  # False if the file does not show the order of its points

    @property
    def has_names(self) -> bool:
        return bool(self.names) and not are_automatic(self.names)


def check_size(*shape: int) -> None:
    """Refuse data of this shape or a larger one, if that is too many rows or entries."""
    if shape[0] > MAX_POINTS or prod(shape) > MAX_POINTS**2:
        raise ValueError(
            f"The size is {' x '.join(f'{side:,}' for side in shape)} or more, but the limit is "
            f"{MAX_POINTS:,} points and {MAX_POINTS**2:,} numbers. Use a sample of the points."
        )


def doubt(message: str) -> None:
    """Warn of something that was read in one way, and may have been meant in another."""
    warnings.warn(message, stacklevel=3)
