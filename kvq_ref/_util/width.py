"""The kernel exp(−D/t) on distances, and the choice of its width t."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length

from kvq_ref._util.scales import SAMPLE_SIZE, median_distance
from kvq_ref._util.types import Array, Matrix

#: The widths that are tried, as multiples of the median distance.
WIDTHS = (2, 1, 1 / 2, 1 / 4, 1 / 8)


def distance_kernel(distances: Array, width: float) -> Array:
    """Return exp(−D/t).

    >>> distance_kernel(np.array([0.0, 2.0]), width=2.0).round(2)
    array([1.  , 0.37])
    """
    return np.exp(distances / -width)


def choose_width(distances: Matrix, labels: Any = None) -> float:
    """Return the width with the least `leave_one_out_error`; without classes, the median distance.

    Of a large matrix, a sample of the points decides.
    """
    n = len(distances)
    if labels is not None:
        check_consistent_length(distances, labels := np.ravel(np.asarray(labels)))
    classes = np.zeros(n) if labels is None else np.unique(labels, return_inverse=True)[1]
    # Evenly spaced in this order, the sample follows the classes, and not the order of the rows.
    sample = np.lexsort([distances.sum(axis=1), classes])[:: -(-n // SAMPLE_SIZE)]
    D, one_hot = distances[np.ix_(sample, sample)], classes[sample, None] == np.unique(classes)
    median = median_distance(D)
    if not 1 < one_hot.shape[1] < n:
        return median
    errors = [leave_one_out_error(distance_kernel(D, each * median), one_hot) for each in WIDTHS]
    return WIDTHS[np.argmin(errors)] * median


def leave_one_out_error(K: Matrix, Y: Array) -> float:
    r"""Return the mean squared error of kernel ridge regression on Y.

    Each point is predicted from all the others. With the centred :math:`K = U \Lambda U^T`, its
    eigenvalues clipped at 0, and the centred :math:`Y`, that needs no training:

    .. math:: r_i = \frac{(Y - U \operatorname{diag}(s) U^T Y)_i}{1 - h_i}, \qquad
              s = \frac{\lambda}{\lambda + \rho}, \qquad h_i = \sum_j U_{ij}^2 s_j + \frac1n

    The penalty :math:`\rho` is the mean eigenvalue. With a smaller one, the regression does well at
    widths at which a prototype model does not.

    >>> Y = np.repeat(np.eye(2), 3, axis=0)
    >>> [round(leave_one_out_error(K, Y), 2) for K in (Y @ Y.T, np.eye(6))]
    [0.02, 0.72]
    """
    K, Y = K - K.mean(axis=0), Y - Y.mean(axis=0)
    values, U = np.linalg.eigh(K - K.mean(axis=1, keepdims=True))
    values = values.clip(min=0)
    s = values / (values + (values.mean() or 1))
    h = U**2 @ s + 1 / len(K)
    residuals = (Y - (U * s) @ (U.T @ Y)) / (1 - h[:, None])
    return float(np.vdot(residuals, residuals) / len(K))
