"""Means, spreads and intervals over the splits."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from kvq_ref._util.types import Vector
from kvq_ref.experiments._protocol import Protocol

#: The chance that one interval misses the truth, and also that one verdict is wrong.
RISK = 0.05

#: The points that a model misclassified, on each split.
Mistakes = Sequence[Sequence[int]]


def mean(values: Sequence[float | None]) -> float | None:
    """Return the mean, or None if a value is missing: to skip failed splits would bias it."""
    return None if None in values else float(np.mean(np.array(values)))


def spread(values: Sequence[float | None]) -> tuple[float | None, float | None]:
    """Return the standard deviation over the splits, and the standard error of their mean."""
    if None in values or len(values) < 2:
        return None, None
    deviation = float(np.std(np.array(values), ddof=1))
    return deviation, deviation / len(values) ** 0.5


def loss_bound(own: Mistakes, other: Mistakes, protocol: Protocol, risk: float) -> float | None:
    """Return an upper bound, at confidence 1 − `risk`, of `own`'s error rate minus `other`'s.

    It is the mean difference plus the larger of two allowances. `split_allowance` measures how the
    difference varies between splits, and is 0 if it happens not to. `point_allowance` grows as
    fewer points are tested. Neither holds for splits of very different sizes, which give None.
    """
    if protocol.overlap is None:
        return None
    lost, gained = np.transpose(
        [
            (protocol.error(number, set(a) - set(b)), protocol.error(number, set(b) - set(a)))
            for number, (a, b) in enumerate(zip(own, other, strict=True))
        ]
    )
    allowance = point_allowance(lost.mean(), gained.mean(), protocol.independent, risk)
    if len(lost) > 1:
        allowance = max(allowance, split_allowance(lost - gained, protocol.overlap, risk))
    return min(float(np.mean(lost - gained)) + allowance, 1.0)


def split_allowance(differences: Vector, overlap: float, risk: float) -> float:
    r"""Return how far the true difference may lie above the splits' mean (Nadeau and Bengio 2003).

    .. math:: t_{J-1}(1 - \alpha)\, s \sqrt{\frac1J + \frac{n_2}{n_1}}

    :math:`s` is the deviation over the :math:`J` splits, and :math:`\alpha` the `risk`. The splits
    share their points, so are not independent. The term `overlap`, :math:`n_2` test points over
    :math:`n_1` training points, keeps the result from falling to 0 as :math:`J` grows.

    >>> round(split_allowance([0.0, 0.01, 0.02, 0.05], overlap=1 / 4, risk=0.025), 4)
    0.0486
    """
    splits = len(differences)
    quantile = special.stdtrit(splits - 1, 1 - risk)
    return float(quantile * np.std(differences, ddof=1) * np.sqrt(1 / splits + overlap))


def point_allowance(lost: float, gained: float, points: int, risk: float) -> float:
    r"""Return how far the true difference may lie above `lost` − `gained`, on independent points.

    Only our model gets the share :math:`p` = `lost` of the points wrong, and only the other the
    share :math:`q` = `gained`. With Clopper and Pearson's exact limits, :math:`p` may truly be
    :math:`a` higher and :math:`q` may be :math:`b` lower. These add like the deviations of two
    shares that exclude each other:

    .. math:: \sqrt{a^2 + b^2 + 2ab \sqrt{\frac{pq}{(1 - p)(1 - q)}}}

    If the models never disagree, this is about 3 over the number of points:

    >>> round(point_allowance(0.0, 0.0, points=100, risk=0.05), 4)
    0.0295
    """
    a, b = _exact_rise(lost, points, risk), _exact_rise(1 - gained, points, risk)
    odds = lost * gained / ((1 - lost) * (1 - gained)) if lost and gained else 0.0
    return float(np.sqrt(a**2 + b**2 + 2 * a * b * np.sqrt(odds)))


def _exact_rise(share: float, points: int, risk: float) -> float:
    """Return how far Clopper and Pearson's upper limit of a binomial share lies above it."""
    count = share * points
    return special.betaincinv(count + 1, points - count, 1 - risk) - share if share < 1 else 0.0
