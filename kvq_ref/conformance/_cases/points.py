"""Cases on vectors: points, prototypes, their labels and a kernel."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from kvq_ref import kernels
from kvq_ref._util.arrays import Indices, Matrix, Vector
from kvq_ref.conformance._cases.scales import Range, decimal, round_number, shrinkage
from kvq_ref.conformance._draws import LIMIT, SMALL, Draw, grid, twisted
from kvq_ref.conformance._judges.metrics import is_own, kind_of
from kvq_ref.conformance._judges.verdict import Arguments
from kvq_ref.conformance._kernels import scaled_for
from kvq_ref.conformance._trials import Data, Job
from kvq_ref.kernels import Ball, Kernel, RadialKernel


def data_space(draw: Draw, job: Job) -> Arguments:
    """Build a case for a distance, a gradient, a prediction or a step on vectors."""
    arguments = _from_data(draw, job, job.source) if job.source else _made_up(draw, job)
    X, W, dtype = arguments["X"], arguments["W"], job.precision.dtype
    arguments |= {"v": X[-1], "w": W[-1]}
    if "relevances" in job.names:
        weights = 1 + draw.table("relevances", ("features",), 0, 3)
        weights *= draw.twist("uneven columns", (1, 0.1), "relevances") ** (np.arange(len(W.T)) % 6)
        arguments["relevances"] = (weights / weights.sum()).astype(dtype)
    if "omega" in job.names and "omega" not in job.fixed:
        differences = X[-1].astype(float) - W if "label" in job.names else W[:0]
        arguments["omega"] = _omega(draw, differences).astype(dtype)
    return arguments


def _made_up(draw: Draw, job: Job) -> Arguments:
    """Choose points and prototypes on a grid, their labels and a kernel."""
    limits, y, several = job.limits, given_labels(job), "X" in job.names
    features = draw.number("features", 1, limits.features, LIMIT)
    draw.number("points", 1, *((4, LIMIT) if several else (1, 1)))
    count = prototype_count(draw, job, y)
    X = twisted(draw, "X", grid(draw, "X", ("points", "features")), "all points")
    W = twisted(draw, "W", grid(draw, "W", ("prototypes", "features")), "all points")
    X = X * draw.pick("closeness", limits.closeness)
    if len(X) == 1 and features > SMALL and draw.pick("uneven", (False, True)):
        # With many features, all prototypes would otherwise be about equally far.
        W = X + (W - X) / (1 + draw.table("nearness", ("prototypes",), 0, 3))[:, None]
    if spread := draw.twist("clusters", (0, 0.1, 0.01), odds=0.5):
        X = W[draw.table("cluster", ("points",), 0, count - 1).astype(int)] + spread * X
    if several and draw.twist("shared rows", odds=0.5):
        X[:count] = W[: len(X)]
    W = _arranged(draw, limits, X[-1], W)
    if (nudge := draw.twist("touching", (None, 0.25, 0.0, limits.nudge))) is not None:
        X[-1] = W[-1] + nudge * (np.arange(features) == features - 1)
    if (far := draw.twist("far point", limits.far)) > 1:
        X[-1] = far * (X[-1] if X[-1].any() else 1)
    arguments: Arguments = {}
    if "prototype_labels" in job.names:
        arguments = labelled(draw, job, len(X), y if y is None else np.resize(y, len(X)))
        classes = arguments["prototype_labels"]
        for x in X[-SMALL:]:  # keeps clear of GLVQ's 0/0
            touching = np.flatnonzero(abs(W - x).max(axis=1) < 0.05)
            W[touching[:-1][classes[touching[:-1]] != classes[touching[-1:]]]] += 0.5
    offset = draw.twist("offset", (0, limits.offset))
    kernel, points = kernel_and_points(draw, job, X + offset, W + offset)
    X, W = np.split(points.astype(job.precision.dtype), [len(X)])
    return arguments | {"kernel": kernel, "X": X, "W": W}


def _from_data(draw: Draw, job: Job, data: Data) -> Arguments:
    """Choose rows of the user's data, and prototypes on or between other rows."""
    names, features = job.names, data.X.shape[1]
    draw.number("features", features, features)
    rows = data_rows(draw, job, data, (1, 4) if "X" in names else (1, 1))
    X = data.X if np.array_equal(rows, np.arange(len(data.X))) else data.X[rows]
    y = given_labels(job, None if data.y is None else data.y[rows])
    count = prototype_count(draw, job, y)
    starts = draw.sample("W", "prototypes", len(data.X))
    W = data.X[starts].astype(float)
    if draw.pick("between", (False, True)) or count > len(data.X):
        ends = data.X[draw.sample("W ends", "prototypes", len(data.X))[::-1]]
        W += (1 + draw.table("shares", ("prototypes",), 0, 498))[:, None] / 1000 * (ends - W)
    W = _arranged(draw, job.limits, X[-1].astype(float), W)
    if draw.twist("duplicates", of="W"):
        W[-1] = W[(len(W) - 1) // 2]
    if draw.twist("touching"):
        W[-1] = X[-1]
    # A code book that is only read may be rows of the data as they are. One that learns may not.
    only_read = not {"v", "rate", "reach", "labels"} & set(names)
    W = W.astype(X.dtype if only_read and (W.astype(X.dtype) == W).all() else job.precision.dtype)
    X = np.atleast_2d(job.fixed.get("X", job.fixed.get("v", X)))
    W = np.atleast_2d(job.fixed.get("W", job.fixed.get("w", W)))
    kernel = kernel_for(draw, job, np.vstack([X[-10:], W[-10:]], dtype=float))
    if "prototype_labels" not in names:
        return {"kernel": kernel, "X": X, "W": W}
    classes = None if data.y is None or "label" in job.fixed else data.y[starts]
    labels = labelled(draw, job, len(X), y if y is None else np.resize(y, len(X)), classes)
    return labels | {"kernel": kernel, "X": X, "W": W}


def data_rows(draw: Draw, job: Job, data: Data, sizes: tuple[int, int]) -> Indices:
    """Choose rows of the user's data whose classes can all have a prototype."""
    pool = np.arange(len(data.X))
    if data.y is not None and "prototype_labels" in job.names:
        affordable = data.classes[: draw.sizes.get("prototypes")]
        pool = pool[np.isin(data.y, job.fixed.get("prototype_labels", affordable))]
    draw.number("points", *sizes, max(len(pool), sizes[0]) if sizes[1] > 1 else 1)
    rows = pool[draw.sample("X", "points", len(pool))]
    extreme = np.intersect1d(data.extreme, pool)
    if len(extreme) and len(rows) < len(pool) and draw.twist("extreme point", odds=2):
        rows[-1] = draw.pick("which", extreme.tolist())
    return rows


def prototype_count(draw: Draw, job: Job, of_points: np.ndarray | None) -> int:
    """Choose enough prototypes for the labels of the points."""
    if "w" in job.names:
        return draw.number("prototypes", 1, 1)
    fewest = 1 + bool({"X", "prototype_labels"} & set(job.names))
    fewest = fewest if of_points is None else max(fewest, len(np.unique(of_points)))
    return draw.number("prototypes", fewest, max(fewest + 2, 6), LIMIT)


def _arranged(draw: Draw, limits: Range, point: Vector, W: Matrix) -> Matrix:
    """Often make the last prototype the nearest to a point, and rarely a close rival."""
    if not any(kind.startswith("sorted") for kind in draw.twists) and draw.pick("last", (0, 1, 0)):
        nearest = np.linalg.norm(W - point, axis=1).argmin()
        W[[nearest, -1]] = W[[-1, nearest]]
    if len(W) > 1 and draw.twist("close rival"):
        nearest = W[np.linalg.norm(W[:-1] - point, axis=1).argmin()]
        W[-1] = nearest + limits.lead * (point - nearest)
    return W


def kernel_and_points(draw: Draw, job: Job, X: Matrix, W: Matrix) -> tuple[Kernel, Matrix]:
    """Choose a kernel. Return it with `X` above `W`, at a scale and in a domain that suit it."""
    limits, chosen = job.limits, job.kernels[draw.number("kernel", 0, len(job.kernels) - 1)]
    kind, points = kind_of(chosen), np.vstack([X, W])
    if is_own(chosen):
        return scaled_for(chosen, points, 100 if limits.longest else 1e12)
    fixed = {} if chosen is kind else {k: x for k, x in vars(chosen).items() if x is not None}
    radial, chooses = issubclass(kind, RadialKernel), job.adapter.chooses
    tail = draw.twist("kernel's tail", limits.tails, odds=3) if radial and not chooses else 0
    if tail:
        points[len(X) - 1, 0] = max(X[-1, 0], W[:, 0].max() + 6)
    if kind is kernels.JensenShannon:
        points = abs(points + 4.5) + 0.5
    longest, values = np.linalg.norm(points, axis=1).max(), _kernel_values(draw, kind) | fixed
    if isinstance(kind.domain, Ball):
        radius = draw.pick("radius", limits.radii) if kind is kernels.Exponential else 0.9
        scale = shrinkage(longest, radius)
    elif kind is kernels.Polynomial:  # its distances grow with twice the degree
        most = None if job.dtype == "float64" else 60.0
        most = 1.2 if limits.longest or values["degree"] > 4 else most
        scale = limits.scale(draw) ** (1 / 6) * shrinkage(longest, most)
        values["offset"] = fixed.get("offset", round_number(scale**2 * values["offset"]))
    elif "bandwidth" in fixed:
        scale = 1.0
    else:
        scale = limits.scale(draw) * shrinkage(longest, limits.longest)
        scale *= job.unit if kind is kernels.Linear else 1
    if "bandwidth" in values:
        width = limits.width * X.shape[1] ** 0.5 if radial else X.shape[1] / 2
        width *= draw.pick("s", (1, 0.6, 2))
        if tail or (radial and chooses):
            # The literal formula cannot choose a winner where k has rounded to 0.
            nearest = cdist(points[: len(X)], W).min(axis=1)
            width = nearest[-1] / tail if tail else max(width, nearest.max() / 3)
        scale = fixed["bandwidth"] / width if "bandwidth" in fixed else scale
        values["bandwidth"] = fixed.get("bandwidth", float(f"{width * scale:.2g}"))
    return kind(**values), decimal(points * scale)


def kernel_for(draw: Draw, job: Job, points: Matrix) -> Kernel:
    """Choose a kernel whose open parameters suit the user's points."""
    chosen = job.kernels[draw.number("kernel", 0, len(job.kernels) - 1)]
    some = points[:: 1 + len(points) // 20]
    if isinstance(chosen, type):
        values = _kernel_values(draw, chosen)
        if chosen is kernels.Polynomial:
            values["offset"] = round_number(values["offset"] * np.vecdot(some, some).mean())
            values["degree"] = min(values["degree"], 4)
        chosen = chosen(**values)
    kernel = chosen.for_data(some)
    if not is_own(kernel) and getattr(chosen, "bandwidth", 0) is None:
        kernel.bandwidth = round_number(kernel.bandwidth * draw.pick("s", (1.5, 1, 3)))
    return kernel


def _kernel_values(draw: Draw, kind: type) -> dict[str, Any]:
    """Choose a built-in kernel's parameters, for points of about length 1."""
    values: dict[str, Any] = {}
    if kind in (kernels.Gaussian, kernels.StudentT, kernels.JensenShannon):
        values["bandwidth"] = None
    if kind in (kernels.StudentT, kernels.InfinitePolynomial):
        values["a"] = draw.pick("a", (1.0, 2.0, 0.5, 1.5, 3.0, 0.3))
    if kind is kernels.StudentT:
        values["b"] = draw.pick("b", (1.0, 2.0, 0.5))
    if kind is kernels.Polynomial:
        values["degree"] = draw.pick("degree", (2, 3, 1, 4, 5, 6))
        values["offset"] = draw.pick("c", (1, 3, 0.5, 0))
    return values


def _omega(draw: Draw, differences: Matrix) -> Matrix:
    """Choose a map with trace ΩᵀΩ = 1. It sends no two `differences` to 0: GLVQ's μ is 0/0 then."""
    features = draw.recipe["features"]
    rows = draw.number("rows", 1, min(features, 4), LIMIT)
    if draw.pick("square", (False, True)) and rows <= SMALL and "rows" not in draw.sizes:
        rows = draw.recipe["rows"] = min(features, 300)
    omega = twisted(draw, "omega", draw.table("omega", ("rows", "features"), -2, 2))
    start = draw.pick("start", ("", "near the identity", "", "diagonal", "triangular"))
    if start and rows == features:
        parts = {"diagonal": np.diag(omega.diagonal()), "triangular": np.triu(omega)}
        omega = parts.get(start, omega) + 2 * features**0.5 * np.eye(rows)
    omega[0, 0] += not omega.any()
    lengths = np.linalg.norm(differences, axis=1)
    if (np.linalg.norm(differences @ omega.T, axis=1) <= lengths / 2).sum() > 1:
        omega[0] += np.sqrt(2 + np.arange(features)).round(2) / 2
    return omega / np.linalg.norm(omega)


# Labels. Some prototype has each point's label, and some has another.


def given_labels(job: Job, of_data: np.ndarray | None = None) -> np.ndarray | None:
    """Return the labels that the points must have: the fixed ones, or else those `of_data`."""
    if "prototype_labels" not in job.names:
        return None
    fixed = job.fixed.get("labels", job.fixed.get("label"))
    return of_data if fixed is None else np.atleast_1d(fixed)


def labelled(
    draw: Draw,
    job: Job,
    points: int,
    of_points: np.ndarray | None = None,
    of_prototypes: np.ndarray | None = None,
) -> Arguments:
    """Label the prototypes and so many `points`, as far as that is still open."""
    if "prototype_labels" in job.fixed:
        of_prototypes = job.fixed["prototype_labels"]
    else:
        classes = _classes(draw, job, of_points)
        if of_prototypes is None:
            drawn = _class_numbers(draw, "prototype_labels", "prototypes", len(classes))
            # Made-up classes are numbered without gaps, unless their names have some.
            made_up = of_points is None
            of_prototypes = classes[np.unique(drawn, return_inverse=True)[1] if made_up else drawn]
        of_prototypes = _covering(of_prototypes.astype(classes.dtype), of_points, classes)
    if of_points is None and points == 1:
        of_points = of_prototypes[[draw.number("like", 0, len(of_prototypes) - 1)]]
    elif of_points is None:
        present = np.unique(of_prototypes)
        of_points = present[_class_numbers(draw, "labels", "points", len(present))]
    return {"prototype_labels": of_prototypes, "labels": of_points, "label": of_points[-1].item()}


def _class_numbers(draw: Draw, name: str, axis: str, classes: int) -> Indices:
    """Choose the classes along an axis: at random, in blocks, in turn, or nearly all the same."""
    drawn = draw.table(name, (axis,), 0, classes - 1).astype(int)
    places = np.arange(len(drawn))
    if draw.twist("constant part", of=name):
        drawn[:-1] = drawn[0]
    orders = drawn, np.sort(drawn), places * classes // len(drawn), places % classes
    return draw.twist("sorted", orders, name)


def _classes(draw: Draw, job: Job, of_points: np.ndarray | None) -> np.ndarray:
    """Return the labels that a prototype may have: two at least."""
    if of_points is None:
        count = draw.recipe["prototypes"]
        # A posterior has a column for each class, so their number stays below a square's side.
        many = draw.twist("many classes", (0, min(2 * count, 600)), odds=1 + 2 * (count > SMALL))
        numbers = np.arange(many or 3)
        # They are equal in 8 bits, hold the usual mark of "none", or are equal in float32.
        odd = np.r_[7, 2, 7 + 256 * numbers[1:-1]], 2 * numbers - 1, 2**26 + numbers
        return draw.twist("odd labels", (numbers, *odd), odds=2)
    classes = np.unique(of_points)
    if job.source and np.isin(classes, job.source.classes).all():
        classes = job.source.classes
    if len(classes) > 1:
        return classes
    if classes.dtype.kind in "US":
        return np.append(classes, np.char.add(classes, classes.dtype.type("'")))
    return np.append(classes, classes == 0)


def _covering(
    of_prototypes: np.ndarray, of_points: np.ndarray | None, classes: np.ndarray
) -> np.ndarray:
    """Relabel as few prototypes as it takes to have each point's class, and two in all."""
    if of_points is not None:
        present, first = np.unique(of_prototypes, return_index=True)
        spare = np.setdiff1d(np.arange(len(of_prototypes)), first[np.isin(present, of_points)])
        missing = np.setdiff1d(of_points, present)
        of_prototypes[spare[: len(missing)]] = missing
    if (of_prototypes == of_prototypes[0]).all():
        of_prototypes[-1] = classes[classes != of_prototypes[0]][0]
    return of_prototypes
