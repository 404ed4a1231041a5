"""Prototypes in the data space."""

from dataclasses import dataclass, replace
from typing import Any, Self

from numpy.typing import ArrayLike

from kvq_ref._util.types import Array, Indices, Matrix
from kvq_ref._util.validation import refuse_diagonal
from kvq_ref.kernels import Kernel
from kvq_ref.spaces import mapped


@dataclass(frozen=True, eq=False)
class Vectors:
    """Prototypes that are vectors, at the distances d(Ωx, Ωw) of a kernel.

    Attributes
    ----------
    kernel, W, omega
        A row of `W` is a prototype. `omega` is Ω, or its diagonal, or None for the identity.
    owners
        The class that each row stands for or, without classes, its own index.
    points
        The training points. A fitted classifier does not keep them.
    """

    kernel: Kernel
    W: Matrix
    omega: Array | None
    owners: Indices
    points: Any

    @property
    def rows(self) -> Matrix:
        """A row of numbers for each prototype."""
        return self.W

    def distances(self, X: Matrix, diagonal: ArrayLike | None = None) -> Matrix:
        """Return the squared distance of each point to each row."""
        refuse_diagonal(diagonal)
        return self.kernel.squared_distance(*self._mapped(X))

    def relative_distances(self, X: Matrix) -> Matrix:
        """Return the squared distances, up to a constant for each point."""
        return self.distances(X)

    def ranking(self, X: Matrix) -> Matrix:
        """Return numbers that sort as the distances do, even where those round to their bound."""
        return self.kernel.checked(self.kernel.ranking_table, *self._mapped(X))

    def training_distances(self) -> Matrix:
        """Return the `distances` of the training points."""
        return self.distances(self.points)

    def training_ranking(self) -> Matrix:
        """Return the `ranking` of the training points."""
        return self.ranking(self.points)

    def distances_to(self, points: Indices) -> Matrix:
        """Return the squared distance of each training point to each one indexed by `points`."""
        return replace(self, W=self.points[points]).training_distances()

    def between_owners(self) -> Matrix:
        """Return the squared distance of each pair of prototypes."""
        return self.distances(self.W)

    def moved(self, rows: Indices, points: Indices, share: Array | float = 1.0) -> Self:
        """Return a copy with w ← w + share · (x − w), for each of `rows` and its point x."""
        W = self.W.copy()
        W[rows] += share * (self.points[points] - W[rows])
        return replace(self, W=W)

    def _mapped(self, X: Matrix) -> tuple[Matrix, Matrix]:
        self.kernel.check_domain(X)
        return mapped(X, self.omega), mapped(self.W, self.omega)
