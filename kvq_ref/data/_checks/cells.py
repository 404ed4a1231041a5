"""What a cell of text is: a number, a gap or a word."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from kvq_ref._util.types import Vector

_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*|,[0-9]+)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_ERROR = re.compile(r"#[A-Z][A-Z/0_]+[!?]( \(.*\))?")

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
    is_for_number = is_gap(cell) or _INFINITY.fullmatch(cell) or is_spreadsheet_error(cell)
    return not is_for_number and to_number(cell) is None


def is_spreadsheet_error(cell: str) -> bool:
    """Say whether a cell is an error such as #DIV/0!, which stands where a number should."""
    return bool(_ERROR.fullmatch(cell))


def is_whole(cell: str) -> bool:
    """Say whether a cell is a whole number in any spelling, such as 3 or 3.000e+00."""
    return (number := to_number(cell)) is not None and number.is_integer()


def is_zero_padded(cell: str) -> bool:
    """Say whether a cell is a code such as 007, whose zeros a number would lose."""
    return len(cell) > 1 and cell[0] == "0" and cell.isdigit()


def bad_cell(place: str, cell: str) -> ValueError:
    """Return the error for a cell that should hold a number."""
    is_infinite = _INFINITY.fullmatch(cell) or to_number(cell)
    fault = f"infinite ({cell})" if is_infinite else f"not a plain number: {cell[:40]!r}"
    if is_gap(cell):
        fault = f"missing ({cell or 'blank'})"
    return ValueError(f"{place} is {fault}. Put a finite number there, or drop that point.")


def finite_numbers(cells: Sequence[str], place: Callable[[int], str]) -> Vector:
    """Return each cell's number, or refuse the first that has none and say its `place`."""
    if not (finite := np.isfinite(values := to_numbers(cells))).all():
        raise bad_cell(place(index := int(finite.argmin())), cells[index])
    return values
