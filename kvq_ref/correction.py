"""From similarities or distances that are no kernel to a kernel, fitted on the training block."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import connected_components
from scipy.special import entr
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.preprocessing import KernelCenterer
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length

from kvq_ref._gram import INDEFINITE_TOLERANCE, refuse_distances
from kvq_ref._util import check
from kvq_ref._util.arrays import Array, Indices, Matrix, Vector, asymmetry, rounding
from kvq_ref._util.pipelines import all_or_nothing, steps_of
from kvq_ref.kernels.scales import SAMPLE_SIZE, median_distance

__all__ = [
    "DistanceConversion",
    "DistanceKernel",
    "Spectrum",
    "SpectrumCorrection",
    "self_similarities",
    "spectrum",
]

#: The widths of exp(−D/t) that are tried, as multiples of the median distance.
WIDTHS = (2, 1, 1 / 2, 1 / 4, 1 / 8)

_FOR_SIMILARITIES = "If these are similarities, leave {} out."


class _BlockTransformer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fitted on a square training block, and applied to rows against the training points."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = True
        return tags

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn from the square training block, as `fit_transform` does."""
        self.fit_transform(X, y)
        return self

    def _read_block(self, X: ArrayLike) -> Matrix:
        block = check.square("The training block", check.input_of(self, X, first=True))
        block, self.asymmetry_ = _symmetrised(block)
        return block

    def _read_rows(self, X: ArrayLike) -> Matrix:
        return check.input_of(self, X, first=False)


class SpectrumCorrection(_BlockTransformer):
    r"""Make a similarity matrix :math:`S = U \Lambda U^T` a kernel (after Chen et al. 2009).

    ============  ==================================  =========================================
    `method`      training matrix                     test row :math:`t`
    ============  ==================================  =========================================
    ``"clip"``    :math:`U \max(\Lambda, 0) U^T`      :math:`t U [\Lambda > 0] U^T`
    ``"flip"``    :math:`U |\Lambda| U^T`             :math:`t U \operatorname{sign}\Lambda U^T`
    ``"shift"``   :math:`S - \min(\lambda_1, 0) I`    :math:`t`
    ``"square"``  :math:`S S`                         :math:`t S`
    ``"raw"``     :math:`S`                           :math:`t`
    ============  ==================================  =========================================

    :math:`\lambda_1` is the least eigenvalue. `fit_transform` gives the training matrix, and
    `transform` the test rows; they differ for ``"shift"``. Fit on the training block alone:
    correcting the whole matrix first leaks the test points. Eigenvalues within ``n * eps`` of
    0, relative to the largest, count as 0.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n,)
        Those of the training block before the correction, descending.
    asymmetry_ : float
        :math:`S` is the mean of the block and its transpose. This is the largest difference of the
        two, as a share of the largest entry. The steps for distances do and record the same.

    Examples
    --------
    >>> SpectrumCorrection("flip").fit_transform([[1.0, 2.0], [2.0, 1.0]]).round(6)
    array([[2., 1.],
           [1., 2.]])
    """

    def __init__(self, method: str = "clip") -> None:
        self.method = method

    @all_or_nothing
    def fit_transform(self, X: ArrayLike, y: Any = None) -> Matrix:
        """Learn the correction, and return the corrected training block."""
        check.choice("method", self.method, ("clip", "flip", "shift", "square", "raw"))
        block = self._read_block(X)
        if self.method not in ("flip", "square"):  # these keep what negative eigenvalues tell
            refuse_distances("The matrix", block)
        values, self._vectors = np.linalg.eigh(block)
        values = self._values = _without_noise(values)
        self.eigenvalues_ = values[::-1]
        factors = {"clip": 1.0 * (values > 0), "flip": np.sign(values), "square": values}
        self._factors = factors.get(self.method, np.ones_like(values))
        self._shift = -min(values[0], 0) if self.method == "shift" else 0.0
        if self.method in ("raw", "shift"):
            return block + self._shift * np.eye(len(block))
        corrected = self._corrected(block)
        return (corrected + corrected.T) / 2

    def transform(self, X: ArrayLike) -> Matrix:
        """Correct test rows, which hold similarities to **all** the training points."""
        return self._corrected(self._read_rows(X))

    def diagonal(self, X: ArrayLike, diagonal: ArrayLike | None = None) -> Vector:
        r"""Return the k(x, x) that fits the corrected kernel, for **uncorrected** test rows.

        It is what models take as ``diagonal=``. Given the uncorrected `diagonal`, this adds the
        mean amount by which the correction raised that of the training block. Without one, it is

        .. math:: k(x, x) = t K^+ t^T

        where :math:`t` is the corrected row and :math:`K^+` the pseudo-inverse of the corrected
        training matrix. That places the point in the span of the training points. It magnifies
        the noise along the smallest eigenvalues, and can be several times too large.
        """
        if diagonal is not None and self.method != "square":
            own = check.finite("diagonal", diagonal)
            check_consistent_length(self._read_rows(X), own)
            return own + np.mean(self._values * (self._factors - 1)) + self._shift
        coordinates = self._read_rows(X) @ self._vectors * self._factors
        corrected = self._values * self._factors + self._shift
        if self.method in ("raw", "shift") and _is_indefinite(self.eigenvalues_):
            raise ValueError(
                f"After {self.method!r}, the test rows of an indefinite matrix are not those of a "
                'kernel, so no k(x, x) fits them. Use SpectrumCorrection("clip") or ("flip").'
            )
        kept = (corrected > 0) & (self._values != 0)
        return (coordinates[:, kept] ** 2 / corrected[kept]).sum(axis=1)

    def _corrected(self, rows: Matrix) -> Matrix:
        if self.method in ("raw", "shift"):
            return rows.copy()
        return (rows @ self._vectors * self._factors) @ self._vectors.T


class _DistanceTransformer(_BlockTransformer):
    """A `_BlockTransformer` whose input is distances, which may be `squared` already."""

    metric = "precomputed"  # how scikit-learn tells distances from similarities
    squared: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _read_block(self, X: ArrayLike) -> Matrix:
        if np.asarray(X).ndim == 1:
            check.square("The training block", X)  # whose message names the cure for a pdist
        block = super()._read_block(X)
        self._rounding = rounding(block)
        check.not_negative(block, self._rounding, _FOR_SIMILARITIES.format(type(self).__name__))
        check.zero_diagonal(block, self.squared, _FOR_SIMILARITIES.format(type(self).__name__))
        return block

    def _read_rows(self, X: ArrayLike) -> Matrix:
        rows = super()._read_rows(X)
        tolerance = max(self._rounding, rounding(rows))
        check.not_negative(rows, tolerance, _FOR_SIMILARITIES.format(type(self).__name__))
        return rows


class DistanceConversion(_DistanceTransformer):
    r"""Turn distances into similarities by double centring on the training block.

    .. math:: S = -\tfrac12 J D J, \qquad J = I - \tfrac1n \mathbf{1}\mathbf{1}^T

    where :math:`D` holds the squared distances. :math:`S` is a kernel just when they are
    Euclidean; otherwise follow this step with :class:`~kvq_ref.SpectrumCorrection`.

    Parameters
    ----------
    squared : bool
        Whether the input is squared already.

    Examples
    --------
    >>> DistanceConversion().fit_transform([[0.0, 2.0], [2.0, 0.0]])
    array([[ 1., -1.],
           [-1.,  1.]])
    """

    def __init__(self, squared: bool = False) -> None:
        self.squared = squared

    @all_or_nothing
    def fit_transform(self, X: ArrayLike, y: Any = None) -> Matrix:
        """Learn the centre, and return the similarities of the training block."""
        halves = -self._squares(self._read_block(X)) / 2
        self.centerer_ = KernelCenterer().set_output(transform="default").fit(halves)
        return self.centerer_.transform(halves, copy=False)

    def transform(self, X: ArrayLike) -> Matrix:
        """Return the similarities for rows of distances to the training points."""
        return self.centerer_.transform(-self._squares(self._read_rows(X)) / 2, copy=False)

    def diagonal(self, X: ArrayLike) -> Vector:
        r"""Return :math:`k(x, x) = \bar\delta - \bar D / 2` for rows of distances.

        :math:`\bar\delta` is the mean of a row's squares, :math:`\bar D` that of the training
        block's. Pass the result on to the ``diagonal`` of a spectrum correction that follows.
        """
        return self._squares(self._read_rows(X)).mean(axis=1) + self.centerer_.K_fit_all_

    def _squares(self, distances: Matrix) -> Matrix:
        return distances if self.squared else distances**2


class DistanceKernel(_DistanceTransformer):
    r"""Turn distances into similarities that fall off over the width :math:`t`.

    .. math:: S = e^{-D/t}

    Warping and edit distances are most reliable when small, and all large ones map to nearly 0.
    :math:`S` is a kernel if :math:`D` is Euclidean; otherwise follow this step with
    :class:`~kvq_ref.SpectrumCorrection`.

    Parameters
    ----------
    width : float or "auto"
        :math:`t`. Of 2, 1, ½, ¼ and ⅛ times the median distance, ``"auto"`` takes the one with
        which kernel ridge regression best predicts the labels of points that it has not seen.
        Without labels it takes the median.
    squared : bool
        Whether the input is :math:`D^2`.

    Attributes
    ----------
    width_ : float
        The :math:`t` that is used.

    Examples
    --------
    >>> DistanceKernel(width=2.0).fit_transform([[0.0, 2.0], [2.0, 0.0]]).round(2)
    array([[1.  , 0.37],
           [0.37, 1.  ]])
    """

    def __init__(self, width: float | str = "auto", squared: bool = False) -> None:
        self.width = width
        self.squared = squared

    def fit(self, X: ArrayLike, y: Any = None, groups: ArrayLike | None = None) -> Self:
        """Choose the width from the square block of training distances, and their labels.

        `groups` names each point's group, such as its patient. The width is then the one that best
        predicts a whole group from the others. Copies of a point always count as one group.
        """
        self.fit_transform(X, y, groups)
        return self

    @all_or_nothing
    def fit_transform(self, X: ArrayLike, y: Any = None, groups: ArrayLike | None = None) -> Matrix:
        """Choose the width as `fit` does, and return the similarities of the training block."""
        distances = unsquared(self._read_block(X), self.squared)
        if distances.diagonal().any():  # rounding error, which would count as a small distance
            distances = distances - np.diag(distances.diagonal())
        if isinstance(self.width, str) and self.width == "auto":
            self.width_ = choose_width(distances, y, groups)
        else:
            self.width_ = check.positive('width, unless it is "auto",', self.width)
        return distance_kernel(distances, self.width_)

    def transform(self, X: ArrayLike) -> Matrix:
        """Return the similarities for rows of distances to the training points."""
        return distance_kernel(unsquared(self._read_rows(X), self.squared), self.width_)

    def diagonal(self, X: ArrayLike) -> Vector:
        """Return k(x, x) = 1 for rows of distances."""
        return np.ones(len(self._read_rows(X)))


def unsquared(proximities: Array, squared: bool) -> Array:
    """Return the roots of distances that are `squared`, and any other proximities as they are."""
    return np.sqrt(proximities.clip(min=0)) if squared else proximities


def distance_kernel(distances: Array, width: float) -> Array:
    """Return exp(−D/t).

    >>> distance_kernel(np.array([0.0, 2.0]), width=2.0).round(2)
    array([1.  , 0.37])
    """
    return np.exp(distances / -width)


def choose_width(distances: Matrix, labels: Any = None, groups: Any = None) -> float:
    """Return the width with the least `left_out_error`; without classes, the median distance.

    Of a large matrix, a sample of the points decides.
    """
    n = len(distances)
    classes = np.zeros(n, int) if labels is None else _numbered(labels)
    groups = np.arange(n) if groups is None else _numbered(groups)
    check_consistent_length(distances, classes, groups)
    # Evenly spaced in this order, the sample follows the classes, and not the order of the rows.
    sample = np.lexsort([distances.sum(axis=1), classes])[:: -(-n // SAMPLE_SIZE)]
    D, one_hot = distances[np.ix_(sample, sample)], classes[sample, None] == np.unique(classes)
    n_groups, groups = connected_components((D == 0) | (groups[sample, None] == groups[sample]))
    median = median_distance(D)
    if n_groups == 1 or not 1 < one_hot.shape[1] < n:
        return median
    errors = [left_out_error(distance_kernel(D, t * median), one_hot, groups) for t in WIDTHS]
    return WIDTHS[np.argmin(errors)] * median


def left_out_error(K: Matrix, Y: Array, groups: Indices) -> float:
    r"""Return the mean squared error of kernel ridge regression on Y, for groups left out.

    Each group :math:`G` is predicted from all the others. With the centred
    :math:`K = U \Lambda U^T` and its eigenvalues clipped at 0, the residuals need no training:

    .. math:: R_G = (I - H_{GG})^{-1} (Y - H Y)_G, \qquad
              H = U \operatorname{diag}\Big(\frac{\lambda}{\lambda + \rho}\Big) U^T + \frac1n

    The penalty :math:`\rho` is the mean eigenvalue. With a smaller one, the regression does well at
    widths at which a prototype model does not.

    >>> Y = np.repeat(np.eye(2), 3, axis=0)
    >>> [round(left_out_error(K, Y, groups=np.arange(6)), 2) for K in (Y @ Y.T, np.eye(6))]
    [0.02, 0.72]
    """
    K = K - K.mean(axis=0)
    values, U = np.linalg.eigh(K - K.mean(axis=1, keepdims=True))
    values = values.clip(min=0)
    H = (U * values / (values + (values.mean() or 1))) @ U.T + 1 / len(K)
    same_group = groups[:, None] == groups
    residuals = np.linalg.solve(np.eye(len(K)) - H * same_group, Y - H @ Y)
    return float(np.vdot(residuals, residuals) / len(K))


def _numbered(names: ArrayLike) -> Indices:
    return np.unique(np.ravel(np.asarray(names)), return_inverse=True)[1]


def self_similarities(model: Any, X: ArrayLike, diagonal: ArrayLike | None = None) -> Any:
    """Return the ``diagonal=`` that a pipeline's last step needs for the raw rows `X`.

    For distances, the steps compute it from `X`. For similarities, `diagonal` is the raw k(x, x),
    if it is known. The result is None if neither a step nor `diagonal` supplies it.

    >>> from sklearn.pipeline import make_pipeline
    >>> from kvq_ref import KernelGLVQ
    >>> pipeline = make_pipeline(DistanceConversion(), KernelGLVQ(kernel="precomputed"))
    >>> pipeline = pipeline.fit([[0, 2], [2, 0]], ["at 0", "at 2"])
    >>> self_similarities(pipeline, [[4, 2]])  # a point at 4 is 3 from their mean
    array([9.])
    """
    for step in steps_of(model)[:-1]:
        if isinstance(step, SpectrumCorrection):
            diagonal = step.diagonal(X, diagonal)
        else:
            diagonal = step.diagonal(X) if isinstance(step, _DistanceTransformer) else None
        X = step.transform(X)
    return diagonal


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A summary of the eigenvalues of a similarity matrix."""

    #: Descending.
    eigenvalues: Vector
    #: The negative eigenvalues' share of :math:`\sum_i |\lambda_i|`; 0 for a kernel.
    negative_mass: float
    #: :math:`e^{-\sum_i p_i \log p_i}`, with :math:`p_i` the share of :math:`|\lambda_i|`.
    effective_rank: float
    #: Whether the least eigenvalue is below -1e-4 times the largest in size.
    indefinite: bool


def spectrum(similarities: ArrayLike) -> Spectrum:
    """Say how far a matrix is from a kernel, and how many dimensions it fills.

    >>> summary = spectrum(np.diag([1.0, 1.0, 1.0, -1.0]))
    >>> summary.negative_mass, round(summary.effective_rank), summary.indefinite
    (0.25, 4, True)
    """
    matrix, _ = _symmetrised(check.square("The matrix", similarities))
    refuse_distances("The matrix", matrix)
    values = _without_noise(np.linalg.eigvalsh(matrix))
    shares = np.abs(values) / (np.abs(values).sum() or 1)
    rank = np.exp(entr(shares).sum()) if values.any() else 0
    negative = shares[values < 0].sum()
    return Spectrum(values[::-1], float(negative), float(rank), _is_indefinite(values))


def _is_indefinite(eigenvalues: Vector) -> bool:
    return bool(eigenvalues.min() < -INDEFINITE_TOLERANCE * np.abs(eigenvalues).max())


def _without_noise(eigenvalues: Any) -> Vector:
    """Set to 0 the eigenvalues that are only rounding error, whose signs would change test rows."""
    noise = len(eigenvalues) * np.finfo(float).eps * np.abs(eigenvalues).max()
    return np.where(np.abs(eigenvalues) <= noise, 0, eigenvalues)


def _symmetrised(matrix: Matrix) -> tuple[Matrix, float]:
    """Return the mean of a matrix and its transpose, and their `asymmetry`."""
    if not (share := asymmetry(matrix)):
        return matrix, 0.0
    if (
        len(matrix) > 2
        and share > 1e-3
        and not (np.tril(matrix, -1).any() and np.triu(matrix, 1).any())
    ):
        raise ValueError(
            "One triangle of the matrix is all 0. Mirror the other: S + S.T - np.diag(np.diag(S))."
        )
    return (matrix + matrix.T) / 2, share
