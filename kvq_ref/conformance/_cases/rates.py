"""A rule's parameters and rates, chosen so that a case's step is long enough to be judged."""

import numpy as np
from scipy.spatial.distance import cdist

from kvq_ref._util.types import Matrix, Vector
from kvq_ref.conformance._cases import inputs
from kvq_ref.conformance._cases.choices import Choices
from kvq_ref.conformance._cases.inputs import round_number
from kvq_ref.conformance._cases.request import Request
from kvq_ref.conformance._cases.themes import SMALL_SIZE
from kvq_ref.conformance._judges.judgement import Arguments
from kvq_ref.kernels import Ball, Kernel, Positive, RadialKernel

#: A batch's rate is worked out from so many of its points.
_MOST_POINTS = 100


def in_data_space(choices: Choices, request: Request, arguments: Arguments) -> Arguments:
    """Choose a rule's parameters, and a rate at which the step shows but stays in the domain."""
    kernel, omega, count = arguments["kernel"], arguments.get("omega"), len(arguments["X"])
    some = np.linspace(count - 1, 0, min(count, _MOST_POINTS), dtype=int)[::-1]
    points, prototypes = arguments["X"][some].astype(float), arguments["W"].astype(float)
    X, W = (points, prototypes) if omega is None else (points @ omega.T, prototypes @ omega.T)
    # Of a user's kernel, only `value` and `derivative` are trusted.
    forms = Kernel if inputs.is_own(kernel) else type(kernel)
    distances = np.nan_to_num([forms.pair_distance(kernel, x, W) for x in X], posinf=0)
    typical_k = float(np.nan_to_num(abs(kernel.value(W, W)).min())) or distances.max() or 1.0
    rule, factors = _rule(choices, request, arguments, distances[-1], typical_k)
    if "rate" not in request.names:
        return rule
    gradients = (forms.pair_gradient(kernel, x, W) for x in X)
    speeds = np.nan_to_num([np.linalg.norm(each, axis=-1) for each in gradients], posinf=0)
    if len(X) > 1 and not rule:
        own = arguments["labels"][some, None] == arguments["prototype_labels"]
        factors = np.array(
            [_glvq_factors(*each, typical_k) for each in zip(distances, own, strict=True)]
        )
    factors = factors * count / len(some)
    stiffness = speeds / cdist(X, W).clip(min=1e-30)
    if isinstance(kernel, RadialKernel) and forms is not Kernel:
        # A far point pulls weakly, whatever the rate.
        stiffness = stiffness.clip(min=2 * kernel.stiffness(X) * (0.2 if len(X) == 1 else 1))
    pull = np.broadcast_to(factors * stiffness, distances.shape).sum(axis=0).max()
    rate = _step_share(choices, request) / (pull or factors.max())
    rate /= 1 if omega is None else np.linalg.norm(omega.astype(float), 2) ** 2
    room = _room(kernel, np.vstack([X, W]))
    rate = min(rate, room / 4 / max((factors * speeds).sum(axis=0).max(), 1e-30))
    # ∂d/∂Ω is about ∂d/∂w, taken after the map, times the difference before it.
    in_omega = (factors * speeds * cdist(points, prototypes)).sum()
    share = choices.pick("step_share", request.limits.step_shares)
    rates = {"rate": rate, "metric_rate": share / in_omega if in_omega > 0 else 0.1}
    stopped = _stopped(choices, request, "metric_rate" if omega is not None else "rate")
    return rule | {name: round_number(value) for name, value in rates.items()} | stopped


def in_feature_space(choices: Choices, request: Request, arguments: Arguments) -> Arguments:
    """Choose a rule's parameters and a rate, for the point `index`."""
    gram, coef = (arguments[name].astype(float) for name in ("gram", "coef"))
    way = coef - (np.arange(len(gram)) == arguments["index"])
    typical_k = float(gram.diagonal().min()) or float(gram.max()) or 1.0
    rule, factors = _rule(choices, request, arguments, np.vecdot(way @ gram, way), typical_k)
    if "rate" not in request.names:
        return rule
    rate = round_number(_step_share(choices, request) / (2 * factors.max()))
    l1 = choices.pick("l1", (0.25, 0.05)) / len(gram) / (request.fixed.get("rate") or rate)
    stopped = _stopped(choices, request, "l1" if "l1" in request.names else "rate")
    return rule | {"rate": rate, "l1": round_number(l1)} | stopped


def _step_share(choices: Choices, request: Request) -> float:
    """Choose the share of the way to the point that the strongest pull covers."""
    usual = choices.pick("step_share", request.limits.step_shares)
    return usual if "rate" in request.fixed else choices.rarely("long", (usual, 1.0, 1.6, 3.0))


def _stopped(choices: Choices, request: Request, second: str) -> Arguments:
    """Rarely set the rate to 0, or else the adapter's `second` rate."""
    name = None if "rate" in request.fixed else choices.rarely("stopped", (None, "rate", second))
    return {} if name is None else {name: 0.0}


def _rule(
    choices: Choices, request: Request, arguments: Arguments, distances: Vector, typical_k: float
) -> tuple[Arguments, Vector]:
    """Choose a rule's parameters for one point's distances, and bound the size of its factors."""
    if "reach" in request.names:
        return _neighbourhood(choices, request, len(distances)), np.ones(len(distances))
    if "bandwidth" in request.names:
        bandwidth = request.fixed.get("bandwidth") or _bandwidth(
            choices, request, distances, typical_k
        )
        return {"bandwidth": bandwidth}, np.full(len(distances), bandwidth**-2)
    own = arguments["prototype_labels"] == arguments["label"]
    return {}, _glvq_factors(distances, own, typical_k)


def _neighbourhood(choices: Choices, request: Request, prototypes: int) -> Arguments:
    on_lattice, fixed = "lattice_distances" in request.names, request.fixed
    reach = choices.pick("reach", (1.0, 2.0, 0.7, 1.5))
    reach *= 1 if "reach" in fixed else choices.rarely("sharp", (1, 0.1, 0.01))
    if prototypes > SMALL_SIZE and choices.pick("broad", (False, True)):  # as at a start
        reach *= prototypes ** (0.5 if on_lattice else 1) / 4
    rule: Arguments = {"reach": float(f"{reach:.2g}")}
    if on_lattice and "lattice_distances" not in fixed:
        rule["lattice_distances"] = inputs.lattice_distances(choices).astype(request.dtype)
    return rule


def _bandwidth(choices: Choices, request: Request, distances: Vector, typical_k: float) -> float:
    sharpness = choices.rarely("sharp", request.limits.sharpness)
    typical = max(np.sort(distances)[min(len(distances) - 1, 2)], typical_k / 100)
    typical /= request.limits.far[choices.recipe.get("far", 0)]  # it suits the other points
    return round_number(np.sqrt(typical * choices.pick("width", (1, 0.3, 3)) / sharpness))


def _glvq_factors(distances: Vector, own: np.ndarray, typical_k: float) -> Vector:
    """Bound the size of GLVQ's factors, which only the possible winners have."""
    plus, minus = distances[own].min(), distances[~own].min()
    may_win = distances <= np.where(own, plus, minus) + 0.01 * abs(distances) + 1e-3 * typical_k
    return may_win * 2 / max(plus + minus, 1e-6 * typical_k)


def _room(kernel: Kernel, points: Matrix) -> float:
    """Return how far the points are from the edge of the kernel's domain."""
    if isinstance(kernel.domain, Ball):
        return kernel.domain.radius - np.linalg.norm(points, axis=1).max()
    return points.min() - kernel.domain.floor if isinstance(kernel.domain, Positive) else np.inf
