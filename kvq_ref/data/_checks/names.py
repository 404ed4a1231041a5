"""The names of points, and how two lists of them are matched."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from kvq_ref.data._checks.cells import to_number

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


def check_names(values: Iterable[Any], count: int) -> tuple[str, ...]:
    """Return `count` different names."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"names must be a list with a name for each point, not {values!r}.")
    names = tuple(map(as_text, values))
    if len(names) != count:
        raise ValueError(f"There are {len(names)} names for {count} points.")
    if "" in names:
        raise ValueError(f"Point {names.index('') + 1} (counted from 1) has no name. Give it one.")
    repeated = [name for name, times in Counter(names).items() if times > 1]
    if repeated:
        raise ValueError(
            f"Each point needs a name of its own, but these occur more than once: "
            f"{some(repeated)}. Rename the duplicates, or drop them."
        )
    return names


def is_counting(cells: Sequence[str]) -> bool:
    """Say whether the cells count up from 0 or from 1."""
    start = to_number(cells[0]) if cells else None
    return start in (0, 1) and all(
        to_number(cell) == number for number, cell in enumerate(cells, int(start or 0))
    )


def are_automatic(names: Sequence[str]) -> bool:
    """Say whether the names only number the points, as 0, 1, 2 or V1, V2, V3 do."""
    padded = any(name.startswith("0") and name.isdigit() and name != "0" for name in names)
    return not padded and is_counting([_AUTOMATIC_PREFIX.sub("", name) for name in names])


def positions(wanted: Sequence[str], among: Sequence[str]) -> list[int] | None:
    """Return where each wanted name stands in `among`, or None if one is not there."""
    # In a longer list, a name that is only nearly the same may well be another point's.
    spellings = (
        (str, _as_r_writes, str.casefold) if len(wanted) == len(among) else (str, _as_r_writes)
    )
    for spell in spellings:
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
