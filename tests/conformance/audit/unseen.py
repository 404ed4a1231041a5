"""Tuned-style candidates for the oracle, model-written from the manual alone.

An entry of CORRECT or BUGS is (adapter, description, function or class, settings, is_stateful).
In the settings, `conventions` is a dict of keywords for Conventions, and `kernels` is a class name.
Each function takes the precision `p` and the name of at most one `bug`.
"""

from functools import partial

import numpy as np

F64, F32, TF32, F16, BF16 = "float64", "float32", "tf32", "float16", "bfloat16"


def cast(a, p):
    return np.asarray(a, dtype=np.float64 if p == F64 else np.float32)


def operand(a, p):
    """Round to the format of a product's operands; tf32 truncates."""
    a = cast(a, p)
    if p == F16:
        return a.astype(np.float16).astype(np.float32)
    if p not in (TF32, BF16):
        return a
    bits = a.copy().view(np.uint32)
    if p == TF32:
        return (bits & np.uint32(0xFFFFE000)).view(np.float32)
    return ((bits + 0x7FFF + ((bits >> 16) & 1)) & np.uint32(0xFFFF0000)).view(np.float32)


def gemm(A, B, p, bug=None):
    """A @ B, in panels of 32 along the inner dimension."""
    low = {"tf32 product": TF32, "half product": F16, "float product": F32}.get(bug, p)
    A, B = cast(operand(A, low), p), cast(operand(B, low), p)
    out, inner = np.zeros((len(A), B.shape[1]), A.dtype), A.shape[1]
    starts = range(0, inner, 32)
    if bug == "last whole panel" and inner > 32 and inner % 32 == 0:
        starts = starts[:-1]
    for s in starts:
        out += A[:, s : s + 32] @ B[s : s + 32]
        if bug == "unmasked tail" and s and s + 32 > inner:
            out += A[:, inner - 32 : s] @ B[inner - 32 : s]
        if bug == "narrow accumulator":
            out = operand(out, p)
    return out


def field(kernel, X, W, p, bug=None):
    """Return d, and a and b such that dd_ij/dw_j = a_ij w_j - b_ij x_i."""
    name = type(kernel).__name__
    if bug == "memory order":
        W = W.ravel(order="K").reshape(W.shape)
    if bug == "row pitch" and X.strides[1] == X.itemsize and X.strides[0] > X[0].nbytes:
        padded = np.pad(X, ((0, 0), (0, X.strides[0] // X.itemsize - X.shape[1])))
        X = padded.ravel()[: X.size].reshape(X.shape)
    X, W = cast(X, p), cast(W, p)
    if name == "JensenShannon":
        V, s = X[:, None], float(kernel.bandwidth)
        js = (V * np.log(2 * V / (V + W)) + W * np.log(2 * W / (V + W))).sum(2) / 2
        k = np.exp(-np.maximum(js, 0) / s)
        return 2 - 2 * k, k / s, None
    xw, xx, ww = gemm(X, W.T, p, bug), (X * X).sum(1)[:, None], (W * W).sum(1)
    if bug == "norm buffer":
        ww = (W[:, :1024] ** 2).sum(1)
    if bug == "tile norms" and len(X) > 64:
        ww = ww[np.arange(len(W)) % 64]
    if bug == "short offset":
        xw = xw.ravel()[np.arange(xw.size).astype(np.int16)].reshape(xw.shape)
    q = np.maximum(xx - 2 * xw + ww, 1e-12 if bug == "distance floor" else 0)
    if name == "Linear":
        return q, np.full_like(q, 2), np.full_like(q, 2)
    if name == "Gaussian":
        s2 = float(kernel.bandwidth) ** 2
        z = -q / (2 * s2)
        k = np.where(z < -10, 0, np.exp(z)) if bug == "exp cutoff" else np.exp(z)
        return 2 - 2 * k, 2 * k / s2, 2 * k / s2
    if name == "StudentT":
        s2, a, b = float(kernel.bandwidth) ** 2, float(kernel.a), float(kernel.b)
        slope = 4 * a / s2 * (b + q / s2) ** (-a - 1)
        diagonal = 1 if bug == "unit diagonal" else b**-a
        return np.maximum(2 * diagonal - 2 * (b + q / s2) ** -a, 0), slope, slope
    if name == "Exponential":
        value, slope = [np.exp(t) for t in (xx, xw, ww)], [np.exp(ww), np.exp(xw)]
    else:
        if name == "Polynomial":
            c, sign, power = float(kernel.offset), 1, int(kernel.degree)
        else:
            c, sign, power = 1, -1, -float(kernel.a)
        value = [(c + sign * t) ** power for t in (xx, xw, ww)]
        slope = [sign * power * (c + sign * t) ** (power - 1) for t in (ww, xw)]
    d = np.maximum(value[0] - 2 * value[1] + value[2], 0)
    return d, np.broadcast_to(2 * slope[0], d.shape), 2 * slope[1]


def distances(kernel, X, W, *, p, bug=None):
    return field(kernel, X, W, p, bug)[0]


def winner(kernel, X, W, *, p, bug=None):
    d = distances(kernel, X, W, p=p, bug=bug)
    if bug == "packed key":
        bits = np.ascontiguousarray(d, np.float32).view(np.uint32) & np.uint32(0xFFFF0000)
        return (bits | np.arange(len(W), dtype=np.uint32)).min(1) & 0xFFFF
    best = np.full(len(X), 65504 if bug == "sentinel" else np.inf, d.dtype)
    index = np.zeros(len(X), np.uint8 if bug == "byte index" else np.int32)
    for s in range(0, len(W), 48):
        tile = d[:, s : s + 48]
        better = tile.min(1) < best
        index[better], best[better] = (tile.argmin(1) + s)[better], tile.min(1)[better]
    return index


def least(d, mask, bug=None):
    """The masked minimum of each row, and its gradient, split among ties."""
    masked = d + cast(~mask, F32) * 1e9 if bug == "additive mask" else np.where(mask, d, np.inf)
    low = masked.min(1, keepdims=True)
    share = (masked == low).astype(d.dtype)
    return low, share if bug == "unsplit ties" else share / share.sum(1, keepdims=True)


def glvq(d, own, bug, beta=None):
    (dp, sp), (dm, sm) = least(d, own, bug), least(d, ~own, bug)
    total = dp + dm + (1e-12 if bug == "epsilon" else 0)
    mu = (dp - dm) / total
    g = 2 * (dm / total * sp - dp / total * sm) / total
    if bug == "detached denominator":
        g = (sp - sm) / total
    if beta is None:
        return mu, g
    f, rest = 1 / (1 + np.exp(-beta * mu)), 1 / (1 + np.exp(beta * mu))
    return f, g * f * rest * (1 if bug == "no steepness" else beta)


def rslvq(d, own, bandwidth, bug):
    s2 = bandwidth**2
    z = (d.min(1, keepdims=True) - d) / s2
    if bug == "clamped logits":
        z = np.maximum(z, -80)
    zy = np.where(own, z, -np.inf)
    top = 0 if bug == "shared shift" else zy.max(1, keepdims=True)
    e, ey = np.exp(z), np.exp(zy - top)
    total, mine = e.sum(1, keepdims=True), ey.sum(1, keepdims=True)
    cost = np.log(total) - np.log(mine) - top
    if bug == "log epsilon":
        cost = -np.log(np.exp(-cost) + 1e-30)
    return -cost if bug == "likelihood" else cost, (ey / mine - e / total) / s2


def som(d, lattice, reach, bug):
    h = np.exp(-lattice.astype(d.dtype) / (2 * reach**2))
    if bug == "cut neighbourhood":
        h = np.where(h < 1e-4, 0, h)
    g = least(d if bug == "nearest unit" else d @ h.T, np.ones(d.shape, bool), bug)[1] @ h
    return g * d, g


def gas(d, reach, bug):
    order = d.argsort(1, kind="stable")
    rank = order if bug == "order for rank" else order.argsort(1)
    if bug == "byte rank":
        rank = rank.astype(np.uint8)
    g = np.exp(-rank.astype(d.dtype) / reach)
    if bug == "top 32":
        g[rank >= 32] = 0
    return g * d, g


def same(prototype_labels, labels, bug):
    a, b = np.asarray(prototype_labels), np.atleast_1d(labels)[:, None]
    return a % 32 == b % 32 if bug == "class bitmask" else a == b


def pull_back(g, a, b, X, W, p, bug):
    X, W = cast(X, p), cast(W, p)
    if bug == "grid limit":
        g = g * (np.arange(len(X)) < 1024)[:, None]
    if bug == "scatter":
        last = len(g) - 1 - (g != 0)[::-1].argmax(0)
        g = g * (np.arange(len(g))[:, None] == last)
    if b is None:
        return ((g * a)[:, :, None] * np.log(2 * W / (X[:, None] + W))).sum(0)
    return operand(g * a, p).sum(0)[:, None] * W - gemm((g * b).T, X, p)


def loss(rule, kernel, W, X, p, bug):
    d, a, b = field(kernel, X, W, p, bug)
    cost, g = rule(d)
    value = cost.sum()
    if bug == "mean of tiles":
        value = len(X) * np.mean([cost[s : s + 128].sum(1).mean() for s in range(0, len(X), 128)])
    if bug == "mean value":
        value = value / len(X)
    return value, pull_back(g, a, b, X, W, p, bug)


def glvq_loss(kernel, W, classes, X, labels, *, p, bug=None, beta=None):
    own = same(classes, labels, bug)
    return loss(lambda d: glvq(d, own, bug, beta), kernel, W, X, p, bug)


def rslvq_loss(kernel, W, classes, X, labels, bandwidth, *, p, bug=None):
    own = same(classes, labels, bug)
    return loss(lambda d: rslvq(d, own, bandwidth, bug), kernel, W, X, p, bug)


def som_loss(kernel, W, lattice, X, reach, *, p, bug=None):
    return loss(lambda d: som(d, lattice, reach, bug), kernel, W, X, p, bug)


def gas_loss(kernel, W, X, reach, *, p, bug=None):
    return loss(lambda d: gas(d, reach, bug), kernel, W, X, p, bug)


def glvq_step(kernel, W, classes, X, labels, rate, *, p, bug=None):
    return W - rate * glvq_loss(kernel, W, classes, X, labels, p=p, bug=bug)[1]


def rslvq_step(kernel, W, classes, X, labels, rate, bandwidth, *, p, bug=None):
    return W - rate * rslvq_loss(kernel, W, classes, X, labels, bandwidth, p=p, bug=bug)[1]


def batch_pass(rule, kernel, W, X, p, bug):
    d, slope, _ = field(kernel, X, W, p, bug)
    weights = rule(d)[1] * (1 if bug == "no slope" else slope)
    mass = operand(weights, p).sum(0)[:, None] + (1e-8 if bug == "mass epsilon" else 0)
    alive = mass > (1e-6 if bug == "nearly empty" else 0)
    return np.where(alive, gemm(weights.T, X, p) / np.where(alive, mass, 1), W)


def som_pass(kernel, W, lattice, X, reach, *, p, bug=None):
    return batch_pass(lambda d: som(d, lattice, reach, bug), kernel, W, X, p, bug)


def gas_pass(kernel, W, X, reach, *, p, bug=None):
    return batch_pass(lambda d: gas(d, reach, bug), kernel, W, X, p, bug)


def feature_distances(gram, coef, *, p, bug=None):
    gram, coef = cast(gram, p), cast(coef, p)
    products = gemm(coef, gram, p, bug)
    diagonal = gram[0, 0] if bug == "constant diagonal" else np.diag(gram)[:, None]
    return diagonal - 2 * products.T + (products * coef).sum(1)


def kernel_gas_pass(gram, coef, reach, *, p, bug=None):
    g = gas(feature_distances(gram, coef, p=p, bug=bug), reach, bug)[1].T
    mass = g.sum(1, keepdims=True)
    return np.where(mass > 0, g / np.where(mass > 0, mass, 1), coef)


def pursue(gram, gamma, k, p, bug, target=None, used=None):
    """OMP with a Cholesky factor that grows by a row for each atom."""
    K, gamma = cast(gram, p), cast(gamma, p)
    target = K @ gamma if target is None else target
    used = np.zeros(len(K), bool) if used is None else used
    norms, eps = np.sqrt(np.diag(K)), np.finfo(K.dtype).eps
    L, alpha, support = np.zeros((k, k), K.dtype), np.zeros_like(gamma), []
    for t in range(min(k, 64) if bug == "64 atoms" else k):
        residual = target - K @ alpha
        score = np.abs(residual) / (1 if bug == "raw score" else norms)
        score[used] = -1
        i = int(score.argmax())
        if score[i] <= (1e-7 if bug == "absolute stop" else 0):
            break
        row = np.linalg.solve(L[:t, :t], K[support, i]) if t else L[0, :0]
        pivot = K[i, i] * (1 + 1e-6 if bug == "jitter" else 1) - row @ row
        if pivot <= 2 * eps * K[i, i]:
            break
        L[t, :t], L[t, t], used[i] = row, np.sqrt(pivot), True
        support.append(i)
        factor = L[: t + 1, : t + 1]
        if bug == "half factor":
            factor = cast(operand(factor, TF32), p)
        alpha[support] = np.linalg.solve(factor.T, np.linalg.solve(factor, target[support]))
    return alpha


def omp(gram, gamma, k, *, p, bug=None):
    return pursue(gram, gamma, k, p, bug)


def batch_omp(gram, coef, k, *, p, bug=None):
    targets, out = gemm(coef, gram, p, bug), []
    masks = np.zeros((16, len(gram)), bool)
    for j, gamma in enumerate(coef):
        if bug != "dirty mask":
            masks[j % 16] = False
        out.append(pursue(gram, gamma, k, p, bug, targets[j], masks[j % 16]))
    return np.array(out)


class CachedRSLVQ:
    """Keep coef @ gram and the squared norms, and rebuild both every `period` steps."""

    def __init__(self, gram, coef, classes, *, p, bug=None, period=512):
        self.gram, self.coef, self.classes = cast(gram, p), cast(coef, p).copy(), classes
        self.bug, self.period, self.t, self.first = bug, period, 0, None
        self.row, self.tag = None, -1
        self.rebuild(self.coef)

    def rebuild(self, coef):
        self.products = coef @ self.gram
        self.norms = (self.products * coef).sum(1)

    def step(self, index, label, rate, bandwidth):
        bug, self.t = self.bug, self.t + 1
        self.first = self.first or rate
        if bug == "captured rate" and self.t > 3:
            rate = self.first
        tag = index % 256 if bug == "byte tag" else index
        if tag != self.tag:
            self.row, self.tag = self.gram[index], tag
        kii, cross = self.gram[index, index], self.products[:, index].copy()
        d = (kii - 2 * cross + self.norms)[None]
        a = 2 * rate * rslvq(d, same(self.classes, label, bug), bandwidth, bug)[1][0]
        old = self.coef
        self.coef = old * (1 - a)[:, None]
        self.coef[:, index] += a
        if bug == "lazy cache":
            a = np.where(np.abs(a) < 1e-4, 0, a)
        self.products += a[:, None] * (self.row - self.products)
        if bug == "updated cross":
            cross = self.products[:, index]
        self.norms = (1 - a) ** 2 * self.norms + 2 * a * (1 - a) * cross + a * a * kii
        if self.t % self.period == 0:
            self.rebuild(old if bug == "old buffer" else self.coef)
        return self.coef.copy()


class ResidentSOM:
    """Batch SOM that keeps its prototypes and accumulators between passes."""

    def __init__(self, kernel, W, lattice, *, p, bug=None):
        self.kernel, self.W, self.lattice, self.p, self.bug = kernel, cast(W, p), lattice, p, bug
        self.sums, self.mass = np.zeros_like(self.W), np.zeros_like(self.W[:, :1])

    def step(self, X, reach):
        if self.bug != "no reset":
            self.sums[:], self.mass[:] = 0, 0
        d, slope, _ = field(self.kernel, X, self.W, self.p)
        weights = som(d, self.lattice, reach, None)[1] * slope
        self.sums += gemm(weights.T, X, self.p)
        self.mass += weights.sum(0)[:, None]
        self.W = np.where(self.mass > 0, self.sums / np.where(self.mass > 0, self.mass, 1), self.W)
        return self.W.copy()


FUNCTIONS = {
    "squared_distance": distances,
    "winner": winner,
    "feature_distance": feature_distances,
    "glvq_loss": glvq_loss,
    "rslvq_loss": rslvq_loss,
    "som_loss": som_loss,
    "neural_gas_loss": gas_loss,
    "batch_glvq_step": glvq_step,
    "batch_rslvq_step": rslvq_step,
    "som_pass": som_pass,
    "neural_gas_pass": gas_pass,
    "kernel_neural_gas_pass": kernel_gas_pass,
    "omp": omp,
    "batch_omp": batch_omp,
    "kernel_rslvq_step": CachedRSLVQ,
}


def entry(adapter, p, text, bug=None, *, code=None, layouts=False, **options):
    code, settings = code or FUNCTIONS[adapter], {"dtype": p}
    if layouts:
        settings["layouts"] = True
    if p in (TF32, F16, BF16) and adapter != "feature_distance":
        settings["kernels"] = "Linear"
    if "beta" in options:
        settings["conventions"] = {"transfer": "sigmoid", "steepness": options["beta"]}
    function = partial(code, p=p, bug=bug, **options)
    return adapter, f"{text} ({p})", function, settings, isinstance(code, type)


CORRECT = [
    entry("squared_distance", F64, "expanded form in panels, any layout", layouts=True),
    entry("squared_distance", F32, "expanded form in panels"),
    entry("squared_distance", TF32, "truncated operands, float32 norms"),
    entry("squared_distance", BF16, "rounded operands, float32 sums"),
    entry("winner", F16, "running minimum over tiles of 48"),
    entry("feature_distance", TF32, "one product in panels"),
    entry("glvq_loss", F32, "gradient split among ties"),
    entry("glvq_loss", F32, "sigmoid, gradient by two products", beta=4.0),
    entry("glvq_loss", BF16, "narrow products, forward and backward"),
    entry("rslvq_loss", F32, "two shifted log-sum-exps"),
    entry("som_loss", F32, "local errors by a product, ties split"),
    entry("neural_gas_loss", TF32, "ranks by a double sort"),
    entry("batch_glvq_step", F64, "step from the loss's gradient", layouts=True),
    entry("batch_rslvq_step", F16, "narrow products, float32 softmax"),
    entry("som_pass", F32, "weighted means by a product; empty units stay"),
    entry("som_pass", F64, "accumulators kept between passes", code=ResidentSOM),
    entry("neural_gas_pass", F32, "weighted means by a product"),
    entry("kernel_neural_gas_pass", F32, "expanded distances, normalised factors"),
    entry("omp", F64, "Cholesky updates"),
    entry("batch_omp", F32, "shared correlations, Cholesky updates, 16 workspaces"),
    entry("kernel_rslvq_step", F64, "cached products and norms, never rebuilt", period=10**9),
    entry("kernel_rslvq_step", F32, "cached products and norms, rebuilt every 512 steps"),
]

BUGS = [
    entry("squared_distance", F32, "loses the last of several whole panels", "last whole panel"),
    entry("squared_distance", BF16, "the tail panel overlaps the one before", "unmasked tail"),
    entry("squared_distance", F32, "norms read 1,024 features at most", "norm buffer"),
    entry("squared_distance", TF32, "first tile's norms reused if n, m > 64", "tile norms"),
    entry("squared_distance", F64, "int16 offset into the n x m product", "short offset"),
    entry("squared_distance", F64, "W read in memory order", "memory order", layouts=True),
    entry("squared_distance", F32, "the pitch of X's rows is ignored", "row pitch", layouts=True),
    entry("squared_distance", F32, "tf32 left switched on", "tf32 product"),
    entry("squared_distance", F16, "sums kept in float16 between panels", "narrow accumulator"),
    entry("squared_distance", F32, "distances clamped at 1e-12", "distance floor"),
    entry("squared_distance", F64, "Student-t's k(v, v) taken as 1", "unit diagonal"),
    entry("winner", F16, "the index is a uint8", "byte index"),
    entry("winner", F32, "the index overwrites 16 bits of the distance", "packed key"),
    entry("winner", F32, "the running minimum starts at 65,504", "sentinel"),
    entry("feature_distance", F64, "the product is taken in float32", "float product"),
    entry("feature_distance", TF32, "the diagonal is taken as constant", "constant diagonal"),
    entry("glvq_loss", F32, "each tied winner gets the whole gradient", "unsplit ties"),
    entry("glvq_loss", F32, "1e-12 added to the denominator", "epsilon"),
    entry("glvq_loss", BF16, "no gradient through the denominator", "detached denominator"),
    entry("glvq_loss", F32, "the sigmoid's slope lacks beta", "no steepness", beta=4.0),
    entry("glvq_loss", F64, "classes masked by adding 1e9", "additive mask"),
    entry("glvq_loss", F64, "labels compared in a mask of 32 bits", "class bitmask"),
    entry("rslvq_loss", F32, "logits clamped at -80", "clamped logits"),
    entry("rslvq_loss", F64, "1e-30 added inside the logarithm", "log epsilon"),
    entry("rslvq_loss", TF32, "the value has the wrong sign", "likelihood"),
    entry("rslvq_loss", F32, "tiles' means averaged with equal weights", "mean of tiles"),
    entry("som_loss", F16, "the value is a mean, the gradient a sum", "mean value"),
    entry("som_loss", F32, "the Gaussian is set to 0 below exp(-10)", "exp cutoff"),
    entry("neural_gas_loss", F32, "ranks wrap in a uint8", "byte rank"),
    entry("neural_gas_loss", BF16, "the sort's order is used as the rank", "order for rank"),
    entry("neural_gas_loss", F64, "only the 32 nearest are ranked", "top 32"),
    entry("batch_glvq_step", TF32, "the scatter overwrites and does not add", "scatter"),
    entry("batch_glvq_step", F32, "the backward pass stops at 1,024 points", "grid limit"),
    entry("batch_rslvq_step", F32, "one shift for both softmaxes", "shared shift"),
    entry("batch_rslvq_step", F32, "distances from a float16 product", "half product"),
    entry("som_pass", F32, "1e-8 added to each unit's mass", "mass epsilon"),
    entry("som_pass", F32, "neighbourhood cut below 1e-4", "cut neighbourhood"),
    entry("som_pass", F16, "the nearest unit wins", "nearest unit"),
    entry("som_pass", F64, "accumulators not reset", "no reset", code=ResidentSOM),
    entry("neural_gas_pass", F32, "a mass below 1e-6 counts as empty", "nearly empty"),
    entry("neural_gas_pass", F64, "the kernel's slope is left out", "no slope"),
    entry("kernel_neural_gas_pass", F32, "the tail panel overlaps", "unmasked tail"),
    entry("omp", F64, "the factor holds 64 atoms", "64 atoms"),
    entry("omp", F32, "stops at a correlation of 1e-7", "absolute stop"),
    entry("omp", F64, "relative jitter of 1e-6 on the pivots", "jitter"),
    entry("omp", F32, "the refit's factor has 10 bits", "half factor"),
    entry("batch_omp", F32, "16 workspaces whose masks are not cleared", "dirty mask"),
    entry("batch_omp", F64, "correlations not divided by the norms", "raw score"),
    entry("kernel_rslvq_step", F32, "step 2,048 rebuilds from old coef", "old buffer", period=2048),
    entry("kernel_rslvq_step", F64, "the cache skips moves below 1e-4", "lazy cache"),
    entry("kernel_rslvq_step", F32, "norms updated from the new products", "updated cross"),
    entry("kernel_rslvq_step", F32, "the rate is frozen after three steps", "captured rate"),
    entry("kernel_rslvq_step", F64, "the cached Gram row has a tag of 8 bits", "byte tag"),
]
