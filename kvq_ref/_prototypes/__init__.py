"""Fitted prototypes are a value. An estimator has one of two, which answer the same questions."""

from kvq_ref._prototypes._access import (
    Prototypes,
    attach,
    expansion_of,
    prototypes_of,
    require_feature_space,
    with_prototypes,
)
from kvq_ref._prototypes._expansion import Expansion, one_hot
from kvq_ref._prototypes._units import by_unit, own_prototypes
from kvq_ref._prototypes._vectors import Vectors

__all__ = [
    "Expansion",
    "Prototypes",
    "Vectors",
    "attach",
    "by_unit",
    "expansion_of",
    "one_hot",
    "own_prototypes",
    "prototypes_of",
    "require_feature_space",
    "with_prototypes",
]
