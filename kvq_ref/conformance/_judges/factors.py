"""The four rules: each point's cost E, and its factors g = ∂E/∂d under every legal tie-break.

The distances have a row for each point and a column for each prototype. `judge_with_ties` finds the
way in which an answer broke its ties, so that it is judged by that one.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, logsumexp

from kvq_ref._util.arrays import Array, Indices, Mask, Matrix, Vector
from kvq_ref.conformance._judges.bounded import Bounded
from kvq_ref.conformance._judges.conventions import divisor
from kvq_ref.conformance._judges.verdict import Answer, Case, Judgement, Parts, Why, compare

#: How exactly the shares are found.
SHARE_ERROR = 1e-4
#: The most tied options, and the most entries of their least-squares problem.
MOST_OPTIONS, MOST_ENTRIES = 1000, 3e7
#: A problem with no more entries is solved in any case, so that a report shows the nearest result.
FEW_ENTRIES = 1e5
#: How often the problem is solved, at most.
ROUNDS = 8
_ALL = slice(None)


class Factors(NamedTuple):
    """What a rule makes of the distances.

    For each point a rule makes choices, such as which prototype wins. Each choice has options,
    such as the prototypes, and an option is `legal` if rounding could make it the right one. The
    legal options of a choice get shares that sum to 1: one takes all, or several split it, as
    under autograd. `legal`, `choice` and `plain` have a row for a point, a column for an option.
    """

    #: Takes the shares and the points that they belong to, and returns g. It is linear.
    of: Callable[[Matrix, Any], Bounded]
    legal: Mask
    #: Which of its point's choices an option belongs to.
    choice: Any
    #: The shares if the first of equals wins.
    plain: Matrix
    #: Returns each point's cost under those shares, and how much other shares may change it.
    cost: Callable[[], tuple[Bounded, Any]]


Rule: TypeAlias = Callable[[Case, Bounded], Factors]


def glvq(case: Case, d: Bounded) -> Factors:
    """Choose a winner of the point's class, and one of another."""
    own = _own(case)
    (plus, may_pull, pulls), (minus, may_push, pushes) = _winner(d, own), _winner(d, ~own)
    cost, slope = _transfer(case, plus, minus)
    pull, push = slope * _quotient(minus, plus), -slope * _quotient(plus, minus)
    full = Bounded(
        np.where(own, pull.value, push.value), np.where(own, pull.error, push.error), d.precision
    )
    # The division may come last, when the numerator is about (d+ + d-)² times a coordinate.
    length = max(abs(case[name]).max() if name in case else 1 for name in ("W", "X", "v"))
    overflows = (plus.value + minus.value) ** 2 * float(length) > d.precision.huge
    # Or it may come first, as 2 / (d+ + d-)².
    overflows |= (plus.low + minus.low) ** 2 < 2 / d.precision.largest
    full = full.widened(np.where(overflows, np.inf, 0))

    def of(shares: Matrix, points: Any) -> Bounded:
        return _shared(shares, full[points])

    return Factors(of, may_pull | may_push, own, pulls + pushes, lambda: (cost[:, 0], 0))


def rslvq(case: Case, d: Bounded) -> Factors:
    """No tie affects this rule, so its one choice has one option."""
    own, everyone = _own(case), np.ones((1, 1), dtype=bool)
    z = rslvq_exponents(case, d)
    g = softmax(z, own) - softmax(z, everyone)
    if not (case.conventions.rate_absorbs_bandwidth and "rate" in case):
        g = g / _width(case)
    only = np.ones((len(own), 1))
    return Factors(
        lambda shares, points: g[points],
        only > 0,
        0,
        only,
        lambda: (_log_sum(z, everyone) - _log_sum(z, own), 0),
    )


def rslvq_exponents(case: Case, d: Bounded) -> Bounded:
    width = _width(case)
    z = -d / width
    overflows = np.maximum(abs(z.value), 1 / width.value) > case.precision.largest
    return z.widened(np.where(overflows, np.inf, 0))


def _width(case: Case) -> Bounded:
    return divisor(case.conventions.bandwidth_form, case.given("bandwidth"))


def som(case: Case, d: Bounded) -> Factors:
    """Choose a winner, whose row of the neighbourhood is g."""
    conventions, reach = case.conventions, case.given("reach")
    joined = np.isfinite(case["lattice_distances"])
    lattice = case.input(np.where(joined, case["lattice_distances"], 0))
    if conventions.squared_lattice:
        lattice = lattice * lattice
    h = (-lattice / (2 * reach * reach)).exp().where(joined)
    if conventions.scale_rows:
        h = h / h.sum()[:, None]
    local_errors = d @ h.T
    _, legal, plain = _winner(local_errors if conventions.winner == "heskes" else d)

    def of(shares: Matrix, points: Any) -> Bounded:
        return Bounded(shares @ h.value, shares @ h.error, d.precision)

    def cost() -> tuple[Bounded, Any]:
        first = _shared(plain, local_errors).sum()
        return first, _furthest(local_errors, legal, first.value[:, None])

    return Factors(of, legal, 0, plain, cost)


def neural_gas(case: Case, d: Bounded) -> Factors:
    """Each prototype chooses between the least and the greatest rank that it may have."""
    count, ranks = d.value.shape[1], d.value.argsort(kind="stable").argsort()
    g, most, least = (_decay(case, rank) for rank in (ranks, *possible_ranks(d)))
    span = most.value - least.value
    matters = span > 1e-4
    share = np.where(matters, (g.value - least.value) / span, 1)
    most = Bounded(
        np.where(matters, most.value, g.value), most.error + 4 * span * ~matters, d.precision
    )

    def of(shares: Matrix, points: Any) -> Bounded:
        return _shared(shares[:, :count], most[points]) + _shared(shares[:, count:], least[points])

    legal, choice = np.hstack([np.ones_like(matters), matters]), np.tile(np.arange(count), 2)
    return Factors(
        of,
        legal,
        choice,
        np.hstack([share, 1 - share]),
        lambda: (g.dot(d), np.vecdot(span, d.high)),
    )


def possible_ranks(values: Bounded) -> tuple[Indices, Indices]:
    """Return the least and the greatest rank that each value can take in its row, from 0."""
    count = values.value.shape[1]
    # Sort all ends of the intervals together, and count the ends of the other kind before each.
    order = np.hstack([values.low, values.high]).argsort(kind="stable")
    highs = (order >= count).cumsum(axis=1)
    before = np.where(order >= count, np.arange(2 * count) - highs, highs)
    ranks = np.take_along_axis(before, order.argsort(), axis=1)
    return ranks[:, :count], ranks[:, count:]


def _decay(case: Case, ranks: Indices) -> Bounded:
    """Return exp(-rank / reach). Each rank's may be made from the last by a product."""
    g = (-case.input(ranks) / case.given("reach")).exp()
    return g.widened(ranks * case.precision.full.roundoff / 2 * g.value)


def _own(case: Case) -> Mask:
    """Mark, for each point, the prototypes of its class."""
    labels = case["labels"] if "labels" in case else np.array([case["label"]])
    return labels[:, None] == case["prototype_labels"]


def _winner(values: Bounded, among: Any = True) -> tuple[Bounded, Mask, Matrix]:
    """Return the winning value as a column, the possible winners, and a 1 for the plain one."""
    legal, masked = values.may_be_least(among), np.where(among, values.value, np.inf)
    least = masked.min(axis=1, keepdims=True)
    plain = np.arange(masked.shape[1]) == masked.argmin(axis=1, keepdims=True)
    error = _furthest(values, legal, least)[:, None]
    return Bounded(least, error, values.precision), legal | plain, 1.0 * plain


def _furthest(values: Bounded, among: Mask, centre: Matrix) -> Array:
    """Return how far from a row's `centre` any of its marked values may lie."""
    return np.where(among, abs(values.value - centre) + values.error, 0).max(axis=1)


def _shared(shares: Matrix, full: Bounded) -> Bounded:
    return Bounded(shares * full.value, shares * full.error, full.precision).where(shares > 0)


def _quotient(a: Bounded, b: Bounded) -> Bounded:
    """Return 2a / (a + b)². The errors of a, above and below the line, largely cancel."""
    exact_a, exact_b = (Bounded(x.value, 0 * x.value, x.precision) for x in (a, b))
    total, error = exact_a + exact_b, a.error + b.error
    slopes = (abs(b.value - a.value) + error) * a.error + 2 * (abs(a.value) + a.error) * b.error
    least = np.maximum(abs(total.value) - error, 0)
    # It may also be written (1 ∓ μ) / total, which loses the digits of a small numerator.
    numerator = 2 * exact_a.widened(a.precision.roundoff * abs(total.value))
    return (numerator / (total * total)).widened(2 * slopes / least / least**2)


def _transfer(case: Case, plus: Bounded, minus: Bounded) -> tuple[Bounded, Any]:
    """Return GLVQ's cost f(μ), and its slope."""
    mu = (plus - minus) / (plus + minus)
    if case.conventions.transfer == "identity":
        return mu, 1
    steepness = case.input(case.conventions.steepness)
    z, roundoff = steepness * mu, case.precision.roundoff
    f, slope = expit(z.value), expit(z.value) * expit(-z.value)
    # The logarithm of the slope changes by 1 - 2f, which itself changes by a half at most.
    growth = np.expm1(z.error * np.minimum(abs(1 - 2 * f) + z.error / 2, 1))
    # f may be taken from a tanh, and its slope as f (1 - f): both lose the digits of a small one.
    cost = Bounded(f, slope * (1 + growth) * z.error + 2 * roundoff, z.precision)
    return cost, steepness * Bounded(
        slope, slope * (growth + 2 * roundoff) + 2 * roundoff, z.precision
    )


def softmax(z: Bounded, among: Mask) -> Bounded:
    """Bound a softmax: an entry is least where its exponent is least and all others greatest."""
    masked = np.where(among, z.value, -np.inf)
    shifted = masked - masked.max(axis=-1, keepdims=True)
    less, weights, more = np.exp([shifted - z.error, shifted, shifted + z.error])
    value = weights / weights.sum(axis=-1, keepdims=True)
    low, high = less / (less + _others(more)), more / (more + _others(less))
    # The term in z covers exp(z - logsumexp(z)).
    cost = z.precision.roundoff * (4 + abs(z.value)) + z.value.shape[-1] * z.precision.addition
    error = np.maximum(high - value, value - low) + cost * high + z.precision.tiny
    # Exponents that are lost in their own error still give a probability.
    return Bounded(value, np.where(np.isfinite(z.error), np.fmin(error, 1), np.inf), z.precision)


def _log_sum(z: Bounded, among: Mask) -> Bounded:
    """Return log Σ exp(z), which rises with each exponent."""
    value, high = (logsumexp(np.where(among, x, -np.inf), axis=-1) for x in (z.value, z.high))
    rounding = z.precision.roundoff * (4 + abs(value)) + z.value.shape[-1] * z.precision.addition
    return Bounded(value, high - value + rounding, z.precision)


def _others(weights: Array) -> Array:
    """Sum all weights of a row but one, for each one. Subtracting it would cancel."""
    sums = np.zeros_like(weights)
    sums[..., 1:] = weights[..., :-1].cumsum(axis=-1)
    sums[..., :-1] += weights[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return sums


def judge_with_ties(
    factors: Factors,
    distances: Bounded,
    results: Callable[[Bounded], Sequence[Bounded]],
    slope: Callable[[int, Matrix], Matrix] | None,
    answer: Answer,
    start: Parts | None = None,
) -> Judgement:
    """Judge an answer by the legal factors that suit it best. The rest is as for `compare`.

    Each prototype's result is linear in its factors, and those are linear in the shares of the tied
    options. So the shares that suit an answer best solve a least-squares problem.

    `results(g)` gives the arrays of the answer, the first matrix of which has a row for each
    prototype. `slope(i, g)` gives each row's derivative in its factor for point i, or is None if
    the rows are not linear in those.
    """
    judgement = compare(results(factors.of(factors.plain, _ALL)), answer, start)
    choices = np.arange(len(factors.legal))[:, None] * factors.legal.shape[1] + factors.choice
    choices = np.broadcast_to(choices, factors.legal.shape)
    counts = np.bincount(choices[factors.legal], minlength=choices.max() + 1)[choices]
    tied = factors.legal & (counts > 1)
    if not tied.any():
        return judgement
    if not judgement.failed:
        return judgement.tied_if(True).undecidable_if(Why.BLURRED, distances.is_blurred())
    reach = abs(factors.of(np.where(tied, 1.0, 0), _ALL).value)
    error = factors.of(np.where(factors.legal, 1.0, 0), _ALL).error + SHARE_ERROR * reach

    def under(shares: Matrix) -> Bounded:
        return Bounded(factors.of(shares, _ALL).value, error, distances.precision)

    # A bound that covers all shares at once is cheap, and often enough to fail an answer.
    any_shares = compare(results(under(factors.plain).widened(reach)), answer, start)
    entries = tied.sum() * sum(part.size for part in judgement.expected)
    if answer is None or (any_shares.failed and (entries > FEW_ENTRIES or not slope)):
        return any_shares.tied_if(True)
    if slope is None or tied.sum() > MOST_OPTIONS or entries > MOST_ENTRIES:
        return Judgement.undecidable(judgement.expected, Why.TOO_MANY_TIES, start=start)
    shares = np.where(factors.legal, 1 / counts, 0)
    even, part = under(shares), [x.ndim for x in answer].index(2)
    result = results(even)[part]
    effects = _effects(factors, tied, lambda point: slope(point, even.value))
    miss = answer[part] - result.value + np.tensordot(shares[tied], effects, 1)
    shares[tied] = _best_shares(effects, miss, result.bound, choices[tied])
    # The bound depends on the shares, and must not fall below the one that they were fitted to.
    fitted = list(results(under(shares)))
    fitted[part] = fitted[part].widened(np.fmax(result.error - fitted[part].error, 0))
    judgement, precision = compare(fitted, answer, start), distances.precision
    is_narrow = precision != precision.full
    # In a narrow format, other shares might still have a bound that is wide enough.
    if is_narrow and judgement.failed and not any_shares.failed:
        return Judgement.undecidable(judgement.expected, Why.TOO_MANY_TIES, start=start)
    # And its ties are so common that a shared rank could pass for a wrong rate.
    pulls = [abs(factors.of(each, _ALL).value).sum() for each in (shares, factors.plain)]
    rescaled = is_narrow and np.ptp(pulls) > precision.widest_bound / 2 * pulls[1]
    return judgement.tied_if(True).undecidable_if(Why.BLURRED, rescaled or distances.is_blurred())


def _effects(factors: Factors, tied: Mask, slope: Callable[[int], Matrix]) -> np.ndarray:
    """Return what each tied option adds to the result, if it has the whole share."""
    points, options = np.nonzero(tied)
    g = factors.of(1.0 * (options[:, None] == np.arange(tied.shape[1])), points).value
    effects = [g[points == point, :, None] * slope(point) for point in np.unique(points)]
    return np.nan_to_num(np.concatenate(effects), posinf=0, neginf=0)


def _best_shares(effects: np.ndarray, miss: Matrix, bound: Matrix, choices: np.ndarray) -> Vector:
    """Return the shares, 1 in all for each choice, whose effects come nearest to `miss`.

    Each entry must be within its own bound, so those that are not weigh more in the next round.
    """
    telling = effects.any(axis=0) & np.isfinite(bound) & np.isfinite(miss)
    system = (np.vstack([effects[:, telling], miss[telling]]) / bound[telling]).T.clip(-1e12, 1e12)
    members, weights = np.unique(choices)[:, None] == choices, np.ones(len(system))
    for _ in range(ROUNDS):
        weighted = system * np.sqrt(weights)[:, None]
        sums = np.c_[members, np.ones(len(members))] * 100 * abs(weighted[:, :-1]).max(initial=1)
        few_rows = np.asarray(np.linalg.qr(np.vstack([sums, weighted]), mode="r"))
        shares = nnls(few_rows[:, :-1], few_rows[:, -1], maxiter=100 * len(choices))[0] + 1e-30
        shares /= members @ shares @ members
        squares = (system[:, :-1] @ shares - system[:, -1]) ** 2
        if squares.max(initial=0) < 0.8 or weights @ squares > weights.sum():  # found, or hopeless
            break
        weights *= np.maximum(4 * squares, 1)
    return shares
