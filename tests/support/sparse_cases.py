"""Random problems with an explicit feature map, so that every answer can be checked without K."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pytest


@dataclass
class Case:
    points: np.ndarray
    gamma: np.ndarray

    @property
    def gram(self):
        return self.points @ self.points.T

    @property
    def slack(self):
        """What rounding may add to an error."""
        return 1e-11 * (np.abs(self.gamma) @ np.linalg.norm(self.points, axis=1)) ** 2

    @property
    def hull_slack(self):
        return self.slack + 1e-11 * (self.points**2).sum(axis=1).min()

    def error(self, coef):
        return np.sum(((coef - self.gamma) @ self.points) ** 2)

    def brute_force(self, k, *, hull):
        """Return the least error of any k points, by least squares on the vectors themselves."""
        prototype, errors = self.gamma @ self.points, []
        for size in range(1, k + 1):
            for support in combinations(self.points, size):
                atoms = np.array(support)
                origin = atoms[0] if hull else 0.0
                basis = atoms[1:] - origin if hull else atoms
                weights = np.linalg.lstsq(basis.T, prototype - origin, rcond=1e-12)[0]
                if not hull or (np.all(weights >= 0) and weights.sum() <= 1):
                    errors.append(np.sum((origin + weights @ basis - prototype) ** 2))
        return min(errors)


def draw_case(seed, *, most_points=8, convex=None):
    """Mix the awkward but ordinary: low rank, duplicates, a zero row, ties, unequal lengths."""
    rng = np.random.default_rng(seed)
    n, features = rng.integers(1, most_points + 1), rng.integers(1, most_points + 2)
    points = rng.normal(size=(n, features))
    if rng.random() < 0.25:
        points = points.round()
    if rng.random() < 0.25:
        points = points[rng.integers(n, size=n)]
    if rng.random() < 0.25:
        points[rng.integers(n)] = 0.0
    if rng.random() < 0.25:
        points *= 10.0 ** rng.uniform(-3, 3, size=(n, 1))
    if convex or rng.random() < 0.3:
        return Case(points, rng.dirichlet(np.ones(n)))
    gamma = rng.normal(size=n)
    return Case(points, gamma.round() if rng.random() < 0.3 else gamma)


@pytest.fixture(scope="session")
def awkward():
    return draw_case


@pytest.fixture(scope="session")
def generic():
    """Cases without ties, whose optimum is unique."""

    def draw(seed, n=12, features=15):
        rng = np.random.default_rng(seed)
        gamma = rng.normal(size=n) / 3
        return Case(rng.normal(size=(n, features)), gamma + (1 - gamma.sum()) / n)

    return draw


@pytest.fixture(scope="session")
def make_case():
    return Case
