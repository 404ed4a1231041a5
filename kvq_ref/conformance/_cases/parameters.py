"""A rule's parameters, and rates at which a step is long enough to be judged."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial.distance import cdist

from kvq_ref._util.arrays import Matrix
from kvq_ref.conformance._cases.scales import round_number
from kvq_ref.conformance._draws import SMALL, Draw
from kvq_ref.conformance._judges.conventions import FORMS
from kvq_ref.conformance._judges.metrics import is_own
from kvq_ref.conformance._judges.shaking import in_float64
from kvq_ref.conformance._judges.verdict import Arguments
from kvq_ref.conformance._trials import Job
from kvq_ref.kernels import Ball, Kernel, Positive, RadialKernel

#: A batch's rate is worked out from so many of its points.
_RATED_POINTS = 30


@np.errstate(all="ignore")
def parameters(draw: Draw, job: Job, arguments: Arguments) -> Arguments:
    """Choose the rates, bandwidth, reach and lattice of a case, in the candidate's conventions."""
    names, limits, conventions = job.names, job.limits, job.conventions
    if not {"rate", "reach", "bandwidth"} & set(names):
        return {}
    view = _View(arguments, names)
    chosen, factors, speed = {}, np.ones_like(view.distances), 1.0
    if "reach" in names:
        chosen = _neighbourhood(draw, job, view.distances.shape[1], arguments)
    elif "bandwidth" in names:
        sigma = job.sigma or _bandwidth(draw, job, view)
        squared = FORMS[conventions.bandwidth_form][1] == 1
        chosen = {"bandwidth": round_number(sigma**2) if squared else sigma}
        factors, speed = factors / sigma**2, sigma**2 if conventions.rate_absorbs_bandwidth else 1
    else:
        factors = view.glvq_factors()
        speed = conventions.steepness / 4 if conventions.transfer == "sigmoid" else 1
    if "rate" not in names or {"rate", *({"metric_rate", "l1"} & set(names))} <= set(job.fixed):
        return chosen

    usual = draw.pick("step_share", limits.step_shares)
    share = (
        usual if "rate" in job.fixed else draw.twist("long step", (usual, 1.0, 1.6, 3.0), odds=1.5)
    )
    rates = view.rates(factors, share, usual)
    rates = {
        name: round_number(rate / speed) / conventions.rate_scale for name, rate in rates.items()
    }
    chosen |= {name: rate for name, rate in rates.items() if name in names}
    if "l1" in names:  # a share of a typical weight
        weight = 1 / np.count_nonzero(arguments["coef"], axis=1).max().clip(min=1)
        rate = (job.fixed.get("rate") or chosen["rate"]) * conventions.rate_scale
        chosen["l1"] = round_number(draw.pick("l1", (0.25, 0.05)) * weight / rate)
    if job.reference and "rate" not in job.fixed:
        chosen["rate"] = _suited_to_reference(job, arguments | chosen | job.fixed, share)
    stoppable = [name for name in ("rate", "metric_rate", "l1") if name in chosen]
    stoppable = [name for name in stoppable if name not in job.fixed]
    stopped = draw.twist("rate of 0", (None, *stoppable), odds=0.3 * len(stoppable))
    return chosen | ({stopped: 0.0} if stopped else {}) | job.fixed


class _View:
    """The distances from some of a case's points to its prototypes, in either space."""

    def __init__(self, arguments: Arguments, names: Iterable[str]) -> None:
        self.arguments, self.kernel = arguments, arguments.get("kernel")
        if self.kernel is None:
            gram, coef = (arguments[name].astype(float) for name in ("gram", "coef"))
            way = coef - (np.arange(len(gram)) == arguments["index"])
            self.distances, self.count = np.vecdot(way @ gram, way)[None], 1
            self.typical_k = float(gram.diagonal().min()) or float(gram.max()) or 1.0
            self.labels = np.array([arguments.get("label")])
            return
        one = "v" in names
        X = arguments["v"][None] if one else arguments["X"]
        self.count, self.omega = len(X), arguments.get("omega")
        most = max(1, min(len(X), _RATED_POINTS, 10**6 // arguments["W"].size))
        some = np.linspace(len(X) - 1, 0, most, dtype=int)[::-1]
        if "prototype_labels" in names:
            self.labels = np.array([arguments["label"]]) if one else arguments["labels"][some]
        self.unmapped = X[some].astype(float), arguments["W"].astype(float)
        self.X, self.W = (x if self.omega is None else x @ self.omega.T for x in self.unmapped)
        # Of a user's kernel, only `value` and `derivative` are trusted.
        self.forms = Kernel if is_own(self.kernel) else type(self.kernel)
        distances = [self.forms.pair_distance(self.kernel, x, self.W) for x in self.X]
        self.distances = np.nan_to_num(distances, posinf=0)
        least_k = np.nan_to_num(abs(self.kernel.value(self.W, self.W)).min())
        self.typical_k = float(max(least_k, 1e-3 * self.distances.max())) or 1.0

    def glvq_factors(self) -> Matrix:
        """Bound the size of GLVQ's factors, which only the possible winners have."""
        d, own = self.distances, self.labels[:, None] == self.arguments["prototype_labels"]
        plus, minus = (np.where(side, d, np.inf).min(axis=1, keepdims=True) for side in (own, ~own))
        may_win = d <= np.where(own, plus, minus) + 0.01 * abs(d) + 1e-3 * self.typical_k
        return may_win * 2 / np.maximum(plus + minus, 1e-6 * self.typical_k)

    def rates(self, factors: Matrix, share: float, of_omega: float) -> dict[str, float]:
        """Return rates at which the strongest pull covers a `share` of the way to the point.

        They are lower where a prototype would come near the edge of the kernel's domain.
        """
        kernel = self.kernel
        if kernel is None:
            return {"rate": share / (2 * factors.max())}
        X, W, factors = self.X, self.W, factors * self.count / len(self.X)
        gradients = (self.forms.pair_gradient(kernel, x, W) for x in X)
        speeds = np.nan_to_num([np.linalg.norm(each, axis=-1) for each in gradients], posinf=0)
        stiffness = speeds / cdist(X, W).clip(min=1e-30)
        if isinstance(kernel, RadialKernel) and self.forms is not Kernel:
            # A far point pulls weakly, whatever the rate.
            stiffness = stiffness.clip(min=2 * kernel.stiffness(X) * (0.2 if len(X) == 1 else 1))
        rate = share / ((factors * stiffness).sum(axis=0).max() or factors.max())
        rate /= 1 if self.omega is None else np.linalg.norm(self.omega.astype(float), 2) ** 2
        room, points = np.inf, np.vstack([X, W])
        if isinstance(kernel.domain, Ball):
            room = kernel.domain.radius - np.linalg.norm(points, axis=1).max()
        elif isinstance(kernel.domain, Positive):
            room = points.min() - kernel.domain.floor
        rate = min(rate, room / 4 / max((factors * speeds).sum(axis=0).max(), 1e-30))
        # ∂d/∂Ω is about ∂d/∂w, taken after the map, times the difference before it.
        in_omega = (factors * speeds * cdist(*self.unmapped)).sum()
        return {"rate": rate, "metric_rate": of_omega / in_omega if in_omega > 0 else 0.1}


def _suited_to_reference(job: Job, arguments: Arguments, share: float) -> float:
    """Rescale the rate, so that the user's own model also covers a `share` of the way.

    Its rate may have other units, as LVQ1's has beside GLVQ's. But a step that is short since the
    model hardly reacts must stay so, or its rounding would be magnified.
    """
    case, rate = job.case({name: arguments[name] for name in job.adapter.names}), arguments["rate"]
    assert case.reference is not None
    if isinstance(new := case.reference(in_float64(case)), str):
        return rate
    old, way = case.floats(job.adapter.state[0]), np.ones(1)
    if "W" in case:
        way = abs(old - np.atleast_2d(case["v" if "v" in case else "X"])[-1]).max(axis=1)
    pull = np.nan_to_num(abs(new[0] - old).max(axis=1) / way, posinf=0).max()
    return round_number(min(rate * share / pull, max(rate, share)))


def _neighbourhood(draw: Draw, job: Job, prototypes: int, arguments: Arguments) -> Arguments:
    on_lattice, reach = "lattice_distances" in job.names, draw.pick("reach", (1.0, 2.0, 0.7, 1.5))
    if "reach" not in job.fixed:
        reach *= draw.twist("sharp", (1, 0.1, 0.01))
    if draw.pick("broad", (False, prototypes > SMALL, True)):  # as at the start of training
        reach *= max(prototypes ** (0.5 if on_lattice else 1) / 4, 3)
    chosen: Arguments = {"reach": float(f"{reach:.2g}")}
    if on_lattice and "lattice_distances" not in arguments:
        chosen["lattice_distances"] = _lattice(draw, prototypes).astype(job.precision.dtype)
    return chosen


def _lattice(draw: Draw, count: int) -> Matrix:
    """Choose the distances in a chain, a square or hexagonal grid, or a ring."""
    kind = draw.pick("lattice", ("chain", "rectangular", "hexagonal", "ring"))
    units = np.arange(count)
    if draw.twist("irregular lattice"):  # its units are shuffled, and some are missing
        units = (units + units // 3)[draw.table("units", ("prototypes",), 0, 999).argsort()]
    if kind in ("chain", "ring"):
        steps = abs(units - units[:, None]).astype(float)
        return steps if kind == "chain" else np.minimum(steps, units.max() + 1 - steps)
    row, column = np.divmod(units, int(np.ceil(np.sqrt(count))))
    x, y = (column, row) if kind == "rectangular" else (column + row % 2 / 2, row * np.sqrt(0.75))
    positions = np.column_stack([x, y])
    return cdist(positions, positions)


def _bandwidth(draw: Draw, job: Job, view: _View) -> float:
    limits, distances = job.limits, np.sort(view.distances[-1])
    typical = max(distances[min(len(distances) - 1, 2)], view.typical_k / 100)
    typical /= limits.far[draw.recipe.get("far point", 0)]  # it suits the other points
    typical *= draw.pick("width", (1, 0.3, 3)) / draw.twist("sharp", limits.sharpness, odds=1.5)
    return round_number(np.sqrt(typical))
