"""Driving code that keeps a state through generated runs, and making a failing run short."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, cycle
from typing import Any

import numpy as np

from kvq_ref._util.validation import check_count
from kvq_ref.conformance._adapters import Adapter
from kvq_ref.conformance._cases.choices import Choices
from kvq_ref.conformance._cases.layouts import LAYOUTS, laid_out
from kvq_ref.conformance._judges.judgement import PASSED, Arguments
from kvq_ref.conformance._reporting.progress import with_progress
from kvq_ref.conformance._reporting.report import Result, tally, with_counterexamples
from kvq_ref.conformance._runs.drift import CacheDrift
from kvq_ref.conformance._runs.replay import FirstFailure, is_usable, state_names
from kvq_ref.conformance._runs.steps import as_run, generated_run
from kvq_ref.conformance._schedule import schedule, work_of
from kvq_ref.conformance._settings import Settings
from kvq_ref.conformance._trials import LAID_OUT, Candidate, Trial, call

#: A check has a short run, of this many steps, for every sixth of its cases.
SHORT_RUN = 12
#: The long run. If its prototypes diverge, it is begun again with another kernel and rate.
LONG_RUN = {"points": 24, "prototypes": 6, "features": 5, "fine": 1}
#: For each such attempt, an index into `Range.step_shares`: from long steps to short ones.
LONG_TO_SHORT = 1, 0, 0, 2, 2
#: Its steps, unless the user says otherwise: as many as this much work allows, within limits.
LONG_WORK, FEWEST_STEPS, MOST_STEPS = 1e9, 1100, 5000
#: Runs that fill a small cache, queue or row, and their steps. The user's shapes replace them.
WIDE_RUNS = (
    ({"points": 300, "prototypes": 9, "features": 9, "fine": 1}, 600),
    ({"points": 1030, "prototypes": 200, "features": 70, "fine": 1}, 20),
)
#: A run ends once its prototypes are so many times larger than all that it began with.
RUNAWAY = 30
#: How many steps a candidate takes, at most, while a failing run is made short.
SHRINK_STEPS = 40_000

#: In place of a layout: another trainer is alive, and takes a step after each of the first one's.
TWIN = "a second trainer"

_SHARED = (
    "The same run passes alone, but not while a second trainer is alive and takes steps too. So "
    "the two share something, such as a buffer that belongs to their class or module."
)
_STALE = (
    "A fresh start from the same prototypes takes this step right. So what it keeps is stale, or "
    "has overflowed or lost its digits."
)


@dataclass(frozen=True)
class Stateful:
    """What :func:`stateful` returns."""

    start: Callable[..., Any]
    steps: int | None


def stateful(start: Callable[..., Any], steps: int | None = None) -> Stateful:
    """Mark code that keeps a state, such as a cache, so that :func:`check` drives whole runs.

    Each step is judged from the prototypes that the step before it returned. The check stops at
    the first wrong step, and drops as many of the earlier ones as it can. It drives these runs:

    - about 80 of 12 steps, on all kinds of input, some of them beside a second live trainer;
    - one of 5,000 steps, with 24 points and 6 prototypes, to show a late refresh;
    - one of 600 steps with 300 points, and one of 20 with 1,030 points and 200 prototypes, to fill
      a cache or a queue. These two are left out for batches and passes, and if you give `shapes`.

    The rate, the reach and RSLVQ's bandwidth in turn jump, stay the same and shrink a little.

    Parameters
    ----------
    start : callable
        A class, or a function. It takes `kernel`, `gram`, `W`, `coef`, `omega`, `prototype_labels`
        and `lattice_distances`, as far as the adapter has them, and may change them in place. It
        gives an object whose method ``step`` takes the other arguments and returns the new
        prototypes, or gives that step itself as a function. Both keep the adapter's order.
    steps : int, optional
        The length of the longest run: by default 5,000, or down to 1,100 if the `shapes` are large.

    Examples
    --------
    >>> import numpy as np
    >>> from kvq_ref.conformance import check
    >>> class Gas:
    ...     def __init__(self, kernel, W):
    ...         self.W = W
    ...
    ...     def step(self, v, rate, reach):
    ...         ranks = ((v - self.W) ** 2).sum(axis=1).argsort().argsort()
    ...         self.W += 2 * rate * np.exp(-ranks / reach)[:, None] * (v - self.W)
    ...         return self.W
    >>> check(neural_gas_step=stateful(Gas, steps=50), kernels=["Linear"], cases=30).passed
    True
    """
    if not callable(start):
        raise ValueError(f"start must be a class or a function that begins a run, not {start!r}.")
    return Stateful(start, None if steps is None else check_count("steps", steps))


def check_runs(
    adapter: Adapter, candidate: Stateful, settings: Settings, seed: int, cases: int
) -> Result:
    """Drive generated runs, and stop at the first failure."""
    steps = run_trials(adapter, candidate, settings, seed, cases)
    return _result(adapter, candidate, settings, with_progress(steps, "steps"))


def run_trials(
    adapter: Adapter, candidate: Stateful, settings: Settings, seed: int, cases: int
) -> Iterator[Trial]:
    """Take the steps of short runs on all kinds of input, then of a long run and of wide ones."""
    generator, shapes = np.random.default_rng(seed), settings.shapes
    short = schedule(adapter, settings, seed, max(cases // 6, len(shapes), 1))
    for (_, choices), layout in zip(short, cycle(_layouts(settings))):
        run = generated_run(adapter, settings, choices, SHORT_RUN, generator)
        yield from _driven(adapter, candidate, settings, run, layout)

    shape = shapes[0] if shapes else settings.sizes
    longest = candidate.steps or int(
        np.clip(LONG_WORK / work_of(adapter, shape), FEWEST_STEPS, MOST_STEPS)
    )
    wide = WIDE_RUNS if {"v", "index"} & set(adapter.names) and not shapes else ()
    for preset, steps in (LONG_RUN, longest), *wide:
        for kernel, share in enumerate(LONG_TO_SHORT):
            usual = {"kernel": kernel, "step_share": share, "long": 0, "stopped": 0}
            choices = Choices(preset | usual, generator, shape)
            run = generated_run(adapter, settings, choices, min(steps, longest), generator)
            for trial in _driven(adapter, candidate, settings, run):
                yield trial
            if trial.where == len(run["steps"]) - 1:
                break


def check_run(adapter: Adapter, candidate: Stateful, settings: Settings, run: Arguments) -> Result:
    """Drive one run of the user's."""
    each = (_driven(adapter, candidate, settings, run, layout) for layout in _layouts(settings))
    return _result(adapter, candidate, settings, chain.from_iterable(each))


def _layouts(settings: Settings) -> list[str]:
    """List the ways in which a run is driven: plainly, beside a second trainer, in each layout."""
    return ["", TWIN, *(LAYOUTS if settings.layouts else ())]


def _driven(
    adapter: Adapter,
    candidate: Stateful,
    settings: Settings,
    run: Arguments,
    layout: str = "",
    first: int = 0,
) -> Iterator[Trial]:
    """Take a run's steps, and judge those from `first` on. It ends if the prototypes run away."""
    state = {name: value for name, value in run.items() if name != "steps"}
    moving, take_step = state_names(adapter), _trainer(candidate, state, layout)
    twin = _trainer(candidate, _reversed(state, settings.fixed), "")
    began, drift = state | run["steps"][0], CacheDrift()
    largest = RUNAWAY * max(
        abs(began[name] * 1.0).max() for name in {"W", "coef", "v", "X"} & set(began)
    )

    for age, step in enumerate(run["steps"]):
        reply = call(adapter, take_step, state | step, layout)
        if layout == TWIN:
            call(adapter, twin, state | run["steps"][age // 2])
        if age >= first:
            trial = drift.judge(adapter, settings.case(state | step), reply, age)
            yield replace(trial, run=run, layout=layout)
        if not is_usable(state, reply.answer) or abs(reply.arrays[0]).max() > largest:
            return
        parts = (part.astype(settings.precision.dtype) for part in reply.arrays)
        state = state | dict(zip(moving, parts, strict=True))


def _trainer(candidate: Stateful, state: Arguments, layout: str) -> Candidate:
    """Return a function of all an adapter's arguments, whose first call starts a trainer."""
    trainer = None

    def take_step(*values: Any) -> Any:
        nonlocal trainer
        if trainer is None:
            trainer = candidate.start(*laid_out(state.values(), layout))
        return getattr(trainer, "step", trainer)(*values[len(state) :])

    return take_step


def _reversed(state: Arguments, fixed: Arguments) -> Arguments:
    """Return another start of the same sizes: the points and prototypes in the reverse order."""
    axes = {"W": 0, "prototype_labels": 0, "gram": None, "coef": None}
    return state | {n: np.flip(state[n], axes[n]) for n in axes if n in state and n not in fixed}


def _result(
    adapter: Adapter, candidate: Stateful, settings: Settings, trials: Iterable[Trial]
) -> Result:
    watch = FirstFailure(trials, stop=True)
    result = tally(adapter.name, watch)
    if watch.failure is None:
        return result
    failure = watch.failure
    assert failure.run is not None
    if failure.layout:  # which is the cause only if the run passes without it
        plain = _driven(adapter, candidate, settings, failure.run)
        failure = next((trial for trial in plain if trial.failed), failure)
    example = _shortened(adapter, candidate, settings, failure)
    (afresh,) = _driven(adapter, candidate, settings, as_run([example.case.arguments]))
    cause = _STALE if afresh.judgement.verdict == PASSED else ""
    if example.layout:
        cause = _SHARED if example.layout == TWIN else LAID_OUT.format(example.layout)
    return with_counterexamples(result, watch.near, [replace(example, cause=cause)], candidate)


def _shortened(adapter: Adapter, candidate: Stateful, settings: Settings, failure: Trial) -> Trial:
    """Drop stretches of the steps before a failure, long ones first, while the last still fails."""
    assert failure.run is not None
    run, relative_error = failure.run, failure.relative_error / 10
    steps = run["steps"][: int(failure.where or 0) + 1]
    whole = replace(failure, run=run | {"steps": steps})
    budget, length = SHRINK_STEPS, len(steps) - 1
    while length:
        position = 0
        while budget > 0 and position + length < len(steps):
            fewer = steps[:position] + steps[position + length :]
            budget -= len(fewer) + 20  # judging the last costs about as much as that
            last = _driven(
                adapter, candidate, settings, run | {"steps": fewer}, failure.layout, len(fewer) - 1
            )
            trial = next(last, None)
            if trial is not None and trial.failed and trial.relative_error >= relative_error:
                steps = fewer
            else:
                position += length
        length //= 2
    # Steps that were not judged added no allowance for drift, so judge all of the short run.
    *_, end = _driven(adapter, candidate, settings, run | {"steps": steps}, failure.layout)
    return end if end.failed and end.where == len(steps) - 1 else whole
