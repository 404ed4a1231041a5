"""Why an object got its class: what each exemplar adds to the margin, as a table."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from kvq_ref._util.arrays import Indices, Labels, Vector
from kvq_ref._util.names import Names
from kvq_ref._util.tables import lay_out, printable


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explanation:
    """Why a point got its class: ``baseline + contributions.sum() == margin``.

    It prints as a table, also in a notebook, and :func:`kvq_ref.plotting.explanation` draws it.
    The arrays follow the model's order of exemplars; the table puts the weightiest first.
    """

    #: The class that was predicted.
    label: Any
    #: The class that came second.
    runner_up: Any
    #: The probabilities of `label` and `runner_up`, if the model has probabilities.
    probabilities: Vector | None
    #: By how much the first class's score exceeds the second's.
    margin: float
    #: What the margin would be if every proximity were the typical one.
    baseline: float
    #: What each exemplar adds to that. A positive one speaks for `label`.
    contributions: Vector
    #: Each exemplar's name, or ``"point 7"`` for the index 7.
    names: Names
    #: Each exemplar's class.
    classes: Labels
    #: The point's raw proximity to each exemplar.
    proximities: Vector
    #: A typical training point's raw proximity to each exemplar.
    typical: Vector
    #: What one proximity is, such as ``"distance"``.
    proximity_name: str

    @property
    def order(self) -> Indices:
        """The exemplars' places, from the largest contribution in size to the smallest."""
        return np.argsort(-np.abs(self.contributions), kind="stable")

    @property
    def verdict(self) -> str:
        """The decision in a sentence."""
        first, second = printable(self.label), printable(self.runner_up)
        if self.probabilities is not None:
            first += f" ({self.probabilities[0]:.1%})"
            second += f" ({self.probabilities[1]:.1%})"
        return f"Class {first} rather than {second}, by a margin of {self.margin:.4g}"

    def __repr__(self) -> str:
        header, *rows = self.cells()
        return f"{self.verdict}\n{lay_out(header, [rows], labels=2, rules=False)}"

    def _repr_html_(self) -> str:
        import pandas as pd  # which is slow to load, and not needed to print

        header, *rows = self.cells()
        table = pd.DataFrame(rows, columns=header).to_html(index=False, border=0)
        # Each $ gets its own tag, or a notebook would read a name such as $x$ as a formula.
        html = f"<p>{escape(self.verdict)}</p>{table}".replace("$", "<span>$</span>")
        return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'

    def cells(self) -> list[tuple[str, ...]]:
        """Return the table's rows as text. All contributions get the same number of decimals."""
        largest = max(np.abs(self.contributions).max(), abs(self.baseline), self.margin) or 1.0
        power = int(np.floor(np.log10(largest)))
        term = f"+z.{3 - power}f" if -4 <= power <= 3 else "+.3e"
        exemplars = [
            (
                printable(self.names[i]),
                printable(self.classes[i]),
                f"{self.proximities[i]:.6g}",
                f"{self.typical[i]:.4g}",
                f"{self.contributions[i]:{term}}",
            )
            for i in self.order
        ]
        return [
            ("exemplar", "class", self.proximity_name, "typical", "contribution"),
            *exemplars,
            ("baseline", "", "", "", f"{self.baseline:{term}}"),
            ("margin", "", "", "", f"{self.margin:{term}}"),
        ]
