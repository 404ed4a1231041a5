"""Try every support of one size, many thousands at a time.

For a positive definite M and a vector b, the *gain* of a support S is b_Sᵀ M_SS⁻¹ b_S, reached by
the weights x = M_SS⁻¹ b_S. A support is split into a *head* and one last atom j. With the
Cholesky factor M_HH = UᵀU of the head, z = U⁻ᵀ b_H and u = U⁻ᵀ M_Hj,

    gain(H + j) = zᵀz + (b_j − uᵀz)² / (M_jj − uᵀu),

where the denominator is a Schur complement. So one factor serves all last atoms. With several
targets b, their gains add up.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, combinations, islice
from math import comb, prod

import numpy as np

from kvq_ref._util.types import Array, Indices, Mask, Matrix, Vector
from kvq_ref._util.validation import check_count

#: About how many numbers one batch of heads holds. It bounds the memory, and fits a CPU's cache.
_BATCH_NUMBERS = 400_000


class SearchTooLarge(ValueError):
    """A search would try more than `max_subsets` supports. It is refused before it starts."""


def check_search(n: int, sizes: Iterable[int], max_subsets: int, greedy: str) -> None:
    """Refuse a search over too many supports, and name the `greedy` method as a way out."""
    max_subsets, count = check_count("max_subsets", max_subsets), 0
    for size in sizes:
        count += comb(n, size)
        if count > max_subsets:
            raise SearchTooLarge(
                f"The search among {n} points would try at least {min(count, 10**18):,} supports, "
                f"but max_subsets is {max_subsets:,}. Lower k, raise max_subsets, or use {greedy}."
            )


def best_support(
    matrix: Matrix,
    targets: Matrix,
    ridge: Vector,
    size: int,
    to_beat: float,
    *,
    positive: bool = False,
    needed: Mask | None = None,
) -> tuple[Indices | None, float]:
    """Return the support with the largest gain above `to_beat`, or None, and the gain to beat now.

    M is `matrix` with `ridge` added to its diagonal, and b is each column of `targets`.
    With `positive`, a support counts only if all its weights are positive; with `needed`, only if
    it holds one of those atoms.
    """
    needed = np.ones(len(matrix), dtype=bool) if needed is None else needed
    # Put the needed atoms first. A support's last atom j has its lowest index, so the support holds
    # a needed atom exactly if j < n_needed.
    order = np.argsort(~needed, kind="stable")
    matrix, ridge, targets = matrix[order[:, None], order], ridge[order], targets[order]
    matrix[np.diag_indices_from(matrix)] += ridge
    search = _Batches(matrix, ridge, targets.T.copy(), positive)
    best, n_needed = None, int(needed.sum())
    for heads in _heads(len(matrix), size, targets.shape[1]):
        width = min(heads[0, -1], n_needed) if size > 1 else n_needed
        if found := search.best_of_batch(heads, width, to_beat):
            best, to_beat = order[found[0]], found[1]
    return best, to_beat


class _Batches:
    """A search's input and memory. Axes: p, q in a head; h heads; j last atoms; t targets."""

    def __init__(self, matrix: Matrix, ridge: Vector, targets: Matrix, positive: bool) -> None:
        self.matrix, self.targets, self.positive = matrix, targets, positive
        self.least_pivot = ridge / 2
        self._memory = np.empty(0)

    def best_of_batch(
        self, heads: Indices, width: int, to_beat: float
    ) -> tuple[Indices, float] | None:
        """Complete each head with each of the first `width` atoms; return the best that counts."""
        planes = self._planes(len(heads) + len(self.targets) + 3, heads.shape[1], width)
        u, residual, (schur, squared, bar) = np.split(planes, [len(heads), -3])
        upper, z = self._eliminate(heads, u, spare=bar)
        head_gain = np.einsum("tph,tph->h", z, z)
        np.einsum("phj,tph->thj", u, z, out=residual)
        np.subtract(self.targets[:, None, :width], residual, out=residual)  # b_j − uᵀz
        np.einsum("thj,thj->hj", residual, residual, out=squared)
        np.einsum("phj,phj->hj", u, u, out=schur)
        np.subtract(self.matrix.diagonal()[:width].copy(), schur, out=schur)  # M_jj − uᵀu
        # Test gain > to_beat without dividing by `schur`. Only the few that pass get their gain.
        better = squared > np.multiply((to_beat - head_gain)[:, None], schur, out=bar)
        flat = np.flatnonzero(better & (residual[0] > 0) if self.positive else better)
        if not len(flat):
            return None
        head, last = np.divmod(flat, width)
        pivot = np.maximum(schur.take(flat), self.least_pivot[last])
        valid = (last < heads[:1].take(head, axis=1)).all(axis=0)
        if self.positive:
            u = u.reshape(len(u), better.size).take(flat, axis=1)
            right = z[0].take(head, axis=1) - u * (residual.take(flat) / pivot)
            valid &= _all_positive(upper.take(head, axis=2), right)
        gain = np.where(valid, head_gain[head] + squared.take(flat) / pivot, -np.inf)
        winner = gain.argmax()
        if gain[winner] <= to_beat:
            return None
        return np.append(last[winner], heads[:, head[winner]]), float(gain[winner])

    def _eliminate(self, heads: Indices, u: Array, spare: Matrix) -> tuple[Array, Array]:
        """Return U and z for each head, and fill `u`: Cholesky's method, one row at a time."""
        upper, z = self.matrix[heads[:, None], heads], self.targets[:, heads]
        self.matrix[:, : u.shape[2]].take(heads, axis=0, out=u, mode="clip")  # "raise" would copy.
        for row, atoms in enumerate(heads):
            if row:
                above = upper[:row, row]
                upper[row, row:] -= np.einsum("ph,pqh->qh", above, upper[:row, row:])
                z[:, row] -= np.einsum("ph,tph->th", above, z[:, :row])
                u[row] -= np.einsum("ph,phj->hj", above, u[:row], out=spare)
            upper[row, row] = np.maximum(upper[row, row], self.least_pivot[atoms])
            scale = 1 / np.sqrt(upper[row, row])
            upper[row, row:] *= scale
            z[:, row] *= scale
            u[row] *= scale[:, None]
        return upper, z

    def _planes(self, *shape: int) -> Array:
        """Return a work array in reused memory: allocating anew costs a third of the time."""
        if len(self._memory) < prod(shape):
            self._memory = np.empty(2 * prod(shape))
        return self._memory[: prod(shape)].reshape(shape)


def _heads(n: int, size: int, targets: int) -> Iterator[Indices]:
    """Yield all heads in batches, one head a column. The last atom has a lower index than these."""
    if size == 1:
        yield np.empty((0, 1), dtype=np.intp)
        return
    indices = chain.from_iterable(combinations(range(1, n), size - 1))
    batch = max(_BATCH_NUMBERS // (n * (size + targets - 1)), 1) * (size - 1)
    while len(flat := np.fromiter(islice(indices, batch), dtype=np.intp)):
        yield flat.reshape(-1, size - 1).T.copy()


def _all_positive(upper: Array, right: Array) -> Mask:
    """Say for each column whether the solution of U x = right is positive."""
    for row in reversed(range(len(right))):
        right[row] /= upper[row, row]
        right[:row] -= upper[:row, row] * right[row]
    return right.min(axis=0, initial=np.inf) > 0
