"""Judges of the greedy sparsifiers: the answer must be the end of some legal greedy path.

Its error says little, since a wrong choice of atom may by luck end better than the right one.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from kvq_ref._util.types import Vector
from kvq_ref.conformance._judges.bounded import Bounded
from kvq_ref.conformance._judges.factors import possible_ranks
from kvq_ref.conformance._judges.judgement import (
    BLURRED,
    FAILED,
    PASSED,
    TOO_MANY_TIES,
    UNDECIDABLE,
    Answer,
    Case,
    Judgement,
    blurred,
    compare,
)
from kvq_ref.conformance._judges.metrics import feature_distances
from kvq_ref.conformance._judges.sparse.problem import SparseProblem, failed, too_many

#: An answer that matches none of this many states, besides one for each atom, is undecidable.
MOST_STATES = 300
#: OMP may stop once its error is below this share of γᵀKγ, even if rounding would allow less.
GOOD_ENOUGH = 1e-8
SINGULAR = "the residual vanishes or the atoms depend on each other, so a refit may be singular"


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


def omp(case: Case, answer: Answer) -> Judgement:
    return _pursuit(SparseProblem(case), case["k"], None if answer is None else answer[0])


def batch_omp(case: Case, answer: Answer) -> Judgement:
    """Judge each row of `coef` on its own. A wrong row fails, even if others are undecidable."""
    shared, signals = SparseProblem(case), case.floats("coef")
    rows: list[Judgement] = []
    for row, gamma in enumerate(signals):
        problem = shared.of_signal(gamma)
        if answer is not None and rows and rows[-1].verdict == FAILED:  # the verdict is settled
            rows.append(failed(_plain_end(problem, case["k"]).alpha))
        else:
            rows.append(_pursuit(problem, case["k"], None if answer is None else answer[0][row]))
    expected, verdicts = (np.array([row.expected[0] for row in rows]),), [r.verdict for r in rows]
    # A singular refit may raise, or spread its NaN, and so spoil the whole batch.
    if FAILED in verdicts and (answer is not None or UNDECIDABLE not in verdicts):
        first = verdicts.index(FAILED)
        text, entry = f"Signal {first}: {rows[first].problem}", rows[first].entry[1:] or (0,)
        return Judgement(FAILED, rows[first].ratio, expected, text, entry=(0, first, *entry))
    if 2 * verdicts.count(PASSED) >= len(rows):
        return Judgement(PASSED, max(r.ratio for r in rows if r.verdict == PASSED), expected)
    return replace(rows[verdicts.index(UNDECIDABLE)], expected=expected)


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
            if verdicts[-1].verdict == PASSED or (len(used) == k and used == set(state.atoms)):
                return verdicts[-1]
    end = _plain_end(problem, k)
    if excess := too_many(len(used), k):
        return failed(end.alpha, excess)
    plain = _judge_omp_end(problem, end, alpha, used)
    more = alpha is not None and next(states, None) is not None
    if more and stops_short and plain.verdict == FAILED:  # no need to rule out the other paths
        text = f"It follows a greedy path, but stops after {len(used)} of {k} atoms."
        return failed(end.alpha, f"{text} Its residual has not vanished.")
    return plain if plain.verdict == PASSED else _closest([plain, *verdicts], more)


def _plain_end(problem: SparseProblem, k: int) -> State:
    """Return the end of the path that always takes the best atom."""
    *_, end = _omp_states(problem, k, lambda state, legal: legal[:1])
    return end


def _omp_states(
    problem: SparseProblem, k: int, follow: Callable[[State, list[int]], list[int]]
) -> Iterator[State]:
    """Walk depth first. Of the legal atoms, the best first, `follow` says which are tried."""
    norms = np.sqrt(problem.gram.diagonal())
    stack: list[tuple[tuple[int, ...], bool]] = [((), False)]
    seen = set()
    while stack:
        atoms, vague = stack.pop()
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
        state = State(atoms, alpha, vanished or len(S) == k, noise, vanished and len(S) < k, vague)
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
            stack += [((*atoms, atom), vague) for atom in follow(state, legal.tolist())[::-1]]


def _judge_omp_end(
    problem: SparseProblem, state: State, alpha: Vector | None, used: set[int]
) -> Judgement:
    singular = Judgement(UNDECIDABLE, 0.0, (state.alpha,), SINGULAR)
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
            return passed.undecidable_if(BLURRED, state.blurred or far_from_0)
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
    return compare([refit], (alpha,)).undecidable_if(BLURRED, state.blurred)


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
    gave_up = Judgement(UNDECIDABLE, 0.0, (problem.gamma,), TOO_MANY_TIES)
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
        return Judgement(FAILED, np.inf, (nearest,))
    (first, last), places = possible_ranks(distances), np.arange(k)[:, None]
    legal = ((first <= places) & (places <= last) & (answer[0][:, None] == points)).any(axis=1)
    legal &= np.isin(np.arange(k), np.unique(answer[0], return_index=True)[1])
    if legal.all():
        return Judgement(PASSED, 0.0, (nearest,)).undecidable_if(BLURRED, blurred(distances))
    place = int(legal.argmin())
    text = (
        f"Place {place} has point {answer[0][place]:g}, but belongs to point {nearest[place]}, at "
        f"a distance of {distances.value[0, nearest[place]]:.10g}. No point may come twice."
    )
    return Judgement(FAILED, np.inf, (nearest,), text, entry=(0, place))


def truncated_hull(case: Case, answer: Answer) -> Judgement:
    gamma = case.given("gamma")
    used = np.zeros(len(gamma.value), dtype=bool) if answer is None else answer[0] != 0
    order = np.lexsort((used, np.where(used, gamma.high, gamma.low)))  # ties go the answer's way
    kept = gamma.where(np.isin(np.arange(len(used)), order[-case["k"] :]))
    return compare([kept / kept.sum()], answer)


def _last_if(preferred: set[int], legal: np.ndarray, scores: Vector) -> list[int]:
    """List the legal atoms for a stack, from which the last is taken first."""
    return sorted(np.flatnonzero(legal).tolist(), key=lambda j: (j in preferred, scores[j], -j))


def _listed(atoms: Sequence[int]) -> str:
    return str(list(atoms)) if len(atoms) <= 12 else f"{str(list(atoms[:12]))[:-1]}, ...]"


def _closest(verdicts: list[Judgement], more: bool) -> Judgement:
    """Return the mildest verdict on paths that did not pass; undecidable if `more` are untried."""
    if more:
        return Judgement(UNDECIDABLE, 0.0, verdicts[0].expected, TOO_MANY_TIES)
    return min(verdicts, key=lambda verdict: (verdict.verdict == FAILED, verdict.ratio))
