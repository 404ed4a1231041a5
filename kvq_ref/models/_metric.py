"""What the data-space classifiers add: a metric that learns, and L-BFGS."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._prototypes import Vectors, prototypes_of
from kvq_ref._util.types import Array, Matrix, Vector
from kvq_ref._util.validation import check_count, check_rows, read_input
from kvq_ref.models._data_space import DataSpaceModel
from kvq_ref.models._fitting.parameters import count, one_of, parameters, positive
from kvq_ref.models._fitting.values import Schedule, Start
from kvq_ref.spaces import AdaptiveSpace, DataSpace, check_learnable, with_trace_1


@parameters
class MetricModel(DataSpaceModel):
    """A data-space model whose metric may learn with it.

    Parameters
    ----------
    metric : {None, "relevance", "matrix"}
        Also learn a weight for each feature, or a linear map Ω.
    rank : int, optional
        The number of rows of Ω; by default as many as there are features.
    learn_bandwidth : bool
        Also learn the kernel's bandwidth, which `kernel_` then holds.
    metric_rate : float
        How fast these learn online, as a multiple of `learning_rate`.
    solver : {"sgd", "lbfgs"}
        Online steps, or full-batch L-BFGS. That takes `epochs` as its limit of iterations, and
        has no use for the rates.
    """

    metric: str | None = one_of(None, "relevance", "matrix")
    rank: int | None = count(None)
    learn_bandwidth: bool = one_of(False, True)
    metric_rate: float = positive(0.5)
    solver: str = one_of("sgd", "lbfgs")

    @property
    def omega_(self) -> Matrix:
        r""":math:`\Omega`, rank × features, for a model with a learned `metric`."""
        omega = getattr(prototypes_of(self), "omega", None)
        if omega is None:
            raise AttributeError('This needs a fit with metric="relevance" or "matrix".')
        return np.diag(omega) if omega.ndim == 1 else omega

    @omega_.setter
    def omega_(self, value: ArrayLike) -> None:
        omega = check_rows("omega_", value, self.n_features_in_).copy()
        if self.metric == "relevance" and np.array_equal(omega, np.diag(omega.diagonal())):
            omega = omega.diagonal()
        self._prototypes: Vectors = replace(self._prototypes, omega=omega)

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
        points = read_input(self, X)
        if not hasattr(self, "omega_"):
            raise ValueError('project needs a learned metric: fit with metric="matrix".')
        _, lengths, directions = np.linalg.svd(self.omega_, full_matrices=False)
        if check_count("dimensions", dimensions) > len(lengths):
            raise ValueError(f"dimensions must be at most {len(lengths)}, the metric's rank.")
        return points @ (directions[:dimensions].T * lengths[:dimensions])

    def _first_omega(self, X: Matrix) -> Array | None:
        """Return the identity or, for a limited rank, the leading principal directions."""
        features = X.shape[1]
        if self.rank is not None and self.metric != "matrix":
            raise ValueError('rank limits a learned matrix: set metric="matrix", or leave it out.')
        check_learnable(self.kernel, self.metric is not None, self.learn_bandwidth)
        if self.metric is None:
            return None
        if self.rank is None:
            return with_trace_1(
                np.ones(features) if self.metric == "relevance" else np.eye(features)
            )
        if self.rank > features:
            raise ValueError(f"rank must be at most the number of features, n_features={features}.")
        centred = X - X.mean(axis=0)
        return with_trace_1(np.linalg.eigh(centred.T @ centred).eigenvectors.T[::-1][: self.rank])

    def _space(self, start: Start, schedule: Schedule) -> DataSpace:
        X, first = start.data.X, start.prototypes
        if first.omega is None and not self.learn_bandwidth and self.solver == "sgd":
            return super()._space(start, schedule)
        # ε includes `full_step`, which grows with the data's scale. Ω and the log of the bandwidth
        # need steps that do not, so their rates are divided by it. Ω starts at I / √features, which
        # makes its gradient √features times longer, so its rate is divided by that too.
        relative = self.metric_rate / schedule.full_step
        return AdaptiveSpace(
            X,
            first.W,
            first.kernel,
            omega=first.omega,
            metric_rate=relative / np.sqrt(X.shape[1]),
            bandwidth_rate=relative * self.learn_bandwidth,
        )
