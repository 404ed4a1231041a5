"""Set the CPU time of ``kvq-ref fit`` beside an earlier release's, and measure its memory.

    python benchmarks/fit_cost.py EARLIER [--memory]

EARLIER is a folder with the source of that release, such as ``git worktree add EARLIER b61c34f``
makes. The exit status is 1 if today's takes over 40% of its time, or ten times the matrix's memory.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from _timing import verdict
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.preprocessing import scale

from kvq_ref import data

ROOT = Path(__file__).parents[1]


def cost(source: Path, distances: np.ndarray, labels: np.ndarray) -> tuple[float, int]:
    """Return the CPU seconds and, on Linux, the peak bytes of a fit by the code in `source`."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(matrix := Path(folder, "D.npz"), matrix=distances, labels=labels)
        flags = [matrix, "--kind", "distances", "--out", Path(folder, "model.json")]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(
            [sys.executable, "-m", "kvq_ref", "fit", *flags], cwd=source, **quiet
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise RuntimeError(f"kvq-ref fit failed in {source}.")
    return usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("earlier", type=Path)
    parser.add_argument("--memory", action="store_true", help="also fit 3,000 points")
    arguments, results, digits = parser.parse_args(), [], data.digits()
    X, y = (array[:500] for array in load_breast_cancer(return_X_y=True))
    for case in (digits.matrix, digits.labels), (cdist(scale(X), scale(X), "cityblock"), y):
        (new, _), (old, _) = cost(ROOT, *case), cost(arguments.earlier, *case)
        claim = f"n = {len(case[1])}: {new:.1f} s against {old:.1f} s, or {new / old:.0%}"
        results.append(verdict(claim, new <= 0.4 * old))
    if arguments.memory:
        X, y = make_blobs(3000, n_features=8, cluster_std=7, random_state=0)
        seconds, peak = cost(ROOT, D := cdist(X, X, "cityblock"), y)
        claim = f"n = 3,000: {seconds:.0f} s, and {peak / D.nbytes:.1f} times the matrix's memory"
        results.append(verdict(claim, peak <= 10 * D.nbytes))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
