"""Tables and messages. A user's text is never read as markup or as a control code."""

import sys
import textwrap
import unicodedata

from kvq_ref._util.tables import WIDTH, lay_out
from kvq_ref.experiments import Table

#: The widest first column of a table whose other cells are sentences.
_LABEL_WIDTH = 24


def tell(message: str) -> None:
    """Write a message on standard error."""
    if sys.stderr is not None:
        print("kvq-ref:", "\n".join(map(_visible, message.split("\n"))), file=sys.stderr)


def _print_paragraph(text: str) -> None:
    """Write running text on standard output."""
    print(textwrap.fill(_printable(text), WIDTH, break_on_hyphens=False))


def print_table(table: Table) -> None:
    """Write a table, with its title and its notes, on standard output."""
    header = [_printable(name) for name in table.header]
    sections = [[list(map(_printable, row)) for row in section] for section in table.sections]
    first_width = _LABEL_WIDTH if table.prose else None
    _print_paragraph(table.title)
    print(f"\n{lay_out(header, sections, table.labels, first_width=first_width)}\n")
    for note in table.notes:
        _print_paragraph(note)
    if table.notes:
        print()


def _visible(text: str) -> str:
    """Escape control codes and marks of text direction, which would act on the terminal."""
    return "".join(
        ascii(each)[1:-1] if unicodedata.category(each) in ("Cc", "Cf", "Cs", "Zl", "Zp") else each
        for each in text
    )


def _printable(text: str) -> str:
    """Escape the characters that stdout cannot encode, before the columns are measured."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if not "±".encode(encoding, errors="ignore"):
        text = text.replace(" ± ", " +-")
    return _visible(text).encode(encoding, errors="backslashreplace").decode(encoding)
