r"""The metric of a user's own kernel, whose `value` and `derivative` are the formula.

Its operations are unknown, so its rounding is measured where that of a built-in kernel is derived.
Let ε be the relative error of an inner product. An error of ε‖x‖² in an expanded squared distance
changes d as much as moving x by √ε of its length does. With x' for x moved that far, the bound is

.. math:: \delta d(v, w) = 4 \big(d(v, v') + d(w, w')
          + \varepsilon (|k(v, v)| + 2 |k(v, w)| + |k(w, w)|)\big).

For a positive semi-definite kernel, the Cauchy-Schwarz inequality shows that this also covers the
rounding of v and w. Two terms are added: d(x, x') at the mean of the points and of the prototypes,
for code that centres them, and the error of `value` itself, as a run of it in float32 shows.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from kvq_ref._util.types import Array, Matrix
from kvq_ref.conformance._judges.bounded import Bounded, joined
from kvq_ref.conformance._judges.judgement import Case
from kvq_ref.conformance._judges.metrics import Metric, blocks
from kvq_ref.conformance._judges.precision import PRECISIONS

#: What each measured error is multiplied by, since a few probes only sample it.
MARGIN = 4


class OwnKernel(Metric):
    """`V` and `P` are the points and the prototypes as the kernel gets them: after Ω, if any."""

    def __init__(self, case: Case, X: Bounded, W: Bounded, omega: Bounded | None) -> None:
        super().__init__(case, X, W, omega)
        precision, features = case.precision, X.value.shape[1]
        self.eps = 2 * precision.operand + precision.roundoff + features * precision.addition
        self.eps = self.eps * (1 if omega is None else 2) + case.drift
        self.V, self.P = self._mapped(X.value), self._mapped(W.value)

    @property
    def size(self) -> float:
        return float(self._tables[2].max())

    def distance(self) -> Bounded:
        d, error, _ = self._tables
        precision = self.case.precision
        return Bounded(
            d, np.where(abs(d) < precision.huge, error + precision.tiny, np.inf), precision
        )

    def gradient(self, g: Bounded) -> Bounded:
        sums = [
            (g[rows, :, None] * self._gradients(rows)).sum(axis=0)[None]
            for rows in blocks(self.X, self.w)
        ]
        total = joined(sums).sum(axis=0)
        return total if self.omega is None else total @ self.omega

    def omega_gradient(self, g: Bounded) -> Bounded:
        """By the chain rule, ``∂d/∂Ω = ∂d/∂(Ωw) wᵀ + ∂d/∂(Ωv) vᵀ``."""
        swapped = OwnKernel(self.case, self.w, self.X, self.omega)
        in_w, in_v = self._gradients(slice(None))[0], swapped._gradients(slice(None))[:, 0]
        return (g.T * in_w).T @ self.w + (g.T * in_v).sum(axis=0)[:, None] * self.X

    def relevance_gradient(self) -> Bounded:
        assert self.omega is not None
        diagonal = np.diag_indices(len(self.omega.value))
        return self.omega_gradient(self.ones)[diagonal] / (2 * self.omega[diagonal])

    def attraction(self) -> Bounded:
        """Where v = w, the quotient is 0/0, and is taken at two points very near w."""
        nudge = 1e-7 * (abs(self.P).max() or 1) * np.eye(1, self.P.shape[1])
        near, nearer = (self._along(self.P + step, self.P) for step in (2 * nudge, nudge))
        d, error, size = self._tables
        at_w = MARGIN * (abs(near - nearer) + abs(nearer) * (1e-7 + error / size))
        b, length = _table(self._along, self.V, self.P), self._lengths
        elsewhere = abs(b) * 2 * error / abs(d) + 4 * error / length**2
        touching = length == 0
        return Bounded(
            np.where(touching, nearer, b), np.where(touching, at_w, elsewhere), self.case.precision
        )

    @cached_property
    def _tables(self) -> tuple[Matrix, Matrix, Matrix]:
        """For all pairs: d, the bound on its error, and the size of its three terms."""
        (vv, vw, ww), single = self._values("float64"), self._values("float32")
        size = abs(vv) + 2 * abs(vw) + abs(ww)
        in_single = sum(abs(a - b) for a, b in zip((vv, vw, ww), single, strict=True))
        own = np.nan_to_num(in_single, posinf=0) * min(
            self.roundoff / PRECISIONS["float32"].roundoff * MARGIN, 1e3
        )
        means = np.array([self.points.mean(axis=0), self.w.value.mean(axis=0)])
        moved = self._probe(self.points)[:, None] + self._probe(self.w.value)
        error = MARGIN * (moved + self._probe(means).max() + self.eps * size) + own
        return vv - 2 * vw + ww, error, size

    def _values(self, dtype: str) -> tuple[Matrix, Matrix, Matrix]:
        V, P, k = self.V.astype(dtype), self.P.astype(dtype), self.kernel.value
        return np.array(k(V, V), float)[:, None], _table(k, V, P), np.array(k(P, P), float)

    def _probe(self, rows: Matrix) -> Array:
        """Return d(x, x') for each row x: the largest for three directions of the move."""
        x, k = self._mapped(rows), self.kernel.value
        moves = (self._moved(rows, self.eps**0.5, seed) for seed in range(3))
        return np.max([abs(k(x, x) - 2 * k(x, y) + k(y, y)) for y in moves], axis=0)

    def _gradients(self, rows: slice) -> Bounded:
        """Return ∂d/∂w for some points and all prototypes.

        It may change as it does when v and w are rounded, and by the same share as d. Code may
        also recover k from d, which far from w leaves an error of a few times δd / ‖v - w‖.
        """
        eps = self.eps + len(self.points) * self.case.precision.addition
        # Ωv and Ωw may round to either side of a kink, which only a probe of the true size shows.
        step = eps**0.5 if self.omega is None else eps
        G = _table(self._pair_gradient, self.V[rows], self.P)
        V, P = self._moved(self.points[rows], step, 1), self._moved(self.w.value, step, 2)
        rounded = abs(_table(self._pair_gradient, V, P) - G).max(axis=-1) * eps / step
        largest, own = abs(G).max(axis=-1), abs(self.kernel.derivative(self.P, self.P)).max(axis=-1)
        d, error, length = self._tables[0][rows], self._tables[1][rows], self._lengths[rows]
        with_d = np.where(length > 0, error * (2 * largest / abs(d) + 8 / length), 0)
        bound = MARGIN * (rounded + eps * (largest + 4 * own)) + with_d
        return Bounded(G, np.broadcast_to(bound[..., None], G.shape), self.case.precision)

    @cached_property
    def _lengths(self) -> Matrix:
        return _table(lambda v, w: np.linalg.norm(v - w, axis=-1), self.V, self.P)

    def _pair_gradient(self, v: Matrix, w: Matrix) -> Matrix:
        return 2 * (self.kernel.derivative(w, w) - self.kernel.derivative(v, w))

    def _along(self, v: Matrix, w: Matrix) -> Array:
        """Return the b with ``∂d/∂w = -2b (v - w)``, pair by pair."""
        return -np.vecdot(self._pair_gradient(v, w), v - w) / np.vecdot(v - w, v - w) / 2

    def _mapped(self, rows: Matrix) -> Matrix:
        return rows if self.omega is None else rows @ self.omega.value.T

    def _moved(self, rows: Matrix, share: float, seed: int) -> Matrix:
        """Map rows, and move each entry by about a `share`: towards 0, to stay in a domain."""
        sizes = rows if self.omega is None else abs(rows) @ abs(self.omega.value.T)
        weights = np.random.default_rng(seed).uniform(0, 2, sizes.shape[1]) if seed else 1
        return self._mapped(rows) - share * weights * sizes


def _table(formula: Callable[[Matrix, Matrix], Array], V: Matrix, P: Matrix) -> Array:
    """Apply a pairwise formula to all pairs of rows, a block of `V` at a time."""
    parts = []
    for block in np.array_split(V, min(len(V), 1 + len(V) * P.size // 2**17)):
        pairs = formula(np.repeat(block, len(P), axis=0), np.tile(P, (len(block), 1)))
        parts.append(np.reshape(pairs, (len(block), len(P), *np.shape(pairs)[1:])))
    return np.concatenate(parts, dtype=float)
