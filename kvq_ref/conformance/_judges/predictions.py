"""Judges of what a fitted model says: the nearest prototype, the class, and RSLVQ's posterior."""

import numpy as np

from kvq_ref.conformance._judges import factors
from kvq_ref.conformance._judges.bounded import Bounded
from kvq_ref.conformance._judges.judgement import (
    BLURRED,
    FAILED,
    PASSED,
    UNDECIDABLE,
    UNDEFINED,
    Answer,
    Case,
    Judgement,
    blurred,
    compare,
)
from kvq_ref.conformance._judges.measures import all_distances


def winner(case: Case, answer: Answer) -> Judgement:
    names = np.arange(len(case["W"]))
    return _least(case, all_distances(case), names, answer, "prototype", "is the nearest")


def predict(case: Case, answer: Answer) -> Judgement:
    names = case["prototype_labels"]
    return _least(case, all_distances(case), names, answer, "class", "has the nearest prototype")


def rslvq_predict(case: Case, answer: Answer) -> Judgement:
    names = np.unique(case["prototype_labels"])
    return _least(case, -_posterior(case), names, answer, "class", "is the most probable")


def rslvq_posterior(case: Case, answer: Answer) -> Judgement:
    return compare([_posterior(case)], answer)


def _posterior(case: Case) -> Bounded:
    """Return ``Σ_(j in a class) P_j``, with a column for each of the sorted classes."""
    labels = case["prototype_labels"]
    z = factors.rslvq_exponents(case, all_distances(case))
    members = case.input(labels[:, None] == np.unique(labels))
    # One class may be given the rest, 1 - Σ, which loses the digits of a small probability.
    rest = 2 * case.precision.roundoff + len(labels) * case.precision.addition
    posterior = factors.softmax(z, np.ones((1, 1), dtype=bool)) @ members
    return posterior.widened(rest + posterior.error.max(axis=1, keepdims=True))


def _least(
    case: Case, scores: Bounded, names: np.ndarray, answer: Answer, noun: str, why: str
) -> Judgement:
    """Judge an answer that gives each point the name of the column with its least score."""
    legal, best = scores.may_be_least(), names[scores.value.argmin(axis=1)]
    if answer is None:
        verdict = FAILED if np.isfinite(scores.error).all() else UNDECIDABLE
        return Judgement(verdict, np.inf, (best,), UNDEFINED)
    right = (legal & (answer[0][:, None] == names)).any(axis=1)
    if right.all():
        prototypes = case["W" if "W" in case else "coef"]
        saturated = legal.all() and (prototypes != prototypes[0]).any()
        passed = Judgement(PASSED, 0.0, (best,))
        return passed.undecidable_if(BLURRED, saturated or blurred(scores))
    point = int(right.argmin())
    given = answer[0][point].item()
    problem = (
        f"Point {point} went to {noun} {f'{given:.17g}' if isinstance(given, float) else given}, "
        f"but {noun} {best[point]} {why}, at {abs(scores.value[point].min()):.10g}."
    )
    chosen = (answer[0][:, None] == names).argmax(axis=1)
    expected = np.where(right, names[chosen], best)
    return Judgement(FAILED, np.inf, (expected,), problem, entry=(0, point))
