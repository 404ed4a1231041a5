"""One case, and the verdict on one answer to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self, TypeAlias

import numpy as np

from kvq_ref._util.arrays import Array
from kvq_ref.conformance._judges.bounded import NEGLIGIBLE, Bounded, Precision, given
from kvq_ref.conformance._judges.conventions import Conventions

PASSED, FAILED, UNDECIDABLE, NOT_PROVIDED = "passed", "failed", "undecidable", "not provided"


Arguments: TypeAlias = dict[str, Any]
#: The arrays that a candidate returned. Most adapters have one.
Parts: TypeAlias = tuple[np.ndarray, ...]
#: None stands for a candidate that gave no usable answer.
Answer: TypeAlias = Parts | None
Judge: TypeAlias = Callable[["Case", Answer], "Judgement"]

#: The arguments that are points of the data space, and those that are labels.
POINTS, LABELS = ("X", "W", "v", "w"), ("prototype_labels", "labels", "own")


class Why(StrEnum):
    """The usual reasons for which a case is undecidable."""

    UNDEFINED = "the formula divides by what may be 0, overflows, or leaves the kernel's domain"
    TOO_WIDE = "rounding could hide a wrong result, since the right one is small beside its bound"
    BLURRED = "rounding blurs the distances so much that nearly any winner is legal"
    TOO_MANY_TIES = "rounding leaves more ties than can be followed"


@dataclass(frozen=True)
class Case:
    """The arguments of one call, with the precision and the conventions by which it is judged."""

    arguments: Arguments
    precision: Precision
    conventions: Conventions
    #: Calls the candidate with other arguments.
    ask: Callable[[Arguments], Answer] = lambda arguments: None
    #: In a run: how far a cache that each step updates may have strayed, relative to its size.
    drift: float = 0.0
    #: The user's own formula, if any. It returns the right answer, or a text on why it has none.
    reference: Callable[[Arguments], Parts | str] | None = None

    def __getitem__(self, name: str) -> Any:
        return self.arguments[name]

    def __contains__(self, name: str) -> bool:
        return name in self.arguments

    def input(self, values: Any) -> Bounded:
        """Return numbers with the error that reading them in the case's precision may cause."""
        return given(values, self.precision)

    def given(self, name: str) -> Bounded:
        """Return an argument as such an `input`."""
        return given(self.arguments[name], self.precision)

    def floats(self, name: str) -> Array:
        return np.asarray(self.arguments[name], dtype=np.float64)


@dataclass(frozen=True)
class Judgement:
    """The verdict on one answer."""

    verdict: str
    #: The error divided by its bound: above 1 fails.
    ratio: float
    #: A legal answer: of several, the nearest to the candidate's.
    expected: Parts
    #: What is wrong or, if the case is undecidable, why.
    problem: str = ""
    #: The state before a step.
    start: Parts | None = None
    #: The entry that `problem` names: which array of the answer, and the index into that.
    entry: tuple[int, ...] = ()
    #: Of a step on one point: the share of the way to it that each prototype may go.
    pulls: Array | float = 0.0
    #: If `expected` is the only legal answer: how far each entry may be from it.
    tolerance: Parts | None = None

    @classmethod
    def right(cls, expected: Parts, ratio: float = 0.0, **more: Any) -> Self:
        return cls(PASSED, ratio, expected, **more)

    @classmethod
    def wrong(cls, expected: Parts, problem: str = "", ratio: float = np.inf, **more: Any) -> Self:
        return cls(FAILED, ratio, expected, problem, **more)

    @classmethod
    def undecidable(cls, expected: Parts, reason: str, **more: Any) -> Self:
        return cls(UNDECIDABLE, 0.0, expected, reason, **more)

    @property
    def passed(self) -> bool:
        return self.verdict == PASSED

    @property
    def failed(self) -> bool:
        return self.verdict == FAILED

    def undecidable_if(self, reason: str, condition: Any) -> "Judgement":
        """Turn a pass into an undecidable case, for a `reason`, if the `condition` holds."""
        taken_back = condition and self.verdict == PASSED
        return replace(self, verdict=UNDECIDABLE, problem=reason) if taken_back else self

    def tied_if(self, condition: Any) -> "Judgement":
        """Note that other answers are legal too, if the `condition` holds."""
        return replace(self, tolerance=None) if condition else self


def compare(
    results: Sequence[Bounded], answer: Answer, start: Parts | None = None, size: float = 0.0
) -> Judgement:
    """Judge each array of an answer by its bound.

    An answer within its bound passes only if that bound is narrow beside the right result or, for
    a step, beside the move from its `start`. Where the right result is 0, the bound is compared
    with `size`, the magnitude of the terms that cancel to give that 0.
    """
    expected, bounds = (
        tuple(result.value for result in results),
        [result.bound for result in results],
    )
    defined = all(np.isfinite(bound).all() for bound in bounds)
    if answer is None:
        fits = all(abs(part).max() <= results[0].precision.largest for part in expected)
        verdict, reason = (FAILED, "") if defined and fits else (UNDECIDABLE, Why.UNDEFINED)
        return Judgement(verdict, np.inf, expected, reason, start, tolerance=tuple(bounds))
    errors = [abs(got - wanted) for got, wanted in zip(answer, expected, strict=True)]
    ratios = [np.where(b < np.inf, e / b, 0.0) for e, b in zip(errors, bounds, strict=True)]
    part = max(range(len(ratios)), key=lambda part: ratios[part].max())
    ratio = float(ratios[part].max())
    if ratio > 1:
        largest = np.where(ratios[part] > 1, errors[part], 0).argmax()
        index = tuple(map(int, np.unravel_index(largest, errors[part].shape)))
        name = f"Entry {list(index)}" if index else "The number"
        name += f" in result {part + 1} of {len(answer)}" * (len(answer) > 1)
        problem = _mismatch(name, answer[part][index], expected[part][index], bounds[part][index])
        return Judgement.wrong(expected, problem, ratio, start=start, entry=(part, *index))
    before = start or [np.zeros(())] * len(expected)
    narrow = all(
        _is_narrow(bound, new - old, max(size, abs(old).max()), results[0].precision)
        for bound, new, old in zip(bounds, expected, before, strict=True)
    )
    passed = Judgement.right(expected, ratio, start=start, tolerance=tuple(bounds))
    return passed.undecidable_if(Why.TOO_WIDE if defined else Why.UNDEFINED, not narrow)


def _is_narrow(bound: Array, signal: Array, size: float, precision: Precision) -> bool:
    """Say whether a bound would reject a trivial answer, such as 0 or half the right one.

    `signal` is the right result, or the right move. The rows whose bound is narrow beside it must
    make up two thirds of it. If it is 0, the bound must be small beside the inputs' `size`.
    """
    bounds, signals = (np.atleast_2d(abs(x)).max(axis=-1) for x in (bound, signal))
    if signals.max() <= NEGLIGIBLE * size:
        return bool(bounds.max() <= max(1e-3, 16 * precision.operand) * size + 1e3 * precision.tiny)
    signals = np.where(np.isfinite(signals), signals, 0)
    return bool(signals[bounds <= precision.widest_bound * signals].sum() > 2 / 3 * signals.sum())


def _mismatch(name: str, actual: float, expected: float, bound: float) -> str:
    digits = 17 if np.isclose(actual, expected, rtol=1e-8, atol=0) else 10
    return (
        f"{name} is {actual:.{digits}g} and should be {expected:.{digits}g}. It is off by "
        f"{abs(actual - expected):.2g}, where rounding explains {bound:.2g}."
    )
