"""What a driven run consists of: the arguments of its start, and a dict for each of its `steps`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from kvq_ref.conformance._adapters import STATE, Adapter
from kvq_ref.conformance._arguments import read_arguments
from kvq_ref.conformance._cases.choices import Choices
from kvq_ref.conformance._cases.inputs import round_number
from kvq_ref.conformance._judges.judgement import Arguments
from kvq_ref.conformance._schedule import build
from kvq_ref.conformance._settings import Settings

#: The arguments that a run gets at its start. The others come with each step.
AT_START = (*STATE, "kernel", "gram", "prototype_labels", "lattice_distances")
#: What a classifier's parameters are multiplied by in a run, which would diverge without that.
OF_CLASSIFIERS = {
    "rate": (0.5, 0.2, 0.1),
    "metric_rate": (0.03, 0.01),
    "bandwidth": (1, 2),
    "l1": (0.02, 0.01),
}
#: The same for maps and gases. They only attract, so their steps can stay long. That shows code
#: which keeps the product of all (1 - a) as a separate factor, and lets it underflow.
OF_QUANTISERS = {"rate": (1, 1, 0.2), "reach": (1, 0.5, 5, 20)}
#: In turn, the parameters jump, stay, and shrink by this factor.
ANNEALING = 0.9995
#: This step of each run has a rate of 0.
IDLE_STEP = 7


def as_run(calls: Iterable[Arguments]) -> Arguments:
    """Join the whole arguments of several steps into a run, which starts as the first does."""
    start: Arguments = {}
    steps = []
    for call in calls:
        start = start or {name: value for name, value in call.items() if name in AT_START}
        steps.append({name: value for name, value in call.items() if name not in AT_START})
    return start | {"steps": steps}


def read_run(adapter: Adapter, given: Any, dtype: str) -> Arguments:
    """Check a run of the user's."""
    steps = given.get("steps") if isinstance(given, Mapping) else None
    if not (steps and isinstance(steps, list) and all(isinstance(s, Mapping) for s in steps)):
        raise ValueError("A run needs the arguments of its start, and steps: a list of dicts.")
    start = {name: value for name, value in given.items() if name != "steps"}
    return as_run(read_arguments(adapter, {**start, **step}, dtype) for step in steps)


def generated_run(
    adapter: Adapter,
    settings: Settings,
    choices: Choices,
    length: int,
    generator: np.random.Generator,
) -> Arguments:
    """Build a case with several points, and draw steps on those. The rates and widths vary."""
    supervised = "prototype_labels" in adapter.names
    more = ("X",) * ("v" in adapter.names) + ("labels",) * supervised
    case = build(adapter, settings, choices, more)
    count = len(case["X" if "X" in case else "gram"])
    labels = generator.choice(case.get("prototype_labels", [0]), count)
    if supervised and settings.source and settings.source.y is not None:
        labels = case["labels"]
    visits = _visits(count, generator)

    multipliers = OF_QUANTISERS if "reach" in case else OF_CLASSIFIERS
    factors = {name: options for name, options in multipliers.items() if name in case}
    current: dict[str, float] = {}

    def step(number: int) -> Arguments:
        points = generator.integers(count, size=count) if "X" in adapter.names else [next(visits)]
        drawn = case | {"index": int(points[0]), "label": labels[points[0]].item()}
        if "X" in case:
            drawn |= {"v": case["X"][points[0]], "X": case["X"][points], "labels": labels[points]}
        for name, options in factors.items():
            if number % 3 == 0:
                current[name] = round_number(case[name] * generator.choice(options))
            elif number % 3 == 2:
                current[name] = float(f"{current[name] * ANNEALING:.5g}")
        drawn |= current | ({"rate": 0.0} if number == IDLE_STEP else {}) | settings.fixed
        return {name: drawn[name] for name in adapter.names}

    return as_run(map(step, range(length)))


def _visits(count: int, generator: np.random.Generator) -> Iterator[int]:
    """Draw points at random. Every other time, take one that a cache could mistake for the last.

    That is the same point, or one whose index differs from it in a single bit.
    """
    bits = [0, *(2**place for place in range((count - 1).bit_length()))]
    while True:
        yield (point := int(generator.integers(count)))
        yield int(generator.choice([point ^ bit for bit in bits if point ^ bit < count]))
