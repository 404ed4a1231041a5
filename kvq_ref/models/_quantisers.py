"""The models without classes: the self-organising map and neural gas, each in both spaces."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin

from kvq_ref import lattices, rules
from kvq_ref._prototypes import Expansion, prototypes_of
from kvq_ref._util import check
from kvq_ref._util.arrays import Array, Indices, Matrix, Vector
from kvq_ref._util.pipelines import final_step, steps_of, through_front
from kvq_ref.correction import DistanceConversion, DistanceKernel, self_similarities
from kvq_ref.models import _search
from kvq_ref.models._base import InFeatureSpace, Model, checked, one_of, parameters
from kvq_ref.models._runs import Data, Run, note, read_weights
from kvq_ref.training import Rule, anneal

#: With a final reach up to this, a gas's cost is nearly that of k-means, which the search lowers.
#: A wider one means that the user wants prototypes to pull each other, so they stay as trained.
_NARROW = 0.2


@parameters
class Quantiser(Model):
    """Prototypes without classes, which pull their neighbours within an annealed reach.

    Parameters
    ----------
    reach, final_reach : float, optional
        The neighbourhood's σ in the first and the last epoch. By default it shrinks from much of
        the model to little more than the winner. In batch training, 0 gives k-means.
    solver : {"sgd", "batch"}
        Online steps, or one step an epoch from all points at once. That is much faster, and has
        no use for the rates.

    Attributes
    ----------
    reaches_ : ndarray of shape (epochs,)
        The σ of each epoch.
    prototype_units_ : ndarray of shape (m,)
        In the feature space: the unit that each row of `coef_` stands for. The sparsifier
        ``"nearest_exemplars"`` gives a unit several rows.
    """

    reach: float | None = checked(None, check.positive, or_zero=True)
    final_reach: float | None = checked(None, check.positive, or_zero=True)
    solver: str = one_of("sgd", "batch")

    @property
    def labels_(self) -> Indices:
        """Each training point's nearest prototype."""
        prototypes = prototypes_of(self)
        return prototypes.owners[prototypes.training_ranking().argmin(axis=1)]

    def predict(self, X: ArrayLike) -> Indices:
        """Return the index of each point's nearest prototype."""
        return self._nearest(X)

    def fit_predict(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Indices:
        """Train, and return `labels_`."""
        return self.fit(X, y, sample_weight).labels_

    def quantisation_error(self, X: ArrayLike, diagonal: ArrayLike | None = None) -> float:
        """Return the mean squared distance of a point to its nearest prototype.

        With ``kernel="precomputed"``, `diagonal` gives each new point's k(x, x). For a pipeline,
        use :func:`kvq_ref.quantisation_error`.
        """
        distances = prototypes_of(self).distances(check.input_of(self, X), diagonal)
        return float(distances.min(axis=1).mean())

    def score(
        self,
        X: ArrayLike,
        y: Any = None,
        diagonal: ArrayLike | None = None,
        sample_weight: Any = None,
    ) -> float:
        """Return a score for choosing among models: the negated :meth:`quantisation_error`.

        A search over a precomputed matrix cannot pass `diagonal`. Without it, a new point is taken
        to lie as far from its nearest training point as those do from each other. That shifts the
        score of every model of this matrix by the same amount, so their order is exact. The shift
        can be a third of the error: report :func:`kvq_ref.quantisation_error`, which is exact.
        """
        prototypes, points = prototypes_of(self), check.input_of(self, X)
        if diagonal is None and isinstance(prototypes, Expansion) and prototypes.kernel is None:
            diagonal = prototypes.estimated_diagonal(points)
        errors = prototypes.distances(points, diagonal).min(axis=1)
        return -float(np.average(errors, weights=read_weights(sample_weight, len(points))))

    @property
    def _n_features_out(self) -> int:
        return int(prototypes_of(self).owners.max()) + 1

    def _anneal_reach(self, first: float, last: float) -> Vector:
        """Return each epoch's reach. The defaults `first` and `last` never make it grow."""
        if 0 in (self.reach, self.final_reach) and self.solver != "batch":
            raise ValueError('A reach of 0 is for solver="batch". Online, take a tiny one.')
        if self.reach == 0:
            if self.final_reach:
                raise ValueError(
                    f"A reach of 0 cannot grow to final_reach={self.final_reach:g}. For k-means, "
                    "leave final_reach out; otherwise leave reach out, or make it the larger."
                )
            return np.zeros(self.epochs)
        final = self.final_reach or min(last, self.reach or last)
        reaches = anneal(self.reach or max(first, final), final, self.epochs)
        if self.final_reach == 0:  # geometric decay never reaches 0, so set it directly
            reaches[-1] = 0
        return reaches

    def _finish(self, run: Run, space: Any, rule: Rule, trained: Any) -> Any:
        """Raise if online training has overshot: its last cost is clearly above the start's."""
        if self.solver == "sgd" and not (self.l1 or self.min_weight):
            tables = (prototypes.training_distances() for prototypes in (run.first, trained))
            costs = [rule(d, slice(None), self.epochs - 1).cost for d in tables]
            before, after = costs @ run.data.shares
            if after > before + (before + run.spread) / 2:
                raise self._worse(run, "mean cost", before, after)
        return trained


@parameters
class BaseSOM(Quantiser):
    """A quantiser that trains by :func:`kvq_ref.rules.heskes_som`.

    Parameters
    ----------
    shape : (int, int) or int
        Rows and columns, or the length of a chain. At most 10,000 units.
    lattice : {"rectangular", "hexagonal", "chain"}, adjacency matrix or Lattice
        The last two bring their own shape; see :mod:`kvq_ref.lattices`.
    neighbourhood : {"exponential", "gaussian"}
        The pull falls with the distance on the lattice, as the paper prints it, or with its
        square, as in most other packages. The Gaussian tears the map less.
    winner : {"heskes", "kohonen"}
        The unit with the least local error, or the nearest one.
    scale_rows : bool, optional
        Scale each unit's neighbourhood to sum 1. False is the form that the paper prints. By
        default it is one of the `safeguards`.

    Attributes
    ----------
    lattice_ : Lattice
        The units' distances, neighbours and positions.
    unplaced_ : ndarray
        The training points that lie far from all others, and for which no unit was left. Their
        nearest unit says little about them. It is usually empty.
    """

    shape: Any = (10, 10)
    lattice: Any = "rectangular"
    neighbourhood: str = one_of("exponential", "gaussian")
    winner: str = one_of("heskes", "kohonen")
    scale_rows: bool | None = one_of(None, True, False)
    epochs: int = checked(20, check.count)
    learning_rate: float = checked(0.5, check.positive)
    rate_decay: float = checked(0.15, check.positive, at_most=1)

    def topographic_error(self, X: ArrayLike) -> float:
        """Return the share of points whose two nearest units share no edge of the lattice.

        Where units tie, a point's error is the mean over all choices of its two nearest units.
        So the way in which the units are numbered plays no part.
        """
        d = self._ranking(X)
        if len(self.lattice_) == 1:
            return 0.0
        least = np.partition(d, 1, axis=1)[:, :2]
        first, second = (d <= (limit + 1e-12 * np.abs(limit))[:, None] for limit in least.T)
        pairs = first.sum(axis=1) * (second.sum(axis=1) - 1)
        return float(np.mean(1 - np.vecdot(1.0 * first @ self.lattice_.neighbours, second) / pairs))

    def u_matrix(self) -> Array:
        r"""Return each unit's mean distance :math:`\sqrt d` to its neighbours, in the map's shape.

        High values mark the borders of clusters. A unit without neighbours has 0.
        """
        lengths = np.sqrt(prototypes_of(self).between_owners())
        neighbours = self.lattice_.neighbours
        total = (lengths * neighbours).sum(axis=1)
        return (total / neighbours.sum(axis=1).clip(min=1)).reshape(self.lattice_.shape)

    def _owners(self) -> Indices:
        return np.arange(len(self.lattice_))

    def _start(self, data: Data) -> Run:
        """Set far points aside, since they would take most of the map. `_finish` places them."""
        self.lattice_ = lattices.read_lattice(self.lattice, self.shape)
        run, self.unplaced_ = super()._start(data), data.kept[:0]
        if data.is_partial or not (self.safeguards and (far := _search.far_points(run)).size):
            return run
        weights = data.shares / data.shares.max()
        weights[far], self.unplaced_ = 0, far
        return super()._start(replace(data, weights=weights))

    def _rule(self, run: Run) -> tuple[Rule, Vector]:
        distances = self.lattice_.distances
        apart = distances[np.isfinite(distances) & (distances > 0)]
        width, edge = (apart.max(), apart.min()) if apart.size else (1, 1)
        if self.neighbourhood == "gaussian":  # σ is a length on the lattice
            distances, first, last = distances**2, width / 4, 0.4 * edge
        else:  # 2σ² is a length: at first a quarter of the map's width, at last a third of an edge
            first, last = np.sqrt(width / 8), np.sqrt(edge / 6)
        self.reaches_ = reaches = self._anneal_reach(first, last)
        som = rules.heskes_som if self.winner == "heskes" else rules.kohonen_som
        scale_rows = bool(self.scale_rows)
        if self.scale_rows is None and self.safeguards:
            note(self, "Each unit's neighbourhood was scaled to sum 1")
            scale_rows = True

        @lru_cache(maxsize=1)
        def h(epoch: int) -> Matrix:
            return lattices.neighbourhood(distances, reaches[epoch], scale_rows)

        # A rate of 1 takes the unit with the largest h all the way to the point.
        strongest = np.array([h(epoch).max() for epoch in range(self.epochs)])
        return lambda d, _, epoch: som(d, h(epoch)), 1 / (2 * run.stiffness * strongest)

    def _finish(self, run: Run, space: Any, rule: Rule, trained: Any) -> Any:
        """Split crowded units, unless the user has set the start, the last reach or a sparsity."""
        trained = super()._finish(run, space, rule, trained)
        is_set = self.start is not None or self.final_reach is not None
        if self.safeguards and not (is_set or self.l1 or self.min_weight):
            trained = _search.with_crowded_split(self, run, space, rule) or trained
        return _search.with_far_placed(self, run, trained) if self.unplaced_.size else trained


@parameters
class BaseGas(ClusterMixin, Quantiser):
    """A quantiser that trains by :func:`kvq_ref.rules.neural_gas`.

    Parameters
    ----------
    n_prototypes : int
        How many prototypes there are.
    """

    n_prototypes: int = checked(8, check.count)
    epochs: int = checked(30, check.count)
    learning_rate: float = checked(0.5, check.positive)
    rate_decay: float = checked(0.02, check.positive, at_most=1)

    def _owners(self) -> Indices:
        return np.arange(self.n_prototypes)

    def _rule(self, run: Run) -> tuple[Rule, float]:
        m = len(run.first.owners)
        self.reaches_ = reaches = self._anneal_reach(first=m / 4, last=0.01)

        def rule(distances: Array, point: Any, epoch: int) -> rules.Response:
            return rules.neural_gas(distances, reaches[epoch] or 1e-100)  # avoids dividing by 0

        # A rate of 1 takes the winner, whose factor is 1, all the way to the point.
        return rule, 1 / (2 * run.stiffness)

    def _finish(self, run: Run, space: Any, rule: Rule, trained: Any) -> Any:
        """Search for a lower quantisation error, unless the user gave the start.

        The search would undo sparse training, so a sparse gas only moves its idle prototypes.
        """
        if self.safeguards and self.start is None and self.reaches_[-1] <= _NARROW:
            if self.l1 or self.min_weight:
                better = _search.with_idle_moved(run, trained)
            else:
                better = _search.improved_by_swaps(self, run, space)
            if better is not None:
                note(self, "A search after training lowered the quantisation error")
                trained = better
        return super()._finish(run, space, rule, trained)


@parameters
class SOM(BaseSOM):
    """Heskes' map: :func:`~kvq_ref.rules.heskes_som` in a :class:`~kvq_ref.spaces.DataSpace`.

    Examples
    --------
    >>> X = np.linspace(0, 1, 100)[:, None]
    >>> SOM(shape=5, lattice="chain", random_state=0).fit(X).topographic_error(X)
    0.0
    """


@parameters
class KernelSOM(InFeatureSpace, BaseSOM):
    """Kernel SOM: :func:`~kvq_ref.rules.heskes_som` in a :class:`~kvq_ref.spaces.FeatureSpace`.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(size=(60, 2))
    >>> model = KernelSOM(shape=(3, 4), random_state=0).fit(X)
    >>> model.coef_.shape, model.u_matrix().shape
    ((12, 60), (3, 4))
    """


@parameters
class NeuralGas(BaseGas):
    """Neural gas: :func:`~kvq_ref.rules.neural_gas` in a :class:`~kvq_ref.spaces.DataSpace`.

    Examples
    --------
    >>> model = NeuralGas(n_prototypes=2, random_state=0).fit([[0], [2], [10], [12]] * 10)
    >>> np.sort(model.prototypes_.ravel()).round()
    array([ 1., 11.])
    """


@parameters
class KernelNeuralGas(InFeatureSpace, BaseGas):
    """Neural gas: :func:`~kvq_ref.rules.neural_gas` in a :class:`~kvq_ref.spaces.FeatureSpace`.

    Examples
    --------
    >>> model = KernelNeuralGas(n_prototypes=2, random_state=0).fit([[0], [1], [10], [11]] * 5)
    >>> np.bincount(model.labels_)
    array([10, 10])
    """


def quantisation_error(model: Any, X: ArrayLike, diagonal: ArrayLike | None = None) -> float:
    """Return the mean squared distance of a point to its nearest prototype.

    Parameters
    ----------
    model : estimator or Pipeline
        A fitted map or gas, or a pipeline that ends in one.
    X : array
        The points, as `model` takes them: vectors, or raw rows of distances or similarities.
    diagonal : array, optional
        For similarities of new points only: each one's raw similarity to itself.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from kvq_ref import KernelNeuralGas
    >>> gas = KernelNeuralGas(kernel="precomputed", n_prototypes=1, solver="batch")
    >>> pipeline = make_pipeline(DistanceConversion(), gas).fit([[0, 2], [2, 0]])  # at 0 and 2
    >>> round(quantisation_error(pipeline, [[4, 2]]), 6)  # a point at 4 is 3 from their mean
    9.0
    """
    measure = _measure(model, "quantisation_error", "a map or a gas")
    of_distances = any(isinstance(s, DistanceConversion | DistanceKernel) for s in steps_of(model))
    if of_distances or diagonal is not None:
        diagonal = self_similarities(model, X, diagonal)
    return measure(through_front(model, X), diagonal)


def topographic_error(model: Any, X: ArrayLike) -> float:
    """Return the share of points whose two nearest units share no edge of the map's lattice.

    `model` is a fitted map, or a pipeline that ends in one, and `X` is what that takes.

    >>> from sklearn.pipeline import make_pipeline
    >>> from kvq_ref import KernelSOM
    >>> D = [[abs(i - j) for j in range(20)] for i in range(20)]
    >>> som = KernelSOM(kernel="precomputed", shape=4, random_state=0)
    >>> topographic_error(make_pipeline(DistanceConversion(), som).fit(D), D)
    0.0
    """
    return _measure(model, "topographic_error", "a map")(through_front(model, X))


def _measure(model: Any, name: str, needed: str) -> Any:
    if not hasattr(last := final_step(model), name):
        raise ValueError(f"{name} needs {needed}, or a pipeline that ends in one, not {last!r}.")
    return getattr(last, name)
