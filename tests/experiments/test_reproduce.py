import csv
from contextlib import redirect_stdout

import numpy as np
import pytest
from scipy.io import savemat
from sklearn.base import clone

from kvq_ref._cli import main
from kvq_ref._splits import folds
from kvq_ref.data import Dataset
from kvq_ref.experiments import _reproduce, load_results, reproduce, select, tables
from kvq_ref.experiments._protocol import read_protocol
from kvq_ref.experiments._reproduce import BENCHMARKS, confront, find_benchmarks, plan_for, printed
from kvq_ref.experiments._trial import Trial


def find(rows, **wanted):
    (row,) = select(rows, **wanted)
    return row


def models(data, splits, *names):
    """Return the trial of a split under clip, and the models of some of its methods."""
    protocol = read_protocol(data, splits, seed=0)
    plan = plan_for(data, protocol, "clip")
    trial = Trial(plan, protocol.splits[0])
    return trial, *(trial.model(each) for each in plan.methods if each.name in names)


def save(path, data):
    savemat(path, {"A": data.matrix, "C": data.labels})


@pytest.fixture(scope="module")
def out(tmp_path_factory, blobs):
    folder = tmp_path_factory.mktemp("benchmarks")
    data, points = blobs((20, 20)), np.arange(44) % 40  # four of them twice
    save(
        folder / "AuraSonar.mat",
        Dataset("", data.matrix[np.ix_(points, points)], data.labels[points]),
    )
    with (folder / "printed.txt").open("w", encoding="utf-8") as file, redirect_stdout(file):
        flags = ["--splits", "2", "--jobs", "1", "--out", str(folder / "out")]
        assert main(["reproduce", "--data", str(folder), *flags]) == 0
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


def test_the_command_prints_tables_that_fit_and_draws_figures(out, results):
    lines = (out.parent / "printed.txt").read_text(encoding="utf-8").splitlines()
    assert max(map(len, lines)) <= 100
    cells = [line for table in tables(results) for part in table.sections for line in part]
    assert all(" ".join(line).split() in map(str.split, lines) for line in cells)
    assert (out / "spectrum.pdf").exists()


def test_disagreeing_cells_are_marked_and_no_others(results):
    lines = [line for table in tables(results)[1:4] for part in table.sections for line in part]
    marked = sum(cell.startswith("*") for line in lines for cell in line)
    cells = [cell for row in results for cell in row["paper"].values()]
    assert 0 < marked == sum(not cell["agrees"] for cell in cells) < len(cells)


def test_the_tables_put_each_printed_figure_in_its_column(results):
    first, second, third = (table.sections[0] for table in tables(results)[1:4])
    assert first[3][:1] + first[3][4::2] == ["  dense", "11.50", "11.25", "11.75"]
    assert second[4][:2] + second[4][4::2] == ["  truncated_hull", "10", "25.00", "23.25", "19.75"]
    assert third[5][4::2] == ["29.75", "15.50", "26.25"]


def test_the_extension_has_optima_and_certificates(results):
    rows = select(results.rows, correction="flip", source="dense_single", k=3)
    assert len(rows) == 10
    rows.remove(find(rows, method="distil"))
    assert all(row["ratio"] >= 1 - 1e-9 and 0 <= row["certified"] <= 1 for row in rows)


def test_the_exemplar_models_stand_beside_the_papers_figures(results):
    _, dense, *_, distilled = tables(results)[0].sections[0]
    assert dense[:3] + dense[4::2] == ["  dense", "", "35", "11.50", "11.25", "11.75"]
    rows = select(results.rows, method="distil", k=3, source="dense")
    assert [cell.split()[0] for cell in distilled[3::2]] == [
        f"{100 * row['test_error']:.1f}" for row in rows
    ]
    assert int(distilled[2]) <= 30


@pytest.mark.parametrize("method", ["dense", "dense_single"])
def test_no_safeguard_acts_even_on_an_outlier(blobs, method):
    data = blobs((15, 15), "vectors")
    X = data.matrix * np.where(np.arange(30) == 0, 100, 1)[:, None]
    trial, model = models(Dataset("Protein", X @ X.T, data.labels), [(range(29), [29])], method)
    assert model.departures_ == []
    assert model.set_params(safeguards=True).fit(trial.X, trial.y).departures_


def test_the_bandwidth_errs_least_on_inner_folds_and_sparse_training_shares_it(blobs, monkeypatch):
    factors = 1e-4, 1.0, 4.0
    monkeypatch.setattr(_reproduce, "_BANDWIDTH_FACTORS", factors)
    mixed = blobs((20, 20, 20), labels=[0, 1] * 30)  # so that the bandwidth matters
    data = Dataset("Patrol", mixed.matrix, mixed.labels)
    trial, dense, sparse = models(data, 1, "dense", "sparse_training")
    default = clone(dense).set_params(bandwidth=None).fit(trial.X, trial.y).bandwidth_
    mistakes = np.zeros(3)
    for place, factor in enumerate(factors):
        for train, test, _ in folds(trial.y):
            model = clone(dense).set_params(bandwidth=default * factor**0.5)
            model.fit(trial.X[np.ix_(train, train)], trial.y[train])
            mistakes[place] += np.sum(model.predict(trial.X[np.ix_(test, train)]) != trial.y[test])
    assert np.ptp(mistakes) > 0
    assert dense.bandwidth_ == sparse.bandwidth_ == default * factors[mistakes.argmin()] ** 0.5


def test_the_summary_says_what_is_missing_and_that_copies_are_parted_as_in_the_paper(results):
    summary = tables(results)[0]
    assert "Amazon47, FaceRec, Patrol, Protein, Voting" in summary.remarks[0]
    assert "are tested while an equal row trains" in summary.notes[-2]
    assert "differs from the paper's 100" in summary.notes[-1]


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
    errors = select(printed(), figure="test_error")
    assert [len(select(errors, dataset=name)) for name in BENCHMARKS] == [14] * 6
    assert find(errors, dataset="Protein", method="omp", source="dense")["flip"] == 49.07
    hull = select(errors, method="truncated_hull", k=1, source="dense")
    assert find(hull, dataset="Voting")["raw"] == 86.21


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
