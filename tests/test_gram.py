"""The kernel that the solvers see must be the user's matrix, up to that matrix's own rounding."""

import numpy as np
import pytest

from kvq_ref._gram import checked


@pytest.mark.parametrize("seed", range(5))
def test_fixed_decimals_are_not_magnified_by_short_points(seed):
    points = np.random.default_rng(seed).normal(size=(30, 4))
    points[:10] /= 1000  # whose similarities keep one digit or none
    stored = np.round(points @ points.T, 6)
    gram = checked(stored)
    kernel = gram.kernel("a solver")[0] * gram.scale
    # Rounding by 5e-7 moves no eigenvalue by more than 30 times that, and a flip doubles it.
    assert np.linalg.norm(kernel - stored, 2) <= 2 * 30 * 5e-7
    assert np.linalg.eigvalsh(kernel)[0] > -1e-12
