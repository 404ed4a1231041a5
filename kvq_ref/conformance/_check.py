"""The entry points that call a candidate: a whole check, one case, and pytest cases."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from inspect import signature
from typing import Any

from kvq_ref.conformance._adapters import adapter_named
from kvq_ref.conformance._cases.calls import calls, cases_of
from kvq_ref.conformance._draws import Draw, Recipe, complexity, shrink
from kvq_ref.conformance._hints import counterexamples
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._judges.verdict import Arguments
from kvq_ref.conformance._report import Report, Result, require_verdict, result_of
from kvq_ref.conformance._runs import Stateful, check_runs, drawn_runs, given_run, read_run
from kvq_ref.conformance._settings import conversions, for_case, read_arguments, read_jobs
from kvq_ref.conformance._trials import (
    ERRATIC,
    SLOW,
    Candidate,
    Job,
    Trial,
    attempt,
    call,
    decidable,
    repeated,
)

#: How many simpler cases are tried for an adapter's first counterexample, and for each other one.
FIRST_TRIES, LATER_TRIES = 400, 100
#: Against a reference, a failure takes many calls, so a check ends after this many.
MOST_FAILURES = 20


def check(
    *,
    dtype: Any = None,
    conventions: Conventions | None = None,
    reference: Candidate | Mapping[str, Candidate] | None = None,
    kernels: Any = None,
    shapes: Any = None,
    fixed: Mapping[str, Any] | None = None,
    data: Any = None,
    only_data: bool = False,
    layouts: bool = False,
    seed: int = 0,
    cases: int | None = None,
    **adapters: Candidate | Stateful | None,
) -> Report:
    """Judge any of your functions against the formulas, or against a reference of your own.

    Parameters
    ----------
    dtype : {"float64", "float32", "tf32", "float16", "bfloat16"}, optional
        The precision that is asked of the functions: by default float64, or the narrowest
        floating-point type in `fixed` and `data`. With the last three they get float32 arrays,
        which they may round to that format, but must sum in float32.
    conventions : Conventions, optional
        Where they depart from the formulas on purpose.
    reference : callable, or dict of them by adapter, optional
        Your own plain function with the adapter's arguments, in place of the adapter's formula.
        It is called in float64, 7 times for a case and 65 times before one fails.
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
        As many cases again are made of these points, in their dtype: mostly of a few, at times of
        all. Prototypes lie on or between other points. They are floats, except that code which only
        reads them, such as `winner`, also gets rows of the data as they are. An adapter that takes
        a `gram` gets that of up to 2,101 points under `kernels`, by default linear or Gaussian.
    only_data : bool
        Leave the made-up cases out, for code that is right only on points like yours.
    layouts : bool
        Also pass each case in Fortran order, with a stride between its entries, with padded rows,
        and in a mix of these. Otherwise every array that the oracle makes is in C order.
    seed : int
        The same seed gives the same cases, within one release of kvq-ref and of NumPy. But sizes
        stop growing where a call takes over 0.2 s, and the report then says so.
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
    >>> check(squared_distance=distances, kernels=[Linear], cases=50).passed
    True
    >>> check(squared_distance=distances, cases=20)["squared_distance"].verdict
    'failed'
    """
    settings = dtype, conventions, reference, kernels, shapes, fixed, data, only_data, layouts
    return _report(_jobs(adapters, *settings, seed, cases))


def check_case(
    adapter: str,
    candidate: Candidate | Stateful,
    arguments: Mapping[str, Any],
    *,
    dtype: Any = None,
    conventions: Conventions | None = None,
    reference: Candidate | None = None,
    layouts: bool = False,
    earlier: Mapping[str, Any] | None = None,
) -> Report:
    """Judge a function on one case of your own, such as the counterexample of a failure.

    `arguments` holds those of the `adapter`, by name. For a :func:`stateful` candidate it holds
    those of the start, and `steps`: a list with a dict for each. `earlier` holds the arguments of
    a call to make first, whose arrays are then overwritten. The rest is as for :func:`check`.

    The function gets each array in the dtype that it has. Only one with more digits than a `dtype`
    that you name is rounded to that, and the report says so. Lists become floats.

    >>> import numpy as np
    >>> case = dict(gram=np.eye(2), gamma=[0.25, 0.75], k=1)
    >>> check_case("omp", lambda gram, gamma, k: [0.25, 0.0], case).failures[0].problem
    'It uses atoms [0], but the greedy path is [1].'
    """
    given: Mapping[str, Any]
    ((job, _),) = _jobs({adapter: candidate}, dtype, conventions, reference, layouts=layouts)
    if isinstance(candidate, Stateful):
        run = read_run(job.adapter, arguments, job.precision.dtype)
        given, case = {**arguments, **arguments["steps"][0]}, run | run["steps"][0]
        job = for_case(job, case, dtype)
        result = check_runs(job, candidate, given_run(job, candidate, run))
    else:
        given, case = arguments, read_arguments(job.adapter, arguments, job.precision.dtype)
        job = for_case(job, case, dtype)
        before = read_arguments(job.adapter, earlier, job.precision.dtype) if earlier else None
        trial = attempt(job, candidate, case, before)
        examples = [repeated(trial, candidate)] if trial.failed else []
        result = result_of(job, [trial], examples, candidate)
    return Report({adapter: result}, job.dtype, job.conventions, notes=conversions(given, case))


def as_tests(**arguments: Any) -> Callable[[str], None]:
    """Return :func:`check` as a pytest function with a case for each adapter.

    It takes the same arguments. Give it a name that pytest collects, in a module or a test class:

    >>> from kvq_ref import sparse
    >>> test_conformance = as_tests(omp=sparse.omp, greedy_hull=sparse.greedy_hull)
    """
    import pytest

    settings = {x: arguments.pop(x) for x in signature(read_jobs).parameters if x in arguments}
    jobs = _jobs(arguments, **settings)

    @pytest.mark.parametrize("adapter", [job.adapter.name for job, _ in jobs])
    def test(adapter: str) -> None:
        __tracebackhide__ = True
        chosen = [(job, code) for job, code in jobs if job.adapter.name == adapter]
        _report(chosen).raise_for_failures()

    # A class would bind a bare function, and pytest may skip one that another module defined.
    return staticmethod(test)


def _jobs(adapters: Mapping[str, Any], *settings: Any, **more: Any) -> list[tuple[Job, Any]]:
    """Check all that the user passed, before any function is called. Pair each with its job."""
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
    jobs = read_jobs([adapter for adapter, _ in provided], *settings, **more)
    return [(job, candidate) for job, (_, candidate) in zip(jobs, provided, strict=True)]


def _report(jobs: list[tuple[Job, Any]]) -> Report:
    results, notes = {}, list[str]()
    for job, candidate in jobs:
        judged = check_runs if isinstance(candidate, Stateful) else _check_calls
        results[job.adapter.name] = result = judged(job, candidate, trials(job, candidate))
        notes += _notes(job, [] if result.failed else job.too_large)
    report = Report(results, job.dtype, job.conventions, job.seed, (*dict.fromkeys(notes),))
    return require_verdict(report, "Raise cases, or use a finer dtype." * bool(job.cases))


def _notes(job: Job, too_large: list[Recipe]) -> Iterator[str]:
    """Say where a check's cases were not quite what the user asked for."""
    name, job = job.adapter.name, job.parts[-1]
    yield from job.notes
    if "gram" in job.names and job.source and job.adapter.most["points"] < len(job.source.X):
        yield f"No case of {name} had more than {job.adapter.most['points']} of your points."
    if too_large:
        sizes = (" and ".join(f"{n} {size}" for size, n in cap.items()) for cap in too_large)
        yield (
            f"The cases of {name} stopped growing where a call took over {SLOW} s: at "
            f"{', at '.join(dict.fromkeys(sizes))}. To try larger ones, pass shapes."
        )


def trials(job: Job, candidate: Any) -> Iterator[Trial]:
    """Try a candidate on the made-up cases or runs of a check, and then on those from the data."""
    for part in job.parts:
        if isinstance(candidate, Stateful):
            yield from drawn_runs(part, candidate)
            continue
        for draw, arguments, earlier in cases_of(part):
            yield (trial := _trial(part, candidate, draw, arguments, earlier))
            part.stop_growing_if_slow(draw, trial)


def _trial(
    job: Job, candidate: Any, draw: Draw, arguments: Arguments, earlier: Arguments | None = None
) -> Trial:
    trial = attempt(job, candidate, arguments, earlier)
    return replace(trial, draw=draw, kinds=trial.kinds | draw.kinds)


def _check_calls(job: Job, candidate: Candidate, drawn: Iterator[Trial]) -> Result:
    run, failures, tries = [], 0, iter([FIRST_TRIES])
    for trial in drawn:
        run.append(trial)
        failures += trial.failed
        if job.reference and failures == MOST_FAILURES:
            break

    def simplified(failure: Trial, least_error: float) -> Trial:
        # Another case displaces what the last call left behind.
        other = next((trial for trial in run if trial.draw is not failure.draw), failure)
        call(job.adapter, candidate, other.case.arguments)
        if (failure := repeated(failure, candidate)).cause == ERRATIC:
            return failure
        source = job.parts[-1] if failure.draw.samples else job
        example = _shrunk(source, candidate, failure, least_error, next(tries, LATER_TRIES))
        return repeated(example, candidate)

    return result_of(job, run, counterexamples(run, simplified), candidate)


def _shrunk(
    job: Job, candidate: Candidate, failure: Trial, least_error: float, tries: int
) -> Trial:
    """Return the simplest failure that edits of this one lead to, with no new kind of input."""
    simplest, must_decide = failure, decidable(job.adapter, failure.case)

    def accept(edited: Draw) -> bool:
        nonlocal simplest
        first, *second = calls(job, edited)
        if complexity(edited) >= complexity(simplest.draw) or (failure.earlier and not second):
            return False
        trial = _trial(job, candidate, edited, first)
        if failure.earlier and not trial.failed:
            trial = _trial(job, candidate, edited, second[0], first)
        alike = (
            trial.failed and trial.relative_error >= least_error and trial.kinds <= failure.kinds
        )
        if alike and (not must_decide or decidable(job.adapter, trial.case)):
            simplest = trial
        return simplest is trial

    shrink(failure.draw, accept, tries // 2 if job.reference else tries, 30 if job.reference else 1)
    return simplest
