"""Figures. Each function draws on the `ax` that it is given, or on a new one, and returns it."""

from kvq_ref.plotting._maps import cluster_files, hit_map, map_files, map_over_data, u_matrix
from kvq_ref.plotting._models import (
    cost_curve,
    decision_regions,
    distance_profile,
    explanation,
    matrix_projection,
    relevances,
    size_curve,
)
from kvq_ref.plotting._results import (
    eigenvalues,
    error_against_k,
    error_against_proximities,
    exemplars,
    save_figures,
)
from kvq_ref.plotting._style import PALETTE

__all__ = [
    "PALETTE",
    "cost_curve",
    "decision_regions",
    "distance_profile",
    "eigenvalues",
    "error_against_k",
    "error_against_proximities",
    "exemplars",
    "explanation",
    "hit_map",
    "map_over_data",
    "matrix_projection",
    "relevances",
    "size_curve",
    "u_matrix",
]
