"""Cases as JSON, for implementations in other languages.

The file's `key` holds all of its cases once more, compressed. An answers file repeats the key, so
it can be judged alone, and by any later release: no case is ever generated a second time.
"""

import base64
import hashlib
import json
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kvq_ref._util.files import write_whole
from kvq_ref._util.validation import check_count
from kvq_ref._version import __version__
from kvq_ref.conformance._adapters import ADAPTERS, Adapter, adapter_named
from kvq_ref.conformance._cases.inputs import is_own
from kvq_ref.conformance._reporting.display import plain
from kvq_ref.conformance._schedule import build, case_count, schedule
from kvq_ref.conformance._settings import Settings, for_adapter, read_kernels, read_settings
from kvq_ref.conformance._trials import solution

VERSION = 1
VECTORS, ANSWERS = "kvq-ref vectors", "kvq-ref answers"
#: The most cases in a file, and the most that its key may unpack to.
MOST_CASES, MOST_BYTES = 30_000, 2**30
#: For each adapter, in a file that has them all. A check's number would make it huge.
SURVEY_CASES = 50
#: A rule is judged by calling it again and again, which a file cannot do.
INTERACTIVE = ("rule", "supervised_rule")

_OPENING = f'{{\n"format": "{VECTORS}",\n'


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
    The file is ASCII, with a line for each case. It holds at most 30,000, and 500 of them may take
    70 MB unless `shapes` keeps them small. Its fields are:

    - ``format`` and ``version``, which are ``"kvq-ref vectors"`` and 1, the ``release`` that wrote
      it, ``dtype`` and ``seed``. With any dtype but float64, round each array to float32 as you
      read it.
    - ``cases``. Each has an ``id``, its ``adapter``, its ``kind`` of input and ``why`` that is
      tried, the ``inputs`` by name and in order, and ``expected``. A matrix is a list of rows, and
      a kernel an object with its ``name`` and attributes. ``expected`` is one legal answer under
      the default conventions, for debugging, with ``null`` where the formula is undefined.
    - ``key``, a long string to copy into the answers. It is the dtype, the seed and all inputs once
      more: JSON, compressed by zlib, in URL-safe Base64.
    """
    wanted, seed = _choose(adapters, read_kernels(kernels)), check_count("seed", seed, minimum=0)
    settings, chosen = read_settings(wanted, dtype, None, kernels, shapes, False, fixed, data), []
    _check_portable(settings)
    for adapter in wanted:
        own = for_adapter(adapter, settings)
        count = case_count(adapter, own, cases)
        survey = adapters is None and cases is None
        chosen.append((adapter, own, min(count, SURVEY_CASES) if survey else count))
    if sum(count for *_, count in chosen) > MOST_CASES:
        raise ValueError(
            f"A file holds {MOST_CASES} cases at most. Ask for fewer, or for fewer adapters."
        )
    _check_target(Path(path))
    records = [
        record for adapter, own, count in chosen for record in _records(adapter, own, seed, count)
    ]
    sealed = [{name: r[name] for name in ("id", "adapter", "kind", "inputs")} for r in records]
    header = {"version": VERSION, "release": __version__, "dtype": settings.dtype, "seed": seed}
    lines = [f"{json.dumps(name)}: {json.dumps(value)},\n" for name, value in header.items()]
    body = ",\n".join(map(_compact, records))
    key = seal({"dtype": settings.dtype, "seed": seed, "cases": sealed})
    write_whole(path, f'{_OPENING}{"".join(lines)}"cases": [\n{body}\n],\n"key": "{key}"\n}}\n')
    return len(records)


def seal(content: dict[str, Any]) -> str:
    """Pack into letters, digits, ``-``, ``_`` and ``=``, none of which JSON needs to escape."""
    text = _compact(content).encode()
    if len(text) > MOST_BYTES:
        raise ValueError(
            "These cases are too large for one file. Ask for fewer, or smaller shapes."
        )
    return base64.urlsafe_b64encode(zlib.compress(text)).decode()


def unseal(key: str) -> Any:
    """Undo `seal`. The checksum of zlib shows any damage."""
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


def _check_portable(settings: Settings) -> None:
    """Refuse what a program in another language could not read from the file."""
    if any(map(is_own, settings.kernels)):
        raise ValueError("A file cannot hold a kernel of your own. Only check(...) takes one.")
    values = [*settings.fixed.values(), *([settings.data.y] if settings.data else [])]
    if any(np.asarray(value).dtype.kind in "USb" for value in values):
        raise ValueError("The labels in a file are numbers. Number your classes from 0.")
    if not np.isfinite(settings.fixed.get("lattice_distances", 0)).all():
        raise ValueError("JSON cannot hold an infinite lattice distance. Use a large one.")


def _check_target(path: Path) -> None:
    if not path.parent.is_dir():
        raise ValueError(f"The folder {path.parent} does not exist. Make it first.")
    if path.is_file():
        with path.open("rb") as file:
            opening = file.read(2 * len(_OPENING)).replace(b"\r\n", b"\n")
        if not opening or opening.startswith(_OPENING.encode()):
            return
    if path.exists():
        raise ValueError(
            f"{path} exists and is no vectors file. Choose another name, or remove it."
        )


def _records(
    adapter: Adapter, settings: Settings, seed: int, cases: int
) -> Iterator[dict[str, Any]]:
    for index, (theme, choices) in enumerate(schedule(adapter, settings, seed, cases)):
        arguments = build(adapter, settings, choices)
        inputs = {name: _shortest(value, settings.dtype) for name, value in arguments.items()}
        # With the digest, an answer to another file's case cannot be taken for one to this.
        digest = hashlib.sha256(_compact([settings.dtype, inputs]).encode()).hexdigest()[:6]
        expected = plain(solution(adapter, settings.case(arguments)))
        yield {
            "id": f"{adapter.name}-{index}-{digest}",
            "adapter": adapter.name,
            "kind": theme.name,
            "why": theme.why,
            "inputs": inputs,
            "expected": expected if len(expected) > 1 else expected[0],
        }


def _shortest(value: Any, dtype: str) -> Any:
    """Give a float32 its few digits, and not those of the float64 that equals it."""
    if isinstance(value, np.ndarray) and value.dtype == np.float32 and dtype != "float64":
        short = value.astype(str).astype(np.float64)
        value = np.where(short.astype(np.float32) == value, short, value)
    return plain(value)


def _compact(content: Any) -> str:
    return json.dumps(content, separators=(",", ":"), allow_nan=False)
