"""Set kernel RSLVQ, with its defaults, beside an SVM and beside its own OMP approximation.

    python benchmarks/similarity_accuracy.py DIR

DIR holds AuraSonar.mat, Protein.mat and Voting.mat; docs/results.md says where to get them. All
methods meet the same 20 stratified 80/20 splits, for each of five seeds. The exit status is 1 if
dense errs a point more than the SVM, or OMP three points more than dense, for any of them.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from _timing import verdict
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.svm import SVC

from kvq_ref import KernelRSLVQ, SpectrumCorrection, data, sparsify


def errors(dataset: data.Dataset, method: str, seed: int) -> np.ndarray:
    """Return the mean test errors of dense kernel RSLVQ, of OMP at k = 10 and of the SVM."""
    S, y, scores = dataset.matrix, dataset.labels, []
    for train, test in StratifiedShuffleSplit(20, test_size=0.2, random_state=seed).split(S, y):
        correction = SpectrumCorrection(method)
        gram = correction.fit_transform(S[np.ix_(train, train)])
        gram, rows = gram / gram.max(), correction.transform(S[np.ix_(test, train)]) / gram.max()
        dense = KernelRSLVQ(kernel="precomputed", random_state=seed).fit(gram, y[train])
        svm = SVC(C=1, kernel="precomputed").fit(gram, y[train])
        scores.append([m.score(rows, y[test]) for m in (dense, sparsify(dense, "omp", k=10), svm)])
    return 1 - np.mean(scores, axis=0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder, results = parser.parse_args().folder, []
    for name, method in ("AuraSonar", "clip"), ("Protein", "flip"), ("Voting", "clip"):
        dataset = data.load(folder / f"{name}.mat")
        for seed in range(5):
            dense, omp, svm = errors(dataset, method, seed)
            claim = f"{name}, seed {seed}: dense {dense:.2%}, OMP {omp:.2%}, SVM {svm:.2%}"
            results.append(verdict(claim, dense <= svm + 0.01 and omp <= dense + 0.03))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
