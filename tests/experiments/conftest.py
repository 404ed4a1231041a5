import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kvq_ref.data import Dataset


@pytest.fixture(scope="session")
def blobs():
    """Return a maker of overlapping classes. The city-block distance makes them indefinite."""

    def make(sizes=(10, 10, 10), kind="similarities", seed=0, **options):
        labels = np.repeat(np.arange(len(sizes)), sizes)
        points = np.random.RandomState(seed).normal(size=(len(labels), 6)) + 2 * np.eye(6)[labels]
        distances = cdist(points, points, "cityblock").round(3)
        matrices = {
            "similarities": 400 - distances**2,
            "distances": distances,
            "squared-distances": distances**2,
            "vectors": points,
        }
        return Dataset("blobs", matrices[kind], options.pop("labels", labels), kind, **options)

    return make


@pytest.fixture(scope="session")
def timeless():
    """Return a function that drops the one figure that may differ between two runs."""

    def drop(value):
        if isinstance(value, dict):
            return {name: drop(each) for name, each in value.items() if name != "seconds"}
        return [drop(each) for each in value] if isinstance(value, list) else value

    return drop
