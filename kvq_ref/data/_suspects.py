"""Rows and columns that may be no data: totals, running numbers, copies of the labels, patients."""

import re

import numpy as np

from kvq_ref._util.arrays import Indices, Matrix, Vector
from kvq_ref.data._cells import could_be_labels, repeats
from kvq_ref.data._contents import CLASS_WORDS, Column, Contents, Request, heads_names
from kvq_ref.data._refusals import flag, refusal

#: A pattern counts if chance would put it in one file of a thousand at most.
_CHANCE = 1e-3

_ID = re.compile(r"((?i:patient|subject|participant|case)|N[or]\.?)$")
_TOTAL = re.compile(r"(.+[ _])?(sub-?)?totals?:?( \(.*\))?", re.IGNORECASE)
_STATISTIC = re.compile(r"(?i)(sum|count|mean|average|avg|median|sd|std|std?[. ]*dev)[.:]?")


def check_totals(contents: Contents, kind: str) -> None:
    """Refuse a row that sums up the others, by its name or by its numbers."""
    X, found = contents.matrix, []
    for cells in (column.cells for column in contents.side if kind == "vectors"):
        totals = [index for index, cell in enumerate(cells) if _TOTAL.fullmatch(cell)]
        found += totals if 10 * len(totals) <= max(len(X), 10) else []  # Else it is a class.
        last = range(min(len(cells), len(X)))[-5:]
        found += [i for i in last if _STATISTIC.fullmatch(cells[i]) and cells.count(cells[i]) == 1]
        for name, extreme in (("min", X.min(axis=0)), ("max", X.max(axis=0))):
            found += [i for i in last if cells[i].lower() == name and (X[i] == extreme).all()]
    # A row of means may stand above those of other statistics.
    for index, others in [*((i, X[:i]) for i in range(5, len(X))[-3:]), (0, X[1:])] * (len(X) > 5):
        row = X[index]
        is_sum = np.count_nonzero(row) > 1 and np.allclose(row, others.sum(0), rtol=2e-3, atol=0)
        is_count = len(row) > 1 and (row == len(others)).all() and not (others == row).any()
        name = contents.names[index] if contents.names else ""
        could_be_mean = kind == "vectors" or _STATISTIC.fullmatch(name)
        found += [index] * bool(is_sum or is_count or (could_be_mean and _is_mean(row, others)))
    for index in found:
        which = repr(contents.names[index]) if contents.names else index + 1
        raise ValueError(
            f"Row {which} seems to sum up the others. If it does, delete it. If it is a point, "
            "give it another name, or move it to the middle."
        )


def _is_mean(row: Vector, others: Matrix) -> bool:
    """Say whether a row is the others' mean, rounded, and nearer to it than chance would put it."""
    mean, spread = others.mean(axis=0), others.std(axis=0)
    is_near = (abs(row - mean) <= spread * min(0.05, _CHANCE ** (1 / len(row)) / 2)).all()
    is_rounded = (np.allclose(row, mean.round(digits), rtol=1e-6) for digits in range(1, 16))
    return bool(is_near and np.count_nonzero(row % 1 * spread) > 1 and any(is_rounded))


def class_like(contents: Contents) -> list[Column]:
    """Return the features that could be the labels: a few whole numbers, each of which recurs.

    Such a column is plainly a feature if most others are like it, as pixels are, or if it stands
    between the others and nothing else points to it.
    """
    X, features = contents.matrix, contents.features
    has_text_labels = any(not c.role and could_be_labels(c.cells) for c in contents.side)
    if len(X) < (4 if has_text_labels else 8) or len(X.T) < 2:
        return []
    is_whole, low, span = ~(X % 1).any(axis=0), X.min(axis=0), np.ptp(X, axis=0)
    is_small = has_text_labels and contents.headings and len(X.T) <= 20
    is_lone = not (has_text_labels or contents.headings) and is_whole.sum() == 1
    found = []
    for i in np.flatnonzero(is_whole):
        is_headed = features[i].heading.lower() in CLASS_WORDS
        if features[i].role or not (is_headed or is_small or is_lone or i in (0, len(X.T) - 1)):
            continue
        values, sizes = np.unique(X[:, i], return_counts=True)
        is_range = low[i] in (0, 1) and span[i] == len(values) - 1
        is_few = len(values) > 1 and (is_range or len(values) <= 5) and repeats(X[:, i])
        alike = is_whole & (low == low[i])
        if sizes.min() > max(2, sizes.max() / 10):  # Else it may just lack its rarer values.
            alike &= (span > 2 / 3 * span[i]) & (span < 3 / 2 * span[i])
        is_odd = 2 * (alike.sum() - 1) < len(X.T) - 1
        is_last = is_small and len(X.T) <= 5 and features[i].number > contents.side[-1].number
        if is_few and np.mean(sizes == 1) <= 1 / 3 and (is_headed or is_odd or is_last):
            found.append(features[i])
    return found


def check_features(contents: Contents, classes: Indices, request: Request) -> None:
    """Refuse the columns of vectors that may be no features, and those that may be lost ones."""
    for column in (column for column in contents.side if not column.role and not column.source):
        if {cell.lower() for cell in column.cells} == {"true", "false"}:
            raise ValueError(
                f"True and false in {column.place} are no numbers. If it is a feature, write 1 and "
                f"0. If not, use {flag('drop_columns', column.key)}."
            )
    X, features = contents.matrix, contents.features
    headed = [i for i, c in enumerate(features) if heads_names(c.heading) or _ID.match(c.heading)]
    found = {features[i]: "an identifier" for i in headed if not (X[:, i] % 1).any()}
    found |= {c: "a running number" for i, c in enumerate(features) if _runs(X[:, i], classes)}
    found |= {features[i]: "a copy of the labels" for i in _copies(X, classes)}
    if request.row_names is False:
        found.pop(features[0], None)
    if len(features) > 1 and (found := {c: what for c, what in found.items() if not c.role}):
        keys, (first, *_) = [column.key for column in found], found
        readings = {flag("drop_columns", *keys): "that is left out"}
        readings[flag("keep_columns", *keys)] = "it is a feature"
        if first.number == 1 and len(found) == 1 and not repeats(X[:, 0]) and first.lines:
            readings["--row-names (row_names=)"] = "it names the points"
        findings = ", and ".join(f"{c.place} looks like {what}" for c, what in [*found.items()][:5])
        raise refusal(f"{findings[0].upper()}{findings[1:]}, which is no measurement.", readings)


def check_relatives(contents: Contents, classes: Indices, kind: str) -> None:
    """Refuse an unused column whose values stand for groups of one class each, as patients do."""
    X = contents.matrix
    unused = [c for c in contents.side if not c.role and not c.holds_labels]
    suspects = [c for c in unused if len(c.cells) == len(X) and _groups(np.array(c.cells), classes)]
    if kind == "vectors" and len(X.T) > 1:
        rows = np.sort(np.unique(X, axis=0, return_index=True)[1])  # Copies stay together anyway.
        for column, x in zip(contents.features, X[rows].T, strict=True):
            is_nested = not column.role and _groups(x, classes[rows]) and repeats(x)
            suspects += [column] * (is_nested and not _measures(x, classes[rows]))
    for column in suspects:
        group = flag("group_column", column.key.removeprefix(column.prefix))
        readings = {group: "each value's points stay on one side of every split"}
        readings[flag("drop_columns", column.key)] = "the column is left out"
        if not column.cells:
            readings[flag("keep_columns", column.key)] = "it is a feature"
        raise refusal(
            f"Each value in {column.place} has a few points and one class, as a patient has. A "
            "test point would then be known from its relatives in the training set.",
            readings,
        )


def _runs(x: Vector, classes: Indices) -> bool:
    """Say whether numbers count the rows: in the file's order, or in an earlier one."""
    steps, gaps, is_whole = np.diff(x), np.diff(np.sort(x)), not (x % 1).any()
    if len(x) > 3 and is_whole and abs(np.mean(steps * (abs(steps) == 1))) > 0.8:
        return True
    if len(x) < 8 or not gaps.all():  # Fewer numbers may be in order by chance.
        return False
    is_sorted = (steps > 0).all() or (steps < 0).all()
    evenness = np.mean(abs(gaps / gaps.min() - 1) < 1e-3)
    # Rows that were numbered class by class keep the classes in blocks, even after a shuffle.
    is_in_blocks = classes.any() and _changes(x, classes) <= max(classes.max(), len(x) / 10)
    if not is_whole:
        return bool(evenness == 1 and is_in_blocks)
    if evenness > 0.8:
        return bool(is_sorted or is_in_blocks or x.min() in (0, 1))
    return bool(is_sorted and (is_in_blocks or not classes.any()))


def _copies(X: Matrix, classes: Indices) -> list[int]:
    """Return the columns that vary, but within no class."""
    first = np.unique(classes, return_index=True)[1]
    same = np.flatnonzero((X[first[classes]] == X).all(axis=0)).tolist()
    return [i for i in same if np.sum(np.unique(X[:, i], return_counts=True)[1] > 2) > 1]


def _groups(values: np.ndarray, classes: Indices) -> bool:
    """Say whether each value has one class, each class several values, and that is no chance."""
    _, first, groups = np.unique(values, return_index=True, return_inverse=True)
    agreement = np.sum((np.bincount(classes) / len(classes)) ** 2)  # of two random points
    is_no_chance = agreement ** (len(values) - len(first)) < _CHANCE
    is_nested = (classes == classes[first[groups]]).all()
    return bool(is_nested and is_no_chance and len(first) >= 2 * (classes.max() + 1))


def _measures(x: Vector, classes: Indices) -> bool:
    """Say whether numbers with one class each fit only as a measurement that parts the classes."""
    values, sizes = np.unique(x, return_counts=True)
    is_numbering = np.ptp(sizes) == 0 or (np.diff(values) == 1).all()
    is_sorted = np.count_nonzero(np.diff(x)) == len(values) - 1
    is_code = not (x % 1).any() and (is_numbering or is_sorted)
    return not is_code and _changes(x, classes) <= max(classes.max(), len(values) / 4)


def _changes(x: Vector, classes: Indices) -> int:
    """Return how often the class changes along the values."""
    return int(np.count_nonzero(np.diff(classes[np.argsort(x, kind="stable")])))
