"""Handling signals for a while."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def handling(handler: Any, *signals: int) -> Iterator[None]:
    """Let `handler` take these signals, but for those that this process was told to ignore."""
    allowed = threading.current_thread() is threading.main_thread()
    before = {
        number: signal.signal(number, handler)
        for number in signals
        if allowed and signal.getsignal(number) not in (None, signal.SIG_IGN)
    }
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
