"""Set the data-space models beside sklvq and scikit-learn, in speed and in quality.

    python -m venv .venv-sklvq && .venv-sklvq/bin/pip install sklvq scikit-learn==1.5.2
    python benchmarks/data_space.py .venv-sklvq/bin/python [--only speed|quality]

It uses one thread. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from _timing import best_time, verdict
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from kvq_ref import GLVQ, SOM, NeuralGas, kernels

Fold = dict[str, np.ndarray]
EPOCHS = 10


def folds(name: str) -> Iterator[Fold]:
    """Yield five stratified folds, each standardised by its training part."""
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        scale = StandardScaler().fit(X[train]).transform
        yield {"X": scale(X[train]), "y": y[train], "X_test": scale(X[test]), "y_test": y[test]}


def ours(model: Any, fold: Fold, repeats: int = 1) -> dict[str, Any]:
    seconds = best_time(lambda: model.fit(fold["X"], fold["y"]), repeats)
    return {"seconds": seconds, "accuracy": model.score(fold["X_test"], fold["y_test"])}


def sklvq(python: str, fold: Fold, repeats: int = 1, **options: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path, peer = Path(folder, "fold.npz"), Path(__file__).with_name("_sklvq_peer.py")
        np.savez(path, **fold)
        command = [python, peer, path, json.dumps(options), str(repeats)]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        return json.loads(subprocess.check_output(command, env=one_thread))


def glvq_speed(python: str) -> Iterator[bool]:
    """Both minimise one cost, the identity of μ, from the class means."""
    fold = next(folds("digits"))
    for title, target, model, options in [
        (
            f"{EPOCHS} epochs online",
            3,
            GLVQ(epochs=EPOCHS),
            {"solver_params": {"max_runs": EPOCHS}},
        ),
        (
            f"{EPOCHS} epochs in batches of 16",
            10,
            GLVQ(epochs=EPOCHS, batch_size=16),
            {"solver_params": {"max_runs": EPOCHS}},
        ),
        (
            f"{EPOCHS} epochs, both in batches of 16",
            1,
            GLVQ(epochs=EPOCHS, batch_size=16),
            {"solver_params": {"max_runs": EPOCHS, "batch_size": 16}},
        ),
        ("L-BFGS to convergence", 1, GLVQ(solver="lbfgs", epochs=15_000), {"solver_type": "lbfgs"}),
    ]:
        own = ours(model.set_params(transfer="identity", random_state=0), fold, repeats=3)
        peer = sklvq(python, fold, repeats=3, activation_type="identity", **options)
        for name, run in ("kvq-ref", own), (f"sklvq {peer['version']}", peer):
            print(f"GLVQ, {title}, {name}: {run['seconds']:.3f} s, accuracy {run['accuracy']:.1%}")
        ratio = peer["seconds"] / own["seconds"]
        yield verdict(f"{ratio:.1f} times faster than sklvq ({target})", ratio >= target)


def scaling() -> Iterator[bool]:
    X, y = datasets.load_digits(return_X_y=True)
    many = np.tile(X, (10, 1)) + np.random.default_rng(0).normal(size=(10 * len(X), 64))
    for model in GLVQ(epochs=2), SOM(epochs=2), NeuralGas(epochs=2):
        small = best_time(lambda m=model: m.fit(many[: len(X)], y))
        ratio = best_time(lambda m=model: m.fit(many, np.tile(y, 10))) / small
        claim = f"{type(model).__name__}: {ratio:.1f} times the time for 10 times the points"
        yield verdict(f"{claim} (at most 12)", ratio <= 12)


def accuracy(python: str) -> Iterator[bool]:
    matrix = GLVQ(
        kernel=kernels.Gaussian(), metric="matrix", prototypes_per_class=4, random_state=0
    )
    models = GLVQ(random_state=0), GLVQ(kernel=kernels.Gaussian(), random_state=0), matrix, SVC()
    for name in "wine", "breast_cancer", "digits":
        runs = [[sklvq(python, fold), *(ours(m, fold) for m in models)] for fold in folds(name)]
        scores = [[run["accuracy"] for run in row] for row in runs]
        peer, plain, gaussian, learned, svm = np.mean(scores, axis=0)
        yield verdict(f"{name}: GLVQ {plain:.1%}, sklvq {peer:.1%}", plain >= peer - 0.01)
        yield verdict(f"{name}: Gaussian GLVQ {gaussian:.1%}", gaussian >= plain - 0.01)
        claim = f"{name}: Gaussian GLVQ with a matrix {learned:.1%}, SVM {svm:.1%}"
        yield verdict(claim, learned >= svm - 0.02)


def quantisation() -> Iterator[bool]:
    X = datasets.load_digits().data
    used = len(set(SOM(random_state=0).fit(X).predict(X)))
    yield verdict(f"a default map uses {used} of 100 units (85)", used >= 85)
    gas = NeuralGas(n_prototypes=10, random_state=0).fit(X).quantisation_error(X)
    ratio = gas * len(X) / KMeans(10, n_init=10, random_state=0).fit(X).inertia_
    yield verdict(f"neural gas has {ratio:.3f} times k-means' error (at most 1.01)", ratio <= 1.01)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", help="the Python of an environment that holds sklvq")
    parser.add_argument("--only", choices=["speed", "quality"])
    args = parser.parse_args()
    results = []
    if args.only != "quality":
        results += [*glvq_speed(args.python), *scaling()]
    if args.only != "speed":
        results += [*accuracy(args.python), *quantisation()]
    return 0 if all(results) else 1


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
