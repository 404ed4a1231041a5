"""Class labels in one form, so that every file format gives the same order of classes."""

import unicodedata
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._types import Labels
from kvq_ref.data._checks.cells import is_zero_padded, to_number
from kvq_ref.data._checks.names import as_text
from kvq_ref.data._contents import LABEL_COLUMN_OPTION, doubt

_LARGEST_EXACT_INTEGER = 2**53


def check_labels(values: ArrayLike | None) -> Labels:
    """Return labels as integers if all are whole numbers, else as floats, else as text."""
    if values is None:
        raise ValueError("There are no labels. Give one class label for each point.")
    array: Any = np.ma.asarray(values, dtype=object)
    if array.ndim == 0 or array.size != max(array.shape):
        raise ValueError(
            f"The labels must form one row or one column, but their shape is {array.shape}."
        )
    texts = [_label_text(label, point) for point, label in enumerate(array.ravel().tolist())]
    numbers = _as_numbers(texts)
    return np.array(texts, dtype=str) if numbers is None else numbers


def _label_text(label: Any, point: int) -> str:
    text = as_text(label) if isinstance(label, str | bytes | Real | np.bool_) else ""
    if text in ("", "nan", "inf", "-inf"):
        raise ValueError(
            f"The label of point {point + 1} (counted from 1) is missing: it is {label!r}. "
            "Give every point a number or a text as its class, or drop that point."
        )
    return text


def _as_numbers(texts: list[str]) -> Labels | None:
    """Return the numbers that the labels spell, unless that would lose or merge something."""
    parsed = [to_number(text) for text in texts]
    if None in parsed or any(map(is_zero_padded, texts)):
        return None
    numbers = np.array(parsed, dtype=np.float64)
    if np.any(np.abs(numbers) >= _LARGEST_EXACT_INTEGER):
        return None
    if np.all(numbers == np.round(numbers)):
        return numbers.astype(np.int64)
    return numbers if len(set(parsed)) == len(set(texts)) else None  # 1.1 and 1.10 are two codes


def refuse_names(labels: Sequence[Any]) -> None:
    """Refuse what a file offered as labels if no two are equal: the wrong column was taken."""
    if len(set(labels)) == len(labels) > 3:
        raise ValueError(
            f"No two labels are equal ({labels[0]!r:.40}, {labels[1]!r:.40}, ...), so they look "
            f"like names or measurements. Say where the classes are with {LABEL_COLUMN_OPTION}."
        )


def doubt_slips(labels: Labels) -> None:
    """Warn of a label that is most likely a slip of the keyboard, and so a class too many."""
    classes, sizes = np.unique(labels.astype(str), return_counts=True)
    spellings: dict[str, str] = {}
    for text in classes.tolist():
        first = spellings.setdefault(
            unicodedata.normalize("NFKC", text).casefold().rstrip("."), text
        )
        if first != text:
            doubt(f"The labels {first!r} and {text!r} look alike, but they are two classes.")
    words = [index for index, text in enumerate(classes) if to_number(text) is None]
    if len(classes) > 2 and sizes[words].tolist() == [1]:
        doubt(
            f"All labels are numbers but one, {classes[words].item()!r}. It is a class of its own."
        )
