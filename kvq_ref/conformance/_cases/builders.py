"""Builders of each adapter's arguments. An adapter takes those that its signature names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kvq_ref import kernels
from kvq_ref._types import Matrix, Vector
from kvq_ref.conformance._cases import inputs
from kvq_ref.conformance._cases.choices import Choices
from kvq_ref.conformance._cases.inputs import round_number
from kvq_ref.conformance._judges.judgement import Arguments
from kvq_ref.kernels import RadialKernel


@dataclass(frozen=True)
class Order:
    """What a builder is asked for."""

    #: The names of the adapter's arguments.
    names: tuple[str, ...]
    dtype: str
    kernels: Sequence[Any]


def data_space(choices: Choices, order: Order) -> Arguments:
    """Build a case for a distance, a gradient or a step on vectors."""
    names, dtype = order.names, order.dtype
    supervised = "prototype_labels" in names
    count = (1, 1) if "w" in names else (2 if supervised or "X" in names else 1, 6)
    X, W = inputs.points_and_prototypes(choices, dtype, 4 if "X" in names else 1, count)
    arguments: Arguments = {}
    if supervised:
        classes, labels = inputs.labels(choices, len(X))
        arguments = {"prototype_labels": classes, "labels": labels, "label": int(labels[0])}
        for x in X:  # keeps clear of GLVQ's 0/0
            touching = np.flatnonzero(abs(W - x).max(axis=1) < 0.2)
            W[touching[:-1][classes[touching[:-1]] != classes[touching[-1:]]]] += 0.5
    kernel, X, W = inputs.kernel_and_points(choices, dtype, order.kernels, X, W)
    arguments |= {"kernel": kernel, "X": X, "W": W, "v": X[-1], "w": W[-1]}
    if "relevances" in names:
        weights = 1 + choices.table("relevances", ("features",), 0, 3)
        arguments["relevances"] = (weights / weights.sum()).astype(dtype)
    if "omega" in names:
        arguments["omega"] = _omega(choices, X[-1] - W if supervised else W[:0]).astype(dtype)
    if "rate" in names:
        arguments |= _data_rates(choices, order, arguments)
    return arguments


def feature_space(choices: Choices, order: Order, convex: bool = False) -> Arguments:
    """Build a case for a distance or a step on coefficients."""
    names, dtype = order.names, order.dtype
    supervised = "prototype_labels" in names
    gram = inputs.gram_matrix(choices, dtype, (2, 6), far=True)
    choices.number("prototypes", 2 if supervised else 1, 6, inputs.LIMIT)
    coef = inputs.coefficients(
        choices, ("prototypes", "points"), convex or choices.pick("convex", (False, True))
    )
    last = len(gram) - 1
    index = last if choices.recipe["far"] else last - choices.number("index", 0, min(last, 5))
    point = np.arange(len(gram)) == index
    coef[coef[:, index] > 0.8] = 1 / len(gram)  # keeps clear of GLVQ's 0/0
    if choices.recipe["duplicate"]:
        coef[-1] = coef[(len(coef) - 1) // 2]
    if (share := choices.twist("beside", (None, 0.75, 1.0, 0.875))) is not None:
        coef[-1] = share * point + (1 - share) * coef[-1]
    if "rate" not in names:  # sparse approximations do not sum to 1
        coef *= choices.pick("total", (1.0, 0.5, 1.5))
    arguments = {"gram": gram, "coef": coef.astype(dtype), "index": index}
    if supervised:
        classes, labels = inputs.labels(choices, 1)
        arguments |= {"prototype_labels": classes, "label": int(labels[0])}
    if "rate" in names:
        distances = np.vecdot((coef - point) @ gram, coef - point)
        rule, factors = _rule(choices, order, arguments, distances, float(gram.diagonal().min()))
        rate = round_number(_boldness(choices) / (2 * factors.max()))
        l1 = round_number(choices.pick("l1", (0.25, 0.05)) / len(gram) / rate)
        arguments |= {**rule, "rate": rate, "l1": l1}
    return arguments


def sparse_problem(
    choices: Choices, order: Order, hull: bool = False, convex: bool = False, most: int = 6
) -> Arguments:
    """Build a Gram matrix, a prototype and the limits on its approximation."""
    gram = inputs.gram_matrix(choices, order.dtype, (2, 8))
    gamma = inputs.coefficients(
        choices, ("points",), convex or choices.pick("convex", (False, True))
    )
    if len(gram) > 8:  # the mean of many points is too near the origin to tell anything
        gamma /= 2
        gamma[[len(gram) // 2, -1]] += 0.2, 0.3
    if not hull and not choices.recipe["scale"]:
        gamma *= choices.twist("faint", (1.0, 1e-13))
    most = min(most, len(gram)) if len(gram) < 9 or most > 4 else 2  # a search must stay short
    share = choices.pick("share", (0.5, 0.1, 0.8, 1.5))
    length = float(max(gamma @ gram @ gamma, 0.01 * float(gram.max()) * gamma @ gamma))
    return {
        "gram": gram,
        "gamma": gamma.astype(order.dtype),
        "k": choices.number("k", 1, most),
        "budget": round_number(share * float(abs(gamma).sum())),
        "max_error": round_number(share * length),
    }


def pursuit(choices: Choices, order: Order) -> Arguments:
    """Build a problem for OMP, whose paths may be long and whose residuals may be tiny."""
    arguments = sparse_problem(choices, order)
    gamma = arguments["gamma"]
    arguments["k"] = choices.number("k", 1, min(len(gamma), 12), len(gamma))
    if choices.twist("graded", (False, True)):
        gamma *= 0.1 ** (np.arange(len(gamma)) % 6)
    return arguments


def similarities(choices: Choices, order: Order) -> Arguments:
    """Build an indefinite training matrix, and test rows for it."""
    count = choices.number("points", 2, 6, inputs.LIMIT)
    choices.number("columns", count, count)
    choices.number("tests", 1, 3)
    fine = choices.twist("fine", (False, True))
    table = inputs.grid(choices, "S", ("points", "columns"), fine)
    test = inputs.grid(choices, "T", ("tests", "points"), fine)
    train = np.triu(table) + np.triu(table, 1).T
    if choices.twist("definite", (False, True)):
        train += np.diag(1 + abs(train).sum(axis=1))
    if choices.twist("deficient", (False, True)):
        train[-1] = train[0]
        train[:, -1] = train[:, 0]
    # Along an eigenvector with λ = 0, rounding decides what becomes of a test row.
    if np.linalg.cond(train) > 1e3:
        test = test @ train / 4
    if choices.twist("asymmetric", (False, True)):
        train += np.tril(table, -1) - np.tril(table, -1).T
    scale = choices.twist("scale", inputs.SCALES[order.dtype])
    return {
        "train": (scale * train).astype(order.dtype),
        "test": (scale * test).astype(order.dtype),
    }


def rule_input(choices: Choices, order: Order) -> Arguments:
    """Build positive distances that lie apart, so that a small change keeps their order."""
    count = choices.number("prototypes", 2, 6)
    places = choices.table("places", ("prototypes",), 0, 9).argsort(kind="stable").argsort()
    gaps = 1 + choices.table("spacing", ("prototypes",), 0, 2)
    if choices.twist("fine", (False, True)):
        gaps += choices.table("fraction", ("prototypes",), 0, 999) / 1000
    distances = gaps.cumsum()[places] * choices.pick("size", (2, 1)) / count
    classes, labels = inputs.labels(choices, 1)
    return {"distances": distances.round(4).astype(order.dtype), "own": classes == labels[0]}


def _omega(choices: Choices, differences: Matrix) -> Matrix:
    """Choose a map with trace ΩᵀΩ = 1. If it hid two `differences`, GLVQ would meet 0/0."""
    choices.number("rank", 1, min(choices.recipe["features"], 4))
    omega = choices.table("omega", ("rank", "features"), -2, 2)
    omega[0, 0] += not omega.any()
    lengths = np.linalg.norm(differences, axis=1)
    if (np.linalg.norm(differences @ omega.T, axis=1) <= lengths / 2).sum() > 1:
        omega = np.eye(omega.shape[1]) + np.eye(omega.shape[1], k=1) / 2
    return omega / np.linalg.norm(omega)


def _boldness(choices: Choices) -> float:
    """Choose the share of the way to the point that the strongest pull covers."""
    return choices.pick("boldness", (0.2, 0.5, 0.05))


def _rule(
    choices: Choices, order: Order, arguments: Arguments, distances: Vector, unit: float
) -> tuple[Arguments, Vector]:
    """Choose a rule's parameters for one point's distances, and bound the size of its factors."""
    if "reach" in order.names:
        reach = choices.pick("reach", (1.0, 2.0, 0.7, 1.5)) * choices.twist("sharp", (1, 0.1, 0.01))
        rule: Arguments = {"reach": float(f"{reach:.2g}")}
        if "lattice_distances" in order.names:
            rule["lattice_distances"] = inputs.lattice_distances(choices).astype(order.dtype)
        return rule, np.ones(len(distances))
    if "bandwidth" in order.names:
        sharpness = choices.twist("sharp", (1, 30, 1000 if order.dtype == "float64" else 150))
        typical = max(np.sort(distances)[min(len(distances) - 1, 2)], unit / 100)
        if choices.recipe["far"]:  # the bandwidth suits the other points
            typical /= inputs.FAR[order.dtype][choices.recipe["far"]]
        width = typical * choices.pick("width", (1, 0.3, 3)) / sharpness
        bandwidth = round_number(np.sqrt(width))
        return {"bandwidth": bandwidth}, np.full(len(distances), bandwidth**-2)
    own = arguments["prototype_labels"] == arguments["label"]
    plus, minus = distances[own].min(), distances[~own].min()
    may_win = distances <= 1.01 * np.where(own, plus, minus) + 1e-3 * unit
    return {}, may_win * 2 / max(plus + minus, 1e-6 * unit)


def _data_rates(choices: Choices, order: Order, arguments: Arguments) -> Arguments:
    """Choose a rate at which the step shows, and stays well inside the kernel's domain."""
    kernel, omega = arguments["kernel"], arguments.get("omega")
    X, W = arguments["X"].astype(float), arguments["W"].astype(float)
    if omega is not None:
        X, W = X @ omega.T, W @ omega.T
    distances = kernel.pair_distance(X[:, None], W)
    speeds = np.linalg.norm(kernel.pair_gradient(X[:, None], W), axis=-1)
    unit = float(kernel.value(W, W).min()) or float(distances.max()) or 1.0
    rule, factors = _rule(choices, order, arguments, distances[-1], unit)
    if len(X) > 1 and "bandwidth" not in rule:
        points = zip(arguments["labels"], distances, strict=True)
        each = [_rule(choices, order, arguments | {"label": y}, d, unit)[1] for y, d in points]
        factors = np.array(each)
    if isinstance(kernel, RadialKernel):  # a far point pulls weakly, whatever the rate
        stiffness = 2 * kernel.stiffness(X)
    else:
        stiffness = speeds / np.linalg.norm(X[:, None] - W, axis=-1).clip(min=1e-30)
    pull = np.broadcast_to(factors * stiffness, distances.shape).sum(axis=0).max()
    rate = _boldness(choices) / (pull or factors.max())
    room = _room(kernel, np.vstack([X, W]))
    rate = min(rate, room / 4 / max((factors * speeds).sum(axis=0).max(), 1e-30))
    # ∂E/∂Ω has no unit. It is about the relative change of d, over that of the mapped difference.
    shrinkage = np.linalg.norm(X[-1] - W, axis=1).max() / np.ptp(
        np.vstack([arguments["X"], arguments["W"]])
    )
    metric_rate = _boldness(choices) * min(shrinkage, 1) / 4 if shrinkage > 0 else 0.1
    return {**rule, "rate": round_number(rate), "metric_rate": round_number(metric_rate)}


def _room(kernel: kernels.Kernel, points: Matrix) -> float:
    """Return how far the points are from the edge of the kernel's domain."""
    if isinstance(kernel.domain, kernels.Ball):
        return kernel.domain.radius - np.linalg.norm(points, axis=1).max()
    return points.min() if isinstance(kernel.domain, kernels.Positive) else np.inf
