"""Time the quantisation bound, and set neural gas and k-means beside it.

    python benchmarks/bound.py

Errors are means over five seeds. The exit status is 1 if a target is missed.
"""

import sys
from collections.abc import Iterator
from time import process_time

import numpy as np
from _timing import verdict
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from kvq_ref import NeuralGas, quantisation_bound

SETS = {
    "iris": load_iris().data,
    "wine": scale(load_wine().data),
    "300 digits": load_digits().data[:300],
}
MODELS = {
    "gas": lambda m: NeuralGas(n_prototypes=m),
    "batch gas": lambda m: NeuralGas(n_prototypes=m, solver="batch"),
    "the paper's gas": lambda m: NeuralGas(n_prototypes=m, safeguards=False),
    "k-means": lambda m: KMeans(m, n_init=1),
    "ten starts": lambda m: KMeans(m, n_init=10),
}


def compare(name: str, X: np.ndarray, m: int) -> Iterator[bool]:
    start = process_time()
    bound = quantisation_bound(X @ X.T, m)
    seconds, above = process_time() - start, {}
    for method, make in MODELS.items():
        fits = [make(m).set_params(random_state=seed).fit(X) for seed in range(5)]
        errors = [-fit.score(X) / (len(X) if isinstance(fit, KMeans) else 1) for fit in fits]
        above[method] = np.mean(errors) / bound - 1
    print(
        f"{name}, {m} prototypes, bound {bound:.5g}:", *(f"{k} +{v:.1%}," for k, v in above.items())
    )
    limit = 5 if len(X) <= 150 else 30
    yield verdict(f"the bound took {seconds:.1f} s (at most {limit})", seconds <= limit)
    yield verdict("the gas is no worse than k-means", above["gas"] <= above["k-means"] + 1e-9)


if __name__ == "__main__":
    with threadpool_limits(1):
        met = [each for name, X in SETS.items() for m in (3, 10) for each in compare(name, X, m)]
    sys.exit(0 if all(met) else 1)
