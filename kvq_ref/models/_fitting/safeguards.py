"""The safeguards, by which a fit may depart from the paper's algorithm.

Each asks `applies` before it changes anything. So ``safeguards=False`` turns them all off, and
`departures_` names every one that acted.
"""

from typing import Any

import numpy as np

from kvq_ref._util.types import Indices, Vector

#: A point is an outlier if it lies this many times farther out than is typical.
OUTLYING_RADIUS = 20


def applies(model: Any, departure: str, rows: Any = ()) -> bool:
    """Say whether the safeguards are on. If so, add a sentence to the model's `departures_`.

    The sentence is `departure`, followed by the first `rows` of the data that it concerns.
    """
    if model.safeguards and not any(told.startswith(departure) for told in model.departures_):
        model.departures_ = [*model.departures_, f"{departure}{which(rows)}."]
    return model.safeguards


def which(rows: Any) -> str:
    """Name some rows of the data, in brackets.

    >>> which([]), which([7]), which(range(9))
    ('', ' (row 7)', ' (rows 0, 1, 2, 3, 4 and 4 more)')
    """
    listed = ", ".join(map(str, rows[:5])) + (f" and {len(rows) - 5} more" * (len(rows) > 5))
    return listed and f" (row{'s' * (len(rows) > 1)} {listed})"


def without_outliers(model: Any, members: Indices, radii: Vector) -> Indices:
    """Return a class's `members` without outliers. `radii` are their distances to its centre."""
    far = radii > (OUTLYING_RADIUS * np.median(radii) or np.inf)
    if far.any() and applies(model, "The start ignored points that lie far from their class"):
        return members[~far]
    return members
