"""Delimited text as lines, and as rows of cells. The file is read again for each pass."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, takewhile
from pathlib import Path
from typing import IO

import chardet

from kvq_ref.data._checks.cells import is_word, to_number

#: In the order of preference: a comma or a space is the more likely to be part of a cell.
DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}

#: The form of a file is judged by this many lines.
HEAD = 100

#: The few letters in a matrix cannot tell older encodings apart, so only the commonest is tried.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_DETECTED_BYTES = 2**26
NOT_TEXT = (
    "This is not delimited text, nor a NumPy, MATLAB or Excel file. Unpack any archive. If it is "
    "text, name its encoding with --encoding (encoding=)."
)
_INVISIBLE = str.maketrans({"\ufeff": None, "\u200b": None, "\xa0": " "})
_COMMENT = re.compile(
    r"\s*(#+|%+|//+)(\s|$)"  # The space matters, since #1 can be a name.
    r"|#(?=\w+:)|(?=```)"  # a directive such as QIIME's #q2:types, or Markdown's fence
    r'|"?(?i:sep)=(?P<delimiter>.)"?[,;\s]*$|[" ]*[,;\t][",;\s]*$'  # Excel's sep=; or a blank row
)
_OPEN_QUOTE = re.compile(r'(^|[\s,;|])"[^"]*$')
_MOST_LINES_IN_A_CELL = 5


@dataclass(frozen=True)
class Text:
    """Text that can be read again and again. Lines are numbered from 1, as an editor shows them."""

    open: Callable[[], IO[str]]
    declared: str | None = None  # the delimiter, if it is known
    origin: str = ""  # the sheet, or any encoding but UTF-8, as the reading line words it
    has_margin: bool = True  # whether blank columns at the left lie outside the table

    def all_lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line that is not empty, with its number."""
        with self.open() as file:
            for number, line in enumerate(file, start=1):
                if "\0" in line:
                    raise ValueError(NOT_TEXT)
                if not line.isascii():  # An accent or a space can be encoded in several ways.
                    line = unicodedata.normalize("NFC", line).translate(_INVISIBLE)
                if (line := line.rstrip("\n\x1a")).strip(" "):
                    yield number, line

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield the lines that are neither blank nor comments."""
        return (item for item in self.all_lines() if not _COMMENT.match(item[1]))

    def records(self, trim: bool = True) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's line and cells, without the margin. `trim` drops blanks at the end."""
        ahead = list(islice(lines := self.lines(), _MOST_LINES_IN_A_CELL))
        while ahead:
            (number, line), end = ahead[0], 0
            if line.count('"') % 2 and _OPEN_QUOTE.search(line):  # It ends further down, or never.
                end = next((i for i, (_, text) in enumerate(ahead) if i and text.count('"') % 2), 0)
                cells = split(line.replace('"', ""), self.delimiter)
                if not end and 2 * sum(map(is_word, cells)) <= len(cells):  # A title may do this.
                    raise ValueError(f"A cell in line {number} has no end. Close its quote.")
            cells = split(" ".join(text for _, text in ahead[: end + 1]), self.delimiter, trim)
            yield number, cells if any(cells[: self.margin]) else cells[self.margin :]
            ahead = [*ahead[end + 1 :], *islice(lines, end + 1)]

    @cached_property
    def comments(self) -> dict[int, str]:
        """The text of each comment, by its line. A row of blank cells counts as an empty one."""
        marks = ((number, _COMMENT.match(line)) for number, line in self.all_lines())
        return {number: mark.string[mark.end() :] for number, mark in marks if mark}

    @cached_property
    def length(self) -> int:
        """The number of lines of any kind, counted without splitting them."""
        with self.open() as file:
            return 1 + sum(part.count("\n") for part in iter(partial(file.read, 2**18), ""))

    @cached_property
    def head(self) -> list[str]:
        """The start of each of the first lines."""
        if head := [line[:1000] for _, line in islice(self.lines(), HEAD)]:
            return head
        raise ValueError("The file is empty, or holds only comments.")

    @cached_property
    def sample(self) -> list[list[str]]:
        return [split(line, self.delimiter)[self.margin :] for line in self.head]

    @cached_property
    def margin(self) -> int:
        """The number of blank columns to the left of the table. A title may stand in them."""
        rows = [cells for line in self.head if (cells := split(line, self.delimiter))]
        wide = [cells for cells in rows if sum(map(bool, cells)) > 1]
        rows = wide if 2 * len(wide) > len(rows) else rows
        blanks = (len(list(takewhile("".__eq__, cells))) for cells in rows)
        return min(blanks, default=0) if self.has_margin else 0

    @cached_property
    def delimiter(self) -> str:
        """The delimiter that splits the first lines into the most numbers."""
        votes = sum(map(_vote, self.head), Counter())
        used = next((mark for mark in DELIMITERS if len(split(self.head[-1], mark)) > 1), " ")
        return self.declared or (max(DELIMITERS, key=votes.__getitem__) if votes else used)


def open_text(path: Path, encoding: str | None) -> Text:
    """Find the encoding unless it is given, and any delimiter that Excel's ``sep=;`` declares."""
    if encoding is None:
        with path.open("rb") as file:
            start = file.read(_DETECTED_BYTES + 1)
        found = chardet.detect(start, max_bytes=_DETECTED_BYTES, include_encodings=_ENCODINGS)
        if not (encoding := found["encoding"]):
            raise ValueError(NOT_TEXT)
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding} is unknown. Try cp1250 or latin-1.") from None
    origin = "" if re.match("(?i)ascii|utf.?8", encoding) else f" in the encoding {encoding}"
    text = Text(partial(path.open, encoding=encoding), None, origin)
    _, first = next(text.all_lines(), (0, ""))
    is_octave = first.startswith(("# Created by Octave", "# name: "))
    types = [line for line in text.comments.values() if line[:5] == "type:"] if is_octave else []
    if types not in ([], ["type: matrix"]):  # One plain matrix is just a table below comments.
        raise ValueError("This is Octave's own text format. Save it with save('-v7', 'file.mat').")
    return Text(text.open, mark["delimiter"] if (mark := _COMMENT.match(first)) else None, origin)


def split(line: str, delimiter: str, trim: bool = True) -> list[str]:
    """Return the cells of a line without quotes or padding. `trim` drops blanks at the end."""
    if delimiter == " ":  # Any white space, quotes escaped as R does, and NEXUS's last semicolon.
        line, trim = line.rstrip("; ").replace("\t", " ").replace('\\"', '""'), True
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # longer than any cell can be
        return [line]
    cells = list(map(str.strip, cells))
    while trim and cells and not cells[-1]:
        cells.pop()
    return cells


def _vote(line: str) -> Counter[str]:
    """Give the line's best delimiter a vote for each number that it sets apart."""
    numbers, leftovers = {}, {}
    for mark in DELIMITERS:
        cells = split(line, mark)
        if len(cells) > 1 or (mark != " " and mark in line):
            numbers[mark] = sum(to_number(cell) is not None for cell in cells)
            # A wrong delimiter leaves words, such as "5;0" of "0,5;0,7" split at its commas.
            words = filter(is_word, cells)
            leftovers[mark] = sum(1 + word.count("\t") + word.count(";") for word in words)
    # A third of the most is enough: spaces find three numbers in "strain 7,strain 8,0.5".
    plausible = [mark for mark in numbers if 3 * numbers[mark] >= max(numbers.values())]
    best = min(plausible, key=leftovers.__getitem__, default=" ")
    return Counter({best: numbers.get(best, 0)})
