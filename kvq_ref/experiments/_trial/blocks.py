"""From a data set and a split to what the methods see. Only the training block is fitted on."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from kvq_ref._util.splits import Split
from kvq_ref._util.types import Indices, Matrix, Vector
from kvq_ref._util.validation import is_indefinite, largest_entry
from kvq_ref.correction import DistanceConversion, SpectrumCorrection
from kvq_ref.data import Dataset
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


def prepare(dataset: Dataset, split: Split, correction: str, from_zero: bool) -> Blocks:
    """Scale, convert and correct. With `from_zero`, the training block first spans [0, 1]."""
    raw, raw_rows = _proximities(dataset, split.train, split.test)
    if from_zero:
        raw, raw_rows = _scaled(raw - raw.min(), raw_rows - raw.min())
    block, rows, conversions = raw, raw_rows, _conversions(dataset.kind)
    for conversion in conversions:
        block, rows = conversion.fit_transform(block), conversion.transform(rows)
    corrector = SpectrumCorrection(correction)
    gram, diagonal = corrector.fit_transform(block), None
    with suppress(ValueError):  # raw and shifted rows of an indefinite matrix have none
        diagonal = corrector.diagonal(rows)
    projects = correction in ("clip", "flip") and corrector.eigenvalues_[-1] < 0
    return Blocks(
        raw,
        raw_rows,
        [*conversions, corrector],
        gram,
        corrector.transform(rows),
        diagonal,
        indefinite=correction == "raw" and is_indefinite(gram),
        mixes_columns=bool(conversions or projects or correction == "square"),
    )


def similarities(dataset: Dataset) -> Matrix:
    """Return the similarities of all the points, scaled to a largest entry of 1."""
    points = np.arange(len(dataset.matrix))
    matrix, _ = _proximities(dataset, points, points[:1])
    for conversion in _conversions(dataset.kind):
        matrix = conversion.fit_transform(matrix)
    return matrix / (largest_entry(matrix) or 1.0)


def variance(gram: Matrix) -> float:
    """Return the points' mean squared distance to their centre, or 1 if they all coincide."""
    spread = float(gram.diagonal().mean() - gram.mean())
    return spread if spread > 1e-12 * largest_entry(gram) else 1.0


def _proximities(dataset: Dataset, train: Indices, test: Indices) -> tuple[Matrix, Matrix]:
    """Return the proximities of the training points, and of the test points, to the former."""
    matrix = dataset.matrix
    if dataset.kind != "vectors":
        return _scaled(matrix[np.ix_(train, train)], matrix[np.ix_(test, train)])
    block, rows = _scaled(matrix[train], matrix[test])
    kernel = Gaussian().for_data(block)
    return kernel(block), kernel(rows, block)


def _conversions(kind: str) -> list[DistanceConversion]:
    squared = kind == "squared-distances"
    return [DistanceConversion(squared)] if squared or kind == "distances" else []


def _scaled(block: Matrix, rows: Matrix) -> tuple[Matrix, Matrix]:
    """Make the block's largest entry 1, so that no unit of the input can overflow a square."""
    scale = largest_entry(block) or 1.0
    return block / scale, rows / scale
