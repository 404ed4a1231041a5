"""Rows and columns of arrays and DataFrames, by number and by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kvq_ref._util.numbering import find_columns, numbers_in
from kvq_ref._util.types import Indices

Names = tuple[str, ...]


def names_of(table: Any, axis: str) -> Names | None:
    """Return a DataFrame's "index" or "columns" as text, unless they only count from 0."""
    labels = list(getattr(table, axis)) if hasattr(table, "iloc") else []
    return None if labels == list(range(len(labels))) else tuple(map(str, labels))


def by_name(
    table: Any, wanted: Names | None, exemplars: Indices | None = None, n_points: int = 0
) -> Any:
    """Return the wanted features or `exemplars` of a DataFrame with names, and else the table."""
    columns = names_of(table, "columns")
    if columns is None or (wanted is None and numbers_in(columns) is None):
        return table
    return table.iloc[:, find_columns(columns, wanted, exemplars, n_points)]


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


def printable(value: Any) -> str:
    r"""Return a name or a label as text, with control codes spelt out.

    >>> print(printable("two\nlines"))
    two\nlines
    """
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(value))
