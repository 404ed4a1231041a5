"""Guesses at the cause of a failure. A convention is only named once it has been tried."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np

from kvq_ref import kernels
from kvq_ref.conformance._judges.bounded import PRECISIONS
from kvq_ref.conformance._judges.conventions import OPTIONS, Conventions
from kvq_ref.conformance._judges.judgement import PASSED
from kvq_ref.conformance._trials import Trial, clear_enough, judge

#: The argument that makes each convention matter.
_NEEDS = {
    "bandwidth_form": "bandwidth",
    "rate_absorbs_bandwidth": "bandwidth",
    "gaussian_form": "kernel",
    "squared_lattice": "lattice_distances",
    "scale_rows": "lattice_distances",
    "winner": "lattice_distances",
    "batch": "labels",
}
#: A factor is estimated from this many failures.
_SAMPLE = 9


def hints(trials: Sequence[Trial], example: Trial) -> list[str]:
    """Explain the failures among `trials`, of which `example` is the one that is shown."""
    failures = [trial for trial in trials if trial.failed]
    answered = [trial for trial in failures if not trial.reply.fault]
    found = []
    if answered:
        others = [trial for trial in trials if not trial.failed]
        found += _explanation(answered, others) or _this_case(example)
    if len(answered) > 2 and all(map(_few_digits, answered)):
        found.append(
            "The results look right but rounded. If they were printed on their way here, give "
            "17 significant digits for float64, and 9 for float32."
        )
    if (
        any("NaN" in trial.reply.fault for trial in failures)
        and "bandwidth" in example.case.arguments
    ):
        found.append(
            "A plain softmax gives 0/0 for far points. Subtract the least distance first, and "
            "for Py the least within the point's class."
        )
    return found + _pattern(trials, failures)


def _explanation(failures: list[Trial], others: list[Trial]) -> list[str]:
    """Find one change under which every answer passes."""
    trials, first = failures + others, failures[0]
    for conventions in _alternatives(first):
        variants = [conventions]
        if "rate" in first.case.arguments:
            sample = [_under(trial, conventions=conventions) for trial in failures[:_SAMPLE]]
            scale = conventions.rate_scale
            variants += [
                replace(conventions, rate_scale=scale * f) for f in _factors(sample) if f > 0
            ]
        for variant in variants:
            if _all_pass(_under(trial, conventions=variant) for trial in trials):
                return [_declare(variant, first.case.conventions)]
    for factor in _factors(failures[:_SAMPLE]):
        if _all_pass(_divided(trial, factor) for trial in trials):
            return [f"Every {_subject(first)} is {factor:g} times the expected one."]
    if _all_pass(_under(trial, precision=PRECISIONS["float32"]) for trial in trials):
        return [
            'Every error is within float32\'s rounding. If it works in that, pass dtype="float32".'
        ]
    loose = replace(first.case.conventions, solver_tolerance=1e-3)
    if "gamma" in first.case.arguments and _all_pass(_under(t, conventions=loose) for t in trials):
        return [f"Every case passes with {loose!r}: the solver may just stop early."]
    return []


def _declare(conventions: Conventions, declared: Conventions) -> str:
    text = f"Every case passes with {conventions!r}."
    factor = conventions.rate_scale / declared.rate_scale
    if abs(factor - 1) > 0.05 or factor == 1:
        return f"{text} If that is what you meant, pass it as conventions."
    return f"{text} But a factor of {factor:g} is more likely a slip than a convention."


def _few_digits(trial: Trial) -> bool:
    """Say whether an answer looks like the right one, printed with too few digits."""
    return bool(trial.judgement.expected) and all(
        np.allclose(actual, expected, rtol=1e-5, atol=1e-6 * abs(expected).max())
        and all(float(f"{x:.9g}") == x for x in actual.flat)
        for actual, expected in zip(trial.reply.arrays, trial.judgement.expected, strict=True)
    )


def _this_case(trial: Trial) -> list[str]:
    for factor in _factors([trial]):
        if not _divided(trial, factor).failed:
            return [f"In this case the {_subject(trial)} is {factor:g} times the expected one."]
    return []


def _subject(trial: Trial) -> str:
    if "distances" in trial.case.arguments:
        return "gradient"
    return "result" if trial.judgement.start is None else "step"


def _alternatives(trial: Trial) -> Iterator[Conventions]:
    """List the conventions that matter to a case, the fewest changes first."""
    declared, arguments = trial.case.conventions, trial.case.arguments
    names = [name for name in OPTIONS if _NEEDS[name] in arguments]
    for count in range(min(len(names), 3) + 1):
        for changed in combinations(names, count):
            values = (
                [v for v in OPTIONS[name] if v != getattr(declared, name)] for name in changed
            )
            for choice in product(*values):
                yield replace(declared, **dict(zip(changed, choice, strict=True)))


def _under(trial: Trial, **terms: Any) -> Trial:
    return judge(trial.adapter, replace(trial.case, **terms), trial.reply)


def _all_pass(trials: Iterator[Trial]) -> bool:
    """Say whether none fails. Most must pass, since a wild guess may make all undecidable."""
    passed = []
    for trial in trials:
        if trial.failed:
            return False
        passed.append(trial.judgement.verdict == PASSED)
    return 2 * sum(passed) > len(passed)


def _scaled_part(trial: Trial) -> int:
    """Return the part of an answer that a factor acts on: of a rule, the gradient."""
    return int("distances" in trial.case.arguments)


def _start(trial: Trial) -> Any:
    return 0.0 if trial.judgement.start is None else trial.judgement.start[0]


def _factors(trials: Sequence[Trial]) -> list[float]:
    """Estimate actual over expected by least squares, and list its roundings, shortest first."""
    estimates = []
    for trial in trials:
        if trial.reply.answer is None or not trial.judgement.expected:
            continue
        part = _scaled_part(trial)
        actual = trial.reply.answer[part] - _start(trial)
        expected = trial.judgement.expected[part] - _start(trial)
        with np.errstate(all="ignore"):
            estimates.append(np.vdot(actual, expected) / np.vdot(expected, expected))
    finite = sorted(estimate for estimate in estimates if np.isfinite(estimate) and estimate)
    if not finite or trials[0].adapter.name in ("winner", "nearest_exemplars"):
        return []
    middle = finite[len(finite) // 2]
    roundings = (float(f"{middle:.{digits}g}") for digits in (2, 4, 7, 16))
    return [factor for factor in dict.fromkeys(roundings) if f"{factor:g}" != "1"]


def _divided(trial: Trial, factor: float) -> Trial:
    if trial.reply.answer is None:
        return trial
    parts, part = list(trial.reply.answer), _scaled_part(trial)
    parts[part] = _start(trial) + (parts[part] - _start(trial)) / factor
    return judge(trial.adapter, trial.case, replace(trial.reply, answer=tuple(parts)))


def _pattern(trials: Sequence[Trial], failures: Sequence[Trial]) -> list[str]:
    """Say what the failures have in common, where there are enough to tell."""
    if len(failures) < 4:
        return []
    found = []
    failing, tried = ({_kernel_name(trial) for trial in group} for group in (failures, trials))
    if failing != tried and len(failures) >= 4 * len(failing):
        found.append(
            f"It fails only with {', '.join(sorted(failing))}, and never with "
            f"{', '.join(sorted(tried - failing))}. If it is not meant for all, pass kernels."
        )
    clarity = clear_enough(failures)
    themes = [trial.theme for trial in failures if trial.clarity >= clarity]
    commonest = max(sorted(set(themes)), key=themes.count)
    for theme in failures[0].adapter.themes:
        share = sum(trial.theme == theme.name for trial in trials) / len(trials)
        if theme.name == commonest and share < 0.25 and themes.count(commonest) >= len(themes) / 2:
            found.append(
                f"The clearest failures are mostly of the kind {theme.name!r}. {theme.why}"
            )
    return found


def _kernel_name(trial: Trial) -> str:
    return type(trial.case.arguments.get("kernel", kernels.Kernel)).__name__
