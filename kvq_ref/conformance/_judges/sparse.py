"""The judges of the sparsifiers, which lower the error e(α) = (α - γ)ᵀK(α - γ).

A greedy answer must be the end of some legal greedy path. Its error says little, since a wrong
choice of atom may by luck end better than the right one.

An exact answer must be feasible, and no worse than a feasible point of our own. The optimum need
not be unique, so coefficients are never compared. If our point missed the optimum, that could hide
a fault, but could not raise a false alarm.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations, islice
from math import comb
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq, nnls

from kvq_ref._util.arrays import Indices, Matrix, Vector
from kvq_ref.conformance._judges.bounded import Bounded, alike
from kvq_ref.conformance._judges.factors import possible_ranks
from kvq_ref.conformance._judges.metrics import feature_distances, of_factorisation
from kvq_ref.conformance._judges.verdict import Answer, Case, Judgement, Why, compare

#: An answer that matches none of this many states, besides one for each atom, is undecidable.
MOST_STATES = 300
#: OMP may stop once its error is below this share of γᵀKγ, even if rounding would allow less.
GOOD_ENOUGH = 1e-8
SINGULAR = "the residual vanishes or the atoms depend on each other, so a refit may be singular"
#: The most entries in the systems of all the supports that are tried.
MOST_ENTRIES = 3_000_000
UNSEARCHED = "there are too many supports to try them all, and none of those tried is better"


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
        self._of_rows = self.precision.of_sum(self._squares)
        self._alike = self._share_alike(self._squares)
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
        passed = Judgement.right((best,), max(ratio, 0.0))
        return passed.undecidable_if(Why.TOO_WIDE, slack > self.precision.widest_bound * gain)


def too_many(count: int | np.integer, k: int) -> str:
    return f"It uses {count} atoms, but k is {k}." if count > k else ""


def failed(
    expected: Vector, problem: str = "", ratio: float = np.inf, atom: int | None = None
) -> Judgement:
    return Judgement.wrong((expected,), problem, ratio, entry=() if atom is None else (0, atom))


# The greedy sparsifiers.


class State(NamedTuple):
    """A point on a legal path."""

    #: In the order in which they were added.
    atoms: tuple[int, ...]
    alpha: Vector
    #: Whether the path may end here.
    final: bool
    #: OMP: a bound on each coefficient's error. The hull: one on the error of e.
    noise: Vector | float
    #: Whether OMP's residual has vanished, which leaves further steps undefined.
    exhausted: bool = False
    #: Whether, at a step that mattered, rounding made an atom legal that is clearly not the best.
    blurred: bool = False
    #: Whether another atom was legal too, at some step.
    tied: bool = False


def omp(case: Case, answer: Answer) -> Judgement:
    return _pursuit(SparseProblem(case), case["k"], None if answer is None else answer[0])


def batch_omp(case: Case, answer: Answer) -> Judgement:
    """Judge each row of `coef` on its own. A wrong row fails, even if others are undecidable."""
    shared, signals = SparseProblem(case), case.floats("coef")
    rows: list[Judgement] = []
    for row, gamma in enumerate(signals):
        problem = shared.of_signal(gamma)
        if answer is not None and rows and rows[-1].failed:  # the verdict is settled
            rows.append(failed(_plain_end(problem, case["k"]).alpha))
        else:
            rows.append(_pursuit(problem, case["k"], None if answer is None else answer[0][row]))
    expected, passes = (np.array([row.expected[0] for row in rows]),), [r for r in rows if r.passed]
    first = next((index for index, row in enumerate(rows) if row.failed), None)
    undecided = [row for row in rows if not (row.passed or row.failed)]
    # A singular refit may raise, or spread its NaN, and so spoil the whole batch.
    if first is not None and (answer is not None or not undecided):
        text, entry = f"Signal {first}: {rows[first].problem}", rows[first].entry[1:] or (0,)
        return Judgement.wrong(expected, text, rows[first].ratio, entry=(0, first, *entry))
    if 2 * len(passes) >= len(rows):
        worst = max(row.ratio for row in passes)
        bounds = [row.tolerance[0] for row in rows if row.tolerance]
        passed = Judgement.right(expected, worst, tolerance=(np.array(bounds),))
        return passed.tied_if(len(bounds) < len(rows))
    return replace(undecided[0], expected=expected)


def _pursuit(problem: SparseProblem, k: int, alpha: Vector | None) -> Judgement:
    """Follow the legal paths that could lead to `alpha`, and then the plain one."""
    used = set() if alpha is None else set(np.flatnonzero(alpha).tolist())
    reached = -np.inf if alpha is None else problem.error(alpha) - 2 * problem.error_noise(alpha)

    def promising(state: State, legal: list[int]) -> list[int]:
        """Keep the atoms that the answer uses, and others only if it may weight them with 0."""
        spare = len(used | set(state.atoms)) < k and problem.error(state.alpha) >= reached
        return sorted((j for j in legal if spare or j in used), key=lambda j: j not in used)

    verdicts, stops_short = [], False
    states = _omp_states(problem, k, promising)
    for state in islice(states, (MOST_STATES + k) * (len(used) <= k)):
        if not state.final and used == set(state.atoms):
            stops_short = reached > 10 * problem.error_noise(state.alpha)
        if state.final:
            verdicts.append(_judge_omp_end(problem, state, alpha, used))
            if verdicts[-1].passed or (len(used) == k and used == set(state.atoms)):
                return verdicts[-1]
    end = _plain_end(problem, k)
    if excess := too_many(len(used), k):
        return failed(end.alpha, excess)
    plain = _judge_omp_end(problem, end, alpha, used)
    more = alpha is not None and next(states, None) is not None
    if more and stops_short and plain.failed:  # no need to rule out the other paths
        text = f"It follows a greedy path, but stops after {len(used)} of {k} atoms."
        return failed(end.alpha, f"{text} Its residual has not vanished.")
    return plain if plain.passed else _closest([plain, *verdicts], more)


def _plain_end(problem: SparseProblem, k: int) -> State:
    """Return the end of the path that always takes the best atom."""
    *_, end = _omp_states(problem, k, lambda state, legal: legal[:1])
    return end


def _omp_states(
    problem: SparseProblem, k: int, follow: Callable[[State, list[int]], list[int]]
) -> Iterator[State]:
    """Walk depth first. Of the legal atoms, the best first, `follow` says which are tried."""
    norms = np.sqrt(problem.gram.diagonal())
    stack: list[tuple[tuple[int, ...], bool, bool]] = [((), False, False)]
    seen = set()
    while stack:
        atoms, vague, tied = stack.pop()
        if frozenset(atoms) in seen:
            continue
        seen.add(frozenset(atoms))
        S, alpha, noise = list(atoms), np.zeros(problem.n), np.zeros(problem.n)
        if problem.dependent(S):
            yield State(atoms, alpha, True, np.inf)
            continue
        block = problem.gram[np.ix_(S, S)]
        inverse, alpha[S] = np.linalg.inv(block), np.linalg.solve(block, problem.target[S])
        rounding = problem.correlation_noise(alpha)
        noise[S] = abs(inverse) @ rounding[S]
        enough = max(problem.error_noise(alpha), GOOD_ENOUGH * problem.length)
        vanished = problem.error(alpha) <= enough
        full = len(S) == k
        state = State(atoms, alpha, vanished or full, noise, vanished and not full, vague, tied)
        yield state
        if not state.final:
            scores = np.nan_to_num(abs(problem.correlations(alpha)) / norms, posinf=0)
            slack = (rounding + rounding[S] @ abs(inverse @ problem.gram[S])) / norms
            scores[S] = -np.inf
            legal = np.flatnonzero((scores + slack >= np.nanmax(scores - slack)) & (norms > 0))
            legal = legal[np.argsort(-scores[legal], kind="stable")]
            best, worst = scores[legal[[0, -1]]]
            vague |= (
                worst < (1 - problem.precision.widest_bound) * best
                and best**2 > 1e-3 * problem.length
            )
            tried, tied = follow(state, legal.tolist()), tied or len(legal) > 1
            stack += [((*atoms, atom), vague, tied) for atom in tried[::-1]]


def _judge_omp_end(
    problem: SparseProblem, state: State, alpha: Vector | None, used: set[int]
) -> Judgement:
    singular = Judgement.undecidable((state.alpha,), SINGULAR)
    if np.isinf(state.noise).any() or (state.exhausted and alpha is None):
        return singular
    if alpha is None:
        return failed(state.alpha)
    if state.exhausted:
        error = problem.error(alpha)
        slack = 2 * max(problem.error_noise(alpha), problem.error(state.alpha))
        if error <= slack:
            far_from_0 = problem.error(state.alpha) > 0.01 * problem.length > 0
            passed = problem.within(error / slack, slack, state.alpha)
            return passed.undecidable_if(Why.BLURRED, state.blurred or far_from_0)
        # One more refit may have been singular, but to stop short is no such accident.
        if not used < set(state.atoms) and problem.dependent(range(problem.n)):
            return singular
        text = (
            f"Atoms {_listed(state.atoms)} leave no residual, but its error is {error:.6g}. It "
            "should stop when the residual vanishes, by a relative rule, and add no atom twice."
        )
        return failed(state.alpha, text, error / slack)
    if strays := used - set(state.atoms):
        text = (
            f"It uses atoms {_listed(sorted(used))}, but the greedy path is {_listed(state.atoms)}."
        )
        return failed(state.alpha, text, atom=min(strays))
    refit = Bounded(state.alpha, np.asarray(state.noise), problem.precision)
    return compare([refit], (alpha,)).tied_if(state.tied).undecidable_if(Why.BLURRED, state.blurred)


def greedy_hull(case: Case, answer: Answer) -> Judgement:
    problem, k = SparseProblem(case), case["k"]
    used = set() if answer is None else problem.support(answer[0])
    reached = -np.inf if answer is None else problem.error(answer[0])
    states = _hull_states(problem, k, used, reached)
    verdicts = []
    for state in islice(states, MOST_STATES + k):
        if not state.final:
            continue
        if answer is None:
            return failed(state.alpha)
        if infeasible := problem.off_hull(answer[0]) or too_many(len(used), k):
            return failed(state.alpha, infeasible)
        error, wanted = problem.error(answer[0]), problem.error(state.alpha)
        ratio = abs(error - wanted) / float(state.noise)
        if ratio <= 1 and (state.exhausted or used <= set(state.atoms)):
            return problem.within(ratio, float(state.noise), state.alpha, hull=True)
        text = (
            f"It uses atoms {_listed(sorted(used))} with the error {error:.10g}, but the greedy "
            f"path {_listed(state.atoms)} reaches {wanted:.10g}."
        )
        verdicts.append(failed(state.alpha, text, ratio if ratio > 1 else np.inf))
    gave_up = Judgement.undecidable((problem.gamma,), Why.TOO_MANY_TIES)
    return _closest(verdicts or [gave_up], more=next(states, None) is not None)


def _hull_states(
    problem: SparseProblem, k: int, preferred: set[int], reached: float
) -> Iterator[State]:
    """Walk the legal paths, as long as they have not beaten the error that the answer `reached`.

    An atom whose weight falls to 0 may stay or go, and may count or not.
    """
    distances = problem.gram.diagonal() - 2 * problem.target
    nearest = distances <= distances.min() + 4 * problem.error_noise(problem.gamma)
    stack: list[tuple[tuple[int, ...], int]] = [
        ((atom,), 1) for atom in _last_if(preferred, nearest, -distances)
    ]
    seen = set()
    while stack:
        atoms, added = stack.pop()
        if (key := (frozenset(atoms), min(added, k))) in seen:
            continue
        seen.add(key)
        alpha = problem.on_hull(atoms)
        slack = 2 * problem.solver_slack(alpha)
        # A solver that is within `slack` of the optimum may differ from it by this in a weight.
        weighty = alpha**2 * problem.largest > slack
        if weighty.sum() > k:
            continue
        scores = problem.correlations(alpha)
        optimal = 2 * (scores.max() - scores @ alpha) <= slack  # the Frank-Wolfe gap
        beaten = problem.error(alpha) < reached - 2 * slack
        yield State(atoms, alpha, optimal or beaten or added >= k, 2 * slack, optimal)
        if optimal or beaten:
            continue
        drift = np.sqrt(slack * problem.largest) if len(atoms) > 1 else slack
        legal = scores >= scores.max() - drift
        kept = tuple(atom for atom in atoms if alpha[atom] > 0)
        for atom in _last_if(preferred, legal, scores):
            stack += [((*base, atom), added + 1) for base in (atoms, kept) if atom not in base]


def nearest_exemplars(case: Case, answer: Answer) -> Judgement:
    k, points = case["k"], np.arange(len(case["gram"]))
    distances = feature_distances(case, case.given("gamma")[None], points).T
    nearest = np.argsort(distances.value[0], kind="stable")[:k]
    if answer is None:
        return Judgement.wrong((nearest,))
    (first, last), places = possible_ranks(distances), np.arange(k)[:, None]
    legal = ((first <= places) & (places <= last) & (answer[0][:, None] == points)).any(axis=1)
    legal &= np.isin(np.arange(k), np.unique(answer[0], return_index=True)[1])
    if legal.all():
        passed = Judgement.right((nearest,), tolerance=(np.zeros(k),))
        passed = passed.tied_if((first < last)[0, nearest].any())
        return passed.undecidable_if(Why.BLURRED, distances.is_blurred())
    place = int(legal.argmin())
    text = (
        f"Place {place} has point {answer[0][place]:g}, but belongs to point {nearest[place]}, at "
        f"a distance of {distances.value[0, nearest[place]]:.10g}. No point may come twice."
    )
    return Judgement.wrong((nearest,), text, entry=(0, place))


def truncated_hull(case: Case, answer: Answer) -> Judgement:
    gamma = case.given("gamma")
    used = np.zeros(len(gamma.value), dtype=bool) if answer is None else answer[0] != 0
    order = np.lexsort((used, np.where(used, gamma.high, gamma.low)))  # ties go the answer's way
    kept = gamma.where(np.isin(np.arange(len(used)), order[-case["k"] :]))
    rivals = np.count_nonzero(gamma.high > gamma.low[order[-case["k"]]])
    return compare([kept / kept.sum()], answer).tied_if(rivals > case["k"])


def _last_if(preferred: set[int], legal: np.ndarray, scores: Vector) -> list[int]:
    """List the legal atoms for a stack, from which the last is taken first."""
    return sorted(np.flatnonzero(legal).tolist(), key=lambda j: (j in preferred, scores[j], -j))


def _listed(atoms: Sequence[int]) -> str:
    return str(list(atoms)) if len(atoms) <= 12 else f"{str(list(atoms[:12]))[:-1]}, ...]"


def _closest(verdicts: list[Judgement], more: bool) -> Judgement:
    """Return the mildest verdict on paths that did not pass; undecidable if `more` are untried."""
    if more:
        return Judgement.undecidable(verdicts[0].expected, Why.TOO_MANY_TIES)
    return min(verdicts, key=lambda verdict: (verdict.failed, verdict.ratio))


# The exact sparsifiers.


def best_subset(case: Case, answer: Answer) -> Judgement:
    problem, k = SparseProblem(case), case["k"]
    atoms = _affordable(problem, k, answer)
    best = _best_fit(problem, atoms, k, hull=False)[1]
    fault = "" if answer is None else too_many(np.count_nonzero(answer[0]), k)
    if answer is None or fault:
        return failed(best, fault)
    slack = problem.error_noise(best) + problem.error_noise(answer[0])
    verdict = _objective(problem, answer[0], best, slack)
    return verdict.undecidable_if(UNSEARCHED, len(atoms) < problem.n)


def exact_hull(case: Case, answer: Answer) -> Judgement:
    problem, k = SparseProblem(case), case["k"]
    best, searched = problem.on_hull(range(problem.n)), True
    if np.count_nonzero(best) > k:
        # The optimum lies inside a face of the hull, where it is the best affine fit.
        atoms = _affordable(problem, k, answer)
        sizes = [size for size in range(1, k + 1) if _affords(len(atoms), size)]
        searched = (len(atoms), len(sizes)) == (problem.n, k)
        fits = (_best_fit(problem, atoms, size, hull=True) for size in sizes)
        best = min(fits, key=lambda fit: fit[0])[1]
    if answer is None:
        return failed(best)
    if infeasible := problem.off_hull(answer[0]) or too_many(len(problem.support(answer[0])), k):
        return failed(best, infeasible)
    verdict = _objective(problem, answer[0], best, problem.solver_slack(best), hull=True)
    return verdict.undecidable_if(UNSEARCHED, not searched)


def exact_l1_budget(case: Case, answer: Answer) -> Judgement:
    problem, budget = SparseProblem(case), case["budget"]
    best = problem.in_l1_ball(budget)
    if answer is None:
        return failed(best)
    norm = abs(answer[0]).sum()
    if norm > budget + problem.tolerance * (budget + problem.mass):
        return failed(best, f"Its L1 norm is {norm:.10g}, above the budget.")
    return _objective(problem, answer[0], best, problem.solver_slack(best))


def exact_l1_error(case: Case, answer: Answer) -> Judgement:
    """The least error falls as the budget grows, so at the least norm it just meets the limit."""
    problem, limit = SparseProblem(case), case["max_error"]
    if answer is None:
        return failed(_shortest(problem, limit))
    alpha = answer[0]
    slack = problem.solver_slack(problem.gamma)
    error, norm = problem.error(alpha), abs(alpha).sum()
    if error > limit + slack:
        text = f"Its error is {error:.10g}, above max_error."
        return failed(_shortest(problem, limit), text, (error - limit) / slack)
    rival = problem.in_l1_ball(min(norm, 2 * problem.mass))
    ratio = max(limit - problem.error(rival), error - limit) / slack
    if norm <= problem.sum_tolerance * problem.mass and problem.length <= limit + slack:
        ratio, rival = 0.0, np.zeros(problem.n)
    if ratio <= 1:
        # Otherwise γ itself, or 0, would do as well.
        margin = min(limit, abs(problem.length - limit) or limit)
        passed = Judgement.right((rival,), max(ratio, 0.0))
        return passed.undecidable_if(Why.TOO_WIDE, slack > problem.precision.widest_bound * margin)
    best = _shortest(problem, limit)
    return failed(best, f"Its L1 norm is {norm:.10g}, but {abs(best).sum():.10g} will do.", ratio)


def _shortest(problem: SparseProblem, limit: float) -> Vector:
    def excess(share: float) -> float:
        return problem.error(problem.in_l1_ball(share * problem.mass)) - limit

    return problem.in_l1_ball(0 if excess(0) <= 0 else brentq(excess, 0, 1) * problem.mass)


def _objective(
    problem: SparseProblem, alpha: Vector, best: Vector, slack: float, hull: bool = False
) -> Judgement:
    error, least = problem.error(alpha), problem.error(best)
    if error - least <= slack:
        return problem.within((error - least) / slack, slack, best, hull)
    text = f"Its error is {error:.10g}, but {least:.10g} can be reached."
    return failed(best, text, (error - least) / slack)


def _affords(atoms: int, size: int) -> bool:
    return comb(atoms, size) * size**2 <= MOST_ENTRIES


def _affordable(problem: SparseProblem, k: int, answer: Answer) -> Indices:
    """Return all atoms or, if that search is too long, the answer's and the best to swap in."""
    alpha = np.zeros(problem.n) if answer is None else answer[0]
    count = next((n for n in range(problem.n, k, -1) if _affords(n, k)), k)
    scores = abs(problem.correlations(alpha)) / np.sqrt(problem.gram.diagonal())
    return np.sort(np.lexsort((scores, abs(alpha)))[-count:])


def _best_fit(
    problem: SparseProblem, atoms: Indices, size: int, hull: bool
) -> tuple[float, Vector]:
    """Fit each support of a size by least squares, and return the least error with its fit.

    A fit with huge weights may only exploit rounding, so its error is taken at its greatest.
    """
    supports = np.array(list(combinations(atoms, size)))
    blocks = problem.gram[supports[:, :, None], supports[:, None]]
    targets = problem.target[supports]
    systems, sides = blocks / problem.largest, targets / problem.largest
    if hull:  # a Lagrange multiplier makes the weights sum to 1
        systems = np.pad(systems, ((0, 0), (0, 1), (0, 1)), constant_values=1)
        systems[:, -1, -1] = 0
        sides = np.pad(sides, ((0, 0), (0, 1)), constant_values=1)
    weights = (np.linalg.pinv(systems, rtol=1e-12, hermitian=True) @ sides[..., None])[:, :size, 0]
    errors = np.vecdot(weights, np.vecdot(blocks, weights[:, None]) - 2 * targets)
    errors += problem.spread * problem.largest * abs(weights).sum(axis=1) ** 2
    if hull:
        errors[(weights.min(axis=1) < 0) | (abs(weights.sum(axis=1) - 1) > 1e-9)] = np.inf
    best, alpha = errors.argmin(), np.zeros(problem.n)
    alpha[supports[best]] = weights[best]
    return errors[best], alpha
