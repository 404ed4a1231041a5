"""One triangle of a matrix as a single row or column of text, in the order of ``pdist``."""

from math import isqrt

from kvq_ref.data._checks.cells import finite_numbers, is_word
from kvq_ref.data._checks.columns import is_counting
from kvq_ref.data._checks.decimals import JOINT, check_decimals
from kvq_ref.data._checks.matrices import as_matrix, condensed_points
from kvq_ref.data._contents import Contents, Request, check_size
from kvq_ref.data._sources.text import HEAD, Text


def condensed_contents(text: Text, request: Request) -> Contents | None:
    """Read one row or column of numbers, as ``pdist`` gives. A column may have row numbers."""
    body = [cells for cells in text.sample[1:] if not all(map(is_word, cells))]
    is_numbered = len(text.sample) > 3 and is_counting(["".join(c[:1]) for c in text.sample[1:]])
    is_column = len(body) > 1 and all(len(cells) == 1 + is_numbered for cells in body)
    if not is_column and (len(text.sample) > 1 or sum(not is_word(c) for c in text.sample[0]) < 2):
        return None
    mark = text.delimiter.strip(" ") or "."  # Spaces may be padding.
    size = text.length - HEAD if is_column else next(text.lines())[1].count(mark)
    check_size(isqrt(2 * max(size, 0)) + 1)
    rows = [(line, JOINT.join(cells[is_numbered:])) for line, cells in text.records()]
    above = next((index for index, (_, cell) in enumerate(rows) if cell and not is_word(cell)), 0)
    is_pandas_header = rows[above][1] == "0" and condensed_points((len(rows) - above - 1,))
    above += bool(is_pandas_header if request.header is None else request.header and not above)
    cells = [row for _, row in rows[above:]] if is_column else rows[0][1].split(JOINT)
    values = finite_numbers(cells, lambda index: f"Entry {index + 1} of the condensed vector")
    check_decimals(rows[above:], text.delimiter, request)
    matrix = as_matrix(values, request.kind, request.diagonal)
    return Contents(matrix, ["a condensed vector"], skipped=dict(rows[:above]))
