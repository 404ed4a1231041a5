"""A counterexample, and how it is printed."""

from dataclasses import dataclass
from textwrap import fill, indent
from typing import Any

import numpy as np

from kvq_ref.conformance._reporting.display import around, assignment, remarks, shown

#: A printed failure leaves out a snippet with more lines or characters than this.
_LONGEST = (120, 12_000)


@dataclass(frozen=True, eq=False)
class Failure:
    """A counterexample."""

    adapter: str
    #: The arguments of the call, by name. Of a run: those of its start, and its `steps`.
    inputs: dict[str, Any]
    #: A legal result, and the candidate's: a tuple of arrays each, empty if there is none.
    expected: tuple[np.ndarray, ...]
    actual: tuple[np.ndarray, ...]
    #: What is wrong.
    problem: str
    equation: str
    #: What may be the cause.
    hints: tuple[str, ...]
    #: A program that fails in the same way.
    snippet: str
    #: The id of the case in a vectors file, or the index of the step in a run.
    where: str | int | None = None
    #: What is special about the input, such as ``"small scale"``.
    kind: str = ""
    #: The entry that `problem` names: which of the arrays, and the index into that.
    entry: tuple[int, ...] = ()

    def __str__(self) -> str:
        return self._text(in_full=True)

    def _text(self, in_full: bool) -> str:
        body = [fill(self.problem, 96), *(fill(f"Hint: {hint}", 96) for hint in self.hints), ""]
        body += [assignment("equation", self.equation, ": ")] * in_full
        pairs = zip(self.actual, self.expected, strict=False)
        alike = all(
            a.shape == e.shape and a.dtype.kind == "f" and np.allclose(a, e, 1e-8, 1e-9)
            for a, e in pairs
        )
        with np.printoptions(
            precision=17 if alike else 10, threshold=80, edgeitems=2, linewidth=88
        ):
            body += [
                assignment(name + remarks(value), shown(value))
                for name, value in self.inputs.items()
            ]
            for name, parts in ("expected", self.expected), ("returned", self.actual):
                for number, part in enumerate(parts):
                    named = self.entry[:1] == (number,)
                    place, values = around(part, self.entry[1:]) if named else ("", part)
                    label = (
                        name
                        + f" {number + 1}" * (len(parts) > 1)
                        + place
                        + remarks(part, dtype=False)
                    )
                    body.append(assignment(label, str(values), ": "))
        if in_full:
            short = self.snippet.count("\n") < _LONGEST[0] and len(self.snippet) < _LONGEST[1]
            code = (
                f"\n\n{indent(self.snippet, '    ')}" if short else " run this failure's snippet."
            )
            body += ["", f"To reproduce it:{code}"]
        where = f"step {self.where}" if isinstance(self.where, int) else self.where
        title = f"{self.adapter} {'failed' if in_full else 'also failed'}"
        title += f" at {where}" * (where is not None) + f" ({self.kind})" * bool(self.kind)
        return f"{title}\n" + indent("\n".join(body), "  ")
