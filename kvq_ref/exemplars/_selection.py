"""Which columns of the raw matrix to keep: least squares on a few of them."""

from functools import cached_property
from math import comb
from typing import NamedTuple

import numpy as np

from kvq_ref._util.scales import ROUNDING
from kvq_ref._util.types import Indices, Mask, Matrix, Vector
from kvq_ref.exemplars._group_lasso import group_lasso_support
from kvq_ref.sparse import Search, SearchTooLarge

METHODS = ("greedy", "exchange", "group_lasso", "best_subset")

#: The limit on supports × prototypes for ``"best_subset"``. It takes under a minute.
MAX_WORK = 2 * 10**9

#: Added to the diagonal of FᵀF, just above its rounding error, so that no block of it is singular.
RIDGE = 1e-13


class Choice(NamedTuple):
    """A support, the unexplained share of the scores' variance, and any duality gap."""

    support: Indices
    residual: float
    gap: float | None


class Selection:
    r"""The problem of choosing `size` columns S of the proximities F that fit the scores T.

    .. math:: \min_{S, W, b}\ \|T - F_S W - \mathbf{1} b^\top\|^2

    F's diagonal is clipped first. Centring F and T removes b, and scaling each column to length 1
    removes the data's scale. Only the marked `rows` count.

    Examples
    --------
    >>> F = np.random.default_rng(0).normal(size=(6, 6))
    >>> Selection(F, T=5 + 2 * F[:, [1]] - F[:, [4]]).choose(2, "best_subset").support.tolist()
    [1, 4]
    """

    def __init__(self, F: Matrix, T: Matrix, rows: Mask | slice = slice(None)) -> None:
        self.raw, self.rows = F, rows
        self.F, _ = normalised(without_self_proximity(F, np.arange(len(F)))[rows])
        targets, lengths = normalised(T[rows])
        shares = lengths / (lengths.max() or 1.0)
        self.T = targets * shares / (np.linalg.norm(shares) or 1.0)

    @cached_property
    def search(self) -> Search:
        """The same problem in terms of G = FᵀF and C = FᵀT."""
        return Search(self.F.T @ self.F, self.F.T @ self.T, np.full(len(self.raw), RIDGE))

    def choose(self, size: int, method: str) -> Choice:
        """Return at most `size` columns: fewer if more would fit no better, but at least one."""
        gap = None
        if size == len(self.raw):
            support = np.arange(size)
        elif method == "greedy":
            support = self.search.greedy(size)
        elif method == "exchange":
            support = self.search.exchange(size)
        elif method == "best_subset":
            if not can_try_all(size, len(self.raw), self.T.shape[1]):
                raise SearchTooLarge(
                    f"There are too many ways to choose {size} of {len(self.raw)} points to try "
                    'them all. Ask for fewer exemplars, or use method="exchange".'
                )
            support = self.search.best(size)
        else:
            support, gap = group_lasso_support(self.F, self.T, size)
        support = np.sort(support) if len(support) else np.arange(1)
        return Choice(support, misfit(self.F[:, support], self.T) ** 2, gap)

    def columns(self, support: Indices) -> Matrix:
        """Return the chosen columns: the raw ones, unless the clipped ones fit clearly better.

        So if the raw columns can give the dense scores exactly, the small model does.
        """
        raw = self.raw[:, support]
        raw, clipped = raw[self.rows], without_self_proximity(raw, support)[self.rows]
        gain = misfit(normalised(raw)[0], self.T) - misfit(self.F[:, support], self.T)
        return clipped if gain > 1e-6 else raw


def can_try_all(size: int, n: int, m: int) -> bool:
    """Say whether best_subset stays within MAX_WORK. Above size 4, a support counts (size/4)⁶."""
    return comb(n, size) <= MAX_WORK / m / max(size / 4, 1) ** 6


def without_self_proximity(F: Matrix, points: Indices) -> Matrix:
    """Clip each point's proximity to itself into the range of the rest of its column.

    F has a row for every training point, and a column for each of `points`.

    No new object is as close to an exemplar as the exemplar itself. Left as it is, that one entry
    can outweigh all the others in its column.

    >>> F = np.array([[9.0, 2, 1], [2, 9, 3], [1, 3, 2]])
    >>> without_self_proximity(F, np.arange(3)).diagonal()
    array([2., 3., 2.])
    """
    clipped, columns = F.copy(), np.arange(len(points))
    clipped[points, columns] = F[points - 1, columns]  # any other entry of the column
    clipped[points, columns] = F[points, columns].clip(clipped.min(axis=0), clipped.max(axis=0))
    return clipped


def normalised(F: Matrix) -> tuple[Matrix, Vector]:
    """Return the columns centred and of length 1, and their lengths. A constant one becomes 0."""
    peaks = np.abs(F).max(axis=0).clip(min=np.finfo(float).tiny)
    columns = F / peaks  # so that no square overflows
    columns -= columns.mean(axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->j", columns, columns))  # norm would copy the matrix
    lengths[np.ptp(columns, axis=0) <= ROUNDING] = 0.0
    columns /= np.where(lengths > 0, lengths, np.inf)
    return columns, lengths * peaks


def misfit(columns: Matrix, T: Matrix) -> float:
    """Return the least ‖T − columns W‖ over all W."""
    return float(np.linalg.norm(T - columns @ np.linalg.lstsq(columns, T)[0]))
