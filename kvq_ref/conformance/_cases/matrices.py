"""Cases without vectors: Gram matrices with coefficients, similarities, and distances."""

import numpy as np
from scipy.spatial.distance import cdist

from kvq_ref._util.arrays import Matrix
from kvq_ref.conformance._cases import points
from kvq_ref.conformance._cases.scales import Range, decimal, round_number, shrinkage
from kvq_ref.conformance._draws import LIMIT, SMALL, Draw, grid, twisted
from kvq_ref.conformance._judges.verdict import Arguments
from kvq_ref.conformance._trials import Job


def feature_space(draw: Draw, job: Job) -> Arguments:
    """Build a case for a distance, a prediction or a step on coefficients."""
    gram, of_data = _gram(draw, job, most=6, far=True)
    y = points.given_labels(job, of_data)
    points.prototype_count(draw, job, y)
    coef = coefficients(draw, "convex" in job.adapter.name or draw.pick("convex", (False, True)))
    index, last = len(gram) - 1, draw.pick("last", (0, 1, 0))
    if "far point" not in draw.twists:
        index -= draw.number("index", 0, min(index, 5) if last else index)
    index = job.fixed.get("index", index)
    point = np.arange(len(gram)) == index
    on_it = np.flatnonzero(coef[:, index] > 0.8)  # keeps clear of GLVQ's 0/0
    coef[on_it] = np.roll(coef[on_it], 1, axis=1)
    if last:
        coef[-1] = (point + coef[-1]) / 2
    if draw.twist("close rival"):
        coef[0] = (point + coef[0]) / 2
        coef[-1] = coef[0] + job.limits.lead * (point - coef[0])
    if (share := draw.twist("touching", (None, 0.75, 1.0, 0.875))) is not None:
        coef[-1] = share * point + (1 - share) * coef[-1]
    if len(job.names) == 2:  # the distance must also serve approximations, which lose the sum
        coef *= draw.pick("total", (1.0, 0.5, 1.5))
    arguments = {"gram": gram, "coef": coef.astype(job.precision.dtype), "index": index}
    if "prototype_labels" in job.names:
        arguments |= points.labelled(draw, job, 1, y)
        arguments["labels"] = np.resize(arguments["labels"], len(gram))
        arguments["label"] = arguments["labels"][index].item()
    return arguments


def _gram(draw: Draw, job: Job, most: int, far: bool = False) -> tuple[Matrix, np.ndarray | None]:
    """Return a Gram matrix with no 0 on its diagonal, and the labels of the user's points."""
    fewest, limits = max(2, job.fixed.get("index", 0) + 1, job.fixed.get("k", 0)), job.limits
    sizes = fewest, fewest + most - 2
    if "gram" in job.fixed:
        draw.number("points", *sizes)
        return job.fixed["gram"], None
    if not job.source:
        gram = gram_matrix(draw, limits, sizes) * job.unit**2
        stretch = draw.twist("far point", limits.far) if far else 1
        gram[-1] *= stretch
        gram[:, -1] *= stretch
        return gram.astype(job.precision.dtype), None
    rows = points.data_rows(draw, job, job.source, sizes)
    X = job.source.X[rows].astype(float)
    gram = points.kernel_for(draw, job, X).gram_table(X, X)
    gram = gram + np.diag(gram.diagonal() <= 0) * (gram.max() or 1)
    gram *= shrinkage(gram.max(), limits.longest or 1e12)
    labels = None if job.source.y is None else job.source.y[rows]
    return ((gram + gram.T) / 2).astype(job.precision.dtype), labels


def gram_matrix(draw: Draw, limits: Range, sizes: tuple[int, int]) -> Matrix:
    """Choose a positive semi-definite matrix with no 0 on its diagonal."""
    count = draw.number("points", *sizes, LIMIT)
    draw.number("rank", 1 if count < 9 else 3, 4)
    Z = twisted(draw, "gram", grid(draw, "gram", ("points", "rank"), reach=2))
    Z[np.linalg.norm(Z, axis=1) < 0.5, 0] = 1
    if draw.twist("low rank"):
        gram = Z[:, : max(count - 1, 1)] @ Z[:, : max(count - 1, 1)].T
        gram[np.diag_indices(count)] += gram.diagonal() < 0.25
    elif draw.pick("radial", (False, False, True)):
        gram = (np.exp(-cdist(Z, Z, "sqeuclidean") / 4) + np.eye(count) / 4) / 1.25
    else:
        gram = Z @ Z.T + np.diag(1 + draw.table("ridge", ("points",), 0, 3))
    if draw.twist("unequal diagonal"):
        lengths = 1 + draw.table("lengths", ("points",), 0, 3)
        gram *= np.outer(lengths, lengths)
    if count > 2 and draw.twist("duplicates"):
        gram[1] = gram[0]
        gram[:, 1] = gram[:, 0]
    return decimal(gram * (shrinkage(gram.max(), limits.longest) * limits.scale(draw) ** 2))


def coefficients(draw: Draw, convex: bool) -> Matrix:
    """Choose a row of weights for each prototype. It sums to 1, and may have negative ones."""
    weights = draw.table("coef", ("prototypes", "points"), *((-1, 5) if convex else (-2, 4)))
    weights = twisted(draw, "coef", weights.clip(min=0) if convex else weights)
    rows = np.arange(len(weights))
    if convex:
        weights[rows, rows % weights.shape[1]] += ~weights.any(axis=1)
        return weights / weights.sum(axis=1, keepdims=True)
    weights /= 2 ** np.ceil(np.log2(np.count_nonzero(weights, axis=1, keepdims=True) + 1))
    weights *= draw.twist("large weights", (1, 8), odds=0.5)
    weights[rows, weights.argmax(axis=1)] += 1 - weights.sum(axis=1)
    return weights


def sparse_problem(draw: Draw, job: Job) -> Arguments:
    """Build a Gram matrix, one prototype or several, and the limits on an approximation."""
    name, limits, dtype = job.adapter.name, job.limits, job.precision.dtype
    gram, on_hull = _gram(draw, job, most=8)[0], name.endswith(("_hull", "_exemplars"))
    count, most = len(gram), job.adapter.most.get("k", 1)
    if "omp" in name and not job.source and "gram" not in job.fixed:
        # Away from the origin, all atoms point nearly the same way.
        gram += draw.twist("offset", (0, limits.offset)) ** 2 * gram.diagonal().min()
    if most <= 4 and count > 8:  # a search by brute force must stay short
        most = 2 if count < 100 else 1
    k = draw.number("k", 1, min(count, most, 6 if job.adapter.solves else SMALL), min(count, most))
    draw.number("prototypes", 1, *((4, LIMIT) if "coef" in job.names else (1, 1)))
    coef = coefficients(draw, name == "truncated_hull" or draw.pick("convex", (False, True)))
    if k > 8:  # each atom of a long path must count
        coef = coef if on_hull else coef - coef.mean() * (coef != 0)
    elif count > 8:  # the mean of many points is so near the origin that 0 would approximate it
        rows = np.arange(len(coef))
        coef /= 2
        coef[rows, (count // 2 + rows) % count] += 0.2
        coef[rows, -1 - rows % count] += 0.3
    if not on_hull and not {"small scale", "large scale"} & draw.twists:
        coef[-1] *= draw.twist("faint prototype", (1.0, limits.faint))
    gamma = job.fixed.get("gamma", coef[-1]).astype(float)
    share = draw.pick("share", (0.5, 0.1, 0.8, 1.5))
    length = float(max(gamma @ gram @ gamma, 0.01 * float(gram.max()) * gamma @ gamma))
    return {
        "gram": gram,
        "coef": coef.astype(dtype),
        "gamma": gamma.astype(dtype),
        "k": k,
        "budget": round_number(share * float(abs(gamma).sum())) or 1.0,
        "max_error": round_number(share * length) or 1.0,
    }


def similarities(draw: Draw, job: Job) -> Arguments:
    """Build an indefinite training matrix, and test rows for it."""
    count, limits = draw.number("points", 2, 6, LIMIT), job.limits
    draw.number("columns", count, count)
    draw.number("rows", 1, 3, LIMIT)
    table = twisted(draw, "train", grid(draw, "train", ("points", "columns")))
    test = twisted(draw, "test", grid(draw, "test", ("rows", "points")))
    train = np.triu(table) + np.triu(table, 1).T
    if sign := draw.twist("definite", (0, 1, 1, -1)):
        train += sign * np.diag(1 + abs(train).sum(axis=1))
    if draw.twist("low rank"):
        train[-1] = train[0]
        train[:, -1] = train[:, 0]
    sizes = draw.twist("wide spectrum", (1.0, limits.steep)) ** (np.arange(count) % 4)
    train = job.fixed.get("train", train * np.outer(sizes, sizes)).astype(float)
    # Along an eigenvector with λ = 0, rounding decides what becomes of a test row.
    if not np.linalg.cond(train) < min(1e3 * count, 0.01 / job.precision.operand):
        test = test @ train / 2 ** np.ceil(np.log2(2 * count**0.5))
    if draw.twist("asymmetric"):
        train += np.tril(table, -1) - np.tril(table, -1).T
    scale, dtype = limits.scale(draw), job.precision.dtype
    return {"train": (scale * train).astype(dtype), "test": (scale * test).astype(dtype)}


def rule_input(draw: Draw, job: Job) -> Arguments:
    """Build positive distances that lie apart, so that a small change keeps their order."""
    count = draw.number("prototypes", 2, 6, LIMIT)
    places = draw.table("places", ("prototypes",), 0, 9).argsort(kind="stable").argsort()
    gaps = 2 + grid(draw, "spacing", ("prototypes",), reach=1)
    distances = gaps.cumsum()[places] * draw.pick("size", (2, 1)) / count
    own = draw.table("own", ("prototypes",), 0, 1) > 0
    own[-1] ^= own.all() or not own.any()
    return {"distances": distances.round(4).astype(job.precision.dtype), "own": own}
