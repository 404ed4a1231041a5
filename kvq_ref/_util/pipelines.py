"""Helpers for estimators. Most take either a model or a pipeline that ends in one.

Given a fitted `Sparsified`, they use the sparse model or pipeline that it holds.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import wraps
from typing import Any, TypeVar, cast

from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

Method = TypeVar("Method", bound=Callable[..., Any])


def all_or_nothing(fit: Method) -> Method:
    """Make a method put the estimator's old attributes back if it fails or is interrupted."""

    @wraps(fit)
    def guarded(estimator: Any, *arguments: Any, **options: Any) -> Any:
        before = dict(vars(estimator))
        try:
            return fit(estimator, *arguments, **options)
        except BaseException:
            estimator.__dict__ = before
            raise

    return cast(Method, guarded)


def steps_of(model: Any) -> list[Any]:
    """Return the estimators of a pipeline, nested ones too, or a bare model as the only one."""
    if isinstance(model := _unwrapped(model), Pipeline):
        return [inner for _, step in model.steps for inner in steps_of(step)]
    return [] if model is None or model == "passthrough" else [model]


def final_step(model: Any) -> Any:
    """Return the estimator that a pipeline ends in."""
    model = _unwrapped(model)
    return final_step(model[-1]) if isinstance(model, Pipeline) else model


def through_front(model: Any, X: Any) -> Any:
    """Return X transformed by every step before the final one."""
    return through(steps_of(model)[:-1], X)


def through(steps: Sequence[Any], X: Any) -> Any:
    """Return X transformed by each of these fitted steps in turn."""
    for step in steps:
        X = step.transform(X)
    return X


@contextmanager
def ignoring_missing_names() -> Iterator[None]:
    """Silence the warning that an array of ours lacks the training DataFrame's column names."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        yield


def with_final_step(model: Any, estimator: Any) -> Any:
    """Return a copy of a pipeline that ends in `estimator`, or just that for a bare model."""
    if not isinstance(model := _unwrapped(model), Pipeline):
        return estimator
    *front, (name, last) = model.steps
    steps = [*deepcopy(front), (name, with_final_step(last, estimator))]
    return Pipeline(**{**model.get_params(deep=False), "steps": steps})


def _unwrapped(model: Any) -> Any:
    return model.model_ if hasattr(model, "dense_") else model


def fit_with_groups(estimator: Any, X: Any, y: Any, groups: Any, method: str = "fit") -> Any:
    """Call an estimator's `method`, and give the `groups` to each step that takes them."""
    with config_context(enable_metadata_routing=False):  # which would need each step's request
        names = [] if groups is None else _group_parameters(estimator)
        return getattr(estimator, method)(X, y, **dict.fromkeys(names, groups))


def _group_parameters(estimator: Any) -> list[str]:
    """Name the arguments of ``estimator.fit`` that take groups: its own, or those of its steps."""
    if isinstance(estimator, Pipeline):
        return [f"{at}__{name}" for at, step in estimator.steps for name in _group_parameters(step)]
    splitter = get_routing_for_object(getattr(estimator, "cv", None))
    splits_by_groups = splitter.consumes("split", ["groups"])
    return ["groups"] if splits_by_groups or has_fit_parameter(estimator, "groups") else []


def seeded(model: Any) -> Any:
    """Return a clone whose last step has the seed 0, unless it had one, so that fits repeat."""
    if getattr(final_step(model := clone(model)), "random_state", 0) is None:
        final_step(model).set_params(random_state=0)
    return model
