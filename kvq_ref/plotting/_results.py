"""Figures of an experiment's results."""

from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from kvq_ref._util.types import Array
from kvq_ref._util.validation import check_choice
from kvq_ref.experiments import (
    METHODS,
    SINGLE,
    VECTOR_METHODS,
    Results,
    Row,
    distinct,
    equal_k_rows,
    select,
    shown_exemplars,
    weight,
)
from kvq_ref.plotting._style import PALETTE, axes, colour, label_of, marker
from kvq_ref.sparse import METHODS as SPARSIFIERS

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
) -> Axes:
    """Draw each sparse method's test error and its standard error, and the baselines as lines.

    Sparse training is drawn at its number of non-zero coefficients. Missing results are left out.
    """
    rows, title = _group(results, dataset, correction)
    ax, ks = axes(ax), distinct(rows, "k")
    for method in distinct([row for row in rows if row["k"]], "method"):
        _curve(ax, select(rows, method=method), "nonzeros" if method == "sparse_training" else "k")
    for row in select(rows, k=None):
        method = row["method"]
        shade = colour(VECTOR_METHODS.index(method)) if method in VECTOR_METHODS else "black"
        ax.axhline(
            100 * row["test_error"], c=shade, ls=_BLACK.get(method, "-."), lw=1, label=method
        )
    ax.set_xscale("log")
    ax.set_xticks(ks, labels=map(str, ks))
    places = [*ks, *(row["nonzeros"] for row in select(rows, method="sparse_training"))] or [1]
    ax.set_xlim(min(places) / 1.2, max(places) * 1.2)
    return _finish(ax, "exemplars a prototype, k", title)


def error_against_proximities(
    results: Results,
    dataset: str | None = None,
    correction: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each method's test error and standard error over the proximities that it needs.

    The best trade lies at the lower left. Methods that need every proximity stand at the right.
    """
    rows, title = _group(results, dataset, correction)
    rows = [row for row in rows if row["method"] not in VECTOR_METHODS or row["proximities"]]
    if any(row["proximities"] is None for row in rows):
        raise ValueError("Results of version 1 do not count proximities. Run the experiment again.")
    ax = axes(ax)
    for method in distinct(rows, "method"):
        _curve(ax, select(rows, method=method), "proximities")
    for row in rows:
        if row["method"] in ("dense", SINGLE):
            ax.axhline(100 * row["test_error"], color="black", linewidth=1)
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
    shown = shown_exemplars(select(results.exemplars, correction=correction), method, k)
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
    check_choice(name, values[0] if value is None else value, values)
    return values[0] if value is None else value


def _group(results: Results, dataset: str | None, correction: str | None) -> tuple[list[Row], str]:
    """Return the computed rows of one table, and a title."""
    rows = equal_k_rows(results)
    dataset, correction = _chosen(rows, "dataset", dataset), _chosen(rows, "correction", correction)
    chosen = select(rows, dataset=dataset, correction=correction)
    computed = [row for row in chosen if row["test_error"] is not None]
    return computed, f"{label_of(dataset)}, {correction}"


def _curve(ax: Axes, rows: list[Row], along: str) -> None:
    """Draw one method, in the same colour and marker in every figure."""
    method = rows[0]["method"]
    index = (list(_BLACK) if method in _BLACK else [*METHODS, *VECTOR_METHODS]).index(method)
    # An optimum gets a hollow marker, since a greedy method often lies on top of it.
    optimal = any(each.optimum == method for each in SPARSIFIERS.values())
    bold = method == "distil" or method in _BLACK
    ax.errorbar(
        [row[along] for row in rows],
        [100 * row["test_error"] for row in rows],
        [100 * (row["test_error_se"] or 0) for row in rows],
        color="black" if method in _BLACK else colour(index),
        marker=marker(index),
        markerfacecolor="none" if optimal else None,
        markersize=8 if optimal or bold else 4,
        linewidth=3 if method == "distil" else 1,
        elinewidth=0.7,
        zorder=3 if bold else 2,
        label=method,
    )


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
        ax.bar_label(bars, [weight(part["weight"]) for part in parts], padding=2, fontsize="small")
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
            caption = f"{label_of(part['name'])}\n{weight(part['weight'])}"
            ax.text(place + 0.5, 1.3 * line + 0.84, caption, ha="center", va="top", fontsize=7)
    classes = [label_of(parts[0]["class"]) for parts in prototypes]
    ax.set_yticks(1.3 * np.arange(len(prototypes)) + 0.4, labels=classes)
    ax.set(xlim=(0, max(map(len, prototypes))), ylim=(1.3 * len(prototypes), -0.1), xticks=[])
    ax.set_ylabel("class of the prototype")
