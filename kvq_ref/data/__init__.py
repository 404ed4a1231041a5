"""The embedded example, and readers for your own matrices."""

from kvq_ref.data._dataset import Dataset
from kvq_ref.data._digits import digits
from kvq_ref.data._load import Block, load, load_block, read_labels, read_matrix
from kvq_ref.data._matrices import KINDS
from kvq_ref.data._refusals import MAX_POINTS

__all__ = ["KINDS", "MAX_POINTS", "Dataset", "digits", "load", "read_labels", "read_matrix"]
