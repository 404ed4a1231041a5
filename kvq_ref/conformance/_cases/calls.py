"""The calls of a check: which draws it makes, and the arguments that each stands for.

Each argument is drawn in turn, to fit those before it and those that the user has fixed. An adapter
takes those that its signature names.
"""

import copy
import zlib
from collections.abc import Iterator
from itertools import chain, cycle, islice, pairwise, repeat
from typing import Any

import numpy as np

from kvq_ref.conformance._cases import matrices
from kvq_ref.conformance._cases.parameters import parameters
from kvq_ref.conformance._cases.points import data_space
from kvq_ref.conformance._cases.scales import round_number
from kvq_ref.conformance._draws import LIMIT, MANY, SMALL, WORK, Draw, Recipe, large_sizes, work
from kvq_ref.conformance._judges.verdict import POINTS, Arguments
from kvq_ref.conformance._trials import Job

#: The chance of each twist, in turn: few show a fault plainly, and many let rare ones meet.
CHANCES = (0.0, 0.05, 0.1, 0.2, 0.05, 0.15, 0.1)
#: How many cases a check has, and how few it may have if the user's sizes are large.
DEFAULT_CASES, FEWEST_CASES = 500, 30


def case_count(job: Job) -> int:
    """Return the number of cases that the user asks for, or else that the sizes can afford."""
    each = np.mean([work_of(job, shape) for shape in job.shapes or [job.sizes]])
    affordable = int(np.clip(4 * WORK / each, FEWEST_CASES, DEFAULT_CASES))
    return job.cases or max(affordable, 2 * len(job.shapes))


def work_of(job: Job, sizes: Recipe) -> float:
    """Return the `work` of a case that has these sizes, and 1 for all others."""
    sizes = dict.fromkeys(job.adapter.most, 1) | sizes
    return work(sizes) + (sizes["prototypes"] ** 2 / 10 if "lattice_distances" in job.names else 0)


def schedule(job: Job, count: int, small: int = 2) -> Iterator[Draw]:
    """Yield the draws of a check of about `count` cases: so many `small` ones, then a large one.

    The user's shapes take turns instead, and so do the kernels. A few have all the user's points.
    """
    name, most = zlib.crc32(job.adapter.name.encode()), dict(job.adapter.most)
    generator, period = np.random.default_rng([job.seed, name, bool(job.source)]), 0
    if job.source and "points" in most and not any("points" in s for s in (job.sizes, *job.shapes)):
        most["points"] = min(len(job.source.X), most["points"] if "gram" in job.names else LIMIT)
        each = work_of(job, {"points": most["points"], "prototypes": 3} | job.sizes)
        period = max(int(count / max(4 * WORK / each, 4)), min(count // 2, 10), 1)
    large = (
        sizes
        for sizes in (() if job.shapes else large_sizes(generator, most, job.sizes))
        if not any(all(sizes.get(x, 0) >= n for x, n in cap.items()) for cap in job.too_large)
    )
    kernels = chain.from_iterable(map(generator.permutation, repeat(len(job.kernels))))
    for index, sizes in enumerate(cycle(job.shapes or [job.sizes])):
        preset = {"kernel": next(kernels)}
        turn = index + index // (len(CHANCES) * max(len(job.shapes), 1))
        chance = CHANCES[turn % len(CHANCES)]
        if index % (small + 1) == small:
            preset |= next(large, {})
        longest = max((size for name, size in (preset | sizes).items() if name in MANY), default=0)
        if longest > SMALL:  # whole numbers would tie too often
            preset["fine"] = int(longest > 100 or generator.random() < 0.8)
        if longest > 1000 and longest not in sizes.values():  # too rare to be spent on twists
            preset["last"], chance = 1, chance / 4
        if period and index % period == period // 2:
            preset |= {"points": most["points"], "prototypes": generator.integers(2, 7)}
            preset |= {"k": generator.integers(1, SMALL)}
        yield Draw(preset, generator, sizes, chance)


def cases_of(job: Job) -> Iterator[tuple[Draw, Arguments, Arguments | None]]:
    """Yield each case's draw, its arguments and, for a second call, those of the first."""
    count = case_count(job)
    every = (
        (draw, arguments, earlier)
        for draw in schedule(job, count)
        for earlier, arguments in pairwise(chain([None], calls(job, draw)))
        if arguments is not None
    )
    return islice(every, count)


def build(job: Job, draw: Draw) -> Arguments:
    """Return the arguments that a draw stands for."""
    builders = {
        "kernel": data_space,
        "train": matrices.similarities,
        "distances": matrices.rule_input,
    }
    sparse = {"k", "budget", "max_error"} & set(job.names)
    builder = builders.get(
        job.names[0], matrices.sparse_problem if sparse else matrices.feature_space
    )
    with np.errstate(all="ignore"):
        pool = builder(draw, job) | job.fixed
    pool |= parameters(draw, job, pool)
    drawn = {name: pool[name] for name in job.names}
    plain = {name: np.ascontiguousarray(x) if np.ndim(x) else x for name, x in drawn.items()}
    return plain | job.fixed


def calls(job: Job, draw: Draw) -> Iterator[Arguments]:
    """Yield a draw's arguments and, for one draw in four, the same with a small change."""
    first = build(job, draw)
    yield first
    given = {*job.fixed, "own", *(["k"] if "k" in draw.sizes else [])}
    if job.source:  # the user's points keep their values and their labels
        given |= {"X", "v", "gram", "labels", "label"}
    if not all(isinstance(kernel, type) for kernel in job.kernels):
        given.add("kernel")
    # An array is changed more often than a number, since there are more ways to miss that.
    names = [name for name in first if name not in given for _ in range(1 + np.ndim(first[name]))]
    if names and draw.number("again", 0, 3) == 1:
        name = draw.pick("changed", names)
        yield first | {name: _changed(draw, name, first)}


def _changed(draw: Draw, name: str, arguments: Arguments) -> Any:
    """Return an argument with one row moved, two rows swapped, or another valid value."""
    value = copy.copy(arguments[name])
    if name == "kernel":
        for key, old in list(vars(value).items())[draw.number("parameter", 0, 2) :][:1]:
            setattr(value, key, old + 1 if key == "degree" else round_number(2 * old))
        return value
    if name == "label":
        return next(x for x in arguments["prototype_labels"].tolist() if x != value)
    if name in ("index", "k"):
        return max(value - 1, int(name == "k"))
    if not isinstance(value, np.ndarray):
        return float(f"{value * draw.pick('by', (0.5, 0.999)):.6g}")
    i = len(value) - 1 - draw.number("changed row", 0, len(value) - 1)
    j = (i + 1) % len(value)
    if name in ("gram", "train"):
        value[i, i] *= 2
    elif name == "lattice_distances":
        order = np.arange(len(value))
        order[[i, j]] = j, i
        value = np.ascontiguousarray(value[np.ix_(order, order)])
    elif value.ndim == 1 or value.dtype.kind != "f" or draw.pick("swap", (False, False, True)):
        value[[i, j]] = value[[j, i]]
    else:  # a move towards another row keeps a point in its domain, and a sum of weights at 1
        moved = value[i] + (value[j] - value[i]) / 8
        if name in POINTS and draw.pick("one entry", (False, True)):
            moved = np.where(
                np.arange(len(moved)) == abs(moved - value[i]).argmax(), moved, value[i]
            )
        value[i] = moved
    return value / np.linalg.norm(value) if name == "omega" else value
