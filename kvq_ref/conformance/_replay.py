"""Judging a recorded training run, one step at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise, zip_longest
from typing import Any

from kvq_ref.conformance._adapters import ADAPTERS, Adapter, adapter_named
from kvq_ref.conformance._arguments import read_arguments
from kvq_ref.conformance._judges.bounded import PRECISIONS
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._judges.judgement import PASSED, UNDECIDABLE, Case
from kvq_ref.conformance._reporting.report import Report, decided, summarise
from kvq_ref.conformance._trials import Terms, Trial, judge, read_result, read_terms
from kvq_ref.kernels import Everywhere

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
        The other arguments.

    Returns
    -------
    Report
        Its failure's `where` is the index of the first wrong step, which leads from
        ``states[where]`` to ``states[where + 1]``.

    Examples
    --------
    >>> from kvq_ref.kernels import Linear
    >>> states = [[[0.0]], [[2.0]], [[3.0]], [[3.6]]]
    >>> steps = [{"v": [4.0]}] * 3
    >>> report = replay("neural_gas_step", states, steps, kernel=Linear(), rate=0.25, reach=1.0)
    >>> report.failures[0].where
    2
    """
    known, terms = adapter_named(adapter), read_terms(dtype, conventions)
    if "rate" not in known.names:
        names = ", ".join(name for name, other in ADAPTERS.items() if "rate" in other.names)
        raise ValueError(f"{adapter} is no training step. A replay takes one of {names}.")
    counts: Counter[str] = Counter()
    kept: list[Trial] = []
    missing = []
    example, first, worst = None, 0, 0.0
    for index, trial in enumerate(_trials(known, terms, states, steps, constants)):
        if trial is None:
            missing.append(f"step {index}")
            continue
        counts[trial.judgement.verdict] += 1
        worst = max(worst, trial.judgement.ratio if trial.judgement.verdict == PASSED else 0)
        if example is None:
            kept = [*kept[-_NEIGHBOURS:], trial]
            example, first = trial if trial.failed else None, index
        elif index <= first + _NEIGHBOURS:
            kept.append(trial)
    if not kept:
        raise ValueError("There is nothing to replay. Record the start and at least one step.")
    result = replace(
        summarise(kept, example, where=first, missing=tuple(missing)),
        passed=counts[PASSED],
        undecidable=counts[UNDECIDABLE],
        failed=counts.total() - counts[PASSED] - counts[UNDECIDABLE],
        worst=worst,
    )
    report = Report({adapter: result}, terms.dtype, terms.conventions)
    return decided(report, "rounding could explain any outcome of these steps.")


def _trials(
    adapter: Adapter,
    terms: Terms,
    states: Iterable[Any],
    steps: Iterable[Mapping[str, Any]],
    constants: dict[str, Any],
) -> Iterator[Trial | None]:
    """Yield None for the steps after a state that is not finite, or outside the domain."""
    moving = [name for name in adapter.names if name in ("W", "omega", "coef")]
    broken = False
    for index, (pair, step) in enumerate(zip_longest(pairwise(states), steps)):
        if pair is None or step is None:
            raise ValueError(
                f"The {'states' if pair is None else 'steps'} end after {index} steps. There must "
                "be one state more than there are steps: the start comes first."
            )
        if broken:
            yield None
            continue
        before, after = pair
        if before is after:
            raise ValueError(f"States {index} and {index + 1} are one object. Record copies.")
        try:
            state = dict(zip(moving, before if len(moving) > 1 else [before], strict=True))
            arguments = read_arguments(adapter, {**constants, **step, **state}, terms.dtype)
        except (ValueError, TypeError) as error:
            raise ValueError(f"Step {index}: {error}") from None
        reply = read_result(adapter, arguments, after)
        domain = getattr(arguments.get("kernel"), "domain", Everywhere())
        broken = reply.answer is None or not domain.contains(reply.answer[0]).all()
        case = Case(arguments, PRECISIONS[terms.dtype], terms.conventions)
        yield judge(adapter, case, replace(reply, excusable=False))
