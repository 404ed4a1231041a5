"""Test each step's model on one split, and count what it is made of."""

from typing import Any

import numpy as np

from kvq_ref._util.pipelines import final_step
from kvq_ref._util.types import Indices, Matrix
from kvq_ref.experiments._plan import BASELINES, SPARSIFIERS, VECTOR_METHODS, Step
from kvq_ref.experiments._trial.blocks import Blocks, variance
from kvq_ref.experiments._trial.fitting import Fits
from kvq_ref.experiments._trial.vector_models import numbers_stored
from kvq_ref.sparse import certify

Figures = dict[str, Any]

#: What a step can measure. A figure that does not apply to it is None.
_FIGURES = (
    "test_error",
    "wrong",
    "exemplars",
    "proximities",
    "stored",
    "nonzeros",
    "approximation_error",
    "certified",
    "least_weight",
    "tuned",
    "departures",
)


def measure(fits: Fits, step: Step, test: Indices, truth: Indices) -> Figures:
    """Return the figures of one step, or the reason why it has none.

    Its `test_error` is left to the protocol, which knows how much each `wrong` point counts.
    """
    model, seconds, not_computed = fits[step]
    figures = step._asdict() | dict.fromkeys(_FIGURES)
    if not not_computed:
        figures["wrong"] = test[model.predict(fits.test_input(step)) != truth].tolist()
        figures |= _composition(fits, step)
        reads_raw = step.method in ("distil", *VECTOR_METHODS) or fits.takes_distances(step)
        reads_all = fits.blocks.mixes_columns and not reads_raw
        figures["proximities"] = len(fits.classes) if reads_all else figures["exemplars"]
        if fits.blocks.vectors:
            figures["stored"] = numbers_stored(step, model, fits.blocks.vectors[0])
        if not step.source and step.method not in BASELINES:
            figures["departures"] = list(final_step(model).departures_)
    return figures | {"seconds": seconds, "not_computed": not_computed}


def list_exemplars(fits: Fits, step: Step, train: Indices) -> list[dict[str, Any]]:
    """List each sparse prototype's points, by falling weight or, for k exemplars, nearest first."""
    if step.k is None or step.method in VECTOR_METHODS or (model := fits[step].model) is None:
        return []
    classes = _source(fits, step).prototype_labels_
    coef = _by_strongest_weight(model, len(train)) if step.method == "distil" else model.coef_
    return [
        step._asdict()
        | {"prototype": prototype, "class": int(classes[prototype])}
        | {"point": int(train[point]), "weight": float(row[point])}
        for prototype, rows in enumerate(np.split(coef, len(classes)))
        for row in rows
        for point in sorted(np.flatnonzero(row), key=lambda point: -abs(row[point]))
    ]


def _source(fits: Fits, step: Step) -> Any:
    """Return the model that a step approximates, or else its own."""
    return fits[Step(step.source) if step.source else step].model


def _composition(fits: Fits, step: Step) -> Figures:
    """Return a model's distinct exemplars, and the figures that only its kind has."""
    model, source = fits[step].model, _source(fits, step)
    if step.method == "knn":
        return {"exemplars": model[-1].n_samples_fit_, "tuned": model[-1].n_neighbors}
    if step.method == "svm":
        return {"exemplars": len(model[-1].support_), "tuned": model[-1].C}
    if step.method == "nystroem_glvq":
        return {"exemplars": len(model[0].components_)}
    if step.method in VECTOR_METHODS and step.method != "kernel_glvq":
        return {}  # their prototypes are vectors, and no combinations of training points
    if step.method == "distil":
        count = len(model.exemplars)
        return {"exemplars": count, "nonzeros": count / len(source.coef_)}
    figures = {
        "exemplars": int(model.coef_.any(axis=0).sum()),
        "nonzeros": np.count_nonzero(model.coef_) / len(source.coef_),
        "least_weight": float(model.coef_.min()),
    }
    if step.method in SPARSIFIERS:
        return figures | _fidelity(source, model, fits.blocks)
    if step.method == "sparse_training":
        return figures | {"tuned": model.l1}
    return figures | {"tuned": fits.bandwidth[0] if step.method == "dense" else None}


def _fidelity(source: Any, sparse: Any, blocks: Blocks) -> Figures:
    """Return a sparse model's approximation error and certified share. Both need a kernel."""
    if blocks.indefinite:
        return {}
    figures = {}
    if len(sparse.coef_) == len(source.coef_):  # nearest_exemplars makes k prototypes of each
        error = np.mean([each.error for each in sparse.approximations_])
        figures["approximation_error"] = max(float(error), 0.0) / variance(blocks.gram)
    if blocks.diagonal is not None:
        certain = certify(source, sparse, blocks.test_rows, blocks.diagonal)
        figures["certified"] = float(certain.mean())
    return figures


def _by_strongest_weight(small: Any, points: int) -> Matrix:
    """Return coefficients in which each distilled exemplar keeps only its largest weight."""
    coef = np.zeros((small.weights.shape[1], points))
    coef[small.weights.argmax(axis=1), small.exemplars] = small.weights.max(axis=1)
    return coef
