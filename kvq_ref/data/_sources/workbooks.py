"""The sheets of a workbook, each as the CSV that it would export, with every digit."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from kvq_ref.data._checks.cells import to_numbers
from kvq_ref.data._checks.columns import some
from kvq_ref.data._checks.names import as_text
from kvq_ref.data._contents import LABEL_WORDS, check_size, doubt
from kvq_ref.data._sources.archives import damage_reported
from kvq_ref.data._sources.text import Text

_FORMULA_WITHOUT_VALUE = re.compile(
    rb'<c (?![^>]*t="str")[^>]*?(r="\w+")[^>]*><f[^<]*(</f>)?(<v ?/>|<v></v>)?</c>'
)
_NO_VALUE = rb'<c \1 t="str"><v>#FORMULA! (saved without its value)</v></c>'


def sheets(path: Path, asked: str | None) -> dict[str, Text]:
    """Return the visible sheets that are not empty, and the one `asked` for, if there are any."""
    with path.open("rb") as file:
        start = file.read(4)
    if not (is_zip := start == b"PK\x03\x04") and start != b"\xd0\xcf\x11\xe0":  # nor an old .xls
        return {}
    found, source = {}, io.BytesIO(_with_errors_as_text(path) if is_zip else path.read_bytes())
    with damage_reported(), warnings.catch_warnings():
        # We use no merged ranges, so either default suits. Before 0.12 there is no such argument.
        warnings.filterwarnings("ignore", "The default load_merged_cells", DeprecationWarning)
        book = CalamineWorkbook.from_filelike(source)
        hidden = [s.name for s in book.sheets_metadata if s.visible != SheetVisibleEnum.Visible]
        for name in (name for name in book.sheet_names if name not in hidden or name == asked):
            rows, table = book.get_sheet_by_name(name).to_python(False), io.StringIO()
            cells = ([""] * 2 if set(row) == {""} else map(_cell, row) for row in rows)
            csv.writer(table, lineterminator="\n").writerows(cells)
            if (content := table.getvalue()).strip(",\n"):
                found[name] = Text(partial(io.StringIO, content), ",", f" in sheet {name!r}")
    for name in (name for name in hidden if name.lower() in LABEL_WORDS):
        doubt(f"The sheet {name!r} is hidden, so it was not read. Unhide it, or delete it.")
    return found


def _cell(value: object) -> str:
    is_duration = isinstance(value, datetime.time | datetime.timedelta)
    return f"#TIME! ({value})" if is_duration else as_text(value).replace("\n", " ")


def _with_errors_as_text(path: Path) -> bytes:
    """Copy a zipped workbook, with text in the cells that calamine would report as blank."""
    with damage_reported():
        book, copy = zipfile.ZipFile(path), io.BytesIO()
    with book, zipfile.ZipFile(copy, "w") as target:
        for part in book.infolist():
            with damage_reported(), book.open(part) as file:
                stated = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', file.read(4096))
            # Column letters are digits to base 26. A narrow sheet may be a long list of pairs.
            width = sum((c - 64) * 26**i for i, c in enumerate(stated[1][::-1])) if stated else 0
            if stated and width > 40:  # Formats can stretch the range, and titles take some room.
                check_size(min(int(stated[2]), part.file_size // width) - 10, width - 10)
            with damage_reported():
                xml = book.read(part).replace(b' t="e"', b' t="str"')
            target.writestr(part.filename, _FORMULA_WITHOUT_VALUE.sub(_NO_VALUE, xml))
    return copy.getvalue()


def choose_sheet(book: dict[str, Text], asked: str | None, for_labels: bool = False) -> Text:
    """Return the sheet that was asked for, or else the only one that suits."""
    fitting = [name for name in book if (name.lower() in LABEL_WORDS) == for_labels] or list(book)
    counts = {name: [np.isfinite(to_numbers(c)).sum() for c in book[name].sample] for name in book}
    matrices = [name for name in fitting if sum(count >= 3 for count in counts[name]) >= 3]
    lists = {name: book[name].length for name in fitting if name not in matrices}
    longest = [name for name, length in lists.items() if 2 * length > max(lists.values())]
    fitting = (longest or matrices) if for_labels else (matrices or longest)
    if asked in book or len(fitting) == 1:  # `asked` may also be a column in a list of pairs.
        return book[asked if asked in book else fitting[0]]
    cure = "Call one 'labels'" if for_labels else "Choose one with --variable (variable=)"
    raise ValueError(f"The workbook has the sheets {some(list(book))}. {cure}.")
