"""Arguments and results as Python source, and as JSON."""

import re
import sys
from importlib.machinery import PathFinder
from textwrap import indent
from typing import Any

import numpy as np

from kvq_ref.conformance._cases.inputs import is_own
from kvq_ref.conformance._cases.layouts import LAYOUTS
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._trials import Trial
from kvq_ref.kernels import Kernel

#: A snippet does not spell out arguments with more entries than this.
_MOST_ENTRIES = 2_000_000


def source(value: Any) -> str:
    """Return Python code for an argument or a result, with every digit that it needs."""
    if isinstance(value, Kernel):
        parameters = (f"{name}={source(x)}" for name, x in _parameters(value).items())
        return (
            f"{'' if is_own(value) else 'kernels.'}{type(value).__name__}({', '.join(parameters)})"
        )
    if isinstance(value, dict):
        return f"dict({', '.join(f'{name}={source(x)}' for name, x in value.items())})"
    if isinstance(value, list):
        return "[" + ",\n ".join(map(source, value)) + "]"
    if not isinstance(value, np.ndarray):
        return repr(plain(value))
    dtype = "" if _is_usual(value) else f', dtype="{value.dtype}"'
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


def remarks(value: Any, dtype: bool = True) -> str:
    """Return what the print of an array does not show: a shortened one's shape, an odd dtype."""
    if not isinstance(value, np.ndarray):
        return ""
    shortened = value.size > np.get_printoptions()["threshold"]
    odd = dtype and not _is_usual(value) and value.dtype != np.float32
    facts = [f"shape {' x '.join(map(str, value.shape))}"] * shortened + [str(value.dtype)] * odd
    return f" ({', '.join(facts)})" if facts else ""


def _is_usual(array: np.ndarray) -> bool:
    """Say whether NumPy would give a list of the array's entries this dtype by itself."""
    return array.dtype in (np.float64, np.int64) or array.dtype.kind in "bUS"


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
        return {"name": type(value).__name__, **plain(_parameters(value))}
    if isinstance(value, dict):
        return {name: plain(x) for name, x in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    array = np.asarray(value)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
    return array.tolist()


def _parameters(kernel: Kernel) -> dict[str, Any]:
    """Return a kernel's parameters in the order of its constructor, without what it caches."""
    names = kernel.get_params(deep=False)
    return {name: value for name, value in vars(kernel).items() if name in names}


def assignment(name: str, code: str, sign: str = " = ") -> str:
    """Return ``name = code``, with further lines kept under the first."""
    return name + sign + code.replace("\n", "\n" + " " * len(name + sign))


def snippet(trial: Trial, candidate: Any) -> str:
    """Return a program that fails as `trial` did."""
    case, arguments = trial.case, trial.run or trial.case.arguments
    names, settings = ["check_case"], f', dtype="{case.precision.name}"'
    if case.conventions != Conventions():
        names, settings = ["Conventions", *names], f"{settings}, conventions={case.conventions!r}"
    settings += ", layouts=True" * (trial.layout in LAYOUTS)
    judged = "stateful(candidate)" if trial.run else "candidate"
    call = f'check_case("{trial.adapter.name}", {judged}, arguments{settings})'
    return "\n".join(
        [
            "import numpy as np",
            *([_kernel(arguments["kernel"])] if "kernel" in arguments else []),
            f"from kvq_ref.conformance import {', '.join(names + ['stateful'] * bool(trial.run))}",
            _candidate(trial, candidate.start if trial.run else candidate),
            _arguments(arguments),
            f"{call}.raise_for_failures()",
        ]
    )


def _arguments(arguments: dict[str, Any]) -> str:
    if sum(x.size for x in arguments.values() if isinstance(x, np.ndarray)) > _MOST_ENTRIES:
        return "arguments = report.failures[0].inputs  # they are too large to print"
    lines = (
        indent(assignment(name, source(x), "=") + ",", "    ") for name, x in arguments.items()
    )
    return "\n".join(["arguments = dict(", *lines, ")"])


def _kernel(kernel: Kernel) -> str:
    if not is_own(kernel):
        return "from kvq_ref import kernels"
    return _import(type(kernel)) or f"# Define your kernel {type(kernel).__name__} here."


def _import(thing: Any) -> str:
    """Return the line by which a fresh interpreter imports a function or a class, if any."""
    module = getattr(thing, "__module__", None) or "__main__"
    name = getattr(thing, "__qualname__", "")
    named = module != "__main__" and getattr(sys.modules.get(module), name, 0) is thing
    found = named and PathFinder.find_spec(module.partition(".")[0])
    return f"from {module} import {name}" if found else ""


def _candidate(trial: Trial, candidate: Any) -> str:
    """Import the candidate if that is possible. Otherwise stand in with its answer."""
    if line := _import(candidate):
        return f"{line} as candidate"
    recorded = ", ".join(" ".join(source(part).split()) for part in trial.reply.arrays)
    if len(trial.reply.arrays) > 1:
        recorded = f"({recorded})"
    return (
        "# Put your function here. This one repeats what it returned.\n"
        f"candidate = {'lambda *_: ' * (2 if trial.run else 1)}{recorded or None}"
    )
