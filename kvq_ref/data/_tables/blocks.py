"""In a file of new objects, a delimiter that ends a line may stand for a gap, or for nothing."""

from kvq_ref.data._checks.cells import is_whole, is_word
from kvq_ref.data._checks.decimals import JOINT
from kvq_ref.data._contents import NAME_WORDS, Request, doubt
from kvq_ref.data._tables.table import Row


def without_closing_delimiters(rows: list[Row], request: Request) -> list[Row]:
    """Drop blank columns at the right, unless the model's number of columns needs them."""
    filled = max(row.text.rstrip(JOINT).count(JOINT) + 1 for row in rows)
    wide = [row for row in rows if row.width >= filled]
    top, last = wide[0], wide[-1]
    names = bool(request.row_names) or is_word(last.cell(0))
    widths = range(filled, min(top.width, last.width) + 1)
    width = next((width for width in widths if width - names in request.widths), filled)
    # "a,b,c / 7,1,2," is also how R writes a row named 7, whose c is blank.
    is_narrowest = width - names == min(request.widths, default=None)
    is_needed = is_narrowest or top.cell(width - 1) in request.columns
    could_name = top.width < last.width if names else is_whole(last.cell(0))
    has_corner = top.cell(0).lower() in NAME_WORDS | {""}
    if last.width > width and could_name and not (is_needed or has_corner):
        doubt(
            "The delimiters at the end of each line were ignored. If they stand for a blank column "
            "and the first one names the rows, head that 'name'. Otherwise delete them."
        )
    lacks_corner = top.width < last.width and not top.cell(width - 1)  # as R's header is
    return [Row(row.line, row.cells[: width - (lacks_corner and row is top)]) for row in rows]
