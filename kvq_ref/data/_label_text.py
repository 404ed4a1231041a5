"""Read labels from delimited text."""

from pathlib import Path

from kvq_ref.data._contents import Labelling


def text_labelling(path: Path, column: str | None, count: int | None) -> Labelling:
    """Read one label a line."""
    return Labelling(path.read_text().splitlines())
