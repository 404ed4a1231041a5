"""From a data set and a split to what the methods see. Only the training block is fitted on."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from kvq_ref._util.splits import Split, number_classes
from kvq_ref._util.types import Indices, Matrix, Vector
from kvq_ref._util.validation import is_indefinite, largest_entry
from kvq_ref.correction import DistanceConversion, DistanceKernel, SpectrumCorrection
from kvq_ref.data import Dataset
from kvq_ref.experiments._plan import Plan
from kvq_ref.kernels import Gaussian


@dataclass(frozen=True, eq=False)
class Blocks:
    """The training block and the test rows, raw and as the fitted steps in `front` leave them."""

    raw: Matrix
    raw_rows: Matrix
    front: list[Any]
    gram: Matrix
    test_rows: Matrix
    #: Each test point's k(x, x), where one fits the corrected matrix.
    diagonal: Vector | None
    indefinite: bool
    #: Whether an entry of `test_rows` depends on the whole of its raw row.
    mixes_columns: bool
    #: The t of exp(−D/t), in the unit of measurement of the user's distances.
    width: float | None
    #: For vectors, those of the training points and those of the test points.
    vectors: tuple[Matrix, Matrix] | None


def prepare(dataset: Dataset, split: Split, plan: Plan) -> Blocks:
    """Scale the split's part of the data, turn it into similarities, and correct those."""
    raw, raw_rows, vectors, scale = _raw(dataset, split.train, split.test, plan)
    classes = number_classes(dataset.labels[split.train])[1]
    block, rows, front = raw, raw_rows, _from_distances(dataset.kind, plan.width, scale)
    for step in front:
        block, rows = step.fit_transform(block, classes), step.transform(rows)
    corrector = SpectrumCorrection(plan.correction)
    gram, diagonal = corrector.fit_transform(block), None
    with suppress(ValueError):  # no k(x, x) fits "raw" or "shift" rows of an indefinite matrix
        # np.array drops any attached k(x, x). That gives t K⁺ tᵀ, which certify needs.
        diagonal = corrector.diagonal(np.array(rows))
    centres = bool(front) and plan.width == "linear"
    projects = plan.correction in ("clip", "flip") and corrector.eigenvalues_[-1] < 0
    return Blocks(
        raw,
        raw_rows,
        [*front, corrector],
        gram,
        corrector.transform(rows),
        diagonal,
        indefinite=plan.correction == "raw" and is_indefinite(gram),
        mixes_columns=bool(centres or projects or plan.correction == "square"),
        width=front[0].width_ * scale if front and not centres else None,
        vectors=vectors,
    )


def similarities(dataset: Dataset, plan: Plan) -> Matrix:
    """Return the uncorrected similarities of all the points, scaled to a largest entry of 1."""
    points = np.arange(len(dataset.matrix))
    matrix, _, _, scale = _raw(dataset, points, points[:1], replace(plan, from_zero=False))
    for step in _from_distances(dataset.kind, plan.width, scale):
        matrix = step.fit_transform(matrix, dataset.labels)
    return matrix / (largest_entry(matrix) or 1.0)


def variance(gram: Matrix) -> float:
    """Return the points' mean squared distance to their centre, or 1 if they all coincide."""
    spread = float(gram.diagonal().mean() - gram.mean())
    return spread if spread > 1e-12 * largest_entry(gram) else 1.0


def _raw(
    dataset: Dataset, train: Indices, test: Indices, plan: Plan
) -> tuple[Matrix, Matrix, tuple[Matrix, Matrix] | None, float]:
    """Return the training block, the test rows, any vectors, and what distances were divided by.

    The proximities of vectors are those of a Gaussian kernel with its default bandwidth.
    """
    matrix, vectors = dataset.matrix, None
    if dataset.kind == "vectors":
        X, X_test, scale = _scaled(matrix[train], matrix[test])
        if plan.standardise:
            scaler = StandardScaler().fit(X)
            X, X_test = scaler.transform(X), scaler.transform(X_test)
        kernel = Gaussian().for_data(X)
        block, rows, vectors = kernel(X), kernel(X_test, X), (X, X_test)
    else:
        block, rows, scale = _scaled(matrix[np.ix_(train, train)], matrix[np.ix_(test, train)])
    if plan.from_zero:
        block, rows, _ = _scaled(block - block.min(), rows - block.min())
    return block, rows, vectors, scale**0.5 if dataset.kind == "squared-distances" else scale


def _from_distances(kind: str, width: float | str, scale: float) -> list[Any]:
    """Return the step that makes similarities of distances. Other kinds of data need none."""
    squared = kind == "squared-distances"
    if not kind.endswith("distances"):
        return []
    if width == "linear":
        return [DistanceConversion(squared)]
    return [DistanceKernel(width if isinstance(width, str) else width / scale, squared)]


def _scaled(block: Matrix, rows: Matrix) -> tuple[Matrix, Matrix, float]:
    """Divide both by the block's largest entry, so that no square overflows. Return that too."""
    scale = largest_entry(block) or 1.0
    return block / scale, rows / scale, scale
