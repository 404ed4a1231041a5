"""Judges of the spectrum corrections.

A stable eigensolver decomposes S + E exactly, with ‖E‖ a small multiple of eps·‖S‖. Clipping and
flipping move the matrix by about as much as E does. A test row's part along an eigenvector moves
by ‖E‖ over the distance of that eigenvalue from 0.
"""

import numpy as np

from kvq_ref.conformance._judges.bounded import Bounded
from kvq_ref.conformance._judges.judgement import Answer, Case, Judgement, compare
from kvq_ref.conformance._judges.metrics import of_factorisation


def reweighted(negative: float, case: Case, answer: Answer) -> Judgement:
    """Judge a correction that multiplies the `negative` eigenvalues by 0 (clip) or -1 (flip)."""
    values, vectors = np.linalg.eigh(_symmetric(case).value)
    rounding = _rounding(case)
    noise = rounding * abs(values).max()
    null = abs(values) <= noise
    weights = np.where(null, 0, np.where(values > 0, 1, negative))
    train = Bounded(vectors * (weights * values) @ vectors.T, 2 * noise, case.precision)

    test = case.floats("test")
    coordinates = test @ vectors
    error = rounding * np.linalg.norm(test, axis=1, keepdims=True)
    error += 2 * noise * np.linalg.norm(coordinates[:, ~null] / values[~null], axis=1)[:, None]
    # An eigenvalue that is 0 but for rounding may be given either sign, or none.
    error += np.linalg.norm(coordinates[:, null], axis=1, keepdims=True)
    rows = Bounded(coordinates * weights @ vectors.T, error, case.precision)
    return _compare(case, train, rows, answer)


def shift(case: Case, answer: Answer) -> Judgement:
    S = _symmetric(case)
    values, identity = np.linalg.eigvalsh(S.value), np.eye(len(S.value))
    # The shift may also go through the eigenvalues, and then errs off the diagonal too.
    train = (S - min(values[0], 0) * identity).widened(2 * _rounding(case) * abs(values).max())
    return _compare(case, train, case.given("test"), answer)


def square(case: Case, answer: Answer) -> Judgement:
    """The products may also go through the eigenvalues."""
    S, test = _symmetric(case), case.given("test")
    noise = _rounding(case) * _norm(S)
    train, rows = (S @ S).widened(2 * noise * _norm(S)), (test @ S).widened(noise * _norm(test))
    return _compare(case, train, rows, answer)


def _symmetric(case: Case) -> Bounded:
    return (case.given("train") + case.given("train").T) / 2


def _rounding(case: Case) -> float:
    return of_factorisation(case) + 3 * case.precision.operand


def _norm(matrix: Bounded) -> float:
    return float(np.linalg.norm(matrix.value, 2))


def _compare(case: Case, train: Bounded, rows: Bounded, answer: Answer) -> Judgement:
    parts = [part.widened(np.zeros_like(part.value)) for part in (train, rows)]
    size = max(abs(case[name]).max() for name in case.arguments)
    return compare(parts, answer, size=size)
