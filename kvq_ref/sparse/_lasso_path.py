"""Follow the optimum of the L1 problem as its budget grows from 0.

The path is piecewise linear. On each piece the support's correlations all have the size λ, which
falls; a piece ends where another atom's correlation reaches λ, or a weight reaches 0. The size of
the support is not monotone, so a bisection could miss the first time that it passes k.
scikit-learn's `lars_path_gram` does not serve: its tolerances are absolute, and duplicate points
throw it off the path.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kvq_ref._types import Vector
from kvq_ref.sparse._approximation import squared_error
from kvq_ref.sparse._problem import Problem

#: Far more pieces than a path has. It only ends a cycle among ties that rounding has upset.
_PIECES_PER_ATOM = 50


class Piece(NamedTuple):
    """A straight piece: where it ends, its signs s, and the weights' growth K_SS⁻¹ s as λ falls."""

    end: Vector
    signs: Vector
    direction: Vector


def last_point_within(problem: Problem, k: int) -> Vector:
    """Return the point at which the path is about to pass k atoms, or else its end."""
    coef = np.zeros(problem.n)
    for piece in _pieces(problem):
        if np.count_nonzero(np.abs(coef) + np.abs(piece.end)) > k:
            break
        coef = piece.end
    return coef


def pieces_down_to(problem: Problem, max_error: float) -> list[Piece]:
    """Return the path, up to and with the piece on which the error reaches `max_error`."""
    pieces = []
    for piece in _pieces(problem):
        pieces.append(piece)
        if max_error > 0 and squared_error(problem.gram, problem.gamma, piece.end) <= max_error:
            break
    return pieces


def _pieces(problem: Problem) -> Iterator[Piece]:
    """Walk the path. Tied atoms enter and leave one by one, in pieces of length 0."""
    coef, signs = np.zeros(problem.n), np.zeros(problem.n)
    level = np.abs(problem.correlations(coef)).max()
    for _ in range(_PIECES_PER_ATOM * problem.n):
        support, direction = np.flatnonzero(signs), np.zeros(problem.n)
        direction[support] = problem.solve(support, signs[support])
        free = problem.refit(
            coef + level * direction, support
        )  # Where the piece would end at λ = 0.
        falls = np.empty((problem.n, 3))  # To enter as positive, to enter as negative, to leave.
        falls[:, :2] = _fall_to_enter(problem, coef, direction, free, level).T
        falls[support, :2] = np.inf
        falls[:, 2] = _fall_to_leave(coef, signs, direction)
        atom, event = divmod(int(falls.argmin()), 3)
        fall = min(falls[atom, event], level)
        coef = coef + fall * direction
        yield Piece(problem.pruned(coef), signs.copy(), direction)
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
