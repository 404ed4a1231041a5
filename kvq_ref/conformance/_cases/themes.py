"""The kinds of input that every check visits, each with its reason."""

from dataclasses import dataclass

from kvq_ref.conformance._cases.choices import Recipe


@dataclass(frozen=True)
class Theme:
    """A kind of input. Its cases take turns with the `presets`."""

    name: str
    why: str
    presets: tuple[Recipe, ...] = ({},)


def _each(name: str, values: tuple[int, ...], **common: int) -> tuple[Recipe, ...]:
    return tuple({name: value, **common} for value in values)


_BLOCKS = (33, 65, 257)
_PAST = "just past the width of a vector register or a block, to show a dropped remainder"

PLAIN = Theme("plain", "Small whole numbers, which can be worked by hand.")
FRACTIONS = Theme("fractions", "Numbers that binary cannot hold exactly.", ({"fine": 1},))
SMALL = Theme("small scale", "Tiny values show absolute thresholds.", ({"scale": 1},))
LARGE = Theme("large scale", "Huge values show overflow and fixed sentinels.", ({"scale": 2},))
FAR = Theme(
    "far point", "Kernels saturate, and a plain softmax gives 0/0.", _each("far", (1, 2, 3))
)
TAIL = Theme(
    "kernel's tail",
    "The point is several bandwidths from all prototypes, to show a cut-off.",
    _each("tail", (1, 2, 3, 4)),
)
OFFSET = Theme("offset", "Data away from the origin, where norms cancel.", ({"offset": 1},))
TIES = Theme("duplicates", "Equal points or prototypes make exact ties.", ({"duplicate": 1},))
LAST = Theme("last prototype", "The last prototype is the nearest.", ({"beside": 1},))
TOUCHING = Theme("touching", "A point lies on a prototype, or nearly.", _each("beside", (2, 3)))
SHARP = Theme("sharp", "A small bandwidth, so that weights underflow.", _each("sharp", (1, 2)))
GAPS = Theme("label gaps", "Labels are not 0, 1, 2 and so on.", ({"gaps": 1},))
FEATURES = Theme("many features", f"A number of features {_PAST}.", _each("features", _BLOCKS))
SOME_FEATURES = Theme("many features", FEATURES.why, _each("features", (9, 17, 33)))
POINTS = Theme("many points", f"A number of points {_PAST}.", _each("points", _BLOCKS, fine=1))
SOME_POINTS = Theme("many points", POINTS.why, ({"points": 33, "fine": 1},))
PROTOTYPES = Theme(
    "many prototypes",
    f"A number of prototypes {_PAST}.",
    _each("prototypes", _BLOCKS, fine=1, beside=1),
)
DEFICIENT = Theme("low rank", "A singular matrix.", ({"deficient": 1},))
UNEQUAL = Theme("unequal diagonal", "Points of very different norms.", ({"unequal": 1},))
FAINT = Theme("faint prototype", "Tiny coefficients show absolute stop rules.", ({"faint": 1},))
ATOMS = Theme(
    "many atoms",
    "A long path, to show a buffer of fixed size.",
    ({"points": 24, "k": 17, "fine": 1}, {"points": 40, "k": 33, "fine": 1}),
)
GRADED = Theme(
    "graded",
    "Each atom leaves a far smaller residual, to show a stop that comes too early.",
    ({"graded": 1, "points": 5, "k": 5},),
)
DEFINITE = Theme("definite", "A matrix that needs no correction.", ({"definite": 1},))
ASYMMETRIC = Theme("asymmetric", "The matrix must be symmetrised first.", ({"asymmetric": 1},))

_ALL = (PLAIN, FRACTIONS, SMALL, LARGE)
_PAIR = (*_ALL, FAR, TAIL, OFFSET, TOUCHING)
DATA = (*_PAIR, FEATURES, TIES, LAST, PROTOTYPES)
MATRIX = (*_PAIR, SOME_FEATURES)
GRAM = (*_ALL, TIES, DEFICIENT, UNEQUAL)
FEATURE = (*GRAM, FAR, LAST, TOUCHING, POINTS, PROTOTYPES)
SPECTRUM = (*_ALL, DEFICIENT, DEFINITE, ASYMMETRIC, SOME_POINTS)
RULE = (PLAIN, FRACTIONS)
