"""Search for the few atoms that fit one or several targets best."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from kvq_ref._util.types import Indices, Matrix, Vector
from kvq_ref.sparse._solving.enumeration import best_support

Atoms: TypeAlias = Sequence[int] | Indices


@dataclass(frozen=True, eq=False)
class Search:
    r"""Least squares on a few atoms, from their Gram matrix G and their products C with targets.

    On a support S, the weights :math:`W = G_{SS}^{-1} C_S` lower the squared error by the *gain*
    :math:`\operatorname{tr} C_S^\top W`. Each method returns a support of large gain. It has fewer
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
        atoms = np.asarray(support, dtype=np.intp)
        weights = np.linalg.solve(self._block(atoms), self.products[atoms])
        if self.positive and (weights <= 0).any():
            return -np.inf
        return float(np.vdot(self.products[atoms], weights))

    def greedy(self, size: int, start: Atoms = ()) -> Indices:
        """Add the atom that gains most, again and again. They come back in order of entry."""
        return self._climb(size, start, seen=set(), swaps=False)[0]

    def exchange(self, size: int, start: Atoms = ()) -> Indices:
        """Complete `start` greedily, then make the best swap of two atoms until none gains."""
        return np.sort(self._climb(size, start, seen=set())[0])

    def restarted(self, size: int, count: int, *starts: Indices) -> Indices:
        """Return the best exchange from each of `starts` and of the `count` best single atoms."""
        nothing = np.empty(0, dtype=np.intp)
        singles = islice(self._additions(nothing), count)
        seen: set[frozenset[int]] = set()
        found = [self._climb(size, start, seen) for start in (*starts, *singles)]
        return np.sort(max(found, key=itemgetter(1), default=(nothing, 0.0))[0])

    def best(self, size: int) -> Indices:
        """Try every support of this size. `check_search` says beforehand if that is in reach."""
        good = self.exchange(size)
        better, _ = best_support(
            self.gram, self.products, self.ridge, size, self.gain(good), positive=self.positive
        )
        return good if better is None else np.sort(better)

    def _climb(
        self, size: int, start: Atoms, seen: set[frozenset[int]], swaps: bool = True
    ) -> tuple[Indices, float]:
        """Add or swap atoms while the gain rises, and return the support and its gain.

        Stop at a support in `seen`, since an earlier call has already continued from there.
        """
        support, gain = np.asarray(start, dtype=np.intp), self.gain(start)
        while (atoms := frozenset(support.tolist())) not in seen:
            seen.add(atoms)
            additions = self._additions(support) if len(support) < size else ()
            for moved in chain(additions, self._swaps(support) if swaps else ()):
                # Moves are ranked by update formulae, which rounding can spoil: recompute the gain.
                if (new_gain := self.gain(moved)) > gain:
                    support, gain = moved, new_gain
                    break
        return support, gain

    def _additions(self, support: Indices) -> Iterator[Indices]:
        """Yield the support with each further atom j that gains, the best first: ‖Rⱼ‖² / dⱼ."""
        A, W, R, d = self._fit(support)
        change = np.vecdot(R, R) / d
        if self.positive:
            entering = R[:, 0] / d
            change[(entering <= 0) | _some_negative(W - A * entering, W)] = 0.0
        for _, j in self._ranked(change[None], support, W):
            yield np.concatenate([support, [j]])

    def _swaps(self, support: Indices) -> Iterator[Indices]:
        """Yield the support with each gainful swap of its i-th atom for atom j, the best first.

        With B = G_SS⁻¹, dropping i loses ‖Wᵢ‖² / Bᵢᵢ, adds AᵢⱼWᵢ / Bᵢᵢ to Rⱼ, and Aᵢⱼ² / Bᵢᵢ to dⱼ.
        Adding j then gains ‖Rⱼ‖² / dⱼ, and `change` is that gain minus the loss, as one fraction.
        """
        A, W, R, d = self._fit(support)
        inverse = np.linalg.inv(self._block(support))
        B = inverse.diagonal()[:, None]
        change = B * np.vecdot(R, R) + 2 * A * (W @ R.T) - d * np.vecdot(W, W)[:, None]
        divisor = np.abs(B) * d + A**2
        change /= divisor
        if self.positive:
            entering = (B * R.T + A * W) / divisor
            leaving = (W - A * entering) / B
            staying = W[:, None] - A[:, None] * entering - inverse[:, :, None] * leaving
            change[(entering <= 0) | _some_negative(staying, W)] = 0.0
        for i, j in self._ranked(change, support, W):
            yield np.concatenate([support[:i], support[i + 1 :], [j]])

    def _fit(self, support: Indices) -> tuple[Any, ...]:
        """Fit every atom and every target by the support.

        A and W are their weights. R holds each atom's products with the targets' residuals, and d
        its squared distance from the support's span.
        """
        rows = self.gram[support]
        targets = np.concatenate([rows, self.products[support]], axis=1)
        both = np.linalg.solve(self._block(support), targets)
        A, W = both[:, : len(self.gram)], both[:, len(self.gram) :]
        d = np.maximum(self.gram.diagonal() - np.vecdot(A.T, rows.T), 0.0) + self.ridge
        return A, W, self.products - rows.T @ W, d

    def _ranked(self, change: Matrix, support: Indices, W: Matrix) -> Iterator[tuple[int, int]]:
        """Yield the (row, atom) of each entry of `change` that is a true gain, largest first.

        The ridge adds Σ ridgeᵢ ‖Wᵢ‖² to the error. A duplicate atom lowers that term by sharing a
        weight, but fits no better. So a change counts only if it exceeds twice the term.
        """
        change[:, support] = 0.0
        charge = 2 * self.ridge[support] @ np.vecdot(W, W)
        left = np.where(change > charge, change, 0.0).ravel()
        while left.size and left[place := int(left.argmax())]:
            yield divmod(place, len(self.gram))
            left[place] = 0.0

    def _block(self, support: Indices) -> Matrix:
        block = self.gram[support[:, None], support]
        block.flat[:: len(support) + 1] += self.ridge[support]
        return block


def _some_negative(forecast: Any, W: Matrix) -> Any:
    """Mark the moves whose predicted weights include a clearly negative one, to skip them."""
    return (forecast < -1e-6 * W.sum()).any(axis=0)
