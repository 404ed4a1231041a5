"""Generalised learning vector quantisation, in both spaces."""

from functools import partial
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from kvq_ref import rules
from kvq_ref._prototypes import own_prototypes
from kvq_ref._util.types import Array
from kvq_ref.models._classifier import Classifier
from kvq_ref.models._data_space import resume_vectors, trains_online
from kvq_ref.models._feature_space import FeatureSpaceModel, start_expansion, train_expansion
from kvq_ref.models._learning import store
from kvq_ref.models._metric import MetricModel, start_with_metric, train_with_metric
from kvq_ref.models._parameters import documented, one_of, parameters, positive
from kvq_ref.models._reading import read_labelled
from kvq_ref.models._values import Data, Schedule, State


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


def glvq_schedule(model: GLVQModel, data: Data, start: State) -> Schedule:
    """Bind the rule to the labels. μ has no unit, so ε has that of a squared length."""
    own, noise = own_prototypes(start.prototypes.units), start.scales.noise
    sigmoid = partial(rules.sigmoid, steepness=model.steepness)
    transfer = sigmoid if model.transfer == "sigmoid" else rules.identity

    def rule(distances: Array, point: Any, epoch: int) -> rules.Response:
        # μ is a ratio, so it would magnify the rounding noise of distances that are really 0.
        return rules.glvq(distances * (distances > noise), own[data.targets[point]], transfer)

    return Schedule(rule, rate_unit=start.scales.extent)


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

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on the vectors `X` and their labels `y`."""
        data = read_labelled(self, X, y, sample_weight)
        start = start_with_metric(self, data)
        schedule = glvq_schedule(self, data, start)
        result = train_with_metric(self, data, start, schedule)
        return store(self, data, schedule, result)

    @available_if(trains_online)
    def partial_fit(
        self, X: ArrayLike, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Train the next epoch on a batch. If the first lacks some `classes`, name them all."""
        resume = hasattr(self, "prototypes_")
        data = read_labelled(self, X, y, sample_weight, classes, resume=resume)
        start = resume_vectors(self, data) if resume else start_with_metric(self, data)
        schedule = glvq_schedule(self, data, start)
        return store(self, data, schedule, train_with_metric(self, data, start, schedule, epochs=1))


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

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on vectors, or their precomputed similarities, and their labels `y`."""
        data = read_labelled(self, X, y, sample_weight)
        start = start_expansion(self, data, self.prototypes_per_class)
        schedule = glvq_schedule(self, data, start)
        result = train_expansion(self, data, start, schedule)
        return store(self, data, schedule, result)
