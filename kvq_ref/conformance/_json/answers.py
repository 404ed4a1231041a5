"""Reading and judging a file of answers."""

import json
import os
import zlib
from collections import defaultdict
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from kvq_ref._util.files import parse_json
from kvq_ref.conformance._adapters import Adapter, adapter_named
from kvq_ref.conformance._arguments import read_arguments
from kvq_ref.conformance._cases import themes
from kvq_ref.conformance._json.vectors import ANSWERS, VECTORS, VERSION, unseal
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._judges.judgement import Arguments
from kvq_ref.conformance._judges.metrics import KERNELS
from kvq_ref.conformance._reporting.groups import counterexamples
from kvq_ref.conformance._reporting.report import (
    Report,
    Result,
    require_verdict,
    tally,
    with_counterexamples,
)
from kvq_ref.conformance._settings import Settings, read_settings
from kvq_ref.conformance._trials import Trial, judge, read_result

_LAYOUT = (
    f'{{"format": "{ANSWERS}", "version": {VERSION}, "key": "...", "answers": {{id: result}}}}'
)
_FIELDS = ("format", "version", "key", "conventions", "answers")


def verify(path: str | os.PathLike[str]) -> Report:
    """Judge a JSON file of answers to :func:`write_vectors`. This is ``kvq-ref verify``.

    An adapter with no answer is not provided. One with only some cannot pass, so ask for just the
    kernels that you support.

    Raises
    ------
    ValueError
        If the file is malformed or cut short, answers other cases than its key holds, or decides
        nothing.

    Notes
    -----
    The file is in UTF-8 or UTF-16. Start the name of your own fields with ``_``. The others are:

    - ``format`` and ``version``, which are ``"kvq-ref answers"`` and 1, and the vectors' ``key``.
    - ``conventions``, which is optional and has the fields of :class:`Conventions`.
    - ``answers``, with a result for each case's id, shaped as its ``expected``. Print 17
      significant digits for float64, and 9 otherwise. Write ``null`` for a number that is not
      finite, or for a whole result if your code raised an error.
    """
    content = Path(path).read_bytes()
    try:
        return _judge_all(_read_document(content))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _read_document(content: bytes) -> dict[str, Any]:
    document = parse_json(content)
    kind = document.get("format") if isinstance(document, dict) else None
    if kind == VECTORS:
        raise ValueError(f"This is a vectors file. Answers go in a file of their own: {_LAYOUT}")
    if kind != ANSWERS:
        found = "missing" if kind is None else json.dumps(kind)[:40]
        raise ValueError(f'"format" is {found}, so this is no answers file. One is {_LAYOUT}')
    if (version := document.get("version")) != VERSION or isinstance(version, bool):
        raise ValueError(
            f'"version" is {json.dumps(version)}, but this release reads the number {VERSION}. '
            "Copy it from the vectors file; if that is newer, upgrade kvq-ref."
        )
    if unknown := [name for name in document if name not in _FIELDS and name[:1] != "_"]:
        raise ValueError(
            f'"{unknown[0]}" is no field of an answers file, which has {", ".join(_FIELDS)}. '
            "Start the name of a field of your own with _."
        )
    if not isinstance(document.get("key"), str) or not isinstance(document.get("answers"), dict):
        raise ValueError(
            f'It needs the vectors file\'s "key" and an object of "answers": {_LAYOUT}'
        )
    return document


def _read_conventions(given: Any) -> Conventions:
    names = [field.name for field in fields(Conventions)]
    if not isinstance(given, dict) or not set(given) <= set(names):
        raise ValueError(f'"conventions" must be an object with some of {", ".join(names)}.')
    return Conventions(**given)


def _read_key(
    key: str, conventions: Conventions
) -> tuple[Settings, int, dict[str, tuple[Adapter, str, Arguments]]]:
    """Return the settings, the seed and each case's adapter, kind and arguments."""
    try:
        sealed = unseal(key)
        settings, cases = read_settings([], sealed["dtype"], conventions), {}
        dtype = settings.precision.dtype
        for case in sealed["cases"]:
            adapter, inputs = adapter_named(case["adapter"]), case["inputs"]
            if kernel := inputs.get("kernel"):
                inputs["kernel"] = KERNELS[kernel.pop("name")](**kernel)
            cases[case["id"]] = adapter, case["kind"], read_arguments(adapter, inputs, dtype)
        return settings, sealed["seed"], cases
    except (zlib.error, ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(
            f'The "key" cannot be read ({error}). Copy the whole string from the vectors file; '
            "if a later release wrote that, upgrade kvq-ref."
        ) from None


def _judge_all(document: dict[str, Any]) -> Report:
    conventions = _read_conventions(document.get("conventions", {}))
    settings, seed, cases = _read_key(document["key"], conventions)
    answers = document["answers"]
    if foreign := [name for name in answers if name not in cases]:
        raise ValueError(
            f'The key has no case "{foreign[0]}" ({len(foreign)} of {len(answers)} ids are '
            "unknown). Take the key and the ids from the same vectors file."
        )
    trials: dict[str, list[Trial]] = {adapter.name: [] for adapter, _, _ in cases.values()}
    missing = defaultdict(list)
    for name, (adapter, kind, arguments) in cases.items():
        if name in answers:
            reply = read_result(adapter, arguments, _numbers(name, answers[name]))
            trial = judge(adapter, settings.case(arguments), reply)
            kinds = frozenset([kind]) - {themes.PLAIN.name, themes.FRACTIONS.name}
            trials[adapter.name].append(replace(trial, theme=kind, kinds=kinds, where=name))
        else:
            missing[adapter.name].append(name)
    results = {name: _result(name, found, tuple(missing[name])) for name, found in trials.items()}
    cure = f"{len(cases) - len(answers)} of {len(cases)} answers are missing."
    return require_verdict(Report(results, settings.dtype, conventions, seed), cure)


def _numbers(name: str, result: Any) -> Any:
    """Refuse what is no number or nested list of them. Within a list, null stands for NaN."""
    pending = [result]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += item
        elif item is not None and type(item) not in (int, float):
            raise ValueError(
                f'The answer to "{name}" holds {json.dumps(item)[:40]}. It must be nested lists of '
                "numbers, without quotes."
            )
    return result


def _result(adapter: str, trials: list[Trial], missing: tuple[str, ...]) -> Result:
    # The candidate cannot be asked again, so the smallest failures stand in for shrunk ones.
    result = replace(tally(adapter, trials), missing=missing)
    return with_counterexamples(result, trials, counterexamples(trials))
