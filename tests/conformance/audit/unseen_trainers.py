"""More candidates, most with a state, model-written from the manual alone. See `unseen`."""

from functools import partial

import numpy as np


def half(x):
    return x.astype(np.float16).astype(x.dtype)


def distances(X, W):
    return np.maximum((X * X).sum(1)[:, None] - 2 * X @ W.T + (W * W).sum(1), 0)


def softmax(z):
    e = np.exp(z - z.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def glvq(d, own):
    p, q = np.where(own, d, np.inf).argmin(), np.where(own, np.inf, d).argmin()
    g, total = np.zeros_like(d), d[p] + d[q]
    g[p], g[q] = 2 * d[q] / total / total, -2 * d[p] / total / total
    return g


def rslvq(d, own, bandwidth):
    z = -d / bandwidth**2
    return (softmax(np.where(own, z, -np.inf)) - softmax(z)) / bandwidth**2


def warp_glvq(kernel, W, classes, v, label, rate, bug=None):
    own = classes.astype(np.uint8) == label % 256 if bug == "byte" else classes == label
    if bug == "mask":
        own = classes % 64 == label % 64
    u = v - W
    d = (u * u).sum(1)
    if bug == "exit" and len(v) > 64:  # a sum abandoned against the best of any class
        head = (u[:, :64] ** 2).sum(1)
        d = np.where(head > np.r_[np.inf, np.minimum.accumulate(d)[:-1]], head, d)
    key = half(d / d.max()) if bug == "key" else d

    def winner(mask):
        lanes = np.pad(np.where(mask, key, np.inf), (0, -len(d) % 32), constant_values=np.inf)
        warps = lanes.reshape(-1, 32)[: 32 if bug == "warps" else None]
        w = warps.min(1).argmin()
        return 32 * w + warps[w].argmin()

    p, q = winner(own), winner(~own)
    new, total = W.copy(), d[p] + d[q]
    new[p] += 4 * rate * (d[q] / total) * (u[p] / total)
    new[q] -= 4 * rate * (d[p] / total) * (u[q] / total)
    return new


def flash_rslvq(kernel, W, classes, v, label, rate, bandwidth, bug=None):
    u = v - W
    z = -(u * u).sum(1) / bandwidth**2

    def online(z):
        top, total = -np.inf, 0.0
        for s in range(0, len(z), 128):
            new = max(top, z[s : s + 128].max())
            if new > -np.inf:
                total *= 1 if bug == "rescale" else np.exp(top - new)
                top, total = new, total + np.exp(z[s : s + 128] - new).sum()
        return np.exp(z - top) / total

    own = classes == label
    mine = np.where(own, z, -1e4 if bug == "finite" else -np.inf)
    if bug == "slots":
        mine[np.flatnonzero(own)[256:]] = -np.inf
    return W + (2 * rate / bandwidth**2 * (online(mine) - online(z)))[:, None] * u


class Som:
    def __init__(self, kernel, W, lattice, bug=None):
        self.W, self.lattice, self.bug, self.reach = W, lattice, bug, np.inf

    def step(self, v, rate, reach):
        if abs(reach - self.reach) > (1e-3 * reach if self.bug == "table" else 0):
            self.h, self.reach = np.exp(-self.lattice / (2 * reach**2)), reach
        u = v - self.W
        d = (u * u).sum(1)
        rows = d.argsort()[:64] if self.bug == "shortlist" else np.arange(len(d))
        h = self.h[rows[(self.h[rows] @ d).argmin()]]
        self.W += (2 * rate * (h * (h > 1e-4) if self.bug == "cut" else h))[:, None] * u
        return self.W


def partial_gas(kernel, W, v, rate, reach, bug=None):
    u = v - W
    d = (u * u).sum(1)
    k = min(len(d), 256 if bug == "top" else int(110 * reach) + 2)
    near = np.argpartition(d, k - 1)[:k]
    near, new = near[d[near].argsort()], W.copy()
    new[near] += (2 * rate * np.exp(-np.arange(k) / reach)).astype(W.dtype)[:, None] * u[near]
    return new


class Lazy:
    """Keeps coef = scale * raw, the products raw @ gram, the norms, and a cache of Gram rows."""

    def __init__(self, gram, coef, extra=None, rule="gas", mode=None, bug=None):
        self.K, self.raw, self.extra, self.rule, self.mode = gram, coef, extra, rule, mode
        self.bug, self.t, self.rows, self.first, self.last = bug, 0, {}, None, None
        self.scale = np.ones(len(coef), coef.dtype)
        self.refresh(slice(None))

    def refresh(self, rows):
        self.raw *= self.scale[:, None]
        if isinstance(rows, slice):
            self.P = self.raw @ self.K
        else:
            self.P *= self.scale[:, None]
            self.P[rows] = self.raw[rows] @ self.K
        self.scale[:] = 1
        self.norms = (self.P * self.raw).sum(1)

    def step(self, i, *args):
        bug, self.t, self.first = self.bug, self.t + 1, self.first or args
        tag = i % 256 if bug == "tag" else i
        if self.rows.get(i % 64, (None,))[0] != tag:
            self.rows[i % 64] = tag, self.K[i].copy()
        row, cross = self.rows[i % 64][1], self.scale * self.P[:, i]
        d = np.maximum(row[i] - 2 * cross + self.norms, 0)
        if bug == "repeat" and self.last and self.last[0] == i:
            d = self.last[1]
        self.last = i, d
        if self.rule == "gas":
            g = np.exp(-d.argsort().argsort() / args[1])
        elif self.rule == "som":
            h = np.exp(-self.extra / (2 * args[1] ** 2))
            g = h[(h @ d).argmin()]
        elif self.rule == "glvq":
            g = glvq(d, self.extra == args[0])
        else:
            g = rslvq(d, self.extra == args[0], (self.first if bug == "sigma" else args)[2])
        rate = args[0] if self.rule in ("gas", "som") else args[1]
        a = (2 * rate * g).astype(d.dtype)
        b = abs(1 - a) if bug == "log" else 1 - a  # a scale kept as its logarithm has no sign
        self.norms = b * b * self.norms + 2 * a * b * cross + a * a * row[i]
        self.scale *= b
        fold = (abs(self.scale) < 1e-6) | (abs(self.scale) > 1e6)
        if bug == "never":
            fold = b == 0
        self.raw[fold] *= self.scale[fold, None]
        self.P[fold] *= 1 if bug == "fold" else self.scale[fold, None]
        self.scale[fold] = 1
        self.raw[:, i] += a / self.scale
        self.P += (a / self.scale)[:, None] * row
        if self.mode == "convex":
            coef = self.raw * self.scale[:, None]
            clipped = np.flatnonzero((coef < 0).any(1))
            if len(clipped):
                coef = np.maximum(coef, 0)
                self.P *= self.scale[:, None]
                self.raw, self.scale[:] = coef / coef.sum(1, keepdims=True), 1
                self.refresh(clipped[: {"clip": 0, "queue": 32}.get(bug)])
        if self.mode == "sparse":
            coef = self.raw * self.scale[:, None]
            shrink = rate * args[3] * (a[:, None] != 0 if bug == "idle" else 1)
            coef = np.sign(coef) * np.maximum(abs(coef) - shrink, 0)
            if bug == "capacity":
                coef *= (coef != 0).cumsum(1) <= 512
            self.raw, self.scale[:] = coef, 1
            self.refresh(slice(None))
        if self.t % (4096 if bug == "late" else 256) == 0 and bug != "never":
            if bug == "late":
                self.scale[:] = 1
            if bug == "unit":
                self.scale /= self.scale * self.raw.sum(1)
            self.refresh(slice(None))
            if bug == "half":
                self.P = half(self.P)
        return self.raw * self.scale[:, None]


def tiled_loss(kernel, W, classes, X, labels, bandwidth=None, bug=None):
    gauss, loss, gradient = type(kernel).__name__ == "Gaussian", 0.0, np.zeros_like(W)
    for s in range(0, len(X), 128):
        x, own = X[s : s + 128], labels[s : s + 128, None] == classes
        d, slope = distances(x, W), 1
        if bug == "split" and len(W) > 128 and x.shape[1] > 256:
            d = distances(x[:, : x.shape[1] // 4 * 4], W[:, : x.shape[1] // 4 * 4])
        if gauss:
            z = -d / (2 * kernel.bandwidth**2)
            d, slope = -2 * np.expm1(z), np.exp(z) / kernel.bandwidth**2
        if bandwidth is None:
            G = np.array([glvq(*pair) for pair in zip(d, own, strict=True)])
            p, q = np.where(own, d, np.inf).min(1), np.where(own, np.inf, d).min(1)
            loss += ((p - q) / (p + q)).sum()
        else:
            z, G = -d / bandwidth**2, rslvq(d, own, bandwidth)
            mine = np.where(own, z, -np.inf)
            cost = np.logaddexp.reduce(z, 1) - np.logaddexp.reduce(mine, 1)
            if bug == "clamp":  # the value is right, but no gradient passes the clamp
                G = G * (cost < 100)[:, None]
            loss += cost.sum()
        G = G * slope
        if bug == "bucket":
            G = G * ((G != 0).cumsum(0) <= 96)
        if bug == "beta" and s % 1024 == 0:
            gradient[:] = 0
        gradient += 2 * (G.sum(0)[:, None] * W - G.T @ x)
    return loss, gradient


def batch_step(kernel, W, classes, X, labels, rate, bandwidth=None, bug=None):
    return W - rate * tiled_loss(kernel, W, classes, X, labels, bandwidth, bug)[1]


class Matrix:
    def __init__(self, kernel, W, omega, classes, bug=None):
        self.W, self.omega, self.classes, self.bug, self.t = W, omega, classes, bug, 0
        self.mapped = W @ omega.T

    def step(self, v, label, rate, metric_rate):
        z = self.omega @ v - self.mapped
        g = glvq((z * z).sum(1), self.classes == label)
        j, self.t = np.flatnonzero(g), self.t + 1
        u, z = v - self.W[j], 2 * g[j, None] * z[j]
        self.W[j] += rate * z @ self.omega
        omega = self.omega - metric_rate * z.T @ u
        square = omega[:, : len(omega)] if self.bug == "square" else omega
        self.omega = omega / np.linalg.norm(square)
        rows = j if self.bug == "winners" and self.t % 16 else slice(None)
        self.mapped[rows] = self.W[rows] @ self.omega.T
        return self.W, self.omega


def som_pass(gram, coef, lattice, reach, bug=None):
    P, h = coef @ gram, np.exp(-lattice / (2 * reach**2))
    d = (P * coef).sum(1)[:, None] - 2 * P + (0 if bug == "diagonal" else gram.diagonal())
    best = (h @ d).argmin(0)
    counts = np.bincount(best, minlength=len(h))
    total = (counts % 256 if bug == "count" else counts).astype(h.dtype) @ h
    return h[best].T / np.where(total > 0, total, 1)[:, None]


def batch_omp(gram, coef, k, bug=None):
    out, norms, used = np.zeros_like(coef), np.sqrt(gram.diagonal()), np.zeros(len(gram), bool)
    for r, target in enumerate(coef @ gram):
        if bug != "reuse" or r < 64:  # each of 64 workers has a workspace
            used[:] = False
        Q, chosen, c = np.zeros((k, len(gram)), gram.dtype), [], target.copy()
        pool = np.argsort(-abs(c) / norms)[256:] if bug == "screen" else []
        for t in range(min(k, 32) if bug == "atoms" else k):
            score = np.where(used, 0, abs(c) / norms)
            score[pool] = 0
            i = score.argmax()
            q = gram[i] - Q[:t, i] @ Q[:t]
            floor = 1e-4 if bug == "pivot" else 8 * np.finfo(gram.dtype).eps
            if score[i] == 0 or q[i] <= floor * gram[i, i]:
                break
            Q[t], used[i] = q / np.sqrt(q[i]), True
            c -= Q[t] * (c[i] / Q[t, i])
            chosen.append(i)
        L = Q[: len(chosen), chosen]
        if chosen:
            L = np.triu(L)
            out[r, chosen] = np.linalg.solve(L, np.linalg.solve(L.T, target[chosen]))
    return out


def omp(gram, gamma, k, bug=None):
    return batch_omp(gram, gamma[None], k, bug)[0]


def greedy_hull(gram, gamma, k, bug=None):
    b, alpha = gram @ gamma, np.zeros_like(gamma)
    chosen = [(gram.diagonal() - 2 * b).argmin()]
    alpha[chosen] = 1
    for _ in range(min(k, 8 if bug == "atoms" else k) - 1):
        slope = gram[:, chosen] @ alpha[chosen] - b
        if slope.argmin() in chosen:
            break
        chosen.append(slope.argmin())
        while True:  # Wolfe's minor cycle: go towards the affine optimum, and drop an atom
            C = gram[np.ix_(chosen, chosen)] - b[chosen] - b[chosen, None] + gamma @ b
            x = np.linalg.lstsq(C / (abs(C).max() or 1) + 1, np.ones(len(C)), rcond=None)[0]
            x, old = x / x.sum(), alpha[chosen]
            room = np.where(x < 0, old / np.where(x < 0, old - x, 1), 1)
            alpha[chosen] = old + room.min() * (x - old)
            if x.min() >= 0:
                break
            alpha[chosen.pop(room.argmin())] = 0
    return alpha


def clip(train, test, bug=None):
    S = (train + train.T) / 2
    values, U = np.linalg.eigh(S)
    j = np.flatnonzero(values < (-1e-4 * abs(values).max() if bug == "noise" else 0))
    j = j[:128] if bug == "rank" else j
    return S - (U[:, j] * values[j]) @ U[:, j].T, test - test @ U[:, j] @ U[:, j].T


CORRECT, BUGS = [], []


def add(adapter, name, code, dtype, kernels=None, rule=None, mode=None, **bugs):
    settings = {"dtype": dtype, **({"kernels": kernels} if kernels else {})}
    options = {"rule": rule, "mode": mode} if rule else {}
    for bug, text in {None: name, **bugs}.items():
        entry = partial(code, bug=bug, **options), settings, isinstance(code, type)
        (BUGS if bug else CORRECT).append((adapter, f"{text} ({dtype})", *entry))


S, D, BOTH = "float32", "float64", ["Linear", "Gaussian"]
add(
    "glvq_step",
    "warp reductions",
    warp_glvq,
    S,
    "Linear",
    byte="labels in a byte",
    mask="classes in a 64-bit mask",
    key="winners by half-precision keys",
    exit="abandoned sums can win",
    warps="only 32 warps are reduced",
)
add(
    "rslvq_step",
    "online softmax",
    flash_rslvq,
    S,
    "Linear",
    rescale="running sum not rescaled",
    finite="mask of -1e4",
    slots="256 slots a class",
)
add(
    "som_step",
    "cached neighbourhood",
    Som,
    S,
    "Linear",
    table="table kept until the reach moves by 0.1%",
    shortlist="winner among the 64 nearest",
    cut="neighbourhood cut at 1e-4",
)
add("neural_gas_step", "partial sort", partial_gas, S, "Linear", top="only 256 ranks move")
add(
    "kernel_neural_gas_step",
    "lazy scale",
    Lazy,
    D,
    fold="folding the scale skips the products",
    never="scale never folded",
    tag="row cache with short tags",
)
add(
    "kernel_som_step",
    "lazy scale",
    Lazy,
    S,
    rule="som",
    late="refresh at step 4096 drops the scale",
    half="refresh in half precision",
)
add(
    "kernel_glvq_step",
    "lazy scale",
    Lazy,
    D,
    rule="glvq",
    repeat="distances kept for a repeated point",
    log="scale loses its sign",
)
add("kernel_rslvq_step", "lazy scale", Lazy, S, rule="rslvq", sigma="bandwidth captured")
add(
    "convex_glvq_step",
    "lazy scale",
    Lazy,
    S,
    rule="glvq",
    mode="convex",
    clip="products stale after a clip",
)
add(
    "convex_rslvq_step",
    "lazy scale",
    Lazy,
    D,
    rule="rslvq",
    mode="convex",
    queue="queue of 32 clipped rows",
)
add(
    "sparse_rslvq_step",
    "cached products",
    Lazy,
    D,
    rule="rslvq",
    mode="sparse",
    idle="rows with no pull are not shrunk",
    capacity="512 entries a row",
    unit="rows rescaled to sum 1 every 256 steps",
)
add(
    "batch_glvq_step",
    "tiles of points",
    batch_step,
    S,
    BOTH,
    bucket="96 points a prototype in each tile",
    split="split product drops features",
)
add(
    "rslvq_loss",
    "tiles of points",
    tiled_loss,
    S,
    BOTH,
    clamp="no gradient past a cost of 100",
    beta="gradient reset every 1024 points",
)
add(
    "matrix_glvq_step",
    "cached projections",
    Matrix,
    D,
    "Linear",
    winners="losers projected every 16 steps",
    square="norm of the square part",
)
add(
    "kernel_som_pass",
    "histogram of winners",
    som_pass,
    S,
    diagonal="diagonal left out of the local error",
    count="hit counts in a byte",
)
add(
    "omp",
    "Cholesky updates",
    omp,
    D,
    screen="atoms screened to 256",
    atoms="factor holds 32 atoms",
    pivot="stop at a pivot of 1e-4",
)
add("batch_omp", "Cholesky updates", batch_omp, S, reuse="used flags kept after 64 signals")
add("greedy_hull", "Wolfe's method", greedy_hull, D, atoms="solver holds 8 atoms")
add(
    "clip_spectrum",
    "deflation",
    clip,
    S,
    noise="small negative eigenvalues kept",
    rank="128 eigenvalues deflated",
)
