"""Set the CPU time of the default ``kvq-ref compare`` beside that of an earlier commit.

    python benchmarks/compare_time.py [COMMIT]

COMMIT is 21890b0 by default, and is taken from this clone's history. Each command runs in one
process, so that all of its time is counted. The exit status is 1 if today's needs more than two
thirds of the time, or lacks a row.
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


def timed(folder: str | Path) -> tuple[float, set[tuple[str, int | None]]]:
    """Return the CPU time and the rows of the package in this folder."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "kvq_ref", "compare", "--jobs", "1", "--json"]
    output = subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return seconds, {(row["method"], row["k"]) for row in json.loads(output)["rows"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commit", nargs="?", default="21890b0")
    commit = parser.parse_args().commit
    archive = subprocess.check_output(["git", "archive", "--format=zip", commit], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder:
        zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
        (old, old_rows), (new, new_rows) = timed(folder), timed(ROOT)
    claim = (
        f"{len(new_rows)} rows in {new:.0f} s, against {len(old_rows)} in {old:.0f} s at {commit}: "
        f"{new / old:.2f} of the time"
    )
    return 0 if verdict(claim, new <= 2 / 3 * old and new_rows >= old_rows) else 1


if __name__ == "__main__":
    sys.exit(main())
