"""Simulate the verdict of ``compare`` on models whose true errors are known.

    python benchmarks/verdict.py [FOLDER]

Two classes are Gaussian clouds in five dimensions, and each model takes the nearest class mean. The
dense one errs about 8%. Three "smaller" ones see the same points through other noise, which has
some correlation with the dense model's. They truly lose either nothing or just over the margin,
which is where a wrong verdict is likeliest. It takes 90 CPU seconds. FOLDER gets verdict.csv.
"""

import argparse
import itertools
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from kvq_ref._util.splits import draw_split
from kvq_ref.experiments import to_csv
from kvq_ref.experiments._plan import Step
from kvq_ref.experiments._protocol import Protocol
from kvq_ref.experiments._results.verdict import judge

DIMENSIONS, SIGNAL, MARGIN = 5, 1.45, 0.03
STEPS = (Step("dense"), *(Step("distil", k, "dense") for k in (1, 3, 10)))
ROWS = [s._asdict() | dict.fromkeys(["exemplars", "proximities"], s.k or 99) for s in STEPS]


def true_error(signal: float, trained: int) -> float:
    """Return the error on new points, on average over training sets. The means are ± signal e₁."""
    noise = np.random.default_rng(0).normal(size=(2, 50_000, DIMENSIONS)) / np.sqrt(trained / 2)
    mean = signal * np.eye(DIMENSIONS)[0]
    normal, middle = 2 * mean + noise[0] - noise[1], noise.mean(axis=0)
    return float(ndtr(np.vecdot(normal, middle - mean) / np.linalg.norm(normal, axis=1)).mean())


def share_named(points: int, splits: int, correlation: float, loss: float, runs: int) -> float:
    """Return how often the verdict names a smaller model, if each truly has this `loss`."""
    classes, generator = np.arange(points) % 2, np.random.default_rng(0)
    protocol = Protocol("random", [draw_split(classes, 0, n) for n in range(splits)], classes)
    trained = len(protocol.splits[0].train)
    wanted = true_error(SIGNAL, trained) + loss
    weaker = brentq(lambda signal: true_error(signal, trained) - wanted, 0.5, 2, xtol=1e-5)
    named = 0
    for _ in range(runs):
        X = generator.normal(size=(len(STEPS), points, DIMENSIONS))
        X[1:] = correlation * X[0] + np.sqrt(1 - correlation**2) * X[1:]
        X[:, :, 0] += np.outer([SIGNAL, weaker, weaker, weaker], 2 * classes - 1)
        figures = {step: [] for step in STEPS}
        for train, test, _ in protocol.splits:
            means = np.stack(
                [X[:, train[classes[train] == c]].mean(axis=1) for c in (0, 1)], axis=1
            )
            nearest = ((X[:, test, None] - means[:, None]) ** 2).sum(axis=-1).argmin(axis=-1)
            for step, predicted in zip(STEPS, nearest, strict=True):
                figures[step].append({"wrong": test[predicted != classes[test]].tolist()})
        named += any(row.get("within_margin") for row in judge(ROWS, figures, protocol, MARGIN))
    return named / runs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    folder, rows = parser.parse_args().folder, []
    for case in itertools.product((40, 300, 1000), (1, 2, 8, 20), (0.8, 0.97)):
        row = dict(zip(("points", "splits", "correlation"), case, strict=True))
        row["wrong"] = share_named(*case, loss=MARGIN + 1e-4, runs=1000)
        row["found"] = share_named(*case, loss=0, runs=400)
        rows.append(row)
        print(row)
    if folder:
        (folder / "verdict.csv").write_bytes(to_csv(rows))
    return int(max(row["wrong"] for row in rows) > 0.05)


if __name__ == "__main__":
    sys.exit(main())
