"""A gap must hold at any point, and must not depend on what a solver says."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls
from sparse_cases import generic, tie_free

from kvq_ref import sparse
from kvq_ref.conformance import strategies
from kvq_ref.sparse import _problem
from kvq_ref.sparse._exact import least_norm_bound
from kvq_ref.sparse._problem import tangent_gap

blurs = st.sampled_from([1e-4, 1e-2, 1.0])
convex_problems = pytest.mark.parametrize(
    ("method", "limit"),
    [(sparse.exact_hull, {}), (sparse.exact_l1, {"budget": 1.0})],
)


@settings(max_examples=20)
@given(tie_free(), strategies.coefficients(12, m=1, convex=True), blurs)
def test_gaps_bound_the_excess_of_a_point_that_is_not_optimal(case, others, blur):
    gram, gamma, other = case.gram, case.gamma, (others[0] + 1 / 12) / 2

    best = sparse.exact_hull(gram, gamma)
    coef = (1 - blur) * best.coef + blur * other
    assert 0 < case.error(coef) - best.error <= tangent_gap(gram, gamma, coef) + 1e-12

    best = sparse.exact_l1(gram, gamma, budget=0.8)
    coef = (1 - blur) * best.coef + blur * 0.8 * other
    assert 0 < case.error(coef) - best.error <= tangent_gap(gram, gamma, coef, 0.8) + 1e-12
    assert least_norm_bound(gram, gamma, best.error, gamma - coef) <= 0.8


@convex_problems
def test_a_wrong_answer_of_the_solver_shows_in_the_result_and_in_its_gap(
    monkeypatch, method, limit
):
    case = generic(3)
    optimum = method(case.gram, case.gamma, **limit)

    def without_one_atom(*arguments, **options):
        weights, residual = nnls(*arguments, **options)
        if np.count_nonzero(weights) > 2:
            weights[np.where(weights > 0, weights, np.inf).argmin()] = 0.0
        return weights, residual

    monkeypatch.setattr(_problem, "nnls", without_one_atom)
    result = method(case.gram, case.gamma, **limit)
    assert 1e-5 < result.error - optimum.error <= result.gap
