"""The oracle's verdict on MiniSom's update: on its own cases, and on recorded runs."""

import warnings
from importlib.metadata import version

import numpy as np
from minisom import MiniSom
from scipy.spatial.distance import cdist

from kvq_ref import kernels
from kvq_ref.conformance import Conventions, Report, check, replay

Array = np.ndarray

KOHONEN = Conventions(rate_scale=0.5, squared_lattice=True, winner="kohonen")


def som_step(
    kernel: kernels.Kernel, W: Array, lattice_distances: Array, v: Array, rate: float, reach: float
) -> Array:
    with warnings.catch_warnings(action="ignore"):  # it warns of a reach beyond the map
        som = MiniSom(len(W), 1, len(v), sigma=reach, learning_rate=rate)
    som.get_weights()[:, 0] = W
    winner = som.winner(v)
    # MiniSom knows only its own grids. An update needs just the distances from the winner, so
    # the units are put on a line at those distances.
    som._xx[0] = lattice_distances[winner[0]]
    som.update(v, winner, t=0, max_iteration=1)  # at t = 0, nothing has decayed
    return som.get_weights()[:, 0]


def recorded_run(topology: str) -> Report:
    """Replay 200 updates of a 3 × 4 map, through MiniSom's public methods alone."""
    X = np.random.default_rng(0).normal(size=(200, 3))
    som = MiniSom(3, 4, 3, sigma=1.0, learning_rate=0.3, topology=topology, random_seed=0)
    states = [som.get_weights().reshape(12, 3).copy()]
    for v in X:
        som.update(v, som.winner(v), t=0, max_iteration=1)
        states.append(som.get_weights().reshape(12, 3).copy())
    positions = np.reshape(som.get_euclidean_coordinates(), (2, 12)).T
    return replay(
        "som_step",
        states,
        [{"v": v} for v in X],
        kernel=kernels.Linear(),
        lattice_distances=cdist(positions, positions),
        rate=0.3,
        reach=1.0,
        conventions=KOHONEN,
    )


if __name__ == "__main__":
    print(f"=== MiniSom {version('minisom')}")
    for conventions in Conventions(), KOHONEN:
        print(check(som_step=som_step, kernels=[kernels.Linear], conventions=conventions), "\n")
    for topology in "rectangular", "hexagonal":
        print(f"=== A run on a {topology} map\n{recorded_run(topology)}")
