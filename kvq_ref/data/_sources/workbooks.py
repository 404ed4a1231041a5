"""The sheets of a workbook, each as the CSV that it would export, with every digit."""

import csv
import io
import re
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
from python_calamine import CalamineWorkbook

from kvq_ref.data._checks.cells import to_numbers
from kvq_ref.data._checks.columns import some
from kvq_ref.data._checks.names import as_text
from kvq_ref.data._contents import LABEL_WORDS, check_size
from kvq_ref.data._sources.archives import damage_reported
from kvq_ref.data._sources.text import Text


def sheets(path: Path) -> dict[str, Text]:
    """Return the sheets that are not empty, or nothing if the file is no workbook."""
    found = {}
    for height, width in _declared_shapes(path):
        if width > 40:  # Anything narrower may be a list of pairs, and loads quickly.
            check_size(height - 10, width - 10)  # Titles and names take some room.
    with path.open("rb") as file, damage_reported():
        if not file.peek(4).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return {}
        book = CalamineWorkbook.from_filelike(file)
        for name in book.sheet_names:
            rows, table = book.get_sheet_by_name(name).to_python(False), io.StringIO()
            cells = ([as_text(cell).replace("\n", " ") for cell in row] for row in rows)
            csv.writer(table, lineterminator="\n").writerows(r if any(r) else [] for r in cells)
            if (content := table.getvalue()).strip():
                found[name] = Text(partial(io.StringIO, content), ",", name)
    return found


def _declared_shapes(path: Path) -> list[tuple[int, int]]:
    """Return the rows and columns that each sheet of an .xlsx file states before its cells."""
    shapes = []
    if zipfile.is_zipfile(path):
        with damage_reported(), zipfile.ZipFile(path) as book:
            for part in book.infolist():
                with book.open(part) as xml:
                    last = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', xml.read(4096))
                if last:  # Column letters are digits to base 26, with A for 1.
                    columns = sum((code - 64) * 26**i for i, code in enumerate(last[1][::-1]))
                    # Formats alone can stretch the range, far past what the part could hold.
                    shapes.append((min(int(last[2]), part.file_size // columns), columns))
    return shapes


def choose_sheet(book: dict[str, Text], asked: str | None, for_labels: bool = False) -> Text:
    """Return the sheet that was asked for, or else the only one that suits."""
    fitting = [name for name in book if (name.lower() in LABEL_WORDS) == for_labels] or list(book)
    counts = {name: [np.isfinite(to_numbers(c)).sum() for c in book[name].sample] for name in book}
    matrices = [name for name in fitting if sum(count >= 3 for count in counts[name]) >= 3]
    lists = {name: book[name].length for name in fitting if name not in matrices}
    longest = [name for name, length in lists.items() if 2 * length > max(lists.values())]
    fitting = (longest or matrices) if for_labels else (matrices or longest)
    if asked in book or (asked is None and len(fitting) == 1):
        return book[asked or fitting[0]]
    cure = "Call one 'labels'" if for_labels else "Choose one with --variable (variable=)"
    raise ValueError(f"The workbook has the sheets {some(list(book))}. {cure}.")
