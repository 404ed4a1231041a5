"""Rows and columns of arrays and DataFrames, by number and by name."""

from collections.abc import Mapping, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
from sklearn.utils.validation import check_array

from kvq_ref._util.numbering import number_order, numbers_in
from kvq_ref._util.types import Indices, Matrix
from kvq_ref._util.validation import check_finite

Names = tuple[str, ...]


def names_of(table: Any, axis: str) -> Names | None:
    """Return a DataFrame's "index" or "columns" as text, unless they only count from 0."""
    labels = list(getattr(table, axis)) if hasattr(table, "iloc") else []
    return None if labels == list(range(len(labels))) else tuple(map(str, labels))


def locate(wanted: Names, columns: Sequence[str]) -> list[int]:
    """Return each wanted name's column. If both lists only number the columns, match by rank.

    >>> locate(("b", "c"), ["c", "a", "b"]), locate(("X1", "X2"), ["1", "0"])
    ([2, 0], [1, 0])
    """
    # An accent has two spellings in Unicode, and systems differ in which one they save.
    wanted, columns = (tuple(normalize("NFC", name) for name in each) for each in (wanted, columns))
    if columns == wanted:
        return list(range(len(wanted)))
    ours, theirs = number_order(wanted), number_order(columns)
    if ours and theirs and len(ours) == len(theirs):
        return [theirs[place] for place in np.argsort(ours)]
    if missing := [name for name in wanted if name not in columns]:
        raise ValueError(
            f"No column is named {', '.join(map(repr, missing))}. Add the missing columns, or "
            "spell their names as the model does."
        )
    if doubled := [name for name in wanted if columns.count(name) + wanted.count(name) > 2]:
        raise ValueError(f"The name {doubled[0]!r} is used twice. Give each column its own.")
    return [columns.index(name) for name in wanted]


def by_name(table: Any, wanted: Names | None, exemplars: Indices | None = None) -> Any:
    """Return the wanted columns of a DataFrame with names, and any other table as it is.

    If the model has no names, numbered columns are put in the order of their numbers. These may
    count the columns, or be the indices of the `exemplars`, from 0 or from 1.
    """
    if (columns := names_of(table, "columns")) is None:
        return table
    if wanted is not None:
        return table.iloc[:, locate(wanted, columns)]
    order, counts = number_order(columns), numbers_in(columns)
    if (
        counts
        and exemplars is not None
        and sorted(counts) in (list(exemplars), list(exemplars + 1))
    ):
        order = np.argsort(counts).tolist()
    return table if order is None else table.iloc[:, order]


def take(table: Any, rows: Any = slice(None), columns: Any = slice(None)) -> Any:
    """Return some rows and columns of an array or a DataFrame."""
    return table.iloc[rows, columns] if hasattr(table, "iloc") else table[rows][:, columns]


def as_block(row: Any) -> Any:
    """Return one row as a table, with the names that it has."""
    if isinstance(row, Mapping):
        raise ValueError("A row is an array or a pandas Series. For a dict, pass pd.Series(row).")
    if hasattr(row, "to_frame"):
        return row.to_frame().T.infer_objects()
    return row if hasattr(row, "iloc") else np.atleast_2d(row)


def numbers(name: str, table: Any) -> Matrix:
    """Return a table as a finite float64 matrix."""
    return check_finite(name, check_array(table, dtype=np.float64, ensure_all_finite=False))


def printable(value: Any) -> str:
    r"""Return a name or a label as text, with control codes spelt out.

    >>> print(printable("two\nlines"))
    two\nlines
    """
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(value))
