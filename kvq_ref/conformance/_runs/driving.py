"""Driving code that keeps a state through generated runs, and making a failing run short."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, cycle
from typing import Any

import numpy as np

from kvq_ref._validation import check_count
from kvq_ref.conformance._adapters import STATE, Adapter
from kvq_ref.conformance._arguments import read_arguments
from kvq_ref.conformance._cases.choices import Choices
from kvq_ref.conformance._cases.inputs import round_number
from kvq_ref.conformance._cases.layouts import LAYOUTS, laid_out
from kvq_ref.conformance._judges.judgement import PASSED, Arguments
from kvq_ref.conformance._reporting.progress import with_progress
from kvq_ref.conformance._reporting.report import Result, described, tally
from kvq_ref.conformance._runs.replay import Watch, is_usable, judge_step, state_names
from kvq_ref.conformance._schedule import DEFAULT_CASES, build, schedule
from kvq_ref.conformance._terms import Terms, shapes_for
from kvq_ref.conformance._trials import Trial, call

#: The arguments that a run gets at its start. The others come with each step.
AT_START = (*STATE, "kernel", "gram", "prototype_labels", "lattice_distances")
#: A check has a short run, of this many steps, for every sixth of its cases.
SHORT_RUN = 12
#: The long run, and how often it is begun if its prototypes run away.
LONG_RUN = {"points": 24, "prototypes": 6, "features": 5, "fine": 1}
LONG_TRIES = 5
#: What a step's settings are multiplied by, since those of a single case would wreck a run.
GENTLER = {"rate": (0.5, 0.2, 0.1), "metric_rate": (0.03, 0.01), "reach": (1, 0.5), "l1": (0.02,)}
#: A run ends once its prototypes are so many times larger than all that it began with.
RUNAWAY = 30
#: How many steps a candidate takes, at most, while a failing run is made short.
SHRINK_STEPS = 40_000


@dataclass(frozen=True)
class Stateful:
    """What :func:`stateful` returns."""

    start: Callable[..., Any]
    steps: int


def stateful(start: Callable[..., Any], steps: int = 5000) -> Stateful:
    """Mark code that keeps a state, such as a cache, so that :func:`check` drives whole runs.

    Each step is judged from the prototypes that the step before it returned.

    Parameters
    ----------
    start : callable
        A class, or a function. It takes the adapter's arguments that come before the point, and
        gives an object whose method ``step`` takes the rest and returns the new prototypes. It
        may also give that step itself, as a function.
    steps : int
        The length of the longest run. With large `shapes` it shrinks as the number of cases does.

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
    return Stateful(start, check_count("steps", steps))


def check_runs(
    adapter: Adapter, candidate: Stateful, terms: Terms, seed: int, cases: int
) -> Result:
    """Drive short runs on all kinds of input, and then a long one. Stop at the first failure."""
    generator, layouts = (
        np.random.default_rng(seed),
        cycle(["", *LAYOUTS] if terms.layouts else [""]),
    )
    shapes, length = shapes_for(adapter, terms), candidate.steps
    if shapes and cases < DEFAULT_CASES:
        length = max(length * cases // DEFAULT_CASES, 1)

    def runs() -> Iterator[Trial]:
        for _, choices in schedule(adapter, terms, seed, max(cases // 6, len(shapes), 1)):
            run = _generated(adapter, terms, choices, SHORT_RUN, generator)
            yield from _driven(adapter, candidate, terms, run, next(layouts))
        for kernel in range(LONG_TRIES):
            choices = Choices(LONG_RUN | {"kernel": kernel}, generator, shapes[0] if shapes else {})
            run = _generated(adapter, terms, choices, length, generator)
            for trial in _driven(adapter, candidate, terms, run):
                yield trial
            if trial.where == length - 1:
                return

    return _result(adapter, candidate, terms, with_progress(runs(), "steps"))


def check_run(adapter: Adapter, candidate: Stateful, terms: Terms, given: Any) -> Result:
    """Drive one run of the user's."""
    if (
        not isinstance(given, Mapping)
        or not isinstance(given.get("steps"), list)
        or not given["steps"]
    ):
        raise ValueError("A run needs the arguments of its start, and steps: a list of dicts.")
    start = {name: value for name, value in given.items() if name != "steps"}
    first = read_arguments(adapter, start | given["steps"][0], terms)
    steps = (read_arguments(adapter, start | step, terms) for step in given["steps"])
    run = {name: value for name, value in first.items() if name in AT_START}
    run["steps"] = [{name: x for name, x in step.items() if name not in run} for step in steps]
    layouts = ["", *LAYOUTS] if terms.layouts else [""]
    trials = chain.from_iterable(_driven(adapter, candidate, terms, run, each) for each in layouts)
    return _result(adapter, candidate, terms, trials)


def _generated(
    adapter: Adapter, terms: Terms, choices: Choices, length: int, generator: np.random.Generator
) -> Arguments:
    """Build a case with several points, and draw steps on those. The rate and the reach vary."""
    case = build(adapter, terms, choices, more=("X",) * ("v" in adapter.names))
    count = len(case["X" if "X" in case else "gram"])
    labels = generator.choice(case.get("prototype_labels", [0]), count)

    def step() -> Arguments:
        points = generator.integers(count, size=count if "X" in adapter.names else 1)
        drawn = case | {"index": int(points[0]), "label": int(labels[points[0]])}
        if "X" in case:
            drawn |= {"v": case["X"][points[0]], "X": case["X"][points], "labels": labels[points]}
        for name in (name for name in GENTLER if name in case):
            drawn[name] = round_number(case[name] * generator.choice(GENTLER[name]))
        return {name: drawn[name] for name in adapter.names if name not in AT_START}

    start = {name: case[name] for name in adapter.names if name in AT_START}
    return start | {"steps": [step() for _ in range(length)]}


def _driven(
    adapter: Adapter,
    candidate: Stateful,
    terms: Terms,
    run: Arguments,
    layout: str = "",
    first: int = 0,
) -> Iterator[Trial]:
    """Take a run's steps, and judge those from `first` on. It ends if the prototypes run away."""
    state = {name: value for name, value in run.items() if name != "steps"}
    start, moving, trainer = laid_out(state.values(), layout), state_names(adapter), None
    began = state | run["steps"][0]
    largest = RUNAWAY * max(abs(began[name]).max() for name in {"W", "coef", "v", "X"} & set(began))

    def take_step(*values: Any) -> Any:
        nonlocal trainer
        trainer = candidate.start(*start) if trainer is None else trainer
        return getattr(trainer, "step", trainer)(*values[len(start) :])

    for age, step in enumerate(run["steps"]):
        reply = call(adapter, take_step, state | step, layout)
        if age >= first:
            trial = judge_step(adapter, terms.case(state | step), reply, age)
            yield replace(trial, run=run, layout=layout)
        if (
            reply.answer is None
            or not is_usable(state, reply.answer)
            or abs(reply.answer[0]).max() > largest
        ):
            return
        parts = (part.astype(terms.precision.dtype) for part in reply.answer)
        state = state | dict(zip(moving, parts, strict=True))


def _result(adapter: Adapter, candidate: Stateful, terms: Terms, trials: Iterable[Trial]) -> Result:
    watch = Watch(trials, stop=True)
    result = tally(adapter.name, watch)
    if watch.failure is None:
        return result
    example = _shortened(adapter, candidate, terms, watch.failure)
    arguments = example.case.arguments
    afresh = {name: value for name, value in arguments.items() if name in AT_START}
    afresh["steps"] = [{name: x for name, x in arguments.items() if name not in AT_START}]
    kept = (
        next(_driven(adapter, candidate, terms, afresh, example.layout)).judgement.verdict == PASSED
    )
    hint = (
        "A fresh start from the same prototypes takes this step right, so what it keeps is stale."
    )
    return described(result, watch.near, [example], candidate, [hint] * kept)


def _shortened(adapter: Adapter, candidate: Stateful, terms: Terms, failure: Trial) -> Trial:
    """Drop stretches of the steps before a failure, long ones first, while the last still fails."""
    assert failure.run is not None
    run, clarity = failure.run, failure.clarity / 10
    steps = run["steps"][: int(failure.where or 0) + 1]
    budget, length = SHRINK_STEPS, len(steps) - 1
    while length:
        position = 0
        while budget > 0 and position + length < len(steps):
            fewer = steps[:position] + steps[position + length :]
            budget -= len(fewer) + 20  # judging the last costs about as much as that
            last = _driven(
                adapter, candidate, terms, run | {"steps": fewer}, failure.layout, len(fewer) - 1
            )
            trial = next(last, None)
            if trial is not None and trial.failed and trial.clarity >= clarity:
                steps, failure = fewer, trial
            else:
                position += length
        length //= 2
    return replace(failure, run=run | {"steps": steps})
