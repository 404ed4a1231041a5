"""Judges of distances, of their derivatives, and of the nearest prototype."""

import numpy as np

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
from kvq_ref.conformance._judges.metrics import Metric, feature_distances, metric


def squared_distance(case: Case, answer: Answer) -> Judgement:
    pairs = metric(case)
    return compare([pairs.distance()], answer, size=pairs.size)


def feature_distance(case: Case, answer: Answer) -> Judgement:
    distances = feature_distances(case, case.given("coef"), np.arange(len(case["gram"])))
    return compare([distances], answer, size=abs(case["gram"]).max())


def winner(case: Case, answer: Answer) -> Judgement:
    distances = metric(case).distance()
    legal, nearest = distances.may_be_least(), distances.value.argmin(axis=1)
    if answer is None:
        verdict = FAILED if np.isfinite(distances.error).all() else UNDECIDABLE
        return Judgement(verdict, np.inf, (nearest,), UNDEFINED)
    right = (legal & (answer[0][:, None] == np.arange(legal.shape[1]))).any(axis=1)
    if right.all():
        saturated = legal.all() and (case["W"] != case["W"][0]).any()
        return Judgement(PASSED, 0.0, (nearest,)).undecidable_if(
            BLURRED, saturated or blurred(distances)
        )
    point = int(right.argmin())
    problem = (
        f"Point {point} went to prototype {answer[0][point]:g}, but prototype {nearest[point]} is "
        f"the nearest, at a distance of {distances.value[point].min():.10g}."
    )
    expected = np.where(right, answer[0], nearest).astype(int)
    return Judgement(FAILED, np.inf, (expected,), problem, entry=(0, point))


def distance_gradient(case: Case, answer: Answer) -> Judgement:
    pairs, length = metric(case), max(abs(case["v"]).max(), abs(case["W"]).max())
    return _compare(
        pairs, pairs.gradient(pairs.ones), getattr(case["kernel"], "bandwidth", length), answer
    )


def bandwidth_gradient(case: Case, answer: Answer) -> Judgement:
    pairs = metric(case)
    return _compare(pairs, pairs.bandwidth_gradient()[0], case["kernel"].bandwidth, answer)


def relevance_gradient(case: Case, answer: Answer) -> Judgement:
    pairs, diagonal = metric(case), np.diag_indices(len(case["v"]))
    return _compare(pairs, pairs.lambda_gradient(pairs.ones)[diagonal], 1, answer)


def matrix_gradient(case: Case, answer: Answer) -> Judgement:
    pairs = metric(case)
    return _compare(pairs, 2 * (case.given("omega") @ pairs.lambda_gradient(pairs.ones)), 1, answer)


def _compare(pairs: Metric, gradient: Bounded, length: float, answer: Answer) -> Judgement:
    """Judge a derivative of d. `length` is the typical size of the variable that it is in."""
    return compare([gradient], answer, size=pairs.size / (float(length) or 1.0))
