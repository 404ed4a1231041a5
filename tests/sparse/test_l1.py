from unittest.mock import patch

import cvxpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from sklearn.linear_model import lars_path
from sparse_cases import Case, awkward, generic, tie_free

from kvq_ref import sparse
from kvq_ref.kernels import Gaussian
from kvq_ref.sparse import _exact

counts, shares = st.integers(1, 8), st.floats(0.01, 0.99)


def lasso_corners(case):
    """Return scikit-learn's path on the vectors, a corner a row. It needs a generic case."""
    corners = lars_path(case.points.T, case.gamma @ case.points, method="lasso")[2].T
    return np.where(np.abs(corners) > 1e-12, corners, 0.0)


def norm(coef):
    return np.abs(coef).sum()


@given(tie_free(), shares)
def test_both_forms_lie_on_the_lasso_path(case, share):
    corners = lasso_corners(case)
    budgets = np.abs(corners).sum(axis=1)
    budget = share * budgets[-1]
    expected = np.array([np.interp(budget, budgets, weights) for weights in corners.T])
    for limit in ({"budget": budget}, {"max_error": case.error(expected)}):
        result = sparse.exact_l1(case.gram, case.gamma, **limit)
        assert result.coef == pytest.approx(expected, abs=1e-8)
        assert result.support.tolist() == np.flatnonzero(expected).tolist()
        assert result.gap < 1e-8


def test_k_stops_where_the_path_first_passes_k_even_if_it_drops_points():
    drops = 0
    for seed in range(15):
        case = generic(seed, n=30, features=9)
        corners = lasso_corners(case)
        sizes = np.count_nonzero(np.abs(corners[:-1]) + np.abs(corners[1:]), axis=1)
        drops += np.any(np.diff(sizes[: np.argmax(sizes > 8)]) < 0)
        for k in range(1, 9):
            result = sparse.exact_l1(case.gram, case.gamma, k)
            assert result.coef == pytest.approx(corners[np.argmax(sizes > k)], abs=1e-9)
    assert drops


@given(awkward(most_points=20), counts)
def test_k_gives_the_solvers_optimum_at_its_budget(case, k):
    result = sparse.exact_l1(case.gram, case.gamma, k)
    assert result.gap <= case.slack
    # The whole problem, stated on the vectors, and with none of our code.
    unit, alpha = np.sqrt(case.error(0) + case.slack) or 1.0, cvxpy.Variable(len(case.gamma))
    distance = cvxpy.norm2((alpha - case.gamma) @ (case.points / unit))
    whole = cvxpy.Problem(cvxpy.Minimize(distance), [cvxpy.norm1(alpha) <= norm(result.coef)])
    whole.solve(cvxpy.CLARABEL)
    reached = alpha.value * min(1.0, norm(result.coef) / (norm(alpha.value) or 1.0))
    assert result.error <= case.error(reached) + case.slack
    assert result.error / unit**2 == pytest.approx(whole.value**2, abs=1e-4)


def test_the_solver_sees_only_a_working_set_of_a_large_problem():
    points = np.random.default_rng(0).normal(size=(500, 6))
    gram, gamma = Gaussian(2.0)(points), (points[:, 0] > 1) / np.sum(points[:, 0] > 1)
    with patch.object(_exact, "_at_budget", wraps=_exact._at_budget) as stated:
        result = sparse.exact_l1(gram, gamma, budget=0.6)
    assert 0 < max(len(call.args[1]) for call in stated.call_args_list) < 130
    assert result.gap < 1e-11
    assert sparse.exact_l1(gram, gamma, max_error=0.02).gap < 1e-11


@given(tie_free(), counts)
def test_duplicates_do_not_move_the_path(plain, k):
    doubled = Case(np.tile(plain.points, (2, 1)), np.tile(plain.gamma, 2) / 2)
    result, expected = (sparse.exact_l1(case.gram, case.gamma, k) for case in (doubled, plain))
    assert len(result.support) == k
    assert result.coef.reshape(2, -1).sum(axis=0) == pytest.approx(expected.coef, abs=1e-9)


def test_tied_points_enter_together():
    gamma = [3.0, 2.0, -2.0, 1.0]
    supports = [sparse.exact_l1(np.eye(4), gamma, k).support.tolist() for k in (1, 2, 3)]
    assert supports == [[0], [0], [0, 1, 2]]
    assert sparse.exact_l1(np.eye(2), [0.5, 0.5], 1).support.tolist() == []


@given(awkward(most_points=20), shares)
def test_limits_hold_exactly_and_the_forms_are_twins(case, share):
    max_error = share * case.error(0) + case.slack
    bounded = sparse.exact_l1(case.gram, case.gamma, max_error=max_error)
    assert bounded.error <= max_error
    assert bounded.gap <= 1e-7 * norm(case.gamma)
    twin = sparse.exact_l1(case.gram, case.gamma, budget=norm(bounded.coef))
    assert norm(twin.coef) <= norm(bounded.coef)
    assert twin.error == pytest.approx(bounded.error, rel=0, abs=case.slack)
    assert twin.gap <= case.slack


@given(tie_free(n=20, features=6))
def test_an_error_of_zero_is_basis_pursuit(case):
    atoms = np.hstack([case.points.T, -case.points.T])
    optimum = linprog(np.ones(40), A_eq=atoms, b_eq=case.gamma @ case.points).fun
    result = sparse.exact_l1(case.gram, case.gamma, max_error=0)
    assert norm(result.coef) == pytest.approx(optimum, rel=1e-8)
    assert len(result.support) == 6
    assert case.error(result.coef) < 1e-20
    assert result.gap < 1e-9


@pytest.mark.parametrize("share", [1e-2, 1e-4, 1e-6])
def test_a_small_error_is_met_with_the_least_norm_on_a_rounded_matrix(share):
    rng = np.random.default_rng(0)
    gram, gamma = Gaussian(3.0)(rng.normal(size=(60, 3))).round(4), rng.normal(size=60)
    max_error = share * gamma @ gram @ gamma
    result = sparse.exact_l1(gram, gamma, max_error=max_error)
    assert result.error <= max_error
    assert result.gap < 1e-6 * norm(result.coef)


def test_basis_pursuit_prefers_long_points_to_a_short_one():
    points = np.array([[2e-5, 2e-3], [0.3, -0.5], [5400.0, -1600.0]])
    result = sparse.exact_l1(points @ points.T, [1.0, 0.0, 0.0], max_error=0)
    assert result.coef == pytest.approx([0, *np.linalg.solve(points[1:].T, points[0])])


@pytest.mark.parametrize("limit", [{"k": 4}, {"budget": 1.0}, {"max_error": 5.0}])
def test_refit_is_least_squares_on_the_same_support(limit):
    case = generic(3)
    shrunk = sparse.exact_l1(case.gram, case.gamma, **limit)
    refitted = sparse.exact_l1(case.gram, case.gamma, **limit, refit=True)
    expected = np.linalg.lstsq(case.points[shrunk.support].T, case.gamma @ case.points)[0]
    assert refitted.coef[refitted.support] == pytest.approx(expected)
    assert refitted.error < shrunk.error
    assert refitted.gap == shrunk.gap


def test_limits_at_the_ends_of_the_path():
    gram, gamma = np.eye(2), [3.0, -4.0]
    assert sparse.exact_l1(gram, gamma, budget=0, refit=True).coef.tolist() == [0, 0]
    assert sparse.exact_l1(gram, gamma, max_error=25).coef.tolist() == [0, 0]
    assert sparse.exact_l1(gram, gamma, budget=1e-300).coef.tolist() == [0, -1e-300]
    assert sparse.exact_l1(gram, gamma, budget=7).coef.tolist() == gamma


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one"),
        ({"k": 1, "budget": 1.0}, "exactly one"),
        ({"budget": -1.0}, "budget must be"),
        ({"max_error": np.nan}, "max_error must be"),
        ({"k": 1, "refit": "no"}, "refit must be"),
    ],
)
def test_bad_limits_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        sparse.exact_l1(np.eye(2), [0.5, 0.5], **options)
