"""What all eight estimators share."""

from collections.abc import Callable
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone

from kvq_ref.models._parameters import checked, parameters


def _check_callback(name: str, value: Any) -> None:
    if not callable(value):
        raise ValueError(f"{name} must be a function of the model, not {value!r}.")


@parameters
class Model(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A rule in a space.

    Parameters
    ----------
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

    Attributes
    ----------
    kernel_ : Kernel
        A copy of `kernel`, with its bandwidth filled in.
    rates_ : ndarray of shape (epochs,)
        The formulas' ε in each epoch of online training.
    cost_history_ : ndarray
        Each epoch's mean cost, taken point by point before the step.
    """

    start: ArrayLike | None = None
    callback: Callable[[Any], object] | None = checked(None, _check_callback)
    random_state: Any = None

    solver = "sgd"  # a parameter of those models that offer another one

    def __post_init__(self: Any) -> None:
        if self.kernel is type(self).kernel:  # the default, which all models would share
            self.kernel = clone(self.kernel, safe=False)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. For ``kernel__*`` the kernel is copied first: others may share it."""
        if any(name.startswith("kernel__") for name in params):
            params["kernel"] = clone(params.get("kernel", self.kernel), safe=False)
        return BaseEstimator.set_params(self, **params)
