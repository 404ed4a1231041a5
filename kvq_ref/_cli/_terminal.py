"""Tables, messages and progress. A user's text is never read as markup or as a control code."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from kvq_ref._util.tables import Table, as_text, printable

#: In a file or a pipe, a process reports a step only after this many seconds of silence.
_PAUSE = 3

_last_line = time.monotonic()

#: The bar that this process is showing. A worker process has none.
_bars: list[Progress] = []


def tell(message: str) -> None:
    """Write a message on standard error."""
    if sys.stderr is not None:
        lines = "\n".join(map(printable, message.split("\n")))
        sys.stderr.write(f"kvq-ref: {lines}\n")  # In one piece, since workers write here too.


def print_table(table: Table) -> None:
    """Write a table, with its title and its notes, on standard output."""
    sections = [[list(map(_encodable, row)) for row in section] for section in table.sections]
    table = table._replace(title=_encodable(table.title), sections=sections)
    header, notes, remarks = (
        list(map(_encodable, texts)) for texts in (table.header, table.notes, table.remarks)
    )
    print(as_text(table._replace(header=header, notes=notes, remarks=remarks)), end="")


def _encodable(text: str) -> str:
    """Escape the characters that stdout cannot encode, before the columns are measured."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if not "±".encode(encoding, errors="ignore"):
        text = text.replace(" ± ", " +-")
    return printable(text).encode(encoding, errors="backslashreplace").decode(encoding)


@contextmanager
def showing_progress() -> Iterator[Callable[[int, int], None]]:
    """Yield a function that shows how many splits are finished, of how many.

    A terminal gets a bar, which is cleared at the end. A file or a pipe gets lines.
    """
    bar = Progress(
        BarColumn(20),
        TimeElapsedColumn(),
        TextColumn("{task.description} {task.fields[step]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    task = bar.add_task("", total=None, step="")

    def show(done: int, total: int) -> None:
        if done and bar.tasks[0].total is None:
            tell(f"going on from {done} of {total} splits that an earlier run finished")
        bar.update(task, completed=done, total=total, description=f"{done}/{total} splits")
        if not _on_terminal():
            _line(f"{done}/{total} splits")

    _bars.append(bar)
    try:
        with bar if _on_terminal() else nullcontext():
            yield show
    finally:
        _bars.pop()


def show_step(text: str) -> None:
    """Show what is being done, inside `showing_progress`. Worker processes call this directly."""
    for bar in _bars:
        bar.update(bar.task_ids[0], step="".join(filter(str.isprintable, text)))
    if not _on_terminal() and time.monotonic() - _last_line >= _PAUSE:
        _line(text)


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _line(text: str) -> None:
    global _last_line
    _last_line = time.monotonic()
    tell(text)
