"""From lines to cells: which delimiter a file uses, and how its quotes work."""

import csv
import re
from collections import Counter
from collections.abc import Sequence

from kvq_ref.data._checks.cells import is_word, to_number

#: Stands for any run of white space.
SPACES = " "

#: In the order of preference: a comma or a space is the more likely to be part of a cell.
DELIMITERS = ("\t", ";", ",", "|", SPACES)

_DECLARATION = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_QUOTED = re.compile(r'(?<!\S)"((?:\\"|""|[^"])*)"(?!\S)')


def declared_delimiter(text: str) -> str | None:
    """Return the delimiter that a line such as Excel's ``sep=;`` declares."""
    match = _DECLARATION.fullmatch(text)
    return match[1] if match else None


def split(text: str, delimiter: str) -> list[str]:
    """Return the cells of a line, without quotes, padding or blank cells at the end."""
    if delimiter == SPACES:
        return _split_at_spaces(text)
    cells = list(map(str.strip, _split_at(text, delimiter)))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _split_at(text: str, delimiter: str) -> list[str]:
    if '"' not in text:
        return text.split(delimiter)
    try:
        return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # A stray quote made one huge cell. Leave it in, to be reported there.
        return text.split(delimiter)


def _split_at_spaces(text: str) -> list[str]:
    if '"' not in text:
        return text.split()
    cells: list[str] = []
    for position, part in enumerate(_QUOTED.split(text)):
        is_quoted = position % 2 == 1
        cells += [re.sub(r'\\"|""', '"', part).strip()] if is_quoted else part.split()
    return cells


def matrix_delimiter(sample: Sequence[str]) -> str:
    """Return the delimiter that best turns the lines into numbers. Each number is a vote."""
    votes: Counter[str] = Counter()
    for text in sample:
        splits = {delimiter: split(text, delimiter) for delimiter in DELIMITERS}
        numbers = {
            delimiter: sum(to_number(cell) is not None for cell in cells)
            for delimiter, cells in splits.items()
            if len(cells) > 1 or (delimiter != SPACES and delimiter in text)
        }
        most = max(numbers.values(), default=0)
        if most:
            # Not simply the most numbers: splitting "protein 7" at its space would add one.
            plausible = [delimiter for delimiter, count in numbers.items() if 2 * count >= most]
            best = min(plausible, key=lambda delimiter: _untidiness(splits[delimiter]))
            votes[best] += numbers[best]
    if not votes:  # The file will be refused, and its cells should be quoted in the message.
        return next((d for d in DELIMITERS if len(split(sample[-1], d)) > 1), SPACES)
    return max(DELIMITERS, key=lambda delimiter: votes[delimiter])


def _untidiness(cells: list[str]) -> int:
    """Count the cells that are no numbers, and the tabs and semicolons left inside them."""
    return sum(1 + cell.count("\t") + cell.count(";") for cell in cells if is_word(cell))
