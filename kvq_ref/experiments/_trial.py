"""One split: fit a method on its training part, test it, and count what its model is made of.

Nothing here knows a method by name. A test point reaches only ``transform`` and ``predict``.
"""

import time
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kvq_ref._gram import is_indefinite
from kvq_ref._prototypes import expansion_of
from kvq_ref._splits import Split
from kvq_ref._util.arrays import Indices, Labels, Matrix, Vector
from kvq_ref._util.pipelines import final_step, fit_with_groups, steps_of, through
from kvq_ref.correction import DistanceKernel, SpectrumCorrection
from kvq_ref.data import Dataset
from kvq_ref.exemplars import ExemplarModel
from kvq_ref.experiments._protocol import Protocol
from kvq_ref.experiments._results import DIVERGED, FIGURES, NO_KERNEL, OUT_OF_REACH, Row
from kvq_ref.sparse import SearchTooLarge, certify
from kvq_ref.training import DivergenceError


class Fitted(NamedTuple):
    """What a method made of a training part."""

    model: Any
    #: The test points, in the form that `model` takes.
    rows: Matrix
    #: The fitted steps that made `rows` of the raw test rows.
    front: Sequence[Any] = ()
    #: The value of the parameter that was chosen, if any was.
    tuned: float | None = None


class Method(NamedTuple):
    """One row of the results, and how its model is made."""

    name: str
    fit: Callable[["Trial"], Fitted]
    k: int | None = None
    #: The method whose model this one approximates.
    source: "Method | None" = None
    #: Whether it cannot run on an indefinite matrix.
    needs_kernel: bool = False
    #: For a sparsifier, the exact methods that its ratio may refer to, the stricter one first.
    optima: tuple[str, ...] = ()
    #: The method from which its difference is measured, and a second one to compare it with.
    against: str = "dense"
    rival: str | None = None
    #: For a method of the user's, what it is. Ours have None.
    own: str | None = None
    #: False if it runs only to give other methods their ratio, and gets no row.
    listed: bool = True

    @property
    def step(self) -> Row:
        """The keys that tell its row from the others."""
        return {"method": self.name, "k": self.k, "source": self.source and self.source.name}


class Plan(NamedTuple):
    """The methods that run on every split of one data set, under one correction."""

    dataset: Dataset
    protocol: Protocol
    correction: str
    #: The unfitted steps from raw input to what the dense model takes.
    front: Sequence[Any]
    methods: Sequence[Method]
    #: Changes the raw training block and test rows, before any method sees them.
    rescale: Callable[[Matrix, Matrix], tuple[Matrix, Matrix]] | None = None


class Trial:
    """One split of a plan, with the work that its methods share.

    Attributes
    ----------
    raw, raw_rows
        The training block and the test × train block, or the vectors of the two parts.
    X, rows
        The same after the fitted steps in `front`: a kernel, or standardised vectors.
    y, groups
        The labels and the group numbers of the training points.
    """

    def __init__(self, plan: Plan, split: Split) -> None:
        dataset, (self.train, self.test, self.seed) = plan.dataset, split
        self.pairwise, self.groups = dataset.kind != "vectors", plan.protocol.groups[self.train]
        columns = self.train if self.pairwise else np.arange(dataset.matrix.shape[1])
        blocks = [dataset.matrix[np.ix_(part, columns)] for part in (self.train, self.test)]
        self.raw, self.raw_rows = plan.rescale(*blocks) if plan.rescale else blocks
        self.y, self.truth = labels_of(dataset)[self.train], labels_of(dataset)[self.test]
        self.front, self.X = fit_front(plan.front, self.raw, self.y, self.groups)
        self.rows = through(self.front, self.raw_rows)
        self.indefinite = self.pairwise and plan.correction == "raw" and is_indefinite(self.X)
        self._sources: dict[str, tuple[Fitted | str, float | None]] = {}

    def train_clone(self, estimator: Any, X: Matrix) -> Any:
        """Fit a clone. It gets the split's seed where it has none, and groups if it takes any."""
        model = clone(estimator, safe=False)
        settings = model.get_params() if hasattr(model, "get_params") else {}
        for name, value in settings.items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                model.set_params(**{name: self.seed})
        fit_with_groups(model, X, self.y.copy(), self.groups)
        return model

    def model(self, method: Method) -> Any:
        """Return the model of a method that others start from."""
        return self._attempt(method)[0].model  # type: ignore[union-attr]

    def measure(self, method: Method) -> Row:
        """Return a method's figures, or the reason why it has none.

        The `test_error` is left to the protocol, which knows how much each `wrong` point counts.
        """
        figures = method.step | dict.fromkeys(FIGURES)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            fitted, seconds = self._attempt(method)
            if isinstance(fitted, str):
                figures["not_computed"] = fitted
            else:
                figures |= {"wrong": self._wrong(method, fitted), "seconds": seconds}
                figures |= {"tuned": fitted.tuned, **self._size(fitted)}
                figures |= self._fidelity(method, fitted.model) if method.optima else {}
                figures["listing"] = self._listing(method, fitted.model)
                if method.source is None:
                    figures["departures"] = getattr(final_step(fitted.model), "departures_", None)
        return figures | {"warnings": [f"{method.name}: {each.message}" for each in caught]}

    def _attempt(self, method: Method) -> tuple[Fitted | str, float | None]:
        """Return a method's model and its CPU time, or the reason why there is none."""
        if method.source and isinstance(reason := self._attempt(method.source)[0], str):
            return reason, None
        if self.indefinite and method.needs_kernel:
            return NO_KERNEL, None
        can_be_source = method.k is None and method.source is None
        if can_be_source and method.name in self._sources:
            return self._sources[method.name]
        start = time.thread_time()
        outcome: tuple[Fitted | str, float | None]
        try:
            outcome = method.fit(self), time.thread_time() - start
        except DivergenceError:
            outcome = DIVERGED, None
        except SearchTooLarge:
            outcome = OUT_OF_REACH, None
        if can_be_source:
            self._sources[method.name] = outcome
        return outcome

    def _wrong(self, method: Method, fitted: Fitted) -> list[int]:
        predicted = np.asarray(fitted.model.predict(fitted.rows))
        if predicted.shape != self.truth.shape or not {*predicted.tolist()} <= {*self.y.tolist()}:
            raise ValueError(
                f"{method.name} must predict one of the training labels for each test point. Give "
                "compare a classifier, not a regressor or a clusterer."
            )
        return self.test[predicted != self.truth].tolist()

    def _size(self, fitted: Fitted) -> Row:
        """Count the exemplars of a model, and the proximities or the numbers that it needs.

        The numbers are its vectors, weights and bandwidth. Not counted are labels, the means and
        deviations that standardise, and what can be computed again.
        """
        *front, last = [*fitted.front, *_unwrapped_steps(fitted.model)]
        points, numbers, figures = _parts(last)
        if front and isinstance(front[-1], Nystroem) and hasattr(last, "prototypes_"):
            points, numbers = len(front.pop().components_), numbers + 1
        needed = points
        if self.pairwise and points is not None and any(map(_mixes_columns, front)):
            needed = len(self.train)
        known = numbers is not None and all(isinstance(step, StandardScaler) for step in front)
        if known and not self.pairwise:
            figures["stored"] = int((points or 0) * self.raw.shape[1] + numbers)
        return figures | {"exemplars": points, "proximities": needed}

    def _fidelity(self, method: Method, sparse: Any) -> Row:
        """Hold a sparse model against its source. All but the non-zeros need a kernel."""
        source, figures = self.model(method.source), Row()  # type: ignore[arg-type]
        most = np.count_nonzero(sparse.coef_, axis=1).max()
        if method.k is not None and most > method.k:
            raise ValueError(
                f"{method.name} gave {most} points a weight, but k is {method.k}. Make it return "
                "exactly 0 for all but k points."
            )
        figures["nonzeros"] = np.count_nonzero(sparse.coef_) / len(source.coef_)
        if self.indefinite:
            return figures
        if len(sparse.coef_) == len(source.coef_):  # nearest_exemplars makes k prototypes of each
            error = max(float(np.mean([each.error for each in sparse.approximations_])), 0.0)
            figures["approximation_error"] = error / variance(expansion_of(source).gram)
        if not self.pairwise or self._diagonal is not None:
            figures["certified"] = float(certify(source, sparse, self.rows, self._diagonal).mean())
        return figures

    @cached_property
    def _diagonal(self) -> Vector | None:
        """Each test point's k(x, x) in the span of the training points, for `certify`."""
        if not self.pairwise:
            return None
        *before, correction = self.front
        try:
            return correction.diagonal(np.array(through(before, self.raw_rows)))
        except ValueError:  # none fits the "raw" or "shift" rows of an indefinite matrix
            return None

    def _listing(self, method: Method, model: Any) -> list[Row]:
        """List each sparse prototype's points, by falling weight or, of k rows, nearest first.

        A prototype's class is given as a point that has it.
        """
        coef = getattr(model, "coef_", None)
        if isinstance(model, ExemplarModel):
            # All prototypes share the exemplars, so each is listed where it weighs most.
            coef = np.zeros((model.weights.shape[1], len(self.train)))
            coef[model.weights.argmax(axis=1), model.exemplars] = model.weights.max(axis=1)
        if method.k is None or coef is None:
            return []
        labels = (self.model(method.source) if method.source else model).prototype_labels_
        return [
            {"prototype": prototype, "class": int(self.train[self.y == labels[prototype]][0])}
            | {"point": int(self.train[point]), "weight": float(row[point])}
            for prototype, rows in enumerate(np.split(coef, len(labels)))
            for row in rows
            for point in sorted(np.flatnonzero(row), key=lambda point: -abs(row[point]))
        ]


def labels_of(dataset: Dataset) -> Labels:
    """Return the labels, as text if they are fractions, which scikit-learn takes for no classes."""
    return dataset.labels.astype(str) if dataset.labels.dtype.kind == "f" else dataset.labels


def fit_front(steps: Sequence[Any], X: Matrix, y: Labels, groups: Indices) -> tuple[list, Matrix]:
    """Return fitted clones of some transformers, and what they make of X."""
    if not steps:
        return [], X
    pipeline = clone(make_pipeline(*steps))
    X = fit_with_groups(pipeline, X, y, groups, "fit_transform")
    return steps_of(pipeline), X


def variance(gram: Matrix) -> float:
    """Return the points' mean squared distance to their centre, or 1 if they all coincide."""
    spread = float(gram.diagonal().mean() - gram.mean())
    return spread if spread > 1e-12 * gram.diagonal().max() else 1.0


def _unwrapped_steps(model: Any) -> list[Any]:
    """List a model's steps. A search stands for its best estimator, and a wrapper for its model."""
    *front, last = steps_of(model)
    inner = getattr(last, "best_estimator_", getattr(last, "model_", None))
    return [*front, last] if inner is None else [*front, *_unwrapped_steps(inner)]


def _parts(model: Any) -> tuple[int | None, Any, Row]:
    """Return how many training points and other numbers a model holds, and any further figures.

    Both counts are None for a kind of model that we do not know. Each ``+ 1`` is a bandwidth.
    """
    if isinstance(model, ExemplarModel):
        points, prototypes = len(model.exemplars), model.weights.shape[1]
        numbers = model.weights.size + model.offsets.size + 1
        return points, numbers, {"nonzeros": points / prototypes}
    if hasattr(model, "coef_") and hasattr(model, "prototype_labels_"):
        coef, weights = model.coef_, np.count_nonzero(model.coef_)
        figures = {"nonzeros": weights / len(coef), "least_weight": float(coef.min())}
        figures["convex"] = bool(coef.min() >= 0 and np.allclose(coef.sum(axis=1), 1, 0, 1e-6))
        return int(coef.any(axis=0).sum()), weights + 1, figures
    if hasattr(model, "prototypes_") and hasattr(model, "prototype_labels_"):
        matrix = np.size(model.omega_) if getattr(model, "omega_", None) is not None else 0
        bandwidth = hasattr(getattr(model, "kernel", None), "bandwidth")
        return None, model.prototypes_.size + matrix + bandwidth, {}
    if hasattr(model, "n_support_"):
        return len(model.support_), model.dual_coef_.size + model.intercept_.size + 1, {}
    if hasattr(model, "n_samples_fit_"):
        return int(model.n_samples_fit_), 0, {}
    return None, None, {}


def _mixes_columns(step: Any) -> bool:
    """Say whether one entry of a step's output may depend on a whole row of proximities."""
    if isinstance(step, SpectrumCorrection):
        projects = step.method in ("clip", "flip") and step.eigenvalues_[-1] < 0
        return bool(projects or step.method == "square")
    return not isinstance(step, DistanceKernel)
