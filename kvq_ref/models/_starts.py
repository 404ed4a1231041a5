"""The training points from which the prototypes start."""

import numpy as np

from kvq_ref._types import Indices, Mask, Vector
from kvq_ref.models._base import Model
from kvq_ref.models._fitting import Data

#: A point this many times farther from its class's centre than the median one is an outlier.
_OUTLYING = 20


def random_points(model: Model, data: Data, count: int, random: np.random.RandomState) -> Indices:
    """Draw a point for each prototype of a quantiser."""
    points = random.permutation(data.kept)
    if model.solver == "batch":  # a batch map that starts on copies of one point stays collapsed
        points = distinct(data, points)
    return np.resize(points, count)


def distinct(data: Data, points: Indices) -> Indices:
    """Drop the points that repeat an earlier one. Sorting whole rows of a Gram matrix is slow."""
    fingerprints = np.vecdot(data.X, np.sin(np.arange(1, data.X.shape[1] + 1)))[points]
    return points[np.sort(np.unique(fingerprints, return_index=True)[1])]


def members_of(data: Data, label: int) -> Indices:
    """Return the points of a class that have a weight."""
    return data.kept[data.targets[data.kept] == label]


def inliers(radii: Vector) -> Mask:
    """Mark all but the far outliers, which would strand a prototype, by their distances."""
    return radii <= (_OUTLYING * np.median(radii) or np.inf)
