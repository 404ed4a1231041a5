"""Judges of distances and of their derivatives."""

from typing import Any

import numpy as np

from kvq_ref.conformance._judges.bounded import Bounded
from kvq_ref.conformance._judges.judgement import Answer, Case, Judgement, compare
from kvq_ref.conformance._judges.metrics import METRICS, Metric, feature_distances
from kvq_ref.conformance._judges.own_kernel import OwnKernel


def metric(case: Case, points: Any = slice(None)) -> Metric:
    """Return the metric of a case's kernel, on some or all of its points."""
    X = case.input(np.atleast_2d(case["X" if "X" in case else "v"])[points])
    W = case.input(np.atleast_2d(case["W" if "W" in case else "w"]))
    omega = case.given("omega") if "omega" in case else None
    if "relevances" in case:
        omega = case.input(np.diag(np.sqrt(case.floats("relevances"))))
    return METRICS.get(type(case["kernel"]), OwnKernel)(case, X, W, omega)


def all_distances(case: Case) -> Bounded:
    """Return d for all points and prototypes of a case, in whichever space it is."""
    if "gram" in case:
        return feature_distances(case, case.given("coef"), np.arange(len(case["gram"])))
    return metric(case).distance()


def squared_distance(case: Case, answer: Answer) -> Judgement:
    pairs = metric(case)
    return compare([pairs.distance()], answer, size=pairs.size)


def feature_distance(case: Case, answer: Answer) -> Judgement:
    return compare([all_distances(case)], answer, size=abs(case.floats("gram")).max())


def distance_gradient(case: Case, answer: Answer) -> Judgement:
    pairs, length = metric(case), max(abs(case.floats(name)).max() for name in "vW")
    return _compare(
        pairs, pairs.gradient(pairs.ones), getattr(case["kernel"], "bandwidth", length), answer
    )


def bandwidth_gradient(case: Case, answer: Answer) -> Judgement:
    pairs = metric(case)
    return _compare(pairs, pairs.bandwidth_gradient()[0], case["kernel"].bandwidth, answer)


def relevance_gradient(case: Case, answer: Answer) -> Judgement:
    pairs = metric(case)
    return _compare(pairs, pairs.relevance_gradient(), 1, answer)


def matrix_gradient(case: Case, answer: Answer) -> Judgement:
    pairs = metric(case)
    return _compare(pairs, pairs.omega_gradient(pairs.ones), 1, answer)


def _compare(pairs: Metric, gradient: Bounded, length: Any, answer: Answer) -> Judgement:
    """Judge a derivative of d. `length` is the typical size of the variable that it is in."""
    return compare([gradient], answer, size=pairs.size / (float(np.max(length)) or 1.0))
