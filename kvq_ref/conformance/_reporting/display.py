"""Arguments and results as Python source, and as JSON."""

import re
import sys
from importlib.machinery import PathFinder
from textwrap import indent
from typing import Any

import numpy as np

from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._trials import Trial
from kvq_ref.kernels import Kernel


def source(value: Any) -> str:
    """Return Python code for an argument or a result, with every digit that it needs."""
    if isinstance(value, Kernel):
        parameters = ", ".join(f"{name}={plain(x)!r}" for name, x in vars(value).items())
        return f"kernels.{type(value).__name__}({parameters})"
    if isinstance(value, dict):
        return f"dict({', '.join(f'{name}={source(x)}' for name, x in value.items())})"
    if isinstance(value, list):
        return "[" + ",\n ".join(map(source, value)) + "]"
    if not isinstance(value, np.ndarray):
        return repr(plain(value))
    dtype = ', dtype="float32"' if value.dtype == np.float32 else ""
    if value.ndim < 2:
        return f"np.array({_row(value)}{dtype})"
    rows = [_row(row) for row in value]
    gap = ", " if sum(map(len, rows)) < 60 else ",\n" + " " * len("np.array([")
    return f"np.array([{gap.join(rows)}]{dtype})"


def shown(value: Any) -> str:
    """Return an argument for people to read, with the middle of a long one left out."""
    if isinstance(value, list) and len(value) > 8:
        return (
            f"{source(value[:2])[:-1]},\n ... {len(value) - 5} more ...\n {source(value[-3:])[1:]}"
        )
    return str(value) if isinstance(value, np.ndarray) else source(value).removeprefix("kernels.")


def around(array: np.ndarray, index: tuple[int, ...]) -> tuple[str, np.ndarray]:
    """Return the slices and the entries round an index, unless NumPy prints the array whole."""
    if array.size <= np.get_printoptions()["threshold"] or array.ndim != len(index):
        return "", array
    spans = [(max(i - 1, 0), min(i + 2, size)) for i, size in zip(index, array.shape, strict=True)]
    text = ", ".join(f"{first}:{end}" for first, end in spans)
    return f"[{text}]", array[tuple(slice(*span) for span in spans)]


def _row(values: np.ndarray) -> str:
    if values.ndim != 1:
        return f"[{', '.join(map(_row, values))}]" if values.ndim else _row(values[None])[1:-1]
    if values.dtype.kind != "f":
        return repr(values.tolist())
    text = ", ".join(map(str, values))
    return "[" + (re.sub("-?inf|nan", r'float("\g<0>")', text) if "n" in text else text) + "]"


def plain(value: Any) -> Any:
    """Return lists and numbers that JSON can hold. What is not finite becomes None."""
    if isinstance(value, Kernel):
        return {"name": type(value).__name__, **{name: plain(x) for name, x in vars(value).items()}}
    if isinstance(value, dict):
        return {name: plain(x) for name, x in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    array = np.asarray(value)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
    return array.tolist()


def assignment(name: str, code: str, sign: str = " = ") -> str:
    """Return ``name = code``, with further lines kept under the first."""
    return name + sign + code.replace("\n", "\n" + " " * len(name + sign))


def snippet(trial: Trial, candidate: Any) -> str:
    """Return a program that fails as `trial` did."""
    case, arguments = trial.case, trial.run or trial.case.arguments
    names, settings = ["check_case"], f', dtype="{case.precision.name}"'
    if case.conventions != Conventions():
        names, settings = ["Conventions", *names], f"{settings}, conventions={case.conventions!r}"
    settings += ", layouts=True" * bool(trial.layout)
    judged = "stateful(candidate)" if trial.run else "candidate"
    call = f'check_case("{trial.adapter.name}", {judged}, arguments{settings})'
    return "\n".join(
        [
            "import numpy as np",
            *["from kvq_ref import kernels"] * ("kernel" in arguments),
            f"from kvq_ref.conformance import {', '.join(names + ['stateful'] * bool(trial.run))}",
            _candidate(trial, candidate.start if trial.run else candidate),
            "arguments = dict(",
            *(
                indent(assignment(key, source(x), "=") + ",", "    ")
                for key, x in arguments.items()
            ),
            ")",
            f"{call}.raise_for_failures()",
        ]
    )


def _candidate(trial: Trial, candidate: Any) -> str:
    """Import the candidate if a fresh interpreter can. Otherwise stand in with its answer."""
    module = getattr(candidate, "__module__", None) or "__main__"
    name = getattr(candidate, "__qualname__", "")
    named = module != "__main__" and getattr(sys.modules.get(module), name, 0) is candidate
    if named and PathFinder.find_spec(module.partition(".")[0]):
        return f"from {module} import {name} as candidate"
    recorded = ", ".join(" ".join(source(part).split()) for part in trial.reply.arrays)
    if len(trial.reply.arrays) > 1:
        recorded = f"({recorded})"
    return (
        "# Put your function here. This one repeats what it returned.\n"
        f"candidate = {'lambda *_: ' * (2 if trial.run else 1)}{recorded or None}"
    )
