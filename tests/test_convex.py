import itertools

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import MultiTaskLasso
from sparse_cases import Case, awkward, generic

from kvq_ref import convex, sparse

CASE = generic(3)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
extreme_scales = pytest.mark.parametrize("scale", [1e-9, 1e9])


def assert_same(coef, expected, within=1e-5):
    assert coef == pytest.approx(expected, rel=0, abs=within * np.abs(expected).max())
    assert (coef != 0).tolist() == (np.asarray(expected) != 0).tolist()


@given(awkward(), st.data())
def test_coordinates_give_the_error_of_the_vectors(case, data):
    n = len(case.gamma)
    atoms = np.array(data.draw(st.lists(st.integers(0, n - 1), min_size=1, unique=True)))
    coef = np.isin(np.arange(n), atoms) / 2
    slack = case.slack + Case(case.points, coef).slack
    for (A, w), weights in [
        (convex.coordinates(case.gram, case.gamma), coef),
        (convex.coordinates(case.gram, case.gamma, atoms), coef[atoms]),
    ]:
        assert np.sum((A @ weights - w) ** 2) == pytest.approx(case.error(coef), rel=0, abs=slack)


@pytest.mark.parametrize("scale", [1e-30, 1.0, 1e30])
def test_each_program_gives_its_sparsifiers_optimum_with_the_same_zeros(scale):
    gram, gamma, bound = scale * CASE.gram, CASE.gamma, 5 * scale
    for program, expected in [
        (convex.nearest_in_hull(gram, gamma), sparse.exact_hull(gram, gamma)),
        (convex.least_error(gram, gamma, 1.0), sparse.exact_l1(gram, gamma, budget=1.0)),
        (convex.least_norm(gram, gamma, bound), sparse.exact_l1(gram, gamma, max_error=bound)),
    ]:
        coef = program.solve()
        assert coef == pytest.approx(expected.coef, abs=1e-5)
        assert np.flatnonzero(coef).tolist() == expected.support.tolist() != list(range(12))


def lengthened(factor, weight=1.0):
    """Return the case with its first point, and that point's weight, multiplied."""
    first = np.arange(12) == 0
    return Case(
        CASE.points * np.where(first, factor, 1)[:, None], CASE.gamma * np.where(first, weight, 1)
    )


BADLY_SCALED = {
    **{f"weights of {s:g}": Case(CASE.points, s * CASE.gamma) for s in (1e-9, 1e-8, 1e9)},
    "tiny points, huge weights": Case(1e-9 * CASE.points, 1e9 * CASE.gamma),
    "one long point": lengthened(1e6),
    "one long point with a tiny weight": lengthened(1e6, 1e-6),
    "one short point with a huge weight": lengthened(1e-6, 1e6),
}


@pytest.mark.parametrize("case", BADLY_SCALED.values(), ids=BADLY_SCALED)
def test_each_program_gives_its_sparsifiers_optimum_at_any_scale(case):
    gram, gamma, budget = case.gram, case.gamma, np.abs(case.gamma).sum() / 2
    assert_same(convex.nearest_in_hull(gram, gamma).solve(), sparse.exact_hull(gram, gamma).coef)
    expected = sparse.exact_l1(gram, gamma, budget=budget)
    assert_same(convex.least_error(gram, gamma, budget).solve(), expected.coef)
    assert_same(convex.least_norm(gram, gamma, expected.error).solve(), expected.coef)


@pytest.mark.parametrize("scale", [1e-9, 1e-3, 1e6, 1e9])
def test_the_programs_give_their_closed_forms_at_any_scale(scale):
    T, gamma = scale * np.array([[3, 4], [0.3, 0.4]]), scale * np.array([3.0, -2.0, 0.5])
    shrunk = np.array([[2.4, 3.2], [0, 0]])
    assert_same(convex.group_lasso(np.eye(2), T, scale).solve(), scale * shrunk)
    assert_same(convex.group_lasso(scale * np.eye(2), T, scale**2).solve(), shrunk)
    assert not convex.group_lasso(np.eye(2), T, 6 * scale).solve().any()
    assert_same(convex.least_error(np.eye(3), gamma, 2 * scale).solve() / scale, [1.5, -0.5, 0])
    assert_same(
        convex.least_norm(np.eye(3), gamma, 4.75 * scale**2).solve() / scale, [1.5, -0.5, 0]
    )
    assert_same(convex.least_norm(np.eye(3), gamma, 0).solve(), gamma)
    x = scale * np.array([0.0, 1.0, 10.0])
    partition = np.array([[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]])
    assert_same(convex.relaxed_partition(np.outer(x, x), 2).solve(), partition)


@pytest.mark.parametrize(("budget", "expected"), [(0, 0), (1e-20, [1e-20, 0]), (1e20, [3, -2])])
def test_a_budget_may_be_of_another_scale_than_the_weights(budget, expected):
    coef = convex.least_error(np.eye(2), [3.0, -2.0], budget).solve()
    assert_same(coef, np.broadcast_to(expected, 2))


def with_helper(x, s):
    sizes = cp.Variable(12, nonneg=True)
    return [x <= sizes, -x <= sizes, cp.sum(sizes) <= s / 2]


#: A user's constraints and terms on the weights x, written for the scale s.
CONSTRAINTS = {
    "box": lambda x, s: [cp.abs(x) <= 0.1 * s],
    "far bound": lambda x, s: [x <= 1e9 * s, cp.norm2(x) <= 1e9 * s, x >= 0],
    "sum": lambda x, s: [cp.sum(x) == 0.3 * s],
    "ball": lambda x, s: [cp.sum_squares(x) <= 0.05 * s**2],
    "ellipsoid": lambda x, s: [cp.quad_form(x, CASE.gram) <= s**2],
    "cone": lambda x, s: [cp.SOC(x[0] + 0.1 * s, x[1:])],
    "helper variable": with_helper,
}
TERMS = {
    "ridge": lambda x, s: 5 * cp.sum_squares(x),
    "squares": lambda x, s: 5 * cp.sum(cp.square(x - 0.1 * s)),
    "lasso": lambda x, s: 12 * s * cp.norm1(x),
    "hinge": lambda x, s: 4 * s * cp.sum(cp.pos(0.05 * s - x)),
}


@extreme_scales
@pytest.mark.parametrize("name", [*CONSTRAINTS, *TERMS])
def test_a_users_constraints_and_terms_are_rescaled_too(name, scale):
    constraints = CONSTRAINTS.get(name, lambda x, s: [])
    term = TERMS.get(name, lambda x, s: 0)
    x = cp.Variable(12)  # The expected value: plain cvxpy, on the vectors, at the scale of 1.
    cost = cp.sum_squares((x - CASE.gamma) @ CASE.points) + term(x, 1)
    near = [x >= 0] if name == "far bound" else constraints(x, 1)
    cp.Problem(cp.Minimize(cost), [cp.norm1(x) <= 1, *near]).solve(cp.CLARABEL)

    plain = convex.least_error(CASE.gram, scale * CASE.gamma, budget=scale)
    problem = plain.problem + cp.Problem(cp.Minimize(term(plain.variable, scale)))
    coef = convex.Program(problem, plain.variable).solve(*constraints(plain.variable, scale))
    assert coef / scale == pytest.approx(x.value, abs=1e-4)
    assert coef / scale != pytest.approx(plain.solve() / scale, abs=1e-2)


@extreme_scales
def test_a_constraint_may_force_another_scale(scale):
    program = convex.least_error(np.eye(2), [3.0, 2.0], budget=1e12)
    coef = program.solve(program.variable >= 0, cp.sum(program.variable) == scale)
    assert_same(coef / scale, [1, 0] if scale < 1 else [0.5, 0.5])


@extreme_scales
def test_the_duals_are_those_of_the_problem_as_stated(scale):
    program = convex.least_error(np.eye(3), scale * np.array([3.0, -2.0, 0.5]), 2 * scale)
    program.solve()
    assert program.problem.constraints[0].dual_value / scale == pytest.approx(3.0)


def test_a_function_that_cannot_be_rescaled_is_named():
    program = convex.least_error(np.eye(2), [3e6, 2e6], budget=1e6)
    with pytest.warns(RuntimeWarning, match="huber cannot be rescaled"):
        program.solve(cp.sum(cp.huber(program.variable, 1e6)) <= 1e13)


def test_a_prototype_inside_the_hull_is_its_own_projection():
    for gamma in [0.5, 0.3, 0.2], [0.5, 0.5, 0.0]:
        assert_same(convex.nearest_in_hull(np.eye(3), gamma).solve(), gamma)


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_integers_are_solved_by_an_installed_solver(scale):
    """With a linear objective, SciPy's solver will do."""
    gamma = scale * np.array([3.0, -2.0, 0.5])
    alpha, used = (
        convex.least_error(np.eye(3), gamma, 9 * scale).variable,
        cp.Variable(3, boolean=True),
    )
    program = convex.Program(cp.Problem(cp.Minimize(cp.norm1(alpha - gamma))), alpha)
    coef = program.solve(cp.abs(alpha) <= 9 * scale * used, cp.sum(used) <= 2)
    assert_same(coef / scale, [3, -2, 0])
    assert used.value.tolist() == [1, 1, 0]


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_at_most_two_points_is_solved_or_the_missing_solver_is_named(scale):
    gram = scale * CASE.gram
    program, used = convex.nearest_in_hull(gram, CASE.gamma), cp.Variable(12, boolean=True)
    at_most_two = program.variable <= used, cp.sum(used) <= 2
    if set(cp.installed_solvers()) & {"SCIP", "GUROBI", "CPLEX", "MOSEK", "XPRESS", "COPT"}:
        assert_same(program.solve(*at_most_two), sparse.exact_hull(gram, CASE.gamma, k=2).coef)
    else:
        with pytest.raises(convex.SolverFailed, match=r"(?s)it says: .*pip install pyscipopt"):
            program.solve(*at_most_two)


def test_a_second_pass_that_fails_leaves_the_result_in_the_variable(monkeypatch):
    solve, calls = cp.Problem.solve, itertools.count()

    def only_once(problem, **options):
        if next(calls):
            raise cp.SolverError
        solve(problem, **options)

    monkeypatch.setattr(cp.Problem, "solve", only_once)
    program = convex.nearest_in_hull(np.eye(3), [0.8, 0.6, -0.4])
    coef = program.solve()
    assert next(calls) > 1
    assert (
        coef.tolist() == program.variable.value.tolist() == pytest.approx([0.6, 0.4, 0], abs=1e-9)
    )


def test_a_point_that_violates_a_constraint_is_never_returned(monkeypatch):
    solve = cp.Problem.solve

    def off_by_a_little(problem, **options):
        solve(problem, **options)
        problem.variables()[0].value += 0.01

    monkeypatch.setattr(cp.Problem, "solve", off_by_a_little)
    with pytest.raises(convex.SolverFailed, match="violated a constraint"):
        convex.nearest_in_hull(np.eye(3), [0.8, 0.6, -0.4]).solve()


def test_a_semidefinite_program_too_large_for_the_solver_is_refused():
    with pytest.raises(convex.SolverFailed, match="at most 100 rows"):
        convex.relaxed_partition(np.eye(101), 2).solve()


def test_the_problem_can_be_solved_directly_and_its_value_is_the_error():
    program = convex.nearest_in_hull(CASE.gram, CASE.gamma)
    assert program.problem.solve() == pytest.approx(CASE.error(program.variable.value))


def test_a_cost_for_each_exemplar_equals_a_budget_on_shortened_points():
    cost = np.linspace(1, 5, 12)
    program = convex.least_error(CASE.gram, CASE.gamma, budget=100.0)
    coef = program.solve(cost @ cp.abs(program.variable) <= 2)
    expected = sparse.exact_l1(CASE.gram / np.outer(cost, cost), CASE.gamma * cost, budget=2.0)
    assert coef * cost == pytest.approx(expected.coef, abs=1e-6)
    assert np.flatnonzero(coef).tolist() == expected.support.tolist()


def test_small_weights_stay_if_a_constraint_needs_them():
    program = convex.nearest_in_hull(np.eye(2), [2.0, -1.0])
    assert program.solve(program.variable >= 1e-7)[1] == pytest.approx(1e-7, rel=1e-3)
    assert program.variable.value[1] == pytest.approx(1e-7, rel=1e-3)


def test_constraints_that_contradict_each_other_are_named():
    tiny = convex.least_error(np.eye(2), [1e-9, 1e-9], budget=1e-9)
    with pytest.raises(convex.SolverFailed, match="infeasible"):
        tiny.solve(tiny.variable >= 0.6e-9)
    program = convex.nearest_in_hull(np.eye(2), [0.5, 0.5])
    with pytest.raises(convex.SolverFailed, match="infeasible"):
        program.solve(program.variable <= 0.1)


@settings(max_examples=10)
@given(st.floats(0.1, 1.2))
def test_the_group_lasso_equals_scikit_learns(share):
    F, T = CASE.points.T, np.random.default_rng(0).normal(size=(15, 3))
    penalty = share * np.linalg.norm(F.T @ T, axis=1).max()
    peer = MultiTaskLasso(penalty / 15, fit_intercept=False, tol=1e-12).fit(F, T).coef_.T
    W = convex.group_lasso(F, T, penalty).solve()
    assert pytest.approx(peer, abs=1e-5) == W
    if abs(share - 1) > 1e-3:  # At 1, the first row is just about to enter.
        assert W.any(axis=1).tolist() == peer.any(axis=1).tolist()


def test_the_working_set_grows_by_the_worst_violators_until_there_are_none():
    need, sets = np.array([0.0, 0.0, 1.0, 3.0, 0.0, 2.0, 0.5]), []
    last = convex.working_set(
        lambda atoms: sets.append(atoms.tolist()) or len(sets), lambda _: need, [0]
    )
    assert sets == [[0], [0, 3], [0, 2, 3, 5], [0, 2, 3, 5, 6]]
    assert last == 4


@pytest.mark.parametrize("atoms", [None, [0, 1]])
@pytest.mark.parametrize(
    ("gram", "gamma", "message"),
    [
        ([[1, 2], [2, 1]], [1, 0], "SpectrumCorrection"),
        ([[1, 0.5], [0, 1]], [1, 0], "not symmetric"),
        ([[1, 0], [0, np.nan]], [1, 0], "NaN"),
        (np.eye(2), [1, 0, 0], "each of the 2 rows"),
    ],
)
def test_bad_input_is_named(gram, gamma, message, atoms):
    with pytest.raises(ValueError, match=message):
        convex.nearest_in_hull(gram, gamma, atoms)
