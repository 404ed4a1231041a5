"""The labels of a case. Some prototype has each point's label, and some has another."""

import numpy as np

from kvq_ref.conformance._cases.choices import Choices
from kvq_ref.conformance._cases.request import Request
from kvq_ref.conformance._judges.judgement import Arguments


def given_labels(request: Request, of_data: np.ndarray | None = None) -> np.ndarray | None:
    """Return the labels that the points must have: the fixed ones, or else those `of_data`."""
    if "prototype_labels" not in request.names:
        return None
    fixed = request.fixed.get("labels", request.fixed.get("label"))
    return of_data if fixed is None else np.atleast_1d(fixed)


def fewest_prototypes(request: Request, of_points: np.ndarray | None) -> int:
    if "prototype_labels" not in request.names:
        return 1
    return 2 if of_points is None else max(2, len(np.unique(of_points)))


def draw_labels(
    choices: Choices,
    request: Request,
    points: int,
    of_points: np.ndarray | None = None,
    of_prototypes: np.ndarray | None = None,
) -> Arguments:
    """Label the prototypes, in no order, and so many `points`, as far as that is still open."""
    if "prototype_labels" in request.fixed:
        of_prototypes = request.fixed["prototype_labels"]
    else:
        classes = _classes(choices, request, of_points)
        if of_prototypes is None:
            drawn = choices.table("classes", ("prototypes",), 0, len(classes) - 1).astype(int)
            # Made-up classes are numbered without gaps, unless their names have some.
            made_up = of_points is None
            of_prototypes = classes[np.unique(drawn, return_inverse=True)[1] if made_up else drawn]
        of_prototypes = _covering(of_prototypes.astype(classes.dtype), of_points, classes)
    if of_points is None:
        last = len(of_prototypes) - 1
        if points == 1:
            of_points = of_prototypes[[choices.number("like", 0, last)]]
        else:
            of_points = of_prototypes[choices.table("likes", ("points",), 0, last).astype(int)]
    return {"prototype_labels": of_prototypes, "labels": of_points, "label": of_points[-1].item()}


def _classes(choices: Choices, request: Request, of_points: np.ndarray | None) -> np.ndarray:
    """Return the labels that a prototype may have: two at least."""
    if of_points is None:
        many = choices.rarely("many_classes", (False, True))
        numbers = np.arange(2 * choices.recipe["prototypes"] if many else 3)
        if not choices.rarely("gaps", (False, True)):
            return numbers
        return np.r_[7, 2, 7 + 256 * numbers[1:-1]]  # 7 and 263 are equal in eight bits
    classes = np.unique(of_points)
    if request.data is not None and np.isin(classes, request.data.classes).all():
        classes = request.data.classes
    if len(classes) > 1:
        return classes
    if classes.dtype.kind in "US":
        return np.append(classes, np.char.add(classes, classes.dtype.type("'")))
    return np.append(classes, classes == 0)


def _covering(
    of_prototypes: np.ndarray, of_points: np.ndarray | None, classes: np.ndarray
) -> np.ndarray:
    """Relabel as few prototypes as it takes to have each point's class, and two in all."""
    if of_points is not None:
        present, first = np.unique(of_prototypes, return_index=True)
        spare = np.setdiff1d(np.arange(len(of_prototypes)), first[np.isin(present, of_points)])
        missing = np.setdiff1d(of_points, present)
        of_prototypes[spare[: len(missing)]] = missing
    if (of_prototypes == of_prototypes[0]).all():
        of_prototypes[-1] = classes[classes != of_prototypes[0]][0]
    return of_prototypes
