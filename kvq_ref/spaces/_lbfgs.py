"""Full-batch training in the data space: SciPy's L-BFGS on the mean cost of a rule."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from kvq_ref._util.arrays import Matrix, Vector
from kvq_ref.kernels.scales import spread, squared_euclidean
from kvq_ref.rules import Response
from kvq_ref.spaces._data import AdaptiveSpace, with_trace_1


class Objective:
    """The mean cost as a function of one vector: W over a typical length, then Ω, then log s.

    W is projected into the kernel's domain and Ω scaled to a trace of 1 inside the function, so
    that the optimiser needs no constraints.
    """

    def __init__(
        self,
        space: AdaptiveSpace,
        rule: Callable[[Matrix], Response],
        weights: Vector | None = None,
    ) -> None:
        self.space, self.rule = space, rule
        self.weights = np.ones(len(space)) if weights is None else weights
        self.length = np.sqrt(spread(space.X, squared_euclidean))
        self.bandwidth = space.kernel.bandwidth if space.bandwidth_rate else None
        omega = np.empty(0) if space.omega is None else space.omega
        self.shapes = space.prototypes.shape, omega.shape
        self.start = np.concatenate([space.prototypes.ravel() / self.length, omega.ravel(), [0.0]])

    def load(self, x: Vector) -> tuple[Matrix, Matrix]:
        """Put the space into state `x`. Return W and Ω as they were before their constraints."""
        space = self.space
        W, omega = np.split(x[:-1], [space.prototypes.size])
        W, omega = W.reshape(self.shapes[0]) * self.length, omega.reshape(self.shapes[1])
        space.prototypes = space._kept_inside(W)
        if space.omega is not None:
            space.omega = with_trace_1(omega, space.units)
        if self.bandwidth is not None:
            space.kernel.bandwidth = float(self.bandwidth * np.exp(x[-1].clip(-100, 100)))
        return W, omega

    def __call__(self, x: Vector) -> tuple[float, Vector]:
        space = self.space
        W, omega = self.load(x)
        costs, g = self.rule(space.all_distances())
        g = g * self.weights[:, None]
        in_w, in_omega, in_log_s = np.empty_like(W), np.zeros_like(omega), 0.0
        for j, w in enumerate(space.prototypes):
            (rows,) = g[:, j].nonzero()
            V = space.X[rows]
            each_w, d_omega, d_log_s = space._gradients(V, np.broadcast_to(w, V.shape), g[rows, j])
            in_w[j], in_omega, in_log_s = each_w.sum(axis=0), in_omega + d_omega, in_log_s + d_log_s
        in_w = (space._region.pull_back(W, in_w) if space.safeguards else in_w) * self.length
        if space.omega is not None:  # the cost ignores the length of Ω
            radial = np.vdot(in_omega, space.omega) * space.omega * space.units**2
            in_omega = (in_omega - radial) / np.linalg.norm(omega * space.units)
        gradient = np.concatenate([in_w.ravel(), in_omega.ravel(), [in_log_s]])
        return float(np.average(costs, weights=self.weights)), gradient / self.weights.sum()


def minimise(
    space: AdaptiveSpace,
    rule: Callable[[Matrix], Response],
    iterations: int,
    after_iteration: Callable[[float], None],
    weights: Vector | None = None,
    unit: float = 1.0,
) -> None:
    """Move the space downhill, for at most `iterations`. `rule` takes a row for each point.

    SciPy's tolerances suit costs near 1, so it gets them in multiples of `unit`.
    """
    objective = Objective(space, lambda d: Response(*(part / unit for part in rule(d))), weights)

    def report(intermediate_result: OptimizeResult) -> None:
        objective.load(intermediate_result.x)
        after_iteration(intermediate_result.fun * unit)

    with np.errstate(all="ignore"):  # the line search backs off from an overflow
        options = {"maxiter": iterations}
        result = minimize(
            objective,
            objective.start,
            jac=True,
            method="L-BFGS-B",
            callback=report,
            options=options,
        )
    if result.nit == 0:
        report(result)
    objective.load(result.x)
