"""Models that stand alone: a dense model's decisions from a few examples, and any model's file."""

from kvq_ref.exemplars._classifier import TOLERANCE, CrossValidation, ExemplarClassifier, SizeCurve
from kvq_ref.exemplars._distil import distil
from kvq_ref.exemplars._explanation import Explanation
from kvq_ref.exemplars._file import (
    as_exemplar_model,
    load_model,
    nearest_mean_model,
    save_model,
    to_json,
)
from kvq_ref.exemplars._model import ExemplarModel

# Only these are promised. The other names serve the command line and the plots.
__all__ = [
    "ExemplarClassifier",
    "ExemplarModel",
    "Explanation",
    "SizeCurve",
    "distil",
    "load_model",
    "save_model",
]
