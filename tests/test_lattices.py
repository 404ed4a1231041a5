import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from kvq_ref import lattices


@pytest.mark.parametrize("shape", [(11, 7), (7, 11), (4, 3)])
@pytest.mark.parametrize(("build", "degree"), [(lattices.hexagonal, 6), (lattices.rectangular, 4)])
def test_inner_units_have_all_their_neighbours(build, degree, shape):
    counts = build(*shape).neighbours.sum(axis=1).reshape(shape)
    assert (counts[1:-1, 1:-1] == degree).all()
    assert counts[0].max() < degree


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, lambda edges: edges.tolist()])
def test_the_graph_of_a_grid_has_city_block_distances(form):
    grid = lattices.rectangular(3, 4)
    graph = lattices.graph(form(grid.neighbours))
    assert_array_equal(graph.distances, np.abs(grid.positions[:, None] - grid.positions).sum(-1))
    assert_array_equal(graph.neighbours, grid.neighbours)


def test_neighbourhood_takes_the_distance_unsquared():
    h = lattices.neighbourhood(lattices.chain(4).distances, reach=2.0)
    assert_allclose(h[0], np.exp(-np.arange(4) / 8))


def test_units_without_a_path_do_not_pull_each_other():
    distances = lattices.graph([[0, 1, 0], [1, 0, 0], [0, 0, 0]]).distances
    h = lattices.neighbourhood(distances, reach=5.0, scale_rows=True)
    assert_array_equal(h[2], [0, 0, 1])
    assert_allclose(h.sum(axis=1), 1)


@pytest.mark.parametrize("edges", [[[0, 1], [0, 0]], [[0, -1], [-1, 0]], [[0, 1]]])
def test_bad_graphs(edges):
    with pytest.raises(ValueError, match="adjacency"):
        lattices.graph(edges)
