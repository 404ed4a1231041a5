"""What is to be done on each split."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from kvq_ref.models import KernelRSLVQ
from kvq_ref.sparse import METHODS as SPARSIFIERS

#: Every method that `compare` knows.
METHODS = ("dense", "sparse_training", *SPARSIFIERS, "knn", "svm")

#: Every correction that `compare` knows.
CORRECTIONS = ("clip", "flip", "shift", "square", "raw")

#: In `reproduce`, the model with every default: one unconstrained prototype a class.
SINGLE = "dense_single"


class Step(NamedTuple):
    """One row of the results. A sparsifier's `source` names the model that it approximates."""

    method: str
    k: int | None = None
    source: str | None = None


@dataclass(frozen=True)
class Plan:
    """The steps for one data set under one correction, and their settings."""

    correction: str
    steps: tuple[Step, ...]
    model: dict[str, Any]
    max_subsets: int | None = None
    svm_costs: tuple[float, ...] = (1.0,)
    #: The multiples of the default σ² to choose from. Without any, `model` is not tuned.
    bandwidth_factors: tuple[float, ...] = ()
    knn_by_similarity: bool = False
    from_zero: bool = False
    #: The non-zeros that sparse training aims at, in a step without k.
    sparsity: float = 1.0
    #: The error at which OMP stops in a step without k, as a share of the variance.
    omp_error: float = 0.0


def model_settings(**changes: Any) -> dict[str, Any]:
    """Return every setting of the model, so that a record outlasts a change of the defaults.

    The nearest prototype decides, since that is the label that the certificate speaks of.
    """
    settings = KernelRSLVQ(kernel="precomputed", decision="nearest", **changes).get_params()
    return {name: value for name, value in settings.items() if name != "random_state"}


def affordable_subsets(prototypes: int, k: int) -> int:
    """Return the default `max_subsets`, which holds one model's search to some tens of seconds.

    Above k = 4 each support costs steeply more. The limit is a count, so no result depends on the
    clock.

    >>> affordable_subsets(prototypes=10, k=3), affordable_subsets(prototypes=2, k=10)
    (50000000, 1024000)
    """
    return max(500_000_000 * 4**6 // (prototypes * max(k, 4) ** 6), 1)
