import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import MultiTaskLasso
from sparse_cases import Case, awkward, generic

from kvq_ref import convex, sparse

CASE = generic(3)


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


def test_constraints_that_contradict_each_other_are_named():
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
