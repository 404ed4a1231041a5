"""Fitted prototypes as an immutable object: `Vectors` or `Expansion`, with the same methods."""

from kvq_ref._prototypes._access import (
    Prototypes,
    attach,
    expansion_of,
    prototypes_of,
    require_feature_space,
    with_prototypes,
)
from kvq_ref._prototypes._expansion import Expansion, one_hot
from kvq_ref._prototypes._owners import by_owner, own_prototypes
from kvq_ref._prototypes._vectors import Vectors

__all__ = [
    "Expansion",
    "Prototypes",
    "Vectors",
    "attach",
    "by_owner",
    "expansion_of",
    "one_hot",
    "own_prototypes",
    "prototypes_of",
    "require_feature_space",
    "with_prototypes",
]
