"""The oracle and the literal models share no code, so each is evidence for the other."""

import numpy as np
import pytest
from audit.papers import PAPERS

from kvq_ref.conformance import check

#: Sizes that loops over prototypes, and a search by brute force, can afford.
SHAPES = [(2, 2, 1), (3, 3, 2), (6, 5, 4), (7, 9, 3)]


@pytest.mark.parametrize("name", PAPERS)
def test_the_oracle_passes_the_literal_models(name):
    solver = name.startswith("exact")
    report = check(**{name: PAPERS[name]}, shapes=SHAPES, cases=7 if solver else 36)
    report.raise_for_failures()
    assert report[name].passed > 3 * report[name].undecidable


def test_the_oracle_fails_a_literal_step_with_another_rate():
    def faster(kernel, W, v, rate, reach):
        return PAPERS["neural_gas_step"](kernel, W, v, np.float64(1.001) * rate, reach)

    assert check(neural_gas_step=faster, shapes=SHAPES, cases=3).failures
