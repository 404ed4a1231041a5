import csv
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat

from kvq_ref._util.splits import Split
from kvq_ref.data import Dataset
from kvq_ref.experiments import load_results, reproduce, tables
from kvq_ref.experiments._paper import printed
from kvq_ref.experiments._paper.benchmarks import find_benchmarks
from kvq_ref.experiments._plan import Step
from kvq_ref.experiments._reproduce import _plan, confront
from kvq_ref.experiments._results.rows import find, select
from kvq_ref.experiments._trial.blocks import prepare
from kvq_ref.experiments._trial.fitting import Fits

pytestmark = pytest.mark.filterwarnings("ignore:.*but the paper's")


def save(path, data):
    savemat(path, {"A": data.matrix, "C": data.labels})


@pytest.fixture(scope="module")
def out(tmp_path_factory, blobs):
    folder = tmp_path_factory.mktemp("benchmarks")
    save(folder / "AuraSonar.mat", blobs((22, 22)))
    with pytest.warns(UserWarning, match="44 points, but the paper's AuralSonar has 100"):
        reproduce(folder, splits=2, out=folder / "out")
    return folder / "out"


@pytest.fixture(scope="module")
def results(out):
    return load_results(out)


@pytest.mark.parametrize("correction", ["raw", "clip", "flip"])
def test_every_column_of_the_paper_is_computed(results, correction):
    rows = [row for row in select(results.rows, correction=correction) if row["paper"]]
    assert len(rows) == 14
    for row in rows:
        cell = row["paper"]["test_error"]
        assert 0 <= cell["ours"] == row["test_error"] <= 1
        assert cell["standard_error"] == row["test_error_se"]
    dense, sparse = find(rows, method="dense"), find(rows, method="sparse_training")
    loss = 1 - sparse["nonzeros"] / dense["nonzeros"]
    assert sparse["paper"]["density_loss"]["ours"] == pytest.approx(loss)


def test_disagreeing_cells_are_marked_and_no_others(results):
    lines = [line for table in tables(results)[2:4] for part in table.sections for line in part]
    marked = sum(cell.startswith("*") for line in lines for cell in line)
    cells = [cell for row in results for cell in row["paper"].values()]
    assert 0 < marked == sum(not cell["agrees"] for cell in cells) < len(cells)


def test_the_tables_put_each_printed_figure_in_its_column(results):
    first, second = tables(results)[2:4]
    assert first.sections[0][2][1::2] == ["dense", "11.50", "11.25", "11.75"]
    assert second.sections[0][4][:2] == ["  truncated_hull", "10"]
    assert second.sections[0][4][3::2] == ["25.00", "23.25", "19.75"]
    assert second.sections[1][5][3::2] == ["29.75", "15.50", "26.25"]


def test_the_extension_has_optima_and_certificates(results):
    rows = select(results.rows, correction="flip", source="dense_single", k=3)
    assert len(rows) == 10
    rows.remove(find(rows, method="distil"))
    assert all(row["ratio"] >= 1 - 1e-9 and 0 <= row["certified"] <= 1 for row in rows)


def test_the_exemplar_models_stand_beside_the_papers_figures(results):
    dense, *_, distilled = tables(results)[0].sections[0]
    assert dense[:3] + dense[4::2] == ["AuralSonar", "dense", "35", "11.5", "11.2", "11.8"]
    rows = select(results.rows, method="distil", k=3, source="dense")
    assert [cell.split()[0] for cell in distilled[3::2]] == [
        f"{100 * row['test_error']:.1f}" for row in rows
    ]
    assert int(distilled[2]) <= 30


@pytest.mark.parametrize("method", ["dense", "dense_single"])
def test_no_safeguard_acts_even_on_an_outlier(blobs, method):
    data, plan = blobs((15, 15), "vectors"), replace(_plan("Protein", "clip"), bandwidth_factors=())
    X = data.matrix * np.where(np.arange(30) == 0, 100, 1)[:, None]
    blocks = prepare(Dataset("far", X @ X.T, data.labels), Split(np.arange(29), [29]), plan)
    model = Fits(blocks, data.labels[:29], plan, seed=0)[Step(method)].model
    assert model.departures_ == []
    assert model.set_params(safeguards=True).fit(blocks.gram, data.labels[:29]).departures_


def test_the_missing_benchmarks_are_named(results):
    assert "Amazon47, FaceRec, Patrol, Protein, Voting" in tables(results)[0].notes[-2]


def test_the_csv_sets_the_paper_beside_us(out, results):
    with (out / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        lines = list(csv.DictReader(file))
    assert [float(line["test_error"] or -1) for line in lines] == [
        -1 if row["test_error"] is None else row["test_error"] for row in results
    ]
    assert find(lines, method="sparse_training", correction="clip")["nonzeros_paper"] == "12.75"


def test_agreement_is_two_standard_errors_of_the_difference():
    errors = [0.1, 0.2] * 10
    allowed = 2 * np.std(errors, ddof=1) * (2 / 20) ** 0.5
    for sign in -1, 1:
        assert confront(errors, 0.15 + sign * 0.99 * allowed, 0)["agrees"] is True
        assert confront(errors, 0.15 + sign * 1.01 * allowed, 0)["agrees"] is False
    assert confront([0.1], 0.1, 0)["agrees"] is None
    assert confront([0.1, None], 0.1, 0)["ours"] is None


def test_the_papers_figures_are_whole():
    for name in printed.BENCHMARKS:
        for correction in printed.CORRECTIONS:
            assert len(printed.errors(name, correction)) == 14
    assert printed.errors("Protein", "flip")[Step("omp", None, "dense")] == 0.4907
    assert printed.errors("Voting", "raw")[Step("truncated_hull", 1, "dense")] == 0.8621


def test_benchmarks_are_found_however_they_are_spelt(tmp_path, blobs):
    data = blobs((3, 3))
    for name in "amazon-47.mat", "Aural Sonar.MAT", "face_rec.mat", "PATROL.mat", "Other.mat":
        save(tmp_path / name, data)
    np.savetxt(tmp_path / "voting.csv", data.matrix, delimiter=",")
    np.savetxt(tmp_path / "voting_labels.txt", data.labels, fmt="%d")
    (tmp_path / "._Protein.mat").write_bytes(b"a resource fork")
    found = find_benchmarks(tmp_path)
    assert [each.name for each in found] == [
        "Amazon47",
        "AuralSonar",
        "FaceRec",
        "Patrol",
        "Voting",
    ]
    assert all(np.array_equal(each.matrix, data.matrix) for each in found)


def test_a_folder_without_a_sound_benchmark_is_refused(tmp_path):
    with pytest.raises(ValueError, match="cannot be read as a folder"):
        reproduce(tmp_path / "absent")
    with pytest.raises(ValueError, match="holds none of the benchmarks"):
        reproduce(tmp_path)
    (tmp_path / "Voting.mat").write_bytes(b"")
    with pytest.raises(ValueError, match=r"Voting\.mat"):
        reproduce(tmp_path)
