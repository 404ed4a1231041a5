"""From a fitted dense model to a small one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from kvq_ref._util.validation import check_choice, check_count, warn
from kvq_ref.exemplars._model import ExemplarModel
from kvq_ref.exemplars._proximities import linear_form, raw_form, unsquared
from kvq_ref.exemplars._selection import METHODS, Selection
from kvq_ref.exemplars._source import Source
from kvq_ref.exemplars._unusual import UsualRegion
from kvq_ref.exemplars._weights import fit_weights, temperature


def distil(
    model: Any,
    X: Any,
    n_exemplars: int,
    method: str = "exchange",
    *,
    names: Sequence[Any] | None = None,
) -> ExemplarModel:
    r"""Return a small model that decides like `model`, from the raw proximities to a few points.

    Let :math:`T` hold the dense model's scores :math:`-d(x_i, w_j)` of the training points, less
    each row's mean, and :math:`F` their raw similarities. For distances, :math:`F` is
    :math:`e^{-D/t}` after a :class:`~kvq_ref.DistanceKernel`, and :math:`-D^2/2` after a
    :class:`~kvq_ref.DistanceConversion`. The exemplars are the columns :math:`S` that `method`
    finds for

    .. math:: \min_{S, W, b}\ \|T - F_S W - \mathbf{1} b^\top\|^2

    with each point's proximity to itself clipped into the range of its column. :math:`W` and
    :math:`b` are then refitted to the dense model's close decisions. :doc:`/exemplars` says why.

    Parameters
    ----------
    model : KernelGLVQ, KernelRSLVQ, KernelSOM or KernelNeuralGas
        Fitted, and perhaps sparsified, or a pipeline that ends in one. It stays as it was.
    X : array or DataFrame
        The raw input that `model` was fitted on: similarities, distances or vectors.
    n_exemplars : int
        How many to keep, for all classes together. Fewer are kept if more would fit no better.
    method : {"exchange", "greedy", "group_lasso", "best_subset"}
        How to search for them.
    names : sequence, optional
        A name for each training point. The default is a DataFrame's own.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from kvq_ref import DistanceKernel, KernelRSLVQ
    >>> places = np.array([0.0, 1, 2, 7, 8, 9])
    >>> distances = abs(places[:, None] - places)
    >>> dense = make_pipeline(DistanceKernel(), KernelRSLVQ(kernel="precomputed"))
    >>> small = distil(dense.fit(distances, list("aaabbb")), distances, n_exemplars=2)
    >>> small.predict(abs(np.array([[3.0], [6.0]]) - places[small.exemplars])).tolist()
    ['a', 'b']
    """
    check_choice("method", method, METHODS)
    source = Source(model, X, names)
    size = check_size(n_exemplars, len(source.T))
    (small,) = small_models(source, X, [size], method)
    if size < len(source.T) and not source.ordinary.all():
        _warn_of_outliers(source)
    return replace(small, usual=_usual_region(source, X, small))


def small_models(
    source: Source, X: Any, sizes: Sequence[int], method: str
) -> Iterator[ExemplarModel]:
    """Yield a model of each size, with its `usual` region still None."""
    n, width = len(source.T), source.width
    # Sizes below n share one `Selection`, without the outliers' rows. Size n keeps every row, since
    # all n columns can fit the outliers too.
    for keeps_all, group in groupby(sizes, lambda size: size == n):
        rows = source.ordinary | keeps_all
        T = source.T[rows]
        selection = Selection(
            linear_form(source.proximities(X), source.kind, width), source.T, rows
        )
        for size in group:
            S, residual, gap = selection.choose(size, method)
            F = selection.columns(S)
            weights, offsets = fit_weights(
                F, T, temperature(T, source.classes), source.importance[rows]
            )
            yield ExemplarModel(
                exemplars=S,
                n_points=n,
                names=None if source.names is None else tuple(source.names[i] for i in S),
                exemplar_labels=source.labels[source.point_classes[S]],
                kind=source.kind,
                width=width,
                typical=raw_form(F.mean(axis=0), source.kind, width),
                weights=weights,
                offsets=offsets,
                prototype_labels=source.labels[source.classes],
                bandwidth=source.bandwidth,
                decision=source.decision,
                residual=residual,
                gap=gap,
                measure=source.measure.at(S) if source.measure else None,
            )
        del selection  # free its n × n matrices before the next one is built


def check_size(size: Any, n: int, name: str = "n_exemplars") -> int:
    """Return a number of exemplars that n training points can supply."""
    if check_count(name, size) > n:
        raise ValueError(f"{name} is {size}, but there are only {n} training points.")
    return int(size)


def _usual_region(source: Source, X: Any, small: ExemplarModel) -> UsualRegion | None:
    """Fit the `UsualRegion` to the training points' proximities to the exemplars."""
    if source.measure is None:
        rows = unsquared(source.proximities(X)[:, small.exemplars], source.kind)
    else:
        rows = source.measure.at(small.exemplars).euclidean(source.measure.points)
    are_distances = source.kind != "similarities"
    return UsualRegion.of(
        rows, small.exemplars, source.point_classes, are_distances, source.ordinary
    )


def _warn_of_outliers(source: Source) -> None:
    far = np.flatnonzero(~source.ordinary)
    names = [repr(source.names[i]) if source.names else f"point {i} (counted from 0)" for i in far]
    warn(
        f"Far from the rest of its class lies {', '.join(names[:5])}"
        f"{f', and so do {len(far) - 5} more' if len(far) > 5 else ''}. The small model was "
        "fitted without such points, since one of them would outweigh all others. Check the data."
    )
