"""Builders of each adapter's arguments. An adapter takes those that its signature names."""

import numpy as np

from kvq_ref._util.types import Matrix
from kvq_ref.conformance._cases import inputs, rates, user_points
from kvq_ref.conformance._cases.choices import LIMIT, Choices
from kvq_ref.conformance._cases.inputs import round_number
from kvq_ref.conformance._cases.labels import draw_labels, fewest_prototypes, given_labels
from kvq_ref.conformance._cases.request import Data, Request
from kvq_ref.conformance._judges.judgement import Arguments


def data_space(choices: Choices, request: Request) -> Arguments:
    """Build a case for a distance, a gradient, a prediction or a step on vectors."""
    names, dtype, fixed = request.names, request.dtype, request.fixed
    data = request.data
    arguments = _made_up(choices, request) if data is None else _from_data(choices, request, data)
    X, W = arguments["X"], arguments["W"]
    arguments |= {"v": X[-1], "w": W[-1]}
    if "relevances" in names:
        weights = 1 + choices.table("relevances", ("features",), 0, 3)
        arguments["relevances"] = (weights / weights.sum()).astype(dtype)
    if "omega" in fixed:
        arguments["omega"] = fixed["omega"]
    elif "omega" in names:
        differences = X[-1].astype(float) - W if "label" in names else W[:0]
        arguments["omega"] = _omega(choices, differences).astype(dtype)
    if {"rate", "reach", "bandwidth"} & set(names):
        arguments |= rates.in_data_space(choices, request, arguments)
    return arguments


def _made_up(choices: Choices, request: Request) -> Arguments:
    """Choose points, prototypes, their labels and a kernel."""
    names, y = request.names, given_labels(request)
    fewest = max(fewest_prototypes(request, y), 1 + ("X" in names))
    count = (1, 1) if "w" in names else (fewest, max(fewest, 6))
    X, W = inputs.points_and_prototypes(choices, request.precision, 4 if "X" in names else 1, count)
    arguments: Arguments = {}
    if "prototype_labels" in names:
        arguments = draw_labels(choices, request, len(X), y if y is None else np.resize(y, len(X)))
        classes = arguments["prototype_labels"]
        for x in X:  # keeps clear of GLVQ's 0/0
            touching = np.flatnonzero(abs(W - x).max(axis=1) < 0.2)
            W[touching[:-1][classes[touching[:-1]] != classes[touching[-1:]]]] += 0.5
    kernel, X, W = inputs.kernel_and_points(
        choices, request.precision, request.kernels, X, W, request.length
    )
    return arguments | {"kernel": kernel, "X": X, "W": W}


def _from_data(choices: Choices, request: Request, data: Data) -> Arguments:
    """Choose the same from the user's points."""
    X, W, y, classes = user_points.points_and_prototypes(choices, request, data)
    X = np.atleast_2d(request.fixed.get("X", request.fixed.get("v", X)))
    W = np.atleast_2d(request.fixed.get("W", request.fixed.get("w", W)))
    some = np.vstack([X[-10:], W[-10:]], dtype=float)
    arguments = {"kernel": inputs.kernel_for(choices, request.kernels, some), "X": X, "W": W}
    if "prototype_labels" in request.names:
        y = y if y is None else np.resize(y, len(X))
        arguments |= draw_labels(choices, request, len(X), y, classes)
    return arguments


def feature_space(choices: Choices, request: Request, convex: bool = False) -> Arguments:
    """Build a case for a distance, a prediction or a step on coefficients."""
    names, fixed = request.names, request.fixed
    gram, of_data = _gram(choices, request, most=6, far=True)
    y = given_labels(request, of_data)
    fewest = fewest_prototypes(request, y)
    choices.number("prototypes", fewest, max(fewest, 6), LIMIT)
    coef = inputs.coefficients(
        choices, ("prototypes", "points"), convex or choices.pick("convex", (False, True))
    )
    index = len(gram) - 1
    if not choices.recipe.get("far"):
        # A large matrix is tried near its end, and the user's anywhere.
        users = "gram" in fixed or request.data is not None
        index -= choices.number("index", 0, index if users else min(index, 5))
    index = fixed.get("index", index)
    point = np.arange(len(gram)) == index
    coef[coef[:, index] > 0.8] = 1 / len(gram)  # keeps clear of GLVQ's 0/0
    if choices.rarely("last", (False, True)):
        coef[-1] = (point + coef[-1]) / 2
    if choices.rarely("duplicate", (False, True)):
        coef[-1] = coef[(len(coef) - 1) // 2]
    if choices.rarely("rival", (False, True)):
        coef[0] = (point + coef[0]) / 2
        coef[-1] = coef[0] + request.limits.lead * (point - coef[0])
    if (share := choices.rarely("beside", (None, 0.75, 1.0, 0.875))) is not None:
        coef[-1] = share * point + (1 - share) * coef[-1]
    if len(names) == 2:  # the distance must also serve sparse approximations, which lose the sum
        coef *= choices.pick("total", (1.0, 0.5, 1.5))
    coef = fixed.get("coef", coef.astype(request.dtype))
    arguments = {"gram": gram, "coef": coef, "index": index}
    if "prototype_labels" in names:
        arguments |= draw_labels(choices, request, 1, y)
        arguments["labels"] = np.resize(arguments["labels"], len(gram))
        arguments["label"] = arguments["labels"][index].item()
    if {"rate", "reach", "bandwidth"} & set(names):
        arguments |= rates.in_feature_space(choices, request, arguments)
    return arguments


def _gram(
    choices: Choices, request: Request, most: int, far: bool = False
) -> tuple[Matrix, np.ndarray | None]:
    """Return a Gram matrix, with the labels of its points if they are the user's."""
    fixed = request.fixed
    fewest = max(2, fixed.get("index", 0) + 1, fixed.get("k", 0))
    sizes = fewest, fewest + most - 2
    if "gram" in fixed:
        choices.number("points", *sizes)
        return fixed["gram"], None
    if request.data is not None:
        return user_points.gram_matrix(choices, request, request.data, sizes)
    return inputs.gram_matrix(choices, request.precision, sizes, far) * request.length**2, None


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
    gram, fixed = _gram(choices, request, most=8)[0], request.fixed
    made_up = request.data is None and "gram" not in fixed
    count, several = len(gram), "coef" in request.names
    if made_up and most is None and not hull:  # away from 0, all atoms point nearly the same way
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
    if not hull and not choices.recipe.get("scale"):
        coef[-1] *= choices.rarely("faint", (1.0, request.limits.faint))
    if most is None and not hull and choices.rarely("graded", (False, True)):
        coef[-1] *= 0.1 ** (np.arange(count) % 6)
    gamma = fixed.get("gamma", coef[-1]).astype(float)
    share = choices.pick("share", (0.5, 0.1, 0.8, 1.5))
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
        "budget": round_number(share * float(abs(gamma).sum())) or 1.0,
        "max_error": round_number(share * length) or 1.0,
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
    train = request.fixed.get("train", train).astype(float)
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
    labels = draw_labels(choices, request, 1)
    own = labels["prototype_labels"] == labels["label"]
    return {"distances": distances.round(4).astype(request.dtype), "own": own}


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
