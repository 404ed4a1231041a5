"""The oracle's verdict on MiniSom's update, through its public methods alone."""

import warnings
from importlib.metadata import version

import numpy as np
from minisom import MiniSom
from scipy.spatial.distance import cdist

from kvq_ref import kernels
from kvq_ref.conformance import Conventions, Report, check

Array = np.ndarray

ROWS, COLUMNS = 3, 4


def judge(topology: str, conventions: Conventions, cases: int | None = None) -> Report:
    """MiniSom builds its own grid, so every case is given the distances on that grid."""

    def new_map(features: int, **settings: float) -> MiniSom:
        with warnings.catch_warnings(action="ignore"):  # it warns of a reach beyond the map
            return MiniSom(ROWS, COLUMNS, features, topology=topology, **settings)

    def som_step(
        kernel: kernels.Kernel, W: Array, lattice: Array, v: Array, rate: float, reach: float
    ) -> Array:
        som = new_map(len(v), sigma=reach, learning_rate=rate)
        som.get_weights()[:] = W.reshape(ROWS, COLUMNS, -1)
        som.update(v, som.winner(v), t=0, max_iteration=1)  # at t = 0, nothing has decayed
        return som.get_weights().reshape(W.shape)

    positions = np.reshape(new_map(1).get_euclidean_coordinates(), (2, -1)).T
    return check(
        som_step=som_step,
        fixed={"lattice_distances": cdist(positions, positions)},
        kernels=[kernels.Linear],
        conventions=conventions,
        cases=cases,
    )


if __name__ == "__main__":
    print(f"=== MiniSom {version('minisom')}\n{judge('rectangular', Conventions())}")
    for topology in "rectangular", "hexagonal":
        print(f"\n=== As Kohonen's map, {topology}\n{judge(topology, Conventions.kohonen())}")
