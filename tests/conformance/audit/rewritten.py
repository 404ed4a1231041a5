"""Correct implementations that are written differently from the package and from each other."""

from pathlib import Path

import numpy as np
from audit import textbook, tuned
from audit.emulated import BITS, emulated
from audit.ours import OURS
from scipy.linalg import eigh
from scipy.optimize import minimize
from scipy.special import entr, logsumexp
from scipy.stats import rankdata

from kvq_ref.conformance._adapters import ADAPTERS, AXES


def variant(module=textbook, edit=lambda source: source, **replacements):
    """Return a fresh copy of a module's functions, with its source edited or some replaced."""
    namespace = {}
    source = edit(Path(module.__file__).read_text(encoding="utf-8"))
    exec(compile(source, module.__file__, "exec"), namespace)
    namespace.update(replacements)
    return namespace


def mirrored(name):
    """Reverse every axis. The last tie then wins, and every sum runs the other way."""
    adapter, function = ADAPTERS[name], getattr(textbook, name)

    def candidate(*values):
        given = dict(zip(adapter.names, values, strict=True))
        turned = {key: np.flip(x).copy() if key in AXES else x for key, x in given.items()}
        if "index" in given:
            turned["index"] = len(given["gram"]) - 1 - given["index"]
        result = function(*turned.values())
        if name == "winner":
            return len(given["W"]) - 1 - result[::-1]
        if name == "nearest_exemplars":
            return len(given["gram"]) - 1 - result
        if name.endswith("posterior"):  # the classes stay sorted
            return result[::-1]
        return tuple(map(np.flip, result)) if isinstance(result, tuple) else np.flip(result)

    return candidate


def in_float64_lists(name):
    """Work in float64 whatever comes in, and return plain lists."""

    def candidate(*values):
        floats = (isinstance(x, np.ndarray) and x.dtype.kind == "f" for x in values)
        wide = [x.astype(float) if f else x for x, f in zip(values, floats, strict=True)]
        result = getattr(textbook, name)(*wide)
        return [part.tolist() for part in result] if isinstance(result, tuple) else result.tolist()

    return candidate


def running_euclid(X, W):
    return ((X[:, None] - W) ** 2).cumsum(axis=-1)[..., -1]


def entropy_divergence(X, W):
    mixed = entr((X[:, None] + W) / 2).sum(axis=-1)
    return mixed - (entr(X).sum(axis=-1)[:, None] + entr(W).sum(axis=-1)) / 2


def gradient_from_distance(kernel, v, W):
    """Take k from the distance that is already there, and never form v - w."""
    if textbook.kind(kernel) != "Gaussian":
        return textbook.distance_gradient(kernel, v, W)
    pull = (2 - textbook.to(kernel, v, W))[:, None] / kernel.bandwidth**2
    return pull * W - pull * v


def glvq_from_mu(d, own):
    plus, minus = np.flatnonzero(own)[d[own].argmin()], np.flatnonzero(~own)[d[~own].argmin()]
    total = d[plus] + d[minus]
    mu, g = (d[plus] - d[minus]) / total, np.zeros_like(d)
    g[plus], g[minus] = (1 - mu) / total, -(1 + mu) / total
    return g


def log_softmax(z):
    return np.exp(z - logsumexp(z))


def shared_ranks(method):
    return lambda d, reach: (np.exp(-1 / reach) ** (rankdata(d, method) - 1)).astype(d.dtype)


def mix_by_difference(K, coef, index, rate, g):
    return coef - (2 * rate * g)[:, None] * (coef - (np.arange(len(K)) == index))


def glvq_fraction(d, own):
    plus, minus = np.where(own, d, np.inf).argmin(), np.where(own, np.inf, d).argmin()
    numerators = np.zeros_like(d)
    numerators[plus], numerators[minus] = 2 * d[minus], -2 * d[plus]
    return numerators, (d[plus] + d[minus]) ** 2


def rslvq_fraction(d, own, bandwidth):
    z = -d / bandwidth**2
    return textbook.softmax(np.where(own, z, -np.inf)) - textbook.softmax(z), bandwidth**2


def dividing_last(fraction):
    """Return a rule's two steps, with the rate multiplied in first and the division put last."""

    def in_data(kernel, W, prototype_labels, v, label, rate, *rest):
        above, below = fraction(textbook.to(kernel, v, W), prototype_labels == label, *rest)
        return W - rate * above[:, None] * textbook.distance_gradient(kernel, v, W) / below

    def in_features(K, coef, prototype_labels, index, label, rate, *rest):
        above, below = fraction(explicit_distance(K, coef)[index], prototype_labels == label, *rest)
        return textbook.mix(K, coef, index, 0.5, 2 * rate * above / below)

    rule = fraction.__name__.removesuffix("_fraction")
    return {f"{rule}_step": in_data, f"kernel_{rule}_step": in_features}


def factor(K):
    values, vectors = eigh(K)  # unlike NumPy's, it stays in float32
    return vectors * np.sqrt(values.clip(min=0))


def explicit_distance(K, coef):
    mapped = factor(K)
    return np.array([((mapped - w) ** 2).sum(axis=-1) for w in coef @ mapped]).T


def pursuit(K, gamma, k, refit):
    alpha, support = np.zeros_like(gamma), []
    while len(support) < k:
        # A limit below the error's own rounding would lead on to a singular refit.
        terms = abs(alpha - gamma) @ abs(K) @ abs(alpha - gamma)
        if textbook.error(K, gamma, alpha) <= 2 * np.finfo(K.dtype).eps * terms:
            break
        scores = (K @ (gamma - alpha)) ** 2 / K.diagonal()
        scores[support] = -1
        support.append(scores.argmax())
        alpha[support] = refit(support)
    return alpha


def omp_by_inverse(K, gamma, k):
    return pursuit(K, gamma, k, lambda S: np.linalg.inv(K[S][:, S]) @ (K[S] @ gamma))


def omp_on_features(K, gamma, k):
    mapped = factor(K)
    return pursuit(K, gamma, k, lambda S: np.linalg.lstsq(mapped[S].T, gamma @ mapped)[0])


def greedy_hull_by_solver(K, gamma, k):
    """Refit with SLSQP, drop an atom whose weight falls to 0, and count only those in use."""
    K, gamma = K.astype(float) / K.max(), gamma.astype(float)
    alpha = 1.0 * (np.arange(len(K)) == textbook.exemplar_distances(K, gamma).argmin())
    for _ in range(5 * k):
        slopes = K @ (alpha - gamma)
        if np.count_nonzero(alpha) == k or slopes @ alpha - slopes.min() < 1e-8:
            break
        S = np.union1d(np.flatnonzero(alpha), slopes.argmin())
        A, b = K[S][:, S], K[S] @ gamma
        weights = minimize(
            lambda x, A=A, b=b: (x @ A @ x - 2 * x @ b, 2 * (A @ x - b)),
            alpha[S],
            jac=True,
            bounds=[(0, 1)] * len(S),
            constraints={"type": "eq", "fun": lambda x: x.sum() - 1, "jac": np.ones_like},
            options={"ftol": 1e-14},
        ).x
        alpha[S] = np.where(weights > 1e-10, weights, 0)
    return alpha


def flip_by_svd(train, test):
    """The polar factors of a symmetric matrix are its flip and its sign."""
    U, s, Vt = np.linalg.svd((train + train.T) / 2)
    return Vt.T * s @ Vt, test @ U @ Vt


def square_by_eigenvalues(train, test):
    _, L, U = textbook.decompose(train)
    return U * L**2 @ U.T, (test @ U * L) @ U.T


def soft_minimum(d):
    return -logsumexp(-d), log_softmax(-d)


def hinge(d, own):
    """A cost with a kink, on which some cases fall."""
    plus, minus = np.where(own, d, np.inf).argmin(), np.where(own, np.inf, d).argmin()
    loss, units = 1 + d[plus] - d[minus], np.eye(len(d))
    return max(loss, 0), (loss > 0) * (units[plus] - units[minus])


STYLES = {
    "textbook": variant(),
    "other forms": variant(
        euclid=running_euclid,
        divergence=entropy_divergence,
        distance_gradient=gradient_from_distance,
        glvq=glvq_from_mu,
        softmax=log_softmax,
        neural_gas=shared_ranks("min"),
        mix=mix_by_difference,
        omp=omp_by_inverse,
        rule=soft_minimum,
        supervised_rule=hinge,
    ),
    "other algorithms": variant(
        feature_distance=explicit_distance,
        neural_gas=shared_ranks("average"),
        omp=omp_on_features,
        greedy_hull=greedy_hull_by_solver,
        flip_spectrum=flip_by_svd,
        square_spectrum=square_by_eigenvalues,
        **dividing_last(glvq_fraction),
        **dividing_last(rslvq_fraction),
    ),
}


def implementations(name, dtype="float64"):
    """Return the correct implementations of an adapter, by their style."""
    found = {style: functions[name] for style, functions in STYLES.items()}
    found |= {"tuned": getattr(tuned, name, found["textbook"]), "mirrored": mirrored(name)}
    if dtype not in BITS:
        return found | {"float64 lists": in_float64_lists(name), "ours": OURS[name]}
    if name.endswith("rule"):  # it has no product, and is judged as float32
        return found
    narrow = {f"{style}, products": emulated(found[style], dtype) for style in found}
    for style in "textbook", "tuned":
        narrow[f"{style}, truncated"] = emulated(found[style], dtype, truncate=True)
        # A solver or a factorisation works in float32.
        if dtype != "tf32" and not {"k", "budget", "max_error", "train"} & {*ADAPTERS[name].names}:
            narrow[f"{style}, everything"] = emulated(found[style], dtype, everything=True)
    if name.startswith("batch") or name.endswith("_loss"):  # its loop would sum in the format
        narrow.pop("textbook, everything", None)
    return narrow
