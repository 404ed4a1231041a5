"""Give each point of a matrix its label from a second file."""

from kvq_ref.data._checks.cells import all_differ
from kvq_ref.data._checks.names import are_automatic, check_names, positions, some
from kvq_ref.data._contents import HEADER_OPTION, Contents, Labelling, doubt


def match_labels(contents: Contents, labelling: Labelling, source: str) -> None:
    """Match by whichever list holds the matrix's names, and by position if either has none."""
    points = contents.names or []
    # Row numbers say nothing about which labels of a longer list are meant.
    real = {place: key for place, key in labelling.keys.items() if not are_automatic(key)}
    keys = real or ({} if are_automatic(points) else labelling.keys)
    matches = {
        place: [labelling.labels[position] for position in order]
        for place, key in keys.items()
        if points and (order := positions(points, key)) is not None
    }
    if matches:
        place, contents.labels = next(iter(matches.items()))
        if any(labels != contents.labels for labels in matches.values()):
            doubt(f"The matrix's names are in {' and '.join(matches)}. The first was used.")
        how = f"by the names in {place}"
    elif real and points and all_differ(points) and not are_automatic(points):
        closest = max(real.values(), key=lambda key: len(set(key) & set(points)))
        names = set(check_names(closest, len(closest)))
        unused = sorted(names - set(points))
        hint = f" It has {some(unused)}, which the matrix has not." if unused else ""
        raise ValueError(
            f"Labels are matched by name, but this file has none for "
            f"{some(sorted(set(points) - names))}.{hint} Use the same names in both files."
        )
    else:
        _check_positions(contents, len(labelling.labels), list(real.values()))
        contents.labels, how = labelling.labels, "by position"
        if real and (not points or are_automatic(points)):
            place, contents.names = next(iter(real.items()))
            how += f", with the names in {place}"
    contents.account.append(f"labels in {source}, {labelling.place}, matched {how}")


def _check_positions(contents: Contents, count: int, keys: list[list[str]]) -> None:
    if count != len(contents.matrix):
        hint = {
            1: " If the first one is a header, delete it or change it to 'label'. If the matrix is "
            "a triangle of distances without its diagonal, use --kind distances (kind=).",
            -1: f" If the matrix's first row is a header, say so with {HEADER_OPTION}.",
        }
        raise ValueError(
            f"There are {count} labels for {len(contents.matrix)} points. Give one label for each "
            f"row of the matrix.{hint.get(count - len(contents.matrix), '')}"
        )
    if not contents.is_ordered:
        doubt(
            "The list of pairs gives the points no clear order, so the labels went to "
            f"{some(contents.names or [])}, in that order. Put each name beside its label."
        )
    if any(all(map(str.isdecimal, key)) and are_automatic(sorted(key, key=int)) for key in keys):
        message = (
            "The labels are numbered out of order, and the matrix has no such names to match. "
            "Sort the labels as the rows of the matrix, and leave out the numbers."
        )
        if len(keys) == 1:
            raise ValueError(message)
        doubt(message)
