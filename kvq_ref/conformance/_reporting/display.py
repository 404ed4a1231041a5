"""Arguments and results as Python source, and as JSON."""

import sys
from collections.abc import Callable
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
    if not isinstance(value, np.ndarray):
        return repr(plain(value))
    dtype = ', dtype="float32"' if value.dtype == np.float32 else ""
    if value.ndim < 2:
        return f"np.array({_row(value)}{dtype})"
    rows = [_row(row) for row in value]
    gap = ", " if sum(map(len, rows)) < 60 else ",\n" + " " * len("np.array([")
    return f"np.array([{gap.join(rows)}]{dtype})"


def _row(values: np.ndarray) -> str:
    if values.ndim:
        return f"[{', '.join(map(_row, values))}]"
    if values.dtype.kind != "f":
        return repr(values.item())
    return str(values) if np.isfinite(values) else f'float("{values}")'


def plain(value: Any) -> Any:
    """Return lists and numbers that JSON can hold. What is not finite becomes None."""
    if isinstance(value, Kernel):
        return {"name": type(value).__name__, **{name: plain(x) for name, x in vars(value).items()}}
    array = np.asarray(value)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
    return array.tolist()


def assignment(name: str, code: str, sign: str = " = ") -> str:
    """Return ``name = code``, with further lines kept under the first."""
    return name + sign + code.replace("\n", "\n" + " " * len(name + sign))


def snippet(trial: Trial, candidate: Callable[..., Any] | None) -> str:
    """Return a program that fails as `trial` did."""
    case, name = trial.case, trial.adapter.name
    lines = ["import numpy as np", "from kvq_ref import kernels"][
        : 1 + ("kernel" in case.arguments)
    ]
    settings = f', dtype="{case.precision.name}"'
    if case.conventions == Conventions():
        lines.append("from kvq_ref.conformance import check_case")
    else:
        lines.append("from kvq_ref.conformance import Conventions, check_case")
        settings += f", conventions={case.conventions!r}"
    lines += [_candidate(trial, candidate), "arguments = dict("]
    lines += [
        indent(assignment(key, source(x), "=") + ",", "    ") for key, x in case.arguments.items()
    ]
    lines += [")", f'check_case("{name}", candidate, arguments{settings}).raise_for_failures()']
    return "\n".join(lines)


def _candidate(trial: Trial, candidate: Callable[..., Any] | None) -> str:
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
        f"candidate = lambda *_: {recorded or None}"
    )
