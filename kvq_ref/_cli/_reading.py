"""Read the matrix of a command as its flags describe it, and say how it was read."""

import argparse

from kvq_ref import data
from kvq_ref._cli._arguments import keywords
from kvq_ref._cli._terminal import tell


def read_dataset(arguments: argparse.Namespace, *, require_labels: bool = True) -> data.Dataset:
    """Read MATRIX, and say on standard error how. Without one, return the embedded digits."""
    given = keywords(data.load, arguments)
    if arguments.matrix is None:
        if given:
            flag = next(iter(given)).replace("_", "-")
            raise ValueError(
                f"--{flag} describes a MATRIX, but none was given. Name its file first."
            )
        return data.digits()
    dataset = data.load(arguments.matrix, require_labels=require_labels, **given)
    tell(dataset.reading)
    return dataset


def point_names(dataset: data.Dataset) -> tuple[str, ...]:
    """Return the points' names or, without any, their rows counted from 1."""
    return dataset.names or tuple(str(row + 1) for row in range(len(dataset.matrix)))
