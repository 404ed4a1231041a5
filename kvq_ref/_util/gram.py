"""Check a Gram matrix and a prototype's coefficients.

Checking or factorising a matrix is slow, and `sparsify` hands the same one to a sparsifier for each
prototype. Within ``with shared(gram)``, such work is done only once.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from kvq_ref._util.types import Matrix, Vector
from kvq_ref._util.validation import check_finite, check_gram, largest_entry

Result = TypeVar("Result")

#: Beyond this, the square of a length no longer fits into a float64.
_LONGEST = 1e150

#: The matrix that is being shared, and the results of the work done on it.
_SHARED: ContextVar[tuple[Matrix, dict[Any, Any]] | None] = ContextVar("shared", default=None)


@contextmanager
def shared(gram: Matrix) -> Iterator[Matrix]:
    """Give a read-only view of a matrix, on which each function marked `once` runs only once."""
    view = gram.view()
    view.setflags(write=False)
    token = _SHARED.set((view, {}))
    try:
        yield view
    finally:
        _SHARED.reset(token)


def once(work: Callable[..., Result]) -> Callable[..., Result]:
    """Cache the result of `work` whenever its first argument is the `shared` matrix."""

    @wraps(work)
    def remembering(gram: ArrayLike, *arguments: Any) -> Result:
        view, results = _SHARED.get() or (None, {})
        if gram is not view:
            return work(gram, *arguments)
        if work not in results:
            results[work] = work(gram, *arguments)
        return results[work]

    return remembering


def check_prototype(gram: ArrayLike, gamma: ArrayLike) -> tuple[Matrix, Vector]:
    """Return a symmetric matrix and one prototype's coefficients, both as float64."""
    gram = _symmetric(gram)
    return gram, check_coefficients("gamma", gamma, gram)


def check_coefficients(name: str, values: ArrayLike, gram: Matrix) -> Vector:
    """Return a finite weight for each row of a checked matrix."""
    vector = check_finite(name, values)
    if vector.shape != (len(gram),):
        raise ValueError(
            f"{name} must hold one coefficient for each of the {len(gram)} rows of gram, but its "
            f"shape is {vector.shape}. Pass one prototype at a time, such as model.coef_[0]."
        )
    if len(gram) * largest_entry(vector) * max(once(largest_entry)(gram) ** 0.5, 1.0) > _LONGEST:
        raise ValueError(
            f"gram and {name} are so large that a squared distance could overflow. Scale them down."
        )
    return vector


@once
def _symmetric(gram: ArrayLike) -> Matrix:
    return check_gram("gram", gram)
