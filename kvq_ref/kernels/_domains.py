"""Where a kernel is defined, and how prototypes are kept there.

Gradients blow up at a domain's edge. So training uses ``domain._around(X)``, whose edge lies
halfway between the data and the true one, and projects prototypes back onto that.
"""

from dataclasses import dataclass

import numpy as np

from kvq_ref._types import Mask, Matrix


@dataclass(frozen=True)
class Everywhere:
    """The domain of all real vectors."""

    def __str__(self) -> str:
        return "all real vectors"

    def contains(self, X: Matrix) -> Mask:
        """Say which rows lie in the domain."""
        return np.ones(len(X), dtype=bool)

    def _cure(self) -> str:
        return ""

    def _around(self, X: Matrix) -> "Everywhere":
        return self

    def _project(self, W: Matrix) -> Matrix:
        return W

    def _pull_back(self, W: Matrix, gradient: Matrix) -> Matrix:
        """Turn a gradient at ``_project(W)`` into the gradient at `W`."""
        return gradient


@dataclass(frozen=True)
class Ball:
    """The domain of vectors shorter than `radius`."""

    radius: float

    def __str__(self) -> str:
        return f"the open ball of vectors with a norm below {self.radius:g}"

    def contains(self, X: Matrix) -> Mask:
        """Say which rows lie in the domain."""
        return np.linalg.norm(X, axis=1) < self.radius

    def _cure(self) -> str:
        return "Scale the data down, for example by dividing it by twice its largest norm."

    def _around(self, X: Matrix) -> "Ball":
        return Ball((self.radius + np.linalg.norm(X, axis=1).max()) / 2)

    def _project(self, W: Matrix) -> Matrix:
        return W * (self.radius / np.linalg.norm(W, axis=1, keepdims=True).clip(min=self.radius))

    def _pull_back(self, W: Matrix, gradient: Matrix) -> Matrix:
        norm = np.linalg.norm(W, axis=1, keepdims=True).clip(min=self.radius)
        normal = (norm > self.radius) * W / norm
        return self.radius / norm * (gradient - np.vecdot(gradient, normal)[:, None] * normal)


@dataclass(frozen=True)
class Positive:
    """The domain of vectors whose entries all exceed `floor`."""

    floor: float = 0.0

    def __str__(self) -> str:
        return f"vectors whose entries are all positive (above {self.floor:g})"

    def contains(self, X: Matrix) -> Mask:
        """Say which rows lie in the domain."""
        return self.floor < X.min(axis=1)

    def _cure(self) -> str:
        return "Add a small pseudo-count to histograms, and do not centre or standardise them."

    def _around(self, X: Matrix) -> "Positive":
        return Positive((self.floor + X.min()) / 2)

    def _project(self, W: Matrix) -> Matrix:
        return W.clip(min=self.floor)

    def _pull_back(self, W: Matrix, gradient: Matrix) -> Matrix:
        return gradient * (self.floor <= W)


Domain = Everywhere | Ball | Positive
