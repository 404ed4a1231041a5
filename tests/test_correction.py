import numpy as np
import pytest
from hypothesis import given
from kernel_cases import grid, grid_points
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import sqrtm
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from kvq_ref import (
    DistanceConversion,
    DistanceKernel,
    KernelGLVQ,
    KernelNeuralGas,
    SpectrumCorrection,
    data,
)
from kvq_ref.correction import self_similarities, spectrum

SIGNS = np.array([1, 1, 1, -1, -1])


def orthogonal(points):
    """Twelve training points with five orthogonal coordinates."""
    return np.linalg.qr(points).Q * [5, 4, 3, 2, 1]


TRAIN = orthogonal(np.random.default_rng(0).normal(size=(12, 5)))


@pytest.mark.parametrize(("method", "kept"), [("clip", 3), ("flip", 5)])
@given(train=grid(12, 5).map(orthogonal), test=grid(4, 5))
def test_clip_and_flip_drop_or_mend_the_negative_coordinates(method, kept, train, test):
    correction, rows = SpectrumCorrection(method), test * SIGNS @ train.T
    gram = correction.fit_transform(train * SIGNS @ train.T)
    assert_allclose(gram, train[:, :kept] @ train[:, :kept].T, atol=1e-11)
    assert_allclose(correction.transform(rows), test[:, :kept] @ train[:, :kept].T, atol=1e-11)
    assert_allclose(correction.diagonal(rows), (test[:, :kept] ** 2).sum(axis=1), atol=1e-10)


def test_the_other_corrections():
    rng = np.random.default_rng(0)
    S, t = rng.normal(size=(6, 6)), rng.normal(size=(2, 6))
    S += S.T
    lifted = S - np.linalg.eigvalsh(S)[0] * np.eye(6)
    for method, gram, rows in ("raw", S, t), ("shift", lifted, t), ("square", S @ S, t @ S):
        correction = SpectrumCorrection(method)
        assert_allclose(correction.fit_transform(S), gram, atol=1e-12)
        assert_allclose(correction.transform(t), rows, atol=1e-12)
    assert_allclose(correction.diagonal(t), (t**2).sum(axis=1))
    assert_allclose(SpectrumCorrection("flip").fit_transform(S), sqrtm(S @ S), atol=1e-10)
    with pytest.raises(ValueError, match="no k"):
        SpectrumCorrection("shift").fit(S).diagonal(t)


@pytest.mark.parametrize("method", ["clip", "flip"])
@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_rounding_noise_does_not_reach_the_test_rows(method, scale):
    train = TRAIN
    S, rows = train * SIGNS @ train.T, np.random.default_rng(1).normal(size=(3, 12))
    order = np.random.default_rng(2).permutation(12)
    plain = SpectrumCorrection(method).fit(S).transform(rows)
    other = SpectrumCorrection(method).fit(scale * S[np.ix_(order, order)])
    assert_allclose(other.transform(scale * rows[:, order]) / scale, plain[:, order], atol=1e-12)


@pytest.mark.parametrize("squared", [False, True])
@given(X=grid_points(9))
def test_euclidean_distances_become_centred_inner_products(squared, X):
    D = cdist(X, X[:6]) ** (1 + squared)
    centred, conversion = X - X[:6].mean(axis=0), DistanceConversion(squared)
    assert_allclose(conversion.fit_transform(D[:6]), centred[:6] @ centred[:6].T, atol=1e-12)
    assert_allclose(conversion.transform(D[6:]), centred[6:] @ centred[:6].T, atol=1e-12)
    assert_allclose(conversion.diagonal(D[6:]), (centred[6:] ** 2).sum(axis=1), atol=1e-12)


def test_cross_validation_cuts_both_axes_of_a_pipelines_matrix():
    digits = data.digits()
    model = KernelGLVQ(kernel="precomputed", epochs=3, random_state=0)
    pipeline = make_pipeline(DistanceConversion(), SpectrumCorrection("clip"), model)
    assert cross_val_score(pipeline, digits.matrix, digits.labels, cv=3).mean() > 0.8


def test_an_asymmetric_block_is_symmetrised_and_left_alone():
    S = np.array([[2.0, 1.0], [0.0, 2.0]])
    correction = SpectrumCorrection("shift")
    assert_array_equal(correction.fit_transform(S), [[2, 0.5], [0.5, 2]])
    assert correction.asymmetry_ == 0.5
    assert_array_equal(S, [[2, 1], [0, 2]])


def test_spectrum():
    train = TRAIN
    summary, shares = spectrum(train * SIGNS @ train.T), np.array([25, 16, 9, 4, 1]) / 55
    assert_allclose(summary.eigenvalues, [25, 16, 9, *[0] * 7, -1, -4])
    assert_allclose(summary.negative_mass, 5 / 55)
    assert_allclose(summary.effective_rank, np.prod(shares**-shares))
    assert summary.indefinite
    assert not spectrum((train @ train.T).round(4)).indefinite
    assert spectrum(np.zeros((2, 2))).effective_rank == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SpectrumCorrection("clamp").fit(np.eye(2)), "'clip', 'flip'"),
        (lambda: SpectrumCorrection().fit(np.ones((2, 3))), "square"),
        (lambda: SpectrumCorrection().fit([[1, np.inf], [0, 1]]), r"infinity at index \(0, 1\)"),
        (lambda: SpectrumCorrection().fit(np.eye(3)).transform(np.eye(2)), "3 training points"),
        (lambda: DistanceConversion().fit(np.tri(4, k=-1)), "One triangle"),
        (lambda: DistanceConversion().fit([1.0, 2.0, 3.0]), "squareform"),
        (lambda: DistanceKernel().fit([1.0, 2.0, 3.0]), "squareform"),
        (lambda: DistanceKernel().fit(np.eye(2)), "leave DistanceKernel out"),
        (lambda: DistanceKernel(width=0).fit(1 - np.eye(2)), 'unless it is "auto"'),
        (lambda: DistanceKernel(width="wide").fit(1 - np.eye(2)), 'unless it is "auto"'),
        (lambda: DistanceKernel().fit(1 - np.eye(2), [0, 1, 1]), "inconsistent numbers"),
        (lambda: DistanceConversion().fit(np.eye(2)), "distance to itself"),
        (lambda: DistanceConversion().fit(np.eye(2) - 1), "cannot be negative"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("flowers", [150, 50])
def test_cosine_distances_in_float32_are_rounded_not_negative(squared, flowers):
    X = normalize(load_iris().data[:flowers])
    exact, rounded = (1 - Z @ Z.T for Z in (X, X.astype(np.float32)))
    assert rounded.min() < -1e-7
    conversion = DistanceConversion(squared=squared)
    assert_allclose(conversion.fit_transform(rounded), conversion.fit_transform(exact), atol=1e-6)
    own = rounded.diagonal().argmin()
    assert np.isfinite(conversion.fit(rounded).transform(rounded[[own]])).all()


def test_new_points_lie_about_as_near_to_a_code_book_as_the_training_points():
    D = data.digits().matrix
    train, new = D[::2, ::2], D[1::2, ::2]
    gas = KernelNeuralGas(kernel="precomputed", n_prototypes=16, solver="batch", random_state=0)
    pipeline = make_pipeline(DistanceConversion(), SpectrumCorrection(), gas).fit(train)
    error, new_error = (
        gas.quantisation_error(pipeline[:-1].transform(X), self_similarities(pipeline, X))
        for X in (train, new)
    )
    assert error == pytest.approx(gas.quantisation_error(clone(pipeline[:-1]).fit_transform(train)))
    assert error < new_error < 1.3 * error


@pytest.mark.parametrize(
    ("step", "good"), [(SpectrumCorrection(), np.eye(3)), (DistanceKernel(), 1 - np.eye(3))]
)
def test_a_refused_fit_leaves_the_step_as_it_was(step, good):
    before = step.fit(good).transform(good)
    with pytest.raises(ValueError, match="distance"):
        step.fit(1 - np.eye(4) if good[0, 0] else np.eye(4))
    assert_array_equal(step.transform(good), before)
