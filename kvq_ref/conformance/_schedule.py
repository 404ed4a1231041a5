"""Which cases an adapter gets, and in what order."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from math import lcm

import numpy as np

from kvq_ref._util.validation import check_count
from kvq_ref.conformance._adapters import Adapter
from kvq_ref.conformance._cases.choices import Choices, Recipe, work
from kvq_ref.conformance._cases.inputs import round_number
from kvq_ref.conformance._cases.request import Request
from kvq_ref.conformance._cases.themes import ALL_POINTS, EXTREME, PLAIN, SIZES, SMALL_SIZE, Theme
from kvq_ref.conformance._judges.conventions import FORMS, Conventions
from kvq_ref.conformance._judges.judgement import Arguments
from kvq_ref.conformance._settings import Settings

#: Enough for each kernel to meet each kind of input about four times.
DEFAULT_CASES = 500
#: Large sizes get fewer: as many as this much work allows, but each kind of input once.
_WORK, _FEWEST = 2e7, 30
#: The most points of the user's data that go into one Gram matrix, unless `shapes` asks for more.
MOST_GRAM_POINTS = 2000


def case_count(adapter: Adapter, settings: Settings, cases: int | None) -> int:
    """Return the number of cases that the user asks for, or else that the sizes can afford."""
    if cases is not None:
        return check_count("cases", cases)
    shapes = settings.shapes or [settings.sizes]
    each = np.mean([work_of(adapter, shape) for shape in shapes])
    return int(np.clip(_WORK / each, max(_FEWEST, len(shapes)), max(DEFAULT_CASES, len(shapes))))


def work_of(adapter: Adapter, sizes: Recipe) -> float:
    """Return the `work` of a case that has these sizes, and 1 for all others."""
    sizes = dict.fromkeys(adapter.axes, 1) | sizes
    on_lattice = "lattice_distances" in adapter.names
    return work(sizes) + (sizes["prototypes"] ** 2 / 10 if on_lattice else 0)


def most_points(adapter: Adapter, settings: Settings) -> int:
    """Return how many of the user's points the largest case has, or 0 if none has many."""
    if settings.data is None or "points" not in adapter.axes:
        return 0
    asked = [shape["points"] for shape in settings.shapes or [settings.sizes] if "points" in shape]
    usual = max(preset.get("points", 0) for theme in adapter.themes for preset in theme.presets)
    # The exact sparsifiers have only small cases, since a candidate may search by brute force.
    on_gram = usual if usual < 512 else MOST_GRAM_POINTS
    most = max(asked, default=on_gram if "gram" in adapter.names else len(settings.data.X))
    return min(most, len(settings.data.X))


def schedule(
    adapter: Adapter, settings: Settings, seed: int, cases: int
) -> Iterator[tuple[Theme, Choices]]:
    """Yield each case's theme and choices. Themes, presets, kernels and shapes take turns."""
    kinds, shapes, themes = len(settings.kernels), settings.shapes, _themes(adapter, settings)
    generator = np.random.default_rng([seed, zlib.crc32(adapter.name.encode())])
    turns = (
        (theme, lap // theme.every, lap + place)
        for lap in count()
        for place, theme in enumerate(themes)
        if lap % theme.every == theme.every - 1
    )
    largest = _largest_cases(adapter, settings, cases)
    for index in range(cases):
        if index in largest:
            theme, preset = ALL_POINTS, largest[index]
        else:
            theme, turn, kernel = next(turns)
            # After each round of all pairs, the presets slip by one, or some would never meet.
            turn += turn // lcm(kinds, len(theme.presets))
            preset = theme.presets[turn % len(theme.presets)] | {"kernel": kernel % kinds}
        sizes = settings.sizes
        if shapes:
            slip = index // lcm(len(shapes), len(themes))
            sizes = shapes[(index + slip) % len(shapes)]
            preset["fine"] = int(theme != PLAIN)
        yield theme, Choices(preset, generator, sizes)


def _themes(adapter: Adapter, settings: Settings) -> list[Theme]:
    """Return the themes, and of those the presets, that the user's settings leave room for."""
    given = set(settings.fixed)
    if settings.source or {"gram", "train"} & given:
        given.add("points")
    most_work = max(_WORK, 10 * work_of(adapter, settings.sizes))

    def allowed(preset: Recipe) -> bool:
        sizes = {name: preset[name] for name in SIZES if name in preset}
        if settings.shapes:
            return max(sizes.values(), default=0) <= SMALL_SIZE
        return not settings.sizes or work_of(adapter, sizes | settings.sizes) <= most_work

    themes = (*adapter.themes, EXTREME) if settings.data else adapter.themes
    kept = (replace(theme, presets=tuple(filter(allowed, theme.presets))) for theme in themes)
    return [theme for theme in kept if theme.presets and not given & set(theme.needs)]


def _largest_cases(adapter: Adapter, settings: Settings, cases: int) -> dict[int, Recipe]:
    """Return the presets of the cases that hold all the user's points, by their place in a check.

    Few prototypes give each of them many points, to show a narrow counter.
    """
    points = most_points(adapter, settings)
    if not points or any("points" in shape for shape in (settings.sizes, *settings.shapes)):
        return {}
    each = work_of(adapter, {"points": points, "prototypes": 6} | settings.sizes)
    wanted = max(3, len(settings.kernels), int(_WORK / each))
    number = min(wanted, max(cases // 10, min(cases // 2, 3), 1))
    prototypes = (2, 6, 3, 33) if each < _WORK else (2, 6, 3)
    return {
        (turn + 1) * cases // number - 1: {
            "points": points,
            "prototypes": prototypes[(turn + turn // 12) % len(prototypes)],
            "kernel": turn,
            "sharp": turn % 2 * ("reach" in adapter.names),
        }
        for turn in range(number)
    }


def build(
    adapter: Adapter, settings: Settings, choices: Choices, more: tuple[str, ...] = ()
) -> Arguments:
    """Return the arguments that some choices stand for, and `more` that its builder knows."""
    names, fixed = (*adapter.names, *more), dict(settings.fixed)
    if "bandwidth" in fixed and FORMS[settings.conventions.bandwidth_form][1] == 1:
        fixed["bandwidth"] **= 0.5  # builders work in the formulas' conventions
    request = Request(names, settings.precision, settings.kernels, fixed, settings.source)
    with np.errstate(all="ignore"):
        pool = adapter.build(choices, request) | fixed
    drawn = {name: pool[name] for name in names}
    plain = {name: np.ascontiguousarray(x) if np.ndim(x) else x for name, x in drawn.items()}
    return _translated(adapter, plain, settings.conventions) | settings.fixed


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
