"""Time the cached step of kernel RSLVQ against the literal one and a batch, and measure memory.

    python benchmarks/feature_space.py

One thread; a Gaussian Gram matrix of ten seeded blobs, with a prototype for each. The exit status
is 1 if a target is missed.
"""

import sys
import tracemalloc
from functools import partial

import numpy as np
from _timing import best_time, verdict
from sklearn.datasets import load_digits, make_blobs
from sklearn.model_selection import StratifiedShuffleSplit
from threadpoolctl import threadpool_limits

from kvq_ref import KernelRSLVQ, kernels, rules
from kvq_ref.spaces import FeatureSpace
from kvq_ref.training import train

CLASSES, RATE, BANDWIDTH = 10, 0.005, 0.5


class LiteralSpace(FeatureSpace):
    """The same step, with the O(n²) distance formula evaluated afresh for each point."""

    def distances(self, point: int) -> np.ndarray:
        K, gamma = self.gram, self.coef
        return K[point, point] - 2 * gamma @ K[point] + np.vecdot(gamma @ K, gamma)

    def move(self, point: int, gradient: np.ndarray, rate: float) -> None:
        self.coef *= 1 - 2 * rate * gradient[:, None]
        self.coef[:, point] += 2 * rate * gradient


def blobs(n: int) -> tuple[np.ndarray, np.ndarray]:
    return make_blobs(n, n_features=10, centers=CLASSES, cluster_std=4, random_state=0)


def time_step(kind: type[FeatureSpace], n: int, repeats: int) -> tuple[float, np.ndarray]:
    """Return the time of a step, with the epoch's refresh shared out, and an epoch's result."""
    X, y = blobs(n)
    own = y[:, None] == np.arange(CLASSES)
    space = kind(kernels.Gaussian(15.0)(X), own.T / own.sum(axis=0)[:, None])

    def epoch() -> None:
        train(space, lambda d, i, _: rules.rslvq(d, own[i], BANDWIDTH), [RATE], random_state=0)

    first, coef = best_time(epoch, 1), space.coef.copy()
    return (best_time(epoch, repeats) if repeats else first) / n, coef


def peak_grams(n: int, precomputed: bool) -> float:
    """Return the peak memory of `fit` in Gram matrices, the caller's own included."""
    X, y = blobs(n)
    kernel = kernels.Gaussian(15.0)
    tracemalloc.start()
    model = KernelRSLVQ(kernel="precomputed" if precomputed else kernel, epochs=1, random_state=0)
    model.fit(kernel(X) if precomputed else X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / (8 * n * n)


def batches(n: int) -> list[bool]:
    """Set a whole fit with batches of 16 beside the online one, on digits that neither has seen."""
    X, y = load_digits(return_X_y=True)
    gram = kernels.Gaussian().for_data(X)(X)
    times, errors = np.zeros(2), np.zeros(2)
    for old, new in StratifiedShuffleSplit(5, train_size=n, test_size=700, random_state=0).split(
        X, y
    ):
        for column, size in enumerate([1, 16]):
            model = KernelRSLVQ(kernel="precomputed", batch_size=size, random_state=0)
            times[column] += best_time(partial(model.fit, gram[np.ix_(old, old)], y[old]), 2) / 5
            errors[column] += 100 * (1 - model.score(gram[np.ix_(new, old)], y[new])) / 5
    print(f"n = {n}: online {times[0]:.2f} s and {errors[0]:.2f}%, batches {errors[1]:.2f}% wrong")
    return [
        verdict(
            f"batches are {times[0] / times[1]:.1f} times faster (8)", times[0] >= 8 * times[1]
        ),
        verdict("and err at most half a point more", errors[1] <= errors[0] + 0.5),
    ]


def main() -> int:
    small, _ = time_step(FeatureSpace, 200, repeats=9)
    large, coef = time_step(FeatureSpace, 2000, repeats=5)
    literal, literal_coef = time_step(LiteralSpace, 2000, repeats=0)
    np.testing.assert_allclose(coef, literal_coef, atol=1e-10)
    print(f"a step: {small * 1e6:.0f} µs at n = 200, {large * 1e6:.0f} µs at n = 2,000")
    print(f"a literal step: {literal * 1e6:.0f} µs at n = 2,000")
    peak = max(peak_grams(2000, precomputed) for precomputed in (False, True))
    results = [
        verdict(f"{literal / large:.0f} times faster than literal (20)", literal >= 20 * large),
        verdict(f"{large / small:.1f} times the time at 10 n (at most 12)", large <= 12 * small),
        verdict(f"peak memory of {peak:.2f} Gram matrices (under 3)", peak < 3),
        *batches(150),
        *batches(300),
        *batches(1000),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
