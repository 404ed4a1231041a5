"""What a driven run consists of: the arguments of its start, and a dict for each of its `steps`."""

from collections.abc import Iterable, Mapping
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
GENTLER = {"rate": (0.5, 0.2, 0.1), "metric_rate": (0.03, 0.01), "reach": (1, 0.5), "l1": (0.02,)}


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
    """Build a case with several points, and draw steps on those. The rate and the reach vary."""
    case = build(adapter, terms, choices, more=("X",) * ("v" in adapter.names))
    count = len(case["X" if "X" in case else "gram"])
    labels = generator.choice(case.get("prototype_labels", [0]), count)

    def step() -> Arguments:
        points = generator.integers(count, size=count if "X" in adapter.names else 1)
        drawn = case | {"index": int(points[0]), "label": int(labels[points[0]])}
        if "X" in case:
            drawn |= {"v": case["X"][points[0]], "X": case["X"][points], "labels": labels[points]}
        for name in (name for name in GENTLER if name in case):
            drawn[name] = round_number(case[name] * generator.choice(GENTLER[name]))
        return {name: drawn[name] for name in adapter.names}

    return as_run(step() for _ in range(length))
