"""Guesses at the cause of a failure. Each is tried before it is named: on the answers that are at
hand, or by a further call of the candidate.
"""

from collections import ChainMap, Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np

from kvq_ref import kernels
from kvq_ref.conformance._adapters import AXES
from kvq_ref.conformance._arguments import LABELS
from kvq_ref.conformance._cases import themes
from kvq_ref.conformance._judges.conventions import OPTIONS, Conventions
from kvq_ref.conformance._judges.judgement import FAILED, PASSED, Arguments, Parts
from kvq_ref.conformance._judges.precision import PRECISIONS
from kvq_ref.conformance._trials import Reply, Trial, judge, least_clear_error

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
#: A guess is first tried on this many failures.
_SAMPLE = 9
#: A convention is named if it leaves no more than this share of the failures.
_NEARLY_ALL = 0.2


def hints(trials: Sequence[Trial], example: Trial) -> tuple[list[str], bool]:
    """Guess at the cause of the failures among `trials`, and say whether that explains them all."""
    # Each guess is tried on the small cases first.
    ordered = sorted(trials, key=lambda trial: sum(map(np.size, trial.case.arguments.values())))
    failures = [trial for trial in ordered if trial.failed]
    answered = [trial for trial in failures if not trial.reply.fault]
    others = [trial for trial in ordered if not trial.failed]
    if found := _input_dtype(example):
        return found, False
    found, explained = _convention(failures, others) if answered else ([], False)
    if answered and not found:
        found = _factor(answered, others)
        explained = bool(found) and len(answered) == len(failures)
    if answered and not found:
        found = _lower_precision(failures, others)
        explained = bool(found)
    found = found or _this_case(example)
    if len(answered) > 2 and all(map(_few_digits, answered)):
        found.append(
            "The results look right but rounded. If they were printed on their way here, give "
            "17 significant digits for float64, and 9 for float32."
        )
    if not explained:
        found += _softmax(example) + _kernel_pattern(trials, failures)
    return found, explained


def hints_on_kind(trials: Sequence[Trial], example: Trial) -> list[str]:
    """Name the kinds of input that an example has and that fail far more often than others.

    If a case with nothing special about it fails too, no kind of input is to blame.
    """
    least = least_clear_error(trials)
    clear = [(t.kinds, t.failed and t.relative_error >= least) for t in trials]
    if any(failed and not kinds for kinds, failed in clear):
        return []
    found = []
    for kind in sorted(example.kinds & set(themes.WHY)):
        having = [failed for kinds, failed in clear if kind in kinds]
        lacking = [failed for kinds, failed in clear if kind not in kinds]
        if sum(having) >= 3 and lacking and np.mean(having) > 4 * np.mean(lacking):
            found.append(
                f"It clearly fails on {sum(having)} of {len(having)} cases with {kind!r}, and on "
                f"{sum(lacking)} of {len(lacking)} others. {themes.WHY[kind]}"
            )
    return found


def _input_dtype(example: Trial) -> list[str]:
    """Find out whether the candidate is right once it gets whole numbers as floats."""
    arguments = example.case.arguments
    whole = {
        name: x.dtype
        for name, x in arguments.items()
        if name in AXES and name not in LABELS and x.dtype.kind != "f"
    }
    dtype = example.case.precision.dtype
    if not whole or not _passes_with(example, {n: arguments[n].astype(dtype) for n in whole}):
        return []
    types = " and ".join(f"{name} in {kind}" for name, kind in whole.items())
    return [
        f"It fails with {types}, but passes with the same numbers in {dtype}. Whole numbers wrap "
        "round when they are subtracted or squared, and an array of them cannot hold a fraction."
    ]


def _softmax(example: Trial) -> list[str]:
    """Find out whether a wider bandwidth cures a NaN."""
    if "NaN" not in example.reply.fault or "bandwidth" not in example.case:
        return []
    wider = (example.case["bandwidth"] * factor for factor in (1e2, 1e4, 1e8))
    if all(_asked(example, {"bandwidth": bandwidth}).reply.answer is None for bandwidth in wider):
        return []
    return [
        "The result is finite with a wider bandwidth. A plain softmax gives 0/0 for far points. "
        "Subtract the least distance first, and for Py the least within the point's class."
    ]


def _asked(trial: Trial, changes: Arguments) -> Trial:
    """Try the candidate on a changed case. One that cannot be called again gives no answer."""
    case = replace(trial.case, arguments=trial.case.arguments | changes)
    return judge(trial.adapter, case, Reply(case.ask(case.arguments)))


def _passes_with(trial: Trial, changes: Arguments) -> bool:
    return _asked(trial, changes).judgement.verdict == PASSED


def _convention(failures: list[Trial], others: list[Trial]) -> tuple[list[str], bool]:
    """Find the conventions under which the fewest answers fail, and say whether none does."""
    answered = [trial for trial in failures if not trial.reply.fault]
    some, best = _sample(answered), None
    fewest = int(_NEARLY_ALL * len(answered)) + 1
    for conventions in _alternatives(answered):
        for variant in _with_rates(conventions, some):
            under = partial(_under, conventions=variant)
            if not fewest or _failing(map(under, some), len(some) // 3) > len(some) // 3:
                continue
            if (left := _failing(map(under, answered + others), fewest - 1)) < fewest:
                best, fewest = variant, left
        if not fewest:
            break
    if best is None:
        return [], False
    left = fewest + len(failures) - len(answered)
    return [_declare(best, answered[0], left, len(failures))], not left


def _with_rates(conventions: Conventions, some: list[Trial]) -> Iterator[Conventions]:
    """Yield some conventions, and then the same with each factor on the rate that might fit."""
    if conventions != some[0].case.conventions:
        yield conventions
    if "rate" in some[0].case:
        for factor in _factors([_under(trial, conventions=conventions) for trial in some]):
            if factor > 0:
                yield replace(conventions, rate_scale=conventions.rate_scale * factor)


def _declare(conventions: Conventions, trial: Trial, left: int, failures: int) -> str:
    text = f"Every case passes with {conventions!r}."
    if left:
        text = f"With {conventions!r}, {left} cases fail in place of {failures}."
    kohonen = Conventions.kohonen()
    if kohonen == (conventions if "rate" in trial.case else replace(conventions, rate_scale=0.5)):
        text += " That is Kohonen's map, or Conventions.kohonen()."
    factor = conventions.rate_scale / trial.case.conventions.rate_scale
    if 0 < abs(factor - 1) <= 0.05:
        return f"{text} But a factor of {factor:g} is more likely a slip than a convention."
    purpose = " to see the rest" if left else ""
    return f"{text} If that is what you meant, pass it as conventions{purpose}."


def _factor(failures: list[Trial], others: list[Trial]) -> list[str]:
    """Find a constant factor, or a looser tolerance, under which every answer passes."""
    trials, first = failures + others, failures[0]
    for factor in _factors(_sample(failures)):
        if not _failing(_divided(trial, factor) for trial in trials):
            return [f"Every {_subject(first)} is {factor:g} times the expected one."]
    loose = replace(first.case.conventions, solver_tolerance=1e-3)
    iterative = first.adapter.name.endswith(("_hull", "_budget", "_error"))
    if iterative and not _failing(_under(trial, conventions=loose) for trial in trials):
        return [
            f"Every case passes with {loose!r}. If your solver stops early on purpose, pass that. "
            "If not, it would only hide a fault."
        ]
    return []


def _lower_precision(failures: list[Trial], others: list[Trial]) -> list[str]:
    """Name the finest format whose rounding explains every failure.

    Rounding makes many errors, of about the format's own size, that change at random with the
    input. A rare error, a larger one, or one that follows the input smoothly is a fault.
    """
    some, declared = _sample(failures), failures[0].case.precision.name
    if some[0].adapter.chooses or 5 * len(failures) < len(failures + others):
        return []
    # A narrow format's short range may also spoil some results entirely.
    typical = np.quantile([trial.relative_error for trial in failures[:99]], 0.4)

    def explains(name: str) -> bool:
        under = partial(_under, precision=PRECISIONS[name])
        alike = PRECISIONS[name].operand / 100 < typical < PRECISIONS[name].operand * 2
        return alike and not _failing(map(under, failures + others), share=1 / 3)

    lower = list(PRECISIONS)[list(PRECISIONS).index(declared) + 1 :]
    # The bounds are too loose to tell the narrow formats apart, so all that fit are named.
    formats = list(filter(explains, lower))
    if not formats or 2 * sum(map(_is_smooth, some)) >= len(some):
        return []
    options = " or ".join(f'dtype="{name}"' for name in formats)
    return [
        f"Every error looks like the rounding of {formats[0]}. If your code really works in a "
        f"lower precision, pass {options}. If not, that would only hide a small fault."
    ]


def _is_smooth(trial: Trial) -> bool:
    """Say whether an error stays about the same when the points are scaled by a per cent."""
    names = {"X", "W", "v", "w", "gram", "train", "test"} & set(trial.case.arguments)
    dtype = trial.case.precision.dtype
    other = _asked(trial, {name: (trial.case[name] * 0.9877).astype(dtype) for name in names})
    if other.reply.answer is None or not other.judgement.expected:
        return False
    old, new = (
        np.concatenate(
            [
                np.ravel(a - e)
                for a, e in zip(t.reply.answer or (), t.judgement.expected, strict=True)
            ]
        )
        for t in (trial, other)
    )
    return bool(np.linalg.norm(new - old) < 0.2 * np.linalg.norm(old))


def _sample(failures: list[Trial]) -> list[Trial]:
    small = failures[: 10 * _SAMPLE]
    return small[:: max(len(small) // _SAMPLE, 1)]


def _few_digits(trial: Trial) -> bool:
    """Say whether an answer looks like the right one, printed with too few digits."""
    numbers = bool(trial.judgement.expected) and not trial.adapter.chooses
    return numbers and all(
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


def _failing(trials: Iterator[Trial], most: int = 0, share: float = 0.5) -> int:
    """Count the failures, up to one more than `most`.

    A wild guess may make all cases undecidable, so it counts as that many unless a `share` pass.
    """
    verdicts = Counter[str]()
    for trial in trials:
        verdicts[trial.judgement.verdict] += 1
        if verdicts[FAILED] > most:
            break
    return verdicts[FAILED] if verdicts[PASSED] > share * verdicts.total() else most + 1


def _moves(trial: Trial, parts: Parts) -> list[np.ndarray]:
    """Return what a factor would act on: of a step, the move."""
    starts = trial.judgement.start or [0.0] * len(parts)
    return [part - start for part, start in zip(parts, starts, strict=True)]


def _main_part(trial: Trial) -> int:
    """Return which array of an answer a factor is sought in: beside a cost, the gradient."""
    return int(trial.adapter.returns[0] == "")


def _factors(trials: Sequence[Trial]) -> list[float]:
    """Estimate actual over expected by least squares, and list its roundings, shortest first.

    One or two numbers are always some multiple of the right ones, so they tell nothing.
    """
    if trials[0].adapter.chooses:
        return []
    estimates, numbers = [], 0
    for trial in trials:
        if trial.reply.answer is None or not trial.judgement.expected:
            continue
        both = trial.reply.answer, trial.judgement.expected
        actual, expected = (_moves(trial, parts)[_main_part(trial)] for parts in both)
        with np.errstate(all="ignore"):
            factor = np.vdot(actual, expected) / np.vdot(expected, expected)
            if np.linalg.norm(actual - factor * expected) < np.linalg.norm(actual) / 2:
                estimates.append(factor)
                numbers += len(np.unique(abs(expected[expected != 0])))
    finite = sorted(estimate for estimate in estimates if np.isfinite(estimate) and estimate)
    if not finite or numbers < 3:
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
