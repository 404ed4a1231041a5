"""Lists of pairs, ``a b 0.1``, as Mash, skani, fastANI and BLAST write them."""

import re

import numpy as np

from kvq_ref._util.types import Indices, Matrix
from kvq_ref._util.validation import rounding
from kvq_ref.data._checks.cells import finite_numbers, is_whole, is_word, to_number
from kvq_ref.data._checks.columns import all_differ, find_column, is_discrete, is_text
from kvq_ref.data._checks.decimals import check_decimals
from kvq_ref.data._checks.matrices import mirrored
from kvq_ref.data._contents import MAX_POINTS, Contents, Request, check_size, doubt
from kvq_ref.data._sources.text import Text

#: What follows the two names in the lists of Mash, fastANI, skani and BLAST. The value comes first.
_KNOWN_LISTS = re.compile(r"\S+ \S+ \d+/\d+|\d+\.\d+ \d+ \d+|\S+( \d+){7} \S+ \S+|ANI Align_\S+ .*")


def pair_contents(text: Text, request: Request) -> Contents | None:
    """Read a list of pairs, or return None for any other file."""
    top = text.sample[0]
    start = int(len(top) > 3 and not top[0] and bool(top[1]))  # Row numbers, from R or pandas.
    sample = [cells[start:] for cells in text.sample]
    if not _is_list(sample, text.length, request):
        return None
    above = next(i for i, cells in enumerate(sample) if len(cells) > 2 and not is_word(cells[2]))
    is_pandas_header = top in (["", "", "0"], ["level_0", "level_1", "0"])
    above = above or int(request.header or is_pandas_header)
    header = text.sample[above - 1] if above else []
    column = find_column(request.variable or start + 3, header, len(text.sample[above]))
    if request.variable is None and not _KNOWN_LISTS.fullmatch(" ".join(sample[0][2:])):
        others = list(zip(*text.sample[above:], strict=False))[column + 1 :]
        if any(not is_text(cells) and len(set(cells)) > 1 for cells in others):
            doubt(
                f"The pairs' values were read from column {column + 1}, but a later column holds "
                "numbers too. Choose one with --variable (variable=), by its number or its header."
            )

    points: dict[str, int] = {}
    records, indices, rows = text.records(), [], []
    notes = [f"a list of pairs, with the values in column {column + 1}"]
    skipped = {next(records)[0]: "" for _ in range(above)}
    for line, cells in records:
        cells += [""] * (column + 1)
        indices += [points.setdefault(name, len(points)) for name in cells[start : start + 2]]
        rows.append((line, cells[column]))
        check_size(len(points))
    names, (i, j) = list(points), np.reshape(indices, (-1, 2)).T
    matrix = _pair_matrix(rows, names, i, j)
    check_decimals(rows, text.delimiter, request)
    if not request.is_square:
        is_known = np.array([name in request.columns for name in names])
        new, old = map(np.unique, (j, i) if is_known[i].mean() > is_known[j].mean() else (i, j))
        rows_of, columns = [names[index] for index in new], [names[index] for index in old]
        return Contents(matrix[np.ix_(new, old)], notes, rows_of, columns, skipped)
    matrix = mirrored(_complete(matrix, names, request.kind), request)
    if all(map(str.isdecimal, names)):
        order = np.argsort([int(name) for name in names])
        return Contents(matrix[order][:, order], notes, sorted(names, key=int), skipped=skipped)
    # Only a list that runs through the matrix row by row shows the order of the points.
    is_ordered = any(np.all(np.diff(a * len(names) + b) > 0) for a, b in [(i, j), (j, i)])
    return Contents(matrix, notes, names, skipped=skipped, is_ordered=is_ordered)


def _is_list(sample: list[list[str]], length: int, request: Request) -> bool:
    """Say whether two columns name the points, in rows that cannot be those of a square matrix."""
    body = [cells for cells in sample if len(cells) > 2 and to_number(cells[2]) is not None]
    if 2 * len(body) < len(sample) or (width := max(map(len, body))) > 30:
        return False
    first, second, values = ([cells[index] for cells in body] for index in range(3))
    if not request.is_square:
        return is_text(second) and (length > 100 or not request.columns.isdisjoint(first + second))
    is_tall = len(body) > width + 1 or (len(body) >= width and not is_whole(values[0]))
    is_narrow = width <= max(3, len(body)) or not (all_differ(first) or all_differ(second))
    # A long list may name no point in both columns within its first lines.
    overlap = {*first} & {*second} or 1 in (len({*first}), len({*second})) or length > MAX_POINTS
    has_shape = is_tall or (is_text(second) and is_narrow)
    return bool(overlap) and has_shape and is_discrete(first + second)


def _pair_matrix(rows: list[tuple[int, str]], names: list[str], i: Indices, j: Indices) -> Matrix:
    """Put each row's value at (i, j), and at (j, i) unless that has its own. The rest is NaN."""

    def pair(row: int) -> str:
        return f"The value of the pair {names[i[row]]!r}, {names[j[row]]!r} in line {rows[row][0]}"

    values = finite_numbers([cell for _, cell in rows], pair)
    matrix = np.full((len(names), len(names)), np.nan)
    matrix[i, j] = values
    again = abs(matrix[i, j] - values) > rounding(values)  # listed again with another value
    reverse = abs(matrix[j, i] - values) > rounding(values)
    is_directed = reverse.sum() > (i != j).sum() / 2  # as fastANI's are: averaged later
    for row in np.flatnonzero(again if is_directed else again | reverse).tolist():
        other = matrix[i[row], j[row]] if again[row] else matrix[j[row], i[row]]
        raise ValueError(f"{pair(row)} is {values[row]:g}, but elsewhere {other:g}. Keep one.")
    return np.where(np.isnan(matrix), matrix.T, matrix)


def _complete(matrix: Matrix, names: list[str], kind: str) -> Matrix:
    """Refuse a list that lacks a pair. A point's distance to itself may be left out."""
    if kind != "similarities":
        np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal()))
    is_missing = np.triu(np.isnan(matrix), int(np.isnan(matrix.diagonal()).all()))
    if is_missing.any():
        first, second = (names[index] for index in divmod(is_missing.argmax(), len(names)))
        raise ValueError(
            f"The pair {first!r}, {second!r} is missing ({is_missing.sum():,} in all). Many tools "
            "leave out distant pairs: have yours list them all, or add them."
        )
    return matrix
