"""Spaces hold the prototypes, measure distances to them and move them.

They know nothing of classes or lattices. :func:`kvq_ref.training.train` joins one to a rule.
"""

from kvq_ref.spaces._data import AdaptiveSpace, DataSpace, check_learnable, mapped, with_trace_1
from kvq_ref.spaces._feature import FeatureSpace, feature_distances
from kvq_ref.spaces._lbfgs import minimise

__all__ = ["AdaptiveSpace", "DataSpace", "FeatureSpace"]
