"""From a fitted model to one with sparse prototypes."""

from inspect import signature
from typing import Any

import numpy as np

from kvq_ref._pipelines import final_step
from kvq_ref._prototypes import expansion_of, one_hot, with_prototypes
from kvq_ref._types import Indices, Matrix, Vector
from kvq_ref._validation import check_choice
from kvq_ref.sparse._approximation import Approximation, approximation_error
from kvq_ref.sparse._methods import METHODS


def sparsify(model: Any, method: str, k: int | None = None, **options: Any) -> Any:
    """Return a copy of a fitted feature-space model in which each prototype is approximated.

    Parameters
    ----------
    model : KernelGLVQ, KernelRSLVQ, KernelSOM or KernelNeuralGas
        Or a pipeline that ends in one. It stays as it was.
    method : str
        The name of a function in :mod:`kvq_ref.sparse`: ``"nearest_exemplars"``,
        ``"truncated_hull"``, ``"omp"``, ``"greedy_hull"``, ``"exact_l1"``, ``"exact_hull"`` or
        ``"best_subset"``.
    k : int, optional
        The most exemplars that a prototype may use.
    **options
        That function's other arguments, such as `max_error` or `refit`.

    Returns
    -------
    estimator
        A fitted model, whose `approximations_` hold the :class:`~kvq_ref.sparse.Approximation`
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
    dense = expansion_of(model)
    check_choice("method", method, METHODS)
    if k is not None:
        options["k"] = k
    _check_options(method, options)

    gram, approximations, parents = dense.gram, [], []
    for j, gamma in enumerate(dense.coef):
        result = METHODS[method].function(gram, gamma, **options)
        rows = [result] if isinstance(result, Approximation) else _exemplars(gram, gamma, result)
        approximations += rows
        parents += [j] * len(rows)
    coef = np.array([row.coef for row in approximations])
    sparse = with_prototypes(model, dense.with_coef(coef, np.array(parents)))
    final_step(sparse).approximations_ = tuple(approximations)
    return sparse


def _check_options(method: str, options: dict[str, Any]) -> None:
    accepted = signature(METHODS[method].function)
    try:
        accepted.bind("gram", "gamma", **options)
    except TypeError as error:
        names = ", ".join(list(accepted.parameters)[2:])
        raise ValueError(f"The arguments of {method} are {names}: {error}.") from None


def _exemplars(gram: Matrix, gamma: Vector, points: Indices) -> list[Approximation]:
    rows = one_hot(points, len(gram))
    return [Approximation(row, approximation_error(gram, gamma, row)) for row in rows]
