"""How cases are drawn, and how a failing one is made small.

A case is a pure function of its recipe, a dict of small integers in which the value nearest to 0
is the simplest. Its entries are sizes, tables of coordinates, and *twists*: departures from a plain
case, such as a far point, which 0 switches off. So any edit of a recipe gives another valid case.

Each twist is switched on by a coin of its own, so any of them can meet. Every third case is large,
in one size or in several at once.

Hypothesis shrinks in the same way, but cannot draw such large arrays, and its seeds do not repeat
from one release to the next.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, combinations, cycle, islice
from typing import Any, TypeAlias, TypeVar

import numpy as np

from kvq_ref._util.arrays import Array, Indices

Recipe: TypeAlias = dict[str, Any]
T = TypeVar("T")

SECOND_CALL = "second call"
#: The twists of any array of rows, each with the kind of fault that it can show.
_OF_ROWS = {
    "mostly zeros": "A path for sparse arrays may differ from the dense one.",
    "no negatives": "A path for counts or weights may differ from the general one.",
    "only 0 and 1": "A path for binary arrays may differ from the general one.",
    "uneven columns": "Columns of very different sizes show a cut-off.",
    "uneven rows": "Rows of very different lengths show a shortcut that takes them as alike.",
    "unit rows": "A path for rows of length 1 may differ from the general one.",
    "constant part": "A constant row or column has no spread, and a row of zeros has no length.",
    "sorted": "A path for sorted input may differ from the general one.",
    "duplicates": "Equal rows make exact ties.",
}
#: All that a report may name as special about a case.
WHY = _OF_ROWS | {
    "small scale": "Tiny values show absolute thresholds.",
    "large scale": "Huge values show overflow and fixed sentinels.",
    "offset": "Far from the origin, norms cancel.",
    "far point": "Kernels saturate there, and a plain softmax gives 0/0.",
    "kernel's tail": "Several bandwidths from all prototypes, a cut-off shows.",
    "touching": "A point lies on a prototype, or nearly.",
    "shared rows": "The points are the prototypes, so one array may be taken for the other.",
    "clusters": "Each point is far nearer to one prototype, which lets a search skip others.",
    "close rival": "A narrow lead shows a coarse comparison.",
    "extreme point": "It is the longest, the shortest, the sparsest or the densest of your points.",
    "sharp": "With a small bandwidth, weights underflow, and a plain softmax gives 0/0.",
    "odd labels": "Labels need not be 0, 1, 2 and so on.",
    "many classes": "They show a table or a mask of fixed size.",
    "rate of 0": "It must not be taken for a missing rate, or be divided by.",
    "long step": "Reaching or passing the point shows a clipped step, or a division by 1 - a.",
    "irregular lattice": "The units need not be numbered along a grid.",
    "low rank": "The matrix is singular.",
    "unequal diagonal": "The points have very different norms.",
    "large weights": "Weights far outside [0, 1] show a clip, or a sum that is taken to be 1.",
    "faint prototype": "Tiny coefficients show absolute stop rules.",
    "definite": "The matrix needs no correction.",
    "wide spectrum": "Small eigenvalues show a cut-off.",
    "asymmetric": "The matrix must be symmetrised first.",
    SECOND_CALL: (
        "The call before had the same arrays, with nearly the same values. Look for a cache that "
        "is keyed by an array's identity, address, shape, sum or first entries."
    ),
}
#: What a report calls each size, once that is above `SMALL`.
MANY = {
    "points": "many points",
    "prototypes": "many prototypes",
    "features": "many features",
    "k": "many atoms",
    "rows": "many rows",
}
SMALL = 12
#: No size is above this.
LIMIT = 100_000
#: The most `work` of a large case. The search for a simpler failure may do about twice as much.
WORK = 6e6


class Draw:
    """Makes choices and records them. What `preset` leaves open is random, or else simplest.

    The `sizes` are the user's. They hold whatever the limits, and are never shrunk.
    """

    def __init__(
        self,
        preset: Recipe | None = None,
        generator: np.random.Generator | None = None,
        sizes: Recipe | None = None,
        chance: float = 0.0,
    ) -> None:
        self.sizes, self.generator, self.chance = sizes or {}, generator, chance
        self.preset = (preset or {}) | self.sizes
        self.recipe: Recipe = {}
        #: For each table, the numbers that give its shape.
        self.axes: dict[str, tuple[str, ...]] = {}
        #: The tables that hold indices of the user's rows, of which none is simpler than another.
        self.samples: set[str] = set()
        #: The twists that are on.
        self.twists: set[str] = set()

    @property
    def kinds(self) -> frozenset[str]:
        """Name all that is special about the case: its twists, and its large sizes."""
        drawn = set(MANY) - set(self.sizes)
        return frozenset([*self.twists, *(MANY[s] for s in drawn if self.recipe.get(s, 0) > SMALL)])

    def number(self, name: str, low: int, high: int, limit: int | None = None) -> int:
        """Choose from `low` to `high`. A preset may go up to `limit`. A name is drawn only once."""
        value = self.recipe.get(name, self.preset.get(name))
        value = self._draw(low, high, ()) if value is None else value
        within = min(max(int(value), low), high if limit is None else limit)
        self.recipe[name] = self.sizes.get(name, within)
        return self.recipe[name]

    def pick(self, name: str, options: Sequence[T]) -> T:
        return options[self.number(name, 0, len(options) - 1)]

    def twist(
        self, name: str, options: Sequence[Any] = (False, True), of: str = "", odds: float = 1
    ) -> Any:
        """Choose the first option or, if this twist's coin says so, one of the others.

        The `name` is one of `WHY`, and `of` names the argument. `odds` multiplies the chance.
        """
        name, last = f"{name} in {of}" if of else name, len(options) - 1
        if name not in self.recipe and name not in self.preset:
            self.recipe[name] = self._draw(1, last, ()) if self._coin(odds * self.chance) else 0
        if option := self.number(name, 0, last):
            self.twists.add(name)
        return options[option]

    def table(self, name: str, axes: tuple[str, ...], low: int, high: int) -> Array:
        """Choose an array of whole numbers, whose shape is that of earlier numbers."""
        shape = tuple(self.recipe[axis] for axis in axes)
        if name in self.preset:
            table = np.zeros(shape, dtype=int)
            shared = tuple(map(slice, np.minimum(shape, self.preset[name].shape)))
            table[shared] = self.preset[name][shared]
        else:
            table = self._draw(low, high, shape)
        self.recipe[name], self.axes[name] = table.clip(low, high), axes
        return self.recipe[name].astype(float)

    def sample(self, name: str, axis: str, rows: int) -> Indices:
        """Choose among so many `rows`, each once as far as they last, and all in their order."""
        wanted = self.recipe[axis]
        if name not in self.preset and (self.generator or wanted == rows):
            order = np.arange(rows)
            if self.generator and wanted != rows:
                order = self.generator.choice(rows, min(wanted, rows), replace=False)
            self.preset = self.preset | {name: np.resize(order, wanted)}
        self.samples.add(name)
        return self.table(name, (axis,), 0, rows - 1).astype(int)

    def _draw(self, low: int, high: int, shape: tuple[int, ...]) -> Any:
        if self.generator is None:
            return np.zeros(shape, dtype=int)
        if not shape:
            return low if low == high else low + int(self.generator.random() * (high + 1 - low))
        return self.generator.integers(low, high + 1, shape)

    def _coin(self, chance: float) -> bool:
        return self.generator is not None and self.generator.random() < chance


def grid(draw: Draw, name: str, axes: tuple[str, ...], reach: int = 4) -> Array:
    """Choose small whole numbers or, in half of all cases, numbers with three decimals."""
    whole = draw.table(name, axes, -reach, reach)
    if draw.pick("fine", (False, True)):
        return whole + draw.table(f"{name} fraction", axes, -499, 499) / 1000
    return whole


def twisted(draw: Draw, name: str, rows: Array, shared: str = "") -> Array:
    """Vary a table that was drawn under this `name`, in the ways that suit any array of rows.

    Tables that give the same name as `shared` also get some twists together.
    """

    def twist(kind: str, options: Sequence[Any] = (False, True), odds: float = 0.5) -> Any:
        together = draw.twist(kind, options, shared, odds / 2) if shared else None
        return together or draw.twist(kind, options, name, odds)

    axes, columns = draw.axes[name], np.arange(rows.shape[1])
    if twist("no negatives"):
        rows = abs(rows)
    if twist("only 0 and 1"):
        rows = 1.0 * (rows > rows.mean())
    if percent := twist("mostly zeros", (0, 30, 8, 2), odds=1 + (rows.shape[1] > SMALL)):
        ballot = draw.table(f"{name} kept", axes, 0, 99)
        rows = rows * ((ballot < percent) | (ballot == ballot.min(axis=1, keepdims=True)))
    if factor := twist("uneven columns", (0, 0.5, 0.1)):
        rows = rows * factor ** (columns % 6)
    if factor := twist("uneven rows", (0, 0.5, 0.1)):
        rows = rows * factor ** (np.arange(len(rows)) % 3)[:, None]
    if part := twist("constant part", ("", "column", "zero column", "row", "zero row")):
        place = (slice(None), -1) if "column" in part else len(rows) // 2
        rows = rows.copy()
        rows[place] = 0 if "zero" in part else rows[0, 0]
    if twist("unit rows"):
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        rows = np.where(lengths > 0, rows, columns == 0) / np.where(lengths > 0, lengths, 1)
    if order := twist("sorted", ("", "first column", "length", "falling length", "each row")):
        keys = {"first column": rows[:, 0], "length": np.vecdot(rows, rows)}
        key = keys.get(order, -keys["length"])
        rows = np.sort(rows) if order == "each row" else rows[key.argsort(kind="stable")]
    if copies := twist("duplicates", ("", "last", "last", "half"), odds=1):
        places = np.arange(len(rows))
        rows = rows[places // 2 if copies == "half" else np.r_[places[:-1], places[-1] // 2]]
    return rows


def work(sizes: Mapping[str, int]) -> int:
    """Return about how many numbers a case of some sizes makes its judge go through."""
    n, m, f = (sizes.get(name, 1) for name in ("points", "prototypes", "features"))
    k, rows = sizes.get("k", 0), sizes.get("rows", 0)
    if "features" in sizes:
        return (n + 3) * m * f + rows * f * (m + f) // 30
    return n * (n + 4 * m + rows) + m * k * (n * k + 5000) // 4


def large_sizes(
    generator: np.random.Generator, most: Mapping[str, int], settled: Recipe
) -> Iterator[Recipe]:
    """Yield large sizes for the axes that are not `settled`, each up to its `most`.

    First they double: each axis alone, and each group of axes at once. Then each is drawn on its
    own. A size is a power of 2, which fills whole tiles, or one more, or any up to the next.
    """
    axes, powers = [axis for axis in most if axis not in settled], 2 ** np.arange(3, 17)
    groups = [group for number in (1, 2, 3) for group in combinations(axes, number)]
    doubling = ((dict.fromkeys(group, power), WORK) for power in powers for group in groups)
    independent = (
        ({axis: generator.choice(powers) for axis in group}, WORK / generator.choice([2, 10, 60]))
        for group in islice(cycle(groups), 10_000)
    )
    # With fewer features, many points would nearly coincide.
    others = {"features": 8} if "features" in axes else {}
    usual = {axis: 4 for axis in axes if axis not in ("k", "rows")} | settled

    def near(power: int, top: int) -> int:
        rest = generator.integers(power if power < 1000 else power // 2)
        extra = generator.choice(np.array([0, 1, power // 2, rest, rest]))
        return top if 2 * power >= top else power + extra

    for wanted, limit in chain(doubling, independent):
        if all(power < most[axis] for axis, power in wanted.items()):
            sizes = others | {axis: int(near(power, most[axis])) for axis, power in wanted.items()}
            if "k" in sizes and "points" in axes:  # a long path needs atoms to spare
                sizes["points"] = sizes.get("points", sizes["k"]) + sizes["k"]
            if work(usual | sizes) <= max(limit, 10 * work(dict.fromkeys(axes, 1) | settled)):
                yield sizes


def shrink(draw: Draw, accept: Callable[[Draw], bool], tries: int, cost: float = 1) -> None:
    """Offer at most so many edits of a case in turn, and go on from each that is accepted.

    `cost` says how many times dearer than usual a case is to judge.
    """
    budget, improved = 2 * WORK / cost + 4 * work(draw.recipe), True
    while improved:
        improved = False
        for edits in _lower_numbers, _drop_slices, _simplify_entries:
            position = 0
            while min(budget, tries) > 0 and (
                edit := next(islice(edits(draw), position, None), None)
            ):
                edited = Draw(draw.recipe | edit, sizes=draw.sizes)
                if accept(edited):
                    draw, improved = edited, True
                else:
                    position += 1
                budget, tries = budget - work(edited.recipe), tries - 1


def complexity(draw: Draw) -> tuple[int, int, int]:
    """Order cases by their size, then by their twists, then by their entries."""
    sizes = {axis for axes in draw.axes.values() for axis in axes}
    numbers = [value for name, value in draw.recipe.items() if name not in draw.axes]
    entries = sum(int(abs(draw.recipe[name]).sum()) for name in {*draw.axes} - draw.samples)
    return sum(draw.recipe[axis] for axis in sizes), sum(numbers), entries


def _lower_numbers(draw: Draw) -> Iterator[Recipe]:
    for name, value in draw.recipe.items():
        if name not in draw.axes and name not in draw.sizes:
            lower = {0, 1, 2, value // 2, value // 2 + 1, value * 7 // 8, value - 1}
            yield from ({name: new} for new in sorted(lower) if 0 <= new < value)


def _drop_slices(draw: Draw) -> Iterator[Recipe]:
    """Remove the first half of the points, prototypes or features, or one, from every table."""
    recipe = draw.recipe
    for axis in sorted({axis for axes in draw.axes.values() for axis in axes} - set(draw.sizes)):
        halves = [np.arange(recipe[axis] // 2)] * (recipe[axis] > 3)
        for index in *halves, *range(min(recipe[axis] - 1, 8)):
            tables = {
                name: np.delete(recipe[name], index, axes.index(axis))
                for name, axes in draw.axes.items()
                if axis in axes
            }
            yield {axis: recipe[axis] - np.size(index), **tables}


def _simplify_entries(draw: Draw) -> Iterator[Recipe]:
    """Clear runs of entries, long ones first, and then halve single entries."""
    for name in (name for name in draw.axes if name not in draw.samples):
        table = draw.recipe[name]
        filled = np.flatnonzero(table)
        length = len(filled)
        while length:
            for first in range(0, len(filled), length):
                yield {name: _with(table, filled[first : first + length], 0)}
            length //= 2
        for index in np.flatnonzero(abs(table) > 1):
            yield {name: _with(table, index, int(table.flat[index] / 2))}


def _with(table: Array, indices: Any, value: int) -> Array:
    copy = table.copy()
    copy.flat[indices] = value
    return copy
