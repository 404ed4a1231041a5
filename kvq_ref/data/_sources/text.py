"""From bytes to lines of text, whatever the encoding and the line ending."""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kvq_ref.data._checks.limits import MAX_POINTS, too_large

_LONGEST_LINE = 2**26

#: Room for titles, comments and a header, on top of a line for each point.
_MOST_EXTRA_LINES = 200

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16, whose mark it begins with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_BLANK = re.compile(r"[\s,;\x1a]*")
_COMMENT = re.compile(r"\s*(#+|%+|//+)(\s|$)")  # With a space, since #1 can be a name.
_UNDECODED = re.compile("[\udc80-\udcff]")
_INVISIBLE = str.maketrans({"\ufeff": None, "\u200b": None, "\xa0": " "})
_OPEN_QUOTE = re.compile(r'(^|[,;\t])"[^"]*$')
_MOST_LINES_IN_A_CELL = 5


class Line(NamedTuple):
    """A line that is not blank, numbered from 1 as an editor shows it. A comment lost its mark."""

    number: int
    text: str
    is_comment: bool


def read_lines(path: Path) -> Iterator[Line]:
    """Yield the lines one at a time, so that a large file is never held as text."""
    for number, text in _join_quoted(enumerate(_decoded(path), start=1)):
        mark = _COMMENT.match(text)
        if not _BLANK.fullmatch(text, mark.end() if mark else 0):
            yield Line(number, text[mark.end() :] if mark else text, mark is not None)


def check_line_count(path: Path) -> None:
    """Refuse a file with too many lines, before any of them is parsed."""
    lines = (line for line in read_lines(path) if not line.is_comment)
    if any(count > MAX_POINTS + _MOST_EXTRA_LINES for count, _ in enumerate(lines)):
        raise too_large(
            f"The file has more than {MAX_POINTS:,} lines (a matrix has one for each point, not "
            "for each pair)"
        )


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(4096)
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding
    # Digits and delimiters in UTF-16 have a zero in every other byte.
    for encoding, high_bytes in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        if high_bytes.count(0) > len(high_bytes) / 2:
            return encoding
    return "utf-8"


def _decoded(path: Path) -> Iterator[str]:
    not_text = ValueError("This is not delimited text, nor an .npy, .npz or .mat file.")
    try:
        with path.open(encoding=_encoding(path), errors="surrogateescape") as file:
            while text := file.readline(_LONGEST_LINE):
                if len(text) == _LONGEST_LINE:
                    raise too_large(f"A line has more than {_LONGEST_LINE:,} characters")
                if "\0" in text:
                    raise not_text
                yield (text if text.isascii() else _normalised(text)).rstrip("\n\x1a")
    except UnicodeError:
        raise not_text from None


def _normalised(text: str) -> str:
    """Read a line that is not UTF-8 as Windows-1252, and spell what looks alike in one way."""
    if _UNDECODED.search(text):
        text = text.encode(errors="surrogateescape").decode("cp1252", errors="replace")
    return unicodedata.normalize("NFC", text).translate(_INVISIBLE)


def _join_quoted(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Join the lines of a quoted cell with a line break. A stray quote joins nothing."""
    held: list[tuple[int, str]] = []
    for number, text in lines:
        is_unbalanced = '"' in text and text.count('"') % 2 == 1
        if held and is_unbalanced:
            yield held[0][0], " ".join([part for _, part in held] + [text])
            held = []
        elif held or (is_unbalanced and _OPEN_QUOTE.search(text) and not _COMMENT.match(text)):
            held.append((number, text))
            if len(held) == _MOST_LINES_IN_A_CELL:
                yield from held
                held = []
        else:
            yield number, text
    yield from held
