"""Calling a candidate on one case, and judging what comes back."""

import copy
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import cycle
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from kvq_ref._util.arrays import Indices
from kvq_ref.conformance._adapters import Adapter
from kvq_ref.conformance._cases.scales import RANGES, Range
from kvq_ref.conformance._draws import MANY, SECOND_CALL, SMALL, WHY, Draw, Recipe, work
from kvq_ref.conformance._judges.bounded import PRECISIONS, Precision
from kvq_ref.conformance._judges.conventions import FORMS, Conventions
from kvq_ref.conformance._judges.own import by_reference
from kvq_ref.conformance._judges.shaking import SHAKES
from kvq_ref.conformance._judges.verdict import FAILED, Answer, Arguments, Case, Judgement, Parts

Candidate: TypeAlias = Callable[..., Any]

#: The seconds of processor time that a call may take before the cases stop growing.
SLOW = 0.2

OUT_OF_MEMORY = "it ran out of memory"
LAID_OUT = "It fails with {}, but not with plain copies of the same arrays."
ERRATIC = (
    "A further call with the same arguments gave another answer, so this case alone may pass. The "
    "answer depends on earlier calls, or on chance. Look for a cache that is keyed by an array's "
    "address or shape, and for a buffer that is not cleared."
)


@dataclass(frozen=True, eq=False)
class Data:
    """The user's points, in their own dtype, and their labels if they have any."""

    X: np.ndarray
    y: np.ndarray | None = None

    @cached_property
    def classes(self) -> np.ndarray:
        return np.unique(self.y if self.y is not None else [])

    @cached_property
    def extreme(self) -> Indices:
        """The rows that are least and greatest in their length, number of zeros, and entries."""
        lengths = np.einsum("ij,ij->i", self.X, self.X, dtype=float)
        measures = lengths, np.count_nonzero(self.X, axis=1), self.X.min(axis=1), self.X.max(axis=1)
        return np.unique([[measure.argmin(), measure.argmax()] for measure in measures])


@dataclass(frozen=True)
class Job:
    """An adapter, with those of the user's settings that apply to it."""

    adapter: Adapter
    dtype: str = "float64"
    conventions: Conventions = field(default_factory=Conventions)
    reference: Callable[..., Any] | None = None
    layouts: bool = False
    seed: int = 0
    #: How many cases it has, if the user says so.
    cases: int | None = None
    kernels: tuple[Any, ...] = ()
    shapes: tuple[Recipe, ...] = ()
    fixed: Arguments = field(default_factory=dict)
    #: The sizes that the user's arrays settle.
    sizes: Recipe = field(default_factory=dict)
    #: The points that its cases are made of, unless they are made up on a grid.
    source: Data | None = None
    #: The same job on the user's data, whose cases come on top of this one's.
    on_data: "Job | None" = None
    #: The arguments that a run needs besides the adapter's.
    more: tuple[str, ...] = ()
    #: What a report must say, since the cases are not quite what the user gave.
    notes: tuple[str, ...] = ()
    #: No case reaches all the sizes of one of these. The list grows while the job is done.
    too_large: list[Recipe] = field(default_factory=list)

    @property
    def parts(self) -> tuple["Job", ...]:
        return (self, self.on_data) if self.on_data else (self,)

    @property
    def precision(self) -> Precision:
        return PRECISIONS[self.dtype]

    @property
    def limits(self) -> Range:
        return RANGES[self.dtype]

    @property
    def sigma(self) -> float | None:
        """The formulas' σ for RSLVQ's `bandwidth`, if the user has fixed that."""
        power = FORMS[self.conventions.bandwidth_form][1] / 2
        return self.fixed["bandwidth"] ** power if "bandwidth" in self.fixed else None

    @property
    def unit(self) -> float:
        """The power of 2 by which made-up points are scaled, to suit a fixed `sigma`."""
        return 2.0 ** round(np.log2(self.sigma / 2)) if self.sigma else 1.0

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.adapter.names, *self.more)

    def case(self, arguments: Arguments) -> Case:
        reference = self.reference and as_reference(self.adapter, self.reference)
        return Case(arguments, self.precision, self.conventions, reference=reference)

    def stop_growing_if_slow(self, draw: Draw, trial: "Trial") -> None:
        """Keep later cases below the large sizes of one that took long.

        This also stops code whose memory grows with the square of a size, before that runs out.
        """
        drawn = {size: draw.recipe.get(size, 0) for size in MANY if size not in draw.sizes}
        large = {size: n for size, n in drawn.items() if n > SMALL}
        # A small case may be slow because the code is being compiled.
        heavy = work(draw.recipe) > (3e3 if self.reference else 3e4)
        if large and heavy and max(trial.reply.seconds, trial.seconds) > SLOW:
            self.too_large.append(large)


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
    #: The processor time that the call took.
    seconds: float = 0.0


@dataclass(frozen=True)
class Trial:
    """A case, the reply to it and the verdict."""

    adapter: Adapter
    case: Case
    reply: Reply
    judgement: Judgement
    #: The choices from which it was built, if it was.
    draw: Draw = field(default_factory=Draw)
    #: Of a second call: the arguments of the first.
    earlier: Arguments | None = None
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
    #: About how long one call of the user's reference took.
    seconds: float = 0.0

    @property
    def failed(self) -> bool:
        return self.judgement.failed

    @property
    def entries(self) -> int:
        return sum(map(np.size, self.case.arguments.values()))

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


def _within(array: np.ndarray, step: int) -> np.ndarray:
    """Return a copy that is a view into a wider array. What lies between its entries is junk."""
    width, junk = step * array.shape[-1], np.nan if array.dtype.kind == "f" else 1
    view = np.full((*array.shape[:-1], width + 3), junk, array.dtype)[..., 1 : width + 1 : step]
    view[...] = array
    return view


_FORTRAN, _STRIDED = partial(np.array, order="F"), partial(_within, step=2)
#: A call's arrays take turns with the functions of its layout.
LAYOUTS: dict[str, list[Callable[..., np.ndarray]]] = {
    "Fortran order": [_FORTRAN],
    "strided arrays": [_STRIDED],
    "padded rows": [partial(_within, step=1)],
    "mixed layouts": [np.copy, _FORTRAN, _STRIDED],
}


def laid_out(values: Iterable[Any], layout: str = "") -> list[Any]:
    """Copy a call's arguments. Without a `layout`, the arrays keep theirs."""
    ways = cycle(LAYOUTS.get(layout, [np.copy]))
    return [next(ways)(x) if isinstance(x, np.ndarray) else copy.copy(x) for x in values]


def _after(candidate: Candidate, earlier: Arguments, arguments: Arguments) -> list[Any]:
    """Make an `earlier` call, and write the new `arguments` into its arrays, as training does."""
    used, copies = laid_out(earlier.values()), laid_out(arguments.values())
    with suppress(Exception):  # that call is judged on its own
        candidate(*used)
    for place, (old, new) in enumerate(zip(used, copies, strict=True)):
        alike = isinstance(old, np.ndarray) and (old.shape, old.dtype) == (new.shape, new.dtype)
        if alike and old.flags.writeable:
            old[...], copies[place] = new, old
    return copies


@np.errstate(all="ignore")
def call(
    adapter: Adapter,
    candidate: Candidate,
    arguments: Arguments,
    layout: str = "",
    earlier: Arguments | None = None,
) -> Reply:
    """Call the candidate on copies, and see whether it changed them."""
    copies = (
        _after(candidate, earlier, arguments) if earlier else laid_out(arguments.values(), layout)
    )
    began = time.process_time()
    try:
        result = candidate(*copies)
    except MemoryError:
        return Reply(None, OUT_OF_MEMORY, seconds=np.inf)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(frame.filename).name}, line {frame.lineno}"
        if frame.name == "call" and frame.filename == __file__:
            where = f"it is called as {adapter.name}({adapter.signature})"
        return Reply(None, f"It raised {type(error).__name__}: {error} ({where}).")
    reply = replace(read_result(adapter, arguments, result), seconds=time.process_time() - began)
    for (name, old), new in zip(arguments.items(), copies, strict=True):
        if not (old == new if name == "kernel" else np.array_equal(old, new)):
            fault = f"It changed its input {name}. Work on a copy."
            return replace(reply, fault=fault, excusable=False)
    return reply


def as_reference(adapter: Adapter, function: Candidate) -> Callable[[Arguments], Parts | str]:
    """Turn the user's reference into the `reference` of a case. It may change its inputs."""

    def reference(arguments: Arguments) -> Parts | str:
        reply = call(adapter, lambda *values: function(*laid_out(values)), arguments)
        if not reply.excusable:
            raise ValueError(
                f"The reference is no {adapter.name}({adapter.signature}). {reply.fault}"
            )
        return reply.answer or f"the reference has no answer. {reply.fault}".rstrip(".")

    return reference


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
        wanted = "real numbers" if labels is None else "labels"
        return Reply(None, f"Its result is no array of {wanted}: {error}", False)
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
    began = time.process_time()
    with np.errstate(all="ignore"):
        if case.reference is None:
            judgement = adapter.judge(case, reply.answer)
        else:
            start = tuple(map(case.floats, adapter.state)) or None
            judgement = by_reference(
                case, reply.answer, adapter.judge, start, adapter.chooses, adapter.solves
            )
    if reply.fault == OUT_OF_MEMORY:
        judgement = Judgement.undecidable(judgement.expected, OUT_OF_MEMORY)
    elif reply.fault and (judgement.failed or not reply.excusable):
        judgement = replace(judgement, verdict=FAILED, ratio=np.inf, problem=reply.fault)
    seconds = (time.process_time() - began) / (1 + SHAKES) if case.reference else 0.0
    return Trial(adapter, case, reply, judgement, seconds=seconds)


def decidable(adapter: Adapter, case: Case) -> bool:
    """Say whether the right answer to a case would pass. A user's own rule has none to try."""
    right = judge(adapter, case, Reply(None)).judgement.expected
    return not right or judge(adapter, case, Reply(right)).judgement.passed


def attempt(
    job: Job, candidate: Candidate, arguments: Arguments, earlier: Arguments | None = None
) -> Trial:
    """Try a candidate on one case and, if it does not fail, on each layout that is asked for."""
    adapter = job.adapter
    case = replace(job.case(arguments), ask=lambda other: call(adapter, candidate, other).answer)
    trial = judge(adapter, case, call(adapter, candidate, arguments, earlier=earlier))
    if earlier:
        return replace(trial, earlier=earlier, kinds=frozenset([SECOND_CALL]))
    for layout in LAYOUTS if job.layouts and not trial.failed else ():
        reply = call(adapter, candidate, arguments, layout)
        same = all(map(np.array_equal, reply.arrays, trial.reply.arrays))
        if (reply.fault or not same) and (other := judge(adapter, case, reply)).failed:
            cause = LAID_OUT.format(layout)
            return replace(other, layout=layout, kinds=frozenset([layout]), cause=cause)
    return trial


def repeated(failure: Trial, candidate: Candidate) -> Trial:
    """Call the candidate on a failing case again, and name the cause if the answer changes."""
    adapter, case = failure.adapter, failure.case
    _held = laid_out(case.arguments.values())  # so that the call's arrays get new addresses
    again = judge(adapter, case, call(adapter, candidate, case.arguments, failure.layout))
    if again.failed and np.isclose(again.judgement.ratio, failure.judgement.ratio, rtol=0.01):
        return failure
    return replace(failure, cause=WHY[SECOND_CALL] if failure.earlier else ERRATIC)
