"""The figures of Hofmann and Hammer, and the settings that we chose where they state none.

D. Hofmann and B. Hammer, "Sparse approximations for kernel learning vector quantization",
ESANN 2013, Tables 1 and 2. They take the k-NN and SVM columns from Chen et al., JMLR 10 (2009).
"""

from typing import NamedTuple

from kvq_ref.experiments._plan import Step

CREDIT = "Hofmann & Hammer, ESANN 2013"
CORRECTIONS = ("raw", "clip", "flip")
SPLITS = 20


class Benchmark(NamedTuple):
    """The paper's number of points, and our number of prototypes a class."""

    points: int
    prototypes_per_class: int


BENCHMARKS = {
    "Amazon47": Benchmark(204, 2),
    "AuralSonar": Benchmark(100, 5),
    "FaceRec": Benchmark(945, 1),
    "Patrol": Benchmark(241, 3),
    "Protein": Benchmark(213, 5),
    "Voting": Benchmark(435, 10),
}

TABLE_1 = (Step("knn"), Step("svm"), Step("dense"), Step("sparse_training"))
TABLE_2 = tuple(
    Step(method, k, source)
    for source in ("dense", "sparse_training")
    for method, k in [
        ("nearest_exemplars", 1),
        ("nearest_exemplars", 10),
        ("truncated_hull", 1),
        ("truncated_hull", 10),
        ("omp", None),
    ]
)

# A line each for raw, clip and flip: the test errors of TABLE_1 in per cent, then sparse training's
# non-zeros a prototype, and its loss of density in per cent.
_TABLE_1 = {
    "Amazon47": (
        (16.95, 75.98, 15.37, 43.40, 1.00, 72.70),
        (17.68, 81.34, 15.37, 39.92, 1.00, 72.70),
        (17.56, 84.27, 16.34, 43.18, 1.00, 72.70),
    ),
    "AuralSonar": (
        (17.00, 14.25, 11.50, 17.25, 11.97, 70.08),
        (14.00, 13.00, 11.25, 10.75, 12.75, 68.11),
        (12.75, 13.25, 11.75, 15.50, 12.73, 68.17),
    ),
    "FaceRec": (
        (4.23, 3.92, 3.78, 4.15, 1.00, 81.88),
        (4.15, 4.18, 3.84, 4.13, 1.00, 81.88),
        (4.15, 4.18, 3.60, 4.07, 1.00, 81.88),
    ),
    "Patrol": (
        (11.88, 40.73, 17.50, 41.67, 6.67, 72.32),
        (11.56, 38.75, 17.40, 40.00, 6.71, 72.18),
        (11.67, 47.29, 19.48, 41.56, 6.68, 72.27),
    ),
    "Protein": (
        (29.88, 2.67, 26.98, 38.84, 22.19, 47.77),
        (30.35, 5.35, 4.88, 13.84, 13.37, 68.54),
        (31.28, 1.51, 1.40, 2.21, 13.52, 68.19),
    ),
    "Voting": (
        (5.80, 5.52, 5.46, 5.11, 64.35, 63.02),
        (5.29, 4.89, 5.34, 5.34, 68.67, 60.53),
        (5.23, 4.94, 5.34, 5.80, 59.92, 65.56),
    ),
}

# A line each for raw, clip and flip: the test errors of TABLE_2 in per cent.
_TABLE_2 = {
    "Amazon47": (
        (36.10, 41.12, 32.02, 15.37, 22.68, 43.91, 49.25, 43.08, 43.08, 46.12),
        (31.65, 43.17, 31.45, 15.00, 20.00, 42.02, 52.43, 40.85, 40.85, 40.84),
        (31.28, 45.73, 33.15, 16.46, 20.37, 43.85, 56.59, 43.21, 43.21, 43.57),
    ),
    "AuralSonar": (
        (25.13, 20.00, 55.94, 25.00, 38.00, 29.08, 26.67, 29.81, 17.50, 29.75),
        (24.75, 15.00, 58.50, 23.25, 15.00, 20.75, 16.75, 22.25, 11.00, 15.50),
        (24.75, 17.62, 61.50, 19.75, 26.00, 26.00, 21.50, 27.50, 15.00, 26.25),
    ),
    "FaceRec": (
        (3.70, 36.93, 3.84, 3.78, 3.68, 4.14, 37.18, 4.15, 4.15, 4.15),
        (3.76, 36.97, 3.92, 3.84, 3.68, 4.10, 37.24, 4.13, 4.13, 4.13),
        (3.33, 36.98, 4.21, 3.60, 3.60, 4.13, 37.12, 4.07, 4.07, 4.07),
    ),
    "Patrol": (
        (54.31, 25.19, 67.98, 26.77, 48.75, 54.36, 24.68, 65.09, 40.94, 53.85),
        (32.46, 18.86, 38.82, 24.38, 29.69, 28.67, 22.86, 37.03, 40.21, 46.25),
        (37.42, 20.60, 40.63, 25.42, 33.33, 29.47, 24.23, 40.12, 41.98, 49.90),
    ),
    "Protein": (
        (55.12, 47.53, 42.09, 33.14, 52.44, 48.76, 47.80, 44.53, 43.95, 57.79),
        (22.44, 29.38, 36.28, 27.44, 52.09, 36.63, 33.57, 30.12, 14.77, 30.70),
        (23.26, 24.88, 25.35, 3.95, 49.07, 30.81, 28.26, 18.84, 3.02, 26.74),
    ),
    "Voting": (
        (8.56, 9.48, 86.21, 82.53, 15.57, 13.59, 15.69, 62.82, 41.15, 15.52),
        (8.65, 11.44, 86.44, 82.76, 5.34, 13.62, 13.45, 65.34, 44.02, 5.34),
        (7.84, 10.03, 86.95, 82.53, 5.46, 12.82, 17.42, 65.46, 38.39, 6.55),
    ),
}


def errors(benchmark: str, correction: str) -> dict[Step, float]:
    """Return the paper's test errors, as fractions.

    >>> errors("Protein", "flip")[Step("dense")]
    0.014
    """
    line = CORRECTIONS.index(correction)
    cells = _TABLE_1[benchmark][line][:4] + _TABLE_2[benchmark][line]
    return {step: _share(error) for step, error in zip(TABLE_1 + TABLE_2, cells, strict=True)}


def sparsity(benchmark: str, correction: str) -> tuple[float, float]:
    """Return sparse training's non-zeros a prototype, and its loss of density as a fraction."""
    nonzeros, loss = _TABLE_1[benchmark][CORRECTIONS.index(correction)][4:]
    return nonzeros, _share(loss)


def _share(per_cent: float) -> float:
    return round(per_cent / 100, 4)
