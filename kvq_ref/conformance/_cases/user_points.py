"""Points, prototypes and Gram matrices that are made from the user's data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kvq_ref._util.types import Indices, Matrix
from kvq_ref.conformance._cases import inputs
from kvq_ref.conformance._cases.choices import LIMIT, Choices
from kvq_ref.conformance._cases.labels import fewest_prototypes, given_labels
from kvq_ref.conformance._cases.request import Data, Request
from kvq_ref.kernels import Kernel

Labels = np.ndarray | None


def points_and_prototypes(
    choices: Choices, request: Request, data: Data
) -> tuple[np.ndarray, np.ndarray, Labels, Labels]:
    """Return rows of the data, prototypes on or between other rows, and the labels of both."""
    names, features = request.names, data.X.shape[1]
    choices.number("features", features, features)
    rows = _rows(choices, request, data, (1, 4) if "X" in names else (1, 1))
    X = data.X if np.array_equal(rows, np.arange(len(data.X))) else data.X[rows]
    y = given_labels(request, None if data.y is None else data.y[rows])
    fewest = max(fewest_prototypes(request, y), 1 + ("X" in names))
    limits = (1, 1, 1) if "w" in names else (fewest, fewest + 4, LIMIT)
    count = choices.number("prototypes", *limits)
    starts = choices.sample("W", "prototypes", len(data.X))
    W = data.X[starts].astype(float)
    if choices.pick("between", (False, True)) or count > len(data.X):
        ends = data.X[choices.sample("W ends", "prototypes", len(data.X))[::-1]]
        W += (1 + choices.table("shares", ("prototypes",), 0, 498))[:, None] / 1000 * (ends - W)
    W = inputs.arranged(choices, request.limits, X[-1].astype(float), W)
    if choices.rarely("beside", (False, True, True, True)):
        W[-1] = X[-1]
    # A code book that is only read may be rows of the data as they are. One that learns may not.
    only_read = not {"v", "rate", "reach", "labels"} & set(names)
    as_they_are = only_read and (W.astype(X.dtype) == W).all()
    W = W.astype(X.dtype if as_they_are else request.dtype)
    return X, W, y, None if data.y is None or "label" in request.fixed else data.y[starts]


def gram_matrix(
    choices: Choices, request: Request, data: Data, sizes: tuple[int, int]
) -> tuple[Matrix, Labels]:
    """Return the Gram matrix of some rows, and their labels. Its diagonal has no 0."""
    rows = _rows(choices, request, data, sizes)
    X = data.X[rows].astype(float)
    gram = inputs.kernel_for(choices, request.kernels, X).gram_table(X, X)
    gram = gram + np.diag(gram.diagonal() <= 0) * (gram.max() or 1)
    gram *= inputs.shrinkage(gram.max(), request.limits.longest or 1e12)
    return ((gram + gram.T) / 2).astype(request.dtype), None if data.y is None else data.y[rows]


def _rows(choices: Choices, request: Request, data: Data, sizes: tuple[int, int]) -> Indices:
    """Choose rows whose classes can all have a prototype."""
    pool = np.arange(len(data.X))
    if data.y is not None and "prototype_labels" in request.names:
        affordable = data.classes[: choices.sizes.get("prototypes")]
        pool = pool[np.isin(data.y, request.fixed.get("prototype_labels", affordable))]
    choices.number("points", *sizes, max(len(pool), sizes[0]) if sizes[1] > 1 else 1)
    rows = pool[choices.sample("X", "points", len(pool))]
    extreme = np.intersect1d(data.extreme, pool)
    if choices.rarely("extreme", (False, True)) and len(extreme) and len(rows) < len(pool):
        rows[-1] = choices.pick("which", extreme.tolist())
    return rows


def around(points: Matrix, domains: Sequence[Any], count: int = 1100) -> Matrix:
    """Make up points that are spread as some given ones are, and lie in the same `domains`."""
    generator = np.random.default_rng(0)
    spread = points.std(axis=0) if np.ptp(points, axis=0).any() else abs(points).mean() or 1.0
    centres = points[generator.integers(len(points), size=count)]
    noise = spread * generator.normal(size=centres.shape)
    for domain in domains:
        while (outside := ~domain.contains(centres + 2 * noise)).any():
            noise[outside] /= 2
    return centres + noise


def fits(kernel: Kernel | type[Kernel], X: np.ndarray) -> bool:
    """Say whether all rows lie in a kernel's domain."""
    parts = np.array_split(X, 1 + X.size // 2**20)
    return all(kernel.domain.contains(part.astype(float)).all() for part in parts)
