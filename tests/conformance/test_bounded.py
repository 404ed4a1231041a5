from decimal import Decimal

import numpy as np
import pytest

from kvq_ref.conformance._judges.bounded import PRECISIONS

# Each formula takes x, y and the functions exp, log and sqrt of its arithmetic.
FORMULAS = {
    "expanded norm": lambda x, y, *_: (x * x).sum() - 2 * (x @ y) + (y * y).sum(),
    "quotient": lambda x, y, *_: ((x - y) / (x + y)).sum(),
    "gaussian": lambda x, y, exp, *_: 2 - 2 * exp(-((x - y) * (x - y)).sum()),
    "entropy": lambda x, y, exp, log, _: (x * log(x) - y * log(y)).sum(),
    "powers": lambda x, y, *f: f[2]((x**3).sum()) - ((1 + y) ** -2).sum(),
}
METHODS = [lambda x: x.exp(), lambda x: x.log(), lambda x: x.sqrt()]
EXACT = [Decimal.exp, np.vectorize(Decimal.ln), Decimal.sqrt]


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("name", FORMULAS)
def test_the_bound_covers_the_true_error_and_is_not_wild(name, dtype):
    formula, given, ratios = FORMULAS[name], PRECISIONS[dtype].given, []
    generator = np.random.default_rng(0)
    for _ in range(100):
        x = generator.uniform(0.1, 10, 3)
        x, y = np.array([x, x + generator.uniform(0, 10 ** generator.uniform(-4, 0), 3)], dtype)
        exact = formula(*(np.array([Decimal(float(t)) for t in z]) for z in (x, y)), *EXACT)
        bounded = formula(given(x), given(y), *METHODS)
        rounded = formula(x, y, np.exp, np.log, np.sqrt)
        errors = [abs(Decimal(float(value)) - exact) for value in (rounded, bounded.value)]
        ratios.append(float(sum(errors)) / bounded.error)
    assert 1e-3 < max(ratios) <= 1


def test_overflow_and_division_by_what_may_be_zero_have_no_bound():
    given = PRECISIONS["float32"].given
    with np.errstate(all="ignore"):
        assert given(100.0).exp().error == np.inf
        assert (given(1.0) / (given(1.0) - given(1 + 1e-9))).error == np.inf


def test_only_entries_within_rounding_of_the_least_tie_with_it():
    values = [1.0, 1 + 1e-9, 1.001]
    assert PRECISIONS["float32"].given(values).may_be_least().tolist() == [True, True, False]
    assert PRECISIONS["float64"].given(values).may_be_least().tolist() == [True, False, False]
