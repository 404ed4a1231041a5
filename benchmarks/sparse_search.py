"""Time the search for the best k points against a mixed-integer solver, and at a larger size.

    python benchmarks/sparse_search.py [--cap SECONDS]

It needs the `bench` extra, for SCIP. All runs use one thread, and a Gaussian Gram matrix of seeded
random points with a random convex prototype. The exit status is 1 if a target is missed.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from math import comb

import cvxpy as cp
import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from kvq_ref import sparse

LEAST_RATIO = 100
MOST_SECONDS = 10


def make_problem(n: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    points = rng.normal(size=(n, 10))
    distances = cdist(points, points, "sqeuclidean")
    return np.exp(-distances / np.median(distances)), rng.dirichlet(np.ones(n))


def time_search(
    search: Callable, n: int, k: int, repeats: int
) -> tuple[float, sparse.Approximation]:
    """Return the median time of a whole call, with its input checks, and the result."""
    gram, gamma = make_problem(n)
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = search(gram, gamma, k)
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def time_scip(n: int, k: int, largest_weight: float, cap: float) -> tuple[float, float, bool]:
    """Return SCIP's time, the least error that it found, and whether it proved that optimal."""
    gram, gamma = make_problem(n)
    alpha, used = cp.Variable(n), cp.Variable(n, boolean=True)
    error = cp.sum_squares(np.linalg.cholesky(gram).T @ (alpha - gamma))
    limits = [cp.abs(alpha) <= largest_weight * used, cp.sum(used) <= k]
    problem = cp.Problem(cp.Minimize(error), limits)
    start = time.perf_counter()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Solution may be inaccurate")
        try:
            problem.solve(solver=cp.SCIP, scip_params={"limits/time": cap})
        except cp.SolverError:
            if time.perf_counter() - start < cap:
                raise
            return cap, np.inf, False  # The time ran out before it had any solution.
    seconds = time.perf_counter() - start
    found = sparse.approximation_error(gram, gamma, alpha.value)
    return seconds, found, problem.status == cp.OPTIMAL


def race(n: int, k: int, cap: float) -> float:
    """Print both times and errors, and return how many times faster the search was."""
    seconds, best = time_search(sparse.best_subset, n, k, repeats=9)
    # The program needs a bound on the weights. Taking it from the answer favours SCIP.
    scip_seconds, found, proved = time_scip(n, k, 2 * np.abs(best.coef).max(), cap)
    ratio = scip_seconds / seconds
    print(f"n = {n}, k = {k}")
    print(f"  best_subset {seconds:9.4f} s  error {best.error:.6f}")
    print(f"  SCIP        {scip_seconds:9.4f} s  error {found:.6f}", "" if proved else " (stopped)")
    print(f"  ratio       {'' if proved else 'at least '}{ratio:,.0f}")
    if found < best.error * (1 - 1e-3):  # SCIP's tolerances allow it tiny further weights.
        sys.exit("SCIP found a smaller error, so best_subset is wrong.")
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cap", type=float, default=30.0, help="SCIP's time limit in seconds")
    cap = parser.parse_args().cap
    if cp.SCIP not in cp.installed_solvers():
        parser.error("SCIP is missing. Install the bench extra: pip install '.[bench]'")
    race(15, 3, cap)  # Small enough for SCIP to finish, to show that both solve the same problem.
    ratio = race(80, 3, cap)
    print(f"n = 213, k = 4: {comb(213, 4):,} supports")
    times = {}
    for search in (sparse.best_subset, sparse.exact_hull):
        times[search], result = time_search(search, 213, 4, repeats=1)
        print(f"  {search.__name__:11} {times[search]:9.4f} s  error {result.error:.6f}")
    met = ratio >= LEAST_RATIO and times[sparse.best_subset] <= MOST_SECONDS
    targets = f"a ratio of {LEAST_RATIO} at n = 80, and {MOST_SECONDS} s at n = 213"
    print(f"Targets ({targets}): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
