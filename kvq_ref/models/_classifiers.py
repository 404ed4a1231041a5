"""The classifiers: GLVQ, RSLVQ, and LVQ with a rule of the user's own, each in both spaces."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from kvq_ref import rules
from kvq_ref._prototypes import Vectors, own_prototypes, prototypes_of
from kvq_ref._util import check
from kvq_ref._util.arrays import Array, Indices, Labels, Mask, Matrix, Vector
from kvq_ref.models._base import InFeatureSpace, Model, checked, one_of, parameters
from kvq_ref.models._runs import Data, Run, note, read_weights
from kvq_ref.training import Rule

_DECISIONS = "posterior", "nearest"

#: For RSLVQ, a point is an outlier beyond this many typical squared distances from its class.
_OUTLYING = 25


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
    batch_size: int = checked(1, check.count)
    epochs: int = checked(20, check.count)
    learning_rate: float = checked(0.05, check.positive)
    rate_decay: float = checked(0.01, check.positive, at_most=1)

    def predict(self, X: ArrayLike) -> Labels:
        """Return the label of each point's nearest prototype."""
        nearest = self._nearest(X)
        return self.classes_[nearest]

    def decision_function(self, X: ArrayLike) -> Array:
        """Return by how much each class is nearer than all others, in squared distance.

        Two classes give one number a point, which is positive for the second. In the data space,
        a radial kernel counts the Euclidean distance, which does not saturate.
        """
        return lead_over_the_rest(-self._ranking(X), np.maximum)

    @property
    def _n_features_out(self) -> int:
        return len(self.prototype_labels_)

    def _read(
        self,
        X: ArrayLike,
        y: Any,
        sample_weight: Any,
        classes: Any = None,
        is_partial: bool = False,
    ) -> Data:
        """Add the labels and class weights. `classes` may hold some that only later batches do."""
        data = super()._read(X, y, sample_weight, is_partial=is_partial)
        labels = _read_labels(y, len(data.X), type(self).__name__)
        weights = _with_class_weights(data.weights, labels, self.class_weight)
        seen = labels if weights is None else labels[weights > 0]
        known = getattr(self, "classes_", np.unique(seen if classes is None else classes))
        if len(known) < 2:
            which = "" if data.weights is None else " with a sample_weight above 0"
            raise ValueError(
                f"The labels{which} hold one class only, {known.tolist()[0]!r}; a classifier needs "
                "two or more. For data without classes, use neural gas or a SOM."
            )
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise ValueError(f"classes must stay {known}, as in the first call.")
        if (unknown := np.setdiff1d(seen, known)).size:
            raise ValueError(
                f"The labels {unknown} are not among the classes {known}. "
                "Name every class in classes= on the first call of partial_fit."
            )
        targets = np.where(np.isin(labels, known), np.searchsorted(known, labels), -1)
        self.classes_, data = known, Data(data.X, weights, targets, is_partial)
        if not is_partial and len(data.distinct(data.kept, at_most=2)) == 1:
            raise ValueError(
                "Every feature is constant, so nothing tells the classes apart. Check that X holds "
                "the right columns."
            )
        return data

    def _owners(self) -> Indices:
        counts, classes = self.prototypes_per_class, self.classes_.tolist()
        each = counts
        if isinstance(counts, Mapping):
            each = [counts[label] for label in classes] if set(counts) == set(classes) else []
        elif np.ndim(counts) == 0:
            each = [counts] * len(classes)
        if len(each) != len(classes):
            raise ValueError(
                "prototypes_per_class must be one number, or a list or dict with one for each of "
                f"the classes {classes}, not {counts!r}."
            )
        each = [check.count("prototypes_per_class", n) for n in each]
        return np.arange(len(classes)).repeat(each)

    def _finish(self, run: Run, space: Any, rule: Rule, trained: Any) -> Any:
        """Raise if the error rate has risen by over 0.1, and by more than chance explains."""
        if self.l1 or self.min_weight:  # sparsity is meant to cost accuracy
            return trained
        data, owners = run.data, trained.owners
        own = owners == data.targets[:, None]
        # A first prototype is the mean of about k points, which flatters it on them, even if the
        # labels are noise. Without one of them, its d to that point is (k / (k - 1))² times larger.
        k = (own.sum(axis=0) / np.bincount(owners)[owners]).clip(min=2)
        first = run.first.training_ranking() * np.where(own, (k / (k - 1)) ** 2, 1)
        tables = first, trained.training_ranking()
        before, after = (1.0 * (owners[d.argmin(axis=1)] != data.targets) for d in tables)
        changes = data.shares * (after - before)
        if changes.sum() > max(0.1, 3 * np.linalg.norm(changes)):  # three standard errors
            raise self._worse(run, "error rate", data.shares @ before, data.shares @ after)
        return trained


@parameters
class WithMetric(Model):
    """The parameters and results of a metric that learns, for the classifiers of vectors.

    Parameters
    ----------
    metric : {None, "relevance", "matrix"}
        Also learn a weight for each feature, or a linear map Ω.
    rank : int, optional
        The number of rows of Ω; by default as many as there are features.
    learn_bandwidth : bool
        Also learn the kernel's bandwidth, which `kernel_` then holds.
    metric_rate : float
        How fast these learn online, as a multiple of `learning_rate`.
    solver : {"sgd", "lbfgs"}
        Online steps, or full-batch L-BFGS. That takes `epochs` as its limit of iterations, and
        has no use for the rates.
    """

    metric: Any = one_of(None, "relevance", "matrix")
    rank: Any = checked(None, check.count)
    learn_bandwidth: bool = one_of(False, True)
    metric_rate: float = checked(0.5, check.positive)
    solver: str = one_of("sgd", "lbfgs")

    @property
    def omega_(self) -> Matrix:
        r""":math:`\Omega`, rank × features, for a model with a learned `metric`."""
        omega = getattr(prototypes_of(self), "omega", None)
        if omega is None:
            raise AttributeError('This needs a fit with metric="relevance" or "matrix".')
        return np.diag(omega) if omega.ndim == 1 else omega

    @omega_.setter
    def omega_(self, value: ArrayLike) -> None:
        omega = check.rows("omega_", value, self.n_features_in_).copy()
        if self.metric == "relevance" and np.array_equal(omega, np.diag(omega.diagonal())):
            omega = omega.diagonal()
        self._prototypes: Vectors = replace(self._prototypes, omega=omega)

    @property
    def relevance_matrix_(self) -> Matrix:
        r""":math:`\Lambda = \Omega^T\Omega`, whose trace is 1."""
        return self.omega_.T @ self.omega_

    @property
    def relevances_(self) -> Vector:
        r"""The diagonal of :math:`\Lambda`: how much each feature counts. They sum to 1."""
        return (self.omega_**2).sum(axis=0)

    def project(self, X: ArrayLike, dimensions: int = 2) -> Matrix:
        r"""Map points or prototypes onto the leading directions of :math:`\Lambda`, for plotting.

        With as many `dimensions` as :math:`\Omega` has rows, Euclidean distances in the picture
        are exactly the learned :math:`\|\Omega(v - w)\|`.
        """
        points = check.input_of(self, X)
        if not hasattr(self, "omega_"):
            raise ValueError('project needs a learned metric: fit with metric="matrix".')
        _, lengths, directions = np.linalg.svd(self.omega_, full_matrices=False)
        if check.count("dimensions", dimensions) > len(lengths):
            raise ValueError(f"dimensions must be at most {len(lengths)}, the metric's rank.")
        return points @ (directions[:dimensions].T * lengths[:dimensions])


@parameters
class BaseGLVQ(Classifier):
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
    steepness: float = checked(10.0, check.positive)

    def _rule(self, run: Run) -> tuple[Rule, float]:
        own, noise = run.own, run.noise
        sigmoid = partial(rules.sigmoid, steepness=self.steepness)
        transfer = sigmoid if self.transfer == "sigmoid" else rules.identity

        def rule(distances: Array, point: Any, epoch: int) -> rules.Response:
            # μ is a ratio, so it would magnify the rounding noise of distances that are really 0.
            return rules.glvq(distances * (distances > noise), own[point], transfer)

        # As Ω grows along a direction, so does d, and μ's gradient falls. So no step overshoots.
        run.full_step = run.full_step or run.damping * _measured_step(run, rules.glvq)
        return rule, run.full_step


@parameters
class BaseRSLVQ(Classifier):
    """A classifier that trains by :func:`kvq_ref.rules.rslvq`.

    Parameters
    ----------
    bandwidth : float, optional
        The softmax's σ. By default σ² is a tenth of the median squared distance of two points,
        or less if some classes lie much nearer to each other than that.
    decision : {"posterior", "nearest"}
        Whether `predict` takes the most probable class, or the nearest prototype's.

    Attributes
    ----------
    bandwidth_ : float
        The σ that was used.
    """

    bandwidth: float | None = checked(None, check.positive)
    decision: str = one_of(*_DECISIONS)

    def predict_proba(self, X: ArrayLike) -> Matrix:
        """Return each class's posterior: the sum of the soft assignments to its prototypes."""
        prototypes = prototypes_of(self)
        distances = prototypes.relative_distances(check.input_of(self, X))
        assignments, _ = rules.soft_assignment(distances, self.bandwidth_)
        return assignments @ own_prototypes(prototypes.owners).T

    def predict(self, X: ArrayLike) -> Labels:
        """Return the most probable class or, with ``decision="nearest"``, the nearest one's."""
        check.choice("decision", self.decision, _DECISIONS)  # it may change after fit
        if self.decision == "nearest":
            return super().predict(X)
        posterior = self.predict_proba(X)
        best = posterior == posterior.max(axis=1, keepdims=True)
        if best.sum() > len(best):  # far from all prototypes, a bounded kernel's d are all equal
            best = np.where(best, -self._ranking(X), -np.inf)  # so take the nearest tied class
        return self.classes_[best.argmax(axis=1)]

    def decision_function(self, X: ArrayLike) -> Array:
        """Return the log odds of each class's posterior; of two classes, only the second's.

        With ``decision="nearest"`` it is that of :class:`~kvq_ref.GLVQ`.
        """
        margins = super().decision_function(X)
        if self.decision == "nearest":
            return margins
        prototypes = prototypes_of(self)
        d = prototypes.relative_distances(check.input_of(self, X))
        own = own_prototypes(prototypes.owners)
        logs = np.column_stack([rules.soft_assignment(d[:, j], self.bandwidth_)[1] for j in own])
        odds = lead_over_the_rest(logs, np.logaddexp)
        # Change the last bit in favour of the nearest class, so that ties break as in predict.
        return np.nextafter(odds, odds + np.sign(margins))

    def _rule(self, run: Run) -> tuple[Rule, float]:
        if not self.cost_history_.size:  # later batches keep what the first has set
            self.bandwidth_ = float(self.bandwidth or _default_bandwidth(run))
            if self.safeguards and self.start is not None:
                self._part_equal_prototypes(run)
        own, sigma = run.own, self.bandwidth_
        trust = _trust(run) if self.safeguards else np.ones(len(own))
        far = np.flatnonzero(trust < 1)

        def rule(distances: Array, point: Any, epoch: int) -> rules.Response:
            cost, gradient = response = rules.rslvq(distances, own[point], sigma)
            if not (far.size and gradient[trust[point] < 1].any()):
                return response
            note(self, "Points far from their class were weighed down", far)
            return rules.Response(trust[point] * cost, trust[point, None] * gradient)

        # ∂cost/∂d is a difference of probabilities divided by σ², so ε ∝ σ² cancels that.
        return rule, sigma**2 / (2 * run.stiffness)

    def _part_equal_prototypes(self, run: Run) -> None:
        """Move each copy of another prototype of its class 5 to 10% towards a random point."""
        labelled = np.column_stack([run.first.owners, np.asarray(self.start)])
        firsts = np.unique(labelled, axis=0, return_index=True)[1]
        if (copies := np.setdiff1d(np.arange(len(labelled)), firsts)).size:
            note(self, "Prototypes that started together were moved apart", copies)
            points = run.random.randint(len(run.data.X), size=len(copies))
            shares = run.random.uniform(0.05, 0.1, size=(len(copies), 1))
            run.first = run.first.moved(copies, points, shares)


@parameters
class BaseLVQ(Classifier):
    """A classifier that trains by the user's rule.

    Parameters
    ----------
    rule : callable
        ``rule(distances, own)`` returns one point's cost, and its gradient in the distances. Those
        are the point's squared distances to all prototypes, and are above 0. `own` marks the
        prototypes of its class. The cost may have any scale, since the rate adapts to it.
    """

    rule: Callable[[Vector, Mask], Any] = checked(rules.glvq, check.function, of="(distances, own)")

    def _rule(self, run: Run) -> tuple[Rule, float]:
        own, noise = run.own, run.noise

        def respond(distances: Array, own: Mask) -> rules.Response:
            if distances.ndim == 2:
                costs, gradients = zip(*map(respond, distances, own), strict=True)
                return rules.Response(np.array(costs), np.array(gradients))
            cost, gradient = _checked(self.rule(np.maximum(distances, noise), own.copy()), len(own))
            # A prototype that lies on the point cannot move, and its gradient may be infinite.
            return rules.Response(cost, np.where(distances > noise, gradient, 0))

        if run.full_step is None:
            run.full_step = _measured_step(run, respond)
            run.cost_unit = _measured_step(run, rules.glvq) / run.full_step
        return lambda distances, point, epoch: respond(distances, own[point]), run.full_step

    def _cures(self, run: Run) -> str:
        return (
            f"{super()._cures(run)} Also check the rule: a positive gradient attracts a prototype, "
            "and kvq_ref.conformance.check(supervised_rule=rule) tests it against the cost."
        )


@parameters
class GLVQ(BaseGLVQ, WithMetric):
    """Generalised LVQ: :func:`~kvq_ref.rules.glvq` in a :class:`~kvq_ref.spaces.DataSpace`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = GLVQ(metric="relevance", random_state=0).fit(X, y)
    >>> model.prototypes_.shape, model.score(X, y) > 0.9
    ((3, 4), True)
    """


@parameters
class KernelGLVQ(InFeatureSpace, BaseGLVQ):
    """Kernel GLVQ: :func:`~kvq_ref.rules.glvq` in a :class:`~kvq_ref.spaces.FeatureSpace`.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> X, y = make_circles(factor=0.3, noise=0.05, random_state=0)
    >>> KernelGLVQ(random_state=0).fit(X, y).score(X, y)
    1.0
    """


@parameters
class RSLVQ(BaseRSLVQ, WithMetric):
    """Robust soft LVQ: :func:`~kvq_ref.rules.rslvq` in a :class:`~kvq_ref.spaces.DataSpace`.

    Examples
    --------
    >>> model = RSLVQ(random_state=0).fit([[0], [1], [4], [5]], ["low", "low", "high", "high"])
    >>> model.predict([[0.5], [4.5]]).tolist()
    ['low', 'high']
    """


@parameters
class KernelRSLVQ(InFeatureSpace, BaseRSLVQ):
    """Kernel RSLVQ: :func:`~kvq_ref.rules.rslvq` in a :class:`~kvq_ref.spaces.FeatureSpace`.

    With ``safeguards=False``, this is the model of Hofmann and Hammer (2013). By default it also
    weighs far outliers down, and `departures_` then says so. It alone accepts an indefinite matrix,
    since a softmax is defined for negative d too; without ``convex=True`` it may then diverge.

    Examples
    --------
    >>> similarities = [[3, 2, 0, 0], [2, 3, 1, 0], [0, 1, 3, 2], [0, 0, 2, 3]]
    >>> model = KernelRSLVQ(kernel="precomputed", random_state=0).fit(similarities, [0, 0, 1, 1])
    >>> model.predict([[0, 1, 2, 2]])
    array([1])
    """

    _takes_indefinite = True


@parameters
class LVQ(BaseLVQ, WithMetric):
    """A rule of your own in a :class:`~kvq_ref.spaces.DataSpace`. The nearest prototype decides.

    Examples
    --------
    >>> def attract_the_own(distances, own):
    ...     return distances @ own, 1.0 * own
    >>> model = LVQ(rule=attract_the_own, random_state=0).fit([[0], [2], [8], [10]], [0, 0, 1, 1])
    >>> model.prototypes_.round().ravel()
    array([1., 9.])
    """


@parameters
class KernelLVQ(InFeatureSpace, BaseLVQ):
    """A rule of your own in a :class:`~kvq_ref.spaces.FeatureSpace`. The nearest prototype decides.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> def soft_labels(distances, own):
    ...     return rules.rslvq(distances, own, bandwidth=0.5)
    >>> X, y = make_circles(factor=0.3, noise=0.05, random_state=0)
    >>> KernelLVQ(rule=soft_labels, random_state=0).fit(X, y).score(X, y)
    1.0
    """


def lead_over_the_rest(scores: Matrix, join: np.ufunc) -> Array:
    """Return by how much each class's score exceeds those of the others, reduced by `join`.

    For two classes it returns only the second's lead, as scikit-learn expects.

    >>> lead_over_the_rest(np.array([[5.0, 1.0, 3.0]]), np.maximum)
    array([[ 2., -4., -2.]])
    """
    rest = [join.reduce(np.delete(scores, c, axis=1), axis=1) for c in range(scores.shape[1])]
    leads = scores - np.column_stack(rest)
    return leads[:, 1] if len(rest) == 2 else leads


class _Margins:
    """The training points' squared distances to the first prototypes, which set ε and σ."""

    def __init__(self, run: Run) -> None:
        d, self.targets = run.first.training_distances(), run.data.targets[run.data.kept]
        self.d = (d * (abs(d) > run.noise))[run.data.kept]
        self.own = run.own[run.data.kept]
        #: To the nearest prototype of a point's own class, and to that of another.
        self.plus = self.d.min(axis=1, where=self.own, initial=np.inf)
        self.minus = self.d.min(axis=1, where=~self.own, initial=np.inf)

    def medians(self, values: Vector) -> Vector:
        """Return for each point the median of the `values` in its class."""
        classes, of_point = np.unique(self.targets, return_inverse=True)
        return np.array([np.median(values[self.targets == c]) for c in classes])[of_point]


def _measured_step(run: Run, rule: Callable[[Matrix, Mask], rules.Response]) -> float:
    """Return the ε = 1 / 2c|g| at which a typical step goes all the way to its point.

    |g| is a point's largest factor at the start. Many rules are flat where a point is safely right,
    so it is also taken as if the point lay a little beyond the border to the nearest other class.
    Typical is the median of the class in which that is largest, so near classes set the scale.
    """
    at = _Margins(run)
    shift = (at.minus - at.plus) / 2 + (at.minus + at.plus) / 20
    across = at.d + np.where(at.own, 1, -1) * shift[:, None]
    with np.errstate(all="ignore"):
        sizes = np.abs([rule(d, at.own).gradient for d in (at.d, across)]).max(axis=(0, 2))
    if not np.isfinite(sizes).all():
        raise ValueError(
            "The rule's gradient is not finite at the start, for the squared distances "
            f"{at.d[~np.isfinite(sizes)][0]}. Mend the rule, or scale the data."
        )
    return 1 / (2 * run.stiffness * (at.medians(sizes).max() or sizes.max() or 1 / run.spread))


def _default_bandwidth(run: Run) -> float:
    """Return RSLVQ's σ. One that suits the whole data would blur two classes that lie close."""
    at = _Margins(run)
    nearest_classes = at.medians(abs(at.plus) + abs(at.minus)).min() or np.inf
    return np.sqrt(min(run.spread / 5, nearest_classes))


def _checked(answer: Any, m: int) -> tuple[float, Vector]:
    """Read what a user's rule returns."""
    try:
        cost, gradient = answer
        return float(cost), np.asarray(gradient, dtype=float).reshape(m)
    except (TypeError, ValueError):
        raise ValueError(
            f"rule must return (cost, gradient): a number, and one for each of the {m} distances. "
            f"It returned {answer!r}."
        ) from None


def _trust(run: Run) -> Vector:
    """Return each point's weight min(1, limit / d)², for d to its class's nearest first prototype.

    RSLVQ pulls in proportion to the distance, so one stray point could outweigh all others.
    """
    at, trust = _Margins(run), np.ones(len(run.data.X))
    limit = _OUTLYING * at.medians(at.plus).clip(min=run.spread)
    trust[run.data.kept] = (limit / at.plus.clip(min=limit)) ** 2
    return trust


def _read_labels(y: Any, n: int, model: str) -> Labels:
    if y is None:
        raise ValueError(f"{model} requires y to be passed, but the target y is None.")
    labels = column_or_1d(check_array(y, dtype=None, ensure_2d=False, input_name="y"), warn=True)
    if len(labels) != n:
        raise ValueError(f"There are {len(labels)} labels for {n} points; give one for each point.")
    try:
        check_classification_targets(labels)
    except TypeError:
        raise ValueError("The labels must be all text or all numbers, with none missing.") from None
    return labels


def _with_class_weights(weights: Vector | None, labels: Labels, class_weight: Any) -> Vector | None:
    """Multiply each point's weight by that of its class."""
    if class_weight is None:
        return weights
    weights = np.ones(len(labels)) if weights is None else weights
    classes, targets = np.unique(labels, return_inverse=True)
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(targets, weights)
        factors = 1 / np.where(totals > 0, totals, 1)
    elif isinstance(class_weight, Mapping) and all(0 <= w < np.inf for w in class_weight.values()):
        factors = compute_class_weight(dict(class_weight), classes=classes, y=labels)
    else:
        raise ValueError(
            'class_weight must be "balanced", or a dict from labels to weights of at least 0, not '
            f"{class_weight!r}."
        )
    return read_weights(weights * factors[targets], len(labels))
