"""Read a matrix from delimited text."""

from pathlib import Path

import numpy as np

from kvq_ref.data._contents import Contents, Request


def text_contents(path: Path, request: Request) -> Contents:
    """Read comma-separated numbers."""
    return Contents(np.loadtxt(path, delimiter=",", ndmin=2))
