"""Lists of pairs, ``a b 0.1``, as Mash, skani, fastANI and BLAST write them."""

import numpy as np

from kvq_ref._types import Matrix
from kvq_ref.data._checks.cells import (
    all_differ,
    are_codes,
    bad_cell,
    is_text,
    is_whole,
    is_word,
    to_number,
    to_numbers,
)
from kvq_ref.data._checks.decimals import check_decimals
from kvq_ref.data._checks.limits import MAX_POINTS, check_size
from kvq_ref.data._checks.matrices import rounding
from kvq_ref.data._checks.names import find_column
from kvq_ref.data._contents import Contents, Request, doubt
from kvq_ref.data._formats.triangles import mirror_if_triangle
from kvq_ref.data._sources.text import Text


def pair_contents(text: Text, request: Request) -> Contents | None:
    """Read a list of pairs, or return None for any other file."""
    top = text.sample[0]
    start = int(len(top) > 3 and not top[0] and bool(top[1]))  # Row numbers, from R or pandas.
    if not _is_list([cells[start:] for cells in text.sample], text.length, request):
        return None
    above = next(i for i, cells in enumerate(text.sample) if _is_pair(cells[start:]))
    above += not above and bool(
        top in (["", "", "0"], ["level_0", "level_1", "0"]) or request.header
    )
    header, column = text.sample[above - 1] if above else [], start + 2
    if request.variable is not None and text.sheet is None:
        column = find_column(request.variable, header, len(text.sample[above]))

    points: dict[str, int] = {}
    records, indices, rows = text.records(), [], []
    skipped = [next(records)[0] for _ in range(above)]
    for line, cells in records:
        *pair, cell = ((cells + [""] * (column + 1))[index] for index in (start, start + 1, column))
        indices += [points.setdefault(name, len(points)) for name in pair]
        rows.append((line, cell))
        if len(points) > MAX_POINTS:
            check_size(len(points), len(points))
    names, (i, j) = list(points), np.reshape(indices, (-1, 2)).T
    values = to_numbers([cell for _, cell in rows])

    def pair_in(row: int) -> str:
        return f"The pair {names[i[row]]!r}, {names[j[row]]!r} in line {rows[row][0]}"

    for row in np.flatnonzero(~np.isfinite(values)):
        raise bad_cell(f"{pair_in(row)} has a value that", rows[row][1])
    check_decimals(rows, text.delimiter, request)
    matrix = np.full((len(names), len(names)), np.nan)
    matrix[i, j] = values
    differs = np.abs(matrix[j, i] - values) > rounding(values)
    is_directed = differs.sum() > (i != j).sum() / 2  # as the estimates of fastANI are
    for other in (matrix[i, j], values if is_directed else matrix[j, i]):
        for row in np.flatnonzero(np.abs(other - values) > rounding(values)):
            raise ValueError(
                f"{pair_in(row)} has the value {values[row]:g}, but another line gives "
                f"{other[row]:g}. Keep one. If the rows are vectors, use --kind vectors (kind=)."
            )
    if is_directed:
        row = int(np.nanargmax(np.abs(matrix[j, i] - values)))
        doubt(
            f"{pair_in(row)} has the value {values[row]:g}, but {matrix[j[row], i[row]]:g} in the "
            "other direction. Most pairs differ so, and each was replaced by its mean."
        )
    matrix = np.fmin(matrix, matrix.T) / 2 + np.fmax(matrix, matrix.T) / 2
    account = [f"a list of pairs, with the values in column {column + 1}"]
    if not request.is_square:
        return _block(matrix, names, account, request)
    _complete(matrix, names, request)
    contents = Contents(matrix, account, names, skipped=skipped)
    if all(map(str.isdecimal, names)):
        order = np.argsort([int(name) for name in names])
        contents.matrix, contents.names = matrix[np.ix_(order, order)], sorted(names, key=int)
    else:  # Only a list that runs through the matrix row by row shows the order of the points.
        contents.is_ordered = any(
            np.all(np.diff(a * len(names) + b) > 0) for a, b in [(i, j), (j, i)]
        )
    return contents


def _is_pair(cells: list[str]) -> bool:
    return len(cells) > 2 and not is_word(cells[2])


def _is_list(sample: list[list[str]], length: int, request: Request) -> bool:
    """Say whether two columns name the points, in rows that cannot be those of a square matrix."""
    body = [cells for cells in sample if _is_pair(cells) and to_number(cells[2]) is not None]
    if 2 * len(body) < len(sample) or (width := max(map(len, body))) > 30:
        return False
    first, second, values = ([cells[index] for cells in body] for index in range(3))
    if not request.is_square:
        is_known = any(is_text(c) and request.columns.issuperset(c) for c in (first, second))
        return is_known and are_codes(first) and is_text(second)
    is_tall = len(body) > width + 1 or (len(body) >= width and not is_whole(values[0]))
    recur = is_text(second) and not all_differ(first) and not all_differ(second)
    meet = bool(set(first) & set(second)) or length > MAX_POINTS
    return meet and are_codes(first) and are_codes(second) and (is_tall or recur)


def _complete(matrix: Matrix, names: list[str], request: Request) -> None:
    if request.kind != "similarities":
        np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal()))
    missing = np.argwhere(np.triu(np.isnan(matrix), int(np.isnan(matrix.diagonal()).all())))
    for row, column in missing:
        raise ValueError(
            f"The pair {names[row]!r}, {names[column]!r} is missing ({len(missing):,} in all). "
            "Many tools leave out distant pairs: have yours list them all, or add them."
        )
    mirror_if_triangle(matrix, request)


def _block(matrix: Matrix, names: list[str], account: list[str], request: Request) -> Contents:
    is_known, known = np.array([name in request.columns for name in names]), request.columns
    if is_known.all():
        raise ValueError("Each pair needs one new object, but all names are of training points.")
    new, columns = [n for n in names if n not in known], [n for n in names if n in known]
    return Contents(matrix[np.ix_(~is_known, is_known)], account, new, columns=columns)
