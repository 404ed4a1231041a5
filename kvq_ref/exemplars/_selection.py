"""Which columns of the raw matrix to keep: least squares on a few of them."""

from functools import cached_property
from math import comb
from typing import NamedTuple

import numpy as np

from kvq_ref._util.scales import ROUNDING
from kvq_ref._util.types import Indices, Matrix, Vector
from kvq_ref.exemplars._group_lasso import group_lasso_support
from kvq_ref.sparse import Search, SearchTooLarge

METHODS = ("greedy", "exchange", "group_lasso", "best_subset")

#: The most supports that ``"best_subset"`` tries, times the prototypes: under a minute's work.
MAX_WORK = 2 * 10**9

#: Added to the Gram matrix of unit columns: just above its rounding, it makes any support regular.
RIDGE = 1e-13


class Choice(NamedTuple):
    """A support, the share of the scores' variance that it leaves, and the group lasso's gap."""

    support: Indices
    residual: float
    gap: float | None


class Selection:
    r"""The problem of choosing `size` columns S of the proximities F that fit the scores T.

    .. math:: \min_{S, W, b}\ \|T - F_S W - \mathbf{1} b^\top\|^2

    F's diagonal is clipped first. Centring F and T removes b, and unit lengths remove the data's
    scale.

    Examples
    --------
    >>> F = np.random.default_rng(0).normal(size=(6, 6))
    >>> Selection(F, T=5 + 2 * F[:, [1]] - F[:, [4]]).choose(2, "best_subset").support.tolist()
    [1, 4]
    """

    def __init__(self, F: Matrix, T: Matrix) -> None:
        self.raw, self.clipped = F, without_self_proximity(F)
        self.F, _ = unit_columns(self.clipped)
        targets, lengths = unit_columns(T)
        shares = lengths / (lengths.max() or 1.0)
        self.T = targets * shares / (np.linalg.norm(shares) or 1.0)

    @cached_property
    def search(self) -> Search:
        """The same problem in terms of G = FᵀF and C = FᵀT."""
        return Search(self.F.T @ self.F, self.F.T @ self.T, np.full(len(self.F), RIDGE))

    def choose(self, size: int, method: str) -> Choice:
        """Return at most `size` columns: fewer if more would fit no better, but at least one."""
        gap = None
        if size == len(self.F):
            support = np.arange(size)
        elif method == "greedy":
            support = self.search.greedy(size)
        elif method == "exchange":
            support = self.search.exchange(size)
        elif method == "best_subset":
            _check_reach(size, *self.T.shape)
            support = self.search.best(size)
        else:
            support, gap = group_lasso_support(self.F, self.T, size)
        support = np.sort(support) if len(support) else np.arange(1)
        return Choice(support, misfit(self.F[:, support], self.T) ** 2, gap)

    def columns(self, support: Indices) -> Matrix:
        """Return the columns to weigh: the raw ones, unless the clipped ones fit clearly better.

        So the dense scores return exactly wherever the raw columns can give them.
        """
        raw, clipped = self.raw[:, support], self.clipped[:, support]
        gain = misfit(unit_columns(raw)[0], self.T) - misfit(self.F[:, support], self.T)
        return clipped if gain > 1e-6 else raw


def _check_reach(size: int, n: int, m: int) -> None:
    """Refuse too long a search. Above four columns, each support costs much more."""
    if comb(n, size) > MAX_WORK / m / max(size / 4, 1) ** 6:
        raise SearchTooLarge(
            f"There are too many ways to choose {size} of {n} points for best_subset to try them "
            'all. Ask for fewer exemplars, or use method="exchange".'
        )


def without_self_proximity(F: Matrix) -> Matrix:
    """Clip each point's proximity to itself into the range of the rest of its column.

    No new object is as close to an exemplar as the exemplar itself. Left as it is, that one entry
    can outweigh all the others in its column.

    >>> without_self_proximity(np.array([[9.0, 2, 1], [2, 9, 3], [1, 3, 2]])).diagonal()
    array([2., 3., 2.])
    """
    others, clipped = F.copy(), F.copy()
    np.fill_diagonal(others, np.roll(F, 1, axis=0).diagonal())  # any other entry of the column
    np.fill_diagonal(clipped, F.diagonal().clip(others.min(axis=0), others.max(axis=0)))
    return clipped


def unit_columns(F: Matrix) -> tuple[Matrix, Vector]:
    """Return the columns centred and of length 1, and their lengths. A constant one becomes 0."""
    peaks = np.abs(F).max(axis=0).clip(min=np.finfo(float).tiny)
    columns = F / peaks  # so that no square overflows
    columns -= columns.mean(axis=0)
    lengths = np.linalg.norm(columns, axis=0)
    lengths[np.ptp(columns, axis=0) <= ROUNDING] = 0.0
    return columns / np.where(lengths > 0, lengths, np.inf), lengths * peaks


def misfit(columns: Matrix, T: Matrix) -> float:
    """Return the least ‖T − columns W‖ over all W."""
    return float(np.linalg.norm(T - columns @ np.linalg.lstsq(columns, T)[0]))
