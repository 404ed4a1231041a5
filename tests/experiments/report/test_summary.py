from dataclasses import replace

import pytest

from kvq_ref.experiments import compare, tables


@pytest.fixture(scope="module")
def results(blobs):
    return compare(blobs(), methods=["dense", "omp", "distil"], k=[1, 3], splits=2)


def verdict(results, differences):
    """Give omp and distil at k = 1 and then 3 these differences, each ± 5 points."""
    dense, *others = results.rows
    rows = [
        row
        | {"test_error": 0.1 + difference, "difference": difference}
        | {"difference_low": difference - 0.05, "difference_high": difference + 0.05}
        for row, difference in zip(others, differences, strict=True)
    ]
    return tables(replace(results, rows=[dense | {"test_error": 0.1}, *rows]))[0].notes[0]


@pytest.mark.parametrize(
    ("differences", "words"),
    [
        (
            [0, 0, 0, 0],
            "one is distil at k = 1. With 3 exemplars, it needs 3 of 24 proximities",
        ),
        ([0, 0.06, 0, 0.01], "is distil at k = 3. With 9 exemplars"),
        ([0, 0.06, 0, 0.06], "one is omp at k = 1. With 2 exemplars, it needs 24 of 24"),
        ([0, 0.05, 0, 0.02], "The smallest within 2 points on average is distil at k = 3"),
        ([0, 0.04, 0, 0], "errs 14.0% against 10.0%, but may be up to 9.0 points worse."),
        ([0.06] * 4, "Every smaller model is significantly worse"),
    ],
)
def test_the_verdict_names_the_model_that_needs_fewest_proximities(results, differences, words):
    assert words in verdict(results, differences)


def test_the_summary_says_what_the_test_cannot_show(results):
    assert "does not show that it is as good" in tables(results)[0].notes[-1]
    assert "all 4 comparisons" in tables(results)[0].notes[-1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"methods": "omp"}, "add dense to --methods"),
        ({"methods": ["dense", "knn"]}, "No model here is smaller"),
        ({"methods": ["dense", "omp"], "splits": 1}, "One split allows no test"),
        ({"methods": "dense", "rule": "glvq", "corrections": "raw"}, "(indefinite matrix)"),
    ],
)
def test_a_summary_without_a_verdict_says_why(blobs, options, words):
    summary = tables(compare(blobs(), **{"k": 1, "splits": 2} | options))[0]
    assert words in summary.notes[0]
    assert summary.sections[0]
