"""From a fitted dense model to a small one."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from kvq_ref._prototypes import expansion_of
from kvq_ref._util.pipelines import final_step, steps_of, through_front
from kvq_ref._util.types import Matrix
from kvq_ref._util.validation import (
    ASYMMETRY_TOLERANCE,
    asymmetry,
    check_choice,
    check_count,
    largest_entry,
)
from kvq_ref.correction import DistanceConversion, SpectrumCorrection
from kvq_ref.exemplars._model import ExemplarModel
from kvq_ref.exemplars._proximities import SCALERS, KernelMeasure, detached, linear_form, raw_form
from kvq_ref.exemplars._selection import METHODS, Selection
from kvq_ref.exemplars._tables import Names, names_of, numbers
from kvq_ref.exemplars._weights import fit_weights, temperature

_KNOWN_STEPS = (DistanceConversion, SpectrumCorrection, *SCALERS)


def distil(
    model: Any,
    X: Any,
    n_exemplars: int,
    method: str = "exchange",
    *,
    names: Sequence[Any] | None = None,
) -> ExemplarModel:
    r"""Return a small model that decides like `model`, from the raw proximities to a few points.

    Let :math:`T` hold the dense model's scores :math:`-d(x_i, w_j)` of the training points, less
    each row's mean, and :math:`F` their raw similarities, or :math:`-D^2/2` for distances. The
    exemplars are the columns :math:`S` that `method` finds for

    .. math:: \min_{S, W, b}\ \|T - F_S W - \mathbf{1} b^\top\|^2

    with each point's proximity to itself clipped into the range of its column. :math:`W` and
    :math:`b` are then refitted to the dense model's close decisions. :doc:`/exemplars` says why.

    Parameters
    ----------
    model : KernelGLVQ, KernelRSLVQ, KernelSOM or KernelNeuralGas
        Fitted, and perhaps sparsified, or a pipeline that ends in one. It stays as it was.
    X : array or DataFrame
        The raw input that `model` was fitted on: similarities, distances or vectors.
    n_exemplars : int
        How many to keep, for all classes together. Fewer are kept if more would fit no better.
    method : {"exchange", "greedy", "group_lasso", "best_subset"}
        How to search for them.
    names : sequence, optional
        A name for each training point. The default is a DataFrame's own.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from kvq_ref import DistanceConversion, KernelRSLVQ
    >>> places = np.array([0.0, 1, 2, 7, 8, 9])
    >>> distances = abs(places[:, None] - places)
    >>> dense = make_pipeline(DistanceConversion(), KernelRSLVQ(kernel="precomputed"))
    >>> small = distil(dense.fit(distances, list("aaabbb")), distances, n_exemplars=2)
    >>> small.predict(abs(np.array([[3.0], [6.0]]) - places[small.exemplars])).tolist()
    ['a', 'b']
    """
    return Source(model, X, names).distil(n_exemplars, method)


class Source:
    """A dense model's scores T beside its raw columns F. It serves any number of sizes."""

    def __init__(self, model: Any, X: Any, names: Sequence[Any] | None = None) -> None:
        self.dense, self.prototypes = final_step(model), expansion_of(model)
        self.kind, n = kind_of(model), len(self.prototypes.gram)
        self.names = _read_names(X, names, self.kind, n)
        seen = numbers("X", through_front(model, X))
        if self.kind == "vectors":
            front, kernel = detached(steps_of(model)[:-1]), clone(self.prototypes.kernel)
            self.measure = KernelMeasure(kernel, seen, front, names_of(X, "columns"))
            self.F = kernel(seen)
        else:
            self.F = linear_form(numbers("X", X), self.kind)
        _check_training_input(model, X, seen)

        scores = -self.prototypes.relative_distances(seen)
        self.T = scores - scores.mean(axis=1, keepdims=True)
        self.selection = Selection(self.F, self.T)

        # A point without a class that the model knows gets the unit to which it is nearest.
        units, classes = self.prototypes.units, self.prototypes.point_classes
        nearest = units[self.T.argmax(axis=1)]
        self.point_units = nearest if classes is None else np.where(classes < 0, nearest, classes)
        self.labels = getattr(self.dense, "classes_", np.arange(units.max() + 1))

    def distil(self, n_exemplars: int, method: str) -> ExemplarModel:
        """Choose the exemplars, fit their weights, and keep only what a prediction needs."""
        check_choice("method", method, METHODS)
        S, residual, gap = self.selection.choose(check_size(n_exemplars, len(self.F)), method)
        F, units = self.selection.columns(S), self.prototypes.units
        weights, offsets = fit_weights(F, self.T, temperature(self.T, units))
        return ExemplarModel(
            exemplars=S,
            n_points=len(self.F),
            names=None if self.names is None else tuple(self.names[i] for i in S),
            exemplar_labels=self.labels[self.point_units[S]],
            kind=self.kind,
            typical=raw_form(F.mean(axis=0), self.kind),
            weights=weights,
            offsets=offsets,
            prototype_labels=self.labels[units],
            bandwidth=self.dense.bandwidth_ if hasattr(self.dense, "predict_proba") else None,
            decision=getattr(self.dense, "decision", "nearest"),
            residual=residual,
            gap=gap,
            measure=self.measure.at(S) if self.kind == "vectors" else None,
        )


def kind_of(model: Any) -> str:
    """Say what a model or a pipeline takes: one of `KINDS`."""
    steps = steps_of(model)
    for step in steps:
        if isinstance(step, DistanceConversion):
            return "squared-distances" if step.squared else "distances"
    tagged = (step for step in steps if hasattr(step, "__sklearn_tags__"))
    pairwise = any(get_tags(step).input_tags.pairwise for step in tagged)
    return "similarities" if pairwise else "vectors"


def check_size(size: Any, n: int, name: str = "n_exemplars") -> int:
    """Return a number of exemplars that n training points can supply."""
    if check_count(name, size) > n:
        raise ValueError(f"{name} is {size}, but there are only {n} training points.")
    return int(size)


def _read_names(X: Any, names: Sequence[Any] | None, kind: str, n: int) -> Names | None:
    """Return the training points' names, once X and they have been found to be of n points."""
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
    """Compare what the last step sees of X with what it was trained on.

    They need not agree if a step symmetrised the matrix, or on a diagonal that it shifted. A step
    that we do not know may treat its training points in a way of its own.
    """
    prototypes = expansion_of(model)
    own = prototypes.gram if prototypes.kernel is None else prototypes.points
    differences = np.abs(seen - own) if seen.shape == own.shape else np.full((1, 2), np.inf)
    if kind_of(model) != "vectors":
        np.fill_diagonal(differences, 0.0)
        if asymmetry(numbers("X", X)) > ASYMMETRY_TOLERANCE:
            return
    if differences.max() <= 1e-3 * largest_entry(own):
        return
    cure = (
        "Pass the raw training input, in its order. If you scaled, converted or corrected it "
        "first, put those steps in a pipeline."
    )
    if all(isinstance(step, _KNOWN_STEPS) for step in steps_of(model)[:-1]):
        raise ValueError(f"X is not what the model was fitted on. {cure}")
    warnings.warn(
        "X is not what the model was fitted on, unless a step of the pipeline treats its training "
        f"points differently. The exemplars' classes may be wrong. {cure}",
        stacklevel=4,
    )
