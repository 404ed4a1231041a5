"""The judges of a user's own model: against their reference, or against its own cost."""

from dataclasses import replace
from itertools import islice

import numpy as np

from kvq_ref._util.arrays import Array
from kvq_ref.conformance._judges.bounded import Bounded
from kvq_ref.conformance._judges.factors import possible_ranks
from kvq_ref.conformance._judges.metrics import all_distances
from kvq_ref.conformance._judges.shaking import MARGIN, SHAKES, in_float64, shake_share, shaken
from kvq_ref.conformance._judges.sparse import SparseProblem
from kvq_ref.conformance._judges.verdict import Answer, Case, Judge, Judgement, Parts, Why, compare

#: How many shakes an answer must lie outside of, before it fails.
SHAKES_TO_FAIL = 64
SATURATED = "the kernel saturates, so that shaking the points does not show how its distances round"
BOTH_LEGAL = "the adapter's formula has several legal answers, among them yours and the reference's"
SAME_PROTOTYPE = "your weights and the reference's differ, but stand for the same prototype"
#: A rule's probes: their distance, relative to the entry that they change.
STEPS = {"float64": 1e-5, "float32": 1 / 64}
#: The rounding that a rule's cost may have, relative to its terms, which are unknown.
NOISE = {"float64": 1e-12, "float32": 4e-6}


def by_reference(
    case: Case, answer: Answer, built_in: Judge, start: Parts | None, chooses: bool, solves: bool
) -> Judgement:
    """Judge an answer against the user's reference, whose rounding is measured by shaking.

    `built_in` is the adapter's own judge, and `start` the state before a step. The answer holds
    indices or labels if the adapter `chooses`, and comes from an iterative solver if it `solves`.
    """
    assert case.reference is not None
    expected = case.reference(in_float64(case))
    if isinstance(expected, str):
        return Judgement.undecidable((), expected)
    moves = [new - old for new, old in zip(expected, start, strict=True)] if start else expected
    shakes, changes = shaken(case), []
    for count in SHAKES, SHAKES_TO_FAIL - SHAKES:
        for other in map(case.reference, islice(shakes, count)):
            if isinstance(other, str):
                return Judgement.undecidable(expected, other)
            pairs = zip(other, expected, strict=True)
            changes.append([new != old if chooses else _by_row(new - old) for new, old in pairs])
        if chooses:
            judgement = _same_choices(expected[0], np.any(changes, axis=0)[0], answer)
        else:
            share = shake_share(case) + solves * case.conventions.solver_tolerance**0.5
            bounds = [
                _bound(np.array(seen), move, share, case) + _stored(result, case)
                for seen, move, result in zip(
                    zip(*changes, strict=True), moves, expected, strict=True
                )
            ]
            judgement = _within(case, expected, bounds, answer, start)
        if not judgement.failed:
            return judgement
        if answer is None:
            break
    # Shakes cannot show an underflow, a 0/0 or a saturated kernel, but the built-in formula can.
    usual = built_in(case, None)
    if not (usual.passed or usual.failed):
        return Judgement.undecidable(expected, Why.UNDEFINED)
    if _is_saturated(case):
        return Judgement.undecidable(expected, SATURATED)
    if chooses or answer is None:
        return judgement
    # Nor do they show that a solver may drop an atom, or weight other atoms for the same result.
    both = (built_in(case, each) for each in (expected, answer))
    if usual.expected and all(not x.failed and x.tolerance is None for x in both):
        return Judgement.undecidable(expected, BOTH_LEGAL)
    if "gamma" in case and _same_prototype(case, expected[0], answer[0], solves):
        return Judgement.undecidable(expected, SAME_PROTOTYPE)
    # A bound that is wide beside the move comes from a tie or a pole, of which the shakes may have
    # seen only a part. And a small result may be the difference of terms of the usual size.
    for part, move in enumerate(moves):
        bounds[part] = bounds[part] * np.where(bounds[part] > _by_row(move) / 10, 10, 1)
        if usual.expected:
            bounds[part] = bounds[part] + _stored(usual.expected[part], case)
        # A cost does not jump at a tie, and yet it changes if tied prototypes share a rank.
        if (
            not move.ndim
            and "W" in case
            and np.not_equal(*possible_ranks(all_distances(case))).any()
        ):
            bounds[part] = bounds[part] + abs(answer[part] - expected[part])
    return _within(case, expected, bounds, answer, start).undecidable_if(Why.TOO_WIDE, True)


def _by_row(x: Array) -> Array:
    """Return the largest size in each row of a matrix, or in all of a vector."""
    return abs(x).max(axis=-1, keepdims=True) if x.ndim else abs(x)


def _bound(changes: Array, move: Array, share: float, case: Case) -> Array:
    """Bound each row's rounding by its `changes` under the shakes, and a `share` of its `move`.

    If some row jumped in only one or two shakes of many, so many options tie that another row may
    jump in the next. So all rows are allowed that jump.
    """
    ordered = np.sort(changes, axis=0)
    rare = (ordered[-1] > 10 * ordered[-3]) & (len(changes) > SHAKES)
    return MARGIN * np.maximum(ordered[-1], (rare * ordered[-1]).max()) + share * _by_row(move)


def _stored(result: Array, case: Case) -> float:
    """Return the rounding that numbers as large as a result's gather in a few operations."""
    largest = abs(np.nan_to_num(result, posinf=0, neginf=0)).max()
    return (16 * case.precision.roundoff + case.drift) * largest + case.precision.tiny


def _within(
    case: Case, expected: Parts, bounds: list[Array], answer: Answer, start: Parts | None
) -> Judgement:
    pairs = zip(expected, bounds, strict=True)
    results = [Bounded(x, bound + np.zeros_like(x), case.precision) for x, bound in pairs]
    return compare(results, answer, start)


def _same_choices(expected: np.ndarray, tied: np.ndarray, answer: Answer) -> Judgement:
    """Judge indices or labels. Any will do where a shake changed the reference's."""
    if answer is None:
        return Judgement.wrong((expected,))
    wrong = (answer[0] != expected) & ~tied
    if not wrong.any():
        return Judgement.right((expected,)).undecidable_if(Why.BLURRED, tied.mean() > 0.5)
    place = int(wrong.argmax())
    problem = f"Entry {place} is {answer[0][place]} and should be {expected[place]}."
    return Judgement.wrong((expected,), problem, entry=(0, place))


def _same_prototype(case: Case, expected: Array, alpha: Array, solves: bool) -> bool:
    """Say whether two rows of weights give one point, as they can on a singular Gram matrix."""
    problem = SparseProblem(case).of_signal(expected)
    return problem.error(alpha) <= (problem.solver_slack if solves else problem.error_noise)(
        expected
    )


def _is_saturated(case: Case) -> bool:
    """Say whether rounding changes some distance by more than shaking its prototype does."""
    if not {"kernel", "W"} <= set(case.arguments):
        return False
    d, copies = all_distances(case), islice(shaken(case), SHAKES)
    moved = (replace(case, arguments=case.arguments | {"W": copy["W"]}) for copy in copies)
    change = np.max([abs(all_distances(other).value - d.value) for other in moved], axis=0)
    # The bound on d is a worst case, and mostly far above its true error.
    return bool(((d.error > 100 * change) & (d.value > d.error)).any())


def own_rule(case: Case, answer: Answer) -> Judgement:
    """Judge whether a rule's gradient is that of its cost, by finite differences.

    Where a cost bends one way, or has a kink, its slope lies between those to the left and right.
    """
    if answer is None:
        return Judgement.wrong(())
    cost, gradient = answer
    distances, name = case["distances"], case.precision.dtype
    shifts = STEPS[name] * np.array([-1, -0.5, 0.5, 1])
    slopes = np.empty((len(distances), len(shifts)))
    for j, column in np.ndindex(slopes.shape):
        moved = distances.copy()
        moved[j] *= 1 + shifts[column]
        probe = case.ask(case.arguments | {"distances": moved})
        if probe is None:
            return Judgement.wrong((), f"It gave no usable answer at {moved.tolist()}.")
        slopes[j, column] = (probe[0] - cost) / (float(moved[j]) - float(distances[j]))
    middle = slopes[:, 1:3].mean(axis=1)
    terms = 1 + abs(cost) + abs(middle) @ distances
    bound = 1.5 * np.ptp(slopes, axis=1) + NOISE[name] * terms / (shifts[2] * distances)
    judgement = compare([Bounded(middle, bound, case.precision.full)], (gradient,), size=terms)
    if judgement.failed:
        problem = f"The gradient is not the cost's. {judgement.problem}"
        judgement = replace(judgement, problem=problem, entry=(1, *judgement.entry[1:]))
    return replace(judgement, expected=(cost, *judgement.expected))
