"""What is to be done on each split."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from kvq_ref.models import KernelGLVQ, KernelRSLVQ
from kvq_ref.sparse import METHODS as SPARSIFIERS

#: Every method that `compare` knows.
METHODS = ("dense", "sparse_training", *SPARSIFIERS, "distil", "knn", "svm")

#: Every correction that `compare` knows.
CORRECTIONS = ("clip", "flip", "shift", "square", "raw")

#: The dense models. The nearest prototype decides, as the certificate speaks of that label.
RULES = {"rslvq": partial(KernelRSLVQ, decision="nearest"), "glvq": partial(KernelGLVQ)}

#: In `reproduce`, the model with every default: one unconstrained prototype a class.
SINGLE = "dense_single"


class Step(NamedTuple):
    """One row of the results. A method's `source` names the model that it approximates."""

    method: str
    k: int | None = None
    source: str | None = None


#: In `reproduce`, the exemplar models of the paper's dense model.
DISTILLED = (Step("distil", 1, "dense"), Step("distil", 3, "dense"))


@dataclass(frozen=True)
class Plan:
    """The steps for one data set under one correction, and their settings."""

    correction: str
    steps: tuple[Step, ...]
    model: dict[str, Any]
    rule: str = "rslvq"
    max_subsets: int | None = None
    #: The multiples of the default σ² to choose from. Without any, `model` is not tuned.
    bandwidth_factors: tuple[float, ...] = ()
    knn_by_similarity: bool = False
    from_zero: bool = False
    #: The non-zeros that sparse training aims at, in a step without k.
    sparsity: float = 1.0
    #: The error at which OMP stops in a step without k, as a share of the variance.
    omp_error: float = 0.0


def steps_at_equal_k(source: str, methods: Collection[str], ks: Sequence[int]) -> tuple[Step, ...]:
    """Return the steps of some methods, in the order of the tables."""
    without_k = [name for name, method in SPARSIFIERS.items() if not method.takes("k")]
    with_k = [name for name in (*SPARSIFIERS, "distil") if name not in without_k]
    steps = [Step(source), *(Step(name, None, source) for name in without_k)]
    for k in ks:
        steps += [Step("sparse_training", k), *(Step(name, k, source) for name in with_k)]
    return tuple(step for step in (*steps, Step("knn"), Step("svm")) if step.method in methods)


def model_settings(rule: str = "rslvq", **changes: Any) -> dict[str, Any]:
    """Return every setting of the model, so that a record outlasts a change of the defaults."""
    settings = RULES[rule](kernel="precomputed", **changes).get_params()
    return {name: value for name, value in settings.items() if name != "random_state"}


def affordable_subsets(prototypes: int, k: int) -> int:
    """Return the default `max_subsets`, which holds one model's search to some tens of seconds.

    Above k = 4 each support costs steeply more. The limit is a count, so no result depends on the
    clock.

    >>> affordable_subsets(prototypes=10, k=3), affordable_subsets(prototypes=2, k=10)
    (50000000, 1024000)
    """
    return max(500_000_000 * 4**6 // (prototypes * max(k, 4) ** 6), 1)
