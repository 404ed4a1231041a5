"""Tables and messages. A user's text is never read as markup or as a control code."""

import sys
import textwrap
import unicodedata

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from kvq_ref.experiments import Table

#: The same on every terminal and in a pipe, so that no cell is ever cut short.
WIDTH = 100

_LABEL_WIDTH = 24

_RULES = box.Box("    \n    \n -- \n    \n -- \n    \n    \n    \n", ascii=True)


def tell(message: str) -> None:
    """Write a message on standard error."""
    if sys.stderr is not None:
        print("kvq-ref:", "\n".join(map(_visible, message.split("\n"))), file=sys.stderr)


def _print_paragraph(text: str) -> None:
    """Write running text on standard output."""
    print(textwrap.fill(_printable(text), WIDTH, break_on_hyphens=False))


def print_table(table: Table) -> None:
    """Write a table, with its title and its notes, on standard output."""
    grid = RichTable(box=_RULES, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for place, name in enumerate(table.header):
        is_label = table.prose and place == 0
        grid.add_column(
            Text(name),
            justify="left" if place < table.labels else "right",
            overflow="fold",
            max_width=_LABEL_WIDTH if is_label else None,
        )
    for section in table.sections:
        for cells in section:
            grid.add_row(*(Text(_printable(cell)) for cell in cells))
        grid.add_section()
    console = Console(width=WIDTH, height=25, color_system=None, force_jupyter=False)
    _print_paragraph(table.title)
    print()
    for line in console.render_lines(grid, pad=False):
        print("".join(segment.text for segment in line).rstrip())
    print()
    for note in table.notes:
        _print_paragraph(note)
    if table.notes:
        print()


def _visible(text: str) -> str:
    """Spell out control codes and changes of direction, which would act on the terminal."""
    return "".join(
        ascii(each)[1:-1] if unicodedata.category(each) in ("Cc", "Cf", "Cs", "Zl", "Zp") else each
        for each in text
    )


def _printable(text: str) -> str:
    """Spell out what the terminal's encoding lacks now, so that the columns allow for it."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if not "±".encode(encoding, errors="ignore"):
        text = text.replace(" ± ", " +-")
    return _visible(text).encode(encoding, errors="backslashreplace").decode(encoding)
