"""What the four models without classes share."""

from typing import Any

from numpy.typing import ArrayLike

from kvq_ref._prototypes import prototypes_of
from kvq_ref._types import Indices, Vector
from kvq_ref._validation import read_input
from kvq_ref.models._base import Model
from kvq_ref.models._parameters import parameters, positive
from kvq_ref.training import anneal


@parameters
class Quantiser(Model):
    """Prototypes without classes, which pull their neighbours within an annealed reach.

    Parameters
    ----------
    reach, final_reach : float, optional
        The neighbourhood's σ in the first and the last epoch. By default it shrinks from much of
        the model to little more than the winner.

    Attributes
    ----------
    reaches_ : ndarray of shape (epochs,)
        The σ of each epoch.
    prototype_units_ : ndarray of shape (m,)
        In the feature space: the unit that each row of `coef_` stands for. The sparsifier
        ``"nearest_exemplars"`` gives a unit several rows.
    """

    reach: float | None = positive(None)
    final_reach: float | None = positive(None)

    @property
    def labels_(self) -> Indices:
        """Each training point's nearest prototype."""
        prototypes = prototypes_of(self)
        return prototypes.units[prototypes.training_ranking().argmin(axis=1)]

    def predict(self, X: ArrayLike) -> Indices:
        """Return the index of each point's nearest prototype."""
        prototypes = prototypes_of(self)
        return prototypes.units[prototypes.ranking(read_input(self, X)).argmin(axis=1)]

    def quantisation_error(self, X: ArrayLike, diagonal: ArrayLike | None = None) -> float:
        """Return the mean squared distance of a point to its nearest prototype.

        With ``kernel="precomputed"``, `diagonal` gives each point's k(x, x).
        """
        distances = prototypes_of(self).distances(read_input(self, X), diagonal)
        return float(distances.min(axis=1).mean())

    def score(self, X: ArrayLike, y: Any = None, diagonal: ArrayLike | None = None) -> float:
        """Return the negated :meth:`quantisation_error`, so that more is better."""
        return -self.quantisation_error(X, diagonal)

    @property
    def _n_features_out(self) -> int:
        return int(prototypes_of(self).units.max()) + 1


def anneal_reach(model: Quantiser, first: float, last: float) -> Vector:
    """Return each epoch's reach. The defaults `first` and `last` never make a given one grow."""
    final = model.final_reach or min(last, model.reach or last)
    return anneal(model.reach or max(first, final), final, model.epochs)
