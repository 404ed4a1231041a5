"""What a column of cells looks like: names, labels or numbers."""

import re
from collections.abc import Sequence

from kvq_ref.data._checks.cells import is_gap, is_whole, is_word, is_zero_padded, to_number

#: A number in one of a spreadsheet's formats: 50%, $3.20, (0.5) or 1,234.5.
_FORMATTED = re.compile(
    r"[-+]?([$€£] ?-?[\d.,]+|[\d.,]+\s?[%$€£]|\([\d.,]+\)|\d{1,3}([,.'\s]\d{3})+([.,]\d+)?)"
)


def is_text(cells: Sequence[str]) -> bool:
    """Say whether at least half of a column's cells are words. A typing error is not enough."""
    words = sum(is_zero_padded(c) or (is_word(c) and not _FORMATTED.fullmatch(c)) for c in cells)
    return words > 0 and 2 * words >= sum(not is_gap(cell) for cell in cells)


def is_discrete(cells: Sequence[str]) -> bool:
    """Say whether a column could hold names or labels: it is text, or has no fractions."""
    filled = [cell for cell in cells if not is_gap(cell)]
    return (bool(filled) and all(is_whole(c) or is_word(c) for c in filled)) or is_text(cells)


def is_counting(cells: Sequence[str]) -> bool:
    """Say whether the cells count up from 0 or from 1."""
    counts = (enumerate(cells, start) for start in (0, 1))
    return bool(cells) and any(all(to_number(c) == i for i, c in count) for count in counts)


def repeats(cells: Sequence[object]) -> bool:
    """Say whether at least a third of the values repeat an earlier one, as labels do."""
    return 3 * len(set(cells)) <= 2 * len(cells)


def could_be_labels(cells: Sequence[str]) -> bool:
    """Say whether a column holds two or more words or whole numbers, which recur."""
    return repeats(cells) and len(set(cells)) > 1 and is_discrete(cells)


def all_differ(cells: Sequence[object]) -> bool:
    """Say whether no value recurs."""
    return len(set(cells)) == len(cells)


def some(names: Sequence[str | int], most: int = 5) -> str:
    """Return the first few names, for a message."""
    shown = ", ".join(f"{name!r:.42}" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def find_column(asked: str | int, header: Sequence[str], width: int, margin: int = 0) -> int:
    """Return the index of a column given by its number, from 1, or by its header."""
    if (asked := str(asked)).isdecimal():
        if not margin < int(asked) <= margin + width:
            raise ValueError(f"There is no column {asked}; they count from 1 to {margin + width}.")
        return int(asked) - 1 - margin
    headed = [index for index, cell in enumerate(header) if cell.lower() == asked.lower()]
    if len(headed := [index for index in headed if header[index] == asked] or headed) != 1:
        found = f"The header has {some(header, 8)}." if header else "Give its number, from 1."
        raise ValueError(f"{len(headed) or 'No'} columns are headed {asked!r}. {found}")
    return headed[0]
