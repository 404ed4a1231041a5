"""A matrix, with its labels, that has been checked."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._util import check
from kvq_ref._util.arrays import Array, Labels, Mask, Matrix
from kvq_ref._util.names import some
from kvq_ref.data._cells import as_text, is_code, is_number, to_number
from kvq_ref.data._matrices import KINDS, check_matrix
from kvq_ref.data._refusals import flag, refusal


@dataclass(frozen=True, eq=False)
class Dataset:
    """A matrix with a class label for each of its n points. It checks itself when it is built.

    Parameters
    ----------
    name : str
        What tables and figures call the data.
    matrix : array of shape (n, n), or (n, features) for vectors
        Kept as C-contiguous float64. A mildly asymmetric one is symmetrised.
        Distances may also be condensed, as SciPy's ``pdist`` returns them.
    labels : array of shape (n,), or None for unlabelled data
        Numbers or text. If every label spells a number, they are kept as numbers, so ``1``,
        ``1.0`` and ``"1"`` are one class and 10 comes after 9.
    kind : {"similarities", "distances", "squared-distances", "vectors"}
        What the entries mean.
    names : sequence of str, optional
        A different name for each point.
    images : array of shape (n, height, width), optional
        A picture of each point.
    feature_names : sequence of str, optional
        For vectors, the name of each column.
    reading : str, optional
        One line that says how :func:`load` understood the file, and any change to the matrix.
    groups : array of shape (n,), optional
        Each point's group, such as its patient. A split keeps the points of a group together.
    is_test : boolean array of shape (n,), optional
        A published split: True for its test points, and False for its training points.
    alike_labels : {"same", "different"}, optional
        Whether labels such as ``Ill`` and ``ill`` are one class. Without it, they are refused.

    Examples
    --------
    >>> pair = Dataset("pair", [[0, 3], [3, 0]], ["10", "9"], kind="distances")
    >>> pair.labels
    array([10,  9])
    """

    name: str
    matrix: Matrix = field(repr=False)
    labels: Labels | Any = field(repr=False)  # "Any" spares users of labels a check for None
    kind: str = "similarities"
    names: tuple[str, ...] | None = field(default=None, repr=False)
    images: Array | None = field(default=None, repr=False)
    feature_names: tuple[str, ...] | None = field(default=None, repr=False)
    reading: str = field(default="", repr=False)
    groups: Labels | None = field(default=None, repr=False)
    is_test: Mask | None = field(default=None, repr=False)
    alike_labels: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise ValueError("name must be text. The order is Dataset(name, matrix, labels).")
        check.choice("kind", self.kind, KINDS)
        check.choice("alike_labels", self.alike_labels, (None, "same", "different"))
        matrix, changes = check_matrix(self.matrix, self.kind)
        object.__setattr__(self, "reading", "; ".join(filter(None, [self.reading, *changes])))

        def keep(name: str, values: Any) -> None:
            if len(values) != len(matrix):
                raise ValueError(f"There are {len(values)} {name} for {len(matrix)} points.")
            object.__setattr__(self, name, values)

        keep("matrix", matrix)
        if self.labels is not None:
            keep("labels", _check_classes(check_labels(self.labels), self.alike_labels))
        if self.groups is not None:
            keep("groups", check_labels(self.groups, "group"))
        if self.is_test is not None:
            keep("is_test", is_test := np.ravel(self.is_test))
            if is_test.dtype != bool or is_test.all() or not is_test.any():
                raise ValueError("A split must mark some points True (test), and the rest False.")
        if self.names is not None:
            keep("names", check_names(self.names))
        if self.images is not None:
            if (images := check.finite("images", self.images)).shape[:-2] != (len(matrix),):
                raise ValueError(f"images must have the shape ({len(matrix)}, height, width).")
            keep("images", images)


def check_labels(values: ArrayLike, what: str = "label") -> Labels:
    """Return labels as integers if all are whole numbers, else as floats, else as text."""
    array: Any = np.ma.asarray(values, dtype=object)
    if array.ndim == 0 or array.size != max(array.shape):
        raise ValueError(f"The {what}s must form one row or one column, not {array.shape}.")
    labels = array.ravel().tolist()
    texts = [as_text(x) if isinstance(x, str | bytes | Real | np.bool_) else "" for x in labels]
    for point, text in enumerate(texts):
        if text in ("", "nan", "inf", "-inf"):
            raise ValueError(
                f"The {what} of point {point + 1} (counted from 1) is missing: it is "
                f"{labels[point]!r}. Give it a number or a text, or drop that point."
            )
    parsed = [to_number(text) for text in texts]
    numbers = np.array(parsed, dtype=np.float64)
    if None in parsed or any(map(is_code, texts)) or np.any(np.abs(numbers) >= 2**53):
        return np.array(texts, dtype=str)
    if np.all(numbers == np.round(numbers)):
        return numbers.astype(np.int64)
    # As numbers, the codes 1.1 and 1.10 would become one class.
    return numbers if len(set(parsed)) == len(set(texts)) else np.array(texts, dtype=str)


def _check_classes(labels: Labels, alike: str | None) -> Labels:
    """Ask for two or more classes, none of which may be a typing error."""
    sizes, commonest = Counter(labels.tolist()), dict[str, str]()
    for label, _ in sizes.most_common() if labels.dtype.kind == "U" else ():
        usual = commonest.setdefault(_plain_spelling(label), label)
        if usual != label and alike is None:
            readings = {"same": "they are one class", "different": "they are two"}
            flags = {flag("alike_labels", value): text for value, text in readings.items()}
            raise refusal(f"The labels {usual!r} and {label!r} look alike.", flags)
        if usual != label and alike == "same":
            labels = np.where(labels == label, usual, labels)
    if len(set(labels.tolist())) < 2:
        raise ValueError(f"Every label is {labels[0]}, but at least two classes are needed.")
    words = [label for label in sizes if not is_number(str(label))]
    if len(sizes) > 2 and [sizes[word] for word in words] == [1]:
        raise ValueError(
            f"All labels are numbers but one, {words[0]!r}. Correct it, or drop that point. If it "
            "is a class of its own, give it a number too."
        )
    return labels


def _plain_spelling(label: str) -> str:
    """Return a label without capitals, accents, brackets, a full stop, or what parts its words."""
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", label))
    return re.sub(r"(?<=[^\W\d])[\s_-]+(?=\w)", "", letters.casefold().strip("[]").rstrip("."))


def check_names(values: Iterable[Any]) -> tuple[str, ...]:
    """Return the names as text, unless one is blank or occurs twice."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"names must be a list with a name for each point, not {values!r}.")
    names = tuple(map(as_text, values))
    if "" in names:
        raise ValueError(f"Point {names.index('') + 1} (counted from 1) has no name. Give it one.")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(
            f"Some names occur more than once: {some(repeated)}. Rename them, or leave their "
            "column out with --drop-columns. If they stand for patients, it is the --group-column."
        )
    return names


def only_in(names: Iterable[str], others: Iterable[str]) -> str:
    """Return, for a message, the first few `names` that `others` lacks. Duplicates are refused."""
    return some(sorted(set(check_names(names)) - set(others))) or "no names"
