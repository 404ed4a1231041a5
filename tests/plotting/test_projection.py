import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kvq_ref import GLVQ, KernelGLVQ, plotting

X, y = load_iris(return_X_y=True, as_frame=True)
X, y = X[::3], y[::3].map(dict(enumerate([r"$\a$", "_b", "c"])))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_distances_in_the_picture_are_the_learned_ones(output):
    glvq = GLVQ(metric="matrix", rank=2, epochs=3, random_state=0)
    model = make_pipeline(StandardScaler().set_output(transform=output), glvq).fit(X, y)
    ax = plotting.matrix_projection(model, X, y, ax=Figure().add_subplot())
    ax.figure.draw_without_rendering()
    drawn = np.vstack([each.get_offsets() for each in ax.collections])
    scaled = np.asarray(model[0].transform(X))
    by_class = [
        [*scaled[y == name], w] for name, w in zip(glvq.classes_, glvq.prototypes_, strict=True)
    ]
    assert pdist(drawn) == pytest.approx(pdist(np.vstack(by_class) @ glvq.omega_.T))
    assert f"{np.linalg.eigvalsh(glvq.relevance_matrix_)[-1]:.0%}" in ax.get_xlabel()
    assert len(ax.get_legend().texts) == 3


@pytest.mark.parametrize(
    ("model", "labels", "message"),
    [
        (GLVQ(), y, "learned no matrix"),
        (KernelGLVQ(), y, "learned no matrix"),
        (GLVQ(metric="matrix", rank=1), y, "two directions"),
        (GLVQ(metric="matrix"), y[1:], "one label for each"),
    ],
)
def test_what_cannot_be_drawn_is_refused(model, labels, message):
    with pytest.raises(ValueError, match=message):
        plotting.matrix_projection(model.set_params(epochs=1).fit(X, y), X, labels)
