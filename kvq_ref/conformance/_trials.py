"""Calling a candidate on one case, and judging what comes back."""

import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from kvq_ref.conformance._adapters import Adapter
from kvq_ref.conformance._cases.choices import Choices
from kvq_ref.conformance._cases.layouts import LAYOUTS, Memory, laid_out
from kvq_ref.conformance._judges.judgement import (
    FAILED,
    PASSED,
    Answer,
    Arguments,
    Case,
    Judgement,
    Parts,
)
from kvq_ref.conformance._settings import Settings

Candidate: TypeAlias = Callable[..., Any]

LAID_OUT = "It fails with {}, but not with plain copies of the same arrays."
ERRATIC = (
    "A second call with the same arguments gave another answer, so this case alone may pass. The "
    "answer depends on earlier calls, or on chance. Look for a cache that is keyed by an array's "
    "address or shape, and for a buffer that is not cleared."
)


@dataclass(frozen=True)
class Reply:
    """What came back from a candidate."""

    answer: Answer
    #: What is wrong with it, whatever the right answer is.
    fault: str = ""
    #: Whether the fault is accepted where the formulas are undefined, as NaN is for 0/0.
    excusable: bool = True
    #: The arrays, even if they are unusable.
    arrays: tuple[np.ndarray, ...] = ()


@dataclass(frozen=True)
class Trial:
    """A case, the reply to it and the verdict."""

    adapter: Adapter
    case: Case
    reply: Reply
    judgement: Judgement
    #: The name of its theme.
    theme: str = ""
    #: The choices from which it was built, if it was.
    choices: Choices = field(default_factory=lambda: Choices({}))
    #: All that is special about its input.
    kinds: frozenset[str] = frozenset()
    #: How its arrays lay in memory, if not plainly.
    layout: str = ""
    #: Its id in a vectors file, or its index in a run.
    where: str | int | None = None
    #: The start and the steps of a run that ends with it.
    run: Arguments | None = None
    #: The cause of a failure, if a further call has shown it.
    cause: str = ""

    @property
    def failed(self) -> bool:
        return self.judgement.verdict == FAILED

    @property
    def relative_error(self) -> float:
        """Return a failure's error as a share of the result, or of the step: at most 1."""
        actual, expected = self.reply.answer, self.judgement.expected
        if self.reply.fault or actual is None or not expected or self.adapter.chooses:
            return 1.0
        starts = self.judgement.start or [np.zeros(())] * len(expected)
        with np.errstate(all="ignore"):
            shares = [
                abs(got - new).max() / max(abs(new - old).max(), 1e-3 * abs(old).max())
                for got, new, old in zip(actual, expected, starts, strict=True)
                if (got != new).any()
            ]
        return float(np.fmin(shares, 1).max(initial=0))


def least_clear_error(trials: Iterable[Trial]) -> float:
    """Return the least `relative_error` of a counterexample that does not look like rounding."""
    return min(
        max((trial.relative_error for trial in trials if trial.failed), default=0) / 10, 1e-3
    )


def call(
    adapter: Adapter,
    candidate: Candidate,
    arguments: Arguments,
    layout: str = "",
    memory: Memory | None = None,
) -> Reply:
    """Call the candidate on copies, and see whether it changed them."""
    copies = laid_out(arguments.values(), layout, memory)
    try:
        with np.errstate(all="ignore"):
            result = candidate(*copies)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(frame.filename).name}, line {frame.lineno}"
        if frame.name == "call" and frame.filename == __file__:
            where = f"it is called as {adapter.name}({adapter.signature})"
        return Reply(None, f"It raised {type(error).__name__}: {error} ({where}).")
    reply = read_result(adapter, arguments, result)
    for (name, old), new in zip(arguments.items(), copies, strict=True):
        if not (old == new if name == "kernel" else np.array_equal(old, new)):
            return replace(
                reply, fault=f"It changed its input {name}. Work on a copy.", excusable=False
            )
    return reply


def read_result(adapter: Adapter, arguments: Arguments, result: Any) -> Reply:
    """Turn what a candidate returned into float64 arrays of the right shapes."""
    shapes = adapter.shapes(arguments)
    if result is None:
        return Reply(None, "It gave no result.")
    parts = [getattr(result, "coef", result)] if len(shapes) == 1 else result
    if not isinstance(parts, list | tuple) or len(parts) != len(shapes):
        return Reply(None, f"It must return {len(shapes)} things, of the shapes {shapes}.", False)
    labels = arguments["prototype_labels"] if adapter.name.endswith("predict") else None
    try:
        arrays = tuple(_real_array(x) if labels is None else _labels(x, labels) for x in parts)
    except Exception as error:  # each array library has errors of its own
        return Reply(
            None,
            f"Its result is no array of {'real numbers' if labels is None else 'labels'}: {error}",
            False,
        )
    for array, shape in zip(arrays, shapes, strict=True):
        if array.shape != shape:
            return Reply(None, f"It returned the shape {array.shape}, not {shape}.", False, arrays)
    if not all(np.isfinite(array).all() for array in arrays if array.dtype.kind == "f"):
        return Reply(None, "It returned NaN or infinity.", arrays=arrays)
    return Reply(arrays, arrays=arrays)


def _real_array(part: Any) -> np.ndarray:
    array = np.asarray(part)
    if array.dtype.kind in "cUSb":
        raise TypeError(f"its dtype is {array.dtype}.")
    return array.astype(np.float64)  # a copy, since the candidate may reuse its buffer


def _labels(part: Any, like: np.ndarray) -> np.ndarray:
    """Copy labels, which must be text if those that they are `like` are, and else numbers."""
    array = np.array(np.asarray(part).tolist())
    if like.dtype.kind in "US":
        return array.astype(like.dtype.kind)
    return array if array.dtype.kind in "iub" else _real_array(array)


def judge(adapter: Adapter, case: Case, reply: Reply) -> Trial:
    with np.errstate(all="ignore"):
        judgement = adapter.judge(case, reply.answer)
    if reply.fault and (judgement.verdict == FAILED or not reply.excusable):
        judgement = replace(judgement, verdict=FAILED, ratio=np.inf, problem=reply.fault)
    return Trial(adapter, case, reply, judgement)


def solution(adapter: Adapter, case: Case) -> Parts:
    """Return a legal answer."""
    return judge(adapter, case, Reply(None)).judgement.expected


def decidable(adapter: Adapter, case: Case) -> bool:
    """Say whether the right answer to a case would pass. A user's own rule has none to try."""
    right = solution(adapter, case)
    return not right or judge(adapter, case, Reply(right)).judgement.verdict == PASSED


def attempt(
    adapter: Adapter,
    candidate: Candidate,
    settings: Settings,
    arguments: Arguments,
    memory: Memory | None = None,
) -> Trial:
    """Try a candidate on one case and, if it does not fail, on each layout that is asked for."""
    case = settings.case(arguments, ask=lambda other: call(adapter, candidate, other).answer)
    trial = judge(adapter, case, call(adapter, candidate, arguments, memory=memory))
    for layout in LAYOUTS if settings.layouts and not trial.failed else ():
        reply = call(adapter, candidate, arguments, layout)
        same = reply.fault == trial.reply.fault and all(
            map(np.array_equal, reply.arrays, trial.reply.arrays)
        )
        if not same and (other := judge(adapter, case, reply)).failed:
            cause = LAID_OUT.format(layout)
            return replace(other, layout=layout, kinds=frozenset([layout]), cause=cause)
    return trial


def repeated(failure: Trial, candidate: Candidate) -> Trial:
    """Call the candidate on a failing case again, and name the cause if the answer changes."""
    adapter, first = failure.adapter, failure.reply
    # The arrays of each call stay alive, so that the next has other addresses.
    for memory in (None,) if failure.layout else (Memory(), Memory()):
        again = call(adapter, candidate, failure.case.arguments, failure.layout, memory)
        if again.fault == first.fault and all(map(np.array_equal, again.arrays, first.arrays)):
            continue
        other = judge(adapter, failure.case, again)
        if (
            not other.failed
            or not 0.5 < (other.relative_error + 1e-5) / (failure.relative_error + 1e-5) < 2
        ):
            return replace(failure, cause=ERRATIC)
    return failure
