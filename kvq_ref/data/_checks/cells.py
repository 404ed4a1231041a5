"""What a cell of text is (a number, a gap or a word), and what a column of them looks like."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from kvq_ref._types import Vector

_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*|,[0-9]+)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)

#: A number as a spreadsheet dresses it up: 50%, $3.20, (0.5) or 1,234.5.
_FORMATTED = re.compile(
    r"[-+]?([$€£] ?-?[\d.,]+|[\d.,]+\s?[%$€£]|\([\d.,]+\)|\d{1,3}([,.'\s]\d{3})+([.,]\d+)?)"
)

#: How R, pandas, MATLAB and Excel write that there is no value, in lower case.
MISSING = frozenset({"", "na", "nan", "-nan", "n/a", "#n/a", "<na>", "null", "<undefined>"})


def to_number(cell: str) -> float | None:
    """Return the number that a cell spells, with a decimal point or comma, or else None."""
    cell = cell.replace("\u2212", "-")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def to_numbers(cells: Sequence[str]) -> Vector:
    """Return each cell's number, or NaN."""
    # Python's float is fast and rounds correctly, but it also takes 1_000 and other scripts.
    if not "".join(cells).encode().translate(None, b"0123456789.,eE+-NAna"):
        with suppress(ValueError):
            plain = ("nan" if cell in ("", "NA") else cell.replace(",", ".") for cell in cells)
            return np.fromiter(map(float, plain), dtype=np.float64)
    return np.array([to_number(cell) for cell in cells], dtype=np.float64)


def is_gap(cell: str) -> bool:
    """Say whether a cell of a matrix is left open. A dash is too, though it can be a label."""
    return cell.lower() in MISSING or cell in ("-", "--", "–", "—", ".", "?")


def is_word(cell: str) -> bool:
    """Say whether a cell is text that no program would write in place of a number."""
    return not is_gap(cell) and to_number(cell) is None and not _INFINITY.fullmatch(cell)


def is_whole(cell: str) -> bool:
    """Say whether a cell is a whole number in any spelling, such as 3 or 3.000e+00."""
    return (number := to_number(cell)) is not None and number.is_integer()


def is_zero_padded(cell: str) -> bool:
    """Say whether a cell is a code such as 007, whose zeros a number would lose."""
    return len(cell) > 1 and cell[0] == "0" and cell.isdigit()


def bad_cell(place: str, cell: str) -> ValueError:
    """Return the error for a cell that should hold a number."""
    fault = f"not a plain number: {cell[:40]!r}" if is_word(cell) else f"infinite ({cell})"
    if is_gap(cell):
        fault = f"missing ({cell or 'blank'})"
    return ValueError(f"{place} is {fault}. Put a finite number there, or drop that point.")


def is_text(cells: Sequence[str]) -> bool:
    """Say whether a column is plainly not one of numbers, with or without a slip in it."""
    words = sum(is_zero_padded(c) or (is_word(c) and not _FORMATTED.fullmatch(c)) for c in cells)
    return words > 0 and 2 * words >= sum(not is_gap(cell) for cell in cells)


def are_codes(cells: Sequence[str]) -> bool:
    """Say whether a column could hold names or labels: it is text, or has no fractions."""
    filled = [cell for cell in cells if not is_gap(cell)]
    return (bool(filled) and all(is_whole(c) or is_word(c) for c in filled)) or is_text(cells)


def is_counting(cells: Sequence[str]) -> bool:
    """Say whether the cells count up from 0 or from 1."""
    counts = (enumerate(cells, start) for start in (0, 1))
    return bool(cells) and any(all(to_number(c) == i for i, c in count) for count in counts)


def repeats(cells: Sequence[object]) -> bool:
    """Say whether values recur as labels do. A few duplicates among names do not count."""
    return 3 * len(set(cells)) <= 2 * len(cells)


def all_differ(cells: Sequence[object]) -> bool:
    """Say whether no value recurs."""
    return len(set(cells)) == len(cells)
