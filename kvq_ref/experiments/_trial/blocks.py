"""From a data set and a split to what the methods see. Only the training block is fitted on."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from kvq_ref._types import Indices, Matrix, Vector
from kvq_ref._validation import is_indefinite, largest_entry
from kvq_ref.correction import DistanceConversion, SpectrumCorrection
from kvq_ref.experiments._trial.splits import Split
from kvq_ref.kernels import Gaussian


@dataclass(frozen=True, eq=False)
class Blocks:
    """The corrected training matrix and test rows, with their classes."""

    gram: Matrix
    classes: Indices
    test_rows: Matrix
    test_classes: Indices
    #: Each test point's k(x, x), where one fits the corrected matrix.
    diagonal: Vector | None
    indefinite: bool

    def test_error(self, predicted: Indices) -> float:
        """Return the share of test points with a wrong label."""
        return float(np.mean(predicted != self.test_classes))


def variance(gram: Matrix) -> float:
    """Return the points' mean squared distance to their centre, or 1 if they all coincide."""
    spread = float(gram.diagonal().mean() - gram.mean())
    return spread if spread > 1e-12 * largest_entry(gram) else 1.0


def similarities(matrix: Matrix, kind: str, train: Indices, test: Indices) -> tuple[Matrix, Matrix]:
    """Return the similarities of the training points, and of the test points, to the former."""
    if kind == "vectors":
        block, rows = _scaled(matrix[train], matrix[test])
        kernel = Gaussian().for_data(block)
        return kernel(block), kernel(rows, block)
    block, rows = _scaled(matrix[np.ix_(train, train)], matrix[np.ix_(test, train)])
    if kind == "similarities":
        return block, rows
    conversion = DistanceConversion(squared=kind == "squared-distances")
    return _scaled(conversion.fit_transform(block), conversion.transform(rows))


def prepare(
    matrix: Matrix, kind: str, classes: Indices, split: Split, correction: str, from_zero: bool
) -> Blocks:
    """Convert, scale and correct. With `from_zero`, the training block first spans [0, 1]."""
    block, rows = similarities(matrix, kind, split.train, split.test)
    if from_zero:
        block, rows = _scaled(block - block.min(), rows - block.min())
    corrector = SpectrumCorrection(correction)
    gram, diagonal = corrector.fit_transform(block), None
    with suppress(ValueError):  # raw and shifted rows of an indefinite matrix have none
        diagonal = corrector.diagonal(rows)
    indefinite = correction == "raw" and is_indefinite(gram)
    test_rows = corrector.transform(rows)
    return Blocks(gram, classes[split.train], test_rows, classes[split.test], diagonal, indefinite)


def _scaled(block: Matrix, rows: Matrix) -> tuple[Matrix, Matrix]:
    """Make the block's largest entry 1, so that no unit of the input can overflow a square."""
    scale = largest_entry(block) or 1.0
    return block / scale, rows / scale
