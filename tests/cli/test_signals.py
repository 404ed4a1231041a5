"""Stopping the command: during its imports, and while its workers run."""

import os
import signal
import subprocess
import sys

import pytest

from kvq_ref._cli import main

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

#: Sends the signal in the middle of the first import of NumPy, whoever makes it.
PRELUDE = """
import os, runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(
    lambda event, args: event == "import" and args[0] == "numpy" and os.kill(os.getpid(), {})
)
sys.argv = ["kvq-ref", "compare"]
"""


@pytest.mark.parametrize(
    ("start", "number"),
    [
        ("from kvq_ref._cli import main; sys.exit(main())", signal.SIGINT),
        ("runpy.run_module('kvq_ref', {}, '__main__')", signal.SIGTERM),
    ],
    ids=["kvq-ref", "python -m kvq_ref"],
)
def test_a_signal_during_the_imports_prints_one_line(start, number):
    program = PRELUDE.format(int(number)) + start
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (128 + number, "kvq-ref: interrupted.\n")


def test_a_terminated_run_leaves_no_worker_and_no_lock(tmp_path, capsys):
    arguments = ["compare", "--methods", "knn", "--splits", "500", "--out", str(tmp_path)]
    command = [sys.executable, "-m", "kvq_ref", *arguments, "--jobs", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        assert any("1/500" in line for line in run.stderr)
        assert main(arguments) == 2
        assert "in use by another run" in capsys.readouterr().err
        run.terminate()
        # The workers share this pipe, so it ends only when the last of them has.
        assert "Traceback" not in run.communicate(timeout=120)[1]
        assert run.returncode == 143
    for split in (tmp_path / "splits").rglob("*.json.gz"):
        split.unlink()  # so that a shorter experiment may have the folder
    assert main([*arguments, "--splits", "1", "--jobs", "1"]) == 0
