"""Builders of each adapter's arguments. An adapter takes those that its signature names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from kvq_ref import kernels
from kvq_ref._util.types import Matrix, Vector
from kvq_ref.conformance._cases import inputs
from kvq_ref.conformance._cases.choices import LIMIT, Choices
from kvq_ref.conformance._cases.inputs import RANGES, round_number
from kvq_ref.conformance._cases.themes import SMALL_SIZE
from kvq_ref.conformance._judges.judgement import Arguments
from kvq_ref.conformance._judges.precision import Precision
from kvq_ref.kernels import RadialKernel


@dataclass(frozen=True)
class Request:
    """What a builder is asked for."""

    #: The names of the adapter's arguments.
    names: tuple[str, ...]
    precision: Precision
    kernels: Sequence[Any]

    @property
    def dtype(self) -> str:
        return self.precision.dtype

    @property
    def limits(self) -> inputs.Range:
        return RANGES[self.precision.name]


def data_space(choices: Choices, request: Request) -> Arguments:
    """Build a case for a distance, a gradient or a step on vectors."""
    names, dtype = request.names, request.dtype
    supervised = "prototype_labels" in names
    count = (1, 1) if "w" in names else (2 if supervised or "X" in names else 1, 6)
    X, W = inputs.points_and_prototypes(choices, request.precision, 4 if "X" in names else 1, count)
    arguments: Arguments = {}
    if supervised:
        classes, labels = inputs.labels(choices, len(X))
        arguments = {"prototype_labels": classes, "labels": labels, "label": int(labels[0])}
        for x in X:  # keeps clear of GLVQ's 0/0
            touching = np.flatnonzero(abs(W - x).max(axis=1) < 0.2)
            W[touching[:-1][classes[touching[:-1]] != classes[touching[-1:]]]] += 0.5
    kernel, X, W = inputs.kernel_and_points(choices, request.precision, request.kernels, X, W)
    arguments |= {"kernel": kernel, "X": X, "W": W, "v": X[-1], "w": W[-1]}
    if "relevances" in names:
        weights = 1 + choices.table("relevances", ("features",), 0, 3)
        arguments["relevances"] = (weights / weights.sum()).astype(dtype)
    if "omega" in names:
        arguments["omega"] = _omega(choices, X[-1] - W if supervised else W[:0]).astype(dtype)
    if {"rate", "reach", "bandwidth"} & set(names):
        arguments |= _data_rates(choices, request, arguments)
    return arguments


def feature_space(choices: Choices, request: Request, convex: bool = False) -> Arguments:
    """Build a case for a distance or a step on coefficients."""
    names, dtype = request.names, request.dtype
    supervised = "prototype_labels" in names
    gram = inputs.gram_matrix(choices, request.precision, (2, 6), far=True)
    choices.number("prototypes", 2 if supervised else 1, 6, LIMIT)
    coef = inputs.coefficients(
        choices, ("prototypes", "points"), convex or choices.pick("convex", (False, True))
    )
    last = len(gram) - 1
    index = last if choices.recipe["far"] else last - choices.number("index", 0, min(last, 5))
    point = np.arange(len(gram)) == index
    coef[coef[:, index] > 0.8] = 1 / len(gram)  # keeps clear of GLVQ's 0/0
    if choices.rarely("last", (False, True)):
        coef[-1] = (point + coef[-1]) / 2
    if choices.recipe["duplicate"]:
        coef[-1] = coef[(len(coef) - 1) // 2]
    if choices.rarely("rival", (False, True)):
        coef[0] = (point + coef[0]) / 2
        coef[-1] = coef[0] + request.limits.lead * (point - coef[0])
    if (share := choices.rarely("beside", (None, 0.75, 1.0, 0.875))) is not None:
        coef[-1] = share * point + (1 - share) * coef[-1]
    if len(names) == 2:  # the distance must also serve sparse approximations, which lose the sum
        coef *= choices.pick("total", (1.0, 0.5, 1.5))
    arguments = {"gram": gram, "coef": coef.astype(dtype), "index": index}
    if supervised:
        classes, labels = inputs.labels(choices, 1)
        arguments |= {"prototype_labels": classes, "label": int(labels[0])}
    if len(names) > 2:
        distances = np.vecdot((coef - point) @ gram, coef - point)
        rule, factors = _rule(choices, request, arguments, distances, float(gram.diagonal().min()))
        rate = round_number(_step_share(choices, request) / (2 * factors.max()))
        l1 = round_number(choices.pick("l1", (0.25, 0.05)) / len(gram) / rate)
        arguments |= {**rule, "rate": rate, "l1": l1}
    return arguments


def sparse_problem(
    choices: Choices,
    request: Request,
    hull: bool = False,
    convex: bool = False,
    most: int | None = None,
) -> Arguments:
    """Build a Gram matrix, one prototype or several, and the limits on an approximation.

    A method whose cost grows fast with the number of atoms gets `most`, or a theme's number.
    """
    gram = inputs.gram_matrix(choices, request.precision, (2, 8))
    count, several = len(gram), "coef" in request.names
    if most is None and not hull:  # away from the origin, all atoms point nearly the same way
        gram += choices.rarely("offset", request.limits.offsets) ** 2 * gram.diagonal().min()
    choices.number("prototypes", 1, 4 if several else 1, LIMIT if several else 1)
    convex = convex or choices.pick("convex", (False, True))
    coef = inputs.coefficients(choices, ("prototypes", "points"), convex)
    if count > 8 and choices.rarely("flat", (False, True)):  # each atom of a long path then counts
        coef[:, 0] = 1 / count
        coef = coef / coef.sum(axis=1, keepdims=True) if hull else coef - coef.mean()
    elif count > 8:  # the mean of many points is so near the origin that 0 would approximate it
        coef /= 2
        rows = np.arange(len(coef))
        coef[rows, (count // 2 + rows) % count] += 0.2
        coef[rows, -1 - rows % count] += 0.3
    if not hull and not choices.recipe["scale"]:
        coef[-1] *= choices.rarely("faint", (1.0, request.limits.faint))
    if most is None and not hull and choices.rarely("graded", (False, True)):
        coef[-1] *= 0.1 ** (np.arange(count) % 6)
    gamma, share = coef[-1], choices.pick("share", (0.5, 0.1, 0.8, 1.5))
    length = float(max(gamma @ gram @ gamma, 0.01 * float(gram.max()) * gamma @ gamma))
    furthest = count
    if most is not None and most <= 4:  # a search must stay short
        if count > 8:
            most = 2 if count < 100 else 1
        furthest = most
    return {
        "gram": gram,
        "coef": coef.astype(request.dtype),
        "gamma": gamma.astype(request.dtype),
        "k": choices.number("k", 1, min(count, most or 12), min(count, furthest)),
        "budget": round_number(share * float(abs(gamma).sum())),
        "max_error": round_number(share * length),
    }


def similarities(choices: Choices, request: Request) -> Arguments:
    """Build an indefinite training matrix, and test rows for it."""
    count = choices.number("points", 2, 6, LIMIT)
    choices.number("columns", count, count)
    choices.number("rows", 1, 3, LIMIT)
    fine = choices.rarely("fine", (False, True))
    table = inputs.grid(choices, "S", ("points", "columns"), fine)
    test = inputs.grid(choices, "T", ("rows", "points"), fine)
    train = np.triu(table) + np.triu(table, 1).T
    if choices.rarely("definite", (False, True)):
        train += np.diag(1 + abs(train).sum(axis=1))
    if choices.rarely("deficient", (False, True)):
        train[-1] = train[0]
        train[:, -1] = train[:, 0]
    sizes = choices.rarely("steep", (1.0, request.limits.steep)) ** (np.arange(count) % 4)
    train *= np.outer(sizes, sizes)
    # Along an eigenvector with λ = 0, rounding decides what becomes of a test row.
    if np.linalg.cond(train) > min(1e3 * count, 0.01 / request.precision.operand):
        test = test @ train / 2 ** np.ceil(np.log2(2 * count**0.5))
    if choices.rarely("asymmetric", (False, True)):
        train += np.tril(table, -1) - np.tril(table, -1).T
    scale = choices.rarely("scale", request.limits.scales)
    return {
        "train": (scale * train).astype(request.dtype),
        "test": (scale * test).astype(request.dtype),
    }


def rule_input(choices: Choices, request: Request) -> Arguments:
    """Build positive distances that lie apart, so that a small change keeps their order."""
    count = choices.number("prototypes", 2, 6, LIMIT)
    places = choices.table("places", ("prototypes",), 0, 9).argsort(kind="stable").argsort()
    gaps = 1 + choices.table("spacing", ("prototypes",), 0, 2)
    if choices.rarely("fine", (False, True)):
        gaps += choices.table("fraction", ("prototypes",), 0, 999) / 1000
    distances = gaps.cumsum()[places] * choices.pick("size", (2, 1)) / count
    classes, labels = inputs.labels(choices, 1)
    return {"distances": distances.round(4).astype(request.dtype), "own": classes == labels[0]}


def _omega(choices: Choices, differences: Matrix) -> Matrix:
    """Choose a map with trace ΩᵀΩ = 1. It sends no two `differences` to 0: GLVQ's μ is 0/0 then."""
    features = choices.recipe["features"]
    full = choices.pick("full", (False, True))  # and then near the identity, as training starts
    rows = choices.number(
        "rows", *((features, features) if full else (1, min(features, 4), features))
    )
    omega = choices.table("omega", ("rows", "features"), -2, 2)
    omega += full * 2 * features * np.eye(rows, features)
    omega[0, 0] += not omega.any()
    lengths = np.linalg.norm(differences, axis=1)
    if (np.linalg.norm(differences @ omega.T, axis=1) <= lengths / 2).sum() > 1:
        omega[0] += np.sqrt(2 + np.arange(features)).round(2) / 2
    return omega / np.linalg.norm(omega)


def _step_share(choices: Choices, request: Request) -> float:
    return choices.pick("step_share", request.limits.step_shares)


def _rule(
    choices: Choices, request: Request, arguments: Arguments, distances: Vector, typical_k: float
) -> tuple[Arguments, Vector]:
    """Choose a rule's parameters for one point's distances, and bound the size of its factors."""
    if "reach" in request.names:
        reach = choices.pick("reach", (1.0, 2.0, 0.7, 1.5)) * choices.rarely(
            "sharp", (1, 0.1, 0.01)
        )
        if len(distances) > SMALL_SIZE and choices.pick("broad", (False, True)):  # as at a start
            reach *= len(distances) ** (0.5 if "lattice_distances" in request.names else 1) / 4
        rule: Arguments = {"reach": float(f"{reach:.2g}")}
        if "lattice_distances" in request.names:
            rule["lattice_distances"] = inputs.lattice_distances(choices).astype(request.dtype)
        return rule, np.ones(len(distances))
    if "bandwidth" in request.names:
        sharpness = choices.rarely("sharp", request.limits.sharpness)
        typical = max(np.sort(distances)[min(len(distances) - 1, 2)], typical_k / 100)
        if choices.recipe["far"]:  # the bandwidth suits the other points
            typical /= request.limits.far[choices.recipe["far"]]
        width = typical * choices.pick("width", (1, 0.3, 3)) / sharpness
        bandwidth = round_number(np.sqrt(width))
        return {"bandwidth": bandwidth}, np.full(len(distances), bandwidth**-2)
    own = arguments["prototype_labels"] == arguments["label"]
    plus, minus = distances[own].min(), distances[~own].min()
    may_win = distances <= 1.01 * np.where(own, plus, minus) + 1e-3 * typical_k
    return {}, may_win * 2 / max(plus + minus, 1e-6 * typical_k)


def _data_rates(choices: Choices, request: Request, arguments: Arguments) -> Arguments:
    """Choose a rule's parameters, and a rate at which the step shows but stays in the domain."""
    kernel, omega = arguments["kernel"], arguments.get("omega")
    X, W = arguments["X"].astype(float), arguments["W"].astype(float)
    if omega is not None:
        X, W = X @ omega.T, W @ omega.T
    distances = np.array([kernel.pair_distance(x, W) for x in X])
    typical_k = float(kernel.value(W, W).min()) or float(distances.max()) or 1.0
    rule, factors = _rule(choices, request, arguments, distances[-1], typical_k)
    if "rate" not in request.names:
        return rule
    speeds = np.array([np.linalg.norm(kernel.pair_gradient(x, W), axis=-1) for x in X])
    if len(X) > 1 and not rule:
        points = zip(arguments["labels"], distances, strict=True)
        each = [
            _rule(choices, request, arguments | {"label": y}, d, typical_k)[1] for y, d in points
        ]
        factors = np.array(each)
    stiffness = speeds / cdist(X, W).clip(min=1e-30)
    if isinstance(kernel, RadialKernel):  # a far point pulls weakly, whatever the rate
        stiffness = stiffness.clip(min=2 * kernel.stiffness(X) * (0.2 if len(X) == 1 else 1))
    pull = np.broadcast_to(factors * stiffness, distances.shape).sum(axis=0).max()
    rate = _step_share(choices, request) / (pull or factors.max())
    rate /= 1 if omega is None else np.linalg.norm(omega, 2) ** 2
    room = _room(kernel, np.vstack([X, W]))
    rate = min(rate, room / 4 / max((factors * speeds).sum(axis=0).max(), 1e-30))
    # ∂d/∂Ω is about ∂d/∂w, taken after the map, times the difference before it.
    in_omega = (factors * speeds * cdist(arguments["X"], arguments["W"])).sum()
    metric_rate = _step_share(choices, request) / in_omega if in_omega > 0 else 0.1
    return {**rule, "rate": round_number(rate), "metric_rate": round_number(metric_rate)}


def _room(kernel: kernels.Kernel, points: Matrix) -> float:
    """Return how far the points are from the edge of the kernel's domain."""
    if isinstance(kernel.domain, kernels.Ball):
        return kernel.domain.radius - np.linalg.norm(points, axis=1).max()
    return points.min() if isinstance(kernel.domain, kernels.Positive) else np.inf
