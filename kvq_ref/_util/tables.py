"""Tables of text: for a terminal, as LaTeX and as CSV. A user's text always stays text."""

import io
import textwrap
import unicodedata
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

#: The same on every terminal and in a pipe, so that no cell is ever cut short.
WIDTH = 100

#: The widest first column of a table whose other cells are sentences.
_LABEL_WIDTH = 24

_RULES = box.Box("    \n    \n -- \n    \n -- \n    \n    \n    \n", ascii=True)


class Table(NamedTuple):
    """Cells of text. A line separates the `sections`, and the first `labels` columns align left."""

    title: str
    header: Sequence[str]
    sections: Sequence[Sequence[Sequence[str]]]
    #: What the table holds.
    notes: Sequence[str] = ()
    labels: int = 1
    #: Whether the last column is running text, which may take several lines.
    prose: bool = False
    #: What follows from the table, and what to try next. LaTeX leaves these out.
    remarks: Sequence[str] = ()


def printable(value: Any) -> str:
    r"""Return a user's text with its control codes and marks of text direction spelt out.

    >>> print(printable("two\nlines"))
    two\nlines
    """
    acts = ("Cc", "Cf", "Cs", "Zl", "Zp")  # the kinds of character that act on a terminal
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in acts else c for c in str(value))


def as_text(table: Table) -> str:
    """Return a table with its title, its remarks and its notes, and a blank line after them."""
    width = _LABEL_WIDTH if table.prose else None
    title, *below = (
        textwrap.fill(text, WIDTH, break_on_hyphens=False)
        for text in (table.title, *table.remarks, *table.notes)
    )
    grid = lay_out(table.header, table.sections, table.labels, first_width=width)
    return "".join(f"{part}\n\n" for part in (title, grid, "\n".join(below)) if part)


def lay_out(
    header: Sequence[str],
    sections: Sequence[Sequence[Sequence[str]]],
    labels: int,
    *,
    first_width: int | None = None,
    rules: bool = True,
) -> str:
    """Return a table whose first `labels` columns align left. No cell is read as markup.

    >>> print(lay_out(["name", "n"], [[["[b]", "12"]]], labels=1))
    name   n
    --------
    [b]   12
    """
    lines, padding = (_RULES, 1) if rules else (None, 2)
    grid = rich.table.Table(box=lines, show_edge=False, pad_edge=False, padding=(0, 0, 0, padding))
    for place, name in enumerate(header):
        grid.add_column(
            Text(name),
            justify="left" if place < labels else "right",
            overflow="fold",
            max_width=None if place else first_width,
        )
    columns = list(zip(header, *chain(*sections), strict=True))
    width = sum(max(map(cell_len, column)) + 2 for column in columns)
    fits = width <= WIDTH and not first_width and "".join(chain(*columns)).isprintable()
    for section in sections:
        # rich is slow for each row. So where no cell wraps, all rows go in as one of many lines.
        for cells in [map("\n".join, zip(*section, strict=True))] if fits and section else section:
            grid.add_row(*map(Text, cells))
        grid.add_section()
    console = Console(
        file=io.StringIO(), width=WIDTH, height=25, color_system=None, force_jupyter=False
    )
    rendered = console.render_lines(grid, pad=False)
    return "\n".join("".join(segment.text for segment in line).rstrip() for line in rendered)


def to_csv(rows: Sequence[dict[str, Any]]) -> bytes:
    """Return the rows in UTF-8, with the byte order mark that Excel needs.

    Text that a spreadsheet would take for a formula gets an apostrophe.
    """
    import pandas as pd  # which is slow to load, and not needed to print a table

    def guarded(value: Any) -> Any:
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value

    cells = [{name: guarded(value) for name, value in row.items()} for row in rows]
    text = pd.DataFrame(cells, dtype=object).to_csv(index=False, lineterminator="\r\n")
    return text.encode("utf-8-sig", errors="backslashreplace")


_SPECIAL = {
    **{character: "\\" + character for character in "#$%&_{}"},
    # Without braces, LaTeX reads [ or * after \\ as its argument, and joins -- into a dash.
    **{character: "{" + character + "}" for character in "[]*-"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
}

_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))

_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}


def escape(text: str) -> str:
    r"""Return ASCII that typesets as `text`. A sign that plain LaTeX lacks shows its code point.

    >>> print(escape("$x_1$ & α-Hämoglobin 中"))
    \$x\_1\$ \& $\alpha${-}H\"{a}moglobin {[}U+4E2D{]}
    """
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(character: str) -> str:
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], parts[1:]
    if character in _SPECIAL:
        return _SPECIAL[character]
    if character in _GREEK:
        return f"$\\{_GREEK[character]}$"
    if " " <= character <= "~":
        return character
    if letter.isascii() and letter.isalpha() and accent in _ACCENTS:
        return f"\\{_ACCENTS[accent]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"


def latex(table: Table) -> str:
    """Return one floating table that needs no package. Its notes go into the caption."""
    columns = ["l" if place < table.labels else "r" for place in range(len(table.header))]
    if table.prose:
        columns[-1] = r"p{0.7\linewidth}"
    lines = [
        r"\begin{table}[htp]",
        r"\centering\scriptsize\setlength{\tabcolsep}{2.5pt}",
        rf"\caption{{{escape(' '.join([f'{table.title}.', *table.notes]))}}}",
        rf"\begin{{tabular}}{{{''.join(columns)}}}",
    ]
    for section in [table.header], *table.sections:
        lines += [r"\hline", *map(_line, section)]
    return "\n".join([*lines, r"\hline", r"\end{tabular}", r"\end{table}", ""])


def _line(cells: Sequence[str]) -> str:
    return " & ".join(map(escape, cells)) + r" \\"
