"""Text that is no plain table: ARFF, LIBSVM, a condensed vector, PHYLIP and lists of pairs.

Each reader returns None for text in another format.
"""

import csv
import io
import re
from dataclasses import replace
from functools import partial
from itertools import islice
from math import isqrt

import numpy as np
import pandas as pd
from scipy.io import arff
from sklearn.datasets import load_svmlight_file

from kvq_ref._util.arrays import Indices, Matrix, Vector, rounding
from kvq_ref._util.names import are_automatic
from kvq_ref.data._cells import all_differ, as_text, is_discrete, is_text, is_word
from kvq_ref.data._contents import Column, Contents, Request, array_contents, matching, no_column
from kvq_ref.data._matrices import as_matrix, condensed_points, fill_diagonal
from kvq_ref.data._refusals import MAX_POINTS, check_size, flag, refusal
from kvq_ref.data._tables import table_contents
from kvq_ref.data._text import HEAD, JOINT, BadCell, Row, Text, parse

_LIBSVM_LINE = re.compile(r"\s*([-+.\deE]+(?!\S))?(\s*(\d+|qid):\S*)*\s*(\d*|#.*)")

#: What follows the two names in the lists of Mash, fastANI, skani and BLAST. The value comes first.
_KNOWN_LISTS = re.compile(r"\S+ \S+ \d+/\d+|\d+\.\d+ \d+ \d+|\S+( \d+){7} \S+ \S+|ANI Align_\S+ .*")


def other_format(text: Text, request: Request) -> Contents | None:
    """Read text in the first of these formats that it has, if any."""
    readers = [_arff, _libsvm]
    readers += [_condensed, _phylip] * request.is_square
    readers += [_pairs] * (request.kind != "vectors")
    return next(filter(None, (read(text, request) for read in readers)), None)


def _arff(text: Text, request: Request) -> Contents | None:
    """Read Weka's format. As in Weka, the class is the last attribute, if that is nominal."""
    lines = (line.strip() for _, line in text.all_lines() if not line.lstrip().startswith("%"))
    if not (first := next(lines, "")).lower().startswith("@relation"):
        return None
    # SciPy would keep the spaces around a comma or a brace.
    content = re.sub(r" *([,}]) *|(\{) +", r"\1\2", "\n".join([first, *lines]))
    # It also takes the kind of quote from the first row, and the double one if that has none.
    content = re.sub(r"(?is)\n@data\s+[^'\n]+\n.*", lambda rows: rows[0].replace("'", '"'), content)
    try:
        records, meta = arff.loadarff(io.StringIO(content))
    except (OSError, ValueError, IndexError, NotImplementedError, StopIteration) as error:
        raise ValueError(
            f"SciPy cannot read this ARFF file ({error}). It takes no strings, sparse rows or "
            "letters beyond ASCII. Export the data as CSV."
        ) from None
    names, table = [name.strip("'\"") for name in meta.names()], io.StringIO()
    if longer := re.search(rf"(?m)^[^@,'\"\n]*(,[^,'\"\n]+){{{len(names)},}}$", content):
        raise ValueError(f"The row {longer[0][:40]!r} has more values than there are attributes.")
    rows = [names, *([as_text(value).strip("'") for value in row] for row in records.tolist())]
    csv.writer(table, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    is_open = "labels" not in request.roles and "class" not in map(str.lower, names)
    if is_open and meta.types()[-1] == "nominal":
        request = replace(request, roles={"labels": len(names), **request.roles})
    source = Text(partial(io.StringIO, table.getvalue()), ",")
    try:
        contents = table_contents(source, replace(request, header=True))
    except ValueError as error:
        raise ValueError(f"{error} Here @data counts as line 1.") from None
    contents.notes[:2] = ["ARFF"]
    return contents


def _libsvm(text: Text, request: Request) -> Contents | None:
    """Read lines ``label 1:x₁ 2:x₂``. Those of a precomputed kernel start with 0:i, their row."""
    head = [line.rpartition(" ")[0] if len(line) > 250 else line for line in text.head]
    has_entries = any(re.match(r"[^#]*:", line) for line in head)
    if not (has_entries and all(map(_LIBSVM_LINE.fullmatch, head))):
        return None
    lines = [line.replace(" 0:?", " 0:1") for _, line in islice(text.lines(), MAX_POINTS + 1)]
    check_size(len(lines))
    has_labels = not all(":" in line.split()[0] for line in lines)
    content = "\n".join(line if has_labels else f"0 {line}" for line in lines)
    try:
        table, labels = load_svmlight_file(io.BytesIO(content.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"Each line must read 'label 1:value 2:value ...' ({error}).") from None
    check_size(len(labels), table.shape[1] - 1)
    matrix = table.toarray()
    serials = matrix[:, 0]
    is_serial = np.isin(serials, np.arange(1, len(matrix.T))).all() and all_differ([*serials])
    if request.is_square and is_serial:
        matrix = matrix[:, serials.astype(int)]  # Lines may be any subset, in any order.
    elif request.is_square and serials.any() and len(matrix) != len(matrix.T):
        raise ValueError(
            f"Each line's serial number, 0:i, must be its own among the {len(matrix.T) - 1} "
            "columns. If the rows are vectors, use --kind vectors (kind=)."
        )
    else:
        matrix, start = _libsvm_columns(matrix, request)
    is_named = request.kind == "vectors" or all(
        name.endswith(":") for name in request.columns or "?"
    )
    headings = [f"{start + index}:" for index in range(len(matrix.T))] if is_named else []
    side = [Column("label", 0, [*map(as_text, labels)])] * has_labels
    contents = array_contents(matrix, headings, side, request, "LIBSVM, with 0 for any gap")
    if request.is_square:
        fill_diagonal(contents.matrix, request.kind, request.diagonal)
    return contents


def _libsvm_columns(matrix: Matrix, request: Request) -> tuple[Matrix, int]:
    """Return the features and the first one's index. New objects get all that the model has."""
    start = int(not matrix[:, 0].any())  # LIBSVM counts from 1, and scikit-learn from 0.
    width = len(matrix.T) - start
    if known := [int(name[:-1]) for name in request.columns if re.fullmatch(r"\d+:", name)]:
        for index in np.flatnonzero(matrix.any(axis=0)).tolist():
            if (
                not min(known) <= index <= max(known)
                and (f"{index}:", "dropped") not in request.marks
            ):
                raise ValueError(
                    f"The model's features go from {min(known)}: to {max(known)}:, but this file "
                    f"has {index}:. Number them alike, or use {flag('drop_columns', f'{index}:')}."
                )
        start = min(start, *known)
        width = max(len(matrix.T), max(known) + 1) - start
    elif request.widths:
        if len(request.widths) > 1 or len(matrix.T) - 1 in request.widths:
            start = int(start or not (matrix[:, 0] % 1).any())  # 0:i is a serial number.
        width = len(matrix.T) - start
        width = width if width in request.widths else max(width, *request.widths)
    return np.pad(matrix, [(0, 0), (0, start + width - len(matrix.T))])[:, start:], start


def _condensed(text: Text, request: Request) -> Contents | None:
    """Read one row or column of numbers, as ``pdist`` gives. A column may have row numbers."""
    top, *others = text.sample
    body = [row for row in others if row.words < row.width]
    is_numbered = len(others) > 2 and are_automatic([row.cell(0) for row in others])
    is_column = len(body) > 1 and all(row.width == 1 + is_numbered for row in body)
    if not is_column and (others or top.width - top.words < 2):
        return None
    mark = text.delimiter.strip(" ") or "."  # Spaces may be padding.
    size = text.length - HEAD if is_column else next(text.lines())[1].count(mark)
    check_size(isqrt(2 * max(size, 0)) + 1)
    rows, _ = text.rows()
    column = int(is_numbered)
    if not is_column:
        rows = [Row(rows[0].line, cell) for cell in rows[0].cells]
    above = next(
        i for i, row in enumerate(rows) if row.cell(column) and not is_word(row.cell(column))
    )
    is_pandas_header = rows[above].cell(column) == "0" and condensed_points(
        (len(rows) - above - 1,)
    )
    above += bool(is_pandas_header if request.header is None else request.header and not above)
    matrix = as_matrix(_values(rows[above:], column, text, request), request.kind, request.diagonal)
    skipped = {row.line: ("header", row.text) for row in rows[:above]}
    return Contents(matrix, ["a condensed vector"], skipped=skipped)


def _values(rows: list[Row], column: int, text: Text, request: Request) -> Vector:
    """Return the numbers in one column, which may have no gap."""
    values = parse(rows, [column], text, request).ravel()
    for index in np.flatnonzero(~np.isfinite(values)):
        raise BadCell(rows[index], column)
    return values


def _phylip(text: Text, request: Request) -> Contents | None:
    """Read the number of points, then rows that may wrap and whose names have no quotes."""
    top, head = text.head[0], "\n".join(text.head[1:])
    if not re.fullmatch(r"\s*[1-9][0-9]*\s*", top) or not head or '"' in head:
        return None
    count, first, decimals = int(top), head.split()[0], _fixed_decimals(head)
    # In "3 / 1 / 2 0.5 / 3 0.2 0.7", whole numbers name the rows of a triangle.
    is_numbered = re.match(r"\s*\d+\s*\n\d+\s+\d*\.", head) and not re.search(r"\n\d*\.", head)
    has_names = is_word(first) or (first.isdigit() and (decimals or is_numbered))
    if not has_names or _has_header(text, count) or not (is_numbered or text.delimiter in " \t"):
        return None
    # With tabs and a line for each point, the cells are already told apart.
    if is_numbered or text.delimiter == " " or sum(1 for _ in text.lines()) > count + 1:
        check_size(min(count, text.length))
        text = Text(partial(io.StringIO, _as_table(text, decimals)), "\t")
    contents = table_contents(text, replace(request, row_names=True, header=False))
    contents.notes[:2] = [f"PHYLIP, {contents.notes[0].partition(' split')[0]}"]
    return contents


def _has_header(text: Text, count: int) -> bool:
    """Say whether the line below the count names the columns, and is no name with spaces."""
    _, top, *rows = text.sample
    names = [row.cell(0) for row in rows]
    lists_names = len(names) > 2 and all_differ(names) and {*names} <= {*top.cells}
    return (lists_names and top.words > 2) or (
        top.words >= count and (count > 3 or len(rows) == count)
    )


def _fixed_decimals(head: str) -> int:
    """Return the decimals of the numbers if all have the same, as most programs write, or 0."""
    lengths = {len(digits) for digits in re.findall(r"\s-?\d+\.(\d+)(?=[ \t])", head + " ")}
    return lengths.pop() if len(lengths) == 1 and not re.search(r"\s\d+\.\d+ +\d+ ", head) else 0


def _as_table(text: Text, decimals: int) -> str:
    """Put each row on one line, with tabs between its cells. Every line keeps its number."""
    # Among numbers with fixed decimals, a whole one is part of a name, as in "strain 12".
    number = r"(-?\d*\.\d+(e.\d+)?|nan|NA)(?!\S)" if decimals else r"-?[\d.]+(e.\d+)?(?!\S)"
    # Strict PHYLIP pads a name to ten letters, so two spaces end it, also after "strain 12".
    padded_name = r"(?=.{8,9}  )\D\S*( [^\s.]+)*(?=  )"
    # Any other name ends with the line, at a tab, or before the first number.
    ends = ["$", r"\t", rf"\s{number}"]
    if decimals:  # After all ten letters, the number needs no space: "Salmonella0.1234".
        ends.append(rf"(?<=^.{{9}}\S)\d\.\d{{{decimals}}}\b")
    name = re.compile(rf"{padded_name}|.+?(?={'|'.join(ends)})", re.IGNORECASE)
    (top, count), *lines = text.lines()
    rows = {(start := top): [count.strip()]}
    for line, row in lines:
        # A line starts a row with a word or an unindented whole number. Else it continues one.
        if re.match(r"\d+(\s|$)", row) or not re.match(number, row := row.strip(), re.IGNORECASE):
            rows[start := line] = [next(name.finditer(row))[0]]
            row = row.removeprefix(rows[line][0])
        rows[start] += row.split()
    return "\n".join("\t".join(rows.get(line, [])) for line in range(1, start + 1))


def _pairs(text: Text, request: Request) -> Contents | None:
    """Read lines ``a b 0.1``, as Mash, skani, fastANI and BLAST write them."""
    top = text.sample[0].cells
    # R and pandas may number the rows. R's header then lacks the cell above the numbers.
    corner = [""] * (text.sample[0].words == len(top) == text.sample[-1].width - 1 > 2)
    top = corner + top
    start = int(len(top) > 3 and not top[0] and bool(top[1]))
    if not _is_list([row.cells[start:] for row in text.sample], text.length, request):
        return None
    rows, _ = text.rows()
    above = next(
        i
        for i, row in enumerate(rows)
        if row.width > start + 2 and not is_word(row.cell(start + 2))
    )
    # pandas heads the values 0. The two cells before that are then no names of points.
    listed = {cell for row in rows[1:HEAD] for cell in row.cells[start : start + 2]}
    is_pandas = top[start + 2 :] == ["0"] and listed and listed.isdisjoint(top[start : start + 2])
    above = above or int(request.header or bool(is_pandas and (not top[0] or top[0] != top[1])))
    skipped = {
        row.line: ("header" if row is rows[above - 1] else "title", "") for row in rows[:above]
    }
    header, rows = corner + rows[above - 1].cells if above else [], rows[above:]
    column = _value_column(header, rows, start, text, request)

    cells = (row.cell(start + k) for row in rows for k in (0, 1))
    indices, points = pd.factorize(np.fromiter(cells, object))
    check_size(len(points))
    names, (i, j) = points.tolist(), indices.reshape(-1, 2).T
    matrix = _pair_matrix(_values(rows, column, text, request), rows, names, i, j)
    notes = [f"a list of pairs, with the values in column {text.margin + column + 1}"]
    if not request.is_square:
        is_known = np.isin(names, [*request.columns])
        new, old = map(np.unique, (j, i) if is_known[i].mean() > is_known[j].mean() else (i, j))
        columns = [Column(names[index], number) for number, index in enumerate(old, start=1)]
        objects = [names[index] for index in new]
        return Contents(matrix[np.ix_(new, old)], notes, objects, columns, skipped=skipped)
    _complete(matrix, names, request)
    if all(map(str.isdecimal, names)):
        order = np.argsort([int(name) for name in names])
        return Contents(matrix[order][:, order], notes, sorted(names, key=int), skipped=skipped)
    # Only a list that runs through the matrix row by row shows the order of the points.
    is_ordered = any(np.all(np.diff(a * len(names) + b) > 0) for a, b in [(i, j), (j, i)])
    return Contents(matrix, notes, names, skipped=skipped, is_ordered=is_ordered)


def _is_list(sample: list[list[str]], length: int, request: Request) -> bool:
    """Say whether two columns name the points, in rows that cannot be those of a square matrix."""
    body = [
        cells for cells in sample if len(cells) > 2 and 2 not in Row(0, JOINT.join(cells)).others
    ]
    if 2 * len(body) < len(sample) or (width := max(map(len, body))) > 20:
        return False
    first, second, values = ([cells[index] for cells in body] for index in range(3))
    if not request.is_square:
        return is_text(second) and not {*request.columns}.isdisjoint(first + second)
    is_tall = len(body) > width + 1 or (len(body) >= width and not is_discrete(values[:1]))
    is_narrow = width <= max(3, len(body)) or not (all_differ(first) or all_differ(second))
    # A long list may name no point in both columns within its first lines.
    overlap = {*first} & {*second} or 1 in (len({*first}), len({*second})) or length > MAX_POINTS
    has_shape = is_tall or (is_text(second) and is_narrow)
    return bool(overlap) and has_shape and is_discrete(first + second)


def _value_column(
    header: list[str], rows: list[Row], start: int, text: Text, request: Request
) -> int:
    """Return the column that was asked for, or else the only one whose numbers vary."""
    headings = [*header, *[""] * rows[0].width][: rows[0].width]
    columns = [Column(each, text.margin + index + 1) for index, each in enumerate(headings)]
    if request.variable is not None:
        if len(found := matching(str(request.variable), columns)) != 1:
            raise no_column(request.variable, columns, len(found))
        return columns.index(found[0])
    if _KNOWN_LISTS.fullmatch(" ".join((header or rows[0].cells)[start + 2 :])):
        return start + 2
    sample = rows[:: len(rows) // 1000 + 1]
    cells = {index: [row.cell(index) for row in sample] for index in range(start + 2, len(columns))}
    varying = [index for index, each in cells.items() if len({*each}) > 1 and not is_text(each)]
    if len(varying) > 1:
        readings = {flag("variable", columns[i].key): f"it is {columns[i].place}" for i in varying}
        readings["--kind vectors (kind=)"] = "the lines are no pairs, but vectors"
        raise refusal("In this list of pairs, which is the value?", readings)
    return varying[0] if varying else start + 2


def _pair_matrix(
    values: Vector, rows: list[Row], names: list[str], i: Indices, j: Indices
) -> Matrix:
    """Put each value at (i, j), and at (j, i) unless that has its own. The rest is NaN."""
    matrix = np.full((len(names), len(names)), np.nan)
    matrix[i, j] = values
    again = abs(matrix[i, j] - values) > rounding(values)  # listed again with another value
    reverse = abs(matrix[j, i] - values) > rounding(values)
    is_directed = reverse.sum() > (i != j).sum() / 2  # as fastANI's are: averaged later
    for k in np.flatnonzero(again if is_directed else again | reverse).tolist():
        other = matrix[i[k], j[k]] if again[k] else matrix[j[k], i[k]]
        raise ValueError(
            f"The value of the pair {names[i[k]]!r}, {names[j[k]]!r} in line {rows[k].line} is "
            f"{values[k]:g}, but elsewhere {other:g}. Keep one. If the lines are no pairs but "
            "vectors, use --kind vectors (kind=)."
        )
    return np.where(np.isnan(matrix), matrix.T, matrix)


def _complete(matrix: Matrix, names: list[str], request: Request) -> None:
    """Refuse a list that lacks a pair. A point's distance to itself may be left out."""
    if request.kind != "similarities":
        np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal()))
    has_own = request.diagonal is None and not np.isnan(matrix.diagonal()).all()
    if (is_missing := np.triu(np.isnan(matrix), int(not has_own))).any():
        first, second = (names[index] for index in divmod(is_missing.argmax(), len(names)))
        raise ValueError(
            f"The pair {first!r}, {second!r} is missing ({is_missing.sum():,} in all). Many tools "
            "leave out distant pairs: have yours list them all, or add them. If the lines are no "
            "pairs but vectors, use --kind vectors (kind=)."
        )
    fill_diagonal(matrix, request.kind, request.diagonal)
