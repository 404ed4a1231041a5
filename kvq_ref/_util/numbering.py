"""Column names that only number the columns, as pandas, R, MATLAB and Excel write them."""

import re
from collections.abc import Sequence


def numbers_in(names: Sequence[str]) -> list[int] | None:
    """Return the names' numbers, if each is a whole number after the same prefix, or after none.

    >>> numbers_in(["V7", "V2"]), numbers_in(["7", "2"]), numbers_in(["V7", "X2"])
    ([7, 2], [7, 2], None)
    """
    found = [match for name in names if (match := re.fullmatch(r"(\D*)([0-9]{1,9})", name))]
    if len(found) < len(names) or len({match[1] for match in found}) != 1:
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
