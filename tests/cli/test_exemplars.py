"""The commands fit and predict, as a user meets them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from exemplar_cases import DISTANCES, FLOWERS, LABELS, NAMES, fitted

from kvq_ref import ExemplarModel, KernelNeuralGas, distil
from kvq_ref._cli import main

FRAME = pd.DataFrame(DISTANCES, index=NAMES, columns=NAMES)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, expect its status, and return what it printed."""

    def run(command, status=0):
        assert main(command.split()) == status, capsys.readouterr().err
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    monkeypatch.chdir(tmp_path)
    return run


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
    assert float(printed.partition("error, is ")[2].partition("%")[0]) > 30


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
