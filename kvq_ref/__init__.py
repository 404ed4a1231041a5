"""The reference implementation of kernelised vector quantisation.

A model is a rule (:mod:`kvq_ref.rules`) in a space (:mod:`kvq_ref.spaces`), and one loop
(:mod:`kvq_ref.training`) trains them all.
"""

from importlib import import_module
from types import ModuleType

from kvq_ref import correction, kernels, lattices, rules, spaces, sparse, training
from kvq_ref._version import __version__
from kvq_ref.correction import DistanceConversion, SpectrumCorrection
from kvq_ref.models._estimators import (
    GLVQ,
    RSLVQ,
    SOM,
    KernelGLVQ,
    KernelNeuralGas,
    KernelRSLVQ,
    KernelSOM,
    NeuralGas,
)
from kvq_ref.sparse import sparsify

__all__ = [
    "GLVQ",
    "RSLVQ",
    "SOM",
    "DistanceConversion",
    "KernelGLVQ",
    "KernelNeuralGas",
    "KernelRSLVQ",
    "KernelSOM",
    "NeuralGas",
    "SpectrumCorrection",
    "__version__",
    "correction",
    "kernels",
    "lattices",
    "rules",
    "spaces",
    "sparse",
    "sparsify",
    "training",
]

_ON_DEMAND = ("conformance", "data", "experiments", "plotting")


def __getattr__(name: str) -> ModuleType:
    if name in _ON_DEMAND:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
