import math

import numpy as np
import pytest
from sklearn.datasets import load_digits

from kvq_ref.data import digits

DATA = digits()


def test_the_distances_equal_a_literal_loop():
    def directed(a, b):
        return sum(min(math.dist(p, q) for q in b) for p in a) / len(a)

    ink = [[(y, x) for y in range(8) for x in range(8) if im[y, x] >= 8] for im in DATA.images]
    for i in range(0, 300, 13):
        for j in range(0, 300, 7):
            literal = max(directed(ink[i], ink[j]), directed(ink[j], ink[i]))
            assert DATA.matrix[i, j] == pytest.approx(literal, rel=1e-13)


def test_names_lead_back_to_thirty_images_of_each_digit():
    source = load_digits()
    indices = [int(name.split("#")[1]) for name in DATA.names]
    np.testing.assert_array_equal(source.images[indices], DATA.images)
    np.testing.assert_array_equal(source.target[indices], DATA.labels)
    assert np.bincount(DATA.labels).tolist() == [30] * 10
    assert DATA.kind == "distances"


def test_the_distances_break_the_triangle_inequality():
    shortest_detour = np.array([(row + DATA.matrix).min(axis=1) for row in DATA.matrix])
    assert np.any(shortest_detour < DATA.matrix - 0.01)
