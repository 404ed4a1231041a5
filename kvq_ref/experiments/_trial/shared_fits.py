"""Sparse training for several k, without training the same model twice."""

import time
from typing import Any, Self

from kvq_ref.models import KernelRSLVQ


class SharedFits(KernelRSLVQ):
    """A model whose clones share their fits. They must differ in `l1` alone, and see one data set.

    The bisections for different k begin with the same weights, which are a third of all fits.
    """

    #: The model for each `l1`, and the CPU time that it took.
    fits: dict[float, tuple[Any, float]]
    #: The time of each fit that was not repeated.
    saved: list[float]

    def share(self, fits: dict[float, tuple[Any, float]], saved: list[float]) -> Self:
        """Say where this model and its clones keep their fits."""
        self.fits, self.saved = fits, saved
        return self

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().share(self.fits, self.saved)

    def fit(self, X: Any, y: Any = None) -> Any:
        """Return a fitted `KernelRSLVQ` with these settings."""
        if self.l1 in self.fits:
            self.saved.append(self.fits[self.l1][1])
        else:
            start = time.thread_time()
            model = KernelRSLVQ(**self.get_params()).fit(X, y)
            self.fits[self.l1] = model, time.thread_time() - start
        return self.fits[self.l1][0]
