"""Prototypes with their decision regions."""

import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from kvq_ref._types import Indices, Mask, Matrix
from kvq_ref._validation import check_rows
from kvq_ref.plotting._style import axes, colour, dots, literal, marker

_PIXELS = 300
_MOST_IN_LEGEND = 12


def decision_regions(
    model: Any, X: ArrayLike, y: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a model on two features: its regions, the data and the prototypes.

    Points take the colour of `y`, or else of the model's prediction. A feature-space prototype is
    no point of the plane, so a dense model shows regions alone, and a sparse one its exemplars,
    hollow where the weight is negative.
    Any other fitted scikit-learn classifier works too, such as an SVM to compare with.
    """
    check_is_fitted(model)
    points = check_rows("X", X)
    if points.shape[1] != 2 or model.n_features_in_ != 2:
        raise ValueError(
            f"Decision regions need a model of two features, not {model.n_features_in_}, and such "
            "data. Fit one on two columns or on two principal components."
        )
    labels = _predict(model, points) if y is None else np.asarray(y)
    if labels.shape != (len(points),):
        raise ValueError(f"y must hold one label for each of the {len(points)} points.")
    prototypes, owners, negative = _visible_prototypes(model)
    # Without classes, regions and labels have nothing to do with each other.
    shared = y is None or is_classifier(model)
    regions = model.classes_ if is_classifier(model) else np.arange(model._n_features_out)
    names = np.union1d(regions, labels) if shared else np.unique(labels)

    ax = axes(ax)
    _shade(ax, model, np.vstack([points, prototypes]), names if shared else regions)
    for index, name in enumerate(names):
        look: dict[str, Any] = {"color": colour(index), "marker": marker(index)}
        dots(ax, points[labels == name], s=14, linewidths=0, label=f" {literal(name)}", **look)
        if shared:
            own = owners == name
            hollow = {**look, "color": "white", "edgecolors": colour(index), "linewidths": 2}
            dots(ax, prototypes[own & negative], s=110, zorder=3, **hollow)
            dots(ax, prototypes[own & ~negative], s=130, edgecolors="black", zorder=3, **look)
    if not shared:
        dots(ax, prototypes, s=130, color="white", edgecolors="black", zorder=3)
    if len(names) <= _MOST_IN_LEGEND and (y is not None or is_classifier(model)):
        ax.legend(title="class", fontsize="small", handletextpad=0)
    label_features(ax, model)
    return ax


def label_features(ax: Axes, model: Any) -> None:
    """Name the two axes as the model's features are named."""
    names = getattr(model, "feature_names_in_", ("feature 1", "feature 2"))
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]))


def _shade(ax: Axes, model: Any, shown: Matrix, names: Any) -> None:
    margin = 0.08 * np.where(np.ptp(shown, axis=0) > 0, np.ptp(shown, axis=0), 1)
    low, high = shown.min(axis=0) - margin, shown.max(axis=0) + margin
    grid = np.stack(np.meshgrid(*np.linspace(low, high, _PIXELS).T), axis=-1).reshape(-1, 2)
    domain = getattr(getattr(model, "kernel_", None), "domain", None)
    inside = np.ones(len(grid), bool) if domain is None else domain.contains(grid)
    region = np.full(len(grid), -1)
    # In parts, since a feature-space model compares each pixel with every training point.
    for rows in np.array_split(np.flatnonzero(inside), 20):
        region[rows] = np.searchsorted(names, _predict(model, grid[rows]))
    colours = to_rgba_array([*map(colour, range(len(names))), "white"], alpha=0.22)
    pixels = region.reshape(_PIXELS, _PIXELS)
    image = colours[pixels]
    border = np.diff(pixels, axis=0, prepend=pixels[:1]) | np.diff(pixels, prepend=pixels[:, :1])
    image[border != 0] = (0.3, 0.3, 0.3, 0.8)
    ax.imshow(image, origin="lower", extent=(low[0], high[0], low[1], high[1]), aspect="auto")


def _predict(model: Any, points: Matrix) -> Any:
    with warnings.catch_warnings():  # a model fitted on a DataFrame misses its column names here
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return model.predict(points)


def _visible_prototypes(model: Any) -> tuple[Matrix, Indices, Mask]:
    """Return the points that stand for the prototypes, each one's label, and if it repels."""
    if hasattr(model, "prototypes_"):
        points, rows = model.prototypes_, np.arange(len(model.prototypes_))
        negative = np.zeros(len(points), bool)
    elif hasattr(model, "approximations_") or getattr(model, "l1", 0) > 0:
        rows, exemplars = model.coef_.nonzero()
        points, negative = model._points[exemplars], model.coef_[rows, exemplars] < 0
    else:
        return np.empty((0, 2)), np.empty(0, int), np.empty(0, bool)
    if is_classifier(model):
        return points, model.prototype_labels_[rows], negative
    return points, model._units[rows] if hasattr(model, "_units") else rows, negative
