"""How a reader refuses a file: one with several readings, or one that is too large."""

import shlex
from collections.abc import Mapping
from math import prod

#: The most points that a data set may have. Their matrix takes 800 MB.
MAX_POINTS = 10_000


def refusal(question: str, readings: Mapping[str, str]) -> ValueError:
    """Return the error for a file with several readings: each `flag`, and what it would mean."""
    return ValueError(" ".join([question, *(f"With {f}, {text}." for f, text in readings.items())]))


def flag(keyword: str, *values: str) -> str:
    """Return an option as the command line takes it, and as a keyword of `load`.

    >>> flag("drop_columns", "age", "blood pressure")
    "--drop-columns age 'blood pressure' (drop_columns=)"
    """
    return f"{shlex.join([f'--{keyword}'.replace('_', '-'), *values])} ({keyword}=)"


def check_size(*shape: int) -> None:
    """Refuse data of this shape or a larger one, if that is too many rows or entries."""
    if shape[0] > MAX_POINTS or prod(shape) > MAX_POINTS**2:
        raise ValueError(
            f"The size is {' x '.join(f'{side:,}' for side in shape)} or more, but the limit is "
            f"{MAX_POINTS:,} points and {MAX_POINTS**2:,} numbers. Use a sample of the points."
        )
