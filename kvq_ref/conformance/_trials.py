"""Making an adapter's cases, calling a candidate on one, and judging what comes back."""

import copy
import traceback
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import lcm
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from kvq_ref._validation import check_choice
from kvq_ref.conformance._adapters import Adapter
from kvq_ref.conformance._cases.builders import Order
from kvq_ref.conformance._cases.choices import Choices
from kvq_ref.conformance._cases.inputs import kind_of, round_number
from kvq_ref.conformance._cases.themes import Theme
from kvq_ref.conformance._judges.bounded import PRECISIONS
from kvq_ref.conformance._judges.conventions import FORMS, Conventions
from kvq_ref.conformance._judges.judgement import FAILED, Answer, Arguments, Case, Judgement
from kvq_ref.conformance._judges.metrics import KERNELS, METRICS

Candidate: TypeAlias = Callable[..., Any]


@dataclass(frozen=True)
class Terms:
    """The precision, conventions and kernels under which a candidate is judged."""

    dtype: str = "float64"
    conventions: Conventions = field(default_factory=Conventions)
    kernels: tuple[Any, ...] = tuple(METRICS)


def read_terms(dtype: Any, conventions: Any, kernels: Any = None) -> Terms:
    """Check a user's settings."""
    try:
        name = np.dtype(dtype).name
    except TypeError:
        name = str(dtype).rpartition(".")[2]  # torch.float32
    check_choice("dtype", name, tuple(PRECISIONS))
    if conventions is not None and not isinstance(conventions, Conventions):
        raise ValueError(f"conventions must be a Conventions(...), not {conventions!r}.")
    if kernels is None:
        kernels = tuple(METRICS)
    kinds = tuple(
        map(_read_kernel, kernels if isinstance(kernels, list | tuple | set) else [kernels])
    )
    if not kinds:
        raise ValueError(
            "kernels is empty. Name those that the candidate supports, or leave it out."
        )
    if isinstance(kernels, set):
        kinds = tuple(sorted(kinds, key=repr))
    return Terms(name, conventions or Conventions(), kinds)


def _read_kernel(kernel: Any) -> Any:
    kernel = KERNELS.get(kernel, kernel) if isinstance(kernel, str) else kernel
    if kind_of(kernel) not in METRICS:
        raise ValueError(
            f"The oracle knows the kernels {', '.join(KERNELS)}, but not {kernel!r}. To test a "
            "kernel of your own, use check_metric and check_isometry."
        )
    if not isinstance(kernel, type):
        kernel.for_data(np.full((1, 1), 0.5))  # checks its parameters
    return kernel


def kernels_for(adapter: Adapter, terms: Terms) -> Sequence[Any]:
    """Return those of the user's kernels that an adapter can take."""
    kinds = [kernel for kernel in terms.kernels if kind_of(kernel) in adapter.kernels]
    if not kinds:
        names = ", ".join(kind.__name__ for kind in adapter.kernels)
        raise ValueError(f"{adapter.name} needs one of the kernels {names}. Add one to kernels.")
    return kinds


def schedule(
    adapter: Adapter, terms: Terms, seed: int, count: int
) -> Iterator[tuple[Theme, Choices]]:
    """Deal out the themes, their presets and the kernels in turn, and leave the rest to chance."""
    kinds = len(kernels_for(adapter, terms))
    generator = np.random.default_rng([seed, zlib.crc32(adapter.name.encode())])
    for index in range(count):
        lap, place = divmod(index, len(adapter.themes))
        theme = adapter.themes[place]
        # After each round of all pairs, the presets slip by one, or some would never meet.
        turn = lap + lap // lcm(kinds, len(theme.presets))
        preset = theme.presets[turn % len(theme.presets)] | {"kernel": (lap + place) % kinds}
        yield theme, Choices(preset, generator)


def build(adapter: Adapter, terms: Terms, choices: Choices) -> Arguments:
    """Return the arguments that some choices stand for."""
    with np.errstate(all="ignore"):
        pool = adapter.build(
            choices, Order(adapter.names, terms.dtype, kernels_for(adapter, terms))
        )
    return _translated({name: pool[name] for name in adapter.names}, terms.conventions)


def _translated(arguments: Arguments, conventions: Conventions) -> Arguments:
    """Restate a case in the candidate's conventions, so that its step keeps a telling size."""
    if "bandwidth" in arguments:
        width = arguments["bandwidth"] ** 2
        if FORMS[conventions.bandwidth_form][1] == 1:
            arguments["bandwidth"] = round_number(width)
        if conventions.rate_absorbs_bandwidth:
            arguments["rate"] = round_number(arguments["rate"] / width)
            if "l1" in arguments:
                arguments["l1"] = round_number(arguments["l1"] * width)
    for rate in {"rate", "metric_rate"} & set(arguments):
        arguments[rate] /= conventions.rate_scale
    return arguments


@dataclass(frozen=True)
class Reply:
    """What came back from a candidate."""

    answer: Answer
    #: What is wrong with it, whatever the right answer is.
    fault: str = ""
    #: Whether a case that the formulas leave undefined excuses the fault.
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

    @property
    def failed(self) -> bool:
        return self.judgement.verdict == FAILED

    @property
    def clarity(self) -> float:
        """Return a failure's error as a share of the result, or of the step: at most 1."""
        actual, expected = self.reply.answer, self.judgement.expected
        if self.reply.fault or actual is None or not expected:
            return 1.0
        starts = self.judgement.start or [np.zeros(())] * len(expected)
        with np.errstate(all="ignore"):
            shares = [
                abs(got - new).max() / max(abs(new - old).max(), 1e-3 * abs(old).max())
                for got, new, old in zip(actual, expected, starts, strict=True)
                if (got != new).any()
            ]
        return float(np.fmin(shares, 1).max(initial=0))


def clear_enough(trials: Iterable[Trial]) -> float:
    """Return the `clarity` that a counterexample needs, or it would read like a false alarm."""
    return min(max((trial.clarity for trial in trials if trial.failed), default=0) / 10, 1e-3)


def call(adapter: Adapter, candidate: Candidate, arguments: Arguments) -> Reply:
    """Call the candidate on copies, and see whether it changed them."""
    copies = [copy.copy(value) for value in arguments.values()]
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
        if not (vars(old) == vars(new) if name == "kernel" else np.array_equal(old, new)):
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
    try:
        arrays = tuple(map(_real_array, parts))
    except Exception as error:  # each array library has errors of its own
        return Reply(None, f"Its result is no array of real numbers: {error}", False)
    for array, shape in zip(arrays, shapes, strict=True):
        if array.shape != shape:
            return Reply(None, f"It returned the shape {array.shape}, not {shape}.", False, arrays)
    if not all(np.isfinite(array).all() for array in arrays):
        return Reply(None, "It returned NaN or infinity.", arrays=arrays)
    return Reply(arrays, arrays=arrays)


def _real_array(part: Any) -> np.ndarray:
    array = np.asarray(part)
    if array.dtype.kind in "cUSb":
        raise TypeError(f"its dtype is {array.dtype}.")
    return array.astype(np.float64)  # a copy, since the candidate may reuse its buffer


def judge(adapter: Adapter, case: Case, reply: Reply, theme: str = "") -> Trial:
    with np.errstate(all="ignore"):
        judgement = adapter.judge(case, reply.answer)
    if reply.fault and (judgement.verdict == FAILED or not reply.excusable):
        judgement = replace(judgement, verdict=FAILED, ratio=np.inf, problem=reply.fault)
    return Trial(adapter, case, reply, judgement, theme)


def attempt(
    adapter: Adapter, candidate: Candidate, terms: Terms, arguments: Arguments, theme: str = ""
) -> Trial:
    """Try a candidate on one case."""

    def ask(other: Arguments) -> Answer:
        return call(adapter, candidate, other).answer

    case = Case(arguments, PRECISIONS[terms.dtype], terms.conventions, ask)
    return judge(adapter, case, call(adapter, candidate, arguments), theme)


def trials(
    adapter: Adapter, candidate: Candidate, terms: Terms, seed: int, count: int
) -> Iterator[tuple[Trial, Choices]]:
    """Try a candidate on each case of a run."""
    for theme, choices in schedule(adapter, terms, seed, count):
        yield (
            attempt(adapter, candidate, terms, build(adapter, terms, choices), theme.name),
            choices,
        )
