"""What a check found, for people and for programs."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from textwrap import fill, indent
from typing import Any

import hypothesis

from kvq_ref.conformance._adapters import ADAPTERS, adapter_named
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._judges.judgement import FAILED, NOT_PROVIDED, PASSED, UNDECIDABLE
from kvq_ref.conformance._reporting.display import plain, snippet
from kvq_ref.conformance._reporting.failure import Failure
from kvq_ref.conformance._reporting.hints import hints, hints_on_kind
from kvq_ref.conformance._trials import Trial

REPORT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Result:
    """The verdict on one adapter, and how many cases went each way."""

    adapter: str
    passed: int = 0
    failed: int = 0
    undecidable: int = 0
    #: The ids of the cases that an answers file leaves out, or the steps of a run that broke off.
    missing: tuple[str, ...] = ()
    #: The largest error of a case that passed, divided by its bound.
    worst: float = 0.0
    failure: Failure | None = None
    #: Counterexamples for other kinds of input, which may show other faults.
    others: tuple[Failure, ...] = ()
    #: For each kind of input on which it failed: how many cases failed, and how many there were.
    kinds: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    #: Why cases were undecidable, and how many for each reason.
    reasons: Mapping[str, int] = field(default_factory=dict)

    @property
    def verdict(self) -> str:
        """``"passed"``, ``"failed"``, ``"undecidable"`` or ``"not provided"``."""
        if self.failed:
            return FAILED
        if not self.passed + self.undecidable:
            return NOT_PROVIDED
        return PASSED if self.passed and not self.missing else UNDECIDABLE


def tally(adapter: str, trials: Iterable[Trial]) -> Result:
    """Count one adapter's trials. They are gone through once, since a run's may not fit memory."""
    verdicts, reasons, tried, failed = (Counter[str]() for _ in range(4))
    worst = 0.0
    for trial in trials:
        verdict = trial.judgement.verdict
        verdicts[verdict] += 1
        tried[trial.theme] += 1
        failed[trial.theme] += trial.failed
        worst = max(worst, trial.judgement.ratio) if verdict == PASSED else worst
        reasons.update([trial.judgement.problem] * (verdict == UNDECIDABLE))
    return Result(
        adapter,
        verdicts[PASSED],
        verdicts[FAILED],
        verdicts[UNDECIDABLE],
        worst=float(worst),
        kinds={
            kind: (count, tried[kind]) for kind, count in failed.most_common() if kind and count
        },
        reasons=dict(reasons.most_common()),
    )


def with_counterexamples(
    result: Result,
    trials: Sequence[Trial],
    examples: Sequence[Trial],
    candidate: Any = None,
) -> Result:
    """Add the counterexamples to a result, with hints that fit all the `trials`."""

    def failure(example: Trial, found: Sequence[str]) -> Failure:
        return Failure(
            result.adapter,
            example.run or example.case.arguments,
            example.judgement.expected,
            example.reply.arrays,
            example.judgement.problem,
            example.adapter.equation,
            tuple(found),
            snippet(example, candidate),
            example.where,
            ", ".join(sorted(example.kinds)),
            example.judgement.entry,
        )

    if not examples:
        return result
    first, *others = examples
    found, explained = ([first.cause], False) if first.cause else hints(trials, first)
    if explained:
        return replace(result, failure=failure(first, found))
    return replace(
        result,
        failure=failure(first, found + ([] if first.cause else hints_on_kind(trials, first))),
        others=tuple(
            failure(other, [other.cause] if other.cause else hints_on_kind(trials, other))
            for other in others
        ),
    )


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The verdicts of a check. Print it, or look one up as ``report["omp"]``."""

    #: The adapters that had cases.
    results: Mapping[str, Result]
    dtype: str
    conventions: Conventions = field(default_factory=Conventions)
    seed: int | None = None
    #: Where the cases are not quite what you passed: an array was rounded, or a kernel left out.
    notes: tuple[str, ...] = ()

    def __getitem__(self, adapter: str) -> Result:
        return self.results.get(adapter_named(adapter).name, Result(adapter))

    def __iter__(self) -> Iterator[Result]:
        """Go through every adapter's result, also those that were not provided."""
        return (self[name] for name in ADAPTERS)

    def __bool__(self) -> bool:
        return self.passed  # or `assert check(...)` could never fail

    @property
    def passed(self) -> bool:
        """Whether something was provided, and all of that passed."""
        return {result.verdict for result in self} - {NOT_PROVIDED} == {PASSED}

    @property
    def failures(self) -> list[Failure]:
        """The first counterexample of each adapter that failed. Its result has the `others`."""
        return [result.failure for result in self.results.values() if result.failure]

    def raise_for_failures(self) -> None:
        """Raise an AssertionError with the whole report, unless it has `passed`.

        Within a test of Hypothesis, a report that is only undecidable discards the draw.
        """
        __tracebackhide__ = True
        sound = not any(result.failed or result.missing for result in self.results.values())
        if sound and hypothesis.currently_in_test_context():
            hypothesis.assume(self.passed)
        if not self.passed:
            raise AssertionError(str(self))

    def __str__(self) -> str:
        settings = [self.dtype, f"seed {self.seed}", repr(self.conventions)]
        shown = [True, self.seed is not None, self.conventions != Conventions()]
        heading = ", ".join(text for text, show in zip(settings, shown, strict=True) if show)
        lines = [f"kvq-ref conformance ({heading})", *map(self._line, self.results.values())]
        lines += [
            fill(f"Note: {note}", 98, initial_indent="  ", subsequent_indent="    ")
            for note in self.notes
        ]
        paragraphs = ["\n".join(lines)]
        for result in self.results.values():
            paragraphs += [str(result.failure)] * bool(result.failure)
            paragraphs += [other._text(in_full=False) for other in result.others]
        return "\n\n".join(paragraphs)

    __repr__ = __str__

    def _line(self, result: Result) -> str:
        counts = {name: getattr(result, name) for name in (FAILED, PASSED, UNDECIDABLE)}
        counts["missing"] = len(result.missing)
        text = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
        if result.missing and result.verdict != NOT_PROVIDED:
            text += f" ({', '.join(result.missing[:2])}{', ...' * (len(result.missing) > 2)})"
        if result.verdict == PASSED:
            text += f"; worst error {result.worst:.2g} of its bound"
        verdict = FAILED.upper() if result.verdict == FAILED else result.verdict
        notes = [f"{count} undecidable: {reason}" for reason, count in result.reasons.items()]
        # Where nearly all kinds of input fail, a list of them points at nothing.
        cases = result.passed + result.failed + result.undecidable
        if 0 < sum(tried for _, tried in result.kinds.values()) <= 0.75 * cases:
            shares = (f"{kind} {failed}/{tried}" for kind, (failed, tried) in result.kinds.items())
            notes.insert(0, f"failed by kind of input: {', '.join(shares)}")
        line = f"  {result.adapter:{max(map(len, self.results))}}  {verdict:12}  {text}"
        return "\n".join(
            [line, *(indent(fill(note, 96, subsequent_indent="  "), "    ") for note in notes)]
        )

    def to_json(self) -> str:
        """Return the report as versioned JSON.

        It has ``format`` (``"kvq-ref report"``), ``version`` (1), ``passed``, ``dtype``, ``seed``,
        ``conventions``, and ``results`` with the fields of a :class:`Result` for every adapter. A
        ``failure`` is ``null`` or has the fields of a :class:`Failure`. ``notes``, ``reasons`` and
        ``others`` are there only if they are not empty.
        """
        document = {
            "format": "kvq-ref report",
            "version": REPORT_VERSION,
            "passed": self.passed,
            "dtype": self.dtype,
            "seed": self.seed,
            "conventions": asdict(self.conventions),
            "results": {result.adapter: _result_record(result) for result in self},
        }
        notes = {"notes": self.notes} if self.notes else {}
        return json.dumps(document | notes, allow_nan=False, default=repr)


def _result_record(result: Result) -> dict[str, Any]:
    """Readers of version 1 know neither `others` nor `reasons`, so empty ones are left out."""
    names = ("verdict", "passed", "failed", "undecidable", "missing", "worst")
    record = {name: getattr(result, name) for name in names}
    record["failure"] = result.failure and _failure_record(result.failure)
    if result.others:
        record["others"] = [
            _failure_record(other) | {"kind": other.kind} for other in result.others
        ]
    return record | ({"reasons": result.reasons} if result.reasons else {})


def _failure_record(failure: Failure) -> dict[str, Any]:
    record = {name: x for name, x in vars(failure).items() if name not in ("kind", "entry")}
    return record | {name: plain(record[name]) for name in ("inputs", "expected", "actual")}


def require_verdict(report: Report, cure: str = "") -> Report:
    """Return a report, unless it has no case that passed or failed."""
    results = report.results.values()
    if not any(result.passed or result.failed for result in results):
        reasons = dict.fromkeys(reason for result in results for reason in result.reasons)
        raise ValueError(f"Nothing was decided: {''.join(f'{x}. ' for x in reasons)}{cure}".strip())
    return report
