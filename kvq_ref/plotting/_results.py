"""Figures of an experiment's results."""

from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from kvq_ref import experiments
from kvq_ref._util import check
from kvq_ref._util.arrays import Array
from kvq_ref._util.files import write_together
from kvq_ref.experiments import SINGLE, Results, Row, distinct, select
from kvq_ref.plotting._style import (
    PALETTE,
    axes,
    colour,
    distinct_colours,
    figure_files,
    label_of,
    marker,
    plain_style,
)

#: A figure shows at most this many prototypes, and this many exemplars of each.
MOST_PROTOTYPES, MOST_EXEMPLARS = 20, 10

#: The models without a k that are drawn in black, and the style of each one's line.
_BLACK = {"dense": "-", SINGLE: "-", "knn": ":", "svm": "--"}


def eigenvalues(results: Results, dataset: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the spectrum of a data set's whole matrix: by default, of the first.

    The axis is logarithmic beyond a thousandth of the largest eigenvalue, on either side of 0.
    """
    name = _chosen(results.rows, "dataset", dataset)
    data, ax = select(results.datasets, name=name)[0], axes(ax)
    values = np.array(data["eigenvalues"])
    values /= np.abs(values).max() or 1
    ranks = np.arange(1, len(values) + 1)
    for index, label, part in (0, "at least 0", values >= 0), (5, "negative", values < 0):
        if part.any():
            ax.plot(ranks[part], values[part], ".", color=PALETTE[index], label=label)
    ax.axhline(0, color="black", linewidth=0.5)
    ax.set_yscale("symlog", linthresh=1e-3)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="rank", ylabel="eigenvalue / largest", ylim=(-1.5, 1.5))
    ax.set_title(f"{label_of(name)}: negative mass {data['negative_mass']:.1%}")
    ax.legend(loc="upper right")
    return ax


def error_against_k(
    results: Results,
    dataset: str | None = None,
    correction: str | None = None,
    ax: Axes | None = None,
    methods: Sequence[str] | None = None,
) -> Axes:
    """Draw test errors and their standard errors over k. A method without k is a level line.

    By default, the `methods` are those of the summary. Sparse training is drawn at its number of
    non-zero coefficients. Missing results are left out.
    """
    rows, styles, title = _group(results, dataset, correction, methods)
    ax, ks, places = axes(ax), distinct(rows, "k"), [*distinct(rows, "k")] or [1]
    for method in distinct(rows, "method"):
        own, style = select(rows, method=method), styles[method]
        if own[0]["k"] is None:
            line = {name: style[name] for name in ("color", "label")}
            ax.axhline(100 * own[0]["test_error"], ls=_BLACK.get(method, "-."), lw=1, **line)
        else:
            along = [row["k"] if row["source"] else row["nonzeros"] or row["k"] for row in own]
            places += along
            _curve(ax, along, own, style)
    ax.set_xscale("log")
    ax.set_xticks(ks, labels=map(str, ks))
    ax.set_xlim(min(places) / 1.2, max(places) * 1.2)
    return _finish(ax, "exemplars a prototype, k", title)


def error_against_proximities(
    results: Results,
    dataset: str | None = None,
    correction: str | None = None,
    ax: Axes | None = None,
    methods: Sequence[str] | None = None,
) -> Axes:
    """Draw test errors and their standard errors over the proximities that a prediction needs.

    The best trade lies at the lower left. Methods that need every proximity stand at the right,
    and those whose need is unknown are left out. `methods` is as in :func:`error_against_k`.
    """
    rows, styles, title = _group(results, dataset, correction, methods)
    if results.splits[0]["train"] is None and not distinct(results.rows, "proximities"):
        raise ValueError("Results of version 1 do not count proximities. Run the experiment again.")
    ax, rows = axes(ax), [row for row in rows if row["proximities"]]
    for method in distinct(rows, "method"):
        own = select(rows, method=method)
        _curve(ax, [row["proximities"] for row in own], own, styles[method])
        if method in ("dense", SINGLE):
            ax.axhline(100 * own[0]["test_error"], color="black", linewidth=1)
    ax.set_xscale("log")
    ax.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
    return _finish(ax, "proximities that a prediction needs", title)


def exemplars(
    results: Results,
    method: str | None = None,
    k: int | None = None,
    correction: str | None = None,
    images: Array | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show which points make up each prototype on the first split, and with what weights.

    With the data set's `images` they are pictures, and otherwise named bars. At most 20 prototypes
    are shown, with 10 points each. By default, `method` and `k` are those that ``compare`` prints.
    """
    correction = _chosen(results.rows, "correction", correction)
    shown = experiments.shown_exemplars(select(results.exemplars, correction=correction), method, k)
    if not shown:
        raise ValueError(
            "These results hold no such exemplars. Ask compare for that method and k, and check "
            "that they were computed."
        )
    if images is not None and np.shape(images)[:-2] != (results.datasets[0]["points"],):
        raise ValueError("images must hold a picture for each point, as Dataset.images does.")
    whole = [list(parts) for _, parts in groupby(shown, lambda each: each["prototype"])]
    prototypes = [parts[:MOST_EXEMPLARS] for parts in whole[:MOST_PROTOTYPES]]
    ax = axes(ax)
    if images is None:
        _bars(ax, prototypes)
    else:
        _pictures(ax, prototypes, images)
    count = sum(map(len, prototypes))
    cut = f"\n{count} of {len(shown)} exemplars" if count < len(shown) else ""
    ax.set_title("{method}, k = {k}, {correction}".format(**shown[0]) + cut)
    return ax


def _chosen(rows: list[Row], name: str, value: str | None) -> str:
    values = distinct(rows, name)
    check.choice(name, values[0] if value is None else value, values)
    return values[0] if value is None else value


def _group(
    results: Results, dataset: str | None, correction: str | None, methods: Sequence[str] | None
) -> tuple[list[Row], dict[str, dict[str, Any]], str]:
    """Return the computed rows of some methods in one table, each method's style, and a title."""
    rows = experiments.equal_k_rows(results)
    dataset, correction = _chosen(rows, "dataset", dataset), _chosen(rows, "correction", correction)
    methods = experiments.featured(results) if methods is None else np.atleast_1d(methods).tolist()
    coloured = [_chosen(rows, "method", name) for name in methods if name not in _BLACK]
    colours = dict(zip(coloured, distinct_colours(len(coloured)), strict=True))
    styles = {}
    for place, name in enumerate(methods):
        label = " " * name.startswith("_") + label_of(name)  # a legend leaves out "_name"
        styles[name] = {
            "color": colours.get(name, "black"),
            "marker": marker(place),
            "label": label,
        }
    chosen = select(rows, dataset=dataset, correction=correction)
    computed = [row for row in chosen if row["method"] in styles and row["test_error"] is not None]
    return computed, styles, f"{label_of(dataset)}, {correction}"


def _curve(ax: Axes, along: list[float], rows: list[Row], style: dict[str, Any]) -> None:
    """Draw one method. An optimum gets hollow markers, since a greedy method often lies on it."""
    is_optimum = rows[0]["optimum"] == rows[0]["method"]
    markers = {"markerfacecolor": "none", "markersize": 9} if is_optimum else {"markersize": 5}
    errors = [100 * row["test_error"] for row in rows]
    bars = [100 * (row["test_error_se"] or 0) for row in rows]
    ax.errorbar(along, errors, bars, linewidth=1.5, elinewidth=0.7, **style, **markers)


def _finish(ax: Axes, xlabel: str, title: str) -> Axes:
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_ylim(bottom=-0.02 * ax.get_ylim()[1])  # so that a line at 0 is not lost in the frame
    ax.set(xlabel=xlabel, ylabel="test error %", title=title)
    if ax.lines:
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small", frameon=False)
    return ax


def _bars(ax: Axes, prototypes: list[list[Row]]) -> None:
    places, names, top = [], [], 0
    for index, parts in enumerate(prototypes):
        own = list(range(top, top + len(parts)))
        bars = ax.barh(own, [part["weight"] for part in parts], color=colour(index))
        ax.bar_label(
            bars,
            [experiments.weight(part["weight"]) for part in parts],
            padding=2,
            fontsize="small",
        )
        heading = f"class {label_of(parts[0]['class'])}"
        beside = ax.get_yaxis_transform()
        ax.text(0.01, top - 0.85, heading, transform=beside, va="center", fontweight="bold")
        places += own
        names += [label_of(part["name"]) for part in parts]
        top += len(parts) + 1
    ax.set_yticks(places, labels=names, fontsize="small")
    ax.margins(x=0.2)
    ax.set(xlabel="weight", ylim=(top - 1.3, -1.5))


def _pictures(ax: Axes, prototypes: list[list[Row]], images: Array) -> None:
    for line, parts in enumerate(prototypes):
        for place, part in enumerate(parts):
            extent = (place + 0.1, place + 0.9, 1.3 * line + 0.8, 1.3 * line)
            ax.imshow(images[part["point"]], cmap="gray_r", extent=extent, interpolation="nearest")
            caption = f"{label_of(part['name'])}\n{experiments.weight(part['weight'])}"
            ax.text(place + 0.5, 1.3 * line + 0.84, caption, ha="center", va="top", fontsize=7)
    classes = [label_of(parts[0]["class"]) for parts in prototypes]
    ax.set_yticks(1.3 * np.arange(len(prototypes)) + 0.4, labels=classes)
    ax.set(xlim=(0, max(map(len, prototypes))), ylim=(1.3 * len(prototypes), -0.1), xticks=[])
    ax.set_ylabel("class of the prototype")


@plain_style()
def save_figures(results: Results, folder: Path, images: Array | None = None) -> None:
    """Write the figures that the command line stores, in each format. No window opens."""
    names = [data["name"] for data in results.datasets]
    corrections = distinct(experiments.equal_k_rows(results), "correction")
    tables = [(results, name, correction) for name in names for correction in corrections]
    pages = (
        _page(eigenvalues, [(results, name) for name in names], 3, 4.8, 3.6),
        _page(error_against_k, tables, 2, 6.8, 4.2),
        _page(error_against_proximities, tables, 2, 6.8, 4.2),
        _exemplar_page(results, images),
    )
    files: dict[Path, bytes] = {}
    for name, figure in zip(experiments.FIGURE_NAMES, pages, strict=True):
        files |= figure_files(figure, folder / name) if figure else {}
    write_together(files)


def _page(draw: Callable, panels: list[tuple], columns: int, width: float, height: float) -> Figure:
    """Return a grid that shows ``draw(*arguments)`` for each of the `panels`, sized in inches."""
    columns = min(columns, len(panels))
    lines = -(-len(panels) // columns)
    figure = Figure((columns * width, lines * height), layout="constrained")
    for place, arguments in enumerate(panels, 1):
        draw(*arguments, ax=figure.add_subplot(lines, columns, place))
    return figure


def _exemplar_page(results: Results, images: Array | None) -> Figure | None:
    """Draw the exemplars of the method that is printed, of truncated_hull and of best_subset."""
    if not results.exemplars:
        return None
    correction = mode(each["correction"] for each in results.exemplars)  # the most frequent one
    printed = experiments.shown_exemplars(select(results.exemplars, correction=correction))
    k = printed[0]["k"]
    at_k = select(results.exemplars, correction=correction, k=k)
    wanted = ("truncated_hull", printed[0]["method"], "best_subset")
    methods = [name for name in distinct(at_k, "method") if name in wanted]
    lines = min(len(distinct(at_k, "prototype")), MOST_PROTOTYPES)
    each = min(k, MOST_EXEMPLARS)
    width, height = (5.5, 0.22 * (each + 1)) if images is None else (max(0.8 * each + 0.8, 3), 1)
    panels = [(results, method, k, correction, images) for method in methods]
    return _page(exemplars, panels, 3, width, lines * height + 1.2)
