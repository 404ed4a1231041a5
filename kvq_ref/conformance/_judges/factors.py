"""The rules' factors g = ∂E/∂d for one point: a row for each legal way to break the ties."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from kvq_ref._types import Indices, Mask, Vector
from kvq_ref.conformance._judges.bounded import Bounded
from kvq_ref.conformance._judges.conventions import divisor
from kvq_ref.conformance._judges.judgement import Case

#: Takes the case, one point's distances and its label, if it has one.
Rule: TypeAlias = Callable[[Case, Bounded, Any], Bounded]


def glvq(case: Case, d: Bounded, label: Any) -> Bounded:
    """Return the factors for each pair of possible winners. Where μ may be 0/0, any will do."""
    own = case["prototype_labels"] == label
    plus, minus = np.nonzero(np.outer(d.may_be_least(own), d.may_be_least(~own)))
    d_plus, d_minus = d[plus, None], d[minus, None]
    total = d_plus + d_minus
    # g may also be written (1 ∓ μ) / total, which loses the digits of a small numerator.
    noise = d.precision.unit * abs(total.value)
    units = np.arange(len(own))
    pull = d_minus.widened(noise) * (units == plus[:, None])
    push = d_plus.widened(noise) * (units == minus[:, None])
    # The division may come last, when the numerator is about total² times a coordinate.
    length = max(abs(case.arguments.get(name, np.ones(1))).max() for name in ("W", "X", "v"))
    overflows = total.value**2 * length > d.precision.huge
    return (2 * (pull - push) / (total * total)).widened(np.where(overflows, np.inf, 0))


def rslvq(case: Case, d: Bounded, label: Any) -> Bounded:
    """Return the factors, which no tie affects."""
    own = case["prototype_labels"] == label
    width = divisor(case.conventions.bandwidth_form, case.given("bandwidth"))
    exponents = -d / width
    g = _softmax(exponents, own) - _softmax(exponents, np.ones_like(own))
    return (g if case.conventions.rate_absorbs_bandwidth else g / width)[None]


def som(case: Case, d: Bounded, label: Any) -> Bounded:
    """Return the neighbourhood of each possible winner."""
    conventions, reach = case.conventions, case.given("reach")
    joined = np.isfinite(case["lattice_distances"])
    lattice = case.precision.given(np.where(joined, case["lattice_distances"], 0))
    if conventions.squared_lattice:
        lattice = lattice * lattice
    h = (-lattice / (2 * reach * reach)).exp() * joined
    if conventions.scale_rows:
        h = h / h.sum()[:, None]
    return h[(h @ d if conventions.winner == "heskes" else d).may_be_least()]


def neural_gas(case: Case, d: Bounded, label: Any) -> Bounded:
    """Return each prototype's possible factors in its column. Tied ones may share a mean rank."""
    first, last = possible_ranks(d)
    ranks = np.minimum(first + np.arange(2 * (last - first).max() + 1)[:, None] / 2, last)
    return (-case.precision.given(ranks) / case.given("reach")).exp()


def possible_ranks(values: Bounded) -> tuple[Indices, Indices]:
    """Return the least and the greatest rank that each value can take, counted from 0."""
    before = values.high[None, :] < values.low[:, None]
    return before.sum(axis=1), len(before) - 1 - before.sum(axis=0)


def _softmax(z: Bounded, among: Mask) -> Bounded:
    """An entry is least where its own exponent is least, and all the others are greatest."""
    shifted = np.where(among, z.value - z.value[among].max(), -np.inf)
    less, weights, more = np.exp([shifted - z.error, shifted, shifted + z.error])
    value = weights / weights.sum()
    low, high = less / (less + _others(more)), more / (more + _others(less))
    # The last term covers exp(z - logsumexp(z)).
    rounding = z.precision.tiny + z.precision.unit * (len(among) + 4 + abs(z.value)) * high
    return Bounded(value, np.maximum(high - value, value - low) + rounding, z.precision)


def _others(weights: Vector) -> Vector:
    """Sum all weights but one, for each one. Subtracting it from the total would cancel."""
    sums = np.zeros_like(weights)
    sums[1:] = weights[:-1].cumsum()
    sums[:-1] += weights[:0:-1].cumsum()[::-1]
    return sums
