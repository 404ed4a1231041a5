r"""Clusters for any distances, and a proof of how far from the best they can be.

With the squared distances :math:`D` of :math:`n` points, a partition into clusters :math:`C` has
the error

.. math:: Q = \frac1n \sum_C \frac1{2|C|} \sum_{i, j \in C} D_{ij} = \frac{\langle D, Z\rangle}{2n}

where :math:`Z_{ij}` is :math:`1/|C|` if two points share the cluster :math:`C`, and otherwise 0.
For Euclidean distances, that is the mean squared distance from a point to its cluster's mean. A
local search finds a partition with a low :math:`Q`, and `dual_bound` shows how low any can be.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import frexp, inf, ldexp
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster import hierarchy
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform
from sklearn.utils import check_random_state

from kvq_ref._gram import check_gram, require_kernel
from kvq_ref._util import check
from kvq_ref._util.arrays import EPS, Indices, Matrix, Vector, largest_entry, rounding

#: The most points for which the semidefinite program is solved by default. Its time grows as n³.
MAX_POINTS = 400

#: The most points for which the weak bound takes eigenvalues too. That then costs seconds.
_MAX_SPECTRUM = 3000

#: A partition that uses a distance this large has an error that overflows. So all larger ones may
#: be lowered to it, which leaves room for the squares of ordinary distances beside them.
_FARTHEST = 1e160

Reason = Literal["tolerance", "max_points", "stalled", "max_rounds", "solver"]


@dataclass(frozen=True, eq=False)
class Clusters:
    """A partition, its error, and a number below which no partition into as many clusters gets.

    Attributes
    ----------
    labels : ndarray of int, shape (n,)
        Each point's cluster, numbered from 0 in the order of first appearance. None is empty.
    representatives : ndarray of int, shape (n_clusters,)
        For each cluster, the member with the least sum of squared distances to the others.
    error : float
        The partition's error: a mean squared distance, in the unit of the given distances.
    bound : float
        A proven lower bound on the error of every partition. Rounding is allowed for.
    gap : float
        The most that another partition could gain, as a share of the error.
    rounds : int
        How often the solver ran.
    stopped : str or None
        Why the proof ended. The bound is true whatever the reason. None while it goes on.

        - ``"tolerance"``: the gap is within the tolerance.
        - ``"stalled"``: further cuts hardly closed the gap.
        - ``"max_rounds"``: that limit was reached.
        - ``"max_points"``: there are more points than that, so no solver ran. The bound is weak,
          and a large gap says little about the clusters.
        - ``"solver"``: the solver failed.
    """

    labels: Indices
    representatives: Indices
    error: float
    bound: float
    gap: float
    rounds: int
    stopped: Reason | None

    def __str__(self) -> str:
        figures = f"error {self.error:.6g}, bound {self.bound:.6g}, gap {self.gap:.2%}"
        return f"round {self.rounds}: {figures}" + f" ({self.stopped})" * bool(self.stopped)


def exact_clusters(
    distances: ArrayLike,
    n_clusters: int,
    *,
    squared: bool = False,
    tolerance: float = 1e-3,
    max_points: int = MAX_POINTS,
    max_rounds: int = 30,
    random_state: int | np.random.RandomState | None = 0,
    progress: Callable[[Clusters], object] | None = None,
) -> Clusters:
    r"""Cluster points by their distances, and prove how far from the optimum the result can be.

    .. math:: \text{error} = \frac1n \sum_C \frac1{2|C|} \sum_{i, j \in C} d_{ij}^2

    The sum runs over the clusters :math:`C`. For Euclidean distances :math:`d`, this is the error
    of k-means, divided by :math:`n`. Any other symmetric distances are taken as they are.

    A local search improves on Ward's method. Then, in each round, a solver works on a semidefinite
    relaxation, which gains *cuts*: inequalities that hold for every partition. Its solution
    suggests better clusters, and `dual_bound` turns its multipliers into a proof. So a bad solver
    can make the bound weak, but never wrong.

    Parameters
    ----------
    distances : array-like of shape (n, n)
        Symmetric, with 0 on the diagonal. For vectors, pass ``squareform(pdist(X))``. Where no
        path joins two points, put any huge finite number.
    n_clusters : int
        At most n.
    squared : bool, default False
        Whether `distances` are squared already. They may then be negative, as the
        `squared_distances` of indefinite similarities can be, and so may the error.
    tolerance : float, default 0.001
        Stop once the gap is at most this share of the error.
    max_points : int, default 400
        With more points, no solver runs. The clusters are still good, but the bound is weak.
    max_rounds : int, default 30
        The most rounds. The first take seconds, and later ones longer, as cuts pile up.
    random_state : int, RandomState or None, default 0
        The seed of the local search.
    progress : callable, optional
        It gets the result so far, before the first round and after each. Try ``print``.

    Returns
    -------
    Clusters

    Examples
    --------
    The best two clusters of 0, 1 and 10 have the means 0.5 and 10, and the error (¼ + ¼ + 0) / 3.

    >>> found = exact_clusters([[0, 1, 10], [1, 0, 9], [10, 9, 0]], n_clusters=2)
    >>> found.labels.tolist(), round(found.error, 4), found.gap < 0.001
    ([0, 0, 1], 0.1667, True)
    """
    check.choice("squared", squared, (False, True))
    given, m = _checked(distances, squared), check.count("n_clusters", n_clusters)
    tolerance = check.positive("tolerance", tolerance, or_zero=True)
    max_points = check.count("max_points", max_points, minimum=0)
    max_rounds = check.count("max_rounds", max_rounds, minimum=0)
    if m > len(given):
        raise ValueError(f"n_clusters is {m}, but there are only {len(given)} points. Take fewer.")
    D, offset, exponent = _prepared(given, m, squared)

    bounds = []  # First the weak bound, and then the solver's in each round.
    for labels, proven in _rounds(D, m, check_random_state(random_state)):
        bounds.append(proven * (1 - 8 * EPS) - offset * (1 + 8 * EPS))  # rounded down
        error, bound, rounds = _error(D, labels) - offset, max(bounds), len(bounds) - 1
        gap = (error - bound) / abs(error) if error else inf if bound else 0.0
        change = np.ptp(bounds[-4:]) if rounds >= 4 else inf  # A bound may dip before it rises.
        reasons: dict[Reason, bool] = {
            "tolerance": gap <= tolerance,
            "max_points": len(D) > max_points,
            "stalled": change <= max(0.2 * (error - bound), 1e-5 * abs(error)),
            "max_rounds": rounds == max_rounds,
        }
        stopped = next((reason for reason, holds in reasons.items() if holds), None)
        error, bound = _unscaled(error, exponent), _unscaled(bound, exponent)
        found = Clusters(*_numbered(D, labels), error, bound, gap, rounds, stopped)
        if progress is not None:
            progress(found)
        if stopped:
            return found
    return replace(found, stopped="solver")


def quantisation_bound(gram: ArrayLike, n_prototypes: int, max_points: int = MAX_POINTS) -> float:
    """Return a proven lower bound on the quantisation error of any `n_prototypes` prototypes.

    The error is the mean squared distance, in the feature space, from a point to its nearest
    prototype. The bound holds for the data space too, whose prototypes are mapped vectors. It is
    that of `exact_clusters` for the distances in the feature space, and usually lies within 0.1% of
    the optimum.

    Parameters
    ----------
    gram : array-like of shape (n, n)
        The positive semi-definite Gram matrix. For Euclidean vectors, that is ``X @ X.T``.
    n_prototypes : int
        The size of the code book.
    max_points : int, default 400
        With more points, no solver runs. The bound is then quick, and much weaker.

    Examples
    --------
    >>> x = np.array([0.0, 1.0, 10.0])
    >>> round(quantisation_bound(np.outer(x, x), n_prototypes=2), 4)
    0.1667
    """
    gram, m = check_gram("gram", gram), check.count("n_prototypes", n_prototypes)
    require_kernel(gram, "quantisation_bound")
    noise = 4 * EPS * np.abs(gram.diagonal())  # Smaller distances keep a bound true.
    D = squared_distances(gram) - np.add.outer(noise, noise)
    np.fill_diagonal(D, 0.0)
    return max(exact_clusters(D, min(m, len(D)), squared=True, max_points=max_points).bound, 0.0)


def squared_distances(similarities: ArrayLike) -> Matrix:
    """Return :math:`D_{ij} = S_{ii} - 2 S_{ij} + S_{jj}` for symmetric similarities :math:`S`.

    >>> squared_distances([[1.0, 0.25], [0.25, 1.0]]).tolist()
    [[0.0, 1.5], [1.5, 0.0]]
    """
    S = check_gram("similarities", similarities)
    half = S.diagonal() - S
    return half + half.T


def dual_bound(distances: Matrix, n_prototypes: int, multipliers: Matrix) -> float:
    r"""Bound the error :math:`Q` from below, with the help of a symmetric matrix :math:`N`.

    The `multipliers` :math:`N` must have :math:`\langle N, Z\rangle \ge 0` for every partition
    :math:`Z`. Any :math:`N \ge 0` does, and so does a cut. With the squared `distances` :math:`D`,
    and :math:`M = N - D/2`, it follows that :math:`nQ \ge -\langle M, Z\rangle`. :math:`Z` projects
    onto the vector of ones and :math:`m - 1` directions orthogonal to it, so

    .. math:: nQ \ge -\tfrac1n 1^\top M 1 - \sum_{i < m} \max(\lambda_i, 0)

    where :math:`\lambda_1 \ge \lambda_2 \ge \dots` are the eigenvalues of :math:`M` after its rows
    and columns are centred. :math:`N = 0` gives the spectral bound.

    >>> round(dual_bound(np.array([[0.0, 4.0], [4.0, 0.0]]), 1, np.zeros((2, 2))), 9)
    1.0
    """
    n, M = len(distances), multipliers - distances / 2
    centred = M - M.mean(axis=0) - M.mean(axis=1, keepdims=True) + M.mean()
    largest = np.linalg.eigvalsh(centred)[::-1][: n_prototypes - 1]
    noise = 4 * n_prototypes * n * EPS * np.linalg.norm(M)  # bounds the sum's rounding error
    return float(-M.sum() / n - largest.clip(min=0).sum() - noise) / n


def _neighbour_bound(D: Matrix, m: int, total: float) -> float:
    r"""Bound the error of m clusters from below, without eigenvalues, for squares D ≥ 0.

    In a cluster of :math:`s` points, the point :math:`i` adds at least :math:`f_i(s)` to
    :math:`nQ`: half its mean squared distance to the :math:`s` nearest points, itself among them.
    The :math:`1/s` of all points sum to :math:`m`. So for any :math:`\lambda`,

    .. math:: nQ \ge \sum_i \min_s \big(f_i(s) + \lambda / s\big) - \lambda m

    The best :math:`\lambda` lies between 0 and the `total` :math:`nQ` of any partition.

    >>> x = np.array([0.0, 2.0, 10.0, 12.0])
    >>> round(_neighbour_bound(np.subtract.outer(x, x) ** 2, m=2, total=4.0), 4)
    1.0
    """
    n, sizes = len(D), np.arange(1, len(D) + 1)
    f = np.sort(D, axis=1)
    np.cumsum(f, axis=1, out=f)
    f /= 2 * sizes

    def bound(price: float) -> float:
        least = sum((f[i : i + 16] + price / sizes).min(axis=1).sum() for i in range(0, n, 16))
        return float(least * (1 - 4 * n * EPS) - price * m) / n

    best = minimize_scalar(lambda share: -bound(share * total) / total, bounds=(0, 1))
    return max(bound(best.x * total), 0.0)


def _rounds(D: Matrix, m: int, random: np.random.RandomState) -> Iterator[tuple[Indices, float]]:
    """Yield the best partition so far and a bound: first without a solver, then once a round."""
    n = len(D)
    swaps = min(n, 200, 10**5 // n) if m > 1 else 0  # Each may move about n points.
    labels = _improved(D, _ward(D, m), swaps, random)
    unit = _error(D, labels)
    while not unit:  # No error is below 0, so nothing is left to prove.
        yield labels, 0.0
    bound = _neighbour_bound(D, m, n * unit)

    def lowered() -> Matrix:
        """Return D in units of the error. No better partition uses an entry above n² of them."""
        return np.minimum(D, n * n * unit) / unit

    if n <= _MAX_SPECTRUM:
        bound = max(bound, unit * dual_bound(lowered(), m, np.zeros((n, n))))
    yield labels, bound

    from kvq_ref.relaxations import partition_estimates

    widest = D[np.equal.outer(labels, labels)].max() / unit
    for Z, costs, multipliers in partition_estimates(lowered(), m, cap=4 * widest):
        suggested = _ward(np.abs(np.add.outer(Z.diagonal(), Z.diagonal()) - 2 * Z), m)
        suggested = _improved(D, suggested, swaps // 10, random)
        labels = min(labels, suggested, key=lambda each: _error(D, each))
        yield labels, unit * dual_bound(costs, m, multipliers)  # Lower costs keep it true.


def _prepared(given: Matrix, m: int, squared: bool) -> tuple[Matrix, float, int]:
    """Return squares D ≥ 0 on which a partition's error is 2^exponent · (Q − offset).

    The largest is scaled to about 2^900, so that no sum overflows and tiny distances keep their
    digits. Negative squares are lifted by a constant, which adds the same to each partition's Q.
    """
    n, power = len(given), 1 if squared else 2
    D = given.clip(max=inf if squared else _FARTHEST)
    exponent = frexp(largest_entry(D))[1] - 900 // power
    D = np.ldexp(D, -exponent, out=D) ** power
    D += D.T
    np.fill_diagonal(D, 0.0)
    lift = -float(D.min())
    D += lift
    np.fill_diagonal(D, 0.0)
    return D, lift * (n - m) / (2 * n), power * exponent - 1


def _unscaled(value: float, exponent: int) -> float:
    try:
        return ldexp(value, exponent)
    except OverflowError:
        raise ValueError(
            "The distances are so large that the error overflows. Scale them down."
        ) from None


def _checked(distances: ArrayLike, squared: bool) -> Matrix:
    """Return a matrix that is one of distances, up to the rounding of float32."""
    given = check.symmetric("distances", distances, "Pass (D + D.T) / 2.")
    cure = "For similarities S, pass kvq_ref.bound.squared_distances(S) and squared=True."
    check.zero_diagonal(given, squared, cure)
    if not squared:
        check.not_negative(given, min(rounding(given), 1e-3), cure)  # even beside huge entries
    return given


# The local search. Here D ≥ 0 is squared, and a partition is an array of labels from 0 to m − 1.


def _error(D: Matrix, labels: Indices) -> float:
    """Return Q. No distance between two clusters enters it, so a huge one costs no digits.

    >>> _error(np.array([[0.0, 4.0], [4.0, 0.0]]), np.array([0, 0]))
    1.0
    """
    return float(_costs(_sums(D, labels), labels).sum()) / len(D)


def _ward(D: Matrix, m: int) -> Indices:
    """Merge the two clusters that raise the error least, until m are left (Ward's method)."""
    if m == 1:
        return np.zeros(len(D), dtype=np.intp)
    tree = hierarchy.ward(np.sqrt(squareform(D, checks=False)))
    tree[:, 2] = np.arange(1, len(D))  # Equal heights would be cut together, into too few clusters.
    return hierarchy.fcluster(tree, len(D) - m, "distance").astype(np.intp) - 1


def _improved(D: Matrix, start: Indices, swaps: int, random: np.random.RandomState) -> Indices:
    """Move single points while the error falls, and then try to leave that local minimum.

    Each of the `swaps` puts a random cluster's centre on a point that is far from its own centre,
    assigns all points to the nearest centre, and moves points again. A lower error is kept.
    """
    labels = _moved(D, start)
    least, to_centres = _error(D, labels), _to_centres(D, labels)
    for _ in range(swaps):
        far = np.abs(to_centres[labels, np.arange(len(D))])
        if not far.any():
            break
        swapped = to_centres.copy()
        swapped[random.randint(len(swapped))] = D[random.choice(len(D), p=far / far.sum())]
        trial = swapped.argmin(axis=0)
        if len(np.unique(trial)) == len(swapped) and _error(D, trial := _moved(D, trial)) < least:
            labels, least, to_centres = trial, _error(D, trial), _to_centres(D, trial)
    return labels


def _numbered(D: Matrix, labels: Indices) -> tuple[Indices, Indices]:
    """Return the labels in the order of first appearance, and each cluster's central point."""
    first = np.unique(labels, return_index=True)[1]
    labels = first.argsort().argsort()[labels]
    members = labels == np.arange(len(first))[:, None]
    return labels, np.where(members, _sums(D, labels), np.inf).argmin(axis=1)


def _moved(D: Matrix, start: Indices) -> Indices:
    """Move single points to other clusters while that lowers the error (Hartigan's method).

    A cluster of s points adds its `cost` to nQ. If a point's squared distances to them sum to t,
    then it adds (t − cost) / (s + 1) by joining, or saves (t − cost) / (s − 1) by leaving. Unlike
    the steps of k-means, this holds for any symmetric D.
    """
    labels, sizes, sums, points = start.copy(), np.bincount(start), _sums(D, start), range(len(D))
    costs = _costs(sums, labels)
    for _ in range(100):  # The limit only keeps rounding errors from making a cycle.
        saved = (sums[labels, points] - costs[labels]) / np.maximum(sizes[labels] - 1, 1)
        added = (sums - costs[:, None]) / (sizes[:, None] + 1)
        added[labels, points] = np.inf
        gains = added.min(axis=0) < saved - 1e-12 * abs(saved)
        movers = np.flatnonzero(gains & (sizes[labels] > 1))
        if not len(movers):
            break
        for i in movers:  # Each move changes the sums, so look again before the next.
            old, joining = labels[i], (sums[:, i] - costs) / (sizes + 1)
            joining[old] = np.inf
            new = joining.argmin()
            if sizes[old] == 1 or joining[new] >= (sums[old, i] - costs[old]) / (sizes[old] - 1):
                continue
            labels[i] = new
            sums[new] += D[i]
            sums[old] -= D[i]
            cancelled = np.flatnonzero(sums[old] < 1e-6 * D[i])  # where a huge entry has left
            if cancelled.size:
                sums[old, cancelled] = D[cancelled] @ (labels == old)
            for cluster, change in (old, -1), (new, 1):
                sizes[cluster] += change
                costs[cluster] = sums[cluster] @ (labels == cluster) / (2 * sizes[cluster])
    return labels


def _to_centres(D: Matrix, labels: Indices) -> Matrix:
    """Return, for each cluster and each point, the squared distance to the cluster's mean."""
    sums = _sums(D, labels)
    return (sums - _costs(sums, labels)[:, None]) / np.bincount(labels)[:, None]


def _sums(D: Matrix, labels: Indices) -> Matrix:
    """Return, for each cluster and each point, the sum of D from that point to the members."""
    return csr_array((np.ones(len(D)), (labels, np.arange(len(D))))) @ D


def _costs(sums: Matrix, labels: Indices) -> Vector:
    """Return what each cluster adds to nQ, from its `_sums`."""
    return np.bincount(labels, sums[labels, np.arange(len(labels))]) / (2 * np.bincount(labels))
