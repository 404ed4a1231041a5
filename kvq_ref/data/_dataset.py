"""A matrix, with its labels, that has been checked."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from kvq_ref._util.types import Array, Labels, Mask, Matrix
from kvq_ref._util.validation import check_choice, check_finite
from kvq_ref.data._checks.labels import check_classes, check_labels
from kvq_ref.data._checks.matrices import KINDS, check_matrix
from kvq_ref.data._checks.names import check_names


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
        keep = partial(object.__setattr__, self)
        keep("matrix", check_matrix(self.matrix, self.kind))
        count = len(self.matrix)
        if self.labels is not None:
            keep("labels", check_labels(self.labels))
            check_classes(self.labels, count)
        if self.groups is not None:
            keep("groups", groups := check_labels(self.groups, "group"))
            if len(groups) != count:
                raise ValueError(f"There are {len(groups)} groups for {count} points.")
        if self.is_test is not None:
            keep("is_test", is_test := np.asarray(self.is_test))
            if is_test.dtype != bool or is_test.shape != (count,):
                raise ValueError(f"is_test must be True or False for each of the {count} points.")
            if is_test.all() or not is_test.any():
                raise ValueError("The split needs both training points and test points.")
        if self.names is not None:
            keep("names", check_names(self.names, count))
        if self.images is not None:
            keep("images", images := check_finite("images", self.images))
            if images.ndim != 3 or len(images) != count:
                raise ValueError(f"images must have the shape ({count}, height, width).")
