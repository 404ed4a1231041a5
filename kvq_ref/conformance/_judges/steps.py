"""Judges of distances, gradients and training steps."""

from itertools import product
from math import prod

import numpy as np

from kvq_ref import kernels
from kvq_ref.conformance._judges import factors
from kvq_ref.conformance._judges.bounded import Bounded
from kvq_ref.conformance._judges.factors import Rule
from kvq_ref.conformance._judges.judgement import (
    FAILED,
    PASSED,
    UNDECIDABLE,
    Answer,
    Case,
    Judgement,
    compare,
    nearest_rows,
)
from kvq_ref.conformance._judges.metrics import Metric, feature_distances, metric

#: A mini-batch whose ties can be broken in more ways than this is undecidable.
MOST_TIE_BREAKS = 256


def squared_distance(case: Case, answer: Answer) -> Judgement:
    pairs = metric(case, case.given("X")[:, None], case.given("W"))
    return compare([pairs.distance()[None]], answer, size=pairs.size)


def feature_distance(case: Case, answer: Answer) -> Judgement:
    gram = case.given("gram")
    distances = feature_distances(gram, case.given("coef"), np.arange(len(gram.value)))
    return compare([distances[None]], answer, size=abs(gram.value).max())


def winner(case: Case, answer: Answer) -> Judgement:
    distances = metric(case, case.given("X")[:, None], case.given("W")).distance()
    legal = distances.may_be_least()
    nearest = distances.value.argmin(axis=1)
    if answer is None:
        defined = np.isfinite(distances.error).all()
        return Judgement(FAILED if defined else UNDECIDABLE, np.inf, (nearest,))
    right = (legal & (answer[0][:, None] == np.arange(legal.shape[1]))).any(axis=1)
    if right.all():
        blind = legal.all() and (case["W"] != case["W"][0]).any()
        return Judgement(UNDECIDABLE if blind else PASSED, 0.0, (nearest,))
    point = right.argmin()
    problem = (
        f"Point {point} went to prototype {answer[0][point]:g}, but its distances are "
        f"{distances.value[point]}."
    )
    return Judgement(FAILED, np.inf, (nearest,), problem)


def distance_gradient(case: Case, answer: Answer) -> Judgement:
    pairs = metric(case, case.given("v"), case.given("W"))
    length = max(abs(case["v"]).max(), abs(case["W"]).max())
    length = getattr(case["kernel"], "bandwidth", length)
    return _compare_gradient(pairs, pairs.gradient(), length, answer)


def bandwidth_gradient(case: Case, answer: Answer) -> Judgement:
    pairs = metric(case, case.given("v"), case.given("W"))
    return _compare_gradient(pairs, pairs.bandwidth_gradient(), case["kernel"].bandwidth, answer)


def relevance_gradient(case: Case, answer: Answer) -> Judgement:
    omega = case.precision.given(np.diag(np.sqrt(case.floats("relevances"))))
    pairs = metric(case, case.given("v"), case.given("w"), omega)
    return _compare_gradient(
        pairs, pairs.lambda_gradient()[np.diag_indices(len(case["v"]))], 1, answer
    )


def matrix_gradient(case: Case, answer: Answer) -> Judgement:
    omega = case.given("omega")
    pairs = metric(case, case.given("v"), case.given("w"), omega)
    return _compare_gradient(pairs, 2 * (omega @ pairs.lambda_gradient()), 1, answer)


def data_step(rule: Rule, case: Case, answer: Answer) -> Judgement:
    """Judge ``w ← w - ε g ∂d/∂w``."""
    W = case.given("W")
    pairs = metric(case, case.given("v"), W)
    g = rule(case, pairs.distance(), case.arguments.get("label"))
    new = _free_near_edge(case, W - _rate(case) * g[..., None] * pairs.gradient(), case["v"])
    return _compare_step(rule, new, answer, W)


def batch_step(rule: Rule, case: Case, answer: Answer) -> Judgement:
    """Judge the sum or mean of the steps that a batch's points take from one state."""
    W, count = case.given("W"), len(case["X"])
    pairs = metric(case, case.given("X")[:, None], W)
    distances = pairs.distance()
    options = [rule(case, distances[i], label) for i, label in enumerate(case["labels"])]
    counts = [len(option.value) for option in options]
    too_many = prod(counts) > MOST_TIE_BREAKS
    g = _combinations([option[:1].widened(np.inf) for option in options] if too_many else options)
    move = (_rate(case) * g[..., None] * pairs.gradient()).sum(axis=1)
    if case.conventions.batch == "mean":
        move = move / count
    # Each point's move may be added straight to the prototypes.
    new = (W - move).widened(count * case.precision.unit * abs(W.value))
    return compare([_free_near_edge(case, new, case["X"])], answer, start=(W.value,))


def matrix_glvq_step(case: Case, answer: Answer) -> Judgement:
    """Judge a step on the prototypes and on Ω, both from the old state, and Ω's rescaling."""
    W, omega = case.given("W"), case.given("omega")
    pairs = metric(case, case.given("v"), W, omega)
    g = factors.glvq(case, pairs.distance(), case["label"])
    new = W - _rate(case) * g[..., None] * pairs.gradient()
    in_omega = (g[..., None, None] * (2 * (omega @ pairs.lambda_gradient()))).sum(axis=1)
    moved = omega - _rate(case, "metric_rate") * in_omega
    scaled = moved / (moved * moved).sum().sum().sqrt()[:, None, None]
    return compare([new, scaled], answer, start=(W.value, omega.value))


def feature_step(rule: Rule, case: Case, answer: Answer, convex: bool = False) -> Judgement:
    """Judge ``γ ← (1 - a) γ + a e_i`` with ``a = 2εg``, and what follows it."""
    coef, index = case.given("coef"), case["index"]
    distances = feature_distances(case.given("gram"), coef, index)
    a = 2 * _rate(case) * rule(case, distances, case.arguments.get("label"))[..., None]
    # Written with the difference, an error in a is not counted twice. The bound on the
    # difference's rounding also covers the other form.
    new = coef + a * ((np.arange(coef.value.shape[1]) == index) - coef)
    new = new.widened(case.precision.unit * abs(coef.value))
    if convex:
        new = new.clip(low=0)
        new = new / new.sum()[..., None]
    if "l1" in case.arguments:
        threshold = _rate(case) * case.given("l1")
        shrunk = new.value - new.value.clip(-threshold.value, threshold.value)
        emptied = (abs(new.value) - new.error <= threshold.high).all(axis=-1, keepdims=True)
        error = new.error + threshold.error + case.precision.unit * abs(shrunk)
        new = Bounded(shrunk, np.where(emptied, np.inf, error), case.precision)
    return _compare_step(rule, new, answer, coef)


def _compare_step(rule: Rule, new: Bounded, answer: Answer, old: Bounded) -> Judgement:
    if rule is factors.neural_gas:
        new = nearest_rows(new, answer)
    return compare([new], answer, start=(old.value,))


def _compare_gradient(pairs: Metric, gradient: Bounded, length: float, answer: Answer) -> Judgement:
    """Judge a derivative of d in a variable of this `length`."""
    pairs.distance()
    return compare([gradient[None]], answer, size=pairs.size / (float(length) or 1.0))


def _rate(case: Case, name: str = "rate") -> Bounded:
    return case.precision.given(case[name] * case.conventions.rate_scale)


def _combinations(options: list[Bounded]) -> Bounded:
    """Return every way to take one row from each of `options`: ways × options × columns."""
    ways = np.array(list(product(*(range(len(option.value)) for option in options))))
    value = np.stack([option.value[rows] for option, rows in zip(options, ways.T, strict=True)], 1)
    error = np.stack([option.error[rows] for option, rows in zip(options, ways.T, strict=True)], 1)
    return Bounded(value, error, options[0].precision)


def _free_near_edge(case: Case, new: Bounded, points: np.ndarray) -> Bounded:
    """Lift the bound of a prototype that goes over halfway from the data to the domain's edge.

    The formula does not say how prototypes are kept inside, so any way is legal.
    """
    domain = case["kernel"].domain
    if isinstance(domain, kernels.Everywhere):
        return new
    region = domain.around(np.vstack([points, case["W"]]))
    inside = region.contains(new.value.reshape(-1, new.value.shape[-1]))
    return new.widened(np.where(inside, 0, np.inf).reshape(*new.value.shape[:-1], 1))
