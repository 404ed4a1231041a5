"""What every kernel offers, derived from k and its derivative."""

from collections.abc import Callable
from functools import cache
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from kvq_ref._util import check
from kvq_ref._util.arrays import Array, Matrix
from kvq_ref.kernels._domains import Domain, Everywhere
from kvq_ref.kernels.scales import sample

#: What a kernel may state about itself, besides `value`. None of it holds for another `value`.
_FACTS = (
    *("universal", "derivative", "pair_distance", "pair_gradient", "bandwidth_gradient"),
    *("gram_table", "distance_table", "ranking_table", "slope_table", "stiffness"),
)


#: Each prediction compares two kernels, and `get_params` would find their signature anew.
_signature: Any = cache(signature)


class Kernel(BaseEstimator):
    """The base of all kernels. A new one defines :meth:`value` and :meth:`derivative`.

    Both take arrays whose last axis holds the features and whose other axes broadcast, so write
    ``np.vecdot(v, w)`` for the inner product. All else follows from these two. A subclass may
    bring faster or more exact forms of the other methods. Those would be wrong for another `value`,
    so a class that replaces the `value` of one of our kernels is refused: derive it from this one.

    Calling the kernel, :meth:`squared_distance` and :meth:`distance_gradient` check their input.
    The other methods are the bare formulas, for code that has checked it already. Two kernels are
    equal if their class and their parameters are.

    Attributes
    ----------
    universal : bool
        Whether the kernel is known to be universal on every compact part of its domain.
    domain : Everywhere, Ball or Positive
        Where it is defined. Data outside is refused, and training keeps prototypes inside.

    Examples
    --------
    >>> import numpy as np
    >>> class Cosine(Kernel):
    ...     def value(self, v, w):
    ...         return np.cos(v - w).sum(axis=-1)
    ...
    ...     def derivative(self, v, w):
    ...         return np.sin(v - w)
    >>> Cosine().squared_distance([[0.0]], [[np.pi]])
    array([[4.]])
    """

    universal: ClassVar[bool] = False
    domain: ClassVar[Domain] = Everywhere()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)

        def depth(name: str) -> int:
            return next(i for i, base in enumerate(cls.__mro__) if name in vars(base))

        stale = [
            name for name in _FACTS if depth("value") < depth(name) < cls.__mro__.index(Kernel)
        ]
        if stale:
            raise TypeError(
                f"{cls.__name__} replaces value(v, w), but would inherit another kernel's "
                f"{', '.join(stale)}. Derive it from kernels.Kernel. Its value and derivative may "
                "call those of another kernel, as in Gaussian(1.0).value(v, w)."
            )

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(getattr(self, name), getattr(other, name))
            for name in _signature(type(self)).parameters
        )

    def __hash__(self) -> int:
        return hash(type(self))

    def value(self, v: Array, w: Array) -> Array:
        """Return :math:`k(v, w)`, pair by pair."""
        raise NotImplementedError(f"{type(self).__name__} must define value(v, w), which is k.")

    def derivative(self, v: Array, w: Array) -> Array:
        r"""Return :math:`\partial k(v, w) / \partial w`, pair by pair."""
        raise NotImplementedError(
            f"{type(self).__name__} must define derivative(v, w), the gradient of k in w."
        )

    def pair_distance(self, v: Array, w: Array) -> Array:
        """Return :math:`d(v, w)`, pair by pair. For near points, this form loses its digits."""
        return np.maximum(self.value(v, v) - 2 * self.value(v, w) + self.value(w, w), 0)

    def pair_gradient(self, v: Array, w: Array) -> Array:
        r"""Return :math:`\partial d(v, w) / \partial w`, pair by pair."""
        return 2 * (self.derivative(w, w) - self.derivative(v, w))

    def bandwidth_gradient(self, v: Array, w: Array) -> Array:
        """Return the derivative of :math:`d(v, w)` in the bandwidth, pair by pair."""
        raise NotImplementedError(
            f"To learn its bandwidth, {type(self).__name__} must define bandwidth_gradient(v, w)."
        )

    def __call__(self, X: ArrayLike, Y: ArrayLike | None = None) -> Any:
        """Return the Gram matrix of the rows of `X` and `Y`, or a scalar for two vectors."""
        return self.checked(self.gram_table, X, X if Y is None else Y)

    def squared_distance(self, X: ArrayLike, W: ArrayLike) -> Matrix:
        """Return :math:`d(x, w) = k(x, x) - 2k(x, w) + k(w, w)`: a row a point, a column a `w`."""
        return self.checked(self.distance_table, X, W)

    def distance_gradient(self, v: ArrayLike, W: ArrayLike) -> Matrix:
        r"""Return :math:`\partial d(v, w) / \partial w` for one point `v`: a row for each `w`."""
        if np.ndim(v) != 1:
            raise ValueError(f"v must be one point, a vector, but its shape is {np.shape(v)}.")
        return self.checked(lambda V, W: self.pair_gradient(V[0], W)[None], v, W)

    def gram_table(self, X: Matrix, Y: Matrix) -> Matrix:
        """Return :math:`k(x, y)` for all pairs of rows."""
        return all_pairs(self.value, X, Y)

    def distance_table(self, X: Matrix, W: Matrix) -> Matrix:
        """Return :math:`d(x, w)` for all pairs of rows."""
        return all_pairs(self.pair_distance, X, W)

    def ranking_table(self, X: Matrix, W: Matrix) -> Matrix:
        """Return numbers in the order of the distances that do not saturate for far points."""
        return self.distance_table(X, W)

    def slope_table(self, X: Matrix, W: Matrix) -> Matrix | float:
        r"""Return :math:`\partial d / \partial \|x - w\|^2` for all pairs, for the batch step.

        That step lowers the cost if d is a concave function of this squared length alone.
        """
        raise ValueError(
            f"The kernel {type(self).__name__} has no batch step in the data space. Take Linear, "
            'Gaussian or StudentT, set solver="sgd", or use KernelSOM or KernelNeuralGas.'
        )

    def stiffness(self, X: Matrix) -> float:
        """Return the least c with ``|∂d/∂w| <= 2c |v - w|`` on the data. It is 1 for `Linear`."""
        points = np.unique(sample(X), axis=0)
        ratios = [
            np.linalg.norm(self.pair_gradient(v, others), axis=1)
            / np.linalg.norm(v - others, axis=1)
            for v, others in ((v, np.delete(points, i, axis=0)) for i, v in enumerate(points))
        ]
        return float(np.max(ratios, initial=0)) / 2 or 1.0

    def for_data(self, X: Matrix) -> Self:
        """Return a checked copy in which what was left open is inferred from `X`."""
        self.check_parameters()
        return clone(self)

    def check_parameters(self) -> None:
        """Refuse parameters for which this is no kernel."""

    def check_domain(self, X: Matrix, name: str = "the data") -> None:
        """Refuse rows for which the kernel is not defined."""
        outside = np.flatnonzero(~self.domain.contains(X))
        if outside.size:
            raise ValueError(
                f"Row {outside[0]} of {name} lies outside the domain of {type(self).__name__}, "
                f"which is {self.domain}. {self.domain.cure}"
            )

    def checked(
        self, formula: Callable[[Matrix, Matrix], Array], X: ArrayLike, Y: ArrayLike
    ) -> Any:
        """Apply a formula to checked rows, and drop the axis of an argument that is one vector."""
        self.check_parameters()
        X, Y = check.finite("The first argument", X), check.finite("The second argument", Y)
        if not {X.ndim, Y.ndim} <= {1, 2} or X.shape[-1] != Y.shape[-1] or not X.shape[-1]:
            raise ValueError(
                "A kernel takes vectors, or matrices with a row for each point, that have the same "
                f"number of features; the shapes are {X.shape} and {Y.shape}."
            )
        self.check_domain(np.atleast_2d(X), "the first argument")
        self.check_domain(np.atleast_2d(Y), "the second argument")
        with np.errstate(all="ignore"):
            result = formula(np.atleast_2d(X), np.atleast_2d(Y))
        if not np.isfinite(result).all():
            raise ValueError(f"{self!r} overflows, or is undefined, on this data. Scale it down.")
        return result[0 if X.ndim == 1 else slice(None), 0 if Y.ndim == 1 else slice(None)]


def all_pairs(formula: Callable[[Array, Array], Array], X: Matrix, Y: Matrix) -> Matrix:
    """Tabulate a pairwise formula by columns, so no array is points × points × features."""
    table = np.empty((len(X), len(Y)))
    for column, y in enumerate(Y):
        table[:, column] = formula(X, y)
    return table
