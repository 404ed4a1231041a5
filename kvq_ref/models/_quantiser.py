"""What the four models without classes share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._prototypes import Expansion, prototypes_of
from kvq_ref._util.types import Indices, Vector
from kvq_ref._util.validation import read_input
from kvq_ref.models._base import Model
from kvq_ref.models._fitting.parameters import not_negative, one_of, parameters
from kvq_ref.models._fitting.reading import read_diagonal, read_weights
from kvq_ref.training import anneal


@parameters
class Quantiser(Model):
    """Prototypes without classes, which pull their neighbours within an annealed reach.

    Parameters
    ----------
    reach, final_reach : float, optional
        The neighbourhood's σ in the first and the last epoch. By default it shrinks from much of
        the model to little more than the winner. In batch training, 0 gives k-means.
    solver : {"sgd", "batch"}
        Online steps, or one step an epoch from all points at once. That is much faster, and has
        no use for the rates.

    Attributes
    ----------
    reaches_ : ndarray of shape (epochs,)
        The σ of each epoch.
    prototype_units_ : ndarray of shape (m,)
        In the feature space: the unit that each row of `coef_` stands for. The sparsifier
        ``"nearest_exemplars"`` gives a unit several rows.
    """

    reach: float | None = not_negative(None)
    final_reach: float | None = not_negative(None)
    solver: str = one_of("sgd", "batch")

    @property
    def labels_(self) -> Indices:
        """Each training point's nearest prototype."""
        prototypes = prototypes_of(self)
        return prototypes.owners[prototypes.training_ranking().argmin(axis=1)]

    def predict(self, X: ArrayLike) -> Indices:
        """Return the index of each point's nearest prototype."""
        prototypes = prototypes_of(self)
        return prototypes.owners[prototypes.ranking(read_input(self, X)).argmin(axis=1)]

    def quantisation_error(self, X: ArrayLike, diagonal: ArrayLike | None = None) -> float:
        """Return the mean squared distance of a point to its nearest prototype.

        With ``kernel="precomputed"``, `diagonal` gives each point's k(x, x). For a pipeline, use
        :func:`kvq_ref.quantisation_error`.
        """
        distances = prototypes_of(self).distances(
            read_input(self, X), read_diagonal(self, X, diagonal)
        )
        return float(distances.min(axis=1).mean())

    def fit_predict(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Indices:
        """Train, and return `labels_`."""
        return self.fit(X, y, sample_weight).labels_

    def score(
        self,
        X: ArrayLike,
        y: Any = None,
        diagonal: ArrayLike | None = None,
        sample_weight: Any = None,
    ) -> float:
        """Return the negated :meth:`quantisation_error`, so that more is better.

        A pipeline of distances supplies `diagonal` by itself. Without it, a precomputed point
        counts as its projection onto the span of the training points. That changes the error by the
        same amount for all models of one matrix, so the score then serves to rank them, but not to
        report: after a clip or flip it can be several times too large.
        """
        prototypes, points = prototypes_of(self), read_input(self, X)
        diagonal = read_diagonal(self, X, diagonal)
        if diagonal is None and isinstance(prototypes, Expansion) and prototypes.kernel is None:
            diagonal = prototypes.spanned_diagonal(points)
        errors = prototypes.distances(points, diagonal).min(axis=1)
        return -float(np.average(errors, weights=read_weights(sample_weight, len(points))))

    @property
    def _n_features_out(self) -> int:
        return int(prototypes_of(self).owners.max()) + 1

    def _anneal_reach(self, first: float, last: float) -> Vector:
        """Return each epoch's reach. The defaults `first` and `last` never make it grow."""
        if 0 in (self.reach, self.final_reach) and self.solver != "batch":
            raise ValueError('A reach of 0 is for solver="batch". Online, take a tiny one.')
        final = self.final_reach or min(last, self.reach or last)
        reaches = anneal(self.reach or max(first, final), final, self.epochs)
        if self.reach == 0:
            reaches[:] = 0
        elif self.final_reach == 0:  # geometric decay never reaches 0, so set it directly
            reaches[-1] = 0
        return reaches
