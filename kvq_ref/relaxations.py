r"""The semidefinite programs that suggest a proof: one for clusters, and one for a sparse hull.

Each yields better and better estimates of its multipliers, for as long as the caller asks, or until
the solver fails. The estimates may be poor, but they have the right signs. That is all that the
proofs in `kvq_ref.bound` and `kvq_ref.sparse.hull_bound` need.

cvxpy takes a second to load, so import this module where it is first used.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.sparse import csr_array

from kvq_ref._util.arrays import EPS, Array, Indices, Matrix, Vector
from kvq_ref.convex import SolverFailed, run_solver

#: The settings of the solver SCS. Both programs are stated in numbers of about 1, so it need not
#: rescale them, and a new round can go on where the last one ended.
_SCS = {"normalize": False, "alpha": 1.8, "acceleration_lookback": 0, "eps": 1e-6}

#: A round adds at most this many cuts for each point, whose sets have at most this many members.
_NEW_CUTS, _MEMBERS = 20, 4

#: With more cuts than this for each point, conjugate gradients beat factorising SCS's system.
_MANY_CUTS = 25


def partition_estimates(distances: Matrix, m: int, cap: float) -> Iterator[tuple[Matrix, ...]]:
    r"""Relax the best partition into :math:`m` clusters, and add cuts in every round.

    .. math:: \min_Z\ \tfrac12 \langle C, Z\rangle \quad\text{subject to}\quad Z \succeq 0,\quad
              Z \ge 0,\quad Z1 = 1,\quad \operatorname{tr} Z = m,\quad AZ \ge 0

    This is Peng and Wei's (2007) program, with the `_violated_cuts` as the rows of :math:`A`. The
    costs :math:`C` are the squared `distances`, which should be about 1 within a cluster. Far
    larger ones would stall the solver, so they start at `cap`, and rise if :math:`Z` uses them.

    Yield :math:`Z`, :math:`C`, and :math:`N + A^\top w`, where :math:`N` and :math:`w` are the
    multipliers of :math:`Z \ge 0` and of the cuts.
    """
    n, size = len(distances), len(distances) / m
    C, cuts, start = np.minimum(distances, cap), np.empty((0, 1 + _MEMBERS), dtype=np.intp), None
    options: dict[str, Any] = {"max_iters": 100, "adaptive_scale": False}
    while True:
        Z, A = cp.Variable((n, n), symmetric=True), _cut_matrix(cuts, n)  # Z is scaled by `size`.
        sums = [cp.sum(Z, axis=1) == size, cp.trace(Z) == n]
        cutting = [A @ cp.vec(Z, order="C") >= 0] if len(cuts) else []
        options["linear_solver"] = "cpu_indirect" if len(cuts) > _MANY_CUTS * n else "auto"
        try:
            N, start = _minimise(C / 2, Z, sums + cutting, start, **options)
        except SolverFailed:
            return
        w = _tamed(cutting[0].dual_value).clip(min=0) if cutting else np.zeros(0)
        rounding = len(w) * EPS * (abs(A).T @ w)  # A larger N is as valid.
        N += (A.T @ w + rounding).reshape(n, n)
        found = _tamed(Z.value)
        yield found / size, C, (N + N.T) / 2

        C = np.minimum(distances, np.where(found > 0.01, 4 * C, C))
        kept = np.flatnonzero(w > 1e-9)  # A cut whose multiplier is 0 holds nothing back.
        joined = np.vstack([cuts[kept], _violated_cuts(found)])
        cuts = joined[np.sort(np.unique(joined, axis=0, return_index=True)[1])]  # in order
        for name in "ys":  # SCS has an entry for each constraint: first the sums, then the cuts.
            before, old, after = np.split(start[name], [n + 1, n + 1 + len(w)])
            start[name] = np.r_[before, old[kept], np.zeros(len(cuts) - len(kept)), after]


def _violated_cuts(Z: Matrix) -> Indices:
    r"""Find inequalities that every partition meets, but that :math:`Z` violates.

    For a point :math:`i` and a set :math:`S` of others, every partition has

    .. math:: Z_{ii} - \sum_{j \in S} Z_{ij} + \sum_{j < l \in S} Z_{jl} \ge 0

    If :math:`t` members share the cluster of :math:`i`, the left side is at least
    :math:`Z_{ii} (t - 1)(t - 2) / 2`. Sets of one and of two give the cuts of Piccialli, Sudoso and
    Wiegele (2022). Here a set starts from any point, and grows while its violation does.

    Each row of the result holds :math:`i` and then :math:`S`, with −1 in its unused places. Below,
    the point 1 shares a cluster with 0 and with 2, although those two share none.

    >>> _violated_cuts(np.array([[0.6, 0.4, 0.0], [0.4, 0.5, 0.4], [0.0, 0.4, 0.6]])).tolist()
    [[1, -1, -1, 0, 2]]
    """
    penalties, cuts = Z.copy(), []
    np.fill_diagonal(penalties, np.inf)  # No point joins a set twice.
    for i, row in enumerate(Z):
        # A set starts from each of the `others`. gains[a, b] is what b would add to the violation
        # of the set that started from a.
        others = np.flatnonzero((row > 0) & (np.arange(len(Z)) != i))
        among, members = penalties[np.ix_(others, others)], [others]
        violations, gains = row[others] - row[i], row[others] - among
        for _ in range(_MEMBERS - 1):
            gain = gains.max(axis=1, initial=0)
            best = gains.argmax(axis=1) if len(others) else others
            joins = gain > 0.01 * abs(row[i])
            members.append(np.where(joins, others[best], -1))
            violations, gains = violations + joins * gain, gains - among[best]
            gains[~joins] = 0
        worst = np.argsort(-violations)[: min(_NEW_CUTS, np.sum(violations > 1e-3))]
        cuts.append(np.c_[np.full(len(worst), i), np.sort(np.transpose(members)[worst])])
    return np.unique(np.vstack(cuts), axis=0)


def _cut_matrix(cuts: Indices, n: int) -> csr_array:
    """Return the matrix A whose product with the flattened Z is the left side of each cut."""
    places = np.array([(0, 0), *combinations(range(cuts.shape[1]), 2)])
    signs = np.where((places[:, 0] == 0) & (places[:, 1] > 0), -1.0, 1.0)
    cut, term = np.nonzero((cuts[:, places] >= 0).all(axis=2))
    j, l = cuts[cut, places[term].T]  # noqa: E741
    return csr_array((signs[term], (cut, j * n + l)), shape=(len(cuts), n * n))


def hull_estimates(G: Matrix, k: int) -> Iterator[tuple[Matrix, Vector, Vector, float]]:
    r"""Relax the least :math:`\alpha^\top G \alpha` for convex weights on :math:`k` points.

    With :math:`X` for :math:`\alpha\alpha^\top`, and :math:`z_i` for "point :math:`i` is used",

    .. math:: \min_{X, z}\ \langle G, X\rangle \quad\text{subject to}\quad X \succeq 0,\quad
              X \ge 0,\quad X1 = a,\quad 1^\top a = 1,\quad a_i^2 \le X_{ii} z_i,\quad z \le 1,\quad
              1^\top z \le k

    The optimum should be about :math:`1/k`. Yield the multipliers :math:`N` of :math:`X \ge 0`,
    :math:`d` of the diagonal, :math:`u` of the row sums, and :math:`\lambda` of their total.
    """
    # The solver works on the weights k·sᵢ·αᵢ, where sᵢ is above 1 only for a far point. Otherwise
    # that point's large entries of G would stall it.
    s = np.sqrt(np.maximum(G.diagonal() / (3 * max(np.median(G.diagonal()), 1)), 1))
    n, scales, start = len(G), np.outer(s, s), None
    X = cp.Variable((n, n), symmetric=True)
    x, a, z = cp.Variable(n), cp.Variable(n), cp.Variable(n)
    sums = [x - cp.diag(X) == 0, X @ (1 / s) - k * a == 0, a @ (1 / s) == k]
    few = [cp.SOC(x + z, cp.vstack([2 * a, x - z])), z <= 1, cp.sum(z) <= k]  # The cone: a² ≤ xz.
    with suppress(SolverFailed):
        while True:
            N, start = _minimise(G / scales, X, sums + few, start, max_iters=max(200, 10_000 // n))
            d, rows, total = (_tamed(each.dual_value) for each in sums)
            lam = float(-total / k)
            yield (N + N.T) / 2 * scales, d * s**2, (rows * s + lam) / 2, lam


def _minimise(
    cost: Matrix, X: cp.Variable, constraints: list[cp.Constraint], start: Any, **options: Any
) -> tuple[Matrix, Any]:
    """Take some steps towards the least ⟨cost, X⟩ with X ⪰ 0, X ≥ 0 and the `constraints`.

    Return the multipliers of X ≥ 0, above the diagonal, and the solver's state as the next `start`.
    """
    above = np.triu_indices(len(cost), 1)
    positive = X[above] >= 0
    objective = cp.Minimize(cp.sum(cp.multiply(cost, X)))
    problem = cp.Problem(objective, [*constraints, positive, X >> 0])
    options["scale"] = start["info"]["scale"] if start else 3.0  # its step size
    state = run_solver(problem, cp.SCS, start, **_SCS, **options)
    N = np.zeros(cost.shape)
    N[above] = _tamed(positive.dual_value).clip(min=0)
    return N, state


def _tamed(answer: Any) -> Array:
    """Return a solver's numbers with 0 for NaN, and so small that no sum of them overflows."""
    return np.nan_to_num(answer).clip(-1e50, 1e50)
