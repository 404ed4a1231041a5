"""Find rows and columns by name, also where a program has respelt or only numbered them."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any
from unicodedata import normalize

import numpy as np

from kvq_ref._util.arrays import Indices

#: How pandas, R, MATLAB, Excel and others number what has no name: 0, V1, Column 1, [1,] or "1:".
_AUTOMATIC = re.compile(r"(V|X|Var ?|Row ?|Column ?|\[,? ?|\()?(0|[1-9][0-9]*)([:)]|,?\])?")

Names = tuple[str, ...]


def numbers_in(names: Sequence[str]) -> list[int] | None:
    """Return the names' numbers, if the names differ in nothing but one whole number.

    >>> numbers_in(["V7", "V2"]), numbers_in(["7", "2"]), numbers_in(["V7", "X2"])
    ([7, 2], [7, 2], None)
    """
    found = [match for name in names if (match := re.fullmatch(r"(\D*)([0-9]{1,9})(\D*)", name))]
    if len(found) < len(names) or len({(match[1].strip(), match[3]) for match in found}) != 1:
        return None
    return [int(match[2]) for match in found]


def number_order(names: Sequence[str]) -> list[int] | None:
    """Return the order that sorts the names, if they count from 0 or 1 and leave no number out.

    >>> number_order(["X2", "X3", "X1"]), number_order(["X2", "X4", "X1"])
    ([2, 0, 1], None)
    """
    numbers = numbers_in(names)
    if numbers is None or min(numbers) > 1 or len(set(numbers)) < len(numbers):
        return None
    is_complete = max(numbers) - min(numbers) + 1 == len(numbers)
    return sorted(range(len(numbers)), key=numbers.__getitem__) if is_complete else None


def by_number(names: Sequence[str]) -> list[int]:
    """Return the order of the names' numbers if they count, and else the order that they have."""
    return number_order(names) or list(range(len(names)))


def are_automatic(names: Sequence[str], *, in_order: bool = True) -> bool:
    """Say whether the names are a program's numbering, and so tell nothing but a position.

    >>> are_automatic(["V1", "V2"]), are_automatic(["day1", "day2"]), are_automatic(["1", "0"])
    (True, False, False)
    """
    order = number_order(names) if all(map(_AUTOMATIC.fullmatch, names)) else None
    return order is not None and (not in_order or order == sorted(order))


def positions(wanted: Sequence[str], among: Sequence[str]) -> list[int] | None:
    """Return where each wanted name stands in `among`, or None unless each is there once.

    >>> positions(["a-b", "17"], ["X17", "c", "a.b"]), positions(["a"], ["a", "a"])
    ([2, 0], None)
    """
    # An accent has two spellings in Unicode, and systems differ in which one they save.
    spellings: list[Callable[[str], str]] = [partial(normalize, "NFC")]
    spellings += [lambda name: name.strip("'"), _as_r_writes]
    if len(wanted) == len(among):  # In a longer list, "Ab" and "ab" may be two points.
        spellings.append(str.casefold)
    for spell in spellings:
        spelt = [spell(name) for name in among]
        times, place = Counter(spelt), {name: index for index, name in enumerate(spelt)}
        found = [place[name] for name in map(spell, wanted) if times[name] == 1]
        if len(set(found)) == len(wanted):
            return found
    return None


def locate(wanted: Sequence[str], columns: Sequence[str]) -> list[int]:
    """Return each wanted name's column, or raise a ValueError.

    A program's own numbering gives only an order. It matches any list of the same length, unless
    the two share a name: ``0, 1`` never stands for ``1, 2``.

    >>> locate(("b", "c"), ["c", "a", "b"]), locate(("X1", "X2"), ["1", "0"])
    ([2, 0], [1, 0])
    """
    if list(wanted) == list(columns):
        return list(range(len(wanted)))
    if found := positions(wanted, columns):
        return found
    ours, theirs = (are_automatic(each, in_order=False) for each in (wanted, columns))
    if (ours or theirs) and len(wanted) == len(columns) and {*wanted}.isdisjoint(columns):
        places = number_order(wanted) if ours else None
        pairs = zip(places or range(len(wanted)), by_number(columns), strict=True)
        return [column for _, column in sorted(pairs)]
    present = {_as_r_writes(normalize("NFC", name)) for name in columns}
    if missing := [name for name in wanted if _as_r_writes(normalize("NFC", name)) not in present]:
        raise ValueError(
            f"No column is named {some(missing, 10)}. Add the missing columns, or spell their "
            "names as the model does."
        )
    doubled = max(wanted, key=Counter([*wanted, *columns]).__getitem__)
    raise ValueError(f"The name {doubled!r} is used twice. Give each column its own.")


def find_columns(
    columns: Sequence[str],
    wanted: Sequence[str] | None,
    exemplars: Indices | None = None,
    n_points: int = 0,
) -> list[int]:
    """Return the place of each wanted feature, or of each of the `exemplars` of `n_points`.

    An exemplar without a name is called by its row in the training data, counted from 1.

    >>> find_columns(("V9", "V3", "V4"), None, exemplars=np.array([2, 8]), n_points=60)
    [1, 0]
    """
    if exemplars is None:
        return by_number(columns) if wanted is None else locate(wanted, columns)
    rows = tuple(str(index + 1) for index in exemplars)
    named = positions(wanted or rows, columns)
    only_count = are_automatic(columns, in_order=False)
    if len(columns) == n_points and (only_count or wanted is None):
        placed = np.take(by_number(columns), exemplars).tolist()
        if wanted and named not in (None, placed) and are_automatic(columns):
            raise ValueError(
                "The headings could name the training points, or only count the columns, and the "
                "two readings differ. If they are names, keep only the exemplars' columns. If they "
                "only count, remove them."
            )
        return (wanted and named) or placed
    if only_count and len(columns) == len(exemplars):
        return named or by_number(columns)
    if wanted in (None, rows) and (numbers := numbers_in(columns)):
        if wanted is None and sorted(numbers) == exemplars.tolist():  # Python's indices
            return np.argsort(numbers).tolist()
        if 0 in numbers:
            raise ValueError(
                "The headings count from 0, but the model counts its training points from 1. "
                "Number them from 1."
            )
        columns = tuple(map(str, numbers))  # R calls column 17 X17 or V17.
    return locate(wanted or rows, columns)


def some(names: Sequence[str | int], most: int = 5) -> str:
    """Return the first few names, for a message."""
    shown = ", ".join(f"{name!r:.42}" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def _as_r_writes(name: str) -> str:
    """Return the column name that R makes of a name: X1abc.2 of 1abc-2."""
    prefix = "" if re.match(r"[^\W\d_]|\.(?![0-9])", name) else "X"
    return "NA." if name == "NA" else prefix + re.sub(r"[^\w.]", ".", name)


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
