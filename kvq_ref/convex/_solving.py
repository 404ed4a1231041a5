"""Solve a cvxpy problem at any scale, and check the answer.

The right scale is that of the optimum, which is not known beforehand. So each pass solves the
problem as `Rescaled` around the last pass's result. A result is accepted once it meets the
constraints, and its sizes are close to those that the pass assumed.
"""

import warnings
from contextlib import suppress
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from kvq_ref._util.types import Array
from kvq_ref.convex._rescaling import Rescaled, is_integer

#: Clarabel's tolerances, tried in turn until it succeeds. The first is tight enough to tell small
#: weights from the tiny values that it returns for 0. No result may be less accurate than the last.
_TOLERANCES = (1e-12, 1e-9, 1e-7)

#: A result may violate a constraint by this share of the constraint's size.
_VIOLATION = 1e-7

#: A step shrinks to this share of the usual size at most, since the optimum may be 0.
_LEAST_STEP = 1e-15

#: Clarabel's memory grows with the fourth power of a semidefinite matrix's rows.
_MOST_SEMIDEFINITE_ROWS = 100

_MOST_PASSES = 12


class Optimum(NamedTuple):
    """The problem `Rescaled` with its solution as centre, and any reason to doubt that solution."""

    around: Rescaled
    doubt: str = ""


def optimise(problem: cp.Problem, start: Rescaled | None = None) -> Optimum:
    """Solve a problem, from scratch or near `start`. Raise cvxpy's SolverError if that fails."""
    _refuse_large_semidefinite(problem)
    scaled = Rescaled(problem, start.centre, start.steps) if start else _guess(problem)
    return _with_integers(scaled) if scaled.has_integers else _settle(scaled)


def with_exact_zeros(optimum: Optimum, variable: cp.Variable) -> Rescaled:
    """Solve again with the entries next to 0 held at 0, and keep that if it is as good."""
    blurred, problem = optimum.around, optimum.around.original
    shares = np.abs(blurred.centre[variable.id]) / (blurred.steps[variable.id] or 1.0)
    tried = np.zeros(shares.shape, dtype=bool)
    for limit in 1e-6, 1e-9, 1e-11:  # A tiny weight matters if its point has a huge norm.
        if not (zero := shares < limit).any() or np.array_equal(zero, tried):
            continue
        tried = zero
        held = cp.Problem(problem.objective, [*problem.constraints, variable[zero] == 0])
        with suppress(cp.SolverError):
            found, doubt = optimise(held, start=blurred)
            point = found.centre | {variable.id: np.where(zero, 0.0, found.centre[variable.id])}
            sparse = Rescaled(problem, point, blurred.steps)
            is_feasible = (
                sparse.violation(linear=True) <= 1e-11 and sparse.violation() <= _VIOLATION
            )
            if doubt == optimum.doubt and is_feasible and _loss(blurred, sparse) <= 1e-9:
                return sparse
    return blurred


def _guess(problem: cp.Problem) -> Rescaled:
    """Start at 0, with steps of `_usual_size`, or longer if a constraint is over 10 steps away."""

    def with_step(step: float) -> Rescaled:
        origin = {v.id: np.zeros(v.shape) for v in problem.variables()}
        steps = {v.id: 1.0 if is_integer(v) else step / v.size**0.5 for v in problem.variables()}
        return Rescaled(problem, origin, steps, is_guess=True)

    guess = with_step(_usual_size(problem))
    far = guess.steps_to_feasibility()
    return with_step(far * _usual_size(problem)) if far > 10 else guess


def _usual_size(problem: cp.Problem) -> float:
    """Return the size that `kvq_ref.convex` has noted on its variable, or else 1."""
    return max((v.usual_size for v in problem.variables() if hasattr(v, "usual_size")), default=1.0)


def _settle(scaled: Rescaled, factor: float = 1e3) -> Optimum:
    """Solve until the result is feasible, and its sizes are within `factor` of those assumed."""
    problem, least = scaled.original, _LEAST_STEP * _usual_size(scaled.original)
    for passes in range(_MOST_PASSES):
        try:
            point = _one_pass(scaled)
        except cp.SolverError as error:
            if not passes or scaled.violation() > _VIOLATION:
                raise
            return Optimum(scaled, f"the solver failed to refine it, and {error}")
        moving = (v.id for v in problem.variables() if not is_integer(v))
        steps = scaled.steps | {i: max(float(np.abs(point[i]).max()), least) for i in moving}
        assumed, scaled = scaled, Rescaled(problem, point, steps)
        if scaled.violation() > (1e-4 if scaled.has_integers else _VIOLATION):
            farther = Rescaled(problem, point, {i: max(steps[i], assumed.steps[i]) for i in steps})
            if farther.violation() > 1e-4:  # Still far from feasible: keep the longer steps.
                scaled = farther
        elif np.abs(np.log(scaled.sizes() / assumed.sizes())).max() <= np.log(factor):
            names = " and ".join(sorted(assumed.out_of_scale))
            return Optimum(
                scaled, names and f"{names} cannot be rescaled. Scale its argument to 1."
            )
    raise cp.SolverError("its results kept changing, or violated a constraint.")


def _with_integers(scaled: Rescaled) -> Optimum:
    """Find the integers with a mixed-integer solver, fix them, and refine the rest by Clarabel."""
    rough, doubt = _settle(scaled, factor=10)
    integers = [v.id for v in rough.original.variables() if is_integer(v)]
    point = rough.centre | {i: rough.centre[i].round() for i in integers}
    held = Rescaled(rough.original, point, rough.steps | dict.fromkeys(integers, 0.0))
    optimum = _settle(held)
    if _loss(rough, optimum.around) > 1e-4:
        doubt = "the solver's integers were not quite whole. Lower the bounds that they multiply."
    return Optimum(optimum.around, doubt or optimum.doubt)


def _one_pass(scaled: Rescaled) -> dict[int, Array]:
    """Return the solver's point. Only an optimum that the solver has proven counts."""
    problem, reason = scaled.problem(), ""
    for options in [{}] if scaled.has_integers else map(_clarabel, _TOLERANCES):
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings(
                    "ignore", "Solution may be inaccurate|Your problem is mixed"
                )
                problem.solve(ignore_dpp=True, warm_start=False, **options)
        except cp.SolverError as error:
            reason = f"it says: {error}"
            continue
        if problem.status == cp.OPTIMAL or (options and problem.status == cp.OPTIMAL_INACCURATE):
            return scaled.solution(problem)
        reason = f"its status is {problem.status!r}."
        if problem.status in (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE):
            reason += " Check that some weights meet all the constraints at once."
    if scaled.has_integers and problem.status is None and "pyscipopt" not in reason:
        reason += " With a squared error, integers need SCIP: pip install pyscipopt."
    raise cp.SolverError(reason)


def _clarabel(tolerance: float) -> dict[str, object]:
    aims = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], tolerance)
    # These decide what Clarabel calls "almost solved". By default they ask for only four digits.
    return {"solver": cp.CLARABEL} | aims | {f"reduced_{aim}": _TOLERANCES[-1] for aim in aims}


def _loss(old: Rescaled, new: Rescaled) -> float:
    """Return by what share of its size the objective has become worse, beyond rounding."""
    objective = old.original.objective
    before, after = (float(point.value(objective.expr)) for point in (old, new))
    worse = after - before if isinstance(objective, cp.Minimize) else before - after
    return (worse - 1e-14 * abs(before)) / old.objective_size


def _refuse_large_semidefinite(problem: cp.Problem) -> None:
    rows = max((c.shape[0] for c in problem.constraints if isinstance(c, cp.PSD)), default=0)
    if rows > _MOST_SEMIDEFINITE_ROWS:
        raise cp.SolverError(
            f"a semidefinite matrix may have at most {_MOST_SEMIDEFINITE_ROWS} rows here, not "
            f"{rows}. Use quantisation_bound, or program.problem.solve(cp.SCS) for a few digits."
        )
