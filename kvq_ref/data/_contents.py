"""What the readers are asked for, and what they hand back."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kvq_ref._types import Matrix

#: Headers, variables and sheets, in lower case, that say what they hold.
LABEL_WORDS = frozenset({"label", "labels", "class", "classes", "target", "group", "category"})
NAME_WORDS = frozenset({"name", "names", "id", "ids", "index", "item", "row", "unnamed: 0"})

LABEL_COLUMN_OPTION = "--label-column (label_column=)"
HEADER_OPTION = "--header or --no-header (header=)"


class Request(NamedTuple):
    """What the user said about a file. See `load`, and `load_block` for the last two."""

    kind: str
    needs_labels: bool = False
    variable: str | None = None
    label_column: str | int | None = None
    header: bool | None = None
    row_names: bool | None = None
    drop_columns: Sequence[str | int] = ()
    diagonal: float | None = None
    decimal: str | None = None
    columns: frozenset[str] = frozenset()
    widths: Collection[int] = ()

    @property
    def is_square(self) -> bool:
        return self.kind not in ("vectors", "block")


@dataclass
class Contents:
    """What a matrix file holds, not yet checked. The account says where each part was found."""

    matrix: Matrix
    account: list[str]
    names: Sequence[str] | None = None
    labels: Sequence[Any] | None = None
    columns: Sequence[str] | None = None
    skipped: list[int] = field(default_factory=list)
    is_ordered: bool = True


class Labelling(NamedTuple):
    """The labels of a label file, their place in it, and whatever could name them, best first."""

    labels: Sequence[Any]
    place: str
    keys: dict[str, list[str]]


def doubt(message: str) -> None:
    """Warn of something that was read in one way, and may have been meant in another."""
    warnings.warn(message, stacklevel=3)
