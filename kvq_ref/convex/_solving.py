"""Solve a cvxpy problem at any scale and with exact zeros, or raise.

A solver's tolerances are absolute, so far from the scale of 1 it calls wrong points optimal. We
leave the problem as it was stated, divide only the solver's matrices by their size, and believe no
status: an answer counts if it meets the constraints, and its value meets the dual's bound.
"""

from __future__ import annotations

import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from io import StringIO
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array, diags_array

from kvq_ref._util.arrays import Array, Mask, Vector

if TYPE_CHECKING:
    import cvxpy as cp

#: Clarabel's tolerance in each attempt. The first is tight enough to tell small weights from the
#: tiny values that it returns for 0.
_TOLERANCES = 1e-12, 1e-12, 1e-10, 1e-10, 1e-8

#: A result may miss the optimum by this share of the objective's size.
_ACCURACY = 1e-7

_OUT_OF_SCALE = (
    "Bound a norm in place of its square, or choose units in which the weights, and all that you "
    "added, are about 1."
)


class SolverFailed(ValueError):
    """No optimum was found: the constraints contradict each other, or the solver fell short."""


@dataclass(frozen=True)
class Program:
    """A cvxpy problem that is not yet solved, and its variable.

    For another objective, make a new one on the same variable. This adds a ridge:

    >>> import cvxpy as cp
    >>> from kvq_ref.convex import least_error
    >>> plain = least_error(np.eye(2), [4e9, 2e9], budget=1e10)
    >>> ridge = cp.Problem(cp.Minimize(cp.sum_squares(plain.variable)))
    >>> (Program(plain.problem + ridge, plain.variable).solve() / 1e9).round(6).tolist()
    [2.0, 1.0]
    """

    #: The objective and its constraints, at the scale of the input.
    problem: cp.Problem
    #: The weights to be found, on which further constraints can be put.
    variable: cp.Variable

    def solve(self, *constraints: cp.Constraint) -> Array:
        """Return the variable's optimal value, with exact zeros, under any further `constraints`.

        Each variable then has its `value`, and each constraint its `dual_value`. Boolean and
        integer variables go to an installed mixed-integer solver. With a squared error, that takes
        SCIP: ``pip install pyscipopt``.

        Raises
        ------
        SolverFailed
            If there is no optimum, or if the solver's answer fails our check. Linear constraints,
            norms and maxima work at any scale. Integers, and functions such as ``cp.huber``, need
            weights of about size 1.
        """
        import cvxpy as cp

        problem = cp.Problem(self.problem.objective, [*self.problem.constraints, *constraints])
        for part in problem.objective, *problem.constraints:
            if not part.is_dcp():
                raise cp.DCPError(f"{part} is not convex by cvxpy's rules (DCP). Restate it.")
        try:
            solve = _solve_with_integers if problem.is_mixed_integer() else _solve_with_zeros
            solve(problem, self.variable)
        except BaseException:
            for variable in problem.variables():
                variable.value = None
            raise
        return np.array(self.variable.value)

    def interior_point(self) -> Array:
        """Return the solver's point, for a caller who checks it. It has no exact 0."""
        next(_optima(self.problem))
        return np.array(self.variable.value)


class _Units(NamedTuple):
    """The size of a problem's weights, and that of its objective."""

    weights: float
    objective: float


def _solve_with_zeros(problem: cp.Problem, variable: cp.Variable) -> _Units:
    """Solve, and return the first of the `_sparse_answers` that is feasible and as good."""
    attempts = _optima(problem)
    while True:
        units = next(attempts)  # It raises after the last attempt.
        best = problem.value
        slack = abs(best - problem.solution.opt_val) + 1e-10 * units.objective
        for zero in _sparse_answers(problem, variable, units):
            variable.save_value(np.where(zero, 0.0, variable.value))
            if _is_near(problem.objective.value, best, slack) and _is_feasible(problem, units):
                return units


def _sparse_answers(problem: cp.Problem, variable: cp.Variable, units: _Units) -> Iterator[Mask]:
    """Put answers into the variables of a solved problem, and mark the entries that should be 0.

    Each holds the entries next to 0 at 0, and solves again. It holds ever fewer, since a tiny
    weight matters if its point is long. Last comes the first answer again.
    """
    import cvxpy as cp

    first = problem.solution
    zeros = [np.abs(variable.value) < units.weights * share for share in (1e-5, 1e-7, 1e-9, 1e-11)]
    for zero in {zero.sum(): zero for zero in zeros if zero.any()}.values():
        copies = [each.copy() for each in problem.constraints]  # They have their own duals.
        with suppress(SolverFailed):
            next(_optima(cp.Problem(problem.objective, [*copies, variable[zero] == 0])))
            yield zero
    for zero in zeros[-1], np.zeros(variable.shape, dtype=bool):
        _unpack(problem, first)
        yield zero


def _solve_with_integers(problem: cp.Problem, variable: cp.Variable) -> None:
    """Let a mixed-integer solver find the integers, hold them, and solve for the rest as usual."""
    import cvxpy as cp

    try:
        data = problem.get_problem_data(None)[0]
    except cp.SolverError as error:
        raise SolverFailed(f"{error} Integers need a solver: pip install pyscipopt.") from None
    slope = max(abs(data[key]).max() for key in ("c", "q", "P") if key in data) or 1.0
    rough = cp.Problem(problem.objective / slope, problem.constraints)
    run_solver(rough)
    integers = [v for v in problem.variables() if v.boolean_idx or v.integer_idx]
    held = {}
    for v in integers:  # Perhaps only some of its entries must be whole. The others stay free.
        is_whole = np.abs(v.value - np.round(v.value)) < 1e-5
        held[id(v)] = is_whole * np.round(v.value) + cp.multiply(~is_whole, cp.Variable(v.shape))
    constraints = [*problem.constraints, *(each for v in integers for each in v.domain)]
    rest = cp.Problem(problem.objective.tree_copy(held), [c.tree_copy(held) for c in constraints])
    units = _solve_with_zeros(rest, held.get(id(variable), variable).variables()[0])
    for v in integers:
        v.save_value(held[id(v)].value)
    gap = abs(rest.value - slope * rough.solution.opt_val)
    if not 1e-3 < units.weights < 1e5 or gap > 1e-4 * units.objective:
        raise SolverFailed(
            "The mixed-integer solver cannot be trusted at this scale. Lower any large bound that "
            f"an integer multiplies. {_OUT_OF_SCALE}"
        )


def _optima(problem: cp.Problem) -> Iterator[_Units]:
    """Put each answer of Clarabel that meets the dual's bound into the variables, or else raise.

    cvxpy hands a solver: minimise ½xᵀPx + cᵀx, with b − Ax in a cone. The entries of x, the
    objective and the linear rows of A are each divided by their size. The first attempt guesses
    those sizes, and a further one takes them from the last answer.
    """
    import cvxpy as cp

    data, chain, inverse = problem.get_problem_data(cp.CLARABEL, ignore_dpp=True, solver_opts={})
    A, b, c, P = data["A"], data["b"], data["c"], data.get("P", csc_array((len(data["c"]),) * 2))
    is_equality = np.arange(len(b)) < data["dims"].zero
    is_linear = np.arange(len(b)) < data["dims"].zero + data["dims"].nonneg
    size, sizes = _guess_sizes(A, b, is_equality, is_linear)
    terms = P.diagonal() * size**2 + np.abs(c) * size
    unit = terms.max() or 1.0
    least_unit = 1e-4 * terms[terms > 0].min(initial=unit)  # An optimum of 0 has no size.

    for tolerance in _TOLERANCES:
        columns = diags_array(sizes)
        rows = np.maximum(_largest(A @ columns, axis=1), np.abs(b))
        rows = np.where(is_linear & (rows > 0), rows, size)  # The rows of one cone share a unit.
        scaled = {
            "P": columns @ P @ columns / unit,
            "c": sizes * c / unit,
            "A": (diags_array(1 / rows) @ A @ columns).tocsc(),
            "b": b / rows,
        }
        options = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], tolerance)
        found = chain.solver.solve_via_data(data | scaled, False, False, options)
        if "Infeasible" in str(found.status):
            _unpack(problem, chain.invert(found, inverse))  # raises
        x, z = sizes * np.nan_to_num(found.x), unit / rows * np.nan_to_num(found.z)
        sizes = np.maximum(np.abs(x), size)
        unit = max(x @ P @ x + np.abs(c) @ np.abs(x), least_unit)
        # The dual's value bounds the optimum, less what the miss of its own constraint could hide.
        bound = -x @ P @ x / 2 - b @ z - np.abs(P @ x + A.T @ z + c) @ sizes
        answer = {"x": x, "z": z, "obj_val": bound, "solve_time": 0, "iterations": 0}
        _unpack(problem, chain.invert(SimpleNamespace(status="Solved", **answer), inverse))
        if _is_near(problem.value, problem.solution.opt_val, _ACCURACY * unit):
            yield _Units(size, unit)
    raise SolverFailed(f"cvxpy found no optimum that passes our check. {_OUT_OF_SCALE}")


def _guess_sizes(A: Any, b: Vector, is_equality: Mask, is_linear: Mask) -> tuple[float, Vector]:
    """Return how far x must move from 0 to meet the constraints, and a size for each entry.

    An entry with little effect on the equalities, as a short point's weight, may have to be larger.
    """
    slopes, effects = _largest(A, axis=1), _largest(diags_array(1.0 * is_equality) @ A, axis=0)
    moves = np.where(is_equality, np.abs(b), -b) / np.where(slopes > 0, slopes, np.inf)
    size = moves[is_linear].max(initial=0) or np.abs(b[~is_linear]).max(initial=0) or 1.0
    return size, size / np.where((effects > 1e-10) & (effects < 1e-2), effects, 1.0)


def _largest(matrix: Any, axis: int) -> Vector:
    """Return the largest absolute entry of each column (axis 0) or row (1) of a sparse matrix."""
    if not matrix.shape[0]:  # The problem has no constraints.
        return np.zeros(matrix.shape[1 - axis])
    return abs(matrix).max(axis=axis).toarray().ravel()


def _is_near(value: float, other: float, tolerance: float) -> bool:
    return bool(np.isfinite(value) and abs(value - other) <= tolerance + 1e-14 * abs(other))


def _is_feasible(problem: cp.Problem, units: _Units) -> bool:
    """Say whether the variables' values meet the constraints as stated, not as a solver saw them.

    A constraint may be missed by as much as its sides change when the values move in their sixth
    digit, or their ninth if it is linear. Values far below the weights' unit have fewer digits.
    """
    values = [(variable, variable.value) for variable in problem.variables()]
    step = 3e-6 * max(1e-6 * units.weights, *(np.abs(value).max() for _, value in values))

    def sides_after(step: float) -> list[list[Array]]:
        for variable, value in values:
            variable.save_value(value + step * np.random.default_rng(0).random(variable.shape))
        return [[side.value for side in constraint.args] for constraint in problem.constraints]

    with np.errstate(all="ignore"):
        moved, here = sides_after(step), sides_after(0.0)
        for constraint, new, old in zip(problem.constraints, moved, here, strict=True):
            share = 1e-3 if all(side.is_affine() for side in constraint.args) else 1.0
            change = sum(np.max(abs(a - b)) for a, b in zip(new, old, strict=True))
            rounding = 1e-14 * sum(np.max(abs(side)) for side in old)
            if not np.abs(constraint.residual).max() <= share * change + rounding < np.inf:
                return False
    return True


def run_solver(
    problem: cp.Problem, solver: str | None = None, start: Any = None, **options: Any
) -> Any:
    """Do what ``problem.solve`` does, but let no failure and no Ctrl-C pass for a result.

    The variables and duals then hold the solver's point. That may be inaccurate, as after SCS's
    `max_iters`, so the caller must check it, or use it in a way that needs no trust. It returns
    the solver's own answer, which a later call can take as its `start`.
    """
    import cvxpy as cp

    cache = {solver: start} if start else {}
    try:
        data, chain, inverse = problem.get_problem_data(solver, solver_opts=options)
        solve = partial(chain.solver.solve_via_data, data, bool(start), False, options, cache)
        answer = _run_scs(solve) if solver == cp.SCS else solve()
    except cp.SolverError as error:
        raise SolverFailed(f"cvxpy found no optimum: {error}") from None
    if chain.solver.name() == cp.SCIP and answer["scip_status"] == "userinterrupt":
        raise KeyboardInterrupt
    _unpack(problem, chain.invert(answer, inverse))
    return answer


def _run_scs(solve: Callable[[], Any]) -> Any:
    """Return ``solve()``, with none of SCS's complaints in the output, and with no Ctrl-C lost.

    SCS takes that signal for itself, and forgets it if it comes during the set-up or the last
    steps. So SCS runs in a thread of its own, while this one keeps taking the signal back. Ctrl-C
    then takes effect when SCS ends, so give it a small `max_iters`.
    """
    with redirect_stdout(StringIO()), ThreadPoolExecutor(1) as pool:
        running = pool.submit(solve)
        while wait([running], timeout=0.002).not_done:
            with suppress(ValueError, TypeError):  # Only Python's main thread handles signals.
                signal.signal(signal.SIGINT, signal.getsignal(signal.SIGINT))
    if running.result()["info"]["status"] == "interrupted":
        raise KeyboardInterrupt
    return running.result()


def _unpack(problem: cp.Problem, solution: Any) -> None:
    """Give the variables and the duals their values, if the solver has found any."""
    if not solution.primal_vars:
        raise SolverFailed(
            f"cvxpy found no optimum: its status is {solution.status!r}. Check that some weights "
            f"meet all the constraints at once. {_OUT_OF_SCALE}"
        )
    with np.errstate(all="ignore"):  # The point may lie just outside a logarithm's domain.
        problem.unpack(solution)
