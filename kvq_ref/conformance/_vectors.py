"""Cases and answers as JSON files, for implementations in other languages.

The `key` of a vectors file holds all of its cases once more, compressed. An answers file repeats
the key, so it can be judged alone, and by any later release: no case is ever drawn a second time.
"""

import base64
import hashlib
import json
import os
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from kvq_ref._util.files import check_replaceable, parse_json, write_whole
from kvq_ref._version import __version__
from kvq_ref.conformance._adapters import ADAPTERS, LONGEST_SIDE, Adapter, adapter_named
from kvq_ref.conformance._cases.calls import case_count, cases_of
from kvq_ref.conformance._display import plain, shortest
from kvq_ref.conformance._draws import SECOND_CALL
from kvq_ref.conformance._hints import counterexamples, why
from kvq_ref.conformance._judges.bounded import PRECISIONS
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._judges.metrics import KERNELS, is_own
from kvq_ref.conformance._judges.verdict import Arguments, Case, Parts
from kvq_ref.conformance._report import Report, require_verdict, result_of
from kvq_ref.conformance._settings import read_arguments, read_jobs, read_kernels
from kvq_ref.conformance._trials import Job, Reply, Trial, judge, read_result

VERSION = 1
VECTORS, ANSWERS = "kvq-ref vectors", "kvq-ref answers"
#: The most cases in a file, and the most that its key may unpack to.
MOST_CASES, MOST_BYTES = 30_000, 2**30
#: For each adapter, in a file that has them all. A check's number would make it huge.
SURVEY_CASES = 50
#: A rule is judged by calling it again and again, which a file cannot do.
INTERACTIVE = ("rule", "supervised_rule")

_OPENING = f'{{\n"format": "{VECTORS}",\n'
_LAYOUT = (
    f'{{"format": "{ANSWERS}", "version": {VERSION}, "key": "...", "answers": {{id: result}}}}'
)
_FIELDS = ("format", "version", "key", "conventions", "answers")
#: No case in a file has an axis this long, a square matrix this wide, or two axes this long.
_TOO_LONG, _TOO_WIDE, _TOO_BOTH = 8192, 512, 256


def write_vectors(
    path: str | os.PathLike[str],
    adapters: Sequence[str] | None = None,
    *,
    dtype: Any = None,
    kernels: Any = None,
    shapes: Any = None,
    fixed: Mapping[str, Any] | None = None,
    data: Any = None,
    seed: int = 0,
    cases: int | None = None,
) -> int:
    """Write cases as versioned JSON, and return their number. This is ``kvq-ref vectors``.

    `adapters` names those that get cases: by default all that suit the `kernels`, which then get
    only 50 `cases` each. The rest is as for :func:`check`. An earlier vectors file is replaced;
    any other file is left alone. A file can name only the built-in kernels, and its labels are
    numbers. `rule` and `supervised_rule` need several calls for a case, and so cannot be in one.

    Notes
    -----
    The file is ASCII, with a line for each case. It holds at most 30,000. Their sizes stay
    below 8,192, and 500 of them may take 50 MB unless `shapes` keeps them small. Its fields are:

    - ``format`` and ``version``, which are ``"kvq-ref vectors"`` and 1, the ``release`` that wrote
      it, ``dtype`` and ``seed``. With any dtype but float64, round each array to float32 as you
      read it.
    - ``cases``. Each has an ``id``, its ``adapter``, its ``kind`` of input and ``why`` that is
      tried, the ``inputs`` by name and in order, and ``expected``. A matrix is a list of rows, and
      a kernel an object with its ``name`` and attributes. ``expected`` is one legal answer under
      the default conventions, with ``null`` where the formula is undefined.
    - In each case, ``tolerance``. If ``expected`` is the only legal answer, this has the same
      shape, and an answer passes if no entry is further from it than that. Otherwise it is
      ``null``, and only :func:`verify` can judge the case.
    - ``key``, a long string to copy into the answers. It is the dtype, the seed and all inputs once
      more: JSON, compressed by zlib, in URL-safe Base64.
    """
    wanted = _choose(adapters, read_kernels(kernels))
    jobs = read_jobs(
        wanted, dtype, None, None, kernels, shapes, fixed, data, seed=seed, cases=cases
    )
    parts = [part for job in jobs for part in job.parts]
    if adapters is None and cases is None:
        parts = [replace(part, cases=min(case_count(part), SURVEY_CASES)) for part in parts]
    for part in parts:
        _check_portable(part)
    if sum(map(case_count, parts)) > MOST_CASES:
        raise ValueError(
            f"A file holds {MOST_CASES} cases at most. Ask for fewer, or for fewer adapters."
        )
    check_replaceable(Path(path), _is_vectors_file, "vectors")
    records = [record for part in parts for record in _records(part)]
    dtype, seed = jobs[0].dtype, jobs[0].seed
    sealed = [{name: r[name] for name in ("id", "adapter", "kind", "inputs")} for r in records]
    header = {"version": VERSION, "release": __version__, "dtype": dtype, "seed": seed}
    lines = [f"{json.dumps(name)}: {json.dumps(value)},\n" for name, value in header.items()]
    body = ",\n".join(map(_compact, records))
    key = _seal({"dtype": dtype, "seed": seed, "cases": sealed})
    write_whole(path, f'{_OPENING}{"".join(lines)}"cases": [\n{body}\n],\n"key": "{key}"\n}}\n')
    return len(records)


def _seal(content: dict[str, Any]) -> str:
    """Pack into letters, digits, ``-``, ``_`` and ``=``, none of which JSON needs to escape."""
    text = _compact(content).encode()
    if len(text) > MOST_BYTES:
        raise ValueError(
            "These cases are too large for one file. Ask for fewer, or smaller shapes."
        )
    return base64.urlsafe_b64encode(zlib.compress(text)).decode()


def _unseal(key: str) -> Any:
    """Undo `_seal`. The checksum of zlib shows any damage."""
    reader = zlib.decompressobj()
    text = reader.decompress(base64.urlsafe_b64decode(key), MOST_BYTES)
    if not reader.eof:
        raise zlib.error("the key ends early")
    return json.loads(text)


def _choose(names: Sequence[str] | None, kernels: tuple[Any, ...]) -> list[Adapter]:
    if names is None:
        suited = (a for a in ADAPTERS.values() if not kernels or any(map(a.takes, kernels)))
        return [adapter for adapter in suited if adapter.name not in INTERACTIVE]
    chosen = [
        adapter_named(name) for name in dict.fromkeys([names] if isinstance(names, str) else names)
    ]
    if not chosen or any(adapter.name in INTERACTIVE for adapter in chosen):
        raise ValueError(
            f"Name at least one adapter, and neither of {' and '.join(INTERACTIVE)}: "
            "those are called many times for a case, so only check(...) can judge them."
        )
    return chosen


def _check_portable(job: Job) -> None:
    """Refuse what a program in another language could not read from the file."""
    if any(map(is_own, job.kernels)):
        raise ValueError("A file cannot hold a kernel of your own. Only check(...) takes one.")
    values = [*job.fixed.values(), *([job.source.y] if job.source else [])]
    if any(np.asarray(value).dtype.kind in "USb" for value in values):
        raise ValueError("The labels in a file are numbers. Number your classes from 0.")
    if not np.isfinite(job.fixed.get("lattice_distances", 0)).all():
        raise ValueError("JSON cannot hold an infinite lattice distance. Use a large one.")


def _is_vectors_file(path: Path) -> bool:
    with path.open(encoding="ascii") as file:
        return file.read(len(_OPENING)) == _OPENING


def _records(job: Job) -> Iterator[dict[str, Any]]:
    """Yield a job's cases."""
    most, exact = job.adapter.most, job.dtype == "float64"
    too_large = [{axis: _TOO_LONG if most[axis] > LONGEST_SIDE else _TOO_WIDE} for axis in most]
    too_large += [dict.fromkeys(pair, _TOO_BOTH) for pair in combinations(most, 2)]
    cases = cases_of(replace(job, too_large=too_large))
    for index, (draw, arguments, earlier) in enumerate(cases):
        inputs = plain(arguments if exact else {name: shortest(x) for name, x in arguments.items()})
        # With the digest, an answer to another file's case cannot be taken for one to this.
        digest = hashlib.sha256(_compact([job.dtype, inputs]).encode()).hexdigest()[:6]
        kinds = draw.kinds | ({SECOND_CALL} if earlier else set())
        expected, tolerance = _solved(job.adapter, job.case(arguments))
        yield {
            "id": f"{job.adapter.name}-{index}-{digest}",
            "adapter": job.adapter.name,
            "kind": ", ".join(sorted(kinds)) or "plain",
            "why": why(kinds) or "It has no special values.",
            "inputs": inputs,
            "expected": plain(expected if len(expected) > 1 else expected[0]),
            "tolerance": tolerance and plain(tolerance if len(tolerance) > 1 else tolerance[0]),
        }


def _solved(adapter: Adapter, case: Case) -> tuple[Parts, Parts | None]:
    """Return a legal answer and, if it is the only one, its tolerance, rounded up to two digits."""
    unanswered = judge(adapter, case, Reply(None)).judgement
    answered = judge(adapter, case, Reply(unanswered.expected)).judgement
    # Without an answer, a judge gives the widest bound that it would allow.
    bounds = answered.tolerance and (unanswered.tolerance or answered.tolerance)
    if not answered.passed or not bounds or not all(np.isfinite(x).all() for x in bounds):
        return unanswered.expected, None
    return unanswered.expected, tuple(np.char.mod("%.1e", 1.06 * x).astype(float) for x in bounds)


def _compact(content: Any) -> str:
    return json.dumps(content, separators=(",", ":"), allow_nan=False)


# Judging the answers.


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


def _read_key(key: str) -> tuple[str, int, dict[str, tuple[Adapter, str, Arguments]]]:
    """Return the dtype, the seed and each case's adapter, kind and arguments."""
    try:
        sealed = _unseal(key)
        dtype, cases = PRECISIONS[sealed["dtype"]].dtype, {}
        for case in sealed["cases"]:
            adapter, inputs = adapter_named(case["adapter"]), case["inputs"]
            if kernel := inputs.get("kernel"):
                inputs["kernel"] = KERNELS[kernel.pop("name")](**kernel)
            cases[case["id"]] = adapter, case["kind"], read_arguments(adapter, inputs, dtype)
        return sealed["dtype"], sealed["seed"], cases
    except (zlib.error, ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(
            f'The "key" cannot be read ({error}). Copy the whole string from the vectors file; '
            "if a later release wrote that, upgrade kvq-ref."
        ) from None


def _judge_all(document: dict[str, Any]) -> Report:
    conventions = _read_conventions(document.get("conventions", {}))
    dtype, seed, cases = _read_key(document["key"])
    answers = document["answers"]
    if foreign := [name for name in answers if name not in cases]:
        raise ValueError(
            f'The key has no case "{foreign[0]}" ({len(foreign)} of {len(answers)} ids are '
            "unknown). Take the key and the ids from the same vectors file."
        )
    jobs = {adapter.name: Job(adapter, dtype, conventions) for adapter, _, _ in cases.values()}
    trials, missing, results = defaultdict[str, list[Trial]](list), defaultdict(list), {}
    for name, (adapter, kind, arguments) in cases.items():
        if name in answers:
            reply = read_result(adapter, arguments, _numbers(name, answers[name]))
            trial = judge(adapter, jobs[adapter.name].case(arguments), reply)
            kinds = frozenset(kind.split(", ")) - {"plain"}
            trials[adapter.name].append(replace(trial, kinds=kinds, where=name))
        else:
            missing[adapter.name].append(name)
    for name, job in jobs.items():
        # The candidate cannot be asked again, so the smallest failures stand in for shrunk ones.
        result = result_of(job, trials[name], counterexamples(trials[name]))
        results[name] = replace(result, missing=tuple(missing[name]))
    cure = f"{len(cases) - len(answers)} of {len(cases)} answers are missing."
    return require_verdict(Report(results, dtype, conventions, seed), cure)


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
