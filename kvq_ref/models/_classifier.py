"""What the four classifiers share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from kvq_ref._prototypes import prototypes_of
from kvq_ref._types import Indices, Labels, Mask
from kvq_ref._validation import read_input
from kvq_ref.models._base import Model
from kvq_ref.models._parameters import count, parameters, positive, share


@parameters
class Classifier(ClassifierMixin, Model):
    """Each prototype carries a class.

    Parameters
    ----------
    prototypes_per_class : int, list or dict
        One count for all classes, or one for each.

    Attributes
    ----------
    classes_, prototype_labels_ : ndarray
        The sorted classes, and the class of each prototype.
    """

    prototypes_per_class: Any = 1
    epochs: int = count(20)
    learning_rate: float = positive(0.05)
    rate_decay: float = share(0.01)

    def predict(self, X: ArrayLike) -> Labels:
        """Return the label of each point's nearest prototype."""
        prototypes = prototypes_of(self)
        nearest = prototypes.ranking(read_input(self, X)).argmin(axis=1)
        return self.classes_[prototypes.units[nearest]]

    @property
    def _n_features_out(self) -> int:
        return len(self.prototype_labels_)


def own_prototypes(units: Indices) -> Mask:
    """Return a row for each class that marks its prototypes."""
    return np.unique(units)[:, None] == units
