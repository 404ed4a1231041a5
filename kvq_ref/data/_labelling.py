"""Find the labels among the columns of any format, and give each point its own."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

from kvq_ref.data._checks.cells import MISSING, is_spreadsheet_error
from kvq_ref.data._checks.columns import all_differ, could_be_labels, is_discrete, repeats, some
from kvq_ref.data._checks.names import are_automatic, are_numbering, only_in, positions
from kvq_ref.data._contents import LABEL_WORDS, NAME_WORDS, Column, Contents, doubt
from kvq_ref.data._dataset import check_labels

CHOOSE = "Choose with --label-column (label_column=)."

#: Headings that leave no doubt. A "group" or a "target" may well stand beside the classes.
_SURE = ("label", "labels", "class", "classes")

#: A part of a published split, in a cell ("Training set") or in a heading ("is_test").
_PART = re.compile(r"(i[sn].?)?(tr|train|training|(?P<test>te|test|testing))(.?(set|mask))?")
_YES, _NO = {"1", "1.0", "true", "yes"}, {"0", "0.0", "false", "no"}


def label_candidates(columns: list[Column]) -> list[Column]:
    """Go by what the user said, then by the headings, and then by the values that recur."""
    free = [c for c in columns if not c.role and c.heading not in NAME_WORDS]
    mixed = [c for c in free if 1 < len(set(c.cells)) < len(c.cells)]
    return (
        [c for c in columns if c.role == "labels"]
        or [c for c in free if c.heading in LABEL_WORDS]
        or [c for c in mixed if repeats(c.cells)]
        or mixed
    )


def choose_labels(candidates: list[Column], others: list[Column]) -> None:
    """Make the only candidate the labels. Warn if one of `others` could as well hold them."""
    if len(candidates) > 1:
        places = " or ".join(c.place for c in candidates[:8])
        raise ValueError(f"The labels could be in {places}. {CHOOSE}")
    for chosen in candidates:
        is_sure = chosen.role or chosen.heading in _SURE
        chosen.role = "labels"
        rivals = [c for c in others if not c.role and could_be_labels(c.cells)]
        if rivals and not is_sure:
            doubt(f"The labels were read from {chosen.place}, not from {rivals[0].place}. {CHOOSE}")


def best_names(columns: list[Column]) -> list[Column]:
    """Sort columns: real names before row numbers, and then those with a heading such as "id"."""
    return sorted(columns, key=lambda c: (are_numbering(c.cells), c.heading not in NAME_WORDS))


def filled(column: Column) -> list[str]:
    """Return the cells, unless one is missing. Only in a table does NA mean that."""
    for line, cell in zip(column.lines, column.cells, strict=False):
        if cell.lower() in MISSING or is_spreadsheet_error(cell):
            raise ValueError(
                f"The cell in line {line}, {column.place} is missing ({cell or 'blank'}). Fill "
                "it in, give that class or group another name, or drop that point."
            )
    return column.cells


def plausible_labels(column: Column) -> list[Any]:
    """Refuse labels that look like names, and warn if the topmost looks like a heading."""
    sizes = Counter(cells := check_labels(filled(column)).tolist())
    if len(sizes) == len(cells) > 3:
        raise ValueError(
            f"No two labels are equal ({some(cells, 2)}): they look like names. {CHOOSE}"
        )
    line, top = min(zip(column.lines, cells, strict=False), default=(0, ""))
    is_only_single = len(sizes) > 2 and list(sizes.values()).count(1) == 1
    if len(cells) > 3 and sizes[top] == 1 and (is_only_single or not column.heading):
        doubt(
            f"The label in line {line} is the only one of class {top!r}. If that line is a header, "
            "change the cell to 'label'. If it is a second header, delete it."
        )
    return cells


def in_test_part(split: Column) -> list[bool]:
    """Read train and test, or yes and no under a heading that names one of them."""
    cells, heading = [cell.lower() for cell in filled(split)], _PART.fullmatch(split.heading)
    if heading and set(cells) <= _YES | _NO:
        return [(cell in _YES) == bool(heading["test"]) for cell in cells]
    if unclear := sorted({cell for cell in cells if not _PART.fullmatch(cell)}):
        raise ValueError(
            f"The split in {split.place} has {some(unclear)}. Write train or test for each point, "
            "or head a column of 1 and 0 'is_test'. For folds, use --group-column (group_column=)."
        )
    return [bool(part and part["test"]) for part in map(_PART.fullmatch, cells)]


def match_labels(contents: Contents, columns: list[Column], source: str) -> None:
    """Give `contents` those columns of a label file that have a role, in its points' order."""
    chosen = [c for c in columns if c.role]
    if len({len(c.cells) for c in chosen}) != 1 or all(c.role != "labels" for c in chosen):
        raise ValueError("The labels need a column, and groups or a split one just as long.")
    count = len(chosen[0].cells)
    rare = [c for c in columns if is_discrete(c.cells) and not repeats(c.cells)]
    keys = [c for c in best_names(columns) if c in rare or c.heading in NAME_WORDS]
    keys = [c for c in keys if c.role != "labels" and len(c.cells) == count]
    order, how = _by_name(contents, keys) or _by_position(contents, keys, count)
    contents.side = []
    for c in chosen:
        lines = [c.lines[i] for i in order if c.lines]
        contents.side.append(replace(c, cells=[c.cells[i] for i in order], lines=lines))
        start = f" from line {c.lines[0]}" if c.lines else ""
        contents.notes.append(f"{c.role} in {source}, {c.place}{start}, matched {how}")


def _by_name(contents: Contents, keys: list[Column]) -> tuple[list[int], str] | None:
    """Return each point's row in the label file, by whichever key holds the matrix's names."""
    real = [key for key in keys if not are_automatic(key.cells)]
    if real and not contents.has_names:
        contents.names = _listed_names(contents, real[0]) or contents.names
    points = contents.names
    # Row numbers say nothing about which labels of a longer list are meant.
    keys = real or ([] if are_automatic(points) else keys)
    orders = {key.place: order for key in keys if (order := positions(points, key.cells))}
    for place, order in orders.items():
        if any(other != order for other in orders.values()):
            doubt(f"The matrix's names are in {' and '.join(orders)}. The first was used.")
        return order, f"by the names in {place}"
    if real and contents.has_names and all_differ(points):
        names = max(real, key=lambda key: len(set(key.cells) & set(points))).cells
        raise ValueError(
            f"Labels are matched by name, but this file has none for {only_in(points, names)}. It "
            f"has {only_in(names, points)} that the matrix has not. Use the same names in both. "
            "If the matrix has two columns of names, use --drop-columns (drop_columns=) on one."
        )
    return None


def _listed_names(contents: Contents, key: Column) -> list[str]:
    """Return the label file's names in the order in which skipped lines list them, as MEGA's do."""
    known, count = {name.replace("_", " "): name for name in key.cells}, len(contents.matrix)
    text = "\n".join(line for _, line in sorted(contents.skipped.items())).replace("_", " ")
    any_name = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    found = re.findall(rf"(?<![\w.])(?:{any_name})(?![\w.])", text)
    listed = [known[name] for name in found[-count:]]  # the last ones: a title may mention some
    if len(set(listed)) <= count / 2:
        return []
    if len(set(listed)) < count:
        raise ValueError(
            f"The lines above the matrix list only {len(set(listed))} of these names, for {count} "
            "points. Use the same names in both files, or put each name before its row."
        )
    contents.notes.append("names in the skipped lines")
    return listed


def _by_position(contents: Contents, keys: list[Column], count: int) -> tuple[list[int], str]:
    """Return the label file's own order, and warn of every sign that the matrix has another."""
    if count != len(contents.matrix):
        raise ValueError(
            f"There are {count} labels for {len(contents.matrix)} points. If the first one is a "
            "header, change it to 'label'. If the matrix has a header of numbers, use --header. "
            "If it is a triangle without its diagonal, use --kind distances or --diagonal."
        )
    real = [key.cells for key in keys if not are_automatic(key.cells)]
    if len(real) == 1 and are_numbering(real[0]):
        raise ValueError("The labels are numbered out of order. Sort them as the matrix's rows.")
    if real and not contents.has_names:
        contents.names = real[0]
        doubt(
            f"The labels have names ({some(real[0], 3)}) and the matrix has none, so they were "
            "matched by position. Check that the order is the same, or name the matrix's rows."
        )
    elif not contents.is_ordered:
        doubt(
            "The list of pairs gives the points no clear order, so the labels went to "
            f"{some(contents.names)}, in that order. Put each name beside its label."
        )
    return list(range(count)), "by position"
