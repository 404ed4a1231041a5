"""A class label for each point, in one form, so that every format orders the classes alike."""

import unicodedata
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._util.types import Labels
from kvq_ref.data._checks.cells import is_zero_padded, to_number
from kvq_ref.data._checks.columns import all_differ, some
from kvq_ref.data._checks.names import are_automatic, as_text, check_names, positions
from kvq_ref.data._contents import Contents, doubt


class Labelling(NamedTuple):
    """The labels of a label file, their place in it, and whatever could name them, best first."""

    labels: Sequence[Any]
    place: str
    keys: dict[str, list[str]]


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
    numbers = _as_numbers(texts)
    return np.array(texts, dtype=str) if numbers is None else numbers


def _as_numbers(texts: list[str]) -> Labels | None:
    """Return the numbers that the labels spell, unless that would lose or merge something."""
    parsed = [to_number(text) for text in texts]
    numbers = np.array(parsed, dtype=np.float64)
    if None in parsed or any(map(is_zero_padded, texts)) or np.any(np.abs(numbers) >= 2**53):
        return None
    if np.all(numbers == np.round(numbers)):
        return numbers.astype(np.int64)
    return numbers if len(set(parsed)) == len(set(texts)) else None  # 1.1 and 1.10 are two codes


def refuse_names(labels: Sequence[Any]) -> None:
    """Refuse what a file offered as labels if no two are equal: the wrong column was taken."""
    if len(set(labels)) == len(labels) > 3:
        raise ValueError(
            f"No two labels are equal ({labels[0]!r:.40}, {labels[1]!r:.40}, ...), so they look "
            f"like names. Say where the classes are with --label-column (label_column=)."
        )


def check_classes(labels: Labels, count: int) -> None:
    """Ask for `count` labels of two or more classes, and warn of a class that may be a slip."""
    classes, sizes = np.unique(labels.astype(str), return_counts=True)
    if len(labels) != count:
        raise ValueError(f"There are {len(labels)} labels for {count} points. Give each point one.")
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


def match_labels(contents: Contents, labelling: Labelling, source: str) -> None:
    """Match by whichever list holds the matrix's names, and by position if either has none."""
    points = contents.names or []
    # Row numbers say nothing about which labels of a longer list are meant.
    real = {place: key for place, key in labelling.keys.items() if not are_automatic(key)}
    keys = real or ({} if are_automatic(points) else labelling.keys)
    orders = {place: order for place, key in keys.items() if (order := positions(points, key))}
    if orders:
        place, order = next(iter(orders.items()))
        contents.labels = [labelling.labels[position] for position in order]
        if any(other != order for other in orders.values()):
            doubt(f"The matrix's names are in {' and '.join(orders)}. The first was used.")
        how = f"by the names in {place}"
    elif real and points and all_differ(points) and not are_automatic(points):
        closest = max(real.values(), key=lambda key: len(set(key) & set(points)))
        names = set(check_names(closest, len(closest)))
        lacking, unused = sorted(set(points) - names), sorted(names - set(points))
        raise ValueError(
            f"Labels are matched by name, but this file has none for {some(lacking)}. It has "
            f"{some(unused) or 'no names'} that the matrix has not. Use the same names in both."
        )
    else:
        _check_positions(contents, len(labelling.labels), list(real.values()))
        contents.labels, how = labelling.labels, "by position"
        if real and (not points or are_automatic(points)):
            place, contents.names = next(iter(real.items()))
            how += f", with the names in {place}"
    contents.account.append(f"labels in {source}, {labelling.place}, matched {how}")


def _check_positions(contents: Contents, count: int, keys: list[list[str]]) -> None:
    if count != len(contents.matrix):
        raise ValueError(
            f"There are {count} labels for {len(contents.matrix)} points. If the first one is a "
            "header, change it to 'label'. If the matrix has a header of numbers, use --header. "
            "If it is a triangle without its diagonal, use --kind distances or --diagonal."
        )
    if not contents.is_ordered:
        doubt(
            "The list of pairs gives the points no clear order, so the labels went to "
            f"{some(contents.names or [])}, in that order. Put each name beside its label."
        )
    if any(all(map(str.isdecimal, key)) and are_automatic(sorted(key, key=int)) for key in keys):
        message = "The labels are numbered out of order. Sort them as the matrix, without numbers."
        if len(keys) == 1:
            raise ValueError(message)
        doubt(message)
