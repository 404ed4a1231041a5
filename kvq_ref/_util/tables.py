"""Cells of text, laid out in columns."""

import io
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

#: The same on every terminal and in a pipe, so that no cell is ever cut short.
WIDTH = 100

_RULES = box.Box("    \n    \n -- \n    \n -- \n    \n    \n    \n", ascii=True)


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
    grid = Table(box=lines, show_edge=False, pad_edge=False, padding=(0, 0, 0, padding))
    for place, name in enumerate(header):
        grid.add_column(
            Text(name),
            justify="left" if place < labels else "right",
            overflow="fold",
            max_width=None if place else first_width,
        )
    for section in sections:
        for cells in section:
            grid.add_row(*map(Text, cells))
        grid.add_section()
    console = Console(
        file=io.StringIO(), width=WIDTH, height=25, color_system=None, force_jupyter=False
    )
    rendered = console.render_lines(grid, pad=False)
    return "\n".join("".join(segment.text for segment in line).rstrip() for line in rendered)
