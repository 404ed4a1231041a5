"""The command fit, as a user meets it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from exemplar_cases import DISTANCES, FLOWERS, LABELS, NAMES, fitted, of_distances
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, load_wine
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kvq_ref import ExemplarClassifier, ExemplarModel, distil
from kvq_ref._cli import main
from kvq_ref._splits import folds

FRAME = pd.DataFrame(DISTANCES, index=NAMES, columns=NAMES)


def saved(names=NAMES, dense=None):
    small = distil(dense or fitted(), DISTANCES, 3, names=names)
    small.save("model.json")
    return small


@pytest.mark.parametrize(
    ("kind", "frame"),
    [
        ("distances", FRAME),
        ("squared-distances", FRAME**2),
        ("similarities", 100 - FRAME**2),
        ("vectors", pd.DataFrame(FLOWERS, index=NAMES, columns=["sl", "sw", "pl", "pw"])),
    ],
)
def test_a_model_goes_from_a_matrix_to_new_objects(run, kind, frame):
    frame.assign(**{"class": LABELS}).to_csv("train.csv")
    printed = run(f"fit train.csv --kind {kind} --correction flip --exemplars 3 --out model.json")
    model = ExemplarModel.load("model.json")
    assert (model.kind, model.names) == (kind, tuple(NAMES[i] for i in model.exemplars))
    assert all(f"{NAMES[i]} {LABELS[i]}" in " ".join(printed.split()) for i in model.exemplars)

    frame.iloc[:, ::-1].to_csv("new.csv")
    objects = json.loads(run("predict model.json new.csv --json"))["objects"]
    assert [each["name"] for each in objects] == NAMES
    assert np.mean([each["class"] for each in objects] == LABELS) > 0.85


@pytest.mark.parametrize("copies", [1, 3])
def test_noise_scores_chance_and_does_not_replace_a_good_model(run, copies):
    points = np.random.default_rng(0).normal(size=(40, 200)).repeat(copies, axis=0)
    np.savez("noise.npz", matrix=points @ points.T, labels=np.arange(40).repeat(copies) % 2)
    saved()
    before = Path("model.json").read_bytes()
    message = " ".join(run("fit noise.npz --exemplars 30 --out model.json", status=2).split())
    assert "always answering the largest class, which errs 50.0%" in message
    assert error_in(message) > 30
    assert Path("model.json").read_bytes() == before


def said(command, capsys):
    """Return a command's output and its messages, each as one line."""
    assert main(command.split()) == 0
    return (" ".join(text.split()) for text in capsys.readouterr())


def error_in(printed, after="error, is "):
    return float(" ".join(printed.split()).partition(after)[2].partition("%")[0])


def test_the_flags_of_the_model_reach_the_file(run):
    FRAME.assign(**{"class": LABELS}).to_csv("train.csv")
    fit = "fit train.csv --kind distances --exemplars 3 --out model.json"
    run(f"{fit} --width 2.5 --rule glvq --prototypes 2")
    model = ExemplarModel.load("model.json")
    assert (model.width, model.bandwidth, model.weights.shape) == (2.5, None, (3, 6))
    run(f"{fit} --width linear --seed 5")
    dense = of_distances(epochs=20, batch_size=16, random_state=5)
    expected = ExemplarClassifier(dense, 3).fit(DISTANCES, LABELS).model_
    assert ExemplarModel.load("model.json").weights == pytest.approx(expected.weights, abs=1e-6)


def test_vectors_are_standardised_unless_a_flag_says_no(run):
    load_wine(as_frame=True).frame.to_csv("wine.csv", index=False)
    printed = run("fit wine.csv --kind vectors --exemplars 9 --out model.json")
    assert error_in(printed) < 4
    nearest = make_pipeline(StandardScaler(), KNeighborsClassifier(1))
    X, y = load_wine(return_X_y=True)
    guesses = cross_val_predict(nearest, X, y, cv=[split[:2] for split in folds(y)])
    assert error_in(printed, "neighbour's ") == round(100 * np.mean(guesses != y), 1)
    assert json.loads(run("predict model.json wine.csv --json"))["error"] < 0.02
    raw = run("fit wine.csv --kind vectors --exemplars 9 --no-standardise --out model.json")
    assert error_in(raw) > 20


def test_a_group_stays_in_one_fold(run):
    generator, patients = np.random.default_rng(0), np.arange(20).repeat(3)
    points = generator.normal(size=(20, 30))[patients] + generator.normal(size=(60, 30)) / 100
    frame = pd.DataFrame(points).add_prefix("f").assign(label=patients % 2, patient=patients)
    frame.to_csv("visits.csv", index=False)
    fit = "fit visits.csv --kind vectors --exemplars 60 --label-column label --out model.json"
    assert error_in(run(f"{fit} --drop-columns patient"), "dense model's is ") < 15
    assert error_in(run(f"{fit} --group-column patient", status=2), "dense model's is ") > 30


def test_a_model_that_ignores_a_rare_class_is_refused_and_balanced_weights_find_it(run):
    y = np.repeat([0, 1], [90, 10])
    X = np.random.default_rng(0).normal(size=(100, 2)) + y[:, None]
    np.savez("rare.npz", matrix=X, labels=y)
    fit = "fit rare.npz --kind vectors --exemplars 4 --out model.json"
    assert "--balanced" in run(fit, status=2)
    assert error_in(run(f"{fit} --balanced")) > 15
    assert ExemplarModel.load("model.json").predict(X[y == 1]).mean() > 0.6


def test_the_output_says_what_the_overall_error_hides(run, capsys):
    y = np.repeat([0, 1, 2], [45, 45, 10])
    X = np.random.default_rng(0).normal(size=(100, 2)) + np.array([0, 9, 0.5])[y, None]
    X[7] = 1e4
    np.savez("rare.npz", matrix=X, labels=y)
    fit = "fit rare.npz --kind vectors --no-standardise --exemplars 4 --out model.json"
    printed, messages = said(fit, capsys)
    assert "of the rare class 2. With --balanced" in printed
    assert "warning" not in messages

    np.savez("far.npz", matrix=cdist(X, X)[:90, :90], labels=y[:90])
    printed, _ = said("fit far.npz --kind distances --exemplars 4 --out model.json", capsys)
    assert "left out of the fit: '8'." in printed

    places = np.arange(48) + 3 * (np.arange(48) // 8)
    np.savez("stripes.npz", matrix=abs(places[:, None] - places), labels=np.arange(48) // 8 % 3)
    fit = "fit stripes.npz --kind distances --out model.json"
    assert "clearly more than the nearest neighbour" in next(said(f"{fit} --exemplars 2", capsys))
    assert "clearly more" not in next(said(fit, capsys))


def test_constant_features_are_refused_only_if_there_are_no_others(run):
    frame = pd.DataFrame({"size": FLOWERS[:, 2], "year": 2020, "class": LABELS})
    fit = "fit train.csv --kind vectors --exemplars 2 --out model.json"
    frame.to_csv("train.csv", index=False)
    assert error_in(run(fit)) < 15
    frame.assign(size=0).to_csv("train.csv", index=False)
    assert "Every column is constant" in run(fit, status=2)


def test_iris_with_its_two_equal_flowers_gives_no_warning(capsys, run):
    load_iris(as_frame=True).frame.to_csv("iris.csv", index=False)
    printed, messages = said("fit iris.csv --kind vectors --exemplars 6 --out model.json", capsys)
    assert error_in(printed) < 10
    assert "warn" not in (printed + messages).lower()


def test_running_out_of_memory_names_no_flag_that_fit_lacks(run, monkeypatch):
    monkeypatch.setattr("kvq_ref._cli._fit.read_dataset", lambda _: np.empty(2**55))
    assert "not enough memory. Use fewer points." in run("fit big.csv --out m.json", status=2)


def test_fit_refuses_at_once_and_replaces_only_a_model(run):
    FRAME.assign(**{"class": LABELS}).to_csv("train.csv")
    before, fit = Path("train.csv").read_bytes(), "fit train.csv --kind distances"
    for flags, message in [
        ("--out train.csv", "no model file that may be replaced"),
        ("--out .", "no model file that may be replaced"),
        ("--out absent/model.json", "does not exist"),
        (f"--out {'long' * 61}.json", "cannot be written"),
        ("--out model.json --prototypes 0", "--prototypes: give a whole number above 0"),
        ("--out model.json --seed -1", "argument --seed"),
        ("--out model.json --width 0", "auto, linear or a number above 0"),
        ("--out model.json --exemplars 51", "--exemplars is 51, but there are only 50"),
        ("--out model.json --exemplars 0", "a whole number above 0"),
    ]:
        printed = run(f"{fit} {flags}", status=2)
        assert message in printed
        assert "splits" not in printed
    assert [path.read_bytes() for path in Path().iterdir()] == [before]
    saved()
    run(f"{fit} --exemplars 2 --out model.json")
    assert len(ExemplarModel.load("model.json").exemplars) == 2
