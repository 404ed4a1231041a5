"""What a check found, for people and for programs."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from textwrap import fill, indent
from typing import Any

import hypothesis
import numpy as np

from kvq_ref.conformance._adapters import ADAPTERS, adapter_named
from kvq_ref.conformance._display import assignment, plain, shown, snippet
from kvq_ref.conformance._hints import hints, hints_on_kind
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._judges.verdict import FAILED, NOT_PROVIDED, PASSED, UNDECIDABLE
from kvq_ref.conformance._trials import Job, Trial

REPORT_VERSION = 1
#: A printed failure leaves out a snippet with more lines or characters than this.
_LONGEST = (24, 2500)
#: What an adapter is usually checked against.
_FORMULA = "the formula"


@dataclass(frozen=True, eq=False)
class Failure:
    """A counterexample."""

    adapter: str
    #: The arguments of the call, by name. Of a run: those of its start, and its `steps`.
    inputs: dict[str, Any]
    #: A legal result, and the candidate's: a tuple of arrays each, empty if there is none.
    expected: tuple[np.ndarray, ...]
    actual: tuple[np.ndarray, ...]
    #: What is wrong.
    problem: str
    equation: str
    #: What may be the cause.
    hints: tuple[str, ...]
    #: A program that fails in the same way.
    snippet: str
    #: The id of the case in a vectors file, or the index of the step in a run.
    where: str | int | None = None
    #: What is special about the input, such as ``"small scale"``.
    kind: str = ""
    #: The entry that `problem` names: which of the arrays, and the index into that.
    entry: tuple[int, ...] = ()
    #: If it fails only as a second call: the arguments of the first.
    earlier: dict[str, Any] | None = None

    def __str__(self) -> str:
        pairs = zip(self.actual, self.expected, strict=False)
        alike = all(
            a.shape == e.shape and a.dtype.kind == "f" and np.allclose(a, e, 1e-8, 1e-9)
            for a, e in pairs
        )
        digits = 17 if alike else 10
        lines = ["", assignment("equation", self.equation, ": ")]
        lines += [shown(name, value, digits) for name, value in self.inputs.items()]
        for name, parts in ("expected", self.expected), ("returned", self.actual):
            for number, part in enumerate(parts):
                entry = self.entry[1:] if self.entry[:1] == (number,) else ()
                lines.append(shown(name + f" {number + 1}" * (len(parts) > 1), part, digits, entry))
        short = self.snippet.count("\n") < _LONGEST[0] and len(self.snippet) < _LONGEST[1]
        code = f"\n\n{indent(self.snippet, '    ')}" if short else " run this failure's snippet."
        details = "\n".join(["", *lines, "", f"To reproduce it:{code}"])
        return self._summary("failed") + indent(details, "  ")

    def _summary(self, verb: str) -> str:
        where = f"step {self.where}" if isinstance(self.where, int) else self.where
        title = f"{self.adapter} {verb}" + f" at {where}" * (where is not None)
        texts = [self.problem[:400], *(f"Hint: {hint}" for hint in self.hints)]
        lines = (indent(fill(text, 96), "  ") for text in texts)
        return "\n".join([title + f" ({self.kind})" * bool(self.kind), *lines])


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
    #: What the verdict is about: the formula, your reference, or only a rule's gradient.
    checked: str = _FORMULA

    @property
    def verdict(self) -> str:
        """``"passed"``, ``"failed"``, ``"undecidable"`` or ``"not provided"``."""
        if self.failed:
            return FAILED
        if not self.passed + self.undecidable:
            return NOT_PROVIDED
        return PASSED if self.passed and not self.missing else UNDECIDABLE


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
        if not self.failures:
            return "\n".join(lines)
        first, *later = self.failures
        brief = [other._summary("also failed") for other in self[first.adapter].others]
        brief += [failure._summary("failed") for failure in later]
        brief += [
            "To see one in full, print report[adapter].failure or one of its .others."
        ] * bool(brief)
        return "\n\n".join(["\n".join(lines), str(first), *brief])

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
        notes = [f"checked: {result.checked}"] * (result.checked != _FORMULA)
        # The reasons matter only where few cases were decided.
        if not result.failed and 4 * result.undecidable > result.passed:
            notes += [f"{n} undecidable: {reason}" for reason, n in [*result.reasons.items()][:3]]
        line = f"  {result.adapter:{max(map(len, self.results))}}  {verdict:12}  {text}"
        return "\n".join(
            [line, *(indent(fill(note, 96, subsequent_indent="  "), "    ") for note in notes)]
        )

    def to_json(self) -> str:
        """Return the report as versioned JSON.

        It has ``format`` (``"kvq-ref report"``), ``version`` (1), ``passed``, ``dtype``, ``seed``,
        ``conventions``, ``notes``, and ``results`` with the fields of a :class:`Result` for every
        adapter. A ``failure`` is ``null`` or has the fields of a :class:`Failure`.
        """
        document = {
            "format": "kvq-ref report",
            "version": REPORT_VERSION,
            "passed": self.passed,
            "dtype": self.dtype,
            "seed": self.seed,
            "conventions": asdict(self.conventions),
            "notes": self.notes,
            "results": {r.adapter: {"verdict": r.verdict, **plain(asdict(r))} for r in self},
        }
        return json.dumps(document, allow_nan=False, default=repr)


def tally(job: Job, trials: Iterable[Trial]) -> Result:
    """Count one adapter's trials. They are gone through once, since a run's may not fit memory."""
    verdicts, reasons, tried, failed = (Counter[str]() for _ in range(4))
    worst, name = 0.0, job.adapter.name
    for trial in trials:
        verdict = trial.judgement.verdict
        verdicts[verdict] += 1
        tried.update(trial.kinds or ["plain"])
        failed.update((trial.kinds or ["plain"]) if trial.failed else ())
        worst = max(worst, trial.judgement.ratio) if verdict == PASSED else worst
        reasons.update([str(trial.judgement.problem)] * (verdict == UNDECIDABLE))
    checked = _FORMULA
    if job.reference:
        checked = "that it agrees with your reference"
    elif name.endswith("rule"):
        checked = "only that the gradient fits the cost. To check the cost too, pass reference."
    return Result(
        name,
        verdicts[PASSED],
        verdicts[FAILED],
        verdicts[UNDECIDABLE],
        worst=float(worst),
        kinds={kind: (count, tried[kind]) for kind, count in failed.most_common()},
        reasons=dict(reasons.most_common()),
        checked=checked,
    )


def result_of(
    job: Job, trials: Sequence[Trial], examples: Sequence[Trial], candidate: Any = None
) -> Result:
    """Count some trials, and add the counterexamples with hints that fit them all."""
    if not examples:
        return tally(job, trials)
    first, *rest = examples
    found, explained = hints(trials, first)
    others = tuple(
        _failure(job, x, [x.cause] if x.cause else hints_on_kind(trials, x), candidate)
        for x in (() if explained else rest)
    )
    return replace(
        tally(job, trials), failure=_failure(job, first, found, candidate), others=others
    )


def _failure(job: Job, example: Trial, found: Sequence[str], candidate: Any) -> Failure:
    arguments, problem = example.case.arguments, example.judgement.problem
    for name, old in (example.earlier or {}).items():
        if not np.array_equal(old, arguments[name]):
            problem += f" The call before it differed only in {name}."
    equation = job.adapter.equation_under(job.conventions, arguments.get("kernel"))
    if job.reference:
        equation = f"your reference, {getattr(job.reference, '__name__', 'as you passed it')}"
    return Failure(
        job.adapter.name,
        example.run or arguments,
        example.judgement.expected,
        example.reply.arrays,
        problem,
        equation,
        tuple(found),
        snippet(example, candidate, job.reference),
        example.where,
        ", ".join(sorted(example.kinds)),
        example.judgement.entry,
        example.earlier,
    )


def require_verdict(report: Report, cure: str = "") -> Report:
    """Return a report, unless it has no case that passed or failed."""
    results = report.results.values()
    if not any(result.passed or result.failed for result in results):
        reasons = dict.fromkeys(reason for result in results for reason in [*result.reasons][:3])
        raise ValueError(f"Nothing was decided: {''.join(f'{x}. ' for x in reasons)}{cure}".strip())
    return report
