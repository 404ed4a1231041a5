"""The experiments behind ``kvq-ref compare`` and ``kvq-ref reproduce``."""

from kvq_ref._util.tables import Table, to_csv
from kvq_ref.experiments._baselines import TunedSVM
from kvq_ref.experiments._compare import check_dataset, compare
from kvq_ref.experiments._methods import (
    CORRECTIONS,
    METHOD_NAMES,
    VECTOR_METHODS,
    dense_model,
    front,
)
from kvq_ref.experiments._reproduce import reproduce
from kvq_ref.experiments._results import SINGLE, Results, Row, distinct, load_results, select
from kvq_ref.experiments._run import FIGURE_NAMES
from kvq_ref.experiments._tables import (
    equal_k_rows,
    featured,
    report,
    shown_exemplars,
    tables,
    weight,
)

# Only these are promised. The other names serve the figures, the command line and the benchmarks.
__all__ = [
    "CORRECTIONS",
    "METHOD_NAMES",
    "VECTOR_METHODS",
    "Results",
    "compare",
    "load_results",
    "report",
    "reproduce",
]
