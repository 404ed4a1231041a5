"""Follow the optimum of the L1 problem as its budget grows from 0.

The path is piecewise linear. On each piece the support's correlations all have the size λ, which
falls; a piece ends where another atom's correlation reaches λ, or a weight reaches 0. The size of
the support is not monotone, so a bisection could miss the first time that it passes k.
scikit-learn's `lars_path_gram` does not serve: its tolerances are absolute, and duplicate points
throw it off the path.
"""

from collections.abc import Iterator

import numpy as np

from kvq_ref._types import Vector
from kvq_ref.sparse._problem import Problem

#: Far more pieces than a path has. It only ends a cycle among ties that rounding has upset.
_PIECES_PER_ATOM = 50


def last_point_within(problem: Problem, k: int) -> Vector:
    """Return the point at which the path is about to pass k atoms, or else its end."""
    coef = np.zeros(problem.n)
    for corner in _corners(problem):
        if np.count_nonzero(np.abs(coef) + np.abs(corner)) > k:
            break
        coef = corner
    return coef


def _corners(problem: Problem) -> Iterator[Vector]:
    """Yield the end of each piece. Tied atoms enter or leave one by one, in pieces of length 0."""
    coef, signs = np.zeros(problem.n), np.zeros(problem.n)
    level = np.abs(problem.correlations(coef)).max()
    for _ in range(_PIECES_PER_ATOM * problem.n):
        support = np.flatnonzero(signs)
        direction = np.zeros(problem.n)
        direction[support] = problem.solve(support, signs[support])
        # Row 0 is for entering with a positive weight, 1 with a negative one, 2 for leaving.
        falls = np.vstack(
            [
                _fall_to_enter(problem, coef, direction, level),
                _fall_to_leave(coef, signs, direction),
            ]
        )
        falls[:2, support] = np.inf
        atom, event = np.unravel_index(falls.T.argmin(), falls.T.shape)
        fall = min(falls[event, atom], level)
        coef = coef + fall * direction
        if fall == level:
            yield problem.pruned(coef)
            return
        level -= fall
        signs[atom], coef[atom] = (1.0, -1.0, 0.0)[event], 0.0
        yield problem.pruned(coef)


def _fall_to_enter(problem: Problem, coef: Vector, direction: Vector, level: float) -> Vector:
    """Return how far λ falls before each correlation meets +λ (first row) or −λ (second)."""
    sides = np.array([[1.0], [-1.0]])
    correlations = sides * problem.correlations(coef)
    rates = sides * (problem.gram @ direction)
    end = coef + level * direction
    noise = problem.correlation_noise(end) * problem.norms
    # An atom in the support's span, such as a duplicate, has no correlation left at λ = 0.
    meets = (correlations - level * rates > 2 * noise) & (rates < 1)
    room = np.where(level - correlations > noise, level - correlations, 0.0)
    return np.divide(room, 1 - rates, out=np.full(room.shape, np.inf), where=meets)


def _fall_to_leave(coef: Vector, signs: Vector, direction: Vector) -> Vector:
    """Return how far λ falls before each weight reaches 0."""
    never = np.full(len(coef), np.inf)
    return np.divide(np.abs(coef), np.abs(direction), out=never, where=signs * direction < 0)
