"""Prototypes with their decision regions."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from kvq_ref._prototypes import expansion_of, prototypes_of
from kvq_ref._util.pipelines import final_step, steps_of, through_front
from kvq_ref._util.types import Indices, Mask, Matrix
from kvq_ref._util.validation import check_rows
from kvq_ref.plotting._style import axes, colour, dots, literal, marker

_PIXELS = 300
_MOST_IN_LEGEND = 12


@contextmanager
def _ignore_missing_names() -> Iterator[None]:
    """Silence the warning that the grid of pixels lacks the training DataFrame's column names."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        yield


@_ignore_missing_names()
def decision_regions(
    model: Any, X: ArrayLike, y: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a model on two features: its regions, the data and the prototypes.

    Points take the colour of `y`, or else of the model's prediction. A feature-space prototype is
    no point of the plane, so a dense model shows regions alone, and a sparse one its exemplars,
    hollow where the weight is negative.
    In a pipeline, prototypes are shown if the steps in front have an `inverse_transform`.
    Any other fitted scikit-learn classifier works too, such as an SVM to compare with.
    """
    check_is_fitted(model)
    points, features = check_rows("X", X), steps_of(model)[0].n_features_in_
    if points.shape[1] != 2 or features != 2:
        raise ValueError(
            f"Decision regions need a model of two features, not {features}, and such "
            "data. Fit one on two columns or on two principal components."
        )
    labels = model.predict(points) if y is None else np.asarray(y)
    if labels.shape != (len(points),):
        raise ValueError(f"y must hold one label for each of the {len(points)} points.")
    prototypes, owners, negative = _visible_prototypes(model)
    # Regions and points share their colours, unless `y` is given for a model without classes.
    shared = y is None or is_classifier(model)
    regions = model.classes_ if is_classifier(model) else np.unique(prototypes_of(model).owners)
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
    names = getattr(steps_of(model)[0], "feature_names_in_", ("feature 1", "feature 2"))
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]))


def _shade(ax: Axes, model: Any, shown: Matrix, names: Any) -> None:
    margin = 0.08 * np.where(np.ptp(shown, axis=0) > 0, np.ptp(shown, axis=0), 1)
    low, high = shown.min(axis=0) - margin, shown.max(axis=0) + margin
    grid = np.stack(np.meshgrid(*np.linspace(low, high, _PIXELS).T), axis=-1).reshape(-1, 2)
    domain = getattr(getattr(final_step(model), "kernel_", None), "domain", None)
    inside = (
        np.ones(len(grid), bool)
        if domain is None
        else domain.contains(np.asarray(through_front(model, grid)))
    )
    region = np.full(len(grid), -1)
    # In parts, since a feature-space model compares each pixel with every training point.
    for rows in np.array_split(np.flatnonzero(inside), 20):
        region[rows] = np.searchsorted(names, model.predict(grid[rows]))
    colours = to_rgba_array([*map(colour, range(len(names))), "white"], alpha=0.22)
    pixels = region.reshape(_PIXELS, _PIXELS)
    image = colours[pixels]
    border = np.diff(pixels, axis=0, prepend=pixels[:1]) | np.diff(pixels, prepend=pixels[:, :1])
    image[border != 0] = (0.3, 0.3, 0.3, 0.8)
    ax.imshow(image, origin="lower", extent=(low[0], high[0], low[1], high[1]), aspect="auto")


def _visible_prototypes(model: Any) -> tuple[Matrix, Indices, Mask]:
    """Return the prototypes or exemplars to draw, their labels, and which weights are negative."""
    *front, last = steps_of(model)
    invertible = all(hasattr(step, "inverse_transform") for step in front)
    if invertible and hasattr(last, "prototypes_"):
        points, rows = last.prototypes_, np.arange(len(last.prototypes_))
        negative = np.zeros(len(points), bool)
    elif invertible and (hasattr(last, "approximations_") or getattr(last, "l1", 0) > 0):
        rows, exemplars = last.coef_.nonzero()
        points, negative = expansion_of(last).points[exemplars], last.coef_[rows, exemplars] < 0
    else:
        return np.empty((0, 2)), np.empty(0, int), np.empty(0, bool)
    for step in reversed(front):
        points = np.asarray(step.inverse_transform(points))
    owners = prototypes_of(last).owners[rows]
    return points, last.classes_[owners] if is_classifier(last) else owners, negative
