"""Which cases an adapter gets, and in what order."""

import zlib
from collections.abc import Iterator
from itertools import count, islice
from math import lcm

import numpy as np

from kvq_ref._util.validation import check_count
from kvq_ref.conformance._adapters import Adapter
from kvq_ref.conformance._cases.builders import Request
from kvq_ref.conformance._cases.choices import Choices, work
from kvq_ref.conformance._cases.inputs import round_number
from kvq_ref.conformance._cases.themes import PLAIN, Theme
from kvq_ref.conformance._judges.conventions import FORMS, Conventions
from kvq_ref.conformance._judges.judgement import Arguments
from kvq_ref.conformance._settings import Settings, kernels_for, shapes_for

#: Enough for each kernel to meet each kind of input about five times.
DEFAULT_CASES = 500
#: Large shapes get fewer: as many as this much work allows, but each kind of input twice.
_WORK, _FEWEST = 2e7, 30


def case_count(adapter: Adapter, settings: Settings, cases: int | None) -> int:
    """Return the number of cases that the user asks for, or else that the shapes can afford."""
    if cases is not None:
        return check_count("cases", cases)
    each = np.mean([work(shape) for shape in shapes_for(adapter, settings)] or 1)
    return int(
        np.clip(
            _WORK / each,
            max(_FEWEST, len(settings.shapes)),
            max(DEFAULT_CASES, len(settings.shapes)),
        )
    )


def schedule(
    adapter: Adapter, settings: Settings, seed: int, cases: int
) -> Iterator[tuple[Theme, Choices]]:
    """Yield each case's theme and choices. Themes, presets, kernels and shapes take turns."""
    kinds, shapes = len(kernels_for(adapter, settings)), shapes_for(adapter, settings)
    themes = [theme for theme in adapter.themes if not (shapes and theme.sized)]
    generator = np.random.default_rng([seed, zlib.crc32(adapter.name.encode())])
    turns = (
        (theme, lap // theme.every, lap + place)
        for lap in count()
        for place, theme in enumerate(themes)
        if lap % theme.every == theme.every - 1
    )
    for index, (theme, turn, kernel) in enumerate(islice(turns, cases)):
        # After each round of all pairs, the presets slip by one, or some would never meet.
        turn += turn // lcm(kinds, len(theme.presets))
        preset, fixed = theme.presets[turn % len(theme.presets)] | {"kernel": kernel % kinds}, {}
        if shapes:
            slip = index // lcm(len(shapes), len(themes))
            fixed = shapes[(index + slip) % len(shapes)]
            preset["fine"] = int(theme != PLAIN)
        yield theme, Choices(preset, generator, fixed)


def build(
    adapter: Adapter, settings: Settings, choices: Choices, more: tuple[str, ...] = ()
) -> Arguments:
    """Return the arguments that some choices stand for, and `more` that its builder knows."""
    names = (*adapter.names, *more)
    with np.errstate(all="ignore"):
        pool = adapter.build(
            choices, Request(names, settings.precision, kernels_for(adapter, settings))
        )
    plain = {name: np.ascontiguousarray(x) if np.ndim(x) else x for name, x in pool.items()}
    return _translated(adapter, {name: plain[name] for name in names}, settings.conventions)


def _translated(adapter: Adapter, arguments: Arguments, conventions: Conventions) -> Arguments:
    """Restate a case in the candidate's conventions, so that its step keeps the intended length."""
    speed = 1.0
    if "bandwidth" in arguments:
        width = arguments["bandwidth"] ** 2
        if FORMS[conventions.bandwidth_form][1] == 1:
            arguments["bandwidth"] = round_number(width)
        if conventions.rate_absorbs_bandwidth:
            speed = width
    if "glvq" in adapter.name and conventions.transfer == "sigmoid":
        speed = conventions.steepness / 4  # its greatest slope
    if "l1" in arguments:
        arguments["l1"] = round_number(arguments["l1"] * speed)
    for rate in {"rate", "metric_rate"} & set(arguments):
        arguments[rate] = round_number(arguments[rate] / speed) / conventions.rate_scale
    return arguments
