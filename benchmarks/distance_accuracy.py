"""Set the kernel on distances beside the nearest neighbour, double centring and a tuned SVM.

    python benchmarks/distance_accuracy.py [DIR]

DIR holds .npz files with a condensed matrix D and its labels, such as GunPoint.npz and
ArrowHead.npz; docs/exemplars.md says what those are. Three matrices need no file. All methods meet
the same stratified 75/25 splits. The exit status is 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from _timing import verdict
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from kvq_ref import (
    DistanceConversion,
    DistanceKernel,
    KernelRSLVQ,
    SpectrumCorrection,
    data,
    distil,
)

COLUMNS = "neighbour", "SVM", "linear", "linear 3", "dense", "3 a class", "% unusual"

#: How many of the first series the UCR archive takes for training.
ARCHIVE = {"GunPoint": 50, "ArrowHead": 36}

#: The most that the dense model and three exemplars a class may err.
TARGETS = {"GunPoint": (7, 7), "GunPoint, archive": (10, 10), "ArrowHead, archive": (31, 100)}


def matrices(folder: Path | None) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for path in sorted(folder.glob("*.npz")) if folder else ():
        with np.load(path) as arrays:
            yield path.stem, squareform(arrays["D"]), arrays["labels"]
    yield "digits", data.digits().matrix, data.digits().labels
    X, y = load_wine(return_X_y=True)
    yield "wine", squareform(pdist(scale(X))), y
    X, y = load_breast_cancer(return_X_y=True)
    yield "breast cancer", squareform(pdist(scale(X)[::2], "cityblock")), y[::2]


def svm_labels(D: np.ndarray, y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Predict by an SVM on exp(−D/t), whose t and C err least in four folds of D."""
    folds = list(StratifiedKFold(4, shuffle=True, random_state=0).split(D, y))

    def predict(t: float, C: float, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        svm = SVC(kernel="precomputed", C=C).fit(np.exp(-D[np.ix_(train, train)] / t), y[train])
        return svm.predict(np.exp(-rows[:, train] / t))

    grid = [(t, C) for t in np.median(D[D > 0]) / [0.5, 1, 2, 4, 8] for C in (1, 10, 100)]
    wrong = [sum(np.sum(predict(*each, a, D[b]) != y[b]) for a, b in folds) for each in grid]
    return predict(*grid[np.argmin(wrong)], np.arange(len(y)), rows)


def measure(D: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> list[float]:
    """Return one split's figures in %, in the order of `COLUMNS`."""
    X, rows, known = D[np.ix_(train, train)], D[np.ix_(test, train)], y[train]
    labels = [known[rows.argmin(axis=1)], svm_labels(X, known, rows)]
    for first in DistanceConversion(), DistanceKernel():
        model = KernelRSLVQ(kernel="precomputed", batch_size=16, random_state=0)
        dense = make_pipeline(first, SpectrumCorrection(), model).fit(X, known)
        small = distil(dense, X, 3 * len(dense.classes_))
        labels += [dense.predict(rows), small.predict(rows[:, small.exemplars])]
    marked = small.unusual(rows[:, small.exemplars])
    return [100 * np.mean(each) for each in (*(each != y[test] for each in labels), marked)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--splits", type=int, default=20)
    arguments, table = parser.parse_args(), {}
    splitter = StratifiedShuffleSplit(arguments.splits, test_size=0.25, random_state=0)
    for name, D, y in matrices(arguments.folder):
        table[name] = np.mean([measure(D, y, *split) for split in splitter.split(D, y)], axis=0)
        if name in ARCHIVE:
            table[f"{name}, archive"] = measure(D, y, *np.split(np.arange(len(y)), [ARCHIVE[name]]))
    table["mean"] = np.mean([row for name, row in table.items() if "archive" not in name], axis=0)
    print(f"{'':20}", *(f"{name:>10}" for name in COLUMNS))
    for name, row in table.items():
        print(f"{name:20}", *(f"{value:10.1f}" for value in row))

    neighbour, svm, _, _, dense, small, _ = table["mean"]
    results = [
        verdict(f"dense is {dense - svm:+.1f} from the SVM, at most +0.5", dense <= svm + 0.5),
        verdict("three exemplars a class beat the nearest neighbour", small < neighbour),
        verdict(
            "at most 3% are marked", max(table[name][-1] for name in table if "," not in name) <= 3
        ),
    ]
    for name in sorted(table.keys() & TARGETS.keys()):
        met = np.less_equal(table[name][4:6], TARGETS[name]).all()
        results.append(verdict(f"{name} errs at most {TARGETS[name]}", met))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
