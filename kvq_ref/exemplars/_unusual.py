"""Where the training points lay, so that a model can tell an object that is unlike them all."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.covariance import ledoit_wolf_shrinkage

from kvq_ref._util.arrays import Indices, Matrix, Vector, largest_entry
from kvq_ref.exemplars._method import clipped
from kvq_ref.kernels.scales import median_distance

#: With fewer training points, no `UsualRegion` is fitted.
FEWEST = 10

#: The limit is this multiple of the 99th percentile of the training points' Mahalanobis distances.
#: The factor allows for the sampling error of a percentile of only 100 points.
MARGIN = 1.1


@dataclass(frozen=True, eq=False)
class UsualRegion:
    r"""An ellipsoid around each class's training points, in their proximities to the exemplars.

    A row is unusual if its Mahalanobis distance to every class's mean is above the `limit`:

    .. math:: \min_c \|(x - \mu_c) A\| > \text{limit}

    Here :math:`x` is a row of similarities, or of plain distances :math:`D`. Distances get two more
    entries, :math:`u \log(\bar D/u + 0.01)` for their mean and the same for their largest, so that
    too small a unit of measurement stands out as clearly as too large a one.

    >>> points = np.random.default_rng(0).normal(size=(50, 1))
    >>> region = UsualRegion.of(abs(points - points[:2].T), np.arange(2), np.zeros(50), True)
    >>> (region.distances(abs([[0.5], [9.0]] - points[:2].T)) > region.limit).tolist()
    [False, True]
    """

    #: Each exemplar's proximity to itself, and that of the nearest other training point to it. If
    #: exactly one entry of a row lies between them, the object is nearly a copy of that exemplar.
    #: The entry is then replaced by `nearest`, as it was in the exemplar's own row for the fit.
    own: Vector
    nearest: Vector
    #: u, the median distance. It is None for similarities.
    scale: float | None
    #: μ, a row for each class.
    means: Matrix
    #: A, for which AAᵀ is the inverse of the covariance that the classes share.
    whitening: Matrix
    limit: float

    @classmethod
    def of(
        cls,
        rows: Matrix,
        exemplars: Indices | None,
        classes: Indices,
        are_distances: bool,
        kept: Indices | slice = slice(None),
    ) -> Self | None:
        """Fit the region to the `kept` training points. `rows` holds all of them.

        `exemplars` is None if the columns belong to prototypes, which have no row of their own.
        """
        tamed = rows if exemplars is None else clipped(rows, exemplars)
        own = (0 if exemplars is None else exemplars), np.arange(rows.shape[1])
        scale = median_distance(rows) if are_distances else None
        ellipsoids = fit_ellipsoids(_extended(tamed[kept], scale), classes[kept])
        return None if ellipsoids is None else cls(rows[own], tamed[own], scale, *ellipsoids)

    def distances(self, rows: Matrix) -> Vector:
        """Return each row's Mahalanobis distance to the nearest class."""
        low, high = np.sort([self.own, self.nearest], axis=0)
        between = (low <= rows) & (rows <= high) & (rows != self.nearest)
        rows = np.where(between & (between.sum(axis=1, keepdims=True) == 1), self.nearest, rows)
        with np.errstate(over="ignore", invalid="ignore"):
            x = _extended(rows, self.scale)
            to_each = [np.linalg.norm((x - mean) @ self.whitening, axis=1) for mean in self.means]
        return np.nan_to_num(np.min(to_each, axis=0), nan=np.inf)

    def check(self, rows: Matrix, kind: str) -> None:
        """Refuse rows most of which are unusual, unless they may be one or two odd objects."""
        distances = self.distances(rows)
        if (count := np.count_nonzero(distances > self.limit)) <= len(rows) / 2:
            return
        ratio = median_distance(rows) / median_distance(self.means[:, : len(self.own)])
        is_scaled = np.median(self.distances(rows / ratio)) <= self.limit < np.median(distances) / 2
        if kind != "vectors" and is_scaled:
            factor = float(f"{ratio**2 if kind == 'squared-distances' else ratio:.1g}")
            cure = f"They may be in another unit, with numbers about {factor:g} times the usual. "
        elif count > 2:
            cure = ""
        else:
            return
        raise ValueError(
            f"Unlike all training points: {count} of {len(rows)} objects. {cure}Check that these "
            f"are {kind.replace('-', ' ')}, in the training data's unit, and that each column "
            "is the one that the model expects."
        )


def fit_ellipsoids(x: Matrix, classes: Indices) -> tuple[Matrix, Matrix, float] | None:
    """Return μ, A and the limit. The covariance is shrunk towards a multiple of I (Ledoit–Wolf)."""
    _, classes, counts = np.unique(classes, return_inverse=True, return_counts=True)
    means = np.array([x[classes == label].mean(axis=0) for label in range(len(counts))])
    size = largest_entry(x - means[classes])
    if len(x) < FEWEST or not size:
        return None
    R, (n, s) = (x - means[classes]) / size, x.shape
    shrinkage = max(ledoit_wolf_shrinkage(R, assume_centered=True), 1e-3)
    covariance = (1 - shrinkage) * R.T @ R / n + shrinkage * np.mean(R**2) * np.eye(s)
    whitening = np.linalg.cholesky(np.linalg.inv(covariance))

    # A training point looks too usual to a region that was fitted to it. Leaving it out makes its
    # residual r longer by the factor c, and takes c rrᵀ from RᵀR (Sherman and Morrison's formula).
    squares = np.square(R @ whitening).sum(axis=1)
    c = (counts / np.maximum(counts - 1, 1))[classes]
    left_out = c * np.sqrt(squares / (1 - (1 - shrinkage) * c * squares / n))
    limit = MARGIN * float(np.quantile(left_out, 0.99))
    # Rounded, since at full precision these two arrays would make up most of a model's file.
    digits = int(np.log10(size))
    return means.round(5 - digits), (whitening / size).round(4 + digits), limit


def _extended(rows: Matrix, scale: float | None) -> Matrix:
    """Append u log(D/u + 0.01) for each row's mean and largest distance D, where u is `scale`."""
    if scale is None:
        return rows
    summary = np.column_stack([rows.mean(axis=1), rows.max(axis=1)]).clip(min=0)
    return np.hstack([rows, scale * np.log(summary / scale + 0.01)])
