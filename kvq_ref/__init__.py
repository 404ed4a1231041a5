"""The reference implementation of kernelised vector quantisation.

A model is a rule (:mod:`kvq_ref.rules`) in a space (:mod:`kvq_ref.spaces`), and one loop
(:mod:`kvq_ref.training`) trains them all. To read a model whole, open :mod:`kvq_ref.literal`.
"""

import lazy_loader

# The names stand in __init__.pyi, and each is imported on first use. So the command line is ready
# for Ctrl-C before the seconds that scikit-learn takes to load.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)

__all__ = sorted(set(_names) - {"conformance", "data", "experiments", "literal", "plotting"})
