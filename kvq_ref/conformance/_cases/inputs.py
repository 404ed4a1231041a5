"""The ingredients of cases: made-up points and a kernel to suit them, lattices, Gram matrices."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from kvq_ref import kernels
from kvq_ref._util.types import Array, Matrix, Vector
from kvq_ref.conformance._cases.choices import LIMIT, Choices
from kvq_ref.conformance._cases.own_kernels import scaled_for
from kvq_ref.conformance._cases.themes import SMALL_SIZE
from kvq_ref.conformance._judges.metrics import METRICS
from kvq_ref.conformance._judges.precision import Precision
from kvq_ref.kernels import RadialKernel


class Range(NamedTuple):
    """How far the twists may go in one precision. The first of each is no twist."""

    #: Scales at which the square of a squared distance still fits the format.
    scales: tuple[float, ...]
    #: What a far point is multiplied by, and what is added to all points for an offset.
    far: tuple[int, ...]
    offsets: tuple[int, ...]
    #: A point's distance in a kernel's tail, in bandwidths: out to where 1 - k rounds to 1.
    tails: tuple[float, ...]
    #: How far a point that nearly touches a prototype is from it.
    nudge: float
    #: The most features of a small case. With more, no distance is small beside the lengths.
    features: int = 4
    #: The longest point for the exponential kernel.
    radii: tuple[float, ...] = (2.0, 3.5)
    #: The longest point, before a change of scale, if the format's range is short.
    longest: float | None = None
    #: A radial kernel's typical bandwidth, over the root of the number of features.
    width: float = 3.0
    #: What the points are scaled by. Near the origin, their distances lose few digits.
    closeness: tuple[float, ...] = (1.0,)
    #: The share of the way to the point that the strongest pull covers.
    step_shares: tuple[float, ...] = (0.2, 0.5, 0.05)
    #: What the coefficients of a faint prototype are multiplied by.
    faint: float = 1e-13
    #: How many times RSLVQ's σ² may be smaller than a typical distance.
    sharpness: tuple[float, ...] = (1, 30, 150, 1e5)
    #: The length of each point over that of the one before, in a wide spectrum.
    steep: float = 0.1
    #: By what share a close rival is nearer: more than rounding, but less than a coarser format's.
    lead: float = 1e-4


_COARSE = Range(
    scales=(1.0, 1e-6, 1e6),
    far=(1, 3, 6, 12),
    offsets=(0, 2),
    tails=(0, 1.5, 2, 2.5, 3),
    nudge=0.5,
    features=12,
    radii=(1.0, 1.5),
    width=1.8,
    closeness=(0.25, 0.5, 0.125, 1.0),
    step_shares=(0.8, 0.5),
    sharpness=(1, 30, 150),
    steep=0.5,
    lead=0.1,
)
RANGES = {
    "float64": Range(
        (1.0, 1e-9, 1e9), (1, 6, 40, 3000), (0, 1000), (0, 3.5, 5, 6.3, 7.6), 1e-4,
        faint=1e-20, lead=1e-8, sharpness=(1, 30, 1000, 1e10),
    ),
    "float32": Range((1.0, 1e-6, 1e6), (1, 6, 20, 60), (0, 8), (0, 2.5, 3, 3.7, 4.4), 1 / 8),
    "tf32": _COARSE,
    "float16": _COARSE._replace(scales=(1.0, 0.3, 2.0), longest=2.0, faint=0.03),
    "bfloat16": _COARSE,
}  # fmt: skip


def round_number(value: float) -> float:
    """Keep one significant digit, for the sake of those who work a case by hand."""
    return float(f"{value:.1g}")


def grid(choices: Choices, name: str, axes: tuple[str, ...], fine: bool, reach: int = 4) -> Array:
    """Choose small whole numbers or, if `fine`, numbers with three decimals."""
    whole = choices.table(name, axes, -reach, reach)
    return whole + choices.table(f"{name} fraction", axes, -499, 499) / 1000 if fine else whole


def points_and_prototypes(
    choices: Choices, precision: Precision, most_points: int, prototypes: tuple[int, int]
) -> tuple[Matrix, Matrix]:
    """Choose points and prototypes on a grid. The twists act on the last point."""
    limits = RANGES[precision.name]
    choices.number("features", 1, limits.features, LIMIT)
    choices.number("points", 1, most_points, LIMIT if most_points > 1 else 1)
    choices.number("prototypes", *prototypes, LIMIT if prototypes[1] > 1 else 1)
    fine = choices.rarely("fine", (False, True))
    X = grid(choices, "X", ("points", "features"), fine)
    W = grid(choices, "W", ("prototypes", "features"), fine)
    X *= choices.pick("closeness", limits.closeness)
    if len(X) == 1 and X.size > SMALL_SIZE and choices.pick("uneven", (False, True)):
        # With many features, all prototypes would otherwise be about equally far.
        W = X + (W - X) / (1 + choices.table("nearness", ("prototypes",), 0, 3))[:, None]
    W = arranged(choices, limits, X[-1], W)
    if (nudge := choices.rarely("beside", (None, 0.25, 0.0, limits.nudge))) is not None:
        X[-1] = W[-1] + nudge * (np.arange(X.shape[1]) == X.shape[1] - 1)
    if (far := choices.rarely("far", limits.far)) > 1:
        X[-1] = far * (X[-1] if X[-1].any() else 1)
    offset = choices.rarely("offset", limits.offsets)
    return X + offset, W + offset


def arranged(choices: Choices, limits: Range, point: Vector, W: Matrix) -> Matrix:
    """Rarely make the last prototype the nearest to a point, a duplicate, or a close rival."""
    if choices.rarely("last", (False, True)):
        nearest = np.linalg.norm(W - point, axis=1).argmin()
        W[[nearest, -1]] = W[[-1, nearest]]
    if choices.rarely("duplicate", (False, True)):
        W[-1] = W[(len(W) - 1) // 2]
    if choices.rarely("rival", (False, True)) and len(W) > 1:
        nearest = W[np.linalg.norm(W[:-1] - point, axis=1).argmin()]
        W[-1] = nearest + limits.lead * (point - nearest)
    return W


def is_own(kernel: Any) -> bool:
    """Say whether a kernel, or its class, is the user's own. A subclass of a built-in one is."""
    return kind_of(kernel) not in METRICS


def kind_of(kernel: Any) -> type[kernels.Kernel]:
    """Return the class of a kernel, which may be given as that class."""
    return kernel if isinstance(kernel, type) else type(kernel)


def kernel_and_points(
    choices: Choices,
    precision: Precision,
    kinds: Sequence[Any],
    X: Matrix,
    W: Matrix,
    length: float = 1.0,
) -> tuple[kernels.Kernel, Matrix, Matrix]:
    """Choose a kernel, and move points of the grid to a scale and domain that suit it.

    An instance among the `kinds` fixes the parameters that it has. `length` scales the points of
    the linear kernel.
    """
    limits = RANGES[precision.name]
    tail = choices.rarely("tail", limits.tails)
    if tail:
        X = X.copy()
        X[-1, 0] = max(X[-1, 0], W[:, 0].max() + 6)
    number = choices.number("kernel", 0, len(kinds) - 1, LIMIT) % len(kinds)
    radial = [i for i, kind in enumerate(kinds) if issubclass(kind_of(kind), RadialKernel)]
    if tail and radial and number not in radial:  # recorded, so that it outlasts the twist
        number = choices.recipe["kernel"] = radial[number % len(radial)]
    chosen = kinds[number]
    kind, fixed = kind_of(chosen), {} if isinstance(chosen, type) else vars(chosen)
    points = np.vstack([X, W])
    if is_own(chosen):
        kernel, points = scaled_for(chosen, points, 100 if limits.longest else 1e12)
        return (
            kernel,
            points[: len(X)].astype(precision.dtype),
            points[len(X) :].astype(precision.dtype),
        )
    scale = choices.rarely("scale", limits.scales)
    if kind is kernels.JensenShannon:
        points = abs(points + 4.5) + 0.5
    longest = np.linalg.norm(points, axis=1).max()
    if isinstance(kind.domain, kernels.Ball):
        radius = choices.pick("radius", limits.radii) if kind is kernels.Exponential else 0.9
        scale = shrinkage(longest, radius)
    elif kind is kernels.Polynomial:  # its distances grow with up to the eighth power
        scale = scale ** (1 / 6) * shrinkage(longest, limits.longest and 1.2)
        scale *= shrinkage(longest, 60.0 if precision.dtype == "float32" else None)
    else:
        scale *= shrinkage(longest, limits.longest) * (length if kind is kernels.Linear else 1)
    parameters = _parameters(choices, kind, X.shape[1], scale, limits.width)
    if tail and issubclass(kind, RadialKernel):
        nearest = np.linalg.norm(W - X[-1], axis=1).min()
        parameters["bandwidth"] = float(f"{nearest * scale / tail:.2g}")
    parameters |= {name: value for name, value in fixed.items() if value is not None}
    if fixed.get("bandwidth"):
        scale = (
            fixed["bandwidth"]
            / _parameters(choices, kind, X.shape[1], 1.0, limits.width)["bandwidth"]
        )
    points = _decimal(points * scale).astype(precision.dtype)
    return kind(**parameters), points[: len(X)], points[len(X) :]


def kernel_for(choices: Choices, kinds: Sequence[Any], points: Matrix) -> kernels.Kernel:
    """Choose a kernel whose open parameters suit the user's points."""
    chosen = kinds[choices.number("kernel", 0, len(kinds) - 1, LIMIT) % len(kinds)]
    some = points[:: 1 + len(points) // 20]
    if isinstance(chosen, type):
        length = float(np.sqrt(np.vecdot(some, some).mean())) or 1.0
        parameters = _parameters(choices, chosen, 1, length, 1.0)
        chosen = chosen(**parameters | ({"bandwidth": None} if "bandwidth" in parameters else {}))
    kernel = chosen.for_data(some)
    if not is_own(kernel) and getattr(chosen, "bandwidth", 0) is None:
        kernel.bandwidth = round_number(kernel.bandwidth * choices.pick("s", (1.5, 1, 3)))
    return kernel


def shrinkage(size: float, most: float | None) -> float:
    """Return the power of 2 that brings a size down to `most`, if there is such a limit."""
    return 2.0 ** -np.ceil(np.log2(max(size, most) / most)) if most else 1.0


def _parameters(
    choices: Choices, kind: type, features: int, scale: float, width: float
) -> dict[str, Any]:
    parameters: dict[str, Any] = {}
    if kind in (kernels.Gaussian, kernels.StudentT, kernels.JensenShannon):
        typical = features / 2 if kind is kernels.JensenShannon else width * np.sqrt(features)
        parameters["bandwidth"] = round_number(typical * scale * choices.pick("s", (1, 0.6, 2)))
    if kind in (kernels.StudentT, kernels.InfinitePolynomial):
        parameters["a"] = choices.pick("a", (1.0, 2.0, 0.5, 1.5))
    if kind is kernels.StudentT:
        parameters["b"] = choices.pick("b", (1.0, 2.0, 0.5))
    if kind is kernels.Polynomial:
        parameters["degree"] = choices.pick("degree", (2, 3, 1, 4))
        parameters["offset"] = round_number(scale**2 * choices.pick("c", (1, 3, 0.5, 0)))
    return parameters


def _decimal(values: Array) -> Array:
    """Drop the digits that scaling leaves behind, as in 3 * 1e-9, so that cases print well."""
    size = 10.0 ** (11 - np.ceil(np.log10(abs(values).max() or 1)))
    return np.round(values * size) / size


def lattice_distances(choices: Choices) -> Matrix:
    """Choose a chain, a square or hexagonal grid, or a ring, with a unit for each prototype."""
    units = np.arange(choices.recipe["prototypes"])
    kind = choices.pick("lattice", ("chain", "rectangular", "hexagonal", "ring"))
    if kind in ("chain", "ring"):
        steps = abs(units - units[:, None]).astype(float)
        return steps if kind == "chain" else np.minimum(steps, len(units) - steps)
    row, column = np.divmod(units, int(np.ceil(np.sqrt(len(units)))))
    x, y = (column, row) if kind == "rectangular" else (column + row % 2 / 2, row * np.sqrt(0.75))
    positions = np.column_stack([x, y])
    return cdist(positions, positions)


def gram_matrix(
    choices: Choices, precision: Precision, sizes: tuple[int, int], far: bool = False
) -> Matrix:
    """Choose a positive semi-definite matrix with no 0 on its diagonal."""
    limits, count = RANGES[precision.name], choices.number("points", *sizes, LIMIT)
    choices.number("rank", 1 if count < 9 else 3, 4)
    Z = grid(choices, "Z", ("points", "rank"), choices.rarely("fine", (False, True)), reach=2)
    Z[np.linalg.norm(Z, axis=1) < 0.5, 0] = 1
    if choices.rarely("deficient", (False, True)):
        gram = Z[:, : max(count - 1, 1)] @ Z[:, : max(count - 1, 1)].T
        gram[np.diag_indices(count)] += gram.diagonal() < 0.25
    elif choices.pick("radial", (False, False, True)):
        gram = (np.exp(-cdist(Z, Z, "sqeuclidean") / 4) + np.eye(count) / 4) / 1.25
    else:
        gram = Z @ Z.T + np.diag(1 + choices.table("ridge", ("points",), 0, 3))
    lengths = np.ones(count)
    if choices.rarely("unequal", (False, True)):
        lengths += choices.table("lengths", ("points",), 0, 3)
    order = np.arange(count)
    if choices.rarely("duplicate", (False, True)) and count > 2:
        order[1] = 0
    gram = (gram * np.outer(lengths, lengths))[np.ix_(order, order)]
    gram *= shrinkage(gram.max(), limits.longest)
    gram = _decimal((gram + gram.T) / 2 * choices.rarely("scale", limits.scales) ** 2)
    if far:  # last of all, or dropping digits would leave a singular matrix indefinite
        stretch = np.where(np.arange(count) == count - 1, choices.rarely("far", limits.far), 1)
        gram *= np.outer(stretch, stretch)
    return gram.astype(precision.dtype)


def coefficients(choices: Choices, axes: tuple[str, ...], convex: bool) -> Array:
    """Choose weights that sum to 1 along the last axis, which is that of the points."""
    if convex:
        weights = choices.table("weights", axes, -1, 5).clip(min=0)
        weights[..., 0] += ~weights.any(axis=-1)
        return weights / weights.sum(axis=-1, keepdims=True)
    weights = choices.table("weights", axes, -2, 4) / 2 ** np.ceil(
        np.log2(choices.recipe["points"] + 1)
    )
    weights[..., 0] += 1 - weights.sum(axis=-1)
    return weights
