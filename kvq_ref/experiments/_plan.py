"""What is to be done on each split."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from kvq_ref.models import KernelGLVQ, KernelRSLVQ
from kvq_ref.sparse import METHODS as SPARSIFIERS

BASELINES = ("knn", "svm")

#: The methods that `compare` runs on every kind of data.
METHODS = ("dense", "sparse_training", *SPARSIFIERS, "distil", *BASELINES)

#: The models of Villmann et al., which `compare` also runs on vectors.
VECTOR_METHODS = ("glvq", "gaussian_glvq", "matrix_glvq", "kernel_glvq", "nystroem_glvq")

#: For each of those models, the one that it differs from in one respect, and is compared with.
RIVALS = {
    "gaussian_glvq": "glvq",
    "matrix_glvq": "gaussian_glvq",
    "kernel_glvq": "gaussian_glvq",
    "nystroem_glvq": "kernel_glvq",
}

#: Every correction that `compare` knows.
CORRECTIONS = ("clip", "flip", "shift", "square", "raw")

#: The dense models. They predict the nearest prototype's class, which is what `certify` checks.
RULES = {"rslvq": partial(KernelRSLVQ, decision="nearest"), "glvq": partial(KernelGLVQ)}

#: In `reproduce`, the name of the dense model with one unconstrained prototype for each class.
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
    #: For distances: "auto" or the t of exp(−D/t), or "linear" for double centring.
    width: float | str = "auto"
    #: For vectors: whether each feature gets mean 0 and variance 1 on the training part.
    standardise: bool = True
    #: The multiples of the default σ² to choose from. Without any, `model` is not tuned.
    bandwidth_factors: tuple[float, ...] = ()
    #: Whether k-NN takes the most similar points, rather than the nearest in the feature space.
    knn_by_similarity: bool = False
    #: Whether the training block is first mapped onto [0, 1].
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
    steps += map(Step, BASELINES)
    for name in VECTOR_METHODS:
        steps += [Step(name, k) for k in ks] if name == "nystroem_glvq" else [Step(name)]
    return tuple(step for step in steps if step.method in methods)


def model_settings(rule: str = "rslvq", **changes: Any) -> dict[str, Any]:
    """Return every setting of the model, so that stored results do not rely on the defaults."""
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
