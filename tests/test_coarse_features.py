"""Equal rows of several classes may be different people or noisy copies. Only groups can tell."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from kvq_ref import ExemplarClassifier, KernelRSLVQ, distil
from kvq_ref.data import Dataset
from kvq_ref.experiments import compare

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, [4, 2, 2], size=(400, 3)).astype(float)
y = RANDOM.random(400) < np.where(X[:, 1] + (X[:, 0] == 0), 0.8, 0.2)
DENSE = KernelRSLVQ(batch_size=16, random_state=0)


def test_the_error_is_that_of_ordinary_cross_validation():
    people = Dataset("people", X, y, kind="vectors", groups=range(400))
    (row,) = compare(people, methods=[LogisticRegression()])
    expected = 1 - cross_val_score(LogisticRegression(), X, y).mean()
    assert row["test_error"] == pytest.approx(expected, abs=0.03)


def test_a_small_model_follows_the_dense_one():
    answers = DENSE.fit(X, y).predict(X)
    for size in 6, 8, 10, 12:
        assert np.mean(distil(DENSE, X, size).predict(X) == answers) > 0.99
    small = ExemplarClassifier(DENSE).fit(X, y, groups=range(400))
    assert small.score(X, y) > DENSE.score(X, y) - 0.02


def test_copies_with_noisy_labels_do_not_leak():
    """The classes are random, so no method can beat guessing on a new object."""
    random, objects = np.random.default_rng(0), np.repeat(np.arange(200), 3)
    copies = random.normal(size=(200, 10))[objects]
    labels = (random.random(200) < 0.5)[objects] ^ (random.random(600) < 0.15)
    data, nearest = Dataset("copies", copies, labels, "vectors"), KNeighborsClassifier(1)
    with pytest.raises(ValueError, match="equal row of another class"):
        compare(data, methods=[nearest])
    (row,) = compare(replace(data, groups=objects), methods=[nearest])
    assert row["test_error"] == pytest.approx(0.5, abs=0.1)


def test_the_size_is_not_chosen_on_a_guess():
    with pytest.raises(ValueError, match="groups="):
        ExemplarClassifier(DENSE).fit(X, y)
