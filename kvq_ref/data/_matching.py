"""Give each point of a matrix its label from a second file."""

from kvq_ref.data._checks.names import are_automatic, check_names, positions, some
from kvq_ref.data._contents import Contents, Labelling


def match_labels(contents: Contents, labelling: Labelling) -> Contents:
    """Match by name if both files name the points, and by position otherwise."""
    points, labelled = contents.names, labelling.names
    if labelled is not None:
        check_names(labelled, len(labelling.labels))
    if points is not None and labelled is not None:
        if len(set(points)) < len(points):
            return contents._replace(labels=labelling.labels)  # Dataset names the duplicates.
        order = positions(points, labelled)
        # Row numbers say nothing about which labels of a longer list are meant.
        only_numbered = are_automatic(points) and are_automatic(labelled)
        if order is not None and not only_numbered:
            labels = [labelling.labels[position] for position in order]
            return Contents(contents.matrix, labels, points)
        if not are_automatic(points) and not are_automatic(labelled):
            raise _unmatched(contents, labelling)
    _check_positions(len(contents.matrix), labelling)
    names = labelled if points is None or (labelled and are_automatic(points)) else points
    return Contents(contents.matrix, labelling.labels, names)


def _unmatched(contents: Contents, labelling: Labelling) -> ValueError:
    points, labelled = contents.names or (), labelling.names or ()
    lacking = sorted(set(points) - set(labelled))
    unused = sorted(set(labelled) - set(points))
    hint = f" It has {some(unused)}, which the matrix has not." if unused else ""
    return ValueError(
        f"Labels are matched by name, but this file has none for {some(lacking)}.{hint} "
        "Use the same names in both files."
    )


def _check_positions(count: int, labelling: Labelling) -> None:
    if len(labelling.labels) != count:
        hint = (
            " If the first one is a header, delete it or change it to 'label'. If the matrix is a "
            'triangle of distances without its diagonal, use --kind distances (kind="distances").'
        )
        raise ValueError(
            f"There are {len(labelling.labels)} labels for {count} points. Give one label for "
            f"each row of the matrix.{hint if len(labelling.labels) == count + 1 else ''}"
        )
    names = labelling.names or ()
    if names and all(name.isdecimal() for name in names) and not are_automatic(names):
        in_order = sorted(names, key=int)
        if are_automatic(in_order):
            raise ValueError(
                "The labels are numbered out of order, and the matrix has no such names to match. "
                "Sort the labels as the rows of the matrix, and leave out the numbers."
            )
