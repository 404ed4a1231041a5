"""The commands cluster and map, as a user meets them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

X, Y = make_blobs(45, centers=[[0, 0], [9, 0], [0, 7]], random_state=0)
NAMES = ["=SUM(A1)", r"$\broken{$", *(f"p{i}" for i in range(43))]
MATRICES = {
    "vectors --no-standardise": X,
    "similarities": X @ X.T,
    "distances": cdist(X, X),
    "squared-distances": cdist(X, X) ** 2,
}


def named_distances(labels=False):
    frame = pd.DataFrame(cdist(X, X), index=NAMES, columns=NAMES)
    (frame.assign(label=Y) if labels else frame).to_csv("D.csv")
    return "D.csv --kind distances"


@pytest.mark.parametrize("kind", MATRICES)
def test_every_kind_of_matrix_gives_the_clusters_of_k_means(run, kind):
    np.save("M.npy", MATRICES[kind])
    found = json.loads(run(f"cluster M.npy --kind {kind} --clusters 3 --json"))
    peer = KMeans(3, n_init=10, random_state=0).fit(X)
    assert adjusted_rand_score(found["assignments"], peer.labels_) == 1
    assert found["quantisation_error"] == pytest.approx(peer.inertia_ / 45)
    assert 0.99 * found["quantisation_error"] < found["bound"] <= found["quantisation_error"]
    assert found["gap"] == pytest.approx(1 - found["bound"] / found["quantisation_error"])
    central = cdist(peer.cluster_centers_, X).argmin(axis=1)
    assert sorted(map(int, found["representatives"])) == sorted(central + 1)


def test_vectors_are_standardised_and_the_text_says_so(run):
    np.save("M.npy", X * [1, 1000])
    text = " ".join(run("cluster M.npy --kind vectors --clusters 3").split())
    error = KMeans(3, n_init=10, random_state=0).fit(scale(X)).inertia_ / 45
    assert f"error is {error:.4g}, a mean squared distance between the standardised" in text


@pytest.mark.parametrize("command", ["cluster --clusters 3", "map --shape 2 3"])
def test_labels_are_reported_but_change_nothing(run, command):
    flags = "--width auto --json"
    assert run(f"{command} {named_distances()} {flags}") == run(
        f"{command} {named_distances(labels=True)} {flags}"
    )
    assert "largest class" in run(f"{command} D.csv --kind distances")


@pytest.mark.parametrize("labels", [False, True])
def test_a_map_is_stored_with_each_points_unit(run, labels):
    found = json.loads(run(f"map {named_distances(labels)} --shape 3 4 --out a/b --json"))
    assert json.loads(Path("a/b/map.json").read_text()) == found
    points = pd.read_csv("a/b/map-points.csv")
    assert points["name"].tolist() == ["'=SUM(A1)", *NAMES[1:]]
    assert (4 * points["row"] + points["column"]).tolist() == found["assignments"]
    assert pd.crosstab(points["unit"], Y).astype(bool).sum(axis=1).max() == 1
    for unit in set(found["assignments"]):
        assert found["assignments"][NAMES.index(found["representatives"][unit])] == unit
    assert len(pd.read_csv("a/b/map-representatives.csv")) == 12
    assert 0 <= found["topographic_error"] < 0.3
    assert Path("a/b/map.pdf").read_bytes().startswith(b"%PDF")


def test_a_file_of_version_1_keeps_its_keys_and_is_known_as_ours(run):
    old = (Path(__file__).parent / "samples" / "cluster-1.json").read_text()
    Path("cluster.json").write_text(old)
    run(f"cluster {named_distances()} --clusters 2 --out .")
    assert json.loads(Path("cluster.json").read_text()).keys() >= json.loads(old).keys()


def test_only_its_own_files_are_replaced(run):
    for count in 2, 3:
        run(f"cluster {named_distances()} --clusters {count} --out ours")
        assert pd.read_csv("ours/cluster-points.csv")["cluster"].nunique() == count
    Path("cluster.png").write_text("mine")
    assert "did not write it" in run("cluster D.csv --kind distances --clusters 2 --out .", 2)
    assert Path("cluster.png").read_text() == "mine"
    assert not Path("cluster.json").exists()


@pytest.mark.parametrize("command", ["cluster --clusters 1", "cluster --clusters 2", "map"])
def test_two_points_on_a_line_are_enough(run, command):
    np.save("M.npy", [[0.0], [2.0]])
    found = json.loads(run(f"{command} M.npy --kind vectors --out out --json"))
    assert len(found["assignments"]) == 2
    assert found.get("gap", 0) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cluster --clusters 0", "--clusters"),
        ("cluster --clusters 46", "only 45 points differ"),
        ("map --shape 0 3", "--shape"),
        ("map --shape 1000 1000", "10,000"),
        ("map --seed -1", "--seed"),
        ("map --out D.csv", "--out"),
    ],
)
def test_bad_input_is_named(run, command, message):
    name, flags = command.split(" ", 1)
    assert message in run(f"{name} {named_distances()} {flags}", 2)
