"""What a small model has to know of the dense model that it imitates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.class_weight import compute_sample_weight

from kvq_ref._prototypes import expansion_of
from kvq_ref._util.pipelines import final_step, steps_of, through_front
from kvq_ref._util.scales import SAMPLE_SIZE, median_distance
from kvq_ref._util.types import Indices, Mask, Matrix
from kvq_ref._util.validation import (
    ASYMMETRY_TOLERANCE,
    asymmetry,
    largest_entry,
    looks_like_distances,
    warn,
)
from kvq_ref.correction import DistanceConversion, DistanceKernel, SpectrumCorrection
from kvq_ref.exemplars._proximities import SCALERS, KernelMeasure, detached, linear_form
from kvq_ref.exemplars._tables import Names, names_of, numbers

_KNOWN_STEPS = (DistanceConversion, DistanceKernel, SpectrumCorrection, *SCALERS)


class Source:
    """A dense model's scores on its training input `X`. It keeps no n × n matrix.

    Attributes
    ----------
    T
        Each training point's score −d for each prototype, less the mean of its row.
    classes, point_classes, labels
        Each prototype's class and each point's, as indices into the `labels`. In a map or a gas,
        every prototype has a class of its own.
    importance
        Each point's weight by the model's `class_weight`, with a mean of 1.
    ordinary
        False for a point that lies so far from its class that it would dominate least squares.
    width
        The t of exp(−D/t), or None without that kernel.
    """

    def __init__(self, model: Any, X: Any, names: Sequence[Any] | None = None) -> None:
        dense, prototypes = final_step(model), expansion_of(model)
        self.kind, self.classes = kind_of(model), prototypes.owners
        self.names = _read_names(X, names, self.kind, len(prototypes.gram))
        self.labels = getattr(dense, "classes_", np.arange(self.classes.max() + 1))
        self.bandwidth = dense.bandwidth_ if hasattr(dense, "predict_proba") else None
        self.decision = getattr(dense, "decision", "nearest")

        front, seen = steps_of(model)[:-1], numbers("X", through_front(model, X))
        _check_training_input(model, X, seen)
        scores = -prototypes.relative_distances(seen)
        self.T = scores - scores.mean(axis=1, keepdims=True)

        self.measure, self.width = None, None
        if self.kind == "vectors":
            kernel, features = clone(prototypes.kernel), names_of(X, "columns")
            self.measure = KernelMeasure(kernel, seen, detached(front), features)
        elif step := next((each for each in front if isinstance(each, DistanceKernel)), None):
            self.width = step.width_
        elif self.kind == "similarities" and _hides_a_conversion(front, raw := numbers("X", X)):
            self.kind, self.width = "distances", median_distance(raw)

        # A point without a class that the model knows gets that of its nearest prototype.
        nearest, classes = self.classes[self.T.argmax(axis=1)], prototypes.point_classes
        self.point_classes = nearest if classes is None else np.where(classes < 0, nearest, classes)
        by_class = compute_sample_weight(
            getattr(dense, "class_weight", None), self.labels[self.point_classes]
        )
        self.importance = by_class / by_class.mean()
        self.ordinary = _ordinary(linear_form(self.proximities(X), self.kind), self.point_classes)

    def proximities(self, X: Any) -> Matrix:
        """Return the n × n raw proximities of the training input."""
        return self.measure.kernel(self.measure.points) if self.measure else numbers("X", X)


def kind_of(model: Any) -> str:
    """Say what a model or a pipeline takes: one of `KINDS`."""
    steps = steps_of(model)
    for step in steps:
        if isinstance(step, DistanceConversion | DistanceKernel):
            return "squared-distances" if step.squared else "distances"
    tagged = (step for step in steps if hasattr(step, "__sklearn_tags__"))
    pairwise = any(get_tags(step).input_tags.pairwise for step in tagged)
    return "similarities" if pairwise else "vectors"


def _ordinary(F: Matrix, classes: Indices) -> Mask:
    """Mark the points whose median distance to their own class is at most 20 times a reference.

    The reference is the class's median of those medians or, if larger, the median over all pairs.
    Fᵢᵢ − 2Fᵢⱼ + Fⱼⱼ is a squared distance, whether F holds similarities or −D²/2.
    """

    def distances(rows: Indices) -> Matrix:
        columns = rows[:: -(-len(rows) // SAMPLE_SIZE)]
        own = F.diagonal()
        return np.sqrt(np.abs(own[rows, None] - 2 * F[np.ix_(rows, columns)] + own[columns]))

    usual = median_distance(distances(np.arange(len(F))))
    ordinary = np.ones(len(F), dtype=bool)
    for label in np.unique(classes):
        rows = np.flatnonzero(classes == label)
        radii = np.median(distances(rows), axis=1)
        ordinary[rows] = radii <= 20 * max(usual, np.median(radii))
    return ordinary


def _hides_a_conversion(front: Sequence[Any], X: Matrix) -> bool:
    """Say whether X looks like distances, and `front` has an unknown step that may convert them."""
    return not _are_known(front) and looks_like_distances(X)


def _are_known(steps: Sequence[Any]) -> bool:
    return all(isinstance(step, _KNOWN_STEPS) for step in steps)


def _read_names(X: Any, names: Sequence[Any] | None, kind: str, n: int) -> Names | None:
    """Check that X and `names` describe n points, and return the points' names, if any."""
    shape = np.shape(X)
    if shape[:1] != (n,) or (kind != "vectors" and shape != (n, n)):
        wanted = f"{n} vectors" if kind == "vectors" else f"the {n} × {n} matrix of {kind}"
        raise ValueError(f"X must be {wanted} that the model was fitted on, not of shape {shape}.")
    if names is None:
        return names_of(X, "index" if kind == "vectors" else "columns")
    if len(names) != n:
        raise ValueError(f"There are {len(names)} names for {n} training points.")
    return tuple(map(str, names))


def _check_training_input(model: Any, X: Any, seen: Matrix) -> None:
    """Check that `seen`, which is X after the steps in front, is the last step's training input.

    Training symmetrises a matrix, and may shift its diagonal, so both are allowed for. A step that
    we do not know may transform training and new points differently, so then a mismatch only warns.
    """
    prototypes, pairwise = expansion_of(model), kind_of(model) != "vectors"
    own = prototypes.gram if prototypes.kernel is None else prototypes.points
    if pairwise and asymmetry(raw := numbers("X", X)) > ASYMMETRY_TOLERANCE:
        seen = numbers("X", through_front(model, np.add(X, raw.T) / 2))  # a DataFrame stays one
    if seen.shape == own.shape:
        differences = seen - own
        if pairwise:
            np.fill_diagonal(differences, 0.0)
        if largest_entry(differences) <= 1e-3 * largest_entry(own):
            return
    cure = (
        "Pass the raw training input, in its order. If you scaled, converted or corrected it "
        "first, put those steps in a pipeline."
    )
    if _are_known(steps_of(model)[:-1]):
        raise ValueError(f"X is not what the model was fitted on. {cure}")
    warn(
        "X is not what the model was fitted on, unless a step of the pipeline treats its training "
        f"points differently. The exemplars' classes may be wrong. {cure}"
    )
