"""What the failures of a check have in common: a convention, a kind of input, or a kernel.

Each hint is tried before it is named, on the answers at hand or by a further call of the candidate.
"""

from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np

from kvq_ref.conformance._adapters import AXES
from kvq_ref.conformance._draws import WHY
from kvq_ref.conformance._judges.conventions import OPTIONS, Conventions
from kvq_ref.conformance._judges.verdict import FAILED, LABELS, PASSED
from kvq_ref.conformance._trials import ERRATIC, Reply, Trial, decidable, judge

#: The most counterexamples for one adapter.
MOST_GROUPS = 3
#: For each convention, the changes that are tried.
_CHANGES: dict[str, list[dict[str, Any]]] = {
    name: [{name: value} for value in values]
    for name, values in (OPTIONS | {"rate_scale": (1.0, 0.5, 2.0, 0.25, 4.0)}).items()
}
_CHANGES["transfer"][1:] = [
    {"transfer": "sigmoid", "steepness": beta} for beta in (10.0, 1.0, 2.0, 4.0, 5.0, 8.0, 20.0)
]
#: A convention is first tried on this many failures.
_SAMPLE = 9
#: A convention is named if it leaves no more than this share of the failures.
_NEARLY_ALL = 0.2


def counterexamples(
    trials: Sequence[Trial], shrunk: Callable[[Trial, float], Trial] = lambda trial, least: trial
) -> list[Trial]:
    """Return a small failure for each kind of input, so that one fault does not hide another.

    What is still special about a shrunk failure is what its fault needs. Every failure which has
    that too is put down to the same fault, and the next example comes from the rest.
    """
    left, found = [trial for trial in trials if trial.failed], list[Trial]()
    while left and len(found) < MOST_GROUPS:
        least = _least_clear_error(left)
        clear = (trial for trial in left if trial.relative_error >= least)
        simplest = sorted(
            clear, key=lambda t: (bool(t.earlier), t.entries > 100, len(t.kinds), t.entries)
        )
        # Once the fault is mended, the counterexample should pass.
        seed = next((t for t in simplest[:10] if decidable(t.adapter, t.case)), simplest[0])
        found.append(example := shrunk(seed, least))
        if example.cause == ERRATIC:  # which cases fail is then a matter of chance
            break
        left = [trial for trial in left if not example.kinds <= trial.kinds and trial is not seed]
    return list({example.kinds: example for example in found[::-1]}.values())[::-1]


def _least_clear_error(trials: Iterable[Trial]) -> float:
    """Return the least `relative_error` of a counterexample that does not look like rounding."""
    return min(max((t.relative_error for t in trials if t.failed), default=0) / 10, 1e-3)


def hints(trials: Sequence[Trial], example: Trial) -> tuple[list[str], bool]:
    """Return hints at the cause of an `example`, and whether they explain all failing `trials`."""
    if example.cause:
        return [example.cause], False
    if found := _input_dtype(example):
        return found, False
    found, explained = _convention(sorted(trials, key=lambda trial: trial.entries))
    if not explained:
        found += _kernel_pattern(trials) + hints_on_kind(trials, example)
    return found, explained


def hints_on_kind(trials: Sequence[Trial], example: Trial) -> list[str]:
    """Name the kinds of input that an example has and that fail far more often than others.

    If a case with nothing special about it fails too, no kind of input is to blame.
    """
    least = _least_clear_error(trials)
    clear = [(t.kinds, t.failed and t.relative_error >= least) for t in trials]
    if any(failed and not kinds for kinds, failed in clear):
        return []
    found = []
    for kind in sorted(example.kinds):
        having = [failed for kinds, failed in clear if kind in kinds]
        lacking = [failed for kinds, failed in clear if kind not in kinds]
        if sum(having) >= 2 and lacking and np.mean(having) > 4 * np.mean(lacking):
            found.append(
                f"It clearly fails on {sum(having)} of {len(having)} cases with {kind!r}, and on "
                f"{sum(lacking)} of {len(lacking)} others. {why([kind])}".strip()
            )
    return found


def why(kinds: Iterable[str]) -> str:
    """Say what some kinds of input can show."""
    twists = dict.fromkeys(kind.partition(" in ")[0] for kind in sorted(kinds))
    return " ".join(WHY[twist] for twist in twists if twist in WHY)


def _input_dtype(example: Trial) -> list[str]:
    """Find out whether the candidate is right once it gets whole numbers as floats."""
    case, dtype = example.case, example.case.precision.dtype
    arrays = {name: x for name, x in case.arguments.items() if name in AXES and name not in LABELS}
    whole = {name: x for name, x in arrays.items() if x.dtype.kind != "f"}
    if not whole:
        return []
    floats = case.arguments | {name: x.astype(dtype) for name, x in whole.items()}
    again = judge(example.adapter, replace(case, arguments=floats), Reply(case.ask(floats)))
    types = " and ".join(f"{name} in {x.dtype}" for name, x in whole.items())
    text = (
        f"It fails with {types}, but passes with the same numbers in {dtype}. Whole numbers wrap "
        "round when they are subtracted or squared, and an array of them cannot hold a fraction."
    )
    return [text] if again.judgement.passed else []


def _convention(trials: list[Trial]) -> tuple[list[str], bool]:
    """Find the conventions under which the fewest answers fail, and say whether none does."""
    failures = [trial for trial in trials if trial.failed]
    answered = [trial for trial in failures if not trial.reply.fault]
    if not answered or answered[0].case.reference:
        return [], False
    small = answered[: 10 * _SAMPLE]
    some, others = small[:: max(len(small) // _SAMPLE, 1)], [t for t in trials if not t.failed]
    best, fewest = None, int(_NEARLY_ALL * len(answered)) + 1
    for conventions in _alternatives(answered):
        promising = _failing(some, conventions, len(some) // 3) <= len(some) // 3
        if promising and (left := _failing(answered + others, conventions, fewest - 1)) < fewest:
            best, fewest = conventions, left
        if not fewest:
            break
    if best is None:
        return [], False
    text = f"Every case passes with {best!r}."
    if left := fewest + len(failures) - len(answered):
        text = f"With {best!r}, {left} cases fail in place of {len(failures)}."
    if Conventions.kohonen() == (best if "rate" in some[0].case else replace(best, rate_scale=0.5)):
        text += " That is Kohonen's map, or Conventions.kohonen()."
    purpose = " to see the rest" if left else ""
    return [f"{text} If that is what you meant, pass it as conventions{purpose}."], not left


def _alternatives(failures: list[Trial]) -> Iterator[Conventions]:
    """List the other conventions that matter to some cases, the fewest changes first."""
    adapter, declared = failures[0].adapter, failures[0].case.conventions
    kernels = {_kernel_name(t): t.case.arguments.get("kernel") for t in failures}.values()

    def equations(change: dict[str, Any]) -> list[str]:
        return [adapter.equation_under(replace(declared, **change), kernel) for kernel in kernels]

    changes = [[x for x in each if equations(x) != equations({})] for each in _CHANGES.values()]
    for count in range(1, 5):
        for changed in combinations(changes, count):
            for choice in product(*changed):
                yield replace(declared, **ChainMap(*choice))


def _failing(trials: Sequence[Trial], conventions: Conventions, most: int) -> int:
    """Count the answers that fail under other conventions, up to one more than `most`.

    A wild guess may make all cases undecidable, so it counts as that many unless half of them pass.
    """
    verdicts = Counter[str]()
    for trial in trials:
        case = replace(trial.case, conventions=conventions)
        verdicts[judge(trial.adapter, case, trial.reply).judgement.verdict] += 1
        if verdicts[FAILED] > most:
            break
    return verdicts[FAILED] if 2 * verdicts[PASSED] > verdicts.total() else most + 1


def _kernel_pattern(trials: Sequence[Trial]) -> list[str]:
    """Name the kernels that fail, where there are enough failures to tell."""
    failures = [trial for trial in trials if trial.failed]
    failing, tried = ({_kernel_name(trial) for trial in group} for group in (failures, trials))
    if failing == tried or len(failures) < 4 * len(failing):
        return []
    return [
        f"It fails only with {', '.join(sorted(failing))}, and never with "
        f"{', '.join(sorted(tried - failing))}. If it is not meant for all, pass kernels."
    ]


def _kernel_name(trial: Trial) -> str:
    return type(trial.case.arguments.get("kernel")).__name__
