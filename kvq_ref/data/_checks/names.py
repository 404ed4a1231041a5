"""The names of points, and how two lists of them are matched."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from kvq_ref.data._checks.cells import is_zero_padded
from kvq_ref.data._checks.columns import is_counting, some

#: How R, MATLAB, Excel and others number what has no name: V1, Column 1, [1,] or "1:".
_NUMBERED = re.compile(r"(?:V|X|Var|Row|Column ?|\[,? ?|\()?([0-9]+)(?:[:)]|,?\])?")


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


def check_names(values: Iterable[Any]) -> tuple[str, ...]:
    """Return the names as text, unless one is blank or occurs twice."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"names must be a list with a name for each point, not {values!r}.")
    names = tuple(map(as_text, values))
    if "" in names:
        raise ValueError(f"Point {names.index('') + 1} (counted from 1) has no name. Give it one.")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"Some names occur more than once: {some(repeated)}. Rename them.")
    return names


def are_automatic(names: Sequence[str]) -> bool:
    """Say whether the names only number the points, as 0, 1, 2 or V1, V2, V3 do."""
    return is_counting([*map(number_in, names)]) and not any(map(is_zero_padded, names))


def are_numbering(names: Sequence[str]) -> bool:
    """Say whether the names only number the points, in any order."""
    return are_automatic(sorted(sorted(names), key=len))


def number_in(name: str) -> str:
    """Return "7" for "V7" or "[7,]", and a real name as it is."""
    return match[1] if (match := _NUMBERED.fullmatch(name)) else name


def positions(wanted: Sequence[str], among: Sequence[str]) -> list[int] | None:
    """Return where each wanted name stands in `among`, or None if one is not there."""
    # Letter case is ignored last, and not in a longer list, where "Ab" and "ab" may be two points.
    ignoring_case = str.casefold if len(wanted) == len(among) else str
    for spell in (str, lambda name: name.strip("'"), _as_r_writes, ignoring_case):
        place = {spell(name): position for position, name in enumerate(among)}
        found = [place.get(spell(name), -1) for name in wanted]
        if -1 not in found and len(place) == len(among) and len(set(found)) == len(found):
            return found
    return None


def only_in(names: Sequence[str], others: Sequence[str]) -> str:
    """Return, for a message, the first few `names` that `others` lacks. Duplicates are refused."""
    return some(sorted(set(check_names(names)) - set(others))) or "no names"


def _as_r_writes(name: str) -> str:
    """Return the column name that R makes of a name: X1abc.2 of 1abc-2."""
    prefix = "" if re.match(r"[^\W\d_]|\.(?![0-9])", name) else "X"
    return "NA." if name == "NA" else prefix + re.sub(r"[^\w.]", ".", name)
