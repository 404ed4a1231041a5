"""Pictures of a fitted model: its regions, cost, metric, decisions and size; and of a kernel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from kvq_ref._prototypes import expansion_of, prototypes_of
from kvq_ref._util import check
from kvq_ref._util.arrays import Indices, Labels, Mask, Matrix
from kvq_ref._util.pipelines import final_step, ignoring_missing_names, steps_of, through_front
from kvq_ref.exemplars import TOLERANCE, Explanation
from kvq_ref.kernels import Ball, Kernel, Positive
from kvq_ref.plotting._style import axes, colour, distinct_colours, dots, escaped, label_of, marker

_PIXELS = 300
_MOST_IN_LEGEND, _MOST_BARS = 12, 30
_DASHES = ("-", "--", "-.", ":")


@ignoring_missing_names()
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
    points, features = check.rows("X", X), steps_of(model)[0].n_features_in_
    if points.shape[1] != 2 or features != 2:
        raise ValueError(
            f"Decision regions need a model of two features, not {features}, and such "
            "data. Fit one on two columns or on two principal components."
        )
    labels = model.predict(points) if y is None else one_each("y", y, len(points))
    prototypes, owners, negative = _visible_prototypes(model)
    # Regions and points share their colours, unless `y` is given for a model without classes.
    shared = y is None or is_classifier(model)
    regions = model.classes_ if is_classifier(model) else np.unique(prototypes_of(model).owners)
    names = np.union1d(regions, labels) if shared else np.unique(labels)

    ax = axes(ax)
    _shade(ax, model, np.vstack([points, prototypes]), names if shared else regions)
    for index, name in enumerate(names):
        look: dict[str, Any] = {"color": colour(index), "marker": marker(index)}
        dots(ax, points[labels == name], s=14, linewidths=0, label=f" {escaped(name)}", **look)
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


def step_with(attribute: str, model: Any, lack: str) -> Any:
    """Return the final step of a fitted model. If it has no `attribute`, name the `lack`."""
    check_is_fitted(last := final_step(model))
    if getattr(last, attribute, None) is None:
        raise ValueError(f"This {type(last).__name__} has {lack}.")
    return last


def one_each(name: str, labels: ArrayLike, n: int) -> Labels:
    """Return the labels of n points as an array."""
    return check.shaped(name, labels, (n,), f"one label for each of the {n} points")


def label_features(ax: Axes, model: Any) -> None:
    """Name the two axes as the model's features are named."""
    names = getattr(steps_of(model)[0], "feature_names_in_", ("feature 1", "feature 2"))
    ax.set(xlabel=escaped(names[0]), ylabel=escaped(names[1]))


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


def matrix_projection(
    model: Any, X: ArrayLike, y: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    r"""Draw the data and the prototypes along the two main directions of a learned matrix.

    The directions are the leading eigenvectors of :math:`\Lambda = \Omega^T\Omega`, scaled so that
    distances in the picture are the learned ones, but for the directions left out. Each axis
    states its share of the trace of :math:`\Lambda`. Prototypes are the large markers.

    Parameters
    ----------
    model : GLVQ or RSLVQ
        Fitted with ``metric="matrix"`` or ``"relevance"``, or a pipeline that ends in one.
    X : array or DataFrame
        The points, as `model` takes them.
    y : array, optional
        Their labels. The default is the model's predictions.
    """
    last = step_with("omega_", model, 'learned no matrix: fit GLVQ or RSLVQ with metric="matrix"')
    if min(last.omega_.shape) < 2:
        raise ValueError(
            "The picture needs two directions: two features, and a rank of at least 2."
        )
    points = last.project(through_front(model, X))
    labels = model.predict(X) if y is None else one_each("y", y, len(points))
    with ignoring_missing_names():
        prototypes = last.project(last.prototypes_)

    ax, names = axes(ax), list(dict.fromkeys([*last.classes_.tolist(), *labels.tolist()]))
    for index, (name, shade) in enumerate(zip(names, distinct_colours(len(names)), strict=True)):
        look = {"color": shade, "marker": marker(index)}
        dots(ax, points[labels == name], s=14, linewidths=0, label=f" {escaped(name)}", **look)
        own = prototypes[last.prototype_labels_ == name]
        dots(ax, own, s=130, edgecolors="black", zorder=3, **look)
    if len(names) <= _MOST_IN_LEGEND:
        ax.legend(title="class", fontsize="small", handletextpad=0)
    shares = np.linalg.svdvals(last.omega_) ** 2 / np.sum(last.omega_**2)
    ax.set_xlabel(f"first direction ({shares[0]:.0%} of the metric)")
    ax.set_ylabel(f"second direction ({shares[1]:.0%})")
    ax.set_aspect("equal", adjustable="datalim")
    return ax


def cost_curve(model: Any, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot a fitted model's `cost_history_`. Calls on one `ax` compare models, by `label`."""
    check_is_fitted(model)
    ax, costs = axes(ax), final_step(model).cost_history_
    _add_curve(ax, np.arange(1, len(costs) + 1), costs, label, marker=".")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="epoch", ylabel="mean cost of a point")
    return ax


def relevances(model: Any, names: Sequence[Any] | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw each feature's learned relevance: as a bar or, above 30 features, on a curve.

    The `names` of the features default to the columns of the DataFrame that the model was fitted
    on, such as a spectrum's wavelengths. Without names, the features are numbered from 0.
    """
    lack = 'no relevances: fit GLVQ or RSLVQ with metric="relevance"'
    values = step_with("relevances_", model, lack).relevances_
    names = _feature_names(model) if names is None else names
    if names is not None and len(names) != len(values):
        raise ValueError(f"There are {len(names)} names for {len(values)} features.")
    ax, places = axes(ax), np.arange(len(values))
    labels = dict(enumerate(map(label_of, places if names is None else names)))
    if len(values) <= _MOST_BARS:
        ax.barh(places, values, color=colour(0), tick_label=list(labels.values()))
        ax.set(xlabel="relevance", ylabel="feature", ylim=(len(values) - 0.4, -0.6))
        return ax
    ax.plot(places, values, color=colour(0))
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda place, _: labels.get(place, "")))
    if max(map(len, labels.values())) > 6:
        ax.tick_params(axis="x", labelrotation=90)
    ax.set(xlabel="feature", ylabel="relevance", xlim=(0, places[-1]), ylim=(0, None))
    return ax


def distance_profile(
    kernel: Kernel,
    *,
    start: ArrayLike | None = None,
    length: float | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot d(v, w) as v leaves w along the first feature. Calls on one `ax` compare kernels.

    Parameters
    ----------
    kernel : Kernel
        With its bandwidth, if it has one.
    start : vector, optional
        w. The default is the origin in one dimension, or 1 for a kernel of positive vectors.
    length : float, optional
        How far v goes. The default is five bandwidths, or else up to 2, within the domain.
    label : str, optional
        For the legend. The default is the kernel.
    """
    domain = kernel.domain
    if start is None:
        start = domain.floor + 1 if isinstance(domain, Positive) else 0
    w = np.atleast_1d(check.finite("start", start))
    if length is None:
        room = domain.radius - np.linalg.norm(w) if isinstance(domain, Ball) else np.inf
        length = float(min(5 * (getattr(kernel, "bandwidth", None) or 0.4), 0.9 * room))
    offsets = np.linspace(0, check.positive("length", length), 200)
    distances = kernel.squared_distance(w + np.outer(offsets, np.eye(len(w))[0]), w)
    ax = axes(ax)
    _add_curve(ax, offsets, distances, repr(kernel) if label is None else label)
    ax.set(xlabel=r"Euclidean distance $\|v - w\|$", ylabel="squared kernel distance $d(v, w)$")
    return ax


def _feature_names(model: Any) -> Any:
    """Return the names of the features that the final step sees, if the data had any."""
    steps = steps_of(model)
    names = getattr(steps[0], "feature_names_in_", None)
    for step in steps[:-1]:
        named = names is not None and hasattr(step, "get_feature_names_out")
        names = step.get_feature_names_out(names) if named else None
    return names


def _add_curve(ax: Axes, x: Any, y: Any, label: str | None, **style: Any) -> None:
    count = len(ax.lines)
    dashes = _DASHES[count % len(_DASHES)]
    (line,) = ax.plot(x, y, color=colour(count), linestyle=dashes, **style)
    if label is not None:
        # The space keeps a label that starts with an underscore from being hidden.
        line.set_label(f" {escaped(label)}")
        ax.legend()


def explanation(explained: Explanation, *, most: int = 12, ax: Axes | None = None) -> Axes:
    """Draw what each exemplar contributes to a decision. The bars add up to its margin.

    The `most` weightiest exemplars get a bar each, with their class and their raw proximity in its
    label. The others share one.
    """
    shown, others = np.split(explained.order, [check.count("most", most)])
    names = [
        f"{label_of(explained.names[i])} (class {label_of(explained.classes[i])}): "
        f"{explained.proximities[i]:.3g}"
        for i in shown
    ]
    values = explained.contributions[shown].tolist()
    if len(others):
        names.append(f"{len(others)} more")
        values.append(explained.contributions[others].sum())
    names, terms = [*names, "baseline"], np.array([*values, explained.baseline])

    ax, places = axes(ax), np.arange(len(terms))
    first, second = label_of(explained.label), label_of(explained.runner_up)
    for side, label, ink in (terms >= 0, first, colour(0)), (terms < 0, second, colour(1)):
        if side.any():
            ax.barh(places[side], terms[side], color=ink, label=f"for {label}")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(places, names, fontsize="small")
    ax.set(
        xlabel=f"contribution to the margin of {explained.margin:.3g}",
        ylabel=f"exemplar: its {explained.proximity_name}",
        ylim=(len(terms) - 0.4, -0.6),
        title=f"Why {first}, and not {second}",
    )
    ax.legend()
    return ax


def size_curve(classifier: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated errors from which an `ExemplarClassifier` chose its size."""
    lack = 'no size curve: fit an ExemplarClassifier with n_exemplars="auto"'
    curve = step_with("size_curve_", classifier, lack).size_curve_
    ax, dense = axes(ax), 100 * curve.dense_error
    ax.plot(curve.sizes, 100 * curve.errors, "o-", color=colour(0), ms=4, label="small model")
    ax.axhline(dense, color="black", linewidth=1, label="dense model")
    top = dense + 100 * TOLERANCE
    ax.axhspan(dense, top, color="black", alpha=0.15, linewidth=0, label="within one point of it")
    ax.axvline(curve.chosen, color=colour(1), linestyle="--", label=f"chosen: {curve.chosen}")
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set(xlabel="exemplars in all", ylabel="cross-validated error %")
    ax.set_ylim(bottom=-0.02 * ax.get_ylim()[1])  # so that a line at 0 is not lost in the frame
    ax.legend()
    return ax
