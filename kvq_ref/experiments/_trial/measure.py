"""Test each step's model on one split, and count what it is made of."""

from typing import Any

import numpy as np

from kvq_ref._util.types import Indices, Matrix
from kvq_ref.experiments._plan import SPARSIFIERS, Step
from kvq_ref.experiments._trial.blocks import Blocks, variance
from kvq_ref.experiments._trial.fitting import Fits
from kvq_ref.sparse import certify

Figures = dict[str, Any]

#: What a step can measure. A figure that does not apply to it is None.
_FIGURES = (
    "test_error",
    "exemplars",
    "proximities",
    "nonzeros",
    "approximation_error",
    "certified",
    "least_weight",
    "tuned",
)


def measure(fits: Fits, step: Step, truth: Indices) -> Figures:
    """Return the figures of one step, or the reason why it has none."""
    model, seconds, not_computed = fits[step]
    figures = step._asdict() | dict.fromkeys(_FIGURES)
    if not not_computed:
        blocks, distilled = fits.blocks, step.method == "distil"
        rows = blocks.raw_rows[:, model.exemplars] if distilled else blocks.test_rows
        figures |= _make_up(fits, step)
        figures["test_error"] = float(np.mean(model.predict(rows) != truth))
        reads_all = blocks.mixes_columns and not distilled
        figures["proximities"] = len(blocks.gram) if reads_all else figures["exemplars"]
    return figures | {"seconds": seconds, "not_computed": not_computed}


def list_exemplars(fits: Fits, step: Step, train: Indices) -> list[dict[str, Any]]:
    """List each sparse prototype's points, by falling weight or, for k exemplars, nearest first."""
    if step.k is None or (model := fits[step].model) is None:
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


def _make_up(fits: Fits, step: Step) -> Figures:
    """Return a model's distinct exemplars, and the figures that only its kind has."""
    model, source = fits[step].model, _source(fits, step)
    if step.method == "knn":
        return {"exemplars": model[-1].n_samples_fit_, "tuned": model[-1].n_neighbors}
    if step.method == "svm":
        return {"exemplars": len(model[-1].support_), "tuned": model[-1].C}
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
    """Say how true a sparse model is to its source. Both figures need a kernel."""
    if blocks.indefinite:
        return {}
    figures = {}
    if len(sparse.coef_) == len(source.coef_):  # k exemplars in place of one have no one error
        error = np.mean([each.error for each in sparse.approximations_])
        figures["approximation_error"] = max(float(error), 0.0) / variance(blocks.gram)
    if blocks.diagonal is not None:
        certain = certify(source, sparse, blocks.test_rows, blocks.diagonal)
        figures["certified"] = float(certain.mean())
    return figures


def _by_strongest_weight(small: Any, points: int) -> Matrix:
    """The prototypes share distilled exemplars. Give each to the one that weighs it most."""
    coef = np.zeros((small.weights.shape[1], points))
    coef[small.weights.argmax(axis=1), small.exemplars] = small.weights.max(axis=1)
    return coef
