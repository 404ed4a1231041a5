"""Several rows may stand for one class or unit."""

import numpy as np

from kvq_ref._util.types import Indices, Mask, Matrix


def by_unit(distances: Matrix, units: Indices) -> Matrix:
    """Merge the columns of each unit: a point is as near to it as to the nearest of its rows.

    >>> by_unit(np.array([[3.0, 1.0, 2.0]]), units=np.array([0, 0, 1]))
    array([[1., 2.]])
    """
    order = units.argsort(kind="stable")
    firsts = np.searchsorted(units[order], np.arange(units.max() + 1))
    return np.minimum.reduceat(distances[:, order], firsts, axis=1)


def own_prototypes(units: Indices) -> Mask:
    """Return a row for each class that marks its prototypes."""
    return np.unique(units)[:, None] == units
