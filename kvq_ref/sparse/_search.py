"""Search for the few atoms that fit one or several targets best: by swaps, or by trying all.

For a positive definite M and a vector b, the *gain* of a support S is b_Sᵀ M_SS⁻¹ b_S, reached by
the weights x = M_SS⁻¹ b_S.

To try all supports, many thousands at a time, each is split into a *head* and one last atom j. With
the Cholesky factor M_HH = UᵀU of the head, z = U⁻ᵀ b_H and u = U⁻ᵀ M_Hj,

    gain(H + j) = zᵀz + (b_j − uᵀz)² / (M_jj − uᵀu),

where the denominator is a Schur complement. So one factor serves all last atoms. With several
targets b, their gains add up.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, islice
from typing import TypeAlias

import numpy as np

from kvq_ref._util.arrays import Array, Indices, Mask, Matrix, Vector

Atoms: TypeAlias = Sequence[int] | Indices

#: About how many numbers one batch of heads holds. It bounds the memory, and fits a CPU's cache.
_BATCH_NUMBERS = 400_000


@dataclass(frozen=True, eq=False)
class Search:
    r"""Least squares on a few atoms, from their Gram matrix M and their products b with targets.

    On a support S, the weights :math:`W = M_{SS}^{-1} b_S` lower the squared error by the *gain*
    :math:`\operatorname{tr} b_S^\top W`. Each method returns a support of large gain. It has fewer
    than `size` atoms if more would gain nothing.

    Parameters
    ----------
    gram : ndarray of shape (n, n)
    products : ndarray of shape (n, targets)
    ridge : ndarray of shape (n,)
        Positive, just above the rounding of `gram`, and added to its diagonal. It makes singular
        supports regular, and charges huge weights for the rounding that they magnify.
    positive : bool
        Whether a support counts only if all its weights are positive. It needs a single target.

    Examples
    --------
    The third atom is the best single one, which misleads the greedy search.

    >>> atoms = np.array([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [1.0, 1.0, 0.5]])
    >>> search = Search(atoms @ atoms.T, atoms @ [[1.1], [1.0], [0.0]], ridge=np.full(3, 1e-12))
    >>> search.greedy(2).tolist(), search.exchange(2, start=[2]).tolist()
    ([2, 0], [0, 1])
    """

    gram: Matrix
    products: Matrix
    ridge: Vector
    positive: bool = False

    def gain(self, support: Atoms) -> float:
        """Return how much the best weights on a support lower the squared error."""
        return float(self._gains(np.asarray(support, dtype=np.intp)[None])[0])

    def greedy(self, size: int, start: Atoms = ()) -> Indices:
        """Add the atom that gains most, again and again. They come back in order of entry."""
        return self._climb(size, [start], swaps=False)

    def exchange(self, size: int, start: Atoms = (), restarts: int = 0) -> Indices:
        """Complete `start` greedily, then make the best swap of two atoms until none gains.

        The `restarts` best single atoms are further starts, and the best end is returned.
        """
        gains = self._gains(np.arange(len(self.gram))[:, None])
        singles = np.argsort(-gains, kind="stable")[:restarts]
        return np.sort(self._climb(size, [start, *singles[gains[singles] > 0, None]]))

    def best(self, size: int) -> Indices:
        """Try every support of this size."""
        good = self.exchange(size)
        better, _ = self.beat(self.gain(good), size)
        return good if better is None else np.sort(better)

    def beat(self, gain: float, size: int) -> tuple[Indices | None, float]:
        """Return the best support of this size and its gain, or None and `gain` if none beats that.

        The axes are p within a head, h for the heads, j for the last atoms and t for the targets.
        """
        best, diagonal = None, self.gram.diagonal() + self.ridge
        for heads in _heads(len(diagonal), size, self.products.shape[1]):
            lowest = heads.min(axis=0, initial=len(diagonal))  # The last atom has a lower index.
            U, z, u = self._eliminated(heads, width := lowest.max())
            residual = self.products.T[:, None, :width] - np.einsum("pth,phj->thj", z, u)
            schur = diagonal[:width] - np.einsum("phj,phj->hj", u, u)
            squared, own = np.einsum("thj,thj->hj", residual, residual), (z * z).sum(axis=(0, 1))
            # Test the gains without a division, and go on with the few that pass.
            h, j = np.divmod(np.flatnonzero(squared > (gain - own)[:, None] * schur), width)
            pivot, counts = np.maximum(schur[h, j], self.ridge[j] / 2), j < lowest[h]
            if self.positive:
                last = residual[0, h, j] / pivot
                counts &= (last > 0) & _all_positive(U[..., h], z[:, 0, h] - u[:, h, j] * last)
            gains = np.where(counts, own[h] + squared[h, j] / pivot, -np.inf)
            if gains.max(initial=gain) > gain:
                winner = gains.argmax()
                best, gain = np.append(j[winner], heads[:, h[winner]]), float(gains[winner])
        return best, gain

    def _eliminated(self, heads: Indices, width: int) -> tuple[Array, Array, Array]:
        """Return each head's U, z, and u for the first `width` atoms, by Cholesky's method."""
        U = np.hstack([self.gram[heads[:, None], heads], self.products[heads].mT])  # beside it, z
        u = self.gram[heads, :width]
        for p, ridge in enumerate(self.ridge[heads]):
            if p:
                U[p, p:] -= np.einsum("qh,qch->ch", U[:p, p], U[:p, p:])
                u[p] -= np.einsum("qh,qhj->hj", U[:p, p], u[:p])
            U[p, p] = np.maximum(U[p, p] + ridge, ridge / 2)
            scale = 1 / np.sqrt(U[p, p])
            U[p, p:] *= scale
            u[p] *= scale[:, None]
        return U[:, : len(heads)], U[:, len(heads) :], u

    def _climb(self, size: int, starts: Iterable[Atoms], swaps: bool = True) -> Indices:
        """Add or swap atoms while the gain rises, from all starts at once. Return the best end.

        Climbs that meet at a support go on as one.
        """
        waiting = [np.asarray(start, dtype=np.intp) for start in starts]
        seen = {frozenset(support.tolist()) for support in waiting}
        ends: list[tuple[float, Indices]] = []
        while waiting:
            length = min(map(len, waiting))
            supports = np.array([support for support in waiting if len(support) == length])
            waiting = [support for support in waiting if len(support) > length]
            gains, moved = self._gains(supports), list[Indices]()
            for swap in [False] * (length < size) + [True] * (swaps and length > 0):
                stuck, better = self._best_moves(supports, gains, swap)
                supports, gains, moved = supports[stuck], gains[stuck], moved + better
            ends += zip(gains, supports, strict=True)
            for support in moved:
                if (atoms := frozenset(support.tolist())) not in seen:
                    seen.add(atoms)
                    waiting.append(support)
        return max(ends, key=lambda end: end[0])[1]

    def _best_moves(
        self, supports: Indices, gains: Vector, swap: bool
    ) -> tuple[Mask, list[Indices]]:
        """Mark the supports that no addition, or no `swap`, improves. Return the others, moved."""
        change, length = self._changes(supports, swap), supports.shape[1]
        stuck, moved = np.ones(len(supports), dtype=bool), list[Indices]()
        while len(rows := np.flatnonzero(stuck & (change.max(axis=(1, 2)) > 0))):
            best = change[rows].reshape(len(rows), -1).argmax(axis=1)
            i, j = np.divmod(best, len(self.gram))
            tried = supports[rows] if swap else np.column_stack([supports[rows], j])
            tried[np.arange(len(rows)), i if swap else length] = j
            # Moves are ranked by update formulae, which rounding can spoil: recompute the gain.
            is_better = self._gains(tried) > gains[rows]
            moved += list(tried[is_better])
            stuck[rows[is_better]], change[rows, i, j] = False, 0.0
        return stuck, moved

    def _changes(self, supports: Indices, swap: bool) -> Array:
        """Return what each support s gains by taking atom j, with `swap` in place of its i-th.

        The support fits the atoms with the weights A, and the targets with W. R holds each atom's
        products with the targets' residuals, and d its squared distance from the support's span.
        Adding j gains ‖Rⱼ‖² / dⱼ. With B = M_SS⁻¹, dropping i first loses ‖Wᵢ‖² / Bᵢᵢ, adds
        AᵢⱼWᵢ / Bᵢᵢ to Rⱼ, and adds Aᵢⱼ² / Bᵢᵢ to dⱼ. Moves that do not count get 0.
        """
        blocks, rows = self._blocks(supports), self.gram[supports]
        both = np.linalg.solve(blocks, np.concatenate([rows, self.products[supports]], axis=2))
        A, W = np.split(both, [len(self.gram)], axis=2)
        R = self.products.T - W.mT @ rows
        d = (self.gram.diagonal() - np.einsum("sij,sij->sj", A, rows)).clip(min=0) + self.ridge
        R2, W2, d = np.einsum("stj,stj->sj", R, R)[:, None], np.vecdot(W, W), d[:, None]
        if swap:
            inverse = np.linalg.inv(blocks)
            B = inverse.diagonal(axis1=1, axis2=2)[..., None]
            d, change = np.abs(B) * d + A**2, B * R2 + 2 * A * (W @ R) - d * W2[..., None]
        change = (change if swap else R2) / d
        # The ridge adds Σ ridgeᵢ ‖Wᵢ‖² to the error. A duplicate atom lowers that term by sharing a
        # weight, but fits no better. So a change counts only if it exceeds twice the term.
        change *= change > 2 * np.vecdot(self.ridge[supports], W2)[:, None, None]
        np.put_along_axis(change, supports[:, None], 0.0, axis=2)
        if self.positive:  # Skip the moves whose predicted weights include a clearly negative one.
            s, i, j = np.nonzero(change)
            a, w, r = A[s, :, j], W[s, :, 0], R[s, 0, j]
            entering = (B[s, i, 0] * r + A[s, i, j] * W[s, i, 0] if swap else r) / d[s, i, j]
            staying = w - a * entering[:, None]
            if swap:
                staying -= inverse[s, i] * (staying[np.arange(len(s)), i] / B[s, i, 0])[:, None]
            is_negative = (staying < -1e-6 * w.sum(axis=1, keepdims=True)).any(axis=1)
            change[s, i, j] *= (entering > 0) & ~is_negative
        return change

    def _gains(self, supports: Indices) -> Vector:
        """Return the `gain` of each row, or −∞ if its weights must be `positive` and are not."""
        products = self.products[supports]
        weights = np.linalg.solve(self._blocks(supports), products)
        gains = np.einsum("sit,sit->s", products, weights)
        return np.where(self.positive & (weights <= 0).any(axis=(1, 2)), -np.inf, gains)

    def _blocks(self, supports: Indices) -> Array:
        """Return M_SS, with the ridge, for each row S."""
        ridges = self.ridge[supports][..., None] * np.eye(supports.shape[1])
        return self.gram[supports[..., None], supports[:, None]] + ridges


def _heads(n: int, size: int, targets: int) -> Iterator[Indices]:
    """Yield all heads in batches, one head a column."""
    if size == 1:
        yield np.empty((0, 1), dtype=np.intp)
    indices = chain.from_iterable(combinations(range(1, n), size - 1))
    batch = max(_BATCH_NUMBERS // (n * (size + targets - 1)), 1) * (size - 1)
    while len(flat := np.fromiter(islice(indices, batch), dtype=np.intp)):
        yield flat.reshape(-1, size - 1).T.copy()


def _all_positive(U: Array, right: Matrix) -> Mask:
    """Say for each column whether the solution of U x = right is positive."""
    for p in reversed(range(len(right))):
        right[p] /= U[p, p]
        right[:p] -= U[:p, p] * right[p]
    return right.min(axis=0, initial=np.inf) > 0
