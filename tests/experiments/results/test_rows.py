"""Differences, intervals and ratios, from figures that are made up for the purpose."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from kvq_ref.experiments._results.rows import summarise
from kvq_ref.experiments._results.statistics import margin

BLANK = dict.fromkeys(["exemplars", "proximities", "nonzeros", "certified", "seconds"])
BLANK |= {"test_error": 0, "approximation_error": None, "least_weight": 0, "not_computed": None}


def rows_of(name, series, **changes):
    """Summarise one figure of each method on splits of 100 points, of which 20 are tested."""
    records = [
        {"dataset": "d", "correction": "clip", "test": range(20)}
        | {
            "figures": [
                BLANK
                | {"method": method, name: value}
                | (
                    {"k": None, "source": None}
                    if method == "dense"
                    else {"k": 3, "source": "dense"}
                )
                | changes.get(method, {})
                for method, value in zip(series, split, strict=True)
            ]
        }
        for split in zip(*series.values(), strict=True)
    ]
    return {row["method"]: row for row in summarise(records, 100)}


@pytest.mark.filterwarnings("ignore:Precision loss")
@given(arrays(int, st.tuples(st.just(4), st.integers(2, 9)), elements=st.integers(0, 20)))
def test_an_interval_is_scipys_paired_one_widened_for_overlap_and_three_comparisons(mistakes):
    errors = dict(zip(["dense", "omp", "distil", "greedy_hull"], mistakes / 20, strict=True))
    rows = rows_of("test_error", {name: each.tolist() for name, each in errors.items()})
    low, high = stats.ttest_rel(errors["omp"], errors["dense"]).confidence_interval(1 - 0.05 / 3)
    centre, widening = np.mean(errors["omp"] - errors["dense"]), (1 + mistakes.shape[1] / 4) ** 0.5
    half = np.nan_to_num(high - low) / 2 * widening  # SciPy has none without any spread
    found = [rows["omp"][name] for name in ("difference_low", "difference", "difference_high")]
    assert found == pytest.approx([centre - half, centre, centre + half], abs=1e-9)
    assert (rows["omp"]["comparisons"], rows["dense"]["difference"]) == (3, None)


def test_the_interval_covers_the_truth_where_the_plain_one_does_not():
    # Each split measures the mean of a fifth of the same 100 points, whose true mean is 0.
    generator, covered = np.random.default_rng(0), []
    for points in generator.normal(size=(300, 100)):
        found = generator.permuted(np.tile(points, (20, 1)), axis=1)[:, :20].mean(axis=1)
        covered.append([abs(found.mean()) <= margin(found, overlap, 1) for overlap in (0.25, 0)])
    corrected, plain = np.mean(covered, axis=0)
    assert corrected == pytest.approx(0.95, abs=0.04)
    assert plain < 0.75


def test_one_split_has_a_difference_but_no_interval():
    row = rows_of("test_error", {"dense": [0.25], "omp": [0.75]})["omp"]
    assert (row["difference"], row["difference_low"], row["comparisons"]) == (0.5, None, None)


def test_without_the_optimum_a_ratio_is_at_least_that_to_the_best_allowed_support():
    errors = {
        "truncated_hull": [0.5, 0.5],
        "greedy_hull": [4.0, 8.0],
        "exchange_hull": [6.0, 2.0],
        "exact_hull": [None, None],
        "omp": [3.0, 5.0],
        "exchange": [0.25, 3.0],
    }
    changes = {"truncated_hull": {"least_weight": -1}, "exact_hull": {"not_computed": "too large"}}
    rows = rows_of("approximation_error", errors, **changes)
    found = {
        name: (row["ratio"], row["ratio_at_least"], row["no_ratio"]) for name, row in rows.items()
    }
    assert found["greedy_hull"] == (None, 12 / 6, "too large")
    assert found["omp"] == (None, 8 / 0.75, "optimum not asked for")
    assert found["truncated_hull"] == (None, None, "outside the hull")
