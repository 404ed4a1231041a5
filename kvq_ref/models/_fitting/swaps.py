"""A local search that takes a trained gas out of a poor minimum of the quantisation error.

It moves one prototype onto a point that is far from all prototypes, takes some steps of k-means,
and keeps the result if the error has fallen. The idea is that of Kanungo and others (2004), "A
local search approximation algorithm for k-means clustering".
"""

from typing import Any

import numpy as np

from kvq_ref import rules
from kvq_ref._util.types import Matrix, Vector
from kvq_ref.kernels import Kernel
from kvq_ref.models._fitting.values import Start
from kvq_ref.training import train, train_batch

#: The search ends after this many swaps in a row have failed.
_PATIENCE = 20

#: Each swap is the best among this many points, drawn in proportion to their error.
_CANDIDATES = 3

#: The search may take this many batch steps for each epoch of training. After that it keeps only
#: swaps that lower the error at once.
_STEPS_PER_EPOCH = 10

#: An error must fall by this share to count as lower.
_TOLERANCE = 1e-6


def improved_by_swaps(model: Any, space: Any, start: Start, trained: Any) -> Any:
    """Return prototypes with a lower quantisation error than the `trained` ones, or None."""
    search = _Search(model, space, start)
    search.settle(to_beat=np.inf)
    best, d, failures = model._prototypes_in(space, start), search.distances(), 0
    while failures < _PATIENCE and d.shape[1] > 1:
        if (least := search.error(d)) <= start.scales.noise:
            break
        space.place(search.swapped(best, d, from_afar=failures % 2 == 1).rows)
        search.settle(to_beat=least)
        failures += 1
        if search.error(trial := search.distances()) < (1 - _TOLERANCE) * least:
            best, d, failures = model._prototypes_in(space, start), trial, 0
    old, new = (search.error(p.training_distances()[start.data.kept]) for p in (trained, best))
    return best if new < (1 - _TOLERANCE) * old else None


class _Search:
    """The steps of the search. Points without a weight play no part in them."""

    def __init__(self, model: Any, space: Any, start: Start) -> None:
        self.model, self.space, self.start, self.kept = model, space, start, start.data.kept
        weights = np.ones(len(space)) if start.data.weights is None else start.data.weights
        self.shares = weights[self.kept] / weights.sum()
        self.steps_left = _STEPS_PER_EPOCH * model.epochs

    def distances(self) -> Matrix:
        return self.space.all_distances()[self.kept]

    def error(self, distances: Matrix) -> float:
        return float(self.shares @ distances.min(axis=1))

    def settle(self, to_beat: float) -> None:
        """Take steps of k-means, until they gain nothing or too little to reach `to_beat`."""
        error = self.error(self.distances())
        while self.steps_left > 0:
            self._step()
            before, error = error, self.error(self.distances())
            if before - error <= max(_TOLERANCE * abs(error), (error - to_beat) / 4):
                break

    def _step(self) -> None:
        """Take a batch step or, if the kernel allows none, an online epoch at the last rate."""
        model, weights = self.model, self.start.data.weights
        kernel = getattr(self.space, "kernel", None)
        if kernel and type(kernel).slope_table is Kernel.slope_table:
            train(self.space, _k_means, model.rates_[-1:], self.start.random, weights=weights)
            self.steps_left -= _STEPS_PER_EPOCH
        else:
            train_batch(self.space, _k_means, 1, weights=weights)
            self.steps_left -= 1

    def swapped(self, prototypes: Any, d: Matrix, from_afar: bool) -> Any:
        """Return the prototypes after the best move of one prototype onto one of a few points.

        The points are drawn in proportion to their error. The best prototype to move is often the
        point's own winner, which k-means may then move back. `from_afar` excludes that winner.
        """
        winners, (nearest, second) = d.argmin(axis=1), np.partition(d, 1, axis=1)[:, :2].T
        chances = self.shares * nearest.clip(min=0)
        drawn = self.start.random.choice(len(d), _CANDIDATES, p=chances / chances.sum())
        points, errors = self.kept[drawn], np.zeros((_CANDIDATES, d.shape[1]))
        for i, to_point in enumerate(prototypes.distances_to(points)[self.kept].T):
            # The error with one more prototype on the point, and what dropping each old one adds.
            with_all, without_winner = np.minimum(to_point, nearest), np.minimum(to_point, second)
            losses = np.bincount(winners, self.shares * (without_winner - with_all), d.shape[1])
            errors[i] = self.shares @ with_all + losses
        if from_afar:
            errors[np.arange(_CANDIDATES), winners[drawn]] = np.inf
        candidate, row = np.unravel_index(errors.argmin(), errors.shape)
        return prototypes.moved(np.array([row]), points[[candidate]])


def _k_means(distances: Vector, *_: Any) -> rules.Response:
    """Pull the winner alone: neural gas with a reach of 0, without its sorting."""
    pull = 1.0 * (distances.argmin(axis=-1)[..., None] == np.arange(distances.shape[-1]))
    return rules.Response(distances.min(axis=-1), pull)
