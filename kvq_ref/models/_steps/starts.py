"""Where the prototypes start, if the user does not say."""

import numpy as np
from numpy.random import RandomState
from sklearn.cluster import KMeans

from kvq_ref._scales import distances_from
from kvq_ref._types import Indices, Mask, Matrix, Vector
from kvq_ref.models._base import Model
from kvq_ref.models._steps.values import Data

#: A point this many times farther from its class's centre than the median one is an outlier.
_OUTLYING = 20


def random_points(model: Model, data: Data, count: int, random: RandomState) -> Indices:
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


def class_centres(data: Data, label: int, count: int, random: RandomState) -> Matrix:
    """Return the k-means centres of a class."""
    members = members_of(data, label)
    middle = np.median(data.X[members], axis=0)
    members = members[_inliers(np.linalg.norm(data.X[members] - middle, axis=1))]
    points, weights = data.X[members], None if data.weights is None else data.weights[members]
    if count == 1:
        centres = np.average(points, axis=0, weights=weights, keepdims=True)
    elif len(different := np.unique(points, axis=0)) <= count:
        centres = different[np.arange(count) % len(different)]
    else:
        centres = KMeans(count, random_state=random).fit(points, None, weights).cluster_centers_
    return centres.clip(points.min(axis=0), points.max(axis=0))  # rounding may leave the domain


def convex_weights(
    data: Data, units: Indices, gram: Matrix, noise: float, random: RandomState
) -> Matrix:
    """Draw random convex weights for each prototype, on the points of its class."""
    coef = np.zeros((len(units), len(gram)))
    for label in np.unique(units):
        rows, members = units == label, members_of(data, label)
        mean = np.bincount(members, minlength=len(gram)) / len(members)
        middle = members[(gram.diagonal() - 2 * (gram @ mean))[members].argmin()]  # nearest to it
        d = distances_from(middle, gram)[members]
        members = members[_inliers(np.sqrt(d * (d > noise)))]
        coef[np.ix_(rows, members)] = random.dirichlet(np.ones(len(members)), size=rows.sum())
    if data.weights is not None:
        coef *= data.weights / (coef @ data.weights)[:, None]
    return coef


def _inliers(radii: Vector) -> Mask:
    """Mark all but the far outliers, which would strand a prototype, by their distances."""
    return radii <= (_OUTLYING * np.median(radii) or np.inf)
