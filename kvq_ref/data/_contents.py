"""What every reader is asked for, and the columns and the matrix that it hands back."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kvq_ref._util import check
from kvq_ref._util.arrays import Matrix
from kvq_ref._util.names import some
from kvq_ref.data._cells import as_text

#: Headings of columns, variables and sheets, in lower case, that say what they hold.
SURE_LABEL_WORDS = frozenset({"label", "labels", "class", "classes"})
LABEL_WORDS = SURE_LABEL_WORDS | {"target", "group", "category"}
CLASS_WORDS = {"target", "diagnosis", "outcome", "species", "variety", "cultivar", "response"}
_NAME_WORDS = re.compile(
    r"(?i:names?|(.+[ ._-]|#?sample)?ids?|index|item|row|sample|unnamed: 0)"
    r"|(?i:(patient|subject|sample|case|serial|record)[ ._-]?(no|nr|number)\.?)"
    r"|.*[a-z]I[Dd]"  # SubjectID, but not lipid
)


def heads_names(heading: str) -> bool:
    """Say whether a heading, such as "name" or "sample_id", announces the points' names."""
    return bool(_NAME_WORDS.fullmatch(heading))


@dataclass(eq=False)
class Column:
    """A column of a table or an array, or a variable with an entry for each point."""

    heading: str
    number: int = 0  # counted from 1; a variable has none
    cells: list[str] = field(default_factory=list)  # empty for a column of the matrix
    lines: Sequence[int] = ()  # the line of each cell, in a table
    role: str = ""  # "names", "labels", "groups", "split", "dropped" or "kept", once known
    prefix: str = ""  # "labels:" in a label file, to tell its column numbers from the matrix's
    source: str = ""  # the label file or sheet that it comes from, if any
    holds_labels: bool = False  # whether its heading or the format leaves no doubt of that

    def __post_init__(self) -> None:
        self.holds_labels |= self.heading.lower() in SURE_LABEL_WORDS

    @property
    def place(self) -> str:
        """How a message calls the column."""
        name = repr(self.heading) if self.heading else str(self.number)
        return f"column {name}" if self.number else name

    @property
    def key(self) -> str:
        """How a flag calls the column."""
        is_usable = not self.number or re.match(r"[^\W\d]", self.heading)
        return self.heading if is_usable else f"{self.prefix}{self.number}"


@dataclass
class Request:
    """The options of `load`. The kind "block", `columns` and `widths` are those of `load_block`."""

    kind: str
    #: The column that the user named as the "labels", the "groups" or the "split".
    roles: Mapping[str, str | int | None] = field(default_factory=dict)
    variable: str | None = None
    header: bool | None = None
    row_names: bool | None = None
    drop_columns: Any = ()
    keep_columns: Any = ()
    diagonal: float | None = None
    decimal: str | None = None
    encoding: str | None = None
    columns: Collection[str] = ()
    widths: Collection[int] = ()

    def __post_init__(self) -> None:
        self.roles = {role: column for role, column in self.roles.items() if column is not None}
        check.choice("decimal", self.decimal, (None, ".", ","))
        if self.kind == "vectors" and self.diagonal is not None:
            raise ValueError("Vectors have no diagonal. Leave out --diagonal (diagonal=).")

    @property
    def is_square(self) -> bool:
        return self.kind not in ("vectors", "block")

    @property
    def marks(self) -> list[tuple[str, str]]:
        """Each column that the user dropped or kept, with that role."""
        lists = {"dropped": self.drop_columns, "kept": self.keep_columns}
        return [(str(each), role) for role, asked in lists.items() for each in np.ravel(asked)]

    def assign(self, columns: list[Column]) -> None:
        """Give the columns the roles that the user named. Two files share dropped and kept ones."""
        for asked, role in self.marks:
            for column in matching(asked, columns):
                column.role = role
        for role, name in self.roles.items():
            found = matching(str(name), columns) or matching(f"labels:{name}", columns)
            if len(found) != 1:
                raise no_column(str(name), columns, len(found))
            if found[0].role in self.roles:
                raise ValueError("Labels, groups and split each need a column of their own.")
            found[0].role = role

    def check_met(self, contents: "Contents", columns: list[Column]) -> None:
        """Refuse a column that the user named, and that neither file has."""
        unmet = [str(name) for role, name in self.roles.items() if not contents.has(role)]
        for asked in unmet + [asked for asked, _ in self.marks if not matching(asked, columns)]:
            raise no_column(asked, columns)


def matching(asked: str, columns: list[Column]) -> list[Column]:
    """Return the columns with this number, or else this heading, or else that in another case."""
    return (
        [c for c in columns if c.number and f"{c.prefix}{c.number}" == asked]
        or [c for c in columns if c.heading == asked and not (c.prefix and asked.isdecimal())]
        or [c for c in columns if c.heading.lower() == asked.lower() and not asked.isdecimal()]
    )


def no_column(asked: str, columns: list[Column], count: int = 0) -> ValueError:
    """Return the error for a column that the user named, if `count` columns have that name."""
    keys = some([column.key for column in columns], 8)
    there = f"The columns are {keys}." if columns else "This format has no columns to name."
    return ValueError(f"{count or 'No'} columns are called {asked!r}. {there}")


@dataclass
class Contents:
    """What a matrix file holds, not yet checked."""

    matrix: Matrix
    notes: list[str]  # the parts of the line that says how the file was read
    names: Sequence[str] = ()
    features: list[Column] = field(default_factory=list)  # the columns of the matrix
    side: list[Column] = field(default_factory=list)  # all other columns
    skipped: dict[int, tuple[str, str]] = field(default_factory=dict)  # each line's role and text
    is_ordered: bool = True  # False if the file does not show the order of its points

    @property
    def headings(self) -> tuple[str, ...] | None:
        headings = tuple(column.heading for column in self.features)
        return headings if any(headings) else None

    def has(self, role: str) -> bool:
        return any(column.role == role for column in self.side)


def array_contents(
    matrix: Matrix, headings: Sequence[str], side: list[Column], request: Request, note: str
) -> Contents:
    """Take the columns that the user gave another role out of an array of numbers."""
    columns = [Column(text, i) for i, text in enumerate(headings or [""] * len(matrix.T), start=1)]
    request.assign([*columns, *side])
    taken = [c for c in columns if c.role not in ("", "kept") or (c.holds_labels and not c.role)]
    for column in taken:
        column.cells = [as_text(value) for value in matrix[:, column.number - 1].tolist()]
    if taken:
        matrix = np.delete(matrix, [column.number - 1 for column in taken], axis=1)
    return Contents(matrix, [note], (), [c for c in columns if not c.cells], taken + side)
