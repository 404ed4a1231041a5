"""Polish a point to the optimum of a convex problem, with true zeros.

With the support S and its signs s fixed (a *face*), the hull and both L1 problems are solved by

    K_SS α = (Kγ)_S − λ s,

and differ only in how their constraint sets the multiplier λ. The point is optimal on all n atoms
if no other atom's correlation exceeds λ. So: move to the face's optimum, drop an atom whose weight
reaches 0 on the way, let in one that exceeds λ, and repeat.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from kvq_ref._types import Indices, Vector
from kvq_ref.sparse._approximation import squared_error
from kvq_ref.sparse._problem import Problem

#: From a point, a support and its signs to the best weights on that support, and their λ.
Face: TypeAlias = Callable[[Problem, Vector, Indices, Vector], tuple[Vector, float]]

#: An interior-point solver's weights below this share of the largest are taken for zeros.
_SOLVER_ZERO = 1e-6

#: Far more exchanges than a polish needs. Should it stop here, the gap says what is missing.
_EXCHANGES_PER_ATOM = 50


def on_simplex(
    problem: Problem, coef: Vector, support: Indices, signs: Vector
) -> tuple[Vector, float]:
    """Choose λ so that the weights sum to 1."""
    return _with_norm(problem, coef, support, signs, 1.0)


def within_budget(budget: float) -> Face:
    """Choose the least λ ≥ 0 with ‖α‖₁ ≤ budget."""

    def face(
        problem: Problem, coef: Vector, support: Indices, signs: Vector
    ) -> tuple[Vector, float]:
        free = coef[support] + problem.solve(support, problem.correlations(coef)[support])
        if signs @ free <= budget:
            return free, 0.0
        weights, multiplier = _with_norm(problem, coef, support, signs, budget)
        return weights, max(multiplier, 0.0)

    return face


def within_error(max_error: float) -> Face:
    """Choose the largest λ ≥ 0 with e(α) ≤ max_error, or 0 if the face cannot reach that."""

    def face(
        problem: Problem, coef: Vector, support: Indices, signs: Vector
    ) -> tuple[Vector, float]:
        correlations = problem.correlations(coef)[support]
        step, slope = problem.solve(support, np.array([correlations, signs]))
        least_error = squared_error(problem.gram, problem.gamma, coef) - correlations @ step
        multiplier = np.sqrt(max(max_error - least_error, 0.0) / (signs @ slope))
        return coef[support] + step - multiplier * slope, multiplier

    return face


def _with_norm(
    problem: Problem, coef: Vector, support: Indices, signs: Vector, norm: float
) -> tuple[Vector, float]:
    """Return the best weights with sᵀα = norm, and their λ.

    K_SS may be singular here, as for three points in a plane. So one atom, the anchor, takes up
    what the others leave of the norm, and they move along their differences from it. The shortest
    atom is the anchor, since it blurs those differences least.
    """
    anchor = problem.lengths[support].argmin()
    coef = coef.copy()
    coef[support[anchor]] += signs[anchor] * (norm - signs @ coef[support])
    moves = np.diag(signs)
    moves[anchor] = -signs[anchor]
    moves = np.delete(moves, anchor, axis=1)
    gram, correlations = (
        problem.gram[support[:, None], support],
        problem.correlations(coef)[support],
    )
    norms = problem.norms[support] @ np.abs(moves)
    step = moves @ problem.solve_block(moves.T @ gram @ moves, norms, correlations @ moves)
    return coef[support] + step, signs[anchor] * (correlations - gram @ step)[anchor]


def identify_support(problem: Problem, blurred: Vector) -> Vector:
    """Keep a solver's clear weights, on independent atoms: it spreads weight over duplicates."""
    coef = np.zeros(problem.n)
    if blurred.any():
        clear = np.flatnonzero(np.abs(blurred) > _SOLVER_ZERO * np.abs(blurred).max())
        _, independent = problem.factor(clear)
        coef[independent] = blurred[independent]
    return coef


def settle(problem: Problem, face: Face, coef: Vector, signs: Vector) -> tuple[Vector, float]:
    """Move to the optimum of the face that `signs` names, dropping weights that reach 0."""
    signs = signs.copy()
    while len(support := np.flatnonzero(signs)):
        target = np.zeros(problem.n)
        target[support], multiplier = face(problem, coef, support, signs[support])
        target = problem.pruned(target)
        crossing = support[signs[support] * target[support] <= 0]
        if not len(crossing):
            return target, multiplier
        before, after = np.abs(coef[crossing]), np.abs(target[crossing])
        shares = np.divide(before, before + after, out=np.zeros_like(before), where=before > 0)
        coef = coef + shares.min() * (target - coef)
        first = crossing[shares.argmin()]
        coef[first] = signs[first] = 0.0
    return np.zeros(problem.n), 0.0


def polish(problem: Problem, face: Face, start: Vector, atoms: Indices | None = None) -> Vector:
    """Return the optimum over `atoms`, by default all, from a start on some of them."""
    atoms = np.arange(problem.n) if atoms is None else atoms
    coef, multiplier = settle(problem, face, start, np.sign(start))
    seen = {_face_of(coef)}
    for _ in range(_EXCHANGES_PER_ATOM * len(atoms)):
        for atom, sign in _entering(problem, face, coef, multiplier, atoms):
            signs = np.sign(coef)
            signs[atom] = sign
            trial = settle(problem, face, coef, signs)
            if _face_of(trial[0]) not in seen:  # Only rounding can lead back to a face.
                coef, multiplier = trial
                seen.add(_face_of(coef))
                break
        else:
            break
    return coef


def _face_of(coef: Vector) -> bytes:
    return np.sign(coef).astype(np.int8).tobytes()


def _entering(
    problem: Problem, face: Face, coef: Vector, multiplier: float, atoms: Indices
) -> list[tuple[int, float]]:
    """List the atoms, with their signs, whose correlation exceeds λ. The worst comes first."""
    atoms = atoms[coef[atoms] == 0]
    correlations = problem.correlations(coef)[atoms]
    signs = np.ones(len(atoms)) if face is on_simplex else np.sign(correlations)
    # λ is the correlation of the support's shortest atom, and carries its rounding.
    anchor_norm = problem.lengths[coef != 0].min() if multiplier else 0.0
    noise = problem.correlation_noise(coef) * (problem.norms[atoms] + anchor_norm)
    excess = signs * correlations - multiplier - noise
    order = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess > 0)]
    return list(zip(atoms[order].tolist(), signs[order].tolist(), strict=True))
