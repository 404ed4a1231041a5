"""The estimators' parameters and fitted attributes, each described once."""

from collections.abc import Callable
from inspect import cleandoc
from typing import TypeVar

T = TypeVar("T", bound=type)

_PARAMETERS = {
    "data": """
        kernel : Kernel
            Gives the metric. The default, ``Linear()``, is the textbook model.
        start : array of shape (m, features), optional
            The first prototypes, a classifier's in the order of `classes_`. By default a
            classifier takes each class's k-means centres, and the others take random points.
        """,
    "feature": """
        kernel : Kernel or "precomputed"
            With ``"precomputed"``, `fit` takes the training matrix and the other methods the
            test × train block.
        convex : bool
            Keep the coefficients non-negative and their sum 1.
        l1 : float
            The weight of sparse training, without unit: a step shrinks each coefficient by `l1` / n
            times the annealed `learning_rate`. :func:`kvq_ref.sparse.sparse_training` finds it.
        start : array of shape (m, n), optional
            The first coefficients, a classifier's in the order of `classes_`. By default a
            classifier takes random convex weights on each class, and the others take random points.
        """,
    "classifier": """
        prototypes_per_class : int, list or dict
            One count for all classes, or one for each.
        """,
    "glvq": """
        transfer : {"sigmoid", "identity"}
            The function of μ that is the cost. The sigmoid attends to points near a border; the
            identity keeps prototypes more typical of their class, and usually errs more.
        steepness : float
            The sigmoid's β.
        """,
    "rslvq": """
        bandwidth : float, optional
            The softmax's σ. By default σ² is a tenth of the median squared distance of two points.
        decision : {"posterior", "nearest"}
            Whether `predict` takes the most probable class, or the nearest prototype's.
        """,
    "metric": """
        metric : {None, "relevance", "matrix"}
            Also learn a weight for each feature, or a linear map Ω.
        rank : int, optional
            The number of rows of Ω; by default as many as there are features.
        learn_bandwidth : bool
            Also learn the kernel's bandwidth, which `kernel_` then holds.
        metric_rate : float
            How fast these learn online, as a multiple of `learning_rate`.
        solver : {"sgd", "lbfgs"}
            Online steps, or full-batch L-BFGS. That takes `epochs` as its limit of iterations,
            and has no use for the rates.
        """,
    "som": """
        shape : (int, int) or int
            Rows and columns, or the length of a chain. At most 10,000 units.
        lattice : {"rectangular", "hexagonal", "chain"}, adjacency matrix or Lattice
            The last two bring their own shape; see :mod:`kvq_ref.lattices`.
        winner : {"heskes", "kohonen"}
            The unit with the least local error, or the nearest one.
        scale_rows : bool
            Scale each unit's neighbourhood to sum 1. False is the form that the paper prints.
        """,
    "gas": """
        n_prototypes : int
            How many prototypes there are.
        """,
    "range": """
        reach, final_reach : float, optional
            The neighbourhood's σ in the first and the last epoch. By default it shrinks from
            much of the model to little more than the winner.
        """,
    "training": """
        epochs : int
            Passes over the data.
        learning_rate : float
            The first epoch's step, without unit: about the share of the way to a point that a
            prototype moves.
        rate_decay : float
            The last epoch's rate over the first's; 1 keeps it constant.
        callback : callable, optional
            Is called after each epoch with the model, which is then ready to predict.
        random_state : int or numpy.random.RandomState, optional
            Seeds the start and the order of the points.
        """,
}

_ATTRIBUTES = {
    "data": """
        prototypes_ : ndarray of shape (m, features)
            The prototypes.
        """,
    "feature": """
        coef_ : ndarray of shape (m, n)
            Each prototype's coefficients γ on the training points.
        """,
    "classifier": """
        classes_, prototype_labels_ : ndarray
            The sorted classes, and the class of each prototype.
        """,
    "rslvq": """
        bandwidth_ : float
            The σ that was used.
        """,
    "som": """
        lattice_ : Lattice
            The units' distances, neighbours and positions.
        """,
    "gas": """
        labels_ : ndarray of shape (n,)
            Each training point's nearest prototype.
        """,
    "range": """
        reaches_ : ndarray of shape (epochs,)
            The σ of each epoch.
        """,
    "training": """
        kernel_ : Kernel
            A copy of `kernel`, with its bandwidth filled in.
        rates_ : ndarray of shape (epochs,)
            The formulas' ε in each epoch of online training.
        cost_history_ : ndarray
            Each epoch's mean cost, taken point by point before the step.
        """,
}


def documented(*topics: str) -> Callable[[T], T]:
    """Put the parameters and attributes of these topics before a docstring's examples."""

    def section(title: str, texts: dict[str, str]) -> str:
        entries = [cleandoc(texts[topic]) for topic in topics if topic in texts]
        return "\n".join([title, "-" * len(title), *entries, "", ""])

    def fill(cls: T) -> T:
        sections = section("Parameters", _PARAMETERS) + section("Attributes", _ATTRIBUTES)
        cls.__doc__ = cleandoc(cls.__doc__ or "").replace("Examples\n", sections + "Examples\n")
        return cls

    return fill
