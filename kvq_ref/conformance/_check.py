"""The entry points that call a candidate: a whole check, one case, and pytest cases."""

from collections.abc import Callable, Mapping
from typing import Any

from kvq_ref._validation import check_count
from kvq_ref.conformance._adapters import Adapter, adapter_named
from kvq_ref.conformance._arguments import read_arguments
from kvq_ref.conformance._cases.choices import Choices, complexity, shrink
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._reporting.report import Report, Result, decided, summarise
from kvq_ref.conformance._trials import (
    Candidate,
    Terms,
    Trial,
    attempt,
    build,
    clear_enough,
    kernels_for,
    read_terms,
    trials,
)

#: Enough for each kernel to meet each kind of input about five times.
DEFAULT_CASES = 500


def check(
    *,
    dtype: Any = "float64",
    conventions: Conventions | None = None,
    kernels: Any = None,
    seed: int = 0,
    cases: int = DEFAULT_CASES,
    **adapters: Candidate | None,
) -> Report:
    """Judge any of your functions against the formulas.

    Parameters
    ----------
    dtype : {"float64", "float32"}
        The type of the arrays that the functions get, and the precision that is asked of them.
    conventions : Conventions, optional
        Where they depart from the formulas on purpose.
    kernels : list, optional
        The kernel classes that they support; by default all seven. An instance, such as
        ``Polynomial(degree=2)``, also fixes its parameters.
    seed : int
        The same seed gives the same cases.
    cases : int
        How many cases each function gets.
    **adapters : callable
        The functions, such as ``glvq_step=my_step``. The manual lists their signatures.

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
    terms = read_terms(dtype, conventions, kernels)
    seed, cases = check_count("seed", seed, minimum=0), check_count("cases", cases)
    results = {
        adapter.name: _check_one(adapter, candidate, terms, seed, cases)
        for adapter, candidate in _provided(adapters, terms)
    }
    report = Report(results, terms.dtype, terms.conventions, seed)
    return decided(report, "rounding could explain any answer to these cases. Raise cases.")


def check_case(
    adapter: str,
    candidate: Candidate,
    arguments: Mapping[str, Any],
    *,
    dtype: Any = "float64",
    conventions: Conventions | None = None,
) -> Report:
    """Judge a function on one case of your own, such as the counterexample of a failure.

    `arguments` holds those of the `adapter`, by name. The rest is as for :func:`check`.

    >>> import numpy as np
    >>> case = dict(gram=np.eye(2), gamma=[0.25, 0.75], k=1)
    >>> check_case("omp", lambda gram, gamma, k: [0.25, 0.0], case).failures[0].problem
    'It uses atoms [0], but the greedy path is [1].'
    """
    terms = read_terms(dtype, conventions)
    ((known, candidate),) = _provided({adapter: candidate}, terms)
    trial = attempt(known, candidate, terms, read_arguments(known, arguments, terms.dtype))
    result = summarise([trial], trial if trial.failed else None, candidate)
    return Report({adapter: result}, terms.dtype, terms.conventions)


def as_tests(
    *,
    dtype: Any = "float64",
    conventions: Conventions | None = None,
    kernels: Any = None,
    seed: int = 0,
    cases: int = DEFAULT_CASES,
    **adapters: Candidate | None,
) -> Callable[[str], None]:
    """Return :func:`check` as a pytest function with a case for each adapter.

    Give it a name that pytest collects:

    >>> from kvq_ref import sparse
    >>> test_conformance = as_tests(omp=sparse.omp, greedy_hull=sparse.greedy_hull)
    """
    import pytest

    provided = _provided(adapters, read_terms(dtype, conventions, kernels))
    settings: dict[str, Any] = {"dtype": dtype, "conventions": conventions, "kernels": kernels}

    @pytest.mark.parametrize("adapter", [adapter.name for adapter, _ in provided])
    def test(adapter: str) -> None:
        __tracebackhide__ = True
        one: dict[str, Any] = {adapter: adapters[adapter]}
        check(seed=seed, cases=cases, **settings, **one).raise_for_failures()

    return test


def _provided(adapters: Mapping[str, Any], terms: Terms) -> list[tuple[Adapter, Candidate]]:
    provided = []
    for name, candidate in adapters.items():
        adapter = adapter_named(name)
        if candidate is None:
            continue
        if not callable(candidate):
            raise ValueError(
                f"{name} must be a function of ({adapter.signature}), not {candidate!r}."
            )
        kernels_for(adapter, terms)
        provided.append((adapter, candidate))
    if not provided:
        raise ValueError("There is nothing to check. Pass a function, as in glvq_step=my_step.")
    return provided


def _check_one(
    adapter: Adapter, candidate: Candidate, terms: Terms, seed: int, cases: int
) -> Result:
    run = list(trials(adapter, candidate, terms, seed, cases))
    example, clarity = None, clear_enough(trial for trial, _ in run)
    if failures := [pair for pair in run if pair[0].failed and pair[0].clarity >= clarity]:
        simplest = min(failures, key=lambda pair: complexity(pair[1]))
        example = _shrunk(candidate, terms, *simplest, clarity)
    return summarise([trial for trial, _ in run], example, candidate)


def _shrunk(
    candidate: Candidate, terms: Terms, failure: Trial, choices: Choices, clarity: float
) -> Trial:
    """Return the simplest clear failure that edits of this one lead to."""
    found = {choices: failure}

    def fails(edited: Choices) -> bool:
        trial = attempt(failure.adapter, candidate, terms, build(failure.adapter, terms, edited))
        found[edited] = trial
        return trial.failed and trial.clarity >= clarity

    return found[shrink(choices, fails)]
