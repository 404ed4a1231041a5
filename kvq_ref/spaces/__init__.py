"""Spaces hold the prototypes, measure distances to them and move them.

They know nothing of classes or lattices. :func:`kvq_ref.training.train` joins one to a rule.
"""

from kvq_ref.spaces._data import AdaptiveSpace, DataSpace
from kvq_ref.spaces._data import check_learnable as check_learnable
from kvq_ref.spaces._data import mapped as mapped
from kvq_ref.spaces._data import minimise as minimise
from kvq_ref.spaces._data import with_trace_1 as with_trace_1
from kvq_ref.spaces._feature import FeatureSpace
from kvq_ref.spaces._feature import feature_distances as feature_distances

__all__ = ["AdaptiveSpace", "DataSpace", "FeatureSpace"]
