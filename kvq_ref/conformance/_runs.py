"""Whole training runs: those that the oracle drives, and those that a user recorded.

A run consists of the arguments of its start, and of a dict for each of its `steps`.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, cycle, islice, pairwise, zip_longest
from typing import Any

import numpy as np

from kvq_ref._util import check
from kvq_ref.conformance._adapters import ADAPTERS, STATE, Adapter, adapter_named
from kvq_ref.conformance._cases.calls import build, case_count, schedule, work_of
from kvq_ref.conformance._cases.parameters import parameters
from kvq_ref.conformance._cases.scales import round_number
from kvq_ref.conformance._draws import Draw
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._judges.verdict import Answer, Arguments
from kvq_ref.conformance._report import Report, Result, require_verdict, result_of, tally
from kvq_ref.conformance._settings import for_case, read_arguments, read_jobs
from kvq_ref.conformance._trials import (
    LAID_OUT,
    LAYOUTS,
    Candidate,
    Job,
    Reply,
    Trial,
    call,
    judge,
    laid_out,
    read_result,
)

#: The arguments that a run gets at its start. The others come with each step.
AT_START = (*STATE, "kernel", "gram", "prototype_labels", "lattice_distances")
#: A check has a run for every third of its cases. These are the steps of a small and a large one.
SMALL_RUN, LARGE_RUN = 12, 3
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
#: What a classifier's usual rates are multiplied by in a run, which would diverge without that.
#: Maps and gases only attract, so their steps can stay long.
CALMED = {"rate": 0.3, "metric_rate": 0.02, "l1": 0.05}
#: In turn, the parameters are drawn anew, stay, and shrink by this factor.
ANNEALING = 0.9995
#: A run ends once its prototypes are so many times larger than all that it began with.
RUNAWAY = 30
#: How many steps a candidate takes, at most, while a failing run is made short.
SHRINK_STEPS = 40_000
#: A hint must also explain this many steps before and after the first wrong one.
NEIGHBOURS = 20
#: A drift of so many roundings leaves no digit in any precision. It only prevents an overflow.
_MOST = 1e20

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

    - about 170 of 3 to 12 steps, drawn as single cases are, some beside a second live trainer;
    - one of 5,000 steps, with 24 points and 6 prototypes, to show a late refresh;
    - one of 600 steps with 300 points, and one of 20 with 1,030 points and 200 prototypes, to fill
      a cache or a queue. These two are left out for batches and passes, and if you give `shapes`.

    The rate, the reach and RSLVQ's bandwidth are in turn drawn anew, kept, and shrunk a little.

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
    return Stateful(start, None if steps is None else check.count("steps", steps))


def replay(
    adapter: str,
    states: Iterable[Any],
    steps: Iterable[Mapping[str, Any]],
    *,
    dtype: Any = None,
    conventions: Conventions | None = None,
    reference: Candidate | None = None,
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
    dtype, conventions, reference
        As for :func:`check`. The default `dtype` is the narrowest among the first step's arrays.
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
    (job,) = read_jobs([adapter_named(adapter)], dtype, conventions, reference)
    if not job.adapter.trains:
        names = ", ".join(name for name, other in ADAPTERS.items() if other.trains)
        raise ValueError(f"{adapter} is no training step. A replay takes one of {names}.")
    missing: list[str] = []
    recorded = _recorded(job, states, steps, constants, missing)
    if (first := next(recorded, None)) is None:
        raise ValueError("There is nothing to replay. Record the start and at least one step.")
    job = for_case(job, first[0], dtype)
    result, near = _counted(job, _judged(job, chain([first], recorded)))
    failure = result_of(job, near, [trial for trial in near if trial.failed][:1]).failure
    result = replace(result, missing=tuple(missing), failure=failure)
    return require_verdict(Report({adapter: result}, job.dtype, job.conventions))


def _recorded(
    job: Job,
    states: Iterable[Any],
    steps: Iterable[Mapping[str, Any]],
    constants: dict[str, Any],
    missing: list[str],
) -> Iterator[tuple[Arguments, Reply]]:
    """Yield each step and its result. Those after an unusable state are `missing`."""
    adapter, moving, broken, dtype = job.adapter, job.adapter.state, False, job.precision.dtype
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
        except (ValueError, TypeError) as error:
            raise ValueError(f"Step {index}: {error}") from None
        reply = read_result(adapter, arguments, after)
        broken = not _is_usable(arguments, reply.answer)
        yield arguments, replace(reply, excusable=False)


def _is_usable(arguments: Arguments, state: Answer) -> bool:
    """Say whether a run can go on from a state: it must be finite, and in the kernel's domain."""
    if state is None:
        return False
    return "kernel" not in arguments or bool(arguments["kernel"].domain.contains(state[0]).all())


def _counted(job: Job, trials: Iterable[Trial], stop: bool = False) -> tuple[Result, list[Trial]]:
    """Count the steps of runs, or `stop` at the first that fails. Keep only the steps near that."""
    before, after = deque[Trial](maxlen=NEIGHBOURS), list[Trial]()

    def watched() -> Iterator[Trial]:
        for trial in trials:
            if len(after) <= NEIGHBOURS:
                (after if after or trial.failed else before).append(trial)
            yield trial
            if stop and after:
                return

    return tally(job, watched()), [*before, *after]


def _judged(job: Job, steps: Iterable[tuple[Arguments, Reply]], first: int = 0) -> Iterator[Trial]:
    """Judge a run's steps from the `first` on: each as a fresh one, or else allowing for drift.

    After t steps, a correct cache may have drifted from the prototypes by ``3√t + t/8`` roundings.
    Some steps add an excess. ``w ← (1 - a) w + a v`` multiplies the error of a cached ``‖w‖²`` by
    ``(1 - a)²``, and adds that of terms as large as ``(|1 - a| + |a|)²``. Neither exceeds 1 unless
    the prototype is repelled, or overshoots the point.
    """
    excess = np.zeros(1)
    for age, (arguments, reply) in islice(enumerate(steps), first, None):
        case, usual = job.case(arguments), 3 * age**0.5 + age / 8
        trial = judge(job.adapter, case, reply)
        if trial.failed and age:
            drift = (usual + float(excess.max())) * case.precision.full.roundoff
            trial = judge(job.adapter, replace(case, drift=drift), reply)
        a = np.nan_to_num(trial.judgement.pulls).clip(-_MOST, _MOST)
        total = (1 - a) ** 2 * (usual + excess) + 3 * ((abs(1 - a) + abs(a)) ** 2 - 1)
        excess = (total - usual).clip(0, _MOST)
        yield replace(trial, where=age)


# Driving a candidate.


def check_runs(job: Job, candidate: Stateful, trials: Iterable[Trial]) -> Result:
    """Go through the steps of driven runs, stop at the first failure, and make its run short."""
    result, near = _counted(job, trials, stop=True)
    if not result.failed:
        return result
    failure = near[-1]
    assert failure.run is not None
    if failure.layout:  # which is the cause only if the run passes without it
        failure = next((t for t in _driven(job, candidate, failure.run) if t.failed), failure)
    example = _shortened(job, candidate, failure)
    (afresh,) = _driven(job, candidate, _as_run([example.case.arguments]))
    cause = _STALE if afresh.judgement.passed else ""
    if example.layout:
        cause = _SHARED if example.layout == TWIN else LAID_OUT.format(example.layout)
    shown = result_of(job, near, [replace(example, cause=cause)], candidate.start)
    return replace(result, failure=shown.failure)


def drawn_runs(job: Job, candidate: Stateful) -> Iterator[Trial]:
    """Take the steps of short runs on all kinds of input, then of a long run and of wide ones."""
    generator = np.random.default_rng(job.seed)
    count = max(case_count(job) // 3, len(job.shapes), 1)
    short = islice(schedule(job, count, small=1), count)
    for draw, layout in zip(short, cycle([*_layouts(job), ""])):
        large = work_of(job, {size: draw.preset.get(size, 1) for size in job.adapter.most}) > 1e4
        run = _drawn_run(job, draw, LARGE_RUN if large else SMALL_RUN, generator)
        for trial in _driven(job, candidate, run, layout):
            job.stop_growing_if_slow(draw, trial)
            yield trial

    shape = job.shapes[0] if job.shapes else job.sizes
    affordable = np.clip(LONG_WORK / work_of(job, shape), FEWEST_STEPS, MOST_STEPS)
    longest = candidate.steps or int(affordable)
    wide = WIDE_RUNS if {"v", "index"} & set(job.names) and not job.shapes else ()
    for preset, steps in (LONG_RUN, longest), *wide:
        for attempt, share in enumerate(LONG_TO_SHORT):
            draw = Draw(preset | {"kernel": attempt % len(job.kernels)}, generator, shape)
            draw.preset["step_share"] = share
            run = _drawn_run(job, draw, min(steps, longest), generator)
            for trial in _driven(job, candidate, run):
                yield trial
            if trial.where == len(run["steps"]) - 1:
                break


def given_run(job: Job, candidate: Stateful, run: Arguments) -> Iterator[Trial]:
    """Take the steps of a run of the user's, in each way that a drawn one may be driven."""
    return chain.from_iterable(_driven(job, candidate, run, layout) for layout in _layouts(job))


def read_run(adapter: Adapter, given: Any, dtype: str) -> Arguments:
    """Check a run of the user's."""
    steps = given.get("steps") if isinstance(given, Mapping) else None
    if not (steps and isinstance(steps, list) and all(isinstance(s, Mapping) for s in steps)):
        raise ValueError("A run needs the arguments of its start, and steps: a list of dicts.")
    start = {name: value for name, value in given.items() if name != "steps"}
    return _as_run(read_arguments(adapter, {**start, **step}, dtype) for step in steps)


def _as_run(calls: Iterable[Arguments]) -> Arguments:
    """Join the whole arguments of several steps into a run, which starts as the first does."""
    start: Arguments = {}
    steps = []
    for arguments in calls:
        start = start or {name: value for name, value in arguments.items() if name in AT_START}
        steps.append({name: value for name, value in arguments.items() if name not in AT_START})
    return start | {"steps": steps}


def _drawn_run(job: Job, draw: Draw, length: int, generator: np.random.Generator) -> Arguments:
    """Build a case with several points, and draw steps on those, with the same chance of twists."""
    names, supervised = job.names, "prototype_labels" in job.names
    more = ["X" if "kernel" in names else "index", *["labels"] * supervised]
    case = build(replace(job, more=tuple(name for name in more if name not in names)), draw)
    count = len(case["X" if "X" in case else "gram"])
    labels = generator.choice(case.get("prototype_labels", [0]), count)
    if supervised and job.source and job.source.y is not None:
        labels = case["labels"]
    visits, current = _visits(count, generator), dict[str, float]()
    preset = {name: x for name, x in draw.preset.items() if name == "step_share"}

    def step(number: int) -> Arguments:
        points = generator.integers(count, size=count) if "X" in names else [next(visits)]
        drawn = case | {"index": int(points[0]), "label": labels[points[0]].item()}
        if "X" in case:
            drawn |= {"v": case["X"][points[0]], "X": case["X"][points], "labels": labels[points]}
        if number % 3 == 0:
            anew = Draw(preset, generator, chance=draw.chance)
            current.update(parameters(anew, job, drawn))
            if supervised and "long step" not in anew.twists:
                current.update(
                    {n: round_number(current[n] * CALMED[n]) for n in CALMED if n in current}
                )
        elif number % 3 == 2:
            current.update(
                {n: float(f"{x * ANNEALING:.5g}") for n, x in current.items() if n not in job.fixed}
            )
        drawn |= current | job.fixed
        return {name: drawn[name] for name in names}

    return _as_run(map(step, range(length)))


def _visits(count: int, generator: np.random.Generator) -> Iterator[int]:
    """Draw points at random. Every other time, take one that a cache could mistake for the last.

    That is the same point, or one whose index differs from it in a single bit.
    """
    bits = [0, *(2**place for place in range((count - 1).bit_length()))]
    while True:
        yield (point := int(generator.integers(count)))
        yield int(generator.choice([point ^ bit for bit in bits if point ^ bit < count]))


def _layouts(job: Job) -> list[str]:
    """List the ways in which a run is driven: plainly, beside a second trainer, in each layout."""
    return ["", TWIN, *(LAYOUTS if job.layouts else ())]


def _driven(
    job: Job, candidate: Stateful, run: Arguments, layout: str = "", first: int = 0
) -> Iterator[Trial]:
    """Take a run's steps, and judge those from `first` on."""
    trials = _judged(job, _taken(job, candidate, run, layout), first)
    return (replace(trial, run=run, layout=layout) for trial in trials)


def _taken(
    job: Job, candidate: Stateful, run: Arguments, layout: str
) -> Iterator[tuple[Arguments, Reply]]:
    """Yield each step of a run with the candidate's result, until the prototypes run away."""
    state = {name: value for name, value in run.items() if name != "steps"}
    adapter, take_step = job.adapter, _trainer(candidate, state, layout)
    twin = _trainer(candidate, _reversed(state, job.fixed), "")
    began = state | run["steps"][0]
    size = max(abs(began[name] * 1.0).max() for name in {"W", "coef", "v", "X"} & set(began))

    for age, step in enumerate(run["steps"]):
        reply = call(adapter, take_step, state | step, layout)
        if layout == TWIN:
            call(adapter, twin, state | run["steps"][age // 2])
        yield state | step, reply
        if not _is_usable(state, reply.answer) or abs(reply.arrays[0]).max() > RUNAWAY * size:
            return
        parts = (part.astype(job.precision.dtype) for part in reply.arrays)
        state = state | dict(zip(adapter.state, parts, strict=True))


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


def _shortened(job: Job, candidate: Stateful, failure: Trial) -> Trial:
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
            budget -= len(fewer) + (300 if job.reference else 20)  # with the cost of one verdict
            last = _driven(job, candidate, run | {"steps": fewer}, failure.layout, len(fewer) - 1)
            trial = next(last, None)
            if trial is not None and trial.failed and trial.relative_error >= relative_error:
                steps = fewer
            else:
                position += length
        length //= 2
    # Steps that were not judged added no allowance for drift, so judge all of the short run.
    *_, end = _driven(job, candidate, run | {"steps": steps}, failure.layout)
    return end if end.failed and end.where == len(steps) - 1 else whole
