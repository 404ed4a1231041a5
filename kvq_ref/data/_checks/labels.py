"""A class label for each point, in one form, so that every format orders the classes alike."""

import unicodedata
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._util.types import Labels
from kvq_ref.data._checks.cells import is_zero_padded, to_number
from kvq_ref.data._checks.names import as_text
from kvq_ref.data._contents import doubt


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
