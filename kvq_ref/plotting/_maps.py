"""Pictures of a self-organising map, and the figures that `cluster` and `map` store."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike
from scipy.sparse.linalg import eigsh
from sklearn.decomposition import PCA
from sklearn.preprocessing import KernelCenterer

from kvq_ref._util import check
from kvq_ref._util.arrays import Indices, Labels, Matrix, Vector
from kvq_ref._util.pipelines import final_step, through_front
from kvq_ref.correction import DistanceConversion
from kvq_ref.lattices import Lattice
from kvq_ref.plotting._models import label_features, one_each, step_with
from kvq_ref.plotting._style import (
    axes,
    colour,
    distinct_colours,
    dots,
    escaped,
    figure_files,
    label_of,
    marker,
    plain_style,
)

#: The most names in a cell, their font size in points, and the most letters that a cell grows for.
_MOST_NAMES, _NAME_FONT, _MOST_LETTERS = 4, 8, 14
_PALE = LinearSegmentedColormap.from_list("pale", ["white", "#c4ccd6"])  # black text stays legible

_MOST_IN_LEGEND = 20


def map_over_data(model: Any, X: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted `SOM` as a net over its data.

    More than two features are shown by their first two principal components. A single feature is
    shown against the units' numbers. A pipeline is drawn as its last step sees the data.
    """
    lattice = _lattice(model)
    som = step_with("prototypes_", model, "no prototypes in the data space: use u_matrix")
    points, units = check.rows("X", through_front(model, X), som.n_features_in_), som.prototypes_
    ax = axes(ax)
    if points.shape[1] > 2:
        pca = PCA(2).set_output(transform="default").fit(points)
        points, units = pca.transform(points), pca.transform(units)
        ax.set(xlabel="principal component 1", ylabel="principal component 2")
    elif points.shape[1] == 1:
        points = np.column_stack([points, np.full(len(points), -1)])
        units = np.column_stack([units, np.arange(len(units))])
        ax.set(xlabel="feature 1", ylabel="unit (the data lies at -1)")
    else:
        label_features(ax, som)
    dots(ax, points, s=8, color=colour(4), linewidths=0, alpha=0.7)
    ax.add_collection(LineCollection(_edges(lattice, units), colors="black", linewidths=0.8))
    dots(ax, units, s=22, color=colour(5), edgecolors="black", linewidths=0.5, zorder=3)
    return ax


def u_matrix(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the U-matrix of a fitted `SOM` or `KernelSOM`: bright cells are borders of clusters.

    The cells are hexagons on a hexagonal lattice, squares on a rectangular one or a chain, and the
    nodes of a drawing on a graph.
    """
    lattice, ax = _lattice(model), axes(ax)
    cells, _ = _draw_cells(ax, lattice, final_step(model).u_matrix().ravel(), "viridis")
    _colour_bar(ax, cells, r"mean $\sqrt{d}$ to the neighbours")
    return ax


def hit_map(
    model: Any,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    names: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw what lands on each unit of a fitted `SOM` or `KernelSOM`.

    `X` is as for ``model.predict``. By default a cell shows how many points it wins. With their
    labels `y` it shows a pie of the classes, whose area grows with that number. With their `names`
    it lists the first few, in the colour of their class if `y` is given too. The figure grows
    until they fit. On an `ax` of yours, a cell shows as much of them as it has room for.
    """
    lattice, units = _lattice(model), model.predict(X)
    names = None if names is None else one_each("names", names, len(units))
    labels = 0 * units if y is None else one_each("y", y, len(units))
    classes, targets = np.unique(labels, return_inverse=True)
    hits = np.zeros((len(lattice), len(classes)), int)
    np.add.at(hits, (units, targets), 1)

    ax = axes(ax, None if names is None else size_for_names(model, names))
    colours = distinct_colours(len(classes))
    cells, centres = _draw_cells(ax, lattice, hits.sum(axis=1), _PALE)
    _colour_bar(ax, cells, "points on the unit").locator = MaxNLocator("auto", integer=True)
    if y is not None:
        keys = [Patch(color=colours[i], label=f" {escaped(c)}") for i, c in enumerate(classes)]
        place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 5}
        ax.legend(handles=keys, title="class", fontsize="small", frameon=False, **place)
    ax.figure.draw_without_rendering()  # type: ignore[union-attr]  # Now the cells have a size.
    cell = np.ptp(ax.transData.transform([(0, 0), (1, 0)])[:, 0]) * 72 / ax.figure.dpi
    for unit in np.unique(units):
        if names is not None:
            inks = ["black" if y is None else colours[i] for i in targets[units == unit]]
            _list_names(ax, centres[unit], names[units == unit], inks, cell)
        elif y is not None:
            radius = 0.4 * np.sqrt(hits[unit].sum() / hits.sum(axis=1).max())
            present = np.flatnonzero(hits[unit])
            pie = {"center": centres[unit], "radius": radius, "frame": True, "labeldistance": None}
            ax.pie(hits[unit, present], colors=[colours[i] for i in present], **pie)
        else:
            count, font = str(hits[unit].sum()), min(15, cell / 3)
            ax.text(centres[unit, 0], centres[unit, 1], count, ha="center", va="center", size=font)
    return ax


def size_for_names(model: Any, names: Any) -> tuple[float, float]:
    """Return the inches of a figure in which each cell of this map has room for its names."""
    lattice = _lattice(model)
    centres = _layout(lattice) if lattice.positions is None else lattice.positions
    letters = np.clip(max(len(str(name)) for name in names), 8, _MOST_LETTERS)
    inches = (np.ptp(centres, axis=0) + 1) * 1.1 * letters * 0.75 * _NAME_FONT / 72 + [1.7, 1.2]
    width, height = inches.clip([6.4, 4.8], 24)
    return width, height


def _list_names(ax: Axes, centre: Vector, names: Any, inks: list[Any], cell: float) -> None:
    """Write as many names, and as much of each, as fit into a cell that is `cell` points wide."""
    step = 1.2 * _NAME_FONT / cell
    room = int(np.clip(0.85 / step, 1, _MOST_NAMES))
    lines = list(zip(names, inks, strict=True))
    if len(lines) > room > 1:
        lines[room - 1 :] = [(f"+{len(lines) - room + 1}", "black")]
    for row, (name, ink) in enumerate(lines[:room]):
        down = step * (row - (len(lines[:room]) - 1) / 2)
        text = ax.text(centre[0], centre[1] + down, "", ha="center", va="center", size=_NAME_FONT)
        for letters in range(2 * _MOST_LETTERS, 0, -1):
            text.set(text=label_of(name, letters), color=ink, in_layout=False)
            if text.get_window_extent().width * 72 / ax.figure.dpi <= 0.92 * cell:
                break


def _draw_cells(ax: Axes, lattice: Lattice, values: Any, colours: Any) -> tuple[Any, Matrix]:
    """Draw a cell for each unit, coloured by its value. Return the cells and their centres."""
    if lattice.positions is None:
        centres, shape = _layout(lattice), 0.8 * _cell(24)
        ax.add_collection(LineCollection(_edges(lattice, centres), colors="grey", zorder=0))
        ax.set(xlabel="units, laid out by their edges", xticks=[], yticks=[])
    else:
        centres, shape = lattice.positions, _cell(6 if lattice.kind == "hexagonal" else 4)
        _label_grid(ax, lattice, centres)
    cells = PolyCollection(list(centres[:, None] + shape), array=values, cmap=colours, ec="silver")
    ax.add_collection(cells)
    ax.autoscale_view()
    ax.set_aspect("equal")
    ax.yaxis.set_inverted(True)
    return cells, centres


def _colour_bar(ax: Axes, cells: PolyCollection, label: str) -> Colorbar:
    """Add a bar that is as tall as the map or, below a flat map, as wide."""
    is_flat = ax.dataLim.width > 2 * ax.dataLim.height
    side = "bottom" if is_flat else "right"
    bar = ax.figure.colorbar(cells, ax=ax, label=label, location=side)

    def place(*_: Any) -> Bbox:
        """Follow the panel, which shrinks to keep its cells square after the layout is done."""
        bar.ax.set_box_aspect(None)  # each layout sets it anew
        panel = ax.get_position()
        width, height = np.divide(ax.figure.bbox.size, ax.figure.dpi)  # inches
        if is_flat:
            return Bbox.from_bounds(panel.x0, panel.y0 - 0.7 / height, panel.width, 0.15 / height)
        return Bbox.from_bounds(panel.x1 + 0.1 / width, panel.y0, 0.15 / width, panel.height)

    bar.ax.set_axes_locator(place)
    return bar


def _lattice(model: Any) -> Lattice:
    return step_with("lattice_", model, "no lattice: this plot is for a SOM").lattice_


def _edges(lattice: Lattice, nodes: Matrix) -> list[Matrix]:
    return list(nodes[np.argwhere(np.triu(lattice.neighbours))])


def _cell(sides: int) -> Matrix:
    """Return the corners of a regular polygon whose opposite sides are 1 apart."""
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    return np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.cos(np.pi / sides))


def _label_grid(ax: Axes, lattice: Lattice, positions: Matrix) -> None:
    heights = np.unique(positions[:, 1])
    rows = np.arange(len(heights))[:: 1 + len(heights) // 12]
    ax.set_yticks(heights[rows], map(str, rows))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="unit" if lattice.kind == "chain" else "column", ylabel="row")


def _layout(lattice: Lattice) -> Matrix:
    """Place a graph's nodes by classical scaling of their path lengths, with edges about 1 long."""
    finite = np.isfinite(lattice.distances)
    lengths = np.where(finite, lattice.distances, 1.5 * lattice.distances[finite].max() or 1)
    lengths = lengths / (np.median(lengths[lattice.neighbours]) if lattice.neighbours.any() else 1)
    values, vectors = np.linalg.eigh(DistanceConversion().fit_transform(lengths))
    coordinates = (vectors * np.sqrt(values.clip(min=0)))[:, ::-1]
    return np.pad(coordinates, ((0, 0), (0, 1)))[:, :2]


@plain_style()
def cluster_files(
    stem: Path, squares: Matrix, clusters: Indices, representatives: Indices, names: Sequence[str]
) -> dict[Path, bytes]:
    """Draw the points along the two principal axes of their squared distances.

    A cluster's representative is large. No distance counts as more than four times the widest
    cluster, since a single huge one would take an axis for itself.
    """
    cap = 16 * squares[np.equal.outer(clusters, clusters)].max() or np.inf
    gram = (
        KernelCenterer().set_output(transform="default").fit_transform(squares.clip(max=cap) / -2)
    )
    points, padded = np.zeros((len(gram), 2)), np.pad(gram, (0, 2))  # eigsh needs three rows
    if gram.any():
        start = np.random.default_rng(0).normal(size=len(padded))
        values, vectors = eigsh(padded, k=2, which="LA", v0=start)
        points = (vectors * np.sqrt(values.clip(min=0)))[:-2, ::-1]
    figure = Figure((7.2, 4.8), layout="constrained")
    ax, colours = figure.add_subplot(), distinct_colours(len(representatives))
    for j, point in enumerate(representatives):
        look = {"color": colours[j], "marker": marker(j)}
        dots(ax, points[clusters == j], s=16, linewidths=0, **look)
        label = f"{j}: {label_of(names[point], 24)}"
        dots(ax, points[[point]], s=110, edgecolors="black", zorder=3, label=label, **look)
    if len(representatives) <= _MOST_IN_LEGEND:
        title = "cluster: representative"
        figure.legend(title=title, loc="outside right upper", frameon=False, markerscale=0.8)
    if squares.max() > cap:
        ax.set_title(f"Distances above {np.sqrt(cap):.3g} are cut to that length", size="medium")
    ax.set(xlabel="first principal axis", ylabel="second principal axis")
    ax.set_aspect("equal", adjustable="datalim")
    return figure_files(figure, stem)


@plain_style()
def map_files(stem: Path, som: Any, X: Matrix, y: Labels | None, names: Any) -> dict[Path, bytes]:
    """Draw the classes on each unit or, without classes, the names; and beside it the U-matrix."""
    width, height = size_for_names(som, names) if y is None else (5.6, 5.2)
    figure = Figure((2 * width, height), layout="constrained")
    left, right = figure.subplots(1, 2, gridspec_kw={"wspace": 0.08})
    u_matrix(som, ax=right)
    hit_map(som, X, y, names=names if y is None else None, ax=left)
    return figure_files(figure, stem)
