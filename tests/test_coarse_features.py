"""With a few categories as features, different people have equal rows. Those are no copies."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from kvq_ref import ExemplarClassifier, KernelRSLVQ, distil
from kvq_ref.data import Dataset
from kvq_ref.experiments import compare

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, [4, 2, 2], size=(400, 3)).astype(float)
y = RANDOM.random(400) < np.where(X[:, 1] + (X[:, 0] == 0), 0.8, 0.2)
DENSE = KernelRSLVQ(batch_size=16, random_state=0)


def test_the_error_is_that_of_ordinary_cross_validation():
    (row,) = compare(Dataset("people", X, y, kind="vectors"), methods=[LogisticRegression()])
    expected = 1 - cross_val_score(LogisticRegression(), X, y).mean()
    assert row["test_error"] == pytest.approx(expected, abs=0.03)


def test_a_small_model_follows_the_dense_one():
    answers = DENSE.fit(X, y).predict(X)
    for size in 6, 8, 10, 12:
        assert np.mean(distil(DENSE, X, size).predict(X) == answers) > 0.99
    assert ExemplarClassifier(DENSE).fit(X, y).score(X, y) > DENSE.score(X, y) - 0.02
