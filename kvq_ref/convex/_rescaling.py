"""Restate a cvxpy problem so that a solver sees only numbers of about size 1.

A solver's tolerances are absolute, so on weights of 1e-9 or 1e9 it stops at a wrong point and calls
that optimal. Dividing the objective by a constant is no cure: cvxpy adds a hidden variable for each
norm and square, and these keep the input's scale. So the whole expression tree is rewritten.

- Each variable x becomes centre + step · δ, and the solver finds δ.
- Each norm or power f(e) of degree p becomes sᵖ f(e / s), where s is the size of e.
- Each constraint, and the objective, is divided by its own size.

Sizes are measured, by evaluating an expression at the centre and a step away from it. So a user's
constraints and terms are treated just as ours are.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.constraints import PSD, SOC, Equality, Inequality
from scipy.sparse import issparse

from kvq_ref._util.types import Array

#: The functions with f(s · a, s · b, …) = s · f(a, b, …).
_OF_DEGREE_ONE = (
    *(cp.abs, cp.norm1, cp.Pnorm, cp.norm_inf, cp.normNuc, cp.sigma_max, cp.lambda_max),
    *(cp.max, cp.min, cp.maximum, cp.minimum, cp.sum_largest, cp.quad_over_lin),
)
_POWER = type(cp.square(cp.Variable()))  # its name depends on cvxpy's version

#: An expression's size is at least its change over this share of a step, as its value may be 0.
_FINEST = 1e-6

#: A constraint ‖e‖ ≤ r may be relaxed by this share of its size if r is less than that share.
_LEAST_BALL = 1e-3


class Rescaled:
    """A problem restated in new variables δ, where each original variable is centre + step · δ.

    Parameters
    ----------
    original : cvxpy.Problem
    centre : dict
        A value for each variable's id.
    steps : dict
        How far each variable is expected to move. With a step of 0, it stays at the centre.
    is_guess : bool
        Whether the centre is only a start, whose values say nothing about those at the optimum.
    """

    def __init__(
        self,
        original: cp.Problem,
        centre: dict[int, Array],
        steps: dict[int, float],
        is_guess: bool = False,
    ) -> None:
        self.original, self.centre, self.steps, self.is_guess = original, centre, steps, is_guess
        #: The functions that cannot be rescaled, and whose arguments are far from size 1.
        self.out_of_scale: set[str] = set()
        self._variables = {v.id: v for v in original.variables()}
        self._substitutes: dict[int, cp.Expression] = {}
        rng = np.random.default_rng(0)
        self._moves = {i: _random_moves(v, rng) for i, v in self._variables.items()}
        self.has_integers = any(is_integer(v) and steps[v.id] for v in original.variables())
        objective = original.objective.expr
        self.objective_size = min(self.size(objective), self.change(objective)) or 1.0
        self.constraint_sizes = [self._constraint_size(c) for c in original.constraints]

    def problem(self) -> cp.Problem:
        """Return the problem for the solver."""
        steps = self._steps_by_entry()
        self._substitutes = {i: self._substitute(v, steps[i]) for i, v in self._variables.items()}
        objective = self._rewrite(self.original.objective.expr, is_term=True) / self.objective_size
        pairs = zip(self.original.constraints, self.constraint_sizes, strict=True)
        constraints = [self._rewrite_constraint(*pair) for pair in pairs]
        return cp.Problem(type(self.original.objective)(objective), constraints)

    def solution(self, solved: cp.Problem) -> dict[int, Array]:
        """Return the original variables' values, and give the original constraints their duals."""
        pairs = zip(self.original.constraints, solved.constraints, strict=True)
        for (old, new), size in zip(pairs, self.constraint_sizes, strict=True):
            for dual, found in zip(old.dual_variables, new.dual_variables, strict=True):
                if found.value is not None:
                    dual.save_value(found.value * self.objective_size / size)
        return {i: np.array(e.value, dtype=float) for i, e in self._substitutes.items()}

    def sizes(self) -> Array:
        """Return the steps that are not 0, and the sizes of the objective and the constraints."""
        steps = filter(None, self.steps.values())
        return np.array([*steps, self.objective_size, *map(np.max, self.constraint_sizes)])

    def value(self, expression: Any) -> Array:
        """Evaluate an expression at the centre."""
        return self._evaluate(expression, 0, 0.0)

    def size(self, expression: cp.Expression) -> float:
        """Return the larger of the largest |entry| at the centre and its change in a small step."""
        largest = np.nan_to_num(np.abs(self.value(expression)), posinf=0.0).max()
        return (
            float(max(largest, self.changes(expression, 1.0 if self.is_guess else _FINEST).max()))
            or 1.0
        )

    def changes(self, expression: cp.Expression, share: float = 1.0) -> Array:
        """Return how much each entry changes if all variables move by this share of a step."""
        moved = [self._evaluate(expression, move, share) for move in (0, 1)]
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(np.abs(moved - self.value(expression)), posinf=0.0).max(axis=0)

    def change(self, expression: cp.Expression) -> float:
        """Return the largest of the `changes`. If it rounds away, move farther and scale back."""
        rounding = 1e-10 * np.nan_to_num(np.abs(self.value(expression)), posinf=0.0).max()
        for share in 1.0, 1e8, 1e16, 1e24, 1e32:
            if (change := float(self.changes(expression, share).max())) > rounding:
                break
        return change / share

    def violation(self, linear: bool = False) -> float:
        """Return the centre's worst violation of a (`linear`) constraint, over its size."""
        self.place()
        with np.errstate(all="ignore"):
            shares = [
                np.max(np.abs(constraint.residual) / size)
                for constraint, size in zip(
                    self.original.constraints, self.constraint_sizes, strict=True
                )
                if not linear or _is_linear(constraint)
            ]
        return float(np.nan_to_num(np.max(shares, initial=0.0), nan=np.inf))

    def steps_to_feasibility(self) -> float:
        """Return about how many steps it takes to meet the linear constraint that is farthest."""
        far = 0.0
        for constraint in filter(_is_linear, self.original.constraints):
            self.place()
            short = np.abs(constraint.residual)
            changes = self.changes(constraint.expr, 1e8) / 1e8 if short.any() else 0 * short
            far = max(far, np.max(short / np.where(changes > 0, changes, np.inf)))
        return float(far)

    def place(self, move: int = 0, share: float = 0.0) -> None:
        """Set each variable to centre + `share` · step · its random direction `move` (0 or 1)."""
        for i, variable in self._variables.items():
            variable.save_value(self.centre[i] + share * self.steps[i] * self._moves[i][move])

    def _constraint_size(self, constraint: cp.Constraint) -> Any:
        if isinstance(constraint, PSD | SOC):
            return max(max(self.size(side), self.change(side)) for side in constraint.args)
        if not isinstance(constraint, Equality | Inequality):
            return 1.0
        if constraint.expr.is_affine():
            sizes = self.changes(constraint.expr)
        else:
            sizes = np.array(max(self.size(side) for side in constraint.args if side.variables()))
        # The size is at least the slack, or a distant bound would be huge after division by it.
        sizes = np.maximum(sizes, np.nan_to_num(np.abs(self.value(constraint.expr)), posinf=0.0))
        return np.where(sizes > 0, sizes, 1.0)

    def _rewrite_constraint(self, constraint: cp.Constraint, size: Any) -> cp.Constraint:
        if not isinstance(constraint, Equality | Inequality):
            return constraint.copy([self._rewrite(side) / size for side in constraint.args])
        # The solver fails on ‖e‖ ≤ r if r is tiny and the centre is far from meeting it. So this
        # pass gets a larger r, and the next pass starts from its result.
        lower, upper = (self.value(side) / size for side in constraint.args)
        is_far = self.is_guess or (lower - upper > _LEAST_BALL)
        is_tiny = is_far & (np.abs(upper) < _LEAST_BALL)
        slack = 0.0 if constraint.expr.is_affine() else _LEAST_BALL * is_tiny
        return type(constraint)(self._rewrite(constraint.expr) / size, cp.Constant(slack))

    def _steps_by_entry(self) -> dict[int, Array]:
        """Shorten the step of each entry that would change a norm's argument by more than its size.

        An example is the weight of a point whose norm is far above the others'.
        """
        steps = {i: np.full(v.shape, self.steps[i]) for i, v in self._variables.items()}
        sides = (side for constraint in self.original.constraints for side in constraint.args)
        for e in _affine_arguments([self.original.objective.expr, *sides]):
            if self.changes(e).max() > 100 * (size := self.size(e)):
                self.place()
                for variable, J in e.grad.items():  # J has a row for each entry of the variable
                    slopes = abs(J).max(axis=1).toarray() if issparse(J) else np.abs(J)
                    slopes = slopes.reshape(variable.shape, order="F")
                    steps[variable.id] /= np.maximum(steps[variable.id] * slopes / size, 1.0)
        return steps

    def _substitute(self, variable: cp.Variable, steps: Array) -> cp.Expression:
        centre, step = self.centre[variable.id], self.steps[variable.id]
        attributes = {name: value for name, value in variable.attributes.items() if value}
        if not step:
            return cp.Constant(centre)
        if is_integer(variable) or "bounds" in attributes:
            return variable
        delta = cp.Variable(variable.shape, **attributes)
        # A shift or unequal steps would break an attribute such as `nonneg` or `symmetric`.
        return step * delta if attributes else centre + cp.multiply(steps, delta)

    def _rewrite(self, e: cp.Expression, is_term: bool = False) -> cp.Expression:
        """Rescale an expression. A term of the objective (`is_term`) may lose a constant."""
        if isinstance(e, cp.Variable):
            return self._substitutes[e.id]
        if not e.variables():
            return e
        if isinstance(e, AffAtom):
            return e.copy([self._rewrite(argument, is_term) for argument in e.args])
        first, *others = arguments = [self._rewrite(argument) for argument in e.args]
        s = max(self.size(argument) for argument in e.args if argument.variables())
        is_square = isinstance(e, cp.quad_over_lin | QuadForm) and not e.args[1].variables()
        if is_term and is_square and _is_sum_of_squares(e):
            # ‖r + d‖² = ‖r‖² + 2 r·d + ‖d‖². Drop ‖r‖², which would round small changes away.
            r, s = self.value(e.args[0]), np.sqrt(s * min(s, self.change(e.args[0]))) or 1.0
            linear = 2 * cp.sum(cp.multiply(r, first - r))
            return (linear + s**2 * cp.sum_squares((first - r) / s)) / others[0]
        if is_square or isinstance(e, _POWER):
            return s ** (2 if is_square else float(e.p.value)) * e.copy([first / s, *others])
        if isinstance(e, _OF_DEGREE_ONE):
            return s * e.copy([argument / s for argument in arguments])
        if not 1e-4 < s < 1e4:
            self.out_of_scale.add(type(e).__name__.removesuffix("Atom").lower())
        return e.copy(arguments)

    def _evaluate(self, expression: Any, move: int, share: float) -> Array:
        self.place(move, share)
        with np.errstate(all="ignore"):  # A move may leave the domain of a logarithm.
            value = expression.value
        return np.asarray(value.toarray() if issparse(value) else value, dtype=float)


def is_integer(variable: cp.Variable) -> bool:
    """Say whether some entries of a variable must be whole."""
    return bool(variable.attributes["boolean"] or variable.attributes["integer"])


def _is_linear(constraint: cp.Constraint) -> bool:
    return isinstance(constraint, Equality | Inequality) and constraint.expr.is_affine()


def _is_sum_of_squares(e: cp.Expression) -> bool:
    return isinstance(e, cp.quad_over_lin) and e.shape == () and e.args[0].is_affine()


def _random_moves(variable: cp.Variable, rng: np.random.Generator) -> Array:
    """Return two directions with entries of about size 1: one positive, one of both signs."""
    moves = rng.uniform(0.5, 1.0, (2, *variable.shape))
    moves[1] *= rng.choice([-1.0, 1.0], variable.shape)
    is_symmetric = variable.ndim == 2 and variable.is_symmetric()
    return (moves + moves.swapaxes(1, 2)) / 2 if is_symmetric else moves


def _affine_arguments(expressions: Iterable[cp.Expression]) -> Iterator[cp.Expression]:
    """Yield each affine expression that a function which is not affine is applied to."""
    for e in expressions:
        if not e.is_affine():
            yield from _affine_arguments(e.args)
            if not isinstance(e, AffAtom):
                yield from (a for a in e.args if a.is_affine() and a.variables())
