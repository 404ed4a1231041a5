"""The kinds of input that every check visits, each with its reason."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

from kvq_ref.conformance._cases.choices import Choices, Recipe


@dataclass(frozen=True)
class Theme:
    """A kind of input. Its cases take turns with the `presets`."""

    name: str
    why: str
    presets: tuple[Recipe, ...] = ({},)
    #: A theme whose cases are slow takes part in one round of so many.
    every: int = 1
    #: The arguments that it acts on, and "points" if it needs made-up ones. It is left out of a
    #: check in which the user gives one of these.
    needs: tuple[str, ...] = ()


_MadeUp = partial(Theme, needs=("points",))


def _each(name: str, values: tuple[int, ...]) -> tuple[Recipe, ...]:
    return tuple({name: value} for value in values)


#: What a recipe calls each size, and what a report calls a large one.
SIZES = {
    "points": "many points",
    "prototypes": "many prototypes",
    "features": "many features",
    "k": "many atoms",
    "rows": "many rows",
}
SMALL_SIZE = 12

_LABELS = "prototype_labels", "labels", "label"

PLAIN = Theme("plain", "A small case, with nothing special about it.")
FRACTIONS = _MadeUp("fractions", "Numbers that binary cannot hold exactly.", ({"fine": 1},))
SMALL = _MadeUp("small scale", "Tiny values show absolute thresholds.", ({"scale": 1},))
LARGE = _MadeUp("large scale", "Huge values show overflow and fixed sentinels.", ({"scale": 2},))
FAR = _MadeUp(
    "far point", "Kernels saturate, and a plain softmax gives 0/0.", _each("far", (1, 2, 3))
)
TAIL = _MadeUp(
    "kernel's tail",
    "The point is several bandwidths from all prototypes, to show a cut-off.",
    _each("tail", (1, 2, 3, 4)),
)
OFFSET = _MadeUp("offset", "Data away from the origin, where norms cancel.", ({"offset": 1},))
TIES = Theme("duplicates", "Equal points or prototypes make exact ties.", ({"duplicate": 1},))
RIVAL = Theme("close rival", "A narrow lead shows a coarse comparison.", ({"rival": 1},))
LAST = Theme("last prototype", "The last prototype is the nearest.", ({"last": 1},))
TOUCHING = Theme("touching", "A point lies on a prototype, or nearly.", _each("beside", (2, 3, 1)))
SHARP = Theme(
    "sharp",
    "A small bandwidth, so that weights underflow.",
    _each("sharp", (1, 2, 3)),
    needs=("bandwidth", "reach"),
)
GAPS = Theme("label gaps", "Labels are not 0, 1, 2 and so on.", ({"gaps": 1},), needs=_LABELS)
CLASSES = Theme(
    "many classes",
    "Nearly every prototype has a class of its own, to show a table or a mask of fixed size.",
    tuple({"many_classes": 1, "prototypes": m} for m in (6, 70, 12, 400, 9, 40)),
    needs=_LABELS,
)
STOPPED = Theme(
    "rate of 0",
    "A rate is 0, which must not be taken for a missing one, or divided by.",
    _each("stopped", (1, 2)),
    every=3,
    needs=("rate",),
)
LONG = Theme(
    "long step",
    "A prototype reaches the point or passes it, to show a clipped step or a division by 1 - a.",
    _each("long", (1, 3, 2)),
    needs=("rate",),
)
EXTREME = Theme(
    "extreme point",
    "The longest, the shortest, the sparsest or the densest of your points.",
    ({"extreme": 1},),
)
ALL_POINTS = Theme("all points", "All of your points at once.")
DEFICIENT = _MadeUp("low rank", "A singular matrix.", ({"deficient": 1},))
UNEQUAL = _MadeUp("unequal diagonal", "Points of very different norms.", ({"unequal": 1},))
FAINT = Theme("faint prototype", "Tiny coefficients show absolute stop rules.", ({"faint": 1},))
GRADED = Theme(
    "graded",
    "Each atom leaves a far smaller residual, to show a stop that comes too early.",
    ({"graded": 1, "points": 5, "k": 5},),
)
DEFINITE = _MadeUp("definite", "A matrix that needs no correction.", ({"definite": 1},))
STEEP = _MadeUp("wide spectrum", "Small eigenvalues show a cut-off.", ({"steep": 1},))
ASYMMETRIC = _MadeUp("asymmetric", "The matrix must be symmetrised first.", ({"asymmetric": 1},))

ATOMS = Theme(
    "many atoms",
    "A long path, to show a buffer of fixed size.",
    tuple(
        {"points": 2 * k, "k": k, "fine": int(k < 50), "radial": 0, "flat": 1}
        for k in (17, 70, 32, 33, 130, 16, 64, 65)
    ),
    every=2,
)
SOME_ATOMS = replace(
    ATOMS, presets=tuple({"points": 30, "k": k, "fine": 1, "flat": 1} for k in (9, 10, 12)), every=4
)
SIGNALS = Theme(
    "many signals",
    "Many signals at once, to show a lost tile of them, or a state that leaks between them.",
    tuple(
        {"prototypes": m, "points": n, "k": 2}
        for m, n in ((33, 9), (64, 64), (520, 5), (16, 9), (131, 70), (32, 9), (256, 5))
    ),
    every=3,
)
SOME_POINTS = Theme(
    "many points",
    "More points than a vector register or a small block holds.",
    tuple({"points": n, "fine": 1} for n in (33, 16, 32, 17, 64, 33, 130)),
    every=2,
)
ROWS = Theme(
    "many rows",
    "A map with many rows, to show a lost tile of them.",
    tuple(
        {"rows": r, "features": f, "full": 0}
        for r, f in ((17, 33), (16, 16), (33, 40), (64, 64), (9, 9))
    ),
)

_ALL = (PLAIN, FRACTIONS, SMALL, LARGE)
PAIR = (*_ALL, FAR, TAIL, OFFSET, TOUCHING)
DATA = (*PAIR, TIES, RIVAL, LAST)
GRAM = (*_ALL, TIES, DEFICIENT, UNEQUAL)
FEATURE = (*GRAM, FAR, RIVAL, LAST, TOUCHING)
SPECTRUM = (*_ALL, DEFICIENT, DEFINITE, ASYMMETRIC, STEEP)
RULE = (PLAIN, FRACTIONS)

_POINT_TWISTS = (SMALL, LARGE, FAR, TAIL, OFFSET, TOUCHING, TIES, RIVAL)
_MATRIX_TWISTS = (DEFICIENT, DEFINITE, ASYMMETRIC, STEEP)
_RULE_TWISTS = (SHARP, GAPS, CLASSES, STOPPED, LONG)
_TWISTS = (*_POINT_TWISTS, EXTREME, UNEQUAL, *_RULE_TWISTS, FAINT, GRADED, *_MATRIX_TWISTS)
WHY = {theme.name: theme.why for theme in _TWISTS}


def kinds(choices: Choices) -> frozenset[str]:
    """Name all that is special about a case, whether its theme asked for it or chance did."""
    recipe = {name: x for name, x in choices.recipe.items() if name not in choices.sizes}
    twists = (
        theme.name
        for theme in _TWISTS
        for name, value in (next(iter(preset.items())) for preset in theme.presets)
        if recipe.get(name) == value
    )
    return frozenset(
        [*twists, *(kind for name, kind in SIZES.items() if recipe.get(name, 0) > SMALL_SIZE)]
    )


def sizes(**most: int) -> tuple[Theme, ...]:
    """Return the themes that vary some sizes of a case, each up to the `most` that it affords."""

    def presets(choices: list[dict[str, int]]) -> tuple[Recipe, ...]:
        fitting = (c for c in choices if all(size <= most[name] for name, size in c.items()))
        return tuple(_large_preset(sizes, on_gram="features" not in most) for sizes in fitting)

    def alone(*values: int) -> list[dict[str, int]]:
        return [{name: value} for value in values for name in most]

    def together(count: int, *rows: tuple[int, ...]) -> list[dict[str, int]]:
        groups = list(combinations(most, count))
        return [dict(zip(names, row, strict=True)) for row in rows for names in groups]

    largest = [{name: size} for name, size in most.items()]
    found = (
        Theme(
            "remainders",
            "A size just past the width of a vector register or a block, to show a dropped rest.",
            presets(alone(33, 65, 257, 17, 131)),
        ),
        Theme(
            "whole tiles",
            "A size that is an exact multiple of a tile, to show a lost last tile.",
            presets(alone(64, 32, 16, 8, 128, 256, 96, 60)),
        ),
        Theme(
            "several large sizes",
            "Sizes that are large at once, to show a wrong stride or a buffer that they share.",
            presets(
                together(3, (35, 41, 37), (64, 32, 64), (70, 67, 73))
                + together(2, (37, 35), (260, 259), (64, 64), (131, 135), (32, 128), (256, 256))
            ),
            every=1 + (len(most) < 3),
        ),
        Theme(
            "very large",
            "One size of 512 or more, to show a buffer of fixed size or a narrow index.",
            presets([*largest, *alone(512), *largest, *alone(1024)]),
            every=6 // len(most),
        ),
    )
    return tuple(theme for theme in found if theme.presets)


def _large_preset(sizes: dict[str, int], on_gram: bool) -> Recipe:
    """Return a preset with these sizes, in which the last point and prototype affect the result."""
    preset = {"last": 1, "fine": 1} | sizes
    if {"points", "prototypes"} & set(sizes):  # with few features, many points nearly coincide
        preset = {"features": 8, "points": 8, "full": 1} | preset
    if max(sizes.values()) > 100:  # whole numbers keep a square matrix short in a file
        preset |= {"fine": int(not on_gram), "radial": 0, "lattice": 0}
    return preset
