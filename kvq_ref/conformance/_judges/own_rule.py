"""The judge of a user's own rule: is its gradient that of its cost?

The cost's formula is unknown, so this is the one bound that is measured and not derived. Where a
cost bends one way, or has a kink, its slope lies between its slopes to the left and to the right.
"""

from dataclasses import replace

import numpy as np

from kvq_ref.conformance._judges.bounded import Bounded
from kvq_ref.conformance._judges.judgement import FAILED, Answer, Case, Judgement, compare

#: The probes' distance, relative to the entry that they change.
STEPS = {"float64": 1e-5, "float32": 1 / 64}
#: The rounding that a cost may have, relative to its terms. It is generous: they are unknown.
NOISE = {"float64": 1e-12, "float32": 4e-6}


def own_rule(case: Case, answer: Answer) -> Judgement:
    if answer is None:
        return Judgement(FAILED, np.inf, ())
    cost, gradient = answer
    distances, name = case["distances"], case.precision.dtype
    shifts = STEPS[name] * np.array([-1, -0.5, 0.5, 1])
    slopes = np.empty((len(distances), len(shifts)))
    for j, column in np.ndindex(slopes.shape):
        moved = distances.copy()
        moved[j] *= 1 + shifts[column]
        probe = case.ask(case.arguments | {"distances": moved})
        if probe is None:
            return Judgement(FAILED, np.inf, (), f"It gave no usable answer at {moved.tolist()}.")
        slopes[j, column] = (probe[0] - cost) / (float(moved[j]) - float(distances[j]))
    middle = slopes[:, 1:3].mean(axis=1)
    terms = 1 + abs(cost) + abs(middle) @ distances
    bound = 1.5 * np.ptp(slopes, axis=1) + NOISE[name] * terms / (shifts[2] * distances)
    judgement = compare([Bounded(middle, bound, case.precision.full)], (gradient,), size=terms)
    if judgement.verdict == FAILED:
        problem = f"The gradient is not the cost's. {judgement.problem}"
        judgement = replace(judgement, problem=problem, entry=(1, *judgement.entry[1:]))
    return replace(judgement, expected=(cost, *judgement.expected))
