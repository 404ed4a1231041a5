"""The worked examples, and the verdicts that the manual states on other packages."""

import os
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

from kvq_ref import kernels
from kvq_ref.conformance import check, verify, write_vectors

EXAMPLES = Path(__file__).parents[2] / "examples"
COMPILER = shutil.which("c++") or shutil.which("g++") or shutil.which("clang++")
SKLVQ = os.environ.get("SKLVQ_PYTHON")


def through_files(command, folder, **settings):
    write_vectors(folder / "vectors.json", ["glvq_step"], **settings)
    vectors = (folder / "vectors.json").read_bytes()
    (folder / "answers.json").write_bytes(subprocess.check_output(command, input=vectors))
    return verify(folder / "answers.json")


def test_the_fast_float32_implementation_passes():
    runpy.run_path(EXAMPLES / "fast_float32.py")["judge"]().raise_for_failures()


def test_the_jax_losses_pass_with_their_split_ties():
    pytest.importorskip("jax")
    runpy.run_path(EXAMPLES / "jax_losses.py")["judge"](cases=30).raise_for_failures()


@pytest.mark.skipif(not COMPILER, reason="there is no C++ compiler")
def test_the_cpp_implementation_passes_on_the_kernels_that_it_has(tmp_path):
    program = tmp_path / "glvq"
    subprocess.run([COMPILER, "-std=c++17", "-o", program, EXAMPLES / "glvq.cpp"], check=True)
    assert through_files([program], tmp_path, kernels=["Linear", "Gaussian"]).passed
    result = through_files([program], tmp_path, cases=14)["glvq_step"]
    assert (result.verdict, result.failed) == ("undecidable", 0)
    assert result.missing


def test_scikit_learns_omp_needs_unit_atoms_and_a_unit_target():
    adapters = runpy.run_path(EXAMPLES / "judge_sklearn_omp.py")
    assert not check(omp=adapters["as_it_comes"], cases=100).passed
    check(omp=adapters["with_unit_target"], cases=100).raise_for_failures()


def test_minisom_differs_only_by_convention():
    pytest.importorskip("minisom")
    example = runpy.run_path(EXAMPLES / "judge_minisom.py")
    settings = {"som_step": example["som_step"], "kernels": [kernels.Linear], "cases": 60}
    assert repr(example["KOHONEN"]) in check(**settings).failures[0].hints[0]
    assert check(**settings, conventions=example["KOHONEN"]).passed
    assert example["recorded_run"]("hexagonal").passed


@pytest.mark.skipif(not SKLVQ, reason="SKLVQ_PYTHON names no interpreter that has sklvq")
def test_sklvq_passes_but_not_in_its_mode_for_missing_values(tmp_path):
    command = [SKLVQ, EXAMPLES / "judge_sklvq.py"]
    assert through_files(command, tmp_path, kernels=["Linear"]).passed
    assert through_files([*command, "--allow-nan"], tmp_path, kernels=["Linear"]).failures
