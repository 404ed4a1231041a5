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
from kvq_ref.conformance._terms import Terms

#: The arguments that a run gets at its start. The others come with each step.
AT_START = (*STATE, "kernel", "gram", "prototype_labels", "lattice_distances")
#: What a step's settings are multiplied by, since those of a single case would wreck a run.
GENTLER = {
    "rate": (0.5, 0.2, 0.1),
    "metric_rate": (0.03, 0.01),
    "bandwidth": (1, 2),
    "l1": (0.02, 0.01),
}
#: Maps and gases only attract, and so bear steps under which a lazy scale factor soon underflows.
BOLDER = {"rate": (1, 1, 0.2), "reach": (1, 0.5, 5, 20)}
#: In turn, the settings jump, stay, and shrink by this factor.
ANNEALING = 0.9995


def as_run(calls: Iterable[Arguments]) -> Arguments:
    """Join the whole arguments of several steps into a run, which starts as the first does."""
    start: Arguments = {}
    steps = []
    for call in calls:
        start = start or {name: value for name, value in call.items() if name in AT_START}
        steps.append({name: value for name, value in call.items() if name not in AT_START})
    return start | {"steps": steps}


def read_run(adapter: Adapter, given: Any, terms: Terms) -> Arguments:
    """Check a run of the user's."""
    steps = given.get("steps") if isinstance(given, Mapping) else None
    if not (steps and isinstance(steps, list) and all(isinstance(s, Mapping) for s in steps)):
        raise ValueError("A run needs the arguments of its start, and steps: a list of dicts.")
    start = {name: value for name, value in given.items() if name != "steps"}
    return as_run(read_arguments(adapter, {**start, **step}, terms) for step in steps)


def generated_run(
    adapter: Adapter, terms: Terms, choices: Choices, length: int, generator: np.random.Generator
) -> Arguments:
    """Build a case with several points, and draw steps on those. All settings vary."""
    case = build(adapter, terms, choices, more=("X",) * ("v" in adapter.names))
    count = len(case["X" if "X" in case else "gram"])
    labels = generator.choice(case.get("prototype_labels", [0]), count)

    visits = _visits(count, generator)

    factors = {n: f for n, f in (BOLDER if "reach" in case else GENTLER).items() if n in case}
    settings: dict[str, float] = {}

    def step(number: int) -> Arguments:
        points = generator.integers(count, size=count) if "X" in adapter.names else [next(visits)]
        drawn = case | {"index": int(points[0]), "label": int(labels[points[0]])}
        if "X" in case:
            drawn |= {"v": case["X"][points[0]], "X": case["X"][points], "labels": labels[points]}
        for name, options in factors.items():
            if number % 3 == 0:
                settings[name] = round_number(case[name] * generator.choice(options))
            elif number % 3 == 2:
                settings[name] = float(f"{settings[name] * ANNEALING:.5g}")
        return {name: (drawn | settings)[name] for name in adapter.names}

    return as_run(map(step, range(length)))


def _visits(count: int, generator: np.random.Generator) -> Iterator[int]:
    """Draw points at random. Every other time, take one that a cache could mistake for the last.

    That is the same point, or one whose index differs from it in a single bit.
    """
    bits = [0, *(2**place for place in range((count - 1).bit_length()))]
    while True:
        yield (point := int(generator.integers(count)))
        yield int(generator.choice([point ^ bit for bit in bits if point ^ bit < count]))
