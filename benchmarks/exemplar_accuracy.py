"""Set exemplar models beside their dense source, OMP, random exemplars and a tuned SVM.

    python benchmarks/exemplar_accuracy.py DIR

DIR holds AuraSonar.mat, Protein.mat and Voting.mat; docs/results.md says where to get them. All
methods meet the same stratified 80/20 splits. The exit status is 1 if a small model errs more than
its allowance above the dense one, or if distilling takes longer than the dense fit.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from _timing import best_time, verdict
from scipy.stats import sem
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.pipeline import Pipeline, make_pipeline

from kvq_ref import DistanceConversion, KernelRSLVQ, SpectrumCorrection, data, distil, sparsify
from kvq_ref.data import Dataset
from kvq_ref.exemplars._proximities import linear_form
from kvq_ref.exemplars._selection import RIDGE, Selection, normalised
from kvq_ref.exemplars._source import Source
from kvq_ref.exemplars._weights import fit_weights, temperature
from kvq_ref.experiments import tuned_svm
from kvq_ref.sparse import Search


def cases(folder: Path) -> Iterator[tuple[Dataset, str, dict[int, float]]]:
    """Yield each data set, its correction, and for each size the allowance in percentage points."""
    yield data.load(folder / "Protein.mat"), "flip", {4: 3.5, 12: 3}
    yield data.load(folder / "Voting.mat"), "clip", {6: 1}
    yield data.load(folder / "AuraSonar.mat"), "clip", {6: 4}
    pixels, labels = load_digits(return_X_y=True)
    some = np.random.default_rng(0).permutation(len(pixels))[:400]
    yield Dataset("400 digits", pixels[some], labels[some], "vectors"), "Gaussian", {30: 2}
    yield data.digits(), "clip", {30: 2}


def dense_model(kind: str, correction: str) -> Pipeline:
    if kind == "vectors":
        return make_pipeline("passthrough", KernelRSLVQ(random_state=0))
    conversion = DistanceConversion() if kind == "distances" else "passthrough"
    model = KernelRSLVQ(kernel="precomputed", random_state=0)
    return make_pipeline(conversion, SpectrumCorrection(correction), model)


def at_random(source: Source, F: np.ndarray, rows: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Return the scores from random exemplars, whose weights are fitted as `distil` fits them."""
    S = np.random.default_rng(seed).choice(len(F), size, replace=False)
    F = Selection(F, source.T).columns(S)
    W, b = fit_weights(F, source.T, temperature(source.T, source.classes))
    return (rows[:, S] - F.mean(axis=0)) @ W + b


def least_squares(T: np.ndarray, F: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    """Return the scores from plain least squares: no clipped diagonal, and no refit."""
    columns, _ = normalised(F)
    S = Search(columns.T @ columns, columns.T @ T, np.full(len(F), RIDGE)).exchange(size)
    mean = F[:, S].mean(axis=0)
    return (rows[:, S] - mean) @ np.linalg.lstsq(F[:, S] - mean, T)[0] + T.mean(axis=0)


def measure(
    dataset: Dataset, correction: str, sizes: list[int], splits: int
) -> Iterator[tuple[int, dict[str, float]]]:
    """Yield the test errors in %, and the other figures, for each split and size."""
    M, y, vectors = dataset.matrix, dataset.labels, dataset.kind == "vectors"
    splitter = StratifiedShuffleSplit(splits, test_size=0.2, random_state=0)
    for seed, (train, test) in enumerate(splitter.split(M, y)):
        X, X_test = (M[part] if vectors else M[np.ix_(part, train)] for part in (train, test))
        start = time.process_time()
        dense = dense_model(dataset.kind, correction).fit(X, y[train])
        fit_time, source = time.process_time() - start, Source(dense, X)
        F = linear_form(source.proximities(X), source.kind)
        if vectors:
            gram, corrected = dense[-1].kernel_(X), dense[-1].kernel_(X_test, X)
            rows = corrected
        else:
            gram, corrected = dense[:-1].transform(X), dense[:-1].transform(X_test)
            rows = -(X_test**2) / 2 if dataset.kind == "distances" else X_test
        svm, classes = tuned_svm(gram, y[train]), dense.classes_
        for size in sizes:
            small = distil(dense, X, size)
            labels = {
                "dense": dense.predict(X_test),
                "distil": small.predict(X_test if vectors else X_test[:, small.exemplars]),
                "least squares": classes[least_squares(source.T, F, rows, size).argmax(axis=1)],
                "random": classes[at_random(source, F, rows, size, seed).argmax(axis=1)],
                "OMP": sparsify(dense, "omp", size // len(classes)).predict(X_test),
                "SVM": svm.predict(corrected),
            }
            figures = {name: 100 * np.mean(each != y[test]) for name, each in labels.items()}
            figures["support vectors"] = len(svm[-1].support_)
            figures["time"] = best_time(partial(distil, dense, X, size), repeats=1) / fit_time
            yield size, figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=50)
    arguments, results = parser.parse_args(), []
    for dataset, correction, allowances in cases(arguments.folder):
        measured = list(measure(dataset, correction, list(allowances), arguments.splits))
        for size, allowance in allowances.items():
            runs = [figures for each, figures in measured if each == size]
            mean = {name: np.mean([run[name] for run in runs]) for name in runs[0]}
            above, share = [run["distil"] - run["dense"] for run in runs], mean.pop("time")
            print(f"{dataset.name}, {correction}, {size} exemplars:")
            print("       " + ", ".join(f"{name} {value:.1f}" for name, value in mean.items()))
            claim = f"{np.mean(above):+.1f} ± {sem(above):.1f} above dense, at most {allowance}"
            results.append(verdict(claim, np.mean(above) <= allowance))
            results.append(verdict(f"distilling takes {share:.0%} of the dense fit", share < 1))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
