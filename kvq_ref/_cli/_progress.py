"""How far a long command has come, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from kvq_ref._cli._terminal import tell


@contextmanager
def showing_progress() -> Iterator[Callable[[int, int], None]]:
    """Yield a function of the finished and of all splits: a bar on a terminal, else lines."""
    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("splits"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
    )

    def show(done: int, total: int) -> None:
        if not bar.tasks:
            bar.add_task("", total=total)
            if done:
                tell(f"going on from {done} of {total} splits that an earlier run finished")
            if console.is_interactive:
                bar.start()
        bar.update(bar.task_ids[0], completed=done)
        if not console.is_interactive:
            tell(f"{done}/{total} splits")

    try:
        yield show
    finally:
        if console.is_interactive:
            bar.stop()
