"""Colours, markers, text and file formats that every figure shares."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from kvq_ref._util.arrays import Matrix

#: Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")

#: One fewer than the colours, so that the first 56 pairs of colour and marker all differ.
MARKERS = ("o", "s", "^", "D", "v", "P", "X")


def colour(index: int) -> str:
    """Return the colour of a class or a curve."""
    return PALETTE[index % len(PALETTE)]


def distinct_colours(count: int) -> list[Any]:
    """Return a colour for each class, where no marker helps to tell them apart."""
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    name = "tab10" if count <= 10 else "tab20" if count <= 20 else "turbo"
    return list(plt.colormaps[name].resampled(count)(range(count)))


def marker(index: int) -> str:
    """Return the marker of a class or a curve."""
    return MARKERS[index % len(MARKERS)]


def escaped(text: Any) -> str:
    """Escape a user's text, so that matplotlib does not typeset it as a formula."""
    return str(text).replace("$", r"\$")


def label_of(text: Any, length: int = 40) -> str:
    """Return a user's text as a label on one line. Too long a text loses its middle.

    >>> label_of("sample_0012", 7)
    'sam…012'
    """
    line = "".join(each if each.isprintable() else " " for each in str(text))
    if len(line) > length:
        line = f"{line[: length // 2]}…{line[len(line) - (length - 1) // 2 :]}"
    return escaped(line)


def dots(ax: Axes, points: Matrix, **style: Any) -> PathCollection:
    """Scatter the rows of a matrix with two columns."""
    return ax.scatter(points[:, 0], points[:, 1], **style)


def axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    """Return `ax`, or the axes of a new figure, which may have a size in inches."""
    return plt.subplots(layout="constrained", figsize=size)[1] if ax is None else ax


@contextmanager
def plain_style() -> Iterator[None]:
    """Draw so that no matplotlibrc plays a part."""
    with plt.style.context(["default", {"pdf.fonttype": 42}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as an empty box
        yield


def figure_files(figure: Figure, stem: Path) -> dict[Path, bytes]:
    """Return the path and the content of a figure's PNG file and of its PDF file."""
    files = {}
    for suffix in "png", "pdf":
        figure.savefig(content := io.BytesIO(), format=suffix, dpi=150, bbox_inches="tight")
        files[Path(f"{stem}.{suffix}")] = content.getvalue()
    return files
