"""Which text is a number, and which stands for a missing one."""

import re

_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*|,[0-9]+)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_MINUS_SIGN = "\u2212"

#: How R, pandas, MATLAB and Excel write that there is no value, in lower case.
_MISSING = frozenset({"", "na", "nan", "-nan", "n/a", "#n/a", "<na>", "null", "<undefined>"})


def to_number(cell: str) -> float | None:
    """Return the number that a cell spells, with a decimal point or comma, or else None."""
    cell = cell.replace(_MINUS_SIGN, "-")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def is_missing(cell: str) -> bool:
    """Say whether a cell is blank or marks a missing value."""
    return cell.lower() in _MISSING


def is_infinite(cell: str) -> bool:
    """Say whether a cell spells infinity, or a number too large for float64."""
    return bool(_INFINITY.fullmatch(cell)) or abs(to_number(cell) or 0) == float("inf")


def is_word(cell: str) -> bool:
    """Say whether a cell is text that no program would write in place of a number."""
    return not is_gap(cell) and to_number(cell) is None and not is_infinite(cell)


def is_whole(cell: str) -> bool:
    """Say whether a cell is a whole number in any spelling, such as 3 or 3.000e+00."""
    number = to_number(cell)
    return number is not None and number.is_integer()


def is_zero_padded(cell: str) -> bool:
    """Say whether a cell is a code such as 007, whose zeros a number would lose."""
    return len(cell) > 1 and cell[0] == "0" and cell.isdigit()


def is_gap(cell: str) -> bool:
    """Say whether a cell of a matrix is left open. A dash is too, though it can be a label."""
    return is_missing(cell) or cell in ("-", "--", "\u2013", "\u2014", ".", "?")
