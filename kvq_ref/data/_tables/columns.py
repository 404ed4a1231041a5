"""What a column of cells looks like: names, labels or numbers."""

import re
from collections.abc import Sequence

from kvq_ref.data._checks.cells import is_gap, is_missing, is_whole, is_word, is_zero_padded
from kvq_ref.data._checks.names import some
from kvq_ref.data._contents import LABEL_COLUMN_OPTION

#: A number as a spreadsheet dresses it up: 50%, $3.20, (0.5) or 1,234.5.
_FORMATTED = re.compile(
    r"[-+]?([$€£] ?-?[\d.,]+|[\d.,]+\s?[%$€£]|\([\d.,]+\)|\d{1,3}([,.'\s]\d{3})+([.,]\d+)?)"
)


def is_text(cells: Sequence[str]) -> bool:
    """Say whether a column is plainly not one of numbers, with or without a slip in it."""
    words = sum(
        is_zero_padded(cell) or (is_word(cell) and not _FORMATTED.fullmatch(cell)) for cell in cells
    )
    return words > 0 and 2 * words >= sum(not is_gap(cell) for cell in cells)


def are_codes(cells: Sequence[str]) -> bool:
    """Say whether a column could hold names or labels: it is text, or has no fractions."""
    filled = [cell for cell in cells if not is_gap(cell)]
    return is_text(cells) or (bool(filled) and all(is_whole(c) or is_word(c) for c in filled))


def repeats(cells: Sequence[str]) -> bool:
    """Say whether values recur as labels do. A few duplicates among names do not count."""
    return 3 * len(set(cells)) <= 2 * len(cells)


def all_differ(cells: Sequence[str]) -> bool:
    """Say whether no value recurs."""
    return len(set(cells)) == len(cells)


def find_column(asked: str, header: Sequence[str], width: int, margin: int = 0) -> int:
    """Return the index of a column given by its number, from 1, or by its header."""
    if asked.isdecimal():
        if not margin < int(asked) <= margin + width:
            raise ValueError(f"There is no column {asked}; they count from 1 to {margin + width}.")
        return int(asked) - 1 - margin
    if header.count(asked) != 1:
        found = f"The header has {some(header, 8)}." if header else "The file has no header."
        raise ValueError(
            f"{header.count(asked) or 'No'} columns are headed {asked!r}. {found} "
            f"{LABEL_COLUMN_OPTION} also takes a column's number, from 1."
        )
    return header.index(asked)


def several_label_columns(columns: Sequence[int], header: Sequence[str]) -> ValueError:
    """Return the error for a file in which the labels could be in more than one place."""
    options = (
        repr(header[column]) if column < len(header) and header[column] else str(column + 1)
        for column in columns[:8]
    )
    return ValueError(
        f"The labels could be in column {' or '.join(options)}. "
        f"Choose one with {LABEL_COLUMN_OPTION}."
    )


def check_label_cell(cell: str, line: int, column: int) -> str:
    """Return a label, unless it marks a missing value."""
    if is_missing(cell):
        cure = f" If {cell} is a class, give it another name." if cell else ""
        raise ValueError(
            f"The label in line {line}, column {column + 1} is missing. "
            f"Fill it in, or drop that point.{cure}"
        )
    return cell
