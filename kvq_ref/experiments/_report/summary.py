"""What a comparison says, in a sentence or two that are computed from its rows."""

from collections.abc import Sequence

from kvq_ref.experiments._results.rows import Row, distinct, find, select
from kvq_ref.experiments._results.stored import Results

#: A test error this far above the dense model's still counts as near it.
NEAR = 0.02


def comparison_sentences(results: Results) -> list[str]:
    """Return a paragraph for each correction."""
    corrections, paragraphs = distinct(results.rows, "correction"), []
    for correction in corrections:
        rows = select(results.rows, correction=correction)
        text = " ".join(filter(None, [_errors(rows), _greed(rows)]))
        paragraphs.append(f"({correction}) {text}" if len(corrections) > 1 else text)
    return paragraphs


def is_near(error: float, dense: float) -> bool:
    """Say whether a test error is at most `NEAR` above the dense model's, rounding aside."""
    return error <= dense + NEAR + 1e-12


def _errors(rows: Sequence[Row]) -> str:
    """Say how few exemplars come near the dense model."""
    done = [row for row in rows if row["test_error"] is not None]
    if not done:
        return "Nothing could be computed."
    dense, sparse = find(done, method="dense"), [row for row in done if row["source"]]
    if dense is None or not sparse:
        return f"The least test error is that of {_described(min(done, key=_error))}."
    start = f"The dense model errs {_error(dense):.1%} with {dense['nonzeros']:.0f} non-zeros"
    near = [row for row in sparse if is_near(_error(row), _error(dense))]
    if not near:
        return (
            f"{start} a prototype; no approximation comes within {100 * NEAR:g} points of that, "
            f"and the nearest is {_described(min(sparse, key=_error))}."
        )
    best = min(near, key=lambda row: (row["k"], _error(row)))
    few = "1 exemplar comes" if best["k"] == 1 else f"{best['k']} exemplars come"
    return (
        f"{start} a prototype; {few} within {100 * NEAR:g} points of that, "
        f"best by {best['method']} ({_error(best):.1%})."
    )


def _greed(rows: Sequence[Row]) -> str:
    """Say how far the greedy methods and truncation are from their optima, at the largest k."""
    rated = [
        row
        for row in rows
        if row["ratio"] is not None and row["method"] in ("greedy_hull", "omp", "truncated_hull")
    ]
    if not rated:
        return ""
    k = max(distinct(rated, "k"))
    ratios = ", ".join(f"{row['ratio']:.2f} for {row['method']}" for row in select(rated, k=k))
    return f"At k = {k}, the approximation error as a multiple of the optimum's is {ratios}."


def _error(row: Row) -> float:
    return row["test_error"]


def _described(row: Row) -> str:
    at = "" if row["k"] is None else f" at k = {row['k']}"
    return f"{row['method']}{at} ({_error(row):.1%})"
