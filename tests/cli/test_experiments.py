"""The commands compare and reproduce, as a user meets them."""

import ctypes
import io
import json
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat
from scipy.spatial.distance import cdist

from kvq_ref._cli import _terminal, main
from kvq_ref._cli._terminal import print_table
from kvq_ref.data import load
from kvq_ref.experiments import METHOD_NAMES, compare, load_results, tables

COMMAND = [sys.executable, "-m", "kvq_ref"]
QUICK = [
    "--methods",
    "dense",
    "omp",
    "exact_hull",
    "knn",
    "-k",
    "2",
    "--splits",
    "2",
    "--jobs",
    "1",
]

LABELS = np.repeat([1, 2], 22)
POINTS = np.random.default_rng(0).normal(size=(44, 6)) + LABELS[:, None]
DISTANCES = cdist(POINTS, POINTS, "cityblock")
MATRIX = 500 - DISTANCES**2


@pytest.fixture
def mat(tmp_path):
    savemat(tmp_path / "Protein.mat", {"A": MATRIX, "C": LABELS})
    return str(tmp_path / "Protein.mat")


def named_csv(tmp_path, prefix):
    names = [f"{prefix}{point}" for point in range(44)]
    lines = [",".join(["", *names, "class"])]
    for name, row, label in zip(names, MATRIX.tolist(), LABELS, strict=True):
        lines.append(",".join([name, *map(repr, row), ["", "[b]z", "$a$"][label]]))
    (tmp_path / "Protein.csv").write_text("\n".join(lines), encoding="utf-8")
    return str(tmp_path / "Protein.csv")


def run(capsys, *arguments):
    status = main([str(argument) for argument in arguments])
    return status, *capsys.readouterr()


def timeless(text):
    return [row | {"seconds": 0} for row in json.loads(text)["rows"]]


def test_the_digits_give_a_table_and_figures(capsys, tmp_path):
    status, out, err = run(capsys, "compare", *QUICK, "--splits", 1, "--out", tmp_path)
    assert status == 0
    assert out.startswith("digits, clip")
    assert "1/1 splits" in err
    for figure in "spectrum", "errors", "proximities", "exemplars":
        assert (tmp_path / f"{figure}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / f"{figure}.pdf").read_bytes().startswith(b"%PDF")


def test_the_whole_table_fits_and_no_cell_is_cut(capsys, mat, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("FORCE_COLOR", "1")
    _, out, _ = run(capsys, "compare", mat, "--splits", 2, "--jobs", 1, "--out", tmp_path / "out")
    assert max(map(len, out.splitlines())) <= 100
    assert "\x1b" not in out
    lines = [line.split() for line in out.splitlines()]
    expected = [
        line for part in tables(load_results(tmp_path / "out"))[1].sections for line in part
    ]
    assert {line[0] for line in expected} == set(METHOD_NAMES)
    assert all(" ".join(line).split() in lines for line in expected)


@pytest.mark.parametrize("options", [["-k", 1, 2, 3, 4, 5, 6], ["--correction", "clip", "flip"]])
def test_the_output_opens_with_a_summary_that_fits_one_screen(capsys, mat, tmp_path, options):
    arguments = "compare", mat, *QUICK, "--methods", "distil", "knn", "--splits", 3, *options
    _, summary, _ = run(capsys, *arguments, "--summary")
    assert len(summary.strip().splitlines()) <= 24
    assert "at most 3 points against the dense one" in " ".join(summary.split())
    assert run(capsys, *arguments)[1].removeprefix(summary).startswith("Protein, clip: test error")


def test_json_is_all_that_is_printed_and_is_what_is_stored(capsys, mat, tmp_path):
    status, out, _ = run(capsys, "compare", mat, *QUICK, "--json", "--out", tmp_path / "out")
    assert status == 0
    assert out == (tmp_path / "out" / "results.json").read_text()
    stored = json.loads(out, parse_constant=pytest.fail)
    assert stored["version"] == 4
    keys = {"dataset", "correction", "method", "k", "test_error", "nonzeros"}
    assert all(row.keys() >= keys for row in stored["rows"])


def test_every_form_of_a_file_gives_the_same_numbers(capsys, mat, tmp_path):
    np.save(tmp_path / "Protein.npy", np.asfortranarray(MATRIX))
    np.savetxt(tmp_path / "labels.txt", 10 - LABELS)
    np.savez(tmp_path / "Protein.npz", S=MATRIX, D=DISTANCES, y=LABELS, other=LABELS[::-1])
    expected = timeless(run(capsys, "compare", mat, *QUICK, "--json")[1])
    for form in (
        [named_csv(tmp_path, "p")],
        [tmp_path / "Protein.npy", "--labels", tmp_path / "labels.txt"],
        [tmp_path / "Protein.npz", "--variable", "S", "--label-column", "y"],
    ):
        assert timeless(run(capsys, "compare", *form, *QUICK, "--json")[1]) == expected


def test_the_flags_give_the_researchers_own_protocol(capsys, tmp_path):
    np.save(tmp_path / "D.npy", DISTANCES)
    lines = [
        f"{label},p{i // 2},{'test' if i % 8 < 2 else 'train'}" for i, label in enumerate(LABELS)
    ]
    (tmp_path / "y.csv").write_text("\n".join(["class,patient,part", *lines]))
    command = ["compare", tmp_path / "D.npy", "--labels", tmp_path / "y.csv", "--kind", "distances"]
    command += ["--methods", "dense", "--jobs", 1, "--json", "--group-column", "patient"]

    stored = json.loads(run(capsys, *command, "--split-column", "part", "--width", 5)[1])
    (split,) = stored["splits"]
    assert (split["test"], split["width"]) == (
        [i for i in range(44) if i % 8 < 2],
        pytest.approx(5),
    )

    flags = "--drop-columns", "part", "--splits", 2, "--balanced", "--margin", 7
    stored = json.loads(run(capsys, *command, *flags)[1])
    assert all(point ^ 1 in split["test"] for split in stored["splits"] for point in split["test"])
    assert (stored["settings"]["balanced"], stored["settings"]["margin"]) == (True, 7)


def test_a_slow_split_shows_its_steps(capsys, mat, monkeypatch):
    monkeypatch.setattr(_terminal, "_PAUSE", 0)
    lines = run(capsys, "compare", mat, *QUICK)[2].splitlines()
    step = lines.index("kvq-ref: Protein, clip, split 1: step 2 of 4, exact_hull at k = 2")
    assert lines.index("kvq-ref: 0/2 splits") < step < lines.index("kvq-ref: 1/2 splits")


def test_a_terminal_gets_a_bar_in_place_of_lines(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with _terminal.showing_progress() as show:
        show(0, 8)
        _terminal.show_step("[red]: step\n 1")
    err = capsys.readouterr().err
    assert "0/8 splits [red]: step 1" in err
    assert "kvq-ref:" not in err


def test_against_names_the_row_from_which_differences_are_measured(capsys, mat):
    rows = json.loads(run(capsys, "compare", mat, *QUICK, "--against", "omp", "--json")[1])["rows"]
    (omp,) = [row for row in rows if row["method"] == "omp"]
    assert rows[0]["difference"] == rows[0]["test_error"] - omp["test_error"]


def test_names_stay_text(capsys, tmp_path):
    file = named_csv(tmp_path, "[red]:smile:$\\x_$")
    status, out, _ = run(capsys, "compare", file, *QUICK, "--out", tmp_path / "out")
    assert status == 0
    shown = [each for each in load_results(tmp_path / "out").exemplars if each["method"] != "omp"]
    assert len(shown) == 4
    assert all(f"{each['name']} ({each['weight']:.2f}" in out for each in shown)
    assert "\n[b]z " in out


def test_control_codes_and_long_names_cannot_break_a_table(capsys, mat):
    results = compare(load(mat), methods="exact_hull", k=2, splits=1)
    texts = {"name": "\x1b[2J" + "n" * 150, "class": "c" * 150, "label": "c" * 150}
    odd = [each | texts for each in results.exemplars]
    print_table(tables(replace(results, exemplars=odd))[-1])
    out = capsys.readouterr().out
    body = out.partition("--\n")[2]
    assert (body.count("n"), body.count("c"), body.count(r"\x1b[2J")) == (600, 300, 4)
    assert max(map(len, out.splitlines())) <= 100


def test_an_ascii_terminal_gets_ascii(tmp_path, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", stream)
    assert main(["compare", named_csv(tmp_path, "β"), *QUICK]) == 0
    out = stream.buffer.getvalue().decode("ascii")
    assert "+-" in out
    assert r"\u03b2" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "COMMAND"),
        (["compare", "absent.mat"], "absent.mat: There is no such file"),
        (["compare", "distances.mat"], "--kind distances"),
        (["compare", "--labels", "labels.txt"], "--labels describes a MATRIX"),
        (["compare", "-k", "0"], "k must be a whole number"),
        (["compare", "--methods", "lasso"], "invalid choice"),
        (["compare", "--margin", "-1"], "margin"),
        (
            ["compare", "distances.mat", "--split-column", "1", "--splits", "2"],
            "leave --splits out",
        ),
        (["compare", "--jobs", "0"], "jobs must be"),
        (["compare", "--out", "distances.mat"], "is a file"),
        (["compare", "--out", ""], "must name a folder"),
        (["reproduce"], "--data"),
        (["reproduce", "--data", "."], "none of the benchmarks"),
        (["verify", "absent.json"], "absent.json"),
    ],
)
def test_bad_input_gives_a_message_and_status_2(capsys, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    savemat("distances.mat", {"A": DISTANCES, "C": LABELS})
    status, out, err = run(capsys, *arguments)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_ends_cleanly_and_a_rerun_goes_on(capsys, mat, tmp_path):
    folder = tmp_path / "out"
    arguments = ["compare", mat, *QUICK, "--splits", "16", "--json", "--out", str(folder)]
    with subprocess.Popen(
        [*COMMAND, *arguments, "--jobs", "2"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job lacks it
    ) as process:
        assert any("2/16" in line for line in process.stderr)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does: to the workers too
        said = [line for line in process.stderr if not re.search(r"/16 splits|split \d+:", line)]
        assert (process.wait(), process.stdout.read()) == (130, "")
    assert said == ["kvq-ref: interrupted. The same command goes on from the finished splits.\n"]
    finished = {file: file.read_bytes() for file in (folder / "splits").rglob("*.json.gz")}
    assert 2 <= len(finished) < 16

    status, out, err = run(capsys, *arguments)
    assert status == 0
    assert f"going on from {len(finished)} of 16" in err
    assert all(file.read_bytes() == content for file, content in finished.items())
    assert [each["split"] for each in json.loads(out)["splits"]] == list(range(16))


@pytest.mark.filterwarnings("error")
def test_a_signal_that_arrives_in_a_callback_is_not_lost(capsys, monkeypatch):
    def command(argv):
        ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGTERM))()
        for _ in range(1000):
            time.sleep(0.01)
        return 0

    monkeypatch.setattr("kvq_ref._cli._run", command)
    assert run(capsys) == (128 + signal.SIGTERM, "", "kvq-ref: interrupted.\n")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
def test_a_reader_that_leaves_causes_no_traceback(mat):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*COMMAND, "compare", mat, *QUICK]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert done.returncode == 141
    assert all(line.startswith("kvq-ref: ") for line in done.stderr.splitlines())
    assert "error" not in done.stderr
