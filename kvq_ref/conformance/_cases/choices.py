"""The named choices from which a case is built, and how a failing case is made small.

A case is a pure function of its recipe, a dict of small integers in which the value nearest to 0
is the simplest. Its entries are sizes, tables of coordinates, and *twists*: departures from a plain
case, such as a far point, which 0 switches off. So any edit of a recipe gives another valid case.

Hypothesis shrinks in the same way, but cannot be made to visit every kernel with every kind of
input, and its seeds do not repeat from one release to the next.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeAlias, TypeVar

import numpy as np

from kvq_ref._util.types import Array, Indices

Recipe: TypeAlias = dict[str, Any]
T = TypeVar("T")

#: How often a case gets a twist that its theme did not ask for.
RARE_CHANCE = 0.04
#: The search for a simpler failure may do this much `work`, and four times that of the failure.
SHRINK_WORK = 1e7
#: A preset may ask for a size up to this.
LIMIT = 100_000


class Choices:
    """Makes choices and records them. What `preset` leaves open is random, or else simplest.

    The `sizes` are the user's. They hold whatever the limits, and are never shrunk.
    """

    def __init__(
        self,
        preset: Recipe,
        generator: np.random.Generator | None = None,
        sizes: Recipe | None = None,
    ) -> None:
        self.sizes = sizes or {}
        self.preset, self.generator = preset | self.sizes, generator
        self.recipe: Recipe = {}
        #: For each table, the numbers that give its shape.
        self.axes: dict[str, tuple[str, ...]] = {}
        #: The tables that hold indices of the user's rows, of which none is simpler than another.
        self.samples: set[str] = set()

    def number(self, name: str, low: int, high: int, limit: int | None = None) -> int:
        """Choose from `low` to `high`. A preset may go up to `limit`. A name is drawn only once."""
        value = self.recipe.get(name, self.preset.get(name))
        value = self._draw(low, high, ()) if value is None else value
        within = min(max(int(value), low), high if limit is None else limit)
        self.recipe[name] = self.sizes.get(name, within)
        return self.recipe[name]

    def pick(self, name: str, options: Sequence[T]) -> T:
        return options[self.number(name, 0, len(options) - 1)]

    def rarely(self, name: str, options: Sequence[T]) -> T:
        """Choose a twist: the first option, unless the preset or a rare chance says otherwise."""
        high = len(options) - 1
        return options[self.number(name, 0, high if self._by_chance() else 0, limit=high)]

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
        count = self.recipe[axis]
        if name not in self.preset and (self.generator or count == rows):
            order = np.arange(rows)
            if self.generator and count != rows:
                order = self.generator.choice(rows, min(count, rows), replace=False)
            self.preset = self.preset | {name: np.resize(order, count)}
        self.samples.add(name)
        return self.table(name, (axis,), 0, rows - 1).astype(int)

    def _draw(self, low: int, high: int, shape: tuple[int, ...]) -> Any:
        if self.generator is None:
            return np.zeros(shape, dtype=int)
        if not shape:
            return low if low == high else low + int(self.generator.random() * (high + 1 - low))
        return self.generator.integers(low, high + 1, shape)

    def _by_chance(self) -> bool:
        return self.generator is not None and self.generator.random() < RARE_CHANCE


def shrink(choices: Choices, accept: Callable[[Choices], bool], tries: int) -> None:
    """Offer at most so many edits of a case in turn, and go on from each that is accepted."""
    budget, improved = SHRINK_WORK + 4 * work(choices.recipe), True
    while improved:
        improved = False
        for edits in _lower_numbers, _drop_slices, _simplify_entries:
            position = 0
            while min(budget, tries) > 0 and (
                edit := next(islice(edits(choices), position, None), None)
            ):
                trial = Choices(choices.recipe | edit, sizes=choices.sizes)
                if accept(trial):
                    choices, improved = trial, True
                else:
                    position += 1
                budget, tries = budget - work(trial.recipe), tries - 1


def work(sizes: Recipe) -> int:
    """Return about how many numbers a case of some sizes makes its judge go through."""
    n, m, f = (sizes.get(name, 1) for name in ("points", "prototypes", "features"))
    k = sizes.get("k", 0)
    return n * m * f if "features" in sizes else n * (n + m) + m * k * (n * k + 5000)


def complexity(choices: Choices) -> tuple[int, int, int]:
    """Order cases by their size, then by their twists, then by their entries."""
    sizes = {axis for axes in choices.axes.values() for axis in axes}
    numbers = [value for name, value in choices.recipe.items() if name not in choices.axes]
    entries = sum(
        int(abs(choices.recipe[name]).sum()) for name in {*choices.axes} - choices.samples
    )
    return sum(choices.recipe[axis] for axis in sizes), sum(numbers), entries


def _lower_numbers(choices: Choices) -> Iterator[Recipe]:
    for name, value in choices.recipe.items():
        if name not in choices.axes and name not in choices.sizes:
            lower = {0, 1, 2, value // 2, value // 2 + 1, value * 7 // 8, value - 1}
            yield from ({name: new} for new in sorted(lower) if 0 <= new < value)


def _drop_slices(choices: Choices) -> Iterator[Recipe]:
    """Remove the first half of the points, prototypes or features, or one, from every table."""
    recipe = choices.recipe
    for axis in sorted(
        {axis for axes in choices.axes.values() for axis in axes} - set(choices.sizes)
    ):
        halves = [np.arange(recipe[axis] // 2)] * (recipe[axis] > 3)
        for index in *halves, *range(min(recipe[axis] - 1, 8)):
            tables = {
                name: np.delete(recipe[name], index, axes.index(axis))
                for name, axes in choices.axes.items()
                if axis in axes
            }
            yield {axis: recipe[axis] - np.size(index), **tables}


def _simplify_entries(choices: Choices) -> Iterator[Recipe]:
    """Clear runs of entries, long ones first, and then halve single entries."""
    for name in (name for name in choices.axes if name not in choices.samples):
        table = choices.recipe[name]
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
