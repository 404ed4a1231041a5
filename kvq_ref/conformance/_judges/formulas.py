"""The judges of all that has a closed formula: distances, predictions, steps and corrections."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from kvq_ref import kernels
from kvq_ref._util.arrays import Matrix
from kvq_ref.conformance._judges import factors
from kvq_ref.conformance._judges.bounded import Bounded
from kvq_ref.conformance._judges.factors import Rule, judge_with_ties
from kvq_ref.conformance._judges.metrics import (
    Metric,
    Radial,
    all_distances,
    feature_distances,
    metric,
    of_factorisation,
)
from kvq_ref.conformance._judges.verdict import Answer, Case, Judgement, Why, compare

# Distances and their derivatives.


def squared_distance(case: Case, answer: Answer) -> Judgement:
    pairs = metric(case)
    return compare([pairs.distance()], answer, size=pairs.size)


def feature_distance(case: Case, answer: Answer) -> Judgement:
    return compare([all_distances(case)], answer, size=abs(case.floats("gram")).max())


def distance_gradient(case: Case, answer: Answer) -> Judgement:
    pairs, length = metric(case), max(abs(case.floats(name)).max() for name in "vW")
    return _derivative(
        pairs, pairs.gradient(pairs.ones), getattr(case["kernel"], "bandwidth", length), answer
    )


def bandwidth_gradient(case: Case, answer: Answer) -> Judgement:
    pairs = metric(case)
    return _derivative(pairs, pairs.bandwidth_gradient()[0], case["kernel"].bandwidth, answer)


def relevance_gradient(case: Case, answer: Answer) -> Judgement:
    pairs = metric(case)
    return _derivative(pairs, pairs.relevance_gradient(), 1, answer)


def matrix_gradient(case: Case, answer: Answer) -> Judgement:
    pairs = metric(case)
    return _derivative(pairs, pairs.omega_gradient(pairs.ones), 1, answer)


def _derivative(pairs: Metric, gradient: Bounded, length: Any, answer: Answer) -> Judgement:
    """Judge a derivative of d. `length` is the typical size of the variable that it is in."""
    return compare([gradient], answer, size=pairs.size / (float(np.max(length)) or 1.0))


# What a fitted model says.


def rslvq_predict(case: Case, answer: Answer) -> Judgement:
    names = np.unique(case["prototype_labels"])
    return _least(case, -_posterior(case), names, answer, "is the most probable")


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


def nearest(case: Case, answer: Answer) -> Judgement:
    """Judge the choice of each point's nearest prototype, or of its class if it has one.

    A radial kernel orders the prototypes as ‖v - w‖ does, even where k has rounded to 0 beside
    k(v,v), and all distances look the same. Code must then take that order. Nearer to the
    prototypes it may go by d, so an answer that only the rounding of d explains is undecidable.
    """
    names = case["prototype_labels"] if "prototype_labels" in case else np.arange(len(case["W"]))
    pairs = metric(case) if "kernel" in case else None
    if not isinstance(pairs, Radial):
        return _least(case, all_distances(case), names, answer)
    by_length = _least(case, pairs.r * pairs.divisor, names, answer)
    if by_length.passed or answer is None:
        return by_length.tied_if(pairs.distance().may_be_least().sum() > len(pairs.points))
    own, between, _ = pairs.values()
    lost = between.value.max(axis=1) <= case.precision.full.roundoff * own.value[:, 0]
    order = pairs.r.where(lost[:, None]) + pairs.distance().where(~lost[:, None])
    judgement = _least(case, order, names, answer).undecidable_if(Why.BLURRED, True)
    if judgement.failed and lost[judgement.entry[1]]:
        text = " The kernel has rounded to 0 there, so compare the Euclidean distances."
        return replace(judgement, problem=judgement.problem + text)
    return judgement


def _least(
    case: Case, scores: Bounded, names: np.ndarray, answer: Answer, why: str = "is the nearest"
) -> Judgement:
    """Judge an answer that gives each point the name of the column with its least score."""
    legal, best = scores.may_be_least(), names[scores.value.argmin(axis=1)]
    if answer is None:
        judged = Judgement.wrong if np.isfinite(scores.error).all() else Judgement.undecidable
        return judged((best,), Why.UNDEFINED)
    right = (legal & (answer[0][:, None] == names)).any(axis=1)
    if right.all():
        prototypes = case["W" if "W" in case else "coef"]
        saturated = legal.all() and (prototypes != prototypes[0]).any()
        passed = Judgement.right((best,), tolerance=(np.zeros(len(best)),))
        passed = passed.tied_if((legal & (best[:, None] != names)).any())
        return passed.undecidable_if(Why.BLURRED, saturated or scores.is_blurred())
    point = int(right.argmin())
    given, noun = answer[0][point].item(), "class" if "prototype_labels" in case else "prototype"
    problem = (
        f"Point {point} went to {noun} {f'{given:.17g}' if isinstance(given, float) else given}, "
        f"but {noun} {best[point]} {why}."
    )
    chosen = (answer[0][:, None] == names).argmax(axis=1)
    expected = np.where(right, names[chosen], best)
    return Judgement.wrong((expected,), problem, entry=(0, point))


# What a rule does: a step, a mini-batch, a loss with its gradient, and a batch pass.


def data_step(rule: Rule, case: Case, answer: Answer) -> Judgement:
    """Judge ``w_j ← w_j - ε Σ_x g_j(x) ∂d/∂w_j``, for one point or for a mini-batch."""
    W, pairs = case.given("W"), metric(case)
    d, rate = pairs.distance(), _rate(case) * _batch_weight(case)

    def results(g: Bounded) -> list[Bounded]:
        # Each point's move may be added straight to the prototypes.
        additions = 2 * np.count_nonzero(g.value, axis=0)[:, None] * case.precision.addition
        new = W - pairs.gradient(rate * _with_allowances(g, d))
        underflow = len(pairs.points) * rate.value * case.precision.tiny  # if the rate comes last
        centring = 2 * case.precision.roundoff * pairs.centre
        new = new.widened(additions * abs(W.value) + underflow + centring)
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
    if answer is None or abs(answer[0] - total.value) > total.bound:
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
        return [(mean + pairs.towards(p, mean) / total).widened(W.error)]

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

    def onto_hull(new: Bounded) -> Bounded:
        if not convex:
            return new
        # A run may rely on rows that summed to 1 at its start.
        new = new.clip(low=0).widened(case.drift * abs(new.value))
        return new / new.sum()[:, None]

    def results(g: Bounded) -> list[Bounded]:
        new = onto_hull(stepped(g))
        return [onto_hull(_soft_threshold(new, rate * case.given("l1"))) if "l1" in case else new]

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
        one = {"X": case["X"][[point]]} if "X" in case else {}
        pairs = metric(replace(case, arguments=case.arguments | one))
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


# Corrections of a spectrum.


def reweighted_spectrum(negative: float, case: Case, answer: Answer) -> Judgement:
    """Judge a correction that multiplies the `negative` eigenvalues by 0 (clip) or -1 (flip).

    A stable eigensolver decomposes S + E exactly, with ‖E‖ a small multiple of eps·‖S‖. Clipping
    and flipping move the matrix by about as much as E does. A test row's part along an eigenvector
    moves by ‖E‖ over the distance of that eigenvalue from 0.
    """
    values, vectors = np.linalg.eigh(_symmetric(case).value)
    rounding = _rounding(case)
    noise = rounding * abs(values).max()
    null = abs(values) <= noise
    weights = np.where(null, 0, np.where(values > 0, 1, negative))
    train = Bounded(vectors * (weights * values) @ vectors.T, 2 * noise, case.precision)

    test = case.floats("test")
    coordinates = test @ vectors
    error = rounding * np.linalg.norm(test, axis=1, keepdims=True)
    error += 2 * noise * np.linalg.norm(coordinates[:, ~null] / values[~null], axis=1)[:, None]
    # An eigenvalue that is 0 but for rounding may be given either sign, or none.
    error += np.linalg.norm(coordinates[:, null], axis=1, keepdims=True)
    rows = Bounded(coordinates * weights @ vectors.T, error, case.precision)
    return _corrected(case, train, rows, answer)


def shift_spectrum(case: Case, answer: Answer) -> Judgement:
    S = _symmetric(case)
    values, identity = np.linalg.eigvalsh(S.value), np.eye(len(S.value))
    # The shift may also go through the eigenvalues, and then errs off the diagonal too.
    train = (S - min(values[0], 0) * identity).widened(2 * _rounding(case) * abs(values).max())
    return _corrected(case, train, case.given("test"), answer)


def square_spectrum(case: Case, answer: Answer) -> Judgement:
    """The products may also go through the eigenvalues."""
    S, test = _symmetric(case), case.given("test")
    noise = _rounding(case) * _norm(S)
    train, rows = (S @ S).widened(2 * noise * _norm(S)), (test @ S).widened(noise * _norm(test))
    return _corrected(case, train, rows, answer)


def _symmetric(case: Case) -> Bounded:
    return (case.given("train") + case.given("train").T) / 2


def _rounding(case: Case) -> float:
    return of_factorisation(case) + 3 * case.precision.operand


def _norm(matrix: Bounded) -> float:
    return float(np.linalg.norm(matrix.value, 2))


def _corrected(case: Case, train: Bounded, rows: Bounded, answer: Answer) -> Judgement:
    parts = [part.widened(np.zeros_like(part.value)) for part in (train, rows)]
    size = max(abs(case[name]).max() for name in case.arguments)
    return compare(parts, answer, size=size)
