"""Tables as LaTeX that needs no package."""

import unicodedata
from collections.abc import Sequence

from kvq_ref.experiments._report.tables import Table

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
    """Return one floating table, with its notes in the caption."""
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
