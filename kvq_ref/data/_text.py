"""From a file of text, or a workbook's sheet, to rows of cells and their numbers."""

import csv
import datetime
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice, takewhile, tee
from pathlib import Path
from typing import IO

import chardet
import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

from kvq_ref._util.arrays import Matrix
from kvq_ref.data._arrays import damage_reported
from kvq_ref.data._cells import (
    GAPS,
    INFINITIES,
    as_text,
    is_error,
    is_number,
    is_text,
    is_word,
    to_number,
)
from kvq_ref.data._contents import Request
from kvq_ref.data._refusals import check_size, flag

#: In the order of preference: a comma or a space is the more likely to be part of a cell.
DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}

#: The form of a file is judged by this many lines.
HEAD = 100

#: Joins a row's cells. One string takes a tenth of the memory of a list of them.
JOINT = "\x1f"

NOT_TEXT = (
    "This is not delimited text, nor a NumPy, MATLAB or Excel file. Unpack any archive. If it is "
    "text, name its encoding with --encoding (encoding=)."
)

#: The few letters in a matrix cannot tell older encodings apart, so only the commonest is tried.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_DETECTED_BYTES = 2**26
_INVISIBLE = str.maketrans({"\ufeff": None, "\u200b": None, "\xa0": " "})
_COMMENT = re.compile(
    r"\s*(#+|%+|//+)( |\s*$)"  # The space matters, since #1 can be a name.
    r"|#(?=\w+:)|(?=```)"  # a directive such as QIIME's #q2:types, or Markdown's fence
    r"|(?=\|( ?:?-{2,}:? ?\|)+$)"  # the rule below the header of Markdown's table
    r"|(?=\[\s*\w+ [^\]]*\]\s*$)"  # the brackets of NEXUS and MEGA
    r'|"?(?i:sep)=(?P<delimiter>.)"?[,;\s]*$'  # Excel's sep=;
)
#: What a wrong delimiter leaves within a word, such as "5;0" of "0,5;0,7" split at its commas.
_UNSPLIT = re.compile(r"[\t;,|]| (?=-?\d+[.,]\d+(?!\S))")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_BELOW_THOUSAND = re.compile(r"[+-]?[1-9][0-9]{0,2}")


@dataclass(eq=False)
class Row:
    """The cells of a line, which is numbered from 1, as an editor shows it."""

    line: int
    text: str  # the cells, with a JOINT between them
    comment: str | None = None  # what follows the mark, if the line starts as a comment does
    is_quoted: bool = False

    @cached_property
    def width(self) -> int:
        """The number of cells up to the last that is not blank."""
        return self.text.rstrip(JOINT).count(JOINT) + 1 if self.text.strip(JOINT) else 0

    @property
    def cells(self) -> list[str]:
        return self.text.split(JOINT)[: self.width]

    def cell(self, index: int) -> str:
        if index == self.width - 1:
            return self.text.rstrip(JOINT).rpartition(JOINT)[2]
        return self.text.split(JOINT, index + 1)[index] if index < self.width else ""

    @cached_property
    def others(self) -> dict[int, str]:
        """The cells that are no numbers, by their index."""
        return {index: cell for index, cell in enumerate(self.cells) if not is_number(cell)}

    @cached_property
    def numbers(self) -> int:
        """The count of numbers, and of spreadsheet errors, which stand for numbers."""
        return self.width - sum(not is_error(cell) for cell in self.others.values())

    @cached_property
    def words(self) -> int:
        return sum(map(is_word, self.others.values()))

    @property
    def filled(self) -> int:
        return self.width - self.cells.count("")


@dataclass(frozen=True)
class Text:
    """Text that can be read again and again."""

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
        """Yield the lines that are neither comments nor rows of blank cells."""
        lines = self.all_lines()
        return (each for each in lines if each[1].strip('",;\t ') and not _COMMENT.match(each[1]))

    def all_rows(self) -> Iterator[Row]:
        """Yield the row of each line, also of a comment or of blank cells, without the margin."""
        lines, mark, margin = self.all_lines(), self.delimiter, JOINT * self.margin
        for number, line in lines:
            comment = line[found.end() :] if (found := _COMMENT.match(line)) else None
            if comment is None and mark != " " and '"' in line and line.count('"') % 2:
                line = _whole_row(number, line, lines, mark)
            # Past the last quote or space, a long row of numbers needs no parser.
            end = max(line.rfind(each) for each in '" \t' if each != mark)
            cut = -1 if mark == " " else line.find(mark, end + 1)
            start, rest = (line, "") if cut < 0 else (line[:cut], line[cut:])
            text = JOINT.join(split(start, mark)) + rest.replace(mark, JOINT)
            yield Row(number, text.removeprefix(margin), comment, '"' in line)

    def rows(self) -> tuple[list[Row], list[Row]]:
        """Return the rows that hold data, and those that are comments or blank."""
        rows = list(self.all_rows())
        plain = [row for row in rows if row.comment is None and row.width][1:][-10:]
        is_data = [_is_data(row, plain or rows[-10:], rows[:HEAD]) for row in rows]
        pairs = list(zip(rows, is_data, strict=True))
        return [row for row, kept in pairs if kept], [row for row, kept in pairs if not kept]

    @cached_property
    def length(self) -> int:
        """The number of lines of any kind, counted without splitting them."""
        with self.open() as file:
            return 1 + sum(part.count("\n") for part in iter(partial(file.read, 2**18), ""))

    @cached_property
    def head(self) -> list[str]:
        """The start of each of the first lines."""
        numbered = (each for each in self.all_lines() if re.match(r"# \d+[,;\t]", each[1]))
        if head := [line[:300] for _, line in islice(chain(self.lines(), numbered), HEAD)]:
            return head
        raise ValueError("The file is empty, or holds only comments.")

    @cached_property
    def sample(self) -> list[Row]:
        """The rows of `head`."""
        cells = (split(line, self.delimiter)[self.margin :] for line in self.head)
        return [Row(0, JOINT.join(each)) for each in cells]

    @cached_property
    def margin(self) -> int:
        """The number of blank columns to the left of the table. A title may stand in them."""
        rows = [split(line, self.delimiter) for line in self.head]
        wide = [cells for cells in rows if sum(map(bool, cells)) > 1]
        rows = wide if 2 * len(wide) > len(rows) else rows
        return min(len(list(takewhile("".__eq__, cells))) for cells in rows) * self.has_margin

    @cached_property
    def delimiter(self) -> str:
        """The delimiter that splits the first lines into the most numbers."""
        if self.declared:
            return self.declared
        votes = sum(map(_vote, self.head), Counter())
        used = next((mark for mark in DELIMITERS if len(split(self.head[-1], mark)) > 1), " ")
        return max(DELIMITERS, key=votes.__getitem__) if votes else used


def split(line: str, delimiter: str) -> list[str]:
    """Return the cells of a line."""
    if delimiter == " ":  # Any white space, quotes escaped as R does, and NEXUS's last semicolon.
        line = line.replace("\t", " ").rstrip("; ").replace('\\"', '""')
        line = re.sub(r"^\[ +(?=\d+\])", "[", line)  # MEGA pads its numbers: [ 1]
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # longer than any cell can be
        return [line]
    return list(map(str.strip, cells))


def _whole_row(number: int, line: str, rest: Iterator[tuple[int, str]], delimiter: str) -> str:
    """Join to a line those of the `rest` over which a quoted cell goes on."""
    source, taken = tee(chain([line], (text for _, text in rest)))
    reader = csv.reader(source, delimiter=delimiter, strict=True)
    try:
        next(reader)
    except csv.Error:
        raise ValueError(f"Line {number} has a quote without a partner. Delete it.") from None
    return " ".join(islice(taken, reader.line_num))


def _vote(line: str) -> Counter[str]:
    """Give the line's best delimiter a vote for each number that it sets apart."""
    numbers, leftovers = {}, {}
    for mark in DELIMITERS:
        if mark in line.replace("\t", "\t ") and len(cells := split(line, mark)) > 1:
            numbers[mark] = sum(is_number(cell) for cell in cells)
            leftovers[mark] = sum(1 + len(_UNSPLIT.findall(c)) for c in cells if is_word(c))
    # A third of the most is enough: spaces find three numbers in "strain 7,strain 8,0.5".
    plausible = [mark for mark in numbers if 3 * numbers[mark] >= max(numbers.values())]
    best = min(plausible, key=leftovers.__getitem__, default=" ")
    return Counter({best: numbers.get(best, 0)})


def _is_data(row: Row, others: list[Row], top: list[Row]) -> bool:
    """Say whether a row holds data. One that starts as a comment does may be a point named "# 2".

    That reading fits only if the `others` have names, and the row has as many numbers as they.
    """
    if row.comment is None or not row.width:
        return bool(row.width)
    name, usual = row.cell(0), others[len(others) // 2]
    is_named = is_text([other.cell(0) for other in others])
    if not is_named or row.width < 2 or not re.match(r"(#+|%+|//+)( |$)", name):
        return False
    is_numbered = name.partition(" ")[2].isdecimal() and row.width == usual.width
    if is_numbered or any(name in other.cells[1:] for other in top):  # The header may have it too.
        return True
    if row.numbers >= usual.numbers > 0 and row.words <= usual.words + 1:
        raise ValueError(
            f"Line {row.line} could be a comment or a point. If it is a point, put its name in "
            "double quotes. If not, delete it."
        )
    return False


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
    if first.startswith(("# Created by Octave", "# name: ")):
        types = [line for _, line in text.all_lines() if line.startswith("# type:")]
        if types not in ([], ["# type: matrix"]):  # One plain matrix is a table below comments.
            raise ValueError("This is Octave's own text format. Use save('-v7', 'file.mat').")
    return Text(text.open, mark["delimiter"] if (mark := _COMMENT.match(first)) else None, origin)


def sheets(path: Path, asked: str | None) -> dict[str, Text]:
    """Return a workbook's visible sheets and the one `asked` for, each as the CSV of its cells."""

    def cell(value: object) -> str:
        if isinstance(value, datetime.time | datetime.timedelta):
            return f"#TIME! ({value})"
        return value.value if isinstance(value, CellError) else as_text(value).replace("\n", " ")

    with path.open("rb") as file:
        if file.read(4) not in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):  # a zip archive or an .xls
            return {}
        file.seek(0)
        with damage_reported():
            book = CalamineWorkbook.from_filelike(file)
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            names = [name for name in book.sheet_names if name in [*shown, asked]]
            found = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    texts = {}
    for name, sheet in found.items():
        if sheet.width > 40:  # A narrow sheet may be a long list of pairs.
            check_size(sheet.height - 10, sheet.width - 10)
        rows, table = sheet.to_python(False, preserve_errors=True), io.StringIO()
        csv.writer(table, lineterminator="\n").writerows(map(cell, row) for row in rows)
        if (content := table.getvalue()).strip(',"\n'):
            texts[name] = Text(partial(io.StringIO, content), ",", f" in sheet {name!r}")
    return texts


def parse(rows: list[Row], columns: list[int], text: Text, request: Request) -> Matrix:
    """Return the numbers in some columns, with NaN for a gap. Raise `BadCell` for anything else."""
    mark = _decimal_mark(rows, columns, text.delimiter, request)
    width = max(columns[-1] + 1, *(row.width for row in rows))
    # The first line gives pandas the table's width, which the rows of a triangle do not show.
    lines = chain([JOINT.join("0" * width)], (row.text.rstrip(JOINT) for row in rows), [""])
    source = io.BytesIO(b"\n".join(line.replace("−", "-").encode() for line in lines))
    options = {"sep": JOINT, "header": None, "quoting": csv.QUOTE_NONE, "skip_blank_lines": False}
    gaps = {"na_values": list(GAPS), "keep_default_na": False}
    try:
        table = pd.read_csv(source, usecols=columns, dtype=float, decimal=mark, **options, **gaps)
    except ValueError:
        other = "," if mark == "." else "."
        for row, index, cell in _cells(rows, columns):
            is_plain = is_number(cell) and other not in cell
            if not (is_plain or cell in GAPS or cell in INFINITIES):
                raise BadCell(row, index) from None
        raise
    return np.array(table.to_numpy()[1:], order="C")


class BadCell(ValueError):
    """A cell that should hold a finite number. It says where it is and what is wrong."""

    def __init__(self, row: Row, index: int) -> None:
        self.row, self.index, cell = row, index, row.cell(index)
        cure = "Put a finite number there, or drop that point."
        if cell in GAPS:
            self.fault = f"missing ({cell or 'blank'}). {cure}"
        elif cell in INFINITIES or np.isinf(to_number(cell) or 0):
            self.fault = f"infinite ({cell}). {cure}"
        elif not is_number(cell):
            self.fault = f"not a plain number: {cell[:40]!r}. {cure}"
        else:
            self.fault = (
                f"{cell}, but the decimal mark is a {'point' if ',' in cell else 'comma'}. Write "
                "all numbers with one mark, which --decimal names, and no thousands separators."
            )
        super().__init__(f"The value in line {row.line} is {self.fault}")


def _cells(rows: list[Row], columns: list[int]) -> Iterator[tuple[Row, int, str]]:
    for row in rows:
        cells = row.cells
        yield from ((row, index, cells[index]) for index in columns if index < len(cells))


def _decimal_mark(rows: list[Row], columns: list[int], delimiter: str, request: Request) -> str:
    """Return the mark of the first fraction, unless every such mark might group thousands."""
    if request.decimal:
        return request.decimal
    with_marks = [row for row in rows if "." in row.text or "," in row.text]
    marked = (
        (row, cell)
        for row, _, cell in _cells(with_marks, columns)
        if ("." in cell or "," in cell) and is_number(cell)
    )
    row, first = next(marked, (rows[0], "."))
    mark = "," if "," in first else "."
    if _THOUSANDS.fullmatch(first) and all(_THOUSANDS.fullmatch(cell) for _, cell in marked):
        # Semicolons go with decimal commas, and every other delimiter with decimal points.
        is_unusual = (mark == ".") == (delimiter == ";")
        if is_unusual or (delimiter != "," and _is_mixed(rows, columns, request.kind)):
            raise ValueError(
                f"{first} in line {row.line} could mean {first.replace(',', '.')} or "
                f"{first.replace(mark, '')}, and no other number in the file settles it. For the "
                f"first, use {flag('decimal', mark)}. Else save it without separators."
            )
    return mark


def _is_mixed(rows: list[Row], columns: list[int], kind: str) -> bool:
    """Say whether a number like 850 stands beside one like 1.200; for vectors, in one column."""
    plain, grouped = set(), set()
    diagonal = rows[0].cell(columns[0]) if kind == "similarities" else None
    for _, index, cell in _cells(rows, columns):
        if _THOUSANDS.fullmatch(cell):
            grouped.add(index if kind == "vectors" else 0)
        elif _BELOW_THOUSAND.fullmatch(cell) and cell != diagonal:
            plain.add(index if kind == "vectors" else 0)
    return bool(plain & grouped)
