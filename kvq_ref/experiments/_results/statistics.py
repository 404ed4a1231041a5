"""Means, spreads and intervals over the splits."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

#: The chance that all the intervals of one table hold at once.
CONFIDENCE = 0.95


def mean(values: Sequence[float | None]) -> float | None:
    """Return the mean, unless a value is missing: that of the survivors would flatter."""
    return None if None in values else float(np.mean(np.array(values)))


def spread(values: Sequence[float | None]) -> tuple[float | None, float | None]:
    """Return the standard deviation over the splits, and the standard error of their mean."""
    if None in values or len(values) < 2:
        return None, None
    deviation = float(np.std(np.array(values), ddof=1))
    return deviation, deviation / len(values) ** 0.5


def margin(differences: Sequence[float], overlap: float, comparisons: int) -> float:
    r"""Return half the interval of a mean of paired differences (Nadeau and Bengio 2003).

    .. math:: t_{J-1}\left(1 - \frac{\alpha}{2c}\right) s \sqrt{\frac1J + \frac{n_2}{n_1}}

    :math:`s` is the deviation over the :math:`J` splits. They share their points, so more of them
    cannot shrink the interval to 0: the `overlap`, :math:`n_2` test points over :math:`n_1`
    training points, allows for that. The risk :math:`\alpha` is shared among the :math:`c`
    `comparisons` (Bonferroni).

    >>> round(margin([0.0, 0.01, 0.02, 0.05], overlap=1 / 4, comparisons=1), 4)
    0.0486
    """
    splits, risk = len(differences), 1 - CONFIDENCE
    quantile = stats.t.isf(risk / (2 * comparisons), splits - 1)
    return float(quantile * np.std(differences, ddof=1) * np.sqrt(1 / splits + overlap))
