"""Parallel workers that never outlive their caller."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

import psutil
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from kvq_ref._util.signals import handling


@contextmanager
def in_parallel(
    work: Callable[[Any], Any], tasks: Sequence[Any], jobs: int | None
) -> Iterator[Iterator[Any]]:
    """Yield the results as they come, and stop the workers if the caller leaves early."""
    calls = [delayed(work)(task) for task in tasks]
    count = min(effective_n_jobs(jobs), len(calls) or 1)
    streams = get_active_backend()[0].supports_return_generator
    parallel = Parallel(
        count if count < effective_n_jobs(jobs) else jobs,
        return_as="generator_unordered" if streams else "list",
        batch_size=1,
        max_nbytes=None,
        initializer=_end_with,
        initargs=(os.getpid(),),
    )
    with warnings.catch_warnings(), ExitStack() as stack:
        warnings.filterwarnings("ignore", r"\d+ tasks", UserWarning, "joblib")  # ... were cancelled
        # Workers that start in here ignore Ctrl-C for good, so that none prints a traceback.
        with handling(signal.SIG_IGN, signal.SIGINT):
            if streams:
                results = stack.enter_context(closing(parallel(calls)))
            else:  # joblib's multiprocessing backend returns whole lists, so keep them short
                stack.enter_context(parallel)
                rounds = (calls[start : start + count] for start in range(0, len(calls), count))
                results = (result for batch in rounds for result in parallel(batch))
        yield results


def _end_with(caller: int) -> None:
    """End this worker once the process `caller` has died. A killed caller cannot end it."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(caller).status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
