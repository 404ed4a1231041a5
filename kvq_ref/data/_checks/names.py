"""The names of points, and how two lists of them are matched."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from kvq_ref.data._checks.cells import is_counting, is_zero_padded

#: What R, MATLAB and Excel put before the number of a column that has no name.
_AUTOMATIC_PREFIX = re.compile(r"^(V|X|Var|Row|Column ?)(?=[0-9]+$)")


def as_text(value: Any) -> str:
    """Return a name or label as text, the same however its file stored it."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    elif isinstance(value, Integral | np.bool_):
        value = int(value)
    elif isinstance(value, Real) and float(value).is_integer():
        value = int(float(value))
    # Spellings that look the same are the same: a Mac's accents, or a no-break space.
    return unicodedata.normalize("NFC", str(value)).replace("\xa0", " ").strip()


def check_names(values: Iterable[Any], count: int, of: str = "point") -> tuple[str, ...]:
    """Return `count` different names."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"names must be a list with a name for each {of}, not {values!r}.")
    names = tuple(map(as_text, values))
    if len(names) != count:
        raise ValueError(f"There are {len(names)} names for {count} {of}s.")
    if "" in names:
        raise ValueError(
            f"{of.title()} {names.index('') + 1} (counted from 1) has no name. Give it one."
        )
    repeated = [name for name, times in Counter(names).items() if times > 1]
    if repeated:
        raise ValueError(
            f"Each {of} needs a name of its own, but these occur more than once: "
            f"{some(repeated)}. Rename the duplicates, or drop them."
        )
    return names


def are_automatic(names: Sequence[str]) -> bool:
    """Say whether the names only number the points, as 0, 1, 2 or V1, V2, V3 do."""
    numbers = [_AUTOMATIC_PREFIX.sub("", name) for name in names]
    return is_counting(numbers) and not any(map(is_zero_padded, names))


def positions(wanted: Sequence[str], among: Sequence[str]) -> list[int] | None:
    """Return where each wanted name stands in `among`, or None if one is not there."""
    # In a longer list, a name that is only nearly the same may well be another point's.
    for spell in (str, _as_r_writes, str.casefold if len(wanted) == len(among) else str):
        place = {spell(name): position for position, name in enumerate(among)}
        found = [place.get(spell(name), -1) for name in wanted]
        if -1 not in found and len(place) == len(among) and len(set(found)) == len(found):
            return found
    return None


def _as_r_writes(name: str) -> str:
    """Return the column name that R makes of a name: X1abc.2 of 1abc-2."""
    if name == "NA":
        return "NA."
    prefix = "" if re.match(r"[^\W\d_]|\.(?![0-9])", name) else "X"
    return prefix + re.sub(r"[^\w.]", ".", name)


def some(names: Sequence[str], most: int = 5) -> str:
    """Return the first few names, for a message."""
    shown = ", ".join(repr(name[:40]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def find_column(asked: str | int, header: Sequence[str], width: int, margin: int = 0) -> int:
    """Return the index of a column given by its number, from 1, or by its header."""
    if (asked := str(asked)).isdecimal():
        if not margin < int(asked) <= margin + width:
            raise ValueError(f"There is no column {asked}; they count from 1 to {margin + width}.")
        return int(asked) - 1 - margin
    if header.count(asked) != 1:
        found = f"The header has {some(header, 8)}." if header else "The file has no header."
        raise ValueError(
            f"{header.count(asked) or 'No'} columns are headed {asked!r}. {found} "
            "You can also give a column's number, from 1."
        )
    return header.index(asked)
