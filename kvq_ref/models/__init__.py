"""The estimators: a file for each rule, with its model in either space.

All eight share one `fit`, in `_base.py`. An estimator inherits its steps from two classes: that
of its rule, such as `GLVQModel`, and that of its space, such as `FeatureSpaceModel`.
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
