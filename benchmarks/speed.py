"""Time every feature beside a peer, on a small and a large input, in Python and as a command.

    python benchmarks/speed.py [--only WORD ...] [--sklvq PYTHON]

Each line gives our time over the peer's, so less is better. Times are CPU times on one thread.
The exit status is 1 if a ratio exceeds its bound.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from _timing import best_time, verdict
from minisom import MiniSom
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_classification
from sklearn.linear_model import orthogonal_mp_gram
from sklearn.model_selection import cross_validate
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import kvq_ref as kvq
from kvq_ref import conformance, data, experiments, kernels, rules
from kvq_ref.literal import hofmann_hammer

SIZES = 200, 1700


class Race(NamedTuple):
    """Two functions that return their seconds, and the most that ours may take over the peer's."""

    name: str
    ours: Callable[[], float]
    peer: Callable[[], float]
    bound: float


def cpu(work: Callable[..., Any], *arguments: Any, calls: int = 1) -> Callable[[], float]:
    return lambda: best_time(lambda: [work(*arguments) for _ in range(calls)]) / calls


def python(*arguments: str) -> Callable[[], float]:
    """Time a process. On Windows, which does not count a child's CPU time, use the clock."""
    clock = time.perf_counter if os.name == "nt" else lambda: sum(os.times()[2:4])

    def seconds() -> float:
        start = clock()
        subprocess.run([sys.executable, *arguments], capture_output=True, check=True)
        return clock() - start

    return seconds


def points(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Return points of ten classes with 40 features. No default was chosen on such data."""
    shape = {"n_informative": 12, "n_classes": 10, "n_clusters_per_class": 1, "class_sep": 2}
    return make_classification(n, 40, random_state=n, **shape)


def minisom(X: np.ndarray) -> None:
    som = MiniSom(10, 10, X.shape[1], sigma=3, random_seed=0)
    som.random_weights_init(X)
    som.train(X, 10 * len(X), random_order=True)


def gas(n: int) -> Iterator[Race]:
    """On blobs that lie apart, KMeans ends after a few steps, while the gas runs all its epochs."""
    model = kvq.NeuralGas(n_prototypes=20, solver="batch", random_state=0)
    peer = KMeans(20, n_init=10, random_state=0)
    for name, X, bound in [
        ("", points(n)[0], 2.5),
        (
            ", overlapping blobs",
            make_blobs(n, 12, centers=30, cluster_std=5, random_state=n)[0],
            2.5,
        ),
        (", blobs apart", make_blobs(n, 12, centers=20, random_state=n)[0], 5),
    ]:
        yield Race(f"batch gas / KMeans{name}", cpu(model.fit, X), cpu(peer.fit, X), bound)


def training(n: int) -> Iterator[Race]:
    X, y = points(n)
    K, own = kernels.Gaussian().for_data(X)(X), y == np.arange(10)[:, None]

    def fit(model: type, **options: Any) -> Callable[[], float]:
        if on_gram := model.__name__.startswith("Kernel"):
            options["kernel"] = "precomputed"
        return cpu(model(random_state=0, **options).fit, K if on_gram else X, y)

    gamma = own / own.sum(axis=1, keepdims=True)
    epoch = cpu(hofmann_hammer.kernel_rslvq, K, y, gamma, np.arange(10), 1, [0.01], [range(100)])
    ours = fit(kvq.KernelRSLVQ, epochs=10)
    yield Race("KernelRSLVQ / literal", ours, lambda: epoch() * 10 * n / 100, 1)
    yield Race(
        "KernelRSLVQ, batches of 16 / online",
        fit(kvq.KernelRSLVQ, batch_size=16),
        fit(kvq.KernelRSLVQ),
        1 / 5,
    )
    yield Race(
        "LVQ with GLVQ's rule / GLVQ",
        fit(kvq.LVQ, rule=rules.glvq, epochs=10),
        fit(kvq.GLVQ, epochs=10),
        2,
    )
    yield Race("GLVQ, learning a matrix / plain", fit(kvq.GLVQ, metric="matrix"), fit(kvq.GLVQ), 5)
    yield Race(
        "batch SOM / MiniSom",
        fit(kvq.SOM, solver="batch", neighbourhood="gaussian", winner="kohonen"),
        cpu(minisom, X),
        1 / 4,
    )
    yield Race("online SOM / MiniSom", fit(kvq.SOM, epochs=10), cpu(minisom, X), 1.2)
    yield Race(
        "batch KernelNeuralGas / online",
        fit(kvq.KernelNeuralGas, solver="batch"),
        fit(kvq.KernelNeuralGas),
        1 / 8,
    )
    yield from gas(n)


def using(n: int) -> Iterator[Race]:
    X, y = points(n)
    D, K = cdist(X, X), kernels.Gaussian().for_data(X)(X)
    dense = kvq.KernelRSLVQ(kernel="precomputed", batch_size=16, random_state=0).fit(K, y)
    glvq, svm = kvq.GLVQ(epochs=2).fit(X, y), SVC().fit(X, y)
    yield Race(
        "predict one row / SVC",
        cpu(glvq.predict, X[:1], calls=200),
        cpu(svm.predict, X[:1], calls=200),
        1.5,
    )
    kernel_model = kvq.KernelRSLVQ(batch_size=16, epochs=2).fit(X, y)
    ours, peer = (cpu(each.predict, X[:1], calls=200) for each in (kernel_model, svm))
    yield Race("predict one row, KernelRSLVQ / SVC", ours, peer, 1.5)
    yield Race("predict all rows / SVC", cpu(glvq.predict, X, calls=5), cpu(svm.predict, X), 1)
    yield Race(
        "SpectrumCorrection / eigh",
        cpu(kvq.SpectrumCorrection().fit_transform, K),
        cpu(np.linalg.eigh, K),
        2,
    )
    # A model's matrix is checked only once, so each run takes a model that is yet unchecked.
    fresh = [clone(dense).set_params(epochs=2).fit(K, y) for _ in range(3)]
    omp = cpu(lambda: orthogonal_mp_gram(K, K @ dense.coef_.T, n_nonzero_coefs=10))
    ours = cpu(lambda: kvq.sparsify(fresh.pop(), "omp", 10))
    yield Race("sparsify by OMP / orthogonal_mp_gram", ours, omp, 4 if n < 1000 else 2.5)
    yield Race(
        "distil / the dense fit in batches",
        cpu(partial(kvq.distil, n_exemplars=30), dense, K),
        cpu(dense.fit, K, y),
        3,
    )
    round_trip = cpu(lambda: [kvq.save_model(dense, "dense.json"), kvq.load_model("dense.json")])
    yield Race(
        "save and load / JSON of the weights",
        round_trip,
        cpu(lambda: json.loads(json.dumps(dense.coef_.tolist()))),
        5,
    )
    unproven = cpu(partial(kvq.exact_clusters, max_points=0), D, 10)
    yield Race(
        "exact_clusters, weak bound / KMeans", unproven, cpu(KMeans(10, n_init=10).fit, X), 60
    )
    np.savetxt("D.csv", D, "%.6g", delimiter=",")
    load = cpu(partial(data.load, kind="distances", require_labels=False), "D.csv")
    yield Race("data.load / pandas", load, cpu(pd.read_csv, "D.csv"), 6 if n < 1000 else 3)
    methods, dataset = [("ours", kvq.GLVQ(batch_size=16))], data.Dataset("X", X, y, kind="vectors")
    ours = cpu(partial(experiments.compare, methods=methods, splits=5, jobs=1), dataset)
    yield Race("compare / cross_validate", ours, cpu(cross_validate, methods[0][1], X, y), 3)


def checking(n: int) -> Iterator[Race]:
    """The peer of the oracle is the function that it judges, called as often on one case."""

    def distances(kernel: Any, X: np.ndarray, W: np.ndarray) -> np.ndarray:
        return ((X[:, None] - W) ** 2).sum(axis=-1)

    X, options = points(n)[0], {"kernels": "Linear", "shapes": [(n, 10, 40)], "cases": 20}
    check = partial(conformance.check, squared_distance=distances, **options)
    bare = cpu(lambda: [distances(None, X, X[:10]) for _ in range(20)])
    yield Race("check / the calls alone", cpu(check), bare, 20)
    yield Race(
        "check with a reference / without", cpu(partial(check, reference=distances)), cpu(check), 5
    )


def commands(n: int) -> Iterator[Race]:
    """Each peer is the script that one would write with pandas and scikit-learn, or MiniSom."""
    X, y = points(n)
    table = pd.DataFrame(X).add_prefix("x").assign(label=np.array(list("abcdefghij"))[y])
    table.to_csv("X.csv", index=False)
    read = "import pandas as p; X = p.read_csv('X.csv'); y = X.pop('label'); X = X.to_numpy()\n"
    svm = "from sklearn import model_selection as m, svm\n"
    svm += "tuned = m.GridSearchCV(svm.SVC(), {'C': [0.1, 1, 10]})\n"

    def race(command: str, name: str, script: str, bound: float) -> Race:
        ours = python("-m", "kvq_ref", *command.split(), "--kind", "vectors")
        return Race(f"kvq-ref {command.split()[0]} / {name}", ours, python("-c", script), bound)

    yield race(f"fit X.csv --out m{n}.json", "a tuned SVC", read + svm + "tuned.fit(X, y)", 7)
    if not Path(f"m{n}.json").exists():  # `--only` has skipped the fit.
        python("-m", "kvq_ref", "fit", "X.csv", "--kind", "vectors", "--out", f"m{n}.json")()
    yield race(f"predict m{n}.json X.csv", "pandas and SVC, loaded", read + svm, 2.5)
    tested = read + svm + "m.cross_validate(tuned, X, y, cv=2)"
    yield race("compare X.csv --splits 2 --jobs 1", "a tuned SVC, tested", tested, 30)
    means = read + "from sklearn.cluster import KMeans; KMeans(10, n_init=10).fit(X)"
    has_proof = n <= 400
    yield race("cluster X.csv --clusters 10", "KMeans", means, 40 if has_proof else 4)
    som = read + "import minisom; minisom.MiniSom(10, 10, 40).train(X, 10 * len(X))"
    yield race("map X.csv --shape 10 10", "MiniSom", som, 6)


def beside_sklvq(n: int, interpreter: str) -> Iterator[Race]:
    """Both minimise one cost, the identity of μ, from the class means."""
    X, y = points(n)
    np.savez("X.npz", X=X, y=y)
    script, batches = Path(__file__).with_name("_sklvq_peer.py"), {"batch_size": 16}
    for name, ours, theirs in [
        ("online", {"epochs": 10}, {"solver_params": {"max_runs": 10}}),
        ("in batches", {"epochs": 10, **batches}, {"solver_params": {"max_runs": 10, **batches}}),
        ("by L-BFGS", {"solver": "lbfgs", "epochs": 15_000}, {"solver_type": "lbfgs"}),
    ]:
        peer = partial(subprocess.check_output, [interpreter, script, "X.npz", json.dumps(theirs)])
        fit = cpu(kvq.GLVQ(transfer="identity", random_state=0, **ours).fit, X, y)
        yield Race(f"GLVQ {name} / sklvq", fit, lambda peer=peer: float(peer()), 1)


def races(sklvq: str | None) -> Iterator[tuple[int, Race]]:
    ours, numpy = python("-m", "kvq_ref", "--help"), python("-c", "import numpy")
    yield 0, Race("kvq-ref --help / import numpy", ours, numpy, 3)
    for n in SIZES:
        peers = beside_sklvq(n, sklvq) if sklvq else ()
        for group in training(n), using(n), checking(n), commands(n), peers:
            yield from ((n, race) for race in group)
    yield from ((20_000, race) for race in gas(20_000))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", default=[""], help="run the lines with these words")
    parser.add_argument("--sklvq", type=os.path.abspath, help="a Python that has sklvq")
    arguments, met = parser.parse_args(), []
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), threadpool_limits(1):
        for n, race in races(arguments.sklvq):
            if any(word in race.name for word in arguments.only):
                ratio = (seconds := race.ours()) / race.peer()
                line = f"{race.name:42} n = {n:<6} {seconds:8.3g} s {ratio:7.2f} ({race.bound:.2g})"
                met.append(verdict(line, ratio <= race.bound))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
