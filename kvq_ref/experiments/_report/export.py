"""Write the results, and their tables as CSV and LaTeX."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kvq_ref._util.files import write_whole
from kvq_ref.experiments._report.latex import latex
from kvq_ref.experiments._report.paper import paper_tables
from kvq_ref.experiments._report.summary import summary
from kvq_ref.experiments._report.tables import Table, equal_k_tables, exemplar_tables, rival_tables
from kvq_ref.experiments._results.stored import Results

_FORMULA_STARTS = ("=", "+", "-", "@")


def tables(results: Results) -> list[Table]:
    """Return every table, in the order in which it is read. The first is the summary."""
    if results.command == "reproduce":
        return paper_tables(results)
    details = [*rival_tables(results), *equal_k_tables(results, "sd"), *exemplar_tables(results)]
    return [summary(results), *details]


def export(results: Results, folder: Path) -> None:
    """Write every file but the figures."""
    write_whole(folder / "results.json", results.to_json())
    write_whole(folder / "results.csv", to_csv([_flat(row) for row in results.rows]))
    write_whole(folder / "results.tex", "\n".join(map(latex, tables(results))))
    if results.exemplars:
        write_whole(folder / "exemplars.csv", to_csv(results.exemplars))


def to_csv(rows: Sequence[dict[str, Any]]) -> bytes:
    """Return the rows in UTF-8, with the byte order mark that Excel needs."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows({name: _as_text(value) for name, value in row.items()} for row in rows)
    return text.getvalue().encode("utf-8-sig", errors="backslashreplace")


def _as_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    """Give each part of a row's comparison with the paper a column."""
    flat = {name: value for name, value in row.items() if name != "paper"}
    for figure, cell in row.get("paper", {}).items():
        flat |= {figure: cell["ours"], f"{figure}_se": cell["standard_error"]}
        flat |= {f"{figure}_paper": cell["printed"], f"{figure}_agrees": cell["agrees"]}
    return flat
