"""The error e(α) = (α - γ)ᵀK(α - γ) of an approximation, its rounding, and its minimisers."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from kvq_ref._types import Matrix, Vector
from kvq_ref.conformance._judges.judgement import (
    FAILED,
    PASSED,
    SHARE_OF_SIGNAL,
    UNDECIDABLE,
    Case,
    Judgement,
)


class SparseProblem:
    """A Gram matrix and a prototype. The bounds are by norm, as a factorisation's errors are."""

    def __init__(self, case: Case) -> None:
        self.gram, self.gamma = case.floats("gram"), case.floats("gamma")
        self.n = len(self.gamma)
        self.target = self.gram @ self.gamma
        self.largest = float(abs(self.gram).max())
        self.mass = float(abs(self.gamma).sum())
        self.rounding = (self.n + 4) * case.precision.unit
        #: How far an iterative solver may stay from its goal, relative to the problem's size.
        self.tolerance = case.conventions.solver_tolerance + self.rounding

    def error(self, alpha: Vector) -> float:
        return float((alpha - self.gamma) @ self.gram @ (alpha - self.gamma))

    def correlations(self, alpha: Vector) -> Vector:
        """Return K(γ - α)."""
        return self.target - self.gram @ alpha

    def correlation_noise(self, alpha: Vector) -> float:
        return self.rounding * self.largest * (self.mass + abs(alpha).sum())

    def error_noise(self, alpha: Vector) -> float:
        return self.correlation_noise(alpha) * (self.mass + abs(alpha).sum())

    def solver_slack(self, alpha: Vector) -> float:
        """Return the change of e that the solver's tolerance and rounding allow."""
        return self.error_noise(alpha) * self.tolerance / self.rounding

    def support(self, alpha: Vector) -> set[int]:
        """Return the atoms in use. An interior-point solver leaves no exact zeros."""
        return set(np.flatnonzero(abs(alpha) > self.tolerance * abs(alpha).sum()).tolist())

    def dependent(self, atoms: list[int]) -> bool:
        """Say whether rounding could make the Gram matrix of some atoms singular."""
        values = np.linalg.eigvalsh(self.gram[np.ix_(atoms, atoms)])
        return bool(values.min(initial=np.inf) <= 2 * self.rounding * self.largest)

    @cached_property
    def factor(self) -> Matrix:
        """Return F with FᵀF = K: a column for each mapped point."""
        values, vectors = np.linalg.eigh(self.gram)
        return np.sqrt(values.clip(min=0))[:, None] * vectors.T

    def nearest_mixture(self, vertices: Matrix) -> Vector:
        """Return the convex combination of the columns of `vertices` with the least error.

        With P for the vertices less the prototype, ``min ‖Px‖² + (Σx - 1)²`` over x ≥ 0 has the
        wanted weights as its direction, so one non-negative least-squares problem is enough.
        """
        offsets = self.factor @ (vertices - self.gamma[:, None])
        offsets /= np.linalg.norm(offsets, axis=0).max() or 1
        system = np.vstack([offsets, np.ones(vertices.shape[1])])
        weights, _ = nnls(system, np.eye(len(system))[-1], maxiter=50 * vertices.shape[1])
        return vertices @ weights / weights.sum()

    def on_hull(self, atoms: Sequence[int]) -> Vector:
        return self.nearest_mixture(np.eye(self.n)[:, list(atoms)])

    def in_l1_ball(self, budget: float) -> Vector:
        return self.nearest_mixture(budget * np.hstack([np.eye(self.n), -np.eye(self.n)]))

    def off_hull(self, alpha: Vector) -> str:
        """Say how `alpha` fails to be convex weights, if it does."""
        if alpha.min() < -self.tolerance:
            return f"Coefficient {alpha.argmin()} is negative: {alpha.min():.6g}."
        if abs(alpha.sum() - 1) > self.n * self.tolerance:
            return f"The coefficients sum to {alpha.sum():.10g}, not 1."
        return ""

    def within(self, ratio: float, slack: float, expected: Vector) -> Judgement:
        """Pass an error that is within `slack`, unless that is so wide that any would be."""
        vertex = self.gram.diagonal().max() * self.mass**2
        sharp = slack <= SHARE_OF_SIGNAL * max(self.error(np.zeros(self.n)), vertex / 10)
        return Judgement(PASSED if sharp else UNDECIDABLE, max(ratio, 0.0), (expected,))


def too_many(count: int | np.integer, k: int) -> str:
    return f"It uses {count} atoms, but k is {k}." if count > k else ""


def refused(expected: Vector, problem: str = "", ratio: float = np.inf) -> Judgement:
    return Judgement(FAILED, ratio, (expected,), problem)
