"""Choose the command, and turn whatever goes wrong into a message and an exit status."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence

from kvq_ref._cli._experiments import add_commands as add_experiments
from kvq_ref._cli._fit import add_commands as add_fit
from kvq_ref._cli._oracle import add_commands as add_oracle
from kvq_ref._cli._predict import add_commands as add_predict
from kvq_ref._cli._quantise import add_commands as add_quantise
from kvq_ref._cli._terminal import tell
from kvq_ref._version import __version__

BAD_INPUT, BROKEN_PIPE = 2, 141


def run(argv: Sequence[str] | None) -> int:
    """Run a command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for letters that it cannot encode
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
            status = _dispatch(argv)
        if sys.stdout is not None:
            sys.stdout.flush()
    except BrokenPipeError:
        # The pipe is closed. Redirect stdout, or Python's flush at exit would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except (ValueError, OSError) as error:
        tell(f"error: {error}")
        return BAD_INPUT
    return status


def _dispatch(argv: Sequence[str] | None) -> int:
    parser = argparse.ArgumentParser(
        prog="kvq-ref",
        description="The reference implementation of kernelised vector quantisation.",
        epilog="Start with: kvq-ref compare",
    )
    parser.add_argument("--version", action="version", version=f"kvq-ref {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    add_experiments(commands)
    add_fit(commands)
    add_predict(commands)
    add_quantise(commands)
    add_oracle(commands)
    try:
        args = parser.parse_args(argv)
    except SystemExit as stop:  # argparse has printed the help, or what was wrong
        return int(stop.code or 0)
    try:
        return args.run(args)
    except MemoryError:
        cure = "fewer --jobs, or fewer points" if "jobs" in args else "fewer points"
        raise ValueError(f"There is not enough memory. Use {cure}.") from None
