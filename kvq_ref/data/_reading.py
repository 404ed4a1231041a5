"""Hand a file to the reader for its format, which its content decides and not its name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kvq_ref.data._checks.columns import some
from kvq_ref.data._contents import LABEL_WORDS, Column, Contents, Request
from kvq_ref.data._formats.arrays import array_contents, array_labels
from kvq_ref.data._formats.condensed import condensed_contents
from kvq_ref.data._formats.libsvm import libsvm_contents
from kvq_ref.data._formats.pairs import pair_contents
from kvq_ref.data._formats.phylip import phylip_contents
from kvq_ref.data._labelling import match_labels
from kvq_ref.data._sources.archives import variables
from kvq_ref.data._sources.text import NOT_TEXT, open_text
from kvq_ref.data._sources.workbooks import choose_sheet, sheets
from kvq_ref.data._tables.labels import table_labels
from kvq_ref.data._tables.matrix import table_contents

FilePath = str | os.PathLike[str]

#: The formats to try before a plain table. Each reader returns None for text in another format.
_READERS = {"vectors": [libsvm_contents], "block": [libsvm_contents, pair_contents]}
_SQUARE_READERS = [libsvm_contents, condensed_contents, phylip_contents, pair_contents]


def read_files(path: FilePath, labels: FilePath | None, request: Request) -> Contents:
    """Read a matrix file, and match the labels of a second file to its points if there is one."""
    with opened(path if labels is None else labels):  # Report a mistyped name before a long read.
        pass
    with opened(path) as file:
        contents = _read_matrix_file(file, request._replace(roles={}) if labels else request)
    if labels is not None:
        with opened(labels) as file:
            match_labels(contents, *read_label_file(file, request, len(contents.matrix)))
    return contents


def _read_matrix_file(path: Path, request: Request) -> Contents:
    if (arrays := variables(path)) is not None:
        return array_contents(arrays, request)
    book = sheets(path, request.variable)
    text = choose_sheet(book, request.variable) if book else open_text(path, request.encoding)
    request = request._replace(variable=None) if request.variable in book else request
    found = (read(text, request) for read in _READERS.get(request.kind, _SQUARE_READERS))
    if contents := next(filter(None, found), None):
        contents.skipped |= text.comments
    elif request.variable is None:
        contents = table_contents(text, request)
    else:
        has = f"the sheets {some(list(book))}" if book else "a single table"
        raise ValueError(f"There is nothing for --variable (variable=) to choose. It has {has}.")
    contents.notes[0] += text.origin
    for name in (name for name in book if name.lower() in LABEL_WORDS and book[name] is not text):
        if "labels" in request.roles and all(c.role != "labels" for c in contents.side):
            columns = table_labels(book[name], request, len(contents.matrix))
            match_labels(contents, columns, f"sheet {name!r}")
    return contents


def read_label_file(path: Path, request: Request, count: int = 0) -> tuple[list[Column], str]:
    """Return a label file's columns and its description. `count` is the number of points, or 0."""
    if (arrays := variables(path)) is not None:
        return array_labels(arrays, request, count), path.name
    book = sheets(path, None)
    text = choose_sheet(book, None, for_labels=True) if book else open_text(path, request.encoding)
    return table_labels(text, request, count), path.name + text.origin


def reading_line(path: FilePath, contents: Contents, what: str) -> str:
    """Say in one line how a file was understood."""
    lines, (first, *others) = sorted(contents.skipped), contents.notes
    skipped = f"line{'s' * (len(lines) > 1)} {some(lines)}" if lines else "no line"
    others += ["no names"] * (not contents.names) + [f"skipped {skipped}"]
    rows, columns = contents.matrix.shape
    return "; ".join([f"{Path(path).name}: {rows} x {columns} {what} from {first}", *others])


@contextmanager
def opened(name: FilePath) -> Iterator[Path]:
    """Yield the path of a file that exists, and put that path before any error."""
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
    except UnicodeError as error:
        raise ValueError(f"{path}: {NOT_TEXT} ({error})") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
