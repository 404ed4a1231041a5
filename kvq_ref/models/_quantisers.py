"""The estimators' side of the unsupervised rules."""

from functools import lru_cache
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from kvq_ref import lattices, rules
from kvq_ref._types import Array, Indices, Matrix, Vector
from kvq_ref._validation import check_choice, check_count, check_positive
from kvq_ref.models._base import Model, Rule, parameters
from kvq_ref.training import anneal

#: A lattice's tables are units × units, so larger maps are refused.
MAX_UNITS = 10_000


@parameters
class Quantiser(Model):
    """Prototypes without classes, which pull their neighbours within an annealed reach."""

    reach: float | None = None
    final_reach: float | None = None

    def predict(self, X: ArrayLike) -> Indices:
        """Return the index of each point's nearest prototype."""
        return self._ranking(self._read(X)).argmin(axis=1)

    def quantisation_error(self, X: ArrayLike, diagonal: ArrayLike | None = None) -> float:
        """Return the mean squared distance of a point to its nearest prototype.

        With ``kernel="precomputed"``, `diagonal` gives each point's k(x, x).
        """
        return float(self._own_distances(X, diagonal).min(axis=1).mean())

    def score(self, X: ArrayLike, y: Any = None, diagonal: ArrayLike | None = None) -> float:
        """Return the negated :meth:`quantisation_error`, so that more is better."""
        return -self.quantisation_error(X, diagonal)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in "reach", "final_reach":
            if getattr(self, name) is not None:
                check_positive(name, getattr(self, name))

    def _default_start(self, X: Matrix, targets: None) -> Matrix:
        points = np.resize(self._generator.permutation(len(X)), self._n_features_out)
        return self._start_on_points(X, points)

    def _prepare_rule(self, X: Matrix) -> None:
        pass

    def _anneal_reach(self, first: float, last: float) -> Vector:
        """Set `reaches_`. The defaults `first` and `last` never make a given reach grow."""
        final = self.final_reach or min(last, self.reach or last)
        self.reaches_ = anneal(self.reach or max(first, final), final, self.epochs)
        return self.reaches_

    def _by_unit(self, distances: Matrix, units: Indices) -> Matrix:
        firsts = np.searchsorted(units, np.arange(self._n_features_out))
        return np.minimum.reduceat(distances, firsts, axis=1)


@parameters
class NeuralGasModel(ClusterMixin, Quantiser):
    """A quantiser that trains by :func:`kvq_ref.rules.neural_gas`."""

    n_prototypes: int = 8
    epochs: int = 30
    learning_rate: float = 0.5
    rate_decay: float = 0.02

    def _read_targets(self, X: Matrix, y: Any, classes: Any, first: bool) -> None:
        if first:
            self._n_features_out = check_count("n_prototypes", self.n_prototypes)

    def _rule(self, targets: None) -> Rule:
        reaches = self._anneal_reach(first=self._n_features_out / 4, last=0.01)
        return lambda distances, _, epoch: rules.neural_gas(distances, reaches[epoch])

    def _rate_unit(self) -> float:
        return 1 / (2 * self._stiffness)

    def _train(self, X: Matrix, targets: None, epochs: int) -> None:
        super()._train(X, targets, epochs)
        self.labels_ = self._ranking(X).argmin(axis=1)

    def _with_coef(self, coef: Matrix, parents: Indices) -> Self:
        model = super()._with_coef(coef, parents)
        model.labels_ = model._units[(model._norms - 2 * model._gram @ coef.T).argmin(axis=1)]
        return model


@parameters
class SOMModel(Quantiser):
    """A quantiser that trains by :func:`kvq_ref.rules.heskes_som`."""

    shape: Any = (10, 10)
    lattice: Any = "rectangular"
    winner: str = "heskes"
    scale_rows: bool = True
    epochs: int = 20
    learning_rate: float = 0.3
    rate_decay: float = 0.05

    def topographic_error(self, X: ArrayLike) -> float:
        """Return the share of points whose two nearest units share no edge of the lattice."""
        order = self._ranking(self._read(X)).argsort(axis=1, kind="stable")
        if len(self.lattice_) == 1:
            return 0.0
        return float(np.mean(~self.lattice_.neighbours[order[:, 0], order[:, 1]]))

    def u_matrix(self) -> Array:
        r"""Return each unit's mean distance :math:`\sqrt d` to its neighbours, in the map's shape.

        High values mark the borders of clusters. A unit without neighbours has 0.
        """
        check_is_fitted(self)
        neighbours = self.lattice_.neighbours
        total = (np.sqrt(self._between_prototypes()) * neighbours).sum(axis=1)
        return (total / neighbours.sum(axis=1).clip(min=1)).reshape(self.lattice_.shape)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("winner", self.winner, ("heskes", "kohonen"))
        check_choice("scale_rows", self.scale_rows, (True, False))

    def _read_targets(self, X: Matrix, y: Any, classes: Any, first: bool) -> None:
        if first:
            self.lattice_ = _build_lattice(self.lattice, self.shape)
            self._n_features_out = len(self.lattice_)

    def _rule(self, targets: None) -> Rule:
        # h falls by e over 2σ²: at first a quarter of the map's width, at last a third of an edge.
        distances = self.lattice_.distances
        apart = distances[np.isfinite(distances) & (distances > 0)]
        width, edge = (apart.max(), apart.min()) if apart.size else (1, 1)
        reaches = self._anneal_reach(first=np.sqrt(width / 8), last=np.sqrt(edge / 6)).tolist()
        rule = rules.heskes_som if self.winner == "heskes" else rules.kohonen_som
        neighbourhood = lru_cache(maxsize=1)(self._neighbourhood)
        return lambda distances, _, epoch: rule(distances, neighbourhood(reaches[epoch]))

    def _neighbourhood(self, reach: float) -> Matrix:
        return lattices.neighbourhood(self.lattice_.distances, reach, self.scale_rows)

    def _rate_unit(self) -> Vector:
        strongest = np.array([self._neighbourhood(reach).max() for reach in self.reaches_])
        return 1 / (2 * self._stiffness * strongest)


def _build_lattice(lattice: Any, shape: Any) -> lattices.Lattice:
    if isinstance(lattice, lattices.Lattice):
        return lattice
    if not isinstance(lattice, str):
        return lattices.graph(lattice)
    check_choice("lattice", lattice, ("rectangular", "hexagonal", "chain"))
    sides = [check_count("Each side of shape", side) for side in np.ravel(shape).tolist()]
    if len(sides) not in (1, 2) or prod(sides) > MAX_UNITS:
        raise ValueError(
            f"shape must be (rows, columns) or a chain's length, with at most {MAX_UNITS:,} "
            f"units in all, not {shape!r}."
        )
    if lattice == "hexagonal" and len(sides) == 1:
        raise ValueError(f"A hexagonal lattice needs shape=(rows, columns), not {shape!r}.")
    if lattice == "chain" or len(sides) == 1:
        return lattices.chain(prod(sides))
    return lattices.hexagonal(*sides) if lattice == "hexagonal" else lattices.rectangular(*sides)
