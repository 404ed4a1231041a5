"""Judges of the spectrum corrections.

A stable eigensolver decomposes S + E exactly, with ‖E‖ a small multiple of n·eps·‖S‖. Clipping and
flipping move the matrix by no more than E does. They move a test row by ‖E‖ over the gap between
the positive and the negative eigenvalues.
"""

import numpy as np

from kvq_ref.conformance._judges.bounded import Bounded
from kvq_ref.conformance._judges.judgement import Answer, Case, Judgement, compare


def reweighted(negative: float, case: Case, answer: Answer) -> Judgement:
    """Judge a correction that multiplies the `negative` eigenvalues by 0 (clip) or -1 (flip)."""
    values, vectors = np.linalg.eigh(_symmetric(case).value)
    rounding = _rounding(case)
    noise = rounding * np.linalg.norm(values)
    null = abs(values) <= noise
    weights = np.where(null, 0, np.where(values > 0, 1, negative))
    train = Bounded(vectors * (weights * values) @ vectors.T, 2 * noise, case.precision)

    test = case.floats("test")
    coordinates = test @ vectors
    gap = abs(values[~null]).min(initial=np.inf)
    error = (rounding + 2 * noise / gap) * np.linalg.norm(test, axis=1, keepdims=True)
    # An eigenvalue that is 0 but for rounding may be given either sign, or none.
    error += np.linalg.norm(coordinates[:, null], axis=1, keepdims=True)
    rows = Bounded(coordinates * weights @ vectors.T, error, case.precision)
    return _compare(case, train, rows, answer)


def shift(case: Case, answer: Answer) -> Judgement:
    S = _symmetric(case)
    lift = -min(np.linalg.eigvalsh(S.value)[0], 0) * np.eye(len(S.value))
    return _compare(
        case, (S + lift).widened(_rounding(case) * _norm(S)), case.given("test"), answer
    )


def square(case: Case, answer: Answer) -> Judgement:
    """The products may also go through the eigenvalues."""
    S, test = _symmetric(case), case.given("test")
    noise = _rounding(case) * _norm(S)
    train, rows = (S @ S).widened(2 * noise * _norm(S)), (test @ S).widened(noise * _norm(test))
    return _compare(case, train, rows, answer)


def _symmetric(case: Case) -> Bounded:
    return (case.given("train") + case.given("train").T) / 2


def _rounding(case: Case) -> float:
    return (len(case["train"]) + 8) * case.precision.unit


def _norm(matrix: Bounded) -> float:
    return float(np.linalg.norm(matrix.value))


def _compare(case: Case, train: Bounded, rows: Bounded, answer: Answer) -> Judgement:
    parts = [part.widened(np.zeros_like(part.value))[None] for part in (train, rows)]
    return compare(parts, answer, size=100 * max(abs(case[name]).max() for name in case.arguments))
