"""From a fitted dense model to a small one: choose the exemplars, then fit their weights."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.class_weight import compute_sample_weight

from kvq_ref._gram import looks_like_distances
from kvq_ref._prototypes import expansion_of
from kvq_ref._splits import keep_together
from kvq_ref._util import check
from kvq_ref._util.arrays import EPS32, Array, Indices, Matrix, asymmetry, largest_entry
from kvq_ref._util.names import Names, names_of
from kvq_ref._util.pipelines import final_step, steps_of, through_front
from kvq_ref.correction import DistanceConversion, DistanceKernel, SpectrumCorrection
from kvq_ref.exemplars import _method
from kvq_ref.exemplars._model import SCALERS, ExemplarModel, KernelMeasure, Scaling, linear_form
from kvq_ref.kernels.scales import OUTLYING_RADIUS, SAMPLE_SIZE, median_distance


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
    each row's mean, and :math:`F` their raw similarities. For distances, :math:`F` is
    :math:`e^{-D/t}` after a :class:`~kvq_ref.DistanceKernel`, and :math:`-D^2/2` after a
    :class:`~kvq_ref.DistanceConversion`. The exemplars are the columns :math:`S` that `method`
    finds for

    .. math:: \min_{S, W, b}\ \|T - F_S W - \mathbf{1} b^\top\|^2

    with each point's proximity to itself clipped into the range of its column. :math:`W` and
    :math:`b` are then refitted to the dense model's close decisions. :doc:`/exemplars` says why.

    Parameters
    ----------
    model : estimator
        A fitted feature-space model, perhaps sparsified, or a pipeline that ends in one.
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
    >>> from kvq_ref import DistanceKernel, KernelRSLVQ
    >>> places = np.array([0.0, 1, 2, 7, 8, 9])
    >>> distances = abs(places[:, None] - places)
    >>> dense = make_pipeline(DistanceKernel(), KernelRSLVQ(kernel="precomputed"))
    >>> small = distil(dense.fit(distances, list("aaabbb")), distances, n_exemplars=2)
    >>> small.predict(abs(np.array([[3.0], [6.0]]) - places[small.exemplars])).tolist()
    ['a', 'b']
    """
    check.choice("method", method, _method.SELECTIONS)
    source = Source(model, X, names, check_input=True)
    if check.count("n_exemplars", n_exemplars) > (n := len(source.T)):
        raise ValueError(f"n_exemplars is {n_exemplars}, but there are only {n} training points.")
    return source.distil(X, n_exemplars, method)


class Source:
    """A dense model's scores on its training input `X`. It keeps no n × n matrix.

    Attributes
    ----------
    T
        Each training point's score −d for each prototype, less the mean of its row.
    classes, point_classes, labels
        Each prototype's class and each point's, as indices into the `labels`. In a map or a gas,
        every prototype has a class of its own.
    distinct, outliers, kept
        The first of each object's copies; the points that lie so far from their class that they
        would dominate least squares; and the distinct points without those.
    objects
        How many objects the kept points stand for, if near copies too count as one.
    importance
        Each point's weight by the model's `class_weight`, summed over its copies.
    width
        The t of exp(−D/t), or None without that kernel.
    """

    def __init__(self, model: Any, X: Any, names: Any = None, check_input: bool = False) -> None:
        dense, prototypes = final_step(model), expansion_of(model)
        self.kind, self.classes = kind_of(model), prototypes.owners
        self.names = _read_names(X, names, self.kind, len(prototypes.gram))
        self.labels = getattr(dense, "classes_", np.arange(self.classes.max() + 1))
        self.decides = how_it_decides(dense, self.classes)

        front, seen = steps_of(model)[:-1], check.table("X", through_front(model, X))
        if check_input:
            _check_training_input(model, X, seen)
        scores = -prototypes.relative_distances(seen)
        self.T = scores - scores.mean(axis=1, keepdims=True)

        self.measure, self.width = None, None
        if self.kind == "vectors":
            scalings = tuple(map(Scaling.of, front))  # plain numbers, which a file can hold
            steps = scalings if all(scalings) else tuple(deepcopy(front))
            kernel, features = clone(prototypes.kernel), names_of(X, "columns")
            self.measure = KernelMeasure(kernel, seen, steps, features)
        elif step := next((each for each in front if isinstance(each, DistanceKernel)), None):
            self.width = step.width_
        elif self.kind == "similarities" and not _are_known(front):
            raw = check.table("X", X)
            if looks_like_distances(raw):  # which a step of the user's own converts
                self.kind, self.width = "distances", median_distance(raw)

        # A point without a class that the model knows gets that of its nearest prototype.
        nearest, classes = self.classes[self.T.argmax(axis=1)], prototypes.point_classes
        self.point_classes = nearest if classes is None else np.where(classes < 0, nearest, classes)
        F = linear_form(self.proximities(X), self.kind)
        copies = keep_together(F, pairwise=True, groups=range(len(F)), labels=self.point_classes)
        self.distinct = np.unique(copies, return_index=True)[1]
        self.outliers = _outliers(F, self.point_classes)
        self.kept = np.setdiff1d(self.distinct, self.outliers)
        self.objects = _count_objects(_distances(F, self.kept))
        by_class = compute_sample_weight(
            getattr(dense, "class_weight", None), self.labels[self.point_classes]
        )
        self.importance: Any = np.bincount(copies, by_class / by_class.mean())[copies]

    def proximities(self, X: Any) -> Matrix:
        """Return the n × n raw proximities of the training input."""
        return self.measure.kernel(self.measure.points) if self.measure else check.table("X", X)

    def distil(self, X: Any, size: int, method: str) -> ExemplarModel:
        """Return a finished small model."""
        (small,) = self.small_models(X, [size], method)
        return small.with_usual_region(X, self.point_classes, self.kept)

    def small_models(self, X: Any, sizes: Sequence[int], method: str) -> Iterator[ExemplarModel]:
        """Yield a model of each size, with its `usual` region still None."""
        n, kind, width = len(self.T), self.kind, self.width
        fewest = min(len(self.labels) - 1, n // 2)  # the directions that part the classes
        # Smaller sizes share one `Selection` among the kept points. A model of all the points takes
        # every direction, since all columns together give the dense scores exactly.
        for keeps_all, group in groupby(sizes, lambda size: size >= len(self.distinct)):
            points, objects = (self.distinct, np.inf) if keeps_all else (self.kept, self.objects)
            F = linear_form(self.proximities(X)[np.ix_(points, points)], kind, width)
            T, importance = self.T[points], self.importance[points]
            selection, tau = _method.Selection(F, T), _method.temperature(T, self.classes)
            for size in group:
                chosen, residual, gap = selection.choose(min(size, len(points)), method)
                S, columns = points[chosen], F[:, chosen]
                raw = _method.trusted_directions(columns, selection.T, objects, fewest)
                tamed = _method.trusted_directions(
                    _method.clipped(columns, chosen), selection.T, objects, fewest
                )
                directions = tamed if tamed.error < raw.error - 1e-6 else raw
                weights, offsets = _method.fit_weights(directions, T, tau, importance)
                yield ExemplarModel(
                    exemplars=S,
                    n_points=n,
                    names=None if self.names is None else tuple(self.names[i] for i in S),
                    exemplar_labels=self.labels[self.point_classes[S]],
                    kind=kind,
                    width=width,
                    typical=_raw_form(directions.mean, kind, width),
                    weights=weights,
                    offsets=offsets,
                    residual=residual,
                    gap=gap,
                    outliers=() if keeps_all else tuple(self.outliers.tolist()),
                    measure=self.measure and replace(self.measure, points=self.measure.points[S]),
                    **self.decides,
                )
            del F, selection  # free these n × n matrices before the next are built


def how_it_decides(estimator: Any, owners: Indices) -> dict[str, Any]:
    """Return the fields of an `ExemplarModel` that turn an estimator's scores into answers."""
    return {
        "prototype_labels": np.array(getattr(estimator, "prototype_labels_", owners)),
        "is_classifier": is_classifier(estimator),
        "bandwidth": estimator.bandwidth_ if hasattr(estimator, "predict_proba") else None,
        "decision": getattr(estimator, "decision", "nearest"),
    }


def kind_of(model: Any) -> str:
    """Say what a model or a pipeline takes: one of `KINDS`."""
    steps = steps_of(model)
    for step in steps:
        if isinstance(step, DistanceConversion | DistanceKernel):
            return "squared-distances" if step.squared else "distances"
    tagged = (step for step in steps if hasattr(step, "__sklearn_tags__"))
    pairwise = any(get_tags(step).input_tags.pairwise for step in tagged)
    return "similarities" if pairwise else "vectors"


def _distances(F: Matrix, rows: Indices) -> Matrix:
    """Return the distances of these points to a sample of them. F is similarities, or −D²/2."""
    columns, own = rows[:: -(-len(rows) // SAMPLE_SIZE)], F.diagonal()
    return np.sqrt(np.abs(own[rows, None] - 2 * F[np.ix_(rows, columns)] + own[columns]))


def _outliers(F: Matrix, classes: Indices) -> Indices:
    """Return the points whose median distance to their own class is over 20 times a reference.

    The reference is the class's median of those medians or, if larger, the median over all pairs.
    """
    usual, is_far = median_distance(_distances(F, np.arange(len(F)))), np.zeros(len(F), dtype=bool)
    for label in np.unique(classes):
        rows = np.flatnonzero(classes == label)
        radii = np.median(_distances(F, rows), axis=1)
        is_far[rows] = radii > OUTLYING_RADIUS * max(usual, np.median(radii))
    return np.flatnonzero(is_far)


def _count_objects(distances: Matrix) -> float:
    """Count a point as 1/c if c points lie within a tenth of the way to its fifth neighbour."""
    fifth = np.sort(distances, axis=0)[:6][-1]
    return len(distances) * float(np.mean(1 / (distances < fifth / 10).sum(axis=0).clip(min=1)))


def _are_known(steps: Sequence[Any]) -> bool:
    known = DistanceConversion, DistanceKernel, SpectrumCorrection, *SCALERS
    return all(isinstance(step, known) for step in steps)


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
    """Check that X, which the steps in front turn into `seen`, is what the model was trained on.

    Training symmetrises a matrix, and may shift its diagonal. A step that we do not know may treat
    training points a little differently from new ones, so after it X need only come close.
    """
    prototypes, pairwise = expansion_of(model), kind_of(model) != "vectors"
    own = prototypes.gram if prototypes.kernel is None else prototypes.points
    if pairwise and asymmetry(raw := check.table("X", X)) > EPS32:
        seen = check.table("X", through_front(model, np.add(X, raw.T) / 2))  # a DataFrame stays one
    if seen.shape == own.shape:
        differences = seen - own
        if pairwise:
            np.fill_diagonal(differences, 0.0)
        if largest_entry(differences) <= 1e-3 * largest_entry(own):
            return
        is_close = np.linalg.norm(differences) <= np.linalg.norm(own - own.mean(axis=0)) / 2
        if is_close and not _are_known(steps_of(model)[:-1]):
            return
    raise ValueError(
        "X is not what the model was fitted on. Pass the raw training input, in its order. If you "
        "scaled, converted or corrected it first, put those steps in a pipeline."
    )


def _raw_form(F: Array, kind: str, width: float | None = None) -> Array:
    """Undo `linear_form`."""
    if width is not None:
        distances = np.abs(width * np.log(F.clip(min=np.finfo(float).tiny)))
        return distances if kind == "distances" else distances**2
    if kind == "distances":
        return np.sqrt(-2 * F)
    return -2 * F if kind == "squared-distances" else F
