"""What the data-space classifiers add: a learned metric, and full-batch training."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._types import Array, Matrix, Vector
from kvq_ref._validation import check_choice, check_count, check_positive
from kvq_ref.kernels import Kernel
from kvq_ref.models._base import parameters
from kvq_ref.models._data_space import DataSpaceModel
from kvq_ref.spaces import AdaptiveSpace, DataSpace
from kvq_ref.spaces._adaptive import check_learnable, mapped, unit_trace
from kvq_ref.spaces._lbfgs import minimise


@parameters
class MetricLearningModel(DataSpaceModel):
    """A data-space model whose metric may learn with it."""

    metric: str | None = None
    rank: int | None = None
    learn_bandwidth: bool = False
    metric_rate: float = 0.5
    solver: str = "sgd"

    @property
    def omega_(self) -> Matrix:
        r""":math:`\Omega`, rank × features, for a model with a learned `metric`."""
        if getattr(self, "_omega", None) is None:
            raise AttributeError('This needs a fit with metric="relevance" or "matrix".')
        return np.diag(self._omega) if self._omega.ndim == 1 else self._omega

    @property
    def relevance_matrix_(self) -> Matrix:
        r""":math:`\Lambda = \Omega^T\Omega`, whose trace is 1."""
        return self.omega_.T @ self.omega_

    @property
    def relevances_(self) -> Vector:
        r"""The diagonal of :math:`\Lambda`: how much each feature counts. They sum to 1."""
        return (self.omega_**2).sum(axis=0)

    def project(self, X: ArrayLike, dimensions: int = 2) -> Matrix:
        r"""Map points or prototypes onto the leading directions of :math:`\Lambda`, for plotting.

        With as many `dimensions` as :math:`\Omega` has rows, Euclidean distances in the picture
        are exactly the learned :math:`\|\Omega(v - w)\|`.
        """
        points = self._read(X)
        if self._omega is None:
            raise ValueError('project needs a learned metric: fit with metric="matrix".')
        _, lengths, directions = np.linalg.svd(self.omega_, full_matrices=False)
        if check_count("dimensions", dimensions) > len(lengths):
            raise ValueError(f"dimensions must be at most {len(lengths)}, the metric's rank.")
        return points @ (directions[:dimensions].T * lengths[:dimensions])

    def _trains_online(self) -> bool:
        return self.solver != "lbfgs"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("metric", self.metric, (None, "relevance", "matrix"))
        check_choice("solver", self.solver, ("sgd", "lbfgs"))
        check_choice("learn_bandwidth", self.learn_bandwidth, (False, True))
        check_positive("metric_rate", self.metric_rate)
        if self.rank is not None and self.metric != "matrix":
            raise ValueError('rank limits a learned matrix: set metric="matrix", or leave it out.')

    def _prepare_space(self, X: Matrix, targets: Any) -> None:
        self._omega: Any = None if self.metric is None else unit_trace(self._first_omega(X))
        if isinstance(self.kernel, Kernel):  # before Ω is applied, so that an error names the cause
            check_learnable(self.kernel, self._omega is not None, self.learn_bandwidth)
        super()._prepare_space(X, targets)

    def _first_omega(self, X: Matrix) -> Array:
        """Return the identity or, for a limited rank, the leading principal directions."""
        features = X.shape[1]
        if self.rank is None:
            return np.ones(features) if self.metric == "relevance" else np.eye(features)
        if check_count("rank", self.rank) > features:
            raise ValueError(f"rank must be at most the number of features, n_features={features}.")
        centred = X - X.mean(axis=0)
        return np.linalg.eigh(centred.T @ centred).eigenvectors.T[::-1][: self.rank]

    def _space(self, X: Matrix) -> DataSpace:
        if self._omega is None and not self.learn_bandwidth and self._trains_online():
            return super()._space(X)
        self._widen(X)
        # Ω and log s have no unit, so their rates must not carry the unit of the prototypes' ε.
        # Ω starts at I / √features, which lengthens its gradient by √features: we undo that.
        relative = self.metric_rate / self._rate_unit()
        return AdaptiveSpace(
            X,
            self.prototypes_,
            self.kernel_,
            omega=self._omega,
            metric_rate=relative / np.sqrt(X.shape[1]),
            bandwidth_rate=relative * self.learn_bandwidth,
        )

    def _train(self, X: Matrix, targets: Any, epochs: int) -> None:
        if self._trains_online():
            return super()._train(X, targets, epochs)
        space: Any = self._space(X)
        rule = self._rule(targets)
        return minimise(
            space,
            lambda distances: rule(distances, slice(None), 0),
            epochs,
            lambda cost: self._after_epoch(space, cost),
        )

    def _keep(self, space: DataSpace) -> None:
        super()._keep(space)
        if isinstance(space, AdaptiveSpace):
            self._omega = space.omega

    def _mapped(self, X: Matrix) -> Matrix:
        return mapped(X, self._omega)
