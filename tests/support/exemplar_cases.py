"""Data and dense models for the tests of exemplar models."""

from functools import cache

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline

from kvq_ref import DistanceConversion, KernelRSLVQ, SpectrumCorrection

FLOWERS, _SPECIES = (array[::3] for array in load_iris(return_X_y=True))
LABELS = load_iris().target_names[_SPECIES]

#: With the exponent 0.7 this breaks the triangle inequality.
DISTANCES = cdist(FLOWERS, FLOWERS, "minkowski", p=0.7)
NAMES = [f"flower {number}" for number in range(len(FLOWERS))]


def of_distances(
    kind=KernelRSLVQ, correction="clip", squared=False, first=DistanceConversion, **parameters
):
    model = kind(kernel="precomputed", **{"epochs": 3, "random_state": 0, **parameters})
    return make_pipeline(first(squared=squared), SpectrumCorrection(correction), model)


@cache
def fitted(kind=KernelRSLVQ, **parameters):
    return of_distances(kind, **parameters).fit(DISTANCES, LABELS)


def centred(scores):
    return scores - scores.mean(axis=1, keepdims=True)


def dense_scores(pipeline, X):
    """Return −d less each row's mean, through the public `transform`. Any k(x, x) drops out."""
    return centred(-pipeline[-1].transform(pipeline[:-1].transform(X), diagonal=np.zeros(len(X))))
