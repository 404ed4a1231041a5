"""Which points train and which are tested, and how much each mistake counts."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from kvq_ref._splits import Split, draw_split, keep_together, number_classes
from kvq_ref._util import check
from kvq_ref._util.arrays import Indices, Matrix
from kvq_ref.data import Dataset

DEFAULT_SPLITS, MAX_SPLITS = 8, 10_000


@dataclass(frozen=True, eq=False)
class Protocol:
    """The splits of one data set, with each point's class number and group number."""

    #: "random", "published" or "given".
    name: str
    splits: Sequence[Split]
    classes: Indices
    #: A point without copies or a declared group has a number of its own.
    groups: Indices
    balanced: bool = False

    @cached_property
    def weights(self) -> Matrix:
        """The weight of a test point, by split and class: 1, unless the classes are balanced.

        With these weights, the mean error over the splits is the mean of the classes' own error
        rates, even if some splits do not test every class.
        """
        size = self.classes.max() + 1
        counts = np.array([np.bincount(self.classes[s.test], minlength=size) for s in self.splits])
        if not self.balanced:
            return np.ones(counts.shape)
        share_of_splits = (counts > 0).mean(axis=0)  # in which each class is tested
        divisor = counts * share_of_splits * np.count_nonzero(share_of_splits)
        return counts.sum(axis=1, keepdims=True) / np.where(counts > 0, divisor, np.inf)

    def error(self, number: int, wrong: Iterable[int]) -> float:
        """Return the test error on a split, given the points that were misclassified."""
        weights = self.weights[number, self.classes[list(wrong)]]
        return float(weights.sum() / len(self.splits[number].test))

    @cached_property
    def independent(self) -> int:
        """How many independent tests all the splits amount to.

        It is the number of groups that are tested. If the classes are balanced, it is at most the
        number of classes times the rarest one's count.
        """
        tested = np.unique(np.concatenate([split.test for split in self.splits]))
        if not self.balanced:
            return self._count(tested)
        classes = self.classes[tested]
        counts = [self._count(tested[classes == each]) for each in np.unique(classes)]
        return min(len(counts) * min(counts), self._count(tested))

    @cached_property
    def overlap(self) -> float | None:
        """Test points over training points, or None if the splits are too unlike for an interval.

        They are alike if, counted in points or in groups, the largest training part is at most 1.5
        times the smallest plus 1, and likewise the test parts.
        """
        points = np.array([(len(train), len(test)) for train, test, _ in self.splits])
        groups = np.array([[self._count(part) for part in split[:2]] for split in self.splits])
        alike = any((sizes.max(0) <= 1.5 * sizes.min(0) + 1).all() for sizes in (points, groups))
        return float(points[:, 1].sum() / points[:, 0].sum()) if alike else None

    def settings(self) -> dict[str, Any]:
        """Describe the splits. Published or given ones do not follow from a seed: add a hash."""
        described = {"splits": len(self.splits), "protocol": self.name, "balanced": self.balanced}
        if self.name == "random":
            return described
        text = json.dumps([[train.tolist(), test.tolist()] for train, test, _ in self.splits])
        return described | {"splits_sha256": hashlib.sha256(text.encode()).hexdigest()}

    def _count(self, points: Indices) -> int:
        return len(np.unique(self.groups[points]))


def read_protocol(
    dataset: Dataset, splits: Any, seed: int, balanced: bool = False, part_copies: bool = False
) -> Protocol:
    """Draw or check the splits that `compare` describes.

    With `part_copies`, the copies of an object count as different points, as in the paper.
    """
    if check.count("seed", seed, minimum=0) >= 2**32:
        raise ValueError(f"seed must be below 2**32, not {seed}.")
    classes = number_classes(dataset.labels)[1]
    groups = np.arange(len(classes))
    if not part_copies:
        groups = keep_together(dataset.matrix, dataset.kind != "vectors", dataset.groups, classes)
    if splits is None and dataset.is_test is not None:
        name, found = "published", _checked([(~dataset.is_test, dataset.is_test)], dataset, seed)
    elif isinstance(splits, str) or not (hasattr(splits, "split") or np.iterable(splits)):
        count = check.count("splits", DEFAULT_SPLITS if splits is None else splits)
        if count > MAX_SPLITS:
            raise ValueError(f"splits must be at most {MAX_SPLITS:,}, not {splits}.")
        name, found = "random", [draw_split(classes, seed, each, groups) for each in range(count)]
    else:
        name, found = "given", _checked(_pairs(splits, dataset), dataset, seed)
    return Protocol(name, found, classes, groups, balanced)


def facts_of_splits(dataset: Dataset, splits: Sequence[Split]) -> dict[str, Any]:
    """Return what a reader of the errors must know about these splits.

    That is the classes which no split tests, those which some split tests without training on
    them, and the number of points that are tested while an equal row trains.
    """
    labels = dataset.labels
    copies = keep_together(dataset.matrix, dataset.kind != "vectors")
    tested, unlearned, copied = set(), set(), set()
    for train, test, _ in splits:
        tested.update(labels[test].tolist())
        unlearned.update(np.setdiff1d(labels[test], labels[train]).tolist())
        copied.update(test[np.isin(copies[test], copies[train])].tolist())
    return {
        "untested_classes": sorted({*labels.tolist()} - tested),
        "unlearned_classes": sorted(unlearned),
        "copies_across_splits": len(copied),
    }


def _pairs(splits: Any, dataset: Dataset) -> list[Any]:
    """List the pairs of training and test points that a splitter or an iterable yields."""
    if isinstance(splits, type):
        raise ValueError(f"splits must be an instance, such as {splits.__name__}(), not a class.")
    try:
        if hasattr(splits, "split"):
            splits = splits.split(dataset.matrix, dataset.labels, dataset.groups)
        pairs = list(islice(splits, MAX_SPLITS + 1))
    except ValueError as error:
        if dataset.groups is None and "groups" in str(error):
            raise ValueError("This splitter needs groups: use Dataset(..., groups=).") from None
        raise
    if not 0 < len(pairs) <= MAX_SPLITS:
        raise ValueError(
            f"splits must yield 1 to {MAX_SPLITS:,} pairs. Note that a generator serves only once."
        )
    return pairs


def _checked(pairs: Sequence[Any], dataset: Dataset, seed: int) -> list[Split]:
    """Turn pairs of indices or of masks into splits, each with a seed of its own."""
    splits, classes, groups = [], dataset.labels, dataset.groups
    for number, pair in enumerate(pairs):
        where = "The split" if len(pairs) == 1 else f"Split {number + 1}"
        parts = [_indices(part, len(classes)) for part in pair] if np.iterable(pair) else []
        if len(parts) != 2 or not all(map(len, parts)):
            raise ValueError(
                "splits must be a number, a splitter, or a list of pairs such as [(train, test)]. "
                f"Each part must list some indices from 0 to {len(classes) - 1}, or be a mask. "
                f"{where} is not of that form."
            )
        train, test = parts
        if len(np.setdiff1d(test, train)) < len(test):
            raise ValueError(f"{where} tests a point twice, or one that it also trains on.")
        if len(np.unique(classes[train])) < 2:
            raise ValueError(f"{where} trains on one class only. Shuffle or stratify the splits.")
        if groups is not None and len(parted := np.intersect1d(groups[train], groups[test])):
            raise ValueError(
                f"{where} has the group {parted[0].item()!r} on both sides, so its errors would be "
                "too low. Keep each group on one side, as GroupKFold does, or give a number of "
                "random splits in its place (--splits without --split-column, or splits=8)."
            )
        splits.append(Split(train, test, np.random.RandomState([seed, number]).randint(2**31 - 1)))
    return splits


def _indices(part: Any, points: int) -> Indices:
    """Return the points that indices or a mask choose, or none if `part` is neither."""
    part = np.asarray(part)
    if part.dtype == bool and part.shape == (points,):
        return np.flatnonzero(part)
    valid = part.ndim == 1 and part.dtype.kind in "iu" and ((part >= 0) & (part < points)).all()
    return part.astype(np.intp) if valid else np.arange(0)
