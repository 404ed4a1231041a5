"""Judges of the greedy sparsifiers: the answer must be the end of some legal greedy path.

Its error says little, since a wrong choice of atom may by luck end better than the right one.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from kvq_ref._types import Vector
from kvq_ref.conformance._judges.bounded import Bounded
from kvq_ref.conformance._judges.factors import possible_ranks
from kvq_ref.conformance._judges.judgement import (
    FAILED,
    PASSED,
    UNDECIDABLE,
    Answer,
    Case,
    Judgement,
    compare,
)
from kvq_ref.conformance._judges.metrics import feature_distances
from kvq_ref.conformance._judges.sparse_problem import SparseProblem, refused, too_many

#: An answer that matches none of this many states, while ties offer more, is undecidable.
MOST_STATES = 300
#: OMP may stop once its error is below this share of γᵀKγ, even if rounding would allow less.
GOOD_ENOUGH = 1e-8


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


def omp(case: Case, answer: Answer) -> Judgement:
    problem, k = SparseProblem(case), case["k"]
    used = set() if answer is None else set(np.flatnonzero(answer[0]).tolist())
    states = _omp_states(problem, k, used)
    verdicts = []
    for state in islice(states, MOST_STATES):
        if not state.final:
            continue
        if excess := too_many(len(used), k):
            return refused(state.alpha, excess)
        verdict = _judge_omp_end(case, problem, state, answer, used)
        if verdict.verdict == PASSED:
            return verdict
        verdicts.append(verdict)
    return _closest(verdicts, problem, more=next(states, None) is not None)


def _omp_states(problem: SparseProblem, k: int, preferred: set[int]) -> Iterator[State]:
    """Walk all legal paths depth first, and try the `preferred` atoms first."""
    norms = np.sqrt(problem.gram.diagonal())
    enough = GOOD_ENOUGH * problem.error(np.zeros(problem.n))
    stack: list[tuple[int, ...]] = [()]
    seen = set()
    while stack:
        atoms = stack.pop()
        if frozenset(atoms) in seen:
            continue
        seen.add(frozenset(atoms))
        S, alpha, noise = list(atoms), np.zeros(problem.n), np.zeros(problem.n)
        block = problem.gram[np.ix_(S, S)]
        if problem.dependent(S):
            yield State(atoms, alpha, True, np.inf)  # the refit may be singular
            continue
        inverse = np.linalg.inv(block)
        alpha[S] = np.linalg.solve(block, problem.target[S])
        rounding = problem.correlation_noise(alpha)
        noise[S] = abs(inverse).sum(axis=1) * rounding
        vanished = problem.error(alpha) <= max(problem.error_noise(alpha), enough)
        yield State(atoms, alpha, vanished or len(S) == k, noise, vanished and len(S) < k)
        if len(S) < k and not vanished:
            scores = abs(problem.correlations(alpha))
            slack = rounding * (1 + abs(problem.gram[:, S] @ inverse).sum(axis=1))
            legal = (scores + slack) / norms >= ((scores - slack) / norms).max()
            legal[S] = False
            stack += [(*atoms, atom) for atom in _last_if(preferred, legal)]


def _judge_omp_end(
    case: Case, problem: SparseProblem, state: State, answer: Answer, used: set[int]
) -> Judgement:
    if np.isinf(state.noise).any() or (state.exhausted and answer is None):
        return Judgement(UNDECIDABLE, 0.0, (state.alpha,))
    if answer is None:
        return refused(state.alpha)
    if state.exhausted:
        error = problem.error(answer[0])
        slack = 2 * max(problem.error_noise(answer[0]), problem.error(state.alpha))
        if error <= slack:
            return problem.within(error / slack, slack, state.alpha)
        if problem.dependent(list(range(problem.n))):  # one more refit may have been singular
            return Judgement(UNDECIDABLE, 0.0, (state.alpha,))
        text = (
            f"Atoms {list(state.atoms)} leave no residual, but its error is {error:.6g}. It should "
            "stop when the residual vanishes, by a relative rule, and never add an atom twice."
        )
        return refused(state.alpha, text, error / slack)
    if not used <= set(state.atoms):
        text = f"It uses atoms {sorted(used)}, but the greedy path is {list(state.atoms)}."
        return refused(state.alpha, text)
    return compare([Bounded(state.alpha, np.asarray(state.noise), case.precision)[None]], answer)


def greedy_hull(case: Case, answer: Answer) -> Judgement:
    problem, k = SparseProblem(case), case["k"]
    used = set() if answer is None else problem.support(answer[0])
    states = _hull_states(problem, k, used)
    verdicts = []
    for state in islice(states, MOST_STATES):
        if not state.final:
            continue
        if answer is None:
            return refused(state.alpha)
        if infeasible := problem.off_hull(answer[0]) or too_many(len(used), k):
            return refused(state.alpha, infeasible)
        error, wanted = problem.error(answer[0]), problem.error(state.alpha)
        ratio = abs(error - wanted) / float(state.noise)
        if ratio <= 1 and (state.exhausted or used <= set(state.atoms)):
            return problem.within(ratio, float(state.noise), state.alpha)
        text = (
            f"It uses atoms {sorted(used)} with the error {error:.10g}, but the greedy path "
            f"{list(state.atoms)} ends with {wanted:.10g}."
        )
        verdicts.append(refused(state.alpha, text, ratio if ratio > 1 else np.inf))
    return _closest(verdicts, problem, more=next(states, None) is not None)


def _hull_states(problem: SparseProblem, k: int, preferred: set[int]) -> Iterator[State]:
    """Walk all legal paths. An atom whose weight falls to 0 may stay or go, and count or not."""
    distances = problem.gram.diagonal() - 2 * problem.target
    nearest = distances <= distances.min() + 4 * problem.error_noise(problem.gamma)
    stack: list[tuple[tuple[int, ...], int]] = [
        ((atom,), 1) for atom in _last_if(preferred, nearest)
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
        yield State(atoms, alpha, optimal or added >= k, 2 * slack, optimal)
        if optimal:
            continue
        drift = np.sqrt(slack * problem.largest) if len(atoms) > 1 else slack
        legal = scores >= scores.max() - drift
        kept = tuple(atom for atom in atoms if alpha[atom] > 0)
        for atom in _last_if(preferred, legal):
            stack += [((*base, atom), added + 1) for base in (atoms, kept) if atom not in base]


def nearest_exemplars(case: Case, answer: Answer) -> Judgement:
    gram, k = case.given("gram"), case["k"]
    points = np.arange(len(gram.value))
    distances = feature_distances(gram, case.given("gamma")[None], points)[:, 0]
    nearest = np.argsort(distances.value, kind="stable")[:k]
    if answer is None:
        return Judgement(FAILED, np.inf, (nearest,))
    first, last = possible_ranks(distances)
    places = np.arange(k)[:, None]
    legal = (first <= places) & (places <= last) & (answer[0][:, None] == points)
    if legal.any(axis=1).all() and len(set(answer[0])) == k:
        return Judgement(PASSED, 0.0, (nearest,))
    text = f"The points' squared distances to the prototype are {distances.value}."
    return Judgement(FAILED, np.inf, (nearest,), text)


def truncated_hull(case: Case, answer: Answer) -> Judgement:
    gamma = case.given("gamma")
    used = np.zeros(len(gamma.value)) if answer is None else answer[0] != 0
    kept = np.zeros(len(used), dtype=bool)
    kept[np.lexsort((used, gamma.value))[-case["k"] :]] = True  # ties go the answer's way
    return compare([(gamma * kept / (gamma * kept).sum())[None]], answer)


def _last_if(preferred: set[int], legal: np.ndarray) -> list[int]:
    """List the legal atoms for a stack, from which the last is taken first."""
    return sorted(np.flatnonzero(legal).tolist(), key=lambda atom: (atom in preferred, -atom))


def _closest(verdicts: list[Judgement], problem: SparseProblem, more: bool) -> Judgement:
    """Sum up the ends of paths, none of which passed. There may be `more` that were not tried."""
    for verdict in verdicts:
        if verdict.verdict == UNDECIDABLE:
            return verdict
    if more or not verdicts:
        return Judgement(UNDECIDABLE, 0.0, verdicts[0].expected if verdicts else (problem.gamma,))
    return min(verdicts, key=lambda verdict: verdict.ratio)
