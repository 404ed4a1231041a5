"""The estimators: a file for each rule, with its model in either space.

Every `fit` reads its input, starts the prototypes, builds the rule's schedule, trains, and stores
the result. Only that last step changes the estimator.
"""

from kvq_ref.models._classifier import lead_over_the_rest as lead_over_the_rest
from kvq_ref.models._glvq import GLVQ, KernelGLVQ
from kvq_ref.models._neural_gas import KernelNeuralGas, NeuralGas
from kvq_ref.models._rslvq import RSLVQ, KernelRSLVQ
from kvq_ref.models._som import SOM, KernelSOM

__all__ = [
    "GLVQ",
    "RSLVQ",
    "SOM",
    "KernelGLVQ",
    "KernelNeuralGas",
    "KernelRSLVQ",
    "KernelSOM",
    "NeuralGas",
]
