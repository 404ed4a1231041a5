"""The commands fit and predict, as a user meets them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from exemplar_cases import DISTANCES, FLOWERS, LABELS, NAMES, fitted
from sklearn.datasets import load_wine
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kvq_ref import ExemplarModel, KernelNeuralGas, distil
from kvq_ref._cli import main

FRAME = pd.DataFrame(DISTANCES, index=NAMES, columns=NAMES)


def saved(names=NAMES, dense=None):
    small = distil(dense or fitted(), DISTANCES, 3, names=names)
    small.save("model.json")
    return small


def probabilities(printed):
    return np.array([each["probabilities"] for each in json.loads(printed)["objects"]])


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


def test_the_error_is_honest_where_the_labels_are_noise(run):
    generator = np.random.default_rng(0)
    points, labels = generator.normal(size=(40, 200)), np.arange(40) % 2
    np.savez("noise.npz", matrix=points @ points.T, labels=labels)
    printed = " ".join(run("fit noise.npz --exemplars 40 --out model.json").split())
    assert np.array_equal(ExemplarModel.load("model.json").predict(points @ points.T), labels)
    assert error_in(printed) > 30


@pytest.mark.parametrize("names", [NAMES, [str(1000 - 7 * i) for i in range(len(NAMES))], None])
@pytest.mark.parametrize("layout", ["shuffled", "whole", "bare", "bare and whole", "numbered"])
def test_columns_are_found_by_name_or_in_order(run, names, layout):
    small, new = saved(names), DISTANCES[::9].round(3)
    frame = pd.DataFrame(new, columns=names or range(1, len(NAMES) + 1))
    measured = frame.iloc[:, small.exemplars]
    table = {
        "shuffled": measured.iloc[:, [2, 0, 1]],
        "whole": measured.reindex(columns=frame.columns),
        "bare": measured,
        "bare and whole": frame,
        "numbered": pd.DataFrame(new),
    }[layout]
    table.to_csv("new.csv", header=not layout.startswith("bare"), index=layout == "numbered")
    found = probabilities(run("predict model.json new.csv --json"))
    assert found == pytest.approx(small.predict_proba(new[:, small.exemplars]))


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
    run(f"{fit} --width linear")
    expected = distil(fitted(epochs=20), DISTANCES, 3)
    assert ExemplarModel.load("model.json").weights == pytest.approx(expected.weights, abs=1e-6)


def test_vectors_are_standardised_unless_a_flag_says_no(run):
    load_wine(as_frame=True).frame.to_csv("wine.csv", index=False)
    printed = run("fit wine.csv --kind vectors --exemplars 9 --out model.json")
    assert error_in(printed) < 4
    nearest = make_pipeline(StandardScaler(), KNeighborsClassifier(1))
    X, y = load_wine(return_X_y=True)
    guesses = cross_val_predict(nearest, X, y, cv=PredefinedSplit(np.arange(len(y)) % 5))
    assert error_in(printed, "neighbour's ") == round(100 * np.mean(guesses != y), 1)
    assert json.loads(run("predict model.json wine.csv --json"))["error"] < 0.02
    raw = run("fit wine.csv --kind vectors --exemplars 9 --no-standardise --out model.json")
    assert error_in(raw) > 20


def test_copies_in_different_folds_get_a_warning_and_groups_keep_them_together(run, capsys):
    points = np.random.default_rng(0).normal(size=(20, 30))
    frame = pd.DataFrame(points).add_prefix("f").assign(label=np.arange(20) % 2, patient=range(20))
    frame.loc[frame.index.repeat(2)].to_csv("twice.csv", index=False)
    fit = "fit twice.csv --kind vectors --exemplars 20 --label-column label --out model.json"
    printed, messages = said(f"{fit} --drop-columns patient", capsys)
    assert error_in(printed) < 15
    assert "Duplicates lie on both sides" in messages
    printed, messages = said(f"{fit} --group-column patient", capsys)
    assert error_in(printed) > 30
    assert "Duplicates" not in messages
    assert "does not clearly beat always answering the largest class (50.0%)" in messages


def test_a_missed_rare_class_is_reported_and_balanced_weights_find_it(run, capsys):
    y = np.repeat([0, 1], [90, 10])
    X = np.random.default_rng(0).normal(size=(100, 2)) + y[:, None]
    np.savez("rare.npz", matrix=X, labels=y)
    fit = "fit rare.npz --kind vectors --exemplars 4 --out model.json"
    printed, messages = said(fit, capsys)
    assert error_in(printed) < 15
    assert "of the rare class 1. With --balanced" in messages
    before = ExemplarModel.load("model.json").predict(X[y == 1]).mean()
    printed, messages = said(f"{fit} --balanced", capsys)
    assert error_in(printed) > 15
    assert ExemplarModel.load("model.json").predict(X[y == 1]).mean() > before + 0.3


def test_a_model_that_loses_to_the_nearest_neighbour_gets_a_warning(run, capsys):
    places = np.arange(48) + 3 * (np.arange(48) // 8)
    np.savez("stripes.npz", matrix=abs(places[:, None] - places), labels=np.arange(48) // 8 % 2)
    fit = "fit stripes.npz --kind distances --out model.json"
    _, messages = said(f"{fit} --width linear --exemplars 2", capsys)
    assert "clearly more than the nearest neighbour (0.0%)" in messages
    printed, messages = said(fit, capsys)
    assert error_in(printed) < 5
    assert "warning" not in messages


def test_constant_features_are_named(run, capsys):
    frame = pd.DataFrame({"size": FLOWERS[:, 2], "year": 2020, "class": LABELS})
    fit = "fit train.csv --kind vectors --exemplars 2 --out model.json"
    frame.to_csv("train.csv", index=False)
    assert "constant, and so tell no model anything: 'year'" in list(said(fit, capsys))[1]
    frame.assign(size=0).to_csv("train.csv", index=False)
    assert "Every feature is constant" in run(fit, status=2)


def test_running_out_of_memory_names_no_flag_that_fit_lacks(run, monkeypatch):
    monkeypatch.setattr("kvq_ref._cli._fit.read_dataset", lambda _: np.empty(2**55))
    assert "not enough memory. Use fewer points." in run("fit big.csv --out m.json", status=2)


@pytest.mark.parametrize("trained", ["X1,X2", "0,1", None])
def test_numbered_features_are_matched_by_their_numbers(run, trained):
    rows = [f"{5 * (i % 2) + i / 50},{5 - 5 * (i % 2) - i / 70},{'ab'[i % 2]}" for i in range(12)]
    Path("train.csv").write_text("\n".join([f"{trained},class"] * bool(trained) + rows))
    run("fit train.csv --kind vectors --exemplars 2 --out model.json")
    for header in "X2,X1", "V2,V1", "1,0":
        Path("new.csv").write_text(f"{header}\n0.3,5.0\n")
        assert json.loads(run("predict model.json new.csv --json"))["objects"][0]["class"] == "b"


def test_unusual_objects_are_marked_and_a_file_of_them_gets_its_cause(run, capsys):
    saved()
    FRAME[:3].add([0, 1000, 0], axis=0).to_csv("new.csv")
    objects = json.loads(run("predict model.json new.csv --json"))["objects"]
    assert [each["unusual"] for each in objects] == [False, True, False]
    printed, messages = said("predict model.json new.csv --kind distances", capsys)
    assert "% unusual flower 2" in printed
    assert "warning" not in messages
    (FRAME * 100).to_csv("new.csv")
    assert "another unit" in list(said("predict model.json new.csv", capsys))[1]
    assert "takes distances" in run("predict model.json new.csv --kind similarities", status=2)


def test_a_model_of_version_1_says_that_it_cannot_tell(run, capsys):
    shutil.copy(Path(__file__).parents[1] / "exemplars/samples/distances-v1.json", "old.json")
    Path("new.csv").write_text("1,3\n3,1\n")
    printed, messages = said("predict old.json new.csv --json", capsys)
    found = [(each["class"], each["unusual"]) for each in json.loads(printed)["objects"]]
    assert found == [("left", None), ("right", None)]
    assert "cannot tell an unusual object" in messages


def test_true_classes_give_the_error_and_the_confusion_matrix(run):
    small, truth = saved(), np.array(["rose", *np.roll(LABELS, 4)[1:-1], ""])
    FRAME.assign(**{"class": truth}).to_csv("new.csv")
    guesses, classes = small.predict(FRAME)[:-1], [*small.classes, "rose"]
    found = json.loads(run("predict model.json new.csv --json"))
    assert found["error"] == pytest.approx(np.mean(guesses != truth[:-1]))
    counts = confusion_matrix(truth[:-1], guesses, labels=classes)[:, :3].tolist()
    assert found["confusion"] == dict(zip(classes, counts, strict=True))
    printed = " ".join(run("predict model.json new.csv").split())
    assert f"The error is {found['error']:.1%}" in printed
    assert printed.endswith("rose 1 0 0")


def test_a_header_that_counts_from_0_does_not_pass_unremarked(run, capsys):
    pd.DataFrame(DISTANCES)[saved(names=None).exemplars].to_csv("new.csv", index=False)
    main(["predict", "model.json", "new.csv"])
    assert "called by its row, from 1" in capsys.readouterr().err


def test_an_explanation_adds_up_in_json_and_stands_in_the_table(run):
    small = saved()
    FRAME.iloc[[20]].to_csv("new.csv")
    why = json.loads(run("predict model.json new.csv --explain --json"))["objects"][0][
        "explanation"
    ]
    total = why["baseline"] + sum(each["contribution"] for each in why["exemplars"])
    assert total == pytest.approx(why["margin"])
    assert [each["proximity"] for each in why["exemplars"]] == pytest.approx(
        DISTANCES[20, small.exemplars]
    )
    assert small.explain(FRAME.iloc[20]).verdict in run("predict model.json new.csv --explain")


def test_a_gas_has_units_and_no_probabilities(run):
    small = saved(dense=fitted(KernelNeuralGas))
    FRAME.to_csv("new.csv")
    objects = json.loads(run("predict model.json new.csv --json"))["objects"]
    assert objects[0] == {"name": NAMES[0], "class": small.predict(FRAME)[0], "unusual": False}
    assert "probability" not in run("predict model.json new.csv --explain")


def test_bad_new_objects_get_a_message(run):
    first, second, third = saved().names
    for table, options, message in [
        (FRAME.drop(columns=[first, third]), {}, f"No column is named '{first}', '{third}'"),
        (
            FRAME[:1].assign(**{second: np.nan}),
            {},
            f"'flower 0' has no finite value for '{second}'",
        ),
        (FRAME.iloc[:, :2], {"header": False}, f"each of its 3 exemplars: '{first}', '{second}'"),
        (-FRAME, {}, "takes distances"),
    ]:
        table.to_csv("new.csv", **options)
        assert message in run("predict model.json new.csv", status=2)
    assert "new.csv is damaged, or no model file" in run("predict new.csv model.json", status=2)
    assert "absent.json" in run("predict absent.json new.csv", status=2)


def test_fit_refuses_at_once_and_replaces_only_a_model(run):
    FRAME.assign(**{"class": LABELS}).to_csv("train.csv")
    before, fit = Path("train.csv").read_bytes(), "fit train.csv --kind distances"
    for flags, message in [
        ("--out train.csv", "no model file that may be replaced"),
        ("--out .", "no model file that may be replaced"),
        ("--out absent/model.json", "does not exist"),
        (f"--out {'long' * 61}.json", "cannot be written"),
        ("--out model.json --prototypes 0", "--prototypes must be a whole number"),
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
