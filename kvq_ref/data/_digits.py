"""The embedded example: handwritten digits as sets of points."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

from kvq_ref._util.arrays import Mask, Matrix
from kvq_ref.data._dataset import Dataset

_PER_CLASS = 30
_INK_THRESHOLD = 8


def digits() -> Dataset:
    """Return 300 handwritten digits under the modified Hausdorff distance.

    These are the first 30 of each class in scikit-learn's copy of the UCI optical digits
    (Alpaydin & Kaynak). A digit is the set of its pixels with a value of at least 8, out of 16.
    The distance breaks the triangle inequality, so no vectors have these distances.

    A name such as ``"7 #17"`` gives the class and the index in ``load_digits()``.

    Examples
    --------
    >>> data = digits()
    >>> data.kind, data.matrix.shape, data.images.shape
    ('distances', (300, 300), (300, 8, 8))
    """
    source = load_digits()
    chosen = np.concatenate(
        [np.flatnonzero(source.target == digit)[:_PER_CLASS] for digit in source.target_names]
    )
    images, labels = source.images[chosen], source.target[chosen]
    names = tuple(f"{label} #{index}" for label, index in zip(labels, chosen, strict=True))
    distances = modified_hausdorff(images >= _INK_THRESHOLD)
    return Dataset("digits", distances, labels, "distances", names, images)


def modified_hausdorff(ink: Mask) -> Matrix:
    r"""Return the distances of n binary images, each with some ink (Dubuisson & Jain 1994).

    .. math:: D(A, B) = \max\{d(A, B), d(B, A)\}, \qquad
              d(A, B) = \frac{1}{|A|} \sum_{a \in A} \min_{b \in B} \|a - b\|

    where :math:`A` and :math:`B` hold the positions of two images' ink.

    Examples
    --------
    >>> modified_hausdorff(np.array([[[True, False, False]], [[True, False, True]]]))
    array([[0., 1.],
           [1., 0.]])
    """
    pixels = np.argwhere(np.ones(ink.shape[1:]))
    inked = ink.reshape(len(ink), -1)
    to_nearest_ink = np.where(inked[:, None, :], cdist(pixels, pixels), np.inf).min(axis=2)
    # Not a matrix product, whose last bits would depend on the BLAS and its threads.
    directed = np.einsum("ap,bp->ab", inked, to_nearest_ink) / inked.sum(axis=1, keepdims=True)
    return np.maximum(directed, directed.T)
