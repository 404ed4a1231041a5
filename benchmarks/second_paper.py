"""Test the claims of Villmann et al. on four sets of vectors, as docs/results.md reports.

    python benchmarks/second_paper.py FOLDER

This takes about eight CPU minutes. FOLDER gets second-paper.csv, with every row.
"""

import argparse
from pathlib import Path

from sklearn.datasets import load_breast_cancer, load_digits, load_wine, make_moons

from kvq_ref.data import Dataset
from kvq_ref.experiments import VECTOR_METHODS, compare, to_csv

SPLITS = 10
SETS = {
    "wine": load_wine(return_X_y=True),
    "breast cancer": load_breast_cancer(return_X_y=True),
    "moons": make_moons(400, noise=0.2, random_state=0),
    "digits": load_digits(return_X_y=True),
}
COLUMNS = (
    *("dataset", "method", "k", "test_error", "test_error_sd", "stored"),
    *("rival", "rival_difference", "rival_low", "rival_high"),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    file, rows = parser.parse_args().folder / "second-paper.csv", []
    for name, (X, y) in SETS.items():
        for count, baselines in (1, ("knn", "svm")), (3, ()):
            results = compare(
                Dataset(name, X, y, "vectors"),
                methods=[*baselines, *VECTOR_METHODS],
                splits=SPLITS,
                prototypes_per_class=count,
            )
            for row in results:
                rows.append({"prototypes_per_class": count} | {key: row[key] for key in COLUMNS})
                print(name, count, row["method"], row["k"] or "", f"{row['test_error']:.1%}")
            file.write_bytes(to_csv(rows))


if __name__ == "__main__":
    main()
