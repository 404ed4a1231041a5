"""Writing files whole or not at all, and reading JSON."""

import json
import os
import tempfile
import uuid
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from signal import SIG_IGN, SIGINT, SIGTERM
from typing import Any

from kvq_ref._util.signals import handling


def write_whole(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write one file, so that no interruption leaves half of it."""
    write_together({Path(path): content})


def write_together(files: Mapping[Path, str | bytes]) -> None:
    """Write all of these files, or change none: a full disk leaves no new file beside an old one.

    Each is written under a temporary name, and only then are all renamed.
    """
    partials = {at: at.with_name(f".{at.name}.{uuid.uuid4().hex[:8]}.partial") for at in files}
    try:
        for target, content in files.items():
            with partials[target].open("xb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        with handling(SIG_IGN, SIGINT, SIGTERM):
            for target, partial in partials.items():
                partial.replace(target)
    except OSError as error:  # name the user's file, not the temporary one
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        for partial in filter(Path.exists, partials.values()):
            partial.unlink()


def check_writable(out: Path) -> None:
    """Refuse, before any long work, an ``--out`` at which `write_whole` would fail."""
    try:
        tempfile.TemporaryFile(dir=out.parent).close()
        (out.parent / f".{out.name}.12345678.partial").exists()  # a name can be too long
    except OSError as error:
        raise ValueError(f"{out} cannot be written ({error.strerror}). Change --out.") from None


def parse_json(content: bytes) -> Any:
    """Parse JSON in UTF-8, -16 or -32, or raise a ValueError that says what is wrong with it."""
    try:
        return json.loads(content, object_pairs_hook=_without_repeats)
    except (UnicodeDecodeError, RecursionError):
        raise ValueError("This is not JSON text in UTF-8 or UTF-16.") from None
    except json.JSONDecodeError as error:
        text, rest = error.doc, error.doc[error.pos :]
        if not text.strip():
            raise ValueError("The file is empty.") from None
        if text.count("{") > text.count("}"):
            cure = "The file seems cut short. Did the program that wrote it finish?"
        elif rest.lstrip("+-").lower().startswith(("nan", "inf")):
            cure = "Write null for a number that is not finite."
        else:
            cure = "Write plain JSON: one object, decimal points, no comments, no trailing commas."
        raise ValueError(
            f"Invalid JSON at line {error.lineno}, column {error.colno} ({error.msg}). {cure}"
        ) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise ValueError(f'"{name}" appears {count} times. Keep the one that you mean.')
    return dict(pairs)


def check_replaceable(out: Path, is_ours: Callable[[Path], object], kind: str) -> None:
    """Refuse a path that cannot be written, or that holds a file of another `kind` than ours."""
    if not out.parent.is_dir():
        raise ValueError(f"{out} is in the folder {out.parent}, which does not exist. Make it.")
    check_writable(out)
    with suppress(ValueError, OSError):
        if not out.exists() or (out.is_file() and (not out.stat().st_size or is_ours(out))):
            return
    raise ValueError(f"{out} exists and is no {kind} file that may be replaced. Take another name.")
