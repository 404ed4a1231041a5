"""Generalised learning vector quantisation, in both spaces."""

from functools import partial
from typing import Any

from kvq_ref import rules
from kvq_ref._prototypes import own_prototypes
from kvq_ref._util.types import Array
from kvq_ref.models._classifier import Classifier
from kvq_ref.models._feature_space import FeatureSpaceModel
from kvq_ref.models._fitting.parameters import documented, one_of, parameters, positive
from kvq_ref.models._fitting.values import Schedule, Start
from kvq_ref.models._metric import MetricModel


@parameters
class GLVQModel(Classifier):
    """A classifier that trains by :func:`kvq_ref.rules.glvq`.

    Parameters
    ----------
    transfer : {"sigmoid", "identity"}
        The function of μ that is the cost. The sigmoid attends to points near a border; the
        identity keeps prototypes more typical of their class, and usually errs more.
    steepness : float
        The sigmoid's β.
    """

    transfer: str = one_of("sigmoid", "identity")
    steepness: float = positive(10.0)

    def _schedule(self, start: Start) -> Schedule:
        own, labels = own_prototypes(start.prototypes.owners), start.data.targets
        sigmoid = partial(rules.sigmoid, steepness=self.steepness)
        transfer = sigmoid if self.transfer == "sigmoid" else rules.identity
        noise = start.scales.noise

        def rule(distances: Array, point: Any, epoch: int) -> rules.Response:
            # μ is a ratio, so it would magnify the rounding noise of distances that are really 0.
            return rules.glvq(distances * (distances > noise), own[labels[point]], transfer)

        # For data of scale L, ∂μ/∂w ∝ 1/L but a step should be ∝ L. So ε ∝ L², as `extent` is.
        return Schedule(rule, full_step=start.scales.extent)


@documented
@parameters
class GLVQ(GLVQModel, MetricModel):
    """Generalised LVQ: :func:`~kvq_ref.rules.glvq` in a :class:`~kvq_ref.spaces.DataSpace`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = GLVQ(metric="relevance", random_state=0).fit(X, y)
    >>> model.prototypes_.shape, model.score(X, y) > 0.9
    ((3, 4), True)
    """


@documented
@parameters
class KernelGLVQ(GLVQModel, FeatureSpaceModel):
    """Kernel GLVQ: :func:`~kvq_ref.rules.glvq` in a :class:`~kvq_ref.spaces.FeatureSpace`.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> X, y = make_circles(factor=0.3, noise=0.05, random_state=0)
    >>> KernelGLVQ(random_state=0).fit(X, y).score(X, y)
    1.0
    """
