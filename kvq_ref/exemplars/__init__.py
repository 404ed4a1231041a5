"""Small models that stand alone: a dense model's decisions, from a few real examples."""

# ruff: noqa: F401

from kvq_ref.exemplars._classifier import ExemplarClassifier
from kvq_ref.exemplars._distil import check_size, distil
from kvq_ref.exemplars._explanation import Explanation
from kvq_ref.exemplars._model import ExemplarModel
from kvq_ref.exemplars._size import TOLERANCE, CrossValidation, SizeCurve
from kvq_ref.exemplars._tables import locate
from kvq_ref.exemplars._unusual import CANNOT_TELL

# Only these are promised. The other names serve the command line and the plots.
__all__ = ["ExemplarClassifier", "ExemplarModel", "Explanation", "SizeCurve", "distil"]
