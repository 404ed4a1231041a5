"""Small models that stand alone: a dense model's decisions, from a few real examples."""

from kvq_ref.exemplars._classifier import ExemplarClassifier
from kvq_ref.exemplars._distil import distil
from kvq_ref.exemplars._explanation import Explanation
from kvq_ref.exemplars._model import ExemplarModel
from kvq_ref.exemplars._size import SizeCurve
from kvq_ref.exemplars._size import error_rate as error_rate
from kvq_ref.exemplars._size import split as split
from kvq_ref.exemplars._tables import locate as locate

__all__ = ["ExemplarClassifier", "ExemplarModel", "Explanation", "SizeCurve", "distil"]
