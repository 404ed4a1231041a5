"""Stopping the command while it still loads its libraries."""

import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

#: Sends the signal in the middle of the first import of NumPy, whoever makes it.
PRELUDE = """
import os, runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(
    lambda event, args: event == "import" and args[0] == "numpy" and os.kill(os.getpid(), {})
)
sys.argv = ["kvq-ref", "--version"]
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    "start",
    [
        "from kvq_ref._cli import main; sys.exit(main())",
        "runpy.run_module('kvq_ref', {}, '__main__')",
    ],
    ids=["kvq-ref", "python -m kvq_ref"],
)
def test_a_signal_during_the_imports_prints_one_line(start, number):
    program = PRELUDE.format(int(number)) + start
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (128 + number, "kvq-ref: interrupted.\n")
