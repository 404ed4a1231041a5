"""The picture of a learned matrix."""

import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from kvq_ref._util.pipelines import final_step, through_front
from kvq_ref.plotting._style import axes, distinct_colours, dots, literal, marker

_MOST_IN_LEGEND = 12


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
    check_is_fitted(model)
    last = final_step(model)
    if not hasattr(last, "omega_"):
        raise ValueError(
            'This model has learned no matrix: fit GLVQ or RSLVQ with metric="matrix".'
        )
    if min(last.omega_.shape) < 2:
        raise ValueError(
            "The picture needs two directions: two features, and a rank of at least 2."
        )
    points = last.project(through_front(model, X))
    labels = model.predict(X) if y is None else np.asarray(y)
    if labels.shape != (len(points),):
        raise ValueError(f"y must hold one label for each of the {len(points)} points.")
    with warnings.catch_warnings():  # the prototypes lack the column names of a DataFrame
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        prototypes = last.project(last.prototypes_)

    ax, names = axes(ax), list(dict.fromkeys([*last.classes_.tolist(), *labels.tolist()]))
    for index, (name, shade) in enumerate(zip(names, distinct_colours(len(names)), strict=True)):
        look = {"color": shade, "marker": marker(index)}
        dots(ax, points[labels == name], s=14, linewidths=0, label=f" {literal(name)}", **look)
        own = prototypes[last.prototype_labels_ == name]
        dots(ax, own, s=130, edgecolors="black", zorder=3, **look)
    if len(names) <= _MOST_IN_LEGEND:
        ax.legend(title="class", fontsize="small", handletextpad=0)
    shares = np.linalg.svdvals(last.omega_) ** 2 / np.sum(last.omega_**2)
    ax.set_xlabel(f"first direction ({shares[0]:.0%} of the metric)")
    ax.set_ylabel(f"second direction ({shares[1]:.0%})")
    ax.set_aspect("equal", adjustable="datalim")
    return ax
