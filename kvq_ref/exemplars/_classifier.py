"""Training and distilling as one estimator, and the five folds that give its size and its error."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from kvq_ref._prototypes import require_feature_space
from kvq_ref._splits import Split, folds, keep_together
from kvq_ref._util import check
from kvq_ref._util.arrays import Array, Indices, Labels, Mask, Matrix, Vector
from kvq_ref._util.names import as_block, take
from kvq_ref._util.pipelines import final_step, fit_with_groups, seeded
from kvq_ref.exemplars._distil import Source, kind_of
from kvq_ref.exemplars._explanation import Explanation
from kvq_ref.exemplars._method import SELECTIONS, can_try_all
from kvq_ref.models import KernelRSLVQ, lead_over_the_rest

#: By how much a small model's error may exceed the dense model's: one percentage point.
TOLERANCE = 0.01

#: The chosen size is at least this times the number of classes. A smaller size too often has a low
#: cross-validated error by chance.
FEWEST = 2


class ExemplarClassifier(ClassifierMixin, BaseEstimator):
    """Fit a dense model, :func:`~kvq_ref.distil` it, and keep only the small one.

    Parameters
    ----------
    estimator : KernelRSLVQ, KernelGLVQ or KernelLVQ, optional
        Or a pipeline that ends in one. The default is ``KernelRSLVQ()``, which takes vectors. If
        it has no `random_state` it is trained with 0, so that every fit can be repeated.
    n_exemplars : int or "auto"
        The most to keep, for all classes together. ``"auto"`` takes the smallest size that, in
        five folds of the training data, reliably errs at most one point more than the dense model.
        It weighs the errors by the estimator's `class_weight`. :doc:`/exemplars` has the rule.
    method : {"exchange", "greedy", "group_lasso", "best_subset"}
        How to search for them.

    Attributes
    ----------
    exemplars_ : ndarray of int
        Their indices in the training set. Of a test × train block only these columns are read,
        and the others may be NaN.
    model_ : ExemplarModel
        The small model, which can be saved.
    size_curve_ : SizeCurve or None
        The errors behind ``"auto"``.
    classes_ : ndarray
        The labels, in the order of the columns of :meth:`predict_proba`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> classifier = ExemplarClassifier(n_exemplars=4).fit(X, y)
    >>> len(classifier.exemplars_), classifier.score(X, y) > 0.9
    (4, True)
    """

    def __init__(
        self, estimator: Any = None, n_exemplars: int | str = "auto", method: str = "exchange"
    ) -> None:
        self.estimator = estimator
        self.n_exemplars = n_exemplars
        self.method = method

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train on what `estimator` takes: a square matrix of proximities, or vectors.

        Points with the same entry in `groups`, and copies of one object, are left out together
        when the size or a :class:`~kvq_ref.DistanceKernel`'s width is chosen.
        """
        check.choice("method", self.method, SELECTIONS)
        if not isinstance(self.n_exemplars, str) or self.n_exemplars != "auto":
            check.count('n_exemplars, unless it is "auto",', self.n_exemplars)
        require_feature_space(estimator := seeded(self._estimator()))
        if not is_classifier(estimator):
            raise ValueError(f"{estimator!r} is no classifier. For a map or a gas, call distil.")
        fit_with_groups(dense := clone(estimator), X, y, groups)  # which checks X and y
        X, curve, size = _table(X), None, self.n_exemplars
        if isinstance(size, str):
            labels = np.ravel(np.asarray(y))
            curve = CrossValidation(estimator, X, labels, groups, self.method).size_curve()
            size = curve.chosen
        small = Source(dense, X).distil(X, min(size, len(X)), self.method)

        validate_data(self, X, skip_check_array=True)
        self.model_, self.size_curve_ = small, curve
        self.exemplars_, self.classes_ = small.exemplars.copy(), small.classes
        return self

    def predict(self, X: Any) -> Labels:
        """Return the class of each row of a test × train block, or of each vector."""
        block = self._block(X)
        return self.model_.predict(block)

    @available_if(lambda self: hasattr(final_step(self._estimator()), "predict_proba"))
    def predict_proba(self, X: Any) -> Matrix:
        """Return each class's posterior, if `estimator` has one."""
        block = self._block(X)
        return self.model_.predict_proba(block)

    def decision_function(self, X: Any) -> Array:
        """Return each class's log odds or margin, as `estimator` does; of two, the second's."""
        block = self._block(X)
        scores, bandwidth = self.model_.class_scores(block), self.model_.bandwidth
        if bandwidth is None or self.model_.decision == "nearest":
            return lead_over_the_rest(scores, np.maximum)
        return lead_over_the_rest(scores / bandwidth**2, np.logaddexp)

    def unusual(self, X: Any) -> Mask:
        """Mark the rows that are unlike all training points; see :meth:`ExemplarModel.unusual`."""
        block = self._block(X)
        return self.model_.unusual(block)

    def explain(self, row: Any) -> Explanation:
        """Say why one row of what :meth:`predict` takes gets its class."""
        block = self._block(as_block(row))
        return self.model_.explain(block)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``estimator__*`` also reaches those of the default estimator."""
        if any(name.startswith("estimator__") for name in params):
            params.setdefault("estimator", self._estimator())
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags, kind = super().__sklearn_tags__(), kind_of(self._estimator())
        tags.input_tags.pairwise = kind != "vectors"
        tags.input_tags.positive_only = kind.endswith("distances")
        return tags

    @property
    def metric(self) -> str | None:
        """How scikit-learn tells distances from similarities."""
        return "precomputed" if kind_of(self._estimator()).endswith("distances") else None

    def _estimator(self) -> Any:
        return KernelRSLVQ() if self.estimator is None else self.estimator

    def _block(self, X: Any) -> Any:
        """Check X as scikit-learn's estimators do, without looking at its values."""
        check_is_fitted(self)
        X = _table(X)
        if self.model_.kind != "vectors" and X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but ExemplarClassifier is expecting "
                f"{self.n_features_in_} features as input: a column for each training point. All "
                "but exemplars_ may be NaN. For the exemplars' columns alone, use model_."
            )
        validate_data(self, X, reset=False, skip_check_array=True)
        return X


def _table(X: Any) -> Any:
    """Return a DataFrame as it is, and anything else as an array, without looking at its values."""
    return X if hasattr(X, "iloc") else check_array(X, dtype=None, ensure_all_finite=False)


@dataclass(frozen=True, eq=False)
class SizeCurve:
    """Cross-validated errors against the size. :func:`kvq_ref.plotting.size_curve` draws it."""

    #: The numbers of exemplars that were tried, ascending.
    sizes: Indices
    #: The share of held-out points that each size got wrong, weighted by any `class_weight`.
    errors: Vector
    #: The same for the dense model.
    dense_error: float
    #: The standard error of `dense_error`.
    standard_error: float
    #: The size that was chosen.
    chosen: int


class CrossValidation:
    """Which held-out points a dense `estimator` gets wrong, and which its small ones do.

    The dense model is fitted once a fold. Only its scores are kept, so at any time the memory
    holds the matrices of a single fold.

    Attributes
    ----------
    splits, groups
        The folds, and what stays together in them: the given groups, and copies of one object.
    weights
        Each point's weight in an error: that of its class, and 0 if no fold tests it.
    dense_wrong, wrong
        For each point whether the dense model errs on it, and the same for each size tried.
    """

    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: Labels,
        groups: Any = None,
        method: str = "exchange",
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        self.X, self.y, self.method = X, y, method
        self.pairwise = kind_of(estimator) != "vectors"
        rows = X if self.pairwise else _as_numbers(X)
        self.groups = keep_together(rows, self.pairwise, groups, y)
        self.splits = folds(y, self.groups)
        tested = np.isin(np.arange(len(y)), np.concatenate([each.test for each in self.splits]))
        self.weights = compute_sample_weight(final_step(estimator).class_weight, y) * tested
        self.dense_wrong, self.wrong = np.zeros(len(y), dtype=bool), dict[int, Mask]()
        self._sources: list[Source] = []
        for done, split in enumerate(self.splits):
            progress(done, len(self.splits))
            self._fit_dense(estimator, split)
        progress(len(self.splits), len(self.splits))

    def blocks(self, split: Split) -> tuple[Any, Any]:
        """Return the input of a fold's training points, and that of its test points."""
        columns = split.train if self.pairwise else slice(None)
        return take(self.X, split.train, columns), take(self.X, split.test, columns)

    def error(self, wrong: Any) -> tuple[float, float]:
        """Return the weighted mean of `wrong`, and its standard error.

        The groups are taken as independent, but not the points within one. For n points without
        weights or groups, the results are p and √(p(1 − p)/n).
        """
        shares = self.weights / self.weights.sum()
        mean = float(np.average(wrong, weights=self.weights))
        return mean, float(np.linalg.norm(np.bincount(self.groups, shares * (wrong - mean))))

    def try_sizes(self, sizes: list[int]) -> None:
        """Distil each fold's dense model to these sizes, and record the mistakes in `wrong`."""
        wrong = np.zeros((len(sizes), len(self.y)), dtype=bool)
        for split, source in zip(self.splits, self._sources, strict=True):
            X, X_test = self.blocks(split)
            possible = [min(size, len(split.train)) for size in sizes]
            for row, small in enumerate(source.small_models(X, possible, self.method)):
                wrong[row, split.test] = small.predict(X_test) != self.y[split.test]
        self.wrong |= dict(zip(sizes, wrong, strict=True))

    def size_curve(self) -> SizeCurve:
        """Double the range of sizes until one is good enough, or doubling no longer helps."""
        classes, prototypes = len(self._sources[0].labels), len(self._sources[0].classes)
        sizes = list(_sizes_to_try(min(len(split.train) for split in self.splits)))
        if self.method == "best_subset":
            sizes = list(takewhile(lambda size: can_try_all(size, len(self.y), prototypes), sizes))
        dense_error, standard_error = self.error(self.dense_wrong)
        most, least_error = 2 * FEWEST * classes, np.inf
        while untried := [size for size in sizes if size <= most and size not in self.wrong]:
            self.try_sizes(untried)
            before, least_error = least_error, min(self._cautious_errors(self.weights).values())
            has_levelled = least_error > before - TOLERANCE and most >= 30
            if least_error <= dense_error + TOLERANCE or has_levelled:
                break
            most *= 2
        errors = np.array([self.error(wrong)[0] for wrong in self.wrong.values()])
        chosen = self._choose(self.weights)
        return SizeCurve(np.array(list(self.wrong)), errors, dense_error, standard_error, chosen)

    def wrong_at_chosen_size(self) -> Mask:
        """Return the small model's mistakes, where each fold's size is chosen by the other folds.

        The curve's error at the chosen size is biased low, since the same points chose that size.
        """
        wrong = np.zeros(len(self.y), dtype=bool)
        for _, test, _ in self.splits:
            others = self.weights.copy()
            others[test] = 0
            wrong[test] = self.wrong[self._choose(others if others.any() else self.weights)][test]
        return wrong

    def _choose(self, weights: Vector) -> int:
        """Return the first size within TOLERANCE of the dense error, or else of the least error."""
        errors = self._cautious_errors(weights)
        goal = np.average(self.dense_wrong, weights=weights) + TOLERANCE
        if min(errors.values()) > goal:
            goal = min(errors.values()) + TOLERANCE
        return next(size for size, error in errors.items() if error <= goal)

    def _cautious_errors(self, weights: Vector) -> dict[int, float]:
        """Map each eligible size s to max(its error, the mean error of sizes s/2 to s).

        On few test points, one size may have a low error by chance, but seldom a range of sizes.
        """
        sizes = np.array(list(self.wrong))
        errors = np.average(list(self.wrong.values()), axis=1, weights=weights)
        fewest = min(FEWEST * len(self._sources[0].labels), sizes.max())
        return {
            int(size): max(error, errors[(size / 2 <= sizes) & (sizes <= size)].mean())
            for size, error in zip(sizes, errors, strict=True)
            if size >= fewest
        }

    def _fit_dense(self, estimator: Any, split: Split) -> None:
        X, X_test = self.blocks(split)
        fit_with_groups(dense := clone(estimator), X, self.y[split.train], self.groups[split.train])
        self.dense_wrong[split.test] = dense.predict(X_test) != self.y[split.test]
        self._sources.append(Source(dense, X))


def _sizes_to_try(most: int) -> Iterator[int]:
    """Yield sizes from 1 to `most`, each larger by a fifth (from 20 on, a third), or at least 1."""
    size = 1
    while size < most:
        yield size
        size += max(size // (5 if size < 20 else 3), 1)
    yield most


def _as_numbers(X: Any) -> Matrix:
    """Number each column's values, so that copies are found among rows with text or NaN too."""
    columns = np.asarray(X).T
    columns = columns.astype(str) if columns.dtype == object else columns
    return np.column_stack([np.unique(each, return_inverse=True)[1] for each in columns])
