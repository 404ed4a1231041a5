"""The models of Villmann et al. (2015), and the size of any model of vectors."""

from typing import Any

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

from kvq_ref._util.types import Indices, Matrix
from kvq_ref.experiments._plan import Step
from kvq_ref.kernels import Gaussian
from kvq_ref.models import GLVQ, KernelGLVQ


def vector_model(step: Step, X: Matrix, classes: Indices, dense: dict[str, Any], seed: int) -> Any:
    """Return one of `VECTOR_METHODS`, unfitted, with as many prototypes as the `dense` model.

    The Nyström features approximate the very kernel of ``kernel_glvq``, from k landmarks for each
    prototype.
    """
    count = dense["prototypes_per_class"]
    shared = {"prototypes_per_class": count, "class_weight": dense["class_weight"]}
    shared["random_state"] = seed
    if step.method == "glvq":
        return GLVQ(**shared)
    if step.method == "gaussian_glvq":
        return GLVQ(kernel=Gaussian(), **shared)
    if step.method == "matrix_glvq":
        return GLVQ(kernel=Gaussian(), metric="matrix", **shared)
    if step.method == "kernel_glvq":
        return KernelGLVQ(kernel=Gaussian(), **shared)
    gamma = 1 / (2 * Gaussian().for_data(X).bandwidth ** 2)
    landmarks = min(step.k * count * len(np.unique(classes)), len(X))
    features = Nystroem(gamma=gamma, n_components=landmarks, random_state=seed)
    return make_pipeline(features, GLVQ(**shared))


def numbers_stored(step: Step, model: Any, X: Matrix) -> int:
    """Count the numbers from which a model of the vectors `X` can predict.

    They are its vectors, its weights and any bandwidth. Not counted are labels, the means and
    deviations that standardise, and what can be computed again, such as Nyström's normalisation.
    """
    features, bandwidth = X.shape[1], 1
    match step.method:
        case "knn":
            return X.size
        case "glvq":
            return model.prototypes_.size
        case "gaussian_glvq":
            return model.prototypes_.size + bandwidth
        case "matrix_glvq":
            return model.prototypes_.size + model.omega_.size + bandwidth
        case "nystroem_glvq":
            vectors, weights = len(model[0].components_), model[-1].prototypes_.size
        case "svm":
            svm = model[-1]
            vectors, weights = len(svm.support_), svm.dual_coef_.size + svm.intercept_.size
        case "distil":
            vectors, weights = len(model.exemplars), model.weights.size + model.offsets.size
        case _:
            vectors, weights = model.coef_.any(axis=0).sum(), np.count_nonzero(model.coef_)
    return int(vectors * features + weights + bandwidth)
