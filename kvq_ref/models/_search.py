"""The safeguards that take a trained gas or map out of a poor minimum of the quantisation error.

For a gas, a local search moves one prototype onto a point that is far from all prototypes, takes
some steps of k-means, and keeps the result if the error has fallen. The idea is that of Kanungo and
others (2004), "A local search approximation algorithm for k-means clustering". That would destroy
a map's order, so there an idle unit only takes over half of a crowded one's points, and
the units that are missed least go to far points.
"""

from typing import Any

import numpy as np

from kvq_ref import rules
from kvq_ref._util.arrays import Indices, Vector
from kvq_ref.kernels import Kernel
from kvq_ref.kernels.scales import OUTLYING_RADIUS
from kvq_ref.models._runs import Run, note
from kvq_ref.training import Rule, train

#: The search ends after this many swaps in a row have failed.
_PATIENCE = 20

#: Each swap is the best among this many points, drawn in proportion to their error.
_CANDIDATES = 3

#: The search may take this many batch steps for each epoch of training. After that it keeps only
#: swaps that lower the error at once.
_STEPS_PER_EPOCH = 5

#: An error must fall by this share to count as lower.
_TOLERANCE = 1e-6

#: A split must lower a map's error by this share, times the share of its units that are in use.
_SPLIT_GAIN = 0.2

#: A point is far beyond this many times the spread: 20 median distances of a pair, squared.
_FAR = OUTLYING_RADIUS**2 * 2


class _State:
    """A space with its table of distances, each point's nearest prototype, and the error."""

    def __init__(self, run: Run, space: Any) -> None:
        self.space, self.d = space, space.all_distances()
        self.winners = self.d.argmin(axis=1)
        self.nearest = self.d[np.arange(len(space)), self.winners]
        self.error = run.data.shares @ self.nearest


def improved_by_swaps(model: Any, run: Run, space: Any) -> Any:
    """Return prototypes with a lower quantisation error than those in the space, or None."""
    steps_left = _STEPS_PER_EPOCH * model.epochs

    def settled(state: _State, to_beat: float) -> _State:
        """Take steps of k-means, until they gain nothing or too little to reach `to_beat`."""
        nonlocal steps_left
        while steps_left > 0:
            if _has_batch_step(space):
                _move_to_means(run, state.space, np.arange(len(space)), state.winners)
                steps_left -= 1
            else:  # an online epoch at the last rate, which pulls the winners alone
                rates, weights = model.rates_[-1:], run.data.weights
                train(state.space, _k_means, rates, run.random, weights=weights)
                steps_left -= _STEPS_PER_EPOCH
            before, state = state.error, _State(run, state.space)
            if before - state.error <= max(_TOLERANCE * abs(before), (state.error - to_beat) / 4):
                break
        return state

    trained = _State(run, space)
    best, failures = settled(trained, to_beat=np.inf), 0
    while failures < _PATIENCE and len(run.first.owners) > 1 and best.error > run.noise:
        trial = settled(_swapped(run, best, from_afar=failures % 2 == 1), best.error)
        failures += 1
        if trial.error < (1 - _TOLERANCE) * best.error:
            best, failures = trial, 0
    return run.prototypes_in(best.space) if best.error < (1 - _TOLERANCE) * trained.error else None


def _swapped(run: Run, state: _State, from_afar: bool) -> _State:
    """Return the state after the best move of one prototype onto one of a few points.

    The points are drawn in proportion to their error. The best prototype to move is often the
    point's own winner, which k-means may then move back. `from_afar` excludes that winner.
    """
    d, winners, nearest, shares = state.d, state.winners, state.nearest, run.data.shares
    second, chances = np.partition(d, 1, axis=1)[:, 1], shares * nearest.clip(min=0)
    points = run.random.choice(len(d), _CANDIDATES, p=chances / chances.sum())
    errors = np.zeros((_CANDIDATES, d.shape[1]))
    for i, to_point in enumerate(run.first.distances_to(points).T):
        # The error with one more prototype on the point, and what dropping each old one adds.
        with_all, without_winner = np.minimum(to_point, nearest), np.minimum(to_point, second)
        losses = np.bincount(winners, shares * (without_winner - with_all), d.shape[1])
        errors[i] = shares @ with_all + losses
    if from_afar:
        errors[np.arange(_CANDIDATES), winners[points]] = np.inf
    candidate, row = np.unravel_index(errors.argmin(), errors.shape)
    return _State(run, state.space.with_prototype_on(row, points[candidate]))


def with_idle_moved(run: Run, trained: Any) -> Any:
    """Move each prototype that wins no point onto the point served worst; None if there is none."""
    prototypes, kept = trained, run.data.kept
    for _ in trained.owners:  # a move can leave another prototype idle
        d = prototypes.training_distances()[kept]
        idle, errors = np.setdiff1d(trained.owners, d.argmin(axis=1)), d.min(axis=1)
        if not idle.size or errors.max() <= run.noise:
            break
        prototypes = prototypes.moved(idle[:1], kept[[errors.argmax()]])
    return None if prototypes is trained else prototypes


def with_crowded_split(model: Any, run: Run, space: Any, rule: Rule) -> Any:
    """Let idle units of a map split those that hold separate clusters; None if there is none.

    The more units are in use, the more a split must lower the quantisation error, so that a sound
    map keeps its order.
    """
    if not _has_batch_step(space):
        return None
    state, data, units = _State(run, space), run.data, run.first.owners
    winners = rule(state.d, slice(None), model.epochs - 1).gradient.argmax(axis=1)  # as in training
    winners, untried = np.where(data.shares > 0, winners, -1), np.ones(len(units), bool)
    while (idle := np.setdiff1d(units, winners)).size:
        errors = data.shares * state.nearest
        needed = _SPLIT_GAIN * (1 - len(idle) / len(units)) * errors.sum() + run.noise
        burdens = np.bincount(winners[data.kept], errors[data.kept], len(units)) * untried
        if burdens[unit := burdens.argmax()] <= needed:
            break
        members = np.flatnonzero(winners == unit)
        pair = np.array([unit, idle[model.lattice_.distances[unit, idle].argmin()]])
        trial, halves = _split(run, state.space, members, pair)
        if trial.error < errors.sum() - needed:
            note(model, "Units that held separate clusters were split after training")
            state, winners[members] = trial, halves
        else:
            untried[unit] = False
    return None if state.space is space else run.prototypes_in(state.space)


def _split(run: Run, space: Any, members: Indices, pair: Indices) -> tuple[_State, Indices]:
    """Run k-means for a pair of units on some points, from two that lie far apart."""
    point = members[0]
    for unit in pair:
        point = members[run.first.distances_to(np.array([point]))[members].argmax()]
        space = space.with_prototype_on(unit, point)
    for _ in range(3):
        halves = pair[space.all_distances()[np.ix_(members, pair)].argmin(axis=1)]
        _move_to_means(run, space, members, halves)
    return _State(run, space), halves


def far_points(run: Run) -> Indices:
    """Return the points that lie far from the rest, or none if over a tenth of all points do."""
    kept = run.data.kept
    to_some = run.first.distances_to(kept[:: len(kept) // 9 + 1])[kept]
    far = kept[np.median(to_some, axis=1) > _FAR * run.spread]
    return far if len(far) <= len(kept) / 10 else far[:0]


def with_far_placed(model: Any, run: Run, prototypes: Any) -> Any:
    """Move the units that are missed least onto the `unplaced_`, up to a quarter of the map."""
    far = left = model.unplaced_
    d, taken, kept = prototypes.training_distances(), far[:0], run.data.kept
    while left.size and len(taken) < (d.shape[1] + 2) // 4:
        nearest, second = np.partition(d[kept], 1, axis=1)[:, :2].T
        losses = np.bincount(d[kept].argmin(axis=1), second - nearest, d.shape[1])
        losses[taken] = np.inf
        unit, point = np.array([losses.argmin()]), left[[d[left].min(axis=1).argmax()]]
        prototypes, taken = prototypes.moved(unit, point), np.append(taken, unit)
        d[:, unit] = prototypes.distances_to(point)
        # Far points within half the radius that makes them far share a unit.
        left = far[d[np.ix_(far, taken)].min(axis=1) > _FAR * run.spread / 4]
    if (placed := np.setdiff1d(far, left)).size:
        note(model, "Far points were given units of their own after training", placed)
    if left.size:
        note(model, "Far points were left out, and have no unit of their own", left)
    model.unplaced_ = left
    return prototypes


def _move_to_means(run: Run, space: Any, points: Indices, winners: Indices) -> None:
    """Take a batch step of k-means, in which each of these points pulls its winner."""
    pulls = np.zeros((len(space), len(run.first.owners)))
    pulls[points, winners] = run.data.shares[points]
    space.settle(pulls)


def _has_batch_step(space: Any) -> bool:
    """Say whether the space can `settle`. In the data space, that depends on the kernel."""
    return not hasattr(space, "kernel") or type(space.kernel).slope_table is not Kernel.slope_table


def _k_means(distances: Vector, *_: Any) -> rules.Response:
    """Pull the winner alone."""
    return rules.neural_gas(distances, reach=1e-100)
