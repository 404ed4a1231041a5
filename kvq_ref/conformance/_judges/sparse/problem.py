"""The error e(α) = (α - γ)ᵀK(α - γ) of an approximation, its rounding, and its minimisers."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import nnls

from kvq_ref._util.types import Matrix, Vector
from kvq_ref.conformance._judges.judgement import FAILED, PASSED, TOO_WIDE, Case, Judgement
from kvq_ref.conformance._judges.metrics import of_factorisation
from kvq_ref.conformance._judges.precision import alike


class SparseProblem:
    """A Gram matrix and a prototype. A candidate may multiply by K, or factorise it first."""

    def __init__(self, case: Case) -> None:
        self.gram, self.precision = case.floats("gram"), case.precision
        self.n, self.sizes = len(self.gram), abs(self.gram)
        self.largest = float(self.sizes.max())
        self.solver_tolerance = case.conventions.solver_tolerance
        #: What a factorisation may cost, relative to the largest entry.
        self.spread = of_factorisation(case)
        #: How far a weight may stay from its goal, relative to the sum of all.
        self.tolerance = self.solver_tolerance + self.spread + self.precision.operand
        self._of_term = 2 * self.precision.operand + self.precision.roundoff
        self._squares = self.gram**2
        self._of_rows, self._alike = (
            self.precision.of_sum(self._squares),
            self._share_alike(self._squares),
        )
        if "gamma" in case:
            self._aim_at(case.floats("gamma"))

    def of_signal(self, gamma: Vector) -> Self:
        """Return the problem of another prototype on the same matrix."""
        problem = copy.copy(self)
        problem._aim_at(gamma)
        return problem

    def _aim_at(self, gamma: Vector) -> None:
        self.gamma, self.target, self.mass = gamma, self.gram @ gamma, float(abs(gamma).sum())
        #: The error of the answer 0.
        self.length = float(gamma @ self.target)
        self._of_sum = np.maximum(self._of_rows, self.precision.of_sum(gamma**2))
        self._target_noise = self._product_noise(gamma)

    def _product_noise(self, x: Vector) -> Vector:
        """Bound the rounding of Kx.

        Truncating its operands scales the whole sum. What rounding does besides to each term is
        independent, unless terms are alike, and so grows only as their Euclidean length.
        """
        used = slice(None) if x.all() else x != 0
        sizes = abs(x[used]) @ self.sizes[used]
        length = np.sqrt(x[used] ** 2 @ self._squares[used])
        spread = (
            abs(x[used] @ self.gram[used])
            + 2 * np.maximum(self._alike, self._share_alike(x**2)) * length
        )
        return self._of_term * np.minimum(sizes, spread) + self._of_sum * sizes

    def _share_alike(self, terms: Matrix) -> Vector:
        """Return the factor by which equal terms, whose roundings add up, raise a random error.

        In float64 and float32 the worst case, n, is small enough to be used.
        """
        if self.precision == self.precision.full:
            return np.full(terms.shape[:-1], self.n)
        return np.maximum(
            alike(terms) / np.sqrt(np.maximum(np.count_nonzero(terms, axis=-1), 1)), 1
        )

    def error(self, alpha: Vector) -> float:
        return float((self.gamma - alpha) @ self.correlations(alpha))

    def correlations(self, alpha: Vector) -> Vector:
        """Return K(γ - α)."""
        return self.target - alpha[alpha != 0] @ self.gram[alpha != 0]

    def correlation_noise(self, alpha: Vector) -> Vector:
        lengths = np.linalg.norm(self.gamma) + np.linalg.norm(alpha)
        return (
            self._target_noise + self._product_noise(alpha) + self.spread * self.largest * lengths
        )

    def error_noise(self, alpha: Vector) -> float:
        """Bound the rounding of e. Its terms err independently, but for a factor common to all."""
        terms = self.correlation_noise(alpha) * (abs(self.gamma) + abs(alpha))
        common = (
            4 * (self._of_term + np.max(self._of_sum)) * (abs(self.length) + abs(self.error(alpha)))
        )
        return float(min(terms.sum(), 4 * np.linalg.norm(terms) + common)) + self.precision.tiny

    def solver_slack(self, alpha: Vector) -> float:
        """Return the change of e that the solver's tolerance and rounding allow."""
        size = self.largest * (self.mass + abs(alpha).sum()) ** 2
        return self.solver_tolerance * size + self.error_noise(alpha)

    def support(self, alpha: Vector) -> set[int]:
        """Return the atoms in use. An interior-point solver leaves no exact zeros."""
        return set(np.flatnonzero(abs(alpha) > self.tolerance * abs(alpha).sum()).tolist())

    @property
    def sum_tolerance(self) -> float:
        """How far the sum of all weights may stay from its goal, relative to its size."""
        return self.n * (self.solver_tolerance + self.precision.addition) + 4 * self.tolerance

    def dependent(self, atoms: Sequence[int]) -> bool:
        """Say whether rounding could make the Gram matrix of some atoms singular."""
        norms = np.sqrt(self.gram[atoms, atoms])
        if not norms.all() or not len(atoms):
            return bool(len(atoms))
        cosines = self.gram[np.ix_(atoms, atoms)] / np.outer(norms, norms)
        rounding = self._of_term * np.linalg.norm(cosines, axis=1).max()
        noise = rounding + self.spread * self.largest / norms.min() ** 2
        return bool(np.linalg.eigvalsh(cosines)[0] <= 2 * noise)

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
        return self.nearest_mixture(1.0 * (np.arange(self.n)[:, None] == atoms))

    def in_l1_ball(self, budget: float) -> Vector:
        return self.nearest_mixture(budget * np.hstack([np.eye(self.n), -np.eye(self.n)]))

    def off_hull(self, alpha: Vector) -> str:
        """Say how `alpha` fails to be convex weights, if it does."""
        if alpha.min() < -self.tolerance:
            return f"Coefficient {alpha.argmin()} is negative: {alpha.min():.6g}."
        if abs(alpha.sum() - 1) > self.sum_tolerance:
            return f"The coefficients sum to {alpha.sum():.10g}, not 1."
        return ""

    def within(self, ratio: float, slack: float, best: Vector, hull: bool = False) -> Judgement:
        """Pass an error within `slack` of the `best`, unless a trivial answer's would be too.

        The trivial answer is 0 or, on the `hull`, the nearest point. Where that is itself the best
        answer, the point at the median distance takes its place.
        """
        points = self.gram.diagonal() - 2 * self.target + self.length
        trivial = points.min() if hull else self.length
        size = self.largest * self.mass**2
        gains = np.array([trivial, np.median(points), points.max()]) - self.error(best)
        gain = next((gain for gain in gains if gain > 1e-9 * size), size / 10)
        passed = Judgement(PASSED, max(ratio, 0.0), (best,))
        return passed.undecidable_if(TOO_WIDE, slack > self.precision.widest_bound * gain)


def too_many(count: int | np.integer, k: int) -> str:
    return f"It uses {count} atoms, but k is {k}." if count > k else ""


def failed(
    expected: Vector, problem: str = "", ratio: float = np.inf, atom: int | None = None
) -> Judgement:
    return Judgement(FAILED, ratio, (expected,), problem, entry=() if atom is None else (0, atom))
