"""Helpers that let a function accept either a model or a pipeline that ends in one.

Given a fitted `Sparsified`, they use the sparse model or pipeline that it holds.
"""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from kvq_ref._util.types import Matrix, Vector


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
    for step in steps_of(model)[:-1]:
        X = step.transform(X)
    return X


def with_final_step(model: Any, estimator: Any) -> Any:
    """Return a copy of a pipeline that ends in `estimator`, or just that for a bare model."""
    if not isinstance(model := _unwrapped(model), Pipeline):
        return estimator
    *front, (name, last) = model.steps
    steps = [*deepcopy(front), (name, with_final_step(last, estimator))]
    return Pipeline(**{**model.get_params(deep=False), "steps": steps})


def with_diagonal(rows: Matrix, diagonal: Vector | None) -> Matrix:
    """Attach each new point's k(x, x) to its row of similarities, for the next step to read.

    A pipeline passes only one array from step to step, and the rows alone do not tell k(x, x).

    >>> rows = with_diagonal(np.eye(2), np.array([3.0, 4.0]))
    >>> attached_diagonal(rows), attached_diagonal(2 * rows)
    (array([3., 4.]), None)
    """
    if diagonal is None:
        return rows
    view = rows.view(_Rows)
    view.attached = diagonal, rows.sum(axis=1)
    return view


def attached_diagonal(rows: Any) -> Vector | None:
    """Return what `with_diagonal` attached, unless the rows were copied or changed since."""
    if not isinstance(rows, _Rows) or rows.attached is None:
        return None
    diagonal, sums = rows.attached
    return diagonal if np.array_equal(rows.sum(axis=1), sums) else None


class _Rows(np.ndarray):
    """An array with the attribute `attached`. It prints as an ndarray, and arithmetic gives one."""

    attached: tuple[Vector, Vector] | None = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _unwrapped(model: Any) -> Any:
    return model.model_ if hasattr(model, "dense_") else model
