"""The flags that describe a matrix file, for every command that reads one."""

import argparse
from typing import Any

from kvq_ref import data
from kvq_ref._cli._terminal import tell

_OPTIONS = ("labels", "kind", "variable", "label_column")


def add_reading_options(parser: Any) -> None:
    """Add the flags to a parser or a group. The command adds its own argument ``matrix``."""
    add, kinds = parser.add_argument, f"{', '.join(data.KINDS)} (default: similarities)"
    add("--labels", metavar="FILE", help="the labels, unless MATRIX holds them")
    add("--kind", choices=data.KINDS, metavar="KIND", help=kinds)
    add("--variable", metavar="NAME", help="the matrix, in a .mat or .npz that holds several")
    add("--label-column", metavar="COLUMN", help="the labels' header, number from 1, or variable")


def read_dataset(arguments: argparse.Namespace) -> data.Dataset:
    """Read MATRIX, and say on standard error how. Without one, return the embedded digits."""
    given = {name: value for name in _OPTIONS if (value := getattr(arguments, name)) is not None}
    if arguments.matrix is None:
        if given:
            flag = next(iter(given)).replace("_", "-")
            raise ValueError(
                f"--{flag} describes a MATRIX, but none was given. Name its file first."
            )
        return data.digits()
    dataset = data.load(arguments.matrix, **given)
    tell(f"{arguments.matrix}: {len(dataset.matrix)} points")
    return dataset
