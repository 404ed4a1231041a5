"""Hand a file to the reader for its format, which its content decides and not its name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kvq_ref.data._checks.columns import some
from kvq_ref.data._checks.labels import Labelling, match_labels
from kvq_ref.data._contents import LABEL_WORDS, Contents, Request
from kvq_ref.data._formats.arrays import array_contents, array_labelling
from kvq_ref.data._formats.libsvm import libsvm_contents
from kvq_ref.data._formats.pairs import pair_contents
from kvq_ref.data._formats.phylip import phylip_contents
from kvq_ref.data._formats.triangles import condensed_contents
from kvq_ref.data._sources.archives import variables
from kvq_ref.data._sources.text import open_text
from kvq_ref.data._sources.workbooks import choose_sheet, sheets
from kvq_ref.data._tables.labels import table_labelling
from kvq_ref.data._tables.matrix import table_contents

FilePath = str | os.PathLike[str]

#: The forms that text may have, for each kind. Each reader returns None for another's.
_READERS = {"vectors": [libsvm_contents], "block": [libsvm_contents, pair_contents]}
_SQUARE_READERS = [libsvm_contents, condensed_contents, phylip_contents, pair_contents]


def read_contents(path: Path, request: Request) -> Contents:
    """Read a matrix file."""
    if (arrays := variables(path)) is not None:
        return array_contents(arrays, request)
    book = sheets(path)
    text = choose_sheet(book, request.variable) if book else open_text(path)
    found = (read(text, request) for read in _READERS.get(request.kind, _SQUARE_READERS))
    if contents := next(filter(None, found), None):
        contents.skipped = sorted({*contents.skipped, *text.comments})
    elif request.variable is not None and not book:
        raise ValueError("This is a single table, so --variable (variable=) has nothing to choose.")
    else:
        contents = table_contents(text, request)
    contents.account[0] += f" in sheet {text.sheet!r}" if book else ""
    for name in book:
        if request.needs_labels and contents.labels is None and name.lower() in LABEL_WORDS:
            labelling = table_labelling(book[name], None, len(contents.matrix))
            match_labels(contents, labelling, f"sheet {name!r}")
    return contents


def read_labelling(path: Path, column: str | int | None, count: int | None) -> Labelling:
    """Read a label file. `count` is the number of points, if it is known."""
    column = None if column is None else str(column)
    if (arrays := variables(path)) is not None:
        return array_labelling(arrays, column, count)
    book = sheets(path)
    text = choose_sheet(book, None, for_labels=True) if book else open_text(path)
    return table_labelling(text, column, count)


def account(path: Path, contents: Contents, what: str) -> str:
    """Say in one line how a file was understood."""
    lines, (first, *others) = contents.skipped, contents.account
    skipped = f"line{'s' * (len(lines) > 1)} {some(lines)}" if lines else "no line"
    others += ["no names"] * (not contents.names) + [f"skipped {skipped}"]
    rows, columns = contents.matrix.shape
    return "; ".join([f"{path.name}: {rows} x {columns} {what} from {first}", *others])


@contextmanager
def opened(name: FilePath) -> Iterator[Path]:
    """Yield the path of a file that exists, and put its name before any error."""
    if not isinstance(name, str | os.PathLike):
        raise ValueError("Expected a path. For arrays, use Dataset(name, matrix, labels).")
    path = Path(os.path.expanduser(name))
    try:
        if not path.is_file():
            found = "a folder or a pipe, not a file" if path.exists() else "no such file"
            raise ValueError(f"There is {found}. Check the path.")
        yield path
    except OSError as error:
        raise ValueError(f"{path}: The file cannot be read ({error.strerror}).") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
