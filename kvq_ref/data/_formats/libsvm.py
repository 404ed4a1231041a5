"""LIBSVM's lines, ``label 0:i 1:K(i,1) 2:K(i,2)``. Only a precomputed kernel has the 0:i."""

import io
import re
from itertools import islice

import numpy as np
from sklearn.datasets import load_svmlight_file

from kvq_ref.data._checks.columns import all_differ
from kvq_ref.data._checks.names import as_text
from kvq_ref.data._contents import MAX_POINTS, Column, Contents, Request, check_size
from kvq_ref.data._sources.text import Text


def libsvm_contents(text: Text, request: Request) -> Contents | None:
    """Read a LIBSVM file, or return None for any other."""
    if not re.match(r"\s*[-+.\deE]+\s+\d+:\S+(\s+\d+:|\s*$)", text.head[0]):
        return None
    check_size(sum(1 for _ in islice(text.lines(), MAX_POINTS + 1)))
    content = "\n".join(line.replace(" 0:?", " 0:1") for _, line in text.lines())
    try:
        table, labels = load_svmlight_file(io.BytesIO(content.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"Each line must read 'label 0:i 1:value ...' ({error}).") from None
    check_size(len(labels), table.shape[1] - 1)
    serials, matrix = table[:, 0].toarray().ravel(), table[:, 1:].toarray()
    is_serial = np.isin(serials, np.arange(1, table.shape[1])).all() and all_differ([*serials])
    if request.is_square and is_serial:
        matrix = matrix[:, serials.astype(int) - 1]  # Lines may be any subset, in any order.
    elif serials.any() and not (request.kind == "block" and len(matrix.T) in request.widths):
        if request.is_square and len(labels) != table.shape[1]:
            raise ValueError(
                f"Each line's serial number, 0:i, must be its own among the {len(matrix.T)} "
                "columns. If the rows are vectors, use --kind vectors (kind=)."
            )
        matrix = table.toarray()  # scikit-learn counts the columns from 0.
    side = [Column("label", "column 1", [*map(as_text, labels)], "labels" * bool(request.roles))]
    return Contents(matrix, ["LIBSVM, with 0 for any gap", "labels in column 1"], side=side)
