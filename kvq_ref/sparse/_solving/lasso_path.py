"""Find the budget at which the L1 optimum has k atoms, by following it as the budget grows.

The path is piecewise linear. On each piece the support's correlations all have the size λ, which
falls; a piece ends where another atom's correlation reaches λ, or a weight reaches 0. The size of
the support is not monotone, so a bisection could miss the first time that it passes k.
scikit-learn's `lars_path_gram` does not serve: its tolerances are absolute, and duplicate points
throw it off the path.
"""

from collections.abc import Iterator

import numpy as np

from kvq_ref._util.types import Vector
from kvq_ref.sparse._solving.problem import Problem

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
    """Yield the end of each piece. Tied atoms enter and leave one by one, in pieces of length 0."""
    coef, signs = np.zeros(problem.n), np.zeros(problem.n)
    level = np.abs(problem.correlations(coef)).max()
    for _ in range(_PIECES_PER_ATOM * problem.n):
        support = np.flatnonzero(signs)
        direction = problem.solve(support, signs)
        free = problem.refit(coef + level * direction, support)  # The piece's end at λ = 0.
        falls = np.empty((problem.n, 3))  # To enter as positive, to enter as negative, to leave.
        falls[:, :2] = _fall_to_enter(problem, coef, direction, free, level).T
        falls[support, :2] = np.inf
        falls[:, 2] = _fall_to_leave(coef, signs, direction)
        atom, event = divmod(int(falls.argmin()), 3)
        fall = min(falls[atom, event], level)
        coef = coef + fall * direction
        yield problem.pruned(coef)
        if fall == level:
            return
        level -= fall
        signs[atom], coef[atom] = (1.0, -1.0, 0.0)[event], 0.0


def _fall_to_enter(
    problem: Problem, coef: Vector, direction: Vector, free: Vector, level: float
) -> Vector:
    """Return how far λ falls before each correlation meets +λ (first row) or −λ (second)."""
    sides = np.array([[1.0], [-1.0]])
    correlations = sides * problem.correlations(coef)
    rates = sides * (problem.gram @ direction)
    noise = problem.correlation_noise(free) * problem.norms
    # An atom in the support's span, such as a duplicate, has no correlation left at λ = 0.
    meets = (sides * problem.correlations(free) > noise) & (rates < 1)
    room = np.where(level - correlations > noise, level - correlations, 0.0)
    return np.divide(room, 1 - rates, out=np.full(room.shape, np.inf), where=meets)


def _fall_to_leave(coef: Vector, signs: Vector, direction: Vector) -> Vector:
    """Return how far λ falls before each weight reaches 0."""
    never = np.full(len(coef), np.inf)
    return np.divide(np.abs(coef), np.abs(direction), out=never, where=signs * direction < 0)
