"""Set the CPU time of the default ``kvq-ref compare`` beside that of an earlier commit.

    python benchmarks/compare_time.py [COMMIT]

COMMIT is b61c34f by default, and is taken from this clone's history. The two commands run at the
same time, so that they meet the same load, and each in one process. The exit status is 1 if today's
takes longer, or lacks a row.
"""

import argparse
import io
import json
import resource
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from _timing import verdict

ROOT = Path(__file__).parents[1]


def start(folder: str | Path) -> subprocess.Popen[bytes]:
    """Start the default comparison of the package in this folder."""
    command = [sys.executable, "-m", "kvq_ref", "compare", "--jobs", "1", "--json"]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def finish(process: subprocess.Popen[bytes]) -> tuple[float, set[tuple[str, int | None]]]:
    """Return its CPU time, which the system books once it has been waited for, and its rows."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output, _ = process.communicate()
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return seconds, {(row["method"], row["k"]) for row in json.loads(output)["rows"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commit", nargs="?", default="b61c34f")
    commit = parser.parse_args().commit
    archive = subprocess.check_output(["git", "archive", "--format=zip", commit], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder:
        zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
        (new, new_rows), (old, old_rows) = map(finish, [start(ROOT), start(folder)])
    claim = (
        f"{len(new_rows)} rows in {new:.0f} s, against {len(old_rows)} in {old:.0f} s at {commit}: "
        f"{new / old:.2f} of the time"
    )
    return 0 if verdict(claim, new <= old and new_rows >= old_rows) else 1


if __name__ == "__main__":
    sys.exit(main())
