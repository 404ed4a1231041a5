"""One case, and the verdict on one answer to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from kvq_ref._types import Array
from kvq_ref.conformance._judges.bounded import Bounded, Precision
from kvq_ref.conformance._judges.conventions import Conventions

PASSED, FAILED, UNDECIDABLE, NOT_PROVIDED = "passed", "failed", "undecidable", "not provided"

#: An answer within its bound is undecidable if the bound exceeds both this share of the result
#: (of a step: of the move) and ...
SHARE_OF_SIGNAL = 0.1
#: ... this share of the numbers that it is made from, which lets "nothing moves" be decided.
SHARE_OF_SIZE = 1e-3

Arguments: TypeAlias = dict[str, Any]
#: The arrays that a candidate returned. Most adapters have one.
Parts: TypeAlias = tuple[np.ndarray, ...]
#: None stands for a candidate that gave no usable answer.
Answer: TypeAlias = Parts | None


@dataclass(frozen=True)
class Case:
    """The arguments of one call, and the terms on which it is judged."""

    arguments: Arguments
    precision: Precision
    conventions: Conventions
    #: Calls the candidate with other arguments.
    ask: Callable[[Arguments], Answer] = lambda arguments: None

    def __getitem__(self, name: str) -> Any:
        return self.arguments[name]

    def given(self, name: str) -> Bounded:
        return self.precision.given(self.arguments[name])

    def floats(self, name: str) -> Array:
        return np.asarray(self.arguments[name], dtype=np.float64)


@dataclass(frozen=True)
class Judgement:
    """The verdict on one answer."""

    verdict: str
    #: The error in units of its bound: above 1 fails.
    ratio: float
    #: A legal answer: of several, the nearest to the candidate's.
    expected: Parts
    #: What is wrong, in a sentence.
    problem: str = ""
    #: The state before a step.
    start: Parts | None = None


def compare(
    options: Sequence[Bounded],
    answer: Answer,
    start: Parts | None = None,
    size: float = 0.0,
) -> Judgement:
    """Judge an answer by the nearest of the legal results.

    `options` has an entry for each part of the answer, whose first axis lists the legal results.
    `size` is that of the terms behind a result which is no step.
    """
    bounds = [_bound(part) for part in options]
    best = _nearest_option(options, bounds, answer)
    expected = tuple(part.value[best] for part in options)
    bounds = [bound[best] for bound in bounds]
    defined = all(np.isfinite(bound).all() for bound in bounds)
    if answer is None:
        return Judgement(FAILED if defined else UNDECIDABLE, np.inf, expected, start=start)
    ratios = [_ratios(*triple) for triple in zip(answer, expected, bounds, strict=True)]
    part = max(range(len(ratios)), key=lambda part: ratios[part].max())
    ratio = float(ratios[part].max())
    if ratio > 1:
        problem = _worst_entry(answer[part], expected[part], bounds[part], ratios[part])
        return Judgement(FAILED, ratio, expected, problem, start)
    before = start or [np.zeros(())] * len(expected)
    sharp = defined and all(
        bound.max()
        <= max(SHARE_OF_SIGNAL * abs(new - old).max(), SHARE_OF_SIZE * max(size, abs(old).max()))
        or not new.any()
        for bound, new, old in zip(bounds, expected, before, strict=True)
    )
    return Judgement(PASSED if sharp else UNDECIDABLE, ratio, expected, start=start)


def nearest_rows(options: Bounded, answer: Answer) -> Bounded:
    """Reduce legal results to one, where each row may come from any of them."""
    rows = np.arange(options.value.shape[1])
    if answer is None:
        return options[:1]
    best = _ratios(answer[0], options.value, _bound(options)).max(axis=-1).argmin(axis=0)
    return options[best, rows][None]


def _nearest_option(options: Sequence[Bounded], bounds: list[Array], answer: Answer) -> int:
    count = len(options[0].value)
    if count == 1:
        return 0
    if answer is None:  # an undefined option, if there is one, excuses it
        return int(np.max([bound.reshape(count, -1).max(1) for bound in bounds], axis=0).argmax())
    ratios = [
        _ratios(got, part.value, bound).reshape(count, -1).max(axis=1)
        for got, part, bound in zip(answer, options, bounds, strict=True)
    ]
    return int(np.max(ratios, axis=0).argmin())


def _bound(result: Bounded) -> Array:
    """Return the bounds of some legal results, infinite where the formula is undefined."""
    defined = np.isfinite(result.error) & np.isfinite(result.value)
    # In another order of its factors, a product may underflow on the way. So no entry is held to
    # more than the precision of the result's widest bound, which is about eps² of its size.
    entries = tuple(range(1, defined.ndim))
    widest = np.where(defined, result.error, 0).max(axis=entries, keepdims=True)
    floor = result.precision.unit * widest + result.precision.tiny
    return np.where(defined, result.error + floor, np.inf)


def _ratios(actual: Array, expected: Array, bound: Array) -> Array:
    return np.where(bound < np.inf, abs(actual - expected) / bound, 0.0)


def _worst_entry(actual: Array, expected: Array, bound: Array, ratios: Array) -> str:
    index = np.unravel_index(ratios.argmax(), ratios.shape)
    digits = 17 if np.isclose(actual[index], expected[index], rtol=1e-8, atol=0) else 10
    return (
        f"Entry {[int(i) for i in index]} is {actual[index]:.{digits}g} and should be "
        f"{expected[index]:.{digits}g}. It is off by {abs(actual - expected)[index]:.2g}, "
        f"where rounding explains {bound[index]:.2g}."
    )
