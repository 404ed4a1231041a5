"""The training loop, which joins any rule to any space, and its batch form."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np
from sklearn.utils import check_random_state

from kvq_ref._util import check
from kvq_ref._util.arrays import Array, Indices, Vector
from kvq_ref.rules import Response

__all__ = ["DivergenceError", "Space", "anneal", "train", "train_batch"]

#: ``rule(distances, point, epoch)``. With many points, `distances` has a row for each.
Rule = Callable[[Array, Any, int], Response]


class DivergenceError(ValueError):
    """Training has run away from the data, or has ended clearly worse than it began."""


class Space(Protocol):
    """What the loop asks of a space."""

    def __len__(self) -> int:
        """Count the data points."""

    def distances(self, point: Any) -> Vector:
        """Return the squared distance of a data point to each prototype.

        With a `batch_size`, `point` is an array of indices, and each gets a row.
        """

    def move(self, point: Any, gradient: Vector, rate: float) -> None:
        """Take a step of size `rate` down a cost with this `gradient` in those distances."""

    def refresh(self) -> None:
        """Recompute whatever is cached, so that rounding errors do not pile up."""


def train(
    space: Space,
    rule: Rule,
    rates: Iterable[float],
    random_state: Any = None,
    after_epoch: Callable[[float], None] | None = None,
    weights: Vector | None = None,
    batch_size: int = 1,
) -> Vector:
    r"""Run stochastic gradient descent: each epoch shows every point once, in a random order.

    Parameters
    ----------
    space : Space
        Holds the data and the prototypes, which it moves.
    rule : callable
        ``rule(distances, point, epoch)`` gives a :class:`~kvq_ref.rules.Response`. The point's
        index serves to look up its label, the epoch's to anneal a reach.
    rates : iterable of float
        The formulas' :math:`\varepsilon` for each epoch.
    random_state : int or numpy.random.RandomState, optional
        Each epoch's order is its next ``permutation``.
    after_epoch : callable, optional
        Is called with each epoch's cost.
    weights : ndarray, optional
        An epoch then repeats each point in proportion to its weight, since longer steps would
        overshoot. A point at the lower quartile comes once, unless that takes over 10 n steps.
    batch_size : int
        Above 1, the rule gets this many points at once, and the space adds up their steps.

    Returns
    -------
    ndarray
        Each epoch's cost: the mean over the points, each taken just before its step.

    Examples
    --------
    >>> from kvq_ref import rules, spaces
    >>> space = spaces.DataSpace([[0.0], [2.0], [10.0], [12.0]], prototypes=[[4.0], [5.0]])
    >>> def gas(distances, point, epoch):
    ...     return rules.neural_gas(distances, reach=0.1)
    >>> costs = train(space, gas, anneal(0.2, 0.001, epochs=50), random_state=0)
    >>> space.prototypes.round().ravel()
    array([ 1., 11.])
    """
    generator, batch_size = check_random_state(random_state), check.count("batch_size", batch_size)
    costs = []
    for epoch, rate in enumerate(rates):
        total, points = 0.0, _order(len(space), weights, generator)
        batches = (points[i : i + batch_size] for i in range(0, len(points), batch_size))
        with np.errstate(all="ignore"):  # an overflow is reported below, with its cure
            for point in points.tolist() if batch_size == 1 else batches:
                response = rule(space.distances(point), point, epoch)
                space.move(point, response.gradient, rate)
                total += response.cost if batch_size == 1 else response.cost.sum()
            if (epoch + 1) % batch_size == 0:  # after every n steps
                space.refresh()
            finite = np.isfinite(total) and np.isfinite(space.distances(0)).all()
        if not finite:
            raise DivergenceError("Training diverged: the cost is not finite. Lower the rate.")
        costs.append(total / len(points))
        if after_epoch is not None:
            after_epoch(costs[-1])
    return np.array(costs)


def train_batch(
    space: Any,
    rule: Rule,
    epochs: int,
    after_epoch: Callable[[float], None] | None = None,
    weights: Vector | None = None,
) -> Vector:
    r"""Train a quantiser without a learning rate, by alternating between two steps.

    The rule gives the factors :math:`g_{ij}` of all points at once. With these held fixed, the
    `space`, a ``DataSpace`` or a ``FeatureSpace``, lowers :math:`\sum_{ij} g_{ij} d_{ij}`. For
    Heskes' map and neural gas at a fixed reach, neither step raises the cost. The rest is as for
    `train`.

    With no pull on any but the winner, this is Lloyd's k-means:

    >>> from kvq_ref import rules, spaces
    >>> space = spaces.DataSpace([[0.0], [2.0], [10.0], [12.0]], prototypes=[[4.0], [5.0]])
    >>> train_batch(space, lambda distances, *_: rules.neural_gas(distances, 1e-9), epochs=2)
    array([23.5,  1. ])
    >>> space.prototypes.ravel()
    array([ 1., 11.])
    """
    costs = []
    for epoch in range(epochs):
        cost, factors = rule(space.all_distances(), slice(None), epoch)
        space.settle(factors if weights is None else factors * weights[:, None])
        costs.append(float(np.average(cost, weights=weights)))
        if after_epoch is not None:
            after_epoch(costs[-1])
    return np.array(costs)


def anneal(first: float, last: float, epochs: int) -> Vector:
    r"""Return a value for each epoch, falling by a constant factor from `first` to `last`.

    .. math:: x_t = x_0 \, (x_{T-1} / x_0)^{t / (T - 1)}

    >>> anneal(1.0, 0.01, epochs=3)
    array([1.  , 0.1 , 0.01])
    """
    return np.geomspace(first, last, epochs)


def _order(n: int, weights: Vector | None, generator: np.random.RandomState) -> Indices:
    """Return the points of an epoch. Weights count as repetitions, by systematic sampling."""
    points = np.arange(n) if weights is None else np.flatnonzero(weights)
    if weights is not None and np.ptp(weights[points]):
        ends = weights[points].cumsum()
        steps = round(min(ends[-1] / np.quantile(weights[points], 0.25), 10 * len(points)))
        marks = (np.arange(steps) + generator.uniform()) / steps
        points = points[ends.searchsorted(marks * ends[-1])]
    return generator.permutation(points)
