"""What all estimators share: their common parameters, and `fit`.

A parameter is a dataclass field, so its default, check and description stand together.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from inspect import cleandoc
from typing import Any, Self, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from kvq_ref._gram import is_indefinite
from kvq_ref._prototypes import attach, by_owner, prototypes_of
from kvq_ref._util import check
from kvq_ref._util.arrays import Indices, Matrix
from kvq_ref._util.pipelines import all_or_nothing
from kvq_ref.kernels import Gaussian, Kernel, Linear
from kvq_ref.models._runs import Data, DataSpaceRun, FeatureSpaceRun, Run, note, read_weights
from kvq_ref.spaces import minimise
from kvq_ref.training import DivergenceError, Rule, anneal, train, train_batch

T = TypeVar("T", bound=type)


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(cls: T) -> T:
    """Turn the fields of a class and its bases into scikit-learn's keyword parameters.

    The docstring of a public estimator, which has examples, also gains the bases' descriptions.
    """
    text, heading, examples = cleandoc(cls.__doc__ or "").partition("Examples\n")
    bases = [base for base in cls.__mro__ if "__dataclass_fields__" in vars(base)]
    inherited = "".join(cleandoc(base.__doc__ or "") + "\n\n" for base in bases)
    for title in ("Parameters", "Attributes") if examples else ():
        entries = re.findall(rf"{title}\n-+\n(.*?)\n\n", inherited, re.DOTALL)
        named: dict[str, str] = {}
        for entry in re.split(r"\n(?=\w)", "\n".join(entries)):  # a subclass's text comes first
            named.setdefault(entry.split(" :")[0], entry)
        text += "\n".join([title, "-" * len(title), *named.values(), "", ""])
    cls.__doc__ = text + heading + examples
    return dataclass(cls, eq=False, repr=False, kw_only=True)  # type: ignore[return-value]


def checked(default: Any, by: Callable[..., object], **options: Any) -> Any:
    """Declare a parameter that the check `by` must accept, unless it has its default."""
    return field(default=default, metadata={"check": partial(by, **options)})


def one_of(*choices: Any) -> Any:
    """Declare a choice, whose first is the default."""
    return checked(choices[0], check.choice, choices=choices)


@parameters
class Model(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A rule in a space: the data space, unless the model is also `InFeatureSpace`.

    Parameters
    ----------
    kernel : Kernel
        Gives the metric. In the data space the default, ``Linear()``, is the textbook model.
    start : array, optional
        The first rows of `prototypes_` or `coef_`, a classifier's in the order of `classes_`. By
        default a classifier starts amid each class, and the others on random points.
    epochs : int
        Passes over the data.
    learning_rate : float
        The size of the first epoch's steps: about the share of the way to a point that a prototype
        moves, whatever the scale of the data.
    rate_decay : float
        The last epoch's rate over the first's; 1 keeps it constant.
    safeguards : bool
        Depart from the paper's algorithm where it would give a poor model, as with a far outlier.
        False trains exactly as :mod:`kvq_ref.literal` does.
    callback : callable, optional
        Is called after each epoch with the model, which is then ready to predict.
    random_state : int or numpy.random.RandomState, optional
        Seeds the start and the order of the points.

    Attributes
    ----------
    prototypes_ : ndarray of shape (m, features)
        In the data space: the prototypes.
    kernel_ : Kernel
        A copy of `kernel`, with its bandwidth filled in.
    rates_ : ndarray of shape (epochs,)
        The formulas' ε in each epoch of online training.
    cost_history_ : ndarray
        Each epoch's mean cost, taken point by point before the step.
    departures_ : list of str
        A sentence for each safeguard that changed this fit. If there is none,
        ``safeguards=False`` gives the same model.
    """

    kernel: Any = Linear()
    start: ArrayLike | None = None
    safeguards: bool = one_of(True, False)
    callback: Callable[[Any], object] | None = checked(None, check.function, of="the model")
    random_state: Any = None

    # Fixed values, which some subclasses redeclare as parameters.
    solver, batch_size, l1, min_weight = "sgd", 1, 0.0, 0.0
    metric, rank, learn_bandwidth = None, None, False
    _in_feature_space = False

    def __post_init__(self) -> None:
        if self.kernel is type(self).kernel:  # the default, which all models would share
            self.kernel = clone(self.kernel, safe=False)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. For ``kernel__*`` the kernel is copied first: others may share it."""
        if any(name.startswith("kernel__") for name in params):
            params["kernel"] = clone(params.get("kernel", self.kernel), safe=False)
        return BaseEstimator.set_params(self, **params)

    @all_or_nothing
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on the rows of `X` and, for a classifier, their labels `y`.

        A row is a vector or, with ``kernel="precomputed"``, a point's similarities to all points.
        A fit that fails raises a ValueError, and leaves the model as it was.
        """
        self._forget()
        self._train(self._start(self._read(X, y, sample_weight)), range(self.epochs))
        return self

    @available_if(lambda model: model.solver == "sgd" and not model._in_feature_space)
    @all_or_nothing
    def partial_fit(
        self, X: ArrayLike, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Train the next epoch on a batch. If the first lacks some `classes`, name them all."""
        if not (is_fitted := hasattr(self, "prototypes_")):
            self._forget()
        elif not hasattr(self, "_last_run"):
            raise ValueError(
                "A copy that was taken during training cannot resume it. To train on from its "
                "prototypes, give them to a new model as start=."
            )
        data = self._read(X, y, sample_weight, classes, is_partial=True)
        run = self._last_run.resumed(self, data) if is_fitted else self._start(data)
        epoch = min(len(self.cost_history_), self.epochs - 1)  # Extra ones repeat the last.
        self._train(run, range(epoch, epoch + 1))
        return self

    def transform(self, X: ArrayLike, diagonal: ArrayLike | None = None) -> Matrix:
        """Return the squared distance of each point to each prototype.

        With ``kernel="precomputed"``, `diagonal` gives each new point's k(x, x), which a
        test × train block lacks. For the last step of a pipeline,
        :func:`kvq_ref.correction.self_similarities` computes it.
        """
        prototypes = prototypes_of(self)
        distances = prototypes.distances(check.input_of(self, X), diagonal)
        return distances if hasattr(self, "classes_") else by_owner(distances, prototypes.owners)

    def _nearest(self, X: ArrayLike) -> Indices:
        """Return the class index or the unit of each point's nearest prototype."""
        prototypes = prototypes_of(self)
        return prototypes.owners[prototypes.ranking(check.input_of(self, X)).argmin(axis=1)]

    def _ranking(self, X: ArrayLike) -> Matrix:
        """Return a column for each class or unit, of numbers that sort as the distances do."""
        prototypes = prototypes_of(self)
        return by_owner(prototypes.ranking(check.input_of(self, X)), prototypes.owners)

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.cost_history_: Any = np.empty(0)
        self.departures_: list[str] = []

    def _read(
        self,
        X: ArrayLike,
        y: Any,
        sample_weight: Any,
        classes: Any = None,
        is_partial: bool = False,
    ) -> Data:
        """Check the parameters and the input. A classifier adds the labels."""
        for parameter in fields(self):
            value = getattr(self, parameter.name)
            if parameter.metadata and value is not parameter.default:
                parameter.metadata["check"](parameter.name, value)
        points = check.input_of(self, X, first=not hasattr(self, "n_features_in_"))
        return Data(points, read_weights(sample_weight, len(points)), is_partial=is_partial)

    def _start(self, data: Data) -> Run:
        kind = FeatureSpaceRun if self._in_feature_space else DataSpaceRun
        return kind(self, data, self._owners())

    def _train(self, run: Run, epochs: range) -> None:
        """Join the rule to the space, train for these epochs, and keep the prototypes."""
        rule, full_step = self._rule(run)
        if self.solver == "sgd":
            first, last = self.learning_rate, self.learning_rate * self.rate_decay
            self.rates_ = anneal(first, last, self.epochs) * full_step
        space, weights = run.space(self, full_step), run.data.weights

        def from_here(distances: Any, points: Any = slice(None), epoch: int = 0) -> Any:
            return rule(distances, points, epochs[epoch])

        def after_epoch(cost: float) -> None:
            prototypes = run.prototypes_in(space)  # raises if they ran away
            self.cost_history_ = np.append(self.cost_history_, cost)
            if self.callback is not None and len(self.cost_history_) < len(epochs):
                attach(self, prototypes)
                self.callback(self)

        try:
            if self.solver == "lbfgs":
                minimise(space, from_here, len(epochs), after_epoch, weights, run.cost_unit)
            elif self.solver == "batch":
                train_batch(space, from_here, len(epochs), after_epoch, weights)
            else:
                rates = self.rates_[epochs]
                train(space, from_here, rates, run.random, after_epoch, weights, self.batch_size)
        except DivergenceError:
            raise DivergenceError(
                f"Training diverged in epoch {len(self.cost_history_) + 1}: the prototypes ran "
                f"away from the data. {self._cures(run)}"
            ) from None

        trained = run.prototypes_in(space)
        attach(self, trained if run.data.is_partial else self._finish(run, space, rule, trained))
        if space.departure:
            note(self, space.departure)
        # The last epoch's call had to wait for `_finish`. L-BFGS may have ended before that one.
        if self.callback is not None and len(self.cost_history_) >= len(epochs):
            self.callback(self)
        if isinstance(run, DataSpaceRun):
            del run.data, run.first  # partial_fit needs only the scales
            self._last_run: Any = run

    def _cures(self, run: Run) -> str:
        """Say what may help after a failed fit."""
        others = ["l1"] * bool(self.l1) + ["batch_size"] * (self.batch_size > 1)
        names = " or ".join([f"learning_rate (now {self.learning_rate:g})", *others])
        cures = 'Set solver="sgd".' if self.solver == "lbfgs" else f"Lower {names}."
        if not self.safeguards:
            cures += " Far points, or the edge of a kernel's domain, need safeguards=True."
        if self._in_feature_space and is_indefinite(run.first.gram):
            cures += (
                " This matrix is indefinite, though, so distances can fall without bound at any "
                'rate. Put SpectrumCorrection("clip") or ("flip") in front, or set convex=True.'
            )
        return cures

    def _worse(self, run: Run, what: str, before: float, after: float) -> DivergenceError:
        return DivergenceError(
            f"Training made the model worse: its {what} on the training points rose from "
            f"{before:.3g} to {after:.3g}. {self._cures(run)}"
        )

    # Each kind of model supplies these three:

    def _owners(self) -> Indices:
        """Return the index of each prototype's class or, without classes, its own index."""
        raise NotImplementedError

    def _rule(self, run: Run) -> tuple[Rule, Any]:
        """Return the rule for this data, and the ε that a `learning_rate` of 1 stands for.

        That ε is one number, or one for each epoch.
        """
        raise NotImplementedError

    def _finish(self, run: Run, space: Any, rule: Rule, trained: Any) -> Any:
        """Return the prototypes that `fit` keeps. Raise if they are clearly worse than at first."""
        raise NotImplementedError


@parameters
class InFeatureSpace(Model):
    """Prototypes are combinations of mapped training points.

    Parameters
    ----------
    kernel : Kernel, "precomputed", str or callable
        With ``"precomputed"``, `fit` takes the square matrix of **similarities** of the training
        points, and the other methods the test × train block. Distances need a
        :class:`~kvq_ref.DistanceConversion` in front. ``"rbf"`` is ``Gaussian()``; scikit-learn's
        other names, and a function of two matrices or of two vectors, work too.
    convex : bool
        Keep the coefficients non-negative and their sum 1.
    l1 : float
        The weight of sparse training: the step for one point shrinks each coefficient by `l1` / n
        times the annealed `learning_rate`. :func:`kvq_ref.sparse.sparse_training` finds it.
    min_weight : float
        After training, drop each coefficient below this share of its prototype's largest.

    Attributes
    ----------
    coef_ : ndarray of shape (m, n)
        Each prototype's coefficients γ on the training points.
    """

    kernel: Kernel | str | Callable[..., Any] = Gaussian()
    convex: bool = one_of(False, True)
    l1: float = checked(0.0, check.positive, or_zero=True)
    min_weight: float = checked(0.0, check.positive, or_zero=True, at_most=1)

    _in_feature_space = True
    _takes_indefinite = False

    @property
    def approximations_(self) -> tuple[Any, ...]:
        """After :func:`~kvq_ref.sparsify`, the approximation behind each row of `coef_`."""
        stored: Any = vars(self).get("_prototypes")
        if not (stored and stored.approximations and prototypes_of(self) is stored):
            raise AttributeError("Only a model as sparsify returned it has approximations_.")
        return self._prototypes.approximations

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags
