"""Find the labels, in the matrix's file or in one of their own, and give each point its own."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, islice, zip_longest
from typing import Any

from kvq_ref._util.names import are_automatic, positions, some
from kvq_ref.data._cells import (
    MISSING,
    all_differ,
    could_be_labels,
    is_discrete,
    is_error,
    is_number,
    is_text,
    is_word,
    repeats,
)
from kvq_ref.data._contents import CLASS_WORDS, LABEL_WORDS, Column, Contents, Request, heads_names
from kvq_ref.data._dataset import check_labels, only_in
from kvq_ref.data._layout import Table
from kvq_ref.data._refusals import MAX_POINTS, check_size, flag, refusal
from kvq_ref.data._tables import best_names
from kvq_ref.data._text import DELIMITERS, HEAD, JOINT, Row, Text, split

#: What R, MATLAB and people call a column of labels, beside the usual words.
_HEADINGS = LABEL_WORDS | {"x", "y", "v1", "var1"}

#: A part of a published split, in a cell ("Training set") or in a heading ("is_test").
_PART = re.compile(r"(i[sn].?)?(tr|train|training|(?P<test>te|test|testing))(.?(set|mask))?")
_YES, _NO = {"1", "1.0", "true", "yes"}, {"0", "0.0", "false", "no"}


def choose_labels(columns: list[Column], features: Sequence[Column] = ()) -> None:
    """Give the role "labels" to the only column that fits it, and refuse if several do.

    `features` are those columns of vectors that look like classes. Since they could as well be
    measurements, none of them is ever chosen.
    """
    if any(column.role == "labels" for column in columns):
        return
    free = [c for c in columns if not c.role and not (heads_names(c.heading) and c.number)]
    free = [c for c in free if c.holds_labels or 2 * c.cells.count("") <= len(c.cells)]  # no notes
    mixed = [c for c in free if 1 < len(set(c.cells)) < len(c.cells)]
    headed = [c for c in free if c.heading.lower() in LABEL_WORDS]
    fitting = [c for c in free if c in headed or could_be_labels(c.cells)] or mixed
    rivals = list(features)
    if sure := [c for c in free if c.holds_labels]:
        fitting, rivals = sure, []
    elif any(c.heading.lower() in CLASS_WORDS for c in fitting):
        rivals = [c for c in rivals if c.heading.lower() in CLASS_WORDS | {"y"}]
    if len(fitting) == 1 and not rivals:
        fitting[0].role = "labels"
    elif fitting or rivals:
        raise _which_column(fitting + rivals, rivals if len(fitting) < 2 else [])


def _which_column(candidates: list[Column], features: Sequence[Column] = ()) -> ValueError:
    """Return the error that offers each candidate as the labels, or some as `features`."""
    first = sorted(candidates, key=lambda column: column.number)[:8]
    keys = {column.key.removeprefix(column.prefix): column.place for column in first}
    readings = {flag("label_column", key): f"they are in {place}" for key, place in keys.items()}
    if features:
        readings[flag("keep_columns", *(c.key for c in features))] = "those are measurements"
    places = " or ".join(column.place for column in first) or "no column that is left"
    return refusal(f"The labels could be in {places}.", readings)


def read_roles(side: list[Column]) -> dict[str, Any]:
    """Return the "labels", the "groups" and the "split", as far as a column has that role."""
    readers = {"labels": _plausible_labels, "groups": _filled, "split": _in_test_part}
    return {column.role: readers[column.role](column) for column in side if column.role in readers}


def _filled(column: Column) -> list[str]:
    """Return the cells, unless one is missing. Only in a table does NA mean that."""
    for line, cell in zip(column.lines, column.cells, strict=False):
        if cell in MISSING or cell in ("?", ".") or is_error(cell):
            raise ValueError(
                f"The cell in line {line}, {column.place} is missing ({cell or 'blank'}). Fill "
                "it in, give that class or group another name, or drop that point."
            )
    return column.cells


def _plausible_labels(column: Column) -> list[str]:
    """Return the cells, unless they look like names, or the topmost like a heading."""
    sizes = Counter(cells := check_labels(_filled(column)).tolist())
    if len(sizes) == len(cells) > 3:
        raise ValueError(
            f"No two labels are equal ({some(cells, 2)}): they look like names. Choose another "
            "column with --label-column (label_column=)."
        )
    line, top = min(zip(column.lines, cells, strict=False), default=(0, ""))
    is_only_single = sizes[top] == 1 and list(sizes.values()).count(1) == 1
    if len(cells) > 3 and is_only_single and column.prefix and not column.heading:
        raise ValueError(
            f"Line {line} could be a header, or the only label of the class {top!r}. If it is a "
            "header, change that cell to 'label'. If not, put a header with 'label' above it."
        )
    return column.cells


def _in_test_part(split: Column) -> list[bool]:
    """Read train and test, or yes and no under a heading that names one of them."""
    cells = [cell.lower() for cell in _filled(split)]
    if (heading := _PART.fullmatch(split.heading.lower())) and set(cells) <= _YES | _NO:
        return [(cell in _YES) == bool(heading["test"]) for cell in cells]
    if unclear := sorted({cell for cell in cells if not _PART.fullmatch(cell)}):
        raise ValueError(
            f"The split in {split.place} has {some(unclear)}. Write train or test for each point, "
            "or head a column of 1 and 0 'is_test'. For folds, use --group-column (group_column=)."
        )
    return [bool(part and part["test"]) for part in map(_PART.fullmatch, cells)]


def label_table(text: Text, request: Request, count: int) -> list[Column]:
    """Read a column or row of labels. `count`, the number of points, helps to find a header."""
    lines = [line for _, line in islice(text.lines(), MAX_POINTS + HEAD)] or text.head
    check_size(len(lines) - HEAD + 1)
    text = replace(text, declared=text.declared or _delimiter(lines, count))
    rows, others = text.rows()
    if max(row.width for row in rows) == 1:  # Here a row of blank cells is a missing label.
        blank = [r for r in others if not r.width and rows[0].line < r.line < rows[-1].line]
        rows = sorted(rows + blank, key=lambda row: row.line)
    if len(rows) <= 4 and (longest := max(row.width for row in rows)) > len(rows) + 1:
        across = zip_longest(*(row.cells for row in _without_titles(rows, longest)), fillvalue="")
        rows = [Row(rows[-1].line, JOINT.join(cells)) for cells in across]
    table = Table(_without_titles(rows, Table(rows).width), margin=text.margin)
    table.check_widths()
    if above := _header_rows(table, {*map(str, request.roles.values())}, count):
        table = replace(table, rows=table.rows[above:], header=table.rows[above - 1].cells)
    check_size(len(table.rows))
    columns = table.columns(prefix="labels:")
    for index, column in enumerate(columns):
        column.cells = table.cells(index)
    return [column for column in columns if column.heading or any(column.cells)]


def _delimiter(lines: list[str], count: int) -> str:
    """Return the delimiter that most lines have. Spaces are one only if they seem to part names."""
    with_zeros = sum(bool(re.fullmatch(r"\s*-?[0-9]+,0+\s*", line)) for line in lines)  # 1,0 is 1.
    for mark in DELIMITERS if with_zeros < max(2, len(lines) - 1) else ():
        has_it = [len(split(line, mark)) > 1 for line in lines]
        is_one_row = len(lines) <= 4 and has_it[-1] and len(lines) != count
        if (2 * sum(has_it) > len(lines) or is_one_row) and not (mark == " " and repeats(lines)):
            return mark
    return "\x1e"  # No line has it, so each is one cell.


def _without_titles(rows: list[Row], width: int) -> list[Row]:
    """Drop the lines above a table of several columns, and give R's short header its corner."""
    usual = min(width, max(Counter(row.width for row in rows).most_common(1)[0][0], 2))
    start = next(index for index, row in enumerate(rows) if row.width >= min(usual, width))
    start = next((i for i, row in enumerate(rows[: start + 2]) if row.width == width), start)
    above, first = rows[start - 1].cells, [row.cell(0) for row in rows[start:]]
    if start and above and above[0] and len(above) == width - 1 and all_differ(first):
        is_heading = len(above) > 1 or above[0].lower() in _HEADINGS
        if is_heading and first[0] and not _is_heading(first[0]):
            return [Row(rows[start - 1].line, JOINT.join(["", *above])), *rows[start:]]
    return rows[start:]


def _is_heading(cell: str) -> bool:
    return cell.lower() in _HEADINGS or heads_names(cell)


def _header_rows(table: Table, asked: set[str], count: int) -> int:
    """Return how many rows stand above the labels: titles, if there is one column, and a header.

    A row with a cell that recurs further down is a label. Any other goes if it looks like a
    heading, or if just as many labels as points are then left.
    """
    columns, length = [table.cells(index) for index in range(table.width)], len(table.rows)
    is_numeric = [2 * sum(is_number(c) for c in cells) > length for cells in columns]
    above = 0
    for seen, row in enumerate(table.rows[:-2][:10], start=1):
        cells = row.cells
        if len(cells) > 1 and (not cells[0] or heads_names(cells[0])):
            return seen
        if above and not cells:  # A spreadsheet's blank row, below a title.
            above = seen
            continue
        if any(others.count(cell) > 1 for cell, others in zip(cells, columns, strict=False)):
            break
        is_named = any(
            cell.lower() in LABEL_WORDS or (cell in asked and is_word(cell)) for cell in cells
        )
        if is_named or (length != count and any(map(_is_heading, cells))):
            return seen
        if length - seen == count and (row.words or cells[:1] in ([], ["0"])):
            return seen
        if length != count and any(map(is_word, compress(cells, is_numeric))):
            above = seen
    return above


def choose_in_label_file(columns: list[Column], request: Request) -> None:
    """Give a label file's columns their roles. If none repeats, the last of two has the labels."""
    request.assign(columns)
    headed = [c for c in columns if c.holds_labels or c.heading.lower() in LABEL_WORDS]
    choose_labels([c for c in columns if c.role or c in headed or repeats(c.cells)])
    free = [column for column in columns if not column.role]
    if all(column.role != "labels" for column in columns):
        if not free or len(free) > (2 if free[0].number else 1):
            raise _which_column(free)
        free[-1].role = "labels"


def match_labels(contents: Contents, columns: list[Column], source: str) -> None:
    """Give `contents` the columns of a label file, in the order of its points."""
    count = next(len(column.cells) for column in columns if column.role == "labels")
    if any(c.role in ("groups", "split") and len(c.cells) != count for c in columns):
        raise ValueError("Groups and a split need a column that is as long as the labels'.")
    columns = [column for column in columns if len(column.cells) == count]
    keys = [
        c
        for c in best_names(columns)
        if c.role not in ("labels", "dropped", "kept")
        if (is_discrete(c.cells) and not repeats(c.cells))
        or (heads_names(c.heading) and not c.role and not repeats(c.cells))
    ]
    order, key = _by_name(contents, keys) or _by_position(contents, keys, count)
    how = f"by the names in {key.place}" if key else "by position"
    for column in contents.side:  # The second file's labels replace any in the first.
        column.role = "" if column.role == "labels" else column.role
    for c in (column for column in columns if column is not key or column.role):
        lines = [c.lines[i] for i in order if c.lines]
        cells = [c.cells[i] for i in order]
        contents.side.append(replace(c, cells=cells, lines=lines, source=source))
        if c.role == "labels":
            start = f" from line {c.lines[0]}" if c.lines else ""
            contents.notes.append(f"labels in {source}, {c.place}{start}, matched {how}")


def _by_name(contents: Contents, keys: list[Column]) -> tuple[list[int], Column] | None:
    """Return each point's row in the label file, by whichever key holds the matrix's names."""
    real = [key for key in keys if not are_automatic(key.cells)]
    is_unnamed = not contents.names or are_automatic(contents.names)
    if real and is_unnamed and (listed := _listed_names(contents, real[0])):
        contents.names, is_unnamed = listed, False
    points = contents.names
    # Row numbers say nothing about which labels of a longer list are meant.
    keys = real or ([] if is_unnamed else keys)
    orders = {key: order for key in keys if (order := positions(points, key.cells))}
    if len({tuple(order) for order in orders.values()}) > 1:
        readings = {flag("drop_columns", key.key): f"{key.place} is not used" for key in orders}
        raise refusal("Several columns hold the matrix's names, in different orders.", readings)
    for key, order in orders.items():
        return order, key
    if real and not is_unnamed and all_differ(points):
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
    text = "\n".join(line for _, (_, line) in sorted(contents.skipped.items())).replace("_", " ")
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


def _by_position(contents: Contents, keys: list[Column], count: int) -> tuple[list[int], None]:
    """Return the label file's own order, unless there is a sign that the matrix has another."""
    if count != len(contents.matrix):
        raise ValueError(
            f"There are {count} labels for {len(contents.matrix)} points. If the first one is a "
            "header, change it to 'label'. Start any note with '# '. If the matrix has a header of "
            "numbers, use --header. If it is a triangle without its diagonal, use --kind distances "
            "or --diagonal."
        )
    # Whole numbers with a few repeats are a measurement, such as the age.
    could_name = [key for key in keys if all_differ(key.cells) or is_text(key.cells)]
    if real := [key for key in could_name if not are_automatic(key.cells)]:
        raise ValueError(
            f"The labels have names ({some(real[0].cells, 3)}) and the matrix has none, so their "
            "orders may differ. Give the matrix's rows those names. If the order is the same, use "
            f"{flag('drop_columns', *(key.key for key in real))} to match them by position."
        )
    if not contents.is_ordered:
        raise ValueError(
            "The list of pairs gives the points no clear order. Put each point's name beside its "
            "label."
        )
    return list(range(count)), None
