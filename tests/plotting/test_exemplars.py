"""The figures of a small model."""

from dataclasses import replace

import numpy as np
import pytest
from exemplar_cases import DISTANCES, LABELS, fitted, of_distances
from matplotlib.figure import Figure

from kvq_ref import ExemplarClassifier, distil, plotting


@pytest.mark.parametrize(("most", "bars"), [(12, 7), (2, 4)])
def test_the_bars_add_up_to_the_margin_and_names_stay_text(most, bars):
    small = replace(distil(fitted(), DISTANCES, 6), names=(r"$\nonsense$",) * 6)
    why = small.explain(DISTANCES[20, small.exemplars])
    ax = plotting.explanation(why, most=most, ax=Figure().subplots())
    ax.figure.draw_without_rendering()  # which would fail on a name that was read as a formula
    assert len(ax.patches) == bars
    assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(why.margin)


def test_the_size_curve_shows_the_errors_and_the_choice():
    classifier = ExemplarClassifier(of_distances()).fit(DISTANCES, LABELS)
    small, dense, chosen = plotting.size_curve(classifier, ax=Figure().subplots()).lines
    assert np.allclose(small.get_ydata(), 100 * classifier.size_curve_.errors)
    assert dense.get_ydata()[0] == 100 * classifier.size_curve_.dense_error
    assert chosen.get_xdata()[0] == len(classifier.exemplars_)
    with pytest.raises(ValueError, match='n_exemplars="auto"'):
        plotting.size_curve(classifier.set_params(n_exemplars=2).fit(DISTANCES, LABELS))
