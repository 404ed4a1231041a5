"""Choose kernel RSLVQ's bandwidth inside the training part."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kvq_ref.experiments._blocks import Blocks
from kvq_ref.experiments._splits import draw_split
from kvq_ref.models._estimators import KernelRSLVQ

BANDWIDTH_SPLITS = 5


def tune_bandwidth(
    blocks: Blocks, settings: dict[str, Any], factors: Sequence[float]
) -> tuple[float, float]:
    """Return the factor on the default σ² that errs least on inner splits, and its σ.

    Of equally good factors, the first wins.
    """
    gram, classes, seed = blocks.gram, blocks.classes, settings["random_state"]
    default = KernelRSLVQ(**settings).set_params(epochs=1).fit(gram, classes).bandwidth_

    def mistakes(factor: float) -> int:
        model = KernelRSLVQ(**settings).set_params(bandwidth=default * factor**0.5)
        count = 0
        for number in range(BANDWIDTH_SPLITS):
            train, test, _ = draw_split(classes, seed, number)
            model.fit(gram[np.ix_(train, train)], classes[train])
            count += np.sum(model.predict(gram[np.ix_(test, train)]) != classes[test])
        return count

    best = min(factors, key=mistakes) if np.bincount(classes).max() > 1 else factors[0]
    return best, default * best**0.5
