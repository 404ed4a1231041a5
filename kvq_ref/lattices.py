"""The lattices of a self-organising map, and the neighbourhood on them."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from kvq_ref._util import check
from kvq_ref._util.arrays import Mask, Matrix

__all__ = ["Lattice", "chain", "graph", "hexagonal", "neighbourhood", "rectangular"]

#: A lattice's tables are units × units, so a map refuses a larger shape.
_MOST_UNITS = 10_000


@dataclass(frozen=True, eq=False)
class Lattice:
    """The units of a map. On a grid they are numbered row by row."""

    #: ``"rectangular"``, ``"hexagonal"``, ``"chain"`` or ``"graph"``.
    kind: str
    #: Rows and columns, or the number of units of a chain or graph.
    shape: tuple[int, ...]
    #: The distance of each pair of units, not squared.
    distances: Matrix
    #: Which pairs of units share an edge.
    neighbours: Mask
    #: Each unit's (x, y) in the plane; None for a graph.
    positions: Matrix | None

    def __len__(self) -> int:
        return len(self.distances)


def rectangular(rows: int, columns: int) -> Lattice:
    """Return a square grid, where an inner unit has four neighbours.

    >>> rectangular(3, 3).neighbours.sum(axis=1)
    array([2, 3, 2, 3, 4, 3, 2, 3, 2])
    """
    row, column = _grid(rows, columns)
    return _planar("rectangular", (rows, columns), x=column, y=row)


def hexagonal(rows: int, columns: int) -> Lattice:
    """Return a honeycomb with every odd row shifted right, where an inner unit has six neighbours.

    >>> hexagonal(3, 3).neighbours.sum(axis=1)
    array([2, 4, 3, 5, 6, 3, 2, 4, 3])
    """
    row, column = _grid(rows, columns)
    return _planar("hexagonal", (rows, columns), x=column + row % 2 / 2, y=row * np.sqrt(3) / 2)


def chain(length: int) -> Lattice:
    """Return units in a line.

    >>> chain(4).distances[0]
    array([0., 1., 2., 3.])
    """
    row, column = _grid(1, length)
    return _planar("chain", (length,), x=column, y=row)


def graph(adjacency: ArrayLike) -> Lattice:
    """Return the lattice of a graph, with the length of the shortest path as the distance.

    `adjacency` is symmetric, dense or sparse, and holds each edge's length (True counts as 1) and
    0 elsewhere. Units that no path joins are infinitely far apart, and never pull each other.

    >>> ring = np.roll(np.eye(4), 1, axis=1) + np.roll(np.eye(4), -1, axis=1)
    >>> graph(ring).distances[0]
    array([0., 1., 2., 1.])
    """
    dense = sparse.coo_array(adjacency).toarray() if sparse.issparse(adjacency) else adjacency
    lengths = check.square("The lattice's adjacency matrix", dense)
    if (lengths < 0).any() or (lengths != lengths.T).any():
        raise ValueError(
            "The lattice's adjacency matrix must be symmetric and not negative: "
            "give each edge its length in both directions, and 0 where there is no edge."
        )
    edges = (lengths > 0) & ~np.eye(len(lengths), dtype=bool)
    return Lattice("graph", (len(lengths),), shortest_path(sparse.csr_array(lengths)), edges, None)


def read_lattice(lattice: Any, shape: Any) -> Lattice:
    """Return the lattice that a map's parameters `lattice` and `shape` describe."""
    if not isinstance(lattice, str):
        return lattice if isinstance(lattice, Lattice) else graph(lattice)
    check.choice("lattice", lattice, ("rectangular", "hexagonal", "chain"))
    sides = [check.count("Each side of shape", side) for side in np.ravel(shape).tolist()]
    if len(sides) not in (1, 2) or prod(sides) > _MOST_UNITS:
        raise ValueError(
            f"shape must be (rows, columns) or a chain's length, with at most {_MOST_UNITS:,} "
            f"units in all, not {shape!r}."
        )
    if lattice == "hexagonal" and len(sides) == 1:
        raise ValueError(f"A hexagonal lattice needs shape=(rows, columns), not {shape!r}.")
    if lattice == "chain" or len(sides) == 1:
        return chain(prod(sides))
    return hexagonal(*sides) if lattice == "hexagonal" else rectangular(*sides)


def neighbourhood(distances: Matrix, reach: float, scale_rows: bool = False) -> Matrix:
    r"""Return how strongly a winner pulls each unit (Villmann et al. 2015, below eq. 2.1).

    .. math:: h(r, j) = \exp\left(-\frac{\|r - j\|}{2\sigma^2}\right)

    where :math:`\|r - j\|` is the distance on the lattice, **not** squared, and :math:`\sigma` is
    `reach`. Border units have the least sums :math:`\sum_j h(r, j)`, and so win Heskes' contest
    too often. `scale_rows` cures that by making each of these sums 1.

    >>> neighbourhood(chain(3).distances, reach=1.0)[0].round(3)
    array([1.   , 0.607, 0.368])
    """
    h = np.exp(-distances / (2 * max(reach, 1e-100) ** 2))  # a smaller reach² would round to 0
    return h / h.sum(axis=1, keepdims=True) if scale_rows else h


def _grid(rows: int, columns: int) -> Matrix:
    shape = [check.count("Each side of a lattice's shape", side) for side in (rows, columns)]
    return np.indices(shape, dtype=float).reshape(2, -1)


def _planar(kind: str, shape: tuple[int, ...], x: Matrix, y: Matrix) -> Lattice:
    positions = np.column_stack([x, y])
    distances = cdist(positions, positions)
    return Lattice(kind, tuple(map(int, shape)), distances, np.isclose(distances, 1), positions)
