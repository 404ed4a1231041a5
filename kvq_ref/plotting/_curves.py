"""Plots of a model's numbers, and of a kernel's metric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from kvq_ref._util.pipelines import final_step, steps_of
from kvq_ref._util.validation import check_finite, check_positive
from kvq_ref.kernels import Ball, Kernel, Positive
from kvq_ref.plotting._style import axes, colour, literal

_DASHES = ("-", "--", "-.", ":")


def cost_curve(model: Any, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot a fitted model's `cost_history_`. Calls on one `ax` compare models, by `label`."""
    check_is_fitted(model)
    ax, costs = axes(ax), final_step(model).cost_history_
    _add_curve(ax, np.arange(1, len(costs) + 1), costs, label, marker=".")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="epoch", ylabel="mean cost of a point")
    return ax


def relevances(model: Any, names: Sequence[Any] | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a bar for each feature's learned relevance.

    The `names` of the features default to the columns of the DataFrame that the model was fitted
    on. Without names, the features are numbered.
    """
    check_is_fitted(model)
    if not hasattr(final_step(model), "relevances_"):
        raise ValueError('This model has no relevances: fit GLVQ or RSLVQ with metric="relevance".')
    values = final_step(model).relevances_
    names = _feature_names(model) if names is None else names
    if names is not None and len(names) != len(values):
        raise ValueError(f"There are {len(names)} names for {len(values)} features.")
    ax = axes(ax)
    ax.barh(np.arange(len(values)), values, color=colour(0))
    if names is None:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        ax.set_yticks(np.arange(len(values)), [literal(name) for name in names])
    ax.set(xlabel="relevance", ylabel="feature", ylim=(len(values) - 0.4, -0.6))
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
    w = np.atleast_1d(check_finite("start", start))
    if length is None:
        room = domain.radius - np.linalg.norm(w) if isinstance(domain, Ball) else np.inf
        length = float(min(5 * (getattr(kernel, "bandwidth", None) or 0.4), 0.9 * room))
    offsets = np.linspace(0, check_positive("length", length), 200)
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
        line.set_label(f" {literal(label)}")
        ax.legend()
