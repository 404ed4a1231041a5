"""What the four classifiers share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from kvq_ref._prototypes import by_owner, prototypes_of
from kvq_ref._util.types import Array, Indices, Labels, Matrix
from kvq_ref._util.validation import read_input
from kvq_ref.models._base import Model
from kvq_ref.models._fitting.parameters import count, parameters, positive, share
from kvq_ref.models._fitting.reading import read_counts
from kvq_ref.models._fitting.values import Data


@parameters
class Classifier(ClassifierMixin, Model):
    """Each prototype carries a class.

    Parameters
    ----------
    prototypes_per_class : int, list or dict
        One count for all classes, or one for each.
    class_weight : "balanced" or dict, optional
        A weight for each label, which multiplies `sample_weight`. ``"balanced"`` makes all
        classes count alike, however many points they have.
    batch_size : int
        The points in one online step, whose single steps are added up. The papers take 1. With 16,
        training is about ten times faster; much more may overshoot.

    Attributes
    ----------
    classes_, prototype_labels_ : ndarray
        The sorted classes, and the class of each prototype.
    """

    prototypes_per_class: Any = 1
    class_weight: Any = None
    batch_size: int = count(1)
    epochs: int = count(20)
    learning_rate: float = positive(0.05)
    rate_decay: float = share(0.01)

    def predict(self, X: ArrayLike) -> Labels:
        """Return the label of each point's nearest prototype."""
        prototypes = prototypes_of(self)
        nearest = prototypes.ranking(read_input(self, X)).argmin(axis=1)
        return self.classes_[prototypes.owners[nearest]]

    def decision_function(self, X: ArrayLike) -> Array:
        """Return by how much each class is nearer than all others, in squared distance.

        Two classes give one number a point, which is positive for the second. In the data space,
        a radial kernel counts the Euclidean distance, which does not saturate.
        """
        prototypes = prototypes_of(self)
        nearness = -by_owner(prototypes.ranking(read_input(self, X)), prototypes.owners)
        return lead_over_the_rest(nearness, np.maximum)

    def _owners(self, data: Data) -> Indices:
        return read_counts(self.prototypes_per_class, data.classes.tolist())

    @property
    def _n_features_out(self) -> int:
        return len(self.prototype_labels_)


def lead_over_the_rest(scores: Matrix, join: np.ufunc) -> Array:
    """Return by how much each class's score exceeds those of the others, reduced by `join`.

    For two classes it returns only the second's lead, as scikit-learn expects.

    >>> lead_over_the_rest(np.array([[5.0, 1.0, 3.0]]), np.maximum)
    array([[ 2., -4., -2.]])
    """
    rest = [join.reduce(np.delete(scores, c, axis=1), axis=1) for c in range(scores.shape[1])]
    leads = scores - np.column_stack(rest)
    return leads[:, 1] if len(rest) == 2 else leads
