"""What a builder is asked for: the arguments that are wanted, and what the user has given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from kvq_ref._util.types import Indices
from kvq_ref.conformance._cases.inputs import RANGES, Range
from kvq_ref.conformance._judges.precision import Precision


@dataclass(frozen=True, eq=False)
class Data:
    """The user's points, in their own dtype, and their labels if they have any."""

    X: np.ndarray
    y: np.ndarray | None = None

    @cached_property
    def classes(self) -> np.ndarray:
        return np.unique(self.y if self.y is not None else [])

    @cached_property
    def extreme(self) -> Indices:
        """The rows that are least and greatest in their length, number of zeros, and entries."""
        lengths = np.einsum("ij,ij->i", self.X, self.X, dtype=float)
        measures = lengths, np.count_nonzero(self.X, axis=1), self.X.min(axis=1), self.X.max(axis=1)
        return np.unique([[measure.argmin(), measure.argmax()] for measure in measures])


@dataclass(frozen=True)
class Request:
    """A builder draws each argument in turn, to fit those before it and those that are `fixed`."""

    #: The names of the adapter's arguments.
    names: tuple[str, ...]
    precision: Precision
    kernels: Sequence[Any]
    fixed: Mapping[str, Any] = field(default_factory=dict)
    #: Where the points come from, if they are not made up.
    data: Data | None = None

    @property
    def dtype(self) -> str:
        return self.precision.dtype

    @property
    def limits(self) -> Range:
        return RANGES[self.precision.name]

    @property
    def length(self) -> float:
        """The power of 2 by which made-up points are scaled, so as to suit a fixed bandwidth."""
        return 2.0 ** round(np.log2(self.fixed.get("bandwidth", 2.0) / 2))
