"""Judging a recorded training run, one step at a time."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise, zip_longest
from typing import Any

from kvq_ref.conformance._adapters import ADAPTERS, STATE, Adapter, adapter_named
from kvq_ref.conformance._arguments import check_kernel_of, read_arguments
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._judges.judgement import Answer, Arguments
from kvq_ref.conformance._reporting.report import (
    Report,
    require_verdict,
    tally,
    with_counterexamples,
)
from kvq_ref.conformance._runs.drift import CacheDrift
from kvq_ref.conformance._settings import Settings, read_settings
from kvq_ref.conformance._trials import Trial, read_result

#: A hint must also explain this many steps before and after the first wrong one.
_NEIGHBOURS = 20


def replay(
    adapter: str,
    states: Iterable[Any],
    steps: Iterable[Mapping[str, Any]],
    *,
    dtype: Any = "float64",
    conventions: Conventions | None = None,
    **constants: Any,
) -> Report:
    """Judge each step of a recorded run from the state before it, and name the first wrong one.

    Training amplifies rounding, so two correct runs drift apart. Single steps do not.

    Parameters
    ----------
    adapter : str
        The kind of step, such as ``"glvq_step"``.
    states : iterable
        A copy of `W`, of `coef` or of ``(W, omega)``: at the start and after each step.
    steps : iterable of dict
        The arguments that change from step to step, by name.
    dtype, conventions
        As for :func:`check`.
    **constants
        The other arguments. A `rate` is the formulas' ε, which a fitted estimator has in `rates_`.

    Returns
    -------
    Report
        Its failure's `where` is the index of the first wrong step, which leads from
        ``states[where]`` to ``states[where + 1]``. Steps after a state that is not finite, or is
        outside the kernel's domain, are `missing`.

    Examples
    --------
    >>> from kvq_ref.kernels import Linear
    >>> states = [[[0.0]], [[2.0]], [[3.0]], [[3.6]]]
    >>> steps = [{"v": [4.0]}] * 3
    >>> report = replay("neural_gas_step", states, steps, kernel=Linear(), rate=0.25, reach=1.0)
    >>> report.failures[0].where
    2
    """
    known = adapter_named(adapter)
    settings = read_settings([known], dtype, conventions)
    if not known.trains:
        names = ", ".join(name for name, other in ADAPTERS.items() if other.trains)
        raise ValueError(f"{adapter} is no training step. A replay takes one of {names}.")
    missing: list[str] = []
    watch = FirstFailure(_trials(known, settings, states, steps, constants, missing))
    result = replace(tally(adapter, watch), missing=tuple(missing))
    if not watch.near:
        raise ValueError("There is nothing to replay. Record the start and at least one step.")
    result = with_counterexamples(result, watch.near, [watch.failure] if watch.failure else [])
    return require_verdict(Report({adapter: result}, settings.dtype, settings.conventions))


class FirstFailure:
    """Passes a run's trials on, and keeps only the first `failure` and the steps `near` it."""

    def __init__(self, trials: Iterable[Trial], stop: bool = False) -> None:
        self.trials, self.stop = trials, stop
        self.failure: Trial | None = None
        self.near: list[Trial] = []

    def __iter__(self) -> Iterator[Trial]:
        for trial in self.trials:
            if self.failure is None:
                self.near = [*self.near[-_NEIGHBOURS:], trial]
                self.failure = trial if trial.failed else None
            elif len(self.near) <= 2 * _NEIGHBOURS:
                self.near.append(trial)
            yield trial
            if self.stop and self.failure:
                return


def state_names(adapter: Adapter) -> list[str]:
    return [name for name in adapter.names if name in STATE]


def is_usable(arguments: Arguments, state: Answer) -> bool:
    """Say whether a run can go on from a state: it must be finite, and in the kernel's domain."""
    if state is None:
        return False
    return "kernel" not in arguments or bool(arguments["kernel"].domain.contains(state[0]).all())


def _trials(
    adapter: Adapter,
    settings: Settings,
    states: Iterable[Any],
    steps: Iterable[Mapping[str, Any]],
    constants: dict[str, Any],
    missing: list[str],
) -> Iterator[Trial]:
    """The steps after a state that is not finite, or outside the domain, are `missing`."""
    moving, broken, drift = state_names(adapter), False, CacheDrift()
    dtype = settings.precision.dtype
    for index, (pair, step) in enumerate(zip_longest(pairwise(states), steps)):
        if pair is None or step is None:
            raise ValueError(
                f"The {'states' if pair is None else 'steps'} end after {index} steps. There must "
                "be one state more than there are steps: the start comes first."
            )
        if broken:
            missing.append(f"step {index}")
            continue
        before, after = pair
        if before is after:
            raise ValueError(f"States {index} and {index + 1} are one object. Record copies.")
        try:
            state = dict(zip(moving, before if len(moving) > 1 else [before], strict=True))
            arguments = read_arguments(adapter, {**constants, **step, **state}, dtype)
            if not index:
                check_kernel_of(adapter, arguments)
        except (ValueError, TypeError) as error:
            raise ValueError(f"Step {index}: {error}") from None
        reply = read_result(adapter, arguments, after)
        broken = not is_usable(arguments, reply.answer)
        yield drift.judge(adapter, settings.case(arguments), replace(reply, excusable=False), index)
