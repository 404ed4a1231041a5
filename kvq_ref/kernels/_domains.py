"""Where a kernel is defined, and how prototypes are kept there.

Gradients blow up at a domain's edge. So training uses ``domain.around(X)``, whose edge lies
halfway between the data and the true one, and projects prototypes back onto that.
"""

from dataclasses import dataclass

import numpy as np

from kvq_ref._util.arrays import Mask, Matrix


@dataclass(frozen=True)
class Everywhere:
    """The domain of all real vectors."""

    cure = ""

    def contains(self, X: Matrix) -> Mask:
        """Say which rows lie in the domain."""
        return np.ones(len(X), dtype=bool)

    def around(self, X: Matrix) -> "Everywhere":
        """Return the part of the domain in which prototypes of this data are kept."""
        return self

    def project(self, W: Matrix) -> Matrix:
        """Return the nearest points within the domain."""
        return W

    def pull_back(self, W: Matrix, gradient: Matrix) -> Matrix:
        """Turn a gradient at ``project(W)`` into the gradient at `W`."""
        return gradient


@dataclass(frozen=True)
class Ball:
    """The domain of vectors shorter than `radius`."""

    radius: float

    cure = "Scale the data down, for example by dividing it by twice its largest norm."

    def __str__(self) -> str:
        return f"the open ball of vectors with a norm below {self.radius:g}"

    def contains(self, X: Matrix) -> Mask:
        """Say which rows lie in the domain."""
        return np.linalg.norm(X, axis=1) < self.radius

    def around(self, X: Matrix) -> "Ball":
        return Ball((self.radius + np.linalg.norm(X, axis=1).max()) / 2)

    def project(self, W: Matrix) -> Matrix:
        return W * (self.radius / np.linalg.norm(W, axis=1, keepdims=True).clip(min=self.radius))

    def pull_back(self, W: Matrix, gradient: Matrix) -> Matrix:
        norm = np.linalg.norm(W, axis=1, keepdims=True).clip(min=self.radius)
        normal = (norm > self.radius) * W / norm
        return self.radius / norm * (gradient - np.vecdot(gradient, normal)[:, None] * normal)


@dataclass(frozen=True)
class Positive:
    """The domain of vectors whose entries all exceed `floor`."""

    floor: float = 0.0

    cure = "Add a small pseudo-count to histograms, and do not centre or standardise them."

    def __str__(self) -> str:
        return f"vectors whose entries are all positive (above {self.floor:g})"

    def contains(self, X: Matrix) -> Mask:
        """Say which rows lie in the domain."""
        return self.floor < X.min(axis=1)

    def around(self, X: Matrix) -> "Positive":
        return Positive((self.floor + X.min()) / 2)

    def project(self, W: Matrix) -> Matrix:
        return W.clip(min=self.floor)

    def pull_back(self, W: Matrix, gradient: Matrix) -> Matrix:
        return gradient * (self.floor <= W)


Domain = Everywhere | Ball | Positive
