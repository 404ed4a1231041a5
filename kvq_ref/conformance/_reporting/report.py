"""What a check found, for people and for programs."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from textwrap import fill, indent
from typing import Any

import numpy as np

from kvq_ref.conformance._adapters import ADAPTERS, adapter_named
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._judges.judgement import FAILED, NOT_PROVIDED, PASSED, UNDECIDABLE
from kvq_ref.conformance._reporting.display import assignment, plain, snippet, source
from kvq_ref.conformance._reporting.hints import hints
from kvq_ref.conformance._trials import Candidate, Trial

REPORT_VERSION = 1
#: A printed failure leaves out a snippet with more lines or characters than this.
_LONGEST = (120, 12_000)


@dataclass(frozen=True, eq=False)
class Failure:
    """A counterexample."""

    adapter: str
    #: The arguments of the call, by name.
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
    #: The id of the case in a vectors file, or the index of the step in a replay.
    where: str | int | None = None

    def __str__(self) -> str:
        where = f"step {self.where}" if isinstance(self.where, int) else self.where
        body = [fill(self.problem, 96), *(fill(f"Hint: {hint}", 96) for hint in self.hints), ""]
        body.append(assignment("equation", self.equation, ": "))
        pairs = zip(self.actual, self.expected, strict=False)
        alike = all(a.shape == e.shape and np.allclose(a, e, 1e-8, 1e-9) for a, e in pairs)
        with np.printoptions(
            precision=17 if alike else 10, threshold=80, edgeitems=2, linewidth=88
        ):
            for name, value in self.inputs.items():
                body.append(assignment(name, _shown(value)))
            for name, parts in ("expected", self.expected), ("returned", self.actual):
                body += [assignment(name, "\n".join(map(_shown, parts)), ": ")] * bool(parts)
        short = self.snippet.count("\n") < _LONGEST[0] and len(self.snippet) < _LONGEST[1]
        code = f"\n\n{indent(self.snippet, '    ')}" if short else " run this failure's snippet."
        body += ["", f"To reproduce it:{code}"]
        title = f"{self.adapter} failed" + ("" if where is None else f" at {where}")
        return f"{title}\n" + indent("\n".join(body), "  ")


def _shown(value: Any) -> str:
    return str(value) if isinstance(value, np.ndarray) else source(value).removeprefix("kernels.")


@dataclass(frozen=True, eq=False)
class Result:
    """The verdict on one adapter, and how many cases went each way."""

    adapter: str
    passed: int = 0
    failed: int = 0
    undecidable: int = 0
    #: The ids of the cases that an answers file leaves out, or the steps of a run that broke off.
    missing: tuple[str, ...] = ()
    #: The largest error of a case that passed, in units of its bound.
    worst: float = 0.0
    failure: Failure | None = None

    @property
    def verdict(self) -> str:
        """``"passed"``, ``"failed"``, ``"undecidable"`` or ``"not provided"``."""
        if self.failed:
            return FAILED
        if not self.passed + self.undecidable:
            return NOT_PROVIDED
        return PASSED if self.passed and not self.missing else UNDECIDABLE


def summarise(
    trials: Sequence[Trial],
    example: Trial | None,
    candidate: Candidate | None = None,
    where: str | int | None = None,
    missing: tuple[str, ...] = (),
) -> Result:
    """Count one adapter's trials, and describe the failure `example`."""
    counts = Counter(trial.judgement.verdict for trial in trials)
    ratios = [trial.judgement.ratio for trial in trials if trial.judgement.verdict == PASSED]
    adapter, failure = trials[0].adapter, None
    if example is not None:
        failure = Failure(
            adapter.name,
            example.case.arguments,
            example.judgement.expected,
            example.reply.arrays,
            example.judgement.problem,
            adapter.equation,
            tuple(hints(trials, example)),
            snippet(example, candidate),
            where,
        )
    tally = counts[PASSED], counts[FAILED], counts[UNDECIDABLE]
    return Result(adapter.name, *tally, missing, float(max(ratios, default=0)), failure)


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The verdicts of a check. Print it, or look one up as ``report["omp"]``."""

    #: The adapters that had cases.
    results: Mapping[str, Result]
    dtype: str
    conventions: Conventions = field(default_factory=Conventions)
    seed: int | None = None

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
        """A counterexample for each adapter that failed."""
        return [result.failure for result in self.results.values() if result.failure]

    def raise_for_failures(self) -> None:
        """Raise an AssertionError with the whole report, unless it has `passed`."""
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(str(self))

    def __str__(self) -> str:
        settings = [self.dtype, f"seed {self.seed}", repr(self.conventions)]
        shown = [True, self.seed is not None, self.conventions != Conventions()]
        heading = ", ".join(text for text, show in zip(settings, shown, strict=True) if show)
        lines = [f"kvq-ref conformance ({heading})", *map(self._line, self.results.values())]
        if absent := len(ADAPTERS) - len(self.results):
            lines.append(f"  {absent} other adapters: {NOT_PROVIDED}")
        return "\n\n".join(["\n".join(lines), *map(str, self.failures)])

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
        return f"  {result.adapter:{max(map(len, self.results))}}  {verdict:12}  {text}"

    def to_json(self) -> str:
        """Return the report as versioned JSON."""
        document = {
            "format": "kvq-ref report",
            "version": REPORT_VERSION,
            "passed": self.passed,
            "dtype": self.dtype,
            "seed": self.seed,
            "conventions": asdict(self.conventions),
            "results": {result.adapter: _result_record(result) for result in self},
        }
        return json.dumps(document, allow_nan=False)


def _result_record(result: Result) -> dict[str, Any]:
    record = {"verdict": result.verdict, **vars(result)}
    del record["adapter"]
    if failure := result.failure:
        record["failure"] = vars(failure) | {
            "inputs": {name: plain(value) for name, value in failure.inputs.items()},
            "expected": [plain(part) for part in failure.expected],
            "actual": [plain(part) for part in failure.actual],
        }
    return record


def decided(report: Report, cure: str) -> Report:
    """Return a report, unless it has no case that passed or failed."""
    if not any(result.passed or result.failed for result in report.results.values()):
        raise ValueError(f"Nothing was decided: {cure}")
    return report
