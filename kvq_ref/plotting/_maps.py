"""Pictures of a self-organising map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_is_fitted

from kvq_ref._pipelines import final_step, through_front
from kvq_ref._types import Matrix
from kvq_ref._validation import check_rows
from kvq_ref.correction import DistanceConversion
from kvq_ref.lattices import Lattice
from kvq_ref.plotting._regions import label_features
from kvq_ref.plotting._style import axes, colour, dots


def map_over_data(model: Any, X: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted `SOM` as a net over its data.

    More than two features are shown by their first two principal components. A single feature is
    shown against the units' numbers. A pipeline is drawn as its last step sees the data.
    """
    lattice = _lattice(model)
    X, model = through_front(model, X), final_step(model)
    if not hasattr(model, "prototypes_"):
        raise ValueError("A KernelSOM's prototypes are no points of the data space: use u_matrix.")
    points, units = check_rows("X", X, model.n_features_in_), model.prototypes_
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
        label_features(ax, model)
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
    heights = final_step(model).u_matrix().ravel()
    cells: Any
    if lattice.positions is None:
        nodes = _layout(lattice)
        ax.add_collection(LineCollection(_edges(lattice, nodes), colors="grey", zorder=1))
        cells = dots(ax, nodes, c=heights, s=160, edgecolors="grey", cmap="viridis", zorder=2)
        ax.set(xlabel="units, laid out by their edges", xticks=[], yticks=[])
    else:
        corners = lattice.positions[:, None] + _cell(6 if lattice.kind == "hexagonal" else 4)
        cells = PolyCollection(list(corners), array=heights, cmap="viridis", edgecolors="white")
        ax.add_collection(cells)
        ax.autoscale_view()
        _label_grid(ax, lattice, lattice.positions)
    ax.figure.colorbar(cells, ax=ax, label=r"mean distance $\sqrt{d}$ to the neighbours")
    return ax


def _lattice(model: Any) -> Lattice:
    model = final_step(model)
    check_is_fitted(model)
    if not hasattr(model, "lattice_"):
        raise ValueError(f"{type(model).__name__} has no lattice: this plot is for a SOM.")
    return model.lattice_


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
    ax.set(xlabel="unit" if lattice.kind == "chain" else "column", ylabel="row", aspect="equal")
    ax.yaxis.set_inverted(True)


def _layout(lattice: Lattice) -> Matrix:
    """Place a graph's nodes by classical scaling of their path lengths."""
    finite = np.isfinite(lattice.distances)
    lengths = np.where(finite, lattice.distances, 1.5 * lattice.distances[finite].max() or 1)
    values, vectors = np.linalg.eigh(DistanceConversion().fit_transform(lengths))
    coordinates = (vectors * np.sqrt(values.clip(min=0)))[:, ::-1]
    return np.pad(coordinates, ((0, 0), (0, 1)))[:, :2]
