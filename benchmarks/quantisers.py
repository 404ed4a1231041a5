"""Time the maps against MiniSom, and the batch kernel gas against the online one.

    python benchmarks/quantisers.py

On all 1,797 digits, over five seeds, in one thread. It needs the `bench` extra. The exit status is
1 if a target is missed.
"""

import sys
from collections.abc import Callable, Iterator

import numpy as np
from _timing import best_time, verdict
from minisom import MiniSom
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

from kvq_ref import SOM, KernelNeuralGas, kernels, lattices

X = load_digits().data
SEEDS = range(5)


def map_errors(weights: np.ndarray) -> tuple[float, float]:
    """Return the quantisation and the topographic error, by the same code for both packages."""
    d = kernels.Linear().squared_distance(X, weights.reshape(100, -1))
    neighbours = lattices.rectangular(10, 10).neighbours
    return d.min(axis=1).mean(), 1 - neighbours[*d.argsort(axis=1)[:, :2].T].mean()


def batch_map(seed: int) -> np.ndarray:
    return SOM(solver="batch", neighbourhood="gaussian", random_state=seed).fit(X).prototypes_


def online_map(seed: int) -> np.ndarray:
    return SOM(epochs=10, random_state=seed).fit(X).prototypes_


def minisom(seed: int) -> np.ndarray:
    som = MiniSom(10, 10, X.shape[1], sigma=3, learning_rate=0.5, random_seed=seed)
    som.random_weights_init(X)
    som.train(X, 10 * len(X), random_order=True)
    return som.get_weights()


def measure_map(name: str, train: Callable[[int], np.ndarray]) -> np.ndarray:
    runs = [(best_time(lambda s=seed: train(s)), *map_errors(train(seed))) for seed in SEEDS]
    seconds, error, torn = means = np.mean(runs, axis=0)
    print(f"{name}: {seconds:.3f} s, quantisation error {error:.0f}, topographic error {torn:.1%}")
    return means


def maps() -> Iterator[bool]:
    ours, peer = measure_map("batch SOM", batch_map), measure_map("MiniSom", minisom)
    yield verdict(f"{peer[0] / ours[0]:.1f} times faster than MiniSom (6)", peer[0] >= 6 * ours[0])
    yield verdict("neither error is worse", bool((ours[1:] <= peer[1:]).all()))
    ratio = peer[0] / measure_map("online SOM", online_map)[0]
    yield verdict(f"online, {ratio:.1f} times faster than MiniSom (1.5)", ratio >= 1.5)


def measure_gas(solver: str, search: bool = False) -> np.ndarray:
    gases = [KernelNeuralGas(solver=solver, safeguards=search, random_state=seed) for seed in SEEDS]
    runs = [(best_time(lambda g=gas: g.fit(X), 1), gas.quantisation_error(X)) for gas in gases]
    seconds, error = means = np.mean(runs, axis=0)
    print(f"KernelNeuralGas, {solver}, {search=}: {seconds:.2f} s, quantisation error {error:.4f}")
    return means


def gases() -> Iterator[bool]:
    time, error = measure_gas("batch") / measure_gas("sgd")
    yield verdict(f"{1 / time:.1f} times faster than online (4)", time <= 1 / 4)
    yield verdict(f"{error:.3f} times its error (at most 1.02)", error <= 1.02)
    measure_gas("batch", search=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(0 if all([*maps(), *gases()]) else 1)
