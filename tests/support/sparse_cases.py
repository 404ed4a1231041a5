"""Problems with an explicit feature map, so that every answer can be checked without K."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from hypothesis import strategies as st

from kvq_ref.conformance import strategies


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


@st.composite
def awkward(draw, most_points=8, convex=None):
    """Mix the awkward but ordinary: low rank, duplicates, a zero row, ties, unequal lengths."""
    points = draw(strategies.points(n=(1, most_points), features=(1, min(most_points + 1, 12))))
    n = len(points)

    def one_each(values):
        return np.array(draw(st.lists(values, min_size=n, max_size=n)))

    if draw(st.booleans()):
        points = points[one_each(st.integers(0, n - 1))]
    if draw(st.booleans()):
        points[draw(st.integers(0, n - 1))] = 0.0
    if draw(st.booleans()):
        points *= 10.0 ** one_each(st.integers(-3, 3))[:, None]
    if convex or draw(st.booleans()):
        return Case(points, draw(strategies.coefficients(n, m=1, convex=convex or False))[0])
    return Case(points, one_each(st.integers(-8, 8)) / draw(st.sampled_from([1, 7])))


@st.composite
def tie_free(draw, n=12, features=15):
    """Add drawn arrays to a `generic` case, which breaks their ties. So the optimum is unique."""
    base, points = generic(0, n, features), draw(strategies.points(n=n, features=4))
    base.points[:, :4] += 2 * points / (np.abs(points).max() or 1)
    return Case(base.points, (base.gamma + draw(strategies.coefficients(n, m=1))[0]) / 2)


def generic(seed, n=12, features=15):
    """Return a fixed case without ties."""
    rng = np.random.default_rng(seed)
    gamma = rng.normal(size=n) / 3
    return Case(rng.normal(size=(n, features)), gamma + (1 - gamma.sum()) / n)
