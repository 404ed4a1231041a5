"""The ``kvq-ref`` command. This file imports nothing slow, so that it can be stopped at once."""

import os
import sys
from collections.abc import Sequence
from signal import SIGINT, SIGTERM, raise_signal
from threading import Timer
from typing import Any

from kvq_ref._util.signals import handling


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: after a signal, 128 plus its number."""
    with handling(_exit_at_once, SIGINT, SIGTERM):
        from kvq_ref._cli._commands import run

    received = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def repeat_if_interrupt(dropped: Any) -> None:
        """Send the signal again if a finaliser or a C callback discarded its KeyboardInterrupt."""
        if received and dropped.exc_type is KeyboardInterrupt:
            Timer(0.01, raise_signal, received[-1:]).start()
        else:
            usual_hook(dropped)

    usual_hook, sys.unraisablehook = sys.unraisablehook, repeat_if_interrupt
    try:
        with handling(interrupt, SIGINT, SIGTERM):
            return run(argv)
    except KeyboardInterrupt as advice:
        print(f"kvq-ref: interrupted. {advice}".strip(), file=sys.stderr)
    except Exception:  # a compiled library that is loading turns Ctrl-C into an ImportError
        if not received:
            raise
    finally:
        sys.unraisablehook = usual_hook
    return 128 + max(received, default=SIGINT)


def _exit_at_once(number: int, frame: object) -> None:
    """Exit at once on a signal during the imports, which might catch or print an exception."""
    print("kvq-ref: interrupted.", file=sys.stderr, flush=True)
    os._exit(128 + number)
