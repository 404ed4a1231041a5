"""The entry points that call a candidate: a whole check, one case, and pytest cases."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from kvq_ref._util.validation import check_count
from kvq_ref.conformance import _arguments
from kvq_ref.conformance._adapters import Adapter, adapter_named
from kvq_ref.conformance._cases import themes
from kvq_ref.conformance._cases.choices import Choices, complexity, shrink
from kvq_ref.conformance._cases.layouts import Memory
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._reporting.groups import counterexamples
from kvq_ref.conformance._reporting.progress import with_progress
from kvq_ref.conformance._reporting.report import (
    Report,
    Result,
    require_verdict,
    tally,
    with_counterexamples,
)
from kvq_ref.conformance._runs.driving import Stateful, check_run, check_runs
from kvq_ref.conformance._runs.steps import read_run
from kvq_ref.conformance._schedule import build, case_count, most_points, schedule
from kvq_ref.conformance._settings import Settings, for_adapter, read_settings
from kvq_ref.conformance._trials import (
    ERRATIC,
    Candidate,
    Trial,
    attempt,
    call,
    decidable,
    repeated,
)

#: How many simpler cases are tried for an adapter's first counterexample, and for each other one.
FIRST_TRIES, LATER_TRIES = 400, 100


class _Job(NamedTuple):
    """One function to be checked, with the settings that apply to it."""

    adapter: Adapter
    candidate: Any
    settings: Settings


def check(
    *,
    dtype: Any = None,
    conventions: Conventions | None = None,
    kernels: Any = None,
    shapes: Any = None,
    fixed: Mapping[str, Any] | None = None,
    data: Any = None,
    layouts: bool = False,
    seed: int = 0,
    cases: int | None = None,
    **adapters: Candidate | Stateful | None,
) -> Report:
    """Judge any of your functions against the formulas.

    Parameters
    ----------
    dtype : {"float64", "float32", "tf32", "float16", "bfloat16"}, optional
        The precision that is asked of the functions: by default float64, or the narrowest
        floating-point type in `fixed` and `data`. With the last three they get float32 arrays,
        which they may round to that format, but must sum in float32.
    conventions : Conventions, optional
        Where they depart from the formulas on purpose.
    kernels : list, optional
        The kernel classes that they support; by default all seven. An instance, such as
        ``Polynomial(degree=2)``, also fixes its parameters. A :class:`~kvq_ref.kernels.Kernel` of
        your own will do, for all adapters but `bandwidth_gradient`: its `value` and `derivative`
        are then the formula. A wrong derivative is refused.
    shapes : list, optional
        The only sizes that the cases may have. Each is ``(points, prototypes, features)``, or a
        dict with some of these names, ``k``, and the ``rows`` of `omega` or `test`. An adapter
        ignores the sizes that it lacks, and one that you leave out stays small and varies. A
        counterexample keeps your sizes, so list a small shape too.
    fixed : dict, optional
        Arguments, by name, that every case has. The others are drawn to fit them. Each adapter
        gets those that it takes; a `stateful` one starts from a fixed `W` or `coef`.
    data : array of shape (n, features), or a pair of that and n labels, optional
        The cases are made of these points, in their dtype: mostly a few of them, and at times all.
        Prototypes lie on or between other points. They are floats, except that code which only
        reads them, such as `winner`, also gets rows of the data as they are. An adapter that takes
        a `gram` gets that of up to 2,000 points under `kernels`, by default linear or Gaussian.
    layouts : bool
        Also pass each case in Fortran order, with a stride between its entries, with padded rows,
        and in a mix of these. Otherwise every array that the oracle makes is in C order.
    seed : int
        The same seed gives the same cases, within one release of kvq-ref and of NumPy.
    cases : int, optional
        How many cases each function gets: by default 500, or down to 30 for large sizes.
    **adapters : callable
        The functions, such as ``glvq_step=my_step``. The manual lists their signatures. For
        code that keeps a state between its steps, see :func:`stateful`.

    Returns
    -------
    Report
        A verdict for each adapter and, for each that failed, a small counterexample.

    Raises
    ------
    ValueError
        If the settings allow no case, or if no case could be decided.

    Examples
    --------
    >>> def distances(kernel, X, W):
    ...     return ((X[:, None] - W) ** 2).sum(axis=-1)
    >>> from kvq_ref.kernels import Linear
    >>> check(squared_distance=distances, kernels=[Linear]).passed
    True
    >>> check(squared_distance=distances, cases=20)["squared_distance"].verdict
    'failed'
    """
    jobs = _jobs(adapters, dtype, conventions, kernels, shapes, layouts, fixed, data)
    return _report(jobs, seed, cases)


def check_case(
    adapter: str,
    candidate: Candidate | Stateful,
    arguments: Mapping[str, Any],
    *,
    dtype: Any = None,
    conventions: Conventions | None = None,
    layouts: bool = False,
) -> Report:
    """Judge a function on one case of your own, such as the counterexample of a failure.

    `arguments` holds those of the `adapter`, by name. For a :func:`stateful` candidate it holds
    those of the start, and `steps`: a list with a dict for each. The rest is as for :func:`check`.

    The function gets each array in the dtype that it has. Only one with more digits than a `dtype`
    that you name is rounded to that, and the report says so. Lists become floats.

    >>> import numpy as np
    >>> case = dict(gram=np.eye(2), gamma=[0.25, 0.75], k=1)
    >>> check_case("omp", lambda gram, gamma, k: [0.25, 0.0], case).failures[0].problem
    'It uses atoms [0], but the greedy path is [1].'
    """
    ((known, candidate),) = _provided({adapter: candidate})
    settings = read_settings([known], dtype, conventions, layouts=layouts)
    stateful = isinstance(candidate, Stateful)
    read = read_run if stateful else _arguments.read_arguments
    case = read(known, arguments, settings.precision.dtype)
    given, first = arguments, case
    if stateful:
        given, first = {**arguments, **arguments["steps"][0]}, case | case["steps"][0]
    if dtype is None:
        settings = replace(settings, dtype=_arguments.narrowest(first))
    _arguments.check_kernel_of(known, first)
    if isinstance(candidate, Stateful):
        result = check_run(known, candidate, settings, case)
    else:
        trial = attempt(known, candidate, settings, case)
        examples = [repeated(trial, candidate)] if trial.failed else []
        result = with_counterexamples(tally(adapter, [trial]), [trial], examples, candidate)
    notes = _arguments.conversions(given, first)
    return Report({adapter: result}, settings.dtype, settings.conventions, notes=notes)


def as_tests(
    *,
    dtype: Any = None,
    conventions: Conventions | None = None,
    kernels: Any = None,
    shapes: Any = None,
    fixed: Mapping[str, Any] | None = None,
    data: Any = None,
    layouts: bool = False,
    seed: int = 0,
    cases: int | None = None,
    **adapters: Candidate | Stateful | None,
) -> Callable[[str], None]:
    """Return :func:`check` as a pytest function with a case for each adapter.

    Give it a name that pytest collects, in a module or in a test class:

    >>> from kvq_ref import sparse
    >>> test_conformance = as_tests(omp=sparse.omp, greedy_hull=sparse.greedy_hull)
    """
    import pytest

    jobs = _jobs(adapters, dtype, conventions, kernels, shapes, layouts, fixed, data)

    @pytest.mark.parametrize("adapter", [job.adapter.name for job in jobs])
    def test(adapter: str) -> None:
        __tracebackhide__ = True
        _report([j for j in jobs if j.adapter.name == adapter], seed, cases).raise_for_failures()

    # A class would bind a bare function, and pytest may skip one that another module defined.
    return staticmethod(test)


def _jobs(adapters: Mapping[str, Any], *options: Any) -> list[_Job]:
    """Check all that the user passed, before any function is called."""
    provided = _provided(adapters)
    settings = read_settings([adapter for adapter, _ in provided], *options)
    return [_Job(adapter, code, for_adapter(adapter, settings)) for adapter, code in provided]


def _provided(adapters: Mapping[str, Any]) -> list[tuple[Adapter, Any]]:
    provided = []
    for name, candidate in adapters.items():
        adapter = adapter_named(name)
        if candidate is None:
            continue
        if isinstance(candidate, Stateful):
            if not adapter.trains:
                raise ValueError(f"{name} takes no training steps, so it cannot be stateful.")
        elif not callable(candidate):
            raise ValueError(
                f"{name} must be a function of ({adapter.signature}), not {candidate!r}."
            )
        provided.append((adapter, candidate))
    if not provided:
        raise ValueError("There is nothing to check. Pass a function, as in glvq_step=my_step.")
    return provided


def _report(jobs: list[_Job], seed: int, cases: int | None) -> Report:
    seed, results, notes = check_count("seed", seed, minimum=0), {}, list[str]()
    for adapter, candidate, settings in jobs:
        count = case_count(adapter, settings, cases)
        judged = check_runs if isinstance(candidate, Stateful) else _check_one
        results[adapter.name] = judged(adapter, candidate, settings, seed, count)
        notes += settings.notes
        if settings.data and 0 < (most := most_points(adapter, settings)) < len(settings.data.X):
            notes.append(f"No case of {adapter.name} had more than {most} of your points.")
    report = Report(results, settings.dtype, settings.conventions, seed, (*dict.fromkeys(notes),))
    return require_verdict(report, "Raise cases.")


def trials(
    adapter: Adapter, candidate: Candidate, settings: Settings, seed: int, cases: int
) -> Iterator[Trial]:
    """Try a candidate on each case of a check."""
    job, memory = _Job(adapter, candidate, settings), Memory()
    for theme, choices in schedule(adapter, settings, seed, cases):
        yield replace(_trial(job, choices, memory), theme=theme.name)


def _trial(job: _Job, choices: Choices, memory: Memory | None = None) -> Trial:
    trial = attempt(*job, build(job.adapter, job.settings, choices), memory)
    return replace(trial, choices=choices, kinds=trial.kinds | themes.kinds(choices))


def _check_one(
    adapter: Adapter, candidate: Any, settings: Settings, seed: int, cases: int
) -> Result:
    run = list(
        with_progress(trials(adapter, candidate, settings, seed, cases), f"of {cases} cases")
    )
    tries = iter([FIRST_TRIES])

    def simplified(failure: Trial, least_error: float) -> Trial:
        other = next((trial for trial in run if trial is not failure), failure)
        call(
            adapter, candidate, other.case.arguments
        )  # it displaces what the last call left behind
        if (failure := repeated(failure, candidate)).cause == ERRATIC:
            return failure
        job = _Job(adapter, candidate, settings)
        return repeated(_shrunk(job, failure, least_error, next(tries, LATER_TRIES)), candidate)

    examples = counterexamples(run, simplified)
    return with_counterexamples(tally(adapter.name, run), run, examples, candidate)


def _shrunk(job: _Job, failure: Trial, least_error: float, tries: int) -> Trial:
    """Return the simplest failure that edits of this one lead to, with no new kind of input."""
    simplest, must_decide = failure, decidable(job.adapter, failure.case)

    def accept(edited: Choices) -> bool:
        nonlocal simplest
        trial = _trial(job, edited)
        alike = (
            trial.failed and trial.relative_error >= least_error and trial.kinds <= failure.kinds
        )
        simpler = alike and complexity(edited) < complexity(simplest.choices)
        if simpler and (not must_decide or decidable(job.adapter, trial.case)):
            simplest = trial
        return simplest is trial

    shrink(failure.choices, accept, tries)
    return simplest
