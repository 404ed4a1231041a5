"""A gap must hold at any point, and must not depend on what a solver says."""

import cvxpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kvq_ref import sparse
from kvq_ref.sparse import _convex, _exact, _l1
from kvq_ref.sparse._gaps import budget_gap, hull_gap, least_norm_bound

seeds, blurs = st.integers(0, 2**32), st.sampled_from([1e-4, 1e-2, 1.0])
convex_problems = pytest.mark.parametrize(
    ("method", "limit"),
    [
        (sparse.exact_hull, {}),
        (sparse.exact_l1, {"budget": 1.0}),
        (sparse.exact_l1, {"max_error": 5.0}),
    ],
)


@given(seeds, blurs)
def test_gaps_bound_the_excess_of_a_point_that_is_not_optimal(generic, seed, blur):
    case, rng = generic(seed), np.random.default_rng(seed)
    gram, gamma, other = case.gram, case.gamma, rng.dirichlet(np.ones(12))

    best = sparse.exact_hull(gram, gamma)
    coef = (1 - blur) * best.coef + blur * other
    assert 0 < case.error(coef) - best.error <= hull_gap(gram, gamma, coef) + 1e-12

    best = sparse.exact_l1(gram, gamma, budget=0.8)
    coef = (1 - blur) * best.coef + blur * 0.8 * other
    assert 0 < case.error(coef) - best.error <= budget_gap(gram, gamma, coef, 0.8) + 1e-12
    assert least_norm_bound(gram, gamma, best.error, gamma - coef) <= 0.8


@convex_problems
def test_the_gap_exposes_a_point_that_was_left_unfinished(generic, monkeypatch, method, limit):
    case = generic(3)
    optimum = method(case.gram, case.gamma, **limit)
    polish, others = _l1.polish, np.delete(np.arange(12), np.abs(optimum.coef).argsort()[-2])

    def without_one_atom(problem, face, start):
        return polish(problem, face, np.eye(12)[others[0]] / 4, others)

    for module in (_exact, _l1):
        monkeypatch.setattr(module, "polish", without_one_atom)
    result = method(case.gram, case.gamma, **limit)
    excess = result.error - optimum.error
    if "max_error" in limit:
        excess = np.abs(result.coef).sum() - np.abs(optimum.coef).sum()
    assert 1e-3 < excess <= result.gap


@convex_problems
@pytest.mark.parametrize("failure", ["error", "status"])
def test_a_solver_that_fails_costs_only_time(generic, monkeypatch, method, limit, failure):
    case, solve, calls = generic(3), cvxpy.Problem.solve, []
    expected = method(case.gram, case.gamma, **limit)

    def failing(problem, **options):
        calls.append(options)
        if failure == "error":
            raise cvxpy.SolverError
        solve(problem, max_iter=1, **options)

    monkeypatch.setattr(cvxpy.Problem, "solve", failing)
    assert method(case.gram, case.gamma, **limit).coef == pytest.approx(expected.coef, abs=1e-10)
    assert calls


def test_the_solver_alone_comes_close_to_each_polished_optimum(generic):
    case = generic(3)
    gram, factor, gamma = case.gram, case.points.T, case.gamma
    for blurred, result in [
        (_convex.nearest_in_hull(factor, gamma), sparse.exact_hull(gram, gamma)),
        (_convex.least_error(factor, gamma, 1.0), sparse.exact_l1(gram, gamma, budget=1.0)),
        (_convex.least_norm(factor, gamma, 5.0), sparse.exact_l1(gram, gamma, max_error=5.0)),
    ]:
        assert blurred == pytest.approx(result.coef, abs=1e-4)
    assert _convex.least_error(factor, gamma, budget=-1.0) is None
