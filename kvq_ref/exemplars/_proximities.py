"""From what a user measures to the columns F that a small model weighs."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from kvq_ref._util.types import Array, Indices, Matrix, Vector
from kvq_ref._util.width import distance_kernel
from kvq_ref.exemplars._tables import Names, by_name, numbers
from kvq_ref.kernels import Kernel

#: Each kind of input, and what one proximity is then called.
KINDS = {
    "similarities": "similarity",
    "distances": "distance",
    "squared-distances": "squared distance",
    "vectors": "kernel value",
}

SCALERS = (StandardScaler, RobustScaler, MaxAbsScaler, MinMaxScaler)


def linear_form(proximities: Array, kind: str, width: float | None = None) -> Array:
    """Return F, in which a score is linear: the similarities, −D²/2, or exp(−D/t) for a `width`.

    >>> D = np.array([2.0, 4.0])
    >>> linear_form(D, "distances"), linear_form(D, "distances", width=2.0).round(2)
    (array([-2., -8.]), array([0.37, 0.14]))
    """
    if width is not None:
        return distance_kernel(unsquared(proximities, kind), width)
    if kind == "distances":
        return -(proximities**2) / 2
    return -proximities / 2 if kind == "squared-distances" else proximities


def raw_form(F: Array, kind: str, width: float | None = None) -> Array:
    """Undo `linear_form`."""
    if width is not None:
        distances = np.abs(width * np.log(F.clip(min=np.finfo(float).tiny)))
        return distances if kind == "distances" else distances**2
    if kind == "distances":
        return np.sqrt(-2 * F)
    return -2 * F if kind == "squared-distances" else F


def unsquared(proximities: Array, kind: str) -> Array:
    """Return the roots of squared distances, and any other kind as it is."""
    return np.sqrt(proximities.clip(min=0)) if kind == "squared-distances" else proximities


@dataclass(frozen=True, eq=False)
class Scaling:
    """A fitted scaler, as plain numbers that a file can hold: x ↦ (x − shift) / scale."""

    shift: Vector
    scale: Vector

    @classmethod
    def of(cls, step: Any) -> Self | None:
        """Return what one of scikit-learn's four scalers does, and None for any other step."""
        if type(step) not in SCALERS or getattr(step, "clip", False):
            return None
        shift = np.ravel(step.inverse_transform(np.zeros((1, step.n_features_in_))))
        scale = np.ones_like(shift) if step.scale_ is None else step.scale_.astype(float)
        return cls(shift, 1 / scale if type(step) is MinMaxScaler else scale)

    def transform(self, X: Any) -> Matrix:
        """Scale the rows of `X`."""
        return (_vectors(X, len(self.shift)) - self.shift) / self.scale


@dataclass(frozen=True, eq=False)
class KernelMeasure:
    """How a model of vectors gets a new point's proximities: its steps in front, then its kernel.

    `points` holds the exemplars as the kernel sees them, and `features` names the raw columns.
    """

    kernel: Kernel
    points: Matrix
    front: tuple[Any, ...]
    features: Names | None

    def __call__(self, X: Any) -> Matrix:
        """Return k(x, exemplar), with a row for each raw vector."""
        return self.kernel(self.through_front(X), self.points)

    def through_front(self, X: Any) -> Matrix:
        """Return raw vectors as the kernel sees them."""
        X = by_name(X, self.features)
        for step in self.front:
            X = step.transform(X)
        return _vectors(X, self.points.shape[1])

    def euclidean(self, vectors: Matrix) -> Matrix:
        """Return Euclidean distances to the exemplars. Unlike kernel distances, none saturates."""
        return cdist(vectors, self.points)

    def at(self, exemplars: Indices) -> Self:
        """Return a copy that keeps only these of its points."""
        return replace(self, points=self.points[exemplars])


def detached(front: Sequence[Any]) -> tuple[Any, ...]:
    """Return copies of a pipeline's fitted steps: as plain numbers, if they are all scalers."""
    scalings = tuple(map(Scaling.of, front))
    return scalings if all(scalings) else tuple(deepcopy(front))


def _vectors(X: Any, width: int) -> Matrix:
    vectors = numbers("X", X)
    if vectors.shape[1] != width:
        raise ValueError(
            f"This model takes vectors with {width} features, but X has {vectors.shape[1]} columns."
        )
    return vectors
