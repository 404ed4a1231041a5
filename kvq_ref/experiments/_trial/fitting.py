"""Fit each step's model on the training part of one split."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from sklearn.pipeline import make_pipeline

from kvq_ref._util.types import Indices, Matrix
from kvq_ref.correction import DistanceKernel, SpectrumCorrection
from kvq_ref.exemplars import distil
from kvq_ref.experiments._plan import (
    BASELINES,
    RULES,
    SINGLE,
    SPARSIFIERS,
    VECTOR_METHODS,
    Plan,
    Step,
    affordable_subsets,
    model_settings,
)
from kvq_ref.experiments._trial.blocks import Blocks, variance
from kvq_ref.experiments._trial.searches import Tuning
from kvq_ref.experiments._trial.vector_models import vector_model
from kvq_ref.sparse import SearchTooLarge, omp, sparse_training, sparsify
from kvq_ref.training import DivergenceError

OUT_OF_REACH = "search too large"
NO_KERNEL = "indefinite matrix"
DIVERGED = "training diverged"


class Fit(NamedTuple):
    """A fitted model and its CPU time, or the reason why there is none."""

    model: Any = None
    seconds: float | None = None
    not_computed: str | None = None


@dataclass(eq=False)
class Fits:
    """The models of one split, by their step. Each is fitted when it is first asked for."""

    blocks: Blocks
    classes: Indices
    plan: Plan
    seed: int
    groups: Indices | None = None
    _done: dict[Step, Fit] = field(default_factory=dict)

    def __getitem__(self, step: Step) -> Fit:
        if step not in self._done:
            self._done[step] = self._attempt(step)
        return self._done[step]

    def test_input(self, step: Step) -> Matrix:
        """Return the test points in the form that a step's model takes."""
        if step.method == "distil":
            return self.blocks.raw_rows[:, self[step].model.exemplars]
        if self.blocks.vectors and step.method in VECTOR_METHODS:
            return self.blocks.vectors[1]
        return self.blocks.raw_rows if self.takes_distances(step) else self.blocks.test_rows

    def takes_distances(self, step: Step) -> bool:
        """Say whether a step is a baseline that starts from the raw distances."""
        return step.method in BASELINES and isinstance(self.blocks.front[0], DistanceKernel)

    @cached_property
    def tuning(self) -> Tuning:
        """What chooses parameters inside this split's training part."""
        return Tuning(self.classes, self.seed, self.groups, self.plan.model["class_weight"])

    @cached_property
    def bandwidth(self) -> tuple[float | None, dict[str, float]]:
        """The tuned factor on σ², and ``{"bandwidth": σ}`` for the dense and the sparse model."""
        if not self.plan.bandwidth_factors:
            return None, {}
        model, factors = self._estimator(self.plan.model), self.plan.bandwidth_factors
        factor, bandwidth = self.tuning.bandwidth(model, self.blocks.gram, factors)
        return factor, {"bandwidth": bandwidth}

    def _attempt(self, step: Step) -> Fit:
        source = self[Step(step.source)] if step.source else Fit()
        if source.not_computed:
            return source
        if self.blocks.indefinite and self._needs_kernel(step):
            return Fit(not_computed=NO_KERNEL)
        start = time.thread_time()
        try:
            model = self._approximate(source.model, step) if step.source else self._train(step)
        except DivergenceError:
            return Fit(not_computed=DIVERGED)
        except SearchTooLarge:
            return Fit(not_computed=OUT_OF_REACH)
        return Fit(model, time.thread_time() - start)

    def _needs_kernel(self, step: Step) -> bool:
        if step.method in SPARSIFIERS:
            return SPARSIFIERS[step.method].needs_kernel and not _stops_by_quality(step)
        return self.plan.rule == "glvq" and step.method not in (*BASELINES, *VECTOR_METHODS)

    def _estimator(self, settings: dict[str, Any]) -> Any:
        return RULES[self.plan.rule](**settings, random_state=self.seed)

    def _train(self, step: Step) -> Any:
        gram, classes, plan = self.blocks.gram, self.classes, self.plan
        if step.method in BASELINES:
            return self._baseline(step)
        if self.blocks.vectors and step.method in VECTOR_METHODS:
            X = self.blocks.vectors[0]
            return vector_model(step, X, classes, plan.model, self.seed).fit(X, classes)
        if step.method == SINGLE:
            return self._estimator(model_settings(safeguards=False)).fit(gram, classes)
        model = self._estimator(plan.model | self.bandwidth[1])
        if step.method == "dense":
            return model.fit(gram, classes)
        # The paper's sparse training stays in the convex hull (§3), whatever the dense model does.
        model.set_params(convex=True)
        k = min(step.k or plan.sparsity, len(gram))
        # A step without k aims at the paper's dozens of non-zeros, for which more epochs help.
        length = {} if step.k else {"epochs": model.epochs}
        return sparse_training(model, gram, classes, k, **length)

    def _baseline(self, step: Step) -> Any:
        blocks, tuning = self.blocks, self.tuning
        if self.takes_distances(step):
            if step.method == "knn":
                return tuning.knn(blocks.raw, lambda rows: rows)
            return tuning.svm_on_distances(blocks.raw, blocks.front[0].squared)
        if step.method == "svm":
            return tuning.svm(blocks.gram)
        # The squared distance in the feature space, but for k(x, x), which changes no order.
        norms = 0 if self.plan.knn_by_similarity else blocks.gram.diagonal()
        return tuning.knn(blocks.gram, lambda rows: norms - 2 * rows)

    def _approximate(self, source: Any, step: Step) -> Any:
        points, prototypes = len(self.classes), len(source.coef_)
        if _stops_by_quality(step):
            return self._omp_by_quality(source)
        if step.k is None:
            return sparsify(source, step.method)
        if step.method == "distil":
            whole = make_pipeline(*self.blocks.front, source)
            return distil(whole, self.blocks.raw, min(step.k * prototypes, points))
        if SPARSIFIERS[step.method].takes("max_subsets"):
            limit = self.plan.max_subsets or affordable_subsets(prototypes, min(step.k, points))
            return sparsify(source, step.method, step.k, max_subsets=limit)
        return sparsify(source, step.method, step.k)

    def _omp_by_quality(self, source: Any) -> Any:
        """Run OMP to a given error. If the matrix is indefinite, run it on a clipped copy."""
        gram, share = self.blocks.gram, self.plan.omp_error
        if not self.blocks.indefinite:
            return sparsify(source, "omp", max_error=share * variance(gram))
        kernel = SpectrumCorrection("clip").fit_transform(gram)
        bound = share * variance(kernel)
        return sparsify(source, lambda _, gamma: omp(kernel, gamma, max_error=bound))


def _stops_by_quality(step: Step) -> bool:
    return step.method == "omp" and step.k is None
