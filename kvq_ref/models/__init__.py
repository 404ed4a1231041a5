"""The estimators. Each is a rule in a space, and all share the `fit` of `_base.Model`.

That `fit` asks a `Run` (`_runs.py`) for the start and the space, and the estimator's `_rule`
(`_classifiers.py`, `_quantisers.py`) for the rule. Then it calls :func:`kvq_ref.training.train`.
"""

from kvq_ref.models._classifiers import (
    GLVQ,
    LVQ,
    RSLVQ,
    KernelGLVQ,
    KernelLVQ,
    KernelRSLVQ,
    lead_over_the_rest,
)
from kvq_ref.models._quantisers import (
    SOM,
    KernelNeuralGas,
    KernelSOM,
    NeuralGas,
    quantisation_error,
    topographic_error,
)
