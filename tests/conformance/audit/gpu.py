"""Judge PyTorch code on a GPU in each low precision, as it is and with planted bugs.

    python tests/conformance/audit/gpu.py --jobs 16 --out TABLE.csv

It needs PyTorch and Triton. `--device cpu` leaves out Triton and TF32. The code and its bugs are
model-written, from the manual alone. The exit status is 1 if code without a planted bug fails.
"""

import argparse
import contextlib
import csv
import functools
import math
import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np

from kvq_ref import kernels
from kvq_ref.conformance import check, stateful

with contextlib.suppress(ImportError):  # pytest imports this file, with or without these
    import torch
    import triton
    import triton.language as tl


def euclidean(X, W):
    lengths = X.square().sum(1, keepdim=True) + W.square().sum(1)
    return torch.addmm(lengths, X, W.T, alpha=-2).clamp_min(0)


def radial(kernel, squared):
    """Return d, and the c with ∂d/∂w = -2c (x - w)."""
    if isinstance(kernel, kernels.Linear):
        return squared, torch.ones_like(squared)
    k = torch.exp(-squared / (2 * kernel.bandwidth**2))
    return 2 - 2 * k, k / kernel.bandwidth**2


def squared_distance(kernel, X, W):
    if isinstance(kernel, kernels.Polynomial):
        xx, xw, ww = (X * X).sum(1, keepdim=True), X @ W.T, (W * W).sum(1)
        xx, xw, ww = ((kernel.offset + dot) ** kernel.degree for dot in (xx, xw, ww))
        return xx - 2 * xw + ww
    return radial(kernel, euclidean(X, W))[0]


def feature_distance(gram, coef):
    products = gram @ coef.T
    return gram.diagonal()[:, None] - 2 * products + (products * coef.T).sum(0)


def winner(kernel, X, W):
    return torch.cdist(X.float(), W.float()).argmin(1)


def predict(kernel, W, classes, X):
    return classes[(X @ W.T - W.square().sum(1) / 2).argmax(1)]


def rslvq_posterior(kernel, W, classes, X, bandwidth):
    P = torch.softmax(-squared_distance(kernel, X, W) / bandwidth**2, 1)
    return P @ (classes[:, None] == classes.unique()).to(P.dtype)


def glvq_cost(d, own):
    plus, minus = d.masked_fill(~own, math.inf).amin(1), d.masked_fill(own, math.inf).amin(1)
    return ((plus - minus) / (plus + minus)).sum()


def with_gradient(cost, *leaves):
    value = cost(*(leaf.requires_grad_() for leaf in leaves))
    return value, *torch.autograd.grad(value, leaves)


def glvq_loss(kernel, W, classes, X, labels):
    own = labels[:, None] == classes
    return with_gradient(lambda W: glvq_cost(squared_distance(kernel, X, W), own), W)


def rslvq_loss(kernel, W, classes, X, labels, bandwidth):
    def cost(W):
        z = -squared_distance(kernel, X, W) / bandwidth**2
        own = z.masked_fill(labels[:, None] != classes, -math.inf)
        return (z.logsumexp(1) - own.logsumexp(1)).sum()

    return with_gradient(cost, W)


def neural_gas_loss(kernel, W, X, reach):
    def cost(W):
        d = radial(kernel, torch.cdist(X.float(), W.float()).square())[0]
        return (d.sort(1).values * torch.exp(-torch.arange(len(W)).to(d) / reach)).sum()

    return with_gradient(cost, W)


def matrix_glvq_step(kernel, W, omega, classes, v, label, rate, metric_rate):
    def cost(W, omega):
        d = radial(kernel, ((v - W) @ omega.T).square().sum(1))[0]
        return glvq_cost(d[None], (classes == label)[None])

    _, by_W, by_omega = with_gradient(cost, W, omega)
    omega = omega - metric_rate * by_omega
    return W - rate * by_W, omega / omega.norm()


def batch_glvq_step(kernel, W, classes, X, labels, rate):
    d, c = radial(kernel, euclidean(X, W))
    own = labels[:, None] == classes
    plus, j = d.masked_fill(~own, math.inf).min(1, keepdim=True)
    minus, k = d.masked_fill(own, math.inf).min(1, keepdim=True)
    scale = 2 / (plus + minus) ** 2
    g = torch.zeros_like(scale).expand_as(d).scatter(1, j, scale * minus)
    pulls = g.scatter(1, k, -scale * plus) * c
    return W + 2 * rate * (pulls.T @ X - pulls.sum(0)[:, None] * W)


def rslvq_factors(d, own, bandwidth):
    z = -d / bandwidth**2
    return (z.masked_fill(~own, -math.inf).softmax(-1) - z.softmax(-1)) / bandwidth**2


def batch_rslvq_step(kernel, W, classes, X, labels, rate, bandwidth):
    d, c = radial(kernel, euclidean(X, W))
    pulls = rslvq_factors(d, labels[:, None] == classes, bandwidth) * c
    return W + 2 * rate * (pulls.T @ X - pulls.sum(0)[:, None] * W)


def kernel_rslvq_step(gram, coef, classes, index, label, rate, bandwidth):
    a = 2 * rate * rslvq_factors(feature_distance(gram, coef)[index], classes == label, bandwidth)
    new = coef * (1 - a[:, None])
    new[:, index] += a
    return new


def som_factors(d, lattice, reach):
    h = torch.exp(-lattice / (2 * reach**2))
    return h[(d @ h.T).argmin(1)]


def som_pass(kernel, W, lattice, X, reach):
    d, c = radial(kernel, euclidean(X, W))
    weights = som_factors(d, lattice, reach) * c
    return weights.T @ X / weights.sum(0)[:, None]


def kernel_neural_gas_pass(gram, coef, reach):
    ranks = feature_distance(gram, coef).argsort(1).argsort(1)
    return torch.softmax(-ranks.T / reach, 1)


def batch_omp(gram, coef, k):
    targets, rows = (coef @ gram).float(), torch.arange(len(coef)).to(gram.device)[:, None]
    alpha, atoms = torch.zeros_like(targets), rows[:, :0]
    for _ in range(k):
        scores = (targets - alpha.to(gram.dtype) @ gram).abs() / gram.diagonal().sqrt()
        best = scores.nan_to_num(0, 0).scatter(1, atoms, -1).argmax(1, keepdim=True)
        atoms = torch.cat([atoms, best], 1)
        block = gram[atoms[:, :, None], atoms[:, None]].double()
        refit = torch.linalg.pinv(block, hermitian=True) @ targets[rows, atoms, None].double()
        alpha[rows, atoms] = refit[..., 0].float()
    return alpha


def flip_spectrum(train, test):
    values, U = torch.linalg.eigh((train.double() + train.T.double()) / 2)
    values, U = values.to(train.dtype), U.to(train.dtype)
    return (U * values.abs()) @ U.T, (test @ U * values.sign()) @ U.T


def kernel_neural_gas_step(gram, coef):
    """A trainer, whose state and cache are in float32."""
    products, gram, coef = (coef @ gram).float(), gram.float(), coef.float()

    def step(index, rate, reach):
        d = (products * coef).sum(1) - 2 * products[:, index]
        a = 2 * rate * torch.exp(-d.argsort().argsort() / reach)
        products.lerp_(gram[index], a[:, None])
        coef.mul_(1 - a[:, None])[:, index] += a
        return coef

    return step


def tile(X, W, out, n, m, f):
    """A Triton kernel for 32 × 32 squared Euclidean distances."""
    i, j = tl.program_id(0) * 32 + tl.arange(0, 32), tl.program_id(1) * 32 + tl.arange(0, 32)
    total = tl.zeros((32, 32), tl.float32)
    for start in range(0, f, 32):
        k = start + tl.arange(0, 32)
        x = tl.load(X + i[:, None] * f + k, (i[:, None] < n) & (k < f), 0.0)
        w = tl.load(W + j[:, None] * f + k, (j[:, None] < m) & (k < f), 0.0)
        dots = tl.dot(x, tl.trans(w))
        x, w = x.to(tl.float32), w.to(tl.float32)
        total += tl.sum(x * x, 1)[:, None] - 2 * dots + tl.sum(w * w, 1)
    tl.store(out + i[:, None] * m + j, total, (i[:, None] < n) & (j < m))


@functools.cache
def compiled_tile():
    return triton.jit(tile, do_not_specialize=["n", "m", "f"])


def triton_distance(kernel, X, W):
    out = X.new_empty(len(X), len(W), dtype=torch.float32)
    grid = triton.cdiv(len(X), 32), triton.cdiv(len(W), 32)
    compiled_tile()[grid](X, W, out, *out.shape, X.shape[1])
    return radial(kernel, out)[0]


#: For each function, its bugs: a description, a piece of the code above, and what replaces it.
BUGS = {
    "squared_distance": [
        ("k(w,w) is taken as k(v,v)", "xx - 2 * xw + ww", "2 * xx - 2 * xw"),
        (
            "the bandwidth is 2% off",
            "/ (2 * kernel.bandwidth**2)",
            "/ (2.08 * kernel.bandwidth**2)",
        ),
    ],
    "triton_distance": [
        ("the last tile is lost", "range(0, f, 32)", "range(0, max(f - 31, 1), 32)")
    ],
    "feature_distance": [("a constant diagonal", "gram.diagonal()[:, None]", "gram[0, 0]")],
    "winner": [("the L1 distance", "W.float()).argmin", "W.float(), p=1).argmin")],
    "predict": [("the norm is not halved", "W.square().sum(1) / 2", "W.square().sum(1)")],
    "rslvq_posterior": [("the bandwidth is not squared", "/ bandwidth**2, 1)", "/ bandwidth, 1)")],
    "glvq_loss": [
        ("the denominator is detached", "/ (plus + minus)).sum", "/ (plus + minus).detach()).sum"),
        ("a guard of 1e-3", "/ (plus + minus)).sum", "/ (plus + minus + 1e-3)).sum"),
    ],
    "rslvq_loss": [("the best prototype for the class", "own.logsumexp(1)", "own.amax(1)")],
    "neural_gas_loss": [("ranks start at 1", "arange(len(W))", "arange(1, len(W) + 1)")],
    "matrix_glvq_step": [("rows are normalised", "omega.norm()", "omega.norm(dim=1)[:, None]")],
    "batch_glvq_step": [
        ("the rival's factor has the wrong distance", "-scale * plus", "-scale * minus"),
        ("no derivative of the kernel", "-scale * plus) * c", "-scale * plus)"),
    ],
    "batch_rslvq_step": [
        ("only 1,024 points count", "bandwidth) * c\n", "bandwidth) * c\n    pulls[1024:] = 0\n"),
        ("a mask of -100", "(~own, -math.inf).softmax", "(~own, -100).softmax"),
    ],
    "kernel_rslvq_step": [("the old weights do not shrink", "coef * (1 - a[:, None])", "coef * 1")],
    "som_pass": [
        ("Kohonen's winner", "(d @ h.T).argmin", "d.argmin"),
        ("a squared lattice distance", "exp(-lattice /", "exp(-lattice**2 /"),
    ],
    "kernel_neural_gas_pass": [("the order for the rank", ".argsort(1).argsort(1)", ".argsort(1)")],
    "batch_omp": [("atoms are not normalised", ".abs() / gram.diagonal().sqrt()", ".abs()")],
    "flip_spectrum": [("the test rows are clipped", "values.sign()", "(values > 0)")],
    "kernel_neural_gas_step": [("a stale cache", "products.lerp_(", "products.lerp(")],
}
#: What `check` is told, and how PyTorch gets there: by its flag, by autocast, or by casting inputs.
MODES = [("float32", "flag"), ("tf32", "flag")]
MODES += [(dtype, how) for dtype in ("float16", "bfloat16") for how in ("autocast", "cast")]
DIRECT = "squared_distance", "rslvq_posterior", "glvq_loss", "rslvq_loss"


def on_device(function, device, dtype, how):
    """Return an adapter, from arrays to arrays, for a function of tensors."""
    narrow = getattr(torch, dtype) if how != "flag" else None

    def there(x):
        if not isinstance(x, np.ndarray):
            return x
        x = torch.tensor(x, device=device)
        return x.to(narrow) if how == "cast" and x.is_floating_point() else x

    def back(x):
        if callable(x):
            return on_device(x, device, dtype, how)
        if isinstance(x, tuple):
            return tuple(map(back, x))
        return (x.detach().float() if x.is_floating_point() else x).cpu()

    def adapter(*arguments):
        with torch.autocast(device, narrow, enabled=how == "autocast"):
            return back(function(*map(there, arguments)))

    return adapter


def judge(name, bug, dtype, how, device, **settings):
    """Check one function in one mode, and return the oracle's report."""
    torch.backends.cuda.matmul.allow_tf32 = dtype == "tf32"
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    source = Path(__file__).read_text(encoding="utf-8").partition("\n#: For each function")[0]
    if dtype == "float32":
        source = source.replace("tl.trans(w))", "tl.trans(w), input_precision='ieee')")
    if bug:
        assert source.count(bug[1]) == 1, bug
        source = source.replace(*bug[1:])
    with tempfile.TemporaryDirectory() as folder:  # Triton reads a kernel's source from its file
        (path := Path(folder, "code.py")).write_text(source, encoding="utf-8")
        adapter = on_device(runpy.run_path(path)[name], device, dtype, how)
        if name == "kernel_neural_gas_step":
            adapter = stateful(adapter)
        names = ["Linear", "Gaussian", "Polynomial"][: 3 if name in DIRECT else 2]
        return check(
            **{name.replace("triton", "squared"): adapter}, kernels=names, dtype=dtype, **settings
        )


def row(job, device, cases, seed):
    name, bug, dtype, how = job
    head = {"code": name, "bug": bug[0] if bug else "", "dtype": dtype, "how": how}
    try:
        report = judge(name, bug, dtype, how, device, cases=cases, seed=seed)
    except ValueError as error:
        if not str(error).startswith("Nothing was decided"):
            raise
        return head | {"passed": 0, "undecidable": cases, "failed": 0}
    result = report[name.replace("triton", "squared")]
    if result.failed and not bug:
        print(f"Alarm in {name}, by {how}: {report}", file=sys.stderr)
    return head | {key: getattr(result, key) for key in ("passed", "undecidable", "failed")}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, help="a CSV file for the table")
    parser.add_argument("--code", nargs="+", choices=BUGS, default=BUGS, metavar="NAME")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=500)
    args, rows = parser.parse_args(), []
    jobs = [
        (name, bug, *mode) for name in args.code for bug in [None, *BUGS[name]] for mode in MODES
    ]
    if args.device == "cpu":
        jobs = [job for job in jobs if job[0] != "triton_distance" and "tf32" not in job]
    work = functools.partial(row, device=args.device, cases=args.cases, seed=args.seed)
    os.environ["OMP_NUM_THREADS"] = "1"
    with multiprocessing.get_context("spawn").Pool(args.jobs) as pool:
        for result in pool.imap_unordered(work, jobs[::-1]):  # the slow ones first
            print(*result.values(), sep=" | ", flush=True)
            rows.append(result)
    rows.sort(key=lambda row: list(row.values()))
    if args.out:
        with args.out.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return int(any(row["failed"] and not row["bug"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
