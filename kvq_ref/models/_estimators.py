"""The eight estimators. Each is one rule's class joined to one space's."""

from kvq_ref.models._base import parameters
from kvq_ref.models._classifiers import GLVQModel, RSLVQModel
from kvq_ref.models._data_space import DataSpaceModel
from kvq_ref.models._docs import documented
from kvq_ref.models._feature_space import FeatureSpaceModel
from kvq_ref.models._metric_learning import MetricLearningModel
from kvq_ref.models._quantisers import NeuralGasModel, SOMModel


@documented("data", "classifier", "glvq", "metric", "training")
@parameters
class GLVQ(GLVQModel, MetricLearningModel):
    """Generalised LVQ: :func:`~kvq_ref.rules.glvq` in a :class:`~kvq_ref.spaces.DataSpace`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = GLVQ(metric="relevance", random_state=0).fit(X, y)
    >>> model.prototypes_.shape, model.score(X, y) > 0.9
    ((3, 4), True)
    """


@documented("data", "classifier", "rslvq", "metric", "training")
@parameters
class RSLVQ(RSLVQModel, MetricLearningModel):
    """Robust soft LVQ: :func:`~kvq_ref.rules.rslvq` in a :class:`~kvq_ref.spaces.DataSpace`.

    Examples
    --------
    >>> model = RSLVQ(random_state=0).fit([[0], [1], [4], [5]], ["low", "low", "high", "high"])
    >>> model.predict([[0.5], [4.5]]).tolist()
    ['low', 'high']
    """


@documented("data", "som", "range", "training")
@parameters
class SOM(SOMModel, DataSpaceModel):
    """Heskes' map: :func:`~kvq_ref.rules.heskes_som` in a :class:`~kvq_ref.spaces.DataSpace`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(0, 1, 100)[:, None]
    >>> SOM(shape=5, lattice="chain", random_state=0).fit(X).topographic_error(X)
    0.0
    """


@documented("data", "gas", "range", "training")
@parameters
class NeuralGas(NeuralGasModel, DataSpaceModel):
    """Neural gas: :func:`~kvq_ref.rules.neural_gas` in a :class:`~kvq_ref.spaces.DataSpace`.

    Examples
    --------
    >>> import numpy as np
    >>> model = NeuralGas(n_prototypes=2, random_state=0).fit([[0], [2], [10], [12]] * 10)
    >>> np.sort(model.prototypes_.ravel()).round()
    array([ 1., 11.])
    """


@documented("feature", "classifier", "glvq", "training")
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


@documented("feature", "classifier", "rslvq", "training")
@parameters
class KernelRSLVQ(RSLVQModel, FeatureSpaceModel):
    """Kernel RSLVQ: :func:`~kvq_ref.rules.rslvq` in a :class:`~kvq_ref.spaces.FeatureSpace`.

    This is the model of Hofmann and Hammer (2013). It alone accepts an indefinite matrix, since
    a softmax bears negative distances; without ``convex=True`` it may then diverge.

    Examples
    --------
    >>> similarities = [[3, 2, 0, 0], [2, 3, 1, 0], [0, 1, 3, 2], [0, 0, 2, 3]]
    >>> model = KernelRSLVQ(kernel="precomputed", random_state=0).fit(similarities, [0, 0, 1, 1])
    >>> model.predict([[0, 1, 2, 2]])
    array([1])
    """

    _bears_indefinite = True


@documented("feature", "som", "range", "training")
@parameters
class KernelSOM(SOMModel, FeatureSpaceModel):
    """Kernel SOM: :func:`~kvq_ref.rules.heskes_som` in a :class:`~kvq_ref.spaces.FeatureSpace`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(size=(60, 2))
    >>> model = KernelSOM(shape=(3, 4), random_state=0).fit(X)
    >>> model.coef_.shape, model.u_matrix().shape
    ((12, 60), (3, 4))
    """


@documented("feature", "gas", "range", "training")
@parameters
class KernelNeuralGas(NeuralGasModel, FeatureSpaceModel):
    """Neural gas: :func:`~kvq_ref.rules.neural_gas` in a :class:`~kvq_ref.spaces.FeatureSpace`.

    Examples
    --------
    >>> import numpy as np
    >>> model = KernelNeuralGas(n_prototypes=2, random_state=0).fit([[0], [1], [10], [11]] * 5)
    >>> np.bincount(model.labels_)
    array([10, 10])
    """
