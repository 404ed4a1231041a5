"""Give each point of a matrix its label from a second file."""

from kvq_ref.data._checks.columns import all_differ, some
from kvq_ref.data._checks.labels import Labelling
from kvq_ref.data._checks.names import are_automatic, check_names, positions
from kvq_ref.data._contents import Contents, doubt


def match_labels(contents: Contents, labelling: Labelling, source: str) -> None:
    """Match by whichever list holds the matrix's names, and by position if either has none."""
    points = contents.names or []
    # Row numbers say nothing about which labels of a longer list are meant.
    real = {place: key for place, key in labelling.keys.items() if not are_automatic(key)}
    keys = real or ({} if are_automatic(points) else labelling.keys)
    orders = {place: order for place, key in keys.items() if (order := positions(points, key))}
    if orders:
        place, order = next(iter(orders.items()))
        contents.labels = [labelling.labels[position] for position in order]
        if any(other != order for other in orders.values()):
            doubt(f"The matrix's names are in {' and '.join(orders)}. The first was used.")
        how = f"by the names in {place}"
    elif real and points and all_differ(points) and not are_automatic(points):
        closest = max(real.values(), key=lambda key: len(set(key) & set(points)))
        names = set(check_names(closest, len(closest)))
        lacking, unused = sorted(set(points) - names), sorted(names - set(points))
        raise ValueError(
            f"Labels are matched by name, but this file has none for {some(lacking)}. It has "
            f"{some(unused) or 'no names'} that the matrix has not. Use the same names in both."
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
        raise ValueError(
            f"There are {count} labels for {len(contents.matrix)} points. If the first one is a "
            "header, change it to 'label'. If the matrix has a header of numbers, use --header. "
            "If it is a triangle without its diagonal, use --kind distances or --diagonal."
        )
    if not contents.is_ordered:
        doubt(
            "The list of pairs gives the points no clear order, so the labels went to "
            f"{some(contents.names or [])}, in that order. Put each name beside its label."
        )
    if any(all(map(str.isdecimal, key)) and are_automatic(sorted(key, key=int)) for key in keys):
        message = "The labels are numbered out of order. Sort them as the matrix, without numbers."
        if len(keys) == 1:
            raise ValueError(message)
        doubt(message)
