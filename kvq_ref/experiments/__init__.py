"""The experiments behind ``kvq-ref compare`` and ``kvq-ref reproduce``."""

from kvq_ref.experiments._compare import compare
from kvq_ref.experiments._plan import CORRECTIONS, METHODS
from kvq_ref.experiments._reproduce import reproduce
from kvq_ref.experiments._results import Results, load_results

__all__ = ["CORRECTIONS", "METHODS", "Results", "compare", "load_results", "reproduce"]
