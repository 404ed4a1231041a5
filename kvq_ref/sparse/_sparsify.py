"""The table of sparsifiers, and the way from a fitted model to one with sparse prototypes."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kvq_ref._gram import Gram
from kvq_ref._prototypes import Expansion, expansion_of, one_hot, with_prototypes
from kvq_ref._util import check
from kvq_ref._util.arrays import Vector
from kvq_ref._util.pipelines import final_step, seeded, steps_of, through_front
from kvq_ref.convex import Program
from kvq_ref.correction import self_similarities
from kvq_ref.models import KernelRSLVQ
from kvq_ref.sparse._exact import best_subset, exact_hull, exact_l1, exchange
from kvq_ref.sparse._greedy import greedy_hull, omp
from kvq_ref.sparse._heuristics import nearest_exemplars, truncated_hull
from kvq_ref.sparse._problem import Approximation, approximation_error

Function = Callable[..., Any]

_GRAMS: WeakKeyDictionary[Expansion, Gram] = WeakKeyDictionary()


class Method(NamedTuple):
    """One way to approximate a prototype."""

    #: Called as ``function(gram, gamma, **options)``.
    function: Callable[..., Any]
    #: Which weights it allows: "hull" or "free".
    family: str
    #: What it gives, as the manual's table says it.
    summary: str
    #: Whether it refuses an indefinite matrix.
    needs_kernel: bool = True

    @property
    def optimum(self) -> str:
        """The name of the method that no other of this family beats with as many points."""
        return {"hull": "exact_hull", "free": "best_subset"}[self.family]

    def takes(self, option: str) -> bool:
        """Say whether the function has an argument of this name, such as `k` or `max_subsets`."""
        return option in signature(self.function).parameters


def whole_hull(gram: Any, gamma: Any) -> Any:
    """Run `exact_hull` without a limit. No convex weights have less error, whatever k is."""
    return exact_hull(gram, gamma)


#: Each method by its name, in the order of the tables.
METHODS = {
    "nearest_exemplars": Method(
        nearest_exemplars, "hull", "the k nearest points, each as a prototype", needs_kernel=False
    ),
    "truncated_hull": Method(
        truncated_hull, "hull", "the k largest weights, scaled to sum to 1", needs_kernel=False
    ),
    "greedy_hull": Method(
        greedy_hull, "hull", "k points, added one by one where the error falls fastest"
    ),
    "exchange_hull": Method(
        partial(exchange, hull=True), "hull", "k points that no swap of one of them improves"
    ),
    "exact_hull": Method(exact_hull, "hull", "the best k points, by trying all"),
    "whole_hull": Method(whole_hull, "hull", "the nearest point of the hull, with no limit k"),
    "omp": Method(omp, "free", "k points, added one by one by orthogonal matching pursuit"),
    "exchange": Method(exchange, "free", "k points that no swap of one of them improves"),
    "exact_l1": Method(exact_l1, "free", "the least error for a budget of absolute weight"),
    "exact_l1_refit": Method(
        partial(exact_l1, refit=True), "free", "the points of `exact_l1`, with their best weights"
    ),
    "best_subset": Method(best_subset, "free", "the best k points, by trying all"),
}


def sparsify(model: Any, method: str | Function, k: int | None = None, **options: Any) -> Any:
    """Return a copy of a fitted feature-space model in which each prototype is approximated.

    Parameters
    ----------
    model : estimator
        A feature-space model, or a pipeline that ends in one. It stays as it was.
    method : str or callable
        A name from the :ref:`table of sparsifiers <sparsifier-table>`, such as ``"omp"``. Or a
        function ``(gram, gamma)`` of your own, which returns a weight for each training point, an
        :class:`~kvq_ref.sparse.Approximation` or a :class:`~kvq_ref.convex.Program`. Several
        rows of weights replace the prototype by several. If the function has an argument `label`,
        that gets the prototype's class or, without classes, its index.
    k : int, optional
        The most exemplars that a prototype may use.
    **options
        That function's other arguments, such as `max_error` or `refit`.

    Returns
    -------
    Sparsified
        Fitted, or a pipeline that ends in one. So fitting it again, as cross-validation does, gives
        a sparse model again. Its `approximations_` hold the :class:`~kvq_ref.sparse.Approximation`
        behind each row of `coef_`. ``"nearest_exemplars"`` turns a prototype into k rows, which
        keep its label or, without classes, its index. `cost_history_` is still the dense model's.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kvq_ref import KernelRSLVQ
    >>> dense = KernelRSLVQ(random_state=0).fit(*load_iris(return_X_y=True))
    >>> np.count_nonzero(sparsify(dense, "omp", k=3).coef_, axis=1)
    array([3, 3, 3])
    """
    if isinstance(model, Pipeline):
        *front, (name, last) = model.steps
        steps = [*deepcopy(front), (name, sparsify(last, method, k, **options))]
        return Pipeline(**model.get_params(deep=False) | {"steps": steps})
    sparse = _sparse_copy(model, method, k, options)
    fitted = Sparsified(clone(model), method, k, options or None)
    fitted.dense_, fitted.model_ = with_prototypes(model, expansion_of(model)), sparse
    return fitted


def gram_of(prototypes: Expansion) -> Gram:
    """Return a fitted model's matrix. It is kept while they live, so it is factorised only once."""
    if prototypes not in _GRAMS:
        _GRAMS[prototypes] = Gram(prototypes.gram)
    return _GRAMS[prototypes]


def _sparse_copy(model: Any, method: str | Function, k: int | None, options: dict[str, Any]) -> Any:
    """Return a copy of a fitted model or pipeline, with each prototype approximated."""
    dense, given = expansion_of(model), options if k is None else {"k": k, **options}
    labels = getattr(final_step(model), "prototype_labels_", dense.owners)
    function, gram, approximations, parents = _function(method), gram_of(dense), [], []
    accepted = signature(function)
    for j, gamma in enumerate(dense.coef):
        label = {"label": labels[j]} if "label" in accepted.parameters else {}
        try:
            accepted.bind(gram.matrix, gamma, **label | given)
        except TypeError as error:  # It lacks an option that was given, or needs another.
            name, names = getattr(method, "__name__", method), ", ".join(accepted.parameters)
            cure = " Call the number of points k." * (callable(method) and not _takes_k(method))
            raise ValueError(f"The arguments of {name} are {names}: {error}.{cure}") from None
        rows = _as_rows(function(gram.matrix, gamma.copy(), **label | given), function, gram, gamma)
        approximations += rows
        parents += [j] * len(rows)
    sparse = dense.with_coef(np.array([row.coef for row in approximations]), np.array(parents))
    return with_prototypes(model, replace(sparse, approximations=tuple(approximations)))


def _function(method: str | Function) -> Function:
    """Return the function that `method` stands for."""
    if callable(method):
        return method
    check.choice("method, unless it is a function,", method, METHODS)
    return METHODS[method].function


def _takes_k(method: str | Function) -> bool:
    parameters = signature(_function(method)).parameters.values()
    return any(each.name == "k" or each.kind is each.VAR_KEYWORD for each in parameters)


def _as_rows(result: Any, function: Function, gram: Gram, gamma: Vector) -> list[Approximation]:
    """Turn whatever a method returned for one prototype into the rows that stand in for it."""
    if isinstance(result, Approximation):
        gram.coefficients("The method's result", result.coef)
        return [result]
    if isinstance(result, Program):
        result = result.solve()
    elif function is nearest_exemplars:  # It alone returns points in place of weights.
        result = one_hot(result, len(gamma))
    rows = result if np.ndim(result) == 2 and len(result) else [result]
    rows = [gram.coefficients("The method's result", row) for row in np.asarray(rows)]
    return [Approximation(row, approximation_error(gram.matrix, gamma, row)) for row in rows]


def _delegated(name: str) -> Any:
    """Return a method of `Sparsified` that calls the sparse model's, where that has one."""

    def method(self: Any, *arguments: Any, **options: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.model_, name)(*arguments, **options)

    method.__name__, method.__doc__ = name, f"Call the sparse model's `{name}`."
    return available_if(lambda self: hasattr(self._estimator(), name))(method)


class Sparsified(MetaEstimatorMixin, TransformerMixin, BaseEstimator):
    """Fit a dense model and :func:`~kvq_ref.sparsify` it, as one estimator that can be searched.

    Parameters
    ----------
    estimator : estimator, optional
        A feature-space model, or a pipeline that ends in one. The default is ``KernelRSLVQ()``. If
        it has no `random_state` it is trained with 0, so that every fit can be repeated.
    method, k
        As for :func:`~kvq_ref.sparsify`. Set ``k=None`` if `options` hold another limit. A method
        that has no k ignores it.
    options : dict, optional
        The method's other arguments, such as ``{"max_error": 0.01}``.

    Attributes
    ----------
    model_ : estimator
        The sparse model. Its attributes, such as `coef_`, can be read here too, but not assigned.
    dense_ : estimator
        The model that it approximates.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> search = GridSearchCV(Sparsified(method="truncated_hull"), {"k": [1, 50]}, cv=2)
    >>> search.fit(*load_iris(return_X_y=True)).best_params_
    {'k': 50}
    """

    def __init__(
        self,
        estimator: Any = None,
        method: str | Function = "omp",
        k: int | None = 3,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.estimator, self.method, self.k, self.options = estimator, method, k, options

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Train on what `estimator` takes, with any `params` of its `fit`, and then sparsify."""
        dense, k = seeded(self._estimator()), self.k if _takes_k(self.method) else None
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "fit", **params).estimator.fit
        dense.fit(X, y, **params)
        self.dense_, self.model_ = dense, _sparse_copy(dense, self.method, k, self.options or {})
        return self

    @available_if(lambda self: hasattr(final_step(self._estimator()), "fit_predict"))
    def fit_predict(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Train a map or a gas, and return the sparse model's `labels_`."""
        return self.fit(X, y, **params).labels_

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    decision_function = _delegated("decision_function")
    get_feature_names_out = _delegated("get_feature_names_out")

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> float:
        """Return the sparse model's score."""
        check_is_fitted(self)
        return self.model_.score(X, y, sample_weight=sample_weight, **params)

    def transform(self, X: Any, diagonal: Any = None) -> Any:
        """Return the squared distance of each point to each sparse prototype.

        For precomputed similarities, `diagonal` holds each point's k(x, x), before any correction.
        """
        check_is_fitted(self)
        diagonal = self_similarities(self.model_, X, diagonal)
        return final_step(self.model_).transform(through_front(self.model_, X), diagonal)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``estimator__*`` also reaches those of the default estimator."""
        if any(name.startswith("estimator__") for name in params):
            params.setdefault("estimator", self._estimator())
        return super().set_params(**params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Pass on to `estimator` what it requests for `fit` and `score`."""
        calls = MethodMapping().add(caller="fit", callee="fit").add(caller="score", callee="score")
        return MetadataRouter("Sparsified").add(estimator=self._estimator(), method_mapping=calls)

    def __sklearn_tags__(self) -> Tags:
        steps = steps_of(self._estimator())
        tags, first = get_tags(steps[-1]), get_tags(steps[0]).input_tags
        tags.input_tags = replace(first, allow_nan=tags.input_tags.allow_nan, sparse=False)
        return tags

    def __getattr__(self, name: str) -> Any:
        if name == "metric":  # how scikit-learn tells distances from similarities
            return steps_of(self._estimator())[0].metric
        if name.startswith("_") or "fit" in name or "model_" not in vars(self):
            return object.__getattribute__(self, name)
        return getattr(self.model_ if hasattr(self.model_, name) else final_step(self.model_), name)

    def __setattr__(self, name: str, value: Any) -> None:
        is_new = name[0] != "_" and name not in vars(self)
        if is_new and "model_" in vars(self) and name in vars(final_step(self)):
            raise AttributeError(f"{name} belongs to the sparse model. Assign it in model_.")
        super().__setattr__(name, value)

    def _estimator(self) -> Any:
        return KernelRSLVQ() if self.estimator is None else self.estimator
