"""Whether a new object is like the training points, judged by its proximities to the exemplars."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.covariance import ledoit_wolf_shrinkage

from kvq_ref._util.types import Indices, Matrix, Vector
from kvq_ref._util.validation import largest_entry

#: With fewer training points, no region is described.
FEWEST = 10

#: The limit is this multiple of the 99th percentile of the training points' distances. Without a
#: margin, an unlucky sample of 100 points would have over 3% of ordinary objects marked.
MARGIN = 1.25

CANNOT_TELL = (
    "This model cannot tell an unusual object: it comes from a file of version 1, or from under "
    f"{FEWEST} training points. Make it anew with kvq-ref fit or distil."
)


@dataclass(frozen=True, eq=False)
class UsualRegion:
    r"""An ellipsoid around each class's mean row of proximities :math:`\mu_c`.

    A row :math:`x` is unusual if its Mahalanobis distance to every class is above the `limit`:

    .. math:: \min_c \|(x - \mu_c) A\| > \text{limit}

    The `whitening` :math:`A` has :math:`A A^T = \Sigma^{-1}`, for the classes' shared covariance.

    >>> rows = np.random.default_rng(0).normal(size=(50, 2))
    >>> region = UsualRegion.of(rows, classes=np.zeros(50, dtype=int))
    >>> (region.distances(np.array([[1.0, 1.0], [9.0, 0.0]])) > region.limit).tolist()
    [False, True]
    """

    means: Matrix
    whitening: Matrix
    limit: float

    @classmethod
    def of(cls, rows: Matrix, classes: Indices) -> Self | None:
        """Fit the region. The covariance is shrunk towards a sphere, after Ledoit and Wolf."""
        _, classes, counts = np.unique(classes, return_inverse=True, return_counts=True)
        means = np.array([rows[classes == label].mean(axis=0) for label in range(len(counts))])
        scale = largest_entry(rows - means[classes])
        if len(rows) < FEWEST or not scale:
            return None
        R, (n, s) = (rows - means[classes]) / scale, rows.shape
        shrinkage = max(ledoit_wolf_shrinkage(R, assume_centered=True), 1e-3)
        covariance = (1 - shrinkage) * R.T @ R / n + shrinkage * np.mean(R**2) * np.eye(s)
        whitening = np.linalg.cholesky(np.linalg.inv(covariance))

        # A training point looks too usual to a region that was fitted to it. Leaving it out makes
        # its residual r longer by c, and takes c rrᵀ from RᵀR (Sherman and Morrison's formula).
        squares = np.square(R @ whitening).sum(axis=1)
        c = (counts / np.maximum(counts - 1, 1))[classes]
        left_out = c * np.sqrt(squares / (1 - (1 - shrinkage) * c * squares / n))
        return cls(means, whitening / scale, MARGIN * float(np.quantile(left_out, 0.99)))

    def distances(self, rows: Matrix) -> Vector:
        """Return each row's Mahalanobis distance to the nearest class."""
        with np.errstate(over="ignore", invalid="ignore"):
            to_each = [
                np.linalg.norm((rows - mean) @ self.whitening, axis=1) for mean in self.means
            ]
        return np.nan_to_num(np.min(to_each, axis=0), nan=np.inf)


def likely_mistake(region: UsualRegion, rows: Matrix, kind: str) -> str:
    """Undo each common mistake in turn, and name the one after which the rows look most usual."""
    if kind == "vectors":
        return "Check that the features have the training data's units and order."
    factor = np.median(np.abs(rows)) / (np.median(np.abs(region.means)) or 1.0) or 1.0
    mirrored = np.median(region.means) + np.median(rows) - rows
    other = "distances" if kind == "similarities" else "similarities"
    undone = {
        f"They seem to be {other}, but the model takes {kind.replace('-', ' ')}.": mirrored,
        f"Their unit seems wrong: they are about {factor ** (1 + kind.startswith('squared')):.2g} "
        "times the training data's.": rows / factor,
    }
    if kind == "distances":
        undone["They seem to be squared, but the model takes plain distances."] = abs(rows) ** 0.5
    if kind == "squared-distances":
        undone["They seem to be plain distances, but the model takes their squares."] = rows**2
    typical = {cause: np.median(region.distances(each)) for cause, each in undone.items()}
    cause = min(typical, key=typical.__getitem__)
    if typical[cause] <= region.limit:
        return cause
    return (
        f"Check that they are {kind.replace('-', ' ')} and not {other}, that they are measured as "
        "the training data were, and that each column belongs to its exemplar."
    )
