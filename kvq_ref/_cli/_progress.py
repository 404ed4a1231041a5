"""How far a long command has come, on standard error."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kvq_ref._cli._terminal import tell

#: In a file or a pipe, a process reports a step only after this many seconds of silence.
_PAUSE = 3

_last_line = time.monotonic()


@contextmanager
def showing_progress() -> Iterator[Callable[[int, int], None]]:
    """Yield a function that shows how many splits are finished, of how many."""
    first = True

    def show(done: int, total: int) -> None:
        nonlocal first
        if first and done:
            tell(f"going on from {done} of {total} splits that an earlier run finished")
        first = False
        _status(f"{done}/{total} splits")

    try:
        yield show
    finally:
        if _on_terminal():
            _status("")


def show_step(text: str) -> None:
    """Show which step a split has reached. Worker processes call this directly."""
    if _on_terminal() or time.monotonic() - _last_line >= _PAUSE:
        _status(text)


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _status(text: str) -> None:
    """On a terminal, overwrite the last status. Elsewhere, add a line."""
    global _last_line
    if not _on_terminal():
        _last_line = time.monotonic()
        return tell(text)
    room = shutil.get_terminal_size().columns - 1
    line = "".join(filter(str.isprintable, text))[-room:]
    print(f"{line:{room}}", end="\r", file=sys.stderr, flush=True)
