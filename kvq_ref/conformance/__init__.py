"""The oracle: is another implementation right and, if not, where is it wrong?

>>> from kvq_ref import sparse
>>> from kvq_ref.conformance import check
>>> check(omp=sparse.omp, cases=30)["omp"].verdict
'passed'
"""

from kvq_ref.conformance import strategies
from kvq_ref.conformance._check import as_tests, check, check_case
from kvq_ref.conformance._identities import check_isometry, check_metric
from kvq_ref.conformance._json.answers import verify
from kvq_ref.conformance._json.vectors import write_vectors
from kvq_ref.conformance._judges.conventions import Conventions
from kvq_ref.conformance._reporting.failure import Failure
from kvq_ref.conformance._reporting.report import Report, Result
from kvq_ref.conformance._runs.driving import stateful
from kvq_ref.conformance._runs.replay import replay

__all__ = [
    "Conventions",
    "Failure",
    "Report",
    "Result",
    "as_tests",
    "check",
    "check_case",
    "check_isometry",
    "check_metric",
    "replay",
    "stateful",
    "strategies",
    "verify",
    "write_vectors",
]
