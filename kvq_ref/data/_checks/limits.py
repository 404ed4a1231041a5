"""How large an input may be."""

from math import prod

#: The most points that a data set may have. Their matrix takes 800 MB.
MAX_POINTS = 10_000

#: Room for the titles, header and notes of a text file.
EXTRA_LINES = 200


def too_large(finding: str) -> ValueError:
    """Return the error for an input past the limit."""
    return ValueError(
        f"{finding}, but the limit is {MAX_POINTS:,} points and {MAX_POINTS**2:,} numbers. "
        "Use a sample of the points."
    )


def check_size(*shape: int) -> None:
    """Refuse an array with too many rows or entries, by its shape alone."""
    if shape and (shape[0] > MAX_POINTS or prod(shape) > MAX_POINTS**2):
        raise too_large(f"The array has the shape {' x '.join(f'{side:,}' for side in shape)}")
