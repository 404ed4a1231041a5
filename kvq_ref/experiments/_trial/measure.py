"""Train, approximate and test on one split."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kvq_ref._prototypes import expansion_of, with_prototypes
from kvq_ref._types import Indices
from kvq_ref.correction import SpectrumCorrection
from kvq_ref.experiments._plan import (
    SINGLE,
    SPARSIFIERS,
    Plan,
    Step,
    affordable_subsets,
    model_settings,
)
from kvq_ref.experiments._trial.blocks import Blocks, variance
from kvq_ref.experiments._trial.searches import knn, tune_bandwidth, tuned_svm
from kvq_ref.experiments._trial.shared_fits import SharedFits
from kvq_ref.experiments._trial.splits import Split
from kvq_ref.models import KernelRSLVQ
from kvq_ref.sparse import SearchTooLarge, certify, omp, sparse_training, sparsify
from kvq_ref.training import DivergenceError

Figures = dict[str, Any]

#: What a step can measure. A figure that does not apply to it is None.
FIGURES = (
    "test_error",
    "nonzeros",
    "approximation_error",
    "certified",
    "least_weight",
    "tuned",
    "seconds",
    "not_computed",
)

OUT_OF_REACH = "search too large"
NO_KERNEL = "indefinite matrix"
DIVERGED = "training diverged"


class _NotComputed(Exception):
    """A step has no result, for the reason that this holds."""


@dataclass(eq=False)
class Trial:
    """The work on one split. Models are trained when a step first needs them."""

    blocks: Blocks
    split: Split
    plan: Plan
    #: For each sparse model, the points and weights of its prototypes.
    exemplars: list[dict[str, Any]] = field(default_factory=list)
    _models: dict[Step, Any] = field(default_factory=dict)
    _seconds: dict[Step, float] = field(default_factory=dict)
    _fits: dict[float, tuple[Any, float]] = field(default_factory=dict)
    _saved: list[float] = field(default_factory=list)
    _factor: float | None = None
    _bandwidth: float | None = None

    def measure(self, step: Step) -> Figures:
        """Return the figures of one step, or the reason why it has none."""
        try:
            found = self._baseline(step) if step.method in ("knn", "svm") else self._figures(step)
        except _NotComputed as reason:
            found = {"not_computed": str(reason)}
        return step._asdict() | dict.fromkeys(FIGURES) | found

    def model(self, step: Step) -> Any:
        """Return the fitted model of a step."""
        if step not in self._models:
            source = None if step.source is None else self.model(Step(step.source))
            start = self._clock()
            try:
                made = self._train(step) if source is None else self._approximate(source, step)
            except DivergenceError:
                made = DIVERGED
            except SearchTooLarge:
                made = OUT_OF_REACH
            self._models[step], self._seconds[step] = made, self._clock() - start
        if isinstance(self._models[step], str):
            raise _NotComputed(self._models[step])
        return self._models[step]

    def _clock(self) -> float:
        """Count shared fits again, so that a step's time is what it would take alone."""
        return time.thread_time() + sum(self._saved)

    def _baseline(self, step: Step) -> Figures:
        start = time.thread_time()
        blocks = self.blocks
        if step.method == "knn":
            predicted, tuned = knn(blocks, self.plan.knn_by_similarity)
        else:
            svm = tuned_svm(blocks.gram, blocks.classes, self.split.seed, self.plan.svm_costs)
            predicted, tuned = svm.predict(blocks.test_rows), svm[-1].C
        seconds = time.thread_time() - start
        return {"test_error": self.blocks.test_error(predicted), "tuned": tuned, "seconds": seconds}

    def _settings(self, step: Step) -> dict[str, Any]:
        """The dense and the sparse-trained model share one bandwidth, which is tuned once."""
        model = model_settings() if step.method == SINGLE else self.plan.model
        settings: dict[str, Any] = {**model, "random_state": self.split.seed}
        if self.plan.bandwidth_factors and step.method != SINGLE:
            if self._factor is None:
                dense, factors = KernelRSLVQ(**settings), self.plan.bandwidth_factors
                self._factor, self._bandwidth = tune_bandwidth(dense, self.blocks, factors)
            settings["bandwidth"] = self._bandwidth
        return settings

    def _train(self, step: Step) -> Any:
        settings = self._settings(step)
        gram, classes = self.blocks.gram, self.blocks.classes
        if step.method != "sparse_training":
            return KernelRSLVQ(**settings).fit(gram, classes)
        # The paper's sparse training stays in the convex hull (§3), whatever the dense model does.
        settings["convex"] = True
        model = SharedFits(**settings).share(self._fits, self._saved)
        return sparse_training(model, gram, classes, min(step.k or self.plan.sparsity, len(gram)))

    def _approximate(self, source: Any, step: Step) -> Any:
        method, k = step.method, step.k
        if k is None:
            return self._omp_by_quality(source)
        if self.blocks.indefinite and SPARSIFIERS[method].needs_kernel:
            return NO_KERNEL
        if SPARSIFIERS[method].takes("max_subsets"):
            size = min(k, len(self.blocks.gram))
            limit = self.plan.max_subsets or affordable_subsets(len(source.coef_), size)
            return sparsify(source, method, k, max_subsets=limit)
        return sparsify(source, method, k)

    def _omp_by_quality(self, source: Any) -> Any:
        """The paper runs OMP on raw matrices too. There, the nearest kernel picks the weights."""
        gram = self.blocks.gram
        if not self.blocks.indefinite:
            return sparsify(source, "omp", max_error=self.plan.omp_error * variance(gram))
        kernel = SpectrumCorrection("clip").fit_transform(gram)
        bound = self.plan.omp_error * variance(kernel)
        coef = [omp(kernel, gamma, max_error=bound).coef for gamma in source.coef_]
        return with_prototypes(
            source, expansion_of(source).with_coef(np.array(coef), np.arange(len(coef)))
        )

    def _figures(self, step: Step) -> Figures:
        model = self.model(step)
        source = model if step.source is None else self.model(Step(step.source))
        figures = {
            "test_error": self.blocks.test_error(model.predict(self.blocks.test_rows)),
            "nonzeros": np.count_nonzero(model.coef_) / len(source.coef_),
            "least_weight": float(model.coef_.min()),
            "tuned": {"dense": self._factor, "sparse_training": model.l1}.get(step.method),
            "seconds": self._seconds[step],
        }
        if step.k is not None:
            self.exemplars += self._exemplars(step, model, source.prototype_labels_)
        if step.method in SPARSIFIERS and not self.blocks.indefinite:
            figures |= self._fidelity(source, model)
        return figures

    def _fidelity(self, source: Any, sparse: Any) -> Figures:
        """Say how true a sparse model is to its source. Both figures need a kernel."""
        blocks, figures = self.blocks, {}
        if len(sparse.coef_) == len(source.coef_):  # k exemplars in place of one have no one error
            error = np.mean([each.error for each in sparse.approximations_])
            figures["approximation_error"] = max(float(error), 0.0) / variance(blocks.gram)
        if blocks.diagonal is not None:
            certain = certify(source, sparse, blocks.test_rows, blocks.diagonal)
            figures["certified"] = float(certain.mean())
        return figures

    def _exemplars(self, step: Step, model: Any, classes: Indices) -> list[dict[str, Any]]:
        """List each prototype's points, by falling weight or, for k exemplars, nearest first."""
        return [
            step._asdict()
            | {
                "prototype": prototype,
                "class": int(classes[prototype]),
                "point": int(self.split.train[point]),
                "weight": float(row[point]),
            }
            for prototype, rows in enumerate(np.split(model.coef_, len(classes)))
            for row in rows
            for point in sorted(np.flatnonzero(row), key=lambda point: -abs(row[point]))
        ]
