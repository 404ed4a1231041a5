"""Follow the L1 optimum as the budget grows, until it has k atoms or a given error.

The path is piecewise linear. On each piece the support's correlations all have the size λ, which
falls; a piece ends where another atom's correlation reaches λ, or a weight reaches 0. The size of
the support is not monotone, so a bisection could miss the first time that it passes k.
scikit-learn's `lars_path_gram` does not serve: its tolerances are absolute, and duplicate points
throw it off the path.
"""

from collections.abc import Iterator

import numpy as np

from kvq_ref._util.types import Vector
from kvq_ref._util.validation import warn
from kvq_ref.sparse._solving.problem import Problem

#: A limit far above any true path's. It only stops tied atoms from cycling because of rounding.
_PIECES_PER_ATOM = 50

_MANY_ATOMS = 500
_SLOW = (
    f"This max_error needs more than {_MANY_ATOMS} points, and each doubling of their number takes "
    "about ten times as long. For a quicker result, raise max_error or pass k in its place."
)


def last_point_within(problem: Problem, k: int) -> Vector:
    """Return the point at which the path is about to pass k atoms, or else its end."""
    coef = np.zeros(problem.n)
    for corner in _corners(problem):
        if np.count_nonzero(np.abs(coef) + np.abs(corner)) > k:
            break
        coef = corner
    return coef


def first_point_with_error(problem: Problem, max_error: float) -> Vector:
    """Return the point at which the path's error falls to `max_error`, or else its end."""
    coef, has_warned = np.zeros(problem.n), False
    for corner in _corners(problem):
        correlations = problem.correlations(corner)
        room = max_error - (problem.gamma - corner) @ correlations
        if room >= 0:
            # A share t of the way back, the error has risen by 2 b t + a t².
            back = coef - corner
            a, b = max(float(back @ problem.times(back)), 0.0), -back @ correlations
            divisor = b + np.sqrt(b * b + a * room)
            return corner + back * (min(float(room / divisor), 1.0) if divisor > 0 else 0.0)
        coef = corner
        if not has_warned and np.count_nonzero(coef) > _MANY_ATOMS:
            warn(_SLOW, RuntimeWarning)
            has_warned = True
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
    rates = sides * problem.times(direction)
    noise = problem.correlation_noise(free) * problem.norms
    # An atom in the support's span, such as a duplicate, has no correlation left at λ = 0.
    meets = (sides * problem.correlations(free) > noise) & (rates < 1)
    room = np.where(level - correlations > noise, level - correlations, 0.0)
    return np.divide(room, 1 - rates, out=np.full(room.shape, np.inf), where=meets)


def _fall_to_leave(coef: Vector, signs: Vector, direction: Vector) -> Vector:
    """Return how far λ falls before each weight reaches 0."""
    never = np.full(len(coef), np.inf)
    return np.divide(np.abs(coef), np.abs(direction), out=never, where=signs * direction < 0)
