"""A matrix, with its labels, that has been checked."""

import unicodedata
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._util.types import Array, Labels, Mask, Matrix
from kvq_ref._util.validation import check_choice, check_finite
from kvq_ref.data._checks.cells import is_zero_padded, to_number
from kvq_ref.data._checks.matrices import KINDS, check_matrix
from kvq_ref.data._checks.names import as_text, check_names
from kvq_ref.data._contents import doubt


@dataclass(frozen=True, eq=False)
class Dataset:
    """A matrix with a class label for each of its n points. It checks itself when it is built.

    Parameters
    ----------
    name : str
        What tables and figures call the data.
    matrix : array of shape (n, n), or (n, features) for vectors
        Kept as C-contiguous float64. An asymmetric one is symmetrised, with a warning.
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
        One line in which :func:`load` says how it understood the file.
    groups : array of shape (n,), optional
        Each point's group, such as its patient. A split keeps the points of a group together.
    is_test : boolean array of shape (n,), optional
        A published split: True for its test points, and False for its training points.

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

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise ValueError("name must be text. The order is Dataset(name, matrix, labels).")
        check_choice("kind", self.kind, KINDS)
        matrix = check_matrix(self.matrix, self.kind)

        def keep(name: str, values: Any) -> None:
            if len(values) != len(matrix):
                raise ValueError(f"There are {len(values)} {name} for {len(matrix)} points.")
            object.__setattr__(self, name, values)

        keep("matrix", matrix)
        if self.labels is not None:
            keep("labels", check_labels(self.labels))
            _check_classes(self.labels)
        if self.groups is not None:
            keep("groups", check_labels(self.groups, "group"))
        if self.is_test is not None:
            keep("is_test", is_test := np.ravel(self.is_test))
            if is_test.dtype != bool or is_test.all() or not is_test.any():
                raise ValueError("A split must mark some points True (test), and the rest False.")
        if self.names is not None:
            keep("names", check_names(self.names))
        if self.images is not None:
            if (images := check_finite("images", self.images)).shape[:-2] != (len(matrix),):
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
    if None in parsed or any(map(is_zero_padded, texts)) or np.any(np.abs(numbers) >= 2**53):
        return np.array(texts, dtype=str)
    if np.all(numbers == np.round(numbers)):
        return numbers.astype(np.int64)
    # As numbers, the codes 1.1 and 1.10 would become one class.
    return numbers if len(set(parsed)) == len(set(texts)) else np.array(texts, dtype=str)


def _check_classes(labels: Labels) -> None:
    """Ask for two or more classes, and warn of a class that may be a typing error."""
    classes, sizes = np.unique(labels.astype(str), return_counts=True)
    if len(classes) < 2:
        raise ValueError(f"Every label is {classes[0]}, but at least two classes are needed.")
    spellings: dict[str, str] = {}
    for text in classes.tolist():
        plain = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
        if (first := spellings.setdefault(plain, text)) != text:
            doubt(f"The labels {first!r} and {text!r} look alike, but they are two classes.")
    words = [index for index, text in enumerate(classes) if to_number(text) is None]
    if len(classes) > 2 and sizes[words].tolist() == [1]:
        doubt(f"All labels are numbers but one, {classes[words].item()!r}, which is its own class.")
