"""What the readers are asked for, how much they may read, and what they hand back."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

from kvq_ref._util.types import Matrix

#: The most points that a data set may have. Their matrix takes 800 MB.
MAX_POINTS = 10_000

#: In fewer rows, a column counts up or has no two equal cells too easily by chance.
FEWEST_TO_DOUBT = 5

#: Headers, variables and sheets, in lower case, that say what they hold.
LABEL_WORDS = frozenset({"label", "labels", "class", "classes", "target", "group", "category"})
NAME_WORDS = frozenset({"name", "names", "id", "ids", "index", "item", "row", "unnamed: 0"})


class Request(NamedTuple):
    """What the user said about a file. The kind "block" and the last two are `load_block`'s."""

    kind: str
    variable: str | None = None
    label_column: str | int | None = None
    header: bool | None = None
    row_names: bool | None = None
    drop_columns: Sequence[str | int] = ()
    diagonal: float | None = None
    decimal: str | None = None
    needs_labels: bool = False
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


def check_size(*shape: int) -> None:
    """Refuse data with too many rows or entries, by a shape that it is known to reach."""
    if shape[0] > MAX_POINTS or prod(shape) > MAX_POINTS**2:
        raise ValueError(
            f"The size is {' x '.join(f'{side:,}' for side in shape)} or more, but the limit is "
            f"{MAX_POINTS:,} points and {MAX_POINTS**2:,} numbers. Use a sample of the points."
        )


def doubt(message: str) -> None:
    """Warn of something that was read in one way, and may have been meant in another."""
    warnings.warn(message, stacklevel=3)
