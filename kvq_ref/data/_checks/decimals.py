"""Refuse numbers in which a point or a comma might group thousands."""

import re
from collections.abc import Container, Iterator, Sequence

from kvq_ref.data._contents import Request

#: Joins a row's cells. One string takes a tenth of the memory of a list of them.
JOINT = "\x1f"

_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_BELOW_THOUSAND = re.compile(r"[+-]?[1-9][0-9]{0,2}")
Rows = Sequence[tuple[int, str]]


def check_decimals(rows: Rows, delimiter: str, request: Request, side: Container[int] = ()) -> None:
    """Check the rows, each a line number and joined cells. The `side` columns are no numbers."""
    point, comma = (next(_marked(rows, mark), None) for mark in ".,")
    mark, (cell, line) = "." if point else ",", point or comma or ("", 0)
    if point and comma:
        raise ValueError(
            f"Line {line} has {cell} with a point, but line {comma[1]} has {comma[0]} with a "
            "comma. Save the numbers with one kind of decimal mark and no thousands separators."
        )
    if not cell or request.decimal == mark:
        return
    if all(_THOUSANDS.fullmatch(number) for number, _ in _marked(rows, mark)):
        # Semicolons go with decimal commas, and every other delimiter with decimal points.
        is_unusual = (mark == ".") == (delimiter == ";")
        if is_unusual or request.decimal or (delimiter != "," and _is_mixed(rows, request, side)):
            raise ValueError(
                f"{cell} in line {line} could mean {cell.replace(',', '.')} or "
                f"{cell.replace(mark, '')}, and no other number in the file settles it. For the "
                f"first, use --decimal {mark} (decimal=). Else save it without separators."
            )


def _marked(rows: Rows, mark: str) -> Iterator[tuple[str, int]]:
    """Yield each number that holds `mark`, with its line."""
    number = re.compile(rf"(?<![^{JOINT}])[+−-]?\d*[{mark}]\d+([eE][+-]?\d+)?(?![^{JOINT}])")
    return ((m[0], line) for line, text in rows if mark in text for m in number.finditer(text))


def _is_mixed(rows: Rows, request: Request, side: Container[int]) -> bool:
    """Say whether a number like 850 stands beside one like 1.200; for vectors, in one column."""
    plain, grouped = set(), set()
    corner = next(c for i, c in enumerate([*rows[0][1].split(JOINT), ""]) if i not in side)
    diagonal = corner if request.kind == "similarities" else None
    for _, text in rows:
        for index, cell in enumerate(text.split(JOINT)):
            quantity = index if request.kind == "vectors" else 0
            if _THOUSANDS.fullmatch(cell):
                grouped.add(quantity)
            elif _BELOW_THOUSAND.fullmatch(cell) and index not in side and cell != diagonal:
                plain.add(quantity)
    return bool(plain & grouped)
