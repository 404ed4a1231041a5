"""Sparse approximations of a prototype: heuristics, greedy methods and their exact optima."""

from kvq_ref.sparse._certificate import certify
from kvq_ref.sparse._exact import SearchTooLarge, best_subset, exact_hull, exact_l1, exchange
from kvq_ref.sparse._greedy import greedy_hull, omp
from kvq_ref.sparse._heuristics import nearest_exemplars, truncated_hull
from kvq_ref.sparse._hull_bound import hull_bound
from kvq_ref.sparse._problem import Approximation, approximation_error
from kvq_ref.sparse._search import Search
from kvq_ref.sparse._sparsify import METHODS, Sparsified, sparsify
from kvq_ref.sparse._training import sparse_training

__all__ = [
    "Approximation",
    "SearchTooLarge",
    "Sparsified",
    "approximation_error",
    "best_subset",
    "certify",
    "exact_hull",
    "exact_l1",
    "exchange",
    "greedy_hull",
    "hull_bound",
    "nearest_exemplars",
    "omp",
    "sparse_training",
    "sparsify",
    "truncated_hull",
]
