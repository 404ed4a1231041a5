"""The entry points that call a candidate: a whole check, one case, and pytest cases."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from kvq_ref._util.validation import check_count
from kvq_ref.conformance._adapters import Adapter, adapter_named
from kvq_ref.conformance._arguments import read_arguments
from kvq_ref.conformance._cases import themes
from kvq_ref.conformance._cases.choices import Choices, complexity, shrink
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
from kvq_ref.conformance._schedule import build, case_count, schedule
from kvq_ref.conformance._settings import Settings, kernels_for, read_settings, shapes_for
from kvq_ref.conformance._trials import Candidate, Trial, attempt, decidable


def check(
    *,
    dtype: Any = "float64",
    conventions: Conventions | None = None,
    kernels: Any = None,
    shapes: Any = None,
    layouts: bool = False,
    seed: int = 0,
    cases: int | None = None,
    **adapters: Candidate | Stateful | None,
) -> Report:
    """Judge any of your functions against the formulas.

    Parameters
    ----------
    dtype : {"float64", "float32", "tf32", "float16", "bfloat16"}
        The precision that is asked of the functions. With the last three they get float32
        arrays, which they may round to that format, but must sum in float32.
    conventions : Conventions, optional
        Where they depart from the formulas on purpose.
    kernels : list, optional
        The kernel classes that they support; by default all seven. An instance, such as
        ``Polynomial(degree=2)``, also fixes its parameters.
    shapes : list, optional
        The only sizes that the cases may have. Each is ``(points, prototypes, features)``, or a
        dict with some of these names, ``k`` and ``rows``.
    layouts : bool
        Also pass each case in Fortran order, and as views with strides.
    seed : int
        The same seed gives the same cases.
    cases : int, optional
        How many cases each function gets: by default 500, or fewer if the `shapes` are large.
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
        If no case could be decided.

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
    settings = read_settings(dtype, conventions, kernels, shapes, layouts)
    seed = check_count("seed", seed, minimum=0)
    results = {
        adapter.name: _check_one(
            adapter, candidate, settings, seed, case_count(adapter, settings, cases)
        )
        for adapter, candidate in _provided(adapters, settings)
    }
    report = Report(results, settings.dtype, settings.conventions, seed)
    return require_verdict(report, "Raise cases.")


def check_case(
    adapter: str,
    candidate: Candidate | Stateful,
    arguments: Mapping[str, Any],
    *,
    dtype: Any = "float64",
    conventions: Conventions | None = None,
    layouts: bool = False,
) -> Report:
    """Judge a function on one case of your own, such as the counterexample of a failure.

    `arguments` holds those of the `adapter`, by name. For a :func:`stateful` candidate it holds
    those of the start, and `steps`: a list with a dict for each. The rest is as for :func:`check`.

    >>> import numpy as np
    >>> case = dict(gram=np.eye(2), gamma=[0.25, 0.75], k=1)
    >>> check_case("omp", lambda gram, gamma, k: [0.25, 0.0], case).failures[0].problem
    'It uses atoms [0], but the greedy path is [1].'
    """
    settings = read_settings(dtype, conventions, layouts=layouts)
    ((known, candidate),) = _provided({adapter: candidate}, settings)
    if isinstance(candidate, Stateful):
        result = check_run(known, candidate, settings, arguments)
    else:
        trial = attempt(known, candidate, settings, read_arguments(known, arguments, settings))
        result = with_counterexamples(
            tally(adapter, [trial]), [trial], [trial] * trial.failed, candidate
        )
    return Report({adapter: result}, settings.dtype, settings.conventions)


def as_tests(
    *,
    dtype: Any = "float64",
    conventions: Conventions | None = None,
    kernels: Any = None,
    shapes: Any = None,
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

    provided = _provided(adapters, read_settings(dtype, conventions, kernels, shapes, layouts))
    options: dict[str, Any] = {"dtype": dtype, "conventions": conventions, "kernels": kernels}
    options |= {"shapes": shapes, "layouts": layouts, "seed": seed, "cases": cases}

    @pytest.mark.parametrize("adapter", [adapter.name for adapter, _ in provided])
    def test(adapter: str) -> None:
        __tracebackhide__ = True
        one: dict[str, Any] = {adapter: adapters[adapter]}
        check(**options, **one).raise_for_failures()

    # A class would bind a bare function, and pytest may skip one that another module defined.
    return staticmethod(test)


def _provided(adapters: Mapping[str, Any], settings: Settings) -> list[tuple[Adapter, Any]]:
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
        kernels_for(adapter, settings)
        shapes_for(adapter, settings)
        provided.append((adapter, candidate))
    if not provided:
        raise ValueError("There is nothing to check. Pass a function, as in glvq_step=my_step.")
    return provided


def trials(
    adapter: Adapter, candidate: Candidate, settings: Settings, seed: int, cases: int
) -> Iterator[Trial]:
    """Try a candidate on each case of a check."""
    for theme, choices in schedule(adapter, settings, seed, cases):
        yield replace(_built(adapter, candidate, settings, choices), theme=theme.name)


def _built(adapter: Adapter, candidate: Candidate, settings: Settings, choices: Choices) -> Trial:
    trial = attempt(adapter, candidate, settings, build(adapter, settings, choices))
    return replace(trial, choices=choices, kinds=trial.kinds | themes.kinds(choices.recipe))


def _check_one(
    adapter: Adapter, candidate: Candidate | Stateful, settings: Settings, seed: int, cases: int
) -> Result:
    if isinstance(candidate, Stateful):
        return check_runs(adapter, candidate, settings, seed, cases)

    def shrunk(failure: Trial, relative_error: float) -> Trial:
        """Return the simplest clear failure that edits of this one lead to."""
        simplest, must_decide = failure, decidable(adapter, failure.case)

        def accept(edited: Choices) -> bool:
            nonlocal simplest
            trial = _built(adapter, candidate, settings, edited)
            alike = (
                trial.failed
                and trial.relative_error >= relative_error
                and trial.kinds <= failure.kinds
            )
            simpler = alike and complexity(edited) < complexity(simplest.choices)
            if simpler and (not must_decide or decidable(adapter, trial.case)):
                simplest = trial
            return simplest is trial

        shrink(failure.choices, accept)
        return simplest

    def passes_as(dtype: str) -> bool:
        again = trials(adapter, candidate, replace(settings, dtype=dtype), seed, cases)
        return not any(trial.failed for trial in again)

    run = list(
        with_progress(trials(adapter, candidate, settings, seed, cases), f"of {cases} cases")
    )
    examples = counterexamples(run, shrunk)
    return with_counterexamples(
        tally(adapter.name, run), run, examples, candidate, passes_as=passes_as
    )
