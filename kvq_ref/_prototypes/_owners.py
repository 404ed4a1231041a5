"""A prototype's owner is its class, or its unit in a map or gas. An owner may have several rows."""

import numpy as np

from kvq_ref._util.types import Indices, Mask, Matrix


def by_owner(distances: Matrix, owners: Indices) -> Matrix:
    """Merge the columns of each owner: a point is as near to it as to the nearest of its rows.

    >>> by_owner(np.array([[3.0, 1.0, 2.0]]), owners=np.array([0, 0, 1]))
    array([[1., 2.]])
    """
    order = owners.argsort(kind="stable")
    firsts = np.searchsorted(owners[order], np.arange(owners.max() + 1))
    return np.minimum.reduceat(distances[:, order], firsts, axis=1)


def own_prototypes(owners: Indices) -> Mask:
    """Return a row for each class that marks its prototypes."""
    return np.unique(owners)[:, None] == owners
