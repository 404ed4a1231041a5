"""Judges of what a rule does: a step, a mini-batch, a loss with its gradient, and a batch pass."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kvq_ref import kernels
from kvq_ref._util.types import Matrix
from kvq_ref.conformance._judges import factors
from kvq_ref.conformance._judges.bounded import Bounded
from kvq_ref.conformance._judges.factors import Rule
from kvq_ref.conformance._judges.judgement import Answer, Case, Judgement, bound_of
from kvq_ref.conformance._judges.measures import all_distances, metric
from kvq_ref.conformance._judges.metrics import feature_distances, towards
from kvq_ref.conformance._judges.ties import judge_with_ties


def data_step(rule: Rule, case: Case, answer: Answer) -> Judgement:
    """Judge ``w_j ← w_j - ε Σ_x g_j(x) ∂d/∂w_j``, for one point or for a mini-batch."""
    W, pairs = case.given("W"), metric(case)
    d, rate = pairs.distance(), _rate(case) * _batch_weight(case)

    def results(g: Bounded) -> list[Bounded]:
        # Each point's move may be added straight to the prototypes.
        additions = 2 * np.count_nonzero(g.value, axis=0)[:, None] * case.precision.addition
        new = W - pairs.gradient(rate * _with_allowances(g, d))
        underflow = len(pairs.points) * rate.value * case.precision.tiny  # if the rate comes last
        new = new.widened(additions * abs(W.value) + underflow)
        return [_unbounded_near_edge(case, new, pairs.points)]

    response, slope = rule(case, d), _slope(case, -rate.value)
    judgement = judge_with_ties(response, d, results, slope, answer, start=(W.value,))
    if "X" in case or type(case["kernel"]) is kernels.JensenShannon:
        return judgement
    return replace(judgement, pulls=(2 * rate * _all_legal(response) * pairs.attraction()).value)


def loss(rule: Rule, case: Case, answer: Answer) -> Judgement:
    """Judge ``Σ_x E(x)``, and its gradient in the prototypes."""
    pairs, weight = metric(case), _batch_weight(case)
    d = pairs.distance()
    response = rule(case, d)
    costs, doubt = response.cost()
    total = costs.sum() * weight
    if answer is not None and abs(answer[0] - total.value) > bound_of(total):
        total = total.widened(np.sum(doubt) * weight)

    def results(g: Bounded) -> list[Bounded]:
        return [total, pairs.gradient(_with_allowances(g, d) * weight)]

    return judge_with_ties(response, d, results, _slope(case, weight), answer)


def data_pass(rule: Rule, case: Case, answer: Answer) -> Judgement:
    """Judge ``w_j = Σ_x p_j(x) x / Σ_x p_j(x)``, where p is g times the kernel's slope."""
    X, W, pairs = case.given("X"), case.given("W"), metric(case)
    d, steepness = pairs.distance(), pairs.attraction()

    def results(g: Bounded) -> list[Bounded]:
        p = g * steepness
        total = p.sum(axis=0)[:, None]
        # Errors in the weights move a mean only as far as the points lie from it.
        mean = case.input(p.value.T @ X.value / total.value)
        return [(mean + towards(p, X, mean) / total).widened(W.error)]

    def slope(point: int, g: Matrix) -> Matrix:
        assert answer is not None
        shares = steepness.value[point] / (g * steepness.value).sum(axis=0)
        return shares[:, None] * (X.value[point] - answer[0])

    return judge_with_ties(rule(case, d), d, results, slope, answer, start=(W.value,))


def matrix_glvq_step(case: Case, answer: Answer) -> Judgement:
    """Judge a step on the prototypes and on Ω, both from the old state, and Ω's rescaling."""
    W, omega = case.given("W"), case.given("omega")
    pairs, rate = metric(case), _rate(case)
    d = pairs.distance()

    def results(g: Bounded) -> list[Bounded]:
        g = _with_allowances(g, d)
        moved = omega - _rate(case, "metric_rate") * pairs.omega_gradient(g)
        return [W - pairs.gradient(rate * g), moved / moved.dot(moved).sum().sqrt()]

    slope, start = _slope(case, -rate.value), (W.value, omega.value)
    return judge_with_ties(factors.glvq(case, d), d, results, slope, answer, start)


def feature_step(rule: Rule, case: Case, answer: Answer, convex: bool = False) -> Judgement:
    """Judge ``γ ← (1 - a) γ + a e_i`` with ``a = 2εg``, and what follows it."""
    coef, rate = case.given("coef"), _rate(case)
    d = feature_distances(case, coef, [case["index"]])
    # Written with the difference, an error in a is not counted twice. The bound on the
    # difference's rounding also covers the other form.
    way = (np.arange(coef.value.shape[1]) == case["index"]) - coef

    def stepped(g: Bounded) -> Bounded:
        return (coef + 2 * rate * g.T * way).widened(case.precision.roundoff * abs(coef.value))

    def results(g: Bounded) -> list[Bounded]:
        new = stepped(g)
        if convex:  # a run may rely on rows that summed to 1 at its start
            new = new.clip(low=0).widened(case.drift * abs(new.value))
            new = new / new.sum()[:, None]
        return [_soft_threshold(new, rate * case.given("l1")) if "l1" in case else new]

    response = rule(case, d)
    strongest = _all_legal(response)
    clipped = convex and stepped(strongest).value.min() < 0
    slope = None if clipped else lambda point, g: 2 * rate.value * way.value
    judgement = judge_with_ties(response, d, results, slope, answer, start=(coef.value,))
    return replace(judgement, pulls=2 * rate.value * strongest.value)


def feature_pass(rule: Rule, case: Case, answer: Answer) -> Judgement:
    """Judge ``γ_ji = g_j(x_i) / Σ_x g_j(x)``."""
    coef, points = case.given("coef"), np.arange(len(case["gram"]))
    d = all_distances(case)

    def results(g: Bounded) -> list[Bounded]:
        return [(g / g.sum(axis=0)).T]

    def slope(point: int, g: Matrix) -> Matrix:
        assert answer is not None
        return ((points == point) - answer[0]) / g.sum(axis=0)[:, None]

    return judge_with_ties(rule(case, d), d, results, slope, answer, start=(coef.value,))


def _all_legal(response: factors.Factors) -> Bounded:
    """Return a single point's factors if each of its tied options took the whole share."""
    return response.of(response.legal.astype(float), [0])


def _rate(case: Case, name: str = "rate") -> Bounded:
    return case.input(case[name] * case.conventions.rate_scale)


def _batch_weight(case: Case) -> float:
    return 1 / len(case["X"]) if "X" in case and case.conventions.batch == "mean" else 1


def _slope(case: Case, factor: float | Matrix) -> Callable[[int, Matrix], Matrix]:
    """Return the `slope` of `judge_with_ties` for a result that is `factor` times Σ g ∂d/∂w."""

    def slope(point: int, g: Matrix) -> Matrix:
        pairs = metric(case, [point])
        return factor * pairs.gradient(pairs.ones).value

    return slope


def _with_allowances(g: Bounded, d: Bounded) -> Bounded:
    """Widen the bound on the factors g for two things that happen in correct code.

    Where a distance may be clipped at 0, autograd passes no gradient through it. And in float16,
    their sum times a kernel's slope may overflow before the rate scales it down.
    """
    overflows = 16 * abs(g.value).sum(axis=0) > g.precision.largest
    return g.widened(np.where(overflows, np.inf, np.where(d.low <= 0, abs(g.value), 0)))


def _soft_threshold(coef: Bounded, threshold: Bounded) -> Bounded:
    """Move each entry towards 0. If a whole row may become 0, any answer for it is accepted."""
    shrunk = coef.value - coef.value.clip(-threshold.value, threshold.value)
    emptied = (abs(coef.value) - coef.error <= threshold.high).all(axis=-1, keepdims=True)
    error = coef.error + threshold.error + coef.precision.roundoff * abs(shrunk)
    return Bounded(shrunk, np.where(emptied, np.inf, error), coef.precision)


def _unbounded_near_edge(case: Case, new: Bounded, points: Matrix) -> Bounded:
    """Accept any result for a prototype that goes over halfway from the data to the domain's edge.

    The formula does not say how prototypes are kept inside, so any way is legal.
    """
    domain = case["kernel"].domain
    if isinstance(domain, kernels.Everywhere):
        return new
    inside = domain.around(np.vstack([points, case["W"]])).contains(new.value)
    return new.widened(np.where(inside, 0, np.inf)[:, None])
