"""Guesses at the cause of a failure. A convention is only named once it has been tried."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np

from kvq_ref import kernels
from kvq_ref.conformance._cases import themes
from kvq_ref.conformance._judges.conventions import OPTIONS, Conventions
from kvq_ref.conformance._judges.judgement import PASSED, Parts
from kvq_ref.conformance._judges.precision import PRECISIONS
from kvq_ref.conformance._trials import Trial, judge

#: The argument that makes each convention matter.
_NEEDS = {
    "bandwidth_form": "bandwidth",
    "rate_absorbs_bandwidth": "bandwidth",
    "gaussian_form": "kernel",
    "squared_lattice": "lattice_distances",
    "scale_rows": "lattice_distances",
    "winner": "lattice_distances",
    "batch": "X",
}
#: The sigmoids that are tried.
_STEEPNESSES = (10.0, 1.0, 2.0, 4.0, 5.0, 8.0, 20.0)
#: The adapters that return indices.
_INDICES = ("winner", "nearest_exemplars")
#: A factor is estimated from this many failures.
_SAMPLE = 9


def hints(
    trials: Sequence[Trial], example: Trial, passes_as: Callable[[str], bool]
) -> tuple[list[str], bool]:
    """Guess at the cause of the failures among `trials`, and say whether that explains them all.

    `passes_as` repeats the check with another dtype, whose cases differ.
    """
    if example.layout:
        return [], False
    # Each guess is tried on the small cases first.
    ordered = sorted(trials, key=lambda trial: sum(map(np.size, trial.case.arguments.values())))
    failures = [trial for trial in ordered if trial.failed]
    answered = [trial for trial in failures if not trial.reply.fault]
    others = [trial for trial in ordered if not trial.failed]
    found = _explanation(answered, others) if answered else []
    explained = bool(found) and len(answered) == len(failures)
    if not found and (found := _lower_precision(failures, others, passes_as)):
        explained = True
    found = found or _this_case(example)
    if len(answered) > 2 and all(map(_few_digits, answered)):
        found.append(
            "The results look right but rounded. If they were printed on their way here, give "
            "17 significant digits for float64, and 9 for float32."
        )
    nan = any("NaN" in trial.reply.fault for trial in failures)
    if nan and "bandwidth" in example.case and not explained:
        found.append(
            "A plain softmax gives 0/0 for far points. Subtract the least distance first, and "
            "for Py the least within the point's class."
        )
    return found + ([] if explained else _kernel_pattern(trials, failures)), explained


def hints_on_kind(example: Trial) -> list[str]:
    """Say what the kinds of input are for, without which a shrunk example would not fail."""
    if example.layout:
        return [f"It fails with {example.layout}, but not with plain copies of the same arrays."]
    return [
        f"It fails with {kind!r}. {themes.WHY[kind]}"
        for kind in sorted(example.kinds & set(themes.WHY))
    ]


def _explanation(failures: list[Trial], others: list[Trial]) -> list[str]:
    """Find one change under which every answer passes."""
    trials, first = failures + others, failures[0]
    small = failures[: 10 * _SAMPLE]
    some = small[:: max(len(small) // _SAMPLE, 1)]
    for conventions in _alternatives(failures):
        variants = [conventions]
        if "rate" in first.case:
            sample = [_under(trial, conventions=conventions) for trial in some]
            scale = conventions.rate_scale
            variants += [
                replace(conventions, rate_scale=scale * f) for f in _factors(sample) if f > 0
            ]
        for variant in variants:
            if _all_pass(_under(trial, conventions=variant) for trial in trials):
                return [_declare(variant, first.case.conventions)]
    for factor in _factors(some):
        if _all_pass(_divided(trial, factor) for trial in trials):
            return [f"Every {_subject(first)} is {factor:g} times the expected one."]
    loose = replace(first.case.conventions, solver_tolerance=1e-3)
    iterative = first.adapter.name.endswith(("_hull", "_budget", "_error"))
    if iterative and _all_pass(_under(t, conventions=loose) for t in trials):
        return [
            f"Every case passes with {loose!r}. If your solver stops early on purpose, pass that. "
            "If not, it would only hide a fault."
        ]
    return []


def _lower_precision(
    failures: list[Trial], others: list[Trial], passes_as: Callable[[str], bool]
) -> list[str]:
    """Name the finest format that explains every failure.

    Rounding makes small errors in many cases, so a gross or a rare fault is never put down to it.
    Nor is one that lies far below the format's rounding.
    """
    indices, small = (
        failures[0].adapter.name in _INDICES,
        sum(t.relative_error < 0.1 for t in failures),
    )
    if 5 * small < len(failures + others) and not indices:
        return []

    def explains(name: str) -> bool:
        under = partial(_under, precision=PRECISIONS[name])
        if not _all_pass(map(under, failures), 1 / 3) or any(under(t).failed for t in others):
            return False
        typical = np.median([under(trial).judgement.ratio for trial in failures[:99]])
        return (indices or bool(typical > 1e-3)) and passes_as(name)

    lower = list(PRECISIONS)[list(PRECISIONS).index(failures[0].case.precision.name) + 1 :]
    finest = next(filter(explains, lower), None)
    if finest is None:
        return []
    # The bounds are too loose to tell the narrow formats apart, so the coarser are named too.
    coarser = [] if finest == "float32" else filter(explains, lower[lower.index(finest) + 1 :])
    options = " or ".join(f'dtype="{name}"' for name in (finest, *coarser))
    return [
        f"Every error is within the rounding of {finest}. If your code really works in a lower "
        f"precision, pass {options}. If not, that would only hide a small fault."
    ]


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


def _alternatives(failures: list[Trial]) -> Iterator[Conventions]:
    """List the conventions that matter to some cases, the fewest changes first."""
    trial = failures[0]
    declared, case = trial.case.conventions, trial.case
    changes: dict[str, list[dict[str, Any]]] = {
        name: [{name: value} for value in values if value != getattr(declared, name)]
        for name, values in OPTIONS.items()
        if _NEEDS.get(name, "") in case
    }
    if "Gaussian" not in map(_kernel_name, failures):
        changes.pop("gaussian_form", None)
    if "glvq" in trial.adapter.name:
        sigmoids = [{"transfer": "sigmoid", "steepness": beta} for beta in _STEEPNESSES]
        identity = [{"transfer": "identity"}] * (declared.transfer != "identity")
        changes["transfer"] = identity + sigmoids
    for count in range(min(len(changes), 3) + 1):
        for changed in combinations(changes.values(), count):
            for choice in product(*changed):
                yield replace(declared, **ChainMap(*choice))


def _under(trial: Trial, **settings: Any) -> Trial:
    return judge(trial.adapter, replace(trial.case, **settings), trial.reply)


def _all_pass(trials: Iterator[Trial], share: float = 0.5) -> bool:
    """Say whether none fails. A `share` must pass, since a wild guess may make all undecidable."""
    passed = []
    for trial in trials:
        if trial.failed:
            return False
        passed.append(trial.judgement.verdict == PASSED)
    return sum(passed) > share * len(passed)


def _moves(trial: Trial, parts: Parts) -> list[np.ndarray]:
    """Return what a factor would act on: of a step, the move."""
    starts = trial.judgement.start or [0.0] * len(parts)
    return [part - start for part, start in zip(parts, starts, strict=True)]


def _main_part(trial: Trial) -> int:
    """Return which array of an answer a factor is sought in: beside a cost, the gradient."""
    return int(trial.adapter.returns[0] == "")


def _factors(trials: Sequence[Trial]) -> list[float]:
    """Estimate actual over expected by least squares, and list its roundings, shortest first."""
    estimates = []
    for trial in trials:
        if trial.reply.answer is None or not trial.judgement.expected:
            continue
        both = trial.reply.answer, trial.judgement.expected
        actual, expected = (_moves(trial, parts)[_main_part(trial)] for parts in both)
        with np.errstate(all="ignore"):
            factor = np.vdot(actual, expected) / np.vdot(expected, expected)
            if np.linalg.norm(actual - factor * expected) < np.linalg.norm(actual) / 2:
                estimates.append(factor)
    finite = sorted(estimate for estimate in estimates if np.isfinite(estimate) and estimate)
    if not finite or trials[0].adapter.name in _INDICES:
        return []
    middle = finite[len(finite) // 2]
    roundings = (float(f"{middle:.{digits}g}") for digits in (2, 4, 7, 16))
    return [factor for factor in dict.fromkeys(roundings) if f"{factor:g}" != "1"]


def _divided(trial: Trial, factor: float) -> Trial:
    """Judge an answer anew without a factor. A loss loses it together with its gradient."""
    if trial.reply.answer is None:
        return trial
    parts, moves = list(trial.reply.answer), _moves(trial, trial.reply.answer)
    for part in (0, 1) if trial.adapter.name.endswith("_loss") else [_main_part(trial)]:
        start = trial.judgement.start[part] if trial.judgement.start else 0.0
        parts[part] = start + moves[part] / factor
    return judge(trial.adapter, trial.case, replace(trial.reply, answer=tuple(parts)))


def _kernel_pattern(trials: Sequence[Trial], failures: Sequence[Trial]) -> list[str]:
    """Name the kernels that fail, where there are enough failures to tell."""
    failing, tried = ({_kernel_name(trial) for trial in group} for group in (failures, trials))
    if failing == tried or len(failures) < 4 * len(failing):
        return []
    return [
        f"It fails only with {', '.join(sorted(failing))}, and never with "
        f"{', '.join(sorted(tried - failing))}. If it is not meant for all, pass kernels."
    ]


def _kernel_name(trial: Trial) -> str:
    return type(trial.case.arguments.get("kernel", kernels.Kernel)).__name__
