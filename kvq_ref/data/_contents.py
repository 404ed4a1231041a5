"""What the readers are asked for, and what they hand back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from kvq_ref._types import Matrix

#: Headers and variables, in lower case, that say what they hold.
LABEL_WORDS = frozenset({"label", "labels", "class", "classes", "target", "group", "category"})
NAME_WORDS = frozenset({"name", "names", "id", "ids", "index", "item", "row", "unnamed: 0"})

LABEL_COLUMN_OPTION = "--label-column (label_column=)"


class Request(NamedTuple):
    """What the user said about a matrix file."""

    kind: str
    variable: str | None
    label_column: str | None
    needs_labels: bool


class Contents(NamedTuple):
    """What a matrix file holds, not yet checked."""

    matrix: Matrix
    labels: Sequence[Any] | None = None
    names: Sequence[str] | None = None


class Labelling(NamedTuple):
    """What a label file holds, not yet checked."""

    labels: Sequence[Any]
    names: Sequence[str] | None = None
